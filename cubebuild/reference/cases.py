"""Turns a test into cases: for each combination of sizes, every input and every expected output."""

import hashlib
import math
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from cubebuild.arrays import Array, convert, dtype_of, field_of, from_constants, numbers
from cubebuild.ir.program import Parameter, Signature
from cubebuild.ir.types import F64, Element, Leaf
from cubebuild.reference.analysis import ErrorAnalysis, error_rule
from cubebuild.reference.estimates import Estimate, roundoff
from cubebuild.reference.evaluate import Randomness, evaluate
from cubebuild.reference.precise import evaluate_precisely, outruns_doubles
from cubebuild.reference.values import EvaluationError, narrowed, widened
from cubebuild.spec.argument_data import ArgumentData, Numbers
from cubebuild.spec.binding import Shape, ShapeError, UnmetRequirement, shape_of, take_sizes
from cubebuild.spec.compute.computation import Computation, Structure
from cubebuild.spec.test_data import CasePlan, check_rank, check_shape
from cubebuild.support.diagnostics import Diagnostic, Span, SpecError, error
from cubebuild.symbolic.formula import Number


class Expected(NamedTuple):
    array: Array
    span: Span  # where it comes from: `expect`, or `compute`
    is_stated: bool = False  # under `expect`
    estimate: Estimate | None = None  # if it comes from an expression
    computed: "Expected | None" = None  # what `compute` gives for an output that is stated too
    alternatives: "tuple[Expected, ...]" = ()  # with each step that rounding can tip gone one way, and the other
    is_a_sum: bool = False  # whether the last step is a sum along an axis, or a matrix product
    leeway: Array | None = None  # how far rounding may move each element. NaN where that was not measured


class Case(NamedTuple):
    label: str  # its sizes: "m=3, n=4"
    values: dict[str, Number]  # sizes, and scalars rounded to their types
    inputs: dict[str, Array]  # the `in` and `inout` tensors. Here and in `expected`, a struct is its fields
    expected: dict[str, Expected]  # none for an output that only `ensure` covers, or under `expect: nothing`

    def contents(self, tensor: Parameter) -> Array:
        """An input's data, else the values that are wanted, else zeros."""
        if tensor.is_input:
            return self.given(tensor)
        if tensor.type.element.is_struct:
            return self._of_fields(tensor, self.contents)
        if tensor.name in self.expected:
            return self.expected[tensor.name].array
        return np.zeros(shape_of(tensor, self.values), dtype_of(tensor.type.element))

    def given(self, parameter: Parameter) -> Array:
        """The data of an input, be it a tensor or a scalar."""
        if (element := parameter.type.element).is_struct:
            return self._of_fields(parameter, self.given)
        if parameter.is_tensor:
            return self.inputs[parameter.name]
        return from_constants([self.values[name] for name in parameter.scalars], element).reshape(parameter.lengths)

    def _of_fields(self, parameter: Parameter, data: Callable[[Parameter], Array]) -> Array:
        structs = np.zeros(shape_of(parameter, self.values), dtype_of(parameter.type.element))
        for field in parameter.fields:
            field_of(structs, field.leaf)[...] = data(field)
        return structs

    def names(self, signature: Signature) -> dict[str, Array]:
        """All that `compute` can read."""
        inputs = (parameter for parameter in signature.by_field().parameters if parameter.is_input)
        sizes = {name: np.asarray(self.values[name]) for name in signature.sizes}
        return sizes | {each.name: widened(self.given(each), each.type.element) for each in inputs}


def build_cases(
    plan: CasePlan, compute: Computation | None, covered: Collection[str] = ()
) -> Iterator[Case | UnmetRequirement]:
    """For each combination of sizes, its case or the requirement by which it does not apply.

    The outputs that are `covered` in some other way need no wanted values.
    """
    for sizes in plan.combinations():
        try:
            yield _CaseBuilder(plan, sizes, covered).build(compute)
        except UnmetRequirement as unmet:
            yield unmet


