"""Arrays of an element type: the NumPy counterpart of `ir.constants`."""

import math
import sys
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from cubebuild.ir.constants import from_bits
from cubebuild.ir.types import Element, Leaf
from cubebuild.support.diagnostics import CubebuildError
from cubebuild.symbolic.formula import Number

Array = NDArray[Any]


@cache
def dtype_of(element: Element) -> np.dtype[Any]:
    if element.is_struct:
        names, offsets = [each.name for each in element.fields], [each.offset for each in element.fields]
        formats = [(dtype_of(each.type.element), each.axes) for each in element.fields]
        return np.dtype({"names": names, "formats": formats, "offsets": offsets, "itemsize": element.size})
    scalar = np.sctypeDict.get(element.dtype)
    if scalar is None:
        import ml_dtypes  # loading it takes longer than loading NumPy

        scalar = getattr(ml_dtypes, element.dtype, None)
    if not (isinstance(scalar, type) and issubclass(scalar, np.generic) and np.dtype(scalar).itemsize == element.size):
        problem = f"neither NumPy nor ml_dtypes has a `{element.dtype}` of the size of {element}"
        raise CubebuildError(f"{problem}; leave `dtype` out of its row to hold it as unsigned integers")
    return np.dtype(scalar)


def is_dtype_of(dtype: np.dtype[Any], element: Element) -> bool:
    """It does not load ml_dtypes: until someone has, no array can be of one of its types."""
    return (element.is_struct or element.dtype in np.sctypeDict or "ml_dtypes" in sys.modules) and dtype == dtype_of(
        element
    )


def field_of(array: Array, leaf: Leaf | None) -> Array:
    """A view of one leaf of each struct. With no leaf, the array itself."""
    for field in leaf.path if leaf else ():
        array = array[field.name]
    return array


def convert(array: ArrayLike, element: Element) -> Array:
    """The contract's cast: floats round once, to nearest even; integers wrap; a float to an integer saturates.

    The source is `numbers`, so a pair is made of the last axis. An array that needs no change is returned as it is.
    """
    source, dtype = np.asarray(array), dtype_of(element)
    if element.is_pair and element.part:
        return packed(convert(np.broadcast_to(source, (*source.shape[:-1], 2)), element.part), element)[..., 0]
    if source.dtype == dtype and not element.is_storage:
        return source
    with np.errstate(all="ignore"):
        if element.is_storage:
            return _encoded(_odd_single(source), element).view(dtype)
        if element.is_int and source.dtype.kind not in "biu":
            return _saturated(source.astype(np.float64), element)
        if element.is_float and element.bits < 32:
            return _odd_single(source).astype(dtype)
        return source.astype(dtype)


def numbers(array: Array, element: Element) -> Array:
    """What an array of the element holds, in a dtype that NumPy reads rightly. Pairs gain a last axis of two."""
    if element.is_pair and element.part:
        return numbers(unpacked(array[..., None], element), element.part)
    if element.is_storage and element.bits < 32:
        return np.asarray(_decoded(element)[array.view(f"u{element.size}")])
    return array


def from_constants(values: Sequence[Number], element: Element) -> Array:
    """Of a constant or a table, which lists both parts of each pair or complex number."""
    if element.part:
        return packed(from_constants(values, element.part), element)
    return convert(values, element) if element.is_storage else np.array(values, dtype_of(element))


def packed(parts: Array, element: Element) -> Array:
    """Pairs or complex numbers, from a last axis that is twice as long."""
    if element.shares_a_byte:
        codes = parts.view(np.uint8) & 0xF
        return np.asarray(codes[..., ::2] | codes[..., 1::2] << 4)
    return np.ascontiguousarray(parts).view(dtype_of(element))


def unpacked(array: Array, element: Element) -> Array:
    assert element.part is not None
    if element.shares_a_byte:
        array = np.stack([array & 0xF, array >> 4], axis=-1).reshape(*array.shape[:-1], 2 * array.shape[-1])
    return np.ascontiguousarray(array).view(dtype_of(element.part))


@cache
def _decoded(element: Element) -> Array:
    return np.array([from_bits(bits, element) for bits in range(1 << 8 * element.size)], np.float32)


def _encoded(singles: Array, element: Element) -> Array:
    values = singles.astype(np.float64)
    size = np.abs(np.nan_to_num(values))
    exponent = np.frexp(np.maximum(size, 2.0**element.lowest_exponent))[1].astype(np.int64) - 1
    significand = np.maximum(np.rint(np.ldexp(size, element.mantissa - exponent)), not element.has_zero)
    code = ((exponent + element.bias - 1) << element.mantissa) + significand.astype(np.int64)
    is_held = ~np.isnan(values) if element.signed else values >= 0 if element.has_zero else values > 0
    code = np.where(is_held, np.minimum(code, element.overflow_code), element.nan_code)
    is_negative = np.signbit(values)
    if element.specials == "nan_for_minus_zero":
        is_negative = is_negative & (code != 0) & (code != element.nan_code)
    return np.asarray((code ^ is_negative * element.sign_bit) << element.padding).astype(f"u{element.size}")


def _saturated(doubles: Array, element: Element) -> Array:
    dtype = dtype_of(element)
    beyond = float(element.max + 1)  # a power of two, so exact where a 64-bit maximum is not
    inside = np.clip(np.where(np.isnan(doubles), 0, doubles), element.min, math.nextafter(beyond, 0))
    return np.where(doubles >= beyond, dtype.type(element.max), inside.astype(dtype))


def _odd_single(source: Array) -> Array:
    """Rounds to f32 towards zero, and sets the last bit if anything was lost.

    ml_dtypes narrows by way of f32. After this kind of rounding, the second one gives what a single one would.
    """
    if np.can_cast(source.dtype, np.float32):
        return source.astype(np.float32, copy=False)
    doubles = _odd_double(source)
    singles = doubles.astype(np.float32)
    overshot = np.abs(singles) > np.abs(doubles)
    inexact = overshot | (np.abs(singles) < np.abs(doubles))
    return np.asarray((singles.view(np.uint32) - overshot) | inexact).view(np.float32)


def _odd_double(source: Array) -> Array:
    """Likewise for integers too long for a double: their last 11 bits collapse into the one above."""
    doubles = source.astype(np.float64)
    if source.dtype.kind not in "iu" or source.dtype.itemsize < 8:
        return doubles
    shortened = ((source >> 11) | ((source & 0x7FF) != 0)) << 11
    return np.where(np.abs(doubles) < 2.0**53, doubles, shortened.astype(np.float64))


def has_masked(value: object) -> bool:
    """NumPy's `is_masked` raises for an array of structs."""
    return isinstance(value, np.ma.MaskedArray) and _has_a_true(np.asarray(value.mask))


def _has_a_true(mask: Array) -> bool:
    return any(_has_a_true(mask[name]) for name in mask.dtype.names) if mask.dtype.names else bool(mask.any())
