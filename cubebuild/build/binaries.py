"""The compiled files that `gen --spirv` puts beside the sources."""

from cubebuild.build.manifest import FileRecord
from cubebuild.codegen.artifact import Artifact
from cubebuild.runtime.errors import CompileError
from cubebuild.runtime.toolchains.spirv import compile_spirv
from cubebuild.support.diagnostics import CubebuildError
from cubebuild.support.disk_space import check_room


def with_spirv(record: FileRecord, artifact: Artifact, files: dict[str, bytes]) -> FileRecord:
    """Adds a binary for each launch to the files and to the record."""
    launches = []
    for number, launch in enumerate(record.launches):
        path = record.path.with_suffix(f".{number}.spv" if len(record.launches) > 1 else ".spv")
        try:
            files[path.as_posix()] = compile_spirv(artifact.source, number)
        except CompileError as refusal:
            check_room(refusal)
            raise CubebuildError(f"`{record.path}` does not compile to SPIR-V: {refusal}") from None
        launches.append(launch.model_copy(update={"binary": path.name}))
    return record.model_copy(update={"launches": tuple(launches)})
