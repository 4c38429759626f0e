"""The data of a test, for one variant: where each argument's comes from, and all that can be checked unevaluated."""

import math
import os
from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any, NamedTuple

from cubebuild.document import Document
from cubebuild.ir.constants import convert, fits
from cubebuild.ir.program import Parameter, Signature
from cubebuild.ir.scalars import batched
from cubebuild.ir.types import F64, Element
from cubebuild.spec.argument_data import ArgumentData, Numbers, ordered_inputs
from cubebuild.spec.binding import Shape, ShapeError, UnmetRequirement, resolve_sizes, shape_of, solve_sizes, take_sizes
from cubebuild.spec.compute.parse import read_expression
from cubebuild.spec.input_ranges import check_fields, data_within, default_data
from cubebuild.spec.model import Data, File, KernelSpec, Literal, Test, Variant, entry_for
from cubebuild.spec.reading.problems import Problems
from cubebuild.spec.reading.values import same_setting
from cubebuild.support.diagnostics import Diagnostic, Span, SpecError, error
from cubebuild.support.grouping import named_product
from cubebuild.support.phrases import counted
from cubebuild.symbolic.formula import Number, for_values

MAX_COMBINATIONS = 4096
MAX_TENSOR_BYTES = 1 << 30  # of all the tensors of one combination of sizes


class CasePlan(NamedTuple):
    test: Test
    signature: Signature
    inputs: tuple[ArgumentData, ...]  # all of them, each after those that it needs
    expect: tuple[ArgumentData, ...]  # those that the test gives

    def combinations(self) -> Iterator[dict[str, Number]]:
        return named_product(self.test.sizes)

    def can_resolve(self, values: Mapping[str, Number]) -> bool:
        """Whether these are all the sizes and scalars that shapes and requirements read."""
        formulas = [requirement.condition for requirement in self.signature.requirements]
        formulas += [dimension for tensor in self.signature.buffers for dimension in tensor.shape]
        return all(name in values or name == "PLANE_DIM" for formula in formulas for name in formula.names)

    def resolve(self, values: Mapping[str, Number]) -> dict[str, Shape]:
        """The shape of every argument. Raises UnmetRequirement if these values do not apply to the variant."""
        try:
            resolve_sizes(self.signature, {}, values)
        except ShapeError as problem:
            raise error(str(problem), self.test.span) from None
        shapes = {parameter.name: shape_of(parameter, values) for parameter in self.signature.parameters}
        sizes = (math.prod(shapes[tensor.name]) * tensor.type.element.size for tensor in self.signature.tensors)
        self.check_bytes(sum(sizes))
        return shapes

    def solve(self, shapes: Mapping[str, Shape], values: dict[str, Number]) -> None:
        """Adds the sizes that follow from the shapes of the data so far."""
        try:
            solve_sizes(self.signature, shapes, values)
        except ShapeError as problem:
            tensors = (source for source in reversed(self.inputs) if source.parameter.is_tensor)
            last = next(source for source in tensors if source.parameter.name in shapes)
            raise error(str(problem), last.span) from None

    def check_bytes(self, count: int) -> None:
        if count > MAX_TENSOR_BYTES:
            message = f"this test's tensors take {count:,} bytes, more than the limit of {MAX_TENSOR_BYTES:,}"
            raise error(message, self.test.span, "use smaller sizes")


def selects(test: Test, variant: Variant) -> bool:
    """Whether the test's `variants` admit this one. Its sizes may still break a requirement."""
    chosen = variant.chosen
    return all(
        name in chosen and any(same_setting(value, chosen[name]) for value in values)
        for name, values in test.variants.items()
    )


