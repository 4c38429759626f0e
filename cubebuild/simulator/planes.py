"""What units do together: meeting at barriers, and plane operations."""

from collections.abc import Callable
from typing import assert_never

import numpy as np

from cubebuild.arrays import Array, convert
from cubebuild.ir import effects
from cubebuild.ir.types import Element
from cubebuild.simulator.arithmetic import Arithmetic, Combine
from cubebuild.simulator.faults import FaultKind, fault
from cubebuild.simulator.topology import Batch
from cubebuild.simulator.units import Units, first_true
from cubebuild.support.diagnostics import Note, Span
from cubebuild.tables import OPERATIONS

_BALLOT_WORDS = 4

# The lane that a unit reads, from its own lane and the operand.
_SHUFFLES: dict[str, Callable[[Array, Array], Array]] = {
    "plane_broadcast": lambda _, lane: lane,
    "plane_shuffle": lambda _, lane: lane,
    "plane_shuffle_xor": np.bitwise_xor,
    "plane_shuffle_up": np.subtract,
    "plane_shuffle_down": np.add,
}


def is_whole(scope: effects.Scope, batch: Batch, units: Units) -> bool:
    """Whether each cube or plane is here with all of its units or with none."""
    return _divergent_pair(scope, batch, units) is None


def _divergent_pair(scope: effects.Scope, batch: Batch, units: Units) -> tuple[int, int] | None:
    """Two neighbours in one cube or plane: one that is here, and one that is not."""
    if units.size == batch.everyone.size:
        return None
    here = np.zeros(batch.everyone.size, bool)
    here[units.index] = True
    place = batch.everyone.each(batch.builtin("UNIT_POS" if scope == "cube" else "UNIT_POS_PLANE"))
    if where := first_true((here[1:] != here[:-1]) & (place[1:] != 0)):
        return (where[0], where[0] + 1) if here[where] else (where[0] + 1, where[0])
    return None


def require_whole(scope: effects.Scope, name: str, batch: Batch, units: Units, span: Span) -> None:
    if pair := _divergent_pair(scope, batch, units):
        present, absent = map(batch.name_unit, pair)
        raise fault(
            f"only some units of a {scope} reach this {name}: {present} does, and {absent} does not",
            span,
            *([Note(f"PLANE_DIM is {batch.topology.plane_dim}")] if scope == "plane" else []),
            help=f"the whole {scope} must reach it together; a unit that has returned or left the loop never will",
            kind=FaultKind.DIVERGENCE,
        )


class WholePlanes:
    """Whole planes, which lie one after another in the rows of a value."""

    def __init__(self, batch: Batch, units: Units, arithmetic: Arithmetic) -> None:
        self._arithmetic = arithmetic
        self._batch, self._units = batch, units
        self._lane = units.each(units.pick(batch.builtin("UNIT_POS_PLANE"))).astype(np.intp)
        self._starts = np.flatnonzero(self._lane == 0)
        self._sizes = np.diff(self._starts, append=units.size)

    def perform(self, effect: effects.PlaneOp, operands: list[Array]) -> Array:
        """The operands have a row for each unit."""
        match effect:
            case effects.PlaneElect():
                return np.asarray(self._lane == 0)
            case effects.PlaneBallot():
                return self._ballot(*operands)
            case effects.PlaneShuffle(op, value):
                values, lanes = operands
                if op == "plane_broadcast":
                    self._require_one_lane(lanes, effect.span)
                return self._shuffle(values, _SHUFFLES[op](self._lane, lanes.astype(np.int64)), value.type.element)
            case effects.PlaneReduce(_, value):
                gather = self._reduce
            case effects.PlaneScan(_, value):
                gather = self._scan if effect.op == "plane_inclusive_sum" else self._exclusive_scan
            case _:
                assert_never(effect)
        combine = OPERATIONS[effect.op].combine or "add"
        return self._arithmetic.total(combine, value.type.element, gather, operands[0], self._units, effect.span)

    def _require_one_lane(self, lanes: Array, span: Span) -> None:
        leaders = self._to_every_lane(self._starts)
        if where := first_true(lanes != lanes[leaders]):
            one, other = (
                f"{lanes[row]} in {self._batch.name_unit(self._units.index[row])}" for row in (leaders[where], where[0])
            )
            raise fault(
                f"the units of a plane give `plane_broadcast` different lanes: {one}, and {other}",
                span,
                help="a broadcast's lane must be uniform; with `plane_shuffle`, each unit names its own",
                kind=FaultKind.DIVERGENCE,
            )

    def _scan(self, combine: Combine, values: Array) -> Array:
        values = values.copy()
        for doubling in range(int(self._sizes.max() - 1).bit_length()):
            distance = 1 << doubling
            rows = np.flatnonzero(self._lane >= distance)
            values[rows] = combine(values[rows - distance], values[rows])
        return values

    def _exclusive_scan(self, combine: Combine, values: Array) -> Array:
        before = np.roll(self._scan(combine, values), 1, axis=0)
        before[self._starts] = 0
        return before

    def _reduce(self, combine: Combine, values: Array) -> Array:
        return self._to_every_lane(self._scan(combine, values)[self._starts + self._sizes - 1])

    def _ballot(self, votes: Array) -> Array:
        bits = np.zeros((len(self._starts), 32 * _BALLOT_WORDS), bool)
        bits[self._to_every_lane(np.arange(len(bits))), self._lane] = votes
        return self._to_every_lane(np.packbits(bits, axis=1, bitorder="little").view("<u4"))

    def _shuffle(self, values: Array, source: Array, element: Element) -> Array:
        absent = (source < 0) | (source >= self._to_every_lane(self._sizes))
        result = values[self._to_every_lane(self._starts) + np.where(absent, self._lane, source)]
        result[absent] = ~result[absent] if element.is_bool else convert(_poison(element), element)
        return np.asarray(result)

    def _to_every_lane(self, per_plane: Array) -> Array:
        return per_plane.repeat(self._sizes, axis=0)


def _poison(element: Element) -> float:
    """What an absent lane gives. An integer is conspicuous, yet small enough that a plane of them adds up unfaulted."""
    return 0x5A5A5A5A5A5A5A5A >> (72 - element.bits) | 1 if element.is_int else np.nan
