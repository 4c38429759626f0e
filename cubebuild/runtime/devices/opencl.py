"""OpenCL, through PyOpenCL."""

import copy
import ctypes
import math
import os
import re
import shutil
import sys
import warnings
from collections.abc import Sequence
from functools import cached_property, partial
from pathlib import Path

import pyopencl as cl

from cubebuild.codegen.artifact import Artifact
from cubebuild.ir.sources import OwnSource
from cubebuild.runtime import Dropped
from cubebuild.runtime.base import STORED_GRID, Device, DeviceInfo, LaunchLimits, Module
from cubebuild.runtime.devices.opencl_kernels import OpenCLMemory, OpenCLModule, OpenCLWindow, OwnOpenCLKernel
from cubebuild.runtime.devices.opencl_queue import OpenCLQueue
from cubebuild.runtime.devices.probes import ProbedDevice, shipped_probe
from cubebuild.runtime.errors import CompileError, DeviceLimit, LaunchError, Unavailable, reraising
from cubebuild.runtime.forks import USE_SPAWN, hangs_after_fork, never_release_in_a_child
from cubebuild.runtime.memory import Bytes, Memory, narrowed
from cubebuild.runtime.own.interface import OwnKernel
from cubebuild.runtime.threads import default_stack_bytes
from cubebuild.runtime.toolchains import oclgrind
from cubebuild.runtime.toolchains.remedies import install

_INSTALL = "pip install 'cubebuild[pocl]' on x86-64 Linux, or " + install("PoCL")
_INSTALL_ANOTHER = "pip install 'cubebuild[intel-opencl]' on x86-64 Linux, or " + install("PoCL")
_POCL = "Portable Computing Language"
_SIXTEEN_LANES = re.compile(r"(float|int|double|long)16[ ()]|v(load|store)(_half)?16\(")
_EIGHT_LONG_LANES = re.compile(r"(double|long)8[ ()]|(double|long) \*.*v(load|store)8\(", re.DOTALL)
_TRIAL = "kernel void trial(global int *x) { *x = 1; }"

_starting = partial(reraising, cl.Error, lambda why: Unavailable(f"the OpenCL runtime does not start: {why}", _INSTALL))


def discover() -> list[Device | Dropped]:
    """GPUs, then the newest runtimes. Any that would come first and cannot build a kernel is dropped."""
    candidates, dropped = _installed()
    if not candidates and not dropped:
        raise Unavailable("no OpenCL runtime is installed", _INSTALL)
    candidates.sort(key=_merit, reverse=True)
    while candidates:
        found = [OpenCLDevice(index, native) for index, native in enumerate(candidates)]
        try:
            found[0].try_out()
            return [*found, *dropped]
        except Unavailable as refusal:
            dropped.append(Dropped(f"{found[0].info.name} [{found[0].info.driver}]", refusal.reason, refusal.remedy))
            del candidates[0]
    return list(dropped)


def _installed() -> tuple[list[cl.Device], list[Dropped]]:
    # PoCL's method for all other cubes. Its own for one or two units can abort at a barrier, and no text chooses.
    os.environ.setdefault("POCL_WORK_GROUP_METHOD", "loopvec")
    # The .icd file in Intel's wheel is not where the loader looks, and names a folder that does not exist.
    if (intels := Path(sys.prefix, "lib", "libintelocl.so")).exists():
        os.environ.setdefault("OCL_ICD_FILENAMES", str(intels))
    try:
        platforms = cl.get_platforms()
    except cl.Error:  # the loader reports having no platform as an error
        return [], []
    natives, dropped = [], []
    for platform in platforms:
        try:
            found, reason = platform.get_devices(), "it has no device"
        except cl.Error as problem:
            found, reason = [], f"it lists no device: {problem}"
        natives += found
        dropped += [] if found else [Dropped(f"{platform.name} [{platform.version}]", reason, _INSTALL)]
    return natives, dropped


def _merit(native: cl.Device) -> tuple[bool, bool, tuple[int, ...]]:
    is_debugger = bool(native.type & cl.device_type.GPU) and not _is_gpu(native)
    return _is_gpu(native), not is_debugger, _version_in(native.driver_version)


