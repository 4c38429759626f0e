"""Works out every size, and the grid, from the shapes and numbers that a caller gives.

The numbers may be traced, so `math.trunc` stands for `int`, which would pin them.
"""

import math
import operator
from collections.abc import Iterator, Mapping, Sequence
from typing import SupportsIndex

from cubebuild.ir import walk
from cubebuild.ir.order import Repeat, Step
from cubebuild.ir.program import Grid, Kernel, Parameter, Program, Requirement, Signature
from cubebuild.ir.types import Element
from cubebuild.ir.variables import Role
from cubebuild.support.diagnostics import CubebuildError, Diagnostic, Span
from cubebuild.support.phrases import counted
from cubebuild.symbolic.formula import Formula, FormulaError, Number, for_values
from cubebuild.symbolic.linear import slope_and_intercept, sole_unknown

Shape = tuple[int, ...]

_RULE_OUT = "`require` can rule out such sizes"


class ShapeError(CubebuildError):
    """The shapes and sizes do not fit the declarations."""


class GridError(ShapeError):
    """The sizes give a grid that no device could launch."""

    def __init__(self, message: str, span: Span, help: str) -> None:
        super().__init__(message, span, help)
        self.diagnostic = Diagnostic(message, span, help)

    def __str__(self) -> str:
        return f"{self.diagnostic.message} ({self.diagnostic.span}); {self.diagnostic.help}"


class UnmetRequirement(CubebuildError):
    """The sizes break a requirement of this variant. Another variant may take them."""

    def __init__(self, message: str, requirement: Requirement) -> None:
        super().__init__(message, requirement)
        self.requirement = requirement

    def __str__(self) -> str:
        return str(self.args[0])


def resolve_sizes(signature: Signature, shapes: Mapping[str, Shape], given: Mapping[str, Number]) -> dict[str, Number]:
    """`given`, with each size that it lacks taken from a dimension that is linear in that size.

    `shapes` may leave out any tensor. A requirement on `PLANE_DIM` is checked only if that is given.
    """
    values = dict(given)
    _infer(signature, shapes, values)
    for size in signature.sizes:
        values[size] = _checked_size(size, values.get(size), signature)
    limits = f"<= {signature.largest_size}", f"<= {signature.index_type.max}"
    for requirement in signature.requirements:
        condition = requirement.condition
        if ("PLANE_DIM" in values or "PLANE_DIM" not in condition.names) and not _evaluate(condition, values):
            message = f"the requirement `{condition}` ({requirement.span}) is not met{for_values([condition], values)}"
            if signature.index_type.bits < 64 and condition.text.endswith(limits):
                message += (
                    f"; the index type {signature.index_type} counts no further, but the spec can ask for `index: i64`"
                )
            raise UnmetRequirement(message, requirement)
    for tensor in signature.buffers:
        shape = shape_of(tensor, values)
        if tensor.name in shapes and tuple(shapes[tensor.name]) != shape:
            sizes = for_values(tensor.shape, values)
            wanted = f"{_declared(tensor)} is {list(shape)}{sizes}" if sizes else f"{list(shape)} is declared"
            raise ShapeError(f"`{tensor.name}` has the shape {list(shapes[tensor.name])}, but {wanted}")
        if (count := max((math.prod(shape), *shape))) > signature.largest_size:
            raise ShapeError(f"`{tensor.name}` needs an index of {count}, {_too_large(signature)}")
        if tensor.placement:  # row-major, until the caller says otherwise
            strides = (math.prod(shape[axis + 1 :]) for axis in range(len(shape)))
            values = dict(zip(tensor.placement, (math.prod(shape), 0, *strides), strict=True)) | values
    return values


def take_sizes(signature: Signature, parameter: Parameter, shape: Shape, values: dict[str, Number]) -> None:
    """Adds the sizes that stand alone in a parameter's shape, and that are not known yet."""
    for dimension, extent in zip(parameter.shape, shape, strict=False):
        if dimension.text in signature.sizes:
            values.setdefault(dimension.text, extent)


def solve_sizes(signature: Signature, shapes: Mapping[str, Shape], values: dict[str, Number]) -> None:
    """Adds the sizes that follow from dimensions such as `rows + 1`, or `m * n` once `m` is known."""
    while any(size not in values for size in signature.sizes):
        tensors = (tensor for tensor in _inputs_first(signature) if tensor.name in shapes)
        axes = ((each, *axis) for each in tensors for axis in zip(each.shape, shapes[each.name], strict=False))
        if (found := next(filter(None, (_solved(signature, *axis, values) for axis in axes)), None)) is None:
            return
        values.update(found)


def _solved(
    signature: Signature, tensor: Parameter, dimension: Formula, extent: int, values: Mapping[str, Number]
) -> dict[str, int]:
    if (size := sole_unknown(dimension, values)) is None or size not in signature.sizes:
        return {}
    try:
        slope, intercept = slope_and_intercept(dimension, size, values)
    except FormulaError:  # `require` may guard it, and has the better message
        return {}
    if not slope:
        return {}
    value, remainder = divmod(extent - intercept, slope)
    if remainder or value < 0:
        raise ShapeError(
            f"`{tensor.name}` has an axis of {extent}, and no `{size}` makes `{dimension}` equal that"
            + for_values([dimension], values)
        )
    return {size: math.trunc(value)}


def shape_of(parameter: Parameter, values: Mapping[str, Number]) -> Shape:
    shape = []
    for dimension in parameter.shape:
        extent = _evaluate(dimension, values)
        if isinstance(extent, float) or extent < 0:
            raise ShapeError(
                f"the dimension `{dimension}` of `{parameter.name}` is {extent}{for_values([dimension], values)}, "
                "and must be a whole number that is not negative"
            )
        shape.append(math.trunc(extent))
    return tuple(shape)