def plan_test(spec: KernelSpec, variant: Variant, signature: Signature, test: Test) -> CasePlan:
    """Raises SpecError with what is wrong with the test, as far as that shows without evaluating anything."""
    if (count := math.prod(map(len, test.sizes.values()))) > MAX_COMBINATIONS:
        message = f"these sizes make {count:,} combinations, more than the limit of {MAX_COMBINATIONS:,}"
        raise error(message, spec.document.span(*test.loc, "sizes", key=True))
    signature, problems, inputs, expect = signature.by_field(), Problems(), [], []
    for entries in (test.inputs, test.expect):
        with problems.collect():
            check_fields({name: partial(_span_of, data, spec.document) for name, data in entries.items()}, signature)
    for parameter in signature.parameters:
        if parameter.is_input:
            with problems.collect():
                if data := entry_for(parameter.name, test.inputs):
                    inputs.append(_source(data, parameter, spec, variant, signature, is_input=True))
                elif stated := entry_for(parameter.name, spec.ranges):
                    inputs.append(
                        ArgumentData(parameter, data_within(parameter, spec, variant, signature), stated.span)
                    )
                elif parameter.default is not None:
                    inputs.append(ArgumentData(parameter, _default_of(parameter), parameter.span))
                else:
                    inputs.append(ArgumentData(parameter, default_data(parameter, signature, test.span), test.span))
        if wanted := entry_for(parameter.name, test.expect):
            with problems.collect():
                expect.append(_source(wanted, parameter, spec, variant, signature, is_input=False))
    problems.raise_any()
    plan = CasePlan(test, signature, ordered_inputs(inputs, test, signature), tuple(expect))
    if _check_shapes(plan):
        for source in (*plan.inputs, *plan.expect):
            with problems.collect():
                _check_range(source, spec.document)
    problems.raise_any()
    return plan


def check_rank(source: ArgumentData, shape: Shape) -> None:
    parameter = source.parameter
    is_empty_list = isinstance(source.data, Numbers) and shape[-1:] == (0,)  # `[]` cannot show the axes inside it
    if len(shape) == len(parameter.shape) or (is_empty_list and len(shape) < len(parameter.shape)):
        return
    if not (parameter.is_tensor or parameter.shape):
        raise error(f"`{parameter.name}` is a scalar, so it takes one number", source.span)
    wanted, given = (counted(len(each), "axis", "axes") for each in (parameter.shape, shape))
    message = f"`{parameter.name}` has {wanted}, but this data has {given}"
    raise SpecError(Diagnostic(message, source.span).noting("it is declared here", parameter.span))


def check_shape(source: ArgumentData, shape: Shape, wanted: Shape, values: Mapping[str, Number]) -> None:
    if shape != wanted[: len(shape)]:
        parameter = source.parameter
        message = f"this data has the shape {list(shape)}, but `{parameter.name}` has the shape {list(wanted)}"
        raise error(message + for_values(parameter.shape, values), source.span)


def written_in_a_test(scalar: Parameter, values: Mapping[str, Number]) -> Any:
    """A number or nested lists, for a scalar of which some numbers are chosen. The others are its default, or 1."""
    items: list[Any] = [values.get(name, scalar.defaults.get(name, 1)) for name in scalar.scalars]
    if (element := scalar.type.element).part:
        items = [complex(*each) if element.is_complex else list(each) for each in batched(items, 2)]
    for length in reversed(scalar.lengths):
        items = [list(each) for each in batched(items, length)]
    return items[0]


def _default_of(scalar: Parameter) -> Numbers:
    items: list[Number | complex] = list(scalar.defaults.values())
    if scalar.type.element.is_complex:
        items = [complex(*each) for each in batched(items, 2)]
    return Numbers(items, scalar.lengths, ())


def _span_of(data: Data, document: Document) -> Span:
    return _span_of_item(data, 0, (), document) if isinstance(data, Literal) else data.span


