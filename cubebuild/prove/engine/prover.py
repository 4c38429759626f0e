"""Decides whether a unit, or a pair of them, can meet some conditions, from the facts of a trace."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from cubebuild.prove.engine.products import is_linear
from cubebuild.prove.engine.solver import Answer, Query, Script, check
from cubebuild.prove.engine.terms import FALSE, TRUE, Condition, Substitution, Terms
from cubebuild.prove.engine.trace import Fact, Point, Trace
from cubebuild.symbolic.polynomial import Poly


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


class Prover:
    def __init__(self, terms: Terms, trace: Trace, strides: Sequence[Poly], seconds: float) -> None:
        self.terms, self.trace, self.seconds = terms, trace, seconds
        self._strides = list(dict.fromkeys(strides))
        self._settled: dict[Fact, bool] = {}
        self._proved: dict[Condition, list[frozenset[Condition]]] = {}  # goals, and the paths on which they hold
        self._linear: dict[int, bool] = {}

    def holds(self, point: Point, goal: Condition) -> Answer:
        """IMPOSSIBLE means that the goal cannot fail."""
        path = frozenset(point.path)
        parts = [each for each in self.terms.conjuncts(goal) if not self._is_evident(each, path)]
        answer = self.ask(Question((Standpoint(point),), (-self.terms.all(*parts),)))
        if answer is Answer.IMPOSSIBLE:
            for each in parts:
                self._proved.setdefault(each, []).append(path)
        return answer

    def ask(self, question: Question) -> Answer:
        if self.terms.all(*question.conditions) == FALSE:
            return Answer.IMPOSSIBLE
        premises = self._premises(question)
        easy = self._relevant(
            question, [each for each in premises if not each.guess and self._is_linear(each.condition)]
        )
        if (
            self._check(Query(self.terms, [*question.conditions, *(each.condition for each in easy)]))
            is Answer.IMPOSSIBLE
        ):
            return Answer.IMPOSSIBLE
        self._settle([each.guess for each in self._relevant(question, premises) if each.guess])
        return self._decide(question, [each for each in premises if not each.guess or self._settled.get(each.guess)])

    def exact(self, question: Question) -> Query:
        """With all that is known, as a counterexample needs."""
        known = (each.condition for each in self._premises(question) if not each.guess or self._settled.get(each.guess))
        return Query(self.terms, [*question.conditions, *known])

    def _decide(self, question: Question, premises: list[_Premise], is_guess: bool = False) -> Answer:
        relevant = self._relevant(question, premises)
        query = Query(self.terms, [*question.conditions, *(each.condition for each in relevant)])
        answer = self._check(query)
        if answer is not Answer.IMPOSSIBLE and not query.is_linear:
            exact = Script(query, multiplies=True).text
            query.add_lemmas(self._strides)
            answer = self._check(query)
            if answer is not Answer.IMPOSSIBLE and not is_guess:
                answer = check(exact, self.seconds)
        if answer is Answer.POSSIBLE and not is_guess and len(relevant) < len(premises):
            # The unit may never get here, for a reason that has nothing to do with the question.
            elsewhere = Query(self.terms, [each.condition for each in premises])
            if self._check(elsewhere) is Answer.IMPOSSIBLE:
                return Answer.IMPOSSIBLE
        return answer

    def _check(self, query: Query) -> Answer:
        return check(Script(query, multiplies=False).text, self.seconds)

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
            return self._decide(step, premises, is_guess=True) is Answer.IMPOSSIBLE

        count = -1
        while count != len(steps):
            count = len(steps)
            for guess in list(steps):
                if not all(map(is_proved, steps[guess])):
                    self._settled[guess] = False
                    del steps[guess]
        self._settled |= dict.fromkeys(steps, True)

    def _is_evident(self, goal: Condition, path: frozenset[Condition]) -> bool:
        """Whether it was proved before, or follows by intervals from one condition on the path."""
        if goal in path or any(earlier <= path for earlier in self._proved.get(goal, ())):
            return True
        if (slack := self.terms.inequality(goal)) is None:
            return False
        known = [each for each in map(self.terms.inequality, path) if each is not None]
        intervals = {
            each: self.terms.intervals[each]
            for value in (slack, *known)
            for monomial in value.terms
            for each in monomial
        }
        for each in known:
            match [*(each - (constant := each.terms.get((), 0))).terms.items()]:
                case [((single,), sign)]:
                    low, high = intervals[single]
                    intervals[single] = (max(low, -constant), high) if sign > 0 else (low, min(high, constant))
        if any(low > high for low, high in intervals.values()):
            return True
        return slack.within(intervals)[0] >= 0 or any((slack - each).within(intervals)[0] >= 0 for each in known)

    def _is_linear(self, term: Condition | Poly) -> bool:
        if isinstance(term, Poly):
            return is_linear(term) and all(self._is_linear(monomial[0]) for monomial in term.terms if monomial)
        if (number := abs(term)) not in self._linear:
            node = self.terms.nodes[number]
            divides = node.op in ("quotient", "remainder") and node.args[1].constant is None
            self._linear[number] = not divides and all(map(self._is_linear, node.operands))
        return self._linear[number]
