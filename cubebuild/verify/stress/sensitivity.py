"""Whether made-up data can be held against a kernel whose reference is a Python function.

Such a function has no error analysis. It is run again on inputs that are off by a few roundings instead: a result which
that moves beyond the tolerance is one that a sound kernel could miss.
"""

import math
from collections.abc import Mapping

import numpy as np

from cubebuild.arrays import Array, convert
from cubebuild.ir.types import Element
from cubebuild.reference.cases import Case
from cubebuild.reference.estimates import roundoff
from cubebuild.reference.hazards import UNSTABLE, UnusableData
from cubebuild.reference.precise import outruns_doubles
from cubebuild.verify.compare import matches
from cubebuild.verify.oracle import Oracle
from cubebuild.verify.tolerance import ErrorBounds

_NUDGES = 2
_NUDGES_OF_HUDDLED = 12  # a result that has lost all its digits takes few values, and may take the same one by chance
_LEAST_ROUNDINGS = 8
_MOST_OF_TOLERANCE = 0.25  # beyond this, even a copy would look unstable
_SHORT_BITS = 12


def check_sensitivity(oracle: Oracle, case: Case, bounds: Mapping[str, ErrorBounds | None], precision: Element) -> None:
    """Raises UnusableData, or SpecError if the reference does not take the neighbouring inputs."""
    names = case.names(oracle.signature)
    _check_wrapping(oracle, case, names)
    floats = {name: array for name, array in names.items() if array.dtype.kind in "fc" and array.size}
    is_tolerant = any(each and (each.rtol or np.any(each.atol) or each.alternatives) for each in bounds.values())
    if not floats:
        return
    if is_tolerant and any((np.abs(a[np.isfinite(a)]) > 2.0 ** (precision.bias // 3)).any() for a in floats.values()):
        raise UnusableData("inputs so large that a product of three may overflow")
    share = nudge_for(floats, precision)
    # With exact outputs, ties among short numbers are worth keeping, and floats that are only moved must stay put.
    if not is_tolerant and any(each is not None for each in bounds.values()):
        return
    random = np.random.default_rng(0)
    for _ in range(_NUDGES_OF_HUDDLED if any(map(outruns_doubles, floats.values())) else _NUDGES):
        nudged = {
            name: np.where(
                is_tolerant | ~_is_short(array), array * (1 + share * random.choice((-1, 1), array.shape)), array
            )
            for name, array in floats.items()
        }
        for name, result in oracle.reference_results(case, names | nudged).items():
            if not matches(
                convert(result, oracle.outputs[name].type.element), case.expected[name].array, bounds[name]
            ).all():
                raise UnusableData(UNSTABLE)


def nudge_for(floats: Mapping[str, Array], precision: Element) -> float:
    """The share of each input that stands for a sound kernel's rounding."""
    longest = max((max(array.shape, default=1) for array in floats.values()), default=1)
    return min(roundoff(precision) * max(_LEAST_ROUNDINGS, math.sqrt(longest)), precision.rtol * _MOST_OF_TOLERANCE)


def _check_wrapping(oracle: Oracle, case: Case, names: Mapping[str, Array]) -> None:
    """NumPy's signed integers wrap where a kernel's would be at fault. Wider ones then give another result.

    Only large inputs are tried, since a function may also read their bytes.
    """
    signed = {name: each for name, each in names.items() if each.dtype.kind == "i" and each.itemsize < 8}
    wide = {name: each.astype(np.int64) for name, each in signed.items()}
    if any((np.abs(wide[name]) > math.isqrt(np.iinfo(each.dtype).max)).any() for name, each in signed.items()):
        usual, widened = (oracle.reference_results(case, {**names, **each}) for each in (signed, wide))
        if not all(np.array_equal(usual[name], widened[name], equal_nan=True) for name in usual):
            raise UnusableData("a signed overflow")


def _is_short(array: Array) -> Array:
    scaled = np.ldexp(np.frexp(np.abs(array))[0], _SHORT_BITS)
    return np.asarray(scaled == np.floor(scaled))
