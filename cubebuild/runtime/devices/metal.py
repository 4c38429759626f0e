"""Metal: through PyObjC on macOS, and otherwise emulated."""

import math
import platform
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from cubebuild.codegen.artifact import Artifact, Entry
from cubebuild.ir.sources import OwnSource
from cubebuild.runtime.base import STORED_GRID, Device, DeviceInfo, Launching, Module, in_parts
from cubebuild.runtime.devices.metal_fragments import multiplies_as_assumed
from cubebuild.runtime.emulation import metal_emulation
from cubebuild.runtime.emulation.emulator import attempt, with_stand_ins
from cubebuild.runtime.errors import CompileError, DeviceLimit, LaunchError, Unavailable
from cubebuild.runtime.memory import Bytes, Memory, extent, narrowed
from cubebuild.runtime.own.interface import OwnKernel
from cubebuild.runtime.queues import Allocation, Queue, Wait, Window
from cubebuild.support.diagnostics import CubebuildError
from cubebuild.symbolic.formula import Number

_MOST_BUFFERS = 31
_LANGUAGES = {15: (3, 2), 14: (3, 1), 13: (3, 0), 12: (2, 4), 0: (2, 3)}  # by the first macOS that has each


def discover() -> list[Device]:
    return with_stand_ins(attempt(_find_gpus), metal_emulation.DIALECT, attempt(metal_emulation.find_clang))


def _find_gpus() -> list[Device]:
    if platform.system() != "Darwin":
        raise Unavailable("Metal runs only on macOS")
    try:
        import Metal
        import objc
    except ImportError as problem:
        raise Unavailable("PyObjC's Metal bindings are not installed", "pip install 'cubebuild[metal]'") from problem
    # PyObjC's own description of this method does not say that the reflection is an output.
    outputs = {index: {"type": b"^@", "type_modifier": b"o"} for index in (4, 5)}
    selector = b"newComputePipelineStateWithFunction:options:reflection:error:"
    objc.registerMetaDataForSelector(
        b"NSObject", selector, {"retval": {"already_retained": True}, "arguments": outputs}
    )
    natives = sorted(Metal.MTLCopyAllDevices(), key=lambda native: native.isLowPower())
    if not natives:
        raise Unavailable("this Mac has no Metal device")
    return [MetalDevice(index, native, Metal, objc.autorelease_pool) for index, native in enumerate(natives)]


class MetalDevice(Device):
    def __init__(self, index: int, native: Any, api: Any, autorelease_pool: Any) -> None:
        release = platform.mac_ver()[0]
        family = "apple7" if native.supportsFamily_(api.MTLGPUFamilyApple7) else ""
        super().__init__(
            DeviceInfo(f"metal:{index}", str(native.name()), f"macOS {release}", True, "device", architecture=family)
        )
        macos = int(release.partition(".")[0] or 0)
        self._language = next(version for first, version in _LANGUAGES.items() if macos >= first)
        self.native, self.api, self.autorelease_pool = native, api, autorelease_pool
        most = native.maxThreadsPerThreadgroup()  # a cube's size is limited by each pipeline, and not by the device
        sides = (most.width, most.height, most.depth)
        self.limits = self.limits._replace(cube_dim=sides, shared_bytes=native.maxThreadgroupMemoryLength())

    @cached_property
    def queue(self) -> Any:
        queue = self.native.newCommandQueue()
        if queue is None:
            raise Unavailable(f"{self.info.name} gives no command queue")
        return queue

    def try_out(self) -> None:
        if self.info.architecture and not self._has_known_fragments:
            self.info = self.info._replace(architecture="")

    @cached_property
    def _has_known_fragments(self) -> bool:
        try:
            return multiplies_as_assumed(self.compile)
        except CubebuildError:
            return False

    def compile(self, artifact: Artifact) -> Module:
        if artifact.architecture == "apple7" != self.info.architecture:
            why = "is not of that family, or lays out its matrices otherwise"
            raise DeviceLimit(f"the source is for apple7, and {self.info.name} {why}")
        if "fence" in artifact.features and self._language < (3, 2):
            raise DeviceLimit("`fence` needs Metal 3.2, which comes with macOS 15")
        self.check_limit("buffers", len(artifact.layout.buffers) + bool(artifact.layout.info), _MOST_BUFFERS)
        self.check_cubes(artifact)
        library = self.library(artifact.source, artifact.fast_math)
        return _MetalModule(self, artifact, {entry.name: self._pipeline(library, entry) for entry in artifact.entries})

    def compile_own(self, source: OwnSource) -> OwnKernel:
        from cubebuild.runtime.own.metal.native import NativeKernel

        return NativeKernel(self, source)

    def library(self, text: str, fast_math: bool = False) -> Any:
        library, problem = self.native.newLibraryWithSource_options_error_(text, self._options(fast_math), None)
        if library is None:
            raise CompileError(str(problem.localizedDescription()))
        return library

    def submit(self, encode: Callable[[Any], None]) -> float:
        """Runs what `encode` gives an encoder, and waits. Returns the seconds that it took."""
        return self.enqueue([encode])()

    def enqueue(self, encodings: Sequence[Callable[[Any], None]]) -> Callable[[], float]:
        """As one command buffer. Returns what waits for it, and gives its seconds."""
        with self.autorelease_pool():
            commands = self.queue.commandBuffer()
            encoder = commands and commands.computeCommandEncoder()  # serial: each entry sees the last one's writes
            if encoder is None:
                raise LaunchError(f"{self.info.name} gives no command encoder")
            for encode in encodings:
                encode(encoder)
            encoder.endEncoding()
            commands.commit()

        def wait() -> float:
            with self.autorelease_pool():
                commands.waitUntilCompleted()
                if commands.status() != self.api.MTLCommandBufferStatusCompleted:
                    raise LaunchError(str(commands.error().localizedDescription()))
                return float(commands.GPUEndTime() - commands.GPUStartTime())

        return wait

    def upload(self, storage: Bytes, offset: int, size: int) -> Memory:
        return _Uploaded(self.new_buffer(extent(storage, offset, size)), storage, offset)

    def read_grid(self, memory: Memory) -> bytes:
        [own] = narrowed([memory], MetalMemory)
        return _contents(own.buffer, own.offset, STORED_GRID.size).tobytes()

    def new_buffer(self, length: int) -> Any:
        self.check_limit("bytes in a buffer", length, self.native.maxBufferLength())
        buffer = self.native.newBufferWithLength_options_(length, self.api.MTLResourceStorageModeShared)
        if buffer is None:
            raise DeviceLimit(f"{self.info.name} has no room for {length:,} more bytes")
        return buffer

    def open_queue(self) -> Queue:
        return _MetalQueue(self)

    def _options(self, fast_math: bool) -> Any:
        options = self.api.MTLCompileOptions.new()
        # By default the language is that of the SDK which Python was linked against, however old.
        major, minor = self._language
        options.setLanguageVersion_(major << 16 | minor)
        # By default nothing is taken to be infinite, which even `fast_math` does not permit.
        if options.respondsToSelector_("setMathMode:"):  # since macOS 15
            options.setMathMode_(self.api.MTLMathModeRelaxed if fast_math else self.api.MTLMathModeSafe)
            options.setMathFloatingPointFunctions_(self.api.MTLMathFloatingPointFunctionsPrecise)
        else:
            options.setFastMathEnabled_(False)
        return options

    def _pipeline(self, library: Any, entry: Entry) -> Any:
        function = library.newFunctionWithName_(entry.name)
        if function is None:
            raise CompileError(f"the source has no kernel `{entry.name}`")
        pipeline, problem = self.native.newComputePipelineStateWithFunction_error_(function, None)
        if pipeline is None:
            raise CompileError(str(problem.localizedDescription()))
        most = pipeline.maxTotalThreadsPerThreadgroup()
        self.check_limit("units in a cube of this kernel", math.prod(entry.cube_dim), most)
        return pipeline


