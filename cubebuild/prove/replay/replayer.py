"""Looks for a fault at a witness, makes its sizes as small as it cheaply can, and writes a test that has it."""

import time
from collections.abc import Collection, Iterator
from typing import NamedTuple

from cubebuild.ir import walk
from cubebuild.ir.program import Program
from cubebuild.prove.doubts import Property, Witness
from cubebuild.prove.replay.calls import Call, Caller
from cubebuild.prove.replay.shortcuts import Shortcuts
from cubebuild.simulator import PLANE_WIDTHS, Fault, simulate
from cubebuild.simulator.faults import FaultKind
from cubebuild.simulator.features import body_with, distinct_runs
from cubebuild.simulator.loops import STEP_LIMIT
from cubebuild.simulator.races import MOST_UNITS
from cubebuild.spec.model import KernelSpec, Variant
from cubebuild.support.diagnostics import Diagnostic, Span
from cubebuild.verify.stress.shrink import advice

PROPERTIES = {
    FaultKind.RACE: Property.RACES,
    FaultKind.BOUNDS: Property.BOUNDS,
    FaultKind.DIVERGENCE: Property.BARRIERS,
    FaultKind.DIVISION: Property.DIVISION,
    FaultKind.OVERFLOW: Property.OVERFLOW,
    FaultKind.ASSERTION: Property.ASSERTIONS,
}

_MOST_STEPS = 20_000  # of one loop, with those inside it
_LONGEST_LOOPS = (5_000, 16)  # trips that run whole: at first, and if that takes too many steps
_SHRINKING_SECONDS = 2.0  # of processor time
_TOO_LARGE = "This call is too large for `verify`. If the kernel is not meant for it, rule it out under `require`."


class Counterexample(NamedTuple):
    property: Property
    problem: Diagnostic
    sizes: dict[str, int]
    advice: str  # with a test to paste in


class Miss(NamedTuple):
    """A witness that refuted nothing."""

    why: str


class _Found(NamedTuple):
    fault: Fault
    call: Call
    shortcuts: Shortcuts
    witness: Witness  # with the plane width that it ran at
    features: frozenset[str]


