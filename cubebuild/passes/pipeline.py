"""Every pass between the front end and the printer, in order, and the loop that runs them.

docs/architecture.md says what holds after each phase.
"""

import os
from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from itertools import count, groupby
from typing import NamedTuple

from cubebuild.ir import walk
from cubebuild.ir.nodes import Apply, Block, Load
from cubebuild.ir.program import Kernel, Program
from cubebuild.ir.rewrite import in_each_body
from cubebuild.ir.structs import leaf_variables
from cubebuild.passes.analysis.preconditions import preconditions
from cubebuild.passes.analysis.ranges import RangeRewriter, Ranges
from cubebuild.passes.context import Context
from cubebuild.passes.legalise.atomics import LowerFloatAtomics
from cubebuild.passes.legalise.bitcasts import LowerBitcasts
from cubebuild.passes.legalise.bool_vectors import BoolsAsMasks
from cubebuild.passes.legalise.constants import HideConstants
from cubebuild.passes.legalise.legality import check_types
from cubebuild.passes.legalise.narrow_floats import EncodeNarrowFloats
from cubebuild.passes.legalise.opaque_masks import OpaqueMasks
from cubebuild.passes.legalise.packed_halves import promotion
from cubebuild.passes.legalise.polyfill import Polyfill
from cubebuild.passes.legalise.split_vectors import SplitVectors
from cubebuild.passes.legalise.storage import ChooseStorage
from cubebuild.passes.legalise.structs import declare_structs
from cubebuild.passes.legalise.subword import PackSubwords
from cubebuild.passes.legalise.tables import TablesAsBits
from cubebuild.passes.lower.bounds import CheckBounds
from cubebuild.passes.lower.builtins import lower_builtins
from cubebuild.passes.lower.complexes import lower_complexes
from cubebuild.passes.lower.fragments import LowerFragments
from cubebuild.passes.lower.hints import DropHints
from cubebuild.passes.lower.loop_bounds import HoistBounds
from cubebuild.passes.lower.loops import LowerLoops
from cubebuild.passes.lower.natives import SelectNatives
from cubebuild.passes.lower.planes import LowerPlanes, with_plane_dim
from cubebuild.passes.lower.supports import answer_supports
from cubebuild.passes.lower.swizzles import SplitSwizzledLines
from cubebuild.passes.lower.tile_copies import LowerTileCopies
from cubebuild.passes.lower.triples import PadTriples
from cubebuild.passes.opt.byte_dots import NarrowByteDots
from cubebuild.passes.opt.cse import name_repeats
from cubebuild.passes.opt.dead_code import remove_dead_code
from cubebuild.passes.opt.dimensions import name_dimensions
from cubebuild.passes.opt.divisions import ReduceDivisions
from cubebuild.passes.opt.licm import HoistInvariants
from cubebuild.passes.opt.multipliers import divide_by_multipliers
from cubebuild.passes.opt.prefetch import with_prefetches
from cubebuild.passes.opt.propagate import coalesce, propagate, propagate_copies
from cubebuild.passes.opt.reuse_shared import fills_its_array, share_memory
from cubebuild.passes.opt.reuse_temporaries import pool_temporaries
from cubebuild.passes.opt.simplify import Simplify
from cubebuild.passes.opt.sroa import split_arrays
from cubebuild.passes.opt.stages import CutIntoStages
from cubebuild.passes.opt.unroll import unroll_short_loops
from cubebuild.passes.opt.versions import with_fast_version
from cubebuild.passes.registers.split import in_registers
from cubebuild.passes.rewriters import TargetRewriter
from cubebuild.passes.simt.converge import converge
from cubebuild.passes.simt.fences import with_fences
from cubebuild.passes.simt.region_barriers import with_regions, without_conditional_barriers
from cubebuild.passes.simt.uniform_loads import MarkUniformLoads
from cubebuild.passes.simt.unit_loops import UnitLoops
from cubebuild.passes.simt.unsynchronise import Unsynchronise
from cubebuild.passes.state import Geometry, State
from cubebuild.tables.target import Target, TargetFile

Transform = Callable[[Sequence[State]], Sequence[State]]  # a launch that needs nothing comes back as the same object
Hook = Callable[[str, State], None]  # takes a pass's name, and a launch that the pass has changed


