"""The operations on integers, as terms. `exactly` has them without bounds, and `wrapped` brings one into a type."""

from collections.abc import Callable

from cubebuild.ir.types import Element
from cubebuild.prove.engine.terms import ONE, ZERO, Condition, Terms
from cubebuild.symbolic.intervals import Interval, fits, range_of
from cubebuild.symbolic.polynomial import Poly


def _truncated(terms: Terms, a: Poly, b: Poly) -> Poly:
    is_negative = -terms.same(terms.less(a, 0), terms.less(b, 0))
    return terms.choose(is_negative, -terms.divide(-a, b)[0], terms.divide(a, b)[0])


EXACT: dict[str, Callable[..., Poly]] = {
    "add": lambda _, a, b: a + b,
    "sub": lambda _, a, b: a - b,
    "mul": Terms.product,
    "neg": lambda _, a: -a,
    "abs": lambda terms, a: terms.maximum(a, -a),
    "sign": lambda terms, a: terms.minimum(terms.maximum(a, -ONE), ONE),
    "min": Terms.minimum,
    "max": Terms.maximum,
    "clamp": lambda terms, a, low, high: terms.minimum(terms.maximum(a, low), high),
    "floor_div": lambda terms, a, b: terms.divide(a, b)[0],
    "mod": lambda terms, a, b: terms.divide(a, b)[1],
    "ceil_div": lambda terms, a, b: (
        terms.divide(a - 1, b)[0] + 1 if terms.interval(b)[0] >= 0 else -terms.divide(-a, b)[0]
    ),
    "trunc_div": _truncated,
    "trunc_rem": lambda terms, a, b: a - terms.product(_truncated(terms, a, b), b),
    "known_positive": lambda _, a: a,
    "bit_not": lambda _, a: -a - 1,
    "bit_and": Terms.bit_and,
    "bit_or": lambda terms, a, b: _bitwise(terms, a + b - terms.bit_and(a, b), a, b),
    "bit_xor": lambda terms, a, b: _bitwise(terms, a + b - terms.bit_and(a, b) * 2, a, b),
}


def exactly(terms: Terms, op: str, *operands: Poly) -> Poly:
    return EXACT[op](terms, *operands)


def _bitwise(terms: Terms, value: Poly, a: Poly, b: Poly) -> Poly:
    """The result has no more bits than its operands, which the interval of a sum would not show."""
    ends = (*terms.interval(a), *terms.interval(b))
    limit = 1 << max(end.bit_length() for end in ends)
    return terms.limited(value, (-limit * (min(ends) < 0), limit - 1))


def compare(terms: Terms, op: str, a: Poly, b: Poly) -> Condition:
    if op in ("eq", "ne"):
        return terms.equal(a, b) if op == "eq" else -terms.equal(a, b)
    if op in ("gt", "ge"):
        a, b = b, a
    return terms.less(a, b) if op in ("lt", "gt") else terms.at_most(a, b)


def in_type(terms: Terms, value: Poly, element: Element) -> Condition:
    return terms.between(int(element.min), value, int(element.max))


def wrapped(terms: Terms, value: Poly, element: Element, known: Interval | None = None) -> Poly:
    """`known` is an interval that holds the value unless there has been a fault."""
    if fits(known, element) or fits(terms.interval(value), element):
        return value
    if known and terms.interval(value)[0] >= element.min and known[1] <= element.max:
        return value
    lowest = int(element.min)
    return terms.divide(value - lowest, Poly.of(1 << element.bits))[1] + lowest


def by_width(terms: Terms, op: str, element: Element, operands: list[Poly]) -> Poly | None:
    """An operation whose meaning depends on the type. None if it has no exact term."""
    match op, operands:
        case "shl" | "raw_shl" | "shr" | "raw_shr", [value, count]:
            power = terms.power_of_two(terms.divide(count, Poly.of(element.bits))[1])
            if op.endswith("shr"):
                return terms.divide(value, power)[0]
            return wrapped(terms, terms.product(value, power), element)
        case "sat_add" | "sat_sub", [a, b]:
            return exactly(terms, "clamp", exactly(terms, op[4:], a, b), *map(Poly.of, range_of(element)))
        case "mul_hi", [a, b]:
            return terms.divide(terms.product(a, b), Poly.of(1 << element.bits))[0]
        case "clz", [value]:
            below = (terms.choose(terms.between(0, value, (1 << n) - 1), ONE, ZERO) for n in range(element.bits))
            return terms.named(sum(below, ZERO))
    return None
