"""Describes programs and their artifacts as records of the manifest."""

import json
import math
from collections.abc import Iterable
from typing import Any

from cubebuild.build.manifest import (
    ArgumentRecord,
    BindingRecord,
    FieldRecord,
    FileRecord,
    InfoRecord,
    LaunchRecord,
    MemberRecord,
    OwnRecord,
    RepeatRecord,
    SignatureRecord,
    StepRecord,
    StructRecord,
    SwapRecord,
    TensorMapRecord,
    UnsupportedRecord,
)
from cubebuild.codegen.artifact import Artifact, Buffer, Entry
from cubebuild.ir.order import Repeat, Step
from cubebuild.ir.program import Parameter, Program, Signature
from cubebuild.ir.scalars import assembled
from cubebuild.ir.types import Element, structs_in
from cubebuild.project import outputs
from cubebuild.spec.model import Variant
from cubebuild.spec.variants import plain_settings
from cubebuild.support.diagnostics import UnsupportedError


def entry_of(record: FileRecord | UnsupportedRecord) -> outputs.ManifestEntry:
    paths = tuple(path.as_posix() for path in record.paths) if isinstance(record, FileRecord) else ()
    version = record.format if isinstance(record, FileRecord) else 1
    later: Any = {"order": True, "launches": {"__all__": {"indirect"}}} if version == 1 else None
    text = "    " + record.model_dump_json(indent=2, exclude=later).replace("\n", "\n    ")
    own = tuple(each.source.file for each in record.launches if each.source) if isinstance(record, OwnRecord) else ()
    return outputs.ManifestEntry(
        record.kernel, record.symbol, record.target, record.strategy, record.variant, paths, text, (), own, version
    )


def signature_record(signature: Signature) -> SignatureRecord:
    arguments = tuple(
        ArgumentRecord(
            name=parameter.name,
            direction=parameter.direction,
            type=parameter.type.element.name,
            line=parameter.type.line,
            shape=tuple(map(str, parameter.shape)),
            default=_default_record(parameter),
        )
        for parameter in signature.flattened().parameters
    )
    requirements = tuple(requirement.condition.text for requirement in signature.requirements)
    return SignatureRecord(
        arguments=arguments,
        sizes=signature.sizes,
        index=signature.index_type.name,
        requirements=requirements,
        structs=tuple(map(_struct_record, structs_in(each.type.element for each in signature.parameters))),
    )


def _default_record(scalar: Parameter) -> Any:
    if scalar.default is None:
        return None
    numbers = {name: each if math.isfinite(each) else str(each) for name, each in scalar.defaults.items()}
    return json.loads(json.dumps(assembled(scalar.name, scalar.type.element, scalar.lengths, numbers)))


def _struct_record(struct: Element) -> StructRecord:
    fields = (MemberRecord(name=f.name, type=f.type.element.name, shape=f.axes, offset=f.offset) for f in struct.fields)
    return StructRecord(name=struct.name, bytes=struct.size, alignment=struct.alignment, fields=tuple(fields))


def file_record(variant: Variant, program: Program, artifact: Artifact, rank: int) -> FileRecord:
    layout = artifact.layout
    fields = tuple(
        FieldRecord.model_validate({"name": name, "type": element.name, "offset": offset, "value": value.text})
        for name, element, offset, value in layout.info
    )
    return FileRecord(
        **_record(program.name, variant, artifact.target),
        file=artifact.filename,
        rank=rank,
        when=tuple(map(str, program.preference.when)),
        signature=signature_record(program.signature),
        bindings=tuple(_binding_record(*binding) for binding in enumerate(layout.buffers)),
        info=InfoRecord(slot=len(layout.buffers) if fields else None, bytes=layout.info_size, fields=fields),
        launches=tuple(map(_launch_record, artifact.entries)),
        order=_step_records(artifact.order),
        features=artifact.features,
        fast_math=artifact.fast_math,
        architecture=artifact.architecture,
        warnings=tuple(warning.message for warning in artifact.warnings),
    )


def unsupported_record(kernel: str, variant: Variant, target: str, reason: UnsupportedError) -> UnsupportedRecord:
    reasons = tuple(diagnostic.message for diagnostic in reason.diagnostics)
    return UnsupportedRecord(**_record(kernel, variant, target), reasons=reasons)


def _record(kernel: str, variant: Variant, target: str) -> dict[str, Any]:
    """The fields of a `Record`."""
    settings, strategy = plain_settings(variant), variant.strategy.name or None
    return {"kernel": kernel, "symbol": variant.symbol, "variant": settings, "strategy": strategy, "target": target}


def _binding_record(slot: int, buffer: Buffer) -> BindingRecord:
    size = buffer.temporary_bytes.text if buffer.temporary_bytes else None
    return BindingRecord(
        slot=slot,
        argument=buffer.argument,
        name=buffer.name,
        writable=buffer.writable,
        temporary_bytes=size,
        alignment=buffer.alignment,
    )


def _launch_record(entry: Entry) -> LaunchRecord:
    x, y, z = map(str, entry.cubes)
    return LaunchRecord(
        entry=entry.name,
        cube_dim=entry.cube_dim,
        cubes=(x, y, z),
        fold=entry.fold,
        shared_bytes=entry.shared_bytes,
        dynamic_shared_bytes=entry.dynamic_shared_bytes,
        slots=entry.slots,
        indirect=entry.indirect,
        tensor_maps=tuple(
            TensorMapRecord(slot=slot, item_bytes=size, shape=tuple(map(str, shape)), box=box)
            for slot, size, shape, box in entry.maps
        ),
    )


def _step_records(steps: Iterable[Step]) -> tuple[StepRecord, ...]:
    def record(step: Step) -> StepRecord:
        if isinstance(step, Repeat):
            inside = _step_records(step.steps)
            return RepeatRecord(repeat=step.trips.text, trip=step.trip or None, start=dict(step.start), steps=inside)
        return step if isinstance(step, int) else SwapRecord(swap=(step.first, step.second))

    return tuple(map(record, steps))
