"""What a host's language spells in its own way."""

import ast
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import NamedTuple

from cubebuild.codegen.artifact import Artifact
from cubebuild.codegen.text import Text, call, operate
from cubebuild.ir.program import DeviceKind
from cubebuild.ir.types import Element
from cubebuild.symbolic.formula import Number
from cubebuild.symbolic.intervals import ANYTHING, Interval
from cubebuild.tables.target import Target, TargetFile

SYMBOLS = {
    ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.FloorDiv: "/", ast.Mod: "%",
    ast.LShift: "<<", ast.RShift: ">>", ast.BitAnd: "&", ast.BitOr: "|", ast.BitXor: "^",
}  # fmt: skip


class HostValue(NamedTuple):
    """A piece of a formula in a host's language."""

    text: Text
    kind: type[Number]
    bounds: Interval = ANYTHING
    is_narrow: bool = False  # its type in the host's language has fewer than 64 bits

    @property
    def low(self) -> int:
        return self.bounds[0]

    @property
    def high(self) -> int:
        return self.bounds[1]


def fits_bits(bounds: Interval, bits: int) -> bool:
    """Whether a signed type holds each value and its negative."""
    return max(-bounds[0], bounds[1]) < 1 << (bits - 1)


@cache
def reserving(reserved: str, library: str) -> Target:
    """What a `Namer` needs to keep off these words."""
    return Target(TargetFile(target="host", reserved=reserved, library=library), ())


class Language(ABC):
    splits_scalars: bool  # a complex number or a pair is two parameters

    def __init__(self, target: Target) -> None:
        self.target = target

    @property
    @abstractmethod
    def reserved(self) -> tuple[str, str]:
        """Its own words and those of its templates, which no name can be; then those that no function can be."""

    @abstractmethod
    def public_name(self, name: str) -> str: ...

    @abstractmethod
    def variable(self, name: str, element: Element) -> HostValue:
        """A scalar argument, as a formula reads it."""

    @abstractmethod
    def literal(self, value: Number) -> Text: ...

    @abstractmethod
    def counted(self, truth: Text) -> Text:
        """A truth value as the number 0 or 1."""

    @abstractmethod
    def compare(self, symbol: str, a: HostValue, b: HostValue) -> Text: ...

    @abstractmethod
    def negative(self, a: HostValue) -> HostValue:
        """The caller works out its bounds."""

    @abstractmethod
    def on_integers(self, op: ast.operator, a: HostValue, b: HostValue, result: Interval) -> Text: ...

    @abstractmethod
    def ceil_div(self, a: HostValue, b: HostValue) -> Text: ...

    @abstractmethod
    def function(self, name: str, kind: type[Number]) -> str:
        """One of floor, ceil, pow, mod, min and max."""

    @abstractmethod
    def as_double(self, a: HostValue, other: HostValue) -> Text:
        """An operand of an operation on floats."""

    @abstractmethod
    def for_plane_dim(self, test: Callable[[HostValue], Text], entry: str) -> Text:
        """A test of the PLANE_DIM with which this entry point would run."""

    @abstractmethod
    def is_on_cpu(self) -> Text:
        """For an API whose device may be of either kind."""

    @staticmethod
    def count(shape: Sequence[int]) -> int:
        return math.prod(shape)

    def members(self, struct: Element) -> list[str]:
        """The name of each field."""
        return [field.name for field in struct.fields]

    def item(self, array: str, index: Sequence[int], shape: Sequence[int], is_in_a_struct: bool) -> str:
        """A matrix is one list, row by row."""
        flat = sum(at * math.prod(shape[axis + 1 :]) for axis, at in enumerate(index))
        return f"{array}[{flat}]" if shape else array

    def part(
        self, array: str, element: Element, index: Sequence[int], shape: Sequence[int], half: int, is_in_a_struct: bool
    ) -> str:
        """Of a pair or a complex number."""
        return f"{self.item(array, index, shape, is_in_a_struct)}[{half}]"

    def stored(self, member: str, element: Element) -> str:
        """The number that a member of a struct holds."""
        return member

    def rounded(self, number: str, element: Element) -> str:
        """An item of an array that the caller passes, once it is of its type."""
        return number

    def is_on(self, kind: DeviceKind) -> Text:
        return self.is_on_cpu() if kind == "cpu" else operate("!", [self.is_on_cpu()])

    def has_vector_lanes(self, lanes: int) -> Text:
        """Whether a vector register holds this many f32, where the API can tell."""
        return self.literal(False)

    def device_needs(self, artifact: Artifact) -> list[tuple[Text, str]]:
        """Tests of whether the device can run a file, each with what it looks for. Without them, the launch fails."""
        return []

    @property
    def cuts_loops(self) -> Text | None:
        """A test of whether the driver gives each unit a budget of loop iterations, if any of the API's does."""
        return None

    def beyond_limits(self, artifact: Artifact) -> Iterator[tuple[str, int]]:
        """What a file needs beyond what every device offers: units, shared_bytes, buffers, or a side x, y or z."""
        entries, everywhere = artifact.entries, self.target.table.limits
        limits = [
            ("units", everywhere.units, max(math.prod(each.cube_dim) for each in entries)),
            ("shared_bytes", everywhere.shared_bytes, max(each.shared_bytes for each in entries)),
            ("buffers", everywhere.buffers, max(len(each.slots) for each in entries)),
        ]
        for axis, side in enumerate(everywhere.cube_dim or ()):
            limits.append(("xyz"[axis], side, max(each.cube_dim[axis] for each in entries)))
        return ((name, wanted) for name, offered, wanted in limits if offered is not None and wanted > offered)

    def is_aligned(self, tensor: str, count: str, alignment: int) -> Text | None:
        """A test of a tensor's address, unless the API's own rule for bindings suits every kernel."""
        return None

    def on_floats(self, op: ast.operator, a: HostValue, b: HostValue) -> Text:
        if isinstance(op, ast.Pow | ast.Mod):
            return call(self.function("pow" if isinstance(op, ast.Pow) else "mod", float), [a.text, b.text])
        result = operate(SYMBOLS[type(op)], [self.as_double(a, b), b.text])
        return call(self.function("floor", float), [result]) if isinstance(op, ast.FloorDiv) else result
