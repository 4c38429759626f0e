"""CUDA in a user's own file, as nvcc would compile it for the device."""

import re
from collections.abc import Sequence, Set

from cubebuild.ir.sources import SourceFile
from cubebuild.runtime.errors import Unavailable
from cubebuild.runtime.own.cuda_family import hosting
from cubebuild.runtime.own.cuda_family.language import Language, Vendor
from cubebuild.runtime.own.cuda_family.libcu import libcu_headers
from cubebuild.runtime.own.interface import Interface

_RELEASE = {
    "__CUDACC_VER_MAJOR__": 13,
    "__CUDACC_VER_MINOR__": 0,
    "CUDA_VERSION": 13000,
    "CUDART_VERSION": 13000,
    "CUB_VERSION": 300001,
    "CCCL_VERSION": 3000001,
    "CCCL_MAJOR_VERSION": 3,
    "CCCL_MINOR_VERSION": 0,
}
# What the host's headers and compiler would have supplied.
_INTEGERS = {"int8_t": "signed char", "int16_t": "short", "int32_t": "int", "int64_t": "long", "intptr_t": "long"}
_INTEGERS |= {f"u{name}": f"unsigned {kind.split()[-1]}" for name, kind in _INTEGERS.items()}
_TYPES = "".join(f"typedef {kind} {name};" for name, kind in _INTEGERS.items())
_EXTENSIONS = """
typedef long ssize_t; typedef unsigned short ushort; typedef unsigned uint; typedef unsigned long ulong;
#define __builtin_inff() __builtin_bit_cast(float, 0x7f800000)
#define __builtin_nanf(payload) __builtin_bit_cast(float, 0x7fc00000)
#define __builtin_huge_valf() __builtin_inff()
#define __builtin_huge_val() double(__builtin_inff())
#define __extension__
#define __null 0
#define __asm__ asm
#define __asm asm
#define __restrict __restrict__
"""
_BY_WORD = {  # the header that NVRTC needs for a word, where the file has included one like the pattern
    "cuda_fp16.h": (r"fp16|bf16|fp[468]|mma|cub/|torch/|ATen/|c10/", r".*half.*|__h.*|nvcuda"),
    "cuda_bf16.h": (r"bf16|fp[468]|mma|cub/|torch/|ATen/|c10/", r".*bfloat16.*"),
    "cuda_fp8.h": (r"fp[468]", r"__nv_.*(fp8|e8m0).*"),
    "cuda_fp6.h": (r"fp[46]", r"__nv_.*fp6.*"),
    "cuda_fp4.h": (r"fp4", r"__nv_.*fp4.*"),
    "mma.h": (r"mma\.h", "nvcuda"),
    "math_constants.h": ("math_constants", "CUDART_.*"),
    "cuComplex.h": ("cuComplex|cublas|cufft", r"(make_)?cu(Float|Double|C).*"),
    "cuda_pipeline_primitives.h": ("pipeline", "__pipeline.*"),
}
_STANDARD = {
    "limits": "numeric_limits",
    "utility": r"pair|swap|declval|\w+_sequence\w*",
    "array": "array",
    "tuple": "tuple|tie",
    "complex": "complex",
    "cstddef": "size_t|ptrdiff_t|byte",
    "cmath": r"f?abs|sqrt|exp\w*|log\w*|pow|a?(sin|cos|tan)h?|floor|ceil|round|trunc|fm(a|in|ax|od)|is(nan|inf|finite)",
    "__algorithm_": "min|max|clamp",
}
_CUB = re.compile(r"(Block|Warp)(Reduce|Scan|Load|Store|Exchange|RadixSort|MergeSort|Discontinuity|AdjacentDifference)")


def kernels_in(file: SourceFile) -> list[Interface]:
    return hosting.kernels_in(CUDA, file)


def _macros(architecture: str) -> dict[str, object]:
    number = 10 * int("".join(filter(str.isdigit, architecture)) or 0)
    macros: dict[str, object] = {"__CUDACC__": 1, "__NVCC__": 1, "__CUDA_ARCH__": number, "__CUDA_ARCH_LIST__": number}
    if architecture.endswith("a"):
        macros |= {f"__CUDA_ARCH_FEAT_SM{number // 10}_ALL": 1, "__CUDA_ARCH_SPECIFIC__": number}
    return macros | _RELEASE


def _opening(words: Set[str], includes: Sequence[str]) -> str:
    """Only the headers that the text needs, since NVRTC parses them every time."""
    headers = [
        header
        for header, (included, word) in _BY_WORD.items()
        if re.search(included, " ".join(includes)) and any(map(re.compile(word).fullmatch, words))
    ]
    headers += [name for name in includes if name.startswith(("cuda/", "cooperative_groups")) and _root(name) in words]
    headers += libcu_headers(words, includes)
    if "cub" in words:
        found = filter(None, map(_CUB.fullmatch, sorted(words)))
        headers += [f"cub/{each[1]}/{'_'.join(re.findall('[A-Z][a-z]+', each[0]))}.cuh".lower() for each in found]
        headers += ["cub/thread/thread_operators.cuh", "cub/util_ptx.cuh", "cuda/functional", "cuda/std/functional"]
    if "std" in words:
        wanted = (name for name, word in _STANDARD.items() if any(map(re.compile(word).fullmatch, words)))
        headers += [f"cuda/std/{name}" for name in ("type_traits", *wanted)]
    # Under NVRTC, libcu++ would make `int64_t` a `long long`, which is another type than with nvcc.
    lines = [f"#define {name} __nvrtc_{name}" for name in _INTEGERS] + [f"#include <{name}>" for name in headers]
    lines += [f"#undef {name}" for name in _INTEGERS] + [_TYPES, _EXTENSIONS]
    lines += [f"namespace std {{ using namespace ::cuda::std; {_TYPES} }}"] * ("std" in words)
    return "\n".join(lines)


def _root(header: str) -> str:
    return re.split("[./]", header)[0]


def _vendor() -> Vendor:
    try:
        from cubebuild.runtime.toolchains import nvrtc
    except ImportError as problem:
        raise Unavailable("NVRTC is not installed", "pip install 'cubebuild[cuda]'") from problem
    return Vendor(nvrtc.version(), nvrtc.include_folders(), _opening, nvrtc.compile_named, True)


# The oldest that has all of what is emulated: bf16, background copies and the warp's reductions.
CUDA = Language("cuda", ("sm_80",), _macros, lambda _: 32, _vendor, ("__activemask", "coalesced_threads"))
