"""Brings an output folder up to date, compiling only the specs whose inputs or outputs have changed."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from cubebuild.build.output_folder import OutputFolder
from cubebuild.build.ownership import check_listed, check_symbols, sparing, survivors
from cubebuild.build.state import BuildState, InputDigests, output_digest
from cubebuild.project.outputs import (
    MANIFEST,
    TUNED,
    KernelSummary,
    ManifestEntry,
    Request,
    SpecBuild,
    TargetBuild,
    manifest_text,
)
from cubebuild.project.paths import spec_files, target_files
from cubebuild.support.diagnostics import Diagnostic, SpecError
from cubebuild.support.files import Change, change_to


class BuildResult(NamedTuple):
    changes: list[Change]  # removals first, the manifest last
    warnings: list[Diagnostic]
    sources: int
    specs: int
    compiled: list[Path]  # the specs that were not up to date
    inputs: list[str]  # of all that was asked for, compiled this time or not
    shared_bytes: dict[Path, tuple[int, ...]]  # of each launch, by source file
    own_files: int = 0  # how many of the user's the manifest records


def update(request: Request, approve: Callable[[BuildResult], None] = lambda _: None) -> BuildResult:
    """Raises SpecError with the errors of every spec, and then changes nothing. Nor does it if `approve` raises."""
    files = spec_files(request.paths)
    with OutputFolder(request.folder, read_only=request.check) as output:
        run = _Run(request)
        compiled = run.refresh(files)
        builds = [run.builds[str(file)] for file in files]
        kernels = [build.kernel for build in builds if build.kernel]
        parts = [build.parts[target] for build in builds if build.kernel for target in run.targets]
        _check_pins(request, kernels)
        check_symbols(kernel for kernel in kernels if kernel.symbols)
        warnings = _warnings(builds, run.targets, strict=bool(request.named_targets))
        entries = [entry for part in parts for entry in part.entries]
        if request.flags.tuned_for is not None and not any(entry.symbol.endswith(TUNED) for entry in entries):
            from cubebuild.selection.tuned import no_winners

            raise no_winners(files, request.flags.tuned_for, warnings)
        if not request.check:
            output.create()
        changes = _changes(request, entries, kernels, run.files)
        used: list[SpecBuild | TargetBuild] = [*builds, *parts]
        inputs = dict.fromkeys([*map(str, files), *(input for each in used for input in each.inputs)])
        shared = {request.folder / entry.paths[0]: entry.shared_bytes for entry in entries if any(entry.shared_bytes)}
        sources = sum(bool(entry.paths) for entry in entries)
        own = len({path for entry in entries for path in entry.own_files})
        approve(done := BuildResult(changes, warnings, sources, len(files), compiled, list(inputs), shared, own))
        if changes and not request.check:
            check_listed(request.folder, changes)
            output.apply(changes)
    return done


class _Run:
    def __init__(self, request: Request) -> None:
        self.request = request
        self.targets = request.targets
        self.inputs = InputDigests()
        self.state = BuildState(request.folder, _configuration(request))
        self.builds: dict[str, SpecBuild] = {}
        self.files: dict[str, bytes] = {}  # those generated in this run

    def refresh(self, files: Sequence[Path]) -> list[Path]:
        jobs = []
        for file in files:
            path = str(file)
            current, known = self.inputs[path], self.state.builds.get(path)
            if known is None or known.inputs.get(path) != current or not self.inputs.match(known.inputs):
                jobs.append((file, self.targets))
                continue
            self.builds[path] = known
            if known.kernel and (stale := [name for name in self.targets if not self.holds(known.parts.get(name))]):
                jobs.append((file, stale))
        if jobs or self.request.flags.spirv:
            self.compile(jobs)
        return [file for file, _ in jobs]

    def holds(self, part: TargetBuild | None) -> bool:
        if part is None or not self.inputs.match(part.inputs):
            return False
        folder = f"{self.request.folder}{os.sep}"
        return all(output_digest(folder + path) == value for path, value in part.outputs.items())

    def compile(self, jobs: Sequence[tuple[Path, Sequence[str]]]) -> None:
        from cubebuild.build.parallel import spread
        from cubebuild.build.sources import Generator

        request = self.request
        generator = Generator(request.paths, request.flags, request.folder, request.jobs if len(jobs) == 1 else 1)
        generator.check_flags(self.targets)
        errors: list[Diagnostic] = []
        results = spread(generator, Generator.make, jobs, request.jobs)
        for (file, _), (build, files, found) in zip(jobs, results, strict=True):
            errors += found
            self.files |= files
            if build is not None:
                self.record(str(file), build)
        self.state.save(self.builds)
        if errors:
            raise SpecError(*dict.fromkeys(errors))  # a library's error comes up once for each of its users

    def record(self, path: str, build: SpecBuild) -> None:
        parts = self.builds[path].parts.copy() if path in self.builds else {}
        for target, part in build.parts.items():
            parts[target] = part._replace(inputs=self.inputs.after_use(part.inputs))
        self.builds[path] = build._replace(inputs=self.inputs.after_use(build.inputs), parts=parts)


def _configuration(request: Request) -> list[object]:
    """All that every output depends on, beyond cubebuild itself."""
    configuration: list[object] = [request.flags, target_files(request.paths)]
    if request.flags.spirv:
        from cubebuild.runtime.toolchains.spirv import find_tools

        configuration.append(find_tools().versions)
    return configuration


def _check_pins(request: Request, kernels: Sequence[KernelSummary]) -> None:
    pins = request.flags.pins
    unmet = {(name, value) for name in pins for value in pins[name]}.difference(*(k.pins_met for k in kernels))
    if unmet or (pins and not any(kernel.symbols for kernel in kernels)):
        from cubebuild.project.compile import compile_project

        compile_project(request.paths, pins)  # which has the specs at hand to say what is wrong


def _warnings(builds: Sequence[SpecBuild], targets: Sequence[str], strict: bool) -> list[Diagnostic]:
    found: list[Diagnostic] = []
    for build in builds:
        parts = [build.parts[target] for target in targets] if build.kernel else []
        own = [each if strict else each._replace(severity="warning") for part in parts for each in part.refusals]
        own += [each for part in parts for each in part.warnings]
        found += sorted(dict.fromkeys(own), key=lambda diagnostic: diagnostic.span[:3])
    if errors := [diagnostic for diagnostic in found if diagnostic.severity == "error"]:
        raise SpecError(*errors)
    return found


def _changes(
    request: Request, fresh: list[ManifestEntry], kernels: list[KernelSummary], files: dict[str, bytes]
) -> list[Change]:
    folder, removed = request.folder, {}
    own: list[str | Path] = [path for kernel in kernels for path in kernel.own_files]
    manifest = change_to(folder / MANIFEST, manifest_text(fresh))
    if manifest and manifest.old is not None:
        earlier = _earlier_entries(request)
        entries = [*survivors(earlier, fresh, kernels, request), *fresh]
        own += [folder / path for entry in entries for path in entry.own_files]
        wanted = {path for entry in entries for path in entry.paths}
        removed = {path: None for entry in earlier for path in entry.paths if path not in wanted}
        manifest = change_to(folder / MANIFEST, manifest_text(entries))
    changes = [change_to(folder / path, content) for path, content in (removed | files).items()]
    return sparing([change for change in (*changes, manifest) if change], own)


def _earlier_entries(request: Request) -> list[ManifestEntry]:
    from cubebuild.build.manifest import DamagedManifest, read_manifest
    from cubebuild.build.records import entry_of

    try:
        earlier = read_manifest(request.folder)
    except DamagedManifest:
        if not request.check:
            raise
        return []  # the diff shows the damage
    return list(map(entry_of, earlier.records if earlier else ()))
