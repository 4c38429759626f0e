"""Clang, on which Apple's compiler is built, reads a user's Metal and compiles it for the host."""

import re
import shutil
from collections.abc import Sequence
from functools import cache

from cubebuild.ir.sources import SourceFile
from cubebuild.runtime.errors import CompileError, DeviceLimit, NotEmulated
from cubebuild.runtime.own.cxx.tokens import Token, text_of
from cubebuild.runtime.own.metal.text import UNSET, swizzles_in, with_casts_through_float
from cubebuild.runtime.toolchains import run_compiler, scratch_folder
from cubebuild.runtime.toolchains.cc import Library
from cubebuild.runtime.toolchains.cxx import SPOILED_LOCALS, CxxCompiler
from cubebuild.runtime.toolchains.remedies import install
from cubebuild.support.diagnostics import CubebuildError
from cubebuild.support.resources import TARGETS

_LIBRARY, _SHARED = TARGETS / "metal" / "emulation" / "library", TARGETS / "_emulation"
_OLDEST = 17  # the first that computes with `__bf16`
_PROGRAMS = ("clang-19", "clang", *(f"clang-{version}" for version in range(_OLDEST + 10, _OLDEST - 1, -1)))
_PLAIN_MESSAGES = ("-fno-caret-diagnostics", "-fno-show-column", "-fno-diagnostics-fixit-info", "-ferror-limit=20")
_OPTIONS = (
    *("-fdeclspec", "-fwrapv", "-fno-strict-float-cast-overflow", "-fno-strict-return", "-fbracket-depth=2048"),
    *("-Xclang", "-ffloat16-excess-precision=none", "-Xclang", "-fbfloat16-excess-precision=none"),
    *("-Wno-invalid-constexpr", "-Wno-c++11-narrowing", "-gdwarf-4", "-fstandalone-debug", *_PLAIN_MESSAGES),
)
_PARTS = """
    array assert atomic command_buffer common compute config cooperative_tensor extended_vector geometric graphics
    imageblocks integer interpolate limits logging math matrix mesh numeric pack packed_vector pixel quadgroup
    raytracing relational simdgroup simdgroup_matrix stdlib tensor tessellation texture type_traits types uniform
    utility visible_function_table
"""
_APPLES_HEADERS = (
    *(f"metal_{name}" for name in _PARTS.split()),
    *(f"simd/{name}.h" for name in ("simd", "vector_types", "matrix_types", "packed")),
    *("MetalPerformancePrimitives/MetalPerformancePrimitives.h", "TargetConditionals.h"),
    *("stdint.h", "stddef.h", "stdbool.h"),
)
# What Metal has and the emulator lacks, by the names that give it away.
_LACKING = {
    "textures are": r"(texture|depth)(\dd|cube|_buffer)\w*|sampler|access|coord|filter|address|r(g|gba|gb)?\d+\w*norm",
    "ray tracing is": r"ray|ray_data|raytracing|intersect\w+|\w*acceleration_structure|\w+_function_table",
    "tensors are": r"tensor|tensor_\w+|cooperative_tensor|d?extents|dynamic_extent|mpp|matmul2d\w*|execution_\w+",
    "this is": r"\w*imageblock\w*|object_data|mesh\w*|\w*command(_buffer)?|\w+_pipeline_state|array_ref|__\w+",
}
_MESSAGE = re.compile(r"^(.+?):(\d+): (fatal error|error|note): (.*)$", re.MULTILINE)
_BETWEEN_HALVES = re.compile(r"cast from (?=.*'(?:const )?_Float16')(?=.*'(?:const )?__bf16').* is not allowed")
_UNKNOWN = re.compile(r"(?:unknown type name|undeclared identifier|no \w+ named|undefined template) '(\w+)'")


@cache
def _program() -> str:
    for program in filter(None, map(shutil.which, _PROGRAMS)):
        try:
            if int(run_compiler([program, "-dumpversion"]).partition(".")[0]) >= _OLDEST:
                return program
        except (CompileError, ValueError):
            continue
    raise DeviceLimit(
        f"a Metal file of your own is emulated only with Clang {_OLDEST} or later; try: {install('Clang')}"
    )


