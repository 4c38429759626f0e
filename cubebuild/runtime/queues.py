"""Memory that stays on a device, and launches that run there in order while the host goes on."""

import atexit
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from functools import partial
from itertools import groupby
from typing import Any, NamedTuple, Protocol

import numpy as np

from cubebuild.runtime.base import Blocking
from cubebuild.runtime.errors import DeviceLimit, LaunchError
from cubebuild.runtime.forks import LaunchLock, never_release_in_a_child
from cubebuild.runtime.huge_pages import HugePages
from cubebuild.runtime.memory import EMPTY_TENSOR_BYTES, Bytes, HostMemory, Memory
from cubebuild.strides import ALIGNMENT
from cubebuild.support.diagnostics import CubebuildError
from cubebuild.support.integers import round_up
from cubebuild.symbolic.formula import Number

WORD = 4  # some APIs move and bind nothing smaller
_HUGE_PAGES = HugePages()

# Unfinished work keeps its memory alive, so a host that runs this far ahead of the device waits for it.
_MOST_PENDING, _MOST_FRESH_BYTES = 512, 1 << 30
_MOST_BYTES = 1 << 56  # an API could not even be told of much more
_FLAGS_IN_A_PAGE = 64
_CACHE_LINE = 64
_MOST_CALLS_NAMED = 4

Wait = Callable[[], object]  # returns once a submission is done, or raises its LaunchError


class Call(NamedTuple):
    """Whom an error blames, long after."""

    kernel: str
    file: str
    line: int

    def __str__(self) -> str:
        return f"`{self.kernel}` ({self.file}:{self.line})"


class Allocation:
    def __init__(self, native: Any, size: int, address: int | None = None) -> None:
        self.native, self.size = native, size
        self.address = address  # where the API has pointers
        self.failure: CubebuildError | None = None  # of a call on which its contents depend


class Window(NamedTuple):
    allocation: Allocation
    offset: int
    size: int


class Launchable(Protocol):
    def alignment(self, slot: int) -> int:
        """The bytes that a tensor's address must be a multiple of."""

    def temporary_sizes(self, values: Mapping[str, Number]) -> list[int]: ...

    def prepare(self, memories: Sequence[Memory], values: Mapping[str, Number]) -> Sequence[object]:
        """What its device's queue submits, any number of times."""


class Work(NamedTuple):
    """What one submission touches."""

    calls: Collection[Call]
    reads: Collection[Allocation]
    writes: Collection[Allocation]
    replaces: Collection[Allocation] = ()  # those that it writes whole


class Hole(NamedTuple):
    """A part of a batch that each submission gives anew."""

    position: int


class Command(NamedTuple):
    call: Call
    module: Launchable
    windows: Sequence[tuple[Allocation | Hole, int | Hole, int | Hole]]
    values: Mapping[str, Number] | Hole


class _Pending(NamedTuple):
    work: Work
    waits: Sequence[Wait]
    kept: object  # whatever must outlive it


