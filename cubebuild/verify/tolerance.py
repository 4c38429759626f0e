"""How far each element of an output may be from the value that is wanted."""

import math
from collections.abc import Mapping
from functools import reduce
from typing import NamedTuple

import numpy as np

from cubebuild.arrays import Array, convert
from cubebuild.ir.types import F32, F64, Element
from cubebuild.reference.cases import Expected
from cubebuild.reference.estimates import Estimate, finite, roundoff
from cubebuild.reference.values import distance, widened
from cubebuild.spec.model import KernelSpec, Test, Tolerance

_LAST_SUM_ROUNDINGS = 2  # in the output's own type, in which a kernel may do its last sum
MOST_ERROR = 0.01  # of the output's magnitude. Beyond that, a value is wrong however ill-conditioned its data is
_LEAST_LEEWAY = 8  # times `rtol`, of an element's own size: a measurement is never trusted to find less
_GAP = 1000  # a ratio between neighbouring magnitudes that splits a tensor into small and large values
_RESIDUES = 2.0**-60, 2.0**-46  # of an output's magnitude: what a computation in doubles leaves of a zero
_DECIMALS = range(4, 13)  # to which values under `expect` are taken to be rounded, if none has more
_OUTLIER = 16  # times the lower quartile of the magnitudes, which for normal data is five standard deviations


class ErrorBounds(NamedTuple):
    """A value matches when |got - want| <= atol + rtol * |want|."""

    atol: float | Array  # for all elements, or for each
    rtol: float
    element: Element = F64  # says what the arrays' bits mean
    alternatives: tuple[Array, ...] = ()  # other values that pass, each in the shape of the output


def bounds_for(spec: KernelSpec, test: Test, element: Element, expected: Expected) -> ErrorBounds | None:
    """The test's own tolerances, else the kernel's, else the defaults. None if every bit must match."""
    is_whole = element.is_int or element.is_bool
    stated_atols = () if element.is_bool else (test.atol, spec.atol)
    # One `rtol` for all outputs is meant for the floats among them, and must not blur an index or a count.
    stated_rtols = [each for each in (test.rtol, spec.rtol) if not is_whole or isinstance(each, Mapping)]
    atol = stated_for(element, *stated_atols)
    rtol = None if element.is_bool else stated_for(element, *stated_rtols)
    default = default_bounds(element, expected) if atol is None else ErrorBounds(atol, element.rtol, element)
    others = () if atol == 0 else tuple(each.array for each in expected.alternatives)
    bounds = default._replace(rtol=default.rtol if rtol is None else rtol, alternatives=others)
    return None if is_whole and not (bounds.rtol or np.any(bounds.atol) or others) else bounds


def stated_for(element: Element, *tolerances: Tolerance) -> float | None:
    numbers = (each.get(element.name) if isinstance(each, Mapping) else each for each in tolerances)
    return next((number for number in numbers if number is not None), None)


def default_bounds(element: Element, expected: Expected) -> ErrorBounds:
    atol = reduce(np.maximum, (_default_atol(element, each) for each in (expected, *expected.alternatives)))
    others = tuple(each.array for each in expected.alternatives)
    if not atol.ndim or not atol.any():
        return ErrorBounds(float(atol.max(initial=0)), element.rtol, element, others)
    narrow = F64 if (element.part or element).bits == 64 else F32  # a trial is sent to each worker
    return ErrorBounds(np.minimum(atol, narrow.max).astype(narrow.dtype), element.rtol, element, others)


def widest(first: ErrorBounds, *others: ErrorBounds) -> ErrorBounds:
    atol = reduce(np.maximum, (each.atol for each in others), first.atol)
    return first._replace(atol=atol, rtol=max(each.rtol for each in (first, *others)))


def most_error(element: Element, wanted: Array) -> Array:
    """For each element, the error beyond which no rounding excuses it."""
    magnitude = np.maximum(finite(np.abs(wanted)), _root_mean_square(_finite_sizes(wanted)))
    return np.asarray(max(MOST_ERROR, element.rtol) * magnitude)


