"""CUDA on a GPU, through NVRTC and the driver API of cuda-bindings."""

import ctypes
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from itertools import accumulate
from operator import mul
from typing import Any

from cuda.bindings import driver

from cubebuild.codegen.artifact import Artifact, TensorMap
from cubebuild.ir.program import Triple
from cubebuild.ir.sources import OwnSource
from cubebuild.runtime.base import Device, DeviceInfo, LaunchLimits
from cubebuild.runtime.devices.gpu_driver import DriverDevice
from cubebuild.runtime.errors import DeviceLimit, LaunchError, Unavailable
from cubebuild.runtime.memory import Bytes
from cubebuild.runtime.own.interface import OwnKernel
from cubebuild.runtime.toolchains import nvrtc
from cubebuild.symbolic.formula import Number

_DEFAULT_STREAM = 0
_NAME_SIZE = 256
_TENSOR_MAP_BYTES = 128
_OLDEST_DRIVER = (13, 0)  # a driver loads machine code from its own major version of the toolkit, and older
_NEW_DRIVER = "installing NVIDIA's driver, version 580 or later"
_NO_GPU = "NVIDIA's driver finds no GPU"


def find_gpus() -> tuple[list[Device], list[Unavailable]]:
    """Those that can load what NVRTC makes, and why any other cannot, or why there is none."""
    try:
        _call("cuInit", 0)
        gpus = [CudaDevice(index) for index in range(_call("cuDeviceGetCount"))]
    except RuntimeError:  # the bindings load the library at the first call
        return [], [Unavailable("NVIDIA's driver is not installed", _NEW_DRIVER)]
    except (LaunchError, DeviceLimit) as problem:
        return [], [Unavailable(f"{_NO_GPU} ({problem})", "nvidia-smi")]
    problems = {gpu: reason for gpu in gpus if (reason := _why_unusable(gpu))}
    if not gpus:
        return [], [Unavailable(_NO_GPU, "nvidia-smi")]
    return [gpu for gpu in gpus if gpu not in problems], [*problems.values()]


def _why_unusable(gpu: "CudaDevice") -> Unavailable | None:
    refusal = f"{gpu.info.name} ({gpu.info.driver}) cannot run what {nvrtc.version()} makes"
    if gpu.architecture not in (known := nvrtc.architectures()):
        return Unavailable(f"{refusal}, which is for {known[0]} to {known[-1]}", 'the target "opencl" or "vulkan"')
    return Unavailable(f"{refusal}: its driver is too old", _NEW_DRIVER) if _driver_version() < _OLDEST_DRIVER else None


def _driver_version() -> tuple[int, int]:
    major, rest = divmod(_call("cuDriverGetVersion"), 1000)
    return major, rest // 10


def _generation(architecture: str) -> int:
    return int("".join(filter(str.isdigit, architecture)) or 0)


def _call(function: str, *arguments: object) -> Any:
    """Returns the call's one result, if it has one."""
    status, *results = getattr(driver, function)(*arguments)
    if status == driver.CUresult.CUDA_ERROR_OUT_OF_MEMORY:
        raise DeviceLimit(f"{function} failed: the GPU is out of memory")
    if status != driver.CUresult.CUDA_SUCCESS:
        raise LaunchError(f"{function} failed: {status.name}")
    return results[0] if results else None


