"""A loop is run for one arbitrary trip. Each variable that it changes is an unknown there, held by invariants."""

from typing import NamedTuple

from cubebuild.ir import effects, walk
from cubebuild.ir.nodes import Block, Declare, Range, While
from cubebuild.ir.variables import Kind, Variable
from cubebuild.prove.doubts import Property
from cubebuild.prove.engine.cursor import Path
from cubebuild.prove.engine.execution import RESULT, Execution, State
from cubebuild.prove.engine.invariants import Induction, facts_about
from cubebuild.prove.engine.launch import Launch
from cubebuild.prove.engine.terms import FALSE, PLAIN, TRUE, Condition, Term, Traits, atoms_in
from cubebuild.prove.engine.values import Opaque, Value, lanes_of, traits_of
from cubebuild.symbolic.polynomial import Poly

_MOST_TRIPS = 1 << 64
_MOST_PEELED = 12  # trips of a `while` whose condition is a constant: enough to halve any cube down to one unit
_MOST_STAGES = 4  # trips of a `range` over the barriers of a pipeline

# The traits of a variable at a loop's head, or with no variable those of the conditions on which the loop is left.
Learnt = dict[tuple[int, Kind | None], Traits]


class _Bounds(NamedTuple):
    start: Poly
    stop: Poly
    step: Poly


