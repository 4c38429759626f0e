"""Adds to each target's reserved.txt and library.txt the names that its toolchains' headers have taken.

Run it when a toolchain is upgraded: `python tests/support/header_names.py [TOOLCHAIN...]`. Each word of the headers
that a spec could still use is declared, and the compiler says which of them clash.
"""

import os
import re
import subprocess
import sys
import tempfile
import textwrap
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from toolchains import why_missing

from cubebuild.codegen.names import Namer
from cubebuild.runtime.errors import CompileError
from cubebuild.support.resources import TARGETS
from cubebuild.tables import registry

C = ["errno.h", "inttypes.h", "math.h", "stdbool.h", "stdint.h", "stdio.h", "stdlib.h", "string.h"]
CUDA = [f"cuda_{name}.h" for name in ("fp16", "bf16", "fp8", "fp6", "fp4")]
HIP = ["hip/hip_runtime.h", "hip/hip_fp16.h"]
# No generated file includes these, but a kernel with the name of one of their functions would replace it in a program.
LINKED = "complex ctype fcntl fenv locale poll pthread signal time unistd sys/mman sys/socket sys/stat sys/wait"

_ERROR = re.compile(r"error: \S*\.cl:(\d+)|\.(?:c|cl|cu|cpp|hip)[:(](\d+)\S* error")
_EXPANDED = "#define __text(...) #__VA_ARGS__\n#define __expanded(...) __text(__VA_ARGS__)\n"
_NOT_A_MACRO = 'typedef char __probe_NAME[sizeof(__expanded(NAME)) == sizeof("NAME") ? 1 : -1];'
_AS_A_FIELD = "struct __probe_NAME { char NAME; }; typedef char __size_NAME[sizeof(((struct __probe_NAME *)0)->NAME)];"
_AT_FILE_LEVEL = (
    "#ifdef NAME\ntypedef char __probe_NAME[-1];\n#endif\n{} int NAME = 0; typedef char __size_NAME[sizeof(NAME)];"
)


class Toolchain(NamedTuple):
    target: str
    needs: tuple[str, ...]
    headers: list[str]  # that generated files include
    text: Callable[[str], str]  # all that a source can see
    log: Callable[[str], str]  # of compiling a source
    storage: str | None = "static"  # of a variable at file level; None if only macros matter


def driver(command, suffix, check=("-fsyntax-only", "-w"), expand=("-E", "-dD")):
    """The `text` and `log` of a compiler that is a program."""

    def run(options, source):
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, f"kernel{suffix}").write_text(source)
            return subprocess.run([*command(), *options, f"kernel{suffix}"], cwd=folder, capture_output=True, text=True)

    return lambda source: run(expand, source).stdout, lambda source: run(check, source).stderr


def log_of(compile):
    def log(source):
        try:
            compile(source)
        except CompileError as problem:
            return str(problem)
        return ""

    return log


def _nvrtc(source):
    from cubebuild.runtime.toolchains import nvrtc

    nvrtc.compile_cubin(source, "sm_90")


def _hiprtc(source):
    from cubebuild.runtime.toolchains import hiprtc

    hiprtc.compile_code_object(source, "gfx942")


def _opencl(source):
    import pyopencl

    context = pyopencl.Context(pyopencl.get_platforms()[0].get_devices()[:1])
    try:
        pyopencl.Program(context, source).build(cache_dir=False)
    except pyopencl.Error as problem:
        raise CompileError(str(problem)) from None


def _hiprtc_header(_):
    from cubebuild.runtime.toolchains.rocm import find_library

    return find_library("hiprtc-builtins").read_text(errors="replace")


def _pocl_headers(_):
    return "".join(path.read_text(errors="replace") for path in Path("/usr/share/pocl/include").glob("*.h"))


def _emulator(name):
    def command():
        from cubebuild.runtime.toolchains import nvrtc

        folders = [TARGETS / name / "emulation", TARGETS / "_emulation", *(nvrtc.include_folders() * (name == "cuda"))]
        return ["c++", "-std=c++17", *(f"-I{folder}" for folder in folders), "-include", "dialect.h"]

    return driver(command, ".cpp")


def _hip_clang():
    prefix = os.environ["CUBEBUILD_HIP_HEADERS"]
    options = ["--offload-arch=gfx90a", "-nogpulib", f"--rocm-path={prefix}", "-isystem", f"{prefix}/include"]
    return ["clang-19", "-x", "hip", "-std=c++20", "-ferror-limit=0", "--cuda-device-only", *options]


def _opencl_clang():
    return [
        "clang-19",
        "-cl-std=CL3.0",
        "-target",
        "spir64",
        "-cl-no-stdinc",
        "-include",
        "opencl-c.h",
        "-ferror-limit=0",
    ]


