"""A plan: the launches that compute a kernel's outputs, as plain data that needs no device."""

import ast
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal, NamedTuple

from cubebuild.fusion import sizes
from cubebuild.fusion.graph.nodes import ALONG_AXES
from cubebuild.fusion.graph.scatters import ON_SCALARS
from cubebuild.fusion.sizes import AXIS, ONE, VALUE, Size
from cubebuild.ir.scalars import is_field
from cubebuild.support.diagnostics import Span
from cubebuild.symbolic.formula import Number

LaunchKind = Literal["map", "reduce", "scan", "product", "sort"]


class Origin(NamedTuple):
    """A span of the spec, without its path and text."""

    line: int
    column: int
    length: int

    @classmethod
    def of(cls, span: Span) -> "Origin":
        return cls(span.line, span.column, span.length)


@dataclass(frozen=True)
class PlanValue:
    """One number for each position along the axes on which it depends. The operations are those of the graph."""

    op: str
    type: str
    place: Origin = field(compare=False)
    operands: tuple[int, ...] = ()  # earlier values
    detail: str = ""
    index: Size | None = None  # an offset to load, a position, a margin to test, or the length of a pivot's row
    name: str = field(default="", compare=False)  # from `compute`

    @property
    def number(self) -> Number:
        """Of a constant."""
        number: Number = float(self.detail) if self.detail in ("inf", "-inf", "nan") else ast.literal_eval(self.detail)
        return number

    @property
    def inputs(self) -> tuple[int, ...]:
        return (*self.operands, *sorted(self.index.numbers(VALUE) if self.index else ()))

    @property
    def is_one_at_a_time(self) -> bool:
        """Whether it has no form for a line of neighbours."""
        return self.op in ("is_not_negative", "argument") or (self.op == "load" and is_field(self.detail))

    @property
    def certain_inputs(self) -> tuple[int, ...]:
        """An overlay has what lies under it, its piece and its conditions. It reads the piece only if those hold."""
        return (self.operands[0], *self.operands[2:]) if self.op == "overlay" else self.inputs


@dataclass(frozen=True)
class PlanStore:
    tensor: str
    offset: Size
    value: int
    place: Origin
    update: str = ""  # the atomic, or the function of the `scatter` library, that takes the place of a plain write

    @property
    def inputs(self) -> tuple[int, ...]:
        return (self.value, *sorted(self.offset.numbers(VALUE)))


