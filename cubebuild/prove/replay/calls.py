"""From a witness to calls that the spec allows: sizes that meet `require`, and data within `ranges`."""

import math
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from cubebuild.arrays import Array, dtype_of, field_of, from_constants
from cubebuild.ir.constants import convert
from cubebuild.ir.program import Parameter, Program
from cubebuild.ir.scalars import scalars_in
from cubebuild.prove.doubts import Witness
from cubebuild.prove.ranges import ranges_of
from cubebuild.reference.cases import Case
from cubebuild.spec.binding import ShapeError, UnmetRequirement, check_grids, resolve_sizes, shape_of
from cubebuild.spec.model import KernelSpec, Variant
from cubebuild.spec.test_data import MAX_TENSOR_BYTES
from cubebuild.support.diagnostics import SpecError
from cubebuild.symbolic.formula import FormulaError, Number
from cubebuild.verify.literals import spelt, written_out
from cubebuild.verify.oracle import Oracle
from cubebuild.verify.stress.data import Domain
from cubebuild.verify.stress.probes import Discarded, Probe, Prober

_ROOM = 1 << 24  # bytes. A larger tensor is paged into an array of this size
_MOST_WRITTEN_OUT = 64  # elements of one input in a test
_TEST_NAME = "found by prove"


class Call(NamedTuple):
    values: dict[str, Number]  # sizes and scalars
    probe: Probe  # the test that makes this call, but for the inputs that are `filled`
    usual: Mapping[str, Array] = {}  # the inputs that hold what a test gives those which it leaves out
    filled: Mapping[str, Number] = {}  # the others, with the number that each holds
    pinned: Mapping[str, Mapping[int, Number]] = {}  # their elements that hold another, by flat position
    paged: Mapping[str, tuple[int, ...]] = {}  # the shapes of the tensors that are too large to hold
    made_up: frozenset[str] = frozenset()  # filled inputs that their `ranges` may not allow


