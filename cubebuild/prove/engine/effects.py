"""Barriers, atomics, and what a plane or a cube does together."""

from abc import ABC
from collections.abc import Iterator, Sequence
from typing import NamedTuple, assert_never, cast

from cubebuild.ir import effects, walk
from cubebuild.ir.nodes import Access, Barrier, Expr, Load
from cubebuild.ir.tiles import Tile, coordinates
from cubebuild.ir.variables import Role, Variable
from cubebuild.prove.doubts import Property
from cubebuild.prove.engine.expressions import DATA
from cubebuild.prove.engine.memory import OWN, Memory
from cubebuild.prove.engine.terms import FALSE, Traits, Varies
from cubebuild.prove.engine.trace import Point, Synchronisation, Trace
from cubebuild.prove.engine.values import Opaque, Value, lanes_of
from cubebuild.support.diagnostics import Span
from cubebuild.symbolic.polynomial import Poly

_SCOPES = {"cube": Varies.CUBE, "plane": Varies.PLANE}
UNPAIRED = "an `arrive` and its `wait` are not in one block, so they cannot be paired"


class Arrival(NamedTuple):
    point: Point
    span: Span


class Effects(Memory, ABC):
    arrivals: dict[tuple[object, Poly], Arrival]  # those that no `wait` has followed yet

    def barrier(self, barrier: Barrier) -> None:
        self.meet(_SCOPES[barrier.scope], "barrier", barrier.span)
        self._synchronise(_SCOPES[barrier.scope])

    def perform(self, effect: effects.AnyEffect) -> Value | None:
        """Gives its result, where more is known of that than its type."""
        if isinstance(effect, effects.Prefetch):  # which is never out of bounds, as it reads nothing
            return None
        if isinstance(effect, effects.Fence):  # what it orders is not followed, so those accesses stay in doubt
            return None
        if isinstance(effect, effects.Atomic):
            type = effect.place.array.type.scalar
            place = self.locate(effect.place, type)
            for each in effect.args:
                self.evaluate(each)
            self.touch(place, type, writes=bool(effect.writes), is_atomic=True)
        elif isinstance(effect, effects.PlaneOp):
            return self._across_plane(effect)
        elif isinstance(effect, effects.MatrixOp):
            self._on_fragments(effect)
        elif isinstance(effect, effects.CopyOp):
            self._copy(effect)
        elif isinstance(effect, effects.TargetOp):
            raise AssertionError(f"only a pass makes `{effect.op}`")
        else:
            assert_never(effect)
        return None

    def _synchronise(self, scope: Varies) -> None:
        point = self.point()
        self.trace.synchronisations.append(Synchronisation(scope, point, point.position))

    def _across_plane(self, effect: effects.PlaneOp) -> Value | None:
        launch, operands = self.launch, [*map(self.evaluate, effect.args)]
        agreed = lanes_of(operands[1]) if effect.op == "plane_broadcast" else ()
        self.meet(Varies.PLANE, f"`{effect.op}`", effect.span, agreed)
        if isinstance(effect, effects.PlaneElect):
            # Which unit that is, each device decides for itself.
            plane = launch.builtin("PLANE_POS")
            elected = self.terms.read("elected", plane, (0, launch.plane_dim - 1), Traits(Varies.PLANE))
            return self.terms.equal(launch.builtin("UNIT_POS_PLANE"), elected)
        is_agreed = isinstance(effect, effects.PlaneReduce | effects.PlaneBallot) or effect.op == "plane_broadcast"
        if effect.result is None or not is_agreed:
            return None
        return self.unknown(effect.result.type, Traits(Varies.PLANE) | DATA)

    def _on_fragments(self, effect: effects.MatrixOp) -> None:
        fragments = [cast(Tile, each) for each in effect.places if each.array.role is Role.MATRIX]
        for each in fragments:
            self._tile(effect, each, ())
        match effect:
            case effects.MatrixLoad(fragment, memory) | effects.MatrixStore(memory, fragment):
                # One fragment's loads and stores go through the same units, so it can update memory in place.
                self._tile(effect, memory, fragment.shape, deal=fragment.array.kind)
            case effects.MatrixFill(_, value):
                self._agree_on(effect, [self.evaluate(value)])
            case effects.MatrixMap(target, value):
                for axis, length in zip(coordinates(self.launch.signature.index_type), target.shape, strict=True):
                    self.locals[axis.kind] = self.terms.unknown((0, length - 1), OWN, self.loops)
                self.evaluate(value)
                trace, self.trace = self.trace, Trace()  # a condition in the value may guard a part's faults
                parts = [*map(self.evaluate, _taken_from_the_unit(value))]
                self.trace = trace
                self._agree_on(effect, parts)

    def _agree_on(self, effect: effects.Effect, values: list[Value]) -> None:
        floats = (self.terms.maybe(each.traits, self.loops) for each in values if isinstance(each, Opaque))
        operands = (*floats, *(lane for each in values for lane in lanes_of(each)))
        self.meet(_SCOPES[effect.scope], f"`{effect.op}`", effect.span, operands)

    def _copy(self, effect: effects.CopyOp) -> None:
        corner = [*map(self.number, effect.args)]
        match effect:
            case effects.Arrive(barrier):
                self.arrivals[self._open(effect, barrier)] = Arrival(self.point(), effect.span)
            case effects.Wait(barrier):
                which, point = self._which(effect, barrier), self.point()
                arrival = self.arrivals.pop(which, None)
                if arrival and (arrival.point.path, arrival.point.loops) == (point.path, point.loops):
                    start = arrival.point.position
                    self.trace.synchronisations.append(Synchronisation(Varies.CUBE, point, start, which))
                else:
                    self.require(Property.BARRIERS, FALSE, effect.span, UNPAIRED)
            case effects.TileStore(target, tile):
                self._synchronise(Varies.CUBE)
                self._tile(effect, tile, tile.shape, deal="copy")
                self._tile(effect, target, tile.shape, corner, deal="copy")
                self._synchronise(Varies.CUBE)
            case effects.CopyAsync(tile, source, barrier) | effects.TileLoad(tile, source, barrier):
                which = self._open(effect, barrier)
                self._tile(effect, source, tile.shape, corner, deal="copy", awaits=which)
                self._tile(effect, tile, tile.shape, deal="copy", awaits=which)
            case _:
                assert_never(effect)

    def end_trip(self) -> None:
        """The next trip of the innermost loop would not know of an arrival that this one leaves."""
        for point, span in self.arrivals.values():
            if point.loops[: len(self.loops)] == self.loops:
                with self.where(self.terms.all(*point.path)):
                    self.require(Property.BARRIERS, FALSE, span, UNPAIRED)

    def _open(self, effect: effects.Effect, barrier: Tile) -> tuple[object, Poly]:
        """Which barrier it is. It must not lie between an `arrive` and its `wait`."""
        array, index = which = self._which(effect, barrier)
        is_other = self.terms.all(*(-self.terms.equal(index, at) for each, at in self.arrivals if each == array))
        self.require(Property.BARRIERS, is_other, effect.span, "its barrier may have been arrived at")
        return which

    def _which(self, effect: effects.Effect, barrier: Tile) -> tuple[object, Poly]:
        return barrier.array.kind, self._tile(effect, barrier, ())

    def _tile(
        self,
        effect: effects.Effect,
        tile: Access,
        shape: Sequence[int],
        corner: Sequence[Poly] = (),
        deal: object = None,
        awaits: tuple[object, Poly] | None = None,
    ) -> Poly:
        scope = _SCOPES[effect.scope]
        place, position, agreed = self.locate_tile(tile, shape, corner)
        self.meet(scope, f"`{effect.op}`", effect.span, tuple(agreed))
        if deal is not None:
            writes = any(each is tile for each in effect.writes)
            dealt = scope, (deal, *shape), tuple(position)
            self.touch(place._replace(span=effect.span), tile.array.type, writes=writes, deal=dealt, awaits=awaits)
        return place.offset


def _taken_from_the_unit(value: Expr) -> Iterator[Expr]:
    """The largest parts of an element's value that depend on neither memory nor its place in the fragment."""
    variables = (each for each in walk.subexpressions(value) if isinstance(each, Variable))
    if not any(each.is_array or each.role is Role.COORDINATE for each in variables):
        yield value
    elif not isinstance(value, Variable):
        for part in walk.access_parts(value.access) if isinstance(value, Load) else value.args:
            yield from _taken_from_the_unit(part)
