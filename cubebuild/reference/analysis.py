"""Running error analysis: evaluates `compute`, and follows each element's rounding error and magnitude through it.

The reference is nearly exact, while a kernel rounds each step and sums in any order. What that can cost differs from
one element to the next, so no single tolerance suits a whole tensor. Inputs are exact, and so is any step whose exact
result the working type holds: a test of ties stays a test of ties.

An error may tip a comparison, a `floor` or a cast. The result then has two right values with none between, which no
bound can express. So `compute` is evaluated twice more, with every such step leaning down and then up.
"""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from cubebuild.arrays import Array, convert
from cubebuild.ir.types import BOOL, C32, F32, F64, Element
from cubebuild.reference import sums
from cubebuild.reference.estimates import Estimate, deviation, finite, moved, roundoff, total
from cubebuild.reference.evaluate import Inputs, Randomness, applied, interpret, scatter_places, value_of
from cubebuild.reference.values import distance, widest
from cubebuild.spec.compute.computation import (
    Assigned,
    Cast,
    Computation,
    Elementwise,
    Indexed,
    Reduction,
    Step,
    Structure,
    Term,
    data_count,
    only_moves,
)
from cubebuild.support.diagnostics import SpecError
from cubebuild.tables import COMPARISONS, SELECTIONS

CORRECTLY_ROUNDED = frozenset({"add", "sub", "mul", "fma", "mod"})
STEPWISE = frozenset({"floor", "ceil", "trunc", "round", "sign", "floor_div"})
EXACT = SELECTIONS | STEPWISE | {"neg", "abs", "copysign"}

# In units of one correct rounding. The first leaves room for the reference's own error in f64.
_ARITHMETIC_ERROR, _FUNCTION_ERROR = 4, 8
# Near their zeros, the usual ways to compute these err by a share of 1 and not of the result.
ABSOLUTELY_ACCURATE = frozenset(
    {"sin", "cos", "acos", "tanh", "sinh", "asinh", "acosh", "atanh", "erf", "log", "log2", "log10", "log1p", "expm1"}
)
# These turn an operand's scale into a share of the result, which in a narrow type would soon allow anything.
_EXPONENTIALS, _MOST_GROWTH = frozenset({"exp", "exp2", "cosh"}), 8


def error_rule(term: Term) -> str | None:
    return term.reducer.error if isinstance(term, Reduction) else None


