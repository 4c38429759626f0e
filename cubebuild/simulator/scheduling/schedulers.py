"""The schedulers, each of which runs the units in one of the orders that a device might.

Any race on plain memory is a fault in whichever order it is met. Only atomics can make a result depend on the order
without one, so only a kernel whose atomics do not commute is run more than once.
"""

from collections import defaultdict
from collections.abc import Container, Iterator, Sequence
from enum import IntEnum

import numpy as np

from cubebuild.arrays import Array
from cubebuild.ir import walk
from cubebuild.ir.effects import Atomic
from cubebuild.ir.nodes import Block
from cubebuild.ir.program import Program
from cubebuild.ir.variables import Kind
from cubebuild.simulator.atomics import unread_locals
from cubebuild.simulator.features import body_with
from cubebuild.simulator.topology import Batch
from cubebuild.simulator.units import Units
from cubebuild.support.diagnostics import Diagnostic
from cubebuild.tables import with_trait

_MOST_STRAGGLERS = 8


class Scheduler:
    """Units run in step, and an atomic serves them first to last. Each subclass departs from that in one way."""

    description = ""  # completes "this happens if"
    delays_writes = False

    def explain(self, problem: Diagnostic) -> Diagnostic:
        """For a problem that the usual order does not show."""
        help = "a device may run units and cubes in any order; only `sync_cube()` or a new launch makes one wait"
        note = f"the result depends on the order of atomics: this happens if {self.description}"
        return problem._replace(help=problem.help or help).noting(note)

    def of_launch(self, name: str) -> "Scheduler":
        return self

    def batches(self, batches: Iterator[Batch]) -> Iterator[Batch]:
        return batches

    def groups(self, batch: Batch) -> list[Units]:
        """The lockstep groups: the units of each keep in step with one another, and not with the rest."""
        return [batch.everyone]

    def next_group(self, ready: Sequence[int]) -> int:
        """The group that goes on, as far as its next atomic."""
        return min(ready)

    def atomic_order(self, effect: Atomic, batch: Batch, units: Units) -> Array | slice:
        """The rows of `units`, in the order in which this atomic serves them."""
        return slice(None)


def schedulers(program: Program, features: Container[str], plane_dim: int) -> Iterator[Scheduler]:
    """Those worth trying. Run the program under each before asking for the next, which depends on the first run."""
    sensitivity = {each.name: _sensitivity(body_with(each.body, features, plane_dim)) for each in program.kernels}
    first = _FirstRun()
    yield first
    alone = first.witnesses.keys() - first.contended  # where one unit does all the atomics, which have one order
    if not any(each for name, each in sensitivity.items() if name not in alone):
        return
    yield _Reversed()
    yield _Shuffled(seed=1)
    if max(sensitivity.values()) is _Sensitivity.ROUNDING:
        return
    for name, witnesses in first.witnesses.items():
        if sensitivity[name] is _Sensitivity.VALUES:
            candidates = list(dict.fromkeys(witness for pair in witnesses.values() for witness in pair))
            where = f" in the launch `{name}`" if len(program.kernels) > 1 else ""
            for witness in candidates[:_MOST_STRAGGLERS]:
                yield _OneUnitApart(name, witness, where, leads=False)
            for witness in dict.fromkeys((min(candidates), max(candidates))):
                yield _OneUnitApart(name, witness, where, leads=True)
    yield _Interleaved(seed=2, by_planes=False)
    yield _Interleaved(seed=3, by_planes=True)
    yield _DelayedWrites()


class _Sensitivity(IntEnum):
    """What the order of a body's atomics can change."""

    NOTHING = 0
    ROUNDING = 1
    VALUES = 2


def _sensitivity(body: Block) -> _Sensitivity:
    effects: defaultdict[Kind, list[Atomic]] = defaultdict(list)
    for statement in walk.statements(body):
        if isinstance(statement, Atomic):
            effects[statement.place.array.kind].append(statement)
    unread = unread_locals(body) if effects else ()
    return max((_sensitivity_of_array(each, unread) for each in effects.values()), default=_Sensitivity.NOTHING)


def _sensitivity_of_array(effects: Sequence[Atomic], unread: Container[Kind]) -> _Sensitivity:
    ops = {effect.op.replace("sub", "add") for effect in effects}
    if ops == {"atomic_load"}:
        return _Sensitivity.NOTHING
    is_observed = any(each.result and each.result.kind not in unread for each in effects)
    if len(ops) > 1 or not ops <= with_trait("commutative") or is_observed:
        return _Sensitivity.VALUES
    return _Sensitivity.ROUNDING if effects[0].args[0].type.element.is_float else _Sensitivity.NOTHING


_Witness = tuple[int, int, str]  # a cube, a unit within it, and what a message calls that unit


