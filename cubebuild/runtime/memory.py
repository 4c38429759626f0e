"""What a launch takes for a buffer, and the bytes on the host that stand behind it."""

import mmap
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

from cubebuild.runtime.errors import DeviceLimit, LaunchError

if TYPE_CHECKING:  # `gen --spirv` comes through here, and must not load NumPy
    import numpy as np
    from numpy.typing import NDArray


Array: TypeAlias = "NDArray[Any]"
Bytes: TypeAlias = "NDArray[np.uint8]"
M = TypeVar("M", bound="Memory")

# What an empty tensor is bound to, since no API takes an empty buffer. It holds the widest line.
EMPTY_TENSOR_BYTES = 256


class Memory:
    """What a launch takes for a buffer: part of a device tensor, or a view of a host array, which must outlive it."""

    def read_back(self) -> None:
        """Brings the whole storage, guard zones included, back into the host array, if it is a copy of one."""


class HostMemory(Memory):
    def __init__(self, window: Bytes) -> None:
        self.window = window


def bytes_of(array: Array) -> Bytes:
    """The memory of a contiguous array, not a copy."""
    return array.reshape(-1).view("uint8")


def aligned_bytes(size: int) -> Bytes:
    """Fresh pages, which a device can share."""
    import numpy as np

    try:
        block = np.empty(size + mmap.PAGESIZE, np.uint8)
    except MemoryError:
        raise DeviceLimit(f"there is no room for a temporary of {size:,} bytes") from None
    return block[-block.ctypes.data % mmap.PAGESIZE :][:size]


def extent(storage: Bytes, offset: int, size: int) -> int:
    """How many bytes to allocate for a storage on a device with memory of its own."""
    return max(len(storage), offset + (size or EMPTY_TENSOR_BYTES))


def narrowed(memories: Sequence[Memory], kind: type[M]) -> list[M]:
    """The memories as a runner's own kind, which they are unless another runner uploaded them."""
    own = [memory for memory in memories if isinstance(memory, kind)]
    if len(own) != len(memories):
        raise LaunchError("a module can only be launched on memory from its own device")
    return own
