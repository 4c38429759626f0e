"""Algebraic simplification: drops what range analysis can decide, and joins constants.

It works from the leaves up, and the analysis has already followed each value through the locals that hold it. So one
run reaches the fixed point: `b = step % 1` and then `if b * 256 + i < n`, within `if i < n`, leaves neither.

Float arithmetic is left alone, since `0 * x` may be NaN.
"""

from cubebuild.ir import build
from cubebuild.ir.exits import terminates
from cubebuild.ir.identities import without_identity
from cubebuild.ir.nodes import Apply, Assign, Block, Expr, Statement
from cubebuild.ir.types import CONDITION
from cubebuild.ir.variables import Role, Variable
from cubebuild.passes.analysis.integers import is_scalar_int
from cubebuild.passes.analysis.ranges import RangeRewriter


class Simplify(RangeRewriter):
    def block(self, block: Block) -> Block:
        """Nothing is kept after an exit that no longer has a condition."""
        block = super().block(block)
        return next((block[: at + 1] for at, each in enumerate(block[:-1]) if terminates((each,))), block)

    def statement(self, statement: Statement) -> None:
        """`a |= 0` would leave `a = a`, at which compilers warn."""
        super().statement(statement)
        last = self.out[-1] if isinstance(statement, Assign) else None
        if isinstance(last, Assign) and last.value == last.variable and last.lane is None:
            self.out.pop()

    def expr(self, expr: Expr) -> Expr:
        if expr.type == CONDITION:
            for outcome in (True, False):
                if self.known.proves(expr, outcome):
                    return build.literal(outcome, CONDITION)
        elif isinstance(expr, Variable) and expr.role is not Role.CONSTANT and is_scalar_int(expr):
            number = self.known.unwrapped(expr).constant
            if number is not None and expr.element.min <= number <= expr.element.max:
                return build.literal(number, expr.type)
        return super().expr(expr)

    def apply(self, expr: Apply) -> Expr:
        if expr.op in ("min", "max") and is_scalar_int(expr):
            for smaller, larger in (expr.args, expr.args[::-1]):
                if self.known.at_least(larger, smaller):
                    return self.expr(smaller if expr.op == "min" else larger)
        result = without_identity(super().apply(expr))
        match result:
            case Apply("floor_div", (Apply("mul", (value, factor)), divisor)) if is_scalar_int(result):
                a, b = (int(build.number(each) or 0) for each in (factor, divisor))
                if a > 0 < b and a % b == 0 and self.known.fits(self.known.value(value) * a, result.type.element):
                    return without_identity(build.apply("mul", value, a // b, span=expr.span))
        return reassociated(result)


def reassociated(expr: Expr) -> Expr:
    """`x * 4 * 16` as `x * 64`, and likewise for `+` and `//`. With positive constants, no new overflow can arise."""
    match expr:
        case Apply("add" | "mul" | "floor_div" as op, (Apply(inner, (value, first)), second)) if inner == op:
            a, b = build.number(first) or 0, build.number(second) or 0
            joined = a + b if op == "add" else a * b
            if expr.type.element.is_int and a > 0 < b and joined <= expr.type.element.max:
                return build.apply(op, value, joined, span=expr.span)
    return expr
