"""Which faults of a body could turn on what some of its variables hold, by way of data or of control.

A variable depends on them everywhere if it does anywhere, so this errs only towards dependence.
"""

from collections.abc import Iterable

from cubebuild.ir import walk
from cubebuild.ir.effects import Effect
from cubebuild.ir.nodes import (
    Access,
    Apply,
    Assign,
    Barrier,
    Block,
    Declare,
    Expr,
    If,
    Jump,
    Load,
    Range,
    Return,
    Statement,
    Store,
    While,
)
from cubebuild.ir.variables import Kind, Variable
from cubebuild.simulator.faults import Fault, FaultKind
from cubebuild.support.diagnostics import Span

Holder = Kind | str  # a tensor goes by its name, whichever of its fields is meant


class Dependence:
    """Code is *steered* if whether a unit runs it, or how often, depends on the sources."""

    def __init__(self, body: Block, sources: Iterable[Holder]) -> None:
        self.holders = set(sources)
        self._spans: set[Span] = set()
        self._left: set[int] = set()  # the identities of the loops that hold a steered jump
        self._steers_order = False
        known = 0
        while known < (known := len(self.holders) + len(self._left)):
            self._block(body, is_steered=False)

    def decides(self, fault: Fault) -> bool:
        """The notes have the other access of a race, and the calls that lead into a function."""
        spans = {fault.diagnostic.span, *(note.span for note in fault.diagnostic.notes)}
        return bool(spans & self._spans) or (fault.kind is FaultKind.RACE and self._steers_order)

    def _block(self, block: Block, is_steered: bool) -> set[type[Jump | Return]]:
        """Returns the steered ways out of it."""
        exits: set[type[Jump | Return]] = set()
        for statement in block:
            exits |= self._statement(statement, is_steered or bool(exits))
        return exits

    def _statement(self, statement: Statement, is_steered: bool) -> set[type[Jump | Return]]:
        match statement:
            case If(condition, then, otherwise):
                is_steered = self._expr(condition, is_steered)
                return self._block(then, is_steered) | self._block(otherwise, is_steered)
            case Range() | While():
                is_steered = self._any(walk.parts(statement), is_steered or id(statement) in self._left)
                self._mark(statement.span, is_steered)
                if exits := self._block(statement.body, is_steered):
                    self._left.add(id(statement))
                return exits - {Jump}
            case Jump() | Return():
                return {type(statement)} if is_steered else set()
        depends = self._any(walk.parts(statement), is_steered)
        is_placed = [self._access(place, is_steered) for place in walk.places(statement)]
        match statement:
            case Assign(lane=lane):
                self._mark(statement.span, lane is not None and self._expr(lane, is_steered))
            case Effect(scope="unit"):
                self._mark(statement.span, any(is_placed))
            case Store() | Declare():
                pass
            case _:
                self._mark(statement.span, depends)
        self._steers_order |= is_steered and may_order(statement)
        if depends:
            self.holders |= written_by(statement)
        return set()

    def _expr(self, expr: Expr, is_steered: bool) -> bool:
        if isinstance(expr, Variable):
            return is_steered or holder(expr) in self.holders
        if isinstance(expr, Load):
            return self._access(expr.access, is_steered) or holder(expr.access.array) in self.holders
        if isinstance(expr, Apply) and expr.op in ("if", "and", "or"):
            return self._any(expr.args[1:], self._expr(expr.args[0], is_steered))
        return self._mark(expr.span, self._any(expr.args, is_steered))

    def _access(self, access: Access, is_steered: bool) -> bool:
        return self._mark(access.span, self._any(walk.access_parts(access)[1:], is_steered))

    def _any(self, exprs: Iterable[Expr], is_steered: bool) -> bool:
        found = [self._expr(each, is_steered) for each in exprs]  # all of them, since each marks its own parts
        return is_steered or any(found)

    def _mark(self, span: Span, depends: bool) -> bool:
        if depends:
            self._spans.add(span)
        return depends


def holder(variable: Variable) -> Holder:
    return variable.name if variable.has_length else variable.kind


def written_by(statement: Statement) -> set[Holder]:
    return {holder(each) for each in (walk.written(statement), *(p.array for p in walk.writes(statement))) if each}


def may_order(statement: Statement) -> bool:
    """Whether it can put one unit's accesses before another's, as a fence and an atomic do together."""
    return isinstance(statement, Barrier) or (isinstance(statement, Effect) and statement.scope != "plane")
