"""Intervals along a path, and what they settle about an equation with no help from the solver."""

import math
from collections import ChainMap
from collections.abc import Iterable, Iterator, Mapping, Sequence

from cubebuild.prove.engine.terms import Condition, Substitution, Term, Terms, atom
from cubebuild.symbolic.intervals import Interval
from cubebuild.symbolic.polynomial import Poly


def intervals_on(terms: Terms, path: Iterable[Condition]) -> Mapping[int, Interval] | None:
    """Each atom's, narrowed by the conditions on it alone. None if those cannot be met."""
    narrowed: dict[int, Interval] = {}
    for slack in filter(None, map(terms.inequality, path)):
        constant = slack.terms.get((), 0)
        match [*(slack - constant).terms.items()]:
            case [((single,), sign)]:
                low, high = narrowed.get(single, terms.intervals[single])
                narrowed[single] = low, high = (max(low, -constant), high) if sign > 0 else (low, min(high, constant))
                if low > high:
                    return None
    return ChainMap(narrowed, terms.intervals)


def consequences(terms: Terms, zeros: Sequence[Poly], intervals: Mapping[int, Interval]) -> Iterator[Condition]:
    """Equations that follow if all of these are zero.

    Positions are mostly numbers in a mixed radix, such as `32 * trip + unit`, and two are equal only if each digit is.
    A solver for linear arithmetic is slow to find that out. Equal digits then make other terms cancel.
    """
    equal: dict[int, Term] = {}
    pending, count = [*zeros], -1
    while count != len(equal):
        count, rename = len(equal), Substitution(terms, equal.copy().get, any_atom=True)
        pending = [digit for each in pending for digit in _digits(rename(each), intervals)]
        for each in pending:
            yield terms.equal(each, 0)
            match sorted(each.terms.items()):
                case [((a,), factor), ((b,), opposite)] if factor == -opposite and a not in equal:
                    equal.setdefault(b, atom(a))


def _digits(zero: Poly, intervals: Mapping[int, Interval]) -> Iterator[Poly]:
    factors = sorted({abs(factor) for monomial, factor in zero.terms.items() if monomial})
    for place in range(1, len(factors)):
        radix = math.gcd(*factors[place:])
        high, low = zero.split(radix)
        least, most = low.within(intervals)
        if low.constant is None and (carry := most // radix) == -(-least // radix):
            yield low - carry * radix
            yield from _digits(high + carry, intervals)
            return
    if zero.terms:
        yield zero
