"""Splits lines that are wider than the target's vectors, and turns lines of one lane into scalars."""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce

from cubebuild.ir import build, walk
from cubebuild.ir.constants import constant
from cubebuild.ir.nodes import Access, Apply, Assign, Call, Declare, Expr, Function, If, Load, Statement, Store
from cubebuild.ir.types import Type
from cubebuild.ir.variables import Variable
from cubebuild.passes.analysis.lanewise import is_lanewise
from cubebuild.passes.lower.bounds import flat_access, offset_of, with_offsets
from cubebuild.passes.opt.inline import inline
from cubebuild.passes.rewriters import Narrowing, TargetRewriter
from cubebuild.tables import OPERATIONS


class SplitVectors(TargetRewriter):
    def is_needed(self) -> bool:
        return any(self.part_type(type) != type for type in self.state.usage.types)

    def part_type(self, type: Type) -> Type:
        lanes = min(type.lanes, self.lines.widest)
        return Type(type.element, lanes if lanes > 1 else None)

    def count(self, type: Type) -> int:
        return max(type.lanes // self.lines.widest, 1)

    def expr(self, expr: Expr) -> Expr:
        (only,) = self.parts(expr)
        return only

    def variable(self, variable: Variable) -> Variable:
        type = variable.type
        if type.line is None:
            return variable
        shape = (variable.length * self.count(type),) if variable.kind.shape else ()
        return Variable(variable.kind._replace(shape=shape), self.part_type(type))

    def variable_parts(self, variable: Variable) -> list[Variable]:
        count, part = self.count(variable.type), self.variable(variable)
        if count == 1 or variable.is_array:
            return [part]
        return [Variable(part.kind._replace(name=f"{variable.name}_{number}"), part.type) for number in range(count)]

    def parts(self, expr: Expr) -> Sequence[Expr]:
        if isinstance(expr, Variable):
            return self.variable_parts(expr)
        if isinstance(expr, Load):
            return [Load(place, self.part_type(expr.type)) for place in self._places(expr.access, expr.type)]
        if isinstance(expr, Call):
            return self._call(expr)
        count, part, first = self.count(expr.type), self.part_type(expr.type), expr.args[0]
        if expr.op == "splat":
            scalar = self.expr(first)
            return [build.splat(self.reusable(scalar, "each") if count > 1 else scalar, part.line)] * count
        if expr.op == "line":
            lanes = self.exprs(expr.args)
            return (
                [build.line(lanes[at : at + part.lanes]) for at in range(0, len(lanes), part.lanes)]
                if part.line
                else lanes
            )
        if expr.op == "lane":
            return [self._lane(self.parts(first), self.expr(expr.args[1]))]
        if combine := OPERATIONS[expr.op].combine:
            joined = reduce(lambda a, b: build.apply(combine, a, b, span=expr.span), self.parts(first))
            return [build.apply(expr.op, joined, span=expr.span) if joined.type.line else joined]
        if count == 1:
            return [self.apply(expr)]
        if expr.op == "if":
            return self._conditional(expr)
        return [build.rebuild(expr, args) for args in zip(*map(self.parts, expr.args), strict=True)]

    def statement(self, statement: Statement) -> None:
        span = statement.span
        match statement:
            case Declare(variable, value):
                targets = self.variable_parts(variable)
                values = [None] * len(targets) if value is None else self.parts(value)
                self.emit(*(Declare(target, part, span) for target, part in zip(targets, values, strict=True)))
            case Assign(variable, value, None):
                parts = self._before_any_is_written(value, variable, variable)
                self.emit(
                    *(Assign(t, part, span=span) for t, part in zip(self.variable_parts(variable), parts, strict=True))
                )
            case Assign(variable, value, lane) if lane is not None:
                self._assign_lane(self.variable_parts(variable), self.expr(lane), self.expr(value))
            case Store(access, value) if access.lane is not None:
                lanes, lane = self.part_type(access.array.type).lanes, self.reusable(self.expr(access.lane), "lane")
                (place, *_), is_split = self._places(access, access.array.type), self.count(access.array.type) > 1
                part = build.cast(
                    build.apply("trunc_div", lane, lanes) if lanes > 1 else lane, offset_of(place).type.element
                )
                offset = build.plus(offset_of(place), part) if is_split else offset_of(place)
                lane = build.apply("trunc_rem", lane, lanes) if is_split else lane
                self.emit(Store(flat_access(place, offset, lane if lanes > 1 else None), self.expr(value), span))
            case Store(access, value):
                places = self._places(access, value.type)
                parts = self._before_any_is_written(value, access.array, Load(access, value.type))
                self.emit(*(Store(place, part, span) for place, part in zip(places, parts, strict=True)))
            case _:
                super().statement(statement)

    def function(self, function: Function) -> Function:
        parameters = tuple(part for parameter in function.parameters for part in self.variable_parts(parameter))
        return replace(
            function, parameters=parameters, result=self.part_type(function.result), body=self.block(function.body)
        )

    def _places(self, access: Access, type: Type) -> list[Access]:
        access = with_offsets(access, lambda offset, _: self.expr(offset))
        count, offset = self.count(type), offset_of(access)
        is_run, index = access.array.type.line is None, offset.type.element
        access, step = replace(access, array=self.variable(access.array)), self.part_type(type).lanes if is_run else 1
        if count > 1 and any(isinstance(part, Load | Call) for part in walk.subexpressions(offset)):
            offset = self.let("at", offset)
        first = offset if is_run else build.times(offset, constant(count, index))
        return [flat_access(access, build.plus(first, constant(number * step, index))) for number in range(count)]

    def _before_any_is_written(self, value: Expr, target: Variable, same_place: Expr) -> Sequence[Expr]:
        """The parts of a value. If one may read what an earlier one overwrites, all are computed first."""
        parts = self.parts(value)
        if len(parts) > 1 and _reads_across(value, target, same_place):
            return [self.let(f"new_{target.name}_{number}", part) for number, part in enumerate(parts)]
        return parts

    def _lane(self, parts: Sequence[Expr], lane: Expr) -> Expr:
        width, known = parts[0].type.lanes, build.number(lane)
        if known is not None:
            part, lane = parts[int(known) // width], constant(int(known) % width, lane.type.element)
        elif len(parts) > 1:
            lane, part = self.reusable(lane, "lane"), parts[-1]
            for number in reversed(range(len(parts) - 1)):
                part = build.choose(build.apply("lt", lane, (number + 1) * width), parts[number], part)
            lane = build.apply("bit_and", lane, width - 1)
        else:
            part = parts[0]
        return build.lane(part, lane) if width > 1 else part

    def _assign_lane(self, parts: Sequence[Variable], lane: Expr, value: Expr) -> None:
        width = parts[0].line_size
        if len(parts) > 1:
            lane, value = (
                self.reusable(lane, "lane"),
                value if build.number(lane) is not None else self.reusable(value, "stored"),
            )
        within = None if width == 1 else lane if len(parts) == 1 else build.apply("bit_and", lane, width - 1)
        rest: tuple[Statement, ...] = (Assign(parts[-1], value, within),)
        for number in reversed(range(len(parts) - 1)):
            with self.capture() as chosen:
                self.branch(
                    If(build.apply("lt", lane, (number + 1) * width), (Assign(parts[number], value, within),), rest)
                )
            rest = tuple(chosen)
        self.emit(*rest)

    def _conditional(self, expr: Apply) -> Sequence[Expr]:
        condition = self.reusable(self.expr(expr.args[0]), "holds")
        with self.capture() as first:
            then = self.parts(expr.args[1])
        with self.capture() as second:
            otherwise = self.parts(expr.args[2])
        if not first and not second:
            return [build.choose(condition, a, b) for a, b in zip(then, otherwise, strict=True)]
        results = self.variable_parts(self.temporary("chosen", expr.type))
        arms = ((*needs, *map(Assign, results, values)) for needs, values in ((first, then), (second, otherwise)))
        self.emit(*map(Declare, results), If(condition, next(arms), next(arms)))
        return results

    def _call(self, call: Call) -> Sequence[Expr]:
        count = self.count(call.type)
        if count > 1 and not is_lanewise(call.function, call.type.lanes):
            body, result = inline(call, self)
            self.emit(*self.block(body))
            return self.parts(result)
        args = [self.parts(arg) for arg in call.args]
        function = call.function if count == 1 else Narrowing(self.ids, self.part_type).function(call.function)
        if function not in self._functions:
            self._functions[function] = self.function(function)
        if count == 1:
            return [Call(self._functions[function], tuple(part for parts in args for part in parts), call.span)]
        args = [parts if len(parts) > 1 else [self.reusable(parts[0], "each")] * count for parts in args]
        return [Call(self._functions[function], each, call.span) for each in zip(*args, strict=True)]


def _reads_across(value: Expr, target: Variable, same_place: Expr) -> bool:
    if value == same_place:
        return False
    if isinstance(value, Apply) and value.op != "line":
        return value.op != "splat" and any(_reads_across(arg, target, same_place) for arg in value.args)
    return target in walk.subexpressions(value)
