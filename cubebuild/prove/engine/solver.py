"""Asks z3 whether some conditions can hold together.

Arithmetic on integers with products is undecidable, and z3's attempts at it are erratic. So a product is first taken
for an unknown, then constrained by lemmas, and only then multiplied out. Any stage that finds no solution is a proof.
"""

import math
import time
from collections.abc import Sequence
from enum import Enum
from functools import cache

import z3

from cubebuild.prove.engine.products import Products, Solution, division_lemmas, size_lemmas
from cubebuild.prove.engine.query import Query
from cubebuild.symbolic.polynomial import Poly

_MOST_ROUNDS, _MOST_WIDENINGS = 12, 2
_MOST_REMEMBERED = 20_000


class Answer(Enum):
    IMPOSSIBLE = "unsat"
    POSSIBLE = "sat"
    UNKNOWN = "unknown"


class Effort(Enum):
    LINEAR, LEMMAS, FULL = range(3)


# The variants of a kernel, and the widths of a plane, ask mostly the same.
_answers: dict[tuple[str, Effort, float], Answer] = {}


def solve(query: Query, effort: Effort, seconds: float, strides: Sequence[Poly] = ()) -> Answer:
    """Short of the full effort, only IMPOSSIBLE is sure."""
    effort = Effort.LINEAR if effort is Effort.LEMMAS and not query.products else effort
    if (key := (query.text, effort, seconds)) not in _answers:
        if len(_answers) > _MOST_REMEMBERED:
            _answers.clear()
        _answers[key] = _solve(query, effort, time.monotonic() + seconds, strides)
    return _answers[key]


def forget_timeouts() -> None:
    """A query that ran out of time, perhaps on a busy machine, then gets another try."""
    for key in [key for key, answer in _answers.items() if answer is Answer.UNKNOWN]:
        del _answers[key]


class Session:
    """A solver that follows a query as it grows."""

    def __init__(self, query: Query, is_linear: bool = False) -> None:
        self._query, self._sent, self.solver = query, 0, z3.SimpleSolver()
        if is_linear:  # z3's older simplex is several times faster on divisions by constants
            self.solver.set("arith.solver", 2, "relevancy", 0)

    def check(self, deadline: float, *assumed: z3.BoolRef) -> Answer:
        if (left := deadline - time.monotonic()) <= 0:
            return Answer.UNKNOWN
        self.solver.from_string("\n".join(self._query.lines[self._sent :]))
        self._sent = len(self._query.lines)
        self.solver.set(timeout=math.ceil(left * 1000))
        return Answer(str(self.solver.check(*assumed)))

    def solution(self) -> Solution:
        model = self.solver.model()
        return {(): 1} | {key: model.eval(_constant(name), True).as_long() for key, name in self._query.numbers.items()}


_constant = cache(z3.Int)


def _solve(query: Query, effort: Effort, deadline: float, strides: Sequence[Poly]) -> Answer:
    session = Session(query, is_linear=True)
    exact = query.multiplied() if effort is Effort.FULL else None  # before the lemmas, which it has no need of
    if query.products:
        query.add(
            [
                *size_lemmas(query.terms, query.products),
                *division_lemmas(query.terms, list(query.nodes), query.products),
            ]
        )
    if effort is Effort.LINEAR:
        return session.check(deadline)
    halfway, products, widenings = (time.monotonic() + deadline) / 2, None, 0
    for _ in range(_MOST_ROUNDS):
        if (answer := session.check(halfway)) is not Answer.POSSIBLE:
            break
        solution = session.solution()
        if all(solution[each] == math.prod(solution[factor,] for factor in each) for each in query.products):
            return answer
        products = products or Products(query.terms, query.compared, strides)
        before = len(query.lines)
        query.add(products.broken_by(solution))
        if len(query.lines) == before and widenings < _MOST_WIDENINGS:
            widenings += 1
            query.add(products.widen(solution))
        if len(query.lines) == before:
            break
    if answer is Answer.IMPOSSIBLE or exact is None:
        return answer
    return Session(exact).check(deadline)
