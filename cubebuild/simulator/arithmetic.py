"""Arithmetic that faults: signed overflow, integer division by zero, and a gather's index that is off its axis."""

import operator
from collections.abc import Callable
from functools import reduce

import numpy as np

from cubebuild.arrays import Array
from cubebuild.ir.types import Element
from cubebuild.simulator.faults import FaultKind, fault
from cubebuild.simulator.operations import meaning
from cubebuild.simulator.topology import Batch
from cubebuild.simulator.units import Units, first_true, item_at
from cubebuild.support.diagnostics import Span
from cubebuild.tables import DIVISIONS, OPERATIONS

Combine = Callable[[Array, Array], Array]


# The operations that can overflow, with their meaning on doubles.
_ESTIMATES: dict[str, np.ufunc] = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "neg": np.negative,
    "abs": np.absolute,
    "floor_div": np.divide,
    "ceil_div": np.divide,
    "trunc_div": np.divide,
}

# Those that are no divisions, on Python's integers.
_EXACT: dict[str, Callable[..., int]] = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "neg": operator.neg,
    "abs": abs,
}

_SPELLINGS = {
    "add": "{} + {}",
    "sub": "{} - {}",
    "mul": "{} * {}",
    "neg": "-({})",
    "floor_div": "{} // {}",
    "mod": "{} % {}",
}


class Arithmetic:
    def __init__(self, batch: Batch) -> None:
        self._batch = batch

    def lanewise(self, op: str, element: Element, operands: list[Array], units: Units, span: Span) -> Array:
        if op in DIVISIONS and element.is_int and (where := first_true(operands[1] == 0)):
            problem = f"integer division by zero: {_spell(op, operands, where)}"
            raise fault(f"{problem}, in {self._who(units, where)}", span, kind=FaultKind.DIVISION)
        result: Array = meaning(op, element)(*operands)
        if op == "is_within" and (where := first_true(~result)):
            index, extent = (item_at(operand, where) for operand in operands)
            problem = f"the index {index} is out of bounds for an axis of {extent}"
            raise fault(f"{problem}, in {self._who(units, where)}", span, kind=FaultKind.BOUNDS)
        if op in _ESTIMATES and element.is_signed and (where := _first_wrapped(op, element, operands, result)):
            problem = f"{_spell(op, operands, where)} does not fit {element}"
            raise fault(f"signed overflow: {problem}, in {self._who(units, where)}", span, kind=FaultKind.OVERFLOW)
        return result

    def across_lanes(self, op: str, element: Element, line: Array, units: Units, span: Span) -> Array:
        combine = OPERATIONS[op].combine
        assert combine is not None
        return self.total(combine, element, lambda step, values: reduce(step, values.T), line, units, span)

    def total(
        self,
        op: str,
        element: Element,
        gather: Callable[[Combine, Array], Array],
        values: Array,
        units: Units,
        span: Span,
    ) -> Array:
        """Combines values as `gather` directs. Their order is free, so only the exact total can overflow."""
        result = gather(meaning(op, element), values)
        if op in _ESTIMATES and element.is_signed:
            where = _first_overflow(result, gather(_ESTIMATES[op], values.astype(np.float64)), element)
            if where:
                problem = f"the {'sum' if op == 'add' else 'product'} does not fit {element}"
                raise fault(f"signed overflow: {problem}, in {self._who(units, where)}", span, kind=FaultKind.OVERFLOW)
        return result

    def _who(self, units: Units, where: tuple[int, ...]) -> str:
        unit = self._batch.name_unit(units.index[where[0]])
        return f"lane {where[1]} of {unit}" if where[1:] else unit


def _first_wrapped(op: str, element: Element, operands: list[Array], result: Array) -> tuple[int, ...] | None:
    """Index arithmetic is most of what a kernel does, so its usual forms take the shortest ways."""
    if op in _EXACT:
        if result.size == 1:
            return None if _EXACT[op](*map(np.ndarray.item, operands)) == result.item() else (0,) * result.ndim
        if element.bits <= 32:
            return first_true(_ESTIMATES[op](*operands, dtype=np.int64) != result)
    elif operands[1].size == 1 and operands[1].item() != -1:  # no other divisor can overflow
        return None
    return _first_overflow(result, _ESTIMATES[op](*operands, dtype=np.float64), element)


def _first_overflow(wrapped: Array, estimate: Array, element: Element) -> tuple[int, ...] | None:
    """A result that wrapped is off by a multiple of 2 ** bits. An estimate in doubles is off by far less."""
    return first_true(np.abs(estimate - wrapped) > 2.0 ** (element.bits - 1))


def _spell(op: str, operands: list[Array], where: tuple[int, ...]) -> str:
    numbers = [item_at(operand, where) for operand in operands]
    return _SPELLINGS[op].format(*numbers) if op in _SPELLINGS else f"{op}({', '.join(map(str, numbers))})"
