"""The terms that a proof is about: polynomials over atoms, and conditions on them.

Equal terms are one node, and each is simplified as it is made, so most questions never reach the solver. An atom is a
node's number, and so is a condition, whose negation is the negative number. Integers are unbounded.
"""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator
from enum import IntEnum
from typing import Any, NamedTuple

from cubebuild.symbolic.intervals import Interval
from cubebuild.symbolic.polynomial import Poly

Condition = int
Term = Poly | Condition

TRUE, FALSE = 1, -1
ZERO, ONE = Poly.of(0), Poly.of(1)


class Varies(IntEnum):
    """The widest group of units that agree on a value, when they are at the same trip of every loop."""

    LAUNCH = 0
    CUBE = 1
    PLANE = 2
    UNIT = 3


class Traits(NamedTuple):
    varies: Varies = Varies.LAUNCH
    is_data: bool = False  # it depends on what memory holds, and so is no size or position

    def __or__(self, other: "Traits") -> "Traits":
        if other is self or other is PLAIN:
            return self
        return Traits(max(self.varies, other.varies), self.is_data or other.is_data)


PLAIN = Traits()


class Node(NamedTuple):
    op: str
    args: tuple[Any, ...]  # terms, but for an unknown's enclosing loops and the name of what `read` reads
    traits: Traits
    unknowns: frozenset[int]

    @property
    def operands(self) -> tuple[Term, ...]:
        return () if self.op in ("unknown", "maybe") else self.args[1:] if self.op == "read" else self.args


def atom(number: int) -> Poly:
    return Poly({(number,): 1})


def atoms_in(term: Term) -> Iterable[int]:
    return (each for monomial in term.terms for each in monomial) if isinstance(term, Poly) else (abs(term),)


