"""What fences order. As in C++, one that releases and one that acquires are joined by atomics on one element.

    unit A of cube 0    partial[0] = total
                        fence()                     releases all that happens before it, and all that A knows
                        atomic_add(tickets[0], 1)   the element now carries that, as well as what it carried
    unit B of cube 1    atomic_add(tickets[0], 1)   B has seen what the element carried
                        fence()                     B knows it
                        sync_cube()                 and so does its cube

A set of releases is a number: a node of a graph, which stands for every release that it leads to. So a union takes one
node whatever its size, and a set is listed only when an access would race without it.
"""

from functools import lru_cache, reduce
from typing import Literal

import numpy as np

from cubebuild.arrays import Array
from cubebuild.ir.effects import Atomic, AtomicCas, AtomicStore
from cubebuild.simulator.races import EventLog, MemoryEvent, Race, Use, first_race, time_of
from cubebuild.simulator.topology import Batch
from cubebuild.simulator.units import Units

_NOTHING = 0  # the empty set


class Fences:
    """Those of one launch."""

    def __init__(self, events: EventLog) -> None:
        self._events = events
        self._parts = [(_NOTHING, _NOTHING)]
        self._releases: dict[int, list[int]] = {}  # the last epoch that each covers of its unit, its plane and its cube
        self._covered = lru_cache(16)(self._listed)

    def begin(self, batch: Batch) -> None:
        self._batch = batch
        self._released, self._seen, self._known = np.zeros((3, batch.everyone.size), np.int64)

    def fence(self, units: Units) -> None:
        at = units.index
        self._known[at] = self._unions(self._known[at], self._seen[at])
        self._seen[at] = _NOTHING
        nodes = range(len(self._parts), len(self._parts) + units.size)
        self._parts += [(known, _NOTHING) for known in self._known[at].tolist()]
        self._releases.update(zip(nodes, self._events.horizons(units).tolist(), strict=True))
        self._released[at] = nodes

    def barrier(self, scope: Literal["cube", "plane"], units: Units) -> None:
        """Each unit then knows what any of its cube or plane did."""
        known, batch = self._known[units.index], self._batch
        if not known.any():
            return
        within = units.each(units.pick(batch.unit)) % (
            batch.topology.plane_dim if scope == "plane" else batch.cube_size
        )
        teams = np.split(known, np.flatnonzero(within == 0)[1:])
        joined = [reduce(self._union, set(team.tolist())) for team in teams]
        self._known[units.index] = np.repeat(joined, [len(team) for team in teams])

    def informing(self, event: MemoryEvent, units: Units) -> MemoryEvent:
        known = self._known[units.index]
        if not known.any():
            return event
        return event._replace(known=known.repeat(len(event.epochs) // units.size), covers=self.covers)

    def released(self, units: Units) -> Array:
        """What an atomic write of each unit passes on."""
        return np.asarray(self._released[units.index])

    def carry(
        self, effect: Atomic, carried: Array, cells: Array, released: Array, operands: list[Array], found: Array | None
    ) -> Array:
        """For atomics that have just happened in this order. Gives what each one's cell carried before and after it."""
        states = np.stack([carried[cells]] * 2, axis=1)
        if not effect.writes or not (released.any() or states.any()):
            return states
        if isinstance(effect, AtomicCas):  # one that fails only reads
            assert found is not None
            bits = f"u{found.itemsize}"
            released = np.where(found.view(bits) == operands[0].view(bits), released, _NOTHING)
        for row, (cell, own) in enumerate(zip(cells.tolist(), released.tolist(), strict=True)):
            before = carried.item(cell)
            carried[cell] = after = own if isinstance(effect, AtomicStore) else self._union(before, own)
            states[row] = before, after
        return states

    def see(self, positions: Array, carried: Array) -> None:
        self._seen[positions] = self._unions(self._seen[positions], carried)

    def covers(self, known: Array, epochs: Array) -> Array:
        """For each epoch, whether it happens before a release in the set beside it."""
        found = np.zeros(len(epochs), bool)
        order = np.argsort(known, kind="stable")
        for rows in np.split(order, np.flatnonzero(np.diff(known[order])) + 1):
            if len(rows) and (node := int(known[rows[0]])):
                for reach, (teams, times) in zip(self._events.reaches, self._covered(node), strict=True):
                    theirs = epochs[rows] // reach
                    at = np.maximum(np.searchsorted(teams, theirs, side="right") - 1, 0)
                    found[rows] |= (teams[at] == theirs) & (time_of(epochs[rows]) <= times[at])
        return found

    def _listed(self, node: int) -> list[tuple[Array, Array]]:
        """For units, planes and cubes: each of them that is covered and up to when, sorted by both."""
        reached, pending = {node}, [node]
        while pending:
            fresh = set(self._parts[pending.pop()]) - reached
            reached |= fresh
            pending += fresh
        horizons = np.array([self._releases[each] for each in reached if each in self._releases]).T
        listed = []
        for reach, epochs in zip(self._events.reaches, horizons, strict=True):
            order = np.lexsort((time_of(epochs), epochs // reach))
            listed.append((epochs[order] // reach, time_of(epochs[order])))
        return listed

    def _union(self, a: int, b: int) -> int:
        if a == b or not (a and b):
            return a or b
        self._parts.append((a, b))
        return len(self._parts) - 1

    def _unions(self, a: Array, b: Array) -> Array:
        unions = np.maximum(a, b)
        for row in np.flatnonzero((a != b) & (a != _NOTHING) & (b != _NOTHING)):
            unions[row] = self._union(int(a[row]), int(b[row]))
        return np.asarray(unions)


class FullShadow:
    """Shadow memory for a tensor in a launch with fences, which can order any of the earlier cubes and not the others.

    No two accesses then stand for the rest, so it keeps them all, until a write that follows them takes their place.
    """

    def __init__(self, size: int) -> None:
        self._written = np.zeros(size, np.int64)
        self._is_touched: dict[Use, Array] = {}
        self._logs: dict[Use, list[Array]] = {}  # each array has a row of cells and one of epochs

    def add(self, cells: Array, use: Use, event: MemoryEvent) -> Race | None:
        """Records the event, unless it races with an earlier one or with itself."""
        if race := first_race(cells, event, event.distances(self._written.take(cells)), Use.WRITE):
            return race
        for other, is_touched in self._is_touched.items():
            if use.conflicts_with(other) and is_touched[cells].any() and (race := self._race(cells, use, event, other)):
                return race
        if use is Use.WRITE:
            self._written[cells] = event.epochs
            return first_race(cells, event, self._written.take(cells) ^ event.epochs, use)
        if use not in self._logs:
            self._logs[use], self._is_touched[use] = [], np.zeros(len(self._written), bool)
        self._logs[use].append(np.stack([cells, event.epochs]))
        self._is_touched[use][cells] = True
        return None

    def _race(self, cells: Array, use: Use, event: MemoryEvent, other: Use) -> Race | None:
        log = np.concatenate(self._logs[other], axis=1)
        is_here = np.isin(log[0], cells)
        self._logs[other] = [log[:, ~is_here] if use is Use.WRITE else log]
        self._is_touched[other][cells] &= use is not Use.WRITE
        # Each row of the event is paired with each earlier access to its cell.
        places, epochs = log[:, is_here][:, np.argsort(log[0, is_here])]
        first, last = (np.searchsorted(places, cells, side) for side in ("left", "right"))
        rows = np.repeat(np.arange(len(cells)), last - first)
        earlier = epochs[np.arange(len(rows)) + (last - np.cumsum(last - first))[rows]]
        pairs = event.of(rows)
        return first_race(cells[rows], pairs, pairs.distances(earlier), other)
