"""Partial evaluation of a dimension, a grid or a requirement, for one variant. What is left is a formula.

With the variant `L = 4`, `ceil_div(n, L * 2) if L > 1 else n` becomes the formula `ceil_div(n, 8)`.
"""

import ast
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

from cubebuild.ir.program import Setting
from cubebuild.ir.types import Element
from cubebuild.spec import arithmetic
from cubebuild.spec.code import Code
from cubebuild.support.diagnostics import SpecError, error
from cubebuild.support.phrases import did_you_mean, listed, suggestion
from cubebuild.symbolic.formula import COMPARISONS, FUNCTIONS, Formula, Number


class Residual(NamedTuple):
    """A value that is known only at run time."""

    tree: ast.expr
    kind: type[Number]


class UnusableName(NamedTuple):
    """A name that exists, but that this expression cannot use."""

    reason: str
    help: str = ""


class Several(NamedTuple):
    """A scalar argument of several numbers, of which a formula reads one at a time."""

    numbers: Mapping[str, Element]  # by path


Specialised = Setting | Residual
KnownNames = Mapping[str, Specialised | UnusableName | Callable[[], Specialised | Several]]
LazyShape = Callable[[], list[int | Residual]]  # of a tensor whose `.shape` can be read

MAX_TERMS = 2000

_FIXED_ARITY = {"abs": 1, "ceil_div": 2, "clamp": 3}
_LANES = {letter: lane for letters in ("xyzw", "rgba") for lane, letter in enumerate(letters)}
_RIGHT_IDENTITY = {ast.Add: 0, ast.Sub: 0, ast.Mult: 1, ast.FloorDiv: 1}


def run_time(name: str, kind: type[Number]) -> Residual:
    return Residual(ast.Name(name), kind)


def of_type(name: str, element: Element) -> Residual:
    return run_time(name, bool if element.is_bool else int if element.is_int else float)


def to_formula(value: Number | Residual) -> Formula:
    return Formula(ast.unparse(_tree(value)))


def whole_clusters(cubes: int | Residual, cluster_dim: int) -> int | Residual:
    clusters = whole_cubes(cubes, cluster_dim)
    if isinstance(clusters, int):
        return clusters * cluster_dim
    return clusters if cluster_dim == 1 else Residual(ast.BinOp(clusters.tree, ast.Mult(), _tree(cluster_dim)), int)


