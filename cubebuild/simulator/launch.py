"""Runs a whole program: each launch in turn, a batch of cubes at a time."""

import math
from collections.abc import Callable, Container, Hashable, Mapping
from copy import copy

import numpy as np

from cubebuild.arrays import Array, dtype_of, from_constants
from cubebuild.ir import constants, walk
from cubebuild.ir.order import Turn, turns
from cubebuild.ir.program import Kernel, Parameter, Program, Signature
from cubebuild.ir.scalars import owner_of
from cubebuild.ir.structs import place_in
from cubebuild.ir.variables import Role, Variable
from cubebuild.simulator.arithmetic import Arithmetic
from cubebuild.simulator.atomics import unread_locals
from cubebuild.simulator.coverage import Coverage
from cubebuild.simulator.excerpt import Excerpt
from cubebuild.simulator.faults import FaultKind, Unwritten, fault
from cubebuild.simulator.features import body_with
from cubebuild.simulator.loops import STEP_LIMIT
from cubebuild.simulator.machine import BatchMachine
from cubebuild.simulator.memory import Allocation, LaunchMemory
from cubebuild.simulator.races import MOST_UNITS
from cubebuild.simulator.scheduling.executor import run_batch
from cubebuild.simulator.scheduling.schedulers import Scheduler
from cubebuild.simulator.topology import Batch, LaunchShape
from cubebuild.simulator.watch import Watch, WatchedMemory, cell_at
from cubebuild.spec.binding import cubes_of, shape_of
from cubebuild.strides import storage_of, view_in
from cubebuild.support.diagnostics import CubebuildError, Diagnostic, Span
from cubebuild.symbolic.formula import Number

PLANE_WIDTHS = (1, 8, 32, 64)

_BATCH_UNITS = 1 << 15  # enough to hide Python's overhead, few enough for the values to stay in the cache
_BATCH_CELLS = 1 << 22  # of shared and private arrays
_MOST_CELLS = 1 << 26  # the same, for a single cube


def simulate(
    program: Program,
    tensors: Mapping[str, Array],
    values: Mapping[str, Number],
    *,
    plane_dim: int = 32,
    features: Container[str] = (),
    scheduler: Scheduler | None = None,
    on_print: Callable[[str], None] = print,
    step_limit: int = STEP_LIMIT,
    coverage: Coverage | None = None,
    watch: Watch | None = None,
    excerpt: Excerpt | None = None,
    on_launch: Callable[[Turn, tuple[int, ...]], None] = lambda turn, cubes: None,
    arithmetic: Callable[[Batch], Arithmetic] = Arithmetic,
) -> None:
    """Runs a program as the front end built it, before any pass, and writes its outputs in place.

    `values` has every size and scalar, and `features` what `supports` affirms. Raises `Fault` at the first fault.
    `tensors` may have an array for a temporary too. `on_launch` hears of each launch and its cubes before it runs.
    """
    program = program.with_assertions()
    signature, coverage, excerpt = program.signature, coverage or Coverage(), excerpt or Excerpt()
    if plane_dim not in (1 << power for power in range(8)):
        raise CubebuildError(f"the plane width must be a power of two up to 128, not {plane_dim}")
    memory_of, values = dict(tensors), dict(values)
    for parameter in (each for each in signature.tensors if each.placement):
        spanned = storage_of(tensors[parameter.name], alignment=1)
        assert spanned is not None
        memory_of[parameter.name] = spanned[0]
        values |= zip(parameter.placement, spanned[1], strict=True)
    scalars = scalars_of(signature, values)
    for temporary in (each for each in signature.temporaries if each.name not in tensors):
        memory_of[temporary.name] = np.zeros(shape_of(temporary, values), dtype_of(temporary.type.element))
    storages = {p.name: _storage(p, memory_of[p.name]) for p in signature.buffers}
    excerpt.prepare(storages)
    if watch:
        watched, cell = _watched(watch, signature, storages, values)

    bodies = [body_with(kernel.body, features, plane_dim) for kernel in program.kernels]
    with np.errstate(all="ignore"):
        for turn in turns(program.steps, list(storages), values):
            kernel, body = program.kernels[turn.launch], bodies[turn.launch]
            bound = bound_for(turn, signature, storages)
            scalars |= {name: from_constants([n], signature.index_type) for name, n in turn.trips.items()}
            known = {**values, **turn.trips, **stored_grid(kernel, bound), "PLANE_DIM": plane_dim}
            cubes = cubes_of(kernel, signature.index_type, known)
            on_launch(turn, cubes)
            topology = LaunchShape(kernel.grid.cube_dim, cubes, plane_dim, signature.index_type)
            chosen, fixed = (scheduler or Scheduler()).of_launch(kernel.name), dict[Hashable, Array]()
            topology = excerpt.launch(kernel, body, topology, bound)
            _check_units(kernel, topology)
            parts = bound, topology, unread_locals(body) if chosen.delays_writes else None
            if watch:
                memory: LaunchMemory = WatchedMemory(*parts, watch, watched, cell, kernel.name)
            else:
                memory = LaunchMemory(*parts)
            if walk.has_fence(body):
                memory.expect_fences()
            for batch in chosen.batches(topology.batches(_cubes_at_once(kernel))):
                memory.begin(batch)
                loops = excerpt.loops(batch, step_limit)
                machine = BatchMachine(
                    batch, chosen, memory, arithmetic(batch), loops, scalars, on_print, coverage, fixed, {}
                )
                run_batch(machine, body)
            memory.drain()

    for parameter in signature.buffers:
        if parameter.is_output and excerpt.is_whole:
            storages[parameter.name].gather()
    for parameter in signature.tensors:
        storages[parameter.name].variable = parameter.variable  # the last swaps have given it back its own name
        if parameter.is_output and excerpt.is_whole:
            _deliver(parameter, storages[parameter.name], tensors[parameter.name], values)


