"""Turns whatever a reference returns into one array for each output."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from cubebuild.arrays import Array, has_masked
from cubebuild.ir.types import Element
from cubebuild.spec.binding import Shape
from cubebuild.support.phrases import counted, listed, suggestion


class Output(NamedTuple):
    name: str
    element: Element
    shape: Shape  # with a last axis of two for pairs


class Refusal(Exception):
    """What the function did, as the rest of a sentence about it, and perhaps what would help."""


def arrays_from(result: Any, outputs: Sequence[Output]) -> dict[str, Array]:
    """Floats are f64, and integers have their output's type. An output that is left out has no entry."""
    names = [output.name for output in outputs]
    owners = list(dict.fromkeys(name.partition(".")[0] for name in names))
    if len(owners) == 1 and owners != names and isinstance(result, Mapping) and owners[0] not in result:
        result = {owners[0]: result}
    whole = _by_name(result, owners)
    named = {key: each for owner in owners for key, each in _fields(owner, whole.get(owner), names)}
    return {each.name: _array(named[each.name], each) for each in outputs if named.get(each.name) is not None}


def _fields(name: str, value: Any, outputs: Sequence[str]) -> Iterator[tuple[str, Any]]:
    """A struct is a structured array, or a dictionary of its fields."""
    if name in outputs or value is None:
        yield name, value
        return
    inner = (each.removeprefix(f"{name}.").partition(".")[0] for each in outputs if each.startswith(f"{name}."))
    fields = list(dict.fromkeys(inner))
    given = value if isinstance(value, Mapping) else getattr(getattr(value, "dtype", None), "names", None)
    if given is None:
        help = "return a structured array, or a dict of its fields"
        raise Refusal(f"returned {type(value).__name__} for `{name}`, which holds structs", help)
    for key in given:
        if key not in fields:
            raise Refusal(f"returned `{key}`, which is no field of `{name}`", suggestion(str(key), fields, "fields"))
        yield from _fields(f"{name}.{key}", value[key], outputs)


def _by_name(result: Any, names: Sequence[str]) -> Mapping[str, Any]:
    if result is None:
        raise Refusal("returned None", f"return {listed(names)}; a change to an argument has no effect")
    if isinstance(result, tuple) and set(names) <= set(getattr(result, "_fields", ())):
        return {name: getattr(result, name) for name in names}
    if isinstance(result, Mapping) and not hasattr(result, "toarray"):  # one of SciPy's matrices is a dictionary
        for stray in (key for key in result if key not in names):
            raise Refusal(f"returned `{stray}`, which is not an output", suggestion(str(stray), names, "outputs"))
        return result
    if len(names) == 1:
        return {names[0]: result}  # a tuple of one is an axis of one, which is dropped
    if not isinstance(result, tuple | list) or len(result) != len(names):
        what = counted(len(result), "value") if isinstance(result, tuple | list) else f"one {type(result).__name__}"
        raise Refusal(f"returned {what} for the outputs {listed(names)}", "return a tuple in that order, or a dict")
    return dict(zip(names, result, strict=True))


def _array(value: Any, output: Output) -> Array:
    name, element, shape = output
    plain = _plain(value)
    try:
        # NumPy would make floats of a list that has both small and very large integers.
        array = np.asarray(plain, object if element.is_int and isinstance(plain, list) else None)
        if array.dtype == object:
            is_whole = all(isinstance(item, int | np.integer) for item in array.flat)
            array = array if is_whole and element.is_int else np.array(array.tolist())
    except ValueError:
        raise Refusal(f"returned lists of unequal lengths for `{name}`") from None
    if [length for length in array.shape if length != 1] != [length for length in shape if length != 1] and (
        array.size or 0 not in shape
    ):
        raise Refusal(f"returned the shape {list(array.shape)} for `{name}`, which has the shape {list(shape)}")
    array = array.reshape(shape)
    if array.dtype == object and element.is_int and all(isinstance(item, int | np.integer) for item in array.flat):
        return _integers(np.asarray(np.frompyfunc(int, 1, 1)(array), object), output)
    if not np.can_cast(array.dtype, np.clongdouble if element.is_complex else np.longdouble):
        kind = type(array.flat[0]).__name__ if array.size else array.dtype
        raise Refusal(f"returned {kind} for `{name}`, which holds {element}")
    if element.is_int or element.is_bool:
        return _integers(array if array.dtype.kind in "biu" else array.astype(np.float64), output)
    return array.astype(np.complex128 if element.is_complex else np.float64)


def _integers(array: Array, output: Output) -> Array:
    """An unsigned integer wraps, as a body's does. Any other that does not fit would be a fault in a body."""
    name, element, _ = output
    if array.dtype.kind in "iuO" and element.kind == "unsigned":
        return np.asarray(array % (1 << element.bits) if array.dtype == object else array).astype(element.dtype)
    array = array.astype(np.int64) if array.dtype == np.bool_ else array
    is_misfit = np.asarray((array < int(element.min)) | (array >= int(element.max) + 1), bool)
    if (is_misfit := is_misfit | (array != np.floor(array)) if array.dtype.kind == "f" else is_misfit).any():
        raise Refusal(f"returned {array[is_misfit].flat[0]} for `{name}`, which does not fit {element}")
    return array.astype(element.dtype)


def _plain(value: Any) -> Any:
    """By its methods, so that no library is imported to ask about it."""
    if isinstance(value, bytes | bytearray):
        return np.frombuffer(value, np.uint8)
    if isinstance(value, list | tuple | Iterator):
        return [item if type(item) in (int, float) else _plain(item) for item in value]
    if hasattr(value, "detach"):  # PyTorch
        value = value.detach().cpu().to_dense().resolve_conj().resolve_neg()
        return (value.double() if value.is_floating_point() else value).numpy()
    if hasattr(value, "toarray"):  # SciPy
        return value.toarray()
    if has_masked(value):
        raise Refusal("returned an array with masked elements", "return `filled(...)`")
    return value
