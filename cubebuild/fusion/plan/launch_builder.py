"""Builds one launch, by following each element of a result back through the graph.

A view, a slice or a reshape computes nothing: it changes the position at which its operand is asked for. So for
`y = exp(x.T)`, the element (i, j) of `y` asks `exp` for (i, j), which asks `x` for (j, i), and that is a load.
"""

import copy
from collections import Counter
from collections.abc import Generator, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import islice, permutations
from typing import NamedTuple, cast

from cubebuild.fusion import sizes
from cubebuild.fusion.graph.nodes import ALONG_AXES, Graph, GraphNode
from cubebuild.fusion.plan.model import LaunchKind, Origin, PlanStore, PlanValue
from cubebuild.fusion.sizes import AXIS, ONE, ZERO, Size, SymbolicShape, axis, offset_in
from cubebuild.ir.types import BOOL, Element

Position = tuple[Size, ...]


class _Context(NamedTuple):
    is_reduced: bool = False  # whether a node of ALONG_AXES reads the element
    within: tuple[tuple[int, ...], ...] = ()  # the conditions of each overlay in whose piece it lies


_Request = tuple[int, Position, _Context]  # a node, the element that is wanted, and what for
_Steps = Generator[_Request, int, int]

_MOST_RECOMPUTED = 9  # as by a 3 x 3 stencil
_MOST_ARRANGEMENTS = 24
_LONGEST_POSITION = 16  # operations such as `min` and `//`
_DEEPEST_PIECE = 8  # each is a level of `if`
_TITLES = {"reduce": "reduction", "scan": "scan", "product": "matrix product"}


class MustSpill(Exception):
    """The node has to be written to memory by an earlier launch."""

    def __init__(self, node: int, reason: str) -> None:
        super().__init__(node, reason)
        self.node, self.reason = node, reason


