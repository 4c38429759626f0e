"""Structs and scalars of several numbers, as a host's language reaches into them."""

from collections.abc import Iterator, Sequence
from itertools import product
from typing import NamedTuple

from cubebuild.ir.scalars import scalars_in
from cubebuild.ir.types import Element
from cubebuild.launchers.language import Language


class HostNumber(NamedTuple):
    key: str  # its name in a formula
    element: Element
    text: str  # reads it from the function's parameter
    is_in_a_struct: bool


def numbers_in(
    language: Language, key: str, text: str, element: Element, shape: Sequence[int], is_in_a_struct: bool = False
) -> Iterator[HostNumber]:
    for index in product(*map(range, shape)):
        name = key + "".join(f"[{at}]" for at in index)
        if element.part:
            for half, label in enumerate(scalars_in(name, element)):
                own = language.part(text, element, index, shape, half, is_in_a_struct)
                yield HostNumber(label, element.part, own, is_in_a_struct)
            continue
        item = language.item(text, index, shape, is_in_a_struct)
        if not element.is_struct:
            yield HostNumber(name, element, language.stored(item, element) if is_in_a_struct else item, is_in_a_struct)
        for field, member in zip(element.fields, language.members(element), strict=True):
            inner = f"{name}.{field.name}", f"{item}.{member}"
            yield from numbers_in(language, *inner, field.type.element, field.axes, is_in_a_struct=True)
