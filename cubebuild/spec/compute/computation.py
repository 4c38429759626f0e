"""`compute`, or a test's expression, for one variant.

The reader makes trees of terms, in which names are resolved and compile-time choices are made. `elaborate` turns those
into a `Computation`: one operation a step, each with its types. The reference and fusion both work from that.
"""

from collections.abc import Callable, Iterator
from types import EllipsisType
from typing import Literal, NamedTuple, SupportsInt, assert_never, get_args

from cubebuild.ir.types import Element
from cubebuild.spec.compute.reductions import REDUCERS, Reducer
from cubebuild.support.diagnostics import Span
from cubebuild.symbolic.formula import Number
from cubebuild.symbolic.intervals import Interval

Padding = Literal["edge", "reflect", "symmetric", "wrap"]  # NumPy's modes
# Each element of the result of one of these is an element of an operand.
Move = Literal["T", "mT", "transpose", "diagonal", "reshape", "broadcast_to", "concatenate", "roll", Padding]
StructureOp = Literal[Move, "matmul", "scatter_add", "arange", "size", "extent", "sort", "argsort", "fft", "ifft"]
PADDINGS: tuple[Padding, ...] = get_args(Padding)
MOVES: tuple[Move, ...] = get_args(Move)


class Constant(NamedTuple):
    """An untyped number."""

    value: Number
    span: Span


class Given(NamedTuple):
    """A size, or an argument as the caller supplied it."""

    name: str
    span: Span


class Local(NamedTuple):
    """The value of an earlier step."""

    step: int
    span: Span


class Elementwise(NamedTuple):
    op: str  # a lanewise row of specs/tables/operations.yaml, or one that makes or reads the parts of a value
    operands: "tuple[Term, ...]"
    span: Span


class Cast(NamedTuple):
    how: Literal["cast", "saturate", "bitcast", "store"]  # `store` is the last cast, to an argument's type
    element: Element
    operand: "Term"
    span: Span


class Reduction(NamedTuple):
    """A reduction or a scan."""

    op: str
    operand: "Term"
    axes: tuple[int, ...] | None
    keepdims: bool
    span: Span

    @property
    def reducer(self) -> Reducer:
        return REDUCERS[self.op]


class Structure(NamedTuple):
    """An operation on tensors as a whole. Its data comes first among the operands, and any integers after that.

    Those are the axis of `extent`, a sort or a transform, the dimensions of `reshape` and `broadcast_to`, the shift of
    `roll`, the two widths of a padding, and the indices of `scatter_add`, whose data is `into` and `values`.
    """

    op: StructureOp
    operands: "tuple[Term, ...]"
    span: Span
    axes: tuple[int, ...] = ()  # from the start: an order, the two of a diagonal, or the one to join, roll or pad


class Slice(NamedTuple):
    start: "Term | None"
    stop: "Term | None"
    step: "Term | None"


class Indexed(NamedTuple):
    operand: "Term"
    subscripts: "tuple[Term | Slice | EllipsisType | None, ...]"
    span: Span


class Assigned(NamedTuple):
    """The whole of a tensor, once a value has taken the place of this part."""

    part: Indexed
    value: "Term"
    span: Span


class Draw(NamedTuple):
    """Random numbers in the shape of the argument that they are for. Only tests have these."""

    distribution: str
    operands: "tuple[Term, ...]"
    span: Span
    within: Element | None = None  # if the operands are the ends of a stated range, the type of its input


Term = Constant | Given | Local | Elementwise | Cast | Reduction | Structure | Indexed | Assigned | Draw


class Binding(NamedTuple):
    name: str  # the author's; empty for a value that is only kept because it is read twice
    value: Term


class ValueType(NamedTuple):
    element: Element  # a pair counts as a last axis of two floats
    rank: int
    is_weak: bool = False  # a single number, made of literals and sizes, which takes the type of what it meets
    is_double: bool = False  # a float or complex number that a kernel holds in 64-bit parts, whatever its `element`
    is_rounded: bool = False  # a float that is exactly of its `element`, as an input or the result of a cast is
    bounds: Interval | None = None  # of an integer or a bool


class Step(NamedTuple):
    term: Term  # each of its operands is a `Local`
    type: ValueType
    # The type to which its operands are converted. For floats it is the least that a kernel may use, f32 or f64;
    # the reference takes f64 for both. None for a step that computes nothing, such as an input or a slice.
    working: Element | None = None
    name: str = ""

    @property
    def operands(self) -> list[int]:
        return steps_read(self.term)


class Computation(NamedTuple):
    steps: tuple[Step, ...]  # each reads only those before it
    results: dict[str, Local]  # an argument's is its `store`, not yet broadcast to its shape
    # If sizes or scalars count the trips of a loop, this writes it out for their values. The steps above then have the
    # right types, and a made-up number of trips.
    written_out: "Callable[[Callable[[str], int]], Computation] | None" = None

    def at(self, value_of: Callable[[str], SupportsInt]) -> "Computation":
        """For one call's sizes and scalars."""
        return self.written_out(lambda name: int(value_of(name))) if self.written_out else self

    def terms(self) -> Iterator[Term]:
        return (step.term for step in self.steps)


def operands_of(term: Term) -> list[Term]:
    match term:
        case Constant() | Given() | Local():
            return []
        case Cast() | Reduction():
            return [term.operand]
        case Elementwise() | Structure() | Draw():
            return list(term.operands)
        case Indexed():
            parts = (part for item in term.subscripts for part in (item if isinstance(item, Slice) else [item]))
            return [term.operand, *(part for part in parts if part is not None and not isinstance(part, EllipsisType))]
        case Assigned():
            whole, *indices = operands_of(term.part)
            return [whole, term.value, *indices]
        case _:
            assert_never(term)


def data_count(term: Structure | Indexed | Assigned) -> int:
    """How many of its operands, from the first, give it their values. The rest say where those go."""
    if isinstance(term, Structure) and term.op in ("matmul", "concatenate", "arange"):
        return len(term.operands)
    return 2 if isinstance(term, Assigned) or (isinstance(term, Structure) and term.op == "scatter_add") else 1


def only_moves(term: Term) -> bool:
    return isinstance(term, Indexed | Assigned) or (isinstance(term, Structure) and term.op in MOVES)


def steps_read(term: Term) -> list[int]:
    return [operand.step for operand in operands_of(term) if isinstance(operand, Local)]


def with_operands(term: Term, replace: Callable[[Term], Term]) -> Term:
    """Calls `replace` on each operand, in the order of `operands_of`."""

    def in_subscript(item: Term | Slice | EllipsisType | None) -> Term | Slice | EllipsisType | None:
        if isinstance(item, Slice):
            return Slice(*(end and replace(end) for end in item))
        return item if item is None or isinstance(item, EllipsisType) else replace(item)

    match term:
        case Constant() | Given() | Local():
            return term
        case Cast() | Reduction():
            return term._replace(operand=replace(term.operand))
        case Elementwise() | Structure() | Draw():
            return term._replace(operands=tuple(map(replace, term.operands)))
        case Indexed():
            return Indexed(replace(term.operand), tuple(map(in_subscript, term.subscripts)), term.span)
        case Assigned():
            whole, value = replace(term.part.operand), replace(term.value)
            subscripts = tuple(map(in_subscript, term.part.subscripts))
            return Assigned(Indexed(whole, subscripts, term.part.span), value, term.span)
        case _:
            assert_never(term)
