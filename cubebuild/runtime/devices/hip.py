"""HIP: on a GPU through the runtime of ROCm 6 or later, and otherwise emulated, once hipRTC has accepted the text."""

import ctypes
from collections.abc import Iterator
from contextlib import contextmanager
from ctypes import byref, c_char, c_char_p, c_float, c_int, c_size_t, c_uint, c_void_p
from typing import Any

from cubebuild.codegen.artifact import Artifact
from cubebuild.ir.program import Triple
from cubebuild.ir.sources import OwnSource
from cubebuild.runtime.base import Device, DeviceInfo, LaunchLimits
from cubebuild.runtime.devices.gpu_driver import DriverDevice
from cubebuild.runtime.emulation.emulator import Checker, Dialect, Emulator, attempt, with_stand_ins
from cubebuild.runtime.emulation.wording import Spellings
from cubebuild.runtime.errors import DeviceLimit, LaunchError, Unavailable
from cubebuild.runtime.memory import Bytes
from cubebuild.runtime.own.interface import OwnKernel
from cubebuild.runtime.toolchains import hiprtc
from cubebuild.runtime.toolchains.rocm import RUNTIME, load_library, loaded_runtimes, plane_dim_of, release_of


def _plane_dim_of(architecture: str) -> int | None:
    return plane_dim_of(architecture) if architecture else None


_LIMITS = LaunchLimits(1024, (1024, 1024, 1024), (2**31 - 1, 65535, 65535), 65536)


def _compile_own(device: Emulator, source: OwnSource) -> OwnKernel:
    from cubebuild.runtime.own.cuda_family.emulated import compile_own
    from cubebuild.runtime.own.hip import HIP

    return compile_own(HIP, device, source)


_SPELLINGS = Spellings(plane_barrier="`__builtin_amdgcn_wave_barrier()`")
DIALECT = Dialect(
    "hip",
    "kernel.hip",
    (32, 64),
    _LIMITS,
    plane_dim_of=_plane_dim_of,
    compile_own=_compile_own,
    spellings=_SPELLINGS,
    is_in_lockstep=True,
)

_WITHOUT_A_GPU = ("gfx942", "gfx1100")  # planes of 64 and of 32
_NO_GPU = "the HIP runtime finds no GPU"
_OUT_OF_MEMORY = 2  # hipErrorOutOfMemory
_MAX_THREADS_PER_BLOCK = 0  # HIP_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK
_MOST_UNITS_ON_AN_AXIS = 2**32 - 1  # the hardware counts units, not cubes


class _Properties(ctypes.Structure):
    """hipDeviceProp_tR0600, whose name fixes its layout: 1472 bytes, with gcnArchName at 1160."""

    _fields_ = (
        ("name", c_char * 256),
        ("identity_and_global_memory", c_char * 40),
        ("sharedMemPerBlock", c_size_t),
        ("regsPerBlock", c_int),
        ("warpSize", c_int),
        ("memPitch", c_size_t),
        ("maxThreadsPerBlock", c_int),
        ("maxThreadsDim", c_int * 3),
        ("maxGridSize", c_int * 3),
        ("other_limits", c_char * 812),
        ("gcnArchName", c_char * 256),
        ("amd_only", c_char * 56),
    )


def discover() -> list[Device]:
    try:
        load_library("hiprtc")
    except Unavailable as problem:
        return with_stand_ins(problem, DIALECT, problem)
    checker = Checker(" and ".join(_WITHOUT_A_GPU), hiprtc.version(), _check)
    return with_stand_ins(attempt(_find_gpus), DIALECT, checker)


def _check(artifact: Artifact) -> None:
    """Only the width of a plane sets the architectures apart."""
    general = _WITHOUT_A_GPU if "planes" in artifact.features else _WITHOUT_A_GPU[:1]
    for architecture in [artifact.architecture] if artifact.architecture else general:
        hiprtc.compile_code_object(artifact.source, architecture)


def _find_gpus() -> list[Device]:
    if not hasattr(load_library(RUNTIME), "hipGetDevicePropertiesR0600"):
        raise Unavailable(f"the HIP runtime {release_of(RUNTIME)} is too old", "installing ROCm 6 or later")
    try:
        gpus: list[Device] = [HipDevice(index) for index in range(_result(c_int, "hipGetDeviceCount"))]
    except (LaunchError, DeviceLimit) as problem:
        raise Unavailable(f"{_NO_GPU} ({problem})", "rocminfo") from problem
    if not gpus:
        raise Unavailable(_NO_GPU, "rocminfo")
    return gpus


def _call(function: str, *arguments: object) -> None:
    library = load_library(RUNTIME)
    status = getattr(library, function)(*arguments)
    if status == _OUT_OF_MEMORY:
        raise DeviceLimit(f"{function} failed: the GPU is out of memory")
    if status:
        describe = library["hipGetErrorName"]
        describe.restype = c_char_p
        raise LaunchError(f"{function} failed: {describe(status).decode()}")


