"""manifest.json: what each generated file is, and all that a host needs to launch it.

A formula is Python text over sizes and scalar arguments. Its functions are abs, min, max, clamp and ceil_div. It reads
a scalar of several numbers one at a time, as in `a.real`, `view[1][2]` or `camera.near`.
"""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, JsonValue, ValidationError, model_validator

from cubebuild.codegen.artifact import MOST_ALIGNMENT, Artifact, Buffer, Entry, InfoField, Layout, TensorMap
from cubebuild.document import Model
from cubebuild.ir.order import Repeat, Step, Swap, every_step, starts, swaps, with_only
from cubebuild.ir.program import Direction, Triple
from cubebuild.ir.types import ELEMENTS
from cubebuild.project.outputs import FORMAT, MANIFEST, Plain
from cubebuild.support.diagnostics import CubebuildError
from cubebuild.symbolic.formula import Formula

# One step of a path, so that no manifest can lead to a file outside its folder.
_Name = Annotated[str, Field(pattern=r"^[^./\\\x00][^/\\\x00]*$")]


class DamagedManifest(CubebuildError):
    pass


class ArgumentRecord(Model):
    name: str = Field(description="As in the spec.")
    direction: Direction = Field(description="Whether it is a scalar, or a tensor that is read, written or both.")
    type: str = Field(description="The element type, which may be one of `structs`.")
    line: int | None = Field(description="The lanes that the kernel moves at once, if it uses lines.")
    shape: tuple[str, ...] = Field(description="Formulas, counted in elements. The last axis is contiguous.")
    default: JsonValue = Field(
        default=None,
        description="Of a scalar, if it has one: lists for its axes, and an object for a struct or for two parts. "
        'A number that is not finite is "inf", "-inf" or "nan".',
    )


class MemberRecord(Model):
    name: str = Field(description="As in the spec.")
    type: str = Field(description="The element type, which may be an earlier one of `structs`.")
    shape: tuple[int, ...] = Field(description="Its axes, and last its lanes. Its elements lie side by side.")
    offset: int = Field(description="In bytes.")


class StructRecord(Model):
    name: str = Field(description="As in the spec.")
    bytes: int = Field(description="Its size, with padding.")
    alignment: int = Field(description="In bytes.")
    fields: tuple[MemberRecord, ...] = Field(description="In the order of their offsets.")


class SignatureRecord(Model):
    arguments: tuple[ArgumentRecord, ...] = Field(description="In call order.")
    sizes: tuple[str, ...] = Field(description="The names that formulas can read, beside the scalar arguments.")
    index: str = Field(description="The type of sizes and positions.")
    requirements: tuple[str, ...] = Field(description="Formulas that must be true. They may also read PLANE_DIM.")
    structs: tuple[StructRecord, ...] = Field(default=(), description="Those that the arguments hold.")


class BindingRecord(Model):
    slot: int = Field(description="The binding's number.")
    argument: str = Field(description="The tensor or temporary that it holds.")
    name: str = Field(description="As spelt in the source.")
    writable: bool = Field(description="Whether the kernel may write to it.")
    temporary_bytes: str | None = Field(
        description="A formula, for a temporary: the host allocates it, and need not fill it."
    )
    alignment: int = Field(default=MOST_ALIGNMENT, description="The bytes of which its address must be a multiple.")

    def buffer(self) -> Buffer:
        size = Formula(self.temporary_bytes) if self.temporary_bytes else None
        return Buffer(self.argument, self.name, self.writable, size, self.alignment)


class FieldRecord(Model):
    name: str = Field(description="As spelt in the source.")
    type: Literal["i32", "u32", "f32", "i64", "u64", "f64"] = Field(description="Narrower scalars are widened.")
    offset: int = Field(description="In bytes.")
    value: str = Field(description="A formula.")


class InfoRecord(Model):
    """The struct of sizes and scalars, little-endian. It follows the buffers, unless it has no fields."""

    slot: int | None = Field(description="Its binding, or null if it has no fields and is not passed.")
    bytes: int = Field(description="Its size, with padding.")
    fields: tuple[FieldRecord, ...] = Field(description="In the order of their offsets.")


class TensorMapRecord(Model):
    """A CUtensorMap of a binding: tiled, dense, no swizzle. Zeros will do where a tensor is empty or its rows are not
    a multiple of 16 bytes."""

    slot: int = Field(description="The binding.")
    item_bytes: int = Field(description="The size of an element.")
    shape: tuple[str, ...] = Field(description="Formulas, with the outermost axis first.")
    box: tuple[int, ...] = Field(description="The shape of a tile.")


