"""Proves variants in worker processes, so that a crash or a hang leaves only one of them unknown."""

import json
import pickle
import time
from collections import deque
from collections.abc import Callable, Sequence
from functools import partial

from cubebuild.build.state import package_digest
from cubebuild.ir.program import Program
from cubebuild.ir.serialize import to_json
from cubebuild.project.compile import CompiledKernel
from cubebuild.project.paths import SIMULATOR
from cubebuild.prove.doubts import Doubt, Ranges
from cubebuild.prove.judge import all_unknown, judge, unreplayed
from cubebuild.prove.ranges import ranges_of
from cubebuild.prove.results import Findings, Proof
from cubebuild.prove.solver import z3_version
from cubebuild.spec.model import KernelSpec, Variant
from cubebuild.support import cache
from cubebuild.support.diagnostics import CubebuildError
from cubebuild.support.worker import WorkerLost
from cubebuild.tables.registry import Targets
from cubebuild.verify.results import Testbed
from cubebuild.verify.workers.pool import Pool, together
from cubebuild.verify.workers.pools import with_pool
from cubebuild.verify.workers.session import Session
from cubebuild.verify.workers.worker import AsyncWorker

DEFAULT_TIMEOUT = 10.0  # seconds, for each query
_QUERIES_A_VARIANT = 60  # that may use all of their time, before the solver is taken to hang


def prove_all(
    kernels: Sequence[CompiledKernel],
    targets: Targets,
    timeout: float,
    jobs: int | None,
    finished: Callable[[Proof], None],
) -> list[Proof]:
    """In the order of the specs, whatever order they finish in."""
    waiting = deque(enumerate((kernel.spec, *built) for kernel in kernels for built in kernel.variants))
    proofs: dict[int, Proof] = {}

    async def work(pool: Pool) -> None:
        while waiting:
            number, (spec, variant, program) = waiting.popleft()
            proofs[number] = await _proof(pool, spec, variant, program, timeout)
            finished(proofs[number])

    with_pool(lambda pool: together(work(pool) for _ in range(pool.jobs)), targets, jobs, timeout, None)
    return [proofs[number] for number in sorted(proofs)]


async def _proof(pool: Pool, spec: KernelSpec, variant: Variant, program: Program, timeout: float) -> Proof:
    if not program.runs_on(SIMULATOR):
        reason = "a launch has no `body`, and a proof does not cover your own files"
        return Proof(spec, variant, all_unknown(variant, reason, variant.strategy.span), 0.0)
    # The time limit is no part of the key, as nothing that it decided is kept.
    made_from = package_digest().hex(), z3_version(), spec.document.source.text, variant.pins, to_json(program)
    if stored := cache.load(key := json.dumps(["proof", *made_from])):
        findings, seconds = pickle.loads(stored)
        return Proof(spec, variant, findings, seconds, is_cached=True)
    start = time.monotonic()
    attempt = partial(_attempt, spec, variant, program, timeout, max(pool.setup_timeout, timeout * _QUERIES_A_VARIANT))
    findings, is_final = await pool.run(Testbed(SIMULATOR), attempt)
    seconds = time.monotonic() - start
    if is_final:
        cache.save(key, pickle.dumps((findings, seconds)))
    return Proof(spec, variant, findings, seconds)


async def _attempt(
    spec: KernelSpec, variant: Variant, program: Program, timeout: float, limit: float, worker: AsyncWorker
) -> tuple[Findings, bool]:
    """The findings, and whether another attempt would give the same."""
    try:
        doubts = await worker.call(limit, _examine, program, ranges_of(spec, variant, program.signature), timeout)
    except CubebuildError as problem:
        return all_unknown(variant, _failure("the solver", problem), spec.span), False
    is_final = not any(doubt.timed_out for doubt in doubts)
    if not any(doubt.witnesses for doubt in doubts):
        return unreplayed(variant, doubts, [""] * len(doubts)), is_final
    try:
        return await worker.call(limit, _judge, spec, variant, program, doubts), is_final
    except CubebuildError as problem:
        return unreplayed(variant, doubts, [_failure("the replay", problem)] * len(doubts)), False


def _failure(what: str, problem: CubebuildError) -> str:
    return f"{what} {problem}" if isinstance(problem, WorkerLost) else f"{what} failed: {problem}"


def _examine(_: Session, program: Program, ranges: Ranges, timeout: float) -> list[Doubt]:
    from cubebuild.prove.engine import examine  # z3 is loaded by the workers alone

    return examine(program, ranges, timeout)


def _judge(_: Session, spec: KernelSpec, variant: Variant, program: Program, doubts: list[Doubt]) -> Findings:
    return judge(spec, variant, program, doubts)
