"""Tensors that stay on a device between calls."""

import math
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np
from numpy.typing import DTypeLike

from cubebuild.api import dlpack
from cubebuild.api.arguments import ArgumentError, Shaped, plain_array
from cubebuild.api.foreign import Loan, is_foreign
from cubebuild.api.memory import aligned_empty
from cubebuild.api.pytorch import between_graphs
from cubebuild.api.schedule import Storage, is_recording, opened, refuse_in_a_recording, scheduling
from cubebuild.api.views import LONGEST_AXIS, Shape, View, merged, share_memory, whole
from cubebuild.arrays import Array, dtype_of
from cubebuild.ir.types import ELEMENTS
from cubebuild.runtime import base
from cubebuild.runtime.forks import COMPILING
from cubebuild.runtime.memory import bytes_of
from cubebuild.runtime.queues import WORD, Allocation, HostQueue, Queue, Window
from cubebuild.strides import storage_of
from cubebuild.symbolic.tracing import LEAKED, TracingError, holds, is_traced

if TYPE_CHECKING:
    from cubebuild.api.kernel import LoadedKernel

_KERNELS = Path(__file__).parent / "kernels"
_MOST_AXES = 64  # as in NumPy
_COPY_RANK = 5  # of copy_view's tensors
_COPY_REACH = 1 << 24  # items: well within its index type, and what every device can bind
_SPARSE = 1 << 16  # a view with this many bytes of gaps, and more gaps than elements, is gathered before it is read

_DEVICES: dict[base.Device | None, "Device"] = {}


def device_for(runner: base.Device | None) -> "Device":
    """None stands for the simulator."""
    if runner not in _DEVICES:
        with COMPILING:
            if runner not in _DEVICES:
                _DEVICES[runner] = Device(runner.info.id, runner.open_queue()) if runner else Device("sim", HostQueue())
    return _DEVICES[runner]


class Device:
    """Where a kernel runs. All the kernels that are loaded for it share it, and their calls run in order."""

    def __init__(self, id: str, queue: Queue) -> None:
        self.id, self.queue = id, queue
        self._kernels: dict[str, LoadedKernel] = {}

    def __repr__(self) -> str:
        return f"<cubebuild device {self.id}>"

    def __reduce__(self) -> NoReturn:
        raise ArgumentError("a device cannot be pickled; pickle a kernel, and take its `device`")

    def __deepcopy__(self, memo: object) -> "Device":
        return self

    @between_graphs
    def array(self, host: Any, dtype: DTypeLike | None = None) -> "Tensor":
        """A copy of an array, a list or a tensor."""
        refuse_in_a_recording("send data from the host")
        data = _host_data(host, dtype)
        tensor = self.empty(data.shape, data.dtype)
        tensor._write(data)
        return tensor

    @between_graphs
    def empty(self, shape: int | Shape | list[int], dtype: DTypeLike) -> "Tensor":
        lengths = tuple(whole(each, "a length") for each in (shape if isinstance(shape, tuple | list) else [shape]))
        if len(lengths) > _MOST_AXES or any(holds((length < 0) | (length > LONGEST_AXIS)) for length in lengths):
            raise ArgumentError(f"a tensor cannot have the shape {list(lengths)}")
        kind = _checked_dtype(dtype)
        with scheduling(self.queue) as schedule:
            return Tensor(self, schedule.allocate(math.prod(lengths) * kind.itemsize), kind, View.dense(lengths))

    def zeros(self, shape: int | Shape | list[int], dtype: DTypeLike) -> "Tensor":
        tensor = self.empty(shape, dtype)
        tensor[...] = 0
        return tensor

    @between_graphs
    def synchronize(self) -> None:
        """Waits for every call so far, and raises the first error of theirs that has not been raised."""
        refuse_in_a_recording("wait for the device")
        self.queue.wait()

    def sharing(self, array: Array) -> "Tensor | None":
        """A tensor in the array's own memory, if the device can use that."""
        if not self.queue.is_on_host or (found := storage_of(array)) is None:
            return None
        storage, (_, offset, *strides) = found
        allocation = Allocation(bytes_of(storage), storage.nbytes, storage.ctypes.data)
        return Tensor(self, allocation, array.dtype, View(array.shape, tuple(strides), offset))

    def own_kernel(self, name: str) -> "LoadedKernel":
        if name not in self._kernels:
            from cubebuild.api import load

            runner = self.id.partition(":")[0]
            self._kernels[name] = load(_KERNELS / f"{name}.yaml", runner, device=None if runner == self.id else self.id)
        return self._kernels[name]