def _default_atol(element: Element, expected: Expected) -> Array:
    estimate, computed = expected.estimate, expected.computed and expected.computed.estimate
    atol, rtol = np.zeros(()), element.rtol
    if not rtol and (estimate is None or estimate.error is None):
        return atol
    wanted = widened(expected.array, element) * 1.0
    sizes = _finite_sizes(wanted)
    whole = _root_mean_square(sizes)
    if estimate is not None:
        atol = _for_rounding(element, estimate, MOST_ERROR * np.maximum(finite(np.abs(wanted)), whole))
    if not rtol:
        return atol
    for each in filter(None, (estimate, computed)):
        atol = np.maximum(atol, _for_other_formulas(element, each, rtol * whole))
    if estimate is None and not expected.is_stated:  # from a Python reference
        return _narrowed(rtol * typical_magnitude(wanted), element, expected)
    if not expected.is_stated:
        if expected.is_a_sum and estimate is not None and estimate.terms is not None:
            return np.maximum(atol, _LAST_SUM_ROUNDINGS * roundoff(element) * estimate.terms)
        return atol
    stated = max(rtol * typical_magnitude(wanted), min(_last_decimal(wanted, element), rtol * whole))
    if computed is None:
        return np.maximum(atol, _narrowed(stated, element, expected))
    # `expect` may leave out digits. It holds even where `compute` is ill-conditioned, so only a last sum widens it.
    atol = atol + np.minimum(finite(distance(wanted, computed.value)), stated)
    return np.maximum(atol, _for_rounding(element, computed, np.zeros(())))


def needs_leeway(spec: KernelSpec, test: Test, element: Element, expected: Expected) -> bool:
    """Whether some element is so small that only a measurement can tell if the output's `atol` is too wide for it."""
    if not element.rtol or stated_for(element, test.atol, spec.atol) is not None:
        return False
    source = expected.computed if expected.is_stated else expected
    if expected.leeway is not None or (source and source.estimate):  # it has been measured, or analysed
        return False
    usual = _default_atol(element, expected)
    if expected.is_stated and (usual < _without_residues(element, widened(expected.array, element))).any():
        return True
    return bool((_default_atol(element, expected._replace(leeway=np.zeros(()))) < usual).any())


def _narrowed(atol: float, element: Element, expected: Expected) -> Array:
    """The `atol` of a whole output, cut down for each element to what rounding can do to it."""
    if expected.leeway is None:
        return np.asarray(atol)
    wanted = widened(expected.array, element)
    least = np.zeros(())
    leeway = np.where(np.isnan(expected.leeway), np.inf, expected.leeway)
    own = np.maximum(leeway, _LEAST_LEEWAY * element.rtol * finite(np.abs(wanted)))
    if expected.is_stated:  # a 0 may stand for anything that is small
        unwritten = np.maximum(_last_digit(wanted.real, element), _last_digit(wanted.imag, element))
        own = np.where(wanted == 0, np.inf, own + unwritten)
        least = np.minimum(finite(leeway), _without_residues(element, wanted))
    return np.asarray(np.maximum(np.minimum(np.maximum(own, negligible(element)), atol), least))


def _without_residues(element: Element, wanted: Array) -> float:
    """The `atol` of a whole output if a value such as 6e-17, which drags the typical magnitude down, were written 0.

    A leeway may go no further. It may be the body's own, which is the larger the more that body cancels.
    """
    sizes = _finite_sizes(wanted)
    least, most = (share * _root_mean_square(_below_the_gap(sizes)) for share in _RESIDUES)
    return element.rtol * typical_magnitude(np.where((least < sizes) & (sizes < most), 0, sizes))


