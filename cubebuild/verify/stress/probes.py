"""One made-up test. It is written as YAML and read back like any other, so what is printed is what ran."""

import json
import math
from collections.abc import Callable, Mapping
from functools import partial, reduce
from typing import NamedTuple

import numpy as np

from cubebuild.arrays import Array, convert
from cubebuild.document import Document
from cubebuild.document.scalars import resolve
from cubebuild.document.source import SourceText
from cubebuild.ir.program import Parameter, Program, Setting
from cubebuild.ir.types import ELEMENTS, F32, F64, Element
from cubebuild.reference.cases import Case, Expected
from cubebuild.reference.estimates import Estimate
from cubebuild.reference.evaluate import evaluate
from cubebuild.reference.hazards import UNSTABLE, StressAnalysis, UnusableData
from cubebuild.reference.input_ranges import finite_ends
from cubebuild.reference.precise import evaluate_precisely, outruns_doubles
from cubebuild.reference.shapes import shapes_in
from cubebuild.reference.values import EvaluationError, widened
from cubebuild.spec.compute.computation import Cast
from cubebuild.spec.input_ranges import bounds_of, ranges_by_field
from cubebuild.spec.model import InputRange, KernelSpec, Test
from cubebuild.spec.reading.cases import read_test
from cubebuild.spec.reading.keys import CaseKeys
from cubebuild.spec.reading.problems import Problems
from cubebuild.spec.reading.values import spelling
from cubebuild.spec.test_data import written_in_a_test
from cubebuild.support.diagnostics import SpecError
from cubebuild.symbolic.formula import Number
from cubebuild.verify.compare import matches
from cubebuild.verify.conditions.evaluation import TooLarge
from cubebuild.verify.oracle import Oracle
from cubebuild.verify.python.runner import ReferenceLost
from cubebuild.verify.stress.cancellation import (
    Arrays,
    HuddledCase,
    conditions_for_huddled,
    is_beyond_mild,
    is_huddled,
    rounds,
)
from cubebuild.verify.stress.data import Domain
from cubebuild.verify.stress.sensitivity import check_sensitivity
from cubebuild.verify.stress.sizes import Sizes, SizeSpace
from cubebuild.verify.tolerance import ErrorBounds, bounds_for, stated_for, widest
from cubebuild.verify.trial import Trial

_MOST_ELEMENTS = 1 << 19  # of one value. Windows or pairs can be many more than the elements of the arguments

_TOO_LARGE = "a value in `{}` that is too large to be worth the time"
_LOST = "a crash or a timeout of the reference"
_OUT_OF_RANGE = "an argument out of its range"


class Probe(NamedTuple):
    sizes: Sizes
    inputs: Mapping[str, str]  # as a test writes them; one that is left out has its usual data
    name: str = "found by stress"
    expects_nothing: bool = False  # even where the spec says what the outputs should be


class Discarded(Exception):
    """No kernel can be judged by this test. The text says what its data leads to."""


