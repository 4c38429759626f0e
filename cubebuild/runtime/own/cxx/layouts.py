"""From C++'s types to the scalars that a spec gives. `known` names the classes that are scalars, such as `half`."""

from collections.abc import Iterator, Mapping

from cubebuild.ir.types import Element, integer
from cubebuild.runtime.errors import NotEmulated
from cubebuild.runtime.own.cxx.dwarf import CType
from cubebuild.runtime.own.interface import Formal, ScalarField


def fields_of(held: CType, known: Mapping[str, Element]) -> tuple[ScalarField, ...]:
    return tuple(_fields(held, known, "", 0))


def _fields(held: CType, known: Mapping[str, Element], name: str, offset: int) -> Iterator[ScalarField]:
    if held.kind == "pointer" and (target := held.target):
        spelled = f"{'const ' * target.const}{target.name or target.kind}*"
        yield ScalarField(name, integer(64), offset, pointing_to(target, known, Formal(name, 0, spelled, "buffer")))
    elif element := known.get(held.name) or held.element:
        yield ScalarField(name, element, offset)
    elif held.target:
        for index in range(held.length):
            yield from _fields(held.target, known, f"{name}[{index}]", offset + index * held.target.size)
    elif held.kind == "struct":
        for member in held.members:
            yield from _fields(member.type, known, ".".join(filter(None, (name, member.name))), offset + member.offset)
    else:
        raise NotEmulated(f"a spec cannot give a value for {f'`{name}`, which is ' * bool(name)}{held.name}")


def pointing_to(target: CType, known: Mapping[str, Element], formal: Formal) -> Formal:
    element = element_of(target, known)
    lanes = max(target.size // element.size, 1) if element else 1
    return formal._replace(kind="buffer", element=element, writable=not target.const, lanes=lanes)


def element_of(held: CType, known: Mapping[str, Element]) -> Element | None:
    """The type of all its scalars, if they have but one."""
    if held.kind == "array" and held.target:
        return element_of(held.target, known)
    if element := known.get(held.name) or held.element:
        return element
    elements = {element_of(member.type, known) for member in held.members}
    return elements.pop() if len(elements) == 1 else None