class Queue(ABC):
    """One for each device, for any thread. A failure marks the memory that depends on it, and reading that raises."""

    alignment = ALIGNMENT  # of a window's offset
    binds_a_buffer_one_way = False  # whether a launch may not read one window of a buffer and write another
    is_on_host = False  # then a submission is done when it returns
    takes_addresses = False  # whether a module's `bind` gives a call that needs no arrays
    blames_exactly = True  # whether a submission's wait reports its own failure only
    dlpack_device: tuple[int, int] | None = None  # DLPack's kind and number, if another library can use its memory

    def __init__(self, check_process: Callable[[], None] = lambda: None) -> None:
        self._check_process = check_process
        self._lock = LaunchLock()
        self._pending: list[_Pending] = []
        self._fresh_bytes = 0
        self._flags: dict[Call, dict[tuple[str, ...], tuple[Window, type[CubebuildError]]]] = {}
        self._free_flags: list[Window] = []
        self._flag_pages: set[Allocation] = set()
        self._temporaries: dict[int, Allocation] = {}
        self._unreported: CubebuildError | None = None
        self._has_failed = False
        never_release_in_a_child(self)
        atexit.register(self._finish)

    @abstractmethod
    def _allocate(self, size: int) -> Allocation:
        """Raises DeviceLimit if there is no room."""

    @abstractmethod
    def _write(self, window: Window, data: Bytes) -> None:
        """No pending work uses that memory."""

    @abstractmethod
    def _read(self, window: Window, data: Bytes) -> None:
        """No work is pending."""

    @abstractmethod
    def _submit(self, commands: Sequence[Any]) -> Wait: ...

    @abstractmethod
    def memory(self, window: Window) -> Memory:
        """As a launch takes it."""

    def allocate(self, size: int) -> Allocation:
        self._check_process()
        if size > _MOST_BYTES:
            raise DeviceLimit(f"there is no room for a tensor of {size:,} bytes")
        allocation = self._allocate(max(round_up(size, ALIGNMENT), EMPTY_TENSOR_BYTES))
        allocation.size = size
        if not self.is_on_host:
            self._fresh_bytes += size
            never_release_in_a_child(allocation)
        return allocation

    def temporary(self, position: int, size: int) -> Allocation:
        """Calls run in order, so they can all use the same ones. On the host, threads may launch at once."""
        if self.is_on_host:
            return self.allocate(size)
        if (known := self._temporaries.get(position)) is None or known.size < size:
            known = self._temporaries[position] = self.allocate(size)
        return known

    def write(self, window: Window, data: Bytes) -> None:
        """The window is whole words, except at the end of its allocation."""
        self._check_process()
        allocation = window.allocation
        with self._lock:
            if any(allocation in work.reads or allocation in work.writes for work, *_ in self._pending):
                self._settle()
            if window.size:
                self._write(window, data)
            if window.size == allocation.size:
                allocation.failure = None

    def read(self, window: Window, data: Bytes) -> None:
        """The window starts at a word."""
        self._check_process()
        with self._lock:
            self._settle()
            self._raise(window.allocation.failure)
            if window.size:
                self._read(window, data)

    def wait(self) -> None:
        """Raises the first failure that has not been raised yet."""
        self._check_process()
        with self._lock:
            self._settle()
            self._raise(self._unreported)

    def flag(self, call: Call, kind: type[CubebuildError], *complaints: str) -> Window:
        """Two words of zeros. A launch for that call which changes them has failed: a k stands for complaint k."""
        with self._lock:
            if complaints not in self._flags.get(call, ()):
                if not self._free_flags:
                    apart = max(self.alignment, ALIGNMENT)
                    page = Window(self._allocate(size := _FLAGS_IN_A_PAGE * apart), 0, size)
                    self._write(page, np.zeros(size, np.uint8))
                    self._flag_pages.add(page.allocation)
                    self._free_flags = [Window(page.allocation, at, 2 * WORD) for at in range(0, size, apart)]
                self._flags.setdefault(call, {})[complaints] = self._free_flags.pop(), kind
            return self._flags[call][complaints][0]

    def prepare(
        self, call: Call, module: Launchable, windows: Sequence[Window], values: Mapping[str, Number]
    ) -> Sequence[object]:
        self._check_process()
        return module.prepare([*map(self.memory, windows)], values)

    def batch(self, commands: Sequence[Command]) -> "Batch":
        return Batch(self, commands)

    def submit(self, commands: Sequence[object], work: Work) -> None:
        self._check_process()
        if self.is_on_host and not (self._flags and any(call in work.calls for call in self._flags)):
            self._run_blocking(commands)  # with no lock, so that threads can launch at once
            return
        with self._lock:
            if len(self._pending) >= _MOST_PENDING or self._fresh_bytes > _MOST_FRESH_BYTES:
                self._settle()
            if self._has_failed:
                for allocation in work.reads:
                    self._raise(allocation.failure)
                self._mark(work, None)
            self._pending.append(_Pending(work, waits := list[Wait](), commands))
            try:
                for is_blocking, some in groupby(commands, lambda each: isinstance(each, Blocking)):
                    waits.append((self._run_blocking if is_blocking else self._submit)([*some]))
            except CubebuildError as problem:
                waits.append(partial(_throw, problem))
                self._raise(self._settle())
            if self.is_on_host:
                self._raise(self._settle())

    def _finish(self) -> None:
        """A driver that is unloaded under a running kernel may end the process."""
        with suppress(CubebuildError):
            if self._pending:
                self.wait()

    def _run_blocking(self, commands: Sequence[Any]) -> Wait:
        for each in commands:
            each.run()
        return lambda: None

    def _settle(self) -> CubebuildError | None:
        """Waits for all that is pending, and returns its first failure."""
        pending, failures = self._pending, list[CubebuildError | None]()
        for work, waits, _ in pending:
            try:
                for wait in waits:
                    wait()
                failures.append(None)
            except CubebuildError as problem:
                suspects = [work] if self.blames_exactly else [each.work for each in pending]
                failures.append(_blamed(problem, [call for each in suspects for call in each.calls]))
        raised: dict[Call, CubebuildError] = {}
        try:
            raised = self._raised_flags([work for work, *_ in pending]) if self._flags else {}
        except CubebuildError:
            if not any(failures):  # after one, a device may answer nothing
                raise
        first = None
        for (work, *_), failure in zip(pending, failures, strict=True):
            if failure or raised or self._has_failed:
                inherited = next((each.failure for each in work.reads if each.failure), None)
                own = failure or next((flagged for call, flagged in raised.items() if call in work.calls), None)
                self._mark(work, inherited or own)
                first = first or own
        self._pending, self._fresh_bytes, self._unreported = [], 0, self._unreported or first
        return first

    def _mark(self, work: Work, failure: CubebuildError | None) -> None:
        if self.is_on_host:  # where the call itself raises
            return
        self._has_failed |= failure is not None
        for allocation in work.writes if failure else work.replaces:
            allocation.failure = None if allocation in self._flag_pages else failure

    def _raised_flags(self, works: Sequence[Work]) -> dict[Call, CubebuildError]:
        """Clears them too."""
        pages, raised = dict[Allocation, Bytes](), dict[Call, CubebuildError]()
        for call in self._flags.keys() & {call for work in works for call in work.calls}:
            for complaints, (window, kind) in self._flags[call].items():
                if (page := window.allocation) not in pages:
                    pages[page] = np.empty(page.size, np.uint8)
                    self._read(Window(page, 0, page.size), pages[page])
                if code := int(pages[page][window.offset :][: window.size].view(np.uint32).max()):
                    complaint = complaints[min(code, len(complaints)) - 1]
                    raised[call] = kind(f"in the call of {call}: {complaint}")
                    self._write(window, np.zeros(window.size, np.uint8))
        return raised

    def _raise(self, failure: CubebuildError | None) -> None:
        if failure is not None:
            if failure is self._unreported:
                self._unreported = None
            raise failure.with_traceback(None)


