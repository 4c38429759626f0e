"""Profiles what a call would run on one architecture, for each variant and size."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from cubebuild.arrays import from_constants
from cubebuild.bench import workload as workloads
from cubebuild.codegen.artifact import Artifact, Entry
from cubebuild.codegen.generate import generate
from cubebuild.ir import walk
from cubebuild.ir.nodes import Block, Declare
from cubebuild.ir.variables import Role
from cubebuild.passes.pipeline import PHASES, run_passes
from cubebuild.profile.data import data_for
from cubebuild.profile.dependence import data_dependent
from cubebuild.profile.own_files import own_resources, trace_own
from cubebuild.profile.resources import Resources, compiled_resources
from cubebuild.profile.results import LaunchProfile, NotProfiled, Profile
from cubebuild.profile.traced_memory import users_line
from cubebuild.profile.tracer import trace
from cubebuild.profile.turns import first_turns, has_indirect_grids
from cubebuild.project.compile import Built, CompiledKernel
from cubebuild.project.paths import Pins
from cubebuild.runtime.base import DeviceInfo
from cubebuild.runtime.errors import DeviceLimit, Unavailable
from cubebuild.runtime.own.params import cube_dim_for
from cubebuild.simulator.launch import scalars_of
from cubebuild.simulator.memory import Allocation
from cubebuild.simulator.topology import LaunchShape
from cubebuild.spec.binding import ShapeError, UnmetRequirement, shape_of
from cubebuild.spec.model import STRATEGY, KernelSpec
from cubebuild.support.diagnostics import Span, UnsupportedError
from cubebuild.symbolic.formula import Number
from cubebuild.tables.target import Target

# The simulator needs portable bodies, not native text, and gains nothing from unrolling.
_PASSES = [each for each in PHASES["specialise"] if each.name not in ("natives", "unroll")]
_A_GPU = DeviceInfo("", "", "", is_gpu=True, evidence="compiled")


def profiles(
    kernel: CompiledKernel, target: Target, sizes: workloads.SizeLists, pins: Pins, every_strategy: bool
) -> Iterator[Profile | NotProfiled]:
    spec, asked = kernel.spec, [*pins, *[STRATEGY] * every_strategy]
    for strategies in kernel.by_variant(target.name):
        for given in workloads.combinations(sizes, strategies[0].program.signature):
            try:
                yield from _at_these_sizes(spec, strategies, target, given, asked)
            except (ShapeError, UnmetRequirement) as reason:
                yield NotProfiled(workloads.title(spec, strategies[0].variant), str(reason))


def _at_these_sizes(
    spec: KernelSpec, strategies: Sequence[Built], target: Target, given: Mapping[str, int], asked: Sequence[str]
) -> Iterator[Profile | NotProfiled]:
    """A call takes one candidate. Each value that is asked for by name is profiled, though."""
    sizes, done = workloads.choose_sizes(spec, strategies, given), set[object]()
    for chosen in workloads.defaults_first(strategies, target, _A_GPU, sizes):
        if (kind := tuple(map(chosen.variant.pins.get, asked))) in done:
            continue
        what = f"{workloads.title(spec, chosen.variant)} {workloads.choice_label(spec, chosen.variant)}".strip()
        try:
            yield _profile(spec, chosen, target, sizes, is_default=not done)
            done.add(kind)
        except UnsupportedError as reason:
            yield NotProfiled(what, reason.diagnostics[0].message)
        except (DeviceLimit, Unavailable) as reason:
            yield NotProfiled(what, str(reason))


def _profile(spec: KernelSpec, chosen: Built, target: Target, sizes: Mapping[str, Number], is_default: bool) -> Profile:
    program, hardware = chosen.program.on(target.name), target.table.hardware
    signature, width = program.signature, {"PLANE_DIM": hardware.plane_dim}
    if reason := workloads.refusal(program, {**sizes, **width}):
        raise DeviceLimit(reason)
    artifact = generate(program, target)
    bodies = program._replace(kernels=tuple(each for each in program.kernels if not each.sources))
    lowered = {state.kernel.name: state.kernel for state in run_passes(bodies, target, _PASSES)}
    in_full = bool(artifact.own_sources) or any(data_dependent(each.body) for each in lowered.values())
    data = data_for(spec, chosen, sizes, in_full or has_indirect_grids(program))
    launches, scalars, compiler = [], scalars_of(signature, data.values), ""
    runs = Counter(turn.launch for turn in artifact.turns(data.values))
    for position, (turn, cubes, arrays) in first_turns(program, data, hardware.plane_dim).items():
        kernel, entry, values = program.kernels[position], artifact.entries[position], data.values | dict(turn.trips)
        if kernel.chore == "grid":  # one unit, which no author can improve
            continue
        kernel = lowered.get(kernel.name, kernel)
        tensors = {
            each.name: Allocation(each.variable, (), arrays[each.name], unwritten=False) for each in signature.buffers
        }
        scalars |= {name: from_constants([trip], signature.index_type) for name, trip in turn.trips.items()}
        if entry.own:
            counts = trace_own(artifact._replace(entries=(entry,), order=()), target, arrays, values)
            grid = kernel.grid._replace(cube_dim=cube_dim_for(entry.own, entry.cube_dim, values))
            kernel = kernel._replace(grid=grid)
        else:
            shape = LaunchShape(kernel.grid.cube_dim, cubes, hardware.plane_dim, signature.index_type)
            counts = trace(kernel, shape, tensors, scalars, hardware)
        compiler, resources = _resources(artifact, entry, target, values)
        largest = _largest_array(kernel.body)
        launches.append(LaunchProfile(kernel.name, kernel.grid, cubes, counts, resources, largest, runs[position]))
    held = {each.name: math.prod(shape_of(each, data.values)) * each.type.element.size for each in signature.buffers}
    return Profile(spec, chosen.variant, is_default, target, sizes, held, tuple(launches), compiler)


def _resources(
    artifact: Artifact, entry: Entry, target: Target, values: Mapping[str, Number]
) -> tuple[str, Resources | None]:
    """With the compiler that gave them, or else why none did."""
    try:
        if entry.own:
            compiler, found = own_resources(target.runner, entry.own)
        else:
            compiler, by_entry = compiled_resources(target.runner, artifact.source, target.architecture)
            found = by_entry.get(entry.name)
    except Unavailable as absence:
        return str(absence), None
    formulas = entry.own.shared_bytes if entry.own else ()
    dynamic = entry.dynamic_shared_bytes + sum(int(each.evaluate(values)) for each in formulas)
    return compiler, found and found._replace(shared_bytes=found.shared_bytes + dynamic)


def _largest_array(body: Block) -> Span | None:
    declared = [each for each in walk.statements(body) if isinstance(each, Declare)]
    arrays = [each for each in declared if each.variable.role is Role.PRIVATE]
    largest = max(arrays, key=lambda each: each.variable.length * each.variable.type.size, default=None)
    return users_line(largest.span) if largest else None
