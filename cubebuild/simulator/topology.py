"""Where the units of a launch are: batches of cubes, the builtins, and how a unit is named in a message."""

import math
from collections.abc import Iterator, Sequence
from functools import cache, cached_property
from typing import Any, NamedTuple

import numpy as np

from cubebuild.arrays import Array, dtype_of
from cubebuild.ir.types import Element
from cubebuild.simulator.units import Units
from cubebuild.support.phrases import position_in
from cubebuild.symbolic.formula import Formula
from cubebuild.tables import BUILTINS

_formula = cache(Formula)  # so that each is parsed once


class LaunchShape(NamedTuple):
    """The shape of one launch. Both triples have x first."""

    cube_dim: tuple[int, ...]
    cube_count: tuple[int, ...]
    plane_dim: int
    index_element: Element
    chosen: tuple[int, ...] | None = None  # if only these cubes run; batches and epochs then number them from 0

    @property
    def cubes(self) -> int:
        """How many run."""
        return math.prod(self.cube_count) if self.chosen is None else len(self.chosen)

    def batches(self, cubes_at_once: int) -> "Iterator[Batch]":
        for first in range(0, self.cubes, cubes_at_once):
            yield Batch(self, first, min(cubes_at_once, self.cubes - first))

    def name_cube(self, cube: int) -> str:
        return f"cube {position_in(self.chosen[cube] if self.chosen else cube, self.cube_count)}"

    def name_unit(self, cube: int, unit: int) -> str:
        return f"unit {position_in(unit, self.cube_dim)} of {self.name_cube(cube)}"


class Batch:
    """Consecutive cubes that run together. Its arrays are values of `everyone`."""

    def __init__(self, topology: LaunchShape, first_cube: int, cubes: int) -> None:
        self.topology = topology
        self.first_cube = first_cube
        self.cubes = cubes
        self.cube_size = math.prod(topology.cube_dim)
        self._builtins: dict[str, Array] = {}

    @cached_property
    def positions(self) -> Array:
        """Of its cubes, in the grid."""
        numbers = np.arange(self.first_cube, self.first_cube + self.cubes)
        return np.array(self.topology.chosen)[numbers] if self.topology.chosen else numbers

    @cached_property
    def everyone(self) -> Units:
        return Units(np.arange(self.cubes * self.cube_size))

    @cached_property
    def cube(self) -> Array:
        """Each unit's cube, counted from the first of the batch."""
        return self._per_cube(np.arange(self.cubes))

    @cached_property
    def unit(self) -> Array:
        return self._per_unit(np.arange(self.cube_size))

    def builtin(self, name: str) -> Array:
        if name not in self._builtins:
            formula = BUILTINS[name].formula
            values = self._evaluate(_formula(formula)) if formula else self._measure(name)
            self._builtins[name] = values.astype(dtype_of(self.topology.index_element), copy=False)
        return self._builtins[name]

    def name_unit(self, position: int) -> str:
        cube, unit = divmod(int(position), self.cube_size)
        return self.topology.name_unit(self.first_cube + cube, unit)

    def split_first_cube(self, units: Units) -> tuple[Units, Units]:
        cubes = units.pick(self.cube)
        return units.split(cubes == cubes[0])

    def _evaluate(self, formula: Formula) -> Array:
        arrays: dict[str, Any] = {name: self.builtin(name) for name in formula.names}
        return np.asarray(formula.evaluate(arrays))

    def _measure(self, name: str) -> Array:
        """A builtin that has no formula."""
        topology = self.topology
        if name == "PLANE_DIM":
            return np.array([topology.plane_dim])
        axis = "XYZ".index(name[-1])
        if name.startswith("CUBE_POS"):
            return self._per_cube(_coordinate(self.positions, topology.cube_count, axis))
        if name.startswith("UNIT_POS"):
            return self._per_unit(_coordinate(np.arange(self.cube_size), topology.cube_dim, axis))
        return np.array([{"CUBE_DIM": topology.cube_dim, "CUBE_COUNT": topology.cube_count}[name[:-2]][axis]])

    def _per_cube(self, values: Array) -> Array:
        return values.repeat(self.cube_size) if len(values) > 1 else values

    def _per_unit(self, values: Array) -> Array:
        return np.tile(values, self.cubes) if len(values) > 1 else values


def _coordinate(positions: Array, extents: Sequence[int], axis: int) -> Array:
    if extents[axis] == 1:
        return np.zeros(1, np.intp)
    return np.asarray(positions // math.prod(extents[:axis]) % extents[axis])
