"""Shares a file's variants among the workers, and remembers those that were clean."""

import asyncio
from typing import NamedTuple

from cubebuild.lsp.checking.compiler import Compiler, Job, Outcome
from cubebuild.lsp.places import Types
from cubebuild.lsp.pool import Pool
from cubebuild.lsp.snapshot import Snapshot
from cubebuild.support.cores import usable_cores
from cubebuild.support.diagnostics import CubebuildError, Diagnostic, Span, SpecError

_AT_ONCE = min(usable_cores(), 4)
_SECONDS = 120  # for one variant


def compilers() -> Pool[Compiler]:
    """With one to spare, so that a slow file does not hold up the others."""
    return Pool(Compiler(), _AT_ONCE + 1, _SECONDS)


class VariantTypes(NamedTuple):
    label: str
    of_spec: Types
    of_bodies: Types


class Checker:
    """For one file. A diagnostic has a position, which a fingerprint lacks, so a variant that has one is built anew."""

    def __init__(self, pool: Pool[Compiler]) -> None:
        self._pool = pool
        self._clean: dict[bytes, Types] = {}  # by either half of a fingerprint
        self._last_clean: set[bytes] = set()  # kept through any errors, so that undoing one costs nothing
        self.types: list[VariantTypes] = []  # from the last check that came as far as the variants

    async def check(self, snapshot: Snapshot) -> list[Diagnostic]:
        try:
            if not (jobs := await self._pool.call(Compiler.jobs, snapshot)):
                return []
            outcomes = await self._outcomes(snapshot, jobs)
            self.types = [VariantTypes(each.job.label, each.spec_types, each.body_types) for each in outcomes]
            errors, warnings = [each.errors for each in outcomes], [each.warnings for each in outcomes]
            current = {half for job in jobs for half in job.fingerprint or ()}
            kept = current | self._last_clean
            self._clean = {half: types for half, types in self._clean.items() if half in kept}
            self._last_clean = self._last_clean if any(errors) else current
            return await self._pool.call(Compiler.verdict, snapshot, errors, warnings)
        except SpecError as problem:
            return list(dict.fromkeys(problem.diagnostics))
        except (CubebuildError, OSError) as problem:
            return [Diagnostic(f"this file could not be checked: {problem}", Span(str(snapshot.path), 1, 1))]

    async def _outcomes(self, snapshot: Snapshot, jobs: list[Job]) -> list[Outcome]:
        outcomes: dict[int, Outcome] = {}
        waiting = iter(enumerate(jobs))

        async def work() -> None:
            for number, job in waiting:
                outcomes[number] = await self._outcome(snapshot, number, job)

        tasks = [asyncio.create_task(work()) for _ in range(_AT_ONCE)]
        try:
            await asyncio.gather(*tasks)
        finally:
            for task in tasks:
                task.cancel()
        return [outcomes[number] for number in range(len(jobs))]

    async def _outcome(self, snapshot: Snapshot, number: int, job: Job) -> Outcome:
        of_spec, of_bodies = (self._clean.get(half) for half in job.fingerprint or (b"", b""))
        if of_spec is not None and of_bodies is not None:
            return Outcome(job, (), (), of_spec, of_bodies)
        outcome = await self._pool.call(Compiler.build, snapshot, number, of_bodies is None)
        if outcome.job != job:
            raise CubebuildError("a file that it uses changed meanwhile")
        if of_bodies is not None:
            outcome = outcome._replace(body_types=of_bodies)
        if job.fingerprint and not (outcome.errors or outcome.warnings):
            self._clean |= {job.fingerprint.data: outcome.spec_types, job.fingerprint.program: outcome.body_types}
        return outcome
