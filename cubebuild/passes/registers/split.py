"""Computes wide lines one register at a time, in a source that suits registers of any size.

GCC keeps a vector that is wider than the machine's in memory, and compares it lane by lane. So such a line becomes an
array of parts, and whatever works lane by lane becomes a loop over them, which the C compiler unrolls. Where a register
holds the whole line there is one part, and nothing is lost.

This runs on all the launches of a file at once, as they share their types and functions.
`cubebuild.ir.extensions` describes what it leaves. Here `v` must be whole before one of its lanes is read, whereas `w`
is only ever one part:

    v = x[0] * x[1]                         for p in parts: v[p] = x[0][p] * x[1][p]
    w = v * v[3]                    ->      for p in parts:
    y[0] = w + w                                w = v[p] * v[3];  y[0][p] = w + w
"""

from collections.abc import Sequence
from dataclasses import replace

from cubebuild.ir import build, walk
from cubebuild.ir.constants import constant
from cubebuild.ir.extensions import PART, Extension, LinePart, Parted, part_of
from cubebuild.ir.nodes import (
    Apply,
    Assign,
    Call,
    Declare,
    Expr,
    Function,
    If,
    Load,
    Range,
    Return,
    Statement,
    Store,
    While,
)
from cubebuild.ir.types import I32, Type
from cubebuild.ir.variables import Role, Variable
from cubebuild.passes.analysis.lanewise import is_lanewise
from cubebuild.passes.context import Context, Usage
from cubebuild.passes.lower.bounds import flat_access, offset_of
from cubebuild.passes.registers.loops import Verbatim, in_loops, reads_across
from cubebuild.passes.rewriters import Narrowing
from cubebuild.passes.state import State


def in_registers(states: Sequence[State]) -> Sequence[State]:
    context = states[0].context
    least = context.table.lines.registers.least_bytes or 0
    types = (type for state in states for type in Usage.of(state.body, state.tensors).types)
    if not (lengths := {type.lanes for type in types if type.size > least}):
        return states
    parting = _SplitIntoParts(context, lengths)
    return [each.rewritten(in_loops(parting.block(each.body)), parting.variable, Extension.PARTS) for each in states]


