"""The typing rules: how literals take a type, and which operands an operation accepts."""

from collections.abc import Sequence

from cubebuild.frontend.builtins import complexes
from cubebuild.frontend.values import Limit, Operand, Record, UntypedChoice, Value, View, describe, known_number
from cubebuild.ir import build, composites
from cubebuild.ir.constants import constant, fits
from cubebuild.ir.fold import Undefined, fold, fold_untyped
from cubebuild.ir.nodes import Expr
from cubebuild.ir.types import BOOL, C32, F32, I32, Element, Type
from cubebuild.support.diagnostics import Span, error
from cubebuild.symbolic.formula import Number
from cubebuild.tables import OPERATIONS

_GROUPS = {"number": "numbers", "int": "integers", "float": "floats", "bool": "booleans", "complex": "complex numbers"}


def operand(value: Value, span: Span) -> Operand:
    if isinstance(value, Operand):
        return value
    hint = "index it down to one element" if isinstance(value, View) else ""
    hint = "name one of its fields" if isinstance(value, Record) else hint
    raise error(f"expected a number or a line, found {describe(value)}", span, hint)


def typed(value: Value, span: Span) -> Expr:
    """The value on its own, where a literal is an i32 or an f32."""
    return unify([value], span)[0]


def coerce(value: Value, type: Type, span: Span, place: str) -> Expr:
    """The value for `place`, which has this type. Literals adapt and scalars broadcast; nothing is cast."""
    expr = _as_element(operand(value, span), type.element, span)
    if expr.type.element != type.element:
        message = f"{place} has type {type}, but this is {expr.type}"
        raise error(message, span, f"types never mix silently; cast with `{type.element}(...)`")
    if expr.type.line not in (None, type.line):
        hint = "" if type.line else "pick a lane with `v[i]`, or combine the lanes with `sum(v)`"
        raise error(f"{place} has type {type}, but this is {expr.type}", span, hint)
    return build.splat(expr, type.line)


def unify(values: Sequence[Value], span: Span, floats: bool = False) -> list[Expr]:
    """Operands brought to one type. With `floats`, whole literals on their own are f32."""
    operands = [operand(value, span) for value in values]
    element = _common_element(operands, span) or _literal_element(operands, floats)
    return broadcast([_as_element(each, element, span) for each in operands], span)


def broadcast(exprs: Sequence[Expr], span: Span) -> list[Expr]:
    lines = sorted({expr.type.line for expr in exprs if expr.type.line})
    if len(lines) > 1:
        raise error(f"cannot mix lines of {lines[0]} and {lines[1]} lanes", span)
    return [build.splat(expr, lines[0] if lines else None) for expr in exprs]


def check_lanes(type: Type, span: Span) -> None:
    if type.line == 3 and type.element.part:
        raise error(f"a line of {type.element} cannot have 3 lanes", span, "use 2 or 4")


def truth(value: Value, span: Span) -> bool | Expr:
    """Python's truth of a scalar, or of each lane of a line."""
    if value is None or isinstance(value, str):
        return bool(value)
    known = known_number(value)
    if known is not None:
        return bool(known)
    expr = typed(value, span)
    check_accepts("ne", expr.type.element, span, "bool")
    return build.cast(expr, BOOL, span)


def condition(value: Value, span: Span) -> bool | Expr:
    result = truth(value, span)
    if not isinstance(result, bool) and result.type.line:
        raise error("a condition is one value, but this is a line", span, "use `any(...)`, `all(...)` or `where(...)`")
    return result


def whole_number(value: Value, span: Span, what: str) -> int:
    known = known_number(value)
    if isinstance(known, int) and not isinstance(known, bool):
        return known
    hint = "a name is compile-time only if exactly one statement binds it" if isinstance(value, Expr) else ""
    raise error(f"{what} must be a whole number known at compile time, but this is {describe(value)}", span, hint)


def integer_scalar(value: Value, default: Element, span: Span, what: str) -> Expr:
    """A scalar of any integer type. A literal takes `default`."""
    if isinstance(value, int | UntypedChoice) and not isinstance(value, bool):
        value = _as_element(value, default, span)
    elif isinstance(value, Limit):
        value = value.constant
    if not (isinstance(value, Expr) and value.type.element.is_int and value.type.line is None):
        raise error(f"{what} must be an integer, but this is {describe(value)}", span)
    return value


