"""What a worker finds out once a launch has failed: a map of each output's error, and who wrote its worst value."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from copy import deepcopy
from itertools import chain
from typing import NamedTuple

import numpy as np

from cubebuild.arrays import Array
from cubebuild.ir.nodes import Statement
from cubebuild.ir.program import Program
from cubebuild.simulator import Fault, simulate
from cubebuild.simulator.coverage import Coverage
from cubebuild.simulator.faults import Unwritten, calls_leading_to
from cubebuild.simulator.scheduling.schedulers import Scheduler
from cubebuild.simulator.watch import Watch
from cubebuild.support.diagnostics import Diagnostic, Note
from cubebuild.verify.compare import difference, element_at, errors_of, matches, mismatch
from cubebuild.verify.error_map import ErrorMap, error_map
from cubebuild.verify.trial import Guarded, Trial, fields_of

REPLAY_SECONDS = 5.0  # of CPU time, for one failure
_MOST_ELEMENTS = 1 << 25  # to set up the search for races cannot be cut short, and takes memory for each element


class Launch(NamedTuple):
    """One run of a trial: what it left in memory, and what it takes to run it again in the simulator."""

    trial: Trial
    buffers: Mapping[str, Guarded]
    temporaries: Mapping[str, Array]
    plane_dim: int
    features: frozenset[str] | None = None  # None on a target
    scheduler: Scheduler | None = None  # as it was before the run
    fault: Fault | None = None


class Findings(NamedTuple):
    problems: list[Diagnostic]  # with more notes
    maps: tuple[ErrorMap, ...] = ()
    seconds: float = 0.0  # that replays took


class Replay(NamedTuple):
    program: Program
    features: frozenset[str]  # that the target affirms
    seconds: float  # that it may take


def examine(
    launch: Launch, problems: Sequence[Diagnostic], replay: Replay | None, fresh: Callable[[Trial], dict[str, Guarded]]
) -> Findings:
    if isinstance(fault := launch.fault, Unwritten):
        unbounded = np.broadcast_to(np.inf, fault.missing.shape)
        return Findings(list(problems), (error_map(fault.tensor, fault.missing, unbounded, _first(fault.missing)),))
    problems, maps, start = list(problems), [], time.process_time()
    messages = [problem.message for problem in problems]
    for message, drawn, watch in () if fault else chain(_wrong_outputs(launch), _false_conditions(launch)):
        if message in messages:
            maps.append(drawn)
            if replay and watch:
                at, notes = messages.index(message), _replayed(launch, replay, watch, fresh, start + replay.seconds)
                problems[at] = problems[at]._replace(notes=(*problems[at].notes, *notes))
    return Findings(problems, tuple(maps), time.process_time() - start)


class _Lead(NamedTuple):
    message: str  # of the problem that it bears on
    map: ErrorMap
    watch: Watch | None


def _wrong_outputs(launch: Launch) -> Iterator[_Lead]:
    for name, expected in launch.trial.case.expected.items():
        got, bounds = fields_of(launch.buffers)[name].written_or_wanted(), launch.trial.bounds[name]
        if (found := difference(got, expected.array, bounds)) and (problem := mismatch(name, got, expected, bounds)):
            drawn = error_map(name, found.wrong, errors_of(got, expected.array, bounds), found.worst)
            yield _Lead(problem.message, drawn, Watch(name, found.worst))


def _false_conditions(launch: Launch) -> Iterator[_Lead]:
    """An element is watched only where the condition reads one output, and has that output's shape."""
    trial, outputs = (
        launch.trial,
        {name: each.array for name, each in fields_of(launch.buffers).items() if each.parameter.is_output},
    )
    for judgement in trial.conditions.judge(trial.case, outputs) if trial.conditions else ():
        parts = judgement.condition.parts if judgement.has_value else ()
        false = next((np.asarray(~judgement.values[each]) for each in parts if not judgement.values[each].all()), None)
        if judgement.problem and false is not None:
            first, read = _first(false), sorted(judgement.condition.outputs)
            is_alike = len(read) == 1 and outputs[read[0]].shape == false.shape
            drawn = error_map("", false, np.broadcast_to(1.0, false.shape), first)
            yield _Lead(judgement.problem.message, drawn, Watch(read[0], first) if is_alike else None)


def _first(flags: Array) -> tuple[int, ...]:
    return tuple(map(int, np.unravel_index(flags.argmax(), flags.shape)))


class _OutOfTime(Exception):
    pass


class _Deadline(Coverage):
    """Coverage is told of every statement, so no other run has to look at a clock."""

    def __init__(self, end: float) -> None:
        super().__init__()
        self._end = end

    def ran(self, statement: Statement) -> None:
        if time.process_time() > self._end:
            raise _OutOfTime


def _replayed(
    launch: Launch, replay: Replay, watch: Watch, fresh: Callable[[Trial], dict[str, Guarded]], end: float
) -> Iterator[Note]:
    trial, element, is_target = launch.trial, element_at(watch.tensor, watch.index), launch.features is None
    arrays = (*(each.array for each in launch.buffers.values()), *launch.temporaries.values())
    lead = "in the simulator, " * is_target
    try:
        if time.process_time() >= end or (is_target and sum(each.size for each in arrays) > _MOST_ELEMENTS):
            raise _OutOfTime
        again = fresh(trial)
        simulate(
            replay.program,
            {name: buffer.array for name, buffer in again.items()},
            trial.case.values,
            plane_dim=launch.plane_dim,
            features=replay.features if launch.features is None else launch.features,
            scheduler=deepcopy(launch.scheduler),
            on_print=lambda _: None,
            coverage=_Deadline(end),
            watch=watch,
        )
    except (_OutOfTime, MemoryError):
        advice = "run this test alone" if replay.seconds < REPLAY_SECONDS else "try smaller sizes"
        yield Note(f"to find what wrote {element} would take the simulator too long; {advice}")
        return
    except Unwritten:
        pass  # all launches have run
    except Fault as fault:
        yield Note(f"{lead}this test stops at a fault: {fault.diagnostic.message}", fault.diagnostic.span)
        return
    if (writer := watch.last) is None:
        yield Note(f"{lead}nothing wrote {element}")
        return
    name = watch.tensor
    if is_target and (wanted := trial.case.expected.get(name)):
        both = fields_of(launch.buffers)[name].array, fields_of(again)[name].array
        there, here = (matches(each, wanted.array, trial.bounds[name])[watch.index] for each in both)
        if here and not there:
            yield Note(f"the simulator gets {element} right, so look at the generated code and the device too")
    where = f", in the launch `{writer.launch}`" * bool(writer.launch)
    count = f" (the last of {watch.writes:,} writes)" * (watch.writes > 1)
    verb = "updated" if writer.is_atomic else "written"
    yield Note(f"{lead}{element} was last {verb} here, by {writer.who}{where}{count}", writer.span)
    yield from calls_leading_to(writer.span)
