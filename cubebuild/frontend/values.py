"""The values of the partial evaluator. Only an IR expression exists at run time."""

import ast
from collections.abc import Mapping
from typing import TYPE_CHECKING, NamedTuple, TypeVar

from cubebuild.ir.nodes import Apply, Expr, Subscript
from cubebuild.ir.types import Element, Type
from cubebuild.ir.variables import Variable
from cubebuild.symbolic.formula import Number

if TYPE_CHECKING:
    from cubebuild.frontend.modules import SourceModule
    from cubebuild.frontend.state import Namespace


class UntypedChoice(NamedTuple):
    """`1 if c else 0`: picked at run time, but with no type until it is used."""

    op: str  # `if` or `where`
    condition: Expr
    then: "Number | UntypedChoice"
    otherwise: "Number | UntypedChoice"


class Limit(NamedTuple):
    """`T.min` or `T.max`: a T, unless the other side has another type that holds the value."""

    constant: Variable


class Items(NamedTuple):
    """A tuple or a list."""

    values: "tuple[Value, ...]"


class Axis(NamedTuple):
    extent: Expr
    stride: Expr
    depth: int = 0  # as a subscript's

    def at(self, index: Expr) -> Subscript:
        return Subscript(index, self.extent, self.stride, self.depth)


class View(NamedTuple):
    """A reference to a tensor, an array or a part of one."""

    arrays: tuple[Variable, ...]  # several if the choice is made at run time, as when two buffers are swapped
    which: Expr
    fixed: tuple[Subscript, ...]
    axes: tuple[Axis, ...]
    contiguous: bool = True

    @property
    def item(self) -> Type:
        return self.arrays[0].type


class Record(NamedTuple):
    """A struct: for each field an expression, a record or, for an array, a view."""

    of: Element
    values: "tuple[Value, ...]"


class Routine(NamedTuple):
    node: ast.FunctionDef
    module: "SourceModule"
    receiver: "Object | None" = None
    owner: str = ""  # the class of a method


class Class(NamedTuple):
    node: ast.ClassDef
    module: "SourceModule"


class Object(NamedTuple):
    of: Class
    fields: "Namespace"


class Intrinsic(NamedTuple):
    """A built-in function."""

    name: str


Operand = Number | complex | Expr | UntypedChoice | Limit
Value = Operand | Type | str | Items | View | Record | Routine | Class | Object | Intrinsic | None
Bound = Mapping[str, Value]  # the value of each parameter in one call
AnyValue = TypeVar("AnyValue", bound=Value)


def known_number(value: Value) -> Number | None:
    """The value of a compile-time scalar, typed or not."""
    if isinstance(value, Limit):
        value = value.constant
    if isinstance(value, Variable):
        return value.constant_value
    return value if isinstance(value, int | float) else None


def is_compile_time(value: Value) -> bool:
    if isinstance(value, Items):
        return all(map(is_compile_time, value.values))
    if isinstance(value, Routine):
        return value.receiver is None
    if isinstance(value, Apply) and value.op == "join":
        return all(map(is_compile_time, value.args))
    is_static = value is None or isinstance(value, complex | Type | str | Class | Intrinsic)
    return is_static or known_number(value) is not None


def run_time_values(bound: Bound) -> dict[str, Expr]:
    return {name: each for name, each in bound.items() if isinstance(each, Expr) and not is_compile_time(each)}


def view_parts(view: View) -> dict[str, Expr]:
    """The expressions that a view holds, each under a name fit for a variable."""
    found = {"array": view.which}
    for number, fixed in enumerate(view.fixed):
        suffix = str(number or "")
        found |= {f"at{suffix}": fixed.index, f"limit{suffix}": fixed.extent, f"pitch{suffix}": fixed.stride}
    for number, axis in enumerate(view.axes):
        found |= {f"len{number or ''}": axis.extent, f"stride{number or ''}": axis.stride}
    return found


def with_view_parts(view: View, parts: list[Expr]) -> View:
    each = iter(parts)
    return view._replace(
        which=next(each),
        fixed=tuple(Subscript(next(each), next(each), next(each), fixed.depth) for fixed in view.fixed),
        axes=tuple(Axis(next(each), next(each), axis.depth) for axis in view.axes),
    )


def describe(value: Value) -> str:
    """What a value is, for an error message."""
    if isinstance(value, Expr):
        return f"a value of type {value.type}"
    match value:
        case bool():
            return f"`{value}`"
        case int() | float():
            return "a huge number" if isinstance(value, int) and value.bit_length() > 200 else f"the number {value}"
        case UntypedChoice() | Limit() | complex():
            return "a number"
        case Type():
            return f"the type {value}"
        case str():
            return f"the word `{value}`"
        case Items(values):
            return f"a tuple of {len(values)}"
        case View():
            return f"a {len(value.axes)}-axis {'tensor' if value.arrays[0].has_length else 'array'} of {value.item}"
        case Record(struct):
            return f"a `{struct}`"
        case Routine(node):
            return f"the function `{node.name}`"
        case Intrinsic(name):
            return f"the function `{name}`"
        case Class(node):
            return f"the class `{node.name}`"
        case Object(of):
            return f"a `{of.node.name}` object"
    return "nothing (`None`)"
