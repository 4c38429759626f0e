"""Metal with no Metal device. No compiler of Apple's runs elsewhere, so Clang's C++ for OpenCL checks the text."""

import re
import shutil

from cubebuild.codegen.artifact import Artifact, Entry
from cubebuild.ir.sources import OwnSource
from cubebuild.runtime.base import LaunchLimits
from cubebuild.runtime.emulation.emulator import Checker, Dialect, Emulator
from cubebuild.runtime.emulation.wording import Spellings
from cubebuild.runtime.errors import CompileError, Unavailable
from cubebuild.runtime.own.interface import OwnKernel
from cubebuild.runtime.toolchains import run_compiler, scratch_folder
from cubebuild.runtime.toolchains.cxx import digest_of
from cubebuild.runtime.toolchains.remedies import install
from cubebuild.support.cache import cached

_CLANGS = ("clang-19", "clang")
_INSTALL = install("Clang")
_OPTIONS = (
    *("-x", "clcpp", "-cl-std=clc++2021", "-cl-no-stdinc", "-target", "spir64"),
    *("-fsyntax-only", "-w", "-ferror-limit=0"),
)
# Metal's vectors are built in, so `c ? a : b` takes them from any address spaces. Ours are classes, for which Clang
# refuses that. It writes `vec<...>` only where the two agree in element type and width.
_NO_ERROR_IN_METAL = re.compile(r"incompatible operand types \('[\w ]*vec<\.\.\.>' and '[\w ]*vec<\.\.\.>'\)")
_ATTRIBUTE = re.compile(r"(&?)\s*\w+\s*\[\[\s*(\w+)\s*(?:\((\d+)\))?\s*\]\]")


def _by_attribute(artifact: Artifact, entry: Entry) -> list[str]:
    """What Metal would give each parameter. The host's compiler ignores attributes, so they are read here."""
    head = re.search(rf"^kernel\s+void\s+{entry.name}\s*\((.*?)\)\s*{{", artifact.source, re.MULTILINE | re.DOTALL)
    if head is None:
        raise CompileError(f"the source has no kernel `{entry.name}`")
    arguments, bound = [], len(entry.slots) + bool(artifact.layout.info)
    for reference, attribute, index in _ATTRIBUTE.findall(head[1]):
        if attribute != "buffer":
            arguments.append(f"__emu::{attribute}()")
        elif index and int(index) < bound:
            arguments.append(f"__emu::argument<Info>({index})" if reference else f"__emu::Tensor{{{index}}}")
        else:
            raise CompileError(f"`{entry.name}` takes buffer({index}), to which nothing is bound")
    return arguments


def _compile_own(device: Emulator, source: OwnSource) -> OwnKernel:
    from cubebuild.runtime.own import metal  # which generated text has no need of

    return metal.emulated(device, source)


_LIMITS = LaunchLimits(1024, (1024, 1024, 1024), (2**32 - 1,) * 3, 32768)
_SPELLINGS = Spellings(
    "a `threadgroup_barrier` whose `mem_flags` name this memory", "a `simdgroup_barrier`", "`atomic_thread_fence`"
)
DIALECT = Dialect(
    "metal",
    "kernel.metal",
    (32,),
    _LIMITS,
    _by_attribute,
    compile_own=_compile_own,
    spellings=_SPELLINGS,
    is_in_lockstep=True,
)


def find_clang() -> Checker:
    program = next(filter(None, map(shutil.which, _CLANGS)), None)
    if program is None:
        raise Unavailable("Clang is not installed", _INSTALL)
    command = [program, *_OPTIONS, f"-I{DIALECT.folder}", "-include", "address_spaces.h"]

    def check(source: str) -> None:
        def run() -> bytes:
            with scratch_folder({DIALECT.filename: source}) as folder:
                try:
                    run_compiler([*command, DIALECT.filename], folder)
                except CompileError as refusal:
                    errors = re.findall(r"error: (.*)", str(refusal))
                    if not errors or not all(map(_NO_ERROR_IN_METAL.fullmatch, errors)):
                        raise
                return b""

        cached(version + digest_of(DIALECT.folder), command, source, run)

    try:
        version = run_compiler([program, "-dumpversion"]).strip()
        check("")
    except CompileError as problem:
        raise Unavailable(f"`{program}` cannot read C++ for OpenCL 2021", _INSTALL) from problem
    about = f"Clang {version} as C++ for OpenCL, not by Apple's compiler"
    return Checker(
        "types and address spaces", about, lambda artifact: check(artifact.source), takes_architectures=False
    )
