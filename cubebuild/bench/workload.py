"""The sizes and the data on which a kernel is timed, and which of its strategies take them."""

import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import cycle
from typing import Any

import numpy as np

from cubebuild.ir.order import repeats
from cubebuild.ir.program import Program, Signature
from cubebuild.ir.types import Element
from cubebuild.project.compile import Built
from cubebuild.reference.cases import Case, build_cases
from cubebuild.reference.shapes import shapes_in
from cubebuild.runtime.base import DeviceInfo
from cubebuild.selection.defaults import ranked_for
from cubebuild.selection.devices import native_first, suits
from cubebuild.spec.binding import ShapeError, UnmetRequirement, check_grids, resolve_sizes, shape_of
from cubebuild.spec.compute.computation import Computation
from cubebuild.spec.compute.parse import read_compute
from cubebuild.spec.model import STRATEGY, Data, KernelSpec, Literal, Test, Variant, entry_for
from cubebuild.spec.test_data import plan_test, written_in_a_test
from cubebuild.support.grouping import named_product
from cubebuild.symbolic.formula import Number
from cubebuild.tables.target import Target

SizeLists = Mapping[str, Sequence[int]]  # as `--size` gives them

_MOST_ELEMENTS = 1 << 24  # of a tensor: more than a cache holds, and quick on any device
_MOST_WORK = 1 << 30  # the product of the sizes
_MOST_TERMS = 1 << 32  # of a value in `compute`, such as one for each pair of elements


def settable_names(signature: Signature) -> list[str]:
    """Sizes, and the integer scalars, which can act as sizes."""
    integers = (p.name for p in signature.by_field().parameters if p.is_number and p.type.element.is_int)
    return [*signature.sizes, *integers]


def combinations(sizes: SizeLists, signature: Signature) -> Iterator[dict[str, int]]:
    return named_product({name: sizes[name] for name in settable_names(signature) if name in sizes})


def title(spec: KernelSpec, variant: Variant) -> str:
    """Of what all its strategies have in common."""
    return " ".join([spec.name, *(f"{name}={value}" for name, value in variant.pins.items() if name in spec.variants)])


def choice_label(spec: KernelSpec, variant: Variant) -> str:
    chosen = {name: value for name, value in variant.pins.items() if name not in spec.variants}
    return " ".join(value if name == STRATEGY else f"{name}={value}" for name, value in chosen.items())


def sizes_label(sizes: Mapping[str, Number]) -> str:
    return " ".join(f"{name}={size}" for name, size in sizes.items())


def choose_sizes(spec: KernelSpec, strategies: Sequence[Built], given: Mapping[str, int]) -> dict[str, Number]:
    """Sizes that are not given share the largest power of two that keeps to the workload.

    That gives a vector 16 M elements, a matrix 4096 squared, and a matrix product 1024 cubed. A scalar that
    decides a shape, a grid or a requirement takes its value from the tests, since not every number will do.
    """
    signature = strategies[0].program.signature
    fixed = _tested_scalars(spec, [program for _, program in strategies])
    fixed |= {name: given[name] for name in settable_names(signature) if name in given}
    fitting, refusals = [], []
    for power in range((_MOST_WORK.bit_length() - 1) // max(len(signature.sizes), 1), -1, -1):
        sizes = dict.fromkeys(signature.sizes, 1 << power) | fixed
        if all(reasons := [refusal(program, sizes) for _, program in strategies]):
            refusals.append(reasons[-1])
        else:
            fitting.append(sizes)
    if not fitting:
        raise ShapeError(refusals[-1])
    ceiling = max(_MOST_ELEMENTS, _largest_tensor(signature, fitting[-1]))
    fitting = [sizes for sizes in fitting if _largest_tensor(signature, sizes) <= ceiling]
    compute = read_compute(spec, strategies[0].variant, signature)
    return next((sizes for sizes in fitting if _largest_value(compute, signature, sizes) <= _MOST_TERMS), fitting[0])


def refusal(program: Program, values: Mapping[str, Number]) -> str:
    """Why it does not take these sizes, if it does not."""
    try:
        check_grids(program, resolve_sizes(program.signature, {}, values))
    except (ShapeError, UnmetRequirement) as reason:
        return str(reason)
    return ""


def defaults_first(
    strategies: Sequence[Built], target: Target, device: DeviceInfo, values: Mapping[str, Number]
) -> list[Built]:
    """Those that take these sizes, in the order in which a call would try them."""
    fitting = {each.program.symbol: each for each in strategies if not refusal(each.program, values)}
    programs = native_first([ranked_for(target, program) for _, program in fitting.values()], device.vector_lanes)
    return [fitting[each.symbol] for each in sorted(programs, key=lambda each: not suits(each, device.kind, values))]


def timed_at(spec: KernelSpec, signature: Signature, values: Mapping[str, Number]) -> Test:
    sizes: dict[str, tuple[int, ...]] = {name: (int(values[name]),) for name in signature.sizes}
    chosen = (each for each in signature.by_field().parameters if values.keys() & each.scalars.keys())
    scalars: dict[str, Data] = {each.name: Literal(written_in_a_test(each, values), ()) for each in chosen}
    return Test("the data to be timed", spec.span, {}, sizes, scalars, {}, None, None, ())


def workload(spec: KernelSpec, chosen: Built, values: Mapping[str, Number]) -> Case:
    """The data that a test with these sizes would get. Its expected outputs are zeros."""
    signature = chosen.program.signature
    zeros: dict[str, Data] = {each.name: Literal(0, ()) for each in signature.tensors if each.is_output}
    test = timed_at(spec, signature, values)._replace(expect=zeros)
    (case,) = build_cases(plan_test(spec, chosen.variant, signature, test), None)
    if not isinstance(case, Case):
        raise case
    return case


def _tested_scalars(spec: KernelSpec, programs: Sequence[Program]) -> dict[str, Number]:
    deciding = set[str]().union(*(program.deciding_names for program in programs))
    counting = {name for program in programs for repeat in repeats(program.order) for name in repeat.trips.names}
    found: dict[str, Number] = {}
    for scalar in (each for each in programs[0].signature.by_field().parameters if deciding & each.scalars.keys()):
        given = (entry_for(scalar.name, test.inputs) for test in reversed(spec.tests))
        values = (data.value for data in given if isinstance(data, Literal))
        if scalar.name in counting:  # a test of no trips would leave nothing to time
            values = (each for each in values if isinstance(each, int | float) and each > 0)
        stated = next(values, 1)
        numbers = [part for each in np.ravel(np.array(stated, object)) for part in _parts(each, scalar.type.element)]
        found |= scalar.defaults or zip(scalar.scalars, cycle(numbers))
    return found


def _parts(number: Any, element: Element) -> tuple[Number, ...]:
    return (number.real, number.imag) if element.is_complex else (number,)


def _largest_tensor(signature: Signature, values: Mapping[str, Number]) -> int:
    return max((math.prod(shape_of(tensor, values)) for tensor in signature.tensors), default=0)


def _largest_value(compute: Computation | None, signature: Signature, values: Mapping[str, Number]) -> int:
    steps = (compute and shapes_in(compute, signature, values)) or []
    return max((math.prod(step.result) for step in steps), default=0)