class Pass(NamedTuple):
    name: str
    description: str
    run: Transform
    when: Callable[[TargetFile], object] | None = None  # asked of the target's table; None if it needs no target
    optimises: bool = False  # then --no-optimise leaves it out

    def applies_to(self, program: Program, target: Target | None) -> bool:
        is_for_target = self.when is None or (target is not None and bool(self.when(target.table)))
        return is_for_target and (program.optimise or not self.optimises)


def _always(_: TargetFile) -> bool:
    return True


def _unit_loops(table: TargetFile) -> bool:
    return table.abilities.unit_loops


def _regions(table: TargetFile) -> bool:
    return bool(table.operations.get("sync_region"))


def _each(change: Callable[[State], State]) -> Transform:
    return lambda states: [change(state) for state in states]


def _body(change: Callable[[State], Block]) -> Transform:
    return _each(lambda state: state.with_body(change(state)))


def _rewriter(make: Callable[[State], TargetRewriter]) -> Transform:
    def rewrite(state: State) -> State:
        if not (rewriter := make(state)).is_needed():
            return state
        return state.rewritten(rewriter.kernel(state.body), rewriter.variable, rewriter.adds)

    return _each(rewrite)


def _propagate(state: State) -> Block:
    def simplify(block: Block) -> Block:
        block = propagate(block, state.ids)
        split = split_arrays(block, state.ids)
        return block if split is block else propagate(split, state.ids)

    return in_each_body(state.body, simplify)


def _ranges_of(state: State) -> Ranges:
    return state.ranges or Ranges(state.body, preconditions(state.program, state.kernel.grid))


def _with_ranges(make: Callable[[State, Ranges], RangeRewriter]) -> Transform:
    """Such passes in a row share one range analysis."""

    def rewrite(state: State) -> State:
        ranges = _ranges_of(state)
        return state.with_body(make(state, ranges).block(state.body))._replace(ranges=ranges)

    return _each(rewrite)


def _bounds(state: State) -> State:
    program, ranges, index = state.program, _ranges_of(state), state.program.signature.index_type
    if not (program.checked and program.optimise):
        body = CheckBounds(state.ids, ranges, index, program.checked, state.safe_reads).block(state.body)
        return state.with_body(body)._replace(ranges=ranges)
    checker = HoistBounds(state.ids, ranges, index, state.safe_reads, state.hoists_checks)
    state = state.with_body(checker.block(state.body))._replace(has_checks_to_hoist=checker.has_found)
    return state._replace(ranges=None if checker.has_found and state.hoists_checks else ranges)


def _copies(state: State) -> Block:
    return in_each_body(state.body, lambda body: remove_dead_code(propagate_copies(body, state.ids)))


def _cse(state: State) -> Block:
    return in_each_body(state.body, lambda body: coalesce(name_repeats(body, state.ids), state.ids))


def _versions(state: State) -> State:
    return with_fast_version(state, lambda stricter: _run(_OPTIMISE[:-1], [stricter], _default_hook())[0])


_SPECIALISE = (
    Pass("supports", "Keeps the body for the target's answers to `supports`", _body(answer_supports), _always),
    Pass("natives", "Gives each function its native text or its portable body", _rewriter(SelectNatives), _always),
    Pass(
        "unroll",
        "Unrolls short loops over private arrays, or marks them for the target's compiler",
        _body(lambda s: unroll_short_loops(s.body, s.ids, by_hint=bool(s.context.table.syntax.get("unroll")))),
        _always,
        optimises=True,
    ),
    Pass("fragments", "Turns a matrix fragment into each unit's share of it", _rewriter(LowerFragments), _always),
    Pass("tile-copies", "Turns background copies into instructions or loops", _rewriter(LowerTileCopies), _always),
    Pass("swizzles", "Cuts the lines that would span a swizzled array's runs", _rewriter(SplitSwizzledLines), _always),
    Pass("plane-dim", "Makes `PLANE_DIM` a constant where only one width is possible", _each(with_plane_dim), _always),
)

