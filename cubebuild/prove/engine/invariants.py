"""What holds at the head of a loop. Most of it is guessed, and a guess is kept only if induction proves it.

That is Flanagan and Leino's Houdini: `Reasoner` withdraws guesses until those that are left prove each other.
"""

import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from cubebuild.prove.doubts import Property
from cubebuild.prove.engine.terms import TRUE, ZERO, Condition, Substitution, Term, Terms, atom
from cubebuild.prove.engine.trace import Fact, Obligation, Point
from cubebuild.symbolic.polynomial import Poly

_MOST_OUTCOMES = 8


class Induction(NamedTuple):
    trip: int
    variables: dict[int, tuple[Term, Term]]  # each unknown at the head, with its first value and its next
    entry: Point
    end: Point  # of the trip
    at_head: Condition  # the unit gets to the head on this trip
    goes_on: Condition
    obligations: Sequence[Obligation]  # those of the body


def facts_about(terms: Terms, loop: Induction) -> Iterator[Fact]:
    trip, guesses = atom(loop.trip), list[Condition]()

    def fact(condition: Condition, *steps: tuple[Point, Condition]) -> Fact:
        about = terms.unknowns(condition) & loop.variables.keys()
        return Fact(terms.implies(loop.at_head, condition), frozenset(about), loop.entry.position, steps)

    for unknown, (first, following) in loop.variables.items():
        if not isinstance(first, Poly):
            yield fact(terms.implies(terms.at_most(trip, 0), terms.same(unknown, first)))
            guesses.append(terms.same(unknown, first))  # as for the flag that stands for a `return` in an inlined call
            continue
        assert isinstance(following, Poly)
        value = atom(unknown)
        if _depends_only_on(terms, loop, following - value, set()):
            yield fact(terms.equal(value, first + terms.product(trip, following - value)))
        else:
            yield fact(terms.implies(terms.at_most(trip, 0), terms.equal(value, first)))
            guesses += _bounds_on(terms, loop, value, first, following)
    guesses += _hoped_for(terms, loop)

    at_first, at_next = (
        Substitution(terms, ({loop.trip: count} | {key: ends[end] for key, ends in loop.variables.items()}).get)
        for end, count in enumerate((ZERO, trip + 1))
    )
    for guess in dict.fromkeys(guesses):
        is_closed = _depends_only_on(terms, loop, guess, {loop.trip, *loop.variables})
        if guess != TRUE and is_closed and terms.unknowns(guess) & loop.variables.keys():
            yield fact(guess, (loop.entry, at_first(guess)), (loop.end, at_next(guess)))


def _depends_only_on(terms: Terms, loop: Induction, term: Term, allowed: set[int]) -> bool:
    """Apart from what is the same on every trip."""
    return all(each in allowed or loop.trip not in terms.nodes[each].args for each in terms.unknowns(term))


def _bounds_on(terms: Terms, loop: Induction, value: Poly, first: Poly, following: Poly) -> Iterator[Condition]:
    trip = atom(loop.trip)
    yield from (
        terms.at_most(first, value),
        terms.at_most(value, first),
        terms.not_negative(value),
        terms.less(ZERO, value),
    )
    earlier, earliest = (Substitution(terms, {loop.trip: each}.get) for each in (trip - 1, ZERO))
    for outcome in itertools.islice(terms.outcomes(following), _MOST_OUTCOMES):
        if _depends_only_on(terms, loop, outcome, {loop.trip}):
            is_first = terms.equal(value, first)
            for limit in (terms.at_most(value, earlier(outcome)), terms.at_most(earlier(outcome), value)):
                yield terms.any(is_first, terms.all(terms.less(ZERO, trip), limit))
            yield terms.any(is_first, terms.at_most(earliest(outcome), value))
        elif not terms.unknowns(outcome - value) & terms.unknowns(value):
            low, high = terms.interval(outcome - value)
            yield terms.at_most(value, first + trip * max(high, 0))
            yield terms.at_most(first + trip * min(low, 0), value)


def _hoped_for(terms: Terms, loop: Induction) -> Iterator[Condition]:
    """What the body needs, and above all what it asserts, may be an invariant itself."""
    for each in terms.conjuncts(loop.goes_on):
        if (slack := terms.inequality(each)) is not None:
            yield terms.any(terms.at_most(atom(loop.trip), 0), terms.not_negative(slack + 1))
    for obligation in loop.obligations:
        if obligation.property is not Property.OVERFLOW:
            yield from terms.conjuncts(obligation.goal)
        if obligation.property is Property.ASSERTIONS:
            yield terms.implies(loop.goes_on, obligation.goal)
