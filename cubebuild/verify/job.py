"""Runs the tests of one variant in one testbed, and records what became of each."""

import pickle
import shlex
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

from cubebuild.codegen.artifact import Artifact
from cubebuild.codegen.generate import generate
from cubebuild.project.paths import SIMULATOR
from cubebuild.runtime.base import Evidence
from cubebuild.runtime.errors import DeviceLimit, NotEmulated, Unavailable
from cubebuild.simulator.coverage import Point
from cubebuild.spec.model import Test
from cubebuild.support.diagnostics import CubebuildError, Diagnostic, SpecError, UnsupportedError
from cubebuild.support.worker import WorkerLost
from cubebuild.verify.artifacts import GeneratedFolder
from cubebuild.verify.claims import unproven
from cubebuild.verify.conditions.judge import Witness
from cubebuild.verify.dump import Dump
from cubebuild.verify.error_map import ErrorMap
from cubebuild.verify.examiner import Examiner
from cubebuild.verify.places import located
from cubebuild.verify.results import FaultSearch, Result, Status, Testbed
from cubebuild.verify.stress.probes import Probe
from cubebuild.verify.stress.shrink import Failure, advice, shrink
from cubebuild.verify.suite import StoredTrial, Subject
from cubebuild.verify.trial import Trial
from cubebuild.verify.workers.pool import NoMachine, Pool
from cubebuild.verify.workers.pools import DEFAULT_TIMEOUT
from cubebuild.verify.workers.session import Session
from cubebuild.verify.workers.worker import AsyncWorker

_SKIPS = (DeviceLimit, Unavailable)
_NOT_COMPARED = "with `expect: nothing`, no value was compared"


class VerifyOptions(NamedTuple):
    targets: Sequence[str]
    devices: Sequence[str] = ()
    earlier: GeneratedFolder | None = None  # run these files, instead of generating any
    timeout: float = DEFAULT_TIMEOUT  # for each launch
    jobs: int | None = 1  # None is one for each core, or for each thread of the cluster
    seed: int | None = None  # of the tests that `--stress` adds
    scheduler: str | None = None  # the address of a Dask cluster to run on
    optimise: bool = True
    native_too: bool = True  # on a GPU, also what `load`, `bench` and `tune` would run there
    dump: Dump | None = None
    runs_python: bool = False


class VerifyObserver(Protocol):
    def begin(self, planned: Sequence[tuple[Subject, Testbed]]) -> None: ...

    def finished(self, result: Result) -> None: ...


