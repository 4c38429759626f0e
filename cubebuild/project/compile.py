"""Compiles spec files, reporting all that is wrong with them at once."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from cubebuild.frontend import build_program
from cubebuild.frontend.builtins.natives import native_sources
from cubebuild.frontend.modules import library_module
from cubebuild.frontend.state import Sighting
from cubebuild.ir.program import Program, Signature
from cubebuild.project.paths import SIMULATOR, Pins, spec_files, target_folders
from cubebuild.spec.compute.parse import read_compute
from cubebuild.spec.input_ranges import data_within, ranges_by_field
from cubebuild.spec.model import File, KernelSpec, LibrarySpec, Variant
from cubebuild.spec.reading.loader import load_file
from cubebuild.spec.reading.problems import Problems, each_or_all_errors, merged
from cubebuild.spec.reading.values import item_locs, normalised, spelling
from cubebuild.spec.signature import signature_of
from cubebuild.spec.test_data import plan_test, selects
from cubebuild.spec.variants import expand
from cubebuild.support.diagnostics import CubebuildError, Diagnostic, Span, SpecError, error
from cubebuild.support.grouping import grouped
from cubebuild.support.phrases import suggestion
from cubebuild.tables.registry import Targets


class Built(NamedTuple):
    variant: Variant
    program: Program


class CompiledSpec(NamedTuple):
    spec: KernelSpec | LibrarySpec | None  # None for a table or a target file
    programs: list[Built]


class CompiledKernel(NamedTuple):
    spec: KernelSpec
    variants: list[Built]

    @property
    def warnings(self) -> list[Diagnostic]:
        found = ((variant, warning) for variant, program in self.variants for warning in program.warnings)
        return merged(found, len(self.variants))

    def is_for(self, target: str, variant: Variant | None = None) -> bool:
        if not self.has_code_for(target, variant):
            return False
        lists = (self.spec.targets, variant and variant.strategy.targets)
        return target == SIMULATOR or all(names is None or target in names for names in lists)

    def has_code_for(self, target: str, variant: Variant | None = None) -> bool:
        """False where there is no body, and the user's own files are for other targets."""
        return any(each.runs_on(target) for each in ([variant.strategy] if variant else self.spec.strategies))

    def by_variant(self, target: str) -> list[list[Built]]:
        """For each set of values under `variants`, its strategies and tune values that are for this target."""
        own = (each for each in self.variants if self.is_for(target, each.variant))
        return list(grouped(own, lambda each: self.spec.key_of(each.variant.settings)).values())


class Project(NamedTuple):
    files: list[Path]
    kernels: list[CompiledKernel]  # those of which the pins leave a variant
    targets: Targets


def load_spec(path: Path) -> KernelSpec | LibrarySpec | None:
    """As `load_file`, but a kernel that has only `compute` gets its strategies, and a `.json` file is a saved plan."""
    if path.suffix == ".json":
        from cubebuild.fusion.saved import load_plans

        return load_plans(path)
    spec = load_file(path)
    return with_strategies(spec) if isinstance(spec, KernelSpec) else spec


def with_strategies(spec: KernelSpec) -> KernelSpec:
    """With those that `compute` must supply, where there is neither a body nor a file."""
    if not spec.strategies:
        from cubebuild.fusion.derive import derive

        return derive(spec)
    if not spec.derived and (unserved := _unserved(spec)):
        from cubebuild.fusion.derive import derive_beside_files

        return derive_beside_files(spec, unserved)
    return spec


def _unserved(spec: KernelSpec) -> dict[str, Span]:
    """The names under `targets` for which there is neither a body nor a file. `compute` must serve them."""
    named = {spec.document.node(*loc).text: spec.document.span(*loc) for loc in item_locs(spec.document, "targets")}
    unserved = {name: span for name, span in named.items() if not any(each.runs_on(name) for each in spec.strategies)}
    if unserved and (spec.compute is None or spec.strategies[0].name):
        name, span = next(iter(unserved.items()))
        raise error(f"there is no `body`, and no file for {name}", span, "add one, or take this target out")
    return unserved


def compile_spec(
    path: Path, pins: Mapping[str, Sequence[str]] = {}, every_tune_value: bool = False, lazy: bool = False
) -> CompiledSpec:
    spec = load_spec(path)
    if isinstance(spec, LibrarySpec):
        library_module(spec)  # checks its definitions; their types are known only at a call
    programs = build_variants(spec, pins, every_tune_value, lazy) if isinstance(spec, KernelSpec) else []
    return CompiledSpec(spec, programs)


def build_variants(spec: KernelSpec, pins: Pins, every_tune_value: bool, lazy: bool = False) -> list[Built]:
    """`lazy` leaves out the derived strategies that are no default, which hold no code of the author's to check."""
    return build_each(spec, expand(spec, pins, every_tune_value), lazy)


def build_each(spec: KernelSpec, variants: Sequence[Variant], lazy: bool = False) -> list[Built]:
    def build(variant: Variant) -> Built | None:
        lowers = not (lazy and spec.derived) or bool(variant.strategy.default_on)
        return build_variant(spec, variant, lowers)

    return list(filter(None, each_or_all_errors(variants, build)))


def build_variant(
    spec: KernelSpec, variant: Variant, lowers: bool = True, sightings: list[Sighting] | None = None
) -> Built | None:
    """Unless it `lowers` the bodies, it checks only the signature, `compute` and the tests."""
    problems, built = Problems(), None
    with problems.collect():
        _check_data(spec, variant, signature_of(spec, variant), problems)
        if lowers:
            built = Built(variant, build_program(spec, variant, sightings))
    problems.raise_any()
    return built


