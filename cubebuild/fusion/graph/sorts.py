"""`sort` and `argsort`.

A `sort` node orders the last axis of its operand, whose elements have 32 or 64 bits, and its detail says which of
the two it gives. Any other axis is moved there and back by views.

Its operand and its result both lie in memory, row by row. A sort reads each key more than once, and a key that was
computed twice might be rounded in two ways.
"""

from cubebuild.fusion.graph import views
from cubebuild.fusion.graph.elementwise import ElementwiseBuilder, Traced
from cubebuild.fusion.graph.nodes import GraphNode
from cubebuild.ir.types import I32, carrier_of
from cubebuild.support.diagnostics import Span

LONGEST_ROW = 2**31 - 2**24  # as of any axis under `index: i32`, in which the library counts places


def sorted_along(arithmetic: ElementwiseBuilder, op: str, operand: Traced, along: int, span: Span) -> Traced:
    graph, own = arithmetic.graph, operand.held_as
    shape = graph[operand.node].shape
    along %= len(shape)
    order = [*(each for each in range(len(shape)) if each != along), along]
    if arithmetic.index != I32:
        graph.facts.require(f"({shape[along]}) <= {LONGEST_ROW}", span)
    element = I32 if own.is_bool else carrier_of(own)
    keys = views.transposed(graph, arithmetic.held(operand.node, element, span), order, span)
    node = graph.add(
        GraphNode("sort", element if op == "sort" else arithmetic.index, graph[keys].shape, (keys,), op), span
    )
    node = views.transposed(graph, node, [order.index(each) for each in range(len(shape))], span)
    if op == "sort":
        return arithmetic.operand(arithmetic.held(node, own, span), operand.known_bounds)
    return arithmetic.operand(node, (0, arithmetic.largest_size))
