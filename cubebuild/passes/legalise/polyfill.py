"""Gives every operation a form that the target spells: a portable function, or the same operation lane by lane."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from cubebuild.frontend.portable import Fixed
from cubebuild.ir import build, walk
from cubebuild.ir.constants import constant
from cubebuild.ir.nodes import (
    Access,
    Apply,
    Assign,
    Call,
    Declare,
    Expr,
    Function,
    If,
    Load,
    Return,
    Statement,
    Store,
    While,
)
from cubebuild.ir.types import ELEMENTS, I32, Type
from cubebuild.ir.variables import Kind, Role, Variable
from cubebuild.passes.context import portable
from cubebuild.passes.lower.bounds import flat_access, offset_of, offsets_of, with_offsets
from cubebuild.passes.rewriters import TargetRewriter
from cubebuild.passes.spelling import USE, is_operator, operand_type
from cubebuild.tables import OPERATIONS

_DIVISIONS = {"trunc_div": "safe_div", "trunc_rem": "safe_rem"}
_MOST_LANES_WRITTEN_OUT = 4  # a helper for a wider line is a loop


class Polyfill(TargetRewriter):
    def apply(self, expr: Apply) -> Expr:
        if expr.op == "if" and self.table.abilities.eager_conditionals and any(map(_may_not_end, expr.args[1:])):
            result = self.temporary("chosen", expr.type)
            self.emit(Declare(result))
            self.statement(If(expr.args[0], (Assign(result, expr.args[1]),), (Assign(result, expr.args[2]),)))
            return result
        if self._is_converting_load(expr):
            return replace(expr, args=self.exprs(expr.args))
        rewritten = super().apply(expr)
        is_new = isinstance(rewritten, Apply) and rewritten.op == expr.op
        return self._spelt(rewritten) if isinstance(rewritten, Apply) and is_new else rewritten

    def statement(self, statement: Statement) -> None:
        match statement:
            case Assign(variable, value, lane) if lane and not self._can_index(lane):
                super().statement(
                    Assign(variable, portable("lines.with_lane", variable, lane, value), span=statement.span)
                )
            case Store(access, value) if access.lane and not self._can_index(access.lane):
                whole = flat_access(access, offset_of(access))
                line = portable("lines.with_lane", Load(whole, access.array.type), access.lane, value)
                super().statement(Store(whole, line, statement.span))
            case Store(access, Apply("cast", (value,)) as cast) if (
                row := self.spellings.row(cast.type.element)
            ) and row.store:
                self.emit(Store(self.access(access), replace(cast, args=(self.expr(value),)), statement.span))
            case _:
                super().statement(statement)

    def function(self, function: Function) -> Function:
        return self._finished(super().function(function))

    def _finished(self, function: Function) -> Function:
        """Marks a function as rewritten, since the arguments of a portable function pass through here twice."""
        self._functions[function] = function
        return function

    def access(self, access: Access) -> Access:
        if self.table.abilities.narrow_offsets and any(at.type.element.bits > 32 for at in offsets_of(access)):
            access = with_offsets(access, lambda at, _: build.cast(at, I32) if at.type.element.bits > 32 else at)
        return super().access(access)

    def _spelt(self, expr: Apply) -> Expr:
        """`expr` has operands that are spelt already."""
        op, args, row = expr.op, expr.args, OPERATIONS[expr.op]
        if op == "lane":
            return expr if self._can_index(args[1]) else self._portable("lines.lane_at", args)
        if op in ("splat", "line", "if", "and", "or", "known_positive") or self._is_done_by_masks(expr):
            return expr
        if (own := self.spellings.of(expr)) and own.startswith(USE):
            return self._portable(own.removeprefix(USE), args)
        if own:
            count_type = self.table.abilities.shift_count
            if count_type and op.endswith(("shl", "shr")):
                return replace(expr, args=(args[0], build.cast(args[1], ELEMENTS[count_type])))
            return self._untrapped(expr) if op in _DIVISIONS and self._may_trap(args[1]) else expr
        if row.combine:
            return self._helper(f"{op.removeprefix('lane_')}_lanes", args, partial(self._reduced, row.combine))
        scalar = Apply(op, tuple(Variable(Kind(Role.IMMUTABLE), arg.type.scalar) for arg in args), expr.type.scalar)
        spelling = self.spellings.of(scalar) or ""
        if expr.type.line and (spelling or not self.lines.operators):
            return self._lane_by_lane(expr, spelling)
        if op == "cast" and args[0].type.element.is_float and expr.type.element.is_int:
            name = f"{args[0].type.element}_to_{expr.type.element}"
            return self._portable("conversions.saturating_cast", (Fixed(expr.type.scalar), *args), name)
        if row.portable:
            return self._portable(row.portable, args)
        if op.startswith("strict_"):
            help = "move it out of the strict function, or list the other targets under `targets`"
            raise self.context.unsupported(f"a strict `{op.removeprefix('strict_')}` of {expr.type}", expr.span, help)
        raise self.context.unsupported(f"`{op}` on {operand_type(expr)}", expr.span)

    def _reduced(self, op: str, line: Expr) -> Expr:
        """On a CPU, a register at a time and then by shuffles: no C compiler finds those in a tree of the lanes."""
        register = self.lines.registers.least_bytes
        if not register or line.type.lanes < 4:
            return _tree(op, line)
        if line.type.element.is_bool:
            return build.apply("ne", self._reduced(op, self._kept("flags", build.cast(line, I32))), 0)
        step = min(register // line.type.element.size, line.type.lanes)
        lanes = [build.lane(line, lane) for lane in range(line.type.lanes)]
        groups = [build.line(lanes[at : at + step]) for at in range(0, len(lanes), step)]
        if groups[1:]:
            line = self._kept("folded", _pairwise(op, groups))
        for distance in (step >> k for k in range(1, step.bit_length())):
            swapped = build.line([build.lane(line, lane ^ distance) for lane in range(step)])
            line = self._kept("folded", build.apply(op, line, swapped))
        return build.lane(line, 0)

    def _kept(self, name: str, value: Expr) -> Variable:
        """Numbered within its helper, so that helpers which are alike are equal."""
        local = Variable(Kind(Role.IMMUTABLE, name, len(self.out)), value.type)
        self.emit(Declare(local, value))
        return local

    def _may_trap(self, divisor: Expr) -> bool:
        traps = self.table.abilities.trapping_division and divisor.type.element.is_int
        return traps and build.number(divisor) in (None, 0, -1) and not walk.is_op(divisor, "known_positive")

    def _untrapped(self, division: Apply) -> Expr:
        a, b = (Variable(Kind(Role.IMMUTABLE, label), division.type) for label in "ab")
        if division.type.element.is_signed:
            divisor = self._portable("integers.safe_divisor", (a, b))
        else:
            divisor = self._portable("integers.nonzero_divisor", (b,))
        result = replace(division, args=(a, divisor))
        helper = Function(_DIVISIONS[division.op], (a, b), division.type, (Return(result),))
        return Call(self._finished(helper), division.args)

    def _portable(self, path: str, args: Sequence[Expr | Fixed], name: str = "") -> Expr:
        return self.expr(portable(path, *args, name=name))

    def _lane_by_lane(self, expr: Apply, spelling: str) -> Expr:
        """A helper that works on each lane. A splat is passed as its scalar, but not to `where`, so that one serves."""
        op, lanes = expr.op, expr.type.lanes
        args = [arg.args[0] if isinstance(arg, Apply) and arg.op == "splat" else arg for arg in expr.args]
        args = args if op != "where" and any(arg.type.line for arg in args) else list(expr.args)

        def at(parameters: Sequence[Expr], lane: Expr) -> Expr:
            operands = tuple(build.lane(each, lane) if each.type.line else each for each in parameters)
            return Apply(op, operands, expr.type.scalar, expr.span)

        def written_out(*parameters: Expr) -> Expr:
            return build.line([at(parameters, constant(lane, I32)) for lane in range(lanes)])

        def looped(*parameters: Expr) -> Expr:
            result, lane = (
                Variable(Kind(Role.MUTABLE, "result"), expr.type),
                Variable(Kind(Role.MUTABLE, "i"), Type(I32)),
            )
            header = Declare(lane, constant(0, I32)), Assign(lane, build.apply("add", lane, 1))
            self.emit(
                Declare(result),
                While(build.apply("lt", lane, lanes), (Assign(result, at(parameters, lane), lane),), *header),
            )
            return result

        if self._claims_overload(op, spelling, args):
            name = f"operator{spelling}"
        else:
            name = (
                f"{'as' if op == 'bitcast' else 'to'}_{expr.type.tag}"
                if "cast" in op
                else f"{op}_{operand_type(expr).tag}"
            )
        return self._helper(
            name, args, looped if lanes > _MOST_LANES_WRITTEN_OUT and self.lines.indexed else written_out
        )

    def _claims_overload(self, op: str, spelling: str, args: Sequence[Expr]) -> bool:
        """Two operations can share an operator, as `ne` and `bit_xor` of bools do, but only one can define it."""
        if not (self.lines.overloads and is_operator(spelling)) or spelling in ("?:", "&&", "||"):
            return False
        return self.context.overloaded.setdefault((spelling, tuple(arg.type for arg in args)), op) == op

    def _helper(self, name: str, args: Sequence[Expr], body: Callable[..., Expr]) -> Expr:
        parameters = tuple(
            Variable(Kind(Role.IMMUTABLE, label), arg.type) for label, arg in zip("abc", args, strict=False)
        )
        with self.capture() as statements:
            result = body(*parameters)
        function = Function(name, parameters, result.type, (*statements, Return(result)))
        if function not in self._functions:
            self._functions[function] = self.function(function)
        return Call(self._functions[function], tuple(args))

    def _can_index(self, lane: Expr) -> bool:
        return self.lines.indexed or build.number(lane) is not None

    def _is_converting_load(self, expr: Apply) -> bool:
        row = self.spellings.row(expr.args[0].type.element)
        return expr.op == "cast" and isinstance(expr.args[0], Load) and row is not None and bool(row.load)

    def _is_done_by_masks(self, expr: Apply) -> bool:
        return self.lines.masks and expr.op == "cast" and expr.args[0].type.element.is_bool and bool(expr.type.line)


def _tree(op: str, line: Expr) -> Expr:
    return _pairwise(op, [build.lane(line, lane) for lane in range(line.type.lanes)])


def _pairwise(op: str, terms: list[Expr]) -> Expr:
    """It is both the more accurate order and the faster one."""
    while len(terms) > 1:
        terms = [build.apply(op, a, b) for a, b in zip(terms[::2], terms[1::2], strict=True)]
    return terms[0]


def _may_not_end(expr: Expr) -> bool:
    """WGSL's `select` evaluates both arms. That is harmless, unless a loop in one needs the condition to end."""
    called = walk.functions((Return(expr),))
    return any(isinstance(each, While) for function in called for each in walk.statements(function.body))