class Terms:
    def __init__(self) -> None:
        self.nodes = [Node("all", (), PLAIN, frozenset())] * 2  # the second is TRUE, and 0 has no negative
        self.intervals: dict[int, Interval] = {}  # which hold whatever path a unit takes
        self._aliases: dict[int, Poly] = {}
        self._numbers: dict[tuple[str, tuple[Any, ...]], int] = {}

    def unknown(self, interval: Interval, traits: Traits = PLAIN, loops: tuple[int, ...] = ()) -> Poly:
        """A new integer. It may differ on each trip of `loops`."""
        if interval[0] == interval[1]:
            return Poly.of(interval[0])
        number = self._add_unknown("unknown", traits, loops)
        self.intervals[number] = interval
        return atom(number)

    def maybe(self, traits: Traits = PLAIN, loops: tuple[int, ...] = ()) -> Condition:
        return self._add_unknown("maybe", traits, loops)

    def another(self, unknown: int) -> Term:
        op, loops, traits, _ = self.nodes[unknown]
        return self.maybe(traits, loops) if op == "maybe" else self.unknown(self.intervals[unknown], traits, loops)

    def _add_unknown(self, op: str, traits: Traits, loops: tuple[int, ...]) -> int:
        self.nodes.append(Node(op, loops, traits, frozenset([len(self.nodes)])))
        return len(self.nodes) - 1

    def _node(self, op: str, *args: Any, traits: Traits = PLAIN) -> int:
        number = self._numbers.setdefault((op, args), len(self.nodes))
        if number == len(self.nodes):
            operands = args[1:] if op == "read" else args
            traits |= self.traits(*operands)
            if op == "choose":  # a position is still one if data decides which, as in a binary search
                traits = traits._replace(is_data=self.traits(*args[1:]).is_data)
            self.nodes.append(Node(op, args, traits, self.unknowns(*operands)))
        return number

    def _atom(self, op: str, interval: Interval, *args: Any, traits: Traits = PLAIN) -> Poly:
        if interval[0] == interval[1]:
            return Poly.of(interval[0])
        number = self._node(op, *args, traits=traits)
        self.intervals.setdefault(number, interval)
        return self._aliases.get(number) or atom(number)

    def as_one_atom(self, extent: Poly) -> Poly:
        """For a length such as `n // stride + 1`. From now on the quotient is that atom less one.

        Otherwise each such axis would double the terms of every offset.
        """
        constant = extent.terms.get((), 0)
        only = next(iter(atoms_in(extent)), 0)
        if constant and self.nodes[only].op == "quotient" and extent == atom(only) + constant:
            extent = self.named(extent)
            self._aliases[only] = extent - constant
        return extent

    def traits(self, *terms: Term) -> Traits:
        found = PLAIN
        for term in terms:
            for each in atoms_in(term):
                found |= self.nodes[each].traits
        return found

    def unknowns(self, *terms: Term) -> frozenset[int]:
        return frozenset[int]().union(*(self.nodes[each].unknowns for term in terms for each in atoms_in(term)))

    def interval(self, value: Poly) -> Interval:
        return value.within(self.intervals)

    def declare_uniform(self, value: Poly, varies: Varies) -> None:
        """For an atom that more units agree on than agree on its operands."""
        for each in atoms_in(value):
            if (node := self.nodes[each]).op == "quotient":
                self.nodes[each] = node._replace(traits=node.traits._replace(varies=min(varies, node.traits.varies)))

    def not_negative(self, value: Poly) -> Condition:
        low, high = self.interval(value)
        if low >= 0 or high < 0:
            return TRUE if low >= 0 else FALSE
        value = value.in_lowest_terms()
        if value.terms[max(value.terms)] < 0:
            return -self._node("not_negative", -value - 1)
        return self._node("not_negative", value)

    def less(self, a: Poly, b: Poly | int) -> Condition:
        return self.not_negative(-a + b - 1)

    def at_most(self, a: Poly, b: Poly | int) -> Condition:
        return self.not_negative(-a + b)

    def between(self, low: Poly | int, value: Poly, high: Poly | int) -> Condition:
        return self.all(self.not_negative(value - low), self.at_most(value, high))

    def equal(self, a: Poly, b: Poly | int) -> Condition:
        return self.between(b, a, b)

    def all(self, *conditions: Condition) -> Condition:
        parts: set[Condition] = set()
        for each in conditions:
            parts.update(self.conjuncts(each))
        if FALSE in parts or any(-each in parts for each in (*parts, *conditions)):
            return FALSE
        return self._node("all", *sorted(parts, key=abs)) if len(parts) > 1 else parts.pop() if parts else TRUE

    def any(self, *conditions: Condition) -> Condition:
        return -self.all(*(-each for each in conditions))

    def implies(self, premise: Condition, conclusion: Condition) -> Condition:
        return -self.all(premise, -conclusion)

    def same(self, a: Term, b: Term) -> Condition:
        if isinstance(a, Poly):
            return self.equal(a, b)
        assert not isinstance(b, Poly)
        return self.either(a, b, -b)

    def either(self, test: Condition, then: Condition, otherwise: Condition) -> Condition:
        return then if then == otherwise else self.any(self.all(test, then), self.all(-test, otherwise))

    def conjuncts(self, condition: Condition) -> tuple[Condition, ...]:
        return self.nodes[condition].args if condition > 0 and self.nodes[condition].op == "all" else (condition,)

    def inequality(self, condition: Condition) -> Poly | None:
        """What the condition says is not negative, if it is that simple."""
        if (node := self.nodes[abs(condition)]).op != "not_negative":
            return None
        value: Poly = node.args[0]
        return value if condition > 0 else -value - 1

    def choose(self, test: Condition, then: Poly, otherwise: Poly) -> Poly:
        if abs(test) == TRUE or then == otherwise:
            return then if test == TRUE else otherwise
        if test < 0:
            test, then, otherwise = -test, otherwise, then
        (a, b), (c, d) = self.interval(then), self.interval(otherwise)
        return self._atom("choose", (min(a, c), max(b, d)), test, then, otherwise)

    def outcomes(self, value: Poly) -> Iterator[Poly]:
        """What it can be, by the branches that are taken. Shared parts can make these very many."""
        only = next(iter(atoms_in(value)), 0)
        if self.nodes[only].op in ("choose", "minimum", "maximum") and value == atom(only):
            for side in self.nodes[only].args[-2:]:
                yield from self.outcomes(side)
        else:
            yield value

    def minimum(self, a: Poly, b: Poly) -> Poly:
        if abs(test := self.at_most(a, b)) == TRUE or self.at_most(b, a) == TRUE:
            return a if test == TRUE else b
        (low, high), (other_low, other_high) = self.interval(a), self.interval(b)
        return self._atom("minimum", (min(low, other_low), min(high, other_high)), a, b)

    def maximum(self, a: Poly, b: Poly) -> Poly:
        if abs(test := self.at_most(a, b)) == TRUE or self.at_most(b, a) == TRUE:
            return b if test == TRUE else a
        (low, high), (other_low, other_high) = self.interval(a), self.interval(b)
        return self._atom("maximum", (max(low, other_low), max(high, other_high)), a, b)

    def named(self, value: Poly) -> Poly:
        """One atom that equals the value, which keeps the products that it enters short."""
        return self._atom("named", self.interval(value), value)

    def limited(self, value: Poly, interval: Interval) -> Poly:
        """As `named`, for a value that always lies in a narrower interval than its parts suggest."""
        low, high = self.interval(value)
        if interval[0] <= low and high <= interval[1]:
            return value
        return self._atom("named", (max(low, interval[0]), min(high, interval[1])), value)

    def product(self, a: Poly, b: Poly) -> Poly:
        is_small = a.constant is not None or b.constant is not None or a.can_multiply(b)
        return a * b if is_small else self.named(a) * self.named(b)

    def divide(self, value: Poly, divisor: Poly) -> tuple[Poly, Poly]:
        """Python's `divmod`. For a divisor of zero, both are arbitrary."""
        least, most = self.interval(divisor)
        if least == most == 0:
            return ZERO, ZERO
        if most <= 0:
            quotient, remainder = self.divide(-value, -divisor)
            return quotient, -remainder
        if len(sides := [*itertools.islice(self.outcomes(divisor), 3)]) == 2 and sides[1] == ONE:
            whole, rest = value.divided(sides[0])
            if not rest.terms:  # `rows * n // max(n, 1)`, as in a view of whole rows
                return self.choose(self.equal(divisor, sides[0]), whole, value), ZERO
        whole, rest = value.split(least) if least == most else value.divided(divisor)
        low, high = self.interval(rest)
        if least < 0:
            reach = max(-low, high)
            quotients, remainders = (-reach, reach), (least + 1, most - 1)
        else:
            ends = [end // each for end in (low, high) for each in (max(least, 1), most)]
            quotients, remainders = (min(ends), max(ends)), (0, min(high, most - 1) if low >= 0 else most - 1)
        if quotients[0] == quotients[1]:
            return whole + quotients[0], rest - divisor * quotients[0]
        if least == most and (common := math.gcd(least, rest.content)) > 1:
            quotient, remainder = self.divide(rest.split(common)[0], Poly.of(least // common))
            return whole + quotient, remainder * common
        quotient = self._atom("quotient", quotients, rest, divisor)
        return whole + quotient, self._atom("remainder", remainders, rest, divisor)

    def bit_and(self, a: Poly, b: Poly) -> Poly:
        """In two's complement, with as many bits as it takes."""
        if a.constant is not None:
            a, b = b, a
        if (mask := b.constant) is not None:
            if (number := a.constant) is not None:
                return Poly.of(number & mask)
            if mask < 0:
                return a - self.bit_and(a, Poly.of(~mask))
            lowest = mask & -mask or 1
            if (mask + lowest) & mask == 0:  # one run of bits
                return self.divide(self.divide(a, Poly.of(lowest))[0], Poly.of(mask // lowest + 1))[1] * lowest
        ends = self.interval(a), self.interval(b)
        if highs := [high for low, high in ends if low >= 0]:
            return self._atom("bit_and", (0, min(highs)), a, b)
        return self._atom("bit_and", (ends[0][0] + ends[1][0], max(ends[0][1], ends[1][1])), a, b)

    def power_of_two(self, exponent: Poly) -> Poly:
        """Of an exponent whose interval is short, and not negative."""
        low, high = self.interval(exponent)
        return self._atom("power_of_two", (1 << low, 1 << high), exponent)

    def read(self, source: object, position: Poly, interval: Interval, traits: Traits = PLAIN) -> Poly:
        """An element of something that never changes, so that equal positions give equal values."""
        return self._atom("read", interval, source, position, traits=traits)


class Substitution:
    """Terms with their unknowns replaced, and simplified again. The rule gives None to keep one."""

    def __init__(self, terms: Terms, rule: Callable[[int], Term | None], any_atom: bool = False) -> None:
        self._terms, self._rule, self._any_atom = terms, rule, any_atom
        self._done: dict[int, Any] = {}

    def __call__(self, term: Any) -> Any:
        if not isinstance(term, Poly):
            if (new := self._of(abs(term))) is None:
                return term
            return new if term > 0 else -new
        if all(self._of(each) is None for each in atoms_in(term)):
            return term
        total = ZERO
        for monomial, factor in term.terms.items():
            part = Poly.of(factor)
            for each in monomial:
                part = part * (atom(each) if (new := self._of(each)) is None else new)
            total = total + part
        return total

    def unknowns(self, unknowns: Iterable[int]) -> frozenset[int]:
        """Those that take the place of these."""
        replaced = ((each, self._of(each)) for each in unknowns)
        return self._terms.unknowns(*(each if new is None else new for each, new in replaced))

    def _of(self, number: int) -> Any:
        if number not in self._done:
            self._done[number] = self._rebuilt(number)
        return self._done[number]

    def _rebuilt(self, number: int) -> Term | None:
        terms, node = self._terms, self._terms.nodes[number]
        if node.op in ("unknown", "maybe") or (self._any_atom and self._rule(number) is not None):
            return self._rule(number)
        operands = [*map(self, node.operands)]
        if all(new is old or new == old for new, old in zip(operands, node.operands, strict=True)):
            return None
        match node.op:
            case "quotient" | "remainder":
                return terms.divide(*operands)[node.op == "remainder"]
            case "read":
                return terms.read(node.args[0], operands[0], terms.intervals[number], node.traits)
            case "power_of_two":  # the new exponent's interval may be wider than any value that it takes
                return terms.power_of_two(terms.minimum(terms.maximum(operands[0], ZERO), Poly.of(64)))
        rebuilt: Term = getattr(terms, node.op)(*operands)
        return rebuilt