class Prober:
    """Makes the trials of one variant."""

    def __init__(self, program: Program, oracle: Oracle) -> None:
        """Where the oracle does not cover all outputs, its trials look only for faults."""
        self.oracle = oracle
        self.spec = spec = oracle.spec
        self.variant = variant = oracle.variant
        self.signature = signature = program.signature.by_field()
        self.compute = compute = oracle.compute if oracle.covers_all else None
        self.has_lost_reference = False
        self.stated_atols: dict[str, float] = {}  # by a probe's `repr`
        self.loosened: set[str] = set()  # likewise, those in which `isclose` allows more
        self.parameters = {parameter.name: parameter for parameter in signature.parameters}
        known = {name: [size for test in spec.tests for size in test.sizes.get(name, ())] for name in signature.sizes}
        self.ranges = ranges_by_field(spec, signature)
        intervals = {name: stated for name, stated in self.ranges.items() if isinstance(stated, InputRange)}
        self.bounds = {name: bounds_of(stated, spec, variant, signature) for name, stated in intervals.items()}
        self.admit_nan = {name for name, stated in intervals.items() if stated.admits_nan and not spec.fast_math}
        self.space = SizeSpace(program, known, self.ends_of)

        elements = [parameter.type.element for parameter in signature.parameters]
        casts = [term.element for term in (compute.terms() if compute else ()) if isinstance(term, Cast)]
        self.integer_bits = max(32, *(element.bits * element.is_int for element in (*elements, *casts)))
        self.precision = _working_precision(signature.parameters)

    @property
    def is_blind_to_rounding(self) -> bool:
        """Whether a condition of `ensure` may fail for no other reason than a sound kernel's rounding."""
        if not (ensure := self.oracle.ensure):
            return False
        return any(rounds(step) for each in ensure.conditions for step in each.computation.steps)

    def ends_of(self, name: str, sizes: Sizes) -> tuple[int, int] | None:
        """Of the range of an integer scalar, if it has one and these sizes settle it."""
        owner = next((each for each in self.parameters.values() if name in each.scalars), None)
        if owner is None or owner.name not in self.bounds:
            return None
        try:
            low, high = evaluate(self.bounds[owner.name], lambda size: np.asarray(sizes[size])).values()
            first, last = finite_ends(low, high, _part(owner))
        except (KeyError, SpecError, EvaluationError):
            return None
        return int(first), int(last)

    def domains(self, sizes: Sizes) -> dict[str, Domain]:
        """Of each input whose data can be chosen freely."""
        domains = {}
        for name, parameter in self.parameters.items():
            element, is_complex = _part(parameter), parameter.type.element.is_complex
            if name in self.bounds:
                try:
                    low, high = evaluate(self.bounds[name], lambda size: np.asarray(sizes[size])).values()
                    first, last = finite_ends(low, high, element)
                except (SpecError, EvaluationError):
                    raise Discarded(_OUT_OF_RANGE) from None
                admitted = {"-inf": low == -math.inf, "inf": high == math.inf, "nan": name in self.admit_nan}
                specials = tuple(word for word, is_admitted in admitted.items() if is_admitted and element.is_float)
                domains[name] = Domain(element, first, last, specials, is_complex)
            elif parameter.is_input and name not in self.ranges:
                domains[name] = Domain(element, element.min, element.max, (), is_complex)
        sized = self.sized(sizes)
        for name in sized.keys() & domains.keys():
            if not all(domains[name].holds(sizes[key]) for key in sized[name].scalars if key in sizes):
                raise Discarded(_OUT_OF_RANGE)
        return {name: domain for name, domain in domains.items() if name not in sized}

    def sized(self, sizes: Sizes) -> dict[str, Parameter]:
        """The scalars that have a number among the sizes."""
        return {name: each for name, each in self.parameters.items() if not sizes.keys().isdisjoint(each.scalars)}

    def text(self, probe: Probe) -> str:
        """An item of `tests`, not indented."""
        varying = {name: self.variant.chosen[name] for name in self.variant.pins}
        sizes = {name: size for name, size in probe.sizes.items() if name in self.signature.sizes}
        inputs = {name: str(written_in_a_test(each, probe.sizes)) for name, each in self.sized(probe.sizes).items()}
        inputs |= probe.inputs
        lines = [f"- name: {probe.name}"]
        for key, entries in (("variants", varying), ("sizes", sizes)):
            if entries:
                lines.append(f"  {key}: {{{', '.join(f'{name}: {_yaml(value)}' for name, value in entries.items())}}}")
        if inputs:
            lines += ["  inputs:", *(f"    {name}: {data}" for name, data in inputs.items())]
        return "\n".join(lines + ["  expect: nothing"] * (probe.expects_nothing or not self.oracle.covers_all))

    def read(self, probe: Probe) -> tuple[Test, KernelSpec]:
        """The test, and a copy of the spec whose document holds it. Raises Discarded if it would take too long."""
        self.domains(probe.sizes)
        compute = None if probe.expects_nothing else self.compute
        steps = (compute and shapes_in(compute, self.signature, probe.sizes)) or []
        if any(math.prod(step.result) > _MOST_ELEMENTS for step in steps):
            raise Discarded(_TOO_LARGE.format("compute"))
        spec = self.spec._replace(document=Document(SourceText("<stress>", f"tests:\n{self.text(probe)}")))
        problems = Problems()
        test = read_test(spec, 0, CaseKeys(), problems, names_are_known=True)
        problems.raise_any()
        return test, spec

    def trial(self, probe: Probe) -> Trial:
        """Raises Discarded unless every sound kernel would pass it."""
        test, spec = self.read(probe)
        if self.has_lost_reference:  # each further case might wait as long
            raise Discarded(_LOST)
        try:
            (case,) = self.oracle.cases(test, spec)
            if not isinstance(case, Case):
                raise Discarded(_OUT_OF_RANGE)
            special = self.check_stability(case, test)
        except ReferenceLost:
            self.has_lost_reference = True
            raise Discarded(_LOST) from None
        except UnusableData as reason:
            raise Discarded(str(reason)) from None
        except SpecError:
            raise Discarded(
                f"no value in `{'reference' if spec.reference else 'compute' if self.compute else 'ranges'}`"
            ) from None
        try:
            trial = self.oracle.trial(case, test, _MOST_ELEMENTS)
            given = case.names(self.signature) if self.is_blind_to_rounding else {}
            if trial.conditions and any(is_beyond_mild(given[name]) for name in given.keys() & probe.inputs.keys()):
                trial = trial._replace(conditions=conditions_for_huddled(trial.conditions, case, self.precision))
                self.loosened.add(repr(probe))
        except UnusableData as reason:
            raise Discarded(str(reason)) from None
        except TooLarge:
            raise Discarded(_TOO_LARGE.format("ensure")) from None
        except SpecError:
            raise Discarded("no value in `ensure`") from None
        # Where a test would allow more, because `compute` itself cancels, the printed one must state its tolerance.
        if stricter := [
            float(np.max(bounds.atol))
            for name, bounds in special.items()
            if (usual := trial.bounds[name]) and np.any(bounds.atol < usual.atol)
        ]:
            self.stated_atols[repr(probe)] = min(stricter)
        return trial._replace(bounds=trial.bounds | special)

    def check_stability(self, case: Case, test: Test) -> dict[str, ErrorBounds]:
        """Gives the bounds that replace the test's own, for the outputs of huddled data."""
        given = case.names(self.signature)
        outputs = {name: self.parameters[name].type.element for name in case.expected}
        is_finite = all(np.isfinite(array).all() for array in given.values())
        if is_finite and not all(
            np.isfinite(widened(case.expected[name].array, e)).all() for name, e in outputs.items()
        ):
            raise Discarded("an overflow or a NaN from finite inputs")
        if self.compute is None:
            return self.check_reference(case, test, outputs) if outputs else {}
        compute = self.compute
        # The allowance for rounding grows with it, and would make any data look stable.
        bounds = {name: bounds_for(self.spec, test, e, _unrounded(case.expected[name])) for name, e in outputs.items()}
        is_tolerant = any(each and (each.rtol or np.any(each.atol)) for each in bounds.values())
        try:
            worst = StressAnalysis(given.__getitem__, self.precision, self.integer_bits, is_tolerant).run(compute)
        except SpecError:  # as where an overflow moves an index
            raise Discarded(UNSTABLE) from None
        is_precise = self.precision == F64 and any(map(outruns_doubles, given.values()))
        exact = evaluate_precisely if is_precise else evaluate
        huddled, special = self.huddled(given, lambda inputs: exact(compute, inputs.__getitem__)), {}
        for name, element in outputs.items():
            want, own = case.expected[name].array, bounds[name]
            estimates = worst[name]
            if is_precise:  # the analysis works in doubles, so its own values may have cancelled to no number at all
                estimates = [_with_nan_as_error(each) for each in estimates]
            errors = [np.broadcast_to(each.error, want.shape) for each in estimates if each.error is not None]
            if huddled and errors and want.size and own and own.rtol:
                wanted, error = widened(want, element), reduce(np.maximum, errors)
                if (atol := huddled.for_rounding(element, wanted, error)) is not None:
                    if not all(_stays_within(each, want, element, own, is_tolerant) for each in estimates):
                        usual = bounds_for(self.spec, test, element, case.expected[name]) or own
                        own = special[name] = widest(usual, own._replace(atol=atol))
                elif (atol := huddled.for_any_formula(name, element, wanted, error)) is not None:
                    own = special[name] = self.with_atol(own, atol)
                    estimates = [each._replace(error=None) for each in estimates]
                    if is_precise:
                        estimates = [Estimate(np.where(np.isinf(each.value), np.inf, wanted)) for each in estimates]
            if not all(_stays_within(each, want, element, own, is_tolerant) for each in estimates):
                raise Discarded(UNSTABLE)
        return special

    def check_reference(self, case: Case, test: Test, outputs: Mapping[str, Element]) -> dict[str, ErrorBounds]:
        bounds = {name: bounds_for(self.spec, test, e, case.expected[name]) for name, e in outputs.items()}
        try:
            check_sensitivity(self.oracle, case, bounds, self.precision)
        except UnusableData as reason:
            huddled = self.huddled(case.names(self.signature), partial(self.oracle.reference_results, case))
            if not huddled or str(reason) != UNSTABLE:
                raise
            special = {}
            for name, own in bounds.items():
                wanted = widened(case.expected[name].array, outputs[name])
                if not (own and own.rtol) or (atol := huddled.for_any_formula(name, outputs[name], wanted)) is None:
                    raise
                special[name] = self.with_atol(own, atol)
            return special
        return {}

    def huddled(self, given: Arrays, exact: Callable[[Arrays], Arrays]) -> HuddledCase | None:
        return HuddledCase(given, exact, self.precision) if any(map(is_huddled, given.values())) else None

    def with_atol(self, bounds: ErrorBounds, atol: Array) -> ErrorBounds:
        """Or with the kernel's own, where that is larger."""
        return bounds._replace(atol=np.maximum(atol, stated_for(bounds.element, self.spec.atol) or 0))


