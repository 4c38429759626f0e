"""The functions that shading languages have, in terms of the table's operations.

The targets' own would not do: they disagree on `fract` just below a whole number, on `mix` at and beyond its ends, and
on `normalize` of zero.
"""

import math
from collections.abc import Callable
from typing import TYPE_CHECKING

from cubebuild.frontend import operands, strict
from cubebuild.frontend.values import Operand, Value
from cubebuild.ir import build
from cubebuild.ir.nodes import Expr
from cubebuild.ir.types import Type, carrier_of

if TYPE_CHECKING:
    from cubebuild.frontend.builtins.intrinsics import Site


def _apply(site: "Site", op: str, *values: Value) -> Operand:
    return strict.lanewise(site.cx, op, values, site.span, site.function)


def _floats(site: "Site", *values: Value) -> list[Expr]:
    exprs = operands.unify(values, site.span, floats=True)
    operands.check_accepts("sqrt", exprs[0].type.element, site.span, site.function)
    return exprs


def _fract(site: "Site", /, x: Value) -> Operand:
    """Just below zero, the difference alone would round to 1."""
    if isinstance(x, int | float):
        return _apply(site, "min", _apply(site, "mod", float(x), 1), 1 - 2.0**-53)
    value = site.cx.reusable(_floats(site, x)[0], "whole")
    below_one = 1 - 2.0 ** -(value.type.element.mantissa + 1)
    return _apply(site, "min", _apply(site, "sub", value, _apply(site, "floor", value)), below_one)


def _mix(site: "Site", /, a: Value, b: Value, t: Value) -> Operand:
    """Unlike `a + (b - a) * t`, this is exactly `b` where `t` is 1."""
    if not all(isinstance(each, int | float) for each in (a, b, t)):
        a, b, share = _floats(site, a, b, t)
        is_one_number = not (isinstance(t, Expr) and t.type.line) and share.type.line
        t = site.cx.reusable(operands.coerce(t, share.type.scalar, site.span, "") if is_one_number else share, "share")
    return _apply(site, "add", _apply(site, "mul", a, _apply(site, "sub", 1.0, t)), _apply(site, "mul", b, t))


def _rescaled(site: "Site", v: Expr) -> tuple[Expr, Expr, Value]:
    """The line in at least 32 bits and times a scale, the length of that, and the scale.

    The scale is a power of two, and 1 unless the squares would overflow or vanish.
    """
    from cubebuild.frontend.builtins.intrinsics import dot  # which imports this module

    element = v.type.element
    carrier = carrier_of(element) if element.bits < 32 else element
    wide = site.cx.reusable(build.cast(v, carrier), "vector")
    exponents = -carrier.lowest_exponent
    scale: Value = 1.0
    if math.log2(element.max) > exponents / 4:  # the squares of an f16 always fit an f32
        # Past either limit, this factor brings the largest lane's square well inside the normal numbers.
        limit, factor = (2.0 ** round(share * exponents) for share in (0.8, 0.7))
        squares = site.cx.reusable(dot(site, wide, wide), "squares")
        chosen = build.literal(1.0, Type(carrier))
        for comparison, bound, then in (("gt", limit, 1 / factor), ("lt", 1 / limit, factor)):
            is_beyond = operands.typed(_apply(site, comparison, squares, bound), site.span)
            chosen = build.choose(is_beyond, build.literal(then, Type(carrier)), chosen)
        scale = site.cx.reusable(chosen, "scale")
        wide = site.cx.reusable(operands.typed(_apply(site, "mul", wide, scale), site.span), "scaled")
    return wide, build.apply("sqrt", dot(site, wide, wide), span=site.span), scale


def _length(site: "Site", /, v: Value) -> Expr:
    (line,) = _floats(site, v)
    _, length, scale = _rescaled(site, line)
    return build.cast(operands.typed(_apply(site, "div", length, scale), site.span), line.type.element, site.span)


def _normalize(site: "Site", /, v: Value) -> Expr:
    (line,) = _floats(site, v)
    scaled, length, _ = _rescaled(site, line)
    return build.cast(operands.typed(_apply(site, "div", scaled, length), site.span), line.type.element, site.span)


def _cross(site: "Site", /, a: Value, b: Value) -> Operand:
    first, second = operands.unify([a, b], site.span)
    if not all(isinstance(each, Expr) and each.type.line == 3 for each in (a, b)):
        raise site.error("`cross` takes two lines of 3 lanes", "take three lanes of a wider line with `.xyz`")
    first, second = site.cx.reusable(first, "left"), site.cx.reusable(second, "right")

    def product(i: int, j: int) -> Operand:
        return _apply(site, "mul", build.lane(first, i % 3), build.lane(second, j % 3))

    lanes = (_apply(site, "sub", product(k + 1, k + 2), product(k + 2, k + 1)) for k in range(3))
    return build.line([operands.typed(lane, site.span) for lane in lanes])


FUNCTIONS: dict[str, Callable[..., Value]] = {
    "cross": _cross,
    "fract": _fract,
    "mix": _mix,
    "length": _length,
    "normalize": _normalize,
}
