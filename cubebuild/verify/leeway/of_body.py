"""The leeway that the body shows, when it is simulated with each operand of its float arithmetic a little off.

This is stochastic arithmetic. An element that is small because its terms cancel then scatters as widely as the terms
are large. One that is small in its own right keeps its leading digits, and one that the body flushes does not move.
"""

from collections.abc import Callable, Mapping
from functools import partial

import numpy as np

from cubebuild.arrays import Array, convert
from cubebuild.ir import walk
from cubebuild.ir.effects import Atomic, MatrixOp
from cubebuild.ir.nodes import Statement
from cubebuild.ir.program import Program
from cubebuild.ir.types import Element
from cubebuild.reference.analysis import ABSOLUTELY_ACCURATE, EXACT
from cubebuild.reference.cases import Case
from cubebuild.reference.values import distance, widened
from cubebuild.simulator import PLANE_WIDTHS, Fault, simulate
from cubebuild.simulator.arithmetic import Arithmetic, Combine
from cubebuild.simulator.coverage import Coverage
from cubebuild.simulator.features import distinct_runs
from cubebuild.simulator.topology import Batch
from cubebuild.simulator.units import Units
from cubebuild.spec.binding import ShapeError, UnmetRequirement, resolve_sizes
from cubebuild.support.diagnostics import Span
from cubebuild.tables import OPERATIONS
from cubebuild.verify.trial import Guarded, Trial, fields_of

_RUNS = 4
_MARGIN = 4  # since each element's scatter is known from a few runs only
_MOST_ELEMENTS = 1 << 22
_MOST_STATEMENTS = 50_000  # in one run. A count and not a time, so that the verdict is the same on every machine


def leeways(program: Program, case: Case) -> dict[str, Array]:
    """For each float output that has wanted values. There are none unless the simulator can run the case."""
    arrays = (*case.inputs.values(), *(each.array for each in case.expected.values()))
    if not all(kernel.has_body for kernel in program.kernels) or sum(each.size for each in arrays) > _MOST_ELEMENTS:
        return {}
    widths = [width for width in PLANE_WIDTHS if _allows(program, case, width)]
    found: dict[str, Array] = {}
    try:
        for width, features in distinct_runs(program, widths[-1:]):
            plain, *noisy = (_outputs(program, case, width, features, seed) for seed in range(_RUNS + 1))
            for name, values in plain.items():
                scatter = np.max([distance(each[name], values) for each in noisy], axis=0)
                found[name] = np.maximum(found.get(name, 0), np.where(np.isnan(scatter), np.inf, _MARGIN * scatter))
    except (Fault, ShapeError, _Unmeasurable):
        return {}
    return found


class _Unmeasurable(Exception):
    pass


def _allows(program: Program, case: Case, width: int) -> bool:
    try:
        resolve_sizes(program.signature, {}, {**case.values, "PLANE_DIM": width})
    except UnmetRequirement:
        return False
    return True


def _outputs(program: Program, case: Case, width: int, features: frozenset[str], seed: int) -> Mapping[str, Array]:
    """The seed 0 adds no noise."""
    buffers = {each.name: Guarded(each, Trial(case, {}), slot) for slot, each in enumerate(program.signature.tensors)}
    fields = {name: (each.array, each.parameter.type.element) for name, each in fields_of(buffers).items()}
    # The wanted values may be those of the inputs as they are written, before they were rounded to a narrow type.
    for array, element in (fields[name] for name in case.inputs if seed):
        if element.rtol:
            array[...] = _blurred(array, element, seed)
        elif not (element.is_int or element.is_bool) and _sums_in_effects(program):
            raise _Unmeasurable
    simulate(
        program,
        {name: buffer.array for name, buffer in buffers.items()},
        case.values,
        plane_dim=width,
        features=features,
        on_print=lambda _: None,
        coverage=_Budget(),
        arithmetic=partial(_Noisy, seed=seed) if seed else Arithmetic,
    )
    return {name: widened(*fields[name]) for name in case.expected if fields[name][1].rtol}


def _sums_in_effects(program: Program) -> bool:
    """`Arithmetic` does not see those, so the noise must be in their data."""
    bodies = [kernel.body for kernel in program.kernels]
    bodies += [function.body for body in bodies for function in walk.functions(body)]
    return any(isinstance(each, Atomic | MatrixOp) for body in bodies for each in walk.statements(body))


class _Budget(Coverage):
    left = _MOST_STATEMENTS

    def ran(self, statement: Statement) -> None:
        self.left -= 1
        if not self.left:
            raise _Unmeasurable


class _Noisy(Arithmetic):
    def __init__(self, batch: Batch, seed: int) -> None:
        super().__init__(batch)
        self._seed = seed

    def lanewise(self, op: str, element: Element, operands: list[Array], units: Units, span: Span) -> Array:
        if not element.rtol or op in EXACT or op == "where" or OPERATIONS[op].result == "bool":
            return super().lanewise(op, element, operands, units, span)
        blurred = [_blurred(each, element, self._seed + _RUNS * k) for k, each in enumerate(operands)]
        if op == "pow":  # a negative number has only whole powers
            blurred[1] = operands[1]
        result = super().lanewise(op, element, blurred, units, span)
        if op in ABSOLUTELY_ACCURATE:
            result = convert(result + 0.5 * element.rtol * _noise(operands[0], -self._seed), element)
        return _blurred(result, element, -self._seed) if result.dtype == operands[0].dtype else result

    def total(
        self,
        op: str,
        element: Element,
        gather: Callable[[Combine, Array], Array],
        values: Array,
        units: Units,
        span: Span,
    ) -> Array:
        values = _blurred(values, element, self._seed) if element.rtol and op not in EXACT else values
        return super().total(op, element, gather, values, units, span)


def _blurred(array: Array, element: Element, salt: int) -> Array:
    with np.errstate(all="ignore"):
        return convert(widened(array, element) * (1 + element.rtol * _noise(array, salt)), element)


def _noise(array: Array, salt: int) -> Array:
    """From -1 to 1. It is a hash of each value, so that units which agree go on agreeing, as a barrier needs."""
    doubles = np.atleast_1d(array.real + array.imag if array.dtype.kind == "c" else array).astype(np.float64)
    bits = doubles.view(np.uint64) + np.uint64(salt * 0x9E3779B97F4A7C15 % 2**64)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):  # as SplitMix64 mixes them
        bits = (bits ^ bits >> np.uint64(shift)) * np.uint64(factor)
    return np.asarray(bits.view(np.int64) / 2.0**63).reshape(array.shape)
