"""Whether a barrier comes between two accesses.

A moment is a point with a trip for each loop round it, and moments are ordered as in lockstep. A barrier orders two
accesses if it runs at some moment between theirs. Only a few moments are tried: the first chances after the earlier
access, and the later one's own trips. To miss one can lose a proof, but never makes one.
"""

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from cubebuild.prove.engine.terms import FALSE, TRUE, ZERO, Condition, Substitution, Term, Terms, Varies, atom
from cubebuild.prove.engine.trace import Point, Synchronisation, Touch, Trace
from cubebuild.symbolic.polynomial import Poly


class Moment(NamedTuple):
    position: int
    loops: tuple[int, ...]
    trips: tuple[Poly, ...]


def common_loops(a: tuple[int, ...], b: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(each for each, other in zip(a, b, strict=False) if each == other)


class Ordering:
    def __init__(self, terms: Terms, trace: Trace) -> None:
        self._terms, self._trace = terms, trace
        self._shifted = cache(self._shift)
        self._chances = cache(lambda point, reach: list(self._chances_after(point, reach)))
        waits = (each.barrier[0] for each in trace.synchronisations if each.barrier)
        self._stages = max((getattr(each, "shape", (1,))[0] for each in waits), default=1)

    def separates(self, earlier: Touch, later: Point, other: Substitution, in_one_plane: Condition) -> Condition:
        """Whether what the first unit did has ended before the other gets to `later`."""
        terms, found = self._terms, list[Condition]()
        before, after = _moment(earlier.point), _moment(later, other)
        known = {*earlier.point.path, *map(other, later.path)}
        chances = self._chances(earlier.point, self._stages if earlier.awaits else 1)
        own = (
            (each, other)
            for each in self._trace.synchronisations
            if each.point.loops == later.loops[: len(each.point.loops)]
        )
        for barrier, rename in (*chances, *own):
            if earlier.awaits and (barrier.barrier is None or barrier.barrier[0] != earlier.awaits[0]):
                continue
            end = _moment(barrier.point, rename)
            if (follows := self._precedes(before, end._replace(position=barrier.start))) == FALSE:
                continue
            if (is_between := terms.all(follows, self._precedes(end, after))) == FALSE:
                continue
            parts = [is_between, *(each for each in map(rename, barrier.point.path) if each not in known)]
            if barrier.scope is Varies.PLANE:
                parts.append(in_one_plane)
            if earlier.awaits and barrier.barrier:
                parts.append(terms.equal(earlier.awaits[1], rename(barrier.barrier[1])))
            if (happens := terms.all(*parts)) == TRUE:
                return TRUE
            found.append(happens)
        return terms.any(*found)

    def _precedes(self, a: Moment, b: Moment) -> Condition:
        found = TRUE if a.position < b.position else FALSE
        for depth in reversed(range(len(common_loops(a.loops, b.loops)))):
            ours, theirs = a.trips[depth], b.trips[depth]
            found = self._terms.any(
                self._terms.less(ours, theirs), self._terms.all(self._terms.at_most(ours, theirs), found)
            )
        return found

    def _chances_after(self, point: Point, reach: int) -> Iterator[tuple[Synchronisation, Substitution]]:
        """Each barrier on this trip and on the next `reach`, and on the first `reach` of a loop that comes later."""
        for barrier in self._trace.synchronisations:
            loops = barrier.point.loops
            common = len(common_loops(point.loops, loops))
            starts = [(common, 0)] * (barrier.start > point.position)
            starts += [(depth, ahead) for depth in range(common) for ahead in range(1, reach + 1)]
            for depth, ahead in starts:
                first = [atom(loops[depth]) + ahead] if ahead else []
                for trip in range(reach if len(loops) > depth + len(first) else 1):
                    trips = (*first, Poly.of(trip), *[ZERO] * len(loops))
                    yield barrier, self._shifted(tuple(zip(loops[depth:], trips, strict=False)))

    def _shift(self, trips: tuple[tuple[int, Poly], ...]) -> Substitution:
        """The same unit on other trips, of which nothing is known but that the first starts as the loop was entered."""
        terms, moved = self._terms, dict(trips)

        def rule(unknown: int) -> Term | None:
            loops = terms.nodes[unknown].args
            if unknown in moved or moved.keys().isdisjoint(loops):
                return moved.get(unknown)
            if unknown in self._trace.at_entry and moved.get(loops[-1]) == ZERO:
                first: Term = shift(self._trace.at_entry[unknown])
                return first
            return terms.another(unknown)

        shift = Substitution(terms, rule)
        return shift


def _moment(point: Point, rename: Substitution | None = None) -> Moment:
    trips = map(atom, point.loops)
    return Moment(point.position, point.loops, tuple(map(rename, trips) if rename else trips))
