"""Computes every test's data before anything runs, and refuses tests that could not fail."""

import pickle
from collections.abc import Iterator, Sequence
from typing import IO, NamedTuple

import numpy as np

from cubebuild.document import Loc
from cubebuild.ir.program import Parameter, Program
from cubebuild.project.compile import CompiledKernel
from cubebuild.reference.cases import Case
from cubebuild.reference.values import widened
from cubebuild.spec.binding import GridError, UnmetRequirement, check_grids, shape_of
from cubebuild.spec.compute.computation import Computation, Constant
from cubebuild.spec.model import Test, Variant
from cubebuild.spec.reading.problems import merged
from cubebuild.spec.test_data import selects
from cubebuild.support.diagnostics import CubebuildError, Diagnostic, SpecError
from cubebuild.support.phrases import listed
from cubebuild.symbolic.formula import Number
from cubebuild.verify.claims import Claims, claims_of
from cubebuild.verify.leeway import of_body
from cubebuild.verify.oracle import Oracle
from cubebuild.verify.python.runner import PythonRunner, ReferenceLost
from cubebuild.verify.stress.probes import Probe, Prober
from cubebuild.verify.tolerance import needs_leeway
from cubebuild.verify.trial import Trial

NOT_FINITE_TEST = "stress: infinities and NaN"


class StoredTrial(NamedTuple):
    """A trial that waits in a file, so that memory holds one at a time however many there are."""

    label: str
    store: IO[bytes]
    offset: int
    length: int
    probe: Probe | None = None  # if `--stress` added it
    why_not: str = ""  # why it must not run, in which case nothing is stored

    def pickled(self) -> bytes:
        self.store.seek(self.offset)
        return self.store.read(self.length)


def store_trial(trial: Trial, store: IO[bytes], probe: Probe | None = None) -> StoredTrial:
    offset = store.tell()
    pickle.dump(trial, store, pickle.HIGHEST_PROTOCOL)
    return StoredTrial(trial.case.label, store, offset, store.tell() - offset, probe)


class Subject(NamedTuple):
    """A variant, and the tests that apply to it."""

    kernel: CompiledKernel
    variant: Variant
    program: Program
    tests: list[tuple[Test, list[StoredTrial]]]
    prober: Prober | None = None  # if `--stress` added some
    claims: Claims = {}  # which the spec's own tests must bear out between them


class Suite(NamedTuple):
    subjects: list[Subject]
    warnings: list[Diagnostic]


def build_suite(
    kernels: Sequence[CompiledKernel],
    store: IO[bytes],
    keyword: str,
    is_narrowed: bool,
    python: PythonRunner | None = None,
) -> Suite:
    """`keyword` selects by kernel or test name. `is_narrowed` says that the kernels lack some of their variants."""
    suite = Suite([], [])
    refusals: list[Diagnostic] = []
    for kernel in kernels:
        spec = kernel.spec
        is_whole = keyword.casefold() in spec.name.casefold()
        tests = [test for test in spec.tests if is_whole or keyword.casefold() in test.name.casefold()]
        builder = _KernelSuite(kernel, store, python)
        subjects = [builder.subject(variant, program, tests) for variant, program in kernel.variants]
        found = merged(builder.faults, len(subjects))
        if not found and not is_narrowed:
            found += builder.idle_tests(tests, subjects)
        if not found and is_whole:
            found += merged(builder.untested(subjects), len(subjects))
            subjects = [each._replace(claims=builder.claims.get(each.variant.symbol, {})) for each in subjects]
        for diagnostic in (*kernel.warnings, *found):
            (refusals if diagnostic.severity == "error" else suite.warnings).append(diagnostic)
        suite.subjects.extend(subject for subject in subjects if subject.tests)
    if refusals:
        raise SpecError(*refusals)
    if not suite.subjects:
        raise nothing_to_verify(keyword)
    return suite


def nothing_to_verify(keyword: str) -> CubebuildError:
    return CubebuildError(f"no kernel or test matches `{keyword}`" if keyword else "there is no kernel to verify")