class MetalMemory(Memory):
    def __init__(self, buffer: Any, offset: int) -> None:
        self.buffer, self.offset = buffer, offset


def _contents(buffer: Any, offset: int, size: int) -> Bytes:
    return np.frombuffer(buffer.contents().as_buffer(buffer.length()), np.uint8, size, offset)


class _Uploaded(MetalMemory):
    def __init__(self, buffer: Any, storage: Bytes, offset: int) -> None:
        super().__init__(buffer, offset)
        self._storage, self._contents = storage, _contents(buffer, 0, len(storage))
        self._contents[:] = storage

    def read_back(self) -> None:
        self._storage[:] = self._contents


class _MetalModule(Module):
    device: MetalDevice
    dispatches_indirectly = True

    def __init__(self, device: MetalDevice, artifact: Artifact, pipelines: Mapping[str, Any]) -> None:
        super().__init__(device, artifact)
        self._pipelines = pipelines

    @cached_property
    def plane_dim(self) -> int | None:
        widths = {int(pipeline.threadExecutionWidth()) for pipeline in self._pipelines.values()}
        return widths.pop() if len(widths) == 1 else None

    def launch(self, memories: Sequence[Memory], values: Mapping[str, Number]) -> float:
        parts = in_parts(self.commands(memories, values, self._encoding))
        return sum((self.device.enqueue(encodings)() for encodings in parts), 0.0)

    def prepare(self, memories: Sequence[Memory], values: Mapping[str, Number]) -> Sequence[object]:
        if not self.can_be_queued(values):
            return super().prepare(memories, values)
        return list(self.commands(memories, values, self._encoding))

    def _encoding(self, launching: Launching) -> Callable[[Any], None]:
        _, entry, cubes, memories, values = launching
        layout = self.artifact.layout
        own, info = narrowed(memories, MetalMemory), layout.pack_info(values)

        def encode(encoder: Any) -> None:
            for position, slot in enumerate(entry.slots):
                encoder.setBuffer_offset_atIndex_(own[slot].buffer, own[slot].offset, position)
            if layout.info:
                encoder.setBytes_length_atIndex_(info, layout.info_size, len(entry.slots))
            encoder.setComputePipelineState_(self._pipelines[entry.name])
            if entry.indirect is None:
                encoder.dispatchThreadgroups_threadsPerThreadgroup_(cubes, entry.cube_dim)
            else:
                encoder.dispatchThreadgroupsWithIndirectBuffer_indirectBufferOffset_threadsPerThreadgroup_(
                    own[entry.indirect].buffer, own[entry.indirect].offset, entry.cube_dim
                )

        return encode


class _MetalQueue(Queue):
    def __init__(self, device: MetalDevice) -> None:
        super().__init__(device.check_process)
        self._device = device

    def _allocate(self, size: int) -> Allocation:
        return Allocation(self._device.new_buffer(size), size)

    def memory(self, window: Window) -> Memory:
        return MetalMemory(window.allocation.native, window.offset)

    def _write(self, window: Window, data: Bytes) -> None:
        _contents(window.allocation.native, window.offset, window.size)[:] = data

    def _read(self, window: Window, data: Bytes) -> None:
        data[:] = _contents(window.allocation.native, window.offset, window.size)

    def _submit(self, commands: Sequence[Callable[[Any], None]]) -> Wait:
        return self._device.enqueue(commands)
