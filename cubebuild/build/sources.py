"""The generation step: from one spec to its files and their records. It reads no earlier output and writes nothing."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from cubebuild.build.manifest import FileRecord
from cubebuild.build.own_files import own_record
from cubebuild.build.parallel import CAN_FORK, spread
from cubebuild.build.records import entry_of, file_record, unsupported_record
from cubebuild.build.state import digest, folder_input
from cubebuild.codegen.artifact import Artifact
from cubebuild.codegen.generate import generate
from cubebuild.codegen.includes import files_read
from cubebuild.ir.program import Program
from cubebuild.project.compile import Built, CompiledKernel, check_target_names, compile_spec
from cubebuild.project.outputs import LAUNCHERS, Flags, KernelSummary, SpecBuild, TargetBuild
from cubebuild.project.paths import Pins, target_folders
from cubebuild.selection.candidates import candidates_for
from cubebuild.selection.defaults import files_for, is_optional
from cubebuild.spec.model import STRATEGY, File, KernelSpec, LibrarySpec, Variant
from cubebuild.spec.reading.discovery import SUFFIXES
from cubebuild.spec.reading.problems import merged
from cubebuild.spec.reading.values import normalised
from cubebuild.spec.variants import expand, plain_settings
from cubebuild.support.diagnostics import CubebuildError, Diagnostic, SpecError, UnsupportedError
from cubebuild.support.grouping import grouped
from cubebuild.tables.registry import Targets
from cubebuild.tables.target import Target


class Generated(NamedTuple):
    build: SpecBuild | None  # None after an error. It names its inputs, and leaves their digests to the caller.
    files: dict[str, bytes]  # by their paths within the output folder
    errors: tuple[Diagnostic, ...] = ()


_Ready = dict[tuple[str, str, str], Artifact]  # by target, variant and symbol


class Generator:
    def __init__(self, paths: Sequence[Path], flags: Flags, folder: Path, processes: int = 1) -> None:
        """`processes` is how many may share the variants of one spec."""
        self._flags, self._folder, self._processes = flags, folder, processes
        self._line_root = None if flags.line_root is None else Path(flags.line_root)
        self._targets = Targets(target_folders(paths))
        self._targets.choose(flags.architectures)

    def check_flags(self, targets: Sequence[str]) -> None:
        if self._flags.spirv:
            able = [name for name in self._targets.names() if self._targets.get(name).table.binary == "spirv"]
            if not set(able) & set(targets):
                raise CubebuildError(f"--spirv needs a target that compiles to SPIR-V: {', '.join(able)}")
        for host in self._flags.hosts:
            if not any(_host_of(self._targets.get(name)) == host for name in targets):
                able = [name for name in self._targets.names() if _host_of(self._targets.get(name)) == host]
                raise CubebuildError(f"--host {host} needs one of the targets {', '.join(able)}")

    def make(self, job: tuple[Path, Sequence[str]]) -> Generated:
        """Of a spec, and the targets that it lacks."""
        path, targets = job
        try:
            pins = self._flags.pins
            spec, programs = compile_spec(path, pins, lazy=STRATEGY not in pins and not self._flags.hosts)
            if spec is None:
                return Generated(SpecBuild({}, None, {}), {})
            inputs = dict.fromkeys(map(str, _inputs(spec)), b"")
            if isinstance(spec, LibrarySpec):
                return Generated(SpecBuild(inputs, None, {}), {})
            check_target_names(spec, self._targets)
            kernel = CompiledKernel(spec, programs)
            files: dict[str, bytes] = {}
            ready = self._ahead(kernel, [self._targets.get(name) for name in targets if kernel.is_for(name)])
            parts = {
                name: self._part(kernel, self._targets.get(name), files, ready) if kernel.is_for(name) else _NOTHING
                for name in targets
            }
        except SpecError as problem:
            return Generated(None, {}, problem.diagnostics)
        return Generated(SpecBuild(inputs, _summary(kernel, self._flags.pins), parts), files)

    def _ahead(self, kernel: CompiledKernel, targets: Sequence[Target]) -> _Ready:
        """The default files, from several processes. Each takes a variant, whose targets share the optimiser's work."""
        if self._processes == 1 or not CAN_FORK:  # a fresh process would take longer to start than to do its share
            return {}
        is_pinned = STRATEGY in self._flags.pins
        wanted = ((target, built) for target in targets for _, built in files_for(kernel, target, is_pinned))
        groups = list(grouped(wanted, lambda each: each[1].variant.label).values())
        made = spread((self, groups), _generate_group, range(len(groups)), self._processes)
        return {key: artifact for group in made for key, artifact in group.items()}

    def artifact(self, program: Program, target: Target) -> Artifact:
        return generate(program._replace(optimise=self._flags.optimise), target, self._line_root)

    def _part(self, kernel: CompiledKernel, target: Target, files: dict[str, bytes], ready: _Ready) -> TargetBuild:
        """Adds one kernel's files for one target. Each must be among the `paths` of a record, which makes it ours."""
        entries, artifacts = [], {}
        spec, pins = kernel.spec, self._flags.pins
        launcher = LAUNCHERS[str(target.runner)] if _host_of(target) in self._flags.hosts else None
        warnings: list[tuple[Variant, Diagnostic]] = []
        refusals: list[tuple[Variant, Diagnostic]] = []
        inputs, ranked, outdated = list(map(folder_input, target.folders)), [], []
        if launcher and (reasons := _without_launcher(kernel, target)):
            launcher, warnings = None, reasons
        if (device := self._flags.tuned_for) is not None:
            from cubebuild.selection.lock import lock_path
            from cubebuild.selection.tuned import TunedConfigs

            winners = TunedConfigs(spec, target, pins)
            ranked = [(_TUNED_RANK, each) for each in winners.files(winners.named(device))]
            inputs.append(str(lock_path(kernel.spec.path)))
            outdated = winners.outdated
        defaults = list(files_for(kernel, target, STRATEGY in pins))
        candidates = candidates_for(kernel, target, launcher, pins) if launcher else []
        labels = {variant.label for _, (variant, _) in defaults}
        spares = [(_SPARE_RANK, each) for each, is_used in candidates if is_used and each.variant.label not in labels]
        for rank, (variant, program) in (*ranked, *defaults, *spares):
            try:
                artifact = ready.get((target.name, variant.label, program.symbol)) or self.artifact(program, target)
            except UnsupportedError as reason:
                if rank == _SPARE_RANK or (rank != _TUNED_RANK and STRATEGY not in pins and is_optional(spec, variant)):
                    continue  # `load` would pass over it too
                entries.append(entry_of(unsupported_record(kernel.spec.name, variant, target.name, reason)))
                refusals += [(variant, diagnostic) for diagnostic in reason.diagnostics]
                continue
            if own := artifact.own_sources:
                record: FileRecord = own_record(variant, program, artifact, rank, self._folder)
                inputs += [str(path) for source in own for path in files_read(source.file)]
            else:
                record = file_record(variant, program, artifact, rank)
            if artifact.source:
                files[record.path.as_posix()] = artifact.source.encode()
            if self._flags.spirv and target.table.binary == "spirv" and not own:
                from cubebuild.build.binaries import with_spirv

                record = with_spirv(record, artifact, files)
            if launcher:
                record = record.model_copy(update={"launcher": launcher.names_for(spec.name)})
                binaries = tuple(files[f"{target.name}/{each.binary}"] for each in record.launches if each.binary)
                artifacts[variant.label, rank == _TUNED_RANK] = program, artifact, binaries
            entries.append(entry_of(record)._replace(shared_bytes=tuple(e.shared_bytes for e in artifact.entries)))
            warnings += [(variant, warning) for warning in artifact.warnings]
        if artifacts:
            from cubebuild.launchers import GeneratedFile, launcher_files

            held = []
            for each, is_tuned in (*((each, True) for _, each in ranked), *((each, False) for each, _ in candidates)):
                if made := artifacts.get((each.variant.label, is_tuned)):
                    # The plainly named one has lost its `when`, by which a launcher must still go.
                    program = made[0]._replace(preference=each.program.preference)
                    views = tuple(each for each in program.signature.tensors if each.placement)
                    held.append(GeneratedFile(program.flattened(), made[1], is_tuned, made[2], views))
            texts = launcher_files(spec, target, held)
            files |= {f"{target.name}/{name}": text.encode() for name, text in texts.items()}
        return TargetBuild(
            inputs=dict.fromkeys(inputs, b""),
            outputs={path: digest(files[path]) for entry in entries for path in entry.paths},
            entries=tuple(entries),
            warnings=(*merged(warnings, len(kernel.variants)), *outdated),
            refusals=tuple(merged(refusals, len(kernel.variants))),
        )


