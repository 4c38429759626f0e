"""From a program to a standalone source file: lowers it, prints its parts, and hands them to the target's shell."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import accumulate, chain
from operator import itemgetter
from pathlib import Path
from typing import Any, NamedTuple

from cubebuild.codegen import text
from cubebuild.codegen.alignment import with_alignments
from cubebuild.codegen.artifact import Artifact, Entry, Layout, TensorMap
from cubebuild.codegen.expressions import is_overload
from cubebuild.codegen.header import header_lines
from cubebuild.codegen.layout import lay_out
from cubebuild.codegen.limits import beyond_limits, beyond_the_standard, private_bytes, shared_bytes
from cubebuild.codegen.line_directives import LineMarks
from cubebuild.codegen.names import Namer, words_in
from cubebuild.codegen.own import with_own_files
from cubebuild.codegen.shell import render
from cubebuild.codegen.statements import Printer
from cubebuild.ir import walk
from cubebuild.ir.alternatives import alternative
from cubebuild.ir.constants import constant
from cubebuild.ir.effects import Fence, Prefetch
from cubebuild.ir.extensions import RegisterType
from cubebuild.ir.nodes import Barrier, Block, Function, Print
from cubebuild.ir.order import trip_names
from cubebuild.ir.program import Kernel, Program
from cubebuild.ir.types import Type
from cubebuild.ir.variables import Role, Variable, named
from cubebuild.passes.context import Context
from cubebuild.passes.legalise.atomics import atomic_arrays
from cubebuild.passes.lower.supports import has_feature
from cubebuild.passes.pipeline import run_passes
from cubebuild.passes.state import Geometry, State
from cubebuild.symbolic.formula import Formula
from cubebuild.tables.target import SHELL, SyntaxKey, Target


class _Launch(NamedTuple):
    """A lowered kernel, and what it uses."""

    kernel: Kernel
    body: Block
    geometry: Geometry
    tensors: dict[int, Variable]  # by slot
    shared: list[Variable]
    maps: list[Variable]


def generate(program: Program, target: Target, root: Path | None = None) -> Artifact:
    """With a `root`, the source has line directives, whose paths start there."""
    if program.has_files_for(target.name) or not program.runs_on(target.name):
        return with_own_files(program, target, partial(generate, root=root))
    states = run_passes(program, target)
    context, abilities = states[0].context, target.table.abilities
    program = context.program
    launches = [_launch(*each) for each in zip(program.kernels, states, strict=True)]
    bodies = tuple(chain(*(launch.body for launch in launches)))
    functions = walk.functions(bodies)
    everything = (*bodies, *(statement for function in functions for statement in function.body))

    names = Namer(target)
    printer = Printer(context, names)
    printer.span = program.span
    if root and (directive := target.table.syntax.get("line")):
        printer.marks = LineMarks(directive, root, Path(program.span.path))
    printer.atomic_arrays = atomic_arrays(bodies)
    printer.large_arrays = _large_arrays(everything, abilities.stack_bytes)
    entries = tuple(_entry(launch, context, names) for launch in launches)
    tensors = [tensor for launch in launches for tensor in launch.tensors.values()]
    counts = {count: formula for launch in launches for count, formula in launch.geometry.counts.items()}
    trips = {named(Role.SCALAR, name, Type(program.signature.index_type)) for name in trip_names(program.order)}
    counts |= {each: Formula(each.name) for each in walk.variables(everything, Role.SCALAR) if each in trips}
    layout = lay_out(program.signature, tensors, counts, names, abilities.global_arguments)
    layout = with_alignments(layout, program.signature, bodies, context).following(program.order)
    printer.structs.declare(tensors)
    arrays = walk.variables(everything, Role.SHARED, Role.TABLE)
    for array in arrays:
        names.declare(array, array.name, file_level=True)
    if any(entry.dynamic_shared_bytes for entry in entries):
        names.declare("dynamic_pool", "shared_memory", file_level=True)
    for each in walk.variables(bodies, Role.TENSOR_MAP):
        names.declare(each, f"{each.name}_map")
    _name_functions(functions, names)

    buffers = [list(_buffers(launch, bodies, layout, printer)) for launch in launches]
    info = [
        {"name": field.name, "type": printer.type(Type(field.element)), "value": field.value.text}
        for field in layout.info
    ]
    with names.scope(hiding={*tensors, *(array for array in arrays if array.role is Role.SHARED)}):
        definitions = [printer.function(function) for function in functions]
    printed = [_printed(*parts, printer) for parts in zip(launches, entries, buffers, strict=True)]
    tables = [_table(array, printer) for array in arrays if array.role is Role.TABLE]
    structs = printer.structs.declarations
    features = _features(context, bodies, printer)
    types = list(printer.types_used)
    type_names = [printer.row(type.element).name for type in types]
    type_names += [printer.type(type) for type in types if isinstance(type, RegisterType)]
    words = words_in(*definitions, *tables, *structs, *type_names).union(*(launch["words"] for launch in printed))
    if target.table.prelude and (prelude := render(target, target.table.prelude, words=words).strip()):
        definitions.insert(0, prelude)
    source = render(
        target,
        header=header_lines(program, entries, target),
        index_bits=program.signature.index_type.bits,
        features=features,
        fast_math=program.fast_math,
        line_types=_described((type for type in types if type.line and not isinstance(type, RegisterType)), printer),
        parted_types=_described((Type(*type) for type in types if isinstance(type, RegisterType)), printer),
        words=words,
        info=info,
        info_slot=len(layout.buffers),
        structs=structs,
        tables=tables,
        functions=definitions,
        launches=printed,
        # What all the launches use, for a language that declares it at file level.
        buffers=sorted({buffer["name"]: buffer for buffer in chain(*buffers)}.values(), key=itemgetter("slot")),
        shared=list(dict.fromkeys(chain(*(launch["shared"] for launch in printed)))),
    )
    if any(each not in source for each in structs):
        raise context.unsupported(f"structs: its `{SHELL}` does not print `structs`", program.span)
    warnings = context.warnings
    for launch, entry in zip(launches, entries, strict=True):
        warnings += beyond_limits(program, launch.kernel, entry, launch.shared, target)
    warnings += beyond_the_standard(
        program, [*(launch.body for launch in launches), *(f.body for f in functions)], target
    )
    filename = program.symbol + target.extension
    return Artifact(
        target.name,
        filename,
        printer.marks.resolved(source, filename) if printer.marks else source,
        layout,
        entries,
        tuple(sorted(features)),
        program.fast_math,
        tuple(warnings),
        target.architecture,
        program.order,
        program.signature.error_word,
    )


def _described(lines: Iterable[Type], printer: Printer) -> list[dict[str, Any]]:
    return [
        {"name": printer.type(type), "element": printer.type(type.scalar), "lanes": type.lanes, "size": type.size}
        for type in dict.fromkeys(lines)
    ]


def _launch(kernel: Kernel, state: State) -> _Launch:
    body, tensors = state.body, state.tensors
    is_alone = len(state.program.kernels) == 1
    used = tensors if is_alone else [each.tensor for each in walk.variables(body, Role.INPUT, Role.OUTPUT)]
    by_slot = {slot: tensor for slot, tensor in enumerate(tensors) if tensor in used}
    shared, maps = walk.variables(body, Role.SHARED), walk.variables(body, Role.TENSOR_MAP)
    return _Launch(kernel, body, state.geometry, by_slot, shared, maps)


def _entry(launch: _Launch, context: Context, names: Namer) -> Entry:
    wanted = context.program.entry_name(launch.kernel)
    name = context.table.abilities.entry_name or names.declare(launch.kernel.name, wanted, file_level=True)
    shared = sum(shared_bytes(array, context.target) for array in launch.shared)
    buffers = {each.name: (slot, each) for slot, each in enumerate(context.program.signature.buffers)}
    maps = tuple(
        TensorMap(slot, tensor.type.size, tensor.shape, each.kind.shape)
        for each in launch.maps
        for slot, tensor in [buffers[each.name]]
    )
    cubes, slots = launch.kernel.grid.cubes, tuple(launch.tensors)
    geometry, most = launch.geometry, context.table.limits.static_shared_bytes
    entry = Entry(name, geometry.cube_dim, cubes, geometry.fold, shared, slots, maps, private_bytes(launch.body))
    if (indirect := launch.kernel.grid.indirect) and context.table.abilities.indirect_dispatch:
        entry = entry._replace(indirect=buffers[indirect.dispatch][0], fold=None)  # which is folded already
    elif indirect:
        entry = entry._replace(indirect=buffers[indirect.cubes][0])
    return entry._replace(dynamic_shared_bytes=shared) if most is not None and shared > most else entry


def _buffers(launch: _Launch, bodies: Block, layout: Layout, printer: Printer) -> Iterator[dict[str, Any]]:
    program = printer.context.program
    # A launch that only reads what another wrote can say so, unless all launches share one declaration.
    as_declared = len(program.kernels) == 1 or printer.table.abilities.global_arguments
    statements = list(walk.statements(bodies if as_declared else launch.body))
    written = {
        place.array.tensor for each in statements if not isinstance(each, Prefetch) for place in walk.places(each)
    }
    ordered = {name for each in statements if isinstance(each, Barrier) for name in each.tensors or ()}
    has_fence = any(isinstance(each, Fence) for each in statements)
    for slot, tensor in launch.tensors.items():
        printer.span = program.signature.buffers[slot].span
        writable = (
            layout.buffers[slot].writable and (as_declared or tensor in written) and not layout.buffers[slot].borrows
        )
        # `restrict` would let a compiler keep, across a barrier or an atomic, a value that another unit has changed.
        has_atomics = any(each.tensor == tensor for each in printer.atomic_arrays)
        is_shared = writable and (has_fence or tensor.name in ordered or has_atomics)
        yield {
            "name": printer.names[tensor],
            "slot": slot,
            "type": printer.item_type(tensor),
            "writable": writable,
            "restrict": not is_shared,
            "between_cubes": writable and has_fence and tensor not in printer.atomic_arrays,  # with plain accesses
        }


def _printed(launch: _Launch, entry: Entry, buffers: list[dict[str, Any]], printer: Printer) -> dict[str, Any]:
    grid = launch.kernel.grid
    if printer.marks:
        printer.marks.origin = grid.span
    body, shared = printer.body(launch.body), list(_shared_arrays(launch, entry, printer))
    return {
        "name": entry.name,
        "title": launch.kernel.name,
        "cube_dim": entry.cube_dim,
        "units": grid.units,
        "resident": _attribute("resident", (grid.units, grid.resident) if grid.resident else (), printer),
        "cluster": _attribute("cluster", _cluster_sides(launch), printer),
        "buffers": buffers,
        "maps": [_map(each, printer) for each in launch.maps],
        "shared": shared,
        "dynamic_shared_bytes": entry.dynamic_shared_bytes,
        "body": body,
        "words": words_in(body, *shared),
    }


def _shared_arrays(launch: _Launch, entry: Entry, printer: Printer) -> Iterator[str]:
    if not entry.dynamic_shared_bytes:
        yield from (printer.array("shared", array) for array in launch.shared)
        return
    pool, offset = printer.names["dynamic_pool"], 0
    yield printer.syntax("dynamic_pool", name=pool, length=entry.dynamic_shared_bytes) + ";"
    # From the widest alignment down, so that none needs padding before it.
    for array in sorted(launch.shared, key=lambda each: (each.kind.use != "aligned", -each.type.size)):
        type, name = printer.item_type(array), printer.names[array]
        yield printer.syntax("dynamic_shared", type=type, name=name, pool=pool, offset=offset) + ";"
        offset += shared_bytes(array, printer.context.target)


def _attribute(key: SyntaxKey, numbers: Sequence[int], printer: Printer) -> str:
    """Of an entry point. It is empty without numbers, or where the target has no such attribute."""
    is_wanted = numbers and printer.table.syntax.get(key)
    return printer.syntax(key, *(text.Text(str(each)) for each in numbers)) if is_wanted else ""


def _cluster_sides(launch: _Launch) -> Sequence[int]:
    """A folded grid lies along x, so only the cubes that are neighbours along x can be kept together."""
    x, y, z = launch.kernel.grid.cluster_dim
    sides = (x, 1, 1) if launch.geometry.fold else (x, y, z)
    return sides if max(sides) > 1 else ()


def _map(variable: Variable, printer: Printer) -> dict[str, Any]:
    box = variable.kind.shape
    return {
        "name": printer.names[variable],
        "tensor": variable.name,
        "rank": len(box),
        "box": " x ".join(map(str, box)),
    }


def _features(context: Context, lowered: Block, printer: Printer) -> set[str]:
    features = {printer.row(type.element).feature for type in printer.types_used} - {""}
    wide = {array.role for array in printer.atomic_arrays if array.element.bits == 64}
    features |= {"shared_atomics64" if role is Role.SHARED else "atomics64" for role in wide}
    taken = (alternative(each.body, partial(has_feature, context=context)) for each in context.program.kernels)
    if printer.table.abilities.planes and any(map(walk.uses_planes, taken)):
        features.add("planes")
    if any(map(printer.has_tensor_atomics, printer.atomic_arrays)):
        features.add("tensor_atomics")
    if walk.has_fence(lowered):
        features.add("fence")
    if printer.table.syntax.get("print") and any(isinstance(each, Print) for each in walk.statements(lowered)):
        features.add("print")
    if any(source.target for function in walk.functions(lowered) for source in function.sources):
        features.add("native")
    return features


def _large_arrays(body: Block, stack_bytes: int | None) -> set[Variable]:
    """The arrays for which the stack has no room, once it holds the smaller ones."""
    if stack_bytes is None:
        return set()
    sizes = {array: array.length * array.type.size for array in walk.variables(body, Role.SHARED, Role.PRIVATE)}
    arrays = sorted(sizes, key=sizes.__getitem__)
    return {
        array
        for array, total in zip(arrays, accumulate(map(sizes.__getitem__, arrays)), strict=True)
        if total > stack_bytes
    }


def _name_functions(functions: list[Function], names: Namer) -> None:
    """Specialisations of one function are told apart by a type."""
    times = Counter(function.name for function in functions)
    for function in functions:
        if is_overload(function):
            names.alias(function, function.name)
            continue
        type = function.parameters[0].type if function.parameters else function.result
        tagged = times[function.name] > 1
        names.declare(function, f"{function.name}_{type.tag}" if tagged else function.name, file_level=True)


def _table(table: Variable, printer: Printer) -> str:
    assert table.kind.values is not None
    values, lanes = [constant(value, table.element) for value in table.kind.values.items], table.line_size
    items = [
        printer.line_initialiser(values[at : at + lanes], table.type) if table.type.line else printer.expr(values[at])
        for at in range(0, len(values), lanes)
    ]
    return "\n".join(text.wrapped(printer.array("table", table, values=text.listed(items))))