class _SplitIntoParts(Verbatim):
    """Gives each statement that computes a wide line the value of one part. `in_loops` then puts loops round those."""

    def __init__(self, context: Context, lengths: set[int]) -> None:
        super().__init__(context.ids)
        self.lengths = lengths  # of the lines to take apart
        self.narrowing = _NarrowToParts(context.ids, lambda line: LinePart(*line))

    def parted(self, type: Type) -> Type:
        return Parted(*type) if type.line in self.lengths else type

    def variable(self, variable: Variable) -> Variable:
        return variable.with_type(self.parted(variable.type))

    def function(self, function: Function) -> Function:
        if function.sources:
            return function
        rewritten = super().function(function)
        return replace(rewritten, result=self.parted(function.result), body=in_loops(rewritten.body))

    def statement(self, statement: Statement) -> None:
        match statement:
            case Declare(variable, value) if value and self._is_by_parts(value):
                self.emit(Declare(self.variable(variable), self.part(value), statement.span))
            case Assign(variable, value, None) if self._is_by_parts(value):
                self._write(Assign(self.variable(variable), self.part(value), PART, statement.span))
            case Store(access, value) if value.type.line in self.lengths:
                place = self.access(access)
                if access.array in walk.subexpressions(offset_of(access)):
                    place = flat_access(place, self.let("at", offset_of(place)))
                self._write(Store(replace(place, lane=PART), self.part(value), statement.span))
            case _:
                super().statement(statement)

    def expr(self, expr: Expr) -> Expr:
        """The whole value, as opposed to `part`."""
        if self._is_by_parts(expr) and not isinstance(expr, Variable):
            return self._kept(self.part(expr))
        return super().expr(expr)

    def apply(self, expr: Apply) -> Expr:
        if expr.op == "line":
            return replace(expr, args=self.exprs(expr.args), type=self.parted(expr.type))
        if expr.op == "lane" and isinstance(line := expr.args[0], Load):
            return replace(expr, args=(Load(self.access(line.access), self.parted(line.type)), self.expr(expr.args[1])))
        if expr.op == "lane" and walk.is_op(built := expr.args[0], "line") and built.type.line in self.lengths:
            # A macro takes the lane, and would see the commas between the braces as its own.
            return replace(expr, args=(self._kept(self.expr(built)), self.expr(expr.args[1])))
        if walk.changes_lanes(expr):
            return self._split(replace(expr, args=(self._joined(expr.args[0]),)))
        return super().apply(expr)

    def _joined(self, line: Expr) -> Expr:
        """As the language's own vector."""
        if isinstance(line, Load) and not line.access.array.type.line:
            return Load(self.access(line.access), line.type)
        whole = self.expr(line)
        return Apply("join", (whole,), line.type) if isinstance(whole.type, Parted) else whole

    def _split(self, vector: Expr) -> Expr:
        return Apply("split", (vector,), Parted(*vector.type)) if vector.type.line in self.lengths else vector

    def call(self, expr: Call) -> Expr:
        if expr.function.sources:
            return self._split(replace(expr, args=tuple(map(self._joined, expr.args))))
        return super().call(expr)

    def part(self, expr: Expr) -> Expr:
        """One part of a wide line. The scalars among its operands stay as they are."""
        if expr.type.line not in self.lengths:
            return self.expr(expr)
        if isinstance(expr, Variable):
            return part_of(self.variable(expr))
        if not self._is_by_parts(expr):
            return part_of(self._kept(self.expr(expr)))
        if isinstance(expr, Load):
            return Load(replace(self.access(expr.access), lane=PART), LinePart(*expr.type))
        if isinstance(expr, Call):
            return self.narrowing.call_with(expr, tuple(map(self.part, expr.args)))
        if expr.op == "if":
            return self._conditional(expr)
        return replace(expr, args=tuple(map(self.part, expr.args)), type=LinePart(*expr.type))

    def _is_by_parts(self, expr: Expr) -> bool:
        if expr.type.line not in self.lengths or walk.is_op(expr, "line") or walk.changes_lanes(expr):
            return False
        return not isinstance(expr, Call) or is_lanewise(expr.function, expr.type.lanes, _lane_loop)

    def _kept(self, value: Expr) -> Variable:
        """A new local line, from a whole value or from the value of each part."""
        line = self.local("lanes", Parted(*value.type), Role.IMMUTABLE)
        self.emit(Declare(line, value))
        return line

    def _write(self, statement: Assign | Store) -> None:
        if reads_across(statement):  # so all the parts are computed before any is written
            statement = replace(statement, value=part_of(self._kept(statement.value)))
        self.emit(statement)

    def _conditional(self, expr: Apply) -> Expr:
        condition = self.expr(expr.args[0])
        with self.capture() as first:
            then = self.part(expr.args[1])
        with self.capture() as second:
            otherwise = self.part(expr.args[2])
        if not first and not second:
            return replace(expr, args=(condition, then, otherwise), type=then.type)
        line = self.local("chosen", Parted(*expr.type))
        arms = (*first, Assign(line, then, PART)), (*second, Assign(line, otherwise, PART))
        self.emit(Declare(line), If(condition, *arms))
        return part_of(line)


class _NarrowToParts(Narrowing):
    """A loop over the lanes of a line becomes one over the lanes of a part."""

    def call_with(self, call: Call, args: tuple[Expr, ...]) -> Call:
        if call.function not in self._functions:
            self._functions[call.function] = self.function(call.function)
        return Call(self._functions[call.function], args, call.span)

    def function(self, function: Function) -> Function:
        rewritten = super().function(function)
        match rewritten.body:
            case [first, While(Apply(args=(Variable() as lane, length)), body), last] if _lane_loop(function):
                loop = Range(lane, constant(0, I32), length, constant(1, I32), body)
                return replace(rewritten, body=(first, loop, last))
        return rewritten


def _lane_loop(function: Function) -> bool:
    """Whether all that it does is `result[i] = f(a[i], b[i])` for each lane, as the helpers of `polyfill` do."""
    match function.body:
        case [
            Declare(result, None),
            While(Apply("lt", (i, length)), [Assign(target, value, lane)], Declare(counter, start), Assign(_, step)),
            Return(returned),
        ] if result == target == returned and i == lane == counter and start:
            found = list(walk.subexpressions(value))
            taken = [each.args for each in found if isinstance(each, Apply) and each.op == "lane"]
            return (
                (build.number(start), build.number(length)) == (0, result.line_size)
                and step == build.apply("add", counter, 1)
                and all(line in function.parameters and index == counter for line, index in taken)
                and found.count(counter) == len(taken) == sum(bool(each.type.line) for each in found)
            )
    return False
