"""Element types, structs among them, and the scalar and line types made of them."""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from dataclasses import fields as columns_of
from functools import cache
from operator import attrgetter
from typing import Any, Literal, NamedTuple

from cubebuild.symbolic.formula import Number
from cubebuild.tables import ELEMENT_ROWS
from cubebuild.tables.rows import ElementKind, ElementRow, Specials


@dataclass(frozen=True, slots=True, eq=False)
class Element:
    """A row of an element table, or a struct. Two projects may give one name to different rows.

    Equal rows are one object, so that hashing and comparing, which every pass does all the time, run no Python.
    """

    name: str
    kind: ElementKind | Literal["struct"]
    bits: int
    dtype: str
    carrier: str | None
    part: "Element | None"  # of a pair or a complex number
    exponent: int
    mantissa: int
    bias: int
    signed: bool  # of a float
    specials: Specials
    rtol: float
    fields: "tuple[Field, ...]" = ()  # of a struct, by rising offset
    align: int = 0  # of a struct, in bytes
    doc: str = ""

    @classmethod
    def from_row(cls, name: str, row: ElementRow, others: "Mapping[str, Element]") -> "Element":
        part = others[row.part] if row.part else None
        bits = row.bits or (2 * _packed_bits(part) if part else row.signed + row.exponent + row.mantissa)
        derived: dict[str, Any] = {
            "bits": bits,
            "dtype": row.dtype or f"uint{8 * -(-bits // 8)}",
            "carrier": "f32" if row.kind == "storage" else row.carrier,
            "part": part,
            "bias": (1 << row.exponent >> 1) - 1 if row.bias is None else row.bias,
        }
        return cls(name, **(dict(row) | derived))

    def __new__(cls, *first: object, **named: object) -> "Element":
        row = (*first, *(named.get(each.name, each.default) for each in columns_of(cls)[len(first) :]))
        return _INTERNED.setdefault(row, object.__new__(cls))

    def __reduce__(self) -> tuple[object, ...]:
        return Element, _ROW(self)

    def __repr__(self) -> str:
        return self.name

    @property
    def is_bool(self) -> bool:
        return self.kind == "bool"

    @property
    def is_float(self) -> bool:
        """True of those that are for storage only, too."""
        return self.kind in ("float", "storage")

    @property
    def is_signed(self) -> bool:
        """True of signed integers only."""
        return self.kind == "signed"

    @property
    def is_int(self) -> bool:
        return self.kind in ("signed", "unsigned")

    @property
    def is_storage(self) -> bool:
        """A float that is cast before computing."""
        return self.kind == "storage"

    @property
    def is_pair(self) -> bool:
        return self.kind == "pair"

    @property
    def is_complex(self) -> bool:
        return self.kind == "complex"

    @property
    def is_struct(self) -> bool:
        return self.kind == "struct"

    @property
    def alignment(self) -> int:
        """In bytes, as a field of a struct."""
        return self.align or (self.part.size if self.part and self.is_complex else self.size)

    @property
    def leaves(self) -> "tuple[Leaf, ...]":
        """The fields of a struct, and of the structs within it, that are not structs themselves."""
        return _leaves(self)

    @property
    def shares_a_byte(self) -> bool:
        """A pair whose first value is the low half of its one byte."""
        return self.is_pair and self.size == 1

    @property
    def size(self) -> int:
        """Bytes in a tensor."""
        return -(-self.bits // 8)

    @property
    def has_zero(self) -> bool:
        """False of a float that is only an exponent, in which every code is a power of two."""
        return self.signed or self.mantissa > 0

    @property
    def lowest_exponent(self) -> int:
        return self.has_zero - self.bias

    @property
    def sign_bit(self) -> int:
        """In a float's code, which is its bits without the `padding`."""
        return self.signed << self.exponent + self.mantissa

    @property
    def padding(self) -> int:
        """How many zero bits follow a float's code."""
        return self.bits - self.signed - self.exponent - self.mantissa

    @property
    def largest_code(self) -> int:
        reserved = {"ieee": 1 << self.mantissa, "nan": 1}.get(self.specials, 0)
        return (1 << self.exponent + self.mantissa) - 1 - reserved

    @property
    def overflow_code(self) -> int:
        """The code that a number gets if it is too large."""
        return self.largest_code + (self.specials != "none")

    @property
    def nan_code(self) -> int:
        """In a type without NaN, the code of a zero."""
        quiet = 1 << self.mantissa >> 1 if self.specials == "ieee" else 0
        return self.largest_code + 1 + quiet

    @property
    def max(self) -> Number:
        if self.part:
            return self.part.max
        if self.is_float:
            field, fraction = divmod(self.largest_code, 1 << self.mantissa)
            return math.ldexp(fraction + (1 << self.mantissa), field - self.bias - self.mantissa)
        return True if self.is_bool else (1 << (self.bits - self.is_signed)) - 1

    @property
    def min(self) -> Number:
        """The lowest finite value."""
        if self.part:
            return self.part.min
        if self.is_float:
            return -self.max if self.signed else 0.0 if self.has_zero else math.ldexp(1, self.lowest_exponent)
        return False if self.is_bool else -(1 << (self.bits - 1)) if self.is_signed else 0

    @property
    def groups(self) -> tuple[str, ...]:
        """The words by which tables refer to this element, most specific first."""
        if self.is_bool:
            return ("bool",)
        if self.is_int:
            return (self.name, self.kind, "int", "number")
        return (self.name, self.kind, "number") if self.kind == "float" else (self.name, self.kind)


_ROW = attrgetter(*(each.name for each in columns_of(Element)))
_INTERNED: dict[object, Element] = {}


def _packed_bits(part: Element) -> int:
    return 4 if part.bits <= 4 else 8 * part.size


class Type(NamedTuple):
    """A scalar, or a line of `line` lanes. A line of one lane is still a line."""

    element: Element
    line: int | None = None

    def __repr__(self) -> str:
        return self.element.name if self.line is None else f"line({self.element}, {self.line})"

    @property
    def lanes(self) -> int:
        return self.line or 1

    @property
    def scalar(self) -> "Type":
        return Type(self.element)

    @property
    def size(self) -> int:
        return self.element.size * self.lanes

    @property
    def tag(self) -> str:
        """A short name that can be part of an identifier: f32, f32x4."""
        return self.element.name if self.line is None else f"{self.element}x{self.line}"

    def of(self, element: Element) -> "Type":
        """The same lanes with another element."""
        return Type(element, self.line)


class Field(NamedTuple):
    """A member of a struct. A line in it is aligned as its element, so its lanes are as one more axis."""

    name: str
    type: Type  # a scalar, a line or a struct
    shape: tuple[int, ...]  # empty unless it is an array
    offset: int  # in bytes, from the start of the struct that declares it

    @property
    def axes(self) -> tuple[int, ...]:
        """Its shape, and then its lanes."""
        return (*self.shape, self.type.line) if self.type.line else self.shape

    @property
    def size(self) -> int:
        return math.prod(self.shape) * self.type.size


class Leaf(NamedTuple):
    """The way from a struct to a field that holds numbers."""

    struct: Element
    path: tuple[Field, ...]

    def __repr__(self) -> str:
        return self.name

    @property
    def name(self) -> str:
        return ".".join(field.name for field in self.path)

    @property
    def element(self) -> Element:
        return self.path[-1].type.element

    @property
    def shape(self) -> tuple[int, ...]:
        """The axes of every field on the way."""
        return tuple(length for field in self.path for length in field.axes)

    @property
    def counts(self) -> tuple[int, ...]:
        """How many elements each field on the way holds."""
        return tuple(math.prod(field.axes) for field in self.path)

    @property
    def steps(self) -> tuple[int, ...]:
        """The bytes from one element to the next: of the tensor, and then of each field on the way."""
        return self.struct.size, *(field.type.element.size for field in self.path)

    @property
    def offset(self) -> int:
        """In bytes, of its first element."""
        return sum(field.offset for field in self.path)


@cache
def _leaves(struct: Element) -> tuple[Leaf, ...]:
    def paths(holder: Element) -> Iterator[tuple[Field, ...]]:
        for field in holder.fields:
            inner = field.type.element
            yield from ((field, *leaf.path) for leaf in inner.leaves) if inner.is_struct else [(field,)]

    return tuple(Leaf(struct, path) for path in paths(struct))


def structs_in(elements: Iterable[Element]) -> list[Element]:
    """Those among them and within them, once each, and each after those that it holds."""
    structs = (each for each in elements if each.is_struct)
    nested = ([*structs_in(field.type.element for field in each.fields), each] for each in structs)
    return list(dict.fromkeys(each for some in nested for each in some))


def with_rows(elements: Mapping[str, Element], rows: Mapping[str, ElementRow]) -> dict[str, Element]:
    extended = dict(elements)
    for name, row in rows.items():
        extended[name] = Element.from_row(name, row, extended)
    return extended


ELEMENTS = with_rows({}, ELEMENT_ROWS)
BOOL, I32, I64, U32, U64, F32, F64 = (ELEMENTS[name] for name in ("bool", "i32", "i64", "u32", "u64", "f32", "f64"))
C32, C64 = ELEMENTS["c32"], ELEMENTS["c64"]
CONDITION = Type(BOOL)


def integer(bits: int, signed: bool = False) -> Element:
    return ELEMENTS[f"{'i' if signed else 'u'}{bits}"]


def carrier_of(element: Element) -> Element:
    """The type of at least 32 bits that holds every value of `element`."""
    return ELEMENTS[element.carrier] if element.carrier else element


def parts_of(type: Type) -> Type:
    """A line with two lanes for each pair or complex number in `type`."""
    assert type.element.part is not None
    return Type(type.element.part, 2 * type.lanes)
