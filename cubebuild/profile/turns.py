"""Which run of each launch is profiled: the first that has any cubes."""

import math
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from cubebuild.arrays import Array
from cubebuild.ir.order import Turn, turns
from cubebuild.ir.program import Program
from cubebuild.profile.data import Data
from cubebuild.runtime.errors import DeviceLimit
from cubebuild.simulator.faults import Fault
from cubebuild.simulator.launch import simulate
from cubebuild.spec.binding import cubes_of, shape_of


class Chosen(NamedTuple):
    turn: Turn
    cubes: tuple[int, ...]
    arrays: dict[str, Array]  # by the names that they have then


class _AllSeen(Exception):
    pass


def first_turns(program: Program, data: Data, plane_dim: int) -> dict[int, Chosen]:
    """By position. A launch that never has a turn is left out."""
    signature, chosen = program.signature, dict[int, Chosen]()
    names, is_simulated = [each.name for each in signature.buffers], has_indirect_grids(program)

    def see(turn: Turn, cubes: tuple[int, ...]) -> None:
        if turn.launch not in chosen or (0 in chosen[turn.launch].cubes and 0 not in cubes):
            bound = {name: data.arrays[names[slot]] for name, slot in zip(names, turn.slots, strict=True)}
            chosen[turn.launch] = Chosen(
                turn, cubes, {n: a.copy() for n, a in bound.items()} if is_simulated else bound
            )
        if all(at in chosen and 0 not in chosen[at].cubes for at, each in enumerate(program.kernels) if not each.chore):
            raise _AllSeen

    with suppress(_AllSeen):
        if is_simulated:
            _simulate(program, data, plane_dim, see)
        else:
            for turn in turns(program.steps, names, data.values):
                known = {**data.values, **turn.trips, "PLANE_DIM": plane_dim}
                see(turn, cubes_of(program.kernels[turn.launch], signature.index_type, known))
    return dict(sorted(chosen.items()))


def has_indirect_grids(program: Program) -> bool:
    return any(kernel.grid.indirect for kernel in program.kernels)


def _simulate(program: Program, data: Data, plane_dim: int, see: Callable[[Turn, tuple[int, ...]], None]) -> None:
    """Only running the earlier launches in full can tell such a grid."""
    if not all(kernel.has_body for kernel in program.kernels):
        raise DeviceLimit("a grid that reads a tensor is profiled only where every launch has a body")
    shapes = {each.name: shape_of(each, data.values) for each in program.signature.buffers}
    tensors = {name: data.arrays[name][: math.prod(shape)].reshape(shape) for name, shape in shapes.items()}
    try:
        simulate(program, tensors, data.values, plane_dim=plane_dim, on_print=lambda _: None, on_launch=see)
    except Fault as fault:
        raise DeviceLimit(f"the launches that settle its grids fail on this data: {fault.diagnostic.message}") from None
