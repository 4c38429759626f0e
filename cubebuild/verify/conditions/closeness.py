"""What an `isclose` allows, where that depends on the steps that lead to its sides."""

from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial
from typing import NamedTuple, TypeVar

import numpy as np

from cubebuild.arrays import Array
from cubebuild.ir.types import F64, Element
from cubebuild.reference.analysis import ErrorAnalysis
from cubebuild.reference.estimates import Estimate, finite, roundoff
from cubebuild.reference.evaluate import value_of
from cubebuild.reference.precise import Precise, precise_value
from cubebuild.reference.values import distance
from cubebuild.spec.compute.computation import Computation, Step
from cubebuild.spec.ensure import outputs_behind
from cubebuild.verify.tolerance import negligible

V = TypeVar("V")

_NUDGES = 4
_ROUNDINGS = 8  # by which an output is nudged


class Sides(NamedTuple):
    computation: Computation
    values: Sequence[Array]  # of the steps before the `isclose`
    names: Mapping[str, Array]
    element: Element  # of the coarsest output that the condition reads

    def own_atol(self, rtol: float) -> Array:
        """For each element, by the rules for an output of `compute`."""
        sides = self._again(ErrorAnalysis(self.names.__getitem__, rtol).estimate, Estimate)
        a, b = (np.maximum(rtol * each.fed, 0 if each.error is None else each.error) for each in sides)
        return np.asarray(np.maximum(finite(a + b), negligible(self.element)))

    def both_read(self, outputs: Collection[str]) -> bool:
        """Then neither is a formula for the other, and nothing tells how large the terms that fed an element were."""
        behind = outputs_behind(self.computation, outputs)
        return all(behind[each][0] for each in self.computation.steps[len(self.values)].operands)

    def exact(self) -> list[Array]:
        """With more digits than the kernel has."""
        given = self.names.__getitem__
        if self.element != F64:
            return self._again(partial(value_of, given=given), np.asarray)
        return [each.value for each in self._again(partial(precise_value, given=given), Precise)]

    def moved_by_rounding(self, outputs: Collection[str]) -> Array:
        """How far the sides move if only the outputs are rounded otherwise."""
        random, (a, b), moved = np.random.default_rng(0), self.exact(), np.zeros(())
        floats = {name: self.names[name] for name in sorted(outputs) if self.names[name].dtype.kind in "fc"}
        for _ in range(_NUDGES):
            share = _ROUNDINGS * roundoff(self.element)
            nudged = {name: each * (1 + share * random.uniform(-1, 1, each.shape)) for name, each in floats.items()}
            left, right = self._replace(names={**self.names, **nudged}).exact()
            moved = np.maximum(moved, finite(distance(left, a) + distance(right, b)))
        return moved

    def _again(self, meaning: Callable[[Step, list[V]], V], settled: Callable[[Array], V]) -> list[V]:
        """Gives the floats behind both sides another meaning. Indices and truths stay as they are."""
        steps = self.computation.steps
        sides = steps[len(self.values)].operands
        needed, known = set(sides), dict[int, V]()
        for number in reversed(range(len(self.values))):
            needed.update(steps[number].operands if number in needed else ())
        for number in sorted(needed):
            step, value = steps[number], self.values[number]
            is_float = value.dtype.kind in "fc"
            known[number] = meaning(step, [known[each] for each in step.operands]) if is_float else settled(value)
        return [known[each] for each in sides]