def _blamed(problem: CubebuildError, calls: Sequence[Call]) -> CubebuildError:
    names = [*map(str, dict.fromkeys(calls))]
    more = f" or {len(names) - _MOST_CALLS_NAMED} more" * (len(names) > _MOST_CALLS_NAMED)
    kind = DeviceLimit if isinstance(problem, DeviceLimit) else LaunchError
    return kind(f"in the call of {' or '.join(names[:_MOST_CALLS_NAMED])}{more}: {problem}")


def _throw(failure: CubebuildError) -> None:
    raise failure


class Batch:
    """Commands for one submission. Each is prepared again only when one of its own holes changes."""

    def __init__(self, queue: Queue, commands: Sequence[Command]) -> None:
        self._queue, self._commands = queue, commands
        self._users: dict[int, list[int]] = {}  # of each hole
        for index, command in enumerate(commands):
            for part in (command.values, *(part for window in command.windows for part in window)):
                if isinstance(part, Hole):
                    self._users.setdefault(part.position, []).append(index)
        self._last: dict[int, object] = {}
        self._stale = set(range(len(commands)))
        self._prepared: list[Sequence[object]] = [()] * len(commands)
        never_release_in_a_child(self)

    def commands(self, fillings: Sequence[Any]) -> Sequence[object]:
        """For `Queue.submit`, before the next call of this."""
        for position, users in self._users.items():
            filling = fillings[position]
            key = repr(filling) if isinstance(filling, dict) else filling  # 0.0 equals -0.0
            if self._last.get(position) != key:
                self._stale.update(users)
                self._last[position] = key

        def filled(part: Any) -> Any:
            return fillings[part.position] if isinstance(part, Hole) else part

        for index in sorted(self._stale):
            call, module, windows, values = self._commands[index]
            bound = [Window(*map(filled, window)) for window in windows]
            self._prepared[index] = self._queue.prepare(call, module, bound, filled(values))
        self._stale.clear()
        return [each for some in self._prepared for each in some]


class HostQueue(Queue):
    """For what runs in the host's own memory. An allocation is an array of bytes."""

    alignment = 1
    is_on_host = True
    dlpack_device = (1, 0)

    def _allocate(self, size: int) -> Allocation:
        if (block := _HUGE_PAGES.allocate(size)) is not None:
            return Allocation(block, size, block.__array_interface__["data"][0])
        try:
            block = np.empty(size + _CACHE_LINE, np.uint8)
        except (MemoryError, ValueError):
            raise DeviceLimit(f"there is no room for a tensor of {size:,} bytes") from None
        address = block.__array_interface__["data"][0]
        skipped = -address % _CACHE_LINE
        return Allocation(block[skipped : skipped + size], size, address + skipped)

    def _write(self, window: Window, data: Bytes) -> None:
        self.memory(window).window[:] = data

    def _read(self, window: Window, data: Bytes) -> None:
        data[:] = self.memory(window).window

    def _submit(self, commands: Sequence[Any]) -> Wait:
        return self._run_blocking(commands)

    def memory(self, window: Window) -> HostMemory:
        return HostMemory(window.allocation.native[window.offset : window.offset + window.size])
