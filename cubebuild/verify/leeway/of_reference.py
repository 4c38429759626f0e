"""The leeway that a Python reference shows, when it is called on inputs along a line through the test's own.

Over very short steps the exact results lie on a line too. Its slope is the size of the terms that fed an element. The
scatter about it is the reference's own rounding, which shows where its steps cancel, as those of `1 + tanh(x)` do. A
kernel with the same steps scatters in proportion. (Moré and Wild, "Estimating computational noise", 2011.)

A step that cancels almost wholly does not move at all over so short a way. Two long steps give that away, for their
slope is then another. They do the same for a jump or a kink nearby.

Sizes and integers cannot be moved a little, so steps on them alone, such as those of a Hann window, go unseen. An
element that stays small when every float is about 1 is small for such a reason, and its leeway is NaN: not measured.
"""

from collections.abc import Callable, Mapping
from contextlib import suppress

import numpy as np

from cubebuild.arrays import Array, convert
from cubebuild.ir.types import C32, F32, F64, Element
from cubebuild.reference.estimates import finite, roundoff
from cubebuild.support.diagnostics import SpecError

Arrays = Mapping[str, Array]

_PLACES = np.array([0, -0.9137, -0.3719, 0.5381, 0.9743])  # uneven, or roundings could fall into line
_SHORT_STEP = {F64: 2.0**-29, F32: 2.0**-13}  # as a share of each input. Curvature then stays below one rounding
_LONG_STEP = 2.0**-4
_AGREEMENT = 0.25  # between the two slopes
_SMALL = 1 / 8  # of an output's mean magnitude
_MARGIN = 8  # since each element's scatter is known from a few samples only


def leeways(
    given: Arrays, wanted: Arrays, elements: Mapping[str, Element], call: Callable[[Arrays], Arrays]
) -> dict[str, Array]:
    """For those outputs among `elements` that depend on the floats that are given."""
    random = np.random.default_rng(0)
    directions = {
        name: random.uniform(0.5, 1, array.shape) * random.choice((-1, 1), array.shape)
        for name, array in given.items()
        if array.dtype.kind in "fc" and array.size
    }
    if not directions:
        return {}

    def at(step: float) -> Arrays:
        moved = {name: np.asarray(given[name] * (1 + step * each)) for name, each in directions.items()}
        return {**wanted, **call({**given, **moved})} if step else wanted

    with np.errstate(all="ignore"):
        precision = F32 if _works_in_f32({name: wanted[name] for name in elements}, at) else F64
        near = [at(_SHORT_STEP[precision] * place) for place in _PLACES]
        far = [at(-_LONG_STEP), at(_LONG_STEP)]
        found = {
            name: _leeway(element, precision, np.stack([each[name] for each in near]), *(each[name] for each in far))
            for name, element in elements.items()
            if not all(np.array_equal(each[name], wanted[name], equal_nan=True) for each in far)
        }
        with suppress(SpecError):  # it may refuse such inputs
            plain = {**wanted, **call({**given, **{name: _about_one(given[name], random) for name in directions}})}
            found = {name: np.where(_is_small(plain[name]), np.nan, each) for name, each in found.items()}
        return found


def _about_one(array: Array, random: np.random.Generator) -> Array:
    return random.uniform(0.5, 1, array.shape).astype(array.dtype)


def _is_small(values: Array) -> Array:
    return np.asarray(np.abs(values) < _SMALL * finite(np.abs(values)).mean())


def _works_in_f32(wanted: Arrays, at: Callable[[float], Arrays]) -> bool:
    """Then it does not notice a change that is lost when its inputs are rounded."""
    if not all(
        np.array_equal(convert(each, C32 if each.dtype.kind == "c" else F32), each, equal_nan=True)
        for each in wanted.values()
    ):
        return False
    moved = at(0.49 * roundoff(F32))
    return all(np.array_equal(moved[name], each, equal_nan=True) for name, each in wanted.items())


def _leeway(element: Element, precision: Element, near: Array, below: Array, above: Array) -> Array:
    value, size = near[0], np.abs(near[0])
    changes, places = near - value, _PLACES - _PLACES.mean()
    changes -= changes.mean(axis=0)
    rise = np.tensordot(places, changes, 1) / (places @ places)
    scatter = np.abs(changes - np.multiply.outer(places, rise)).max(axis=0) / roundoff(precision)
    slope = rise / _SHORT_STEP[precision]
    scale = _MARGIN * np.maximum(scatter, np.abs(slope))

    straight, exponential = (above - below) / (2 * _LONG_STEP), value * np.log(above / below) / (2 * _LONG_STEP)
    is_seen = np.fmin(np.abs(straight - slope), np.abs(exponential - slope)) <= _AGREEMENT * np.abs(slope)
    leeway = element.rtol * scale
    if element.rtol > F32.rtol:
        # An exponential's slope is many times its value, which in a narrow type would let its tail be anything.
        is_tail = np.abs(np.sqrt(np.abs(above * below)) - size) < np.abs((above + below) / 2 - value)
        is_tail &= (np.real(above / below) > 0) & (scatter <= _MARGIN * np.abs(slope))
        leeway = np.where(is_tail, np.minimum(leeway, size / 2), leeway)
        is_seen &= size > 0  # its rounding can reach a kink that is beyond the long steps
    return np.where(is_seen & np.isfinite(leeway), leeway, np.inf)
