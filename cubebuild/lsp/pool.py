"""Workers for an event loop. A call that nobody waits for any longer is cut short."""

import asyncio
import gc
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Concatenate, Generic, ParamSpec, TypeVar

from cubebuild.support.worker import Worker

S = TypeVar("S")
P = ParamSpec("P")
R = TypeVar("R")

_GRACE_SECONDS = 0.5  # for a cancelled call to end by itself, which is about what a new worker costs
_START_SECONDS = 120


class Pool(Generic[S]):
    def __init__(self, state: S, size: int, timeout: float) -> None:
        self._state, self._timeout = state, timeout
        self._room = asyncio.Semaphore(size)
        self._threads = ThreadPoolExecutor(size)
        self._workers: set[Worker[S]] = set()
        self._idle: list[Worker[S]] = []

    async def call(self, function: Callable[Concatenate[S, P], R], /, *arguments: P.args, **named: P.kwargs) -> R:
        """Raises the CubebuildError that the function raises, or WorkerLost."""
        loop = asyncio.get_running_loop()
        await self._room.acquire()
        worker: Worker[S] | None = None
        work: asyncio.Future[Any] | None = None
        try:
            if self._idle:
                worker = self._idle.pop()
            else:
                self._workers.add(worker := Worker(self._state))
                # A start is never cut short, or steady typing would keep every worker from finishing its imports.
                work = loop.run_in_executor(self._threads, worker.call, _START_SECONDS, _start)
                await asyncio.shield(work)
            chosen = worker
            work = job = loop.run_in_executor(
                self._threads, lambda: chosen.call(self._timeout, function, *arguments, **named)
            )
            try:
                return await asyncio.shield(job)
            except asyncio.CancelledError:
                loop.call_later(_GRACE_SECONDS, lambda: None if job.done() else chosen.kill())
                raise
        finally:
            if work is None or work.done():
                self._release(worker, work)
            else:
                work.add_done_callback(lambda done: self._release(worker, done))

    def close(self) -> None:
        for worker in self._workers:
            worker.kill()
        self._threads.shutdown(wait=False, cancel_futures=True)

    def _release(self, worker: Worker[S] | None, work: "asyncio.Future[Any] | None") -> None:
        if work and not work.cancelled():
            work.exception()  # or asyncio would report that of an abandoned call
        if worker and worker.is_alive:
            self._idle.append(worker)
        elif worker:
            worker.close()
            self._workers.discard(worker)
        self._room.release()


def _start(_: object) -> None:
    gc.freeze()
    gc.set_threshold(200_000)  # as the command line has it
