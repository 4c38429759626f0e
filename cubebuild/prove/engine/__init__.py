"""Proves the properties of a program with z3, by reasoning about one arbitrary unit, and for races about two.

Symbolic execution turns a body into a trace. Each place in it that could fault becomes a question, which `Reasoner`
puts to the solver with the facts that bear on it. Every step may assume that nothing has faulted before it.
"""

import itertools
from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import NamedTuple

from cubebuild.ir.program import Program
from cubebuild.prove.doubts import Doubt, Property, Ranges
from cubebuild.prove.engine import witnesses as search
from cubebuild.prove.engine.contents import reads_integer_temporary, with_contents
from cubebuild.prove.engine.races import TwoUnits
from cubebuild.prove.engine.reasoner import Question, Reasoner, Standpoint
from cubebuild.prove.engine.runs import traces_of
from cubebuild.prove.engine.solver import Answer, forget_timeouts
from cubebuild.support.diagnostics import Span

_MOST_DOUBTS = 3  # of one property in one launch: the rest would cost as much again, and are mostly the same fault


class _Suspect(NamedTuple):
    property: Property
    span: Span
    reason: str
    question: Question
    answer: Callable[[], Answer]
    other: Span | None = None


def examine(
    program: Program, ranges: Ranges, seconds: float, *, only: Property | None = None, witnesses: bool = True
) -> list[Doubt]:
    """Places at which a property is not proved. `seconds` limits each query. With `only`, the first doubt of that."""
    forget_timeouts()  # or a verdict would depend on which programs this process met before
    doubts = list[Doubt]()
    fixed = {each.name for each in program.signature.by_field().parameters if not each.is_output}
    ranges = {name: ends for name, ends in ranges.items() if name in fixed}
    with_temporaries = cache(partial(with_contents, program, ranges, seconds))
    for number, kernel in enumerate(program.kernels):
        found = partial(_doubts, program, number, seconds=seconds, only=only)
        needs_more = reads_integer_temporary(program, kernel)
        if needs_more and not any(found(ranges, witnesses=False)):
            continue  # proved whatever the temporaries hold
        own = found(with_temporaries() if needs_more else ranges, witnesses=witnesses)
        doubts += itertools.islice(own, 1 if only else None)
        if only and doubts:
            break
    return doubts


def _doubts(
    program: Program, number: int, ranges: Ranges, seconds: float, only: Property | None, witnesses: bool
) -> Iterator[Doubt]:
    places: dict[Property, set[Span]] = {each: set() for each in Property}
    too_hard: list[Property] = []  # more of which would each take the whole time limit, and not change the verdict
    for launch, trace in traces_of(program, program.kernels[number], ranges):
        reasoner = Reasoner(launch, trace, seconds)
        for property, span, reason, question, ask, other in _suspects(reasoner, only):
            is_new = span not in places[property] and len(places[property]) < _MOST_DOUBTS and property not in too_hard
            if is_new and (answer := ask()) is not Answer.IMPOSSIBLE:
                places[property].add(span)
                too_hard += [property] * (answer is Answer.UNKNOWN)
                examples = search.witnesses(reasoner, question) if witnesses else ()
                timed_out = answer is Answer.UNKNOWN or reasoner.has_timed_out
                yield Doubt(property, number, span, reason, examples, other, timed_out)


def _suspects(reasoner: Reasoner, only: Property | None) -> Iterator[_Suspect]:
    trace, two = reasoner.trace, TwoUnits(reasoner)
    for property, span, reason, point, goal in trace.obligations:
        if only in (None, property):
            yield _Suspect(
                property, span, reason, Question((Standpoint(point),), (-goal,)), partial(reasoner.holds, point, goal)
            )
    for meeting in trace.meetings if only in (None, Property.BARRIERS) else ():
        if question := two.divergence(meeting):
            reason = f"the units of a {meeting.scope.name.lower()} may not reach this {meeting.name} together"
            yield _Suspect(Property.BARRIERS, meeting.span, reason, question, partial(reasoner.ask, question))
    if only not in (None, Property.RACES):
        return
    for a, b in two.conflicts():
        for question in two.races(a, b):
            reason = f"two units may race on `{a.name}`"
            yield _Suspect(Property.RACES, b.span, reason, question, partial(reasoner.ask, question), a.span)
    for copy in (each for each in trace.touches if each.awaits and each.writes):
        question, reason = two.unfinished(copy), f"the cube may end before this copy into `{copy.name}` has"
        yield _Suspect(Property.RACES, copy.span, reason, question, partial(reasoner.ask, question))
