"""Takes an inequality about an offset apart, into one for each axis of a tensor, which has fewer products or none.

`q * n + r` is not negative if q and r are not, or if `q >= 1` and `r >= -n`. Nor is it if `q + r` is not, with `q >= 0`
and `n >= 1`. A limit that no tensor's size exceeds may first be replaced by that size.
"""

import math
from collections.abc import Callable, Sequence

from cubebuild.prove.engine.launch import Launch
from cubebuild.prove.engine.products import is_linear
from cubebuild.prove.engine.terms import ONE, Condition, atoms_in
from cubebuild.symbolic.polynomial import Poly


def holds_by_axes(launch: Launch, goal: Condition, holds: Callable[[Condition], bool]) -> bool:
    terms, largest = launch.terms, launch.signature.largest_size

    def is_not_negative(value: Poly) -> bool:
        return holds(terms.not_negative(value))

    def by_axes(slack: Poly, shape: Sequence[Poly]) -> bool:
        if not shape or is_linear(slack):
            return is_not_negative(slack)
        *outer, extent = shape
        whole, rest = slack.divided(extent)
        if extent.constant is not None or whole.constant is not None:
            return by_axes(slack, outer)
        borrow = int(terms.interval(rest)[0] < 0 and min(rest.terms.values()) < 0)
        if is_not_negative(rest + extent * borrow) and by_axes(whole - borrow, outer):
            return True
        can_skip = borrow and terms.interval(whole)[0] >= 0  # the offset may have no such axis
        return bool(can_skip) and is_not_negative(extent - 1) and by_axes(whole + rest, outer)

    if (slack := terms.inequality(goal)) is None or is_linear(slack):
        return False
    for shape in dict.fromkeys(launch.shapes.values()):
        volume = math.prod(shape, start=ONE)
        sizes = set(atoms_in(volume))
        strided = [monomial for monomial in slack.terms if len(monomial) > 1 and not sizes.isdisjoint(monomial)]
        has_strides = strided and all(sum(each not in sizes for each in monomial) <= 2 for monomial in strided)
        if has_strides and by_axes(slack - largest + volume if slack.terms.get((), 0) >= largest else slack, shape):
            return True
    return False