def _result(kind: type[c_int | c_float | c_void_p], function: str, *arguments: object) -> Any:
    """Calls a function whose first argument is where its result goes."""
    result = kind()
    _call(function, byref(result), *arguments)
    return result.value


class HipDevice(DriverDevice):
    dlpack_kind = 10

    def __init__(self, index: int) -> None:
        self._index = index
        about = _Properties()
        _call("hipGetDevicePropertiesR0600", byref(about), index)
        self._architecture: str = about.gcnArchName.decode()
        chip = self._architecture.partition(":")[0]  # without options such as `xnack-`
        driver = f"HIP {release_of(RUNTIME)}, {self._architecture}"
        name, sides, cubes = about.name.decode(), about.maxThreadsDim[:], about.maxGridSize[:]
        super().__init__(DeviceInfo(f"hip:{index}", name, driver, True, "device", about.warpSize, architecture=chip))
        self.limits = LaunchLimits(about.maxThreadsPerBlock, sides, cubes, about.sharedMemPerBlock)

    @contextmanager
    def current(self) -> Iterator[None]:
        earlier = _result(c_int, "hipGetDevice")
        _call("hipSetDevice", self._index)
        try:
            yield
        finally:
            _call("hipSetDevice", earlier)

    def check_sharing(self) -> None:
        if len(runtimes := loaded_runtimes()) > 1:
            reason = f"two HIP runtimes are loaded, {runtimes[0]} and {runtimes[1]}, and neither waits for the other"
            raise Unavailable(reason, "importing the tensors' library before the first `cubebuild.load`")

    def compile_own(self, source: OwnSource) -> OwnKernel:
        from cubebuild.runtime.own.cuda_family.on_a_gpu import GpuKernel
        from cubebuild.runtime.own.hip import HIP

        return GpuKernel(HIP, self, source)

    def machine_code(self, artifact: Artifact) -> bytes:
        return hiprtc.compile_code_object(artifact.source, self.architecture_for(artifact.architecture))

    def architecture_for(self, wanted: str) -> str:
        if wanted not in ("", self.info.architecture):
            raise DeviceLimit(f"the source is for {wanted}, and this GPU is {self.info.architecture}")
        return self._architecture

    def allocate(self, size: int) -> int:
        return int(_result(c_void_p, "hipMalloc", c_size_t(size)))

    def free(self, pointer: int) -> None:
        _call("hipFree", c_void_p(pointer))

    def copy_in(self, pointer: int, storage: Bytes) -> None:
        _call("hipMemcpyHtoD", c_void_p(pointer), c_void_p(storage.ctypes.data), c_size_t(len(storage)))

    def copy_out(self, storage: Bytes, pointer: int) -> None:
        _call("hipMemcpyDtoH", c_void_p(storage.ctypes.data), c_void_p(pointer), c_size_t(len(storage)))

    def clear(self, pointer: int, size: int) -> None:
        _call("hipMemsetAsync", c_void_p(pointer), 0, c_size_t(size), None)

    def load(self, image: bytes) -> int:
        return int(_result(c_void_p, "hipModuleLoadData", image))

    def unload(self, module: int) -> None:
        _call("hipModuleUnload", c_void_p(module))

    def find_function(self, module: int, name: str) -> int:
        return int(_result(c_void_p, "hipModuleGetFunction", c_void_p(module), name.encode()))

    def find_variable(self, module: int, name: str) -> int:
        return int(_result(c_void_p, "hipModuleGetGlobal", byref(c_size_t()), c_void_p(module), name.encode()))

    def most_units(self, function: int) -> int:
        return int(_result(c_int, "hipFuncGetAttribute", _MAX_THREADS_PER_BLOCK, c_void_p(function)))

    def enqueue(
        self, function: int, cubes: Triple, cube_dim: Triple, arguments: int, shared: int = 0, stream: int = 0
    ) -> None:
        self.check_axes("cubes", cubes, [_MOST_UNITS_ON_AN_AXIS // width for width in cube_dim])
        counts = map(c_uint, (*cubes, *cube_dim))
        _call(
            "hipModuleLaunchKernel",
            c_void_p(function),
            *counts,
            c_uint(shared),
            c_void_p(stream),
            c_void_p(arguments),
            None,
        )

    def create_event(self) -> int:
        return int(_result(c_void_p, "hipEventCreate"))

    def destroy_event(self, event: int) -> None:
        _call("hipEventDestroy", c_void_p(event))

    def record(self, event: int, stream: int = 0) -> None:
        _call("hipEventRecord", c_void_p(event), c_void_p(stream))

    def hold(self, stream: int, event: int) -> None:
        _call("hipStreamWaitEvent", c_void_p(stream), c_void_p(event), c_uint(0))

    def synchronize(self, event: int) -> None:
        _call("hipEventSynchronize", c_void_p(event))

    def milliseconds_between(self, start: int, end: int) -> float:
        self.synchronize(end)
        return float(_result(c_float, "hipEventElapsedTime", c_void_p(start), c_void_p(end)))
