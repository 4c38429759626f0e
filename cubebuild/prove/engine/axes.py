"""Takes an inequality about an offset apart, into one for each axis of a tensor, which has fewer products or none.

`q * n + r` is not negative if q and r are not, or if `q >= 1` and `r >= -n`. Nor is it if `q + r` is not, with `q >= 0`
and `n >= 1`. A limit that no tensor's size exceeds may first be replaced by that size.
"""

import math
from collections.abc import Callable, Iterator, Sequence

from cubebuild.prove.engine.launch import Launch
from cubebuild.prove.engine.products import is_linear
from cubebuild.prove.engine.terms import ONE, Condition, Terms, atoms_in
from cubebuild.symbolic.polynomial import Poly


def along_axes(launch: Launch, goal: Condition, is_not_negative: Callable[[Poly], bool]) -> Iterator[list[Condition]]:
    """For each tensor whose strides the goal may have, conditions that together imply it."""
    terms, largest = launch.terms, launch.signature.largest_size
    if (slack := terms.inequality(goal)) is None or is_linear(slack):
        return
    for shape in dict.fromkeys(launch.shapes.values()):
        volume = math.prod(shape, start=ONE)
        sizes = set(atoms_in(volume))
        if all(sum(each not in sizes for each in monomial) <= 1 for monomial in slack.terms):
            rest = slack - largest + volume if slack.terms.get((), 0) >= largest else slack
            if len(parts := list(_parts(terms, rest, shape, is_not_negative))) > 1:
                yield [*map(terms.not_negative, reversed(parts))]


def _parts(terms: Terms, slack: Poly, shape: Sequence[Poly], is_not_negative: Callable[[Poly], bool]) -> Iterator[Poly]:
    for extent in reversed(shape):
        whole, rest = slack.divided(extent)
        if extent.constant is not None or whole.constant is not None:
            continue
        if not is_linear(rest) and terms.interval(whole)[0] >= 0:  # the offset has no such axis
            yield extent - 1
            slack = whole + rest
        elif min(rest.terms.values(), default=0) >= 0 or is_not_negative(rest):
            yield rest
            slack = whole
        else:
            yield rest + extent
            slack = whole - 1
    yield slack
