"""Expressions that the host evaluates, with Python's unbounded arithmetic: dimensions, grids and requirements."""

import ast
import math
import operator
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property
from typing import Any

from cubebuild.support.diagnostics import CubebuildError

Number = bool | int | float
_Values = Mapping[str, Number]
_Evaluator = Callable[[_Values], Any]

MAX_INTEGER_BITS = 4096


class FormulaError(CubebuildError):
    """A formula has no value for these sizes."""


def _within_limit(bits: float) -> None:
    if bits > MAX_INTEGER_BITS:
        raise OverflowError(f"the result is longer than the limit of {MAX_INTEGER_BITS} bits")


def _multiply(a: Number, b: Number) -> Number:
    product = a * b
    if isinstance(product, int):
        _within_limit(product.bit_length())
    return product


def _power(base: Number, exponent: Number) -> Number:
    if isinstance(base, int) and isinstance(exponent, int) and abs(base) > 1 and exponent > 0:
        _within_limit(min(exponent, MAX_INTEGER_BITS) * math.log2(abs(base)) + 1)
    try:
        result: Number | complex = base**exponent
    except OverflowError:
        raise OverflowError("the result is too large for a float") from None
    if isinstance(result, complex):
        raise ValueError("a negative number to a fractional power is complex")
    return result


def _shift_left(value: Any, count: Any) -> Any:
    if isinstance(value, int) and isinstance(count, int) and value:
        _within_limit(value.bit_length() + count)
    return value << count


def _nan_wins(choose: Callable[[tuple[Number, ...]], Number]) -> Callable[..., Number]:
    return lambda *values: math.nan if any(value != value for value in values) else choose(values)


_minimum, _maximum = _nan_wins(min), _nan_wins(max)

