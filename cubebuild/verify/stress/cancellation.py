"""Judges huddled data, whose values lie close together and far from zero.

Such data shows a formula that cancels, as `mean(x * x) - mean(x) ** 2` does. It also moves the result of a sound kernel
beyond the usual tolerance, only far less: a variance loses as many digits as the values share, and that formula twice
as many. So the case gets a tolerance between the two, where other data would be discarded.

    `compute` is accurate enough          a few times the bound on its rounding error
    it is not, or is a Python function    1% of the output, if neighbouring inputs give nearly the same exact result
    a condition has `isclose`             1% of its sides, and what the rounding of the outputs does to them
"""

import math
from collections.abc import Callable, Mapping
from functools import cache, reduce
from itertools import permutations

import numpy as np

from cubebuild.arrays import Array
from cubebuild.ir.types import F64, Element
from cubebuild.reference import precise
from cubebuild.reference.cases import Case
from cubebuild.reference.estimates import roundoff
from cubebuild.reference.hazards import UNSTABLE, UnusableData
from cubebuild.reference.values import distance
from cubebuild.spec.compute.computation import Elementwise, Given, Reduction, Step, Structure, only_moves
from cubebuild.spec.ensure import Condition, closeness_of
from cubebuild.verify.conditions.evaluation import Rehearsal
from cubebuild.verify.conditions.judge import Conditions
from cubebuild.verify.stress.sensitivity import nudge_for
from cubebuild.verify.tolerance import most_error

_HUDDLED = 24  # times their range, by which the values are away from zero
_FAR = 1000  # from zero, which no mild value is
_MARGIN = 4  # for a kernel that takes other steps, as Welford's does
_CANCELS = 8  # times what the data accounts for, which a formula must lose to be at fault
_NUDGES = 8  # a result that has lost all its digits takes few values, and may take the same one by chance

Arrays = Mapping[str, Array]


def is_huddled(array: Array) -> bool:
    return precise.is_huddled(array, _HUDDLED)


def is_beyond_mild(array: Array) -> bool:
    """Values that were meant to be huddled are all equal if there is only one, or if their type is too coarse."""
    return is_huddled(array) or (array.dtype.kind in "fc" and array.size > 0 and bool(np.abs(array).min() > _FAR))


class HuddledCase:
    def __init__(self, given: Arrays, exact: Callable[[Arrays], Arrays], precision: Element) -> None:
        """`exact` gives the outputs of any inputs: in doubles, or if `compute` outruns those, beyond them."""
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
            is_precise = element == F64 and any(map(precise.outruns_doubles, self._given.values()))
            if error.max() < _CANCELS * moved.max() or (
                not is_precise and (_MARGIN * of_the_reference > allowed).any()
            ):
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


def conditions_for_huddled(conditions: Conditions, case: Case, precision: Element) -> Conditions:
    """Those that can be held against a kernel on such data, with their tolerances for it.

    Raises UnusableData if there are none, or SpecError if one has no value.
    """
    kept = [
        (condition, usual._replace(is_huddled=True))
        for condition, usual, rehearsal in zip(
            conditions.ensure.conditions, conditions.tolerances, conditions.rehearse(case), strict=True
        )
        if _rounds_only_within_isclose(condition) and _stays_in_range(rehearsal, precision)
    ]
    ensure = conditions.ensure._replace(conditions=tuple(condition for condition, _ in kept))
    if not any(rounds(step) for each in ensure.conditions for step in each.computation.steps):
        raise UnusableData(UNSTABLE)
    (loosened := Conditions(ensure, tuple(usual for _, usual in kept))).rehearse(case)
    return loosened


def rounds(step: Step) -> bool:
    is_computed = isinstance(step.term, Elementwise | Reduction | Structure) and not only_moves(step.term)
    is_inexact = (step.type.element.is_float or step.type.element.is_complex) and not step.type.is_rounded
    return closeness_of(step) is not None or (is_computed and is_inexact)


def _rounds_only_within_isclose(condition: Condition) -> bool:
    """Any other comparison has its tolerance written in, where it cannot be widened."""
    is_inexact: list[bool] = []
    for step in condition.computation.steps:
        is_inexact.append(not closeness_of(step) and (rounds(step) or any(is_inexact[each] for each in step.operands)))
    return not any(is_inexact[part] for part in condition.parts)


def _stays_in_range(rehearsal: Rehearsal, precision: Element) -> bool:
    """Whether no step on the inputs overflows, and the outputs' type has room for what they should be."""
    steps, values, element = rehearsal.computation.steps, rehearsal.values, rehearsal.usual.element
    of_inputs = {n: np.abs(values[n]) for n, (outputs, _) in enumerate(rehearsal.behind) if not outputs}
    if not all((each < (precision.max / _MARGIN)).all() for each in of_inputs.values() if each.dtype.kind == "f"):
        return False
    if (most := (element.part or element).max) > math.sqrt(precision.max):
        return True
    # Only an output that is a whole side shows how large it should be.
    return all(
        any(isinstance(steps[a].term, Given) and b in of_inputs and (of_inputs[b] < most).all() for a, b in pairs)
        for pairs in (permutations(step.operands) for step in steps if closeness_of(step))
    )
