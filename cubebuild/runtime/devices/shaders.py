"""What the `wgsl` and `vulkan` runners share: both dispatch shaders on bindings, and meet the same drivers' defects.

Some releases of Mesa's CPU driver give each unit a budget of loop iterations. Once it is spent, every loop ends after
one iteration, with no error. So on such a driver each entry point is followed by a loop of eight iterations, which sets
a flag if it gets fewer. (Two would not do: the driver may peel one off.) A kernel that fits the budget runs as usual.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np

from cubebuild.codegen.artifact import Artifact
from cubebuild.ir.program import Triple
from cubebuild.runtime.base import Launching, Module, in_parts
from cubebuild.runtime.devices.probes import ProbedDevice
from cubebuild.runtime.errors import DeviceLimit, LaunchError
from cubebuild.runtime.memory import Array, Memory
from cubebuild.runtime.own.bindings import Binding, Reflection, Shader
from cubebuild.runtime.own.interface import Actual, OwnKernel
from cubebuild.runtime.queues import Call, Launchable, Queue, Window
from cubebuild.support.diagnostics import CubebuildError
from cubebuild.support.integers import round_up
from cubebuild.symbolic.formula import Number

# A probe counts the steps of a loop whose length no compiler can work out: 5 x + 1 modulo this has a full period.
LOOP_PROBE_STEPS = 131072

# Codes of f16 that a driver may treat loosely: subnormals, a negative zero, the largest number and the infinities.
_HARD_HALVES = np.array([0x0001, 0x8001, 0x03FF, 0x8000, 0x7BFF, 0x7C00, 0xFC00, 0x0400], np.uint16).view(np.float16)

# A CPU's driver keeps the arrays of a whole plane on one thread's stack. Past 128 KiB a unit, SwiftShader ends the
# process, and lavapipe takes minutes to compile.
_PRIVATE_BYTES_ON_A_CPU = 1 << 16
_UNIFORM_ALIGNMENT = 16
_WIDEST_OFFSET_ALIGNMENT = 256  # that either API allows a device to ask for
_MOST_UNIFORMS_KEPT = 128


Recorder = Callable[[Any], None]  # adds a dispatch to the API's commands, and keeps alive all that it needs


class Pipeline(ABC):
    """A shader that a device has compiled."""

    def __init__(self, shader: Shader) -> None:
        self.shader = shader

    @abstractmethod
    def recorder(self, dispatch: "Dispatch") -> Recorder: ...


class Dispatch(NamedTuple):
    pipeline: Pipeline
    memories: Sequence[Memory]  # one for each of the shader's bindings
    cubes: Triple | Memory  # or where the device finds them
    pushed: bytes = b""

    def recorder(self) -> Recorder:
        return self.pipeline.recorder(self)

    def watching(self, watch: Memory) -> "Dispatch":
        return self._replace(memories=[*self.memories, watch]) if self.pipeline.shader.is_watched else self


def recorders_of(dispatches: Sequence[Dispatch]) -> list[Recorder]:
    """Those that are alike, as a repeat's are, share their bindings."""
    keys = [each._replace(memories=tuple(each.memories)) for each in dispatches]
    recorders = {key: key.recorder() for key in dict.fromkeys(keys)}
    return [recorders[key] for key in keys]