class ErrorAnalysis:
    def __init__(self, given: Inputs, rtol: float, randomness: Randomness | None = None) -> None:
        """`rtol` is the share of a `scale` that will be allowed, and so how far an operand may stray past a bend."""
        self.given = given
        self.rtol = rtol or F32.rtol
        self.randomness = randomness
        self.lean = 0  # which way a step that rounding can tip goes: down, as the exact values do, or up
        self.can_tip = False  # whether there has been such a step

    def run(self, computation: Computation) -> dict[str, list[Estimate]]:
        """For each result its estimate, and after that any others that are right too."""
        self.lean, self.can_tip, computation = 0, False, computation.at(self.given)
        runs = [interpret(computation, self.estimate)]
        for lean in (-1, 1) if self.can_tip else ():
            self.lean = lean
            with suppress(SpecError):  # as where an index leans out of its axis
                runs.append(interpret(computation, self.estimate))
        return {
            name: [run[name] for run in runs if run[name].value.shape == own.value.shape]
            for name, own in runs[0].items()
        }

    def estimate(self, step: Step, operands: list[Estimate]) -> Estimate:
        value = value_of(step, [operand.value for operand in operands], self.given, self.randomness)
        result = self.margins(step, operands, value)
        if result.error is not None and not result.error.any():
            result = result._replace(error=None)
        return result.with_margins(lambda margin: np.broadcast_to(finite(margin), value.shape))

    def precision(self, step: Step) -> Element:
        """In which a kernel computes a float or complex step."""
        assert step.working is not None
        return step.working

    def most_drift(self, precision: Element) -> float:
        return precision.rtol

    def may_be_exact(self, op: str, operands: Sequence[Estimate]) -> bool:
        return True

    def unbounded(self, step: Step, operands: Sequence[Estimate]) -> None:
        """Called where an error could change an index, an order or a bit pattern, which no tolerance can cover."""

    def margins(self, step: Step, operands: list[Estimate], value: Array) -> Estimate:
        working, rule = step.working, error_rule(step.term)
        is_inexact = working is not None and not (working.is_int or working.is_bool) and not isinstance(step.term, Cast)
        match step.term:
            case Elementwise("where"):
                a, b = [self.converted(each, step) for each in operands[1:]] if is_inexact else operands[1:]
                return _selected(self.truth(operands[0]), a, b, value.dtype)
            case Elementwise(op) if is_inexact:
                return self.arithmetic(step, op, [self.converted(each, step) for each in operands], value)
            case Elementwise() if working is None:  # a part of a complex number
                return operands[0]._replace(value=value)
            case Elementwise(op) if op in COMPARISONS:
                return self.compared(op, operands[0], operands[1], value)
            case Elementwise("not"):
                return Estimate(np.asarray(~self.truth(operands[0])))
            case Cast(_, Element(kind="bool")):
                return Estimate(self.truth(operands[0]))
            case Cast("bitcast") | Structure("argsort"):
                self.unbounded(step, operands)
            case Reduction() if rule == "order":
                self.unbounded(step, operands)
            case Cast(_, element) if operands[0].value.dtype.kind == "f" and not element.rtol:
                return self.stepped(step, operands, operands[0].error, value)
            case Cast() if value.dtype.kind in "fc":
                source = operands[0]
                return source._replace(value=value, error=deviation(step, [source.value], [source.error], value))
            case Reduction() if rule == "truth":
                return Estimate(applied(step, [self.truth(operands[0])]))
            case Reduction() as term if rule == "sum" and is_inexact:
                precision, operand = self.precision(step), self.converted(operands[0], step)
                return sums.of_sum(term, operand, value, precision, self.most_drift(precision))
            case Reduction() as term if rule == "product" and is_inexact:
                return sums.of_product(term, self.converted(operands[0], step), value, self.precision(step))
            case Structure("matmul") if is_inexact:
                left, right = (self.converted(each, step) for each in operands)
                return sums.of_matmul(left, right, value, self.precision(step))
            case Structure("fft" | "ifft" as op):
                signal, axis = self.converted(operands[0], step), int(operands[1].value)
                return sums.of_transform(signal, axis, value, self.precision(step), op == "ifft")
            case Structure("arange") if is_inexact:
                scale = np.abs(value) + np.abs(value[:1])
                error = _ARITHMETIC_ERROR * roundoff(self.precision(step)) * scale
                return Estimate(value, np.where(_is_held(value, self.precision(step)), 0, error), scale)
            case Structure("scatter_add") if is_inexact:
                self.unbounded(step, operands[2:])
                precision, (into, added) = self.precision(step), (self.converted(each, step) for each in operands[:2])
                places = scatter_places(value.shape, added.value.shape, [each.value for each in operands[2:]])
                return sums.of_scatter(into, added, places, value, precision, self.most_drift(precision))
            case Structure("scatter_add"):
                self.unbounded(step, operands[2:])
                return self.monotone(step, [*operands[:2], *(Estimate(each.value) for each in operands[2:])], value)
            case Structure() | Indexed() | Assigned() as term if only_moves(term):
                data, others = operands[: data_count(term)], operands[data_count(term) :]
                self.unbounded(step, others)
                data = [self.converted(each, step) for each in data] if is_inexact else data
                integers, plain = [each.value for each in others], step._replace(working=None)
                return moved(data, value, lambda margins: applied(plain, [*margins, *integers]))
            case Elementwise() | Cast() | Reduction() | Structure("sort" | "matmul"):
                return self.monotone(step, operands, value)
        return Estimate(value)

    def converted(self, operand: Estimate, step: Step) -> Estimate:
        """An integer, a literal or a double may not survive its conversion to the working type."""
        precision = self.precision(step)
        operand = operand._replace(value=convert(operand.value, widest(precision)))
        if operand.error is None and (loss := finite(distance(convert(operand.value, precision), operand.value))).any():
            return operand._replace(error=loss)
        return operand

    def monotone(self, step: Step, operands: Sequence[Estimate], value: Array) -> Estimate:
        """A step that does not round: one on integers, or one that picks among floats."""
        values = [operand.value for operand in operands]
        error = deviation(step, values, [operand.error for operand in operands], value)
        return Estimate(value, error, self.fed(step, operands, value) if value.dtype.kind == "f" else None)

    def fed(self, step: Step, operands: Sequence[Estimate], value: Array) -> Array | None:
        spreads = [None if operand.scale is None else self.rtol * operand.scale for operand in operands]
        moved = deviation(step, [operand.value for operand in operands], spreads, value)
        return None if moved is None else np.maximum(moved / self.rtol, np.abs(value))

    def arithmetic(self, step: Step, op: str, operands: Sequence[Estimate], value: Array) -> Estimate:
        if op in COMPARISONS:
            return self.compared(op, operands[0], operands[1], value)
        if value.dtype.kind == "b":  # `isnan` or `isinf`
            return Estimate(value)
        if op in STEPWISE:
            return self.stepped(step, operands, _error_of_dividend(operands), value)
        result = self.remainder(step, operands, value) if op == "mod" else self.propagated(step, op, operands, value)
        if op in ("join", "pack") or (op in EXACT and not (op == "abs" and self.precision(step).is_complex)):
            return result
        precision, size = self.precision(step), np.abs(result.value)
        rounding = (_ARITHMETIC_ERROR if op in CORRECTLY_ROUNDED else _FUNCTION_ERROR) * roundoff(precision) * size
        # A device may flush a subnormal result to zero.
        rounding = np.where(size < 2.0 ** (precision.part or precision).lowest_exponent, size, rounding)
        if self.may_be_exact(op, operands):
            is_exact = _is_held(result.value, precision) & (result.error is None or result.error == 0)
            rounding = np.where(is_exact, 0, rounding)
        return result._replace(error=total(result.error, rounding), scale=result.fed)

    def remainder(self, step: Step, operands: Sequence[Estimate], value: Array) -> Estimate:
        """It follows the dividend, save for a jump at each multiple of the divisor."""
        dividend, divisor = operands
        if (spread := _error_of_dividend(operands)) is not None:
            ends = (applied(step, [dividend.value + side * spread, divisor.value]) for side in (-1, 1))
            down, up = (np.where(np.abs(end - value) > 2 * spread, end, value) for end in ends)
            value = self.tipped(value, down, up)
        return Estimate(value, spread, dividend.scale)

    def propagated(self, step: Step, op: str, operands: Sequence[Estimate], value: Array) -> Estimate:
        """What becomes of the operands' margins, before the step's own rounding."""
        match op, operands:
            case "neg" | "abs", [a]:
                return a._replace(value=value)
            case "add" | "sub" | "join", [a, b]:
                error = total(a.error, b.error)
                if op == "sub" and error is not None:
                    error = np.where(self.are_one_value(a, b), 0, error)
                if op == "join" and a.scale is None and b.scale is None:
                    return Estimate(value, error)
                return Estimate(value, error, a.fed + b.fed, np.hypot(_as_term(a), _as_term(b)))
            case "pack", _:
                errors = [np.zeros(each.value.shape) if each.error is None else each.error for each in operands]
                return Estimate(value, applied(step, errors), applied(step, [each.fed for each in operands]))
            case "mul", [a, b]:
                return _multiplied(a, b, value)
            case "fma", [a, b, c]:
                return self.propagated(step, "add", [_multiplied(a, b, a.value * b.value), c], value)
        error = deviation(step, [each.value for each in operands], [each.error for each in operands], value)
        scale = self.fed(step, operands, value)
        if op in ABSOLUTELY_ACCURATE:
            scale = np.maximum(np.abs(value) if scale is None else scale, 0.5)
        elif op in _EXPONENTIALS and scale is not None:
            scale = np.minimum(scale, _MOST_GROWTH * np.abs(value))
        first, last = operands[0], operands[-1]
        if op == "div":
            is_scaled = last.scale is None and first.terms is not None
            return Estimate(value, error, scale, first.terms / last.magnitude if is_scaled else None)
        terms = total(*(each.terms for each in operands))
        return Estimate(value, error, scale, None if terms is None or scale is None else np.minimum(terms, scale))

    def stepped(self, step: Step, operands: Sequence[Estimate], spread: Array | None, value: Array) -> Estimate:
        """A step whose result takes only certain values. `spread` is the error of its first operand."""
        if spread is None:
            return Estimate(value)
        first, *others = (operand.value for operand in operands)
        down, up = (applied(step, [first + side * finite(spread), *others]) for side in (-1, 1))
        # An error of several whole numbers makes all those between right too.
        reach = np.maximum(distance(down, value), distance(up, value))
        is_range = (spread >= 1) & (distance(down, up) > 1) & (step.type.element.is_int or step.working is not None)
        down, up = np.where(is_range, value, down), np.where(is_range, value, up)
        return Estimate(self.tipped(value, down, up), np.where(is_range, reach, 0.0))

    def tipped(self, value: Array, down: Array, up: Array) -> Array:
        self.can_tip |= any(bool(((end != value) & (value == value)).any()) for end in (down, up))
        return np.asarray((value, up, down)[self.lean])

    def compared(self, op: str, a: Estimate, b: Estimate, value: Array) -> Estimate:
        if (error := total(a.error, b.error)) is None:
            return Estimate(value)
        apart = np.abs(a.value - b.value) if a.value.dtype.kind in "fc" else np.abs(convert(a.value, F64) - b.value)
        is_open = (error > 0) & (apart <= error) & ~self.are_one_value(a, b)
        if_higher = op in ("gt", "ge", "ne")
        return Estimate(
            self.tipped(value, np.where(is_open, not if_higher, value), np.where(is_open, if_higher, value))
        )

    def truth(self, operand: Estimate) -> Array:
        return self.compared("ne", operand, Estimate(np.zeros(())), convert(operand.value, BOOL)).value

    def are_one_value(self, a: Estimate, b: Estimate) -> Array:
        """As an element and the maximum of its row are. A kernel then has one number on both sides too."""
        if a.error is None or b.error is None:
            return np.zeros((), bool)
        return np.asarray((a.value == b.value) & (np.abs(a.error - b.error) <= 1e-3 * a.error))


