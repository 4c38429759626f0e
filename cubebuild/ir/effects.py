"""The statements that are not a plain store or barrier, but touch memory or need other units to take part.

A node declares what generic code must know. Its `scope` is the group of units that run it together, and the type of
each field that names memory says what is done there: `source: Read["Tile"]`. Code that treats all effects alike asks
an `Effect` for those. Code that tells them apart matches on one of the unions at the end, and ends in `assert_never`.
"""

from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, Self, TypeVar, cast, dataclass_transform, get_args

from cubebuild.ir.types import Element
from cubebuild.ir.variables import Variable
from cubebuild.support.diagnostics import NOWHERE, Span

if TYPE_CHECKING:
    from cubebuild.ir.nodes import Access, Expr
    from cubebuild.ir.tiles import Tile

Scope = Literal["unit", "plane", "cube"]
LoadOp = Literal["load_matrices", "load_matrices_transposed"]
ReduceOp = Literal[
    "matrix_reduce_add", "matrix_reduce_max", "matrix_reduce_min", "matrix_reduce_fmax", "matrix_reduce_fmin"
]
BarrierOp = Literal["barrier_arrive", "barrier_wait", "barrier_track"]

_T = TypeVar("_T")
Read = Annotated[_T, "read"]
Write = Annotated[_T, "write"]
Update = Annotated[_T, "read", "write"]
Address = Annotated[_T, "address"]  # neither read nor written

_BY_OP: dict[str, type["Effect"]] = {}


@dataclass_transform(frozen_default=True)
def _node(cls: type[_T]) -> type[_T]:
    """A dataclass that only mypy keeps frozen. The methods that `frozen=True` generates would cost `gen` 20 ms."""
    cls.__doc__ = cls.__doc__ or cls.__name__  # or it would generate that too
    return dataclass(eq=False, repr=False)(cls)


@dataclass_transform(frozen_default=True)
@_node
class Effect:
    """A subclass is a dataclass. Its fields are `op` if that varies, then places in memory, then values."""

    _: KW_ONLY
    result: Variable | None = None  # which this declares if it is immutable, and else assigns
    span: Span = NOWHERE

    scope: ClassVar[Scope]
    _places: ClassVar[dict[str, tuple[str, ...]]]  # each field's uses
    _values: ClassVar[list[str]]

    if TYPE_CHECKING:

        @property
        def op(self) -> str:
            """Its row in specs/tables/operations.yaml, which is also the key of a target's spelling."""

    def __init_subclass__(cls, scope: Scope, op: str = "") -> None:
        hints = _node(cls).__annotations__
        cls.scope = scope
        cls._places = {name: hint.__metadata__ for name, hint in hints.items() if hasattr(hint, "__metadata__")}
        cls._values = [name for name, hint in hints.items() if hint in ("Expr", "tuple[Expr, ...]")]
        _BY_OP.update(dict.fromkeys([op] if op else get_args(hints.get("op")), cls))
        if op:
            cls.op = op  # type: ignore[method-assign,assignment]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Effect) and self._key() == other._key()

    def __hash__(self) -> int:
        return hash(self._key())

    def __repr__(self) -> str:
        return f"Effect{self._key()}"

    def _key(self) -> tuple[object, ...]:
        return self.op, self.result, *self.places, *self.args

    @property
    def places(self) -> "list[Access]":
        return [getattr(self, name) for name in self._places]

    @property
    def reads(self) -> "list[Access]":
        return [getattr(self, name) for name, uses in self._places.items() if "read" in uses]

    @property
    def writes(self) -> "list[Access]":
        return [getattr(self, name) for name, uses in self._places.items() if "write" in uses]

    @property
    def args(self) -> "tuple[Expr, ...]":
        values = (getattr(self, name) for name in self._values)
        return tuple(each for value in values for each in (value if type(value) is tuple else (value,)))

    def rewritten(self, place: "Callable[[Any], Access]", value: "Callable[[Expr], Expr]") -> Self:
        """With each place, and then each value, put through a function."""
        changes: dict[str, Any] = {name: place(getattr(self, name)) for name in self._places}
        for name in self._values:
            old = getattr(self, name)
            changes[name] = tuple(map(value, old)) if type(old) is tuple else value(old)
        return replace(self, **changes)


class AtomicLoad(Effect, scope="unit", op="atomic_load"):
    place: Read["Access"]


class AtomicStore(Effect, scope="unit", op="atomic_store"):
    place: Write["Access"]
    value: "Expr"


class AtomicUpdate(Effect, scope="unit"):
    op: Literal[
        "atomic_add", "atomic_sub", "atomic_min", "atomic_max", "atomic_and", "atomic_or", "atomic_xor",
        "atomic_exchange",
    ]  # fmt: skip
    place: Update["Access"]
    value: "Expr"


class AtomicCas(Effect, scope="unit", op="atomic_cas"):
    place: Update["Access"]
    expected: "Expr"
    value: "Expr"


class Fence(Effect, scope="unit", op="fence"):
    """Releases to the unit's later atomics on tensors, and acquires from its earlier ones. No access may cross it."""


class PlaneElect(Effect, scope="plane", op="plane_elect"):
    pass


class PlaneBallot(Effect, scope="plane", op="plane_ballot"):
    vote: "Expr"


