"""What one arbitrary unit does in a launch, with one arbitrary trip standing for all those of each loop."""

from dataclasses import dataclass, field
from typing import NamedTuple

from cubebuild.prove.doubts import Property
from cubebuild.prove.engine.terms import Condition, Term, Varies
from cubebuild.support.diagnostics import Span
from cubebuild.symbolic.polynomial import Poly


class Point(NamedTuple):
    """A place in the trace."""

    position: int  # in program order
    path: tuple[Condition, ...]  # all of which hold exactly if the unit gets here
    loops: tuple[int, ...]  # those round it, outermost first, each named by the unknown that counts its trips


@dataclass(eq=False)
class Fact:
    condition: Condition
    about: frozenset[int]  # it matters to a question that has one of these unknowns
    since: int  # the position from which it is known
    # A guess at a loop's invariant counts only if these steps of an induction can be proved.
    steps: tuple[tuple[Point, Condition], ...] = ()


class Obligation(NamedTuple):
    property: Property
    span: Span
    reason: str
    point: Point
    goal: Condition


class Meeting(NamedTuple):
    """All units of a cube or a plane must get here if one does, and with the same operands."""

    scope: Varies
    name: str
    span: Span
    point: Point
    operands: tuple[Term, ...] = ()


class Synchronisation(NamedTuple):
    """Orders what a unit did before `start` ahead of what others do after this point."""

    scope: Varies
    point: Point
    start: int
    barrier: tuple[object, Poly] | None = None  # of background copies: the array, and which of it


class Touch(NamedTuple):
    """An access to memory that other units can reach."""

    array: object
    name: str
    is_shared: bool
    writes: bool
    is_atomic: bool
    span: Span
    point: Point
    within: Condition  # it is in bounds
    cell: Poly  # in scalars from the array's start. For a line, it has an unknown that picks any lane
    shape: tuple[Poly, ...]  # the array's, in scalars
    indices: tuple[Poly, ...] | None  # the same along each axis, where the access keeps them apart
    stored: tuple[Poly, ...] | None = None  # the lanes of an integer that a plain store writes
    # A tile's cells are dealt out to the units of a team: its scope, what decides the deal, and the place in the tile.
    deal: tuple[Varies, object, tuple[Poly, ...]] | None = None
    awaits: tuple[object, Poly] | None = None  # for a background copy, the barrier that tells when it is done


@dataclass
class Trace:
    facts: list[Fact] = field(default_factory=list)
    obligations: list[Obligation] = field(default_factory=list)
    meetings: list[Meeting] = field(default_factory=list)
    synchronisations: list[Synchronisation] = field(default_factory=list)
    touches: list[Touch] = field(default_factory=list)
    # For each unknown that stands for a variable at the head of a loop, its value on the first trip.
    at_entry: dict[int, Term] = field(default_factory=dict)