class SymbolicUnit(Execution):
    """Traits at a loop's head depend on the rest of the loop. So a body is run until it adds nothing to `learnt`."""

    def __init__(self, launch: Launch, learnt: Learnt) -> None:
        super().__init__(launch)
        self.left, self.arrivals = {"return": []}, {}
        self._learnt, self.has_learnt = learnt, False

    def loop(self, statement: Range | While) -> None:
        outer, entered = self.left, self.path
        self.left = {"return": outer["return"], "break": []}
        returns = len(outer["return"])
        if isinstance(statement, Range):
            self._range(statement)
        else:
            self._while(statement)
        self.join([*self.left["break"], self.state], entered)
        if len(outer["return"]) == returns and self.is_reached:
            self.path = entered
        self.left = outer

    def _range(self, loop: Range) -> None:
        bounds = _Bounds(*map(self.number, (loop.start, loop.stop, loop.step)))
        self.require(Property.DIVISION, -self.terms.equal(bounds.step, 0), loop.span, "the step may be zero")
        start, stop, step = (each.constant for each in bounds)
        if start is not None and stop is not None and step:
            has_copies = any(isinstance(each, effects.CopyOp) for each in walk.statements(loop.body))
            if not (counters := range(start, stop, step))[_MOST_STAGES if has_copies else 1 :]:
                for counter in counters:
                    self.locals[loop.counter.kind] = Poly.of(counter)
                    self._trip(loop.body)
                return
        self._any_trip(loop, bounds)

    def _while(self, loop: While) -> None:
        has_variables = any(
            isinstance(each, Variable) and not each.is_immutable for each in walk.subexpressions(loop.condition)
        )
        for _ in range(_MOST_PEELED * has_variables):
            if not self.is_reached or (goes_on := self.truth(loop.condition)) == FALSE:
                return
            if goes_on != TRUE:
                break
            self._trip(loop.body)
        self._any_trip(loop, None)

    def _trip(self, body: Block) -> None:
        entered = self.path
        self.left["continue"] = []
        self.run(body)
        self.join([*self.left["continue"], self.state], entered)

    def _any_trip(self, loop: Range | While, bounds: _Bounds | None) -> None:
        if not self.is_reached:
            return
        for each in walk.written_arrays(loop.body):
            self.locals.pop(each.kind, None)
        terms, entry, outer, left = self.terms, self.point(), self.loops, self.left
        before, carried = dict(self.locals), [each for each in _changed_in(loop.body) if each.kind in self.locals]
        leaving = self._learnt.get((id(loop), None), PLAIN)
        self.loops = (*outer, len(terms.nodes))
        trip = terms.unknown((0, self._most_trips(bounds)), PLAIN, self.loops)

        for each in carried:
            traits = traits_of(terms, before[each.kind]) | self._learnt.get((id(loop), each.kind), PLAIN)
            self.locals[each.kind] = self.unknown(each.type, traits)
        head = dict(self.locals)
        if not bounds or walk.can_leave(loop.body):
            self.narrow(terms.any(terms.at_most(trip, 0), terms.maybe(leaving, self.loops)))
        at_head = self.path
        if bounds:
            assert isinstance(loop, Range)
            counter = bounds.start + terms.product(trip, bounds.step)
            counter = counter if bounds.step.constant is not None else terms.named(counter)
            self.locals[loop.counter.kind] = counter
            came = terms.any(terms.at_most(trip, 0), self._is_short(counter - bounds.step, bounds))
            goes_on = self._is_short(counter, bounds)
        else:
            assert isinstance(loop, While)
            came, goes_on = TRUE, self.truth(loop.condition)

        self.left = {"return": [], "break": [State((*at_head, came, -goes_on), head)]}
        obligations = len(self.trace.obligations)
        self.narrow(goes_on)
        self._trip(loop.body)
        self.end_trip()

        exits = [*self.left["break"], *self.left["return"]]
        self._learn(loop, None, terms.traits(*(each for state in exits for each in state.path[len(entry.path) :])))
        lanes: list[tuple[Term, Term, Term]] = []
        for each in carried:
            last = self.locals[each.kind] if self.is_reached else head[each.kind]
            self._learn(loop, each.kind, traits_of(terms, last), traits_of(terms, head[each.kind]))
            lanes += zip(*map(lanes_of, (head[each.kind], before[each.kind], last)), strict=True)
        induction = Induction(
            self.loops[-1],
            {next(iter(atoms_in(unknown))): (first, last) for unknown, first, last in lanes},
            entry,
            self.point(),
            terms.all(*at_head, came),
            goes_on,
            self.trace.obligations[obligations:],
        )
        self.trace.at_entry |= {unknown: first for unknown, (first, _) in induction.variables.items()}
        self.trace.facts += facts_about(terms, induction)

        inner, self.loops, self.left = self.left, outer, left
        self.path, self.locals = entry.path, before
        self._leave_loop(inner["break"], inner["return"], carried, leaving)

    def _leave_loop(self, breaks: list[State], returns: list[State], carried: list[Variable], leaving: Traits) -> None:
        """The trip that was run now stands for the last. What it left gets new unknowns, as units may differ in it."""
        terms, entered, before = self.terms, self.path, self.locals
        has_returned = terms.maybe(leaving, self.loops) if returns else FALSE
        for states, condition, kinds in (
            (returns, has_returned, [RESULT]),
            (breaks, -has_returned, [v.kind for v in carried]),
        ):
            if condition == FALSE:
                continue
            self.join(states, entered)
            how, last = self._beyond(entered), self.locals
            self.path, self.locals = entered, dict(before)
            self.narrow(condition)
            if states is returns:
                self.assume(how, condition)
            for kind in (each for each in kinds if each in last):
                self.locals[kind] = value = self._like(last[kind], leaving)
                for new, old in zip(lanes_of(value), lanes_of(last[kind]), strict=True):
                    self.assume(terms.all(how, terms.same(new, old)), new)
            if states is returns:
                self.left["return"].append(self.state)
            elif returns:
                self.assume(how, condition)

    def _beyond(self, entered: Path) -> Condition:
        return self.terms.all(*self.path[len(entered) :])

    def _like(self, value: Value, more: Traits) -> Value:
        terms, traits = self.terms, traits_of(self.terms, value) | Traits(more.varies)
        if isinstance(value, Opaque):
            return Opaque(traits)
        lanes = tuple(
            terms.unknown(terms.interval(each), traits, self.loops)
            if isinstance(each, Poly)
            else terms.maybe(traits, self.loops)
            for each in lanes_of(value)
        )
        return lanes if isinstance(value, tuple) else lanes[0]

    def _learn(self, loop: Range | While, kind: Kind | None, found: Traits, assumed: Traits = PLAIN) -> None:
        known = self._learnt.get((id(loop), kind), PLAIN)
        if known | assumed | found != known | assumed:
            self._learnt[id(loop), kind], self.has_learnt = known | found, True

    def _is_short(self, counter: Poly, bounds: _Bounds) -> Condition:
        """Whether the counter has not reached the stop."""
        terms = self.terms
        return terms.either(
            terms.not_negative(bounds.step), terms.less(counter, bounds.stop), terms.less(bounds.stop, counter)
        )

    def _most_trips(self, bounds: _Bounds | None) -> int:
        if bounds is None:
            return _MOST_TRIPS
        (least, most), (low, high) = self.terms.interval(bounds.step), self.terms.interval(bounds.stop - bounds.start)
        upwards, downwards = -(-high // max(least, 1)) * (most > 0), -(low // max(-most, 1)) * (least < 0)
        return max(upwards, downwards, 1)


def _changed_in(body: Block) -> list[Variable]:
    inside = list(walk.statements(body))
    declared = {each.variable for each in inside if isinstance(each, Declare)}
    written = dict.fromkeys(filter(None, map(walk.written, inside)))
    return [each for each in written if not (each.is_array or each.is_immutable or each in declared)]
