"""Divides by a size with a multiplication. A GPU has no integer divider, and spends some twenty instructions on one.

The host adds `(2**32 - 1) // n` to the info struct. `divide_by` and `remainder_by` of the portable library use it.

It leaves `index: i64`, an operand that may be negative or overflow, and a division outside the loops of a kernel with
barriers. A CPU has a divider, and the tables of WGSL and Vulkan have no high product, so those do not run it.
"""

import ast
from collections.abc import Mapping
from functools import cached_property

from cubebuild.ir import build, walk
from cubebuild.ir.nodes import Apply, Declare, Expr, Statement, While
from cubebuild.ir.types import I32, U32, Type
from cubebuild.ir.variables import Kind, Role, Variable
from cubebuild.passes.analysis.integers import IntegerFacts
from cubebuild.passes.analysis.preconditions import preconditions
from cubebuild.passes.context import portable
from cubebuild.passes.rewriters import TargetRewriter
from cubebuild.passes.simt.converge import holds_cube_barrier
from cubebuild.passes.state import State
from cubebuild.symbolic.formula import Formula

_LONGEST = 32  # nodes of a local's value, which chained squares would double each time
_FUNCTIONS = {"trunc_div": "divide_by", "trunc_rem": "remainder_by"}
_ON_THE_HOST = {
    "add": "({} + {})",
    "sub": "({} - {})",
    "mul": "({} * {})",
    "floor_div": "({} // {})",
    "trunc_div": "({} // {})",
    "min": "min({}, {})",
    "max": "max({}, {})",
}


def divide_by_multipliers(state: State) -> State:
    rewriter = _Multipliers(state)
    if not any(map(rewriter.is_candidate, walk.expressions(state.body))):
        return state
    body = rewriter.block(state.body)
    geometry = state.geometry._replace(counts=state.geometry.counts | rewriter.multipliers)
    return state.with_body(body)._replace(geometry=geometry) if rewriter.multipliers else state


class _Multipliers(TargetRewriter):
    def __init__(self, state: State) -> None:
        super().__init__(state)
        self.multipliers: dict[Variable, Formula] = {}
        # A cube whose units meet does enough work not to notice a division outside its loops.
        self._is_hot = not holds_cube_barrier(*state.body)

    def statement(self, statement: Statement) -> None:
        was_hot, self._is_hot = self._is_hot, self._is_hot or isinstance(statement, While)
        super().statement(statement)
        self._is_hot = was_hot

    def is_candidate(self, expr: Expr) -> bool:
        """Until `polyfill`, these two operations have no negative operand."""
        if not (isinstance(expr, Apply) and expr.op in _FUNCTIONS):
            return False
        return expr.type in (Type(I32), Type(U32)) and build.number(expr.args[1]) is None

    def apply(self, expr: Apply) -> Expr:
        size = self._on_the_host(expr.args[1]) if self._is_hot and self.is_candidate(expr) else None
        if size is None or self._on_the_host(expr.args[0]):  # what is the same for all units is worked out once anyway
            return super().apply(expr)
        name, dividend, divisor = _FUNCTIONS[expr.op], self.expr(expr.args[0]), _plain(expr.args[1])
        return portable(f"integers.{name}", dividend, divisor, self._multiplier(divisor, size), name=name)

    def _multiplier(self, divisor: Expr, size: str) -> Variable:
        formula = Formula(ast.unparse(ast.parse(f"{U32.max} // max({size}, 1)")))
        if known := next((each for each, value in self.multipliers.items() if value == formula), None):
            return known
        name = "_".join(each.name for each in _names(divisor))
        is_a_field = isinstance(divisor, Variable) and divisor.role is Role.SCALAR  # so all launches share its own
        variable = Variable(Kind(Role.SCALAR, f"{name}_multiplier", 1 if is_a_field else next(self.ids)), Type(U32))
        self.multipliers[variable] = formula
        return variable

    def _on_the_host(self, expr: Expr) -> str | None:
        """A formula with the same value for every call. So no step may overflow, which the host's would not."""
        expr = self._resolved(expr, self._values)
        if isinstance(expr, Variable) and expr in self.state.geometry.counts:
            return f"({self.state.geometry.counts[expr]})"
        if isinstance(expr, Variable):
            is_given = expr.role is Role.SCALAR and expr.name.isidentifier() and expr.element.is_int
            return expr.name if is_given else str(n) if isinstance(n := build.number(expr), int) else None
        if not isinstance(expr, Apply) or expr.op not in _ON_THE_HOST:
            return None
        parts = [self._on_the_host(each) for each in expr.args]
        if not all(parts) or (expr.op.endswith("div") and (build.number(expr.args[1]) or 0) < 1):
            return None
        is_exact = self._facts.fits(self._facts.unwrapped(expr), expr.type.element)
        return _ON_THE_HOST[expr.op].format(*parts) if is_exact else None

    def _resolved(self, expr: Expr, values: Mapping[Variable, Expr]) -> Expr:
        """With these locals' values in their places."""
        expr = _plain(expr)
        if isinstance(expr, Apply) and expr.op in _ON_THE_HOST:
            return Apply(expr.op, tuple(self._resolved(each, values) for each in expr.args), expr.type)
        return values.get(expr, expr) if isinstance(expr, Variable) else expr

    @cached_property
    def _values(self) -> dict[Variable, Expr]:
        """Of the immutable locals that depend on nothing but sizes and scalars."""
        values: dict[Variable, Expr] = {}
        for each in walk.statements(self.state.body):
            if isinstance(each, Declare) and each.variable.is_immutable and each.value:
                is_given = all(part in values or part.role is Role.SCALAR for part in _names(each.value))
                if is_given and len(list(walk.subexpressions(value := self._resolved(each.value, values)))) <= _LONGEST:
                    values[each.variable] = value
        return values

    @cached_property
    def _facts(self) -> IntegerFacts:
        return preconditions(self.state.program._replace(checked=True), self.grid)


def _plain(expr: Expr) -> Expr:
    return expr.args[0] if isinstance(expr, Apply) and expr.op == "known_positive" else expr


def _names(expr: Expr) -> list[Variable]:
    return [each for each in walk.subexpressions(expr) if isinstance(each, Variable) and each.role is not Role.CONSTANT]
