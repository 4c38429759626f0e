"""A launcher's checks of its arguments: those of `spec.binding`, less any that the ranges of the values prove."""

import ast
from collections.abc import Iterable, Sequence
from functools import reduce
from typing import NamedTuple

from cubebuild.codegen.text import Text, operate
from cubebuild.ir import walk
from cubebuild.ir.order import Repeat
from cubebuild.ir.program import MOST_CUBES, Kernel, Parameter, Signature
from cubebuild.ir.variables import Role
from cubebuild.launchers.formulas import HostScope
from cubebuild.symbolic.formula import Formula

LOOP_BUDGET = (
    65535  # the iterations, of all its loops together, after which older releases of lavapipe cut a unit's short
)


class HostCheck(NamedTuple):
    failed: str  # the condition under which the call is refused
    message: str


class Checks:
    def __init__(self, scope: HostScope) -> None:
        self.scope = scope  # what is known once all the tests so far have passed
        self.tests: list[HostCheck] = []

    def require(self, condition: ast.expr, message: str) -> None:
        steps, self.scope = self.scope.steps([condition])
        self._add(joined("||", (scope.condition(scope.negated(test)) for scope, test in steps)), message)

    def count_of(self, tensor: Parameter, signature: Signature) -> str:
        """Checks a tensor's shape, and gives the text for its number of elements."""
        dimensions = [dimension.tree for dimension in tensor.shape]
        for dimension in dimensions:
            self._is_count(dimension, f"the shape of {tensor.name}", "has a negative dimension")
        for node in (*dimensions, _product(dimensions)):
            message = f"{tensor.name} is too large for {signature.index_type} positions"
            self._at_most(node, signature.largest_size, "LARGEST", message)
        return self.scope.term(_product(dimensions)).text.code

    def axes_of(self, view: Parameter) -> list[tuple[str, str]]:
        """Checks the shape of a `strided` tensor, and gives the text for the extent and the stride of each axis."""
        for dimension in view.shape:
            self._is_count(dimension.tree, f"the shape of {view.name}", "has a negative dimension")
        axes = zip(view.shape, view.placement[2:], strict=True)
        return [(self.scope.number(n.tree).text.code, self.scope.names[stride].text.code) for n, stride in axes]

    def grid(self, kernel: Kernel, signature: Signature) -> None:
        counts = [count.tree for count in kernel.grid.cubes]
        for count in counts:
            self._is_count(count, "the grid", "has a negative number of cubes")
        total = _product([count.tree for count in kernel.grid.cubes if count.constant != 1])
        self._at_most(total, MOST_CUBES, str(MOST_CUBES), "the grid has too many cubes")
        spans = {f"ABSOLUTE_POS_{'XYZ'[axis]}": (counts[axis], kernel.grid.cube_dim[axis]) for axis in range(3)}
        spans["ABSOLUTE_POS"] = total, kernel.grid.units
        bodies = (kernel.body, *(function.body for function in walk.functions(kernel.body)))
        builtins = {each.name for body in bodies for each in walk.variables(body, Role.BUILTIN)}
        for name in sorted(spans.keys() & builtins):
            cubes, units = spans[name]
            if (most := (int(signature.index_type.max) + 1) // units) < MOST_CUBES:
                self._at_most(cubes, most, str(most), f"the grid has more units than {name} can count")

    def repeat(self, repeat: Repeat, signature: Signature) -> None:
        for guard in self.scope.guards(repeat.trips.tree):
            self.require(guard, f"a repeat requires {ast.unparse(guard)}")
        self._at_most(repeat.trips.tree, signature.largest_size, "LARGEST", "a repeat has too many trips")

    def loops(self, bounds: Sequence[Formula | None], cuts_loops: Text) -> None:
        """Of each launch's iterations. The driver is asked only about a call that may pass the budget."""
        message = f"the kernel may loop over {LOOP_BUDGET:,} times, which this driver cuts short; use a newer Mesa"
        if None in bounds:
            self._add(cuts_loops, message)
            return
        for term in map(self.scope.value, filter(None, bounds)):
            if term.low > LOOP_BUDGET:
                self._add(cuts_loops, message)
            elif term.high > LOOP_BUDGET:
                self._add(joined("&&", [operate(">", [term.text, Text(str(LOOP_BUDGET))]), cuts_loops]), message)

    def _is_count(self, node: ast.expr, subject: str, complaint: str) -> None:
        for guard in self.scope.guards(node):
            self.require(guard, f"{subject} requires {ast.unparse(guard)}")
        if (term := self.scope.term(node)).low < 0:
            self._add(operate("<", [term.text, Text("0")]), f"{subject} {complaint}")

    def _at_most(self, node: ast.expr, most: int, spelling: str, message: str) -> None:
        if (term := self.scope.term(node)).high > most:
            self._add(operate(">", [term.text, Text(spelling)]), message)

    def _add(self, failed: Text, message: str) -> None:
        if all(earlier.failed != failed.code for earlier in self.tests):
            self.tests.append(HostCheck(failed.code, message))


def joined(symbol: str, parts: Iterable[Text]) -> Text:
    return reduce(lambda a, b: operate(symbol, [a, b]), parts)


def _product(factors: Sequence[ast.expr]) -> ast.expr:
    return reduce(lambda a, b: ast.BinOp(a, ast.Mult(), b), factors or [ast.Constant(1)])