class Tensor(Shaped):
    """Indexing, `reshape` and `transpose` give views of the same memory."""

    def __init__(self, device: Device, storage: Storage, dtype: np.dtype[Any], view: View) -> None:
        super().__init__(dtype, view.shape)
        self.device, self.storage, self.view = device, storage, view

    def __repr__(self) -> str:
        return f"<cubebuild tensor {self.dtype}{list(self.shape)} on {self.device.id}>"

    def __reduce__(self) -> NoReturn:
        raise ArgumentError("a device tensor cannot be pickled; use its `numpy()`, or `copy()`")

    def __deepcopy__(self, memo: object) -> "Tensor":
        return self.copy()

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("a tensor with no axes has no length")
        return self.shape[0]

    def __bool__(self) -> bool:
        return bool(self.numpy())

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return self.view.size

    @property
    def nbytes(self) -> int:
        return self.size * self.dtype.itemsize

    @property
    def T(self) -> "Tensor":
        return self.transpose()

    def __getitem__(self, key: Any) -> "Tensor":
        return self._viewed(self.view.indexed(key))

    def reshape(self, *shape: Any) -> "Tensor":
        return self._viewed(self.view.reshaped(_unpacked(shape)))

    def transpose(self, *axes: Any) -> "Tensor":
        return self._viewed(self.view.transposed(_unpacked(axes) or range(self.ndim)[::-1]))

    @between_graphs
    def copy(self) -> "Tensor":
        """Contiguous, in memory of its own."""
        copy = self.device.empty(self.shape, self.dtype)
        copy.assign(self)
        return copy

    @between_graphs
    def __setitem__(self, key: Any, value: Any) -> None:
        target = self[key]
        if isinstance(value, Tensor):
            if value.device is not self.device:
                raise ArgumentError(f"the value is on {value.device.id}, and the tensor on {self.device.id}")
            if value.dtype != self.dtype:
                raise ArgumentError(f"the value is {value.dtype}, and the tensor is {self.dtype}")
            target.assign(value.copy() if target.overlaps(value) else value)
            return
        if is_traced(value) or not isinstance(value, int | float | complex | np.generic):
            refuse_in_a_recording("write data from the host")
        data = _host_data(value, self.dtype, must_keep_kind=True)
        View.dense(data.shape).broadcast(target.shape)
        data = data.reshape(data.shape[max(data.ndim - target.ndim, 0) :])
        if not is_recording() and target._is_whole_words:
            target._write(np.broadcast_to(data, target.shape))
            return
        with opened(None):
            staged = self.device.array(data)
        target.assign(staged)

    @between_graphs
    def numpy(self) -> Array:
        """A copy on the host, once the calls so far have finished."""
        allocation, view, item = self._allocation("read a tensor"), self.view, self.dtype.itemsize
        if view.is_empty:
            return np.empty(self.shape, self.dtype)
        low, high = view.span
        if (high - low - view.size) * item > max(_SPARSE, self.nbytes) and not self.device.queue.is_on_host:
            return self.copy().numpy()
        start = low * item // WORD * WORD
        data = aligned_empty((high * item - start,), np.dtype(np.uint8))
        self.device.queue.read(Window(allocation, start, len(data)), data)
        array = self._over(data, view.offset * item - start)
        return array if view.is_dense else array.copy()

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        if copy is False:
            raise ValueError("reading a device tensor makes a copy")
        return np.asarray(self.numpy(), dtype)

    def __dlpack_device__(self) -> tuple[int, int]:
        if (place := self.device.queue.dlpack_device) is None:
            raise BufferError(f"the memory of {self.device.id} cannot be shared through DLPack; use `numpy()`")
        return place

    @between_graphs
    def __dlpack__(
        self, *, stream: object = None, max_version: Any = None, dl_device: Any = None, copy: bool | None = None
    ) -> object:
        """The calls so far are finished first, so any stream may use it."""
        place = self.__dlpack_device__()
        if dl_device is not None and tuple(dl_device) != place:
            raise BufferError(f"the tensor is on {self.device.id}; `numpy()` brings it to the host")
        tensor = self.copy() if copy else self
        allocation, item = tensor._allocation("share a tensor"), self.dtype.itemsize
        self.device.queue.read(Window(allocation, 0, 0), np.empty(0, np.uint8))
        assert allocation.address is not None
        address, strides = allocation.address + tensor.view.offset * item, tensor._byte_strides
        lent = dlpack.Borrowed(allocation, None, address, self.dtype, self.shape, strides, False)
        return dlpack.export(lent, place, max_version)

    def overlaps(self, other: "Tensor") -> bool:
        a, b = self.storage.address, other.storage.address
        if self.storage is other.storage:
            a = b = 0
        elif a is None or b is None or a + self.storage.size <= b or b + other.storage.size <= a:
            return False
        return share_memory(self.view, a, self.dtype.itemsize, other.view, b, other.dtype.itemsize)

    def assign(self, source: "Tensor") -> None:
        """From a tensor of its type that does not overlap it."""
        views, item = [source.view.broadcast(self.shape), self.view], self.dtype.itemsize
        if self.view.is_empty:
            return
        part = math.gcd(item, WORD)
        views = merged([each.in_parts(item // part) for each in views] if item > part else views)
        bits, missing = np.dtype(f"u{part}"), (None,) * (_COPY_RANK - len(views[0].shape))
        pair = [Tensor(self.device, each.storage, bits, view) for each, view in zip((source, self), views, strict=True)]
        if len(shape := views[0].shape) <= _COPY_RANK and all(holds(_reach(view) <= _COPY_REACH) for view in views):
            self.device.own_kernel("copy_view")(*(each[missing] for each in pair))
        else:
            for half in (slice(shape[0] // 2), slice(shape[0] // 2, None)):
                pair[1][half].assign(pair[0][half])

    def in_place(self) -> Array:
        """Of a device that runs in the host's memory."""
        data = self._allocation("read a tensor").native
        return self._over(data, self.view.offset * self.dtype.itemsize) if self.size else self.numpy()

    def _over(self, data: Array, offset: int) -> Array:
        return np.ndarray(self.shape, self.dtype, data, offset, self._byte_strides)

    @property
    def _byte_strides(self) -> Shape:
        return tuple(stride * self.dtype.itemsize for stride in self.view.strides)

    @property
    def _is_whole_words(self) -> bool:
        start = self.view.offset * self.dtype.itemsize
        end = start + self.nbytes
        is_aligned = start % WORD == 0 and (end % WORD == 0 or end == self.storage.size)
        return self.view.is_dense and (is_aligned or self.device.queue.is_on_host)

    def _write(self, data: Array) -> None:
        window = Window(self._allocation("write a tensor"), self.view.offset * self.dtype.itemsize, self.nbytes)
        self.device.queue.write(window, bytes_of(np.ascontiguousarray(data)))

    def _allocation(self, what: str) -> Allocation:
        refuse_in_a_recording(what)
        if not isinstance(self.storage, Allocation) or any(map(is_traced, (*self.shape, self.view.offset))):
            raise TracingError(LEAKED)
        return self.storage

    def _viewed(self, view: View) -> "Tensor":
        return Tensor(self.device, self.storage, self.dtype, view)


def _unpacked(given: tuple[Any, ...]) -> tuple[Any, ...]:
    return tuple(given[0]) if len(given) == 1 and isinstance(given[0], tuple | list) else given


def _reach(view: View) -> int:
    low, high = view.span
    return high - low


@cache
def _is_an_element(dtype: np.dtype[Any]) -> bool:
    if dtype.names:
        return all(_is_an_element(dtype[name].base) for name in dtype.names)
    return any(dtype_of(each) == dtype for each in ELEMENTS.values() if each.dtype == dtype.name or dtype.kind == "V")


def _checked_dtype(dtype: DTypeLike) -> np.dtype[Any]:
    try:
        kind = np.dtype(dtype)
    except (TypeError, ValueError):
        raise ArgumentError(f"`{dtype}` is not a NumPy type") from None
    if not _is_an_element(kind):
        raise ArgumentError(f"no kernel takes tensors of {kind}")
    return kind


def _host_data(value: Any, dtype: DTypeLike | None, must_keep_kind: bool = False) -> Array:
    if isinstance(value, Tensor):
        value = value.numpy()
    elif is_foreign(value):
        if (loan := Loan({"the value": value}, ["the value"], ())).gpu:
            raise ArgumentError(f"the value is on {loan.gpu}; pass it to a kernel as it is, or bring it to the host")
        value = loan.arguments["the value"]
    try:
        data = plain_array("the value", value)
        kind = _checked_dtype(data.dtype if dtype is None else dtype)
        if data.dtype == kind:
            return data
        if data.dtype.names or (kind.names and data.ndim):  # NumPy would match fields by position, or fill them all
            raise ArgumentError(f"the value is {data.dtype}, and the tensor is {kind}")
        if data.dtype.kind in "SU" or value is None:
            raise ArgumentError("the value is not an array of numbers")
        if data.dtype.kind == "c" and kind.kind != "c":
            raise ArgumentError(f"the tensor is {kind}, which cannot hold a complex number")
        if not isinstance(value, np.ndarray | np.generic) and kind.kind in "iu":
            # Python's integers neither wrap nor, in a list that no one type suits, pass through floats.
            data = np.array(value, object)
        with np.errstate(invalid="ignore"):
            converted = data.astype(kind)
    except OverflowError as problem:
        raise ArgumentError(f"the tensor's type cannot hold this value: {problem}") from None
    except (TypeError, ValueError) as problem:
        raise ArgumentError(f"the value is not an array of numbers: {problem}") from None
    if must_keep_kind and kind.kind in "biu" and not np.array_equal(converted, data):
        raise ArgumentError(f"the tensor is {kind}, which cannot hold this value")
    return converted
