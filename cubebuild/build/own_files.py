"""The records of variants that users' own files serve. Those files stay where they are."""

import math
import os
from pathlib import Path

from cubebuild.build.manifest import OwnLaunchRecord, OwnRecord, SourceRecord
from cubebuild.build.records import file_record
from cubebuild.codegen.artifact import Artifact
from cubebuild.codegen.includes import contents_of, digest_of
from cubebuild.ir.program import Program
from cubebuild.ir.sources import OwnSource, written
from cubebuild.spec.model import Variant


def own_record(variant: Variant, program: Program, artifact: Artifact, rank: int, folder: Path) -> OwnRecord:
    plain = file_record(variant, program, artifact._replace(filename=program.symbol), rank)
    launches = tuple(
        OwnLaunchRecord(**dict(launch), source=_source_record(entry.own, folder) if entry.own else None)
        for launch, entry in zip(plain.launches, artifact.entries, strict=True)
    )
    return OwnRecord.model_validate(dict(plain) | {"file": artifact.filename or None, "launches": launches})


def _source_record(source: OwnSource, folder: Path) -> SourceRecord:
    def relative(path: Path) -> str:
        return Path(os.path.relpath(path, folder)).as_posix()

    contents, file = contents_of([source]), relative(source.file.path)
    return SourceRecord(
        file=file,
        headers=tuple(sorted(set(map(relative, contents)) - {file})),
        digest=digest_of(contents.values()),
        include=tuple(map(relative, source.file.include)),
        defines=dict(source.file.defines),
        constants={name: value if math.isfinite(value) else str(value) for name, value in source.constants},
        params=tuple(map(written, source.params)),
        shared_bytes=tuple(map(str, source.shared_bytes)),
        sides=tuple(map(str, source.sides)),
    )