def check_accepts(op: str, element: Element, span: Span, shown: str) -> None:
    accepted = OPERATIONS[op].on
    if any(group in accepted for group in element.groups):
        return
    if op == "div" and element.is_int:
        raise error(f"`/` does not divide integers ({element})", span, "use `//`, or cast both sides to a float type")
    if element.is_storage or element.is_pair:
        message = f"`{shown}` does not work on {element}, which is for storage only"
        raise error(message, span, "cast it first, as in `f32(x)`")
    hint = "cast it first, as in `f32(x)`" if accepted == ["float"] or element.is_bool else ""
    raise error(f"`{shown}` works on {' or '.join(_GROUPS.get(g, g) for g in accepted)}, not on {element}", span, hint)


def lanewise(op: str, values: Sequence[Value], span: Span, shown: str) -> Operand:
    """An operation of the table on operands that share one type."""
    numbers = tuple(value for value in values if isinstance(value, int | float))
    try:
        if len(numbers) == len(values) and op != "conj" and (result := fold_untyped(op, numbers)) is not None:
            return result
    except (ZeroDivisionError, OverflowError) as failure:
        raise error(f"`{shown}` cannot be computed: {failure}", span) from None
    args = unify(values, span, floats=OPERATIONS[op].on == ["float"])
    element = args[0].type.element
    if element.is_complex and op in complexes.FUNCTIONS:
        return complexes.call(op, args, span)
    check_accepts(op, element, span, shown)
    known = tuple(value for arg in args if (value := build.number(arg)) is not None)
    try:
        if len(known) == len(args):
            fold(op, known, element)
    except Undefined as failure:
        raise error(str(failure), span) from None
    return build.apply(op, *args, span=span)


def select(op: str, test: Expr, then: Value, otherwise: Value, span: Span) -> Operand:
    """A conditional expression (`if`) or `where`."""
    if isinstance(then, int | float | UntypedChoice) and isinstance(otherwise, int | float | UntypedChoice):
        return UntypedChoice(op, test, then, otherwise)
    a, b = unify([then, otherwise], span)
    return _selected(op, test, a, b, span)


def _selected(op: str, test: Expr, then: Expr, otherwise: Expr, span: Span) -> Expr:
    if op == "if" and not test.type.line:
        then, otherwise = broadcast([then, otherwise], span)
        return build.choose(test, then, otherwise, span)
    return build.apply("where", *broadcast([test, then, otherwise], span), span=span)


def _common_element(operands: Sequence[Operand], span: Span) -> Element | None:
    elements = [each.type.element for each in operands if isinstance(each, Expr)]
    elements = elements or [each.constant.element for each in operands if isinstance(each, Limit)]
    other = next((element for element in elements if element != elements[0]), None)
    if other:
        wider = max(elements[0], other, key=lambda e: (e.is_complex, e.is_float, not e.is_bool, e.bits))
        raise error(f"cannot mix {elements[0]} and {other}", span, f"cast one side, as in `{wider}(...)`")
    return elements[0] if elements else None


def _literal_element(operands: Sequence[Operand], floats: bool) -> Element:
    def leaves(each: Operand) -> list[Operand]:
        return [*leaves(each.then), *leaves(each.otherwise)] if isinstance(each, UntypedChoice) else [each]

    kinds = {type(leaf) for each in operands for leaf in leaves(each)}
    return BOOL if kinds == {bool} else C32 if complex in kinds else F32 if floats or float in kinds else I32


def _as_element(value: Operand, element: Element, span: Span) -> Expr:
    match value:
        case UntypedChoice(op, test, then, otherwise):
            return _selected(op, test, _as_element(then, element, span), _as_element(otherwise, element, span), span)
        case Limit(own):
            known = own.constant_value
            return _literal(known, element, span) if known is not None and fits(known, element) else own
        case int() | float():
            return _literal(value, element, span)
        case complex():
            return complexes.literal(value, element if element.is_complex else C32)
    return value


def _literal(value: Number, element: Element, span: Span) -> Expr:
    if fits(value, element):
        if element.part:
            second = value if element.is_pair else 0
            return composites.joined(constant(value, element.part), constant(second, element.part), element)
        return constant(value, element)
    if element.is_bool or isinstance(value, bool):
        raise error(f"cannot use {describe(value)} as {element}", span, f"cast it with `{element}(...)`")
    if element.is_int and isinstance(value, float):
        message = f"the float {value} cannot become {element} by itself"
        raise error(message, span, "cast the other side to a float type, or write a whole number")
    message = f"{describe(value)} does not fit {element}, which runs from {element.min} to {element.max}"
    raise error(message, span, "give it a wider type with a cast")
