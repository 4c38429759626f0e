"""What every runner offers: devices that compile artifacts and hold memory, and modules that launch."""

import math
import os
import struct
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import islice
from typing import TYPE_CHECKING, Literal, NamedTuple, TypeVar

from cubebuild.codegen.artifact import Artifact, Entry
from cubebuild.ir.program import DeviceKind, Triple
from cubebuild.ir.sources import OwnSource
from cubebuild.runtime.errors import DeviceLimit, LaunchError, Unavailable
from cubebuild.runtime.forks import USE_SPAWN, LaunchLock, never_release_in_a_child
from cubebuild.runtime.memory import Array, Bytes, HostMemory, Memory, aligned_bytes, bytes_of, narrowed
from cubebuild.runtime.own.interface import OwnKernel
from cubebuild.support.diagnostics import Note
from cubebuild.symbolic.formula import Number

if TYPE_CHECKING:  # `gen --spirv` comes through here, and must not load NumPy
    from cubebuild.runtime.queues import Queue

Evidence = Literal["device", "emulated", "compiled", "simulated"]  # strongest first; no device is simulated
C = TypeVar("C")

# Runs a kernel in place on the host's arrays, one a buffer, each contiguous and 16-byte aligned. The caller has had
# to find their addresses already, so it passes those too.
HostCall = Callable[[Sequence[Array], Sequence[int]], None]

# A call with more launches is submitted in parts, one after another, so that the room it needs is bounded.
MOST_AT_ONCE = 1024
STORED_GRID = struct.Struct("<3i")
ERROR_WORD = struct.Struct("<I")


class DeviceInfo(NamedTuple):
    id: str  # what `--device` takes: "opencl:0"
    name: str
    driver: str
    is_gpu: bool
    evidence: Evidence
    plane_dim: int | None = None  # None where only running a kernel can tell
    vector_lanes: int | None = None  # how many f32 a vector register holds
    architecture: str = ""  # as `--arch` would name it
    finds_faults: bool = False  # whether a launch looks for races and stray accesses

    @property
    def kind(self) -> DeviceKind:
        """Whose strategies suit it. An emulator stands for a GPU."""
        return "cpu" if self.evidence == "device" and not self.is_gpu else "gpu"


class LaunchLimits(NamedTuple):
    units: int  # in a cube
    cube_dim: Sequence[int]
    cubes: Sequence[int]  # empty if the API states none
    shared_bytes: int


class Blocking(NamedTuple):
    """A launch that cannot be queued."""

    run: Callable[[], object]


class Launching(NamedTuple):
    """An entry, ready for one of its turns."""

    position: int  # among the artifact's entries
    entry: Entry
    cubes: Triple | None  # None if the device itself reads them, from the memory at `entry.indirect`
    memories: Sequence[Memory]  # by slot, as the swaps have left them
    values: Mapping[str, Number]  # with the numbers of its trips


