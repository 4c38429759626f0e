"""Shares a budget of time among the searches, and runs them one after another: two at once would slow each other."""

import time
from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple, Protocol

from cubebuild.bench import workload as workloads
from cubebuild.project.compile import Project
from cubebuild.project.paths import Pins
from cubebuild.runtime.errors import Unavailable
from cubebuild.selection.devices import for_device
from cubebuild.spec.binding import ShapeError
from cubebuild.support.diagnostics import CubebuildError
from cubebuild.tune.search import Attempt, Search
from cubebuild.verify.oracle import NOT_RUN
from cubebuild.verify.python.runner import PythonRunner
from cubebuild.verify.results import Testbed
from cubebuild.verify.workers.pool import Pool
from cubebuild.verify.workers.pools import with_pool


class TuneOptions(NamedTuple):
    targets: Sequence[str]
    are_required: bool  # if not, a target that has no device here is passed over
    devices: Sequence[str]
    pins: Pins
    sizes: workloads.SizeLists
    budget: float  # seconds, for all the searches
    timeout: float  # for one candidate
    scheduler: str | None = None  # the address of a Dask cluster to run on
    python: PythonRunner | None = None  # if references may run


class TuneObserver(Protocol):
    def passed_over(self, what: str, reason: str) -> None: ...

    def begin(self, search: Search) -> None: ...

    def attempted(self, search: Search, attempt: Attempt) -> None: ...

    def concluded(self, search: Search) -> None: ...


def run_searches(project: Project, options: TuneOptions, observer: TuneObserver) -> list[Search]:
    return with_pool(
        partial(_run_all, project, options, observer), project.targets, 1, options.timeout, options.scheduler
    )


async def _run_all(project: Project, options: TuneOptions, observer: TuneObserver, pool: Pool) -> list[Search]:
    testbeds = _with_devices(await pool.find_testbeds(options.targets, options.devices), options)
    searches = [search for testbed in testbeds for search in _searches(project, testbed, options, observer)]
    deadline = time.monotonic() + options.budget
    for position, search in enumerate(searches):
        now = time.monotonic()
        if now >= deadline:
            observer.passed_over(f"{search.title} on {search.target.name}", "the budget is spent")
            continue
        own_deadline = now + (deadline - now) / (len(searches) - position)
        observer.begin(search)
        search.prepare()
        # A search may overrun its share to reach a first result, at the cost of those after it.
        while search.space.untried and time.monotonic() < (limit := own_deadline if search.best else deadline):
            observer.attempted(search, await search.attempt(pool, options.timeout, limit))
        search.conclude()
        observer.concluded(search)
        if all(later.testbed != search.testbed for later in searches[position + 1 :]):
            pool.retire(search.testbed)
    return searches


def _with_devices(testbeds: Sequence[Testbed], options: TuneOptions) -> list[Testbed]:
    """Only a target's own runtime is worth timing."""
    for testbed in testbeds if options.are_required else ():
        if testbed.evidence != "device":
            reason = f"`{testbed.target}` has no device of its own here, so there is nothing to time"
            raise Unavailable(testbed.why_not or reason)
    if found := [testbed for testbed in testbeds if testbed.evidence == "device" and _is_wanted(testbed, options)]:
        return found
    raise Unavailable("no target has a device here", "cubebuild doctor")


def _is_wanted(testbed: Testbed, options: TuneOptions) -> bool:
    """`--device` alone also says which targets are meant."""
    assert testbed.device is not None
    described = f"{testbed.device.name} {testbed.device.driver}".lower()
    named = (choice == testbed.device.id or choice.lower() in described for choice in options.devices)
    return options.are_required or not options.devices or any(named)


def _searches(project: Project, testbed: Testbed, options: TuneOptions, observer: TuneObserver) -> Iterator[Search]:
    assert testbed.device is not None
    target = for_device(project.targets, testbed.target, testbed.device.architecture)
    for kernel in project.kernels:
        for strategies in kernel.by_variant(testbed.target):
            what, buckets = f"{workloads.title(kernel.spec, strategies[0].variant)} on {testbed.target}", []
            if kernel.spec.reference and not options.python:
                observer.passed_over(what, NOT_RUN)
                continue
            for given in workloads.combinations(options.sizes, strategies[0].program.signature):
                try:
                    sizes = workloads.choose_sizes(kernel.spec, strategies, given)
                except ShapeError as reason:
                    observer.passed_over(what, str(reason))
                    continue
                search = Search(kernel.spec, strategies, sizes, target, testbed, options.pins, options.python)
                if search.bucket in buckets:
                    bucket = workloads.sizes_label(search.bucket)
                    raise CubebuildError(f"--size: two sizes of {what} round up to {bucket}, which has one winner")
                buckets.append(search.bucket)
                if len(search.space.untried) == 1:
                    observer.passed_over(what, "there is only one candidate")
                    break
                yield search