def _last_digit(values: Array, element: Element) -> Array:
    """What each may have lost by being cut to the digits that it has. It is never enough to reach 0."""
    sizes, lost = finite(np.abs(values)), np.zeros(values.shape)
    with np.errstate(all="ignore"):
        leading = 10.0 ** np.floor(np.log10(sizes * (1 + 4 * roundoff(element))))
        for digits in reversed(range(math.ceil(-math.log10(element.rtol)))):
            unit = leading / 10.0**digits
            is_round = np.abs(np.round(sizes / unit) * unit - sizes) <= 4 * roundoff(element) * sizes
            lost = np.where(is_round, unit, lost)
    return np.asarray(np.minimum(lost, 0.6 * sizes))


def _for_rounding(element: Element, estimate: Estimate, ceiling: Array) -> Array:
    """The error of the last sum is allowed in full, since it is no smaller for a result that happens to be 0."""
    if estimate.error is None:
        return np.zeros(())
    if estimate.terms is not None:
        ceiling = np.maximum(ceiling, _working(element).rtol * estimate.terms)
    return np.asarray(np.minimum(estimate.error, ceiling))


def _for_other_formulas(element: Element, estimate: Estimate, ceiling: float) -> Array:
    """Allows for a kernel that rearranges `compute`, or works in the output's type.

    Its error is then relative to the operands that fed an element. After cancellation those can dwarf the result, so
    the allowance is capped at the same fraction of the whole tensor's magnitude.
    """
    return np.asarray(np.minimum(np.maximum(element.rtol * estimate.fed, negligible(element)), ceiling))


def negligible(element: Element) -> float:
    """Close to the least float, a step may overflow or flush on the way to a result that is as good as zero."""
    each, working = element.part or element, _working(element)
    return max(math.ldexp(1, each.lowest_exponent), math.ldexp(1, working.lowest_exponent) / roundoff(working))


def _working(element: Element) -> Element:
    return F64 if (element.part or element) == F64 else F32


def _last_decimal(wanted: Array, element: Element) -> float:
    """What rounding to the decimals that are written may have cost, with a little to spare."""
    values = wanted[np.isfinite(wanted)]
    for decimals in range(_DECIMALS.stop):
        with np.errstate(all="ignore"):
            if (widened(convert(np.round(values, decimals), element), element) == values).all():
                return 0.6 * 10.0**-decimals if decimals in _DECIMALS else 0
    return 0


def _finite_sizes(values: Array) -> Array:
    with np.errstate(over="ignore"):  # the size of a complex number may overflow
        return np.asarray(np.minimum(np.abs(values[np.isfinite(values)]), F64.max))


def typical_magnitude(values: Array) -> float:
    """The magnitude of a tensor, without the values that tower over the rest.

    Each magnitude counts once, so that a mask's -1e9 is an outlier however often it occurs. Zero says nothing of scale,
    but a tensor of zeros and -1e9 is not one of large values, so it counts as at most 1.
    """
    sizes = _finite_sizes(values)
    if not (distinct := _distinct(sizes)).size:
        return 0
    quartile = float(distinct[(distinct.size - 1) // 4])
    return min(map(_root_mean_square, (distinct[distinct / _OUTLIER <= quartile], _below_the_gap(sizes), sizes)))


def _distinct(sizes: Array) -> Array:
    distinct = np.unique(sizes)
    if distinct.size > 1 and distinct[0] == 0:
        distinct[0] = min(distinct[1], 1)
    return distinct


def _below_the_gap(sizes: Array) -> Array:
    # Gaps below 1 are ignored: a tiny value is more likely a zero with rounding error than the tensor's scale.
    raised = np.maximum(_distinct(sizes), 1)
    gaps = np.flatnonzero(raised[1:] / _GAP > raised[:-1])
    return raised[: gaps[0] + 1] if gaps.size else sizes


def _root_mean_square(sizes: Array) -> float:
    """They are scaled first, because their squares may overflow or vanish."""
    largest = float(sizes.max(initial=0))
    return largest and largest * math.sqrt(np.mean(np.square(sizes / largest)))