_CC = driver(lambda: ["cc", "-std=gnu2x", "-D_GNU_SOURCE"], ".c")
_NVCC = driver(
    lambda: ["nvcc", "-std=c++20", "-arch=sm_90", "-w"],
    ".cu",
    check=("-c", "-Xcudafe", "--error_limit=99999"),
    expand=("-E", "-Xcompiler", "-dD"),
)
_DEVICE, _CONSTANT = "static __device__", "static __constant"
TOOLCHAINS = {
    "cc": Toolchain("cpu", ("cc",), C, *_CC),
    "nvcc": Toolchain("cuda", ("nvcc",), [*CUDA, "cuda.h", "math.h", "stdio.h"], *_NVCC, _DEVICE),
    "nvrtc": Toolchain("cuda", ("cuda", "nvcc"), CUDA, _NVCC[0], log_of(_nvrtc), _DEVICE),
    "cuda-emulator": Toolchain("cuda", ("cuda",), CUDA, *_emulator("cuda")),
    "hip-clang": Toolchain("hip", ("clang", "hip-headers"), HIP, *driver(_hip_clang, ".hip"), _DEVICE),
    "hiprtc": Toolchain("hip", ("hip",), [], _hiprtc_header, log_of(_hiprtc), _DEVICE),
    "hip-emulator": Toolchain("hip", ("hip",), [], *_emulator("hip")),
    "metal-emulator": Toolchain("metal", ("metal",), ["metal_stdlib"], *_emulator("metal")),
    "opencl-clang": Toolchain("opencl", ("clang",), [], *driver(_opencl_clang, ".cl"), _CONSTANT),
    "opencl-driver": Toolchain("opencl", ("opencl",), [], _pocl_headers, log_of(_opencl), _CONSTANT),
    "opencl-launcher": Toolchain("opencl", ("cc", "opencl-headers"), ["CL/cl.h", "math.h", "string.h"], *_CC, None),
}


def including(headers):
    return "".join(f"#include <{header}>\n" for header in headers)


def still_free(words, target, **level):
    namer, free = Namer(registry.Targets().get(target)), []
    for word in sorted(set(words)):
        with namer.scope():
            free += [word] * (namer.declare(word, word, **level) == word)
    return free


def refused(toolchain, prelude, words, template):
    """A compiler stops after so many errors, so it is asked until it has none."""
    found, height = set(), template.count("\n") + 1
    while left := [word for word in words if word not in found]:
        log = toolchain.log(prelude + "".join(template.replace("NAME", word) + "\n" for word in left))
        lines = {int("".join(number)) - 1 - prelude.count("\n") for number in _ERROR.findall(log)}
        if not lines:
            assert not re.search("error ?:|fatal", log), log
            break
        assert min(lines) >= 0, log
        found |= {left[line // height] for line in lines}
    return found


def clashes(toolchain):
    """The words that no name can be, and those that no function or kernel can be."""
    prelude = including(toolchain.headers) + "using namespace metal;\n" * (toolchain.target == "metal")
    words = re.findall(r"\b[A-Za-z]\w*", toolchain.text(prelude))
    assert words
    macros = refused(toolchain, prelude + _EXPANDED, still_free(words, toolchain.target), _NOT_A_MACRO)
    # One that only stands for another name, as PoCL's `step` does, renames a variable and does no harm.
    reserved = refused(toolchain, prelude, sorted(macros), _AS_A_FIELD)
    if toolchain.storage is None:
        return reserved, set()
    free = set(still_free(words, toolchain.target, file_level=True)) - reserved
    declared = refused(toolchain, prelude, sorted(free - macros), _AT_FILE_LEVEL.format(toolchain.storage))
    return reserved, declared | (free & macros)


def linked(target):
    text = _CC[0](including(f"{name}.h" for name in LINKED.split()))
    functions = re.findall(r"^extern [^(;]*?\b([a-z]\w*) ?\(", text, re.MULTILINE)
    return still_free(functions, target, file_level=True)


def add(target, key, words):
    path = TARGETS / target / f"{key}.txt"
    known = path.read_text().partition("\n")[2].split() if path.exists() else []
    if words:
        heading = f"# More words for `{key}` in target.yaml, which tests/support/header_names.py found in headers."
        path.write_text("\n".join([heading, *textwrap.wrap(" ".join(sorted({*known, *words})), 120), ""]))
        registry._read.cache_clear()
    print(f"  {len(words)} more in {target}/{key}.txt")


if __name__ == "__main__":
    for name in sys.argv[1:] or TOOLCHAINS:
        toolchain = TOOLCHAINS[name]
        print(name, *(missing := list(filter(None, map(why_missing, toolchain.needs)))), flush=True)
        if not missing:
            for key, words in zip(("reserved", "library"), clashes(toolchain), strict=True):
                add(toolchain.target, key, words)
            if name in ("cc", "nvcc"):
                add(toolchain.target, "library", linked(toolchain.target))
