"""Arrays' addresses, and new arrays at aligned ones."""

import ctypes
import math
from typing import Any

import numpy as np

from cubebuild.runtime.memory import Array
from cubebuild.support.diagnostics import CubebuildError

_CACHE_LINE = 64
_BYTE = np.dtype(np.uint8)
_DATA_FIELD = object.__basicsize__
_pointer_at = ctypes.c_size_t.from_address


def address_of(array: Array) -> int:
    """`array.ctypes.data` at a tenth of the cost, which matters to a call that takes microseconds.

    The pointer follows the object's header. NumPy's ABI fixes that: PyArray_DATA is compiled into every extension.
    """
    return _pointer_at(id(array) + _DATA_FIELD).value


def aligned_empty(shape: tuple[int, ...], dtype: np.dtype[Any]) -> Array:
    try:
        block = np.empty(math.prod(shape) * dtype.itemsize + _CACHE_LINE, _BYTE)
    except (MemoryError, ValueError) as problem:
        raise CubebuildError(f"there is no room for an array of {dtype} with the shape {list(shape)}") from problem
    return np.ndarray(shape, dtype, block, -address_of(block) % _CACHE_LINE)