class Caller:
    """Makes the calls of one variant."""

    def __init__(self, spec: KernelSpec, variant: Variant, program: Program) -> None:
        self.program, self.signature = program, program.signature
        self.prober = Prober(program, Oracle(spec, variant, self.signature))
        self._ranges = ranges_of(spec, variant, self.signature)

    def allows(self, values: Mapping[str, Number]) -> bool:
        try:
            check_grids(self.program, resolve_sizes(self.signature, {}, values))
        except (ShapeError, UnmetRequirement):
            return False
        return True

    def calls(self, witness: Witness) -> Iterator[Call]:
        """With a test's usual data, which varies and needs no spelling out, and then with the witness's own."""
        sizes = {name: int(witness.values.get(name, 1)) for name in self.signature.sizes}
        try:
            domains = self._domains(sizes)
        except (Discarded, FormulaError):
            return
        values: dict[str, Number] = dict(sizes)
        scalars, texts = [each for each in self.prober.signature.parameters if not each.is_tensor], {}
        for scalar in scalars:
            domain, element = domains.get(scalar.name), scalar.type.element
            parts = scalar.scalars
            for name, part in parts.items():
                usual = _nearest(scalar.defaults.get(name, 1), domain)
                values[name] = convert(witness.values.get(name, usual), part)
                if domain and not domain.holds(values[name]):
                    return
            if domain:
                array = from_constants([values[name] for name in parts], element).reshape(scalar.lengths)
                texts[scalar.name] = written_out(array, element)
        if not self.allows(values):
            return
        values = resolve_sizes(self.signature, {}, values)
        shapes = ((each, shape_of(each, values)) for each in self.signature.buffers)
        paged = {each.name: shape for each, shape in shapes if math.prod(shape) > _room_for(each)}
        probe = Probe(sizes, texts, _TEST_NAME)
        if not paged and (case := self._case(probe._replace(expects_nothing=True))):
            yield Call(values | case.values, probe, case.inputs)
        inputs = [each for each in self.prober.signature.tensors if each.is_input]
        if inputs or paged:
            filled = {each.name: _nearest(0, domains.get(each.name)) for each in inputs}
            pinned = {e.name: _pinned(e, witness, shape_of(e, values), domains.get(e.name)) for e in inputs}
            if all(each.name in domains for each in scalars):
                yield Call(values, probe, {}, filled, pinned, paged, frozenset(filled.keys() - domains.keys()))

    def tensors(self, call: Call) -> dict[str, Array]:
        """Fresh ones, with the temporaries."""
        arrays = {}
        for whole in self.signature.buffers:
            shape = (_room_for(whole),) if whole.name in call.paged else shape_of(whole, call.values)
            arrays[whole.name] = np.zeros(shape, dtype_of(whole.type.element))
            for each in whole.fields:
                name, element, array = each.name, each.type.element, field_of(arrays[whole.name], each.leaf)
                if name in call.usual:
                    array[...] = call.usual[name]
                if number := call.filled.get(name):
                    array[...] = from_constants([number] * len(scalars_in(name, element)), element)[0]
                if whole.name not in call.paged and (pinned := call.pinned.get(name)):
                    array.flat[list(pinned)] = list(pinned.values())
        return arrays

    def probe(self, call: Call, stated: list[str]) -> Probe:
        """The test that makes the call, with the data of these inputs."""
        probe = call.probe._replace(inputs={**call.probe.inputs, **{name: self._text(call, name) for name in stated}})
        # `compute` may have no value for these data, and with a vast call it is not asked.
        has_values = self.prober.oracle.covers_all and (not stated if call.paged else self._case(probe) is not None)
        return probe._replace(expects_nothing=not has_values)

    def fits_a_test(self, call: Call) -> bool:
        sizes = (math.prod(shape_of(each, call.values)) * each.type.element.size for each in self.signature.buffers)
        return sum(sizes) <= MAX_TENSOR_BYTES

    def _domains(self, sizes: dict[str, int]) -> dict[str, Domain]:
        """Of each input but those of which only an expression says what they may hold."""
        domains = self.prober.domains(sizes)
        for name, (low, high) in self._ranges.items():
            if name in self.prober.parameters and name not in domains and low and high:
                element = self.prober.parameters[name].type.element
                first, last = max(low.evaluate(sizes), element.min), min(high.evaluate(sizes), element.max)
                domains |= {name: Domain(element, first, last)} if first <= last else {}
        return domains

    def _case(self, probe: Probe) -> Case | None:
        with suppress(SpecError, Discarded):
            (case,) = self.prober.oracle.cases(*self.prober.read(probe))
            return case if isinstance(case, Case) else None
        return None

    def _text(self, call: Call, name: str) -> str:
        tensor, pinned = self.prober.parameters[name], call.pinned[name]
        shape, element = shape_of(tensor, call.values), tensor.type.element
        text = spelt(call.filled[name]) + f" + {spelt(call.filled[name])}j" * element.is_complex
        if pinned and math.prod(shape) <= _MOST_WRITTEN_OUT:
            return written_out(field_of(self.tensors(call)[tensor.owner], tensor.leaf), element)
        for position, number in pinned.items():
            text = f"where(arange({math.prod(shape)}) == {position}, {spelt(number)}, {text})"
        return f"{text}.reshape({', '.join(map(str, shape))})" if pinned and len(shape) > 1 else text


def _room_for(tensor: Parameter) -> int:
    """In elements. What the simulator keeps beside each takes more room than a narrow one does."""
    return _ROOM // max(tensor.type.element.size, 4)


def _nearest(number: Number, domain: Domain | None) -> Number:
    return min(max(number, domain.low), domain.high) if domain else number


def _pinned(tensor: Parameter, witness: Witness, shape: tuple[int, ...], domain: Domain | None) -> dict[int, Number]:
    element = tensor.type.element
    if not (element.is_int or element.is_bool):
        return {}
    limits = domain or Domain(element, element.min, element.max)
    data = witness.data.get(tensor.name, {})
    return {at: number for at, number in sorted(data.items()) if 0 <= at < math.prod(shape) and limits.holds(number)}
