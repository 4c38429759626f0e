"""C++ to a loaded library, quickly: what many sources begin with is parsed once."""

import copy
import hashlib
import os
import re
import shlex
import shutil
import sys
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path

from cubebuild.runtime.errors import NotEmulated, Unavailable
from cubebuild.runtime.toolchains.cc import Library, SystemCompiler
from cubebuild.runtime.toolchains.remedies import install
from cubebuild.support.cache import cached

_INSTALL = install("a C++ compiler") + ", or set CXX to a GCC or Clang"
_OPTIONS = (
    *("-std=c++17", "-O1", "-w", "-pipe", "-fPIC", "-fvisibility=hidden", "-fno-strict-aliasing", "-fsigned-char"),
    *("-ffp-contract=off", "-fno-math-errno", "-fno-exceptions", "-fno-rtti", "-fno-threadsafe-statics"),
    "-fstack-clash-protection",  # so that a huge private array meets the guard page, and not the next stack
)
# Reading the C++ library takes the linker longer than most kernels take to compile.
_LIBRARIES = ("-nodefaultlibs", "-lm", "-lc", "-lgcc") if sys.platform == "linux" else ()

# A local with no value then holds NaN or a huge number. Otherwise the optimiser may choose the zero that was forgotten.
SPOILED_LOCALS = "-ftrivial-auto-var-init=pattern"
_SPOILING = (  # where to look for a compiler that has that option
    *("c++", "g++", *(f"g++-{version}" for version in range(22, 11, -1))),
    *("clang++", *(f"clang++-{version}" for version in range(27, 13, -1))),
)

# The option that makes a kernel call the hooks of targets/_emulation/faults, and those that come with it. No library of
# a sanitiser's own is linked.
WITH_HOOKS = "-D__EMU_HOOKED"
_COPIES = ("memcpy", "memmove", "memset")
_HOOKS = (
    *("-fsanitize=thread,alignment", "-gdwarf-4", "-g1", "-fno-plt", "-U_FORTIFY_SOURCE"),
    *(f"-fno-builtin-{name}" for name in _COPIES),
)
_HOOKS_OF_GCC = (
    *("--param=tsan-distinguish-volatile=1", "-fno-aggressive-loop-optimizations"),
    *("-fno-tree-loop-im", "-fno-tree-cselim"),  # which would make accesses that the text does not
    # It calls no hook for a struct that goes straight from memory into a call, unless that is inlined.
    *("-finline-functions", "--param=max-inline-insns-auto=300", "--param=max-inline-insns-single=300"),
    *("-finline-small-functions", "--param=inline-unit-growth=400"),
)
_HOOKS_OF_CLANG = ("-mllvm", "-tsan-distinguish-volatile", "-mllvm", "-tsan-instrument-read-before-write")


@cache
def digest_of(*folders: Path) -> str:
    """Changes when any file in the folders does."""
    files = (path for folder in folders for path in sorted(folder.rglob("*")) if path.is_file())
    return hashlib.sha256(repr([(path.name, path.read_bytes()) for path in files]).encode()).hexdigest()


def preprocessor() -> SystemCompiler:
    """With none of our folders, whose headers could hide a user's."""
    return _preprocessor(os.environ.get("CXX", ""))


@cache
def _preprocessor(_chosen: str) -> SystemCompiler:
    return SystemCompiler("C++", "CXX", "c++", ["-std=c++17", "-w", "-fsigned-char", "-U_FORTIFY_SOURCE"], _INSTALL)


class CxxCompiler(SystemCompiler):
    """$CXX, or else `c++`, with headers from its own folders and then from a vendor's, which a release identifies."""

    link_options: Sequence[str] = _LIBRARIES

    def __init__(
        self,
        folders: Sequence[Path],
        vendor_folders: Sequence[Path] = (),
        release: str = "",
        options: Sequence[str] = (),
        program: str = "",  # where no other will do
    ) -> None:
        self._made_from = folders, vendor_folders, release, options
        includes = [f"-I{folder}" for folder in (*folders, *vendor_folders)]
        variable, usual = ("", shlex.quote(program)) if program else ("CXX", "c++")
        super().__init__("C++", variable, usual, [*_OPTIONS, *options, *includes], _INSTALL)
        self.identity += digest_of(*folders) + release
        if WITH_HOOKS in options:
            at = self.command.index(WITH_HOOKS)  # so that the caller's later options prevail
            self.command[at:at] = *_HOOKS, *(_HOOKS_OF_CLANG if "__clang__" in self.identity else _HOOKS_OF_GCC)
            self.link_options = (*self.link_options, *(f"-Wl,--wrap={name}" for name in _COPIES))
        self._preludes: dict[str, tempfile.TemporaryDirectory[str]] = {}

    @property
    def is_clang(self) -> bool:
        return "__clang__" in self.identity

    @property
    def can_spoil_locals(self) -> bool:
        """Whether it takes SPOILED_LOCALS."""
        return self.is_clang or not re.search(r"#define __GNUC__ (\d|1[01])\b", self.identity)

    @cached_property
    def spoiling(self) -> "CxxCompiler":
        """This one if it can spoil locals, or else another that is installed. Raises NotEmulated if none can."""
        if self.can_spoil_locals:
            return self
        for program in filter(None, map(shutil.which, _SPOILING)):
            with suppress(Unavailable):
                if (other := CxxCompiler(*self._made_from, program)).can_spoil_locals:
                    return other
        raise NotEmulated(
            f"it is not run, since `{self.version}` would hide a local that is given no value; "
            f"that takes GCC 12 or later, or Clang; try: {install('Clang')}"
        )

    def with_options(self, *options: str) -> "CxxCompiler":
        twin = copy.copy(self)
        twin.command, twin._preludes = [*self.command, *options], {}
        return twin

    def load(self, prelude: str, files: dict[str, str]) -> Library:
        """Compiles the prelude, then the last file, which may include the others."""

        def arguments() -> list[str]:
            return [*(self._including(prelude) if prelude else []), [*files][-1], *self.link_options]

        return self.build_library(files, [prelude], arguments)

    def _including(self, prelude: str) -> list[str]:
        """Clang would refuse a precompiled header whose files have other dates. The cache covers their content."""
        header = self._header(prelude)
        return (
            ["-include-pch", f"{header}.gch", "-Xclang", "-fno-validate-pch"]
            if self.is_clang
            else ["-include", str(header)]
        )

    def _header(self, prelude: str) -> Path:
        """GCC reads the precompiled header beside it, or else, if that does not suit it, the header itself."""
        if prelude not in self._preludes:
            folder = tempfile.TemporaryDirectory()
            header, precompiled = Path(folder.name, "prelude.h"), Path(folder.name, "prelude.h.gch")
            header.write_text(prelude, encoding="utf-8")

            def build() -> bytes:
                embedded = ("-Xclang", "-fmodules-embed-all-files") * self.is_clang  # as this folder will be gone
                self.run(*embedded, "-x", "c++-header", header.name, "-o", precompiled.name, folder=header.parent)
                return precompiled.read_bytes()

            precompiled.write_bytes(cached(self.identity, [*self.command, "header"], prelude, build))
            self._preludes[prelude] = folder
        return Path(self._preludes[prelude].name, "prelude.h")