class Replayer:
    def __init__(self, spec: KernelSpec, variant: Variant, program: Program, overflows: Collection[Span]) -> None:
        """An overflow counts only at these places. Any other is one of data, of which a proof says nothing."""
        self._program, self._overflows = program.with_assertions().flattened(), overflows
        self._caller = Caller(spec, variant, program)

    def replay(self, witness: Witness, settled: Collection[Property] = ()) -> Counterexample | Miss:
        """A fault of a property that is `settled` already is not worth shrinking."""
        found = self._search(witness)
        if isinstance(found, Miss):
            return found
        if PROPERTIES[found.fault.kind] in settled:
            return Miss(f"its replay first meets the fault at {found.fault.diagnostic.span}")
        return self._described(self._shrunk(found))

    def _search(self, witness: Witness) -> _Found | Miss:
        miss = Miss("the solver's example is no call that `require` and `ranges` allow")
        others = []
        # A test runs at only some widths, so it is best to find the fault at one of those.
        widths = [witness.plane_dim] if witness.plane_dim in PLANE_WIDTHS else [*PLANE_WIDTHS, witness.plane_dim]
        for call in self._caller.calls(witness):
            allowed = [width for width in widths if self._caller.allows({**call.values, "PLANE_DIM": width})]
            for width, features in distinct_runs(self._program, allowed):
                found = self._run(call, witness._replace(plane_dim=width), features)
                if isinstance(found, _Found):
                    return found
                miss = Miss(f"the simulator finds no fault at the solver's example{_with(call.probe.sizes)}")
                others += [found] if found else []
        return others[0] if others else miss

    def _run(self, call: Call, witness: Witness, features: frozenset[str]) -> _Found | Miss | None:
        for longest in _LONGEST_LOOPS:
            shortcuts = Shortcuts(call, [unit.cube for unit in witness.units], longest, call.made_up)
            try:
                simulate(
                    self._program,
                    self._caller.tensors(call),
                    call.values,
                    plane_dim=witness.plane_dim,
                    features=features,
                    on_print=lambda _: None,
                    step_limit=_MOST_STEPS,
                    excerpt=shortcuts,
                )
                return None
            except Fault as problem:
                if (fault := problem).kind is not FaultKind.LIMIT:
                    break
        example, diagnostic = f"the solver's example{_with(call.probe.sizes)}", fault.diagnostic
        if fault.kind is FaultKind.LIMIT:
            return Miss(f"{example} is too much for the simulator, at {diagnostic.span}")
        if not shortcuts.is_real(fault):
            return Miss(f"the replay of {example} has to make up data on which its outcome may depend")
        is_of_data = fault.kind is FaultKind.OVERFLOW and diagnostic.span not in self._overflows
        if fault.kind not in PROPERTIES or is_of_data:
            return Miss(f"the replay of {example} stops at {diagnostic.span}: {diagnostic.message}")
        return _Found(fault, call, shortcuts, witness, features)

    def _shrunk(self, found: _Found) -> _Found:
        """Each step is a call that has the same fault."""
        deadline, tried = time.process_time() + _SHRINKING_SECONDS, set()
        pending = _smaller(found)
        while (witness := next(pending, None)) and time.process_time() < deadline:
            if (key := tuple(witness.values.items())) not in tried:
                tried.add(key)
                new = self._search(witness)
                if isinstance(new, _Found) and _identity(new.fault) == _identity(found.fault):
                    found, pending = new, _smaller(new)
        return found

    def _described(self, found: _Found) -> Counterexample:
        fault, call, shortcuts, witness, features = found
        problem, width = fault.diagnostic, witness.plane_dim
        named = (name for name in call.probe.inputs if name in witness.values)
        values = {**call.probe.sizes, **{name: call.probe.inputs[name] for name in named}}
        if any(walk.uses_planes(body_with(each.body, features, width)) for each in self._program.kernels):
            values["PLANE_DIM"] = width
        circumstances = (self._caller.prober.variant.label, *(f"{name}={value}" for name, value in values.items()))
        if any(circumstances):
            problem = problem.noting(f"with {', '.join(filter(None, circumstances))}")
        if features:
            problem = problem.noting(f"where `supports` affirms {'; '.join(sorted(features))}")
        stated = [name for name in call.filled if name not in call.made_up and shortcuts.could_turn_on(name, fault)]
        text = advice(self._caller.probe(call, stated), self._caller.prober)
        if not self._caller.fits_a_test(call) or shortcuts.most_units > MOST_UNITS or shortcuts.most_trips > STEP_LIMIT:
            text += f"\n\n{_TOO_LARGE}"
        elif "PLANE_DIM" in values and width not in PLANE_WIDTHS:
            text += f"\n\nThe simulator of `verify` tries no planes of {width}, unless `require` asks for them."
        return Counterexample(PROPERTIES[fault.kind], problem, dict(call.probe.sizes), text)


def _smaller(found: _Found) -> Iterator[Witness]:
    """One size at a time, the boldest step first."""
    witness, sizes = found.witness, found.call.probe.sizes
    for name, size in sorted(sizes.items(), key=lambda item: -item[1]):
        steps = (size - (size >> halvings) for halvings in range(1, size.bit_length()))
        for smaller in (each for each in (1, *steps) if each < size):
            yield witness._replace(values={**witness.values, **sizes, name: smaller})


def _identity(fault: Fault) -> tuple[FaultKind, Span]:
    return fault.kind, fault.diagnostic.span


def _with(sizes: dict[str, int]) -> str:
    return f" ({', '.join(f'{name}={size}' for name, size in sizes.items())})" if sizes else ""
