"""Compile-time arithmetic on settings: Python's, with a diagnostic wherever Python would raise or hang."""

import ast
import math
from collections.abc import Callable

from cubebuild.ir.types import Element
from cubebuild.support.diagnostics import Span, error
from cubebuild.support.phrases import listed
from cubebuild.symbolic.formula import BINARY, COMPARISONS, FUNCTIONS, UNARY, Number

CONSTANTS: dict[str, Number] = {"true": True, "false": False, "inf": math.inf, "nan": math.nan, "pi": math.pi}
_TYPE_ATTRIBUTES = ("bits", "min", "max", "is_float")


def binary(op: ast.operator, a: Number, b: Number, span: Span) -> Number:
    if type(op) not in BINARY:
        raise error("`@` multiplies matrices in `compute`, and does not apply to numbers", span)
    return _apply(BINARY[type(op)], (a, b), span)


def unary(op: ast.unaryop, a: Number, span: Span) -> Number:
    return _apply(UNARY[type(op)], (a,), span)


def compare(op: ast.cmpop, a: Number, b: Number, span: Span) -> bool:
    if type(op) not in COMPARISONS:
        raise error("`is` and `in` do not apply to numbers", span, "compare them with `==` or `!=`")
    return COMPARISONS[type(op)](a, b)


def call(name: str, arguments: tuple[Number, ...], span: Span) -> Number:
    """One of the functions that a formula can hold."""
    return _apply(FUNCTIONS[name], arguments, span)


def attribute(element: Element, name: str, span: Span) -> Number:
    if element.is_struct and name in ("min", "max"):
        raise error(f"a struct has no `.{name}`", span)
    if name not in _TYPE_ATTRIBUTES:
        raise error(f"a type has no `.{name}`", span, f"it has {listed(_TYPE_ATTRIBUTES)}")
    value: Number = getattr(element, name)
    return value


def equal(a: object, b: object) -> bool:
    """A type equals the word that spells it, so that `T == "f16"` means what it says."""
    return (a.name if isinstance(a, Element) else a) == (b.name if isinstance(b, Element) else b)


def _apply(function: Callable[..., Number], operands: tuple[Number, ...], span: Span) -> Number:
    try:
        return function(*operands)
    except ZeroDivisionError:
        raise error("division by zero", span) from None
    except TypeError:
        raise error("bitwise operators and shifts need integers, not floats", span) from None
    except (OverflowError, ValueError) as problem:
        raise error(f"this cannot be computed: {problem}", span) from None