class LaunchBuilder:
    def __init__(self, graph: Graph, stored: Mapping[int, str], chains: bool) -> None:
        self.graph = graph
        self.stored = stored  # the nodes that are in memory, and the tensor of each
        self.chains = chains  # whether a launch may go over its elements again after a reduction
        self.kind: LaunchKind = "map"
        self.extents: list[Size] = []
        self.outer: list[int] = []
        self.inner: list[int] = []
        self.values: list[PlanValue] = []
        self.stores: list[PlanStore] = []
        self.lowered: dict[_Request, int] = {}
        self.reads: set[int] = set()  # of the stored nodes
        self.first: LaunchBuilder | None = None  # for the launch of a scatter, the one that writes what it starts from
        self._sorted = -1  # the node of a sort's launch
        self._numbers: dict[PlanValue, int] = {}
        self._times: Counter[int] = Counter()

    def start(self, tensor: str, node: int) -> None:
        if self.graph[node].op == "scatter" and self.stored.get(node, tensor) == tensor:
            self._scatter(tensor, node)
        elif self._is_sorted_into(tensor, node):
            self._sort(tensor, node)
        else:
            self._plain(tensor, node)

    def _plain(self, tensor: str, node: int) -> None:
        source = self._before_reshaping(tensor, node)
        index = tuple(self._new_axis(extent) for extent in self.graph[source].shape)
        self.outer = list(range(len(self.extents)))
        self._store(tensor, node, source, index)

    def merged_with(self, tensor: str, node: int) -> "LaunchBuilder | None":
        """A copy that also writes this tensor, arranged so that it shares the most."""
        if self.first:
            return None
        if self.kind == "sort":
            return self._with_other_half(tensor, node)
        source, builders = self._before_reshaping(tensor, node), []
        spaces = [self.outer] * (self.kind != "scan") + [self.outer + self.inner] * (self.kind in ("reduce", "scan"))
        for index in (index for axes in spaces for index in self._arrangements(self.graph[source].shape, axes)):
            builder = self._copy()
            try:
                builder._store(tensor, node, source, index)
            except MustSpill:
                continue
            builders.append(builder)
        return min(builders, key=lambda builder: len(builder.values), default=None)

    def _copy(self) -> "LaunchBuilder":
        builder = copy.copy(self)
        for name in ("values", "stores", "lowered", "reads", "_numbers", "_times"):
            setattr(builder, name, copy.copy(getattr(self, name)))
        return builder

    def _is_sorted_into(self, tensor: str, node: int) -> bool:
        is_own = self.stored.get(node, tensor) == tensor
        return self.graph[node].op == "sort" and is_own and self.graph.suits_a_sort(tensor)

    def _sort(self, tensor: str, number: int) -> None:
        node = self.graph[number]
        self.kind, self.outer, self.inner = "sort", [0], [1]
        self.extents, self._sorted = [sizes.product(node.shape[:-1]), node.shape[-1]], number
        offset = offset_in(tuple(self.extents), (axis(0), axis(1)))
        keys = self._add(node.operands[0], "load", detail=self._dense_tensor(node.operands[0]), index=offset)
        value = self._add(number, "sort", (keys,), node.detail)
        self.stores.append(PlanStore(tensor, offset, value, Origin.of(self.graph.spans[number])))

    def _dense_tensor(self, number: int) -> str:
        """The one that starts with this node's elements, in order."""
        source = number
        while source not in self.stored and self.graph[source].op == "reshape":
            source = self.graph[source].operands[0]
        node = self.graph[source]
        if source in self.stored and self.graph.suits_a_sort(self.stored[source]):
            self.reads.add(source)
            return self.stored[source]
        if node.op == "load" and self.graph.suits_a_sort(node.detail):
            return node.detail
        raise MustSpill(number, "a sort takes whole rows from memory")

    def _with_other_half(self, tensor: str, number: int) -> "LaunchBuilder | None":
        """One launch gives both `sort` and `argsort` of the same keys."""
        own, other = self.graph[self._sorted], self.graph[number]
        is_other_half = own.operands == other.operands and own.detail != other.detail
        if len(self.stores) > 1 or not (is_other_half and self._is_sorted_into(tensor, number)):
            return None
        builder = self._copy()
        builder._sort(tensor, number)
        return builder

    def _scatter(self, tensor: str, number: int) -> None:
        node = self.graph[number]
        self.first = LaunchBuilder(self.graph, self.stored, self.chains)
        self.first._plain(tensor, node.operands[0])
        index = tuple(self._new_axis(extent) for extent in self.graph[node.operands[1]].shape)
        self.outer, self.reads = list(range(len(self.extents))), set(self.first.reads)
        operands = [self._value(each, index) for each in node.operands[1:]]
        offset = self.graph.offset(tensor, node.shape, self._where(node, index, operands))
        self.stores.append(PlanStore(tensor, offset, operands[0], Origin.of(self.graph.spans[number]), node.detail))

    def _before_reshaping(self, tensor: str, node: int) -> int:
        """A dense output is the same memory before a reshape, and there its axes need no division to find."""
        is_dense = tensor not in self.graph.placements
        while is_dense and self.graph[node].op == "reshape" and self.graph[node].operands[0] not in self.stored:
            node = self.graph[node].operands[0]
        return node

    def _new_axis(self, extent: Size) -> Size:
        if extent == ONE:
            return ZERO
        self.extents.append(extent)
        return axis(len(self.extents) - 1)

    def _arrangements(self, shape: SymbolicShape, axes: Sequence[int]) -> Iterator[Position]:
        """The ways to match these axes of the launch with those of a shape: several, if two have one extent."""
        wanted = [extent for extent in shape if extent != ONE]
        if sorted(wanted) != sorted(self.extents[each] for each in axes):
            return
        groups = {extent: [each for each in sorted(axes) if self.extents[each] == extent] for extent in wanted}
        varied = max(groups, key=lambda extent: len(groups[extent]), default=ONE)
        for order in islice(permutations(groups.get(varied, ())), _MOST_ARRANGEMENTS):
            unused = {extent: iter(order if extent == varied else group) for extent, group in groups.items()}
            yield tuple(ZERO if extent == ONE else axis(next(unused[extent])) for extent in shape)

    def _store(self, tensor: str, node: int, source: int, index: Position) -> None:
        value = self._value(source, index, is_own=self.stored.get(node, tensor) == tensor)
        offset = self.graph.offset(tensor, self.graph[source].shape, index)
        self.stores.append(PlanStore(tensor, offset, value, Origin.of(self.graph.spans[node])))

    def _value(self, number: int, index: Position, is_own: bool = False) -> int:
        # A stack of generators, because a graph can be far deeper than Python's call stack.
        stack = [self._lower(number, index, _Context(), is_own)]
        value: int | None = None
        while stack:
            try:
                request = next(stack[-1]) if value is None else stack[-1].send(value)
            except StopIteration as finished:
                stack.pop()
                value = finished.value
            else:
                stack.append(self._lower(*request))
                value = None
        assert value is not None
        return value

    def _lower(self, number: int, index: Position, context: _Context, is_own: bool = False) -> _Steps:
        node = self.graph[number]
        if number in self.stored and not is_own:
            self.reads.add(number)
            tensor = self.stored[number]
            return self._add(number, "load", detail=tensor, index=self.graph.offset(tensor, node.shape, index))
        if node.op == "scatter":
            raise MustSpill(number, "every term of `scatter_add` must be in before any sum is read")
        if node.op == "sort":
            raise MustSpill(number, "a sort leaves whole rows in memory")
        while context.within and (number, index, wider := context._replace(within=context.within[:-1])) in self.lowered:
            context = wider
        if node.op in ALONG_AXES:
            self._admit(number, index, context)
        if (request := (number, index, context)) not in self.lowered:
            is_new = (number, index, context._replace(is_reduced=not context.is_reduced)) not in self.lowered
            value = self.lowered[request] = yield from self._compute(number, node, index, context)
            if number in self.graph.names and not self.values[value].name:
                self.values[value] = replace(self.values[value], name=self.graph.names[number])
            is_work = bool(node.operands) and node.op not in ("view", "reshape", "cast", "overlay")
            self._times[number] += is_new and is_work
            if self._times[number] > _MOST_RECOMPUTED:
                raise MustSpill(number, f"it would be computed more than {_MOST_RECOMPUTED} times for each element")
        return self.lowered[request]

    def _compute(self, number: int, node: GraphNode, index: Position, context: _Context) -> _Steps:
        if node.op in ALONG_AXES:
            operands = []
            for operand, where in zip(node.operands, self._operand_positions(node, index), strict=True):
                operands.append((yield operand, where, _Context(is_reduced=True)))
            return self._add(number, node.op, tuple(operands), node.detail)
        if node.op == "reshape":
            where = self._unflattened(offset_in(node.shape, index), self.graph[node.operands[0]].shape)
            return (yield node.operands[0], where, context)
        if node.op == "overlay":
            return (yield from self._overlay(number, node, index, context))
        operands = []
        for operand in node.operands[node.op == "view" :]:
            operands.append((yield operand, index if self.graph[operand].shape else (), context))
        where = self._where(node, index, operands)
        if node.op == "view":
            # A mirrored padding names its position twice, so a chain of them would double the formula at each link.
            before, after = (max(map(sizes.operation_count, each), default=0) for each in (index, where))
            if before > _LONGEST_POSITION and after >= 2 * before:
                raise MustSpill(number, "the formula for its position would grow too long")
            return (yield node.operands[0], where, context)
        op = "constant" if node.op == "number" else node.op  # a literal that was never converted
        return self._add(number, op, tuple(operands), node.detail, *where)

    def _where(self, node: GraphNode, index: Position, values: Sequence[int] = ()) -> Position:
        """`values` are those of its operands after the first."""
        leaves = {axis(k): position for k, position in enumerate(index)}
        leaves |= {sizes.value(k): sizes.value(value) for k, value in enumerate(values, 1)}
        return tuple(position.replaced(leaves, self._quotient) for position in node.where)

    def _overlay(self, number: int, node: GraphNode, index: Position, context: _Context) -> _Steps:
        (whole, piece), where = node.operands, self._where(node, index)
        rank = len(self.graph[piece].shape)
        signs = {margin: self.graph.facts.sign_within(margin, self.extents) for margin in where[rank:]}
        if False in signs.values():
            return (yield whole, index, context)
        if not (margins := [margin for margin, sign in signs.items() if sign is None]):
            return (yield piece, where[:rank], context)
        if len(context.within) == _DEEPEST_PIECE:
            raise MustSpill(number, f"it is a piece of a piece, more than {_DEEPEST_PIECE} deep")
        self._times[number] += 1  # only now, since one whose tests are settled costs nothing
        under = yield whole, index, context
        tests = tuple(self._add(number, "is_not_negative", index=margin, element=BOOL) for margin in margins)
        over = yield piece, where[:rank], context._replace(within=(*context.within, tests))
        return self._add(number, "overlay", (under, over, *tests))

    def _admit(self, number: int, index: Position, context: _Context) -> None:
        """Makes a reduction, scan or product part of this launch, or raises MustSpill."""
        node = self.graph[number]
        shape, title = self.graph[node.operands[0]].shape, _TITLES[node.op]
        if context.within or self.first:
            raise MustSpill(
                number, f"this {title} is {'a piece of a larger tensor' if context.within else 'scattered'}"
            )
        positions = [position.atom for position, extent in zip(index, node.shape, strict=True) if extent != ONE]
        axes = [atom.number for atom in positions if atom and atom.form == AXIS]
        if [self.extents[each] for each in dict.fromkeys(axes)] != [each for each in node.shape if each != ONE]:
            raise MustSpill(number, f"this {title} is read through a slice, a gather or a reshape")
        reduced = [shape[-1]] if node.op == "product" else [shape[each] for each in node.axes if shape[each] != ONE]
        is_chained = node.op == self.kind == "reduce" and self.chains
        if context.is_reduced and not is_chained:
            raise MustSpill(number, f"a {_TITLES[self.kind]} needs all of this {title} first")
        if self.kind == "map" and not self.stores:
            self._begin(number, axes, reduced)
        elif (number, index, context) in self.lowered:
            return
        elif not node.op == self.kind == "reduce":
            raise MustSpill(number, f"this {title} needs a launch of its own")
        elif sorted(axes) != sorted(self.outer) or not next(self._arrangements(tuple(reduced), self.inner), None):
            raise MustSpill(number, "it reduces other axes than the rest of its launch")

    def _begin(self, number: int, axes: list[int], reduced: list[Size]) -> None:
        """The first such node decides the launch's kind, and which of its axes are inner."""
        node = self.graph[number]
        others = [each for each in self.outer if each not in axes]
        is_second_pass = node.op == "reduce" and self.chains and next(self._arrangements(tuple(reduced), others), None)
        if others and not is_second_pass:
            raise MustSpill(number, f"this {_TITLES[node.op]} is broadcast, and would be computed again for each copy")
        if node.op == "scan":
            others = [axes.pop(sum(extent != ONE for extent in node.shape[: node.axes[0]]))]
        if not others:
            others = list(range(len(self.extents), len(self.extents) + len(reduced)))
            self.extents += reduced
        self.kind, self.outer, self.inner = cast(LaunchKind, node.op), axes, others

    def _operand_positions(self, node: GraphNode, index: Position) -> list[Position]:
        """Where a reduction, scan or product reads each of its operands."""
        if node.op == "scan":
            return [index]
        if node.op == "product":
            depth = axis(self.inner[0])
            return [(*index[:-1], depth), (*index[:-2], depth, index[-1])]
        shape = self.graph[node.operands[0]].shape
        kept, reduced = iter(index), iter(next(self._arrangements(tuple(shape[k] for k in node.axes), self.inner)))
        return [tuple(next(reduced if k in node.axes else kept) for k in range(len(shape)))]

    def _unflattened(self, offset: Size, shape: SymbolicShape) -> Position:
        index = []
        for position, extent in reversed(list(enumerate(shape))):
            is_first = all(each == ONE for each in shape[:position])
            rest = ZERO if is_first else self._quotient(offset, extent)
            index.append(ZERO if extent == ONE else offset - rest * extent)
            offset = rest
        return tuple(reversed(index))

    def _quotient(self, a: Size, b: Size) -> Size:
        return self.graph.facts.quotient(a, b, self.extents)

    def _add(
        self,
        node: int,
        op: str,
        operands: tuple[int, ...] = (),
        detail: str = "",
        index: Size | None = None,
        *,
        element: Element | None = None,
    ) -> int:
        value = PlanValue(
            op, (element or self.graph[node].element).name, Origin.of(self.graph.spans[node]), operands, detail, index
        )
        if value not in self._numbers:
            self._numbers[value] = len(self.values)
            self.values.append(value)
        return self._numbers[value]
