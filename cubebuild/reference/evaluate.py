"""Evaluates a computation with NumPy."""

import math
from collections.abc import Callable, Sequence
from operator import attrgetter
from typing import Any, TypeVar, assert_never

import numpy as np

from cubebuild.arrays import Array, convert
from cubebuild.ir.types import F64, Element
from cubebuild.reference import values
from cubebuild.reference.input_ranges import usual_ends
from cubebuild.reference.values import EvaluationError, broadcast_shape, check_size, widest
from cubebuild.spec.binding import Shape
from cubebuild.spec.compute.computation import (
    Assigned,
    Cast,
    Computation,
    Constant,
    Draw,
    Elementwise,
    Given,
    Indexed,
    Local,
    Reduction,
    Slice,
    Step,
    Structure,
)
from cubebuild.support.diagnostics import error

V = TypeVar("V")

_INDICES = "if the indices are an input, say which are valid, as in `ranges: {labels: [0, n - 1]}`"

Inputs = Callable[[str], Array]  # a size or an argument by its name, widened
# The generator and the shape for a computation's random numbers. They are asked for only if it has any.
Randomness = Callable[[], tuple[np.random.Generator, tuple[int, ...]]]


def evaluate(computation: Computation, given: Inputs, randomness: Randomness | None = None) -> dict[str, Array]:
    """Each result, widened and not yet broadcast. Raises SpecError at an expression that has no value for this data."""
    return interpret(computation.at(given), lambda step, operands: value_of(step, operands, given, randomness))


def interpret(computation: Computation, meaning: Callable[[Step, list[V]], V]) -> dict[str, V]:
    """Gives each step a meaning from those of its operands, and keeps it only until its last use."""
    assert computation.written_out is None, "its trips are made up"
    steps = computation.steps
    last_use = {operand: number for number, step in enumerate(steps) for operand in step.operands}
    last_use |= {result.step: len(steps) for result in computation.results.values()}
    live: dict[int, V] = {}
    for number, step in enumerate(steps):
        span = step.term.span
        try:
            with np.errstate(all="ignore"):
                live[number] = meaning(step, [live[operand] for operand in step.operands])
        except EvaluationError as problem:
            raise error(str(problem), span, problem.help) from None
        except IndexError as problem:
            raise error(str(problem).strip(), span, _INDICES if "out of bounds" in str(problem) else "") from None
        except (ValueError, OverflowError) as problem:  # NumPy's, which speak of the same operation
            raise error(str(problem).strip(), span) from None
        except MemoryError:
            raise error("there is not enough memory to compute this", span, "use smaller sizes") from None
        for operand in {*step.operands}:
            if last_use[operand] == number:
                del live[operand]
    return {name: live[result.step] for name, result in computation.results.items()}


def value_of(step: Step, operands: Sequence[Array], given: Inputs, randomness: Randomness | None = None) -> Array:
    match step.term:
        case Given(name):
            return given(name)
        case Draw() as draw:
            assert randomness is not None
            ends = operands if draw.within is None else _usual_bounds(operands, draw.within)
            return _draw(draw.distribution, ends, step.type.element, *randomness())
    return applied(step, operands)


def applied(step: Step, operands: Sequence[Array]) -> Array:
    """The value of a step that depends on nothing but its operands."""
    match term := step.term:
        case Constant():
            return np.asarray(term.value)
        case Elementwise():
            return values.elementwise(term.op, step.working, operands)
        case Cast():
            return values.cast(term, step.working, operands[0])
        case Reduction():
            assert step.working is not None
            return reduce_axes(term, convert(operands[0], widest(step.working)))
        case Structure():
            return np.asarray(_restructure(term, step.working, operands))
        case Indexed():
            return _index(operands[0], subscripts_of(term, operands[1:]))
        case Assigned():
            whole, value = _in_working_type(operands[:2], step.working)
            whole = whole.copy()
            whole[subscripts_of(term.part, operands[2:])] = value
            return whole
        case Given() | Draw() | Local():
            raise AssertionError(f"{type(term).__name__} has no operands to apply to")
        case _:
            assert_never(term)


