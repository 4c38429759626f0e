"""One checked launch: outputs are poisoned, every buffer has guard zones, and inputs must come back unchanged."""

import math
from collections.abc import Iterator, Mapping
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from cubebuild.arrays import Array, dtype_of, field_of
from cubebuild.ir.program import Parameter, Signature
from cubebuild.ir.types import Element
from cubebuild.reference.cases import Case, Expected
from cubebuild.spec.binding import shape_of
from cubebuild.spec.model import KernelSpec, Test
from cubebuild.strides import view_in
from cubebuild.support.diagnostics import Diagnostic
from cubebuild.verify.compare import bits_of, element_at, matches, mismatch, poison, unchanged
from cubebuild.verify.tolerance import ErrorBounds, bounds_for, default_bounds, widest

if TYPE_CHECKING:
    from cubebuild.verify.conditions.judge import Conditions

GUARD_BYTES = 4096  # also the alignment, which lets a device share the host's pages
_GAP = 0xFF  # which makes every float a NaN
_STARTS_AS_JUNK = "an `out` tensor starts unwritten; if the kernel adds to it, declare it `zeroed` or `inout`"


class Trial(NamedTuple):
    case: Case
    bounds: dict[str, ErrorBounds | None]  # by output, for those that have wanted values
    is_scattered: bool = False  # whether `strided` tensors lie transposed, backwards and with gaps
    contradictions: Mapping[str, Diagnostic] = {}  # by output. No kernel can meet both `expect` and `compute` there
    conditions: "Conditions | None" = None
    attempt: int = 0  # each has other poison


def trial_for(case: Case, spec: KernelSpec, test: Test, signature: Signature) -> Trial:
    elements = {tensor.name: tensor.type.element for tensor in signature.by_field().tensors}
    bounds = {name: bounds_for(spec, test, elements[name], each) for name, each in case.expected.items()}
    key = "reference" if spec.reference else "compute"
    found = {
        name: _contradiction(name, elements[name], each, bounds[name], key) for name, each in case.expected.items()
    }
    contradictions = {name: problem for name, problem in found.items() if problem}
    # The estimates are several times the size of the data, and a worker has no use for them.
    bare = {name: Expected(each.array, each.span) for name, each in case.expected.items()}
    return Trial(case._replace(expected=bare), bounds, contradictions=contradictions)


def _contradiction(
    name: str, element: Element, stated: Expected, bounds: ErrorBounds | None, key: str
) -> Diagnostic | None:
    """Where `expect` and `key` disagree. A tolerance tighter than the default applies only to the kernel."""
    if (computed := stated.computed) is None:
        return None
    allowed = widest(default_bounds(element, computed), default_bounds(element, stated), *filter(None, [bounds]))
    if (problem := mismatch(name, stated.array, computed, allowed, ("expected", "computed"))) is None:
        return None
    message = f"`expect` contradicts `{key}`: {problem.message}"
    help = "mend whichever is wrong; to record the values anew, delete them and run `verify --record`"
    return problem._replace(message=message, span=stated.span, help=help).noting(f"`{key}` gives it at {computed.span}")


class Judged:
    """A tensor of numbers, or one field of a tensor of structs. The padding between fields belongs to none."""

    def __init__(self, parameter: Parameter, trial: Trial, array: Array) -> None:
        self.parameter, self._trial, self.array = parameter, trial, array
        self._before = trial.case.inputs[parameter.name] if parameter.is_input else _poison_for(parameter, trial)
        array[...] = self._before

    @property
    def may_hide_unwritten(self) -> bool:
        """Whether an unwritten element could get past the comparison of values."""
        parameter = self.parameter
        return not parameter.is_input and (parameter.is_partial or parameter.name not in self._trial.case.expected)

    def untouched(self) -> Array:
        return np.asarray(bits_of(self.array) == bits_of(self._before))

    def _was_added_to(self, wrong: Array, wanted: Array) -> bool:
        """Whether the wrong values are what adding to the poison would leave. A NaN keeps its bits through a sum."""
        if self.array.dtype.kind in "iu":
            return np.array_equal(self.array - self._before, wanted) and bool(np.any(wanted))
        return bool(wrong.all() and self.untouched().all())

    def written_or_wanted(self) -> Array:
        """What is compared with the wanted values."""
        if not self.parameter.is_partial:
            return self.array
        return np.where(self.untouched(), self._trial.case.expected[self.parameter.name].array, self.array)

    def problems(self) -> Iterator[Diagnostic]:
        name, span = self.parameter.name, self.parameter.span
        if name in self._trial.case.expected:
            got, expected, bounds = self.written_or_wanted(), self._trial.case.expected[name], self._trial.bounds[name]
            if problem := mismatch(name, got, expected, bounds):
                wrong, parameter = ~matches(got, expected.array, bounds), self.parameter
                note = unchanged(self.array, self._before, wrong, parameter.type.element, not parameter.is_input)
                if not (parameter.is_input or problem.help) and self._was_added_to(wrong, expected.array):
                    problem = problem._replace(help=_STARTS_AS_JUNK)
                yield problem.noting(note) if note else problem
            if name in self._trial.contradictions:
                yield self._trial.contradictions[name]
        elif not self.parameter.is_output and len(changed := np.flatnonzero(~self.untouched())):
            first = element_at(name, np.unravel_index(changed[0], self.array.shape))
            yield Diagnostic(f"the kernel changed {len(changed):,} values of the input `{name}`, from {first}", span)


