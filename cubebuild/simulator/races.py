"""Happens-before race detection with shadow memory, which finds a race whichever order the units happened to run in.

As in FastTrack, a cell keeps *epochs* in place of vector clocks. An epoch is one integer: from the top, a cube, a unit
and a time. Planes are aligned powers of two, so the XOR of two epochs, their *distance*, grows from same unit to same
plane to same cube to anywhere. An earlier access happens before this one if both are by one unit, or lie within one
plane or cube that has passed a barrier since. Only fences synchronise besides, for which see `fences.py`.

    time 1   unit 0 writes s[0]   the cell's epoch for writes is (cube 0, unit 0, 1)
             sync_plane()         each unit notes that its plane has ordered all up to time 1
    time 2   unit 5 reads s[0]    the distance is within a plane: ordered
    time 3   unit 40 reads s[0]   the distance is beyond a plane, and the cube has passed no barrier: a race

However many units read a cell, two epochs stand for them all: the latest, and the farthest from it that does not
happen before it. Whatever races with any of the readers races with one of those two.
"""

from collections.abc import Callable
from enum import Enum
from typing import Literal, NamedTuple

import numpy as np

from cubebuild.arrays import Array
from cubebuild.simulator.topology import Batch
from cubebuild.simulator.units import Register, Units, first_true
from cubebuild.support.diagnostics import NOWHERE, Span

MOST_UNITS = 2**31 - 1  # a cube padded to a power of two takes one more bit, which leaves 31 for the time
_TIME_BITS = 31
_TIME = (1 << _TIME_BITS) - 1


def time_of(epochs: Array) -> Array:
    return epochs & _TIME


class Use(Enum):
    """A way to touch memory."""

    READ = "reads", True, False, False
    WRITE = "writes", False, True, False
    ATOMIC_READ = "atomically reads", True, False, True
    ATOMIC_WRITE = "atomically writes", False, True, True
    ATOMIC_UPDATE = "atomically updates", True, True, True

    def __init__(self, verb: str, reads: bool, writes: bool, atomic: bool) -> None:
        self.verb, self.reads, self.writes, self.atomic = verb, reads, writes, atomic

    def conflicts_with(self, other: "Use") -> bool:
        return (self.writes or other.writes) and not (self.atomic and other.atomic)


class MemoryEvent(NamedTuple):
    """One access by a set of units. Every array has a row for each cell touched, or one for all."""

    epochs: Array
    barriers: list[tuple[int, Array]]  # the distance that a kind of barrier spans, and the time of the last one
    known: Array | None = None  # the releases that the unit has acquired
    covers: Callable[[Array, Array], Array] | None = None  # whether each such set orders an epoch

    def of(self, rows: Array) -> "MemoryEvent":
        barriers = [(reach, passed[rows % len(passed)]) for reach, passed in self.barriers]
        return MemoryEvent(self.epochs[rows], barriers, None if self.known is None else self.known[rows], self.covers)

    def distances(self, earlier: Array) -> Array:
        """The distance to each earlier epoch, or 0 where that happens before this event or the cell is untouched."""
        distance, time = earlier ^ self.epochs, earlier & _TIME
        unordered = (distance > _TIME) & (time != 0)
        for reach, passed in self.barriers:
            unordered &= (distance >= reach) | (time > passed)
        if self.covers and self.known is not None:
            unordered[unordered] = ~self.covers(self.known[unordered], earlier[unordered])
        distance *= unordered
        return np.asarray(distance)

    def follows(self, cells: Array, earlier_cells: Array, earlier: Array) -> Array:
        """For each earlier access, whether some unit of this event touches its cell and is ordered after it."""
        found = np.zeros(len(earlier), bool)
        for reach, passed in ((_TIME + 1, np.array([_TIME])), *self.barriers):
            ours, theirs = cells << 32 | self.epochs // reach, earlier_cells << 32 | earlier // reach
            groups, rows = np.unique(ours, return_index=True)
            nearest = np.minimum(np.searchsorted(groups, theirs), len(groups) - 1)
            found |= (groups[nearest] == theirs) & (earlier & _TIME <= passed[rows[nearest] % len(passed)])
        if self.covers and self.known is not None:
            for known in np.unique(self.known[self.known != 0]):
                rest = ~found & np.isin(earlier_cells, cells[self.known == known])
                found[rest] = self.covers(np.full(np.count_nonzero(rest), known), earlier[rest])
        return found


class RacingAccess(NamedTuple):
    cube: int
    unit: int
    use: Use
    span: Span


