"""Constructors for expressions. They work out the type and fold constants, but never drop what could fault."""

import ast
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import partial, reduce

from cubebuild.ir.constants import constant, from_bits, to_bits
from cubebuild.ir.fold import Undefined, fold
from cubebuild.ir.nodes import Apply, Expr
from cubebuild.ir.types import BOOL, CONDITION, I32, Element, Type
from cubebuild.ir.variables import Variable
from cubebuild.support.diagnostics import NOWHERE, Span, error
from cubebuild.symbolic.formula import PYTHON_OPERATORS, Formula, Number
from cubebuild.tables import OPERATIONS

TRUE, FALSE = constant(True, BOOL), constant(False, BOOL)


def number(expr: Expr) -> Number | None:
    """The value of a constant, or of every lane of a constant splat."""
    if isinstance(expr, Variable):
        return expr.constant_value
    return number(expr.args[0]) if isinstance(expr, Apply) and expr.op == "splat" else None


def literal(value: Number, type: Type) -> Expr:
    return splat(constant(value, type.element), type.line)


def apply(op: str, *args: Expr | Number, span: Span = NOWHERE) -> Expr:
    """A lanewise operation or a reduction. Plain numbers take the type of the other operands."""
    row = OPERATIONS[op]
    shared = next(arg.type for arg in args[row.operands.index("T") :] if not isinstance(arg, int | float))
    operands = tuple(literal(arg, shared) if isinstance(arg, int | float) else arg for arg in args)
    if row.form == "reduction":
        return Apply(op, operands, shared.scalar, span)
    result = shared.of(BOOL) if row.result == "bool" else shared
    values = tuple(value for operand in operands if (value := number(operand)) is not None)
    if len(values) == len(operands):
        with suppress(Undefined):
            return literal(fold(op, values, shared.element), result)
    return Apply(op, operands, result, span)


def cast(value: Expr, element: Element, span: Span = NOWHERE, op: str = "cast") -> Expr:
    if value.type.element == element:
        return value
    if element.is_bool:
        return apply("ne", value, 0, span=span)
    known = number(value)
    if known is not None:
        return literal(known, value.type.of(element))
    return Apply(op, (value,), value.type.of(element), span)


def bitcast(value: Expr, type: Type, span: Span = NOWHERE) -> Expr:
    if value.type == type:
        return value
    known = number(value)
    if known is not None and type.lanes == value.type.lanes:
        result = from_bits(to_bits(known, value.type.element), type.element)
        if result == result:  # a Python float cannot be trusted with the payload of a NaN
            return literal(result, type)
    return Apply("bitcast", (value,), type, span)


def splat(value: Expr, lanes: int | None) -> Expr:
    """A scalar in every lane. With no lanes, or given a line, the value itself."""
    return value if lanes is None or value.type.line else Apply("splat", (value,), Type(value.type.element, lanes))


def line(lanes: Sequence[Expr]) -> Expr:
    if number(lanes[0]) is not None and all(each == lanes[0] for each in lanes):
        return splat(lanes[0], len(lanes))
    return Apply("line", tuple(lanes), Type(lanes[0].type.element, len(lanes)))


def lane(value: Expr, index: Expr | int, span: Span = NOWHERE) -> Expr:
    index = constant(index, I32) if isinstance(index, int) else index
    known = number(index)
    if known is not None and isinstance(value, Apply) and value.op in ("splat", "line"):
        chosen = value.args[int(known) % len(value.args)]
        if all(isinstance(each, Variable) or each is chosen for each in value.args):
            return chosen
    return Apply("lane", (value, index), value.type.scalar, span)


def choose(condition: Expr, then: Expr, otherwise: Expr, span: Span = NOWHERE) -> Expr:
    known = number(condition)
    if known is not None:
        return then if known else otherwise
    return Apply("if", (condition, then, otherwise), then.type, span)


def logical(op: str, left: Expr, right: Expr, span: Span = NOWHERE) -> Expr:
    """Short-circuit `and` or `or`."""
    neutral = op == "and"
    if number(left) is not None:
        return right if number(left) == neutral else left
    return left if number(right) == neutral else Apply(op, (left, right), CONDITION, span)


def all_of(conditions: Iterable[Expr]) -> Expr:
    """Their `and`, in order, without repeats."""
    return reduce(lambda a, b: logical("and", a, b), dict.fromkeys([TRUE, *conditions]))


def known_positive(divisor: Expr) -> Expr:
    return divisor if number(divisor) is not None else Apply("known_positive", (divisor,), divisor.type)


def negate(condition: Expr) -> Expr:
    if isinstance(condition, Apply):
        first, opposite = condition.args[0], OPERATIONS[condition.op].opposite
        if condition.op == "not":
            return first
        if opposite and (condition.op in ("eq", "ne") or not first.type.element.is_float):
            return Apply(opposite, condition.args, condition.type, condition.span)
    return apply("not", condition)


