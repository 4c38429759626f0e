"""Memory for a tensor of any size, of which only the pages that are touched take room."""

import numpy as np

from cubebuild.arrays import Array
from cubebuild.simulator.faults import FaultKind, fault
from cubebuild.support.diagnostics import Span

_PAGE = 16  # cells; small, since units that go down a column touch one cell of each


class PageTable:
    """Packs the pages into a short array, in the order in which they are first touched."""

    def __init__(self, room: int) -> None:
        self._room = room
        self._slots: dict[int, int] = {}

    def packed(self, cells: Array, span: Span) -> Array:
        pages, which = np.unique(cells // _PAGE, return_inverse=True)
        slots = np.array([self._slots.setdefault(page, len(self._slots)) for page in pages.tolist()], np.int64)
        if len(self._slots) * _PAGE > self._room:
            raise fault("this touches more of a tensor than the simulator can hold", span, kind=FaultKind.LIMIT)
        return np.asarray(slots[which].reshape(cells.shape) * _PAGE + cells % _PAGE)

    def original(self, cell: int) -> int:
        return list(self._slots)[cell // _PAGE] * _PAGE + cell % _PAGE
