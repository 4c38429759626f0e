"""Operations on whole tensors, with symbolic shapes and the types in which a kernel computes."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from cubebuild.fusion.facts import SizeFacts
from cubebuild.fusion.sizes import ONE, Size, SymbolicShape, named, offset_in, total
from cubebuild.ir.scalars import is_field
from cubebuild.ir.types import Element
from cubebuild.support.diagnostics import Span

# An `argument` is an element of a scalar that has a shape. A number becomes a constant when it is given a type.
SOURCES = ("load", "scalar", "argument", "number", "constant", "position")
REARRANGEMENTS = ("view", "reshape")
ALONG_AXES = ("reduce", "scan", "product")  # each element of these depends on a whole axis


class GraphNode(NamedTuple):
    """Unless it is named above, or is an `overlay`, a `scatter` or a `sort`, `op` is elementwise.

    Each operand then has the node's shape or no axes. pieces.py, scatters.py and sorts.py describe those three.
    """

    op: str
    element: Element
    shape: SymbolicShape
    operands: tuple[int, ...] = ()
    detail: str = ""  # an argument's name, a constant's digits, or the reduction that a `reduce` or `scan` applies
    # Over the node's own axes: an offset to load, a position, or where a view looks in its first operand. There,
    # `value(k)` is the element of operand k.
    where: tuple[Size, ...] = ()
    axes: tuple[int, ...] = ()  # of the operand, which are reduced or scanned


class Graph:
    """Each distinct node once, after its operands."""

    def __init__(self, facts: SizeFacts) -> None:
        self.facts = facts
        self.nodes: list[GraphNode] = []
        self.spans: list[Span] = []
        self.names: dict[int, str] = {}
        self.outputs: dict[str, int] = {}
        self.placements: dict[str, tuple[str, ...]] = {}  # of the `strided` tensors, or of each of their fields
        self.partial: set[str] = set()  # the outputs that are declared so
        self.lengths: dict[Size, Span] = {}  # of the axes that `compute` makes, which no tensor need have
        self._numbers: dict[GraphNode, int] = {}

    def __getitem__(self, number: int) -> GraphNode:
        return self.nodes[number]

    def add(self, node: GraphNode, span: Span) -> int:
        if node not in self._numbers:
            self._numbers[node] = len(self.nodes)
            self.nodes.append(node)
            self.spans.append(span)
        return self._numbers[node]

    def rewrite(self, replacement: Callable[[int, GraphNode, Span], int]) -> None:
        """Replaces each node that is used, in order. The node that is passed has its new operands already."""
        new: dict[int, int] = {}
        for number in self.users():
            node = self[number]._replace(operands=tuple(new[each] for each in self[number].operands))
            new[number] = replacement(number, node, self.spans[number])
            if number in self.names:
                self.names.setdefault(new[number], self.names[number])
        self.outputs = {name: new[number] for name, number in self.outputs.items()}

    def source_of(self, number: int) -> int:
        """The node after which to name this one: itself, or that of which it is an unnamed view or cast."""
        while number not in self.names and self[number].op in (*REARRANGEMENTS, "cast"):
            number = self[number].operands[0]
        return number

    def offset(self, tensor: str, shape: SymbolicShape, index: Sequence[Size]) -> Size:
        if tensor not in self.placements:
            return offset_in(shape, index)
        _, start, *strides = map(named, self.placements[tensor])
        outer = start + total(position * stride for position, stride in zip(index, strides, strict=False))
        return offset_in((ONE, *shape[len(strides) :]), (outer, *index[len(strides) :]))

    def suits_a_sort(self, tensor: str) -> bool:
        """Whether its rows lie in order, and a launch may swap it for another."""
        return tensor not in self.placements and tensor not in self.partial and not is_field(tensor)

    def users(self) -> dict[int, set[int]]:
        """For each node on which an output depends, the nodes that read it."""
        users: dict[int, set[int]] = {number: set() for number in self.outputs.values()}
        for number in reversed(range(len(self.nodes))):
            for operand in self[number].operands if number in users else ():
                users.setdefault(operand, set()).add(number)
        return dict(sorted(users.items()))