class SourceRecord(Model):
    """A kernel in the user's own file. It takes `params`, and no info struct."""

    file: str = Field(description="Its path from the manifest's folder, as are those of the headers and folders.")
    headers: tuple[str, ...] = Field(description="Those that it may include, other than the system's.")
    digest: str = Field(description="Of the file and those headers.")
    include: tuple[str, ...] = Field(description="Folders of headers.")
    defines: dict[str, str] = Field(description="Macros.")
    constants: dict[str, Plain] = Field(description="Function constants, overrides or specialisation constants.")
    params: tuple[str | list[str] | None, ...] = Field(description="Each a binding, a formula, a struct's or null.")
    shared_bytes: tuple[str, ...] = Field(description="A formula for each shared array whose size the host gives.")
    sides: tuple[str, ...] = Field(default=(), description="Formulas in place of `cube_dim`, if that depends on sizes.")


class LaunchRecord(Model):
    entry: str = Field(description="The entry point.")
    cube_dim: Triple = Field(description="The units in a cube, along x, y and z.")
    cubes: tuple[str, str, str] = Field(description="Formulas. If one gives zero, nothing is launched.")
    fold: Triple | None = Field(
        description="If set, any grid within these limits will do that has at least as many cubes."
    )
    shared_bytes: int = Field(description="The shared memory that the source declares.")
    dynamic_shared_bytes: int = Field(default=0, description="How much of that the host must allow, and then pass.")
    slots: tuple[int, ...] = Field(description="The bindings that it takes, in order, before the info struct.")
    binary: _Name | None = Field(
        default=None, description="The compiled file beside the source, if `gen` was asked for one."
    )
    tensor_maps: tuple[TensorMapRecord, ...] = Field(default=(), description="Passed by value, after the info struct.")
    indirect: int | None = Field(
        default=None,
        description="The binding of a temporary whose three i32, once earlier launches finish, stand for `cubes`.",
    )


class SwapRecord(Model):
    swap: tuple[str, str] = Field(description="Two bindings, by `argument`, that exchange their buffers from here on.")


class RepeatRecord(Model):
    repeat: str = Field(description="A formula for the number of trips. True is 1, and less than 1 is none.")
    trip: str | None = Field(
        description="The name by which formulas read the trip's number, from 0. Elsewhere, a field that reads it is 0."
    )
    start: dict[str, str] = Field(description="In trip 0, each of these bindings gets the buffer of this input.")
    steps: "tuple[StepRecord, ...]" = Field(description="What each trip does.")


StepRecord = int | SwapRecord | RepeatRecord
RepeatRecord.model_rebuild()


class Record(Model):
    """One variant on one target."""

    kernel: str = Field(description="The spec's name.")
    symbol: str = Field(description="The name of this variant, unique on its target.")
    variant: dict[str, Plain] = Field(description="Its value for each variant and tune name.")
    strategy: str | None = Field(description="The strategy's name, if it has one.")
    target: _Name = Field(description="The target, which is also the name of the folder.")