class CudaDevice(DriverDevice):
    dlpack_kind = 2

    def __init__(self, index: int) -> None:
        self._handle = _call("cuDeviceGet", index)
        major, minor = self._attribute("COMPUTE_CAPABILITY_MAJOR"), self._attribute("COMPUTE_CAPABILITY_MINOR")
        self.architecture = f"sm_{major}{minor}"
        name = _call("cuDeviceGetName", _NAME_SIZE, self._handle).partition(b"\0")[0].decode()
        about = f"CUDA {'.'.join(map(str, _driver_version()))}, {self.architecture}"
        width = self._attribute("WARP_SIZE")
        super().__init__(
            DeviceInfo(f"cuda:{index}", name, about, True, "device", width, architecture=self.architecture)
        )
        self.limits = LaunchLimits(
            units=self._attribute("MAX_THREADS_PER_BLOCK"),
            cube_dim=[self._attribute(f"MAX_BLOCK_DIM_{axis}") for axis in "XYZ"],
            cubes=[self._attribute(f"MAX_GRID_DIM_{axis}") for axis in "XYZ"],
            shared_bytes=self._attribute("MAX_SHARED_MEMORY_PER_BLOCK"),
        )

    def _attribute(self, name: str) -> int:
        attribute = getattr(driver.CUdevice_attribute, f"CU_DEVICE_ATTRIBUTE_{name}")
        return int(_call("cuDeviceGetAttribute", attribute, self._handle))

    @cached_property
    def _context(self) -> driver.CUcontext:
        """The primary context, which the CUDA runtime and the libraries built on it use too."""
        return _call("cuDevicePrimaryCtxRetain", self._handle)

    @contextmanager
    def current(self) -> Iterator[None]:
        _call("cuCtxPushCurrent", self._context)
        try:
            yield
        finally:
            _call("cuCtxPopCurrent")

    def compile_own(self, source: OwnSource) -> OwnKernel:
        from cubebuild.runtime.own.cuda import CUDA
        from cubebuild.runtime.own.cuda_family.on_a_gpu import GpuKernel

        return GpuKernel(CUDA, self, source)

    def machine_code(self, artifact: Artifact) -> bytes:
        return nvrtc.compile_cubin(artifact.source, self.architecture_for(artifact.architecture))

    def architecture_for(self, wanted: str) -> str:
        if _generation(wanted) > _generation(self.architecture):
            raise DeviceLimit(f"the source is for {wanted}, and this GPU is {self.architecture}")
        return wanted if wanted == f"{self.architecture}a" else self.architecture

    def encode(self, tensor: TensorMap, pointer: int, values: Mapping[str, Number]) -> bytes:
        lengths = tensor.lengths(values)
        if lengths is None:
            return bytes(_TENSOR_MAP_BYTES)
        strides = list(accumulate(lengths, mul, initial=tensor.item_bytes))[1:]  # the driver ignores the last
        encoded = _call(
            "cuTensorMapEncodeTiled",
            getattr(driver.CUtensorMapDataType, f"CU_TENSOR_MAP_DATA_TYPE_UINT{8 * tensor.item_bytes}"),
            len(lengths),
            pointer,
            [*map(driver.cuuint64_t, lengths)],
            [*map(driver.cuuint64_t, strides)],
            [*map(driver.cuuint32_t, reversed(tensor.box))],
            [driver.cuuint32_t(1)] * len(lengths),
            driver.CUtensorMapInterleave.CU_TENSOR_MAP_INTERLEAVE_NONE,
            driver.CUtensorMapSwizzle.CU_TENSOR_MAP_SWIZZLE_NONE,
            driver.CUtensorMapL2promotion.CU_TENSOR_MAP_L2_PROMOTION_L2_128B,
            driver.CUtensorMapFloatOOBfill.CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE,  # which means zeros
        )
        return ctypes.string_at(encoded.getPtr(), _TENSOR_MAP_BYTES)

    def allocate(self, size: int) -> int:
        return int(_call("cuMemAlloc", size))

    def free(self, pointer: int) -> None:
        _call("cuMemFree", pointer)

    def copy_in(self, pointer: int, storage: Bytes) -> None:
        _call("cuMemcpyHtoD", pointer, storage.ctypes.data, len(storage))

    def copy_out(self, storage: Bytes, pointer: int) -> None:
        _call("cuMemcpyDtoH", storage.ctypes.data, pointer, len(storage))

    def clear(self, pointer: int, size: int) -> None:
        _call("cuMemsetD32Async", pointer, 0, size // 4, _DEFAULT_STREAM)

    def load(self, image: bytes) -> int:
        return int(_call("cuModuleLoadData", image))

    def unload(self, module: int) -> None:
        _call("cuModuleUnload", module)

    def find_function(self, module: int, name: str) -> int:
        return int(_call("cuModuleGetFunction", module, name.encode()))

    def find_variable(self, module: int, name: str) -> int:
        return int(_call("cuModuleGetGlobal", module, name.encode()))

    def allow_shared_bytes(self, function: int, size: int) -> None:
        self.check_limit("bytes of shared memory", size, self._attribute("MAX_SHARED_MEMORY_PER_BLOCK_OPTIN"))
        attribute = driver.CUfunction_attribute.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
        _call("cuFuncSetAttribute", function, attribute, size)

    def most_units(self, function: int) -> int:
        attribute = driver.CUfunction_attribute.CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK
        return int(_call("cuFuncGetAttribute", attribute, function))

    def enqueue(
        self, function: int, cubes: Triple, cube_dim: Triple, arguments: int, shared: int = 0, stream: int = 0
    ) -> None:
        _call("cuLaunchKernel", function, *cubes, *cube_dim, shared, stream, arguments, 0)

    def create_event(self) -> int:
        return int(_call("cuEventCreate", driver.CUevent_flags.CU_EVENT_DEFAULT))

    def destroy_event(self, event: int) -> None:
        _call("cuEventDestroy", event)

    def record(self, event: int, stream: int = 0) -> None:
        _call("cuEventRecord", event, stream)

    def hold(self, stream: int, event: int) -> None:
        _call("cuStreamWaitEvent", stream, event, 0)

    def synchronize(self, event: int) -> None:
        _call("cuEventSynchronize", event)

    def milliseconds_between(self, start: int, end: int) -> float:
        self.synchronize(end)
        return float(_call("cuEventElapsedTime", start, end))