class Module(ABC):
    """A compiled artifact."""

    clears_caches = False  # whether `timed_launch` does
    dispatches_indirectly = False  # whether its API takes a grid from a buffer

    def __init__(self, device: "Device", artifact: Artifact) -> None:
        self.device = device
        self.artifact = artifact
        self._launching = LaunchLock()  # a runtime keeps a kernel's arguments in the kernel
        self._temporaries: dict[int, tuple[int, Memory]] = {}  # by position: the largest so far, and its size
        self._clear_word: tuple[Bytes, Memory] | None = None  # an error word that is known to be 0
        never_release_in_a_child(self)

    @cached_property
    def plane_dim(self) -> int | None:
        """The PLANE_DIM that it will run with, where that is known."""
        return self.device.plane_dim()

    def at_each_plane_dim(self) -> Sequence["Module"]:
        """An emulator may stand for devices of several widths, all of which a test should try."""
        return [self]

    @abstractmethod
    def launch(self, memories: Sequence[Memory], values: Mapping[str, Number]) -> float:
        """Runs each turn in order, on a memory for each buffer, and waits. Returns the seconds that they took."""

    def timed_launch(self, memories: Sequence[Memory], values: Mapping[str, Number]) -> float:
        """As `launch`, where an exact time is worth extra work."""
        return self.launch(memories, values)

    def prepare(self, memories: Sequence[Memory], values: Mapping[str, Number]) -> Sequence[object]:
        """The same launch as commands, which its device's queue can submit any number of times."""

        def run() -> None:
            with self._launching:
                self.launch(memories, values)

        return [Blocking(run)]

    def alignment(self, slot: int) -> int:
        return self.artifact.layout.buffers[slot].alignment

    def temporary_sizes(self, values: Mapping[str, Number]) -> list[int]:
        return self.artifact.layout.temporary_sizes(values)

    def temporaries(self, values: Mapping[str, Number]) -> list[Memory]:
        """To follow the arguments' memories. They are reused, since fresh pages can cost more than the launch."""
        for position, size in enumerate(self.temporary_sizes(values)):
            if position not in self._temporaries or self._temporaries[position][0] < size:
                self._temporaries[position] = size, self.device.upload(aligned_bytes(size), 0, size)
        return [memory for _, memory in self._temporaries.values()]

    def with_temporaries(self, values: Mapping[str, Number], launch: Callable[[list[Memory]], object]) -> None:
        """Gives them to a launch that waits, and raises what that leaves in the error word."""
        temporaries = self.temporaries(values)
        if self.artifact.error_word is None:
            launch(temporaries)
            return
        if (clear := self._clear_word) is None:
            word = aligned_bytes(ERROR_WORD.size)
            word[:] = 0
            clear = word, self.device.upload(word, 0, len(word))
        (word, memory), self._clear_word = clear, None
        launch([memory, *temporaries[1:]])
        memory.read_back()
        if code := ERROR_WORD.unpack(word.data)[0]:
            raise LaunchError(self.artifact.error_word.messages[code - 1])
        self._clear_word = clear

    def bind(self, values: Mapping[str, Number]) -> HostCall:
        """Fixes the sizes and scalars of repeated calls. A device that runs on the host can do without the steps."""
        buffers = self.artifact.layout.arguments

        def call(arrays: Sequence[Array], addresses: Sequence[int]) -> None:
            self.device.check_process()
            memories = [self.device.upload(bytes_of(array), 0, array.nbytes) for array in arrays]
            with self._launching:
                self.with_temporaries(values, lambda temporaries: self.launch([*memories, *temporaries], values))
            for buffer, memory in zip(buffers, memories, strict=True):
                if buffer.writable:
                    memory.read_back()

        return call

    def commands(
        self,
        memories: Sequence[Memory],
        values: Mapping[str, Number],
        make: Callable[[Launching], C],
        read: Callable[[Memory], bytes] | None = None,
    ) -> Iterator[C]:
        """What `make` gives for each turn that has any cubes. Turns that are alike get the same one.

        An indirect grid is read when its turn comes, so each command must be enqueued before the next is asked for.
        """
        made: dict[tuple[int, tuple[int, ...]], list[C]] = {}
        for position, slots, trips in self.artifact.turns(values):
            if (commands := made.get((position, slots))) is None:
                entry, bound = self.artifact.entries[position], [memories[slot] for slot in slots]
                known, cubes = {**values, **trips} if trips else values, None
                if entry.indirect is None:
                    cubes = entry.dispatch(known)
                elif not self.dispatches_indirectly:
                    x, y, z = STORED_GRID.unpack((read or self.device.read_grid)(bound[entry.indirect]))
                    cubes = entry.folded(max(x, 0), y, z)  # the error word tells of a grid that is too large
                if cubes and min(cubes) == 0:
                    commands = []
                else:
                    self.device.check_axes("cubes", cubes or (1, 1, 1), self.device.limits.cubes)
                    commands = [make(Launching(position, entry, cubes, bound, known))]
                if not trips and (entry.indirect is None or self.dispatches_indirectly):
                    made[position, slots] = commands
            yield from commands

    def can_be_queued(self, values: Mapping[str, Number]) -> bool:
        """Whether all the commands of a call can be made before any has run."""
        if self.artifact.is_straight:
            return True
        reads_back = not self.dispatches_indirectly and any(each.indirect is not None for each in self.artifact.entries)
        return not reads_back and next(islice(self.artifact.turns(values), MOST_AT_ONCE, None), None) is None


