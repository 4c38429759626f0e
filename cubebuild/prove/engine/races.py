"""The questions whose answer must be no for there to be no race, and no barrier that only some units reach."""

import itertools
import math
from collections.abc import Iterator

from cubebuild.prove.engine.digits import consequences, intervals_on
from cubebuild.prove.engine.ordering import Ordering, common_loops
from cubebuild.prove.engine.pairs import Pairs
from cubebuild.prove.engine.reasoner import Question, Reasoner, Standpoint
from cubebuild.prove.engine.solver import Answer, Effort
from cubebuild.prove.engine.terms import FALSE, ONE, TRUE, Condition, Substitution, Varies, atom
from cubebuild.prove.engine.trace import Meeting, Point, Touch
from cubebuild.support.grouping import grouped
from cubebuild.symbolic.polynomial import Poly


class TwoUnits:
    def __init__(self, reasoner: Reasoner) -> None:
        self._reasoner, launch, trace = reasoner, reasoner.launch, reasoner.trace
        self._indices: dict[int, dict[tuple[Poly, ...], tuple[Poly, ...]]] = {}
        self._launch, self._terms, self._trace = launch, launch.terms, trace
        self._pairs, self._ordering = Pairs(launch), Ordering(launch.terms, trace)
        self._synchronised = {loop for each in trace.synchronisations for loop in each.point.loops}
        self._synchronised |= {loop for each in trace.touches if each.awaits for loop in each.point.loops}

    def divergence(self, meeting: Meeting) -> Question | None:
        terms, point = self._terms, meeting.point
        if self._launch.grid.units == 1 or (meeting.scope is Varies.PLANE and self._launch.plane_dim == 1):
            return None
        other = self._pairs.other(meeting.scope, point.loops)
        arrives = (other(each) for each in point.path if other(each) not in point.path)
        agrees = terms.all(*arrives, *(terms.same(each, other(each)) for each in meeting.operands))
        units = Standpoint(point), Standpoint(point._replace(path=()), other)
        return None if agrees == TRUE else Question(units, (-agrees, self._pairs.share(other, meeting.scope)))

    def conflicts(self) -> Iterator[tuple[Touch, Touch]]:
        for touches in grouped(self._trace.touches, lambda each: each.array).values():
            for a, b in itertools.combinations_with_replacement(touches, 2):
                if (a.writes or b.writes) and not (a.is_atomic and b.is_atomic):
                    yield a, b

    def races(self, a: Touch, b: Touch) -> Iterator[Question]:
        """`a` does not come after `b` in the body."""
        if not a.is_shared:
            other = self._pairs.other(Varies.LAUNCH)
            yield from self._meeting(a, b, other, -self._pairs.share(other, Varies.CUBE))
        loops = tuple(each for each in common_loops(a.point.loops, b.point.loops) if each in self._synchronised)
        cases: list[tuple[Touch, Touch, tuple[int, ...], int | None]] = [(a, b, loops, None)]
        for depth, loop in enumerate(loops):
            cases += [(a, b, loops[:depth], loop), (b, a, loops[:depth], loop)][: 1 + (a is not b)]
        for earlier, later, together, ahead in cases:
            other = self._pairs.other(Varies.CUBE, together, ahead)
            is_in_flight = earlier.awaits and (ahead or a is not b)
            differ = TRUE if is_in_flight else -self._pairs.share(other, Varies.UNIT)
            if differ != FALSE:
                ordered = self._ordering.separates(earlier, later.point, other, self._pairs.share(other, Varies.PLANE))
                exempt = FALSE if is_in_flight else self._dealt_alike(earlier, later, other)
                yield from self._meeting(earlier, later, other, differ, -ordered, -exempt)

    def unfinished(self, copy: Touch) -> Question:
        """Can the cube end while this copy is under way?"""
        end, same = Point(1 << 62, (), ()), Substitution(self._terms, lambda _: None)
        return Question((Standpoint(copy.point),), (-self._ordering.separates(copy, end, same, TRUE),))

    def _meeting(self, a: Touch, b: Touch, other: Substitution, *conditions: Condition) -> Iterator[Question]:
        terms = self._terms
        if FALSE in conditions:
            return
        ours, theirs = a.indices, b.indices
        if ours is None or theirs is None or len(ours) == 1:
            first, second = self._delinearised(a), self._delinearised(b)
            *_, (ours, theirs) = ((first[lengths], second[lengths]) for lengths in first if lengths in second)
        here, there = self._inside(a), self._inside(b)
        if (intervals := intervals_on(terms, (*here.path, *map(other, there.path)))) is not None:
            gaps = [x - other(y) for x, y in zip(ours, theirs, strict=True)]
            same_cell = terms.all(*(terms.equal(each, 0) for each in gaps), *consequences(terms, gaps, intervals))
            yield Question((Standpoint(here), Standpoint(there, other)), (same_cell, *conditions))

    def _inside(self, touch: Touch) -> Point:
        """An access that is out of bounds is a fault of another kind."""
        return touch.point._replace(path=(*touch.point.path, *self._terms.conjuncts(touch.within)))

    def _delinearised(self, touch: Touch) -> dict[tuple[Poly, ...], tuple[Poly, ...]]:
        """Its cell, and then that with one length after another split off, by the lengths. Shorter splits come first.

        Two cells are equal exactly if these indices are, which takes no products to say. An axis is taken together
        with the next where the index may run past its end.
        """
        if (found := self._indices.get(touch.point.position)) is None:
            lengths, indices, extent = tuple[Poly, ...](), (touch.cell, *tuple[Poly, ...]()), ONE
            found = self._indices[touch.point.position] = {lengths: indices}
            for length in self._axes_of(touch)[:0:-1]:
                if (extent := extent * length).constant is None:
                    rest, index = indices[0].divided(extent)
                    fits = self._terms.between(0, index, extent - 1)
                    if self._reasoner.holds(self._inside(touch), fits, Effort.LEMMAS) is Answer.IMPOSSIBLE:
                        lengths, indices, extent = (*lengths, extent), (rest, index, *indices[1:]), ONE
                        found[lengths] = indices
        return found

    def _axes_of(self, touch: Touch) -> tuple[Poly, ...]:
        """A flat temporary most likely has those of a tensor of its size, and a multiple of a size is two axes."""
        alike = (each for each in self._launch.shapes.values() if (math.prod(each, start=ONE),) == touch.shape)
        axes: list[Poly] = []
        for length in max(alike, key=len, default=touch.shape):
            match [*length.terms.items()]:
                case [((*outer, last), factor)]:
                    axes += (*map(atom, outer), atom(last) * factor)
                case _:
                    axes.append(length)
        return tuple(axes)

    def _dealt_alike(self, a: Touch, b: Touch, other: Substitution) -> Condition:
        """Whether one team deals out both tiles in the same way, so that only one of its units has this cell."""
        if a.deal is None or b.deal is None or a.deal[:2] != b.deal[:2]:
            return FALSE
        places = (self._terms.equal(x, other(y)) for x, y in zip(a.deal[2], b.deal[2], strict=True))
        return self._terms.all(self._pairs.share(other, a.deal[0]), *places)