class EventLog:
    """The accesses and barriers of one launch, in the order in which they ran."""

    def __init__(self) -> None:
        self._spans = [NOWHERE]  # by time; 0 marks a cell that nothing touched

    def begin(self, batch: Batch) -> None:
        unit_bits = (batch.cube_size - 1).bit_length()
        self._everyone = batch.everyone
        self._cube_shift = _TIME_BITS + unit_bits
        self._first_epochs = ((batch.cube + batch.first_cube) << self._cube_shift) | (batch.unit << _TIME_BITS)
        self._reach = {"cube": 1 << self._cube_shift}
        self._reach["plane"] = min(batch.topology.plane_dim << _TIME_BITS, self._reach["cube"])
        self._passed: dict[str, Register] = {}

    @property
    def now(self) -> int:
        """The time of the latest access."""
        return len(self._spans) - 1

    def barrier(self, scope: Literal["cube", "plane"], units: Units, arrivals: Array | None = None) -> None:
        """Orders what follows after the units' `arrivals`, which by default are now."""
        if scope not in self._passed:
            self._passed[scope] = Register(self._everyone, np.zeros(1, np.int64))
        passed = self._passed[scope]
        passed.write(units, np.array([self.now]) if arrivals is None else np.maximum(passed.read(units), arrivals))

    @property
    def reaches(self) -> tuple[int, int, int]:
        """The distances that span a unit, a plane and a cube."""
        return _TIME + 1, self._reach["plane"], self._reach["cube"]

    def horizons(self, units: Units) -> Array:
        """A row for each unit: its epoch now, and at the last barrier of its plane and of its cube."""
        passed = (self._passed[scope].read(units) if scope in self._passed else 0 for scope in ("plane", "cube"))
        return np.stack([units.pick(self._first_epochs) | time for time in (self.now, *passed)], axis=1)

    def event(self, units: Units, cells_each: int, span: Span) -> MemoryEvent:
        def per_cell(values: Array) -> Array:
            return values.repeat(cells_each) if cells_each > 1 and len(values) > 1 else values

        epochs = units.pick(self._first_epochs) | len(self._spans)
        self._spans.append(span)
        barriers = [(self._reach[scope], per_cell(passed.read(units))) for scope, passed in self._passed.items()]
        return MemoryEvent(epochs.repeat(cells_each) if cells_each > 1 else epochs, barriers)

    def identify(self, epoch: int, use: Use) -> RacingAccess:
        cube, rest = divmod(epoch, 1 << self._cube_shift)
        return RacingAccess(cube, rest >> _TIME_BITS, use, self._spans[rest & _TIME])


class Race(NamedTuple):
    cell: int
    epoch: int
    other_epoch: int
    other_use: Use


class ShadowMemory:
    """Who has touched each cell of one array, and how."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._latest: dict[Use, Array] = {}
        self._farthest: dict[Use, Array] = {}  # as a distance from the latest; absent while all are 0

    def add(self, cells: Array, use: Use, event: MemoryEvent) -> Race | None:
        """Records the event, unless it races with an earlier one or with itself."""
        for other in self._latest:
            if use.conflicts_with(other) and (
                race := first_race(cells, event, self._distances(cells, other, event), other)
            ):
                return race
        is_exclusive = use.conflicts_with(use)
        distances = None
        if use not in self._latest:
            self._latest[use] = np.zeros(self._size, np.int64)
        elif not is_exclusive:
            distances = self._distances(cells, use, event)

        # Of several units that touch one cell, any may end up as the latest. The others then differ from it.
        latest = self._latest[use]
        latest[cells] = event.epochs
        within_event = latest.take(cells) ^ event.epochs
        if is_exclusive:
            return first_race(cells, event, within_event, use)
        self._keep_farthest(cells, use, within_event if distances is None else _where_zero(within_event, distances))
        return None

    def _distances(self, cells: Array, use: Use, event: MemoryEvent) -> Array:
        latest = self._latest[use].take(cells)
        distances = event.distances(latest)
        if use in self._farthest:
            np.maximum(distances, event.distances(latest ^ self._farthest[use].take(cells)), out=distances)
        return distances

    def _keep_farthest(self, cells: Array, use: Use, distances: Array) -> None:
        if use in self._farthest:
            self._farthest[use][cells] = 0
        if np.count_nonzero(distances):
            if use not in self._farthest:
                self._farthest[use] = np.zeros(self._size, np.int64)
            np.maximum.at(self._farthest[use], cells, distances)


def _where_zero(values: Array, replacements: Array) -> Array:
    return np.where(values == 0, replacements, values)


def first_race(cells: Array, event: MemoryEvent, distances: Array, other_use: Use) -> Race | None:
    if (where := first_true(distances != 0)) is None:
        return None
    epoch = int(event.epochs[where])
    return Race(int(cells[where]), epoch, epoch ^ int(distances[where]), other_use)