def compile_project(
    paths: Sequence[Path], pins: Mapping[str, Sequence[str]] = {}, every_tune_value: bool = False
) -> Project:
    """Raises SpecError with the errors of every file, or CubebuildError if the paths or pins name nothing."""
    files = spec_files(paths)
    targets, kernels = targets_for(paths), []
    faults: list[Diagnostic] = []
    for file in files:
        try:
            spec, programs = compile_spec(file, pins, every_tune_value)
            if isinstance(spec, KernelSpec):
                check_target_names(spec, targets)
                kernels.append(CompiledKernel(spec, programs))
        except SpecError as problem:
            faults += problem.diagnostics
    if faults:
        raise SpecError(*dict.fromkeys(faults))  # a library's error comes up once for each of its users
    _check_pins(pins, kernels)
    return Project(files, [kernel for kernel in kernels if kernel.variants], targets)


def targets_for(paths: Sequence[Path]) -> Targets:
    return Targets(target_folders(paths))


def _check_data(spec: KernelSpec, variant: Variant, signature: Signature, problems: Problems) -> None:
    with problems.collect():
        compute = read_compute(spec, variant, signature)
        if spec.ensure:
            from cubebuild.spec.ensure import check_ensure  # which few specs need, and `gen` must start quickly

            check_ensure(spec, variant, signature, compute)
    with problems.collect():
        ranged = ranges_by_field(spec, signature)
        for parameter in (each for each in signature.by_field().parameters if each.name in ranged):
            with problems.collect():
                data_within(parameter, spec, variant, signature)
    for test in spec.tests:
        if selects(test, variant):
            with problems.collect():
                plan_test(spec, variant, signature, test)


def problems_in_files(spec: KernelSpec, variants: Sequence[Variant]) -> list[Diagnostic]:
    """What is wrong with the tests' data files, and a `reference` that is absent. Only `check` needs those to exist."""
    found: list[tuple[Variant, Diagnostic]] = []
    for test in spec.tests:
        if any(isinstance(data, File) for data in (*test.inputs.values(), *test.expect.values())):
            from cubebuild.reference.cases import check_files  # which loads NumPy

            for variant in variants:
                try:
                    if selects(test, variant):
                        check_files(plan_test(spec, variant, signature_of(spec, variant), test))
                except SpecError as problem:
                    found += [(variant, diagnostic) for diagnostic in problem.diagnostics]
    return [*filter(None, [spec.reference and spec.reference.absence()]), *merged(found, len(variants))]


def check_target_names(spec: KernelSpec, targets: Targets) -> None:
    spans = [spec.document.span(*loc) for loc in item_locs(spec.document, "targets")]
    named = [entry for strategy in spec.strategies for entry in (strategy.targets or {}).items()]
    stages = (stage for strategy in spec.strategies for stage in strategy.stages)
    named += [(name, source.span) for stage in stages for name, source in stage.sources.items()]
    for name, span in (*zip(spec.targets or (), spans, strict=True), *named):
        if name != SIMULATOR and name not in targets.names():
            help = suggestion(name, targets.names(), "targets")
            raise error(f"unknown target `{name}`", span, help)
    for source in native_sources(spec):
        known = [each for name in targets.names() for each in (name, *targets.get(name, "").table.architectures)]
        if source.target not in known:
            help = suggestion(source.target, known, "names")
            raise error(f"unknown target or architecture `{source.target}`", source.span, help)


def only_files(spec: KernelSpec, targets: Sequence[str]) -> Diagnostic:
    """Why a kernel that has no body is not for these targets."""
    files = {name: each for way in spec.strategies for stage in way.stages for name, each in stage.sources.items()}
    served = [name for name in files if any(strategy.runs_on(name) for strategy in spec.strategies)]
    message = f"`{spec.name}` is not for {', '.join(targets)}: it has no `body`, and files only for {', '.join(served)}"
    help = f"choose the target {served[0]}, or add a file there, or a `body`"
    help = "the simulator runs only a `body`" if list(targets) == [SIMULATOR] else help
    return Diagnostic(message, files[served[0]].span, help)


def _check_pins(pins: Pins, kernels: Sequence[CompiledKernel]) -> None:
    """A pin narrows the specs that have its name and leaves the others alone, but it must mean something to one."""
    choices = {kernel.spec.path: kernel.spec.choices for kernel in kernels}
    for name, values in pins.items():
        owners = [kernel for kernel in kernels if normalised(name) in choices[kernel.spec.path]]
        if not owners:
            known = dict.fromkeys(known for choice in choices.values() for known in choice)
            raise CubebuildError(f"--set: no spec has a variant `{name}`; {suggestion(name, known, 'variants')}")
        for value in values:
            if not any(expand(kernel.spec, {name: [value]}) for kernel in owners):
                offered = (choices[kernel.spec.path][normalised(name)].values for kernel in owners)
                others = dict.fromkeys(
                    spelling(other) for each in offered for other in each if spelling(other) != value
                )
                raise CubebuildError(f"--set: no variant has {name}={value}; {suggestion(value, others, 'values')}")
    if pins and not any(kernel.variants for kernel in kernels):
        raise CubebuildError("--set: no variant has all of these values at once")