def _is_gpu(native: cl.Device) -> bool:
    # Oclgrind claims to be every kind of device.
    return bool(native.type & cl.device_type.GPU) and not native.type & cl.device_type.CPU


def _version_in(text: str) -> tuple[int, ...]:
    numbers = re.search(r"\d+(\.\d+)*", text)
    return tuple(int(number) for number in numbers[0].split(".")) if numbers else ()


def _mach_tick() -> float:
    """The nanoseconds in one tick of a Mac's clock: 1 on Intel's processors, and 125 / 3 on Apple's."""
    fraction = (ctypes.c_uint32 * 2)()
    ctypes.CDLL(None).mach_timebase_info(fraction)
    return int(fraction[0]) / int(fraction[1])


class OpenCLDevice(ProbedDevice):
    plane_probe, probe_entry = shipped_probe("opencl/plane_probe.cl"), "probe"

    def __init__(self, index: int, native: cl.Device) -> None:
        self.native, self.version = native, _version_in(native.version)
        self._extensions = set(native.extensions.split())
        # Several platforms can share a name, so the driver's version is what tells them apart.
        driver = f"{native.platform.name} {native.driver_version}"
        # As targets/opencl/kernel.j2 decides. The extension implies subgroups, which OpenCL 3.0 does not list as one.
        has_planes = "cl_khr_subgroup_shuffle" in self._extensions and native.platform.name != _POCL
        plane_dim = None if has_planes else 1
        lanes = native.native_vector_width_float
        super().__init__(
            DeviceInfo(f"opencl:{index}", native.name, driver, _is_gpu(native), "device", plane_dim, lanes)
        )
        self.limits = LaunchLimits(native.max_work_group_size, native.max_work_item_sizes, (), native.local_mem_size)

    @cached_property
    def context(self) -> cl.Context:
        """Kept here, because on Intel's runtime a queue does not keep its context alive."""
        # PoCL 3.0 runs the system's linker at the first launch, and aborts the process if there is none.
        if "PoCL 3.0" in self.native.platform.version and not shutil.which("ld"):
            raise Unavailable("the OpenCL runtime needs `ld`, which is not on PATH", "apt-get install binutils")
        with _starting():
            return cl.Context([self.native])

    @cached_property
    def queue(self) -> cl.CommandQueue:
        with _starting():
            queue = cl.CommandQueue(self.context, properties=cl.command_queue_properties.PROFILING_ENABLE)
        if hangs_after_fork(lambda: cl.enqueue_marker(queue).wait()):
            raise Unavailable(f"the OpenCL runtime gives no answer, as happens after a fork; {USE_SPAWN}")
        return queue

    @cached_property
    def tick(self) -> float:
        """The seconds in one unit of an event's times. Apple's runtime counts its clock's ticks, not nanoseconds."""
        return 1e-9 * (_mach_tick() if self.native.platform.name == "Apple" else 1)

    def try_out(self) -> None:
        try:
            self.program(_TRIAL, "1.2")
        except CompileError as problem:
            is_too_old = "unknown target CPU" in str(problem)  # as PoCL 3.0 says on Zen 5
            cause, remedy = ("it is older than the processor", _INSTALL_ANOTHER) if is_too_old else (problem, _INSTALL)
            raise Unavailable(f"the OpenCL runtime cannot build a trivial kernel: {cause}", remedy) from problem

    def warnings(self) -> list[str]:
        self.try_out()
        return super().warnings()

    def build(self, artifact: Artifact, is_inspected: bool = False) -> Module:
        standard = self.newest_standard if artifact.gains_from_newest else "1.2"
        program = self.program(artifact.source, standard)
        return OpenCLModule(self, artifact, program, is_inspected)

    def build_checked(self, artifact: Artifact) -> Module:
        return self.build(artifact, self.info.finds_faults)

    def compile_own(self, source: OwnSource) -> OwnKernel:
        return OwnOpenCLKernel(self, source)

    def looking_for_faults(self, is_generated: bool) -> Device:
        """Oclgrind is too slow for text that was just generated, whose body the simulator tries."""
        return self if is_generated or not oclgrind.is_installed() else self._inspected

    @cached_property
    def _inspected(self) -> "OpenCLDevice":
        _ = self.queue  # which the two share
        twin = copy.copy(self)
        twin.info = self.info._replace(finds_faults=True)
        never_release_in_a_child(twin)
        return twin

    @cached_property
    def offered(self) -> set[str]:
        """Its extensions, and the optional features of the language."""
        if self.version < (3, 0):
            return self._extensions
        return self._extensions | {feature.name for feature in self.native.opencl_c_features}

    def upload(self, storage: Bytes, offset: int, size: int) -> Memory:
        self.check_limit("bytes in a buffer", len(storage), self.native.max_mem_alloc_size)
        with reraising(cl.Error, LaunchError):
            return OpenCLMemory(self, storage, offset, size)

    def read_grid(self, memory: Memory) -> bytes:
        grid = bytearray(STORED_GRID.size)
        with reraising(cl.Error, LaunchError):
            cl.enqueue_copy(self.queue, grid, narrowed([memory], OpenCLWindow)[0].window)
        return bytes(grid)

    def open_queue(self) -> OpenCLQueue:
        return OpenCLQueue(self)

    @cached_property
    def shares_host_memory(self) -> bool:
        return bool(self.native.type == cl.device_type.CPU or self.native.host_unified_memory)

    @cached_property
    def _hangs_on_512_bits(self) -> bool:
        """With AVX-512, the compiler in PoCL 3.0 never finishes a built-in function of such a vector."""
        cpu = Path("/proc/cpuinfo")
        return "PoCL 3.0" in self.native.platform.version and cpu.exists() and b" avx512f" in cpu.read_bytes()

    def check_needs(self, artifact: Artifact) -> None:
        if self._hangs_on_512_bits and any(
            each.search(artifact.source) for each in (_SIXTEEN_LANES, _EIGHT_LONG_LANES)
        ):
            raise DeviceLimit(f"{self.info.driver} hangs on vectors of 512 bits on this processor; PoCL 3.1 does not")
        if "f64" in artifact.features and not self.native.double_fp_config:
            raise DeviceLimit(f"{self.info.name} has no f64")
        has_i64 = self.native.profile == "FULL_PROFILE" or "cles_khr_int64" in self._extensions
        if "i64" in artifact.features and not has_i64:
            raise DeviceLimit(f"{self.info.name} has no 64-bit integers")
        has_atomics = {"cl_khr_int64_base_atomics", "cl_khr_int64_extended_atomics"} <= self._extensions
        if {"atomics64", "shared_atomics64"} & {*artifact.features} and not has_atomics:
            raise DeviceLimit(f"{self.info.name} has no atomics of 64 bits")
        if "fence" in artifact.features and not self._has_device_scope:
            raise DeviceLimit(f"{self.info.name} has no fence between cubes, which needs OpenCL C 2.0 or its atomics")
        super().check_needs(artifact)
        for entry in artifact.entries:
            arguments = len(entry.slots) * self.native.address_bits // 8 + artifact.layout.info_size
            self.check_limit("bytes of arguments", arguments, self.native.max_parameter_size)
            if entry.private_bytes and self.native.type == cl.device_type.CPU:
                # One thread runs a cube, with every unit's arrays on its stack. The rest of that is for their scalars.
                private = entry.private_bytes * math.prod(entry.cube_dim)
                self.check_limit("bytes of private arrays in a cube", private, default_stack_bytes() * 3 // 4)

    @property
    def _has_device_scope(self) -> bool:
        if self.version < (3, 0):
            return self.newest_standard >= "2.0"
        return any(each.name == "__opencl_c_atomic_scope_device" for each in self.native.opencl_c_features)

    @property
    def newest_standard(self) -> str:
        # A 3.0 device takes OpenCL C 3.0, yet may name 1.2 as its version: the newest that is backwards compatible.
        if self.version >= (3, 0):
            return "3.0"
        return ".".join(map(str, _version_in(self.native.opencl_c_version)[:2]))

    def program(self, source: str, standard: str, options: Sequence[str] = ()) -> cl.Program:
        _ = self.queue
        with warnings.catch_warnings(action="ignore", category=cl.CompilerWarning), reraising(cl.Error, CompileError):
            return cl.Program(self.context, source).build([f"-cl-std=CL{standard}", "-w", *options])