def rebuild(expr: Apply, args: tuple[Expr, ...]) -> Expr:
    """The same operation on other operands, which may have other types or be constants."""
    match expr.op:
        case "cast" | "raw_cast":
            rounds = args[0].type.element == expr.args[0].type.element == expr.type.element
            if rounds:
                return Apply(expr.op, args, args[0].type, expr.span)
            return cast(args[0], expr.type.element, expr.span, expr.op)
        case "bitcast":
            lanewise = expr.type.line == expr.args[0].type.line
            return bitcast(args[0], args[0].type.of(expr.type.element) if lanewise else expr.type, expr.span)
        case "known_positive":
            return known_positive(args[0])
        case "splat":
            return splat(args[0], expr.type.line)
        case "line":
            return line(args)
        case "lane":
            return lane(args[0], args[1], expr.span)
        case "if":
            return choose(args[0], args[1], args[2], expr.span)
        case "and" | "or":
            return logical(expr.op, args[0], args[1], expr.span)
        case "join" | "real" | "imag" | "pack" | "unpack":
            return Apply(expr.op, args, expr.type, expr.span)
    return apply(expr.op, *args, span=expr.span)


def plus(a: Expr, b: Expr) -> Expr:
    """Offset arithmetic: with `times` and `minus`, it leaves out zeros and ones."""
    return b if number(a) == 0 else a if number(b) == 0 else apply("add", a, b)


def minus(a: Expr, b: Expr) -> Expr:
    return a if number(b) == 0 else apply("sub", a, b)


def times(a: Expr, b: Expr) -> Expr:
    if number(a) == 0 or number(b) == 1:
        return a
    return b if number(b) == 0 or number(a) == 1 else apply("mul", a, b)


def _balanced(combine: Callable[[Expr, Expr], Expr], terms: list[Expr]) -> Expr:
    """For an associative operation. A few terms go from left to right, and many make a shallow tree."""
    if len(terms) <= 8:
        return reduce(combine, terms)
    return combine(_balanced(combine, terms[: len(terms) // 2]), _balanced(combine, terms[len(terms) // 2 :]))


def from_formula(formula: Formula, index: Element, lookup: Callable[[str], Expr], span: Span = NOWHERE) -> Expr:
    """A host formula over whole numbers, computed on the device in the index type."""

    def truth(node: ast.expr) -> Expr:
        if isinstance(node, ast.BoolOp):
            op = "and" if isinstance(node.op, ast.And) else "or"
            return _balanced(partial(logical, op), [truth(value) for value in node.values])
        return cast(visit(node), BOOL)

    def whole(node: ast.expr) -> Expr:
        return cast(visit(node), index)

    def visit(node: ast.expr) -> Expr:
        match node:
            case ast.Constant(int(value)):
                return constant(value, index)
            case ast.Name(name):
                return lookup(name)
            case ast.BinOp(left, ast.Pow(), ast.Constant(int(power))) if 0 < power < index.bits:
                return reduce(times, [whole(left)] * power)
            case ast.BinOp(ast.Constant(2), ast.Pow(), right):
                return apply("shl", 1, whole(right), span=span)
            case ast.BinOp(left, ast.Add() | ast.Mult() as op, right):
                return (plus if isinstance(op, ast.Add) else times)(whole(left), whole(right))
            case ast.BinOp(left, op, right) if not isinstance(op, ast.Pow | ast.Div):
                return apply(PYTHON_OPERATORS[type(op)], whole(left), whole(right), span=span)
            case ast.UnaryOp(ast.Not(), operand):
                return negate(truth(operand))
            case ast.UnaryOp(ast.UAdd(), operand):
                return visit(operand)
            case ast.UnaryOp(unary, operand):
                return apply(PYTHON_OPERATORS[type(unary)], whole(operand), span=span)
            case ast.Compare(left, ops, others):
                pairs = zip(ops, [left, *others], others, strict=False)
                tests = [apply(PYTHON_OPERATORS[type(test)], whole(a), whole(b)) for test, a, b in pairs]
                return _balanced(partial(logical, "and"), tests)
            case ast.BoolOp(_, [only]):
                return whole(only)
            case ast.BoolOp(ast.And() as op, [*others, last]):
                return choose(truth(ast.BoolOp(op, others)), whole(last), constant(0, index))
            case ast.BoolOp(op, values):
                first, second = ast.BoolOp(op, values[: len(values) // 2]), ast.BoolOp(op, values[len(values) // 2 :])
                return choose(truth(first), whole(first), whole(second))
            case ast.IfExp(test, then, otherwise):
                return choose(truth(test), whole(then), whole(otherwise))
            case ast.Call(ast.Name("min" | "max" as name), args):
                return _balanced(partial(apply, name), [whole(arg) for arg in args])
            case ast.Call(ast.Name(name), args):
                return apply(name, *map(whole, args), span=span)
        raise error(f"a kernel cannot compute `{ast.unparse(node)}` as a whole number", span, "give it a size name")

    return whole(formula.tree)