def check_grids(program: Program, values: Mapping[str, Number]) -> None:
    """Each must be one that could be launched, even inside a repeat that makes no trips."""
    _check_repeats(program.order, (), program.signature, values)
    for kernel in program.kernels:
        for grid in kernel.grids:
            launch = kernel if grid is kernel.grid else Kernel(kernel.name, grid, ())
            for at_a_trip in values_for(grid, values):
                cubes_of(launch, program.signature.index_type, at_a_trip)


def values_for(grid: Grid, values: Mapping[str, Number]) -> Iterator[Mapping[str, Number]]:
    """With the numbers of each trip that gives the grid another size. An indirect one has no size yet."""
    return iter(()) if grid.indirect else _at_each_trip(grid.cubes, grid.trips, values)


def _at_each_trip(
    formulas: Sequence[Formula], trips: Sequence[tuple[str, Formula]], values: Mapping[str, Number]
) -> Iterator[Mapping[str, Number]]:
    if not trips:
        yield values
    elif not any(trips[-1][0] in formula.names for formula in formulas):
        yield from _at_each_trip(formulas, trips[:-1], values)
    else:
        name, count = trips[-1]
        for outer in _at_each_trip([*formulas, count], trips[:-1], values):
            yield from ({**outer, name: trip} for trip in range(int(count.evaluate(outer))))


def _check_repeats(
    steps: Sequence[Step], trips: Sequence[tuple[str, Formula]], signature: Signature, values: Mapping[str, Number]
) -> None:
    # A condition is made of the counts of other repeats, which have the places to blame.
    for repeat in (step for step in steps if isinstance(step, Repeat) and not step.trips.is_a_condition):
        for at_a_trip in _at_each_trip([repeat.trips], trips, values):
            try:
                count = repeat.trips.evaluate(at_a_trip)
            except FormulaError as problem:
                raise GridError(str(problem), repeat.span, _RULE_OUT) from None
            if count > signature.largest_size:
                raise GridError(f"this makes {count} trips, {_too_large(signature)}", repeat.span, _RULE_OUT)
        _check_repeats(repeat.steps, [*trips, (repeat.trip, repeat.trips)], signature, values)


def cubes_of(kernel: Kernel, index_type: Element, values: Mapping[str, Number]) -> tuple[int, ...]:
    """For each axis. A grid may have more units than an index can count, if the body never asks for their positions."""
    grid = kernel.grid

    def refusal(problem: str, help: str) -> GridError:
        return GridError(f"this launch has {problem}{for_values(grid.cubes, values)}", grid.span, help)

    try:
        cubes = tuple(math.trunc(count.evaluate(values)) for count in grid.cubes)
    except FormulaError as problem:
        raise GridError(str(problem), grid.span, _RULE_OUT) from None
    for axis, count in zip("xyz", cubes, strict=True):
        if count < 0:
            raise refusal(f"a negative number of cubes along {axis} ({count})", _RULE_OUT)
    advice = "the spec can ask for `index: i64`" if index_type.bits < 64 else _RULE_OUT
    if (total := math.prod(cubes)) > index_type.max:
        raise refusal(f"more cubes than the index type {index_type} can count ({total:,})", advice)
    if total * grid.units - 1 > index_type.max:
        units = {f"ABSOLUTE_POS_{axis}": n * dim for axis, n, dim in zip("XYZ", cubes, grid.cube_dim, strict=True)}
        units["ABSOLUTE_POS"] = total * grid.units
        for body in (kernel.body, *(function.body for function in walk.functions(kernel.body))):
            for name in (builtin.name for builtin in walk.variables(body, Role.BUILTIN)):
                if units.get(name, 0) - 1 > index_type.max:
                    raise refusal(f"more units than `{name}`, an {index_type}, can count ({units[name]:,})", advice)
    return cubes


def _infer(signature: Signature, shapes: Mapping[str, Shape], values: dict[str, Number]) -> None:
    for tensor in _inputs_first(signature):
        if (shape := shapes.get(tensor.name)) is None:
            continue
        if len(shape) != len(tensor.shape):
            axes = counted(len(tensor.shape), "axis", "axes")
            raise ShapeError(f"`{tensor.name}` has the shape {list(shape)}, but {_declared(tensor)} has {axes}")
        take_sizes(signature, tensor, shape, values)
    solve_sizes(signature, shapes, values)


def _inputs_first(signature: Signature) -> list[Parameter]:
    """So that it is an output which gets the blame for a disagreement."""
    return sorted(signature.tensors, key=lambda tensor: not tensor.is_input)


def _checked_size(name: str, value: object, signature: Signature) -> int:
    if value is None:
        raise ShapeError(f"the size `{name}` must be given: no input's shape gives it")
    size = operator.index(value) if isinstance(value, SupportsIndex) and not isinstance(value, int | float) else value
    if isinstance(size, bool) or not isinstance(size, int) or size < 0:
        raise ShapeError(f"the size `{name}` must be a whole number that is not negative, not {value!r}")
    if size > signature.largest_size:
        raise ShapeError(f"the size `{name}` is {size}, {_too_large(signature)}")
    return size


def _evaluate(formula: Formula, values: Mapping[str, Number]) -> Number:
    try:
        return formula.evaluate(values)
    except FormulaError as problem:
        raise ShapeError(str(problem)) from None


def _too_large(signature: Signature) -> str:
    advice = "; the spec can ask for `index: i64`" if signature.index_type.bits < 64 else ""
    return f"which is more than the index type {signature.index_type} allows ({signature.largest_size}){advice}"


def _declared(tensor: Parameter) -> str:
    return f"[{', '.join(map(str, tensor.shape))}]"