_NOTHING = TargetBuild({}, {}, (), (), ())
_TUNED_RANK = -1  # before every default
_SPARE_RANK = 500  # after the defaults: files that only a launcher picks, for its device or for odd sizes


def _generate_group(state: tuple[Generator, Sequence[Sequence[tuple[Target, Built]]]], position: int) -> _Ready:
    (generator, groups), made = state, {}
    for target, (variant, program) in groups[position]:
        with suppress(SpecError):  # it comes up again, in its turn
            made[target.name, variant.label, program.symbol] = generator.artifact(program, target)
    return made


def _host_of(target: Target) -> str | None:
    return LAUNCHERS[target.runner].host if target.runner in LAUNCHERS else None


def _without_launcher(kernel: CompiledKernel, target: Target) -> list[tuple[Variant, Diagnostic]]:
    """Only a compiler can tell how a file lays out its arguments, and `gen` runs none."""
    message = f"`{kernel.spec.name}` gets no launcher for {target.name}, where your own file serves it"
    return [
        (variant, Diagnostic(message, own.source.span, "go on calling it from your host code", severity="warning"))
        for variant, program in kernel.variants
        for launch in program.on(target.name).kernels
        for own in launch.sources
        if kernel.is_for(target.name, variant)
    ]


def _inputs(spec: KernelSpec | LibrarySpec) -> Iterator[Path]:
    """Every file that was read for a spec, and each that would be read if it existed."""
    yield spec.path
    libraries, waiting = set(), list(spec.libraries)
    while waiting:
        if (path := (library := waiting.pop()).path) not in libraries:
            libraries.add(path)
            waiting += library.libraries
            yield path
            if path.suffix in SUFFIXES:  # `use: tiles` takes the first of tiles, tiles.yaml and tiles.yml
                yield from (path.with_suffix(suffix) for suffix in ("", *SUFFIXES[: SUFFIXES.index(path.suffix)]))
    yield from spec.own_files if isinstance(spec, KernelSpec) else ()
    for test in spec.tests if isinstance(spec, KernelSpec) else ():
        yield from (data.path for data in (*test.inputs.values(), *test.expect.values()) if isinstance(data, File))


def _summary(kernel: CompiledKernel, pins: Pins) -> KernelSummary:
    spec = kernel.spec
    chosen = expand(spec, pins) if spec.derived else [variant for variant, _ in kernel.variants]  # built or not
    own = [name for name in pins if normalised(name) in spec.choices]
    return KernelSummary(
        name=spec.name,
        span=spec.span,
        symbols=tuple(symbol for variant in chosen for symbol in (variant.symbol, variant.plain_symbol)),
        pinned={name: [plain_settings(variant).get(name) for variant in chosen] for name in map(normalised, own)},
        is_strategy_pinned=STRATEGY in pins,
        pins_met=tuple((name, value) for name in own for value in pins[name] if expand(spec, {name: [value]})),
        own_files=tuple(map(str, spec.own_files)),
    )
