"""All that says what one variant's outputs should be: `compute` or `reference`, and `ensure`."""

import math
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from cubebuild.arrays import Array, convert, dtype_of, field_of
from cubebuild.ir.program import Parameter, Signature
from cubebuild.ir.types import F32, Element
from cubebuild.reference.cases import Case, Expected, build_cases
from cubebuild.spec.binding import UnmetRequirement, shape_of
from cubebuild.spec.compute.parse import read_compute
from cubebuild.spec.ensure import Condition, read_ensure
from cubebuild.spec.model import KernelSpec, Test, Variant, entry_for
from cubebuild.spec.test_data import plan_test
from cubebuild.support.diagnostics import SpecError, error
from cubebuild.verify.conditions.evaluation import Tolerances
from cubebuild.verify.conditions.judge import Conditions
from cubebuild.verify.leeway import of_reference
from cubebuild.verify.python.results import Output
from cubebuild.verify.python.runner import PythonRunner
from cubebuild.verify.tolerance import needs_leeway, stated_for
from cubebuild.verify.trial import Trial, trial_for

NOT_RUN = "its `reference` is Python code, which runs only with `--run-python`, or `run_python: true` in cubebuild.yaml"


class Oracle:
    def __init__(
        self, spec: KernelSpec, variant: Variant, signature: Signature, python: PythonRunner | None = None
    ) -> None:
        signature = signature.by_field()
        self.spec, self.variant, self.signature, self.python = spec, variant, signature, python
        if absence := spec.reference and spec.reference.absence():
            raise SpecError(absence)
        self.compute = read_compute(spec, variant, signature)
        self.ensure = read_ensure(spec, variant, signature)
        self.outputs = {tensor.name: tensor for tensor in signature.tensors if tensor.is_output}
        self.ensured = self.ensure.outputs if self.ensure else frozenset()

    @property
    def is_withheld(self) -> bool:
        """Whether there is a reference that may not run."""
        return self.spec.reference is not None and self.python is None

    @property
    def covers_all(self) -> bool:
        """Whether any data can be judged, with no `expect`."""
        if self.spec.reference:
            return not self.is_withheld
        return bool(self.outputs) and self.outputs.keys() <= self.ensured.union(
            self.compute.results if self.compute else ()
        )

    def why_not(self, test: Test) -> str:
        """Why it cannot run, if it cannot."""
        return NOT_RUN if self.is_withheld and not (test.expects_nothing or self.is_stated(test)) else ""

    def is_stated(self, test: Test) -> bool:
        return all(entry_for(name, test.expect) for name in self.outputs)

    def cases(self, test: Test, made_up_in: KernelSpec | None = None) -> Iterator[Case | UnmetRequirement]:
        """A test that `--stress` made up comes with a copy of the spec whose document holds it."""
        plan, compute = plan_test(made_up_in or self.spec, self.variant, self.signature, test), self.compute
        if test.expects_nothing:
            yield from build_cases(plan, None, self.outputs)
            return
        for case in build_cases(plan, compute, self.outputs if self.spec.reference else self.ensured):
            if not (isinstance(case, Case) and self.spec.reference and self.python):
                yield case
                continue
            try:
                yield self.referred(case, test, is_quiet=made_up_in is not None)
            except SpecError as problem:
                raise _in_test(problem, test, case) from None

    def trial(self, case: Case, test: Test, most_elements: float = math.inf) -> Trial:
        """Raises SpecError if `ensure` has no value for these inputs, or TooLarge if it has too many."""
        trial = trial_for(case, self.spec, test, self.signature)
        if self.ensure is None or test.expects_nothing:
            return trial
        conditions = Conditions(self.ensure, tuple(self.tolerances(test, each) for each in self.ensure.conditions))
        try:
            conditions.rehearse(case, most_elements)
        except SpecError as problem:
            raise _in_test(problem, test, case) from None
        return trial._replace(conditions=conditions)

    def tolerances(self, test: Test, condition: Condition) -> Tolerances:
        """Those of the coarsest float that it reads. A condition on integers alone may still work in floats."""
        elements = [self.outputs[name].type.element for name in sorted(condition.outputs)]
        floats = [each for each in elements if not (each.is_int or each.is_bool)]
        coarsest = min(floats, key=lambda each: (-each.rtol if each.rtol else -1, each.name), default=F32)
        atol, rtol = stated_for(coarsest, test.atol, self.spec.atol), stated_for(coarsest, test.rtol, self.spec.rtol)
        return Tolerances(atol, coarsest.rtol if rtol is None else rtol, coarsest)

    def referred(self, case: Case, test: Test, is_quiet: bool) -> Case:
        assert self.spec.reference is not None
        reference = self.spec.reference
        results = self.reference_results(case, case.names(self.signature), is_quiet)
        for name in self.outputs.keys() - results.keys() - case.expected.keys() - self.ensured:
            help = "return it, give it under `expect`, or read it in `ensure`"
            raise error(f"`{reference.function}` returns nothing for the output `{name}`", reference.span, help)
        given = {name: self.expected(name, array) for name, array in results.items()}
        measured = self.leeways(case, test, given, results)
        given = {name: each._replace(leeway=measured.get(name)) for name, each in given.items()}
        stated = {
            name: each._replace(computed=given.get(name), leeway=measured.get(name))
            for name, each in case.expected.items()
        }
        return case._replace(expected=given | stated)

    def leeways(
        self, case: Case, test: Test, given: Mapping[str, Expected], results: Mapping[str, Array]
    ) -> dict[str, Array]:
        elements = {name: self.outputs[name].type.element for name in given}
        elements = {name: each for name, each in elements.items() if needs_leeway(self.spec, test, each, given[name])}
        if elements:
            with suppress(SpecError):  # it may insist on a property that nearby inputs lack, such as symmetry
                call = partial(self.reference_results, case)
                return of_reference.leeways(case.names(self.signature), results, elements, call)
        return {}

    def reference_results(self, case: Case, names: Mapping[str, Array], is_quiet: bool = True) -> dict[str, Array]:
        assert self.spec.reference is not None and self.python is not None
        chosen = {name: self.variant.settings[name] for name in self.spec.variants}
        offered: dict[str, Any] = {k: dtype_of(v) if isinstance(v, Element) else v for k, v in chosen.items()}
        offered |= {size: int(names[size]) for size in self.signature.sizes}
        for each in (parameter for parameter in self.signature.parameters if parameter.is_input):
            if each.leaf is None:
                array = np.array(names[each.name], order="C")
                offered[each.name] = array if each.is_tensor else array[()]
            elif each.owner not in offered:
                offered[each.owner] = _as_records(each, names)
        outputs = [
            Output(name, each.type.element, (*shape_of(each, case.values), *[2] * each.type.element.is_pair))
            for name, each in self.outputs.items()
        ]
        return self.python.results(self.spec.reference, offered, outputs, is_quiet)

    def expected(self, name: str, exact: Array) -> Expected:
        """A type that has no tolerance of its own still admits what a kernel working in f32 may round to."""
        assert self.spec.reference is not None
        element, span = self.outputs[name].type.element, self.spec.reference.span
        is_tipped = exact.dtype.kind == "f" and not element.rtol
        with np.errstate(all="ignore"):
            near = [exact * (1 + share) for share in (-F32.rtol, F32.rtol) if is_tipped]
        return Expected(
            convert(exact, element), span, alternatives=tuple(Expected(convert(each, element), span) for each in near)
        )


def _as_records(field: Parameter, names: Mapping[str, Array]) -> Any:
    """The structs that have this field, with each field as wide as it is in `names`. `p.mass` is `p["mass"]`."""
    assert field.leaf is not None

    def dtype(name: str, element: Element) -> np.dtype[Any]:
        if not element.is_struct:
            return np.dtype((names[name].dtype, (2,) * element.is_pair))
        return np.dtype([(f.name, dtype(f"{name}.{f.name}", f.type.element), f.axes) for f in element.fields])

    rank = len(field.shape) - len(field.leaf.shape)
    records = np.zeros(names[field.name].shape[:rank], dtype(field.owner, field.leaf.struct))
    for leaf in field.leaf.struct.leaves:
        field_of(records, leaf)[...] = names[f"{field.owner}.{leaf.name}"]
    return records.view(np.recarray) if field.is_tensor else records.view(np.recarray)[()]


def _in_test(problem: SpecError, test: Test, case: Case) -> SpecError:
    sizes = f", with {case.label}" if case.label else ""
    return type(problem)(*(diagnostic.noting(f"in `{test.name}`{sizes}") for diagnostic in problem.diagnostics))
