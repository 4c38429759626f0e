"""A store buffer: atomic writes that have been issued, and that other units cannot see yet.

Atomics are relaxed: a device keeps the order of those on one element, and no other. So a write whose result nobody
wants need not arrive until its element is touched by the same unit, or by one that has since met it at a barrier.
One whose result is wanted happens at once, but another cube's `atomic_load` may go on giving an older value.
Fences limit both: a unit sees each write that they order before it.
"""

from collections import deque
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from cubebuild.arrays import Array
from cubebuild.ir.effects import Atomic
from cubebuild.simulator.races import MemoryEvent
from cubebuild.symbolic.formula import Number

_MOST_WRITES = 32  # the oldest arrives after so many more, which bounds the cost of an access


class PendingWrite(NamedTuple):
    """One run of an atomic, with a row for each unit."""

    effect: Atomic
    cells: Array
    epochs: Array
    operands: list[Array]
    released: Array

    def of(self, rows: Array) -> "PendingWrite":
        operands = [operand[rows] for operand in self.operands]
        return PendingWrite(self.effect, self.cells[rows], self.epochs[rows], operands, self.released[rows])


class _History(NamedTuple):
    """Of a cell that some cube may see stale."""

    states: list[tuple[Number, int]]  # each value with the releases that it carries, from before the first update
    epochs: list[int]  # of the updates
    left_by: dict[int, int]  # the last state that each cube made


class StoreBuffer:
    """To one array, oldest first."""

    def __init__(
        self, data: Array, written: Array | None, perform: Callable[[Atomic, Array, list[Array], Array], object]
    ) -> None:
        self._data, self._written, self._perform = data, written, perform
        self._writes: deque[PendingWrite] = deque()
        self._is_touched = np.zeros(len(data), bool)
        self._views: dict[int, _History] = {}

    def add(self, write: PendingWrite) -> None:
        self._writes.append(write)
        if len(self._writes) > _MOST_WRITES:
            self._commit(self._writes.popleft())

    def commit_visible(self, cells: Array, event: MemoryEvent) -> None:
        """Those that this access is certain to see."""
        self._is_touched[cells] = True
        for _ in range(len(self._writes)):
            write = self._writes.popleft()
            if self._is_touched[write.cells].any():
                is_due = event.follows(cells, write.cells, write.epochs)
                self._commit(write.of(is_due))
                write = write.of(~is_due)
            if len(write.cells):
                self._writes.append(write)
        self._is_touched[cells] = False

    def drain(self) -> None:
        while self._writes:
            self._commit(self._writes.popleft())

    def note_updates(self, cells: Array, cubes: Array, found: Array, epochs: Array, carried: Array) -> None:
        """Of atomics that have just happened, in this order."""
        rows = zip(*(each.tolist() for each in (cells, cubes, found, epochs, carried)), strict=True)
        for cell, cube, value, epoch, (before, after) in rows:
            view = self._views.setdefault(cell, _History([], [], {}))
            view.states[-1:] = (value, before), (self._data.item(cell), after)  # the next one found what this one left
            view.epochs.append(epoch)
            view.left_by[cube] = len(view.epochs)

    def make_stale(self, cells: Array, cubes: Array, event: MemoryEvent, values: Array, carried: Array) -> None:
        """Changes what these loads found to the oldest that each may give."""
        for row, (cell, cube) in enumerate(zip(cells.tolist(), cubes.tolist(), strict=True)):
            if view := self._views.get(cell):
                oldest = view.left_by.get(cube, 0)
                if event.covers and event.known is not None and event.known[row]:
                    is_ordered = event.covers(np.full(len(view.epochs), event.known[row]), np.array(view.epochs))
                    oldest = int((np.flatnonzero(is_ordered) + 1).max(initial=oldest))
                values[row], carried[row] = view.states[oldest]

    def publish(self, cells: Array) -> None:
        """Lets every cube see what these cells hold."""
        for cell in cells.ravel().tolist() if self._views else ():
            self._views.pop(cell, None)

    def _commit(self, write: PendingWrite) -> None:
        self.publish(write.cells)
        self._perform(write.effect, write.cells, write.operands, write.released)
        if self._written is not None:
            self._written[write.cells] = True
