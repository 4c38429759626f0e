"""Loop-invariant code motion: what is the same in every iteration, and is worth a name, is computed before the loop.

It moves only if every unit that reaches the loop would evaluate it anyway, or if it cannot fault. Inner loops go first,
so an expression rises as far as it can.

A loop with a barrier or a plane operation is left alone.
"""

from collections.abc import Iterator
from dataclasses import replace

from cubebuild.ir import build, walk
from cubebuild.ir.nodes import Apply, Declare, Expr, If, Jump, Return, Statement, While
from cubebuild.ir.rewrite import substitute_in
from cubebuild.ir.variables import Variable
from cubebuild.passes.analysis.cost_model import Naming, commented, has_a_fence, is_a_value, is_worth_a_name
from cubebuild.passes.analysis.integers import IntegerFacts, is_scalar_int
from cubebuild.passes.analysis.ranges import RangeRewriter, Ranges, after
from cubebuild.tables import OPERATIONS


class HoistInvariants(RangeRewriter):
    def __init__(self, ids: Iterator[int], ranges: Ranges) -> None:
        super().__init__(ids, ranges)
        self._names: dict[str, Expr] = {}

    def statement(self, statement: Statement) -> None:
        super().statement(statement)
        if isinstance(statement, While) and not has_a_fence(statement.body):
            loop = self.out.pop()
            assert isinstance(loop, While)
            invariants = _Invariants(self.ids, self._names, loop, self.known)
            body = invariants.block(loop.body)
            self.emit(*invariants.hoisted, replace(loop, body=body))


class _Invariants(Naming):
    def __init__(self, ids: Iterator[int], names: dict[str, Expr], loop: While, known: IntegerFacts) -> None:
        super().__init__(ids, names)
        self.known = known  # just before the loop
        self.changing = {walk.written(each) for each in walk.statements((loop,))}
        first = {loop.setup.variable: loop.setup.value} if loop.setup and loop.setup.value else {}
        self.is_certain = known.proves(substitute_in(loop.condition, first))  # that the code at hand runs at all
        self.commented = commented(loop.body)
        self.hoisted: list[Declare] = []
        self.moved: dict[Expr, Variable] = {}
        self.merged: dict[Variable, Variable] = {}

    def statement(self, statement: Statement) -> None:
        if not isinstance(statement, If | While):
            if not (isinstance(statement, Declare) and self._settles(statement)):
                super().statement(statement)
            return
        was_certain, self.is_certain = self.is_certain, False
        super().statement(statement)
        self.is_certain = was_certain and not any(isinstance(s, Jump | Return) for s in walk.statements((statement,)))

    def expr(self, expr: Expr) -> Expr:
        if isinstance(expr, Variable):
            return self.merged.get(expr, expr)
        if expr not in self.moved and self._can_move(expr):
            self._move(Declare(self.name_for(expr), expr))
        return self.moved.get(expr) or super().expr(expr)

    def apply(self, expr: Apply) -> Expr:
        was_certain = self.is_certain
        self.is_certain &= expr.op not in ("if", "and", "or")
        rewritten = super().apply(expr)
        self.is_certain = was_certain
        return rewritten

    def _settles(self, declaration: Declare) -> bool:
        """Whether the declaration is of an invariant, and so is dealt with here. One with a comment stays in place."""
        variable, value = declaration.variable, declaration.value
        if not (variable.is_immutable and value and self._can_move(value)):
            return False
        if variable.kind.temporary and value in self.moved:
            self.merged[variable] = self.moved[value]
        elif variable in self.commented:
            self.emit(declaration)
        else:
            self.changing.discard(variable)
            self._move(declaration)
        return True

    def _move(self, declaration: Declare) -> None:
        assert declaration.value is not None
        self.moved.setdefault(declaration.value, declaration.variable)
        self.hoisted.append(declaration)
        self.known = after(declaration, self.known)

    def _can_move(self, expr: Expr) -> bool:
        parts = list(walk.subexpressions(expr))
        if any(isinstance(part, Variable) and part in self.changing for part in parts):
            return False
        is_wanted = is_worth_a_name(expr) and all(map(is_a_value, parts))
        return is_wanted and (self.is_certain or all(map(self._cannot_fault, parts)))

    def _cannot_fault(self, expr: Expr) -> bool:
        """Before the loop, where no guard within it holds yet."""
        if not isinstance(expr, Apply):
            return isinstance(expr, Variable)
        known, element, traits = self.known, expr.type.element, OPERATIONS[expr.op].traits
        if "partial" in traits:
            return build.number(expr.args[-1]) is not None
        if "divides" in traits and element.is_int:
            return is_scalar_int(expr) and known.at_least(expr.args[1], 1)
        if "overflows" in traits and element.is_signed:
            return is_scalar_int(expr) and known.fits(known.unwrapped(expr), element)
        return True