@dataclass(frozen=True)
class PlanLaunch:
    """One pass over a space of positions.

    Reductions, scans and products run along the `inner` axes, which come last. The values that they read are the
    fused read block, and those that follow them the fused write block. A product's axes end in row, column and depth.
    A sort has two axes, and nothing fused: it loads its keys, and stores them in order, or their positions, or both.
    """

    kind: LaunchKind
    extents: tuple[Size, ...]  # an inner one may depend on the position along an outer axis
    inner: int
    values: tuple[PlanValue, ...]
    stores: tuple[PlanStore, ...]
    lines_along: int | None = None  # the axis along which most of its memory lies side by side

    @property
    def outer_axes(self) -> range:
        return range(len(self.extents) - self.inner)

    @property
    def inner_axes(self) -> range:
        return range(len(self.extents) - self.inner, len(self.extents))

    @property
    def is_across(self) -> bool:
        """Whether neighbours in memory belong to different reductions."""
        return self.lines_along in self.outer_axes

    @cached_property
    def axes_of(self) -> list[frozenset[int]]:
        """For each value, the axes along which it varies."""
        found: list[frozenset[int]] = []
        for value in self.values:
            axes = frozenset(value.index.numbers(AXIS) if value.index else ()).union(*(found[k] for k in value.inputs))
            if value.op in ALONG_AXES:
                axes = frozenset(range(len(self.extents)) if value.op == "scan" else self.outer_axes)
            found.append(axes)
        return found

    @cached_property
    def depth_of(self) -> list[int]:
        """How many reductions, one after another, each value needs."""
        depths: list[int] = []
        for value in self.values:
            depths.append(max((depths[each] for each in value.inputs), default=0) + (value.op in ALONG_AXES))
        return depths

    @cached_property
    def guards(self) -> dict[int, list[Size]]:
        """For each value that only pivots need, the lengths of their rows: an empty row has no element to load."""
        pivots = {k: each.index for k, each in enumerate(self.values) if each.op == "pivot" and each.index}
        always = set(self.needed_by((store.value for store in self.stores), pivots))
        found: dict[int, list[Size]] = {}
        for pivot, length in pivots.items():
            for number in set(self.needed_by([pivot])) - always:
                found.setdefault(number, []).append(length)
        return {number: lengths for number, lengths in found.items() if ONE not in lengths}

    @cached_property
    def conditional(self) -> set[int]:
        """The values that only the pieces of overlays need."""
        roots = [number for store in self.stores for number in store.inputs]
        return set(self.needed_by(roots)) - set(self.needed_by(roots, certainly=True))

    def takes_lines(self, *axes: int) -> bool:
        """Whether neighbours along these axes can be computed together."""
        tests = (self.axes_of[k] for k, value in enumerate(self.values) if value.is_one_at_a_time)
        is_scalar = any(each.update or is_field(each.tensor) for each in self.stores)
        is_scalar |= any(each.op in ON_SCALARS for each in self.values)
        return not is_scalar and not any(each.intersection(axes) for each in tests)

    @property
    def reads(self) -> list[str]:
        return list(dict.fromkeys(value.detail for value in self.values if value.op == "load"))

    @property
    def writes(self) -> list[str]:
        return [store.tensor for store in self.stores]

    def accesses(self) -> Iterator[tuple[str, Size]]:
        yield from ((value.detail, value.index) for value in self.values if value.op == "load" and value.index)
        yield from ((store.tensor, store.offset) for store in self.stores)

    def is_per_element(self, store: PlanStore) -> bool:
        """Whether it is written along the inner axes, and not once for each reduction."""
        return bool(store.offset.numbers(AXIS) & set(self.inner_axes))

    def needed_by(self, roots: Iterable[int], known: Iterable[int] = (), certainly: bool = False) -> list[int]:
        """The roots and what they read, in order, without the known values or what only those read.

        With `certainly`, it leaves out what only the piece of an overlay reads, which may not exist at this position.
        """
        needed, stops = set(roots), set(known)
        for number in reversed(range(max(needed, default=-1) + 1)):
            if number in needed and number not in stops:
                needed.update(self.values[number].certain_inputs if certainly else self.values[number].inputs)
        return sorted(needed - stops)

    def reindexed(self, leaves: Mapping[Size, Size]) -> "PlanLaunch":
        values = tuple(replace(each, index=each.index and each.index.replaced(leaves)) for each in self.values)
        stores = tuple(replace(each, offset=each.offset.replaced(leaves)) for each in self.stores)
        return replace(self, values=values, stores=stores)

    def reordered(self, axes: Sequence[int]) -> "PlanLaunch":
        """With only these axes, in this order."""
        leaves = {sizes.axis(old): sizes.axis(new) for new, old in enumerate(axes)}
        return replace(self.reindexed(leaves), extents=tuple(self.extents[old].replaced(leaves) for old in axes))

    def pruned(self) -> "PlanLaunch":
        """Without the values that no store needs."""
        new = {old: number for number, old in enumerate(self.needed_by(store.value for store in self.stores))}
        values = (replace(self.values[old], operands=tuple(new[k] for k in self.values[old].operands)) for old in new)
        stores = (replace(store, value=new[store.value]) for store in self.stores)
        kept = replace(self, values=tuple(values), stores=tuple(stores))
        return kept.reindexed({sizes.value(old): sizes.value(number) for old, number in new.items()})


@dataclass(frozen=True)
class Temporary:
    name: str
    type: str
    length: Size


@dataclass(frozen=True)
class Spill:
    """Why a value goes through memory."""

    tensor: str
    reason: str
    place: Origin


@dataclass(frozen=True)
class Schedule:
    launches: tuple[PlanLaunch, ...]
    temporaries: tuple[Temporary, ...] = ()
    splits: tuple[Spill, ...] = ()


@dataclass(frozen=True)
class Condition:
    text: str
    place: Origin


@dataclass(frozen=True)
class IndexInput:
    """An input, each of whose elements is a position along an axis of this extent."""

    tensor: str
    extent: Size
    place: Origin


@dataclass(frozen=True)
class FusionPlan:
    """For one variant. The other schedules are there only where they differ from the fused one."""

    requires: tuple[Condition, ...]
    fused: Schedule
    two_pass: Schedule | None = None  # each reduction is cut into parts, which a second launch combines
    unfused: Schedule | None = None  # a launch for each operation
    indices: tuple[IndexInput, ...] | None = None  # None in a saved plan whose gathers and positions are unchecked
    checks: tuple[Origin, ...] = ()  # the place of each that a `reported` value names, from 1
