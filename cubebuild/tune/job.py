"""The measurement of one candidate. A job is plain data and holds all that it needs, so any worker can run it."""

import math
import pickle
import time
from collections.abc import Sequence
from typing import NamedTuple

from cubebuild.bench.timing import Timing, time_module
from cubebuild.codegen.artifact import Artifact
from cubebuild.ir.program import Signature
from cubebuild.runtime.errors import DeviceLimit
from cubebuild.support.diagnostics import CubebuildError, SpecError
from cubebuild.support.worker import WorkerTimeout
from cubebuild.verify.claims import Claims, unproven
from cubebuild.verify.trial import Trial
from cubebuild.verify.workers.session import NativeHarness, Session
from cubebuild.verify.workers.worker import AsyncWorker


class Measurement(NamedTuple):
    timing: Timing
    brief_seconds: float  # what the brief timing took, with the copying of data


class Job(NamedTuple):
    artifact: Artifact
    signature: Signature
    tests: list[tuple[str, bytes]]  # pickled trials, each with what to call it
    workload: bytes  # a pickled trial
    has_reference: bool  # whether the workload's results can be checked
    claims: Claims  # which the tests and the workload must bear out between them
    to_beat: Measurement | None

    async def run(self, worker: AsyncWorker, seconds: float) -> Measurement | None:
        """None if it was so slow that it was stopped. Raises SpecError if it gets anything wrong.

        Checking the workload's results can cost more than timing it, so a brief timing first drops slow candidates.
        """
        deadline = time.monotonic() + seconds
        best = self.to_beat.timing.median if self.to_beat else math.inf
        brief_timeout = 2 + 3 * self.to_beat.brief_seconds if self.to_beat else math.inf
        try:
            await worker.call(seconds, _load_and_test, self.artifact, self.signature, self.tests)
            start = time.monotonic()
            try:
                timing = await worker.call(
                    max(min(brief_timeout, deadline - start), 0), _time_briefly, self.workload, best
                )
            except WorkerTimeout:
                if start + brief_timeout < deadline:
                    return None
                raise
            timed = time.monotonic()
            if not timing.was_dropped:
                left = max(deadline - timed, 0)
                timing = await worker.call(left, _verify_and_time, self.workload, self.has_reference, self.claims, best)
        except DeviceLimit:
            raise
        except CubebuildError:
            worker.close()  # a wrong kernel may have damaged it
            raise
        return Measurement(timing, timed - start)


def _load_and_test(
    session: Session, artifact: Artifact, signature: Signature, tests: Sequence[tuple[str, bytes]]
) -> None:
    session.compile(artifact, signature)
    for name, trial in tests:
        _verify(session, name, pickle.loads(trial))


def _time_briefly(session: Session, workload: bytes, to_beat: float) -> Timing:
    harness, case = session.harness, pickle.loads(workload).case
    assert isinstance(harness, NativeHarness)
    harness.allowed(case.values)
    return time_module(harness.module, harness.signature, case, to_beat, most_runs=2)


def _verify_and_time(session: Session, workload: bytes, has_reference: bool, claims: Claims, to_beat: float) -> Timing:
    harness, trial = session.harness, pickle.loads(workload)
    assert isinstance(harness, NativeHarness)
    if has_reference:
        _verify(session, "the data to be timed", trial)
    if problems := unproven(claims, session.witnessed()):
        raise SpecError(*problems)
    return time_module(harness.module, harness.signature, trial.case, to_beat)


def _verify(session: Session, name: str, trial: Trial) -> None:
    if problems := session.harness.check(trial):
        where = ", with ".join(filter(None, (f"in {name}", trial.case.label)))
        raise SpecError(*problems[:-1], problems[-1].noting(where))
