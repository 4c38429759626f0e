"""WGSL, through wgpu."""

import time
from collections.abc import Mapping, Sequence
from functools import cached_property, lru_cache

import numpy as np
import wgpu

from cubebuild.codegen.artifact import Artifact
from cubebuild.ir.sources import OwnSource
from cubebuild.runtime.base import STORED_GRID, Device, DeviceInfo, LaunchLimits
from cubebuild.runtime.devices.mesa import INSTALL_DRIVER, no_desktop_complaints
from cubebuild.runtime.devices.probes import shipped_probe
from cubebuild.runtime.devices.shaders import (
    LOOP_PROBE_STEPS,
    Dispatch,
    OwnShader,
    Pipeline,
    Recorder,
    ShaderDevice,
    ShaderQueue,
    generated_bindings,
    recorders_of,
)
from cubebuild.runtime.devices.type_lookups import shorten_type_lookups
from cubebuild.runtime.errors import CompileError, DeviceLimit, LaunchError, Unavailable, reraising
from cubebuild.runtime.forks import USE_SPAWN, hangs_after_fork, skip_exit_handlers_in_a_child
from cubebuild.runtime.memory import EMPTY_TENSOR_BYTES, Bytes, Memory, extent, narrowed
from cubebuild.runtime.own.bindings import Shader
from cubebuild.runtime.own.interface import OwnKernel
from cubebuild.runtime.own.wgsl import WgslFile, dialect
from cubebuild.runtime.queues import WORD, Allocation, Queue, Wait, Window
from cubebuild.support.integers import round_up

# wgpu's name for each feature that an artifact may need.
_FEATURES = {"f16": "shader-f16", "f64": "shader-f64", "i64": "shader-int64", "planes": "subgroup"}
_FEATURES |= dict.fromkeys(("atomics64", "shared_atomics64"), "shader-int64-atomic-all-ops")
# Those that only a user's own file may need.
_MORE_FEATURES = ("shader-i16", "shader-float32-atomic", "shader-int64-atomic-min-max")
_GPU_KINDS = ("DiscreteGPU", "IntegratedGPU", "VirtualGPU")
_ERRORS = (wgpu.GPUError, wgpu.GPUPipelineError, RuntimeError)
_USAGE = wgpu.BufferUsage.STORAGE | wgpu.BufferUsage.UNIFORM | wgpu.BufferUsage.COPY_SRC | wgpu.BufferUsage.COPY_DST
_USAGE |= wgpu.BufferUsage.INDIRECT

_HALF_PROBE = """
enable f16;
struct Both { narrow: array<f16, 8>, wide: array<f32, 8> }
@group(0) @binding(0) var<storage, read_write> both: Both;
@compute @workgroup_size(8) fn main(@builtin(local_invocation_index) i: u32) {
    let wide = f32(both.narrow[i]);
    both.narrow[i] = f16(both.wide[i]);
    both.wide[i] = wide;
}
"""
_LOOP_PROBE = f"""
@group(0) @binding(0) var<storage, read_write> steps: u32;
@compute @workgroup_size(1) fn main() {{
    var state = steps;
    loop {{
        state = (state * 5u + 1u) % {LOOP_PROBE_STEPS}u;
        steps++;
        if state == 0u {{ break; }}
    }}
}}
"""


def discover() -> list[Device]:
    from wgpu.backends import wgpu_native

    shorten_type_lookups(getattr(wgpu_native, "ffi", None))
    found = [_WebGPUDevice(f"wgsl:{index}", adapter) for index, adapter in enumerate(_adapters())]
    if hangs_after_fork(lambda: found[0].loop_budget):
        raise Unavailable(f"wgpu gives no answer, as happens after a fork; {USE_SPAWN}")
    return list(found)


def _adapters() -> tuple[wgpu.GPUAdapter, ...]:
    """Best first: OpenGL, which lacks most features, comes last, and a GPU comes before a CPU."""
    with no_desktop_complaints():
        found = wgpu.gpu.enumerate_adapters_sync()
    if not found:
        raise Unavailable("wgpu finds no adapter", INSTALL_DRIVER)
    if any(adapter.info["backend_type"].startswith("OpenGL") for adapter in found):  # to list Mesa's is to start it
        skip_exit_handlers_in_a_child()

    def rank(adapter: wgpu.GPUAdapter) -> tuple[bool, int]:
        kind = adapter.info["adapter_type"]
        return adapter.info["backend_type"].startswith("OpenGL"), (*_GPU_KINDS, kind).index(kind)

    return tuple(sorted(found, key=rank))


