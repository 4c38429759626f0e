"""The shapes of the values of `compute` for given sizes, without their data.

A tensor is an array whose items have no bytes, which NumPy slices and reshapes like any other. Single numbers are
evaluated, since shapes depend on them.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from cubebuild.arrays import Array
from cubebuild.ir.program import Signature
from cubebuild.reference.evaluate import applied, interpret, padded_shape, product_shape, subscripts_of
from cubebuild.reference.values import EvaluationError
from cubebuild.spec.binding import Shape, shape_of
from cubebuild.spec.compute.computation import (
    Assigned,
    Cast,
    Computation,
    Elementwise,
    Given,
    Indexed,
    Reduction,
    Slice,
    Step,
    Structure,
    operands_of,
)
from cubebuild.support.diagnostics import SpecError
from cubebuild.symbolic.formula import Number


class Shaped(NamedTuple):
    step: Step
    operands: list[Shape]
    result: Shape


def shapes_in(compute: Computation, signature: Signature, values: Mapping[str, Number]) -> list[Shaped] | None:
    """`values` has the sizes, and any scalars that are known. None if a shape depends on more, or has no meaning."""
    parameters = {parameter.name: parameter for parameter in signature.by_field().parameters}
    found = []

    def count(name: str) -> Number:
        if name not in values:
            raise SpecError
        return values[name]

    def follow(step: Step, operands: list[Array]) -> Array:
        if not isinstance(step.term, Given):
            result = _outline(step, operands)
        elif step.term.name in values:
            result = np.asarray(values[step.term.name])
        else:
            parameter = parameters[step.term.name]
            result = _hollow((*shape_of(parameter, values), *[2] * parameter.type.element.is_pair))
        found.append(Shaped(step, [operand.shape for operand in operands], result.shape))
        return result

    indices = (index for step in compute.steps if isinstance(step.term, Indexed) for index in step.operands[1:])
    if any(compute.steps[index].type.element.is_bool for index in indices):
        return None
    try:
        interpret(compute.at(count), follow)
    except SpecError:
        return None
    return found


def _outline(step: Step, operands: Sequence[Array]) -> Array:
    """Raises EvaluationError if the shape depends on the data."""
    if not any(map(_is_hollow, operands)) and not step.type.rank:
        return applied(step, operands)
    first = operands[0]
    match term := step.term:
        case Elementwise(op):
            shape = np.broadcast_shapes(*(operand.shape for operand in operands))
            return _hollow((*shape, 2) if op == "pack" else shape)
        case Cast():
            return _hollow((*first.shape, 2) if step.type.rank > first.ndim else first.shape)
        case Reduction(_, _, axes) if term.reducer.is_scan:
            return first.reshape(-1) if axes is None else first
        case Reduction(_, _, axes, keepdims):
            gone = range(first.ndim) if axes is None else axes
            return _hollow(tuple(1 if k in gone else n for k, n in enumerate(first.shape) if keepdims or k not in gone))
        case Structure("matmul"):
            return _hollow(product_shape(first.shape, operands[1].shape))
        case Structure("sort" | "argsort" | "fft" | "ifft" | "roll" | "scatter_add") | Assigned():
            return _hollow(first.shape)
        case Structure("concatenate", axes=[axis]):
            return _hollow((*first.shape[:axis], sum(each.shape[axis] for each in operands), *first.shape[axis + 1 :]))
        case Structure("edge" | "reflect" | "symmetric" | "wrap"):
            _require_known(operands[1:])
            return _hollow(padded_shape(term, first.shape, operands[1:]))
        case Structure("broadcast_to"):
            _require_known(operands[1:])
            return _hollow(tuple(map(int, operands[1:])))
        case Structure(op):
            _require_known(operands if op == "arange" else operands[1:])
            result = applied(step, operands)
            return _hollow(result.shape) if op == "arange" else result
    assert isinstance(term, Indexed)
    ends = [end for item in term.subscripts if isinstance(item, Slice) for end in item]
    _require_known([each for each, own in zip(operands, operands_of(term), strict=True) if own in ends])

    def with_gathers_of(length: int) -> Shape:
        indices = [
            np.zeros(length, int) if each.ndim else np.asarray(0) if _is_hollow(each) else each for each in operands[1:]
        ]
        return np.asarray(_hollow(first.shape)[subscripts_of(term, indices)]).shape

    # NumPy would visit every index of a vast gather, so it is only asked where the gathered axes go.
    gathered = np.broadcast_shapes(*(each.shape for each in operands[1:]))
    pairs = zip(with_gathers_of(0), with_gathers_of(1), strict=True)
    return _hollow(tuple(length for none, one in pairs for length in (gathered if none != one else [one])))


def _hollow(shape: Shape) -> Array:
    return np.empty(shape, dtype=[])


def _is_hollow(array: Array) -> bool:
    return not array.itemsize


def _require_known(numbers: Sequence[Array]) -> None:
    if any(map(_is_hollow, numbers)):
        raise EvaluationError("this shape depends on the data")
