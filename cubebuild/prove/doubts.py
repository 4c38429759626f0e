"""What the engine reports. It never refutes anything: only a replay of one of its witnesses can."""

from collections.abc import Mapping
from enum import StrEnum
from typing import NamedTuple

from cubebuild.ir.program import Triple
from cubebuild.support.diagnostics import Span
from cubebuild.symbolic.formula import Formula, Number

Ranges = Mapping[str, tuple[Formula | None, Formula | None]]


class Property(StrEnum):
    RACES = "races"
    BOUNDS = "bounds"
    BARRIERS = "barriers"
    DIVISION = "division"
    OVERFLOW = "overflow"
    ASSERTIONS = "assertions"


class Unit(NamedTuple):
    cube: Triple
    position: Triple


class Witness(NamedTuple):
    """A call at which the solver's model of the kernel goes wrong. That model allows more than the kernel does."""

    values: Mapping[str, Number]  # every size, and the scalars that matter
    plane_dim: int
    units: tuple[Unit, ...]  # two for a race or a divergent barrier
    data: Mapping[str, Mapping[int, Number]]  # the elements of the caller's tensors that matter, by flat position


class Doubt(NamedTuple):
    """One place at which a property is not proved."""

    property: Property
    launch: int  # in `Program.kernels`
    span: Span
    reason: str  # a clause, as in "the index of `row` may be out of bounds"
    witnesses: tuple[Witness, ...] = ()  # the smallest first
    other: Span | None = None  # the second access of a race
    timed_out: bool = False  # so another run may do better
