"""What CUDA and HIP share. Their driver APIs match call for call, so each supplies only the calls."""

import ctypes
import math
import weakref
from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, suppress
from functools import cached_property, partial
from typing import TYPE_CHECKING, NamedTuple

from cubebuild.codegen.artifact import Artifact, TensorMap
from cubebuild.ir.program import Triple
from cubebuild.runtime.base import STORED_GRID, Device, Launching, Module
from cubebuild.runtime.errors import DeviceLimit, LaunchError, Unavailable
from cubebuild.runtime.memory import Bytes, Memory, aligned_bytes, extent, narrowed
from cubebuild.symbolic.formula import Number

if TYPE_CHECKING:
    from cubebuild.runtime.queues import Queue

# More than a GPU's caches hold, and longer to write than Python takes to enqueue some launches.
_FLUSH_BYTES = 512 << 20


class DriverDevice(Device):
    """Handles and pointers are plain integers. A call that fails raises LaunchError, or DeviceLimit."""

    dlpack_kind: int

    def compile(self, artifact: Artifact) -> Module:
        self.check_cubes(artifact)
        image = self.machine_code(artifact)
        with self.current():
            return DriverModule(self, artifact, image)

    def upload(self, storage: Bytes, offset: int, size: int) -> Memory:
        with self.current():
            return _Uploaded(self, storage, offset, size)

    def open_queue(self) -> "Queue":
        from cubebuild.runtime.devices.gpu_queue import DriverQueue

        return DriverQueue(self)

    def read_grid(self, memory: Memory, stream: int = 0) -> bytes:
        grid = aligned_bytes(STORED_GRID.size)
        with self.current():
            reached = self.create_event()
            try:
                self.record(reached, stream)  # a copy waits for the default stream, but not for every other
                self.synchronize(reached)
            finally:
                self.destroy_event(reached)
            self.copy_out(grid, _pointers([memory])[0])
        return grid.tobytes()

    def release_with(self, owner: object, release: Callable[[int], None], handle: int) -> None:
        def finalize() -> None:
            # After a kernel has faulted, every later call repeats that error, which has been reported already.
            with suppress(LaunchError, Unavailable):
                self.check_process()
                with self.current():
                    release(handle)

        weakref.finalize(owner, finalize)

    def event_for(self, owner: object) -> int:
        self.release_with(owner, self.destroy_event, event := self.create_event())
        return event

    def allow_shared_bytes(self, function: int, size: int) -> None:
        """Asks for more dynamic shared memory than a kernel gets unasked."""
        self.check_limit("bytes of shared memory", size, self.limits.shared_bytes)

    def flush_caches(self) -> None:
        """Enqueues a write that takes a while, and leaves nothing else in the caches."""
        self.clear(self._flush_buffer, _FLUSH_BYTES)

    @cached_property
    def _flush_buffer(self) -> int:
        return self.allocate(_FLUSH_BYTES)

    def check_sharing(self) -> None:
        """Raises Unavailable if a launch would not wait for the work of another library in this process."""

    def encode(self, tensor: TensorMap, pointer: int, values: Mapping[str, Number]) -> bytes:
        raise DeviceLimit(f"{self.info.name} has no tensor maps")

    @abstractmethod
    def architecture_for(self, wanted: str) -> str:
        """What to compile a source for. Raises DeviceLimit if it wants what this GPU is not."""

    @abstractmethod
    def find_variable(self, module: int, name: str) -> int: ...

    @abstractmethod
    def machine_code(self, artifact: Artifact) -> bytes: ...

    @abstractmethod
    def current(self) -> AbstractContextManager[None]:
        """Makes this the calling thread's device for a while. Every call below needs that."""

    @abstractmethod
    def allocate(self, size: int) -> int: ...

    @abstractmethod
    def free(self, pointer: int) -> None: ...

    @abstractmethod
    def copy_in(self, pointer: int, storage: Bytes) -> None: ...

    @abstractmethod
    def copy_out(self, storage: Bytes, pointer: int) -> None: ...

    @abstractmethod
    def clear(self, pointer: int, size: int) -> None:
        """Enqueues the zeroing of some memory, without waiting for it."""

    @abstractmethod
    def load(self, image: bytes) -> int: ...

    @abstractmethod
    def unload(self, module: int) -> None: ...

    @abstractmethod
    def find_function(self, module: int, name: str) -> int: ...

    @abstractmethod
    def most_units(self, function: int) -> int:
        """The largest cube for which the device has enough registers."""

    @abstractmethod
    def enqueue(
        self, function: int, cubes: Triple, cube_dim: Triple, arguments: int, shared: int = 0, stream: int = 0
    ) -> None:
        """`arguments` is the address of an array with a pointer to each argument's value."""

    @abstractmethod
    def create_event(self) -> int: ...

    @abstractmethod
    def destroy_event(self, event: int) -> None: ...

    @abstractmethod
    def record(self, event: int, stream: int = 0) -> None: ...

    @abstractmethod
    def hold(self, stream: int, event: int) -> None:
        """Keeps a stream's later work until the event, as last recorded, has happened."""

    @abstractmethod
    def synchronize(self, event: int) -> None:
        """Waits for it, which is when a kernel's fault is reported."""

    @abstractmethod
    def milliseconds_between(self, start: int, end: int) -> float:
        """Waits for `end`."""