class FileRecord(Record):
    file: _Name = Field(description="The source, in the target's folder.")
    rank: int = Field(
        description="Of a variant's files for one target, take the lowest whose requirements and `when` hold."
    )
    when: tuple[str, ...] = Field(description="Formulas that say for which sizes it is preferred.")
    signature: SignatureRecord = Field(description="What a caller passes, which is the same on every target.")
    bindings: tuple[BindingRecord, ...] = Field(description="The buffers: tensors, then temporaries.")
    info: InfoRecord = Field(description="The struct of sizes and scalars.")
    launches: tuple[LaunchRecord, ...] = Field(description="In order. Each starts when the one before has finished.")
    order: tuple[StepRecord, ...] = Field(
        default=(),
        description="If present, what to do in place of that: launches by position, swaps and repeats.",
    )
    features: tuple[str, ...] = Field(description="What the device must have, such as `f64` or `planes`.")
    fast_math: bool = Field(description="Whether the compiler may reorder and approximate.")
    warnings: tuple[str, ...] = Field(description="Portable limits that the kernel passes.")
    launcher: tuple[_Name, ...] = Field(
        default=(), description="The files beside it that `gen --host` wrote for its kernel."
    )
    architecture: str = Field(default="", description="Empty if the file suits every device of its target.")

    @property
    def path(self) -> Path:
        return Path(self.target, self.file)

    @property
    def paths(self) -> list[Path]:
        names = (self.file, *(each.binary for each in self.launches), *self.launcher)
        return [Path(self.target, name) for name in names if name]

    def artifact(self, source: str) -> Artifact:
        layout = Layout(
            tuple(each.buffer() for each in self.bindings),
            tuple(InfoField(f.name, ELEMENTS[f.type], f.offset, Formula(f.value)) for f in self.info.fields),
            self.info.bytes,
        )
        entries = []
        for launch in self.launches:
            x, y, z = map(Formula, launch.cubes)
            maps = tuple(
                TensorMap(m.slot, m.item_bytes, tuple(map(Formula, m.shape)), m.box) for m in launch.tensor_maps
            )
            entry = Entry(
                launch.entry, launch.cube_dim, (x, y, z), launch.fold, launch.shared_bytes, launch.slots, maps
            )
            entries.append(entry._replace(dynamic_shared_bytes=launch.dynamic_shared_bytes, indirect=launch.indirect))
        order = _steps(self.order)
        whole = Artifact(self.target, self.file, source, layout.following(order), tuple(entries), self.features)
        return whole._replace(fast_math=self.fast_math, architecture=self.architecture, order=order)

    @model_validator(mode="after")
    def _has_what_its_order_names(self) -> Self:
        steps = _steps(self.order)
        names = {name for pair in (*swaps(steps), *starts(steps)) for name in pair}
        launches = {step for step in every_step(steps) if isinstance(step, int)}
        grids = {each.indirect for each in self.launches if each.indirect is not None}
        if names - {each.argument for each in self.bindings} or grids.difference(range(len(self.bindings))):
            raise ValueError("it names a binding that it does not have")
        if launches.difference(range(len(self.launches))):
            raise ValueError("its `order` names a launch that it does not have")
        return self

    @property
    def format(self) -> int:
        """The earliest whose readers would launch it rightly."""
        return 2 if self.order or any(each.indirect is not None for each in self.launches) else 1


class OwnLaunchRecord(LaunchRecord):
    source: SourceRecord | None = Field(description="Null for a launch in the generated file.")


class OwnRecord(FileRecord):
    """A variant of which the user's own files serve some launches, or all."""

    file: _Name | None = Field(description="The source of the other launches, if any.")  # type: ignore[assignment]
    launches: tuple[OwnLaunchRecord, ...] = Field(description="In order.")

    @property
    def paths(self) -> list[Path]:
        return [self.path] if self.file else []

    def artifact(self, source: str) -> Artifact:
        """Of the generated launches alone."""
        whole = super().artifact(source)
        kept = [position for position, launch in enumerate(self.launches) if not launch.source]
        return whole._replace(entries=tuple(whole.entries[at] for at in kept), order=with_only(whole.order, kept))


class UnsupportedRecord(Record):
    reasons: tuple[str, ...] = Field(description="Why the target cannot express it.")


class Manifest(Model):
    format: int = Field(description="The version of this file's format.")
    files: tuple[FileRecord, ...] = Field(description="One for each source.")
    unsupported: tuple[UnsupportedRecord, ...] = Field(description="One for each variant that a target cannot express.")
    sources: tuple[OwnRecord, ...] = Field(default=(), description="One for each variant that uses `sources`.")

    @property
    def records(self) -> tuple[FileRecord | UnsupportedRecord, ...]:
        return *self.files, *self.sources, *self.unsupported


def read_manifest(folder: Path) -> Manifest | None:
    path = folder / MANIFEST
    try:
        content = path.read_bytes()
    except FileNotFoundError:
        return None
    try:
        data = json.loads(content)
    except (ValueError, RecursionError) as problem:
        raise _damaged(path, str(problem)) from None
    version = data.get("format") if isinstance(data, dict) else None
    if isinstance(version, int) and version > FORMAT:
        raise CubebuildError(f"`{path}` is in format {version}, and this version of cubebuild reads format {FORMAT}")
    try:
        return Manifest.model_validate_json(content)
    except ValidationError as problem:
        first = problem.errors()[0]
        raise _damaged(path, f"{'.'.join(map(str, first['loc'])) or 'the file'}: {first['msg']}") from None


def _steps(records: Iterable[StepRecord]) -> tuple[Step, ...]:
    def step(record: StepRecord) -> Step:
        if isinstance(record, RepeatRecord):
            return Repeat(Formula(record.repeat), _steps(record.steps), record.trip or "", tuple(record.start.items()))
        return record if isinstance(record, int) else Swap(*record.swap)

    return tuple(map(step, records))


def _damaged(path: Path, detail: str) -> DamagedManifest:
    return DamagedManifest(
        f"`{path}` is not a manifest that cubebuild can read ({detail}); restore it, or remove it and run `gen` again"
    )
