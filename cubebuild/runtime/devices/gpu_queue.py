"""Tensors that stay on a CUDA or HIP GPU, and launches on whichever stream the caller's library has made current."""

import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from cubebuild.runtime.devices.gpu_driver import DriverDevice, DriverLaunch, DriverMemory, DriverModule, DriverSequence
from cubebuild.runtime.errors import LaunchError
from cubebuild.runtime.memory import Bytes, Memory
from cubebuild.runtime.queues import Allocation, Call, Queue, Wait, Window, Work
from cubebuild.symbolic.formula import Number

_DEFAULT_STREAM = 0


def _pytorch_stream(torch: Any, gpu: int) -> int:
    return int(torch.cuda.current_stream(gpu).cuda_stream) if torch.cuda.is_initialized() else _DEFAULT_STREAM


def _cupy_stream(cupy: Any, gpu: int) -> int:
    with cupy.cuda.Device(gpu):
        return int(cupy.cuda.get_current_stream().ptr)


# The driver has no current stream: each of these modules keeps its own.
STREAM_KEEPERS: dict[str, Callable[[Any, int], int]] = {"torch": _pytorch_stream, "cupy": _cupy_stream}


class _OnStream(NamedTuple):
    """Leads the commands that must not go to any other."""

    stream: int


class _Block:
    def __init__(self, device: DriverDevice, size: int) -> None:
        self.pointer = device.allocate(size)
        device.release_with(self, device.free, self.pointer)


class DriverQueue(Queue):
    """A submission on another stream than the last waits for that one, so calls stay in order."""

    blames_exactly = False  # once a kernel has faulted, every question gets that error

    def __init__(self, device: DriverDevice) -> None:
        super().__init__(device.check_process)
        self._device, self._gpu = device, int(device.info.id.partition(":")[2])
        self.dlpack_device = device.dlpack_kind, self._gpu
        self._last_stream: int | None = None  # None once all is done
        with device.current():
            self._done, self._copied = device.event_for(self), device.event_for(self)

    def launch_for(
        self, library: str, call: Call, module: DriverModule, pointers: Sequence[int], values: Mapping[str, Number]
    ) -> None:
        """On the tensors of one of STREAM_KEEPERS, whose allocator reuses memory only in the order of that stream."""
        self._device.check_process()
        module.check_sharing()
        sizes = enumerate(module.temporary_sizes(values))
        temporaries = [self.memory(Window(self.temporary(position, size), 0, size)) for position, size in sizes]
        if errors := module.artifact.error_word:
            temporaries[0] = self.memory(self.flag(call, LaunchError, *errors.messages))
        launches = module.prepare([*(DriverMemory(pointer, 0) for pointer in pointers), *temporaries], values)
        stream = STREAM_KEEPERS[library](sys.modules[library], self._gpu)
        self.submit([_OnStream(stream), *launches], Work([call], (), ()))
        if errors:  # nothing of ours is asked when that library reads the result
            self.wait()

    def _allocate(self, size: int) -> Allocation:
        with self._device.current():
            return Allocation(block := _Block(self._device, size), size, block.pointer)

    def memory(self, window: Window) -> Memory:
        return DriverMemory(_pointer(window), window.size, window.allocation)

    def _write(self, window: Window, data: Bytes) -> None:
        with self._device.current():
            self._device.copy_in(_pointer(window), data)
            # That may return once the bytes are staged, and not every stream waits for the default one.
            self._device.record(self._copied)
            self._device.synchronize(self._copied)

    def _read(self, window: Window, data: Bytes) -> None:
        with self._device.current():
            self._device.copy_out(data, _pointer(window))

    def _submit(self, commands: Sequence[DriverLaunch | DriverSequence | _OnStream]) -> Wait:
        stream = commands[0].stream if isinstance(commands[0], _OnStream) else self._current_stream()
        device = self._device
        with device.current():
            if self._last_stream not in (None, stream):
                device.hold(stream, self._done)
            self._last_stream = stream
            try:
                for launch in commands:
                    if not isinstance(launch, _OnStream):
                        launch.enqueue(device, stream)
            finally:
                device.record(self._done, stream)
        return self._wait_for_all

    def _run_blocking(self, commands: Sequence[Any]) -> Wait:
        """A user's own kernel runs on the default stream."""
        self._wait_for_all()
        return super()._run_blocking(commands)

    def _wait_for_all(self) -> None:
        if self._last_stream is not None:
            with self._device.current():
                self._device.synchronize(self._done)
            self._last_stream = None

    def _current_stream(self) -> int:
        found = (ask(sys.modules[name], self._gpu) for name, ask in STREAM_KEEPERS.items() if sys.modules.get(name))
        return next(filter(None, found), _DEFAULT_STREAM)


def _pointer(window: Window) -> int:
    return int(window.allocation.native.pointer) + window.offset
