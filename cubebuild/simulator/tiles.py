"""Moving a tile between memory and a whole plane or cube at once."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from cubebuild.arrays import Array
from cubebuild.ir.effects import Effect
from cubebuild.ir.nodes import Expr
from cubebuild.ir.tiles import Tile
from cubebuild.simulator.faults import FaultKind, fault
from cubebuild.simulator.machine import BatchMachine
from cubebuild.simulator.memory import Allocation, Location
from cubebuild.simulator.planes import require_whole
from cubebuild.simulator.races import Use
from cubebuild.simulator.units import Units, first_true


class Region(NamedTuple):
    """A row for each team, with the cells of a tile in row-major order."""

    storage: Allocation
    cells: Array
    inside: Array  # whether each cell is within bounds


class Teams:
    """The planes or cubes, each a team, that run one collective. Each must be whole, and agree on every operand."""

    def __init__(self, machine: BatchMachine, evaluate: Callable[[Expr, Units], Array], effect: Effect, units: Units):
        self.machine, self.effect, self.units, self.span = machine, effect, units, effect.span
        self.evaluate, self._scope = evaluate, (scope := effect.scope)
        require_whole(scope, f"operation, `{effect.op}`", machine.batch, units, effect.span)
        place = machine.batch.builtin("UNIT_POS" if scope == "cube" else "UNIT_POS_PLANE")
        self._rank = units.each(units.pick(place)).astype(np.intp)
        self._starts = np.flatnonzero(self._rank == 0)
        self.team = np.cumsum(self._rank == 0) - 1  # of each unit
        self.leaders = Units(units.index[self._starts])
        self.cubes = self.leaders.index // machine.batch.cube_size

    def name(self, team: int) -> str:
        unit = self.machine.batch.name_unit(self.leaders.index[team])
        return f"the plane of {unit}" if self._scope == "plane" else unit.partition(" of ")[2]

    def value(self, expr: Expr) -> Array:
        values = self.units.each(self.evaluate(expr, self.units))
        agreed = values[self._starts]
        expected = agreed[self.team]
        if where := first_true((values != expected) & ((values == values) | (expected == expected))):
            one, other = (self.units.index[row] for row in (self._starts[self.team[where[0]]], where[0]))
            name = self.machine.batch.name_unit
            raise fault(
                f"the units of a {self._scope} give `{self.effect.op}` different operands: "
                f"{expected[where]} in {name(one)}, and {values[where]} in {name(other)}",
                self.span,
                help=f"the whole {self._scope} does this once, together; no index can depend on the unit",
                kind=FaultKind.DIVERGENCE,
            )
        return np.asarray(agreed)

    def start(self, tile: Tile, is_used: Array | None = None) -> Array:
        """The offset of the tile's first item. As with any view, it need be in bounds only if it is used."""
        offset = np.zeros(self.leaders.size, np.int64)
        for each in tile.fixed:
            index, extent = self.value(each.index), self.value(each.extent)
            if is_used is not None:
                index, extent = np.where(is_used, index, 0), np.where(is_used, extent, 1)
            what = f"an axis of `{tile.array.name}`"
            offset += self.machine.memory.bounded(index, extent, what, self.leaders, self.span) * self.value(
                each.stride
            )
        return offset

    def region(self, tile: Tile, shape: Sequence[int], corner: Sequence[Expr] = ()) -> Region:
        """The part of this shape that starts at `corner`, which may reach beyond the tile on any side."""
        positions = np.indices(shape).reshape(len(shape), 1, -1)
        inside, cells = np.ones((self.leaders.size, positions.shape[2]), bool), np.zeros((1, 1), np.int64)
        for number, (axis, position) in enumerate(zip(tile.axes, positions, strict=True)):
            index = position + self.value(corner[number])[:, None] if corner else position
            inside &= (index >= 0) & (index < self.value(axis.extent)[:, None])
            cells = cells + index * self.value(axis.stride)[:, None]
        cells = np.where(inside, cells + self.start(tile, np.asarray(inside.any(axis=1)))[:, None], 0)
        storage, lanes = self.machine.memory.storage(tile.array), tile.array.line_size
        if inside.any():  # a slice can claim more than there is
            for ends in (cells.min(axis=1), cells.max(axis=1)):
                self.machine.memory.bounded(ends, storage.items, f"`{tile.array.name}.flat`", self.leaders, self.span)
        cells = (cells[:, :, None] * lanes + np.arange(lanes)).reshape(len(cells), -1)
        if storage.starts is not None:
            cells += self.leaders.pick(storage.starts)[:, None]
        if storage.pages:
            cells = storage.pages.packed(cells, self.span)
        return Region(storage, cells, inside.repeat(lanes, axis=1))

    def read(self, region: Region, seed: int) -> Array:
        """Zero where the region has no cell."""
        self._touch(region, Use.READ, seed)
        values = np.zeros(region.cells.shape, region.storage.data.dtype)
        values[region.inside] = region.storage.data[region.cells[region.inside]]
        return values

    def write(self, region: Region, values: Array, seed: int) -> None:
        self._touch(region, Use.WRITE, seed)
        region.storage.data[region.cells[region.inside]] = values[region.inside]

    def deal(self, count: int, seed: int) -> tuple[Array, Array]:
        """Shares out a team's items at random, since no target promises which unit has which.

        Gives a row of items for each unit, and whether each is its own: one with fewer than others repeats theirs.
        """
        sizes = np.diff(self._starts, append=self.units.size)[self.team]
        turns = self._rank[:, None] + sizes[:, None] * np.arange(-(-count // sizes.min()))
        return np.random.default_rng(seed).permutation(count)[turns % count], turns < count

    def _touch(self, region: Region, use: Use, seed: int) -> None:
        dealt, is_own = self.deal(region.cells.shape[1], seed)
        cells = region.cells[self.team[:, None], dealt]
        inside = region.inside[self.team[:, None], dealt] & is_own
        # A unit with fewer cells than the others touches one of its own again, which changes nothing.
        cells = np.where(inside, cells, np.take_along_axis(cells, inside.argmax(axis=1)[:, None], axis=1))
        if (busy := inside.any(axis=1)).any():
            self.machine.memory.touch(Location(region.storage, cells[busy], self.span), use, self.units.split(busy)[0])