class Guarded:
    """A tensor between two guard zones, in one storage."""

    def __init__(self, parameter: Parameter, trial: Trial, slot: int) -> None:
        self.parameter = parameter
        shape, dtype = shape_of(parameter, trial.case.values), dtype_of(parameter.type.element)
        place = _placement(shape, is_scattered=trial.is_scattered and bool(parameter.placement))
        self.placement = dict(zip(parameter.placement, place, strict=False))
        self.size = size = place[0] * dtype.itemsize
        length = GUARD_BYTES + size + -size % GUARD_BYTES + GUARD_BYTES
        block = np.empty(length + GUARD_BYTES, np.uint8)
        self.storage = block[-block.ctypes.data % GUARD_BYTES :][:length]
        self.storage[GUARD_BYTES:][:size] = _GAP
        self.array: Array = view_in(self.storage[GUARD_BYTES:][:size].view(dtype), shape, place)
        self.fields = [Judged(each, trial, field_of(self.array, each.leaf)) for each in parameter.fields]
        before, after = self._zones()
        self._noise = _noise(slot)[: len(before)], _noise(slot)[-len(after) :]
        for zone, noise in zip(self._zones(), self._noise, strict=True):
            zone[:] = noise

    def problems(self) -> Iterator[Diagnostic]:
        name, span = self.parameter.name, self.parameter.span
        itemsize = self.array.itemsize
        for zone, noise, start in zip(self._zones(), self._noise, (-GUARD_BYTES, self.size), strict=True):
            if len(changed := np.flatnonzero(zone != noise)):
                side = "before the start" if start < 0 else "past the end"
                message = f"the kernel wrote {side} of `{name}`, into its guard zone"
                place = (
                    f"the first write is at the flat index {(start + changed[0]) // itemsize} of {self.array.size:,}"
                )
                yield Diagnostic(message, span).noting(place)
        if self.size > self.array.nbytes and self._has_written_a_gap():
            yield Diagnostic(f"the kernel wrote between the elements of the strided `{name}`", span)
        for field in self.fields:
            yield from field.problems()

    def _has_written_a_gap(self) -> bool:
        def others(array: Array) -> int:
            return int(np.count_nonzero(np.frombuffer(array.view(f"V{array.itemsize}").tobytes(), np.uint8) != _GAP))

        return others(self.storage[GUARD_BYTES:][: self.size]) != others(self.array)

    def _zones(self) -> tuple[Array, Array]:
        return self.storage[:GUARD_BYTES], self.storage[GUARD_BYTES + self.size :]


def fields_of(buffers: Mapping[str, Guarded]) -> dict[str, Judged]:
    return {field.parameter.name: field for buffer in buffers.values() for field in buffer.fields}


def _poison_for(output: Parameter, trial: Trial) -> Array:
    """Later attempts have noise, which may equal a wanted value: the first has compared those."""
    contents, element = trial.case.contents(output), output.type.element
    if not trial.attempt:
        return poison(contents, element, trial.bounds.get(output.name))
    noise = np.random.default_rng(trial.attempt).integers(2 * element.is_bool, 256, contents.nbytes, np.uint8)
    return noise.view(contents.dtype).reshape(contents.shape)


@cache
def _noise(slot: int) -> Array:
    """For a buffer's two guard zones. Each has its own, or a copy from one to another would go unseen."""
    return np.random.default_rng(slot).integers(1, 256, 3 * GUARD_BYTES, np.uint8)


def _placement(shape: tuple[int, ...], is_scattered: bool) -> list[int]:
    count, axes = math.prod(shape), range(len(shape))
    if not (is_scattered and count):
        return [count, 0, *(math.prod(shape[axis + 1 :]) for axis in axes)]
    first, *others = (2 * math.prod(shape[:axis]) for axis in axes)
    return [2 * count, first * shape[0] - 1, -first, *others]
