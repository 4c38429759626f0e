"""Opens the pool that a command asks for, and runs its work in an event loop."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import closing

from cubebuild.runtime.errors import Unavailable
from cubebuild.support.cores import usable_cores
from cubebuild.support.worker import R
from cubebuild.tables.registry import Targets
from cubebuild.verify.workers.pool import MachinePool, Pool

DEFAULT_TIMEOUT = 120.0  # seconds. Starting a runtime, generating and compiling each get at least this

_MOST_DEFAULT_JOBS = 8  # each worker holds a runtime, and those for CPUs use every core already


def with_pool(
    work: Callable[[Pool], Awaitable[R]], targets: Targets, jobs: int | None, timeout: float, scheduler: str | None
) -> R:
    """Lends `work` a pool on this machine, or on the Dask cluster whose scheduler has that address."""
    setup_timeout = max(timeout, DEFAULT_TIMEOUT)
    results = []  # Python 3.11 takes the `repr` of what a main task returns, which here is slow

    async def here() -> None:
        with closing(MachinePool(targets, jobs or min(usable_cores(), _MOST_DEFAULT_JOBS), setup_timeout)) as pool:
            results.append(await work(pool))

    async def on_cluster(address: str) -> None:
        try:
            from cubebuild.verify.workers.cluster import connect
        except ImportError as problem:
            raise Unavailable(f"--scheduler needs Dask: {problem}", "pip install 'cubebuild[dask]'") from None
        async with connect(address, targets, jobs, setup_timeout) as pool:
            results.append(await work(pool))

    asyncio.run(here() if scheduler is None else on_cluster(scheduler))
    return results[0]