@dataclass
class Job:
    """One variant in one testbed. It is compiled once, and again only after its worker is lost."""

    subject: Subject
    testbed: Testbed
    host: Testbed  # the same device with no architecture, by which the pool keeps its workers
    pool: Pool
    options: VerifyOptions
    observer: VerifyObserver
    examiner: Examiner
    results: list[Result] = field(default_factory=list)
    printed: list[str] = field(default_factory=list)
    maps: tuple[ErrorMap, ...] = ()
    finds_faults: bool = False  # on its device
    driver: str = ""
    faults: FaultSearch = field(default_factory=FaultSearch)  # of the current test
    since: float = 0.0
    source: Artifact | None = None
    reached: dict[Point, bool] | None = None
    witnessed: set[Witness] = field(default_factory=set)

    @property
    def remaining(self) -> list[tuple[Test, list[StoredTrial]]]:
        return self.subject.tests[len(self.results) :]

    @property
    def is_clean(self) -> bool:
        return all(result.status in ("pass", "unchecked") for result in self.results)

    async def run(self) -> None:
        self.since = time.monotonic()
        try:
            if (earlier := self.options.earlier) and self.testbed.target != SIMULATOR:
                target = self.pool.targets.get(self.testbed.target, self.testbed.architecture)
                self.source = earlier.artifact(self.subject.variant, self.subject.program, target)
            if self.testbed.why_not:
                await self.generated(None)  # a kernel may be unsupported even where nothing runs
                raise Unavailable(self.testbed.why_not)
            while self.remaining:
                await self.pool.run(self.host, self.run_on)
        except UnsupportedError as reason:
            self.conclude("unsupported", None, "\n".join(f"{d.span}: {d.message}" for d in reason.diagnostics))
        except _SKIPS as reason:
            self.conclude("skip", "compiled" if isinstance(reason, NotEmulated) else None, str(reason))
        except CubebuildError as problem:
            activity = "finding a machine" if isinstance(problem, NoMachine) else "building the kernel"
            while self.remaining:
                self.fail(self.remaining[0][0], "", None, self.explained(problem, activity))

    async def run_on(self, worker: AsyncWorker) -> None:
        self.printed, self.maps = [], ()  # of a test that was cut short
        is_first = not self.results
        await self.load(worker)
        while self.remaining and worker.is_alive:
            await self.test(worker, *self.remaining[0])
        if self.testbed.target == SIMULATOR and is_first and self.is_clean:
            self.reached = await worker.call(self.pool.setup_timeout, Session.reached)

    async def generated(self, worker: AsyncWorker | None) -> Artifact:
        """By the worker if it can, since this process holds up every other job while it computes."""
        if self.source is None:
            name, architecture = self.testbed.target, self.testbed.architecture
            target, timeout = self.pool.targets.get(name, architecture), self.pool.setup_timeout
            program = self.subject.program._replace(optimise=self.options.optimise)
            if worker and self.pool.can_generate(target):
                self.source = await worker.call(timeout, Session.generate, program, name, architecture)
            else:
                self.source = generate(program, target)
        return self.source

    async def load(self, worker: AsyncWorker) -> None:
        timeout = self.pool.setup_timeout
        if self.testbed.target == SIMULATOR:
            await worker.call(timeout, Session.simulate, self.subject.program)
        else:
            source, signature = await self.generated(worker), self.subject.program.signature
            is_generated = not (self.options.earlier or source.own_sources)
            # The simulator has looked at what is generated now, and to look again takes half as long again.
            if is_generated and self.options.seed is None:
                await worker.call(timeout, Session.compile, source, signature)
            else:
                self.finds_faults = await worker.call(
                    timeout, Session.compile_for_faults, source, signature, is_generated
                )
            if source.own_sources:
                self.driver = await worker.call(timeout, Session.driver)
        if self.testbed.evidence == "compiled":
            self.conclude("skip", "compiled", "it compiles, but there is no device here to run it")

    async def test(self, worker: AsyncWorker, test: Test, trials: list[StoredTrial]) -> None:
        """Stops at the first trial that fails. One that cannot run here keeps the test from passing."""
        skipped, self.faults = "", FaultSearch(self.finds_faults or self.testbed.target == SIMULATOR)
        for trial in trials:
            if trial.why_not:
                return self.record(test, "skip", None, trial.why_not)
            try:
                problems, evidence = await self.launch(worker, trial.pickled())
            except _SKIPS as reason:
                skipped = skipped or str(reason)
                continue
            finally:
                self.printed.append(worker.printed)
            if (
                self.finds_faults
                and worker.is_alive
                and (why_not := await worker.call(self.pool.setup_timeout, Session.unwatched))
            ):
                self.faults = FaultSearch(False, why_not)
            if problems and trial.probe:
                failure = await self.shrunk(worker, Failure(trial.probe, pickle.loads(trial.pickled()), problems))
                problems = await self.examined(worker, test, failure.trial, failure.problems)
                return self.fail(test, failure.trial.case.label, evidence, problems, failure.probe)
            if problems or (self.options.dump and not trial.probe):
                problems = await self.examined(worker, test, trial, problems)
            if problems:
                return self.fail(test, trial.label, evidence, problems)
        if skipped:
            return self.record(test, "skip", None, skipped)
        if test.expects_nothing:
            found = "no fault was found" if self.faults.is_made else "faults were not looked for"
            return self.record(test, "unchecked", self.testbed.evidence, f"{found}; {_NOT_COMPARED}")
        if problems := await self.unproven_claims(worker, test):
            problems[-1] = problems[-1].noting(f"in all the tests of {self.subject.variant.label or 'the kernel'}")
            return self.record(test, "fail", self.testbed.evidence, str(SpecError(*problems)), problems)
        return self.record(test, "pass", self.testbed.evidence, "")

    async def unproven_claims(self, worker: AsyncWorker, test: Test) -> list[Diagnostic]:
        """They fail the last of the spec's own tests that could have borne them out."""
        own = [each for each, trials in self.subject.tests if not (each.expects_nothing or trials[0].probe)]
        if not (self.subject.claims and test in own):
            return []
        self.witnessed |= await worker.call(self.pool.setup_timeout, Session.witnessed)
        return unproven(self.subject.claims, self.witnessed) if test is own[-1] and self.is_clean else []

    async def launch(self, worker: AsyncWorker, trial: bytes) -> tuple[list[Diagnostic], Evidence | None]:
        """What went wrong, and the evidence for it. An error of the runtime is no evidence about the kernel."""
        try:
            return await worker.call(
                self.options.timeout, Session.run, trial, bool(self.options.dump)
            ), self.testbed.evidence
        except _SKIPS:
            raise
        except CubebuildError as problem:
            worker.close()  # after an error at a launch, a runtime may refuse all that follows
            evidence = self.testbed.evidence if isinstance(problem, WorkerLost) else None
            return self.explained(problem, "running the kernel"), evidence

    async def examined(
        self, worker: AsyncWorker, test: Test, trial: Trial | StoredTrial, problems: list[Diagnostic]
    ) -> list[Diagnostic]:
        program = self.subject.program
        problems, self.maps, _ = await self.examiner.examine(worker, program, self.testbed, test, trial, problems)
        return problems

    async def shrunk(self, worker: AsyncWorker, failure: Failure) -> Failure:
        """A crash or a timeout ends the search: each further one would cost a new worker."""

        async def run(trial: Trial) -> list[Diagnostic]:
            try:
                return (await self.launch(worker, pickle.dumps(trial)))[0] if worker.is_alive else []
            except _SKIPS:
                return []

        assert self.subject.prober is not None
        return await shrink(failure, self.subject.prober, run) if worker.is_alive else failure

    def explained(self, problem: CubebuildError, activity: str) -> list[Diagnostic]:
        if isinstance(problem, SpecError):
            return list(problem.diagnostics)
        if self.source and (diagnostic := located(str(problem), self.source.own_sources)):
            return [diagnostic]
        text = f"{activity} {problem}" if isinstance(problem, WorkerLost) else f"{activity} failed: {problem}"
        headline, _, details = text.strip().partition("\n")
        diagnostic = Diagnostic(headline, self.subject.kernel.spec.span)
        return [diagnostic.noting(details.strip()) if details.strip() else diagnostic]

    def fail(
        self, test: Test, sizes: str, evidence: Evidence | None, problems: list[Diagnostic], probe: Probe | None = None
    ) -> None:
        if self.options.earlier and self.source:
            problems = [self.options.earlier.located(each, self.source) for each in problems]
        circumstances = ", ".join(filter(None, (self.subject.variant.label, sizes)))
        where = f"in `{test.name}` on {self.testbed.label}" + (f", with {circumstances}" if circumstances else "")
        last = problems[-1].noting(where).noting(f"to repeat it: {self.command(test)}")
        problems = [*problems[:-1], last]
        message, prober = str(SpecError(*problems)), self.subject.prober
        message += f"\n{advice(probe, prober)}" if probe and prober else ""
        self.record(test, "fail", evidence, message, problems)

    def command(self, test: Test) -> str:
        spec, options = self.subject.kernel.spec, self.options
        words = ["cubebuild", "verify", str(spec.path), "-t", self.testbed.target]
        words += ["-k", test.name] if test in spec.tests else ["--stress", "--seed", str(options.seed)]
        for name, value in self.subject.variant.pins.items():
            words += ["--set", f"{name}={value}"]
        if options.devices and self.testbed.device:
            words += ["--device", self.testbed.device.id]
        if self.testbed.architecture and not options.earlier:
            words += ["--arch", self.testbed.architecture]
        if options.earlier:
            words += ["--from", str(options.earlier.folder)]
        if not options.optimise:
            words.append("--no-optimise")
        if options.runs_python and spec.reference:
            words.append("--run-python")
        if options.timeout != DEFAULT_TIMEOUT:
            words += ["--timeout", f"{options.timeout:g}"]
        return shlex.join(words)

    def conclude(self, status: Status, evidence: Evidence | None, message: str) -> None:
        for test, _ in self.remaining:
            self.record(test, status, evidence, message)

    def record(
        self, test: Test, status: Status, evidence: Evidence | None, message: str, problems: Sequence[Diagnostic] = ()
    ) -> None:
        subject, printed, now = self.subject, "\n".join(filter(None, self.printed)), time.monotonic()
        verdict = (status, evidence, message, printed, now - self.since, tuple(problems), self.source, self.maps)
        result = Result(subject.kernel.spec, subject.variant, test.name, self.testbed, *verdict)
        self.results.append(result._replace(faults=self.faults, driver=self.driver) if result.has_run else result)
        self.printed, self.maps, self.since = [], (), now
        self.observer.finished(self.results[-1])
