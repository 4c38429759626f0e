"""A watchpoint on one element of an output. A run without one pays nothing for it."""

from collections.abc import Container, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from cubebuild.arrays import Array
from cubebuild.ir.effects import Atomic
from cubebuild.ir.variables import Kind
from cubebuild.simulator.memory import Allocation, LaunchMemory, Location
from cubebuild.simulator.races import Use
from cubebuild.simulator.topology import LaunchShape
from cubebuild.simulator.units import Units
from cubebuild.support.diagnostics import Span


class Writer(NamedTuple):
    span: Span
    who: str  # "unit 3 of cube 1"
    launch: str  # empty if it is the only one
    is_atomic: bool


@dataclass
class Watch:
    tensor: str  # or one of its fields, as in `p.mass`
    index: tuple[int, ...]
    writes: int = 0
    last: Writer | None = None


class WatchedMemory(LaunchMemory):
    def __init__(
        self,
        tensors: Mapping[str, Allocation],
        topology: LaunchShape,
        unread: Container[Kind] | None,
        watch: Watch,
        watched: Allocation,
        cell: int,
        launch: str,
    ) -> None:
        super().__init__(tensors, topology, unread)
        self._watch, self._watched, self._cell, self._launch = watch, watched, cell, launch
        self._is_storing = False

    def store(self, place: Location, units: Units, values: Array) -> None:
        self._is_storing = True
        super().store(place, units, values)
        self._is_storing = False

    def touch(self, place: Location, use: Use, units: Units) -> None:
        super().touch(place, use, units)
        if use is Use.WRITE:
            self._note(place, units, slice(None), is_atomic=False)

    def atomic(
        self, effect: Atomic, place: Location, operands: list[Array], units: Units, queue: Array | slice
    ) -> Array | None:
        found = super().atomic(effect, place, operands, units, queue)
        if effect.writes:
            self._note(place, units, queue, is_atomic=True)
        return found

    def _note(self, place: Location, units: Units, order: Array | slice, is_atomic: bool) -> None:
        if place.storage.data is not self._watched.data:
            return
        hits = (units.each(place.cells) == self._cell).reshape(units.size, -1).any(axis=1)
        if len(writers := units.index[order][hits[order]]):
            who = self._batch.name_unit(writers[-1])
            if not (is_atomic or self._is_storing):  # no target promises which unit moves which element of a tile
                cube = self._batch.first_cube + int(writers[-1]) // self._batch.cube_size
                who = f"units of {self._topology.name_cube(cube)} together"
            self._watch.writes += len(writers)
            self._watch.last = Writer(place.span, who, self._launch, is_atomic)


def cell_at(index: tuple[int, ...], shape: tuple[int, ...], placement: list[int]) -> int:
    """An element's position in its tensor's storage."""
    if not placement:
        return int(np.ravel_multi_index(index, shape)) if index else 0
    _, offset, *strides = placement
    return offset + sum(position * stride for position, stride in zip(index, strides, strict=True))