# These never see the target, so one result serves every target for which the passes above gave the same body.
_OPTIMISE = (
    Pass("complexes", "Turns pairs and complex numbers into lines of their parts", _each(lower_complexes)),
    Pass(
        "dimensions",
        "Computes each long dimension once",
        _body(lambda s: name_dimensions(s.body, s.program.signature, s.ids)),
        optimises=True,
    ),
    Pass("propagate", "Propagates constants and copies, and splits small arrays", _body(_propagate), optimises=True),
    Pass("simplify", "Drops known conditions and needless arithmetic", _with_ranges(lambda s, r: Simplify(s.ids, r))),
    Pass("bounds", "Flattens each access to one offset, and guards those that it cannot prove", _each(_bounds)),
    Pass("divisions", "Drops needless sign corrections", _with_ranges(lambda s, r: ReduceDivisions(s.ids, r))),
    Pass("loops", "Turns each `range` into a loop with a header", _with_ranges(lambda s, r: LowerLoops(s.ids, r))),
    Pass("licm", "Moves invariants out of loops", _with_ranges(lambda s, r: HoistInvariants(s.ids, r)), optimises=True),
    Pass("copies", "Drops copies of mutable locals, and what nothing reads", _body(_copies), optimises=True),
    Pass("cse", "Computes each repeated expression once", _body(_cse), optimises=True),
    Pass(
        "reuse-shared",
        "Lets shared arrays take turns in one allocation",
        _body(lambda s: share_memory(s.body, partial(fills_its_array, s.program, s.kernel, s.body))),
        optimises=True,
    ),
    Pass("versions", "Adds a version of the body for the sizes in `when`", _each(_versions), optimises=True),
)

_LOWER = (
    Pass("hints", "Drops the hints about memory that the target cannot spell", _rewriter(DropHints), _always),
    Pass("planes", "Builds plane operations from those that the target has", _rewriter(LowerPlanes), _always),
    Pass("triples", "Holds lines of three lanes as four, and as scalars in arrays", _rewriter(PadTriples), _always),
    Pass("builtins", "Builds builtins from the target's own, and folds large grids", _each(lower_builtins), _always),
    Pass(
        "multipliers",
        "Divides by a size with a multiplier that the host works out",
        _each(divide_by_multipliers),
        lambda table: table.device == "gpu" and table.operations.get("mul_hi"),
        optimises=True,
    ),
    Pass(
        "byte-dots",
        "Takes a cheaper `dot4` where bytes are known to be below 128",
        _rewriter(NarrowByteDots),
        lambda table: table.operations.get("dot4"),
        optimises=True,
    ),
    Pass(
        "converge",
        "Brings every unit of a cube to every barrier",
        _body(converge),
        lambda table: _unit_loops(table) or _regions(table) or table.abilities.uniform_barriers,
    ),
    Pass("unit-loops", "Turns a cube's units into loops, split at the barriers", _rewriter(UnitLoops), _unit_loops),
    Pass("unsynchronise", "Drops barriers, and atomics on shared memory", _rewriter(Unsynchronise), _unit_loops),
    Pass(
        "prefetch",
        "Asks for memory ahead of a loop that streams through a tensor",
        _body(lambda s: with_prefetches(s.body) if s.is_for_a_core else s.body),
        lambda table: table.syntax.get("prefetch"),
        optimises=True,
    ),
    Pass("predicate", "Takes barriers out of branches", _body(without_conditional_barriers), _regions),
)

_LEGALISE = (
    Pass("check-types", "Refuses a type that the target cannot hold", _each(check_types), _always),
    Pass("bitcasts", "Turns bitcasts that change the lanes into shifts", _rewriter(LowerBitcasts), _always),
    Pass("narrow-floats", "Holds storage-only floats as their codes", _rewriter(EncodeNarrowFloats), _always),
    Pass("tables", "Holds a table with an infinity or a NaN as bits", _rewriter(TablesAsBits), _always),
    Pass("storage", "Chooses lines or scalars as each array's items", _rewriter(ChooseStorage), _always),
    Pass("atomics", "Turns float atomics that the target lacks into loops", _rewriter(LowerFloatAtomics), _always),
    Pass("split-vectors", "Splits lines that are wider than the target's vectors", _rewriter(SplitVectors), _always),
    Pass("promote", "Computes narrow types in 32 bits", _rewriter(promotion), _always),
    Pass("structs", "Chooses the members of the structs that the target declares", _each(declare_structs), _always),
    Pass("subword", "Packs items that the target cannot address into words", _rewriter(PackSubwords), _always),
    Pass("polyfill", "Replaces each operation that the target lacks", _rewriter(Polyfill), _always),
    Pass(
        "constants",
        "Folds or hides the constants that a compiler would refuse",
        _rewriter(HideConstants),
        lambda table: table.abilities.checks_constants,
    ),
    Pass(
        "uniform-loads",
        "Marks as uniform the reads on which a barrier depends",
        _rewriter(MarkUniformLoads),
        lambda table: table.abilities.uniform_barriers and table.operations.get("uniform_load"),
    ),
)

