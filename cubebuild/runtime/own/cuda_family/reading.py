"""Preprocesses a CUDA or HIP file as its device compiler would, and keeps the part that the user wrote."""

import hashlib
import json
import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from cubebuild.ir.sources import SourceFile
from cubebuild.runtime.errors import CompileError
from cubebuild.runtime.own.cuda_family import pytorch
from cubebuild.runtime.own.cxx.tokens import Token, tokens_of
from cubebuild.runtime.toolchains import scratch_folder
from cubebuild.runtime.toolchains.cxx import preprocessor
from cubebuild.support import cache as disk

# The toolkits' headers are read as empty, so that their keywords and macros reach both compilers as they were written.
_TOOLKIT = (
    *("cuda", "cuda_runtime", "cuda_runtime_api", "device_launch_parameters", "device_functions", "vector_types"),
    *("cuda_fp16", "cuda_bf16", "cuda_fp8", "cuda_fp6", "cuda_fp4", "mma", "cooperative_groups", "cuda_pipeline"),
    *("math_constants", "cuComplex", "cublas_v2", "hip/hip_runtime", "hip/hip_fp16", "hip/hip_bf16", "hip/hip_fp8"),
)
_ASSERT = "#ifdef NDEBUG\n#undef assert\n#define assert(...) ((void)0)\n#endif\n"
_STUBS = {f"{name}.h": "" for name in _TOOLKIT} | {"assert.h": _ASSERT, "cassert": _ASSERT}
_STUBS |= {
    f"cuda_{kind}.h": f"#define __CUDA_{kind.upper()}_H__\n#define __CUDA_{kind.upper()}_TYPES_EXIST__\n"
    for kind in ("fp16", "bf16", "fp8")
}
_STUBS |= {"cub/cub.cuh": "", "hipcub/hipcub.hpp": ""}
_UNASKED = "".join(f"#include <{name}.h>\n" for name in ("limits", "math", "stdint", "stdio", "stdlib", "assert"))
_LIBRARIES = re.compile(
    r"(cub|cuda|nv|crt|thrust|cooperative_groups|hip\w*|roc\w*|rccl|torch|ATen|c10|THC|pybind11|nanobind|nvtx3)/.*"
    r"|(cuda|cublas|cudnn|cusparse|cusolver|cufft|curand|cutensor|nccl|nvToolsExt|nvml|nvrtc|npp|hip|roc)\w*\.h"
    r"|(device_\w+|driver_types|builtin_types|vector_functions|math_functions|sm_\d+_\w+|Python|mpi|omp)\.h"
)
_TEXT = "preprocessed.ii"  # a file, since all that is printed comes with an error
_PRAGMA = re.compile(r"^#pragma ((?:pack|unroll|nounroll)\b.*)", re.MULTILINE)  # these must outlive the directives
_DIRECTIVE = re.compile(
    r'^#(?: \d+ ("(?:[^"\\]|\\.)*")([ \d]*)$|\s*include(?:_next)? *([<"])(.*?)[>"].*)', re.MULTILINE
)


class Preprocessed(NamedTuple):
    text: str  # of the user's files, with line markers
    includes: tuple[str, ...]  # the other headers that those ask for
    absent: tuple[str, ...]  # those of them that are not installed, and of no library that is known to be for the host
    macros: Mapping[str, str]  # the user's that take no parameters
    digest: str  # of all that was read


def is_a_library(header: str) -> bool:
    """Of the toolkits', or one that is usual beside them."""
    return bool(_LIBRARIES.fullmatch(header))