class _WebGPUDevice(ShaderDevice):
    plane_probe, loop_probe, half_probe = shipped_probe("wgsl/plane_probe.wgsl"), _LOOP_PROBE, _HALF_PROBE

    def __init__(self, id: str, adapter: wgpu.GPUAdapter) -> None:
        about = adapter.info
        driver = f"{about['backend_type']} {about['description']}".strip()
        plane_dim = None if _FEATURES["planes"] in adapter.features else 1
        architecture = "webgpu_f16" if _FEATURES["f16"] in adapter.features else ""
        is_gpu = about["adapter_type"] in _GPU_KINDS
        super().__init__(DeviceInfo(id, about["device"], driver, is_gpu, "device", plane_dim, None, architecture))
        self._adapter = adapter
        self.module = lru_cache(1)(self._module)  # the entries of a file share theirs
        self.limits = LaunchLimits(
            units=adapter.limits["max-compute-invocations-per-workgroup"],
            cube_dim=[adapter.limits[f"max-compute-workgroup-size-{axis}"] for axis in "xyz"],
            cubes=[adapter.limits["max-compute-workgroups-per-dimension"]] * 3,
            shared_bytes=adapter.limits["max-compute-workgroup-storage-size"],
        )

    @cached_property
    def native(self) -> wgpu.GPUDevice:
        wanted = (*dict.fromkeys(_FEATURES.values()), "subgroup-barrier", *_MORE_FEATURES)
        features = [name for name in wanted if name in self._adapter.features]
        try:
            return self._adapter.request_device_sync(required_features=features, required_limits=self._adapter.limits)
        except (wgpu.GPUError, RuntimeError) as problem:
            raise Unavailable(f"{self.info.name} does not start: {problem}") from problem

    def _module(self, code: str, label: str) -> wgpu.GPUShaderModule:
        with reraising(_ERRORS, CompileError):
            return self.native.create_shader_module(label=label, code=dialect.for_wgpu(code))

    def shaders_of(self, artifact: Artifact) -> Sequence[Shader]:
        # An automatic layout would drop the bindings that the kernel does not use.
        return [
            Shader(
                artifact.source,
                each.name,
                generated_bindings(artifact, each.slots),
                each.cube_dim,
                label=artifact.filename,
            )
            for each in artifact.entries
        ]

    def compile_own(self, source: OwnSource) -> OwnKernel:
        file = WgslFile(source.file)
        with file.rewording():
            self.module(file.text.code, "")
        reflection = file.reflect(source)
        with file.rewording():
            return OwnShader(self, reflection)

    def with_last_loop(self, shader: Shader) -> Shader:
        return dialect.with_last_loop(shader)

    def pipeline(self, shader: Shader) -> Pipeline:
        tensors = sum(each.kind != "uniform" for each in shader.bindings)
        self.check_limit("tensors", tensors, self._adapter.limits["max-storage-buffers-per-shader-stage"])
        self.check_limit("groups of bindings", len(shader.groups), self._adapter.limits["max-bind-groups"])
        with reraising(_ERRORS, CompileError):
            return _WebGPUPipeline(self, shader)

    def upload(self, storage: Bytes, offset: int, size: int) -> Memory:
        self.check_limit("bytes in a tensor", size, _most_bound(self._adapter.limits))
        self.check_limit("bytes in a buffer", len(storage), self._adapter.limits["max-buffer-size"])
        with reraising(_ERRORS, LaunchError):
            return _Uploaded(self.native, storage, offset, size)

    def moved(self, memory: Memory, offset: int) -> Memory:
        [own] = narrowed([memory], _WebGPUMemory)
        return _WebGPUMemory(own.buffer, offset, own.size)

    def read_grid(self, memory: Memory) -> bytes:
        [own] = narrowed([memory], _WebGPUMemory)
        with reraising(_ERRORS, LaunchError):
            return bytes(self.native.queue.read_buffer(own.buffer, own.offset, STORED_GRID.size))

    def open_queue(self) -> Queue:
        return _WebGPUQueue(self, self._adapter.limits)

    def check_needs(self, artifact: Artifact) -> None:
        super().check_needs(artifact)
        for feature in artifact.features:
            if feature in _FEATURES and _FEATURES[feature] not in self._adapter.features:
                raise DeviceLimit(f"{self.info.name} lacks the `{_FEATURES[feature]}` feature, needed for {feature}")

    def submit(self, dispatches: Sequence[Dispatch]) -> float:
        with reraising(_ERRORS, LaunchError):
            commands = self.encoded(recorders_of(dispatches))
            self._timed([])  # flushes the uploads, which are not the kernel's time
            return self._timed([commands])

    def encoded(self, recorders: Sequence[Recorder]) -> wgpu.GPUCommandBuffer:
        encoder = self.native.create_command_encoder()
        compute = encoder.begin_compute_pass()
        for record in recorders:
            record(compute)
        compute.end()
        return encoder.finish()

    def _timed(self, commands: Sequence[wgpu.GPUCommandBuffer]) -> float:
        """Seconds from submission to completion, by the host's clock: wgpu's timestamps have no stated unit."""
        start = time.perf_counter()
        self.native.queue.submit(commands)
        self.native.queue.on_submitted_work_done_sync()
        return time.perf_counter() - start


