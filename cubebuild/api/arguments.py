"""Checking what a caller passes, before anything runs."""

import struct
from collections.abc import Callable, Mapping, Sequence
from dataclasses import fields, is_dataclass
from functools import partial
from typing import Any

import numpy as np

from cubebuild.api.dlpack import Borrowed
from cubebuild.arrays import Array, dtype_of, has_masked, numbers
from cubebuild.ir.constants import convert, fits
from cubebuild.ir.program import Parameter, Signature
from cubebuild.ir.scalars import scalars_in
from cubebuild.ir.types import Element
from cubebuild.strides import repeats_elements
from cubebuild.support.diagnostics import CubebuildError
from cubebuild.support.phrases import counted, did_you_mean, listed, suggestion
from cubebuild.symbolic.formula import Number
from cubebuild.symbolic.tracing import applied, is_traced

_MOST_BITS_SHOWN = 128
_F32 = struct.Struct("f")


class ArgumentError(CubebuildError):
    """The call is wrong."""


class Shaped:
    """All that planning knows of a tensor."""

    def __init__(self, dtype: np.dtype[Any], shape: tuple[int, ...]) -> None:
        self.dtype, self.shape = dtype, shape


def overlapping(output: str, other: str) -> ArgumentError:
    return ArgumentError(f"`{output}` is an output and overlaps `{other}`; only `in` tensors may overlap")


def with_names(order: Sequence[str], positional: Sequence[object], named: Mapping[str, object]) -> dict[str, object]:
    if len(positional) > len(order):
        raise ArgumentError(f"{len(positional)} arguments are too many: they are {listed(order)}, and sizes go by name")
    arguments = dict(zip(order, positional, strict=False), **named)
    if len(arguments) < len(positional) + len(named):
        twice = next(name for name in order if name in named)
        raise ArgumentError(f"`{twice}` is given both by position and by name")
    return arguments


def check_names_and_kinds(kernel: str, signature: Signature, arguments: Mapping[str, object]) -> None:
    """What is the same for every variant: which names there are, and which of them are tensors."""
    known = [*(parameter.name for parameter in signature.parameters), *signature.sizes]
    tensors = {tensor.name for tensor in signature.tensors}
    for name, value in arguments.items():
        if name not in known:
            hint = did_you_mean(name, known) or f"it takes {listed(known)}"
            raise ArgumentError(f"`{kernel}` has no argument `{name}`; {hint}")
        if name in signature.sizes:
            if isinstance(size := number(name, value), int) and size.bit_length() > _MOST_BITS_SHOWN:
                raise ArgumentError(f"the size `{name}` cannot be a number that large")
        elif name in tensors and not isinstance(value, np.ndarray | Borrowed | Shaped):
            raise ArgumentError(f"`{name}` must be a NumPy array or a DLPack tensor, not {type(value).__name__}")
    needed = (each.name for each in signature.parameters if each.is_input and each.default is None)
    if missing := [name for name in needed if name not in arguments]:
        raise ArgumentError(f"`{kernel}` needs a value for {listed(missing)}")


def check_output(
    name: str, is_writable: bool, item_size: int, shape: Sequence[int], strides: Sequence[int] | None
) -> None:
    """`strides` may be None for a contiguous tensor."""
    if not is_writable:
        raise ArgumentError(f"`{name}` is an output, and its array is read-only")
    if strides is not None and repeats_elements(item_size, shape, strides):
        raise ArgumentError(f"`{name}` is an output, and is broadcast or overlaps itself: its elements share memory")


def plain_array(name: str, array: Array) -> Array:
    """Of a subclass of NumPy's array."""
    if has_masked(array):
        raise ArgumentError(f"`{name}` has masked elements, and a kernel would not see the mask; pass `filled(...)`")
    return np.asarray(array)


def number(name: str, value: object) -> Number:
    plain = value.item() if isinstance(value, np.generic) else value
    if not isinstance(plain, int | float):
        raise ArgumentError(f"`{name}` must be a number, not {type(value).__name__}")
    return plain


