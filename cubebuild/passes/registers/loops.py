"""Puts loops round the statements that compute one part of a line, and fuses those loops where that is legal.

A line that no later statement needs then lives in that loop alone, as a single part.
"""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from cubebuild.ir import walk
from cubebuild.ir.constants import constant
from cubebuild.ir.effects import Prefetch
from cubebuild.ir.extensions import PART, LinePart, Parted
from cubebuild.ir.nodes import (
    Access,
    Apply,
    Assign,
    Block,
    Comment,
    Declare,
    Expr,
    If,
    Load,
    Range,
    Statement,
    Store,
    While,
)
from cubebuild.ir.rewrite import BodyRewriter, Rewriter
from cubebuild.ir.types import I32
from cubebuild.ir.variables import Variable
from cubebuild.passes.lower.bounds import offsets_of


class Verbatim(Rewriter):
    """Does not fold what it rebuilds, since folding knows nothing of masks and parts."""

    def apply(self, expr: Apply) -> Expr:
        if expr.op in ("if", "and", "or"):
            return super().apply(expr)
        return replace(expr, args=self.exprs(expr.args))


def in_loops(block: Block) -> Block:
    steps = [_Commented(statement, tuple(text)) for statement, text in walk.with_comments(block)]
    last_use = {
        each: at
        for at, step in enumerate(steps)
        for each in walk.expressions(step.text)
        if isinstance(each, Variable) and isinstance(each.type, Parted)
    }
    looped: list[Statement] = []
    start = 0
    while start < len(steps):
        if not steps[start].lanes:
            looped += map(_with_inner_loops, steps[start].text)
            start += 1
            continue
        end = _end_of_loop(steps, start)
        looped += _loop(steps[start:end], last_use, end)
        start = end
    return tuple(looped)


def reads_across(statement: Assign | Store) -> bool:
    """Whether one part's value may need what an earlier part has overwritten."""
    return not _Footprint().admits(statement)


class _Commented(NamedTuple):
    """A statement, and the comments that go with it."""

    statement: Statement
    text: Block

    @property
    def lanes(self) -> int | None:
        """The length of the line of which it computes a part, if it does."""
        value = self.statement.value if isinstance(self.statement, Declare | Assign | Store) else None
        return value.type.line if value and isinstance(value.type, LinePart) else None

    @property
    def can_go_ahead(self) -> bool:
        """Whether it can come before a loop that it would interrupt, provided that it needs nothing from the loop.

        A scalar ends the loop instead: computed early, it would take a register from the lines meanwhile.
        """
        match self.statement:
            case Declare(variable, value):
                return isinstance(variable.type, Parted) and (variable.is_immutable or value is None)
        return isinstance(self.statement, Prefetch)


def _with_inner_loops(statement: Statement) -> Statement:
    if isinstance(statement, If):
        return replace(statement, then=in_loops(statement.then), otherwise=in_loops(statement.otherwise))
    return replace(statement, body=in_loops(statement.body)) if isinstance(statement, While) else statement


def _end_of_loop(steps: Sequence[_Commented], start: int) -> int:
    footprint, end = _Footprint(), start + 1
    for at in range(start, len(steps)):
        step = steps[at]
        fits = step.lanes == steps[start].lanes if step.lanes else step.can_go_ahead
        opens_paragraph = at > start and step.text[0] == Comment("")
        if not fits or opens_paragraph or not footprint.admits(step.statement):
            break
        end = at + 1 if step.lanes else end
    return end


def _loop(steps: Sequence[_Commented], last_use: Mapping[Variable, int], end: int) -> Block:
    declared = (step.statement.variable for step in steps if step.lanes and isinstance(step.statement, Declare))
    placing = _Localise({variable for variable in declared if last_use[variable] < end})
    first = steps[0]
    heading = first.text[: first.text.index(first.statement)]
    ahead, inside = list(heading), list[Statement]()
    for step in (first._replace(text=first.text[len(heading) :]), *steps[1:]):
        if not step.lanes:
            ahead += step.text
            continue
        for statement in step.text:
            match statement:
                case Declare(variable, value) if value and variable not in placing.locals:
                    ahead.append(Declare(variable, None, statement.span))
                    statement = Assign(variable, value, PART, statement.span)
            inside.append(statement)
    start, stop, one = (constant(number, I32) for number in (0, first.lanes or 0, 1))
    return (*ahead, Range(PART, start, stop, one, placing.block(tuple(inside)), first.statement.span))


class _Localise(Verbatim, BodyRewriter):
    """Gives the lines that are local to a loop the type of a part."""

    def __init__(self, locals: set[Variable]) -> None:
        super().__init__(iter(()))
        self.locals = locals

    def variable(self, variable: Variable) -> Variable:
        return variable.with_type(LinePart(*variable.type)) if variable in self.locals else variable

    def statement(self, statement: Statement) -> None:
        is_local = isinstance(statement, Assign) and statement.variable in self.locals
        super().statement(replace(statement, lane=None) if isinstance(statement, Assign) and is_local else statement)

    def apply(self, expr: Apply) -> Expr:
        return self.expr(expr.args[0]) if expr.op == "part" and expr.args[0] in self.locals else super().apply(expr)


_ANYWHERE, _OWN_PART = "anywhere", "own part"


class _Footprint:
    """What the statements of a loop touch. Each iteration must keep to its own lanes of all that the loop writes."""

    def __init__(self) -> None:
        self.places: dict[Variable, set[Hashable]] = {}
        self.written: set[Variable] = set()

    def admits(self, statement: Statement) -> bool:
        touched = list(_touched_by(statement))
        for variable, place in touched:
            self.places.setdefault(variable, set()).add(place)
        if (
            isinstance(statement, Declare | Assign | Store)
            and statement.value
            and isinstance(statement.value.type, LinePart)
        ):
            self.written.add(touched[0][0])
        return all(len(self.places[variable]) == 1 for variable, _ in touched if variable in self.written)


def _touched_by(statement: Statement) -> Iterator[tuple[Variable, Hashable]]:
    """Each variable and the lanes of it that the statement touches, starting with the one that it writes."""
    match statement:
        case Store(access, value):
            yield from _touched_at(access)
            yield from _touched(value)
        case Declare(variable, value) | Assign(variable, value) if value:
            yield variable, _OWN_PART
            yield from _touched(value)
        case Prefetch(_, access):  # the array's contents do not matter to it
            yield from _touched_by_offsets(access)


def _touched(expr: Expr) -> Iterator[tuple[Variable, Hashable]]:
    match expr:
        case Variable():
            yield expr, _ANYWHERE
        case Load(access):
            yield from _touched_at(access)
        case Apply("part", (Variable() as line, _)):
            yield line, _OWN_PART
        case _:
            for arg in expr.args:
                yield from _touched(arg)


def _touched_at(access: Access) -> Iterator[tuple[Variable, Hashable]]:
    """Runs of scalars at different offsets may overlap in different lanes. Items that are lines cannot."""
    if access.lane != PART:
        yield access.array, _ANYWHERE
        yield from _touched(access.lane) if access.lane else ()
    else:
        yield access.array, _OWN_PART if access.array.type.line else access.subscripts
    yield from _touched_by_offsets(access)


def _touched_by_offsets(access: Access) -> Iterator[tuple[Variable, Hashable]]:
    for offset in offsets_of(access):
        yield from _touched(offset)