def _working_precision(parameters: tuple[Parameter, ...]) -> Element:
    """The least that a kernel is expected to compute with: f32, unless the outputs need more or a type allows less."""
    floats = [parameter for parameter in parameters if _part(parameter).is_float]
    if any(parameter.type.element.name == "flex32" for parameter in floats):
        return ELEMENTS["f16"]
    deciding = [parameter for parameter in floats if parameter.is_output] or floats
    return F64 if deciding and all(_part(parameter) == F64 for parameter in deciding) else F32


def _part(parameter: Parameter) -> Element:
    return parameter.type.element.part or parameter.type.element


def _unrounded(expected: Expected) -> Expected:
    assert expected.estimate is not None
    return expected._replace(estimate=expected.estimate._replace(error=None), alternatives=())


def _with_nan_as_error(estimate: Estimate) -> Estimate:
    if not (is_nan := np.isnan(estimate.value)).any():
        return estimate
    return estimate._replace(error=np.where(is_nan, np.inf, 0 if estimate.error is None else estimate.error))


def _stays_within(worst: Estimate, want: Array, element: Element, bounds: ErrorBounds | None, may_flush: bool) -> bool:
    value, each = worst.value, element.part or element
    if each.is_float and may_flush:
        value = np.where(np.abs(value) < 2.0**each.lowest_exponent, 0, value)
    if worst.error is not None and want.size:
        allowed = 0 if bounds is None else bounds.atol + bounds.rtol * np.abs(widened(want, element) * 1.0)
        if (worst.error > allowed).any():
            return False
    return bool(matches(convert(value, element), want, bounds).all())


def _yaml(value: Setting | Number) -> str:
    is_plain = not isinstance(value, str) or (value.isidentifier() and resolve(value) == value)
    return spelling(value) if is_plain else json.dumps(value, ensure_ascii=False)
