"""A pool over a Dask cluster. Each job goes to a machine that has its device, and to another if that one is lost."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from typing import Any, get_args

from distributed import Client

from cubebuild.build.state import package_digest
from cubebuild.runtime.base import Evidence
from cubebuild.runtime.errors import Unavailable
from cubebuild.support.diagnostics import CubebuildError
from cubebuild.support.resources import TARGETS
from cubebuild.support.worker import R
from cubebuild.tables.registry import Targets
from cubebuild.tables.target import Target
from cubebuild.verify.results import Testbed
from cubebuild.verify.workers.pool import MachinePool, NoMachine, Offer, Pool
from cubebuild.verify.workers.remote import MachineLost, RemoteWorker
from cubebuild.verify.workers.worker import AsyncWorker

CONNECT_SECONDS = 10.0
REJOIN_SECONDS = 30.0  # how long work waits when no machine has its device, as Dask restarts a worker that dies

_POLL_SECONDS = 0.2
_MOST_ATTEMPTS = 3  # a job that takes its machine down must not do so to the whole lab
_BEST_FIRST = (*get_args(Evidence), None)


@asynccontextmanager
async def connect(address: str, targets: Targets, jobs: int | None, setup_timeout: float) -> AsyncIterator[Pool]:
    if not address.strip():
        raise CubebuildError("--scheduler takes an address, such as tcp://HOST:8786")
    for logger in ("distributed", "distributed.client"):  # they log a traceback for each loss that we handle
        logging.getLogger(logger).setLevel(logging.CRITICAL)
    try:
        client = await Client(address, asynchronous=True, timeout=CONNECT_SECONDS)
    except (OSError, ValueError, RuntimeError) as problem:
        raise Unavailable(f"cannot reach a Dask scheduler at `{address}`: {problem}") from None
    pool = ClusterPool(client, targets, jobs, setup_timeout)
    watcher = asyncio.create_task(pool.watch())
    try:
        yield pool
    finally:
        watcher.cancel()
        pool.close()
        await client.close()


class _Machine:
    """A Dask worker. It takes as many jobs at once as it has threads."""

    def __init__(self, client: Any, address: str, threads: int, targets: Targets, setup_timeout: float) -> None:
        self.gone = asyncio.Event()
        self.pool = MachinePool(targets, threads, setup_timeout, lambda _: RemoteWorker(client, address, self.gone))
        self.free = threads
        self.offers: list[Offer] = []

    def has(self, testbed: Testbed) -> bool:
        return not self.gone.is_set() and any(testbed in offer.testbeds for offer in self.offers)


class ClusterPool(Pool):
    def __init__(self, client: Any, targets: Targets, jobs: int | None, setup_timeout: float) -> None:
        self.targets = targets
        self.setup_timeout = setup_timeout
        self._client = client
        self._most_jobs = jobs
        self._machines: dict[str, _Machine] = {}
        self._asked: tuple[Sequence[str], Sequence[str]] = ((), ())
        self._admitting = asyncio.Lock()
        self._changed = asyncio.Event()
        self._deadlines: dict[Testbed, float] = {}  # of the testbeds that no machine has at present

    def can_generate(self, target: Target) -> bool:
        """The other machines have no copy of the project."""
        return all(folder.parent == TARGETS for folder in target.folders)

    async def find_offers(self, names: Sequence[str], choices: Sequence[str]) -> list[Offer]:
        self._asked = names, choices
        deadline = time.monotonic() + REJOIN_SECONDS
        while not (machines := await self._admit()):
            if time.monotonic() > deadline:
                raise Unavailable(f"no worker of the cluster has answered in {REJOIN_SECONDS:g} s")
            await asyncio.sleep(_POLL_SECONDS)
        self.jobs = self._most_jobs or sum(machine.free for machine in machines)
        offers = [_best(each) for each in zip(*(machine.offers for machine in machines), strict=True)]
        offered = {testbed for machine in machines for offer in machine.offers for testbed in offer.testbeds}
        for testbed in offered.difference(*(offer.testbeds for offer in offers)):
            self.retire(testbed)
        return offers

    async def run(self, testbed: Testbed, work: Callable[[AsyncWorker], Awaitable[R]]) -> R:
        for _ in range(_MOST_ATTEMPTS):
            machine = await self._free_machine(testbed)
            machine.free -= 1
            try:
                return await machine.pool.run(testbed, work)
            except MachineLost as loss:
                machine.gone.set()
                cause = str(loss)
            finally:
                machine.free += 1
                self._changed.set()
        raise NoMachine(f"{_MOST_ATTEMPTS} workers of the cluster were lost while they had this job: {cause}")

    def has_idle(self, testbed: Testbed) -> bool:
        return any(machine.free and machine.has(testbed) for machine in self._machines.values())

    def retire(self, testbed: Testbed) -> None:
        for machine in self._machines.values():
            machine.pool.retire(testbed)

    def close(self) -> None:
        for machine in self._machines.values():
            machine.pool.close()

    async def watch(self) -> None:
        while True:
            known = list(self._machines)
            present = await self._threads()
            for address in known:
                if address not in present:
                    self._machines[address].gone.set()
            await asyncio.sleep(_POLL_SECONDS)

    async def _threads(self) -> dict[str, int]:
        """By the workers' addresses. Without its scheduler a cluster has none."""
        with suppress(Exception):  # a closed client raises the base class
            return dict(sorted((await self._client.nthreads()).items()))
        return {}

    async def _admit(self) -> list[_Machine]:
        """Looks at the machines that are new, and gives all that are still there."""
        async with self._admitting:
            present = await self._threads()
            new = {address: threads for address, threads in present.items() if address not in self._machines}
            await asyncio.gather(*(self._look_at(*each) for each in new.items()))
        return [machine for machine in self._machines.values() if not machine.gone.is_set()]

    async def _look_at(self, address: str, threads: int) -> None:
        machine = self._machines[address] = _Machine(self._client, address, threads, self.targets, self.setup_timeout)
        try:
            theirs = (await self._client.run(package_digest, workers=[address], on_error="return"))[address]
            if isinstance(theirs, OSError):
                raise theirs
            if theirs != package_digest():
                fault = f"cannot run cubebuild: {theirs}" if isinstance(theirs, Exception) else "has another cubebuild"
                raise CubebuildError(f"the worker {address} {fault}; install the same one on every machine")
            machine.offers = await machine.pool.find_offers(*self._asked)
        except (MachineLost, OSError):
            machine.gone.set()

    async def _free_machine(self, testbed: Testbed) -> _Machine:
        while True:
            if able := [machine for machine in self._machines.values() if machine.has(testbed)]:
                self._deadlines.pop(testbed, None)
                if free := [machine for machine in able if machine.free]:
                    return max(free, key=lambda machine: (machine.pool.has_idle(testbed), machine.free))
                self._changed.clear()
                await self._changed.wait()
            elif time.monotonic() > self._deadlines.setdefault(testbed, time.monotonic() + REJOIN_SECONDS):
                raise NoMachine(f"the cluster has lost every worker with {testbed.description}")
            else:
                await asyncio.sleep(_POLL_SECONDS)
                await self._admit()


def _best(offers: Sequence[Offer]) -> Offer:
    """Of one target on all machines: every distinct device that was picked, or else that gives the best evidence."""
    picked = [offer for offer in offers if offer.choices_met]
    testbeds = {testbed for offer in picked or offers for testbed in offer.testbeds}
    if not picked:
        best = min((testbed.evidence for testbed in testbeds), key=_BEST_FIRST.index)
        testbeds = {testbed for testbed in testbeds if testbed.evidence == best}
    ordered = sorted(testbeds, key=lambda testbed: testbed.description)
    devices = [device for offer in offers for device in offer.devices]
    choices = [choice for offer in picked for choice in offer.choices_met]
    return Offer(ordered if ordered[0].device else ordered[:1], devices, choices)
