"""Where the sources under test come from: generated afresh, or read from what `gen` wrote earlier."""

from pathlib import Path

from cubebuild.build.manifest import FileRecord, SignatureRecord, UnsupportedRecord, read_manifest
from cubebuild.build.records import signature_record
from cubebuild.codegen.artifact import Artifact
from cubebuild.codegen.own import with_own_files
from cubebuild.ir.program import Program, Signature
from cubebuild.project.compile import CompiledKernel
from cubebuild.project.outputs import MANIFEST, TUNED
from cubebuild.project.paths import Pins
from cubebuild.selection.defaults import files_for, is_optional
from cubebuild.selection.lock import variant_of
from cubebuild.selection.tuned import as_tuned, built, with_more
from cubebuild.spec.model import STRATEGY, Derivation, Variant
from cubebuild.spec.overflow import is_against_overflow
from cubebuild.support.diagnostics import CubebuildError, Diagnostic, Span, UnsupportedError
from cubebuild.support.files import with_plain_line_ends
from cubebuild.tables.target import Target

_REGENERATE = "run `cubebuild gen` again"


class GeneratedFolder:
    def __init__(self, folder: Path) -> None:
        manifest = read_manifest(folder)
        if manifest is None:
            raise CubebuildError(f"there is no `{folder / MANIFEST}`; --from takes a folder that `gen` wrote")
        self.folder = folder
        self.targets = {record.target for record in manifest.records}
        self._records = {(record.kernel, record.symbol, record.target): record for record in manifest.records}
        self._extra: set[str] = set()  # symbols that are no default

    def with_tuned(self, kernel: CompiledKernel, pins: Pins) -> CompiledKernel:
        """With the other tune values that are here too: the winners of `gen --tuned-for`, and what launchers hold."""
        known = {symbol for variant, _ in kernel.variants for symbol in (variant.symbol, variant.plain_symbol)}
        records = {each.symbol: each for each in self._records.values() if each.kernel == kernel.spec.name}
        found, wanted = [], [variant_of(kernel.spec, variant) for variant, _ in kernel.variants]
        for record in (each for symbol, each in records.items() if symbol not in known):
            settings = record.variant | ({STRATEGY: record.strategy} if record.strategy else {})
            if not record.symbol.endswith(TUNED) and not any(each.items() <= settings.items() for each in wanted):
                continue
            chosen = built(kernel.spec, settings)
            if record.symbol.endswith(TUNED):
                if chosen is None:
                    raise CubebuildError(f"the spec no longer has `{record.symbol}` of `{self.folder}`; {_REGENERATE}")
                chosen = as_tuned(chosen)
            found += [chosen] if chosen and chosen.variant.symbol == record.symbol else []
        self._extra |= {each.variant.symbol for each in found}
        return with_more(kernel, found, pins)

    def architecture_of(self, target: str) -> str:
        """That of the target's files. Runs of `gen` for different specs may have left several."""
        files = (each for each in self._records.values() if isinstance(each, FileRecord) and each.target == target)
        names = sorted({each.architecture for each in files})
        return ", ".join(name or "portable" for name in names) if any(names) else ""

    def should_have(self, kernel: CompiledKernel, variant: Variant, target: Target) -> bool:
        """A strategy that is no default on this target is verified only if it was written."""
        usual = kernel._replace(variants=[each for each in kernel.variants if each.variant.symbol not in self._extra])
        defaults = (each for _, (each, _) in files_for(usual, target, is_pinned=False))
        needed = (each.pins for each in defaults if not is_optional(kernel.spec, each))
        is_written = self._record(kernel.spec.name, variant, target.name) is not None
        return is_written or (variant.symbol not in self._extra and variant.pins in needed)

    def _record(self, kernel: str, variant: Variant, target: str) -> FileRecord | UnsupportedRecord | None:
        found = (self._records.get((kernel, symbol, target)) for symbol in (variant.plain_symbol, variant.symbol))
        return next((each for each in found if each and (each.strategy or "") == variant.strategy.name), None)

    def artifact(self, variant: Variant, program: Program, target: Target) -> Artifact:
        """The user's own files are run where they are, as the spec now calls them."""
        record = self._record(program.name, variant, target.name)
        if isinstance(record, FileRecord):
            recorded = [getattr(launch, "source", None) is not None for launch in record.launches]
            wanted = [bool(kernel.sources) for kernel in program.on(target.name).kernels]
            if (any(recorded) or any(wanted)) and recorded != wanted:
                raise CubebuildError(f"`{self.folder / MANIFEST}` does not match the spec's `sources`; {_REGENERATE}")
            if any(wanted):
                return with_own_files(program, target, lambda *_: self._generated(variant, program, target.name))
        return self._generated(variant, program, target.name)

    def _generated(self, variant: Variant, program: Program, target: str) -> Artifact:
        """The file as it is, with the layout that the manifest gives it."""
        record = self._record(program.name, variant, target)
        if record is None:
            raise CubebuildError(f"`{self.folder / MANIFEST}` has no `{program.symbol}` for {target}; {_REGENERATE}")
        if not isinstance(record, FileRecord):
            raise UnsupportedError(*(Diagnostic(reason, program.span) for reason in record.reasons))
        path = self.folder / record.path
        if changed := _differences(record.signature, program.signature, variant.strategy.derivation):
            raise CubebuildError(f"`{path}` does not match the spec's signature ({', '.join(changed)}); {_REGENERATE}")
        try:
            return record.artifact(with_plain_line_ends(path.read_bytes()).decode())
        except OSError as problem:
            raise CubebuildError(f"cannot read `{path}`: {problem.strerror}; {_REGENERATE}") from None
        except UnicodeDecodeError:
            raise CubebuildError(f"`{path}` is not UTF-8; {_REGENERATE}") from None

    def located(self, problem: Diagnostic, artifact: Artifact) -> Diagnostic:
        """With the file's path wherever it points into that text."""
        files = (each for each in self._records.values() if isinstance(each, FileRecord))
        own = (
            each.path for each in files if each.target == artifact.target and Path(each.path).name == artifact.filename
        )
        path = str(self.folder / next(own, artifact.filename))

        def moved(span: Span) -> Span:
            return span._replace(path=path) if span.path == artifact.filename else span

        notes = (note._replace(span=note.span and moved(note.span)) for note in problem.notes)
        return problem._replace(span=moved(problem.span), notes=tuple(notes))


def _differences(recorded: SignatureRecord, signature: Signature, derivation: Derivation | None) -> list[str]:
    """Requirements against overflow, or implied by `compute`, do not count: their form changes with the prover."""
    implied = {code.span for code in derivation.implied} if derivation else set()
    stated = {each.condition.text for each in signature.requirements if each.span not in implied}

    def fields(record: SignatureRecord) -> dict[str, object]:
        own = (each for each in record.requirements if each in stated or not derivation)
        return dict(record) | {
            "arguments": [each.model_dump(exclude={"default"}) for each in record.arguments],  # no source holds those
            "requirements": [each for each in own if not is_against_overflow(each, signature)],
        }

    theirs = fields(recorded)
    return [name for name, value in fields(signature_record(signature)).items() if theirs[name] != value]
