"""Evaluates `compute` beyond double precision, to judge an f64 kernel on data for which doubles themselves cancel.

Sums, products and quotients keep 60 digits. Any other step works in doubles, on operands that are correctly rounded.
"""

import decimal
import operator
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from cubebuild.arrays import Array
from cubebuild.reference.evaluate import Inputs, applied, interpret, reduce_axes, value_of
from cubebuild.reference.values import EvaluationError
from cubebuild.spec.compute.computation import (
    Assigned,
    Computation,
    Elementwise,
    Indexed,
    Reduction,
    Step,
    Structure,
    data_count,
    only_moves,
)

_CONTEXT = decimal.Context(prec=60, traps=[])
_MOST_OPERATIONS = 1 << 18  # of one step. Each is a call of Python's
_TIGHT = 1 << 20  # times their range, by which values must be away from zero for doubles to lose their squares' spread
_OPERATIONS: dict[str, Callable[..., Any]] = {
    "add": operator.add, "sub": operator.sub, "mul": operator.mul, "div": operator.truediv, "neg": operator.neg,
    "abs": abs, "fma": lambda a, b, c: a * b + c, "pow": operator.pow,
}  # fmt: skip


class Precise(NamedTuple):
    value: Array  # as `evaluate` has it
    digits: Array | None = None  # `Decimal`s, if a double does not hold it

    @property
    def decimals(self) -> Array:
        if self.digits is not None:
            return self.digits
        return np.asarray(np.frompyfunc(decimal.Decimal, 1, 1)(self.value.astype(np.float64)), object)


def is_huddled(array: Array, times: int) -> bool:
    """Whether its values differ, and lie so many times their range away from zero."""
    if array.dtype.kind not in "fiu" or not array.size or not np.isfinite(array).all():
        return False
    low, high = float(array.min()), float(array.max())
    return 0 < times * (high - low) <= min(abs(low), abs(high))


def outruns_doubles(array: Array) -> bool:
    return is_huddled(array, _TIGHT)


def evaluate_precisely(computation: Computation, given: Inputs) -> dict[str, Array]:
    """As `evaluate`. It also raises SpecError if that would take too long."""
    results = interpret(computation.at(given), lambda step, operands: precise_value(step, operands, given))
    return {name: each.value for name, each in results.items()}


def precise_value(step: Step, operands: Sequence[Precise], given: Inputs) -> Precise:
    value = value_of(step, [each.value for each in operands], given)
    if value.dtype.kind != "f" or not np.isfinite(value).all():
        return Precise(value)
    if any(each.value.dtype.kind == "c" for each in operands):
        return Precise(value)
    with decimal.localcontext(_CONTEXT):
        if (digits := _digits(step, operands, value)) is None:
            return Precise(value)
    digits = np.asarray(digits, object)
    rounded = digits.astype(np.float64)
    return Precise(rounded, digits) if np.isfinite(rounded).all() else Precise(value)


def _digits(step: Step, operands: Sequence[Precise], value: Array) -> Any:
    def decimals(some: Sequence[Precise], terms: int = 1) -> list[Array]:
        if max(value.size * terms, *(each.value.size for each in some)) > _MOST_OPERATIONS:
            raise EvaluationError("this is too large to compute beyond double precision")
        return [each.decimals for each in some]

    match step.term:
        case Elementwise("pow") if (operands[1].value % 1).any():  # far too slow
            return None
        case Elementwise(op) if op in _OPERATIONS:
            return _OPERATIONS[op](*decimals(operands))
        case Elementwise("where"):
            return np.where(operands[0].value, *decimals(operands[1:]))
        case Reduction() as term if term.reducer.error == "sum" and operands[0].value.size:
            count = operands[0].value.size // value.size if term.reducer.result == "mean" else 1
            return (
                reduce_axes(term._replace(op="cumsum" if term.reducer.is_scan else "sum"), *decimals(operands)) / count
            )
        case Structure("matmul"):
            return np.matmul(*decimals(operands, operands[0].value.shape[-1]))
        case Structure() | Indexed() | Assigned() as term if only_moves(term):
            data, places = operands[: data_count(term)], operands[data_count(term) :]
            if any(each.digits is not None for each in data):
                flat, start, positions = np.concatenate([each.ravel() for each in decimals(data)]), 0, []
                for each in data:
                    positions.append(np.arange(start, start := start + each.value.size).reshape(each.value.shape))
                return flat[applied(step._replace(working=None), [*positions, *(each.value for each in places)])]
    return None