@cache
def _compiler(options: tuple[str, ...]) -> CxxCompiler:
    return CxxCompiler([_LIBRARY.parent, _SHARED], options=[*options, *_OPTIONS, SPOILED_LOCALS], program=_program())


def preprocessed(file: SourceFile) -> str:
    """With nothing of Apple's library but its macros."""
    path = str(file.path.absolute())
    options = ["-E", "-x", "c++", "-std=c++17", "-undef", "-nostdinc", "-w", *_PLAIN_MESSAGES]
    options += [f"-D{name}={value}" for name, value in file.defines]
    options += [f"-I{folder.absolute()}" for folder in (file.path.parent, *file.include)]
    with scratch_folder() as folder:
        for header in (folder / name for name in _APPLES_HEADERS):
            header.parent.mkdir(exist_ok=True)
            header.touch()
        options += ["-imacros", str(_LIBRARY / "macros.h"), "-isystem", "."]
        text = folder / "preprocessed.ii"  # a file, since all that is printed comes with an error
        run_compiler([_program(), *options, path, "-o", str(text)], folder)
        return text.read_text(encoding="utf-8", errors="replace")


def compiled(program: Sequence[Token], options: Sequence[str] = ()) -> Library:
    prelude = f'#define __EMU_SWIZZLES {swizzles_in(program)}\n#include "library/library.h"\n'
    casts: set[tuple[str, int]] = set()
    while True:
        text = text_of(with_casts_through_float(program, casts) if casts else program)
        try:
            return _compiler(tuple(options)).load("", {"main.cpp": prelude + text})
        except CompileError as refusal:
            messages = _MESSAGE.findall(str(refusal))
            found = {(path, int(line)) for path, line, _, message in messages if _BETWEEN_HALVES.search(message)}
            if found <= casts:
                raise _verdict(str(refusal)) from None
            casts |= found


def lacking(name: str) -> str | None:
    """Why a name of Metal's is not emulated, if it is one of those."""
    kind = next((kind for kind, pattern in _LACKING.items() if re.fullmatch(pattern, name)), None)
    return kind and f"it uses `{name}`, and {kind} not emulated"


def _verdict(output: str) -> CubebuildError:
    """A fault of the user's is a failure. One that may be a gap of the emulator's is a skip."""
    if unset := re.search(rf"undefined symbol: {UNSET}(\w+)", output):
        return CompileError(f"the kernel reads the function constant `{unset[1]}`, for which `constants` has no value")
    errors: list[list[tuple[str, str, str]]] = []  # each with its notes
    for path, line, kind, message in _MESSAGE.findall(output):
        errors += [[]] * (kind != "note" or not errors)
        errors[-1].append((path, line, re.sub(r"\b__vectors::", "", message)))
    if not errors:
        return CompileError(output)
    shown: list[str] = []
    for error in errors[:5]:
        theirs = [each for each in error if not each[0].startswith((str(TARGETS), "main.cpp", "./main.cpp"))]
        where, message = "{}:{}".format(*(theirs or error)[0]), error[0][2]
        if not shown and (reason := _doubt(message, is_theirs=error[0] in theirs)):
            return NotEmulated(f"{where}: {reason}")
        shown += [f"{where}: error: {message}", *("{}:{}: note: {}".format(*each) for each in theirs[1:4])]
    return CompileError("\n".join(shown))


def _doubt(message: str, is_theirs: bool) -> str | None:
    if (unknown := _UNKNOWN.search(message)) and (reason := lacking(unknown[1])):
        return reason
    if unknown and "in namespace 'metal" in message and "did you mean" not in message:
        return f"`metal::{unknown[1]}` is not emulated"
    if marked := re.search(r"not emulated: (.*)", message):
        return f"{marked[1]} is not emulated"
    if _BETWEEN_HALVES.search(message) or (not is_theirs and not message.startswith("static assertion")):
        return f"the emulator cannot compile this: {message}"
    return None
