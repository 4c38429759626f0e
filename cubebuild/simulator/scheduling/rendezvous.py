"""Statements that a whole plane or cube runs at once, whose units may have arrived in several lockstep groups."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import assert_never

import numpy as np

from cubebuild.arrays import Array
from cubebuild.ir.effects import CopyOp, MatrixOp, PlaneOp, TargetOp
from cubebuild.ir.nodes import Barrier, Expr
from cubebuild.simulator.copies import AsyncCopies
from cubebuild.simulator.machine import BatchMachine
from cubebuild.simulator.matrices import FragmentStore
from cubebuild.simulator.planes import WholePlanes, require_whole
from cubebuild.simulator.tiles import Teams
from cubebuild.simulator.units import Units


@dataclass(slots=True)
class Arrival:
    """Some units of one lockstep group, which wait at such a statement."""

    statement: Barrier | PlaneOp | MatrixOp | CopyOp | TargetOp
    units: Units
    evaluate: Callable[[Expr, Units], Array]
    result: Array | None = None


class Rendezvous:
    def __init__(self, machine: BatchMachine) -> None:
        self._machine = machine
        self._fragments, self._copies = FragmentStore(), AsyncCopies()

    def hold(self, arrivals: Sequence[Arrival]) -> None:
        """Runs the statement at which all of these wait, and gives each its part of the result."""
        if len(arrivals) == 1:
            arrivals[0].result = self._perform(arrivals[0])
            return
        units = together(arrivals)
        rows = [np.searchsorted(units.index, each.units.index) for each in arrivals]
        merged = np.argsort(np.concatenate(rows))

        def evaluate(expr: Expr, _: Units) -> Array:
            return np.concatenate([each.units.each(each.evaluate(expr, each.units)) for each in arrivals])[merged]

        if (result := self._perform(Arrival(arrivals[0].statement, units, evaluate))) is not None:
            for arrival, own in zip(arrivals, rows, strict=True):
                arrival.result = result[own]

    def finish(self) -> None:
        self._copies.finish()

    def _perform(self, arrival: Arrival) -> Array | None:
        machine, statement, units = self._machine, arrival.statement, arrival.units
        assert not isinstance(statement, TargetOp), "the simulator runs the IR before any pass"
        if isinstance(statement, Barrier):
            require_whole(statement.scope, f"barrier, `sync_{statement.scope}()`", machine.batch, units, statement.span)
            machine.memory.barrier(statement.scope, units)
        elif isinstance(statement, MatrixOp):
            self._fragments.perform(statement, Teams(machine, arrival.evaluate, statement, units))
        elif isinstance(statement, CopyOp):
            self._copies.perform(statement, Teams(machine, arrival.evaluate, statement, units))
        elif isinstance(statement, PlaneOp):
            operands = [units.each(arrival.evaluate(arg, units)) for arg in statement.args]
            require_whole("plane", f"plane operation, `{statement.op}`", machine.batch, units, statement.span)
            return WholePlanes(machine.batch, units, machine.arithmetic).perform(statement, operands)
        else:
            assert_never(statement)
        return None


def together(arrivals: Sequence[Arrival]) -> Units:
    return Units(np.sort(np.concatenate([each.units.index for each in arrivals])))