def preprocessed(file: SourceFile, macros: Mapping[str, object]) -> Preprocessed:
    """A header that is not installed is read as empty, unless it seems to be one of the project's own."""
    path = str(file.path.absolute())
    options = [f"-D{name}={value}" for name, value in (dict(macros) | dict(file.defines)).items()]
    options += [
        f"-I{folder.absolute()}" for folder in (file.path.parent, *file.include) if not pytorch.is_its_folder(folder)
    ]
    options += ["-idirafter", "absent", "-include", "toolkit/unasked.h", "-x", "c++", path]
    # What was absent last time is searched for last, so remembering it changes nothing but the time taken.
    key = f"absent headers of {path}"
    absent = set(json.loads(disk.load(key) or "[]"))
    while True:
        try:
            read = _users_part(_run(["-E", "-dI", "-dD", "-o", _TEXT, *options], absent), path, file)
            if any(map(pytorch.HEADERS.fullmatch, read.includes)):
                return read._replace(text=pytorch.stand_in(read.includes, "__HIP__" in macros) + read.text)
            return read
        except CompileError:
            if not (more := _missing(options, absent) - absent):
                raise
            absent |= more
            disk.save(key, json.dumps(sorted(absent)).encode())


def _run(options: list[str], absent: Iterable[str]) -> str:
    stubs = {f"toolkit/{name}": text for name, text in (_STUBS | {"unasked.h": _UNASKED}).items()}
    with scratch_folder() as folder:
        for name, text in (stubs | {f"absent/{name}": pytorch.macros_of(name) for name in absent}).items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(text, encoding="utf-8")
        # The toolkit's stubs come before any real toolkit in the user's folders.
        printed = preprocessor().run("-Itoolkit", *options, folder=folder)
        return (folder / _TEXT).read_text(encoding="utf-8", errors="replace") if _TEXT in options else printed


def _missing(options: list[str], absent: Iterable[str]) -> set[str]:
    try:
        listing = _run(["-M", "-MG", "-MTrule", *options], absent)
    except CompileError as problem:  # an `#error` may follow from a header's absence, and the list is still written
        listing = str(problem)
    rule = re.match(r"rule:(?:.*\\\n)*.*", listing)
    names = re.findall(r"(?<!\\) (\w[\w+./-]*)(?!\S)", rule[0]) if rule else []
    return {name for name in names if ".." not in name and not name.startswith(("toolkit/", "absent/"))}


def _users_part(text: str, path: str, source: SourceFile) -> Preprocessed:
    pieces: list[str] = []
    includes: dict[str, None] = {}
    absent: dict[str, None] = {}
    stack, start, request = [False], 0, ("", "")
    for found in _DIRECTIVE.finditer(text):
        pieces.append(text[start : found.start()] if stack[-1] else "")
        start, (file, flags, quote, name) = found.start(), found.groups()
        if quote:
            request = quote, name
        elif " 2" in flags:
            stack.pop()
        elif " 1" in flags:
            is_users = stack[-1] and " 3" not in flags and not re.match(r'"(\./)?(toolkit/|absent/|<)', file)
            if stack[-1] and not is_users and file[1] != "<":
                includes[request[1]] = None
                if re.match(r'"(\./)?absent/', file) and not is_a_library(request[1]):
                    absent[request[1]] = None
                    if request[0] == '"':
                        raise _not_found(request[1], "".join(pieces))
            stack.append(is_users)
        if not quote and len(stack) == 1:
            stack[0] = not file.startswith('"<') and (stack[0] or Token("", file, 0).path == path)
    pieces.append(text[start:])
    own = _PRAGMA.sub(lambda found: f"_Pragma({json.dumps(found[1])})", "".join(pieces))
    macros = dict(source.defines)
    for verb, name, value in re.findall(r"^#(define|undef) (\w+)(?: (.*))?$", own, re.MULTILINE):
        macros[name] = value if verb == "define" else name
    return Preprocessed(own, tuple(includes), tuple(absent), macros, hashlib.sha256(text.encode()).hexdigest())


def _not_found(name: str, before: str) -> CompileError:
    last = tokens_of(before.rpartition("#include")[0] + "here")[-1]
    remedy = "give its folder under `include`, or to `adopt` with -I"
    return CompileError(f"{last.path}:{last.line}:1: error: there is no header `{name}`; {remedy}")