def scalars(name: str, value: Any, element: Element, shape: Sequence[int] = ()) -> dict[str, Number]:
    """What a launch takes for one argument, by the names of `scalars_in`."""
    if shape:
        items = enumerate(_items(name, value, shape[0]))
        return {k: v for at, item in items for k, v in scalars(f"{name}[{at}]", item, element, shape[1:]).items()}
    if element.is_struct:
        given = zip(element.fields, _fields(name, value, element), strict=True)
        return {k: v for f, each in given for k, v in scalars(f"{name}.{f.name}", each, f.type.element, f.axes).items()}
    if element.part is None:
        return {name: scalar(name, value, element)}
    parts: Sequence[object]
    if element.is_complex:
        parts = (value.real, value.imag) if isinstance(value, complex | np.complexfloating) else (value, 0)
    else:
        parts = value if isinstance(value, tuple | list) and len(value) == 2 else (value, value)
    return {
        label: scalar(name, part, each)
        for (label, each), part in zip(scalars_in(name, element).items(), parts, strict=True)
    }


def _items(name: str, value: Any, count: int) -> Sequence[object]:
    if isinstance(value, np.ndarray):
        items = list(plain_array(name, value)) if value.ndim else None
    else:
        items = value.tolist() if hasattr(value, "tolist") else value  # as of a tensor of PyTorch's
    if not isinstance(items, tuple | list):
        raise ArgumentError(f"`{name}` must be a tuple, a list or an array of {count}, not {type(value).__name__}")
    if len(items) != count:
        raise ArgumentError(f"`{name}` must have {counted(count, 'item')}, not {len(items)}")
    return items


def _fields(name: str, value: Any, struct: Element) -> list[object]:
    """By name, so that no two of one type can change places unseen."""
    names = [field.name for field in struct.fields]
    if isinstance(value, np.void | np.ndarray) and value.dtype.names and not value.shape:
        if value.dtype == dtype_of(struct):  # in which narrow floats and pairs may be bits
            return [_numbers_of(np.asarray(value)[field.name], field.type.element) for field in struct.fields]
        value = {key: value[key][()] for key in value.dtype.names}
    elif isinstance(value, tuple) and hasattr(value, "_asdict"):
        value = value._asdict()
    elif is_dataclass(value):
        value = {field.name: getattr(value, field.name) for field in fields(value)}
    if not isinstance(value, Mapping):
        kinds = "a dict of its fields, a dataclass, a named tuple or an element of a structured array"
        raise ArgumentError(f"`{name}` is a `{struct}`, so it must be {kinds}, not {type(value).__name__}")
    for stray in (key for key in value if key not in names):
        raise ArgumentError(f"`{name}` has no field `{stray}`; {suggestion(str(stray), names, 'fields')}")
    if missing := [key for key in names if key not in value]:
        raise ArgumentError(f"`{name}` needs a value for {listed(missing)}")
    return [value[key] for key in names]


def _numbers_of(array: Array, element: Element) -> object:
    return array if element.is_struct else numbers(array, element).tolist()


def converter(parameter: Parameter) -> Callable[[Any], dict[str, Number]]:
    """`scalars` for one argument, with a short way for the usual kinds of value."""
    name, element = parameter.name, parameter.type.element
    general = partial(scalars, name, element=element, shape=parameter.lengths)
    if not parameter.is_number:
        return general
    if element.is_bool:
        return lambda value: {name: value} if type(value) is bool else general(value)
    if element.is_int:
        low, high = element.min, element.max
        return lambda value: {name: value} if type(value) is int and low <= value <= high else general(value)
    if element.name == "f32":
        most, pack, unpack = element.max, _F32.pack, _F32.unpack
        return lambda x: {name: unpack(pack(x))[0]} if type(x) is float and -most <= x <= most else general(x)
    return general


def scalar(name: str, value: object, element: Element) -> Number:
    """Rounded to its type. As for a literal, a float never becomes an integer and nothing wraps."""
    if is_traced(value):
        return applied(scalar, name, value, element)
    plain = number(name, value)
    if not fits(plain, element):
        shown = "a number that large" if isinstance(plain, int) and plain.bit_length() > _MOST_BITS_SHOWN else plain
        raise ArgumentError(f"`{name}` is of type {element}, which cannot hold {shown}")
    return convert(plain, element)