def check_files(plan: CasePlan) -> None:
    """Reads the test's files, and holds them against their arguments. It evaluates no expression."""
    for sizes in plan.combinations():
        builder = _CaseBuilder(plan, sizes)
        for source in plan.inputs:
            if source.has_shape or (isinstance(source.data, Numbers) and not source.parameter.is_tensor):
                builder.add_input(source)
        files = [(each, builder.data(each)) for each in (*plan.inputs, *plan.expect) if isinstance(each.data, Path)]
        if plan.can_resolve(builder.values):
            with suppress(UnmetRequirement):
                plan.resolve(builder.values)
                for source, array in files:
                    builder.fitted(source, array)


class _CaseBuilder:
    def __init__(self, plan: CasePlan, sizes: dict[str, Number], covered: Collection[str] = ()) -> None:
        self.covered = covered
        self.plan = plan
        self.seed = sorted(sizes.items())
        self.values = sizes
        self.parameters = {parameter.name: parameter for parameter in plan.signature.parameters}
        self.inputs: dict[str, Array] = {}
        self.shown: dict[str, Shape] = {}  # the shapes of the data so far that has all its axes

    def build(self, compute: Computation | None) -> Case:
        plan, shapes = self.plan, None
        for source in plan.inputs:
            # As soon as may be: data for sizes that do not apply could be huge, or have no meaning.
            if shapes is None and plan.can_resolve(self.values):
                shapes = plan.resolve(self.values)
            self.add_input(source)
            plan.solve(self.shown, self.values)
        shapes = shapes or plan.resolve(self.values)
        inputs = {
            source.parameter.name: self.fitted(source, self.inputs[source.parameter.name]) for source in plan.inputs
        }
        expected = self.expected(compute)
        tensors = {name: array for name, array in inputs.items() if self.parameters[name].is_tensor}
        return Case(self.label(), self.values, tensors, expected)

    def add_input(self, source: ArgumentData) -> None:
        parameter, array = source.parameter, self.data(source)
        if source.has_shape or array.ndim == len(parameter.shape):
            take_sizes(self.plan.signature, parameter, array.shape, self.values)
            self.shown[parameter.name] = array.shape
        for dimension in parameter.shape:
            if (
                not source.has_shape
                and dimension.text in self.plan.signature.sizes
                and dimension.text not in self.values
            ):
                message = f"this has the shape {list(array.shape)}, which does not show the size `{dimension}`"
                raise error(message, source.span, "add that size to `sizes`")
        self.inputs[parameter.name] = array
        if not parameter.is_tensor:
            given = np.ascontiguousarray(self.given(parameter.name))
            parts = given.reshape(-1).view(np.float64) if given.dtype.kind == "c" else given.ravel()
            self.values.update(zip(parameter.scalars, parts.tolist(), strict=True))

    def given(self, name: str) -> Array:
        """What an expression sees under this name."""
        if name not in self.inputs:
            if name not in self.values:  # as from `m * n`, where `m` is 0
                raise error(
                    f"this test's inputs do not show the size `{name}`", self.plan.test.span, "add it to `sizes`"
                )
            return np.asarray(self.values[name])
        source = next(source for source in self.plan.inputs if source.parameter.name == name)
        is_settled = all(dimension.names <= self.values.keys() for dimension in source.parameter.shape)
        array = self.fitted(source, self.inputs[name]) if is_settled else self.inputs[name]
        return widened(array, source.parameter.type.element)

    def data(self, source: ArgumentData) -> Array:
        """Rounded to the argument's type, and in whatever shape it comes."""
        parameter, data = source.parameter, source.data
        element = parameter.type.element
        if isinstance(data, Numbers):
            items = [int(item.real) for item in data.items] if element.is_int else data.items
            array = np.array(items, dtype=np.float64 if element.is_float or element.is_pair else dtype_of(element))
            array = array.reshape(*data.shape, 2) if array.size > math.prod(data.shape) else array.reshape(data.shape)
            array = array[..., None].repeat(2, axis=-1) if element.is_pair and not array.size else array
        elif isinstance(data, Path):
            array = self.loaded(data, parameter, source.span)
            check_rank(source, array.shape[: array.ndim - element.is_pair])
        else:
            array = evaluate(data, self.given, self.randomness(source))[parameter.name]
        return _as_argument(array, element, source.span)

    def randomness(self, source: ArgumentData) -> Randomness:
        parameter = source.parameter
        return cache(lambda: (_generator(parameter.name, self.seed), _with_halves(parameter, self.shape(source))))

    def loaded(self, path: Path, parameter: Parameter, span: Span) -> Array:
        element = parameter.type.element
        self.plan.check_bytes(path.stat().st_size)
        try:
            with path.open("rb") as file:
                array = np.lib.format.read_array(file, allow_pickle=False)
        except Exception as problem:  # a damaged header brings out errors of many kinds, even the tokenizer's
            raise error(f"cannot read `{path}`: {problem}", span, "it must be one array, from `numpy.save`") from None
        if parameter.leaf and array.dtype.names:
            array = _field_in_a_file(array, parameter.leaf, path, span)
        # The format has no names for the types of ml_dtypes, so `numpy.save` leaves their bytes alone.
        is_bits = (
            array.dtype == dtype_of(element) and (element.is_pair or element.is_storage) and array.dtype.kind == "u"
        )
        if is_bits or (array.dtype == np.dtype((np.void, element.size)) and dtype_of(element).kind == "V"):
            return numbers(array.view(dtype_of(element)), element)
        if array.dtype.kind not in ("biufc" if element.is_complex else "biuf"):
            raise error(f"`{path}` holds {array.dtype}, which are not real numbers", span)
        array = array.astype(array.dtype.newbyteorder("="), copy=False)
        if (element.is_int or element.is_bool) and (misfits := convert(array, element) != array).any():
            raise error(f"`{path}` holds {array[misfits].flat[0]}, which does not fit {element}", span)
        return array

    def shape(self, source: ArgumentData) -> Shape:
        try:
            shape = shape_of(source.parameter, self.values)
        except ShapeError as problem:
            raise error(str(problem), self.plan.test.span) from None
        return shape

    def fitted(self, source: ArgumentData, array: Array) -> Array:
        shape = self.shape(source)
        if source.has_shape:
            check_shape(source, array.shape, shape, self.values)
            return array.reshape(shape)
        self.plan.check_bytes(int(np.prod(shape, dtype=object)) * array.itemsize)
        return self.broadcast(array, source.parameter, shape, source.span)

    def broadcast(self, array: Array, parameter: Parameter, shape: Shape, span: Span) -> Array:
        if array.shape == shape:
            return array
        whole = np.empty(shape, array.dtype)
        try:
            whole[...] = array
        except ValueError:
            message = f"this has the shape {list(array.shape)}, which does not broadcast to {list(shape)}"
            problem = Diagnostic(f"{message}, the shape of `{parameter.name}`", span)
            raise SpecError(problem.noting("it is declared here", parameter.span)) from None
        return whole

    def expected(self, compute: Computation | None) -> dict[str, Expected]:
        test = self.plan.test
        stated = {source.parameter.name: self.stated(source) for source in self.plan.expect}
        missing = [name for name, output in self.parameters.items() if output.is_output and name not in stated]
        computable = compute.results if compute else {}
        for name in (name for name in missing if name not in computable and name not in self.covered):
            message = f"this test has nothing to compare the output `{name}` with"
            raise error(
                message, test.span, f"give `{name}` under `expect`, assign it in `compute`, or read it in `ensure`"
            )
        missing = [name for name in missing if name in computable]
        computed = {}
        if compute and missing:
            try:
                computed = self.analysed(compute)
            except SpecError as problem:
                sizes = f", with {self.label()}" if self.label() else ""
                raise SpecError(*(d.noting(f"in `{test.name}`{sizes}") for d in problem.diagnostics)) from None
        elif compute:
            with suppress(SpecError):  # `expect` is how a test covers data for which `compute` has no value
                computed = self.analysed(compute)
        stated = {name: each._replace(computed=computed.get(name)) for name, each in stated.items()}
        return stated | {name: computed[name] for name in missing}

    def stated(self, source: ArgumentData) -> Expected:
        if not isinstance(source.data, Computation):
            return Expected(self.fitted(source, self.data(source)), source.span, is_stated=True)
        (expected,) = self.analysed(source.data, self.randomness(source)).values()
        return expected._replace(span=source.span, is_stated=True)

    def analysed(self, computation: Computation, randomness: Randomness | None = None) -> dict[str, Expected]:
        rtol = max(self.parameters[name].type.element.rtol for name in computation.results)
        estimates = ErrorAnalysis(self.given, rtol, randomness).run(computation)
        if randomness is None:
            self.refine(computation, estimates)
        expected = {}
        for name, result in computation.results.items():
            own, *others = (self.for_output(name, each, result.span) for each in estimates[name])
            last = computation.steps[computation.steps[result.step].operands[0]].term
            is_a_sum = error_rule(last) == "sum" or (isinstance(last, Structure) and last.op == "matmul")
            expected[name] = own._replace(alternatives=tuple(others), is_a_sum=is_a_sum)
        return expected

    def refine(self, computation: Computation, estimates: dict[str, list[Estimate]]) -> None:
        """Doubles cannot judge an f64 kernel where they cancel just as it does."""
        lossy = [
            name for name in estimates if self.parameters[name].type.element == F64 and _is_lost(estimates[name][0])
        ]
        if lossy and any(outruns_doubles(each) for each in self.inputs.values()):
            with suppress(SpecError):
                precise = evaluate_precisely(computation, self.given)
                for name in lossy:
                    estimates[name][0] = estimates[name][0]._replace(value=precise[name])

    def for_output(self, name: str, estimate: Estimate, span: Span) -> Expected:
        output = self.parameters[name]
        shape = shape_of(output, self.values)
        array = self.broadcast(_as_argument(estimate.value, output.type.element, span), output, shape, span)

        def spread(each: Array) -> Array:
            return self.broadcast(each, output, _with_halves(output, shape), span)

        return Expected(array, span, estimate=estimate.with_margins(spread)._replace(value=spread(estimate.value)))

    def label(self) -> str:
        return ", ".join(f"{size}={self.values[size]}" for size in self.plan.signature.sizes)


