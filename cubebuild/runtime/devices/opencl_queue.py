"""Tensors that stay on an OpenCL device."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import pyopencl as cl

from cubebuild.runtime.devices.opencl_kernels import OpenCLWindow
from cubebuild.runtime.errors import DeviceLimit, LaunchError, reraising
from cubebuild.runtime.memory import Bytes, Memory
from cubebuild.runtime.queues import Allocation, Queue, Wait, Window

if TYPE_CHECKING:
    from cubebuild.runtime.devices.opencl import OpenCLDevice


class OpenCLQueue(Queue):
    binds_a_buffer_one_way = True  # writing a buffer while reading a sub-buffer of it is undefined

    def __init__(self, device: "OpenCLDevice") -> None:
        super().__init__(device.check_process)
        self._device, self.alignment = device, max(device.native.mem_base_addr_align // 8, self.alignment)

    def _allocate(self, size: int) -> Allocation:
        self._device.check_limit("bytes in a buffer", size, self._device.native.max_mem_alloc_size)
        with reraising(cl.Error, DeviceLimit):
            return Allocation(cl.Buffer(self._device.context, cl.mem_flags.READ_WRITE, size), size)

    def memory(self, window: Window) -> Memory:
        buffer = window.allocation.native
        with reraising(cl.Error, LaunchError):
            return OpenCLWindow(buffer.get_sub_region(window.offset, window.size) if window.offset else buffer)

    def _write(self, window: Window, data: Bytes) -> None:
        with reraising(cl.Error, LaunchError):
            cl.enqueue_copy(self._device.queue, window.allocation.native, data, dst_offset=window.offset)

    def _read(self, window: Window, data: Bytes) -> None:
        with reraising(cl.Error, LaunchError):
            cl.enqueue_copy(self._device.queue, data, window.allocation.native, src_offset=window.offset)

    def _submit(self, commands: Sequence[Callable[[], cl.Event]]) -> Wait:
        with reraising(cl.Error, LaunchError):
            events = [enqueue() for enqueue in commands]
            self._device.queue.flush()

        def wait() -> None:
            with reraising(cl.Error, LaunchError):
                cl.wait_for_events(events)

        return wait
