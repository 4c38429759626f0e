"""The loops that are running, and the limit on how long they may."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

import numpy as np

from cubebuild.arrays import Array
from cubebuild.ir import walk
from cubebuild.ir.effects import Atomic, Effect, Fence
from cubebuild.ir.nodes import Barrier, Call, Jump, Load, Range, Return, Store, While
from cubebuild.ir.variables import Variable
from cubebuild.simulator.faults import FaultKind, fault
from cubebuild.simulator.topology import Batch
from cubebuild.simulator.units import Units

STEP_LIMIT = 1_000_000  # iterations of one loop, with those of the loops inside it


@dataclass(slots=True)
class RunningLoop:
    statement: Range | While
    iterations: int = 0
    finished: list[Units] = field(default_factory=list)
    continuing: list[Units] = field(default_factory=list)

    def finish(self, units: Units) -> None:
        if units.size:
            self.finished.append(units)


class Loops:
    def __init__(self, batch: Batch, step_limit: int) -> None:
        self.steps = 0
        self._batch = batch
        self.step_limit = step_limit
        self.running: list[RunningLoop] = []

    @property
    def innermost(self) -> RunningLoop:
        return self.running[-1]

    @contextmanager
    def enter(self, statement: Range | While) -> Iterator[RunningLoop]:
        if not self.running:
            self.steps = 0
        self.running.append(RunningLoop(statement))
        yield self.innermost
        self.running.pop()

    def skipped(self, statement: Range, trips: int) -> range:
        """Which trips to leave out, of a loop in which each unit makes at least so many. See `Excerpt`."""
        return range(0)

    def step(self, units: Units) -> None:
        """Counts an iteration of the innermost loop."""
        self.innermost.iterations += 1
        self.steps += 1
        if self.steps > self.step_limit:
            # A `for` always ends, so a `while` that has gone round at all is the likelier culprit.
            culprit = max(
                self.running, key=lambda r: (isinstance(r.statement, While) and r.iterations > 1, r.iterations)
            )
            raise fault(
                f"this loop seems endless: {self._batch.name_unit(units.index[0])} is still in it after "
                f"{self.step_limit:,} iterations, the simulator's step limit",
                culprit.statement.span,
                help="iterations of inner loops count too; if the loop does end, test it with smaller sizes",
                kind=FaultKind.LIMIT,
            )


def cannot_exit(loop: While) -> bool:
    """Whether a unit that has entered the loop can never leave it, as when a counter is not advanced."""
    inside = list(walk.statements(loop.body))
    if any(isinstance(each, Return) or (isinstance(each, Jump) and each.to == "break") for each in inside):
        return False
    changed = {variable.kind for variable in map(walk.written, inside) if variable}
    return not any(
        isinstance(part, Load | Call) or (isinstance(part, Variable) and part.kind in changed)
        for part in walk.subexpressions(loop.condition)
    )


def may_spin(loop: While) -> bool:
    """Whether all that the loop shares with other units is atomics, as when it waits for a lock or a flag."""
    effects = [each for each in walk.statements(loop.body) if isinstance(each, Effect | Barrier | Store)]
    return bool(effects) and all(isinstance(each, Atomic | Fence) for each in effects)


def trip_counts(start: Array, stop: Array, step: Array) -> Array:
    """`len(range(start, stop, step))`. Any distance between two integers of one type fits a u64."""
    ascending = step > 0
    low, high = np.where(ascending, start, stop), np.where(ascending, stop, start)
    distance = high.astype(np.uint64) - low.astype(np.uint64)
    stride = np.where(ascending, step.astype(np.uint64), -step.astype(np.uint64))
    return np.where(low < high, (distance - 1) // stride + 1, 0)
