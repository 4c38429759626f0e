"""Lemmas that let a solver for linear arithmetic reason about products, each of which it takes for an unknown.

An offset is a sum of indices times strides, so what is needed is nearly always that multiplying by a stride keeps an
order: if `i - rows <= -1`, then `i * cols - rows * cols <= -cols`. Every lemma is true of all integers. Only those that
a solution breaks are added, as in Cimatti and others' incremental linearisation.
"""

import itertools
from collections.abc import Iterator, Mapping, Sequence

from cubebuild.prove.engine.terms import PLAIN, ZERO, Condition, Terms, atom
from cubebuild.symbolic.polynomial import Poly

Monomial = tuple[int, ...]
Solution = Mapping[Monomial, int]

_SHORT = 4  # terms of an inequality that may be multiplied even if that makes new products


def is_linear(value: Poly) -> bool:
    return all(len(monomial) < 2 for monomial in value.terms)


class Products:
    def __init__(self, terms: Terms, compared: Sequence[Poly], strides: Sequence[Poly]) -> None:
        self._terms, self._compared = terms, compared
        self._sums = [each for each in strides if len(each.terms) > 1]
        self._curved = [each for each in compared if not is_linear(each)]
        self._factorings: dict[tuple[Poly, Poly], Poly] = {}
        self._factor()

    def broken_by(self, solution: Solution) -> Iterator[Condition]:
        for (multiplier, stride), product in self._factorings.items():
            try:
                a, b, both = (_value(each, solution) for each in (multiplier, stride, product))
            except KeyError:
                continue
            if a * b != both:
                for sign, direction, least in itertools.product((1, -1), (1, -1), (1, 0)):
                    if a * sign >= least and b * direction >= 0 > (both * sign - least * b) * direction:
                        yield self._sign_of_product(multiplier * sign - least, stride * direction)

    def widen(self, solution: Solution) -> list[Condition]:
        """Multiplies inequalities by strides where that brings in new products, and gives their lemmas."""
        lemmas = []
        for stride, parts in list(self._cofactors()):
            multiplied = {monomial for each in parts for monomial in each.terms}
            for each in self._compared:
                is_near = len(each.terms) <= _SHORT and len(each.terms.keys() - multiplied - {()}) == 1
                if is_near and not multiplied.isdisjoint(each.terms) and is_linear(each) and len(stride.terms) == 1:
                    holding = each if _value(each, solution) >= 0 else -each - 1
                    lemmas.append(self._sign_of_product(holding, stride))
                    self._curved.append(each * stride)
        self._factor()
        return lemmas

    def _sign_of_product(self, a: Poly, b: Poly) -> Condition:
        terms = self._terms
        return terms.implies(terms.all(terms.not_negative(a), terms.not_negative(b)), terms.not_negative(a * b))

    def _cofactors(self) -> Iterator[tuple[Poly, list[Poly]]]:
        """Each stride, and what is multiplied by it."""
        monomials = dict.fromkeys(monomial for each in self._curved for monomial in each.terms)
        parts = (
            part
            for each in monomials
            for length in range(1, len(each))
            for part in itertools.combinations(each, length)
        )
        for stride in (*(Poly({part: 1}) for part in dict.fromkeys(parts)), *self._sums):
            wholes = [whole for each in self._curved if (whole := each.divided(stride)[0]).constant is None]
            varying = [each - each.terms.get((), 0) for each in wholes]
            singles = [Poly({monomial: 1}) for each in varying for monomial in each.terms]
            if wholes:
                yield stride, list(dict.fromkeys(map(_primitive, (*wholes, *varying, *singles))))

    def _factor(self) -> None:
        for stride, parts in self._cofactors():
            multiplied = {(), *(monomial for each in parts for monomial in each.terms)}
            known = (each for each in self._compared if each.terms.keys() <= multiplied)
            gaps = (a - b for a, b in itertools.combinations(parts, 2))
            limits = (each - end for each in parts if len(each.terms) == 1 for end in self._terms.interval(each))
            for multiplier in (*parts, *known, *gaps, *limits):
                if multiplier.constant is None and (key := (_primitive(multiplier), stride)) not in self._factorings:
                    self._factorings[key] = key[0] * stride


def size_lemmas(terms: Terms, products: Sequence[Monomial]) -> Iterator[Condition]:
    """A product of sizes is zero if one of them is, and if none is, it is no less than any part of it."""
    sizes = [each for each in products if all(terms.intervals[factor][0] >= 0 for factor in each)]
    for monomial in sizes:
        whole = Poly({monomial: 1})
        for factor in monomial:
            yield terms.implies(terms.at_most(atom(factor), 0), terms.at_most(whole, 0))
        for part in (Poly({each: 1}) for each in (*sizes, *zip(monomial)) if len(each) < len(monomial)):
            for others in whole.divided(part)[0].terms:
                are_positive = terms.all(*(terms.less(ZERO, atom(each)) for each in others))
                yield terms.implies(are_positive, terms.at_most(part, whole))


def division_lemmas(terms: Terms, nodes: Sequence[int], products: Sequence[Monomial]) -> Iterator[Condition]:
    """A position in a volume, divided by one of its lengths, lies within the others.

    A share `whole * part // parts` is at most the whole, and division by one number keeps an order.
    """
    quotients = [each for each in nodes if terms.nodes[each].op == "quotient"]
    volumes = [Poly({each: 1}) for each in products]
    for each in quotients:
        dividend, divisor = terms.nodes[each].args
        for volume in volumes[:] if divisor.constant is None else ():
            if (
                (rest := volume.divided(divisor)[0]).terms
                and terms.traits(rest) == PLAIN
                and each not in max(rest.terms)
            ):
                volumes += [rest] * (rest not in volumes)
                is_inside = terms.all(terms.less(ZERO, divisor), terms.less(dividend, volume))
                yield terms.implies(is_inside, terms.less(atom(each), rest))
        for whole in (atom(factor) for factor in dict.fromkeys(max(dividend.terms, key=len))):
            part, rest = dividend.divided(whole)
            if divisor.constant is None and part.constant is None and not rest.terms:
                is_share = terms.all(terms.not_negative(whole), terms.less(ZERO, divisor), terms.at_most(part, divisor))
                yield terms.implies(is_share, terms.at_most(atom(each), whole))
    for a, b in itertools.permutations(quotients, 2):
        (ours, divisor), (theirs, other) = terms.nodes[a].args, terms.nodes[b].args
        if divisor != other:
            continue
        if divisor.constant is None:
            premise = terms.all(terms.less(ZERO, divisor), terms.at_most(ours, theirs))
            yield terms.implies(premise, terms.at_most(atom(a), atom(b)))
        if a < b and [*ours.terms.values()] == [*theirs.terms.values()]:
            yield terms.implies(terms.equal(ours, theirs), terms.equal(atom(a), atom(b)))


def _value(value: Poly, solution: Solution) -> int:
    return sum(factor * solution[monomial] for monomial, factor in value.terms.items())


def _primitive(value: Poly) -> Poly:
    content = value.content * (1 if value.terms[max(value.terms)] > 0 else -1)
    return Poly({monomial: factor // content for monomial, factor in value.terms.items()})