class ShaderDevice(ProbedDevice):
    loop_probe: str  # leaves in its only word how many of LOOP_PROBE_STEPS it took
    half_probe: str  # its buffer has 8 f16, then 8 f32, and each becomes the other's values

    @abstractmethod
    def shaders_of(self, artifact: Artifact) -> Sequence[Shader]:
        """One for each entry. A binding's number is its slot, and the info struct follows the last of those."""

    @abstractmethod
    def with_last_loop(self, shader: Shader) -> Shader:
        """With that loop after the entry point, if it has any loop itself.

        The buffer at `watch` has two words: a zero that the compiler cannot see, and the flag.
        """

    @abstractmethod
    def pipeline(self, shader: Shader) -> Pipeline:
        """Raises DeviceLimit or CompileError."""

    @abstractmethod
    def submit(self, dispatches: Sequence[Dispatch]) -> float:
        """Runs them in order, and waits. Returns the seconds that they took."""

    def run(self, dispatches: Sequence[Dispatch]) -> float:
        """As `submit`, but it binds the watch of each shader that has one, and heeds it."""
        if not any(each.pipeline.shader.is_watched for each in dispatches):
            return self.submit(dispatches) if dispatches else 0.0
        words = np.zeros(8, np.uint8)
        watch = self.upload(words, 0, len(words))
        seconds = self.submit([each.watching(watch) for each in dispatches])
        watch.read_back()
        if words.any():
            raise DeviceLimit(self.cut_short)
        return seconds

    def watched(self, shader: Shader) -> Shader:
        return shader if self.loop_budget is None else self.with_last_loop(shader)

    def upload_value(self, content: bytes) -> Memory:
        padded = bytearray(content.ljust(round_up(len(content), _UNIFORM_ALIGNMENT), b"\0"))
        return self.upload(np.frombuffer(padded, np.uint8), 0, len(padded))

    def upload_values(self, contents: tuple[bytes, ...]) -> Sequence[Memory]:
        """Of one size. They share a buffer, since a device may allow only a few thousand."""
        size = round_up(len(contents[0]), _UNIFORM_ALIGNMENT)
        apart = round_up(size, _WIDEST_OFFSET_ALIGNMENT)
        storage = np.frombuffer(bytearray(b"".join(each.ljust(apart, b"\0") for each in contents)), np.uint8)
        first = self.upload(storage, 0, size)
        return [first, *(self.moved(first, offset) for offset in range(apart, len(storage), apart))]

    @abstractmethod
    def moved(self, memory: Memory, offset: int) -> Memory:
        """As many bytes, from this offset in the same buffer."""

    @cached_property
    def loop_budget(self) -> int | None:
        steps = int(self.probe(self.loop_probe, 1)[0])
        return None if steps == LOOP_PROBE_STEPS else steps

    def try_out(self) -> None:
        if self.info.architecture and not self._converts_halves:
            self.info = self.info._replace(architecture="")

    @cached_property
    def _converts_halves(self) -> bool:
        """Neither API has a way to ask for all of this that every driver which does it offers."""

        def as_words(halves: Array) -> Array:
            return np.concatenate([halves.view(np.uint32), halves[::-1].astype(np.float32).view(np.uint32)])

        try:
            found = self.probe(self.half_probe, as_words(_HARD_HALVES), len(_HARD_HALVES))
        except CubebuildError:
            return False
        return np.array_equal(found, as_words(_HARD_HALVES[::-1].copy()))

    def check_needs(self, artifact: Artifact) -> None:
        super().check_needs(artifact)
        if "f16" in artifact.features and not self.info.architecture:
            raise DeviceLimit(f"{self.info.name} lacks f16, or does not convert it exactly; leave out --arch")
        if not self.info.is_gpu:
            for entry in artifact.entries:
                self.check_limit("bytes of private arrays in a unit", entry.private_bytes, _PRIVATE_BYTES_ON_A_CPU)

    def build(self, artifact: Artifact) -> Module:
        return _ShaderModule(self, artifact, self.shaders_of(artifact))

    def build_checked(self, artifact: Artifact) -> Module:
        return _ShaderModule(self, artifact, [self.watched(shader) for shader in self.shaders_of(artifact)])

    def warnings(self) -> list[str]:
        loops = [] if self.loop_budget is None else [f"a launch is refused if it loops for long: {self.loop_defect}"]
        return [*loops, *super().warnings()]

    @property
    def cut_short(self) -> str:
        return f"the kernel loops for too long on {self.info.name}: {self.loop_defect}"

    @property
    def loop_defect(self) -> str:
        return (
            f"the driver ends a unit's loops after {self.loop_budget:,} iterations in all; "
            "conda-forge's mesa-lavapipe does not"
        )


def generated_bindings(artifact: Artifact, slots: Sequence[int]) -> tuple[Binding, ...]:
    buffers = artifact.layout.buffers
    kinds = {slot: buffers[slot].writable and not buffers[slot].borrows for slot in slots}
    tensors = (Binding(0, slot, "storage" if writes else "read-only-storage") for slot, writes in kinds.items())
    return (*tensors, *[Binding(0, len(buffers), "uniform")] * bool(artifact.layout.info))


