"""The search for one variant's fastest right candidate, at one size, on one device."""

import math
import pickle
import tempfile
import time
from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

from cubebuild.bench import workload as workloads
from cubebuild.codegen.generate import generate
from cubebuild.frontend import build_program
from cubebuild.project.compile import Built, CompiledKernel
from cubebuild.project.paths import Pins
from cubebuild.reference.cases import Case
from cubebuild.runtime.errors import DeviceLimit
from cubebuild.selection import lock
from cubebuild.selection.tuned import TunedConfigs
from cubebuild.spec.model import KernelSpec, Variant
from cubebuild.support.diagnostics import CubebuildError, UnsupportedError
from cubebuild.support.worker import WorkerTimeout
from cubebuild.symbolic.formula import Number
from cubebuild.tables.target import Target
from cubebuild.tune.job import Job, Measurement
from cubebuild.tune.space import Space
from cubebuild.verify.oracle import Oracle
from cubebuild.verify.python.runner import PythonRunner
from cubebuild.verify.results import Testbed
from cubebuild.verify.suite import trials_of
from cubebuild.verify.workers.pool import Pool

_NOISE = 0.03  # a later candidate must be faster by this share, so that the lock does not change with each run


class Attempt(NamedTuple):
    variant: Variant
    outcome: Literal["timed", "dropped", "skipped", "stopped", "failed"]
    measurement: Measurement | None = None
    source: str = ""  # its hash
    reason: str = ""

    @property
    def seconds(self) -> float:
        return self.measurement.timing.median if self.measurement else math.inf


class Search:
    def __init__(
        self,
        spec: KernelSpec,
        strategies: Sequence[Built],
        sizes: Mapping[str, Number],
        target: Target,
        testbed: Testbed,
        pins: Pins,
        python: PythonRunner | None = None,
    ) -> None:
        self._python = python
        device = testbed.device
        assert device is not None
        self.spec, self.sizes, self.target, self.testbed, self.device = spec, sizes, target, testbed, device
        self._defaults = workloads.defaults_first(strategies, target, device, sizes)
        self._first = self._defaults[0]
        self.title = f"{workloads.title(spec, self._first.variant)} {workloads.sizes_label(sizes)}".strip()
        self.bucket = lock.bucket_of(self._first.program.signature, sizes)
        # The present winner goes first, so that a search which is cut short cannot replace it with something slower.
        present = TunedConfigs(spec, target, {}).find(device.name, device.driver, self._first.program, sizes)
        firsts: dict[str, Variant] = {}
        for variant, _ in self._defaults:
            firsts.setdefault(variant.strategy.name, variant)
        self.space = Space(spec, [*([present.variant] if present else []), *firsts.values()], pins)
        self.attempts: list[Attempt] = []
        self._workload, self._has_reference = b"", False

    @property
    def best(self) -> Attempt | None:
        timed = [each for each in self.attempts if each.outcome == "timed"]
        least = min((each.seconds for each in timed), default=0)
        return next((each for each in timed if each.seconds <= least * (1 + _NOISE)), None)

    @property
    def default(self) -> Attempt | None:
        """What a call would run with no lock file, if it has been timed."""
        attempts = {each.variant.label: each for each in self.attempts}
        for variant, _ in self._defaults:
            if (attempt := attempts.get(variant.label)) is None or attempt.outcome != "skipped":
                return attempt if attempt and attempt.measurement else None
        return None

    async def attempt(self, pool: Pool, timeout: float, deadline: float) -> Attempt:
        """Tries the next candidate, for `timeout` seconds at most and not beyond the deadline."""
        variant = self.space.take()
        try:
            job = self._job(variant)
            measured = await pool.run(
                self.testbed, lambda w: job.run(w, max(min(timeout, deadline - time.monotonic()), 0))
            )
            is_timed = measured and not measured.timing.was_dropped
            attempt = Attempt(variant, "timed" if is_timed else "dropped", measured, lock.source_hash(job.artifact))
        except UnsupportedError as reason:
            attempt = Attempt(variant, "skipped", reason=reason.diagnostics[0].message)
        except DeviceLimit as reason:
            attempt = Attempt(variant, "skipped", reason=str(reason))
        except WorkerTimeout:  # it may only be slow on this device
            limit = "the budget" if time.monotonic() >= deadline else f"--timeout {timeout:g}"
            attempt = Attempt(variant, "stopped", reason=f"{limit} ran out")
        except CubebuildError as problem:
            attempt = Attempt(variant, "failed", reason=str(problem))
        self.space.learn(variant, attempt.seconds)
        self.attempts.append(attempt)
        return attempt

    def prepare(self) -> None:
        """Makes the data to be timed, with all that its results can be held to."""
        spec, signature = self.spec, self._first.program.signature
        oracle = Oracle(spec, self._first.variant, signature, self._python)
        test = workloads.timed_at(spec, signature, self.sizes)._replace(expects_nothing=not oracle.covers_all)
        (case,) = oracle.cases(test)
        if not isinstance(case, Case):
            raise case
        self._workload = pickle.dumps(oracle.trial(case, test), pickle.HIGHEST_PROTOCOL)
        self._has_reference = oracle.covers_all

    def conclude(self) -> None:
        """Writes the winner into the lock file."""
        self._workload = b""
        if (best := self.best) is None:
            return
        winner = lock.Winner(
            target=self.target.name,
            architecture=self.target.architecture or None,
            device=self.device.name,
            driver=self.device.driver,
            variant=lock.variant_of(self.spec, best.variant),
            bucket=self.bucket,
            choice=lock.choice_of(self.spec, best.variant),
            source=best.source,
            sizes={name: int(self.sizes[name]) for name in self.bucket},
            microseconds=_microseconds(best.seconds),
            default_microseconds=_microseconds(self.default.seconds) if self.default else None,
        )
        lock.record_winner(self.spec.path, winner)

    def _job(self, variant: Variant) -> Job:
        program = build_program(self.spec, variant)
        if reason := workloads.refusal(program, self.sizes):
            raise DeviceLimit(reason)
        artifact = generate(program, self.target)
        with tempfile.TemporaryFile() as store:
            subject = trials_of(CompiledKernel(self.spec, []), variant, program, store, self._python)
            tests = [(f"`{test.name}`", trial.pickled()) for test, trials in subject.tests for trial in trials]
        if not self._has_reference and all(test.expects_nothing for test, _ in subject.tests):
            cause = "its tests have `expect: nothing`" if tests else "no test applies to it"
            raise DeviceLimit(f"it cannot be verified: {cause}, and `compute` does not give its outputs")
        to_beat = self.best.measurement if self.best else None
        return Job(artifact, program.signature, tests, self._workload, self._has_reference, subject.claims, to_beat)


def _microseconds(seconds: float) -> float:
    return float(f"{seconds * 1e6:.3g}")
