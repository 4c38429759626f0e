"""Host memory on Linux's huge pages, for arrays that are too small to fill any alone.

NumPy asks for them only from 4 MB on. A model of many smaller matrices would miss the TLB at every 4 KB that it reads.
"""

import mmap
import threading
import weakref
from bisect import bisect
from collections import deque

import numpy as np

from cubebuild.runtime.memory import Bytes
from cubebuild.support.integers import round_up

_SIZES = range(16 << 10, 4 << 20)
_SLAB_BYTES = 16 << 20
_ALIGNMENT = 64


class _Slab:
    def __init__(self) -> None:
        self.memory = mmap.mmap(-1, _SLAB_BYTES, flags=mmap.MAP_PRIVATE)
        self.memory.madvise(mmap.MADV_HUGEPAGE)
        self.gaps = [(0, _SLAB_BYTES)]  # in order, and never adjacent

    def take(self, size: int) -> int | None:
        for at, (start, end) in enumerate(self.gaps):
            if end - start >= size:
                self.gaps[at : at + 1] = [(start + size, end)] if start + size < end else []
                return start
        return None

    def give_back(self, start: int, end: int) -> None:
        first = last = bisect(self.gaps, (start, end))
        if first and self.gaps[first - 1][1] == start:
            first -= 1
            start = self.gaps[first][0]
        if last < len(self.gaps) and self.gaps[last][0] == end:
            end = self.gaps[last][1]
            last += 1
        self.gaps[first:last] = [(start, end)]


class HugePages:
    """Nothing waits for its lock: a finaliser may run in the thread that holds it, and a fork may leave it held."""

    def __init__(self) -> None:
        self.slabs: list[_Slab] = []
        self._freed: deque[tuple[_Slab, int, int]] = deque()
        self._lock = threading.Lock()

    def allocate(self, size: int) -> "Bytes | None":
        """Bytes that start a cache line and are reused once no view of them is left, or None to look elsewhere."""
        if size not in _SIZES or not hasattr(mmap, "MADV_HUGEPAGE") or not self._lock.acquire(blocking=False):
            return None
        try:
            self._reclaim()
            slab, start = self._place(length := round_up(size, _ALIGNMENT))
        except OSError:  # no room, or a kernel without huge pages
            return None
        finally:
            self._lock.release()
        block = np.frombuffer(slab.memory, np.uint8, size, start)
        weakref.finalize(block, self._free, slab, start, start + length).atexit = False
        return block

    def _place(self, length: int) -> tuple[_Slab, int]:
        for slab in self.slabs:
            if (start := slab.take(length)) is not None:
                return slab, start
        self.slabs.append(_Slab())
        return self._place(length)

    def _free(self, slab: _Slab, start: int, end: int) -> None:
        self._freed.append((slab, start, end))
        if self._lock.acquire(blocking=False):
            try:
                self._reclaim()
            finally:
                self._lock.release()

    def _reclaim(self) -> None:
        """An empty slab goes back to the system. One is kept, for a loop that allocates and frees."""
        while self._freed:
            slab, start, end = self._freed.popleft()
            slab.give_back(start, end)
            if slab.gaps == [(0, _SLAB_BYTES)] and sum(each.gaps == slab.gaps for each in self.slabs) > 1:
                self.slabs.remove(slab)
