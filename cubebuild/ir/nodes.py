"""Expressions and statements, apart from the effects. The package's docstring has the invariants."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from cubebuild.ir.effects import AnyEffect
from cubebuild.ir.types import Type
from cubebuild.ir.variables import Variable
from cubebuild.support.diagnostics import NOWHERE, Span


@dataclass(frozen=True, slots=True)
class Apply:
    """An operation of specs/tables/operations.yaml. Lanewise operands all have the result's lanes."""

    op: str
    args: "tuple[Expr, ...]"
    type: Type
    span: Span = field(default=NOWHERE, compare=False)


@dataclass(frozen=True, slots=True)
class Subscript:
    """One term of an offset: it adds `index * stride` items, and needs `0 <= index < extent`.

    The index can have any integer type; the extent and the stride have the kernel's index type.
    """

    index: "Expr"
    extent: "Expr"
    stride: "Expr"
    depth: int = 0  # in a leaf of a struct: 0 counts the tensor's structs, and k the items of the k-th field


@dataclass(frozen=True, slots=True)
class Access:
    """A place in a tensor or array. The front end resolves each view into the subscripts.

    A value of the array's own type is one item. In an array of lines, `lane` picks a scalar out of the item. In an
    array of scalars, a line is a run of items that starts here at any alignment and must fit the last subscript.
    """

    array: Variable
    subscripts: tuple[Subscript, ...]
    lane: "Expr | None" = None
    span: Span = field(default=NOWHERE, compare=False)
    streams: bool = False  # a hint that a run may be written past the caches, which any pass is free to drop


@dataclass(frozen=True, slots=True)
class Load:
    access: Access
    type: Type


class Source(NamedTuple):
    """A function's statements in a target's own language, with `{0}` for its first parameter."""

    target: str  # or an architecture
    text: str
    span: Span = NOWHERE


@dataclass(frozen=True, slots=True)
class Function:
    """A specialised function of values. It sees no argument of the kernel, no builtin and no shared memory."""

    name: str
    parameters: tuple[Variable, ...]
    result: Type
    body: "Block" = field(hash=False)
    doc: str = ""
    span: Span = field(default=NOWHERE, compare=False)
    sources: tuple[Source, ...] = ()  # after the first pass for a target, one at most, and then there is no body


@dataclass(frozen=True, slots=True)
class Call:
    function: Function
    args: "tuple[Expr, ...]"
    span: Span = field(default=NOWHERE, compare=False)

    @property
    def type(self) -> Type:
        return self.function.result


Expr = Variable | Apply | Load | Call


@dataclass(frozen=True, slots=True)
class Declare:
    """Brings a local or a private array into scope. An array has no value, and starts unwritten each time."""

    variable: Variable
    value: Expr | None = None
    span: Span = field(default=NOWHERE, compare=False)


@dataclass(frozen=True, slots=True)
class Assign:
    """Overwrites a mutable local, or one lane of it."""

    variable: Variable
    value: Expr
    lane: Expr | None = None
    span: Span = field(default=NOWHERE, compare=False)


@dataclass(frozen=True, slots=True)
class Store:
    access: Access
    value: Expr
    span: Span = field(default=NOWHERE, compare=False)


@dataclass(frozen=True, slots=True)
class If:
    condition: Expr
    then: "Block"
    otherwise: "Block" = ()
    span: Span = field(default=NOWHERE, compare=False)


@dataclass(frozen=True, slots=True)
class Range:
    """Python's `for counter in range(start, stop, step)`. The body changes neither the counter nor the bounds.

    The step is signed even where the counter is not, and stepping past `stop` is never an overflow.
    """

    counter: Variable
    start: Expr
    stop: Expr
    step: Expr
    body: "Block"
    span: Span = field(default=NOWHERE, compare=False)


@dataclass(frozen=True, slots=True)
class While:
    """A loop. Passes turn a Range into one with a header, as in C's `for (setup; condition; advance)`."""

    condition: Expr
    body: "Block"
    setup: Declare | None = None
    advance: Assign | None = None
    span: Span = field(default=NOWHERE, compare=False)


@dataclass(frozen=True, slots=True)
class Jump:
    """Leaves the innermost loop, or its present iteration."""

    to: Literal["break", "continue"]
    span: Span = field(default=NOWHERE, compare=False)


@dataclass(frozen=True, slots=True)
class Return:
    value: Expr | None = None
    span: Span = field(default=NOWHERE, compare=False)


@dataclass(frozen=True, slots=True)
class Barrier:
    """Waits for all units of its scope, and orders their accesses to shared memory and to `tensors`."""

    scope: Literal["cube", "plane"]
    span: Span = field(default=NOWHERE, compare=False)
    tensors: tuple[str, ...] | None = field(default=None, kw_only=True)  # all of them, until the pass `fences`


@dataclass(frozen=True, slots=True)
class Print:
    """Writes one line: `texts[0]`, `values[0]`, `texts[1]`, and so on. The values are scalars."""

    texts: tuple[str, ...]
    values: tuple[Expr, ...]
    span: Span = field(default=NOWHERE, compare=False)
    # For each value, what follows `%` in C's `printf`, with no length, and with no letter for its type's usual one.
    formats: tuple[str, ...] = ()

    @property
    def each_format(self) -> tuple[str, ...]:
        return self.formats or ("",) * len(self.values)


@dataclass(frozen=True, slots=True)
class Assert:
    """The condition holds for each unit that gets here. Only `Kernel.asserted` has these, so no pass meets one.

    The message and the operands are evaluated only where it does not hold. An operand may fault, and is then left out.
    """

    condition: Expr
    message: Print
    operands: tuple[Print, ...] = ()
    span: Span = field(default=NOWHERE, compare=False)


@dataclass(frozen=True, slots=True)
class Comment:
    """One line of the author's comments; with no text, a blank line. A trailing one follows the statement before."""

    text: str
    trailing: bool = False
    span: Span = field(default=NOWHERE, compare=False)


Statement = (
    Declare | Assign | Store | If | Range | While | Jump | Return | Barrier | AnyEffect | Print | Assert | Comment
)
Block = tuple[Statement, ...]
