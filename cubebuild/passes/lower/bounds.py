"""Flattens every access to one offset and, with `bounds: checked`, guards each subscript that may be out of range.

Each end of each axis is checked only if range analysis cannot prove it. With `x: f32[m, n]`, in `for j in range(n)`
of a launch with `m` cubes:

    x[CUBE_POS, j]        x[CUBE_POS * n + j]
    x[CUBE_POS, j + 1]    x[CUBE_POS * n + (j + 1)] if j + 1 < n else 0
    x[k, j]               x[k * n + j] if u32(k) < u32(m) else 0      (one unsigned test covers both ends)

Axes are checked one by one, and not the offset, so a wild index never takes part in arithmetic that could overflow.
An index into a shared or private array is clamped for a read, which needs no branch.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import reduce

from cubebuild.ir import build, walk
from cubebuild.ir.constants import constant
from cubebuild.ir.effects import Effect
from cubebuild.ir.nodes import Access, Apply, Assign, Call, Declare, Expr, If, Load, Statement, Store, Subscript
from cubebuild.ir.tiles import Tile
from cubebuild.ir.types import I32, Element, Type, carrier_of, integer
from cubebuild.passes.analysis.integers import IntegerFacts
from cubebuild.passes.analysis.ranges import RangeRewriter, Ranges
from cubebuild.passes.lower.swizzled_offsets import swizzle_of, swizzled_offset
from cubebuild.passes.opt.simplify import reassociated


class CheckBounds(RangeRewriter):
    def __init__(self, ids: Iterator[int], ranges: Ranges, index: Element, checked: bool, safe_reads: bool) -> None:
        super().__init__(ids, ranges)
        self.index = index
        self.checked = checked
        self.safe_reads = safe_reads

    def load(self, expr: Load) -> Expr:
        array = expr.access.array
        if not array.has_length and not _is_run(expr.access, expr.type):
            return Load(self._flatten(expr.access, clamp=True), expr.type)
        if array.has_length and self.safe_reads:
            return Load(self._flatten(expr.access), expr.type)
        access, guard = self._guarded(expr.access, expr.type)
        return build.choose(guard, Load(access, expr.type), build.literal(0, expr.type))

    def apply(self, expr: Apply) -> Expr:
        if expr.op != "lane":
            return super().apply(expr)
        line, lane = expr.args
        return build.lane(self.expr(line), self._lane_within(lane, line.type), expr.span)

    def statement(self, statement: Statement) -> None:
        match statement:
            case Store(access, value):
                place, guard = self._guarded(access, value.type)
                inside = self.known if build.number(guard) else self._within(access, value.type)
                with self.capture() as body, self.knowing(inside):
                    self.emit(Store(place, self.expr(value), statement.span))
                self.ranges.extend(body, inside)
                self.branch(If(guard, tuple(body)))
            case Effect(places=[access], result=result) if not isinstance(access, Tile):
                place, guard = self._guarded(access, Type(access.array.element))
                effect = statement.rewritten(lambda _: place, self.expr)
                if result and build.number(guard) is not True:
                    earlier = self.temporary(result.name, result.type)
                    self.emit(Declare(earlier, build.literal(0, result.type)))
                    self.branch(If(guard, (replace(effect, result=earlier),)))
                    self.emit(Declare(result, earlier) if result.is_immutable else Assign(result, earlier))
                else:
                    self.branch(If(guard, (effect,)))
            case Assign(variable, value, lane) if lane is not None:
                position, guard = self._check(lane, constant(variable.line_size, I32), "lane")
                self.branch(If(guard, (Assign(variable, self.expr(value), build.cast(position, I32), statement.span),)))
            case _:
                super().statement(statement)

    def _within(self, access: Access, type: Type) -> IntegerFacts:
        """The facts under the guard of a store."""
        known = self.known.fork()
        for each in self._subscripts(access, type):
            known.prover.assume(position := known.value(each.index))
            known.prover.assume(known.value(each.extent) - position - 1)
        return known

    def _subscripts(self, access: Access, type: Type) -> list[Subscript]:
        """A line that runs along scalars has fewer places at which it can start."""
        *leading, last = access.subscripts or (self._origin(),)
        if _is_run(access, type):
            last = replace(last, extent=build.minus(last.extent, constant(type.lanes - 1, self.index)))
        return [*leading, last]

    def _guarded(self, access: Access, type: Type) -> tuple[Access, Expr]:
        """The flat access, and the condition under which it may be made."""
        subscripts = self._subscripts(access, type)
        checks = [self._check(each.index, each.extent, access.array.name) for each in subscripts]
        positions = [position for position, _ in checks]
        lane = None
        if access.lane is not None:
            checks.append(self._check(access.lane, constant(access.array.line_size, I32), "lane"))
            lane = build.cast(checks[-1][0], I32)
        guard = reduce(lambda a, b: build.logical("and", a, b), (guard for _, guard in checks))
        return self._placed(access, positions, subscripts, lane), guard

    def _flatten(self, access: Access, clamp: bool = False) -> Access:
        subscripts = list(access.subscripts or (self._origin(),))
        positions = [self._clamped(each, access) if clamp else self.expr(each.index) for each in subscripts]
        if access.array.kind.leaf:
            lane = access.lane and self._lane_within(access.lane, access.array.type)
            return self._placed(access, positions, subscripts, lane)
        offset = self._offset(access, positions, subscripts)
        if clamp and not all(build.number(each.extent) for each in subscripts):  # a slice: only its offset has a limit
            offset = _at_most(offset, access.array.length - 1) if self._any_unproven(subscripts) else offset
        return flat_access(access, offset, access.lane and self._lane_within(access.lane, access.array.type))

    def _clamped(self, subscript: Subscript, access: Access) -> Expr:
        position, extent = self.expr(subscript.index), int(build.number(subscript.extent) or 0)
        return _at_most(position, extent - 1) if extent and self._any_unproven([subscript]) else position

    def _any_unproven(self, subscripts: list[Subscript]) -> bool:
        return not all(all(self._proven(each.index, each.extent)) for each in subscripts)

    def _lane_within(self, lane: Expr, type: Type) -> Expr:
        position = build.cast(self.expr(lane), I32)
        if all(self._proven(lane, constant(type.lanes, I32))):
            return position
        if type.lanes.bit_count() == 1:
            return build.apply("bit_and", position, type.lanes - 1)
        return build.apply("clamp", position, 0, type.lanes - 1)

    def _proven(self, index: Expr, extent: Expr) -> tuple[bool, bool]:
        """Whether the index needs no check from below, and from above. A compiler may refuse a constant one."""
        if not self.checked and (build.number(index) is None or build.number(extent) is None):
            return True, True
        position = self.known.value(index)
        return self.known.at_least(position, 0), self.known.at_least(extent, position + 1)

    def _check(self, index: Expr, extent: Expr, name: str) -> tuple[Expr, Expr]:
        """The rewritten index, and the condition that it is in range."""
        above, below = self._proven(index, extent)
        position = self.expr(index)
        if above and below:
            return position, build.TRUE
        if any(isinstance(part, Load | Call) for part in walk.subexpressions(position)):
            position = self.let(f"{name}_index", position)
        limit, is_natural = self.expr(extent), self.known.at_least(extent, 0)
        bits = max(carrier_of(position.type.element).bits, limit.type.element.bits)
        if below:
            return position, build.apply("ge", position, 0)
        if above and position.type == limit.type:
            return position, build.apply("lt", position, limit)
        limit = limit if is_natural else build.apply("max", limit, 0)
        return position, build.apply("lt", build.cast(position, integer(bits)), build.cast(limit, integer(bits)))

    def _placed(self, access: Access, positions: list[Expr], subscripts: list[Subscript], lane: Expr | None) -> Access:
        if (leaf := access.array.kind.leaf) is None:
            return flat_access(access, self._offset(access, positions, subscripts), lane)
        flat = []
        for depth in range(len(leaf.path) + 1):
            own = [(p, s) for p, s in zip(positions, subscripts, strict=True) if s.depth == depth]
            offset = self._offset(access, [p for p, _ in own], [s for _, s in own]) if own else constant(0, self.index)
            # Later passes may make several accesses of this one, and take care of its last offset alone.
            if depth < len(leaf.path) and any(isinstance(part, Load | Call) for part in walk.subexpressions(offset)):
                offset = self.let(f"{access.array.name}_index", offset)
            flat.append(flat_subscript(offset, depth))
        return replace(access, subscripts=tuple(flat), lane=lane)

    def _offset(self, access: Access, positions: list[Expr], subscripts: list[Subscript]) -> Expr:
        terms = [(build.cast(p, self.index), self.expr(s.stride)) for p, s in zip(positions, subscripts, strict=True)]
        if swizzle := swizzle_of(access.array):
            return swizzled_offset(swizzle, terms, self.known)
        return reduce(build.plus, (reassociated(build.times(*term)) for term in terms))

    def _origin(self) -> Subscript:
        return Subscript(constant(0, self.index), constant(1, self.index), constant(1, self.index))


def flat_access(access: Access, offset: Expr, lane: Expr | None = None) -> Access:
    """After this pass an access has one subscript, and only its index has a meaning.

    A leaf of a struct has one for the tensor and one for each field on the way. This changes the last.
    """
    outer = access.subscripts[:-1] if access.array.kind.leaf else ()
    return Access(access.array, (*outer, flat_subscript(offset, len(outer))), lane, access.span, access.streams)


def flat_subscript(offset: Expr, depth: int) -> Subscript:
    one = constant(1, offset.type.element)
    return Subscript(offset, one, one, depth)


def offset_of(access: Access) -> Expr:
    return access.subscripts[-1].index


def offsets_of(access: Access) -> list[Expr]:
    return [each.index for each in access.subscripts]


def with_offsets(access: Access, change: Callable[[Expr, int], Expr]) -> Access:
    """`change` is given each offset, and its depth."""
    changed = (flat_subscript(change(each.index, each.depth), each.depth) for each in access.subscripts)
    return replace(access, subscripts=tuple(changed))


def _is_run(access: Access, type: Type) -> bool:
    return type.line is not None and access.array.type.line is None


def _at_most(position: Expr, last: int) -> Expr:
    if position.type.element.is_signed:
        return build.apply("clamp", position, 0, min(last, position.type.element.max))
    return build.apply("min", position, min(last, position.type.element.max))
