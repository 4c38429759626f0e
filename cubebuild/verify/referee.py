"""Judges all that a launch left in memory.

An element that still holds its poison may be unwritten, or the kernel may have written that very value. Where no wanted
value settles which, the trial is repeated with other poison.
"""

from bisect import bisect_left
from collections.abc import Callable, Iterator, Mapping

import numpy as np

from cubebuild.arrays import Array
from cubebuild.support.diagnostics import Diagnostic
from cubebuild.verify.compare import element_at
from cubebuild.verify.conditions.judge import Judgement, Witness
from cubebuild.verify.trial import Guarded, Judged, Trial, fields_of

_MOST_ATTEMPTS = 4  # even a byte then equals its poison in all of them but once in 2**32 times


class Referee:
    def __init__(self) -> None:
        self.witnessed: set[Witness] = set()  # the outputs and conditions of which some trial has shown something
        # By the number of the launch within an attempt, since each order and plane width has its own.
        self._unwritten: dict[tuple[int, str], Array] = {}
        self._launches = 0
        self._is_sure = True

    def settle(self, trial: Trial, run: Callable[[Trial], list[Diagnostic]]) -> list[Diagnostic]:
        """`run` makes the trial's launches, the same ones each time, and asks for the `problems` of each."""
        for attempt in range(_MOST_ATTEMPTS):
            self._launches, self._is_sure = 0, True
            if not attempt:
                self._unwritten.clear()
            if (problems := run(trial._replace(attempt=attempt))) or self._is_sure:
                break
        return problems

    def problems(self, trial: Trial, tensors: Mapping[str, Guarded]) -> list[Diagnostic]:
        self._launches += 1
        problems = [problem for tensor in tensors.values() for problem in tensor.problems()]
        buffers, unwritten = fields_of(tensors), {}
        for name in (name for name, buffer in buffers.items() if buffer.may_hide_unwritten):
            key = self._launches, name
            unwritten[name] = self._unwritten[key] = buffers[name].untouched() & self._unwritten.get(key, True)
        outputs = {name: buffer.array for name, buffer in buffers.items() if buffer.parameter.is_output}
        judgements = trial.conditions.judge(trial.case, outputs) if trial.conditions else []
        suspicions = [problem for name in unwritten for problem in _gaps(buffers[name], unwritten[name], judgements)]
        if problems := problems + [judgement.problem for judgement in judgements if judgement.problem]:
            for suspicion in suspicions:
                problems[-1] = problems[-1].noting(f"by the look of it, {suspicion.message}")
            return problems
        # The values of a `partial` output are compared only where they differ from the poison.
        compared = [name for name in unwritten if name in trial.case.expected]
        if suspicions or (not trial.attempt and any(unwritten[name].any() for name in compared)):
            self._is_sure = False
            return suspicions if trial.attempt == _MOST_ATTEMPTS - 1 else []
        self.witnessed.update(name for name in compared if not unwritten[name].all())
        for judgement in judgements:
            if not self.witnessed >= {judgement.condition.span, *judgement.condition.outputs}:
                self.witnessed.update(judgement.witnesses())
        return []


def _gaps(buffer: Judged, unwritten: Array, judgements: list[Judgement]) -> Iterator[Diagnostic]:
    name = buffer.parameter.name
    if not (count := int(np.count_nonzero(unwritten))):
        return
    if not buffer.parameter.is_partial:
        first = element_at(name, np.unravel_index(unwritten.argmax(), unwritten.shape))
        others = f", as are {count - 1:,} more of its {unwritten.size:,} elements" * (count > 1)
        help = "an `out` tensor that may be left partly unwritten is marked `partial`"
        yield Diagnostic(f"`{first}` is left unwritten{others}", buffer.parameter.span, help)
        return
    for judgement in (each for each in judgements if each.rests_on(name, unwritten)):
        first = element_at(name, np.unravel_index(_first_to_count(judgement, name, unwritten), unwritten.shape))
        help = "an unwritten element may hold anything; leave it out with a slice, a mask or `or`"
        yield Diagnostic(f"`ensure` depends on `{first}`, which is left unwritten", judgement.condition.span, help)


def _first_to_count(judgement: Judgement, name: str, unwritten: Array) -> int:
    positions = np.arange(unwritten.size).reshape(unwritten.shape)
    return bisect_left(
        range(unwritten.size), True, key=lambda k: judgement.rests_on(name, unwritten & (positions <= k))
    )