# Python's own operators, except that none can exhaust time or memory. They raise ArithmeticError or ValueError.
BINARY: dict[type[ast.operator], Callable[[Any, Any], Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: _multiply,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: _power,
    ast.LShift: _shift_left,
    ast.RShift: operator.rshift,
    ast.BitAnd: operator.and_,
    ast.BitOr: operator.or_,
    ast.BitXor: operator.xor,
}
UNARY: dict[type[ast.unaryop], Callable[[Any], Any]] = {
    ast.UAdd: operator.pos,
    ast.USub: operator.neg,
    ast.Invert: lambda value: ~(+value),  # `+` makes a bool an int, on which `~` is not deprecated
    ast.Not: operator.not_,
}
COMPARISONS: dict[type[ast.cmpop], Callable[[Any, Any], bool]] = {
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}
# The row of the operations table for each.
PYTHON_OPERATORS: dict[type[ast.AST], str] = {
    ast.Add: "add", ast.Sub: "sub", ast.Mult: "mul", ast.Div: "div", ast.FloorDiv: "floor_div", ast.Mod: "mod",
    ast.Pow: "pow", ast.LShift: "shl", ast.RShift: "shr", ast.USub: "neg", ast.Not: "not",
    ast.BitAnd: "bit_and", ast.BitOr: "bit_or", ast.BitXor: "bit_xor", ast.Invert: "bit_not",
    ast.Eq: "eq", ast.NotEq: "ne", ast.Lt: "lt", ast.LtE: "le", ast.Gt: "gt", ast.GtE: "ge",
}  # fmt: skip
FUNCTIONS: dict[str, Callable[..., Any]] = {
    "abs": abs,
    "ceil_div": lambda a, b: -(-a // b),
    "clamp": lambda value, low, high: _minimum(_maximum(value, low), high),
    "max": _maximum,
    "min": _minimum,
}


class Formula:
    """Normalised Python text over sizes and scalars, with variants already substituted. Equal by text."""

    def __init__(self, text: str) -> None:
        self.text = text

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Formula) and self.text == other.text

    def __hash__(self) -> int:
        return hash(self.text)

    def __reduce__(self) -> tuple[type["Formula"], tuple[str]]:
        return Formula, (self.text,)

    def __repr__(self) -> str:
        return f"Formula({self.text!r})"

    def __str__(self) -> str:
        return self.text

    @cached_property
    def tree(self) -> ast.expr:
        """One of the numbers of a scalar, such as `a.real` or `view[1][2]`, is a name in it."""
        tree: ast.expr = ast.parse(self.text, mode="eval").body
        return _Paths().visit(tree) if "." in self.text or "[" in self.text else tree

    @cached_property
    def names(self) -> frozenset[str]:
        """The sizes and scalars that it reads."""
        nodes = list(ast.walk(self.tree))
        called = {node.func for node in nodes if isinstance(node, ast.Call)}
        return frozenset(node.id for node in nodes if isinstance(node, ast.Name) and node not in called)

    @cached_property
    def conjuncts(self) -> "list[Formula]":
        return [Formula(ast.unparse(part)) for part in conjuncts(self.tree)]

    @property
    def is_a_condition(self) -> bool:
        return isinstance(self.tree, ast.Compare)

    @cached_property
    def constant(self) -> Number | None:
        return None if self.names else self.evaluate({})

    def evaluate(self, values: _Values) -> Number:
        try:
            result: Number = self._evaluator(values)
        except KeyError as missing:
            raise FormulaError(f"`{self}` needs a value for `{missing.args[0]}`") from None
        except (ArithmeticError, ValueError) as problem:
            reason = "division by zero" if isinstance(problem, ZeroDivisionError) else problem
            raise FormulaError(f"`{self}` has no value{for_values([self], values)}: {reason}") from None
        return result

    @cached_property
    def _evaluator(self) -> _Evaluator:
        return _close_over(self.tree)


class _Paths(ast.NodeTransformer):
    def visit_Attribute(self, node: ast.expr) -> ast.expr:
        if any(isinstance(each, ast.Tuple) for each in ast.walk(node)):
            return self._element(node)
        return ast.copy_location(ast.Name(ast.unparse(node), ast.Load()), node)

    visit_Subscript = visit_Attribute

    def _element(self, node: ast.expr) -> ast.expr:
        """A path with a tuple of indices leads into a tensor, which only an indirect grid reads."""
        if isinstance(node, ast.Subscript):
            return ast.Subscript(self._element(node.value), self.visit(node.slice), ast.Load())
        if isinstance(node, ast.Attribute):
            return ast.Attribute(self._element(node.value), node.attr, ast.Load())
        return node


def for_values(formulas: Iterable[Formula], values: _Values) -> str:
    """The end of a message, such as " for m = 3, n = 4". It is empty if they read none of these."""
    names = sorted({name for formula in formulas for name in formula.names if name in values})
    return " for " * bool(names) + ", ".join(f"{name} = {values[name]}" for name in names)


def conjuncts(node: ast.expr) -> Iterator[ast.expr]:
    """Conditions that all hold exactly if this does, in the order in which Python tests them."""
    match node:
        case ast.BoolOp(op=ast.And()):
            yield from (each for value in node.values for each in conjuncts(value))
        case ast.Compare(ast.Call(ast.Name("min"), names), [ast.Gt() | ast.GtE()], [ast.Constant()]) if all(
            isinstance(name, ast.Name) for name in names
        ):
            yield from (ast.Compare(name, node.ops, node.comparators) for name in names)
        case ast.Compare():
            lefts = (node.left, *node.comparators)
            yield from (ast.Compare(a, [op], [b]) for a, op, b in zip(lefts, node.ops, node.comparators, strict=False))
        case _:
            yield node


def _close_over(node: ast.expr) -> _Evaluator:
    """Turns a tree into nested closures once, because a loaded kernel evaluates its formulas on every call."""
    match node:
        case ast.Constant(value=int() | float() as value):
            return lambda _: value
        case ast.Name(id=name):
            return operator.itemgetter(name)
        case ast.UnaryOp():
            unary, operand = UNARY[type(node.op)], _close_over(node.operand)
            return lambda values: unary(operand(values))
        case ast.BinOp() if type(node.op) in BINARY:
            binary, left, right = BINARY[type(node.op)], _close_over(node.left), _close_over(node.right)
            return lambda values: binary(left(values), right(values))
        case ast.BoolOp():
            return _short_circuit([_close_over(part) for part in node.values], isinstance(node.op, ast.Or))
        case ast.Compare(left, [op], [right]) if type(op) in COMPARISONS:
            compare, a, b = COMPARISONS[type(op)], _close_over(left), _close_over(right)
            return lambda values: compare(a(values), b(values))
        case ast.Compare(ops=[_, _, *_]):
            return _short_circuit([_close_over(link) for link in conjuncts(node)], stop_at=False)
        case ast.IfExp():
            test, then, otherwise = _close_over(node.test), _close_over(node.body), _close_over(node.orelse)
            return lambda values: then(values) if test(values) else otherwise(values)
        case ast.Call(func=ast.Name(id=name)) if name in FUNCTIONS:
            function, arguments = FUNCTIONS[name], [_close_over(argument) for argument in node.args]
            return lambda values: function(*[argument(values) for argument in arguments])
    raise FormulaError(f"`{ast.unparse(node)}` cannot be part of a formula")


def _short_circuit(parts: list[_Evaluator], stop_at: bool) -> _Evaluator:
    *leading, last = parts

    def evaluate(values: _Values) -> Any:
        for part in leading:
            if bool(result := part(values)) is stop_at:
                return result
        return last(values)

    return evaluate if leading else last
