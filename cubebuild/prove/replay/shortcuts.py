"""What a replay leaves out of a vast call, and whether a fault is real for all that.

A device may run any cubes first, so those that are left out of a launch invent no fault in it. But a later launch then
finds *stale* values where they would have written, and so does the code after a loop of which trips were left out. A
fault counts only if it cannot depend on those.
"""

from collections.abc import Collection, Mapping, Sequence

import numpy as np

from cubebuild.ir import walk
from cubebuild.ir.nodes import Block, Declare, Jump, Range, Return
from cubebuild.ir.program import MOST_CUBES, Kernel, Triple
from cubebuild.prove.replay.calls import Call
from cubebuild.prove.replay.dependence import Dependence, Holder, may_order, written_by
from cubebuild.simulator.excerpt import Excerpt
from cubebuild.simulator.faults import Fault, FaultKind, fault
from cubebuild.simulator.loops import Loops
from cubebuild.simulator.memory import Allocation
from cubebuild.simulator.topology import Batch, LaunchShape
from cubebuild.support.diagnostics import NOWHERE

_MOST_WHOLE_UNITS = 1 << 17  # in a launch of which every cube runs
_MOST_LAUNCHES = 64
_KEPT_TRIPS = 4  # at each end of a loop that is cut short


class Shortcuts(Excerpt):
    is_whole = False

    def __init__(self, call: Call, cubes: Sequence[Triple], longest_loop: int, stale: Collection[str]) -> None:
        """Of a large launch, `cubes` run with the first and the last. The inputs that are `stale` hold made-up data."""
        self._call, self._cubes, self._longest_loop, self._stale_inputs = call, cubes, longest_loop, stale
        # By the identity of their data, since a tensor can have another name in the next launch.
        self._stale: set[int] = set()
        self._written_before: set[int] = set()
        self._inputs: dict[str, int] = {}  # by field, as a call names them
        self._launches = 0
        self.most_units = self.most_trips = 0  # of a launch, and of a loop, with all that was left out
        # The rest are of the present launch.
        self._body: Block = ()
        self._tensors: Mapping[str, Allocation] = {}
        self._is_partial = False
        self._cut: dict[int, Range] = {}
        self._can_be_cut: set[int] = set()

    def is_real(self, found: Fault) -> bool:
        """Whether the whole call would meet it too."""
        inside = (each for loop in self._cut.values() for each in walk.statements(loop.body))
        if found.kind is FaultKind.RACE and any(map(may_order, inside)):
            return False
        return not self._dependence().decides(found)

    def could_turn_on(self, name: str, found: Fault) -> bool:
        """Whether other data in that input might avoid it. An earlier launch may have passed the data on."""
        return Dependence(self._body, self._names_of({self._inputs[name], *self._written_before})).decides(found)

    def prepare(self, tensors: Mapping[str, Allocation]) -> None:
        self._inputs = {each.variable.label: id(whole.data) for whole in tensors.values() for each in whole.leaves()}
        self._stale = {self._inputs[name] for name in self._stale_inputs}
        for name, shape in self._call.paged.items():
            storage = tensors[name]
            storage.page((*shape[:-1], shape[-1] // storage.variable.line_size))
            for each in storage.leaves():
                if each.pages and (pinned := self._call.pinned.get(each.variable.label)):
                    each.data[each.pages.packed(np.array(list(pinned)), NOWHERE)] = list(pinned.values())

    def launch(self, kernel: Kernel, body: Block, shape: LaunchShape, tensors: Mapping[str, Allocation]) -> LaunchShape:
        self._end_launch()
        self._launches += 1
        is_grid_made_up = self._stale and any(each.names - self._call.values.keys() for each in kernel.grid.cubes)
        if self._launches > _MOST_LAUNCHES or is_grid_made_up or shape.cubes > MOST_CUBES:
            raise fault("the replay cannot reach this launch", kernel.grid.span, kind=FaultKind.LIMIT)
        self._body, self._tensors, self._cut = body, dict(tensors), {}
        self._can_be_cut = {id(each) for each in walk.statements(body) if isinstance(each, Range) and _runs_out(each)}
        self.most_units = max(self.most_units, units := shape.cubes * kernel.grid.units)
        self._is_partial = units > _MOST_WHOLE_UNITS
        if not self._is_partial:
            return shape
        width, height, depth = shape.cube_count
        inside = ((x, y, z) for x, y, z in self._cubes if 0 <= x < width and 0 <= y < height and 0 <= z < depth)
        chosen = {0, shape.cubes - 1, *(x + width * (y + height * z) for x, y, z in inside)}
        return shape._replace(chosen=tuple(sorted(chosen)))

    def loops(self, batch: Batch, step_limit: int) -> Loops:
        return _CutLoops(batch, step_limit, self)

    def skipped(self, loop: Range, trips: int) -> range:
        if trips <= self._longest_loop or id(loop) not in self._can_be_cut:
            return range(0)
        self._cut[id(loop)], self.most_trips = loop, max(self.most_trips, trips)
        return range(_KEPT_TRIPS, trips - _KEPT_TRIPS)

    def _dependence(self) -> Dependence:
        carried = (_carried_by(loop.body) for loop in self._cut.values())
        return Dependence(self._body, self._names_of(self._stale).union(*carried))

    def _names_of(self, identities: Collection[int]) -> set[Holder]:
        return {name for name, storage in self._tensors.items() if id(storage.data) in identities}

    def _end_launch(self) -> None:
        written = _carried_by(self._body)
        stale = written if self._is_partial else self._dependence().holders
        for name, storage in self._tensors.items():
            if name in written:
                self._written_before.add(id(storage.data))
            if name in written and name in stale:
                self._stale.add(id(storage.data))
                storage.assume_written()


class _CutLoops(Loops):
    def __init__(self, batch: Batch, step_limit: int, shortcuts: Shortcuts) -> None:
        super().__init__(batch, step_limit)
        self._shortcuts = shortcuts

    def skipped(self, statement: Range, trips: int) -> range:
        return self._shortcuts.skipped(statement, trips)


def _runs_out(loop: Range) -> bool:
    """Whether a unit that starts it is sure to make every trip."""
    inside = walk.statements(loop.body)
    return not any(isinstance(each, Return) or (isinstance(each, Jump) and each.to == "break") for each in inside)


def _carried_by(block: Block) -> set[Holder]:
    """What it writes that outlives it."""
    inside = list(walk.statements(block))
    own = {v.kind for each in inside if (v := walk.written(each)) and (v.is_immutable or isinstance(each, Declare))}
    return set[Holder]().union(*map(written_by, inside)) - own
