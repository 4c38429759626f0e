"""Copies in the background. The data moves at once, but the tile is out of reach until its barrier is waited for."""

import math
from typing import NamedTuple, assert_never

import numpy as np

from cubebuild.arrays import Array
from cubebuild.ir import effects
from cubebuild.ir.tiles import Tile
from cubebuild.ir.variables import Kind
from cubebuild.simulator.faults import FaultKind, fault
from cubebuild.simulator.memory import Allocation
from cubebuild.simulator.tiles import Teams
from cubebuild.simulator.units import first_true
from cubebuild.support.diagnostics import Note, Span

_NO_ARRIVAL = -1
_SEED = 1 << 16  # for assigning cells to units; a fragment's seed is its id, which is smaller


class _Transfer(NamedTuple):
    """One run of a statement, with a row for each cube that has not waited for it yet."""

    storage: Allocation
    cells: Array
    barriers: Kind
    which: Array  # counted over the barriers of all cubes
    span: Span


class AsyncCopies:
    def __init__(self) -> None:
        self._in_flight: list[_Transfer] = []
        self._arrivals: dict[Kind, Array] = {}  # for each barrier, the time at which its cube arrived

    def perform(self, effect: effects.CopyOp, teams: Teams) -> None:
        events = teams.machine.memory.events
        match effect:
            case effects.Arrive(barrier):
                arrivals, which = self._open(teams, barrier)
                arrivals[which] = events.now
            case effects.Wait(barrier):
                self._wait(teams, barrier)
            case effects.TileStore(target, tile, corner):
                events.barrier("cube", teams.units)
                values = teams.read(teams.region(tile, tile.shape), _SEED)
                teams.write(teams.region(target, tile.shape, corner), values, _SEED)
                events.barrier("cube", teams.units)
            case effects.CopyAsync(tile, source, barrier) | effects.TileLoad(tile, source, barrier):
                _, which = self._open(teams, barrier)
                region = teams.region(tile, tile.shape)
                teams.write(region, teams.read(teams.region(source, tile.shape, effect.args), _SEED), _SEED)
                self._in_flight.append(_Transfer(region.storage, region.cells, barrier.array.kind, which, effect.span))
                region.storage.reserve(region.cells, effect.span)
            case _:
                assert_never(effect)

    def finish(self) -> None:
        for copy in self._in_flight:
            message = f"the cube ends without waiting for this copy into `{copy.storage.variable.name}`"
            help = "it could land in the shared memory of a later cube; `arrive` and `wait`, or do not start it"
            raise fault(message, copy.span, help=help, kind=FaultKind.RACE)

    def _barriers(self, teams: Teams, barrier: Tile) -> tuple[Array, Array]:
        kind = barrier.array.kind
        count = math.prod(kind.shape)
        if kind not in self._arrivals:
            self._arrivals[kind] = np.full(teams.machine.batch.cubes * count, _NO_ARRIVAL)
        return self._arrivals[kind], teams.cubes * count + teams.start(barrier)

    def _open(self, teams: Teams, barrier: Tile) -> tuple[Array, Array]:
        arrivals, which = self._barriers(teams, barrier)
        if where := first_true(arrivals[which] != _NO_ARRIVAL):
            name = barrier.array.name
            raise fault(
                f"{teams.name(where[0])} has arrived at `{name}` already, and has not waited for that token",
                teams.span,
                Note("a barrier goes round: copies, then `arrive`, then `wait`"),
                help="to keep two sets of copies in flight, use two barriers",
                kind=FaultKind.DIVERGENCE,
            )
        return arrivals, which

    def _wait(self, teams: Teams, barrier: Tile) -> None:
        arrivals, which = self._barriers(teams, barrier)
        if where := first_true(arrivals[which] == _NO_ARRIVAL):
            message = f"{teams.name(where[0])} has waited for this token of `{barrier.array.name}` already"
            help = "each `arrive` gives a token for one `wait`"
            raise fault(message, teams.span, help=help, kind=FaultKind.DIVERGENCE)
        teams.machine.memory.events.barrier("cube", teams.units, arrivals[which][teams.team])
        arrivals[which] = _NO_ARRIVAL
        remaining = []
        for copy in self._in_flight:
            landed = np.isin(copy.which, which) & (copy.barriers == barrier.array.kind)
            copy.storage.reserve(copy.cells[landed], None)
            if not landed.all():
                remaining.append(copy._replace(cells=copy.cells[~landed], which=copy.which[~landed]))
        self._in_flight = remaining