_FINISH = (
    Pass("dead-code", "Drops what nothing reads", _body(lambda s: remove_dead_code(s.body))),
    Pass(
        "stages",
        "Cuts a loop with a long chain of dependent operations into several",
        _rewriter(CutIntoStages),
        lambda table: table.abilities.longest_chain,
        optimises=True,
    ),
    Pass("reuse-temporaries", "Reuses dead temporaries", _body(lambda s: pool_temporaries(s.body)), optimises=True),
    Pass("region-barriers", "Puts barriers round the test of each loop that holds one", _body(with_regions), _regions),
    Pass("bool-vectors", "Turns lines of bool into masks", _rewriter(BoolsAsMasks), lambda table: table.lines.masks),
    Pass(
        "opaque-masks",
        "Keeps a compiler from packing a mask into bits across a barrier",
        _rewriter(OpaqueMasks),
        lambda table: table.operations.get("whole_mask"),
    ),
    Pass("fences", "Tells each barrier which tensors it must order", _body(lambda s: with_fences(s.body)), _always),
    Pass(
        "registers",
        "Computes wide lines one register at a time",
        in_registers,
        lambda table: table.lines.registers.least_bytes is not None,
    ),
)

PHASES = {"specialise": _SPECIALISE, "optimise": _OPTIMISE, "lower": _LOWER, "legalise": _LEGALISE, "finish": _FINISH}
PASSES = tuple(each for phase in PHASES.values() for each in phase)


def run_passes(
    program: Program, target: Target | None, passes: Sequence[Pass] = PASSES, hook: Hook | None = None
) -> Sequence[State]:
    """Each launch, after those of `passes` that apply. The hook first sees each as the front end made it."""
    program, hook = program.flattened(), hook or _default_hook()
    context = Context(program, target) if target else None
    states: Sequence[State] = [_start(program, kernel, context) for kernel in program.kernels]
    if hook:
        for state in states:
            hook("the front end", state)
    for are_shared, group in groupby((p for p in passes if p.applies_to(program, target)), _OPTIMISE.__contains__):
        due = tuple(group)
        states = [_shared(due, state, hook) for state in states] if are_shared else _run(due, states, hook)
    return states


def check(author: str, state: State) -> None:
    """The hook that validates."""
    from cubebuild.ir.validate import validate

    validate(state.body, author, state.extensions)


def _default_hook() -> Hook | None:
    return check if os.environ.get("CUBEBUILD_VALIDATE") else None


def _start(program: Program, kernel: Kernel, context: Context | None) -> State:
    tensors = tuple(each for parameter in program.signature.buffers for each in leaf_variables(parameter.variable))
    ids = context.ids if context else count(-1, -1)
    return State(program, kernel, tensors, Geometry(kernel.grid.cube_dim, None, {}), ids, context)


def _run(passes: Sequence[Pass], states: Sequence[State], hook: Hook | None) -> Sequence[State]:
    for each in passes:
        before, states = states, each.run(states)
        for old, new in zip(before, states, strict=True):
            if hook and new is not old:
                hook(each.name, new)
    return states


def _shared(passes: tuple[Pass, ...], state: State, hook: Hook | None) -> State:
    """Runs passes that need no target, or takes their result from an earlier target."""
    abilities = state.target.table.abilities if state.target and state.program.checked else None
    safe_reads, hoists = bool(abilities and abilities.safe_reads), bool(abilities and abilities.hoists_checks)
    if safe_reads or hoists:  # if it would make no difference, this target can share the result of the others
        whole = tuple(each for each in _OPTIMISE if each.applies_to(state.program, None))
        usual = _cached(whole, state.program, state.kernel, False, False, _default_hook())
        safe_reads, hoists = safe_reads and _guards_a_read(usual.body), hoists and usual.has_checks_to_hoist
    result = _cached(passes, state.program, state.kernel, safe_reads, hoists, hook)
    return state._replace(kernel=result.kernel, tensors=result.tensors)


@lru_cache(maxsize=256)
def _cached(
    passes: tuple[Pass, ...], program: Program, kernel: Kernel, safe_reads: bool, hoists: bool, hook: Hook | None
) -> State:
    start = _start(program, kernel, None)._replace(safe_reads=safe_reads, hoists_checks=hoists, unoptimised=kernel)
    return _run(passes, [start], hook)[0]


def _guards_a_read(body: Block) -> bool:
    choices = (each for each in walk.expressions(body) if isinstance(each, Apply) and each.op == "if")
    return any(isinstance(part, Load) for choice in choices for part in walk.subexpressions(choice.args[1]))