def reduce_axes(term: Reduction, array: Array) -> Array:
    reducer, function = term.reducer, attrgetter(term.reducer.numpy)(np)
    if reducer.is_scan:
        return np.asarray(function(array.reshape(-1)) if term.axes is None else function(array, axis=term.axes[0]))
    count = math.prod(array.shape if term.axes is None else (array.shape[axis] for axis in term.axes))
    if reducer.needs_an_element and not count:
        raise EvaluationError(f"`{term.op}` of no elements has no value, and the shape here is {list(array.shape)}")
    axis = term.axes[0] if term.axes and len(term.axes) == 1 else term.axes
    result = function(array, axis=axis, keepdims=term.keepdims)
    return np.asarray(result / count if reducer.result == "mean" else result)  # NumPy's `mean` warns of an empty one


def _restructure(term: Structure, working: Element | None, operands: Sequence[Array]) -> Any:
    array, *others = operands
    match term.op:
        case "matmul":
            assert working is not None
            return _matmul(array, others[0], widest(working))
        case "T":
            return array.T
        case "mT":
            return array.swapaxes(-1, -2)
        case "transpose":
            return array.transpose(term.axes)
        case "diagonal":
            if len(lengths := {array.shape[axis] for axis in term.axes}) > 1:
                raise EvaluationError(
                    f"axes with one label must have one length, not {min(lengths)} and {max(lengths)}"
                )
            return array.diagonal(0, *term.axes)
        case "broadcast_to":
            shape = tuple(map(_length, others))
            check_size(shape)
            if broadcast_shape(array.shape, shape) != shape:
                raise EvaluationError(f"the shape {list(array.shape)} does not broadcast to {list(shape)}")
            return np.broadcast_to(array, shape)
        case "concatenate":
            check_size([sum(each.size for each in operands)])
            return np.concatenate(_in_working_type(operands, working), term.axes[0])
        case "roll":
            return np.roll(array, int(others[0]), term.axes[0])
        case "edge" | "reflect" | "symmetric" | "wrap":
            check_size(padded_shape(term, array.shape, others))
            widths = [tuple(map(int, others)) if axis in term.axes else (0, 0) for axis in range(array.ndim)]
            return np.pad(array, widths, term.op)
        case "scatter_add":
            into, added = _in_working_type(operands[:2], working)
            places = scatter_places(into.shape, added.shape, operands[2:])
            totals = into.flatten()
            np.add.at(totals, places.reshape(-1), np.broadcast_to(added, places.shape).reshape(-1))
            return totals.reshape(into.shape)
        case "reshape":
            return array.reshape([int(extent) for extent in others])
        case "arange":
            return _arange(operands)
        case "size":
            return array.size
        case "extent":
            return np.size(array, int(others[0]))
        case "sort" | "argsort":
            return getattr(np, term.op)(array, axis=int(others[0]), stable=True)
        case "fft" | "ifft":
            signal = array.astype(np.complex128)
            return getattr(np.fft, term.op)(signal, axis=int(others[0])) if signal.size else signal
        case _:
            assert_never(term.op)


def _in_working_type(arrays: Sequence[Array], working: Element | None) -> list[Array]:
    return [each if working is None else convert(each, widest(working)) for each in arrays]


def _length(number: Array) -> int:
    if number < 0:
        raise EvaluationError(f"a length cannot be negative, and this is {number}")
    return int(number)


def padded_shape(term: Structure, shape: Shape, widths: Sequence[Array]) -> Shape:
    return tuple(length + sum(map(_length, widths)) * (axis in term.axes) for axis, length in enumerate(shape))


def scatter_places(into: Shape, added: Shape, indices: Sequence[Array]) -> Array:
    """For each term of a `scatter_add`, the element of the flattened result to which it goes."""
    places = _index(np.arange(math.prod(into)).reshape(into), tuple(map(_as_index, indices)))
    if broadcast_shape(added, places.shape) != places.shape:
        raise EvaluationError(f"values of the shape {list(added)} do not broadcast to `into[at]`, {list(places.shape)}")
    return places