class UnsetLocals:
    """Those that a user's own file declares with no value. Only an emulator can choose what they hold."""

    filler = 0  # each of their bytes, or 0 for the compiler's pattern
    were_met = False  # since this was last cleared


class Device(ABC):
    """Somewhere to run one target's sources. Listing a device is cheap: it starts its runtime on first use."""

    why_no_gpu: Unavailable | None = None  # of an emulator or a compiler that is all there is
    limits = LaunchLimits(sys.maxsize, (), (), sys.maxsize)
    survives_fork = False  # a driver's threads and connections do not
    unwatched = ""  # why one that `finds_faults` could not look for them all, since its caller last cleared this
    doubt: Note | None = None  # what was no fault in itself but may explain a wrong result, since that was cleared

    def __init__(self, info: DeviceInfo) -> None:
        self.info, self.unset_locals = info, UnsetLocals()
        self._process = os.getpid()
        never_release_in_a_child(self)

    def try_out(self) -> None:  # noqa: B027
        """Corrects what in `info` only running a kernel can confirm."""

    def info_for(self, architecture: str) -> DeviceInfo:
        """As it takes sources for that architecture, which an emulator or a compiler then stands for."""
        return self.info

    @abstractmethod
    def compile(self, artifact: Artifact) -> Module:
        """Raises DeviceLimit or CompileError."""

    def compile_own(self, source: OwnSource) -> OwnKernel:
        """A kernel from a user's file. Raises DeviceLimit or CompileError."""
        raise DeviceLimit(f"`{self.info.id}` runs only generated sources")

    def looking_for_faults(self, is_generated: bool) -> "Device":
        """A twin whose launches raise KernelFault at a race or a stray access, or itself if it has none.

        A text that was generated just now has the simulator behind it, so a twin that is very slow may pass it by.
        """
        return self

    def upload(self, storage: Bytes, offset: int, size: int) -> Memory:
        """Sends the whole storage, or shares it. A kernel sees `size` bytes from `offset`, a multiple of 256."""
        return HostMemory(storage[offset : offset + size])

    def read_grid(self, memory: Memory) -> bytes:
        """The STORED_GRID that a memory starts with, once all that has been enqueued has finished."""
        return narrowed([memory], HostMemory)[0].window[: STORED_GRID.size].tobytes()

    def open_queue(self) -> "Queue":
        """For tensors that stay here. One is all that a device should have."""
        from cubebuild.runtime.queues import HostQueue

        return HostQueue(self.check_process)

    def plane_dim(self) -> int | None:
        """The width of a plane, running a kernel to find out if the API does not say."""
        return self.info.plane_dim

    def warnings(self) -> list[str]:
        """What a user should know before relying on this device. Finding out may run a kernel."""
        return []

    def defects(self) -> list[str]:
        """Those warnings that could explain why a right kernel fails."""
        return self.warnings()

    def check_process(self) -> None:
        """In a child of the process that found it, a driver would wait for ever."""
        if not self.survives_fork and os.getpid() != self._process:
            raise Unavailable(f"`{self.info.id}` was started before a fork, which no driver survives; {USE_SPAWN}")

    def check_cubes(self, artifact: Artifact) -> None:
        for entry in artifact.entries:
            self.check_limit("units in a cube", math.prod(entry.cube_dim), self.limits.units)
            self.check_axes("units", entry.cube_dim, self.limits.cube_dim)
            static_bytes = entry.shared_bytes - entry.dynamic_shared_bytes
            self.check_limit("bytes of shared memory", static_bytes, self.limits.shared_bytes)

    def check_limit(self, what: str, wanted: int, most: int) -> None:
        if wanted > most:
            raise DeviceLimit(f"{self.info.name} allows at most {most:,} {what}, and this needs {wanted:,}")

    def check_axes(self, what: str, wanted: Triple, most: Sequence[int]) -> None:
        for axis, count, limit in zip("xyz", wanted, most, strict=False):
            self.check_limit(f"{what} along {axis}", count, limit)


def cannot_run(device: Device) -> Unavailable:
    return Unavailable(f"`{device.info.id}` only compiles: there is no device here to run its output")


def in_parts(commands: Iterable[C]) -> Iterator[list[C]]:
    rest = iter(commands)
    while part := list(islice(rest, MOST_AT_ONCE)):
        yield part
