"""Judges huddled data, whose values lie close together and far from zero.

Such data shows a formula that cancels, as `mean(x * x) - mean(x) ** 2` does. It also moves the result of a sound kernel
beyond the usual tolerance, only far less: a variance loses as many digits as the values share, and that formula twice
as many. So the case gets a tolerance between the two, where other data would be discarded.

    `compute` is accurate enough          a few times the bound on its rounding error
    it is not, or is a Python function    1% of the output, if neighbouring inputs give nearly the same exact result
"""

from collections.abc import Callable, Mapping
from functools import cache, reduce

import numpy as np

from cubebuild.arrays import Array
from cubebuild.ir.types import F64, Element
from cubebuild.reference.estimates import roundoff
from cubebuild.reference.values import distance
from cubebuild.verify.stress.sensitivity import nudge_for
from cubebuild.verify.tolerance import most_error

_HUDDLED = 24  # times their range, by which the values are away from zero
_MARGIN = 4  # for a kernel that takes other steps, as Welford's does
_CANCELS = 8  # times what the data accounts for, which a formula must lose to be at fault
_NUDGES = 4

Arrays = Mapping[str, Array]


def is_huddled(array: Array) -> bool:
    if array.dtype.kind not in "fiu" or not array.size or not np.isfinite(array).all():
        return False
    low, high = float(array.min()), float(array.max())
    return 0 < _HUDDLED * (high - low) <= min(abs(low), abs(high))


class HuddledCase:
    def __init__(self, given: Arrays, exact: Callable[[Arrays], Arrays], precision: Element) -> None:
        """`exact` gives the outputs of any inputs, in double precision."""
        self._given, self._exact, self._precision = given, exact, precision
        self._results = cache(self._with_neighbours)

    def for_rounding(self, element: Element, wanted: Array, error: Array) -> Array | None:
        """The `atol` of each element, if following `compute`, with this bound on its error, gives a usable result."""
        return _MARGIN * error if (_MARGIN * error <= most_error(element, wanted)).all() else None

    def for_any_formula(self, name: str, element: Element, wanted: Array, error: Array | None = None) -> Array | None:
        """The `atol` of each element, if the data allows a usable result, whatever `compute` would lose."""
        allowed = most_error(element, wanted)
        # An integer has no neighbours that close, though it may be rounded like any other once it is a float.
        if not allowed.any() or any(is_huddled(each) and each.dtype.kind != "f" for each in self._given.values()):
            return None
        exact, *others = (each[name] for each in self._results())
        if any(each.shape != exact.shape for each in others):
            return None
        moved = reduce(np.maximum, (distance(each, exact) for each in others))
        if error is not None:
            of_the_reference = error * roundoff(F64) / roundoff(self._precision)  # which takes the same steps
            if error.max() < _CANCELS * moved.max() or (_MARGIN * of_the_reference > allowed).any():
                return None
        return allowed if (_MARGIN * moved <= allowed).all() else None

    def _with_neighbours(self) -> list[Arrays]:
        floats = {name: array for name, array in self._given.items() if array.dtype.kind in "fc" and array.size}
        random, share = np.random.default_rng(0), nudge_for(floats, self._precision)
        nudged = (
            {name: array * (1 + share * random.uniform(-1, 1, array.shape)) for name, array in floats.items()}
            for _ in range(_NUDGES)
        )
        return [self._exact({**self._given, **each}) for each in ({}, *nudged)]
