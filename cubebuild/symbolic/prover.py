"""A small prover for inequalities between integers, enough for the index arithmetic of kernels.

It is Fourier-Motzkin elimination, led by the goal. An atom never changes its value, and lies in an interval. A fact
says that a polynomial is not negative, and is filed under its latest atom, as a bound on that atom by earlier ones. A
goal is proved by replacing its latest atom with a bound, until the intervals settle what is left.

Take sizes `m` and `n`, then counters with `0 <= i < m` and `0 <= j < n`. To show that `i*n + j` is below `m*n`:

    m*n - i*n - j - 1 >= 0    The latest atom is `j`, with slope -1. Its upper bound, `n - 1`, leaves
    m*n - i*n - n >= 0        Now it is `i`, with slope `-n`, which is not positive. Its upper bound, `m - 1`, leaves
    0 >= 0

The search is bounded, so the prover misses some true goals. It never proves a false one.
"""

from collections.abc import Hashable, Iterator, Sequence
from copy import copy
from typing import NamedTuple

from cubebuild.symbolic.intervals import Interval, bounds_after, hull
from cubebuild.symbolic.polynomial import AtomId, Poly

_STEPS_A_PROOF = 40  # those that succeed take under 30, so more would only make failures slow
_RANK = 32  # an atom's rank lies above this many bits of its number


class Alternative(NamedTuple):
    """One value that an atom may have, and what holds if it does."""

    value: Poly
    facts: Sequence[Poly] = ()


class _Bound(NamedTuple):
    sign: int  # 1 in a lower bound, and -1 in an upper one
    weight: Poly  # the absolute value of the atom's slope in `fact`
    fact: Poly


class _Narrowed(dict[AtomId, Interval]):
    """Intervals under some assumptions. An atom that none of them narrows has the one that it was made with."""

    def __init__(self, narrowed: dict[AtomId, Interval], always: dict[AtomId, Interval]) -> None:
        super().__init__(narrowed)
        self._always = always

    def __missing__(self, atom: AtomId) -> Interval:
        return self.setdefault(atom, self._always[atom])


def rank_of(*terms: Poly) -> int:
    return max((term.latest or 0) >> _RANK for term in terms)