def _watched(
    watch: Watch, signature: Signature, storages: Mapping[str, Allocation], values: Mapping[str, Number]
) -> tuple[Allocation, int]:
    tensor = next(each for each in signature.tensors if each.name == owner_of(watch.tensor))
    position = [field.name for field in tensor.fields].index(watch.tensor)
    shape, rank = shape_of(tensor.fields[position], values), len(tensor.shape)
    item = cell_at(watch.index[:rank], shape[:rank], [int(values[name]) for name in tensor.placement])
    cell = item * math.prod(shape[rank:]) + cell_at(watch.index[rank:], shape[rank:], [])
    return storages[tensor.name].leaves()[position], cell


def bound_for(turn: Turn, signature: Signature, storages: Mapping[str, Allocation]) -> dict[str, Allocation]:
    """The buffers by the names that they have in this turn. What is unwritten in one goes with it."""
    buffers, bound = signature.buffers, dict[str, Allocation]()
    for parameter, slot in zip(buffers, turn.slots, strict=True):
        storage = storages[buffers[slot].name]
        is_lent = parameter.is_output and not buffers[slot].is_output  # then it keeps its own name too
        bound[parameter.name] = storage = copy(storage) if is_lent else storage
        storage.variable = parameter.variable
    return bound


def stored_grid(kernel: Kernel, storages: Mapping[str, Allocation]) -> dict[str, int]:
    """The values of the formulas of an indirect grid."""
    counts = storages[kernel.grid.indirect.cubes].data if kernel.grid.indirect else ()
    return {f"CUBE_COUNT_{axis}": int(count) for axis, count in zip("XYZ", counts, strict=False)}


def scalars_of(signature: Signature, values: Mapping[str, Number]) -> dict[str, Array]:
    elements = dict.fromkeys(signature.sizes, signature.index_type) | signature.flattened().scalars
    return {name: from_constants([constants.convert(values[name], each)], each) for name, each in elements.items()}


def _storage(parameter: Parameter, tensor: Array) -> Allocation:
    shape = (*tensor.shape[:-1], *(length // parameter.type.lanes for length in tensor.shape[-1:]))
    return Allocation(parameter.variable, shape, tensor.ravel(), unwritten=not parameter.is_input)


def _deliver(parameter: Parameter, storage: Allocation, tensor: Array, values: Mapping[str, Number]) -> None:
    if not parameter.placement and not tensor.flags.c_contiguous:  # then the storage is a copy
        tensor[...] = storage.data.reshape(tensor.shape)
    for each in () if parameter.is_partial else storage.leaves():
        if (written := each.written) is None:
            continue
        own_axes = each.shape[len(storage.shape) :]
        if parameter.placement:
            items = view_in(np.arange(storage.items), tensor.shape, [int(values[name]) for name in parameter.placement])
            written = written.reshape(storage.items, *own_axes)[items]
        if not written.all():
            raise _unwritten(each.variable, written.reshape(tensor.shape + own_axes), parameter.span)


def _unwritten(tensor: Variable, written: Array, span: Span) -> Unwritten:
    first = place_in(tensor, np.unravel_index(written.argmin(), written.shape))
    missing, owner = written.size - np.count_nonzero(written), f"`{tensor.label}`'s" if tensor.kind.leaf else "its"
    others = f", as are {missing - 1:,} more of {owner} {written.size:,} elements" if missing > 1 else ""
    help = "some unit must write each element of an `out` tensor; one that is `inout` keeps the caller's values"
    problem = Unwritten(Diagnostic(f"`{first}` is left unwritten{others}", span, help))
    problem.tensor, problem.missing = tensor.label, ~written
    return problem


def _check_units(kernel: Kernel, topology: LaunchShape) -> None:
    if (units := topology.cubes * kernel.grid.units) > MOST_UNITS:
        message = f"this launch has {units:,} units, and the simulator's limit is {MOST_UNITS:,}"
        raise fault(message, kernel.grid.span, kind=FaultKind.LIMIT)


def _cubes_at_once(kernel: Kernel) -> int:
    units = kernel.grid.units
    bodies = (kernel.body, *(function.body for function in walk.functions(kernel.body)))
    arrays = (array for body in bodies for array in walk.variables(body, Role.SHARED, Role.PRIVATE, Role.MATRIX))
    cells = sum(array.length * array.line_size * (1 if array.is_in_memory else units) for array in arrays)
    if cells > _MOST_CELLS:
        message = f"the arrays of one cube hold {cells:,} elements, and the simulator's limit is {_MOST_CELLS:,}"
        raise fault(message, kernel.grid.span, kind=FaultKind.LIMIT)
    return max(1, min(_BATCH_UNITS // units, _BATCH_CELLS // max(cells, 1)))