class _WebGPUMemory(Memory):
    """Buffers and bindings are whole words, so a kernel may see up to three bytes more than its tensor."""

    def __init__(self, buffer: wgpu.GPUBuffer, offset: int, size: int) -> None:
        self.buffer, self.offset, self.size = buffer, offset, size
        self.binding = {"buffer": buffer, "offset": offset, "size": round_up(size, WORD) or EMPTY_TENSOR_BYTES}


def _write(queue: wgpu.GPUQueue, buffer: wgpu.GPUBuffer, offset: int, data: Bytes) -> None:
    if len(data):
        spare = -len(data) % WORD
        queue.write_buffer(buffer, offset, np.pad(data, (0, spare)) if spare else data)


class _Uploaded(_WebGPUMemory):
    def __init__(self, device: wgpu.GPUDevice, storage: Bytes, offset: int, size: int) -> None:
        self._queue, self._storage = device.queue, storage
        self._buffer = device.create_buffer(size=round_up(extent(storage, offset, size), WORD), usage=_USAGE)
        super().__init__(self._buffer, offset, size)
        _write(self._queue, self._buffer, 0, storage)

    def read_back(self) -> None:
        with reraising(_ERRORS, LaunchError):
            self._storage[:] = np.frombuffer(self._queue.read_buffer(self._buffer), np.uint8, len(self._storage))


class _WebGPUPipeline(Pipeline):
    def __init__(self, device: _WebGPUDevice, shader: Shader) -> None:
        super().__init__(shader)
        self._device, self._groups = device.native, []
        for bindings in shader.groups:
            entries = [
                {"binding": each.number, "visibility": wgpu.ShaderStage.COMPUTE, "buffer": {"type": each.kind}}
                for each in bindings
            ]
            self._groups.append(self._device.create_bind_group_layout(entries=entries))
        module = device.module(shader.code, shader.label)
        stage = {"module": module, "entry_point": shader.entry, "constants": dict(shader.overrides)}
        layout = self._device.create_pipeline_layout(bind_group_layouts=self._groups)
        self._native = self._device.create_compute_pipeline(layout=layout, compute=stage)

    def recorder(self, dispatch: Dispatch) -> Recorder:
        bound = list(zip(self.shader.bindings, narrowed(dispatch.memories, _WebGPUMemory), strict=True))
        groups = []
        for group, layout in enumerate(self._groups):
            entries = [
                {"binding": each.number, "resource": memory.binding} for each, memory in bound if each.group == group
            ]
            with reraising(_ERRORS, LaunchError):
                groups.append(self._device.create_bind_group(layout=layout, entries=entries))

        def record(compute: wgpu.GPUComputePassEncoder) -> None:
            for number, group in enumerate(groups):
                compute.set_bind_group(number, group)
            compute.set_pipeline(self._native)
            if isinstance(cubes := dispatch.cubes, Memory):
                [stored] = narrowed([cubes], _WebGPUMemory)
                compute.dispatch_workgroups_indirect(stored.buffer, stored.offset)
            else:
                compute.dispatch_workgroups(*cubes)

        return record


class _WebGPUQueue(ShaderQueue):
    binds_a_buffer_one_way = True

    def __init__(self, device: _WebGPUDevice, limits: Mapping[str, int]) -> None:
        super().__init__(device, limits["min-storage-buffer-offset-alignment"])
        self._device, self._limits, self._is_busy = device, limits, False

    def _allocate(self, size: int) -> Allocation:
        self._device.check_limit("bytes in a buffer", size, self._limits["max-buffer-size"])
        with reraising(_ERRORS, DeviceLimit):
            return Allocation(self._device.native.create_buffer(size=size, usage=_USAGE), size)

    def memory(self, window: Window) -> Memory:
        self._device.check_limit("bytes in a tensor", window.size, _most_bound(self._limits))
        return _WebGPUMemory(window.allocation.native, window.offset, window.size)

    def _write(self, window: Window, data: Bytes) -> None:
        with reraising(_ERRORS, LaunchError):
            _write(self._device.native.queue, window.allocation.native, window.offset, data)

    def _read(self, window: Window, data: Bytes) -> None:
        with reraising(_ERRORS, LaunchError):
            words = self._device.native.queue.read_buffer(
                window.allocation.native, window.offset, round_up(window.size, WORD)
            )
        data[:] = np.frombuffer(words, np.uint8, window.size)

    def _submit(self, commands: Sequence[Recorder]) -> Wait:
        with reraising(_ERRORS, LaunchError):
            self._device.native.queue.submit([self._device.encoded(commands)])
        self._is_busy = True
        return self._wait_for_all

    def _wait_for_all(self) -> None:
        if self._is_busy:
            with reraising(_ERRORS, LaunchError):
                self._device.native.queue.on_submitted_work_done_sync()
            self._is_busy = False


def _most_bound(limits: Mapping[str, int]) -> int:
    """WebGPU lets a device offer more, but generated code counts the bytes of packed structs in a u32."""
    return min(limits["max-storage-buffer-binding-size"], 2**32)