def trials_of(
    kernel: CompiledKernel, variant: Variant, program: Program, store: IO[bytes], python: PythonRunner | None = None
) -> Subject:
    """One variant, with whichever of its spec's tests apply to it."""
    builder = _KernelSuite(kernel, store, python)
    subject = builder.subject(variant, program, kernel.spec.tests)
    if builder.faults:
        raise SpecError(*merged(builder.faults, 1))
    return subject._replace(claims=builder.claims_for(subject))


class _KernelSuite:
    def __init__(self, kernel: CompiledKernel, store: IO[bytes], python: PythonRunner | None) -> None:
        self.python = python
        self.oracles: dict[str, Oracle] = {}  # by variant
        self.claims: dict[str, Claims] = {}
        self.kernel = kernel
        self.spec = kernel.spec
        self.store = store
        self.faults: list[tuple[Variant, Diagnostic]] = []
        self.unmet: list[tuple[Variant, Test, UnmetRequirement]] = []
        self.sizes_run: set[tuple[Loc, str, Number]] = set()  # by test and name
        self.compared: set[tuple[str, str]] = set()  # by variant, the outputs of which a finite value is wanted
        self.filled: set[tuple[str, str]] = set()  # likewise, those that `ensure` reads and that have elements

    def subject(self, variant: Variant, program: Program, tests: Sequence[Test]) -> Subject:
        subject = Subject(self.kernel, variant, program, [])
        self.oracles[variant.symbol] = Oracle(self.spec, variant, program.signature, self.python)
        for test in tests:
            try:
                if selects(test, variant) and (trials := list(self.trials(variant, program, test))):
                    subject.tests.append((test, trials))
            except GridError as problem:
                self.faults.append((variant, problem.diagnostic.noting(f"in the test `{test.name}`")))
            except ReferenceLost:  # each further test might wait as long
                raise
            except SpecError as problem:
                self.faults += [(variant, diagnostic) for diagnostic in problem.diagnostics]
        return subject

    def trials(self, variant: Variant, program: Program, test: Test) -> Iterator[StoredTrial]:
        spec, oracle = self.spec, self.oracles[variant.symbol]
        for case in oracle.cases(test):
            if isinstance(case, Case):
                if not (oracle.outputs or test.expects_nothing):
                    raise SpecError(
                        Diagnostic("this kernel has no output, so a test has nothing to compare", spec.span)
                    )
                check_grids(program, case.values)
                self.sizes_run.update((test.loc, name, case.values[name]) for name in test.sizes)
                if why_not := oracle.why_not(test):
                    yield StoredTrial(case.label, self.store, 0, 0, why_not=why_not)
                    continue
                for name, output in () if test.expects_nothing else oracle.outputs.items():
                    if _is_informative(case, output, oracle.compute):
                        self.compared.add((variant.symbol, name))
                    if name in oracle.ensured and all(shape_of(output, case.values)):
                        self.filled.add((variant.symbol, name))
                yield store_trial(oracle.trial(self.with_leeways(case, test, program, oracle), test), self.store)
            else:
                self.unmet.append((variant, test, case))

    def with_leeways(self, case: Case, test: Test, program: Program, oracle: Oracle) -> Case:
        """The body is asked about small elements only where nothing that is independent of it can be."""
        unsure = {
            name: each
            for name, each in case.expected.items()
            if needs_leeway(self.spec, test, oracle.outputs[name].type.element, each)
            or (each.leeway is not None and np.isnan(each.leeway).any())
        }
        measured, expected = of_body.leeways(program, case) if unsure else {}, dict(case.expected)
        for name in unsure.keys() & measured.keys():
            known = unsure[name].leeway
            leeway = measured[name] if known is None else np.where(np.isnan(known), measured[name], known)
            expected[name] = unsure[name]._replace(leeway=leeway)
        return case._replace(expected=expected)

    def claims_for(self, subject: Subject) -> Claims:
        symbol = subject.variant.symbol
        oracle = self.oracles[symbol]
        whole = (name for name, output in oracle.outputs.items() if not output.is_partial)
        return claims_of(
            oracle, [name for name in whole if (symbol, name) in self.compared or name not in oracle.ensured]
        )

    def idle_tests(self, tests: Sequence[Test], subjects: Sequence[Subject]) -> Iterator[Diagnostic]:
        used = {test.loc for subject in subjects for test, _ in subject.tests}
        for test in tests:
            if test.loc not in used:
                reason = next((str(unmet) for _, other, unmet in self.unmet if other is test), "")
                problem = Diagnostic(f"`{test.name}` applies to no variant, so it would check nothing", test.span)
                yield problem.noting(reason or "`require` rules out each variant that it asks for")
                continue
            for name, sizes in test.sizes.items():
                if idle := [size for size in sizes if (test.loc, name, size) not in self.sizes_run]:
                    message = f"no variant can run `{test.name}` with {name} = {', '.join(map(str, idle))}"
                    span = self.spec.document.span(*test.loc, "sizes", name)
                    variant, unmet = next((each, unmet) for each, other, unmet in self.unmet if other is test)
                    help = "take it out, or pick a size that meets the requirements"
                    derivation = variant.strategy.derivation
                    if derivation and unmet.requirement.span in {code.span for code in derivation.implied}:
                        help = "the shapes in `compute` rule it out; if they should not, check its axes"
                    yield Diagnostic(message, span, help).noting(str(unmet))

    def untested(self, subjects: Sequence[Subject]) -> Iterator[tuple[Variant, Diagnostic]]:
        """Tune values other than the defaults are not variants of their own, and only earn a warning."""
        spec, seen = self.spec, set()
        for subject in subjects:
            variant = subject.variant
            choice = repr([variant.strategy.name, *(variant.settings[name] for name in spec.variants)])
            if not spec.tests:
                help = "add one under `tests`; with `compute`, its sizes are enough"
                yield variant, Diagnostic(f"`{spec.name}` has no tests, so there is nothing to verify", spec.span, help)
            elif not subject.tests:
                reason = next((str(unmet) for other, _, unmet in self.unmet if other is variant), "")
                problem = Diagnostic(
                    f"no test applies to the variant {variant.label or spec.name}",
                    spec.document.span("tests", key=True),
                    "add a test that it can run",
                    severity="warning" if choice in seen else "error",
                )
                yield variant._replace(pins={}), problem.noting(reason or "each test's `variants` leave it out")
            elif all(test.expects_nothing for test, _ in subject.tests):
                message = "each test has `expect: nothing`, so no value that the kernel writes is checked"
                yield variant, Diagnostic(message, spec.document.span("tests", key=True), severity="warning")
            elif any(trial.why_not for _, trials in subject.tests for trial in trials):
                pass  # the tests that are skipped may well show what the others do not
            elif blind := [
                tensor.name
                for tensor in subject.program.signature.by_field().tensors
                if tensor.is_output and (variant.symbol, tensor.name) not in self.compared | self.filled
            ]:
                problem = Diagnostic(
                    f"no test compares a finite value of {listed(blind)}, so a wrong kernel could pass",
                    spec.document.span("tests", key=True),
                    "add a test with sizes above 0, and with `inputs` or `ranges` for which the result is a number",
                    severity="warning" if choice in seen else "error",
                )
                yield variant, problem
            elif choice not in seen:
                self.claims[variant.symbol] = self.claims_for(subject)
            seen.add(choice)


def _is_informative(case: Case, output: Parameter, compute: Computation | None) -> bool:
    """Whether matching this output shows anything. Many wrong kernels agree on NaN, on infinity and on no values."""
    if not all(shape_of(output, case.values)):
        return any(dimension.text == "0" for dimension in output.shape)  # it is empty for every call
    if output.name not in case.expected:
        return False
    if np.isfinite(widened(case.expected[output.name].array, output.type.element)).any():
        return True
    if compute is None or output.name not in compute.results:
        return False
    # A kernel that fills a tensor with -inf has no finite value to give.
    (source,) = compute.steps[compute.results[output.name].step].operands
    return isinstance(compute.steps[source].term, Constant)