def _is_lost(estimate: Estimate) -> bool:
    """Whether rounding may have taken half of a double's digits, or led to a NaN."""
    most = math.sqrt(roundoff(F64)) * estimate.magnitude
    return bool(np.isnan(estimate.value).any() or (estimate.error is not None and (estimate.error > most).any()))


def _field_in_a_file(array: Array, leaf: Leaf, path: Path, span: Span) -> Array:
    """By name, whatever the layout. The file may hold the argument's structs, or ones within those."""
    for start in range(len(leaf.path)):
        with suppress(ValueError, IndexError):
            return field_of(array, leaf._replace(path=leaf.path[start:])).copy()
    raise error(f"the structs in `{path}` have no field `{leaf.name}`", span)


def _as_argument(array: Array, element: Element, span: Span) -> Array:
    try:
        return narrowed(array, element)
    except EvaluationError as problem:
        raise error(str(problem), span, problem.help) from None


def _with_halves(parameter: Parameter, shape: Shape) -> Shape:
    return (*shape, 2) if parameter.type.element.is_pair else shape


def _generator(name: str, seed: object) -> np.random.Generator:
    """Depends on nothing else, so that adding or moving a test or an argument changes no other data."""
    return np.random.default_rng(int.from_bytes(hashlib.sha256(f"{name} {seed}".encode()).digest()))
