"""An arbitrary call and an arbitrary unit of one of its launches: all that the host has checked is known of them."""

import ast
import math
from collections.abc import Container
from functools import reduce

from cubebuild.ir import walk
from cubebuild.ir.nodes import Block
from cubebuild.ir.program import MOST_CUBES, Grid, Signature
from cubebuild.ir.variables import Role
from cubebuild.prove.doubts import Ranges
from cubebuild.prove.engine.arithmetic import EXACT, compare, exactly
from cubebuild.prove.engine.digits import intervals_on
from cubebuild.prove.engine.terms import FALSE, ONE, TRUE, ZERO, Condition, Term, Terms, Traits, Varies
from cubebuild.symbolic.formula import PYTHON_OPERATORS, Formula, conjuncts
from cubebuild.symbolic.intervals import range_of
from cubebuild.symbolic.polynomial import Poly
from cubebuild.symbolic.ranges import FormulaRanges
from cubebuild.tables import BUILTINS

_VAST = (-(1 << 256), 1 << 256)


class _Unsupported(Exception):
    """A formula has a float, or an operator that terms lack. Nothing is then assumed of its value."""


class Launch:
    def __init__(self, signature: Signature, grid: Grid, body: Block, plane_dim: int, ranges: Ranges) -> None:
        """`ranges` has only tensors whose elements stay within them. `body` is as hosts see it, with no assertion."""
        self.terms, self.signature, self.grid, self.plane_dim, self.ranges = Terms(), signature, grid, plane_dim, ranges
        self.written = {each.kind for each in walk.written_arrays(body)}
        self.has_fence = walk.has_fence(body)
        self.known: list[Condition] = []
        self.values: dict[str, Term] = {}  # the sizes, and the scalars that are integers or bools
        self._builtins: dict[str, Poly] = {"PLANE_DIM": Poly.of(plane_dim)}
        self._choose_values(ranges)
        self.shapes = {
            each.name: tuple(self.terms.as_one_atom(self.number(extent)) for extent in each.shape)
            for each in self.signature.buffers
        }
        self.strides: list[Poly] = []
        self._limit_tensors()
        self._narrow()
        self._choose_trips()
        self._place_unit({each.name for each in walk.variables(body, Role.BUILTIN)})

    def builtin(self, name: str) -> Poly:
        if name not in self._builtins:
            formula = BUILTINS[name].formula
            assert formula is not None
            self._builtins[name] = self.number(Formula(formula))
            if name == "PLANE_POS":
                self.terms.declare_uniform(self._builtins[name], Varies.PLANE)
        return self._builtins[name]

    def number(self, formula: Formula) -> Poly:
        try:
            return self._number(formula.tree)
        except _Unsupported:
            return self.terms.unknown(_VAST)

    def _choose_values(self, ranges: Ranges) -> None:
        signature, terms = self.signature, self.terms
        intervals = dict.fromkeys(signature.sizes, (0, signature.largest_size))
        for name, element in signature.scalars.items():
            if element.is_int:
                intervals[name] = range_of(element)
            elif element.is_bool:
                self.values[name] = terms.maybe()
        required = [part.tree for each in signature.requirements for part in each.condition.conjuncts]
        for name, ends in ranges.items():
            if name in intervals:
                limits = (f"{name} {op} ({end})" for op, end in zip((">=", "<="), ends, strict=True) if end is not None)
                required += (Formula(each).tree for each in limits)
        narrowed = reduce(FormulaRanges.assuming, required, FormulaRanges(intervals))
        intervals = {name: narrowed.of(ast.Name(name)) or whole for name, whole in intervals.items()}
        divisors, twins = _divisors(required), _twins(required)

        # A size that must be a multiple is written as one, and equal sizes are one term, which spares reasoning.
        for name in sorted(intervals, key=lambda each: (each in twins, each in divisors)):
            low, high = intervals[name]
            if isinstance(value := self.values.get(twins.get(name, "")), Poly):
                self.values[name] = value
                self.known.append(terms.between(low, value, high))
                continue
            try:
                unit = self._number(divisors[name]) if name in divisors else ONE
            except _Unsupported:
                unit = ONE
            if unit == ONE or low < 0 or (least := terms.interval(unit)[0]) < 1:
                self.values[name] = terms.unknown((low, high))
            else:
                self.values[name] = value = terms.unknown((min(low, 1, high // least), high // least)) * unit
                self.known.append(terms.between(low, value, high))
        for condition in required:
            try:
                self.known.append(self._truth(condition))
            except _Unsupported:
                continue

    def _limit_tensors(self) -> None:
        largest = self.signature.largest_size
        for tensor in self.signature.buffers:
            shape, stride, strides = self.shapes[tensor.name], ONE, []
            for extent in reversed(shape):
                strides.append(stride)
                stride = stride * extent
            self.known += (self.terms.between(0, each, largest) for each in (*shape, stride))
            self.strides += (*shape, *strides)
            if tensor.placement:  # a body reaches such a tensor only by its indices, so a dense one stands for any
                self.values |= zip(tensor.placement, (stride, ZERO, *reversed(strides)), strict=True)

    def _narrow(self) -> None:
        """Nothing is asked about a call that the host refuses, so what is known may as well be in the intervals."""
        known = [part for each in self.known for part in self.terms.conjuncts(each)]
        self.terms.intervals.update(intervals_on(self.terms, known) or {})

    def _choose_trips(self) -> None:
        for name, formula in self.grid.trips:
            count = self.number(formula)
            last = min(self.terms.interval(count)[1] - 1, int(self.signature.index_type.max))
            self.values[name] = trip = self._below(last, Varies.LAUNCH)
            self.known.append(self.terms.less(trip, count))

    def _place_unit(self, used: Container[str]) -> None:
        terms, most = self.terms, int(self.signature.index_type.max)
        for axis, units, cubes in zip("XYZ", self.grid.cube_dim, self.grid.cubes, strict=True):
            is_counted = self.grid.indirect is not None and cubes.constant is None  # by an earlier launch
            count = terms.unknown((1, MOST_CUBES)) if is_counted else self.number(cubes)
            last_cube = min(terms.interval(count)[1], MOST_CUBES) - 1
            cube, unit = self._below(last_cube, Varies.CUBE), self._below(units - 1, Varies.UNIT)
            self._builtins |= {
                f"CUBE_DIM_{axis}": Poly.of(units),
                f"CUBE_COUNT_{axis}": count,
                f"CUBE_POS_{axis}": cube,
                f"UNIT_POS_{axis}": unit,
            }
            self.known.append(terms.less(cube, count))
            if f"ABSOLUTE_POS_{axis}" in used:
                self.known.append(terms.at_most(count * units - 1, most))
        total = self.builtin("CUBE_COUNT")
        self.known.append(terms.at_most(total, most))
        if "ABSOLUTE_POS" in used:
            self.known.append(terms.at_most(total * self.grid.units - 1, most))

    def _below(self, last: int, varies: Varies) -> Poly:
        return self.terms.unknown((0, max(last, 0)), Traits(varies))

    def _number(self, node: ast.expr) -> Poly:
        value = self._term(node)
        return value if isinstance(value, Poly) else self.terms.choose(value, ONE, ZERO)

    def _truth(self, node: ast.expr) -> Condition:
        value = self._term(node)
        return -self.terms.equal(value, 0) if isinstance(value, Poly) else value

    def _term(self, node: ast.expr) -> Term:
        terms = self.terms
        match node:
            case ast.Constant(bool(truth)):
                return TRUE if truth else FALSE
            case ast.Constant(int(number)):
                return Poly.of(number)
            case ast.Name() | ast.Attribute() | ast.Subscript() if (name := ast.unparse(node)) in self.values:
                return self.values[name]
            case ast.Name(name) if name in BUILTINS:
                return self.builtin(name)
            case ast.UnaryOp(ast.Not(), operand):
                return -self._truth(operand)
            case ast.UnaryOp(ast.USub(), operand):
                return -self._number(operand)
            case ast.BinOp(left, op, right) if type(op) in PYTHON_OPERATORS:
                return self._binary(PYTHON_OPERATORS[type(op)], self._number(left), self._number(right))
            case ast.BoolOp(op, [first, *others]):
                rest = others[0] if len(others) == 1 else ast.BoolOp(op, others)
                sides = (rest, first) if isinstance(op, ast.And) else (first, rest)
                return self._term(ast.IfExp(first, *sides))
            case ast.IfExp(test, then, otherwise):
                a, b = self._term(then), self._term(otherwise)
                if isinstance(a, Poly) or isinstance(b, Poly):
                    return terms.choose(self._truth(test), self._number(then), self._number(otherwise))
                return terms.either(self._truth(test), a, b)
            case ast.Compare(left, [op], [right]) if type(op) in PYTHON_OPERATORS:
                return compare(terms, PYTHON_OPERATORS[type(op)], self._number(left), self._number(right))
            case ast.Compare(ops=[_, _, *_]):
                return terms.all(*map(self._truth, conjuncts(node)))
            case ast.Call(ast.Name(name), arguments):
                return self._call(name, [*map(self._number, arguments)])
        raise _Unsupported

    def _binary(self, op: str, a: Poly, b: Poly) -> Poly:
        if op in ("shl", "shr", "pow"):
            low, high = self.terms.interval(b)
            if op == "pow" and low == high and 0 <= low <= 4:
                return math.prod([a] * low, start=ONE)
            if low < 0 or high > 64 or (op == "pow" and a.constant != 2):
                raise _Unsupported
            power = self.terms.power_of_two(b)
            return power if op == "pow" else exactly(self.terms, "mul" if op == "shl" else "floor_div", a, power)
        return self._call(op, [a, b])

    def _call(self, name: str, operands: list[Poly]) -> Poly:
        if name in ("min", "max"):
            return reduce(lambda a, b: exactly(self.terms, name, a, b), operands)
        if name not in EXACT:
            raise _Unsupported
        return exactly(self.terms, name, *operands)


def _divisors(conditions: list[ast.expr]) -> dict[str, ast.expr]:
    """For each `n % d == 0`, n's d: the largest, if it has several numbers."""
    found: dict[str, ast.expr] = {}
    for condition in conditions:
        match condition:
            case ast.Compare(ast.BinOp(ast.Name(name), ast.Mod(), divisor), [ast.Eq()], [ast.Constant(0)]):
                match found.get(name), divisor:
                    case ast.Constant(int(before)), ast.Constant(int(number)):
                        found[name] = ast.Constant(math.lcm(before, number))
                    case _:
                        found.setdefault(name, divisor)
    return found


def _twins(conditions: list[ast.expr]) -> dict[str, str]:
    found = {}
    for condition in conditions:
        match condition:
            case ast.Compare(ast.Name(name), [ast.Eq()], [ast.Name(other)]):
                found[name] = other
    return found
