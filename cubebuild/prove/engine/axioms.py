"""What each kind of atom means, as conditions on simpler terms. They can be met whatever its operands are."""

from collections.abc import Iterator

from cubebuild.prove.engine.terms import ZERO, Condition, Terms, atom
from cubebuild.symbolic.polynomial import Poly

_MOST_BITS = 12  # that are reasoned about one by one


def axioms_of(terms: Terms, number: int) -> Iterator[Condition]:
    node, value = terms.nodes[number], atom(number)
    match node.op, node.args:
        case "named", (meaning,):
            yield terms.equal(value, meaning)
        case "choose", (test, then, otherwise):
            yield terms.implies(test, terms.equal(value, then))
            yield terms.implies(-test, terms.equal(value, otherwise))
        case "minimum" | "maximum", operands:
            gaps = [(each - value) * (1 if node.op == "minimum" else -1) for each in operands]
            yield from map(terms.not_negative, gaps)
            yield terms.any(*(terms.at_most(gap, 0) for gap in gaps))
        case "quotient" | "remainder", (dividend, divisor):
            quotient, remainder = terms.divide(dividend, divisor)
            yield terms.implies(-terms.equal(divisor, 0), terms.equal(quotient * divisor + remainder, dividend))
            yield terms.implies(terms.less(ZERO, divisor), terms.between(0, remainder, divisor - 1))
            yield terms.implies(terms.less(divisor, 0), terms.between(divisor + 1, remainder, 0))
        case "power_of_two", (exponent,):
            low, high = terms.interval(exponent)
            yield terms.any(
                *(terms.all(terms.equal(exponent, n), terms.equal(value, 1 << n)) for n in range(low, high + 1))
            )
        case "bit_and", (a, b):
            yield from _common_bits(terms, value, a, b)


def _common_bits(terms: Terms, value: Poly, a: Poly, b: Poly) -> Iterator[Condition]:
    def bit(of: Poly, position: int) -> Condition:
        return terms.less(ZERO, terms.bit_and(of, Poly.of(1 << position)))

    (low, high), ends = terms.interval(value), (*terms.interval(a), *terms.interval(b))
    if low >= 0 and high.bit_length() <= _MOST_BITS:
        bits = (terms.choose(terms.all(bit(a, n), bit(b, n)), Poly.of(1 << n), ZERO) for n in range(high.bit_length()))
        yield terms.equal(value, sum(bits, ZERO))
        return
    for each in (a, b):
        yield terms.implies(terms.not_negative(each), terms.between(0, value, each))
    both_negative = terms.all(terms.less(a, 0), terms.less(b, 0))
    yield terms.implies(both_negative, terms.between(a + b + 1, value, terms.minimum(a, b)))
    yield terms.less(a + b - value, 1 << max(ends).bit_length())  # which is `a | b`