def _source(
    data: Data, parameter: Parameter, spec: KernelSpec, variant: Variant, signature: Signature, is_input: bool
) -> ArgumentData:
    if isinstance(data, File):
        if not os.path.isfile(data.path):  # noqa: PTH113 - Path.is_file raises on a name that is too long
            raise error(f"there is no file `{data.path}`", data.span, "its path is relative to this spec")
        return ArgumentData(parameter, data.path, data.span)
    if not isinstance(data, Literal):
        return ArgumentData(
            parameter, read_expression(data, parameter.name, spec, variant, signature, is_input), data.span
        )
    numbers = _flattened(data, spec.document)
    if parameter.type.element.is_pair and numbers.items and numbers.shape:
        if numbers.shape[-1] != 2:
            raise error(f"each {parameter.type.element} is written as a list of two", spec.document.span(*data.loc))
        numbers = numbers._replace(shape=numbers.shape[:-1])
    source = ArgumentData(parameter, numbers, _span_of(data, spec.document))
    if source.has_shape:
        check_rank(source, numbers.shape)
    return source


def _flattened(literal: Literal, document: Document) -> Numbers:
    level: list[Any] = [literal.value]
    shape: Shape = ()
    while level:
        first = _length(level[0])
        for position, item in enumerate(level):
            if (length := _length(item)) != first:
                message = f"these lists are ragged: this is {_described(length)}, and the first was {_described(first)}"
                raise error(message, _span_of_item(literal, position, shape, document))
        if first is None:
            break
        level, shape = [item for row in level for item in row], (*shape, first)
    return Numbers(level, shape, literal.loc, literal.route)


def _length(item: object) -> int | None:
    return len(item) if isinstance(item, list) else None


def _described(length: int | None) -> str:
    return "a number" if length is None else f"a list of {length}"


def _span_of_item(data: Literal | Numbers, position: int, shape: Shape, document: Document) -> Span:
    index = (position // math.prod(shape[axis + 1 :]) % extent for axis, extent in enumerate(shape))
    steps: list[str | int] = [next(index, 0) if key is None else key for key in data.route]
    return document.span(*data.loc, *steps, *index)


def _check_shapes(plan: CasePlan) -> bool:
    """Checks the literal lists against each combination of sizes. False if none of those applies to the variant."""
    may_apply = False
    for values in plan.combinations():
        for source in plan.inputs:
            if isinstance(source.data, Numbers):
                take_sizes(plan.signature, source.parameter, source.data.shape, values)
                element, items = source.parameter.type.element, source.data.items
                if source.parameter.is_number and _holds(element, items[0]):
                    values[source.parameter.name] = convert(items[0].real, element)
        plan.solve(
            {each.parameter.name: each.data.shape for each in plan.inputs if isinstance(each.data, Numbers)}, values
        )
        if plan.can_resolve(values):
            try:
                shapes = plan.resolve(values)
            except UnmetRequirement:
                continue
            problems = Problems()
            for source in (*plan.inputs, *plan.expect):
                with problems.collect():
                    if isinstance(source.data, Numbers):
                        check_shape(source, source.data.shape, shapes[source.parameter.name], values)
            problems.raise_any()
        may_apply = True
    return may_apply


def _check_range(source: ArgumentData, document: Document) -> None:
    numbers, name, element = source.data, source.parameter.name, source.parameter.type.element
    if not isinstance(numbers, Numbers):
        return
    for position, item in enumerate(numbers.items):
        if not _holds(element, item):
            if isinstance(item, complex):
                help = "only c32 and c64 hold complex numbers"
            elif element.is_int:
                help = f"{element} holds whole numbers from {element.min} to {element.max}"
            else:
                help = "write `true` or `false`" if element.is_bool else "write `inf` if that is meant"
            each = len(numbers.items) // math.prod(numbers.shape)
            span = _span_of_item(numbers, position // each, numbers.shape, document)
            raise error(f"this value does not fit {element}, the type of `{name}`", span, help)


def _holds(element: Element, value: Number | complex) -> bool:
    """A float is rounded to its type, if need be to infinity. An integer must be exact."""
    if isinstance(value, complex):
        return element.is_complex
    if element.is_float or element.part:
        return isinstance(value, float) or fits(int(value), F64)
    return element.min <= value <= element.max and value == int(value)
