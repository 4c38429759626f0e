"""The simulator's memory with its checks taken out, and each request counted instead.

A sample leaves out cubes and trips, so values are not those of a real run and prove no fault. An index that strays
wraps round, which also lets a few thousand random elements stand for an input of any size.
"""

from collections.abc import Callable, Mapping
from functools import cache
from pathlib import Path

import numpy as np

from cubebuild.arrays import Array
from cubebuild.ir.effects import Atomic
from cubebuild.ir.nodes import Access, Block, Expr
from cubebuild.ir.structs import items_below
from cubebuild.ir.types import Type
from cubebuild.ir.variables import Role, Variable
from cubebuild.passes.lower.swizzled_offsets import swizzle_of
from cubebuild.profile.counts import Counts, Site, Space, Use
from cubebuild.profile.dependence import data_dependent
from cubebuild.profile.requests import IDLE
from cubebuild.simulator import atomics
from cubebuild.simulator.memory import Allocation, LaunchMemory, Location
from cubebuild.simulator.topology import Batch
from cubebuild.simulator.units import Units
from cubebuild.support.diagnostics import NOWHERE, InlinedSpan, Span
from cubebuild.support.resources import SPECS

_LIBRARIES = (SPECS / "lib").resolve()


class TracedMemory(LaunchMemory):
    def __init__(
        self, tensors: Mapping[str, Allocation], batch: Batch, counts: Counts, body: Block, span: Span
    ) -> None:
        """`span` is the launch's, for what has no line of the user's."""
        super().__init__({}, batch.topology, None)
        self._global = {each.variable.kind: each for storage in tensors.values() for each in storage.leaves()}
        self.begin(batch)
        self.counts = counts
        self.weight = 1.0
        self._span = span
        self._follow_data = data_dependent(body)
        self._reads: list[tuple[Location, Units]] = []
        plane_dim = batch.topology.plane_dim
        self._planes_in_a_cube = -(-batch.cube_size // plane_dim)
        self._slots = batch.everyone.each(batch.cube * self._planes_in_a_cube * plane_dim + batch.unit)

    def start_statement(self) -> None:
        """Within one statement, every compiler reads an item once however often it is named."""
        self._reads.clear()

    def planes_of(self, units: Units) -> int:
        if units.size == len(self._slots):
            return self._batch.cubes * self._planes_in_a_cube
        return 1 + int(np.count_nonzero(np.diff(self._slots[units.index] // self._batch.topology.plane_dim)))

    def users_line(self, span: Span) -> Span:
        return users_line(span) or self._span

    def site(self, array: Variable, span: Span, use: Use) -> Site:
        own = self.users_line(span)
        origin = span if span is not own and span != NOWHERE else None
        space: Space = "shared" if array.role is Role.SHARED else "tensor"
        return Site(own, array.name, space, use, origin, (span, array.name) in self._follow_data)

    def request(self, array: Variable, span: Span, use: Use, addresses: Array, size: int, units: Units) -> None:
        """Takes an address for each unit."""
        if swizzle := swizzle_of(array):
            order = addresses // (swizzle.columns * swizzle.rows * array.type.size) % swizzle.orders
            addresses = addresses ^ order * swizzle.run * array.type.size
        plane_dim = self._batch.topology.plane_dim
        rows = np.full((self._batch.cubes * self._planes_in_a_cube, plane_dim), IDLE)
        rows.reshape(-1)[self._slots[units.index]] = np.maximum(addresses, 0)
        rows = rows if units.size == len(self._slots) else rows[rows.max(axis=1) != IDLE]
        self.counts.add_requests(self.site(array, span, use), rows, size, self.weight)

    def count(self, place: Location, use: Use, units: Units) -> None:
        """A line moves in the widest pieces if every lane's is aligned, and else an element at a time."""
        storage, cells, span = place
        array = storage.variable
        if array.role not in (Role.INPUT, Role.OUTPUT, Role.SHARED):
            return
        first, size = cells if cells.ndim == 1 else cells[:, 0], array.element.size
        first = first if storage.starts is None else first - units.pick(storage.starts)
        start = _in_bytes(array, first)
        whole = size * (1 if cells.ndim == 1 else cells.shape[1])
        piece = min(whole, self.counts.hardware.widest_access)
        piece = size if piece > size and np.count_nonzero(start % piece) else piece
        for offset in range(0, whole, piece):
            self.request(array, span, use, start + offset, piece, units)

    def allocate(self, variable: Variable) -> Allocation:
        storage = super().allocate(variable)
        storage.data.view(np.uint8).fill(0)  # so that counts repeat
        return storage

    def cells_of(
        self, storage: Allocation, access: Access, type: Type, units: Units, evaluate: Callable[[Expr, Units], Array]
    ) -> Array:
        cells = np.zeros(1, np.int64)
        for each in access.subscripts:
            steps = evaluate(each.index, units).astype(np.int64) * evaluate(each.stride, units)
            cells = cells + steps * items_below(access.array, each)
        cells = cells * storage.variable.line_size
        if access.lane is not None:
            return np.asarray(cells + evaluate(access.lane, units).astype(np.int64))
        return cells if type.line is None else cells[:, None] + np.arange(type.line)

    def lane(self, index: Array, line: Type, units: Units, span: Span) -> Array:
        return index.astype(np.int64) % line.lanes

    def load(self, place: Location, units: Units) -> Array:
        if place.storage.variable.role is not Role.PRIVATE and not self._was_read(place, units):
            self._reads.append((place, units))
            self.count(place, "read", units)
        return place.storage.data.take(_wrapped(place))

    def store(self, place: Location, units: Units, values: Array) -> None:
        self.count(place, "write", units)
        cells, values = np.broadcast_arrays(_wrapped(place), values)
        place.storage.data[cells] = values

    def atomic(
        self, effect: Atomic, place: Location, operands: list[Array], units: Units, queue: Array | slice
    ) -> Array | None:
        self.count(place, "atomic" if effect.writes else "read", units)
        return atomics.perform(effect, place.storage.data, units.each(_wrapped(place)), operands)

    def _was_read(self, place: Location, units: Units) -> bool:
        same = (earlier.cells for earlier, by in self._reads if earlier.storage is place.storage and by is units)
        return any(np.array_equal(cells, place.cells) for cells in same)


def users_line(span: Span) -> Span | None:
    """The span itself, or the call by which it was reached from outside the shipped libraries."""
    while not _is_the_users(span.path) and isinstance(span, InlinedSpan):
        span = span.call
    return span if _is_the_users(span.path) else None


@cache
def _is_the_users(path: str) -> bool:
    return path != NOWHERE.path and not Path(path).resolve().is_relative_to(_LIBRARIES)


def _in_bytes(array: Variable, cells: Array) -> Array:
    if (leaf := array.kind.leaf) is None:
        return cells * array.element.size
    within = np.asarray(leaf.offset)
    for count, step in zip(leaf.counts[::-1], leaf.steps[::-1], strict=False):
        cells, position = np.divmod(cells, count)
        within = within + position * step
    return np.asarray(cells * leaf.struct.size + within)


def _wrapped(place: Location) -> Array:
    return place.cells % len(place.storage.data)
