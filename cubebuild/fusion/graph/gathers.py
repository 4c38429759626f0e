"""Indexing by tensors. An index is checked against its own axis, in its own width, before it joins an offset."""

from collections.abc import Iterator
from typing import NamedTuple

from cubebuild.fusion.formulas import formula_of
from cubebuild.fusion.graph.nodes import REARRANGEMENTS, Graph, GraphNode
from cubebuild.fusion.sizes import ONE, ZERO, Size, axis, product
from cubebuild.ir.scalars import is_field
from cubebuild.ir.types import BOOL, F32, I32, I64, Element, integer
from cubebuild.support.diagnostics import Span

CHECKS = ("is_within", "position_along", "reported")
STRAY = "stray"  # marks the `where` that hides what a stray index read


class Checked(NamedTuple):
    position: int  # a node of the index type, which is never outside the axis
    is_within: int | None  # a node of bools; None if no index can stray


def checked(graph: Graph, index: int, extent: Size, span: Span) -> Checked:
    facts, shape = graph.facts, graph[index].shape
    if (formula := formula_of(graph, index, (I32, I64))) is not None:  # which needs no 64-bit integers
        index = graph.add(GraphNode("position", facts.index, shape, where=(formula,)), span)
        if facts.is_not_negative(formula) and facts.is_not_negative(extent - 1 - facts.magnitude(formula, shape)):
            return Checked(index, None)
    # A stray index reads the first element instead, so there has to be one.
    if not facts.is_not_negative(extent - 1):
        facts.require(f"({extent}) >= 1 or ({product(shape)}) == 0", span)
    if _is_held_to(graph, index, extent):
        return Checked(_cast(graph, index, facts.index, span), None)
    own = graph[index].element
    bits = max(own.bits, facts.index.bits)
    wide = integer(bits, signed=own.is_signed or own.bits < bits)
    operands = _cast(graph, index, wide, span), graph.add(GraphNode("position", wide, (), where=(extent,)), span)
    is_within = graph.add(GraphNode("is_within", BOOL, shape, operands), span)
    position = graph.add(GraphNode("position_along", wide, shape, (*operands, is_within)), span)
    return Checked(_cast(graph, position, facts.index, span), is_within)


def _is_held_to(graph: Graph, index: int, extent: Size) -> bool:
    """Whether it is `clamp(i, 0, extent - 1)` or `i % extent`, for an extent of 1 or more."""
    node = graph[index]
    limits = [formula_of(graph, each, (I32, I64)) for each in node.operands[1:]]
    return (node.op, limits) in (("clamp", [ZERO, extent - 1]), ("mod", [extent]))


def without_strays(graph: Graph, node: int, is_within: int, span: Span, is_a_term: bool = False) -> int:
    """What a stray index read becomes NaN, if the type has one, and what it would add becomes 0."""
    if graph[node].element.is_float and graph[node].element.specials == "none":  # it has no NaN
        node = _cast(graph, node, F32, span)
    element = graph[node].element
    nothing = "False" if element.is_bool else "0" if element.is_int or is_a_term else "nan"
    operands = is_within, node, graph.add(GraphNode("constant", element, (), detail=nothing), span)
    return graph.add(GraphNode("where", element, graph[node].shape, operands, STRAY), span)


def index_tensors(graph: Graph) -> Iterator[tuple[str, Size, Span]]:
    """Each input that is an index as it stands, with the extent of its axis. The host can check these before a launch.

    A gather that only a `where` reads is left out, because that may be the user's own guard against stray indices.
    """
    unconditional = set(graph.outputs.values())
    for number in reversed(graph.users()):
        if number in unconditional:
            node = graph[number]
            unconditional.update(node.operands[:1] if node.op == "where" and node.detail != STRAY else node.operands)
            if node.op == "is_within" and (tensor := _whole_input(graph, node.operands[0])):
                yield tensor, graph[node.operands[1]].where[0], graph.spans[number]


def _whole_input(graph: Graph, number: int) -> str | None:
    """The input of which this node has every element, unchanged, if there is one."""
    while (node := graph[number]).op in ("cast", *REARRANGEMENTS):
        source = graph[number := node.operands[0]]
        own, kept = source.element, node.element
        if not (own.is_int and kept.min <= own.min and own.max <= kept.max):
            return None
        if node.op == "view":
            axes = {axis(along): extent for along, extent in enumerate(node.shape) if extent != ONE}
            if [axes.pop(position, ONE) for position in node.where] != list(source.shape) or axes:
                return None
    return node.detail if node.op == "load" and not is_field(node.detail) else None


def _cast(graph: Graph, node: int, element: Element, span: Span) -> int:
    own = graph[node]
    return node if own.element == element else graph.add(GraphNode("cast", element, own.shape, (node,)), span)
