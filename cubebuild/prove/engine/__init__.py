"""Proves the properties of a program with z3, by reasoning about one arbitrary unit, and for races about two.

`loops.Unit` runs a body symbolically and writes a trace. Each place that could fault becomes a question, which `Prover`
puts to the solver with the facts that bear on it. Every step may assume that nothing has faulted before it.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

from cubebuild.ir import walk
from cubebuild.ir.nodes import Block
from cubebuild.ir.program import Program
from cubebuild.ir.variables import Role
from cubebuild.prove.doubts import Doubt, Property, Ranges
from cubebuild.prove.engine import witnesses as search
from cubebuild.prove.engine.launch import Launch
from cubebuild.prove.engine.loops import Learnt, Unit
from cubebuild.prove.engine.prover import Prover, Question, Standpoint
from cubebuild.prove.engine.races import TwoUnits
from cubebuild.prove.engine.solver import Answer
from cubebuild.prove.engine.terms import FALSE, Terms
from cubebuild.prove.engine.trace import Trace
from cubebuild.simulator.features import body_with, distinct_runs
from cubebuild.support.diagnostics import Span

PLANE_WIDTHS = (32, 64, 8, 1, 2, 4, 16, 128)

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
    program, doubts = program.with_assertions(), list[Doubt]()
    fixed = {each.name for each in program.signature.parameters if each.is_input and not each.is_output}
    ranges = {name: ends for name, ends in ranges.items() if name in fixed}
    for number in range(len(program.kernels)):
        found: dict[tuple[Property, Span], Doubt] = {}
        for launch, trace in _runs(program, number, ranges):
            prover = Prover(launch, trace, seconds)
            for property, span, reason, question, ask, other in _suspects(launch, prover, only):
                if (property, span) in found or sum(each is property for each, _ in found) >= _MOST_DOUBTS:
                    continue
                if (answer := ask()) is not Answer.IMPOSSIBLE:
                    examples = search.witnesses(prover, launch, question) if witnesses else ()
                    found[property, span] = Doubt(
                        property, number, span, reason, examples, other, answer is Answer.UNKNOWN
                    )
                    if only:
                        return list(found.values())
        doubts += found.values()
    return doubts


def _runs(program: Program, number: int, ranges: Ranges) -> Iterator[tuple[Launch, Trace]]:
    """A trace for each body that a target might take, at each width of plane that makes a difference."""
    kernel, learnt = program.kernels[number], Learnt()
    conditions = [each.condition for each in program.signature.requirements if "PLANE_DIM" in each.condition.names]
    widths = [
        width
        for width in PLANE_WIDTHS
        if all(each.evaluate({"PLANE_DIM": width}) for each in conditions if each.names == {"PLANE_DIM"})
    ]
    alone = program._replace(kernels=(kernel,))
    is_open = any(each.names != {"PLANE_DIM"} for each in conditions)  # then the width also decides the sizes
    for group in [[width] for width in widths] if is_open else [widths]:
        for width, features in distinct_runs(alone, group):
            body = body_with(kernel.body, features, width)
            while True:
                launch = Launch(Terms(), program, kernel.grid, width, ranges, _builtins_in(body))
                unit = Unit(launch, _written_in(body), ranges, learnt)
                unit.run(body)
                if not unit.has_learnt:
                    break
            if FALSE not in launch.known:
                yield launch, unit.trace


def _builtins_in(body: Block) -> set[str]:
    return {each.name for each in walk.variables(body, Role.BUILTIN)}


def _written_in(body: Block) -> set[object]:
    return {place.array.kind for each in walk.statements(body) for place in walk.writes(each)}


def _suspects(launch: Launch, prover: Prover, only: Property | None) -> Iterator[_Suspect]:
    trace, two = prover.trace, TwoUnits(launch, prover)
    for property, span, reason, point, goal in trace.obligations:
        if only in (None, property):
            yield _Suspect(
                property, span, reason, Question((Standpoint(point),), (-goal,)), partial(prover.holds, point, goal)
            )
    for meeting in trace.meetings if only in (None, Property.BARRIERS) else ():
        if question := two.divergence(meeting):
            reason = f"the units of a {meeting.scope.name.lower()} may not reach this {meeting.name} together"
            yield _Suspect(Property.BARRIERS, meeting.span, reason, question, partial(prover.ask, question))
    if only not in (None, Property.RACES):
        return
    for a, b in two.conflicts():
        for question in two.races(a, b):
            reason = f"two units may race on `{a.name}`"
            yield _Suspect(Property.RACES, b.span, reason, question, partial(prover.ask, question), a.span)
    for copy in (each for each in trace.touches if each.awaits and each.writes):
        question, reason = two.unfinished(copy), f"the cube may end before this copy into `{copy.name}` has"
        yield _Suspect(Property.RACES, copy.span, reason, question, partial(prover.ask, question))
