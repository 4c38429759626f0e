"""A view, as generated code takes it: its storage, which is the memory that it spans, and its placement in that."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.lib.stride_tricks import as_strided

from cubebuild.arrays import Array

ALIGNMENT = 16  # what generated code may assume of a tensor


def placement(
    address: int, item_size: int, shape: Sequence[int], strides: Sequence[int], alignment: int = ALIGNMENT
) -> list[int] | None:
    """The length of the storage, the offset of the first element and each stride, all in elements.

    The storage starts at an aligned address. None if the elements do not lie whole steps from that.
    """
    if 0 in shape:
        return [0] * (2 + len(shape))
    strides = [stride if extent > 1 else 0 for extent, stride in zip(shape, strides, strict=True)]
    reaches = [(extent - 1) * stride for extent, stride in zip(shape, strides, strict=True)]
    before = -sum(reach for reach in reaches if reach < 0)
    before += (address - before) % alignment
    if any(number % item_size for number in (before, *strides)):
        return None
    length = before + sum(reach for reach in reaches if reach > 0) + item_size
    return [number // item_size for number in (length, before, *strides)]


def dense_placement(shape: Sequence[int]) -> list[int]:
    return [math.prod(shape), 0, *(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))]


def repeats_elements(item_size: int, shape: Sequence[int], strides: Sequence[int]) -> bool:
    """Whether two elements of a view share a byte, as in a broadcast or in sliding windows.

    If any two do, so do two at the same distance whose indices are 0 up to the first axis on which they differ.
    """
    if 0 in shape:
        return False
    view = as_strided(np.empty(1, f"V{item_size}"), shape, strides)  # only its addresses are used
    for _ in shape:
        if np.shares_memory(view[:1], view[1:]):
            return True
        view = view[0, ...]
    return False


def storage_of(view: Array, alignment: int = ALIGNMENT) -> tuple[Array, list[int]] | None:
    """The storage, which shares the view's memory, and the view's `placement`."""
    if (place := placement(view.ctypes.data, view.itemsize, view.shape, view.strides, alignment)) is None:
        return None
    if not view.size:
        return view.reshape(0), place
    length, offset, *_ = place
    corner = view[(slice(1),) * view.ndim] if view.ndim else view  # `view[()]` would be a copy
    first = corner.view(f"V{view.itemsize}")  # as_strided knows only NumPy's own types
    start = as_strided(first, (offset + 1,), (-view.itemsize,))[-1:]
    return as_strided(start, (length,), (view.itemsize,)).view(view.dtype), place


def view_in(storage: Array, shape: Sequence[int], place: Sequence[int]) -> Array:
    _, offset, *strides = place
    steps = [stride * storage.itemsize for stride in strides]
    return np.ndarray(tuple(shape), storage.dtype, storage.view(np.uint8), offset * storage.itemsize, steps)
