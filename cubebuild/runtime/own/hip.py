"""HIP in a user's own file, as hipcc would compile it for the device."""

from collections.abc import Sequence, Set

from cubebuild.ir.sources import SourceFile
from cubebuild.runtime.own.cuda_family import hosting
from cubebuild.runtime.own.cuda_family.language import Language, Vendor
from cubebuild.runtime.own.interface import Interface
from cubebuild.runtime.toolchains import hiprtc
from cubebuild.runtime.toolchains.rocm import plane_dim_of

_FLAGS = ("__HIP__", "__HIPCC__", "__HIP_DEVICE_COMPILE__", "__HIP_PLATFORM_AMD__", "__AMDGCN__", "__AMDGPU__")
_MACROS: dict[str, object] = {
    **dict.fromkeys(_FLAGS, 1),
    "HIP_VERSION": 60342134,
    "HIP_VERSION_MAJOR": 6,
    "HIP_VERSION_MINOR": 3,
    "HIP_DYNAMIC_SHARED(type, name)": "extern __shared__ type name[];",
    **{
        f"hip{name[0].upper()}{name[1:]}_{axis}": f"({name}.{axis} + 0)"
        for name in ("threadIdx", "blockIdx", "blockDim", "gridDim")
        for axis in "xyz"
    },
}
_ON_ACTIVE_LANES = (
    *("__activemask", "coalesced_threads", "__shfl", "__ballot", "__any", "__all", "__match_any", "__syncwarp"),
    *(f"__builtin_amdgcn_{name}" for name in ("read", "ds_bpermute", "wave_barrier")),
)
_OPENING = """
typedef __INT8_TYPE__ int8_t; typedef __INT16_TYPE__ int16_t; typedef __UINT8_TYPE__ uint8_t;
typedef __UINT16_TYPE__ uint16_t; typedef __INTPTR_TYPE__ intptr_t; typedef __UINTPTR_TYPE__ uintptr_t;
typedef __PTRDIFF_TYPE__ ptrdiff_t;
#define assert(...) ((__VA_ARGS__) ? void() : __builtin_trap())
"""


def kernels_in(file: SourceFile) -> list[Interface]:
    return hosting.kernels_in(HIP, file)


def _macros(architecture: str) -> dict[str, object]:
    chip, width = architecture.partition(":")[0], plane_dim_of(architecture)
    sizes = {"__AMDGCN_WAVEFRONT_SIZE": width, "__AMDGCN_WAVEFRONT_SIZE__": width}
    return {**_MACROS, **sizes, f"__{chip}__": 1, f"__{chip[:-2].upper()}__": 1}


def _opening(words: Set[str], includes: Sequence[str]) -> str:
    """hipRTC has its headers built in, and reads no others."""
    return _OPENING


def _vendor() -> Vendor:
    return Vendor(hiprtc.version(), (), _opening, hiprtc.compile_named, False)


HIP = Language("hip", ("gfx942", "gfx1100"), _macros, plane_dim_of, _vendor, _ON_ACTIVE_LANES)
