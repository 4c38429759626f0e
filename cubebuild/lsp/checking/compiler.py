"""The steps of `check`, as a worker runs them. Any worker can take any step, since each names its snapshot."""

from collections.abc import Sequence
from typing import NamedTuple

from cubebuild.frontend.modules import library_module
from cubebuild.frontend.state import Sighting
from cubebuild.lsp.checking.fingerprints import Fingerprint, Fingerprints
from cubebuild.lsp.checking.types import types_in_bodies, types_in_spec
from cubebuild.lsp.places import Types, digest
from cubebuild.lsp.snapshot import Snapshot
from cubebuild.project.compile import build_variant, check_target_names, load_spec, problems_in_files, targets_for
from cubebuild.project.config_file import read_config
from cubebuild.spec.model import KernelSpec, LibrarySpec, Variant
from cubebuild.spec.reading.discovery import CONFIG, yaml_files
from cubebuild.spec.reading.loader import load_library
from cubebuild.spec.reading.problems import merged
from cubebuild.spec.variants import expand
from cubebuild.support.diagnostics import Diagnostic, SpecError
from cubebuild.support.resources import SPECS


class Job(NamedTuple):
    label: str
    fingerprint: Fingerprint | None


class Outcome(NamedTuple):
    job: Job
    errors: tuple[Diagnostic, ...]
    warnings: tuple[Diagnostic, ...]
    spec_types: Types
    body_types: Types


class _Loaded(NamedTuple):
    spec: KernelSpec
    variants: list[Variant]
    fingerprints: Fingerprints

    def job(self, number: int) -> Job:
        return Job(self.variants[number].label, self.fingerprints.of(self.variants[number]))


class Compiler:
    def __init__(self) -> None:
        self._number = -1
        self._loaded: _Loaded | None = None
        self._shipped = b""

    def jobs(self, snapshot: Snapshot) -> list[Job]:
        """One for each variant. Raises SpecError with what is wrong whatever the variant."""
        loaded = self._load(snapshot)
        return [loaded.job(number) for number in range(len(loaded.variants))] if loaded else []

    def build(self, snapshot: Snapshot, number: int, lowers: bool) -> Outcome:
        loaded = self._load(snapshot)
        assert loaded is not None
        spec, variant, sightings = loaded.spec, loaded.variants[number], list[Sighting]()
        errors = warnings = tuple[Diagnostic, ...]()
        try:
            built = build_variant(spec, variant, lowers, None if variant.strategy.derivation else sightings)
            warnings = built.program.warnings if built else ()
        except SpecError as problem:
            errors = problem.diagnostics
        types = types_in_spec(spec, variant), types_in_bodies(variant, sightings)
        return Outcome(loaded.job(number), errors, warnings, *types)

    def verdict(
        self, snapshot: Snapshot, errors: Sequence[Sequence[Diagnostic]], warnings: Sequence[Sequence[Diagnostic]]
    ) -> list[Diagnostic]:
        """From those of each variant. As in `check`, a step is taken only if those before it found no error."""
        loaded = self._load(snapshot)
        assert loaded is not None
        spec, variants, _ = loaded

        def of_all(found: Sequence[Sequence[Diagnostic]]) -> list[Diagnostic]:
            pairs = ((variant, each) for variant, own in zip(variants, found, strict=True) for each in own)
            return merged(pairs, len(variants))

        if any(errors):
            return of_all(errors)
        check_target_names(spec, targets_for([snapshot.path]))
        return problems_in_files(spec, variants) or of_all(warnings)

    def _load(self, snapshot: Snapshot) -> _Loaded | None:
        """None for a file that is not a kernel."""
        if snapshot.number != self._number:
            self._number = -1
            snapshot.install()
            if (shipped := _state_of_shipped_libraries(snapshot)) != self._shipped:
                load_library.cache_clear()
            self._shipped = shipped
            self._loaded, self._number = _load(snapshot, shipped), snapshot.number
        return self._loaded


def _state_of_shipped_libraries(snapshot: Snapshot) -> bytes:
    """The compiler reads each only once in a process, but going to a definition opens them in the editor."""
    files = yaml_files((SPECS / "lib").resolve())
    return digest([snapshot.texts.get(str(file)) or file.stat().st_mtime_ns for file in files])


def _load(snapshot: Snapshot, shipped: bytes) -> _Loaded | None:
    if snapshot.path.name == CONFIG:
        read_config(snapshot.path)
        return None
    spec = load_spec(snapshot.path)
    if isinstance(spec, LibrarySpec):
        library_module(spec)
    if not isinstance(spec, KernelSpec):
        return None
    return _Loaded(spec, expand(spec, every_tune_value=True), Fingerprints(spec, shipped))
