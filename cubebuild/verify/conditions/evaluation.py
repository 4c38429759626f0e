"""The value of every step of a condition."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from cubebuild.arrays import Array
from cubebuild.ir.types import F64, Element
from cubebuild.reference.estimates import finite
from cubebuild.reference.evaluate import interpret, value_of
from cubebuild.reference.precise import outruns_doubles
from cubebuild.reference.values import EvaluationError, broadcast_shape, distance
from cubebuild.spec.compute.computation import (
    Assigned,
    Computation,
    Elementwise,
    Given,
    Indexed,
    Local,
    Reduction,
    Slice,
    Step,
    Structure,
    data_count,
)
from cubebuild.spec.compute.promotion import literal_of
from cubebuild.spec.ensure import Closeness, Ensure, closeness_of, shaping_operands
from cubebuild.verify.conditions.closeness import Sides
from cubebuild.verify.tolerance import MOST_ERROR, typical_magnitude


class Tolerances(NamedTuple):
    """Those of an `isclose` that states none."""

    atol: float | None
    rtol: float
    element: Element  # of the output from which they come
    is_huddled: bool = False  # whether `--stress` made such data, on which every `isclose` allows more


class Evaluation:
    def __init__(self, ensure: Ensure, computation: Computation, names: Mapping[str, Array], usual: Tolerances) -> None:
        self.ensure = ensure
        self.computation = computation
        self.names = names
        self.usual = usual
        self.values: list[Array] = []
        self.allowed: dict[int, Array] = {}  # by step, how far apart the sides of an `isclose` may be
        self._from_data: list[bool] = []
        self._is_ragged: list[bool] = []  # whether the data decides its shape
        self._may_stretch: list[bool] = []  # whether it is written to have an axis of one

    def run(self) -> Array:
        """Gives the last result. Raises SpecError at a step that has no value."""
        *_, result = interpret(self.computation, self.meaning).values()
        return result

    def meaning(self, step: Step, operands: list[Array]) -> Array:
        self.follow_shape(step)
        self.values.append(value := self.value(step, operands))
        return value

    def value(self, step: Step, operands: Sequence[Array]) -> Array:
        if isinstance(step.term, Elementwise) and any(self._is_ragged[each] for each in step.operands):
            self.check_lengths(step, operands)
        value = value_of(step, operands, self.names.__getitem__)
        return self.close(stated, value, *operands) if (stated := closeness_of(step)) else value

    def close(self, stated: Closeness, are_equal: Array, a: Array, b: Array) -> Array:
        own = {k: Evaluation(self.ensure, each, self.names, self.usual).run() for k, each in stated.tolerances.items()}
        rtol, atol = own.get("rtol", self.usual.rtol), own.get("atol", self.usual.atol)
        sides = Sides(self.computation, self.values, self.names, self.usual.element)
        if self.usual.element == F64 and any(map(outruns_doubles, self.names.values())):
            try:
                a, b = sides.exact()
                are_equal = np.asarray(a == b)
            except EvaluationError:  # it is too large. Made-up data is then discarded
                if self.usual.is_huddled:
                    raise
        common, size = np.result_type(a, b), np.abs(b * 1.0)
        apart = distance(a.astype(common), b.astype(common))

        def typical() -> float:
            """Of the lesser side, so that no output widens its own tolerance."""
            return min(typical_magnitude(side * 1.0) for side in (a, b) if side.ndim == max(a.ndim, b.ndim))

        if atol is None:
            atol = rtol * typical()
            if (apart > rtol * size).any() and not sides.both_read(self.ensure.outputs):
                atol = np.minimum(atol, sides.own_atol(float(np.max(rtol))))
        allowed = atol + rtol * size
        if self.usual.is_huddled:
            # Beside 0 nothing has a magnitude, so what is stated grows as the default would.
            grown = allowed * np.where(size == 0, max(MOST_ERROR / (self.usual.element.rtol or 1), 1), 1)
            allowed = np.maximum(grown, MOST_ERROR * np.maximum(size, typical()))
            allowed = allowed + sides.moved_by_rounding(self.ensure.outputs)
        self.allowed[len(self.values)] = allowed = finite(np.asarray(allowed))
        is_close = are_equal | (apart <= allowed)
        return np.asarray(is_close | (np.isnan(a) & np.isnan(b)) if stated.equal_nan else is_close)

    def follow_shape(self, step: Step) -> None:
        term, operands, steps = step.term, step.operands, self.computation.steps
        shaping = shaping_operands(self.computation, len(self.values))
        is_shape = isinstance(term, Structure) and term.op in ("size", "extent")
        is_ragged = any(self._is_ragged[each] for each in operands)
        from_data = is_ragged if is_shape else any(self._from_data[each] for each in operands)
        may_stretch = any(self._may_stretch[each] for each in operands if steps[each].type.rank)
        match term:
            case Given(name):
                tensor = next((each for each in self.ensure.signature.tensors if each.name == name), None)
                from_data = tensor is not None
                may_stretch = tensor is not None and any(dimension.text == "1" for dimension in tensor.shape)
            case Indexed(subscripts=items):
                may_stretch = may_stretch or any(item is None or self.takes_one(item) for item in items)
            case Reduction(keepdims=True):
                may_stretch = True
            case Structure("reshape" | "broadcast_to"):
                may_stretch = any(literal_of(steps[each]) == 1 for each in shaping)
        is_ragged = is_ragged or any(self._from_data[each] for each in shaping)
        self._from_data.append(from_data)
        self._is_ragged.append(is_ragged and bool(step.type.rank))
        self._may_stretch.append(may_stretch)

    def takes_one(self, item: object) -> bool:
        """Whether a subscript is a slice such as `:1`, `2:3` or `-1:`."""
        if not isinstance(item, Slice):
            return False
        start, stop = (
            literal_of(self.computation.steps[end.step]) if isinstance(end, Local) else 0 for end in item[:2]
        )
        return start is not None and stop == start + 1

    def check_lengths(self, step: Step, operands: Sequence[Array]) -> None:
        """NumPy would find a list of one equal to an empty list, and to any run of that value."""
        whole = broadcast_shape(*(operand.shape for operand in operands))
        for number, operand in zip(step.operands, operands, strict=True):
            if operand.shape != whole[len(whole) - operand.ndim :] and not self._may_stretch[number]:
                shapes = " and ".join(str(list(each.shape)) for each in operands if each.ndim)
                raise EvaluationError(f"the shapes {shapes} differ", "a length that the data decides is not broadcast")


class Rehearsal(Evaluation):
    """Before any launch, with zeros for outputs. It raises only where no outputs would give a step a value."""

    behind: Sequence[tuple[frozenset[str], bool]]
    most_elements: float = math.inf
    _UNKNOWN = np.empty(0)

    def value(self, step: Step, operands: Sequence[Array]) -> Array:
        number = len(self.values)
        if self.behind[number][1] or any(operand is self._UNKNOWN for operand in operands):
            return self._UNKNOWN
        is_elementwise = isinstance(step.term, Elementwise)
        if is_elementwise and math.prod(broadcast_shape(*(each.shape for each in operands))) > self.most_elements:
            raise TooLarge
        try:
            return super().value(step, operands)
        except (EvaluationError, IndexError):
            term = step.term
            places = step.operands[data_count(term) :] if isinstance(term, Indexed | Assigned | Structure) else ()
            if any(self.behind[each][0] for each in places):
                return self._UNKNOWN
            raise


class TooLarge(Exception):
    """A value has more elements than a rehearsal allows."""
