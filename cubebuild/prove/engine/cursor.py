"""Where a symbolic run has got to, and the trace that it has written so far."""

from collections.abc import Iterator
from contextlib import contextmanager

from cubebuild.ir.types import Type
from cubebuild.ir.variables import Kind
from cubebuild.prove.doubts import Property
from cubebuild.prove.engine.launch import Launch
from cubebuild.prove.engine.terms import FALSE, TRUE, Condition, Term, Traits, Varies
from cubebuild.prove.engine.trace import Fact, Meeting, Obligation, Point, Trace
from cubebuild.prove.engine.values import Opaque, Value, is_followed
from cubebuild.support.diagnostics import Span
from cubebuild.symbolic.intervals import range_of

Path = tuple[Condition, ...]


class Cursor:
    def __init__(self, launch: Launch) -> None:
        self.launch, self.terms, self.trace = launch, launch.terms, Trace()
        self.path: Path = ()
        self.loops: tuple[int, ...] = ()
        self.locals: dict[Kind, Value] = {}
        self._position = 0
        for condition in launch.known:
            for part in self.terms.conjuncts(condition):
                self.assume(part)

    @property
    def is_reached(self) -> bool:
        return FALSE not in self.path

    def point(self) -> Point:
        self._position += 1
        return Point(self._position, self.path, self.loops)

    def narrow(self, condition: Condition) -> None:
        """Goes on with only the units that meet the condition."""
        parts = [each for each in self.terms.conjuncts(condition) if each != TRUE and each not in self.path]
        self.path += (FALSE,) if any(-each in self.path for each in (condition, *parts)) else tuple(parts)

    @contextmanager
    def where(self, condition: Condition) -> Iterator[None]:
        before = self.path
        self.narrow(condition)
        yield
        self.path = before

    def assume(self, condition: Condition, *about: Term) -> None:
        """That the condition holds if the unit gets here."""
        guarded = self.terms.implies(self.terms.all(*self.path), condition)
        self.trace.facts.append(Fact(guarded, self.terms.unknowns(*about or [condition]), self.point().position))

    def require(self, property: Property, goal: Condition, span: Span, reason: str) -> None:
        if goal != TRUE and self.is_reached:
            self.trace.obligations.append(Obligation(property, span, reason, self.point(), goal))

    def meet(self, scope: Varies, name: str, span: Span, operands: tuple[Term, ...] = ()) -> None:
        self.trace.meetings.append(Meeting(scope, name, span, self.point(), operands))

    def unknown(self, type: Type, traits: Traits) -> Value:
        """Any value of the type."""
        if not is_followed(element := type.element):
            return Opaque(traits._replace(is_data=True))
        terms, loops = self.terms, self.loops
        lanes = tuple(
            terms.maybe(traits, loops) if element.is_bool else terms.unknown(range_of(element), traits, loops)
            for _ in range(type.lanes)
        )
        return lanes if type.line else lanes[0]