class _ShaderModule(Module):
    device: ShaderDevice
    dispatches_indirectly = True

    def __init__(self, device: ShaderDevice, artifact: Artifact, shaders: Sequence[Shader]) -> None:
        super().__init__(device, artifact)
        self._pipelines = [*map(device.pipeline, shaders)]

    def launch(self, memories: Sequence[Memory], values: Mapping[str, Number]) -> float:
        return sum(map(self.device.run, self.bound(memories, values, self.device.upload_values)), 0.0)

    def bound(
        self,
        memories: Sequence[Memory],
        values: Mapping[str, Number],
        upload: Callable[[tuple[bytes, ...]], Sequence[Memory]],
    ) -> Iterator[list[Dispatch]]:
        """In parts."""
        layout = self.artifact.layout
        for part in in_parts(self.commands(memories, values, lambda each: (each, layout.pack_info(each.values)))):
            contents = tuple(dict.fromkeys(info for _, info in part))
            infos = dict(zip(contents, upload(contents), strict=True)) if layout.info else {}
            yield [self._dispatch(each, [infos[info]] if infos else []) for each, info in part]

    def _dispatch(self, launching: Launching, info: Sequence[Memory]) -> Dispatch:
        pipeline, memories = self._pipelines[launching.position], [*launching.memories, *info]
        indirect = launching.entry.indirect
        cubes = launching.cubes if indirect is None else memories[indirect]
        assert cubes is not None
        return Dispatch(pipeline, [memories[each.number] for each in pipeline.shader.arguments], cubes)


class ShaderQueue(Queue):
    """Its commands are recorders."""

    blames_exactly = False  # a lost device fails all that is in flight

    def __init__(self, device: ShaderDevice, alignment: int) -> None:
        super().__init__(device.check_process)
        self._shaders, self.alignment = device, max(alignment, self.alignment)
        self._uniform = lru_cache(_MOST_UNIFORMS_KEPT)(device.upload_values)  # none is ever written again

    def prepare(
        self, call: Call, module: Launchable, windows: Sequence[Window], values: Mapping[str, Number]
    ) -> Sequence[object]:
        if not (isinstance(module, _ShaderModule) and module.can_be_queued(values)):
            return super().prepare(call, module, windows, values)
        self._shaders.check_process()
        parts = module.bound([*map(self.memory, windows)], values, self._uniform)
        dispatches = [each for part in parts for each in part]
        if any(each.pipeline.shader.is_watched for each in dispatches):
            watch = self.memory(self.flag(call, DeviceLimit, self._shaders.cut_short))
            dispatches = [each.watching(watch) for each in dispatches]
        return recorders_of(dispatches)


class OwnShader(OwnKernel):
    def __init__(self, device: ShaderDevice, reflection: Reflection) -> None:
        self._device, self.interface, self._sources = device, reflection.interface, reflection.sources
        shader, cube_dim = reflection.shader, reflection.shader.cube_dim
        device.check_limit("units in a cube", math.prod(cube_dim), device.limits.units)
        device.check_axes("units", cube_dim, device.limits.cube_dim)
        device.check_limit("bytes of shared memory", reflection.shared_bytes, device.limits.shared_bytes)
        if shader.uses_planes and (defect := device.plane_defect(math.prod(cube_dim))):
            raise DeviceLimit(f"{device.info.name} cannot run a kernel that uses planes: {defect}")
        self._pipeline = device.pipeline(device.watched(shader))

    def launch(self, actuals: Sequence[Actual], cubes: Triple, cube_dim: Triple, shared_bytes: Sequence[int]) -> float:
        device, memories = self._device, []
        for index in self._sources:
            if (actual := actuals[index]) is None:
                raise LaunchError(f"`{self.interface.formals[index].name}` is used, so it cannot be null")
            memories.append(device.upload_value(actual) if isinstance(actual, bytes) else actual.memory)
        pushed = actuals[-1] if self._pipeline.shader.push_bytes else b""
        if not isinstance(pushed, bytes):
            raise LaunchError("push constants take formulas")
        return device.run([Dispatch(self._pipeline, memories, cubes, pushed)])
