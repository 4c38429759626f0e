"""Source to a loaded library for this very machine, by the system's compiler."""

import ctypes
import os
import platform
import shlex
import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from cubebuild.runtime.errors import CompileError, Unavailable
from cubebuild.runtime.toolchains import run_compiler, scratch_folder
from cubebuild.runtime.toolchains.remedies import USE_WSL, install
from cubebuild.support.cache import cached

_INSTALL = install("a C compiler") + ", or set CC to a GCC or Clang"
_OPTIONS = ("-std=c11", "-O3", "-fno-math-errno", "-fno-trapping-math", "-ffp-contract=fast", "-w", "-fPIC", "-pthread")
# Compilers keep to 256 bits unless asked, and would then take a line of 16 floats apart in memory.
_X86 = ("-march=native", "-mprefer-vector-width=512")


class Library(ctypes.CDLL):
    image: bytes  # of its file, which is gone


class SystemCompiler:
    """A GCC or Clang: the one that an environment variable names, or else the usual one."""

    def __init__(self, language: str, variable: str, usual: str, options: Sequence[str], remedy: str) -> None:
        if sys.platform == "win32":  # the code needs POSIX threads, and is deleted while it is loaded
            raise Unavailable(f"cubebuild cannot run {language} on Windows, except in WSL", USE_WSL)
        given = os.environ.get(variable, "").strip() or usual
        try:
            self.command = [*shlex.split(given), *options]
            self.version = self.run("--version").partition("\n")[0]
            # The macros name the processor's features too, so machines that share a cache keep their code apart.
            self.identity = self.version + self.run("-dM", "-E", "-x", language.lower(), os.devnull)
        except (CompileError, ValueError) as problem:
            raise Unavailable(f"the {language} compiler `{given}` does not work: {problem}", remedy) from problem

    def build_library(
        self, files: Mapping[str, str], key: Sequence[str], arguments: Callable[[], Sequence[str]]
    ) -> Library:
        """The key stands for the arguments in the cache. The library stays loaded for as long as the process lasts."""
        with scratch_folder(files) as folder:
            library = folder / "kernel.so"

            def build() -> bytes:
                self.run("-shared", "-o", library.name, *arguments(), folder=folder)
                return library.read_bytes()

            image = cached(self.identity, [*self.command, *key], repr(files), build)
            library.write_bytes(image)
            try:
                loaded = Library(str(library))
            except OSError as problem:
                raise CompileError(f"the compiled code does not load: {problem}") from problem
            loaded.image = image
            return loaded

    def run(self, *arguments: str, folder: Path | None = None) -> str:
        return run_compiler([*self.command, *arguments], folder)


class Compiler(SystemCompiler):
    """$CC, or else `cc`. One that names a processor of its own is left to it."""

    def __init__(self) -> None:
        given = os.environ.get("CC", "")
        native = _X86 if platform.machine().lower() in ("x86_64", "amd64") else ("-mcpu=native",)
        tuning = () if "-march=" in given or "-mcpu=" in given else native
        super().__init__("C", "CC", "cc", [*_OPTIONS, *tuning], _INSTALL)

    def load(self, source: str, *options: str) -> ctypes.CDLL:
        return self.build_library({"kernel.c": source}, options, lambda: [*options, "kernel.c", "-lm"])