class Prover:
    def __init__(self) -> None:
        self._always: dict[AtomId, Interval] = {}
        self._definitions: dict[AtomId, tuple[_Bound, ...]] = {}
        self._numbered: dict[Hashable, Poly] = {}
        self._cases: dict[AtomId, Sequence[Alternative]] = {}
        self.assumed: tuple[Poly, ...] = ()  # a fork shares what is above this line, and has its own of the rest
        self._here = _Narrowed({}, self._always)
        self._bounds: dict[AtomId, tuple[_Bound, ...]] = {}
        self._proved: set[Poly] = set()
        self._unproved: dict[Poly, set[AtomId]] = {}  # with the atoms of which more must be known to try again
        self._unfiled: tuple[Poly, ...] = ()  # such as a square, which bounds no atom but can be met again as it is
        self._steps = 0
        self._tried: set[Poly] = set()

    def atom(self, rank: int, low: int, high: int) -> Poly:
        """A new unknown. Sizes have a low rank and inner counters a high one, so bounds read as people state them."""
        atom = rank << _RANK | len(self._always)
        self._always[atom], self._definitions[atom] = (low, high), ()
        return Poly({(atom,): 1})

    def one_of(self, rank: int, cases: Sequence[Alternative], interval: Interval | None = None) -> Poly:
        """A new atom that equals one of the cases. A goal holds of it if it holds of each."""
        chosen = self.atom(rank, *(interval or hull(*(self.always(case.value) for case in cases))))
        self._cases[chosen.latest or 0] = cases
        return chosen

    def numbered(self, key: Hashable, rank: int, interval: Interval) -> Poly:
        """Value numbering: the same atom for every equal key."""
        if key not in self._numbered:
            self._numbered[key] = self.atom(rank, *interval)
        return self._numbered[key]

    def quotient(self, a: Poly, divisor: int) -> Poly:
        """`a // divisor`, for a positive divisor."""
        whole, rest = a.split(divisor)
        low, high = (end // divisor for end in self.always(rest))
        if low == high:
            return whole + low
        if (key := ("quotient", rest, divisor)) not in self._numbered:
            quotient = self.numbered(key, rank_of(rest), (low, high))
            self.define(rest - quotient * divisor, quotient * divisor + (divisor - 1) - rest)
        return whole + self._numbered[key]

    def remainder(self, a: Poly, divisor: int) -> Poly:
        """`a % divisor`. An atom of its own has a tight interval, which settles most goals without a search."""
        value = a - self.quotient(a, divisor) * divisor
        low, high = self.always(value)
        if low >= 0 and high < divisor:
            return value
        if (key := ("remainder", value)) not in self._numbered:
            remainder = self.numbered(key, rank_of(value), (0, divisor - 1))
            self.define(remainder - value, value - remainder)
        return self._numbered[key]

    def extreme(self, op: str, a: Poly, b: Poly) -> Poly:
        """The `min` or the `max`."""
        if (key := (op, frozenset((a, b)))) not in self._numbered:
            interval = bounds_after(op, [self.always(a), self.always(b)])
            extreme = self._numbered[key] = self.one_of(rank_of(a, b), (Alternative(a), Alternative(b)), interval)
            self.define(*((extreme - each) * (1 if op == "max" else -1) for each in (a, b)))
        return self._numbered[key]

    def always(self, term: Poly) -> Interval:
        """Its interval, whatever is assumed. `here` takes the assumptions into account."""
        return term.within(self._always)

    def here(self, term: Poly) -> Interval:
        return term.within(self._here)

    def define(self, *facts: Poly) -> None:
        """Linear facts that hold everywhere, about an atom that was just made."""
        for fact in map(Poly.in_lowest_terms, facts):
            if (atom := fact.latest) is not None and (factor := fact.slope(atom).constant):
                self._definitions[atom] += (_Bound(1 if factor > 0 else -1, Poly.of(abs(factor)), fact),)

    def assume(self, fact: Poly, depth: int = 5) -> None:
        """Adds a fact, with what it implies for earlier atoms. Forks that were made before do not learn it."""
        atom = fact.latest
        if atom is None or self.here(fact)[0] >= 0:
            return
        fact = fact.in_lowest_terms()
        slope, bounds = fact.slope(atom), self._bounds_on(atom)
        least, most = self.here(slope)
        sign = 1 if least >= 0 else -1 if most <= 0 else 0
        if not sign or slope.latest == atom:
            if depth:
                self._unfiled, self._unproved = (*self._unfiled, fact), {}
            return
        if any(bound.fact == fact for bound in bounds):
            return
        bound, interval = _Bound(sign, slope * sign, fact), self._here[atom]
        implied = list(self._implications(atom, bound)) if depth else []
        self.assumed += (fact,)
        self._unproved = {goal: atoms for goal, atoms in self._unproved.items() if atom not in atoms}
        self._here[atom] = _narrowed(interval, sign, self.here(bound.weight), self.here(fact.at(atom, 0))[1])
        if any(monomial not in ((), (atom,)) for monomial in fact.terms):  # otherwise the interval says it all
            self._bounds[atom] = (*self._bounds.get(atom, ()), bound)
        for consequence in implied:
            self.assume(consequence, depth - 1)

    def fork(self) -> "Prover":
        """A prover of the same atoms, which knows what this one does now, and can be told more."""
        fork = copy(self)
        fork._here, fork._bounds = _Narrowed(self._here, self._always), dict(self._bounds)
        fork._proved, fork._unproved = set(self._proved), dict(self._unproved)
        return fork

    def proves(self, goal: Poly, steps: int = _STEPS_A_PROOF) -> bool:
        """Whether `goal >= 0` follows. False means only that no proof was found."""
        if goal not in self._proved and goal not in self._unproved:
            self._steps, self._tried = steps, set()
            if self._prove(goal):
                self._proved.add(goal)
            elif steps == _STEPS_A_PROOF:
                self._unproved[goal] = {atom for each in (goal, *self._tried) for term in each.terms for atom in term}
        return goal in self._proved

    def ceilings(self, term: Poly) -> Iterator[tuple[list[Poly], int]]:
        """Upper bounds with one factor less of its latest atom. Each is the largest of a list, divided by a number."""
        atom = term.latest or 0
        slope = term.slope(atom)
        sign = 1 if self.proves(slope) else -1 if self.proves(-slope) else 0
        if not sign:
            return
        yield [term.at(atom, self._here[atom][sign > 0])], 1
        for bound in self._bounds_on(atom):
            if bound.sign != sign and (weight := bound.weight.constant):
                yield [term * weight + bound.fact * slope * sign], weight
        if atom in self._cases:
            yield [term.at(atom, case.value) for case in self._cases[atom]], 1

    def _bounds_on(self, atom: AtomId) -> tuple[_Bound, ...]:
        return self._definitions[atom] + self._bounds.get(atom, ())

    def _prove(self, goal: Poly) -> bool:
        low, high = self.here(goal)
        if low >= 0 or high < 0 or self._steps <= 0:
            return low >= 0
        goal, atom = goal.in_lowest_terms(), goal.latest
        if atom is None or goal in self._tried:
            return False
        if any(_is_weaker(goal, fact) for fact in self._unfiled if fact.latest == atom):
            return True
        self._steps -= 1
        self._tried.add(goal)
        if proved := self._prove_by_bounds(goal, atom) or self._prove_by_cases(goal, atom):
            self._tried.discard(goal)
        return proved

    def _prove_by_bounds(self, goal: Poly, atom: AtomId) -> bool:
        slope = goal.slope(atom)
        sign = 1 if self._prove(slope) else -1 if self._prove(-slope) else 0
        if not sign:
            return False
        for bound in self._bounds_on(atom)[::-1]:
            if bound.sign == sign and self._prove(self._without(goal, slope * sign, bound)):
                return True
        return self._prove(goal.at(atom, self._here[atom][sign < 0]))

    def _prove_by_cases(self, goal: Poly, atom: AtomId) -> bool:
        for case in self._cases.get(atom, ()):
            fork = self.fork() if case.facts else self
            for fact in case.facts:
                fork.assume(fact, depth=0)
            proved, self._steps = fork._prove(goal.at(atom, case.value)), fork._steps
            if not proved:
                return False
        return atom in self._cases

    def _without(self, goal: Poly, weight: Poly, bound: _Bound) -> Poly:
        """A goal without the atom, from which `goal` follows. `weight` is the atom's absolute slope in `goal`.

        Each side is scaled so that the atom cancels. If one weight divides the other, the degree need not grow.
        """
        if bound.weight.constant is None and (ratio := weight.ratio(bound.weight)) and self.here(ratio[0])[0] >= 0:
            return (goal + 1) * ratio[1] - 1 - bound.fact * ratio[0]
        if weight.constant is None and (ratio := bound.weight.ratio(weight)) and self.here(ratio[0])[0] >= 0:
            return (goal + 1) * ratio[0] - 1 - bound.fact * ratio[1]
        if not (goal.can_multiply(bound.weight) and bound.fact.can_multiply(weight)):
            return Poly.of(-1)
        return (goal + 1) * bound.weight - 1 - bound.fact * weight

    def _implications(self, atom: AtomId, new: _Bound) -> Iterator[Poly]:
        """What must hold of earlier atoms, if this one is to have a value."""
        yield new.fact.at(atom, self._here[atom][new.sign > 0])
        for other in [other for other in self._bounds_on(atom) if other.sign != new.sign][:2]:
            if new.fact.can_multiply(other.weight) and other.fact.can_multiply(new.weight):
                yield new.fact * other.weight + other.fact * new.weight
        cases = (new.fact.at(atom, case.value) for case in self._cases.get(atom, ()))
        possible = [case for case in cases if self.here(case)[1] >= 0]
        if len(possible) == 1:
            yield possible[0]


def _is_weaker(goal: Poly, fact: Poly) -> bool:
    margin = (goal - fact).constant
    return margin is not None and margin >= 0


def _narrowed(interval: Interval, sign: int, weight: Interval, most_of_the_rest: int) -> Interval:
    """The interval of `a`, given that `sign * weight * a + rest` is not negative."""
    divisor = weight[most_of_the_rest < 0]
    if divisor <= 0:
        return interval
    low, high = interval
    limit = most_of_the_rest // divisor
    return (max(low, -limit), high) if sign > 0 else (low, min(high, limit))