def product_shape(a: Shape, b: Shape) -> Shape:
    if a[-1] != b[-min(len(b), 2)]:
        help = "the last axis on the left must be as long as the last but one on the right"
        raise EvaluationError(f"`@` cannot multiply the shapes {list(a)} and {list(b)}", help)
    return *broadcast_shape(a[:-2], b[:-2]), *a[-2:-1], *(b[-1:] if len(b) > 1 else ())


def _matmul(a: Array, b: Array, element: Element) -> Any:
    check_size(product_shape(a.shape, b.shape))
    return convert(a, element) @ convert(b, element)


def _arange(operands: Sequence[Array]) -> Array:
    numbers = [+operand.item() for operand in operands]
    start, stop, step = (0, numbers[0], 1) if len(numbers) == 1 else (*numbers, 1)[:3]
    if step == 0:
        raise EvaluationError("the step of `arange` cannot be zero")
    check_size([math.ceil((stop - start) / step)])
    return np.arange(start, stop, step)


def subscripts_of(term: Indexed, indices: Sequence[Array]) -> tuple[Any, ...]:
    """As NumPy takes them. `indices` are the operands after the tensor."""
    remaining, subscripts = iter(indices), list[Any]()
    for item in term.subscripts:
        if isinstance(item, Slice):
            subscripts.append(slice(*(end and int(next(remaining)) for end in item)))
        elif isinstance(item, Local):
            subscripts.append(_as_index(next(remaining)))
        else:
            subscripts.append(item)
    return tuple(subscripts)


def _as_index(index: Array) -> Array:
    """NumPy would take the highest u64 for -1."""
    return np.minimum(index, np.iinfo(np.intp).max) if index.dtype == np.uint64 else index


def _index(array: Array, subscripts: tuple[Any, ...]) -> Array:
    # Gathering from items of no bytes gives the result's shape at no cost in memory.
    check_size(np.shape(np.empty(array.shape, dtype=[])[subscripts]))
    return np.asarray(array[subscripts])


def _usual_bounds(stated: Sequence[Array], element: Element) -> list[Array]:
    first, last = usual_ends(stated[0], stated[1], element)
    return [np.asarray(end, None if element.is_float else object) for end in (first, last + (not element.is_float))]


def _draw(
    distribution: str, ends: Sequence[Array], element: Element, generator: np.random.Generator, shape: tuple[int, ...]
) -> Array:
    first, second = ends
    if broadcast_shape(first.shape, second.shape, shape) != shape:
        raise EvaluationError(f"the bounds of `{distribution}` must broadcast to the argument's shape, {list(shape)}")
    if distribution == "randint":
        return _random_integers(ends, element, generator, shape)
    first, second = convert(first, F64), convert(second, F64)
    if not (np.isfinite(first).all() and np.isfinite(second).all()):
        raise EvaluationError(f"`{distribution}` takes finite numbers")
    if distribution == "normal":
        return np.asarray(first + second * generator.standard_normal(shape))
    share = generator.random(shape)  # weighted thus, even the whole range of f64 does not overflow
    return np.asarray(first * (1 - share) + second * share)


def _random_integers(
    ends: Sequence[Array], element: Element, generator: np.random.Generator, shape: tuple[int, ...]
) -> Array:
    """The upper bound is left out, as in NumPy."""
    if any(end.dtype.kind == "f" and (end != np.floor(end)).any() for end in ends):
        raise EvaluationError("`randint` takes whole numbers", "`uniform` gives floats")
    # As Python's integers, because a bound can be one past what any type holds.
    low, high = (np.asarray(np.frompyfunc(int, 1, 1)(end), dtype=object) for end in ends)
    if math.prod(shape) and np.any(low >= high):
        raise EvaluationError("`randint(lo, hi)` needs lo < hi", "`hi` itself is never drawn")
    low, last = (np.asarray(bound, dtype=element.dtype) for bound in (low, high - 1))
    return np.asarray(generator.integers(low, last, shape, dtype=low.dtype, endpoint=True))
