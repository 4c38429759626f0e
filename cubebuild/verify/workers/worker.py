"""A worker with a `Session`, as the event loop sees it: a call to it can be awaited."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Concatenate, cast

from cubebuild.runtime.errors import DeviceLimit, Unavailable
from cubebuild.support.diagnostics import CubebuildError, SpecError
from cubebuild.support.disk_space import check_room
from cubebuild.support.worker import P, R, Worker, WorkerTimeout
from cubebuild.tables.registry import Targets
from cubebuild.verify.workers.session import Session

Reply = tuple[Any, str, bool]  # the result or the CubebuildError; what was printed; whether the process lives on


class AsyncWorker(ABC):
    """On this machine or on another."""

    is_alive = True
    printed = ""  # by the last call

    async def call(
        self, timeout: float, method: Callable[Concatenate[Session, P], R], *arguments: P.args, **_: P.kwargs
    ) -> R:
        result, self.printed, self.is_alive = await self.exchange(timeout, method, *arguments)
        if isinstance(result, CubebuildError):
            raise result
        return cast(R, result)

    @abstractmethod
    async def exchange(self, *call: Any) -> Reply: ...

    @abstractmethod
    def close(self) -> None:
        """Kills the process. It may be closed again."""


class LocalWorker(AsyncWorker):
    def __init__(self, targets: Targets) -> None:
        self._worker = Worker(Session(targets))
        self._thread = ThreadPoolExecutor(1)

    async def exchange(self, *call: Any) -> Reply:
        try:
            result = await asyncio.get_running_loop().run_in_executor(self._thread, lambda: self._worker.call(*call))
        except WorkerTimeout as problem:
            result = WorkerTimeout(f"{problem}; `--timeout SECONDS` allows more")
        except CubebuildError as problem:
            if not isinstance(problem, SpecError | DeviceLimit | Unavailable):  # those say what their cause is
                check_room(problem)
            result = problem.with_traceback(None)  # which would keep a Dask actor alive
        return result, self._worker.printed(), self._worker.is_alive

    def close(self) -> None:
        self.is_alive = False
        self._worker.kill()
        self._thread.shutdown()  # a call in progress ends with the process
        self._worker.close()
