"""The IR's variable: a hashable pair of what it is and what type it has."""

import math
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from cubebuild.ir.types import Element, Leaf, Type
from cubebuild.symbolic.formula import Number


class Role(StrEnum):
    INPUT = "input"
    OUTPUT = "output"  # `out` and `inout` tensors
    SCALAR = "scalar"  # a scalar argument or a run-time size
    CONSTANT = "constant"
    TABLE = "table"
    IMMUTABLE = "let"
    MUTABLE = "var"
    PRIVATE = "array"
    SHARED = "shared"
    BUILTIN = "builtin"
    MATRIX = "matrix"  # an array of fragments: the last two lengths of its shape are those of one
    COORDINATE = "coordinate"  # of the element that a `MatrixMap` is working out
    BARRIER = "barrier"
    TENSOR_MAP = "tensor_map"  # named as its tensor, and shaped as a tile
    FEATURE = "feature"  # the answer to a `supports(...)`

    __hash__ = str.__hash__  # Enum's own is written in Python, and variables are hashed all the time


@dataclass(frozen=True, slots=True, eq=False)
class Values:
    """Compile-time numbers, compared by type and bits: Python holds 0.0 equal to -0.0, and 1 to 1.0 and True."""

    items: tuple[Number, ...]

    def __eq__(self, other: object) -> bool:
        return self is other or (isinstance(other, Values) and repr(self.items) == repr(other.items))

    def __hash__(self) -> int:
        first = self.items[0]
        return hash(first) if first == first else 0


class Kind(NamedTuple):
    """A role, and what tells one variable of that role from the others."""

    role: Role
    name: str = ""  # the author's name for it; for arguments and builtins, its identity
    id: int = 0  # tells apart locals and arrays of one kernel or function
    shape: tuple[int, ...] = ()  # of a table or array, counted in its own type: a line is one item
    values: Values | None = None  # of a constant (one), or a table (every lane, row-major)
    temporary: bool = False  # a local that the compiler made, and the author never named
    # A fragment's place in a product; `barrier` or `token`; an `aligned` or `argument` array; an `unrolled` counter.
    use: str = ""
    swizzle: int = 0  # of a swizzled shared array: how many items of a row stay together
    leaf: Leaf | None = None  # of a tensor of structs: the field that this variable stands for


LOCALS = frozenset({Role.IMMUTABLE, Role.MUTABLE, Role.PRIVATE})
_IMMUTABLE = frozenset({Role.SCALAR, Role.CONSTANT, Role.TABLE, Role.IMMUTABLE, Role.BUILTIN})
_TENSORS = frozenset({Role.INPUT, Role.OUTPUT})
_IN_MEMORY = _TENSORS | {Role.SHARED}
_ARRAYS = _IN_MEMORY | {Role.TABLE, Role.PRIVATE, Role.MATRIX, Role.BARRIER, Role.TENSOR_MAP}


class Variable(NamedTuple):
    """A leaf of an expression. For a tensor or an array, `type` is that of one item."""

    kind: Kind
    type: Type

    @property
    def role(self) -> Role:
        return self.kind.role

    @property
    def name(self) -> str:
        return self.kind.name

    @property
    def label(self) -> str:
        """Its name, with the field of a struct that it stands for."""
        return f"{self.kind.name}.{self.kind.leaf.name}" if self.kind.leaf else self.kind.name

    @property
    def tensor(self) -> "Variable":
        """The tensor of structs of which it is a leaf, or else itself."""
        leaf = self.kind.leaf
        return Variable(self.kind._replace(leaf=None), Type(leaf.struct)) if leaf else self

    @property
    def is_immutable(self) -> bool:
        """Whether it keeps one value for as long as it is in scope. As in CubeCL, no tensor counts as such."""
        return self.kind.role in _IMMUTABLE

    @property
    def is_pooled(self) -> bool:
        """Whether it may be overwritten with another value once nothing needs its own. A plain variable never is."""
        return self.kind.temporary and self.kind.role is Role.MUTABLE

    @property
    def is_array(self) -> bool:
        return self.kind.role in _ARRAYS

    @property
    def is_in_memory(self) -> bool:
        """Whether other units can reach it."""
        return self.kind.role in _IN_MEMORY

    @property
    def has_length(self) -> bool:
        """Whether its length comes with the launch. Other arrays have a compile-time `length`."""
        return self.kind.role in _TENSORS

    @property
    def length(self) -> int:
        return math.prod(self.kind.shape)

    @property
    def constant_value(self) -> Number | None:
        kind = self.kind
        return kind.values.items[0] if kind.role is Role.CONSTANT and kind.values else None

    @property
    def element(self) -> Element:
        return self.type.element

    @property
    def line_size(self) -> int:
        return self.type.lanes

    def unrolled(self, trips: int | None = None) -> "Variable":
        """As the counter of a loop that the target's compiler is asked to unroll: whole, or so many trips at once."""
        return Variable(self.kind._replace(use="unrolled" if trips is None else f"unrolled {trips}"), self.type)

    def with_role(self, role: Role) -> "Variable":
        return Variable(self.kind._replace(role=role), self.type)

    def with_type(self, type: Type) -> "Variable":
        return Variable(self.kind, type)


def named(role: Role, name: str, type: Type) -> Variable:
    """An argument, a size or a builtin."""
    return Variable(Kind(role, name), type)
