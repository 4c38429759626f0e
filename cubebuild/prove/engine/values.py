"""A value of the body's language, as far as a proof follows it: integers and bools exactly, and floats not at all."""

from collections.abc import Iterator
from dataclasses import dataclass

from cubebuild.ir.types import Element
from cubebuild.prove.engine.terms import PLAIN, TRUE, Condition, Term, Terms, Traits
from cubebuild.symbolic.polynomial import Poly


@dataclass(eq=False)
class Opaque:
    """A float, or a line of them. Only which units agree on it is known."""

    traits: Traits


Value = Term | Opaque | tuple[Term, ...]


def is_followed(element: Element) -> bool:
    return element.is_int or element.is_bool


def lanes_of(value: Value) -> tuple[Term, ...]:
    return () if isinstance(value, Opaque) else value if isinstance(value, tuple) else (value,)


def traits_of(terms: Terms, *values: Value) -> Traits:
    found = PLAIN
    for value in values:
        found |= value.traits if isinstance(value, Opaque) else terms.traits(*lanes_of(value))
    return found


def chosen(terms: Terms, test: Condition, then: Value, otherwise: Value) -> Value:
    if then is otherwise or abs(test) == TRUE:
        return then if test == TRUE else otherwise
    if isinstance(then, Opaque):
        return Opaque(traits_of(terms, test, then, otherwise))
    lanes = tuple(_chosen_lanes(terms, test, then, otherwise))
    return lanes if isinstance(then, tuple) else lanes[0]


def lane_at(terms: Terms, lanes: tuple[Term, ...], index: Poly) -> Value:
    picked: Value = lanes[0]
    for at, lane in enumerate(lanes):
        picked = chosen(terms, terms.equal(index, at), lane, picked)
    return picked


def _chosen_lanes(terms: Terms, test: Condition, then: Value, otherwise: Value) -> Iterator[Term]:
    for a, b in zip(lanes_of(then), lanes_of(otherwise), strict=True):
        if isinstance(a, Poly) and isinstance(b, Poly):
            yield terms.choose(test, a, b)
        else:
            assert isinstance(a, int) and isinstance(b, int)
            yield terms.either(test, a, b)
