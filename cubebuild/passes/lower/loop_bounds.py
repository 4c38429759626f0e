"""Checks an inner loop's subscripts once, before it, where they are linear in its counter.

    for j in range(count):              x_first = base
        total += x[base + j]            if x_first >= 0 and i64(x_first) + i64(count) - 1 < i64(n):
                                            for j in range(count): total += x[x_first + j]
                                        else:
                                            ...     # the loop with its checks

Nothing here relies on the body's own arithmetic staying in range. The first index and the slope are worked out with
wrapping, the last index from those in 64 bits, and the fast loop indexes by those very values. If both ends lie on the
axis, so does each index between, and none overflows.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import count
from typing import NamedTuple

from cubebuild.ir import build, walk
from cubebuild.ir.constants import constant
from cubebuild.ir.effects import Effect
from cubebuild.ir.identities import without_identity
from cubebuild.ir.nodes import (
    Access,
    Apply,
    Assign,
    Barrier,
    Block,
    Comment,
    Declare,
    Expr,
    Function,
    If,
    Range,
    Statement,
    Subscript,
    While,
)
from cubebuild.ir.rewrite import fresh_locals, substitute, substitute_in
from cubebuild.ir.types import I32, I64, U32, Element, Type
from cubebuild.ir.variables import Kind, Role, Variable
from cubebuild.passes.analysis.integers import IntegerFacts
from cubebuild.passes.analysis.ranges import Ranges
from cubebuild.passes.lower.bounds import CheckBounds

_INT, _ZERO, _ONE = Type(I32), constant(0, I32), constant(1, I32)
_RING = ("add", "sub", "mul", "neg")
_FEWEST_TRIPS = 5  # a loop that is known to be shorter has fewer checks than the test would
_MOST_STATEMENTS = 200  # in a loop that is written twice
_MOST_NODES = 60  # in an index, with the loop's own locals written out


class HoistBounds(CheckBounds):
    """With `rewrites` false, it only finds out whether it would change anything."""

    def __init__(self, ids: Iterator[int], ranges: Ranges, index: Element, safe_reads: bool, rewrites: bool) -> None:
        super().__init__(ids, ranges, index, True, safe_reads)
        self.rewrites, self.has_found = rewrites, False
        self._loop: _Loop | None = None

    def statement(self, statement: Statement) -> None:
        if self._loop or not (isinstance(statement, Range) and _is_a_candidate(statement, self.known)):
            super().statement(statement)
            return
        loop = self._loop = _Loop(statement, self.known, self.ids if self.rewrites else count())
        with self.capture() as rewritten:
            super().statement(statement)
        self._loop, self.has_found = None, self.has_found or bool(loop.reaches)
        if not (self.rewrites and loop.reaches):
            self.emit(*rewritten)
            return
        with self.capture() as checked:
            super().statement(statement)  # which finds no candidate, since this loop is the innermost
        *before, copy = rewritten
        assert isinstance(copy, Range)
        start, stop, step = loop.bounds()  # the very ones that are tested
        fast: Block = (*before, replace(copy, start=start, stop=stop, step=step))
        fast = substitute(fast, fresh_locals(fast, self.ids))
        self.emit(Comment("Indices that are in range at both ends of the loop need no check within it."))
        test = loop.test()
        self.emit(*loop.declarations, If(test, fast, tuple(checked), statement.span))

    def function(self, function: Function) -> Function:
        """It is rewritten once for all its callers, so the loop round this call is nothing to it."""
        outer, self._loop = self._loop, None
        rewritten = super().function(function)
        self._loop = outer
        return rewritten

    def _check(self, index: Expr, extent: Expr, name: str) -> tuple[Expr, Expr]:
        position = self._hoisted(index, extent, name)
        return super()._check(index, extent, name) if position is None else (position, build.TRUE)

    def _clamped(self, subscript: Subscript, access: Access) -> Expr:
        is_clamped = bool(build.number(subscript.extent))
        position = self._hoisted(subscript.index, subscript.extent, access.array.name) if is_clamped else None
        return super()._clamped(subscript, access) if position is None else position

    def _hoisted(self, index: Expr, extent: Expr, name: str) -> Expr | None:
        if self._loop is None or all(self._proven(index, extent)):
            return None
        position = self._loop.position(index, extent, name)
        return position if self.rewrites else None


def _is_a_candidate(loop: Range, known: IntegerFacts) -> bool:
    inside = list(walk.statements(loop.body))
    return (
        loop.counter.type == _INT
        and len(inside) <= _MOST_STATEMENTS
        and not _is_short(loop)
        and not any(isinstance(s, While | Barrier) or (isinstance(s, Range) and not _is_short(s)) for s in inside)
        and not any(isinstance(each, Effect) and each.scope != "unit" for each in inside)
        and known.at_least(loop.step, 1)
    )


def _is_short(loop: Range) -> bool:
    start, stop, step = map(build.number, (loop.start, loop.stop, loop.step))
    return start is not None and stop is not None and bool(step) and (stop - start) / (step or 1) < _FEWEST_TRIPS


class _Reach(NamedTuple):
    """Indices along one axis that differ only by constants."""

    first: Expr
    slope: Expr
    extent: Expr


class _Loop:
    def __init__(self, loop: Range, known: IntegerFacts, ids: Iterator[int]) -> None:
        self.loop, self.known, self.ids = loop, known, ids
        inside = list(walk.statements(loop.body))
        self.changing = {loop.counter, *map(walk.written, inside), *(s.counter for s in inside if isinstance(s, Range))}
        self.values = {s.variable: s.value for s in inside if isinstance(s, Declare) and s.variable.is_immutable}
        self.values |= _set_afresh(loop.body)
        self.declarations: list[Declare] = []
        self.reaches: dict[_Reach, set[int]] = {}  # with the constants that are added
        self._names: dict[Expr, Expr] = {}

    def position(self, index: Expr, extent: Expr, name: str) -> Expr | None:
        """What to index by once `test` has passed, or None if this subscript must keep its check."""
        counter, (core, added) = self.loop.counter, _less_a_constant(self._written_out(index))
        start, limit = self._early(self.loop.start), self._early(self._written_out(extent))
        slope = self._slope(core) if core.type == _INT else None
        if start is None or limit is None or slope is None or None in map(self._early, self._bounds):
            return None
        if any(each in self.changing and each != counter for each in walk.subexpressions(core)):
            return None
        first, slope = self._early(substitute_in(core, {counter: self.loop.start})), self._early(slope)
        if first is None or slope is None:
            return None
        reach = _Reach(self._named(f"{name}_first", first), self._named(f"{name}_slope", slope), limit)
        self.reaches.setdefault(reach, set()).add(added)
        if core == counter or build.number(reach.slope) == 0:
            return _plus(counter if core == counter else reach.first, added)
        steps = build.times(build.minus(counter, self.bounds()[0]), reach.slope)
        return build.plus(_plus(reach.first, added), without_identity(steps))

    def bounds(self) -> list[Expr]:
        named = zip(("start", "stop", "step"), self._bounds, strict=True)
        return [self._named(name, self._early(each) or each) for name, each in named]

    def test(self) -> Expr:
        start, stop, step = self.bounds()
        # From the first counter to the last.
        span = _plus(build.minus(build.cast(stop, I64), build.cast(start, I64)), -1)
        if build.number(step) != 1:
            span = build.times(build.apply("floor_div", span, build.cast(step, I64)), build.cast(step, I64))
        # With no negative counter, a counter less the first cannot overflow.
        tests = [] if self.known.at_least(self.loop.start, 0) else [build.apply("ge", start, 0)]
        for reach, added in self.reaches.items():
            slope, ends = build.number(reach.slope), [reach.first]
            if slope != 0:
                distance = build.times(span, build.cast(reach.slope, I64))
                ends.append(build.plus(build.cast(reach.first, I64), distance))
            lowest, highest = (ends, ends) if slope is None else (ends[:1], ends[-1:])[:: -1 if slope < 0 else 1]
            tests += [build.apply("ge", each, -min(added)) for each in lowest]
            for each in highest:
                end = _plus(build.cast(each, I64), max(added)) if max(added) else each
                tests.append(build.apply("lt", end, build.cast(reach.extent, end.type.element)))
        return build.all_of(dict.fromkeys(tests))

    @property
    def _bounds(self) -> tuple[Expr, ...]:
        return self.loop.start, self.loop.stop, self.loop.step

    def _written_out(self, expr: Expr) -> Expr:
        """In terms of the counter and what lies outside the loop, as far as that stays small."""
        while len(parts := list(walk.subexpressions(expr))) <= _MOST_NODES:
            own = {each: value for each in parts if isinstance(each, Variable) and (value := self.values.get(each))}
            if not own:
                break
            expr = substitute_in(expr, own)
        return expr

    def _slope(self, expr: Expr) -> Expr | None:
        """How much it grows with the counter, if it is linear in that."""
        if expr == self.loop.counter:
            return _ONE
        if self.loop.counter not in walk.subexpressions(expr):
            return _ZERO
        if not (isinstance(expr, Apply) and expr.op in _RING):
            return None
        slopes = [slope for each in expr.args if (slope := self._slope(each)) is not None]
        if len(slopes) < len(expr.args):
            return None
        if expr.op != "mul":
            return without_identity(build.apply(expr.op, *slopes))
        fixed = [each for each in expr.args if self.loop.counter not in walk.subexpressions(each)]
        return build.times(fixed[0], slopes[expr.args[0] is fixed[0]]) if fixed else None

    def _early(self, expr: Expr) -> Expr | None:
        """The same value before the loop, in a form that cannot fault, if it is an i32 that the loop leaves alone."""
        if expr.type != _INT:
            return None
        if isinstance(expr, Variable):
            return None if expr in self.changing else expr
        if not isinstance(expr, Apply):
            return None
        divides = expr.op in ("floor_div", "mod") and (build.number(expr.args[1]) or 0) > 0
        args = [early for each in expr.args if (early := self._early(each)) is not None]
        if len(args) < len(expr.args) or not (expr.op in (*_RING, "min", "max") or divides):
            return None
        is_exact = tuple(args) == expr.args and self.known.fits(self.known.unwrapped(expr), I32)
        if expr.op in _RING and not is_exact:
            return build.cast(build.apply(expr.op, *(build.cast(each, U32) for each in args)), I32)
        return build.apply(expr.op, *args)

    def _named(self, name: str, value: Expr) -> Expr:
        if value not in self._names:
            self._names[value] = value
            if not isinstance(value, Variable):
                local = Variable(Kind(Role.IMMUTABLE, name, next(self.ids), temporary=True), value.type)
                self.declarations.append(Declare(local, value))
                self._names[value] = local
        return self._names[value]


def _set_afresh(body: Block) -> dict[Variable, Expr]:
    """The mutable locals that each trip sets once, before it reads them, such as a name that a later loop reuses."""
    writes, read, values = Counter(map(walk.written, walk.statements(body))), set[Expr](), {}
    for statement in body:
        match statement:
            case Assign(variable, value, None) if writes[variable] == 1:
                read.update(walk.subexpressions(value))
                if variable not in read:
                    values[variable] = value
            case _:
                read.update(walk.expressions((statement,)))
    return values


def _less_a_constant(index: Expr) -> tuple[Expr, int]:
    match index:
        case Apply("add" | "sub" as op, (rest, last)) if abs(number := build.number(last) or 0) in range(1, 1 << 16):
            return rest, int(number if op == "add" else -number)
    return index, 0


def _plus(value: Expr, number: int) -> Expr:
    return build.apply("add" if number > 0 else "sub", value, abs(number)) if number else value
