"""Decides whether a unit, or a pair of them, can meet some conditions, from the facts of a trace."""

import itertools
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from cubebuild.prove.engine.axes import holds_by_axes
from cubebuild.prove.engine.digits import intervals_on
from cubebuild.prove.engine.launch import Launch
from cubebuild.prove.engine.products import is_linear
from cubebuild.prove.engine.query import Query
from cubebuild.prove.engine.solver import Answer, Effort, solve
from cubebuild.prove.engine.terms import FALSE, TRUE, Condition, Substitution, atom
from cubebuild.prove.engine.trace import Fact, Point, Trace
from cubebuild.symbolic.polynomial import Poly

_MOST_SPLITS, _MOST_CASES = 2, 6
_SHORT_CUTS = 20  # many are tried for one goal, and most fail, so each gets only this share of the time limit


class Standpoint(NamedTuple):
    """A unit at a point. The second of a pair has its own unknowns."""

    point: Point
    rename: Substitution | None = None


class Question(NamedTuple):
    """Can these units be at these points while the conditions hold?"""

    units: tuple[Standpoint, ...]
    conditions: tuple[Condition, ...]


class _Premise(NamedTuple):
    condition: Condition
    about: frozenset[int]
    guess: Fact | None = None


class Reasoner:
    def __init__(self, launch: Launch, trace: Trace, seconds: float) -> None:
        self.launch, self.terms, self.trace, self.seconds = launch, launch.terms, trace, seconds
        self.has_timed_out = False  # on a guess, without which a question may then have been asked
        self._strides = list(dict.fromkeys(launch.strides))
        self._settled: dict[Fact, bool] = {}
        self._proved: dict[Condition, list[Point]] = {}  # goals, and the points at which they hold
        self._linear: dict[int, bool] = {}

    def holds(self, point: Point, goal: Condition, effort: Effort = Effort.FULL) -> Answer:
        """IMPOSSIBLE means that the goal cannot fail."""

        def left_by_axes(goals: Iterable[Condition], effort: Effort) -> list[Condition]:
            def holds(part: Condition) -> bool:
                return self._holds(point, [part], effort) is Answer.IMPOSSIBLE

            return [each for each in goals if not holds_by_axes(self.launch, each, holds)]

        goals = left_by_axes(
            (each for each in self.terms.conjuncts(goal) if not self._is_evident(each, point)), Effort.LINEAR
        )
        if effort is Effort.FULL:
            if self._holds(point, goals, Effort.LEMMAS) is Answer.IMPOSSIBLE:
                return Answer.IMPOSSIBLE
            goals = left_by_axes(goals, Effort.LEMMAS)
        return self._holds(point, goals, effort)

    def _holds(self, point: Point, goals: list[Condition], effort: Effort) -> Answer:
        goals = [each for each in goals if not self._is_evident(each, point)]
        answer = self.ask(Question((Standpoint(point),), (-self.terms.all(*goals),)), effort)
        for each in goals if answer is Answer.IMPOSSIBLE else ():
            self._proved.setdefault(each, []).append(point)
        return answer

    def ask(self, question: Question, effort: Effort = Effort.FULL) -> Answer:
        if self.terms.all(*question.conditions) == FALSE:
            return Answer.IMPOSSIBLE
        premises = self._premises(question)
        easy = [each for each in premises if not each.guess and self._is_linear(each.condition)]
        if self._decide(question, easy, Effort.LINEAR) is Answer.IMPOSSIBLE:
            return Answer.IMPOSSIBLE
        self._settle([each.guess for each in self._relevant(question, premises) if each.guess])
        premises = [each for each in premises if not each.guess or self._settled.get(each.guess)]
        answer = self._decide(question, premises, effort)
        # The unit may never get here, for a reason that has nothing to do with the question.
        is_dead = (
            effort is Effort.FULL
            and answer is not Answer.IMPOSSIBLE
            and self._solve((), premises, Effort.LINEAR) is Answer.IMPOSSIBLE
        )
        return Answer.IMPOSSIBLE if is_dead else answer

    def exact(self, question: Question) -> Query:
        """With all that is known, as a counterexample needs."""
        known = (each.condition for each in self._premises(question) if not each.guess or self._settled.get(each.guess))
        return Query(self.terms, [*question.conditions, *known])

    def _decide(self, question: Question, premises: list[_Premise], effort: Effort) -> Answer:
        return self._solve(question.conditions, self._relevant(question, premises), effort)

    def _solve(self, conditions: Sequence[Condition], premises: list[_Premise], effort: Effort) -> Answer:
        return self._by_cases([*conditions, *(each.condition for each in premises)], effort, _MOST_SPLITS)

    def _by_cases(self, conditions: list[Condition], effort: Effort, splits: int) -> Answer:
        """A factor that can only be one of a few numbers, such as the size of a tile, is given each in turn."""
        terms, query = self.terms, Query(self.terms, conditions)
        factors = sorted({each for monomial in query.products for each in monomial}) if effort is Effort.FULL else []
        for factor in factors if splits else ():
            cases = [*itertools.islice(terms.outcomes(atom(factor)), _MOST_CASES + 1)]
            if 1 < len(cases) <= _MOST_CASES and all(each.constant is not None for each in cases):
                for case in dict.fromkeys(cases):
                    given = Substitution(terms, {factor: case}.get, any_atom=True)
                    answer = self._by_cases(
                        [terms.equal(atom(factor), case), *map(given, conditions)], effort, splits - 1
                    )
                    if answer is not Answer.IMPOSSIBLE:
                        break
                return answer
        return solve(query, effort, self.seconds / (1 if effort is Effort.FULL else _SHORT_CUTS), self._strides)

    def _premises(self, question: Question) -> list[_Premise]:
        terms, found = self.terms, list[_Premise]()
        for point, rename in question.units:
            own = [_Premise(each, terms.unknowns(each)) for each in point.path]
            for fact in self.trace.facts:
                if fact.since < point.position and self._settled.get(fact, True):
                    own.append(_Premise(fact.condition, fact.about, fact if fact.steps else None))
            if rename:
                own = [_Premise(rename(each), rename.unknowns(about), guess) for each, about, guess in own]
            found += own
        return list(dict.fromkeys(found))

    def _relevant(self, question: Question, premises: list[_Premise]) -> list[_Premise]:
        """Those that are about the question's unknowns, or about the unknowns of another such."""
        unknowns, taken, count = set(self.terms.unknowns(*question.conditions)), [False] * len(premises), -1
        while count != len(unknowns):
            count = len(unknowns)
            for number, each in enumerate(premises):
                if not taken[number] and (each.condition == FALSE or not unknowns.isdisjoint(each.about)):
                    taken[number] = True
                    unknowns |= self.terms.nodes[abs(each.condition)].unknowns
        return [each for each, is_taken in zip(premises, taken, strict=True) if is_taken]

    def _settle(self, guesses: Iterable[Fact]) -> None:
        """Keeps the largest set of these guesses, and of those that they lean on, that is inductive."""
        steps: dict[Fact, list[Question]] = {}
        pending = [*guesses]
        while pending:
            if (guess := pending.pop()) not in self._settled and guess not in steps:
                steps[guess] = [Question((Standpoint(point),), (-goal,)) for point, goal in guess.steps if goal != TRUE]
                pending += (
                    each.guess
                    for step in steps[guess]
                    for each in self._relevant(step, self._premises(step))
                    if each.guess
                )

        def is_proved(step: Question) -> bool:
            premises = [
                each
                for each in self._premises(step)
                if not each.guess or each.guess in steps or each.guess in self._settled
            ]
            answer = self._decide(step, premises, Effort.LEMMAS)
            self.has_timed_out |= answer is Answer.UNKNOWN
            return answer is Answer.IMPOSSIBLE

        count = -1
        while count != len(steps):
            count = len(steps)
            for guess in list(steps):
                if not all(map(is_proved, steps[guess])):
                    self._settled[guess] = False
                    del steps[guess]
        self._settled |= dict.fromkeys(steps, True)

    def _is_evident(self, goal: Condition, point: Point) -> bool:
        """Whether it was proved before, or follows by intervals from one condition on the path."""
        path, proved = frozenset(point.path), self._proved.get(goal, ())
        if (
            goal == TRUE
            or goal in path
            or any(each.position <= point.position and path.issuperset(each.path) for each in proved)
        ):
            return True
        if (slack := self.terms.inequality(goal)) is None:
            return False
        if (intervals := intervals_on(self.terms, path)) is None:
            return True
        known = filter(None, map(self.terms.inequality, path))
        return slack.within(intervals)[0] >= 0 or any((slack - each).within(intervals)[0] >= 0 for each in known)

    def _is_linear(self, term: Condition | Poly) -> bool:
        if isinstance(term, Poly):
            return is_linear(term) and all(self._is_linear(monomial[0]) for monomial in term.terms if monomial)
        if (number := abs(term)) not in self._linear:
            node = self.terms.nodes[number]
            divides = node.op in ("quotient", "remainder") and node.args[1].constant is None
            self._linear[number] = not divides and all(map(self._is_linear, node.operands))
        return self._linear[number]