def whole_cubes(units: int | Residual, cube_dim: int | Residual) -> int | Residual:
    if not (isinstance(units, Residual) or isinstance(cube_dim, Residual)):
        return -(-units // cube_dim)
    return (
        units if cube_dim == 1 else Residual(ast.Call(ast.Name("ceil_div"), [_tree(units), _tree(cube_dim)], []), int)
    )


def product(factors: Sequence[int | Residual]) -> int | Residual:
    whole: int | Residual = math.prod(each for each in factors if not isinstance(each, Residual))
    for each in factors:
        if isinstance(each, Residual):
            whole = each if whole == 1 else Residual(ast.BinOp(_tree(whole), ast.Mult(), each.tree), int)
    return whole


def divides(divisor: int, value: int | Residual) -> Residual:
    """The condition `value % divisor == 0`."""
    return Residual(ast.Compare(ast.BinOp(_tree(value), ast.Mod(), _tree(divisor)), [ast.Eq()], [_tree(0)]), bool)


class Specialiser:
    def __init__(self, code: Code, scope: KnownNames, shapes: Mapping[str, LazyShape] = {}) -> None:
        self.code = code
        self.scope = scope
        self.shapes = shapes
        self.steps = 0

    def integer(self, node: ast.expr, what: str) -> int | Residual:
        value = self.number(node)
        if _kind(value) is int:
            assert not isinstance(value, float)
            return value
        for part in ast.walk(node):
            if isinstance(part, ast.BinOp) and isinstance(part.op, ast.Div):
                help = "use `//` to round down, or `ceil_div(a, b)` to round up"
                raise self.error(f"{what} must be an integer, and `/` gives a float", part, help)
        raise self.error(f"{what} must be an integer, not {'a float' if _kind(value) is float else 'a boolean'}", node)

    def condition(self, node: ast.expr) -> bool | Residual:
        value = self.value(node)
        if isinstance(value, bool) or (isinstance(value, Residual) and value.kind is bool):
            return value
        raise self.error("a requirement must be true or false", node, "compare it with something, as in `n % 4 == 0`")

    def number(self, node: ast.expr) -> Number | Residual:
        return self.as_number(self.value(node), node)

    def as_number(self, value: Specialised, node: ast.expr) -> Number | Residual:
        if isinstance(value, Element | str):
            raise self.error(
                f"expected a number, not the {'word' if isinstance(value, str) else 'type'} `{value}`", node
            )
        return value

    def value(self, node: ast.expr) -> Specialised:
        self.steps += 1
        if self.steps > MAX_TERMS:  # nested `a < b < c` doubles in size at each level
            raise error(f"this expression has more than the limit of {MAX_TERMS} terms", self.code.span)
        match node:
            case ast.Constant(value=int() | float() | str() as value):
                return self.literal(value, node)
            case ast.Name():
                return self.name(node)
            case ast.Subscript(ast.Attribute(ast.Name(name), "shape"), axis) if name in self.shapes:
                return self.extent(self.shapes[name](), axis)
            case ast.Attribute(ast.Name(name), "size") if name in self.shapes:
                return _product(self.shapes[name]())
            case ast.Attribute() | ast.Subscript() if several := self.several_behind(node):
                return self.one_of(several, node)
            case ast.Attribute():
                return self.attribute(node)
            case ast.UnaryOp():
                return self.unary(node)
            case ast.BinOp():
                return self.binary(node)
            case ast.BoolOp():
                return _connect(node.op, map(self.number, node.values))
            case ast.Compare():
                lefts = (node.left, *node.comparators[:-1])
                return _connect(ast.And(), map(self.comparison, lefts, node.ops, node.comparators))
            case ast.IfExp():
                return self.conditional(node)
            case ast.Call(func=ast.Name(id=name), keywords=[]):
                return self.call(name, node)
            case ast.Subscript():
                self.value(node.value)
            case ast.Tuple():
                raise self.error("expected one value, not several", node, "several are written as a list: `[a, b]`")
        help = f"use arithmetic, comparisons, `a if c else b` and the functions {listed(FUNCTIONS)}"
        raise self.error("this kind of expression is not supported here", node, help)

    def literal(self, value: Number | str, node: ast.expr) -> Specialised:
        # Multiplying applies the limit on an integer's length.
        return arithmetic.binary(ast.Mult(), value, 1, self.code.span_of(node)) if type(value) is int else value

    def name(self, node: ast.Name) -> Specialised:
        if node.id not in self.scope:
            usable = [name for name, meaning in self.scope.items() if not isinstance(meaning, UnusableName)]
            help = did_you_mean(node.id, usable) or "a size is declared by using it in the shape of an argument"
            raise self.error(f"unknown name `{node.id}`", node, help)
        meaning = self.scope[node.id]
        if isinstance(meaning, UnusableName):
            raise self.error(f"`{node.id}` {meaning.reason}", node, meaning.help)
        found = meaning() if callable(meaning) else meaning
        return self.one_of(found, node) if isinstance(found, Several) else found

    def several_behind(self, node: ast.expr) -> Several | None:
        while isinstance(node, ast.Attribute | ast.Subscript):
            node = node.value
        meaning = self.scope.get(node.id) if isinstance(node, ast.Name) else None
        return found if callable(meaning) and isinstance(found := meaning(), Several) else None

    def one_of(self, several: Several, node: ast.expr) -> Residual:
        if (path := self.path(several, node)) in several.numbers:
            return of_type(path, several.numbers[path])
        if first := next((each for each in several.numbers if each.startswith((f"{path}.", f"{path}["))), None):
            raise self.error(f"`{path}` holds several numbers", node, f"a formula reads one, such as `{first}`")
        raise self.error(f"there is no `{path}`", node, did_you_mean(path, several.numbers))

    def path(self, several: Several, node: ast.expr) -> str:
        if isinstance(node, ast.Attribute):
            outer = self.path(several, node.value)
            is_lane = node.attr in _LANES and f"{outer}[0]" in several.numbers
            return f"{outer}[{_LANES[node.attr]}]" if is_lane else f"{outer}.{node.attr}"
        if not isinstance(node, ast.Subscript):
            return ast.unparse(node)
        path = self.path(several, node.value)
        for index in node.slice.elts if isinstance(node.slice, ast.Tuple) else [node.slice]:
            if isinstance(position := self.integer(index, "an index"), Residual):
                raise self.error("an index in a formula must be known at compile time", index)
            path += f"[{position}]"
        return path

    def extent(self, shape: list[int | Residual], node: ast.expr) -> int | Residual:
        axis = self.integer(node, "an axis")
        if isinstance(axis, Residual) or not -len(shape) <= axis < len(shape):
            raise self.error(f"the axis must be a constant below {len(shape)}", node)
        return shape[axis]

    def attribute(self, node: ast.Attribute) -> Specialised:
        owner = self.value(node.value)
        if not isinstance(owner, Element):
            raise self.error(f"`{ast.unparse(node.value)}` is not a type, so it has no `.{node.attr}`", node)
        return arithmetic.attribute(owner, node.attr, self.code.span_of(node))

    def unary(self, node: ast.UnaryOp) -> Specialised:
        operand = self.number(node.operand)
        result = arithmetic.unary(node.op, _sample(operand), self.code.span_of(node))
        return Residual(ast.UnaryOp(node.op, operand.tree), type(result)) if isinstance(operand, Residual) else result

    def binary(self, node: ast.BinOp) -> Specialised:
        a, b, span = self.number(node.left), self.number(node.right), self.code.span_of(node)
        if not isinstance(a, Residual) and not isinstance(b, Residual):
            return arithmetic.binary(node.op, a, b, span)
        kind = type(arithmetic.binary(node.op, _kind(a)(1), _sample(b), span))
        if _kind(a) is _kind(b) is int:
            if b == _RIGHT_IDENTITY.get(type(node.op)):
                return a
            if isinstance(node.op, ast.Mult) and a == 1:
                return b
        return Residual(ast.BinOp(_tree(a), node.op, _tree(b)), kind)

    def comparison(self, left: ast.expr, op: ast.cmpop, right: ast.expr) -> Number | Residual:
        if isinstance(op, ast.In | ast.NotIn):
            if not isinstance(right, ast.Tuple | ast.List | ast.Set) or not right.elts:
                raise self.error("`in` needs values in brackets, as in `T in (f16, bf16)`", right)
            joint, test = (ast.Or(), ast.Eq()) if isinstance(op, ast.In) else (ast.And(), ast.NotEq())
            return _connect(joint, (self.comparison(left, test, option) for option in right.elts))
        a, b = self.value(left), self.value(right)
        if isinstance(op, ast.Is | ast.IsNot):
            op = ast.Eq() if isinstance(op, ast.Is) else ast.NotEq()
        if isinstance(op, ast.Eq | ast.NotEq) and not isinstance(a, Residual) and not isinstance(b, Residual):
            return arithmetic.equal(a, b) == isinstance(op, ast.Eq)
        a, b = self.as_number(a, left), self.as_number(b, right)
        if isinstance(a, Residual) or isinstance(b, Residual):
            return Residual(ast.Compare(_tree(a), [op], [_tree(b)]), bool)
        return COMPARISONS[type(op)](a, b)

    def conditional(self, node: ast.IfExp) -> Specialised:
        test = self.number(node.test)
        if not isinstance(test, Residual):
            return self.value(node.body if test else node.orelse)
        then, otherwise = self.number(node.body), self.number(node.orelse)
        return Residual(ast.IfExp(test.tree, _tree(then), _tree(otherwise)), _common_kind([then, otherwise]))

    def call(self, name: str, node: ast.Call) -> Specialised:
        if name not in FUNCTIONS:
            if name in ("len", "ceil"):
                help = "use the sizes in the tensor's shape" if name == "len" else "use `ceil_div(a, b)`"
            else:
                help = suggestion(name, FUNCTIONS, "functions here")
            raise self.error(f"`{name}` cannot be called here", node.func, help)
        count = _FIXED_ARITY.get(name)
        if len(node.args) != (count or max(len(node.args), 2)):
            raise self.error(f"`{name}` takes {count or 'at least 2'} argument{'s' * (count != 1)}", node)
        arguments = [self.number(argument) for argument in node.args]
        result = arithmetic.call(name, tuple(map(_sample, arguments)), self.code.span_of(node))
        if not any(isinstance(argument, Residual) for argument in arguments):
            return result
        if name == "ceil_div" and arguments[1] == 1 and _common_kind(arguments) is int:
            return arguments[0]
        return Residual(ast.Call(ast.Name(name), [_tree(part) for part in arguments], []), _common_kind(arguments))

    def error(self, message: str, node: ast.AST, help: str = "") -> SpecError:
        return error(message, self.code.span_of(node), help)


def _product(factors: list[int | Residual]) -> int | Residual:
    product: int | Residual = math.prod(factor for factor in factors if isinstance(factor, int))
    for factor in factors:
        if isinstance(factor, Residual):
            product = factor if product == 1 else Residual(ast.BinOp(_tree(product), ast.Mult(), factor.tree), int)
    return product


def _connect(op: ast.boolop, operands: Iterable[Number | Residual]) -> Number | Residual:
    """`and` or `or`, which asks for no operand after a constant that settles it."""
    settling = isinstance(op, ast.Or)
    kept: list[Number | Residual] = []
    for operand in operands:
        if kept and not isinstance(kept[-1], Residual):
            kept.pop()
        kept.append(operand)
        if not isinstance(operand, Residual) and bool(operand) is settling:
            break
    kind = _common_kind(kept)
    if len(kept) > 1 and kind is bool and isinstance(kept[-1], bool):
        if kept[-1] is settling:
            return settling
        kept.pop()
    return kept[0] if len(kept) == 1 else Residual(ast.BoolOp(op, [_tree(operand) for operand in kept]), kind)


def _kind(value: Number | Residual) -> type[Number]:
    return value.kind if isinstance(value, Residual) else type(value)


def _common_kind(values: list[Number | Residual]) -> type[Number]:
    kinds = {_kind(value) for value in values}
    return float if float in kinds else int if int in kinds else bool


def _sample(value: Number | Residual) -> Number:
    """Stands in for a run-time value, to find whether an operator takes its kind, and which kind comes out."""
    return value.kind(1) if isinstance(value, Residual) else value


def _tree(value: Number | Residual) -> ast.expr:
    if isinstance(value, Residual):
        return value.tree
    # `ast.unparse` would print a negative constant with no brackets, even as the base of `**`.
    is_negative = value < 0 or (value == 0 and math.copysign(1, value) < 0)
    return ast.UnaryOp(ast.USub(), ast.Constant(-value)) if is_negative else ast.Constant(value)
