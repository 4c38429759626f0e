"""The base of every pass: it copies the IR, and a subclass overrides what it changes."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from operator import is_
from typing import assert_never

from cubebuild.ir import build, walk
from cubebuild.ir.effects import Effect
from cubebuild.ir.emitter import Emitter, loop
from cubebuild.ir.identities import without_identity
from cubebuild.ir.nodes import (
    Access,
    Apply,
    Assert,
    Assign,
    Barrier,
    Block,
    Call,
    Comment,
    Declare,
    Expr,
    Function,
    If,
    Jump,
    Load,
    Print,
    Range,
    Return,
    Statement,
    Store,
    Subscript,
    While,
)
from cubebuild.ir.variables import Variable


class Rewriter(Emitter):
    """While rewriting an expression, a pass may emit statements. They land where that expression is evaluated.

    An expression in which nothing changes is given back itself, which spares building and folding it again.
    """

    def __init__(self, ids: Iterator[int]) -> None:
        super().__init__(ids)
        self._functions: dict[Function, Function] = {}

    def block(self, block: Block) -> Block:
        outer, self.out = self.out, []
        for statement in block:
            self.statement(statement)
        rewritten, self.out = self.out, outer
        return block if _same(rewritten, block) else tuple(rewritten)

    def statement(self, statement: Statement) -> None:
        span = statement.span
        match statement:
            case Declare():
                variable, given = self.variable(statement.variable), self._optional(statement.value)
                is_same = variable is statement.variable and given is statement.value
                self.emit(statement if is_same else Declare(variable, given, span))
            case Assign():
                variable, value = self.variable(statement.variable), self.expr(statement.value)
                lane = self._optional(statement.lane)
                is_same = variable is statement.variable and value is statement.value and lane is statement.lane
                self.emit(statement if is_same else Assign(variable, value, lane, span))
            case Store():
                access, value = self.access(statement.access), self.expr(statement.value)
                is_same = access is statement.access and value is statement.value
                self.emit(statement if is_same else Store(access, value, span))
            case If(condition, then, otherwise):
                self.branch(If(self.expr(condition), self.block(then), self.block(otherwise), span))
            case Range(counter, start, stop, step, body):
                start, stop, step = self.exprs((start, stop, step))
                self.emit(Range(self.variable(counter), start, stop, step, self.block(body), span))
            case While():
                self._while(statement)
            case Return(value):
                self.emit(Return(self._optional(value), span))
            case Effect(result=result):
                self.emit(replace(statement.rewritten(self.access, self.expr), result=result and self.variable(result)))
            case Print():
                self.emit(replace(statement, values=self.exprs(statement.values)))
            case Assert(condition, message, operands):
                message, *shown = (replace(each, values=self.exprs(each.values)) for each in (message, *operands))
                self.emit(Assert(self.expr(condition), message, tuple(shown), span))
            case Jump() | Barrier() | Comment():
                self.emit(statement)
            case _:
                assert_never(statement)

    def branch(self, statement: If) -> None:
        known = build.number(statement.condition)
        self.emit(*((statement,) if known is None else statement.then if known else statement.otherwise))

    def expr(self, expr: Expr) -> Expr:
        if isinstance(expr, Variable):
            return self.variable(expr)
        if isinstance(expr, Apply):
            return self.apply(expr)
        if isinstance(expr, Load):
            return self.load(expr)
        return self.call(expr)

    def exprs(self, exprs: tuple[Expr, ...]) -> tuple[Expr, ...]:
        rewritten = tuple(map(self.expr, exprs))
        return exprs if all(map(is_, rewritten, exprs)) else rewritten

    def variable(self, variable: Variable) -> Variable:
        return variable

    def apply(self, expr: Apply) -> Expr:
        args = expr.args
        if expr.op == "if":
            return self.choose(self.expr(args[0]), lambda: self.expr(args[1]), lambda: self.expr(args[2]), expr.span)
        if expr.op in ("and", "or"):
            left = self.expr(args[0])
            with self.capture() as needs:
                right = self.expr(args[1])
            return self.short_circuit(expr.op, left, right, tuple(needs), expr.span)
        rewritten = self.exprs(args)
        return expr if rewritten is args else without_identity(build.rebuild(expr, rewritten))

    def load(self, expr: Load) -> Expr:
        access = self.access(expr.access)
        return expr if access is expr.access else Load(access, expr.type)

    def access(self, access: Access) -> Access:
        subscripts = tuple(map(self._subscript, access.subscripts))
        array, lane = self.variable(access.array), self._optional(access.lane)
        if array is access.array and lane is access.lane and _same(subscripts, access.subscripts):
            return access
        return replace(access, array=array, subscripts=subscripts, lane=lane)

    def call(self, expr: Call) -> Expr:
        function = self._functions.get(expr.function)
        if function is None:
            function = self._functions[expr.function] = self.function(expr.function)
        args = self.exprs(expr.args)
        return expr if function is expr.function and args is expr.args else Call(function, args, expr.span)

    def function(self, function: Function) -> Function:
        parameters, body = tuple(map(self.variable, function.parameters)), self.block(function.body)
        if body is function.body and _same(parameters, function.parameters):
            return function
        return replace(function, parameters=parameters, body=body)

    def _subscript(self, subscript: Subscript) -> Subscript:
        index, extent, stride = self.expr(subscript.index), self.expr(subscript.extent), self.expr(subscript.stride)
        is_same = index is subscript.index and extent is subscript.extent and stride is subscript.stride
        return subscript if is_same else Subscript(index, extent, stride, subscript.depth)

    def _optional(self, expr: Expr | None) -> Expr | None:
        return None if expr is None else self.expr(expr)

    def _while(self, statement: While) -> None:
        setup = advance = None
        if statement.setup and statement.advance:
            *before, setup = self.block((statement.setup,))
            # The step is the same on every trip, so whatever it needs is worked out ahead of the loop.
            *for_step, advance = self.block((statement.advance,))
            assert isinstance(setup, Declare) and setup.variable not in walk.expressions(tuple(for_step))
            self.emit(*before, *for_step)
        assert isinstance(setup, Declare | None) and isinstance(advance, Assign | None)
        with self.capture() as needs:
            condition = self.expr(statement.condition)
        rewritten = loop(tuple(needs), condition, self.block(statement.body), statement.span)
        self.emit(replace(rewritten, setup=setup, advance=advance))


class BodyRewriter(Rewriter):
    """Leaves the functions that a body calls as they are: they have variables of their own."""

    def function(self, function: Function) -> Function:
        return function


class _EachBody(Rewriter):
    def __init__(self, change: Callable[[Block], Block]) -> None:
        super().__init__(iter(()))
        self.change = change

    def function(self, function: Function) -> Function:
        return replace(function, body=self.change(self.block(function.body)))


def in_each_body(body: Block, change: Callable[[Block], Block]) -> Block:
    """Changes a body, and that of every function which it reaches."""
    return change(_EachBody(change).block(body))


def _same(these: Sequence[object], those: Sequence[object]) -> bool:
    return len(these) == len(those) and all(map(is_, these, those))


class _Substitution(BodyRewriter):
    def __init__(self, replacement: Callable[[Variable], Expr]) -> None:
        super().__init__(iter(()))
        self.replacement = replacement

    def expr(self, expr: Expr) -> Expr:
        return self.replacement(expr) if isinstance(expr, Variable) else super().expr(expr)

    def variable(self, variable: Variable) -> Variable:
        replaced = self.replacement(variable)
        assert isinstance(replaced, Variable), f"`{variable.name}` is written, so only a variable can replace it"
        return replaced


def substitute(block: Block, replacements: Mapping[Variable, Expr]) -> Block:
    return _Substitution(lambda variable: replacements.get(variable, variable)).block(block)


def substitute_in(expr: Expr, replacements: Mapping[Variable, Expr]) -> Expr:
    return _Substitution(lambda variable: replacements.get(variable, variable)).expr(expr)


def fresh_locals(block: Block, ids: Iterator[int]) -> dict[Variable, Expr]:
    """What a second copy of the block needs in place of the locals that it declares."""
    inside = list(walk.statements(block))
    declared = [v for each in inside if (v := walk.written(each)) and (v.is_immutable or isinstance(each, Declare))]
    declared += [each.counter for each in inside if isinstance(each, Range)]
    return {each: Variable(each.kind._replace(id=next(ids)), each.type) for each in declared}
