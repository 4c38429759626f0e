"""Lemmas that let a solver for linear arithmetic reason about products, each of which it takes for an unknown.

An offset is a sum of indices times strides, so what is needed is nearly always that multiplying by a stride keeps an
order: if `i - rows <= -1`, then `i * cols - rows * cols <= -cols`. Every lemma is true of all integers.
"""

import itertools
from collections.abc import Iterator, Sequence

from cubebuild.prove.engine.terms import Condition, Terms
from cubebuild.symbolic.polynomial import Poly

Monomial = tuple[int, ...]


def is_linear(value: Poly) -> bool:
    return all(len(monomial) < 2 for monomial in value.terms)


def factorings(compared: Sequence[Poly], strides: Sequence[Poly]) -> list[tuple[Poly, Poly]]:
    """Pairs of a multiplier and a stride whose product is made of the monomials in these polynomials."""
    curved = [each for each in compared if not is_linear(each)]
    monomials = dict.fromkeys(monomial for each in curved for monomial in each.terms if len(monomial) > 1)
    divisors = dict.fromkeys(Poly({part: 1}) for monomial in monomials for part in _divisors(monomial))
    found: dict[tuple[Poly, Poly], None] = {}
    for stride in (*divisors, *(each for each in strides if len(each.terms) > 1)):
        wholes = [_varying(each.divided(stride)[0]) for each in curved]
        singles = [Poly({monomial: 1}) for each in wholes for monomial in each.terms]
        parts = [each for each in dict.fromkeys(map(_positive, (*wholes, *singles))) if each.terms]
        multiplied = {(), *(monomial for each in parts for monomial in each.terms)}
        known = [each for each in compared if parts and each.terms.keys() <= multiplied]
        gaps = (a - b for a, b in itertools.combinations(parts, 2))
        exact = (each.divided(stride)[0] for each in curved)
        for multiplier in (*parts, *known, *gaps, *exact):
            if multiplier.constant is None:
                found[_positive(multiplier), stride] = None
    return list(found)


def order_lemmas(terms: Terms, multiplier: Poly, stride: Poly) -> Iterator[Condition]:
    for sign, direction in itertools.product((1, -1), repeat=2):
        a, b = multiplier * sign, stride * direction
        if direction > 0 or terms.interval(stride)[0] < 0:
            for least in (0, 1):
                premise = terms.all(terms.not_negative(a - least), terms.not_negative(b))
                yield terms.implies(premise, terms.not_negative((a - least) * b))


def _divisors(monomial: Monomial) -> Iterator[Monomial]:
    for length in range(1, len(monomial)):
        yield from itertools.combinations(monomial, length)


def _varying(value: Poly) -> Poly:
    return value - value.terms.get((), 0)


def _positive(value: Poly) -> Poly:
    if not value.terms:
        return value
    content = value.content * (1 if value.terms[max(value.terms)] > 0 else -1)
    return Poly({monomial: factor // content for monomial, factor in value.terms.items()})