class _FirstRun(Scheduler):
    """Records the first and the last unit at each atomic, which finds any that acts alone, as under `UNIT_POS == 0`."""

    def __init__(self) -> None:
        self.witnesses: dict[str, dict[int, tuple[_Witness, _Witness]]] = {}  # by launch, and by the atomic's identity
        self.contended: set[str] = set()  # the launches in which more than one unit uses atomics
        self._launch, self._units = "", set[tuple[int, int]]()

    def of_launch(self, name: str) -> Scheduler:
        self._launch, self._units = name, set()
        return self

    def atomic_order(self, effect: Atomic, batch: Batch, units: Units) -> Array | slice:
        def witness(position: int) -> _Witness:
            cube, unit = divmod(int(position), batch.cube_size)
            return batch.first_cube + cube, unit, batch.name_unit(position)

        if self._launch not in self.contended:
            self._units |= {(batch.first_cube, int(units.index[end])) for end in (0, -1)}
            self.contended |= {self._launch} if len(self._units) > 1 else set()
        witnesses = self.witnesses.setdefault(self._launch, {})
        if id(effect) not in witnesses:
            witnesses[id(effect)] = witness(units.index[0]), witness(units.index[-1])
        elif (batch.first_cube, 0) > witnesses[id(effect)][1][:2]:
            witnesses[id(effect)] = witnesses[id(effect)][0], witness(units.index[-1])
        return slice(None)


class _Reversed(Scheduler):
    description = "atomics serve the last cube and unit first"

    def batches(self, batches: Iterator[Batch]) -> Iterator[Batch]:
        return _each_once(list(batches)[::-1])

    def atomic_order(self, effect: Atomic, batch: Batch, units: Units) -> Array | slice:
        return slice(None, None, -1)


class _Shuffled(Scheduler):
    def __init__(self, seed: int) -> None:
        self.description = f"atomics serve cubes and units in a shuffled order (seed {seed})"
        self._random = np.random.default_rng(seed)

    def batches(self, batches: Iterator[Batch]) -> Iterator[Batch]:
        listed = list(batches)
        return _each_once([listed[position] for position in self._random.permutation(len(listed))])

    def atomic_order(self, effect: Atomic, batch: Batch, units: Units) -> Array | slice:
        return self._random.permutation(units.size)


class _Interleaved(_Shuffled):
    def __init__(self, seed: int, by_planes: bool) -> None:
        super().__init__(seed)
        parts = "planes" if by_planes else "units"
        self.description = f"cubes and {parts} overtake one another at random (seed {seed})"
        self._by_planes = by_planes

    def groups(self, batch: Batch) -> list[Units]:
        grain = batch.topology.plane_dim if self._by_planes else 1
        of_cube = self._random.permutation(batch.cubes) % 2
        of_part = self._random.permutation(-(-batch.cube_size // grain)) % 2
        return _grouped(batch, 2 * of_cube[batch.cube] + of_part[batch.unit // grain])

    def next_group(self, ready: Sequence[int]) -> int:
        return ready[int(self._random.integers(len(ready)))]


class _OneUnitApart(Scheduler):
    """One unit is as far ahead or behind as it can be, and so are its plane and its cube."""

    def __init__(self, launch: str, witness: _Witness, where: str, leads: bool) -> None:
        self._launch, self._leads = launch, leads
        self._cube, self._unit, name = witness
        self.description = f"{name} {'runs ahead of' if leads else 'lags behind'} the others{where}"

    def of_launch(self, name: str) -> Scheduler:
        return self if name == self._launch else Scheduler()

    def batches(self, batches: Iterator[Batch]) -> Iterator[Batch]:
        return _each_once(sorted(batches, key=lambda b: (0 <= self._cube - b.first_cube < b.cubes) != self._leads))

    def groups(self, batch: Batch) -> list[Units]:
        width = batch.topology.plane_dim
        within_cube = (batch.unit != self._unit).astype(int) + (batch.unit // width != self._unit // width)
        distance = np.where(batch.first_cube + batch.cube == self._cube, within_cube, 3)
        return _grouped(batch, distance if self._leads else -distance)


class _DelayedWrites(Scheduler):
    description = "each atomic write reaches other units as late as it may"
    delays_writes = True

    def __init__(self) -> None:
        self._updates: dict[int, int] = {}

    def atomic_order(self, effect: Atomic, batch: Batch, units: Units) -> Array | slice:
        """Alternates the direction, so that the last unit to take a ticket was the first to update the data."""
        if not effect.writes:
            return slice(None)
        return slice(None, None, -1 if self._updates.setdefault(id(effect), len(self._updates)) % 2 else 1)

    def explain(self, problem: Diagnostic) -> Diagnostic:
        help = (
            "atomics order nothing else, not even atomics on other elements, so a ticket or a flag does not show that "
            "earlier writes have arrived; put a `sync_cube()` between units of one cube, and between cubes a new "
            "launch, or a `fence()` before the atomic that tells and another after the one that learns"
        )
        return super().explain(problem._replace(help=help))


def _grouped(batch: Batch, labels: Array) -> list[Units]:
    labels = batch.everyone.each(labels)
    return [Units(np.flatnonzero(labels == label)) for label in np.unique(labels)]


def _each_once(batches: list[Batch]) -> Iterator[Batch]:
    """Lets go of each batch, with the builtins that it has worked out, once it has run."""
    batches.reverse()
    while batches:
        yield batches.pop()
