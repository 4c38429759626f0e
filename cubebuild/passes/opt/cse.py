"""Common subexpression elimination: what is worth a name, and is needed again before it changes, is computed once.

It leaves cheap expressions, reads of memory that the kernel writes, and repeats with a barrier between them.
"""

from collections import Counter
from collections.abc import Iterator

from cubebuild.ir import walk
from cubebuild.ir.nodes import Apply, Block, Declare, Expr, Load, Statement, While
from cubebuild.ir.rewrite import BodyRewriter
from cubebuild.ir.variables import Role, Variable
from cubebuild.passes.analysis.cost_model import (
    WORTH_A_NAME,
    Naming,
    can_be_named,
    has_a_fence,
    is_a_fence,
    is_a_value,
    is_worth_a_name,
    own_cost,
)


def name_repeats(body: Block, ids: Iterator[int]) -> Block:
    found: Counter[Expr] = Counter()
    for statement in walk.statements(body):
        for part in walk.parts(statement):
            _cost(part, found)
    repeated = {expr for expr, times in found.items() if times > 1}
    if not repeated:
        return body
    naming = _Repeats(ids, repeated, body)
    body = naming.block(body)
    return _Unnaming(ids, naming.made, body).block(body)


def _cost(expr: Expr, found: Counter[Expr]) -> int | None:
    """Counts in `found` the parts that are worth a name. None if the expression reads memory that may be written."""
    if isinstance(expr, Variable):
        return 0 if is_a_value(expr) else None
    costs = [_cost(part, found) for part in (walk.access_parts(expr.access) if isinstance(expr, Load) else expr.args)]
    if None in costs or not is_a_value(expr):
        return None
    cost = own_cost(expr) + sum(filter(None, costs))
    if cost >= WORTH_A_NAME and can_be_named(expr):
        found[expr] += 1
    return cost


class _Repeats(Naming):
    """Names a repeated expression only where it is certain to be evaluated, so that nothing moves above its guard."""

    def __init__(self, ids: Iterator[int], repeated: set[Expr], body: Block) -> None:
        declarations = (each for each in walk.statements(body) if isinstance(each, Declare))
        super().__init__(ids, {each.variable.name: each.value for each in declarations if each.value})
        self.repeated = repeated
        self.held: dict[Expr, Variable] = {}
        self.made: set[Variable] = set()
        self.is_certain = True

    def block(self, block: Block) -> Block:
        before, was_certain, self.is_certain = dict(self.held), self.is_certain, True
        rewritten = super().block(block)
        self.held = {expr: variable for expr, variable in before.items() if self.held.get(expr) is variable}
        self.is_certain = was_certain
        return rewritten

    def statement(self, statement: Statement) -> None:
        match statement:
            case While():
                self._enter(statement)
            case Declare(variable, value) if variable.is_immutable and value and value in self.repeated:
                rewritten = self.held.get(value) or super().expr(value)
                self.emit(Declare(variable, rewritten, statement.span))
                self.held.setdefault(value, variable)
            case _:
                self.is_certain = not is_a_fence(statement)
                super().statement(statement)
                self._forget({walk.written(statement)}, everything=is_a_fence(statement))

    def expr(self, expr: Expr) -> Expr:
        if isinstance(expr, Variable) or expr not in self.repeated:
            return super().expr(expr)
        if expr not in self.held and self.is_certain:
            variable = self.name_for(expr)
            self.emit(Declare(variable, super().expr(expr)))
            self.held[expr] = variable
            self.made.add(variable)
        return self.held.get(expr) or super().expr(expr)

    def apply(self, expr: Apply) -> Expr:
        if expr.op not in ("if", "and", "or"):
            return super().apply(expr)
        first, was_certain, self.is_certain = self.expr(expr.args[0]), self.is_certain, False
        others = self.exprs(expr.args[1:])
        self.is_certain = was_certain
        return Apply(expr.op, (first, *others), expr.type, expr.span)

    def _enter(self, loop: While) -> None:
        self._forget({walk.written(each) for each in walk.statements((loop,))}, everything=has_a_fence(loop.body))
        self.is_certain = False
        self.emit(While(self.expr(loop.condition), self.block(loop.body), loop.setup, loop.advance, loop.span))

    def _forget(self, written: set[Variable | None], everything: bool) -> None:
        changed = {each for each in written if each and each.role is Role.MUTABLE}
        if everything:
            self.held = {}
        elif changed:
            self.held = {expr: at for expr, at in self.held.items() if changed.isdisjoint(walk.subexpressions(expr))}


class _Unnaming(BodyRewriter):
    """Inlines each new name that has only one use, or whose value became cheap once its own parts had names."""

    def __init__(self, ids: Iterator[int], made: set[Variable], body: Block) -> None:
        super().__init__(ids)
        self.made = made
        self.mentions = Counter(each for each in walk.expressions(body) if isinstance(each, Variable))
        self.values: dict[Variable, Expr] = {}

    def statement(self, statement: Statement) -> None:
        if not (isinstance(statement, Declare) and statement.value and statement.variable in self.made):
            super().statement(statement)
            return
        value = self.expr(statement.value)
        if self.mentions[statement.variable] > 2 and is_worth_a_name(value):  # its declaration is one mention
            self.emit(Declare(statement.variable, value))
        else:
            self.values[statement.variable] = value

    def expr(self, expr: Expr) -> Expr:
        return self.values.get(expr, expr) if isinstance(expr, Variable) else super().expr(expr)
