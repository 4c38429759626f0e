"""Tensors and arrays. `cells_of` checks each access's bounds, and `touch` looks for races and unwritten cells."""

import math
from collections.abc import Callable, Container, Mapping
from copy import copy
from functools import partial
from typing import Literal, NamedTuple

import numpy as np

from cubebuild.arrays import Array, dtype_of, field_of, from_constants
from cubebuild.ir.effects import Atomic
from cubebuild.ir.nodes import Access, Expr
from cubebuild.ir.structs import items_below, leaf_variable, place_in
from cubebuild.ir.types import Type
from cubebuild.ir.variables import Kind, Role, Variable
from cubebuild.simulator import atomics
from cubebuild.simulator.faults import Fault, FaultKind, calls_leading_to, fault
from cubebuild.simulator.fences import Fences, FullShadow
from cubebuild.simulator.pages import PageTable
from cubebuild.simulator.races import EventLog, MemoryEvent, Race, ShadowMemory, Use
from cubebuild.simulator.scheduling.store_buffer import PendingWrite, StoreBuffer
from cubebuild.simulator.topology import Batch, LaunchShape
from cubebuild.simulator.units import Units, first_true, item_at
from cubebuild.support.diagnostics import Note, Span

Positions = Array | int

_FARTHEST = 2**63 - 1  # a Python integer is clamped to this before it goes into an i64 array


class Allocation:
    """The elements of a tensor or array, a cell each. An array's copies, one a cube or one a unit, lie end to end.

    A tensor of structs has no cells of its own. Each of its leaves is an allocation, and padding is in none of them.
    """

    def __init__(self, variable: Variable, shape: tuple[int, ...], data: Array, *, unwritten: bool) -> None:
        self.variable = variable
        self.shape = shape  # in items
        self.items = math.prod(shape)
        self.data = data
        self.written = np.zeros(len(data), bool) if unwritten else None
        self.shadow: ShadowMemory | FullShadow | None = None  # kept where units can race
        self.carried: Array | None = None  # of a tensor in a launch with fences: what each cell's atomics have released
        self.starts: Array | None = None  # the first cell of each unit's copy
        self.incoming: Array | None = None  # for each cell, 1 + the position in `copies` of one that is under way, or 0
        self.copies: list[Span] = []
        self.store_buffer: StoreBuffer | None = None
        self.pages: PageTable | None = None  # for a tensor of which `data` holds only what has been touched
        self._leaves = {
            leaf: Allocation(
                leaf_variable(variable, leaf),
                (*shape, *leaf.shape),
                field_of(data, leaf).flatten(),
                unwritten=unwritten,
            )
            for leaf in variable.element.leaves
        }

    def leaves(self) -> "list[Allocation]":
        """Under the name that it has now. Anything but a tensor of structs is its own only leaf."""
        found = [copy(each) for each in self._leaves.values()]
        for leaf, each in zip(self._leaves, found, strict=True):
            each.variable = leaf_variable(self.variable, leaf)
        return found or [self]

    def gather(self) -> None:
        """Brings what has been written to its leaves into `data`."""
        for leaf, each in self._leaves.items():
            field = field_of(self.data, leaf)
            field[...] = each.data.reshape(field.shape)

    def page(self, shape: tuple[int, ...]) -> None:
        """Makes it stand for a far larger tensor, of this shape in items."""
        self.shape, self.items, self.pages = shape, math.prod(shape), PageTable(len(self.data))
        for leaf, each in self._leaves.items():
            each.page((*shape, *leaf.shape))

    def assume_written(self) -> None:
        for each in (self, *self._leaves.values()):
            each.written = None

    def reserve(self, cells: Array, copy: Span | None) -> None:
        """Puts the cells out of reach while a copy writes them, or with None frees them."""
        if self.incoming is None:
            self.incoming = np.zeros(len(self.data), np.int32)
        if copy and copy not in self.copies:
            self.copies.append(copy)
        self.incoming[cells] = self.copies.index(copy) + 1 if copy else 0

    def place(self, cells: Array, units: Units, span: Span) -> "Location":
        """These cells of each unit's own copy."""
        if self.starts is not None:
            starts = units.pick(self.starts)
            cells = cells + (starts if cells.ndim == 1 else starts[:, None])
        return Location(self, self.pages.packed(cells, span) if self.pages else cells, span)

    def name_cell(self, cell: int) -> str:
        item, lane = divmod(self.pages.original(cell) if self.pages else cell, self.variable.line_size)
        text = f"`{place_in(self.variable, np.unravel_index(item % self.items, self.shape))}`"
        return text if self.variable.type.line is None else f"lane {lane} of {text}"


