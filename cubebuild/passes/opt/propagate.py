"""Constant propagation, copy propagation and coalescing. Most copies are what an inlined function leaves behind.

Folding gives exactly what the simulator would. It leaves a mutable float, and a copy next to a comment.
"""

from collections import Counter
from collections.abc import Iterator, Set
from dataclasses import replace

from cubebuild.ir import build, walk
from cubebuild.ir.nodes import Apply, Assign, Block, Declare, Expr, If, Load, Range, Statement, While
from cubebuild.ir.rewrite import BodyRewriter
from cubebuild.ir.variables import Role, Variable
from cubebuild.passes.analysis.cost_model import commented


def propagate(body: Block, ids: Iterator[int]) -> Block:
    """Leaves copies of mutable locals alone, as range analysis learns more from a name that cannot change."""
    values = (each.value for each in walk.statements(body) if isinstance(each, Declare | Assign))
    if any(_has_role(value, Role.CONSTANT) for value in values):
        body = _Propagation(ids).block(body)
    return coalesce(body, ids)


def propagate_copies(body: Block, ids: Iterator[int]) -> Block:
    """Also reads a mutable local in place of its copy, until it changes, and drops defaults that are overwritten."""
    declared = (each for each in walk.statements(body) if isinstance(each, Declare))
    copies = {each.variable for each in declared if each.variable.is_immutable and _has_role(each.value, Role.MUTABLE)}
    return _CopyPropagation(ids, copies - commented(body)).block(body)


def _has_role(value: Expr | None, role: Role) -> bool:
    return isinstance(value, Variable) and value.role is role


class _Propagation(BodyRewriter):
    """A mutable float keeps its name: `acc = 0.0 + x` would be no better than `acc += x`."""

    def __init__(self, ids: Iterator[int], copies: Set[Variable] = frozenset()) -> None:
        super().__init__(ids)
        self.copies = copies
        self.values: dict[Variable, Expr] = {}

    def expr(self, expr: Expr) -> Expr:
        return self.values.get(expr, expr) if isinstance(expr, Variable) else super().expr(expr)

    def statement(self, statement: Statement) -> None:
        match statement:
            case Declare(variable, value) | Assign(variable, value, None) if value is not None:
                folded, was_known = self.expr(value), variable in self.values
                self._forget(statement)
                is_known = _has_role(folded, Role.CONSTANT) and (variable.is_immutable or not variable.element.is_float)
                if is_known or variable in self.copies:
                    self.values[variable] = folded
                elif was_known:
                    folded = self.expr(value)
                self.emit(type(statement)(variable, folded, span=statement.span))
            case If():
                self._branch(statement)
            case Range() | While():
                self._forget(statement)
                if isinstance(statement, While):  # the header's `i = 0` must not reach its `i + 1`
                    condition = self.expr(statement.condition)
                    self.emit(replace(statement, condition=condition, body=self.block(statement.body)))
                else:
                    super().statement(statement)
                self._forget(statement)
            case _:
                super().statement(statement)
                self._forget(statement)

    def _branch(self, statement: If) -> None:
        condition, before = self.expr(statement.condition), dict(self.values)
        if (holds := build.number(condition)) is not None:
            self.emit(*self.block(statement.then if holds else statement.otherwise))
            return
        then, after_then = self.block(statement.then), self.values
        self.values = before
        self.emit(If(condition, then, self.block(statement.otherwise), statement.span))
        self.values = {variable: value for variable, value in self.values.items() if after_then.get(variable) == value}

    def _forget(self, statement: Statement) -> None:
        for target in filter(None, map(walk.written, walk.statements((statement,)))):
            self.values.pop(target, None)
            if self.copies and target.role is Role.MUTABLE:
                self.values = {copy: source for copy, source in self.values.items() if source != target}


class _CopyPropagation(_Propagation):
    def statement(self, statement: Statement) -> None:
        """After `x = 0`, `x = v` replaces it, and `if c: x = a[i]` makes it `x = a[i] if c else 0`."""
        super().statement(statement)
        match self.out[-2:]:
            case [Declare(local, first), Assign(target, value, None)] if first:
                pass
            case [Declare(local, first), If(test, (Assign(target, value, None),), ())] if first and _is_a_read(value):
                value = build.choose(test, value, first, statement.span)
            case _:
                return
        if local == target and build.number(first) is not None and local not in walk.subexpressions(value):
            self.out[-2:] = [Declare(local, value, statement.span)]


def _is_a_read(value: Expr) -> bool:
    """Of one input scalar, which costs little on a target that evaluates both arms of a conditional expression."""
    read = value.args[0] if isinstance(value, Apply) and value.op == "cast" else value
    return isinstance(read, Load) and read.access.array.role is Role.INPUT and not read.type.line


def coalesce(body: Block, ids: Iterator[int]) -> Block:
    """Gives an immutable local and its copy one name, and makes immutable each local that is never assigned."""
    mentions = Counter(each for each in walk.expressions(body) if isinstance(each, Variable))
    writes, kept = Counter(map(walk.written, walk.statements(body))), commented(body)
    names: dict[Variable, Variable] = {}
    for declaration, neighbours in _declarations(body):
        local, source = declaration.variable, declaration.value
        if local.role is Role.MUTABLE and source and writes[local] == 1:
            names[local] = local.with_role(Role.IMMUTABLE)
        elif isinstance(source, Variable) and local.role is source.role is Role.IMMUTABLE:
            if source in neighbours and mentions[source] == 2 and source not in names:  # it is only ever copied
                names[source] = local
            elif local not in kept:
                names[local] = source
    return _Renaming(ids, names).block(body) if names else body


def _declarations(block: Block) -> Iterator[tuple[Declare, set[Variable | None]]]:
    """Each with the locals that its own block writes."""
    written = set(map(walk.written, block))
    for statement in block:
        if isinstance(statement, Declare):
            yield statement, written
        for inner in walk.blocks(statement):
            yield from _declarations(inner)


class _Renaming(BodyRewriter):
    def __init__(self, ids: Iterator[int], names: dict[Variable, Variable]) -> None:
        super().__init__(ids)
        self.names = names

    def variable(self, variable: Variable) -> Variable:
        return self.variable(self.names[variable]) if variable in self.names else variable

    def emit(self, *statements: Statement) -> None:
        super().emit(*(each for each in statements if not (isinstance(each, Declare) and each.value == each.variable)))
