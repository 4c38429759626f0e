"""What code generation hands to runners and to the manifest: source text, and all that is needed to launch it."""

import math
import struct
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from cubebuild.ir.order import Step, Turn, starts, swaps, trip_names, turns
from cubebuild.ir.program import ErrorWord, Triple
from cubebuild.ir.sources import OwnSource
from cubebuild.ir.types import Element
from cubebuild.support.diagnostics import CubebuildError, Diagnostic
from cubebuild.symbolic.formula import Formula, Number

MOST_ALIGNMENT = 16  # bytes: no source asks more of a tensor

_STRUCT_CODES = {"i32": "i", "u32": "I", "f32": "f", "i64": "q", "u64": "Q", "f64": "d"}


class Buffer(NamedTuple):
    """A tensor argument or a temporary. Its slot is its position in the layout."""

    argument: str
    name: str  # as spelt in the source
    writable: bool
    temporary_bytes: Formula | None = None  # set for a temporary, which the host allocates and need not fill
    alignment: int = MOST_ALIGNMENT  # in bytes: the source is right for any address that is a multiple of it
    borrows: bool = False  # an input may be bound in its place, so the source declares it read-only


class InfoField(NamedTuple):
    name: str  # as spelt in the source
    element: Element  # 32 or 64 bits wide: narrower scalars travel in their carrier, and a bool as a u32
    offset: int
    value: Formula  # over sizes and scalar arguments


class Layout(NamedTuple):
    """Every tensor in declared order, the temporaries, then one info struct of sizes and scalars unless it is empty."""

    buffers: tuple[Buffer, ...]
    info: tuple[InfoField, ...]
    info_size: int  # in bytes, with the padding that C gives it
    trips: frozenset[str] = frozenset()  # the names of trip numbers, which a field may read

    @property
    def arguments(self) -> tuple[Buffer, ...]:
        return tuple(buffer for buffer in self.buffers if buffer.temporary_bytes is None)

    def temporary_sizes(self, values: Mapping[str, Number]) -> list[int]:
        return [math.trunc(each.temporary_bytes.evaluate(values)) for each in self.buffers if each.temporary_bytes]

    def pack_info(self, values: Mapping[str, Number]) -> bytes:
        """The info struct's bytes. Scalars must already be rounded to their own types."""
        return self.info_struct().pack(*self.field_values(values))

    def field_values(self, values: Mapping[str, Number]) -> list[Number]:
        """A field is 0 outside the repeat whose trip it reads, where no launch looks at it."""
        idle = self.trips.difference(values) if self.trips else self.trips
        return [0 if idle and idle & field.value.names else field.value.evaluate(values) for field in self.info]

    def following(self, order: Sequence[Step]) -> "Layout":
        """With what it must say of buffers that are bound under other names than their own."""
        needs = {each.argument: each.alignment for each in self.buffers}
        for a, b in swaps(order):
            needs[a] = needs[b] = max(needs[a], needs[b])
        for name, source in starts(order):
            needs[source] = max(needs[source], needs[name])
        lent = dict(starts(order))
        buffers = (
            each._replace(alignment=needs[each.argument], borrows=each.argument in lent) for each in self.buffers
        )
        return self._replace(buffers=tuple(buffers), trips=frozenset(trip_names(order)))

    def info_struct(self) -> struct.Struct:
        codes, end = [], 0
        for field in self.info:
            codes.append(f"{field.offset - end}x{_STRUCT_CODES[field.element.name]}")
            end = field.offset + field.element.size
        return struct.Struct(f"<{''.join(codes)}{self.info_size - end}x")


class TensorMap(NamedTuple):
    """A parameter that the host encodes from a buffer: dense, row-major, with no swizzle and zeros beyond its edges."""

    slot: int
    item_bytes: int
    shape: tuple[Formula, ...]
    box: tuple[int, ...]  # the shape of a tile

    def lengths(self, values: Mapping[str, Number]) -> list[int] | None:
        """From the last axis. None for a tensor that no map can describe: then the kernel does not read this one."""
        lengths = [int(length.evaluate(values)) for length in reversed(self.shape)]
        return lengths if 0 < min(lengths) <= max(lengths) < 2**31 and lengths[0] * self.item_bytes % 16 == 0 else None


class Entry(NamedTuple):
    """One entry point and its launch rule."""

    name: str
    cube_dim: Triple
    cubes: tuple[Formula, Formula, Formula]  # as the body sees them
    fold: Triple | None  # if set, the source numbers its cubes itself, and these are the most that one axis takes
    shared_bytes: int
    # The buffers that it takes, before the info struct: all of them if it is the only launch, else those that it uses.
    # Parameters are in this order. Buffers declared at file level are bound by their slots, and the struct after all.
    slots: tuple[int, ...]
    maps: tuple[TensorMap, ...] = ()  # its last parameters
    private_bytes: int = 0  # of one thread's arrays, if every call were inlined. A manifest does not record it
    own: OwnSource | None = None  # if it is a kernel in the user's file, which takes its `params` and no info struct
    dynamic_shared_bytes: int = 0  # the part of `shared_bytes` that the host must ask for
    indirect: int | None = None  # the slot of a temporary whose three i32 take the place of `cubes`

    def dispatch(self, values: Mapping[str, Number]) -> Triple:
        """The cubes to launch on each axis. If one is zero, there is nothing to launch."""
        return self.folded(*[math.trunc(count.evaluate(values)) for count in self.cubes])

    def folded(self, x: int, y: int, z: int) -> Triple:
        if min(x, y, z) < 0:
            raise CubebuildError(f"`{self.name}` cannot be launched with a negative number of cubes: {[x, y, z]}")
        total = x * y * z
        if self.fold is None or total == 0:
            return x, y, z
        if total > math.prod(self.fold):
            raise CubebuildError(f"{total} cubes are more than this target can launch ({math.prod(self.fold)})")
        z = -(-total // (self.fold[0] * self.fold[1]))
        y = -(-total // (self.fold[0] * z))
        return -(-total // (y * z)), y, z


class Artifact(NamedTuple):
    target: str
    filename: str  # SYMBOL.EXT. It and the source are empty if the user's own files serve every launch
    source: str
    layout: Layout
    entries: tuple[Entry, ...]  # each once
    features: tuple[str, ...] = ()  # what the device must have: `f64`, `i64`, `atomics64`, `planes` and so on
    fast_math: bool = False
    warnings: tuple[Diagnostic, ...] = ()  # portable limits that the kernel passes
    architecture: str = ""  # empty if it suits every device of the target
    order: tuple[Step, ...] = ()  # empty if the entries run one after another
    error_word: ErrorWord | None = None  # a manifest does not record it

    @property
    def steps(self) -> tuple[Step, ...]:
        return self.order or tuple(range(len(self.entries)))

    @property
    def is_straight(self) -> bool:
        """Whether each entry runs once, on the buffers as they are given, with a grid that the sizes settle."""
        return not self.order and all(entry.indirect is None for entry in self.entries)

    @property
    def gains_from_newest(self) -> bool:
        """Whether it should be built for the newest version of its language that the device has."""
        return bool({"planes", "fence", "tensor_atomics"}.intersection(self.features))

    def turns(self, values: Mapping[str, Number]) -> Iterator[Turn]:
        return turns(self.steps, [each.argument for each in self.layout.buffers], values)

    @property
    def own_sources(self) -> list[OwnSource]:
        return [entry.own for entry in self.entries if entry.own]