class Location(NamedTuple):
    storage: Allocation
    cells: Array  # shaped as the value that is read or written
    span: Span


class LaunchMemory:
    """All that the units of one launch can reach, a batch at a time."""

    def __init__(
        self, tensors: Mapping[str, Allocation], topology: LaunchShape, unread: Container[Kind] | None
    ) -> None:
        """With `unread`, atomic writes are delayed if they have no result, or one that goes to such a local."""
        self.events = EventLog()
        self._fences: Fences | None = None
        self._unread = unread
        self._topology = topology
        self._shared: dict[Kind, Allocation] = {}
        self._global = {each.variable.kind: each for storage in tensors.values() for each in storage.leaves()}
        for storage in self._global.values():
            storage.shadow = ShadowMemory(len(storage.data)) if storage.variable.role is Role.OUTPUT else None
            storage.carried = None

    def expect_fences(self) -> None:
        """Before the first batch. A launch without any pays nothing for them."""
        self._fences = Fences(self.events)
        for storage in self._global.values():
            if storage.shadow:
                storage.shadow, storage.carried = FullShadow(len(storage.data)), np.zeros(len(storage.data), np.int64)

    def begin(self, batch: Batch) -> None:
        self._batch = batch
        self._shared = {}
        self.events.begin(batch)
        if self._fences:
            self._fences.begin(batch)

    def fence(self, units: Units) -> None:
        if self._fences:
            self._fences.fence(units)

    def barrier(self, scope: Literal["cube", "plane"], units: Units) -> None:
        self.events.barrier(scope, units)
        if self._fences:
            self._fences.barrier(scope, units)

    def storage(self, variable: Variable) -> Allocation:
        """Of anything but a private array, which belongs to the code that declares it."""
        kind = variable.kind
        known = self._shared if kind.role is Role.SHARED else self._global
        if kind not in known:
            if kind.values:
                data = from_constants(kind.values.items, variable.element)
                known[kind] = Allocation(variable, kind.shape, data, unwritten=False)
            else:
                known[kind] = self.allocate(variable)
        return known[kind]

    def allocate(self, variable: Variable) -> Allocation:
        """A fresh shared or private array."""
        owner = self._batch.cube if variable.is_in_memory else self._batch.everyone.index
        size = variable.length * variable.line_size
        data = np.empty((owner[-1] + 1) * size, dtype_of(variable.element))
        storage = Allocation(variable, variable.kind.shape, data, unwritten=True)
        storage.starts = owner * size
        storage.shadow = ShadowMemory(len(data)) if variable.is_in_memory else None
        return storage

    def cells_of(
        self, storage: Allocation, access: Access, type: Type, units: Units, evaluate: Callable[[Expr, Units], Array]
    ) -> Array:
        """Those that hold a value of this type at this access, counted from the start of each unit's copy."""
        variable = storage.variable
        run = type.lanes if variable.type.line is None else 1
        common, own = 0, []
        for number, subscript in enumerate(access.subscripts, 1):
            given = evaluate(subscript.index, units)
            index, extent = _positions(given), _positions(evaluate(subscript.extent, units))
            length = run if number == len(access.subscripts) else 1
            if not _is_within(index, extent, length):
                raise self._out_of_bounds(given, extent, f"an axis of `{variable.label}`", units, access.span, length)
            term = index * (_positions(evaluate(subscript.stride, units)) * items_below(variable, subscript))
            if isinstance(term, int):
                common += term
            else:
                own.append(term)
        cells = sum(own, np.array([min(max(common, -_FARTHEST), _FARTHEST)]))
        if not _is_within(_positions(cells), storage.items, run):  # a slice can claim more than there is
            raise self._out_of_bounds(cells, storage.items, f"`{variable.label}.flat`", units, access.span, run)
        if variable.line_size > 1:
            cells = cells * variable.line_size
        if access.lane is not None:
            cells = cells + self.lane(evaluate(access.lane, units), variable.type, units, access.span)
        elif type.line is not None:
            cells = cells[:, None] + np.arange(type.line)
        return cells

    def lane(self, index: Array, line: Type, units: Units, span: Span) -> Array:
        return self.bounded(index, line.lanes, "a line", units, span)

    def bounded(self, index: Array, extent: Positions, what: str, units: Units, span: Span) -> Array:
        """The index as an i64, if it is below the extent."""
        if not _is_within(_positions(index), extent, 1):
            raise self._out_of_bounds(index, extent, what, units, span, 1)
        return index.astype(np.int64, copy=False)

    def _out_of_bounds(self, index: Array, extent: Positions, what: str, units: Units, span: Span, run: int) -> Fault:
        extents = np.atleast_1d(extent)
        where = first_true((index < 0) | (index >= extents - (run - 1)))
        assert where is not None
        first, length = item_at(index, where), max(item_at(extents, where), 0)
        subject = f"index {first} is" if run == 1 else f"the run of indices {first} to {first + run - 1} is"
        who = self._batch.name_unit(units.index[where[0]])
        return fault(f"{subject} out of bounds for {what} of length {length}, in {who}", span, kind=FaultKind.BOUNDS)

    def load(self, place: Location, units: Units) -> Array:
        self.touch(place, Use.READ, units)
        return place.storage.data.take(place.cells)

    def store(self, place: Location, units: Units, values: Array) -> None:
        self.touch(place, Use.WRITE, units)
        place.storage.data[place.cells] = values

    def atomic(
        self, effect: Atomic, place: Location, operands: list[Array], units: Units, queue: Array | slice
    ) -> Array | None:
        """Serves the units in the order of `queue`, and returns what each found."""
        storage, cells, use = place.storage, units.each(place.cells), atomics.use_of(effect)
        fences = self._fences if storage.carried is not None else None
        released = fences.released(units) if fences else np.zeros(units.size, np.int64)
        perform = partial(self._perform, storage)
        if self._unread is not None:
            storage.store_buffer = storage.store_buffer or StoreBuffer(storage.data, storage.written, perform)
            if use.writes and (effect.result is None or effect.result.kind in self._unread):
                event = self._check(place, use, units)
                assert event is not None
                storage.store_buffer.add(PendingWrite(effect, cells, units.each(event.epochs), operands, released))
                return None
        self.touch(place, use, units)
        served, carried = perform(effect, cells[queue], [operand[queue] for operand in operands], released[queue])
        if served is None:
            return None
        seen = carried[:, 0]
        if storage.store_buffer:
            cubes = units.index // self._batch.cube_size + self._batch.first_cube
            event = self._last_event.of(np.arange(units.size)[queue])
            if use.writes:
                storage.store_buffer.note_updates(cells[queue], cubes[queue], served, event.epochs, carried)
            else:
                storage.store_buffer.make_stale(cells[queue], cubes[queue], event, served, seen)
        if fences and effect.result:
            fences.see(units.index[queue], seen)
        found = np.empty_like(served)
        found[queue] = served
        return found

    def _perform(
        self, storage: Allocation, effect: Atomic, cells: Array, operands: list[Array], released: Array
    ) -> tuple[Array | None, Array]:
        """Gives what each atomic found, and what its cell carried before and after it."""
        found = atomics.perform(effect, storage.data, cells, operands)
        if self._fences and storage.carried is not None:
            return found, self._fences.carry(effect, storage.carried, cells, released, operands, found)
        return found, np.zeros((len(cells), 2), np.int64)

    def drain(self) -> None:
        """Commits every buffered write."""
        for storage in (*self._global.values(), *self._shared.values()):
            if storage.store_buffer:
                storage.store_buffer.drain()
                storage.store_buffer = None

    def touch(self, place: Location, use: Use, units: Units) -> None:
        self._check(place, use, units)
        if place.storage.written is not None and not use.reads:
            place.storage.written[place.cells] = True
        if place.storage.store_buffer and use is Use.WRITE:
            place.storage.store_buffer.publish(place.cells)
        if place.storage.carried is not None and use is Use.WRITE:
            place.storage.carried[place.cells] = 0

    def _check(self, place: Location, use: Use, units: Units) -> MemoryEvent | None:
        event = None
        storage, cells, span = place
        if storage.incoming is not None and (where := first_true(storage.incoming.take(cells) != 0)):
            who, cell = self._batch.name_unit(units.index[where[0]]), int(cells[where])
            message = f"{who} {use.verb} {storage.name_cell(cell)}, whose copy has not been waited for"
            started = Note("the copy starts here", storage.copies[storage.incoming[cell] - 1])
            help = "first `wait` for the token that `arrive` gives after the copy"
            raise fault(message, span, started, help=help, kind=FaultKind.RACE)
        if storage.shadow is not None:
            every_cell = units.each(cells).ravel()
            event = self.events.event(units, len(every_cell) // units.size, span)
            if self._fences and storage.carried is not None:
                event = self._fences.informing(event, units)
            self._last_event = event
            if race := storage.shadow.add(every_cell, use, event):
                raise self._race(storage, race, use)
            if storage.store_buffer:
                storage.store_buffer.commit_visible(every_cell, event)
        if use.reads and storage.written is not None and (where := first_true(~storage.written.take(cells))):
            who = self._batch.name_unit(units.index[where[0]])
            what = storage.name_cell(int(cells[where]))
            raise fault(f"{who} {use.verb} {what}, which is unwritten", span, help=_UNWRITTEN[storage.variable.role])
        return event

    def _race(self, storage: Allocation, race: Race, use: Use) -> Fault:
        later, earlier = self.events.identify(race.epoch, use), self.events.identify(race.other_epoch, race.other_use)
        one, other = (f"{self._topology.name_unit(p.cube, p.unit)} {p.use.verb} it" for p in (later, earlier))
        if later.cube != earlier.cube and self._fences:
            help = _AFTER_A_TICKET if earlier.use.atomic and later.use is Use.WRITE else _HAND_OVER
        elif later.cube != earlier.cube:
            help = _BETWEEN_CUBES if later.use.writes and earlier.use.writes else _FROM_ANOTHER_CUBE
        elif later.use is earlier.use and later.span == earlier.span:
            help = "let only one unit write it, or use an atomic"
        else:
            help = "a `sync_cube()` between the two would order them"
        message = f"data race on {storage.name_cell(race.cell)}: {one} and {other}"
        ours, theirs = (list(calls_leading_to(identify.span)) for identify in (later, earlier))
        notes = Note(f"{other} here", earlier.span), *(theirs if theirs != ours else ())
        return fault(message, later.span, *notes, help=help, kind=FaultKind.RACE)


def _positions(values: Array) -> Positions:
    """As i64. One that all units share becomes an `int`, whose arithmetic is far faster than an array's."""
    return int(values.item()) if len(values) == 1 else values.astype(np.int64, copy=False)


def _is_within(index: Positions, extent: Positions, run: int) -> bool:
    """Whether the run of items that starts at each index lies below the extent."""
    limit = extent if run == 1 else extent - (run - 1)
    if isinstance(limit, np.ndarray):
        return not np.count_nonzero((index < 0) | (index >= limit))
    if isinstance(index, np.ndarray):  # read as unsigned, a negative index is larger than any limit
        return not np.count_nonzero(index.view(np.uint64) >= max(limit, 0))
    return 0 <= index < limit


_BETWEEN_CUBES = (
    "nothing orders one cube after another: give each its own elements, or let all of them update this one with "
    "atomics alone, and set its first value in an earlier launch"
)
_FROM_ANOTHER_CUBE = (
    "nothing orders one cube after another, not even an atomic counter or flag by itself: give each its own elements, "
    "and read what other cubes wrote in a later launch, or put a `fence()` on each side of the atomics"
)
_HAND_OVER = (
    "to hand data to another cube: write it, `sync_cube()`, and let one unit call `fence()` and then an atomic; the "
    "unit whose atomic shows that all is ready calls `fence()`, and then `sync_cube()` passes it to its cube"
)
_AFTER_A_TICKET = f"a fence does not cover the atomic after it, so reset a counter with `atomic_store`; {_HAND_OVER}"

_UNWRITTEN = {
    Role.OUTPUT: "an `out` tensor starts unwritten; an `inout` one starts with the caller's values",
    Role.SHARED: "a shared array starts unwritten; if another unit writes it, put a `sync_cube()` after that write",
    Role.PRIVATE: "an array starts unwritten unless it is given `fill=`",
}