class PlaneReduce(Effect, scope="plane"):
    op: Literal["plane_sum", "plane_prod", "plane_min", "plane_max", "plane_any", "plane_all"]
    value: "Expr"  # as in scans and shuffles, a line is taken lane by lane


class PlaneScan(Effect, scope="plane"):
    op: Literal["plane_inclusive_sum", "plane_exclusive_sum"]
    value: "Expr"


class PlaneShuffle(Effect, scope="plane"):
    op: Literal["plane_broadcast", "plane_shuffle", "plane_shuffle_xor", "plane_shuffle_up", "plane_shuffle_down"]
    value: "Expr"
    lane: "Expr"  # a scalar u32: the lane to read, or its mask or distance


class MatrixNew(Effect, scope="plane", op="matrix_new"):
    fragments: Write["Tile"]  # which become unwritten


class MatrixFill(Effect, scope="plane", op="matrix_fill"):
    fragments: Write["Tile"]
    value: "Expr"


class MatrixLoad(Effect, scope="plane", op="matrix_load"):
    fragment: Write["Tile"]
    source: Read["Tile"]


class MatrixStore(Effect, scope="plane", op="matrix_store"):
    target: Write["Tile"]
    fragment: Read["Tile"]


class MatrixCast(Effect, scope="plane", op="matrix_cast"):
    target: Write["Tile"]
    source: Read["Tile"]


class MatrixMap(Effect, scope="plane", op="matrix_map"):
    target: Write["Tile"]
    value: "Expr"  # of one element: it may name its coordinates, and load that element of other fragments


class MatrixReduce(Effect, scope="plane"):
    op: ReduceOp
    target: Write["Tile"]  # with a side of 1 along each axis that is reduced
    source: Read["Tile"]

    @property
    def combine(self) -> str:
        return self.op.removeprefix("matrix_reduce_")


class Mma(Effect, scope="plane", op="mma"):
    total: Update["Tile"]
    left: Read["Tile"]
    right: Read["Tile"]


class Arrive(Effect, scope="cube", op="arrive"):
    barrier: Update["Tile"]


class Wait(Effect, scope="cube", op="wait"):
    barrier: Update["Tile"]


class CopyAsync(Effect, scope="cube", op="copy_async"):
    tile: Write["Tile"]
    source: Read["Tile"]
    barrier: Update["Tile"]


class TileLoad(Effect, scope="cube", op="tile_load"):
    tile: Write["Tile"]
    source: Read["Tile"]
    barrier: Update["Tile"]
    corner: "tuple[Expr, ...]"


class TileStore(Effect, scope="cube", op="tile_store"):
    target: Write["Tile"]
    tile: Read["Tile"]
    corner: "tuple[Expr, ...]"


class Prefetch(Effect, scope="unit"):
    """A hint. A body asks for the place itself, and the pass `prefetch` for what lies some way beyond it."""

    op: Literal["prefetch", "prefetch_beyond"]
    place: Address["Access"]
    ahead: int = 0  # in bytes
    level: int = 1  # of the cache that it is for


class UniformLoad(Effect, scope="cube", op="uniform_load"):
    place: Read["Access"]


class RegionMarker(Effect, scope="cube"):
    op: Literal["sync_region", "join_branches"]


class LoadMatrices(Effect, scope="plane"):
    op: LoadOp
    row: Read["Access"]


class MmaInstruction(Effect, scope="plane"):
    element: Element  # of the factors, whose words may each pack several
    left: "Expr"
    right: "Expr"
    total: "Expr"

    @property
    def op(self) -> str:
        return f"mma_{self.element}"


class RoundPair(Effect, scope="unit"):
    op: Literal["round_pair_f16", "round_pair_bf16"]
    low: "Expr"
    high: "Expr"


class CopyInstruction(Effect, scope="unit"):
    op: Literal["barrier_open", BarrierOp, "copy_chunk", "load_tile", "store_tile", "fence_tiles"]
    place: Update["Access"]  # a barrier or the start of a tile, in shared memory
    operands: "tuple[Expr, ...]" = ()  # as its row lists them


Atomic = AtomicLoad | AtomicStore | AtomicUpdate | AtomicCas
PlaneOp = PlaneElect | PlaneBallot | PlaneReduce | PlaneScan | PlaneShuffle
MatrixOp = MatrixNew | MatrixFill | MatrixLoad | MatrixStore | MatrixCast | MatrixMap | MatrixReduce | Mma
CopyOp = Arrive | Wait | CopyAsync | TileLoad | TileStore
# Only passes make these.
TargetOp = UniformLoad | RegionMarker | LoadMatrices | MmaInstruction | RoundPair | CopyInstruction
AnyEffect = Atomic | Fence | PlaneOp | MatrixOp | CopyOp | Prefetch | TargetOp


def named(
    op: str, places: "Sequence[Access]", args: "Sequence[Expr]", result: Variable | None = None, span: Span = NOWHERE
) -> AnyEffect:
    """The node for an operation whose name is data: a call in a body, or a saved program."""
    node: Any = _BY_OP[op]
    values = (tuple(args),) if "tuple[Expr, ...]" in node.__annotations__.values() else args
    return cast(AnyEffect, node(*[op] * ("op" in node.__annotations__), *places, *values, result=result, span=span))
