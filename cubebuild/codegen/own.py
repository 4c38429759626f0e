"""The artifact of a program of which the user's own files serve some launches, or all. No such file is copied."""

from collections.abc import Callable

from cubebuild.codegen.artifact import MOST_ALIGNMENT, Artifact, Entry, Layout
from cubebuild.codegen.layout import lay_out
from cubebuild.codegen.names import Namer
from cubebuild.ir.order import with_only
from cubebuild.ir.program import Kernel, Program
from cubebuild.ir.sources import TYPE_MARK, OwnSource, tensors_in
from cubebuild.ir.types import ELEMENTS
from cubebuild.support.diagnostics import Diagnostic, UnsupportedError
from cubebuild.tables.target import Target

_ONLY_SOME = "This is only part of the kernel. The rest is in files of your own, and the manifest lists every launch."


def with_own_files(program: Program, target: Target, generate: Callable[[Program, Target], Artifact]) -> Artifact:
    program = program.on(target.name)
    if not program.runs_on(target.name):
        raise UnsupportedError(Diagnostic(f"this kernel has no `body`, and no file for {target.name}", program.span))
    bodies = tuple(kernel for kernel in program.kernels if not kernel.sources)
    if bodies:
        kept = [position for position, kernel in enumerate(program.kernels) if not kernel.sources]
        doc = f"{program.doc.strip()}\n{_ONLY_SOME}" if len(bodies) < len(program.kernels) else program.doc
        artifact = generate(program._replace(kernels=bodies, order=with_only(program.order, kept), doc=doc), target)
    else:
        layout = Layout(lay_out(program.signature, (), {}, Namer(target), file_level=False).buffers, (), 0)
        artifact = Artifact(target.name, "", "", layout, (), (), program.fast_math, (), target.architecture)
    generated = iter(artifact.entries)
    entries = (_entry(kernel, program, target) if kernel.sources else next(generated) for kernel in program.kernels)
    if len(bodies) < len(program.kernels):  # nothing tells what the user's file relies on
        buffers = tuple(each._replace(alignment=MOST_ALIGNMENT) for each in artifact.layout.buffers)
        artifact = artifact._replace(layout=artifact.layout._replace(buffers=buffers))
    return artifact._replace(
        entries=tuple(entries), layout=artifact.layout.following(program.order), order=program.order
    )


def _entry(kernel: Kernel, program: Program, target: Target) -> Entry:
    own = _spelt(kernel.sources[0].source, target)
    own = own._replace(entry=own.entry or target.table.abilities.entry_name or program.name)
    passed = {param.name for param in tensors_in(own.params)}
    slots = tuple(slot for slot, buffer in enumerate(program.signature.buffers) if buffer.name in passed)
    names, grid = [each.name for each in program.signature.buffers], kernel.grid
    indirect = names.index(grid.indirect.cubes) if grid.indirect else None
    return Entry(own.entry, grid.cube_dim, grid.cubes, None, 0, slots, own=own, indirect=indirect)


def _spelt(source: OwnSource, target: Target) -> OwnSource:
    table = target.table
    types = {name: row.name for name, row in table.types.items() if row} | table.own_types

    def spelt(text: str, in_a_name: Callable[[str], str] = str) -> str:
        def type_name(name: str, use: str) -> str:
            if use == "name":
                return in_a_name(name)
            if name not in types and use != "optional":
                help = f'choose its spelling with a formula, as in `{{"my_type" if T == {name} else T}}`'
                raise UnsupportedError(Diagnostic(f"{target.name} has no standard name for {name}", source.span, help))
            return types.get(name, name)

        return TYPE_MARK.sub(lambda found: type_name(*found.groups()), text)

    # Within a name, projects write a type in three ways: `rms_f16`, `rms_half` and `rms_float16`.
    entry, *others = dict.fromkeys(
        [
            spelt(source.entry),
            spelt(source.entry, lambda name: types.get(name, name).lstrip("_")),
            spelt(source.entry, lambda name: ELEMENTS[name].dtype if name in ELEMENTS else name),
        ]
    )
    file = source.file._replace(defines=tuple((name, spelt(value)) for name, value in source.file.defines))
    return source._replace(file=file, entry=entry, other_entries=tuple(others), architecture=target.architecture)
