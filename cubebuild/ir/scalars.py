"""An argument that is passed by value, as the numbers that it is made of.

Each is named by the way to it in Python: `a.real`, `view[1][2]`, `scene.lights[0].colour[1]`.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import islice, product
from typing import Any, TypeVar

from cubebuild.ir.types import Element, Leaf
from cubebuild.symbolic.formula import Number

T = TypeVar("T")

MOST_BYTES = 512  # half of the 1024 that OpenCL's full profile guarantees for all arguments; every other API has more


def scalars_in(name: str, element: Element, shape: Sequence[int] = ()) -> dict[str, Element]:
    """A struct's come leaf by leaf, an array's row by row, and a pair or a complex number as its two parts."""
    if element.is_struct:
        assert not shape
        return {key: each for leaf in element.leaves for key, each in scalars_of_leaf(name, leaf).items()}
    return {key: each for item in _items(name, shape) for key, each in _parts(item, element).items()}


def scalars_of_leaf(name: str, leaf: Leaf) -> dict[str, Element]:
    items = [name]
    for field in leaf.path:
        items = [item for outer in items for item in _items(f"{outer}.{field.name}", field.axes)]
    return {key: each for item in items for key, each in _parts(item, leaf.element).items()}


def in_memory_order(name: str, element: Element, shape: Sequence[int] = ()) -> Iterator[str]:
    """The names of `scalars_in`, but with each struct of an array whole before the next."""
    for item in _items(name, shape):
        for field in element.fields:
            yield from in_memory_order(f"{item}.{field.name}", field.type.element, field.axes)
        yield from () if element.is_struct else _parts(item, element)


def owner_of(path: str) -> str:
    """The argument to which a number or a field belongs."""
    return path.partition(".")[0].partition("[")[0]


def is_field(name: str) -> bool:
    return "." in name


def as_identifier(path: str) -> str:
    return path.replace(".", "_").replace("[", "_").replace("]", "")


def assembled(
    name: str,
    element: Element,
    shape: Sequence[int],
    values: Mapping[str, T],
    joined: Callable[[Element, dict[str, T]], Any] = lambda _, parts: parts,
) -> Any:
    """The value again, as nested tuples and a dictionary for each struct. `joined` makes one of two parts."""
    if shape:
        return tuple(assembled(item, element, shape[1:], values, joined) for item in _items(name, shape[:1]))
    if element.is_struct:
        return {f.name: assembled(f"{name}.{f.name}", f.type.element, f.axes, values, joined) for f in element.fields}
    if element.part:
        return joined(element, {key.rpartition(".")[2]: values[key] for key in _parts(name, element)})
    return values[name]


def as_in_python(element: Element, parts: Mapping[str, Number]) -> complex | tuple[Number, ...]:
    return complex(*parts.values()) if element.is_complex else tuple(parts.values())


def batched(items: Sequence[T], count: int) -> Iterator[tuple[T, ...]]:
    remaining = iter(items)
    return iter(lambda: tuple(islice(remaining, count)), ())


def _items(name: str, shape: Sequence[int]) -> list[str]:
    return [name + "".join(f"[{at}]" for at in index) for index in product(*map(range, shape))]


def _parts(name: str, element: Element) -> dict[str, Element]:
    if element.part is None:
        return {name: element}
    return {f"{name}.{part}": element.part for part in (("low", "high") if element.is_pair else ("real", "imag"))}