def _error_of_dividend(operands: Sequence[Estimate]) -> Array | None:
    """Of the first operand, with the share that stands for the error of a divisor if there is one."""
    first, *divisors = operands
    shares = (each.error * np.abs(first.value / each.value) for each in divisors if each.error is not None)
    return total(first.error, *shares)


def _multiplied(a: Estimate, b: Estimate, value: Array) -> Estimate:
    size_a, size_b = a.magnitude, b.magnitude
    from_a = None if a.error is None else a.error * (size_b if b.error is None else size_b + b.error)
    error = total(from_a, None if b.error is None else b.error * size_a)
    terms = (
        x.terms * size for x, y, size in ((a, b, size_b), (b, a, size_a)) if x.terms is not None and y.scale is None
    )
    return Estimate(value, error, a.fed * size_b + (b.fed - size_b) * size_a, next(terms, None))


def _as_term(operand: Estimate) -> Array:
    """An input is exact in any type that a kernel would add it in."""
    if operand.scale is None:
        return np.zeros(())
    return operand.magnitude if operand.terms is None else np.maximum(operand.terms, operand.magnitude)


def _selected(condition: Array, a: Estimate, b: Estimate, dtype: np.dtype[Any]) -> Estimate:
    def pick(first: Array | None, second: Array | None) -> Array | None:
        if first is None and second is None:
            return None
        return np.where(condition, 0 if first is None else first, 0 if second is None else second)

    value = np.where(condition, a.value.astype(dtype, copy=False), b.value.astype(dtype, copy=False))
    is_plain = a.scale is None and b.scale is None
    return Estimate(value, pick(a.error, b.error), None if is_plain else pick(a.fed, b.fed), pick(a.terms, b.terms))


def _is_held(value: Array, precision: Element) -> Array:
    """A double always holds the reference's own value, so there only a short or a whole number counts as exact."""
    if (precision.part or precision) != F64:
        return np.asarray(convert(value, precision) == value)
    is_whole = (np.round(value) == value) & (np.abs(value) <= 2.0**53)
    return np.asarray(is_whole | (convert(value, C32 if precision.is_complex else F32) == value))