class DriverMemory(Memory):
    def __init__(self, pointer: int, size: int, owner: object = None) -> None:
        self.pointer, self.size, self._owner = pointer, size, owner


class _Uploaded(DriverMemory):
    def __init__(self, device: DriverDevice, storage: Bytes, offset: int, size: int) -> None:
        self._device, self._storage = device, storage
        self._start = device.allocate(extent(storage, offset, size))
        device.release_with(self, device.free, self._start)
        super().__init__(self._start + offset, size)
        if len(storage):
            device.copy_in(self._start, storage)

    def read_back(self) -> None:
        if len(self._storage):
            with self._device.current():
                self._device.copy_out(self._storage, self._start)


def _pointers(memories: Sequence[Memory]) -> list[int]:
    return [memory.pointer for memory in narrowed(memories, DriverMemory)]


class DriverLaunch(NamedTuple):
    function: int
    cubes: Triple
    cube_dim: Triple
    arguments: "ctypes.Array[ctypes.c_char_p]"
    shared_bytes: int
    kept: object  # its module and its memory

    def enqueue(self, device: DriverDevice, stream: int = 0) -> None:
        arguments = ctypes.addressof(self.arguments)
        device.enqueue(self.function, self.cubes, self.cube_dim, arguments, self.shared_bytes, stream)


class DriverSequence(NamedTuple):
    """A call whose launches are made as they are enqueued: there are many, or one has an indirect grid."""

    module: "DriverModule"
    memories: Sequence[Memory]
    values: Mapping[str, Number]

    def enqueue(self, device: DriverDevice, stream: int = 0) -> None:
        read = partial(device.read_grid, stream=stream)
        for launch in self.module.commands(self.memories, self.values, self.module.launch_of, read):
            launch.enqueue(device, stream)


class DriverModule(Module):
    device: DriverDevice
    clears_caches = True

    def __init__(self, device: DriverDevice, artifact: Artifact, image: bytes) -> None:
        super().__init__(device, artifact)
        module = device.load(image)
        device.release_with(self, device.unload, module)
        self._functions = {entry.name: device.find_function(module, entry.name) for entry in artifact.entries}
        for entry in artifact.entries:
            most = device.most_units(self._functions[entry.name])
            device.check_limit("units in a cube of this kernel", math.prod(entry.cube_dim), most)
            if entry.dynamic_shared_bytes:
                device.allow_shared_bytes(self._functions[entry.name], entry.dynamic_shared_bytes)
        self._start, self._end = device.event_for(self), device.event_for(self)
        self._has_shared = False

    def launch(self, memories: Sequence[Memory], values: Mapping[str, Number]) -> float:
        return self._launch_on(memories, values)

    def timed_launch(self, memories: Sequence[Memory], values: Mapping[str, Number]) -> float:
        """The flush also keeps the GPU busy while Python enqueues the launches, whose time would otherwise count."""
        return self._launch_on(memories, values, with_cold_caches=True)

    def prepare(
        self, memories: Sequence[Memory], values: Mapping[str, Number]
    ) -> Sequence[DriverLaunch | DriverSequence]:
        if not self.can_be_queued(values):
            return [DriverSequence(self, memories, values)]
        with self.device.current():
            return list(self.commands(memories, values, self.launch_of))

    def check_sharing(self) -> None:
        if not self._has_shared:
            self.device.check_sharing()
            self._has_shared = True

    def launch_in_place(self, pointers: Sequence[int], values: Mapping[str, Number]) -> None:
        """On arguments that another library holds in this device's memory."""
        self.device.check_process()
        with self._launching:
            self.check_sharing()
            given = [DriverMemory(each, 0) for each in pointers]
            self.with_temporaries(values, lambda temporaries: self._launch_on([*given, *temporaries], values))

    def launch_of(self, launching: Launching) -> DriverLaunch:
        _, entry, cubes, memories, values = launching
        assert cubes is not None
        layout, pointers = self.artifact.layout, _pointers(memories)
        info = [layout.pack_info(values)] if layout.info else []
        maps = (self.device.encode(each, pointers[each.slot], values) for each in entry.maps)
        packed = [*(bytes(ctypes.c_uint64(pointers[slot])) for slot in entry.slots), *info, *maps]
        function, arguments = self._functions[entry.name], (ctypes.c_char_p * len(packed))(*packed)
        return DriverLaunch(function, cubes, entry.cube_dim, arguments, entry.dynamic_shared_bytes, (self, memories))

    def _launch_on(
        self, memories: Sequence[Memory], values: Mapping[str, Number], with_cold_caches: bool = False
    ) -> float:
        device, launches = self.device, self.prepare(memories, values)
        with device.current():
            if with_cold_caches:
                device.flush_caches()
            device.record(self._start)
            for launch in launches:
                launch.enqueue(device)
            device.record(self._end)
            return device.milliseconds_between(self._start, self._end) / 1000
