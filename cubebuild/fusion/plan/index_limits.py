"""What must fit the index type. A tensor's own size always does, but a fused value can have far more positions."""

import ast
from collections.abc import Iterator

from cubebuild.fusion import sizes
from cubebuild.fusion.graph import views
from cubebuild.fusion.graph.nodes import Graph, GraphNode
from cubebuild.fusion.plan.model import Origin, Schedule
from cubebuild.fusion.sizes import AXIS, REMAINDER, VALUE, Size, product
from cubebuild.ir.program import Signature
from cubebuild.ir.types import I32
from cubebuild.spec.overflow import Fitting
from cubebuild.support.diagnostics import Span
from cubebuild.symbolic.formula import Formula


def widen_counts(graph: Graph) -> None:
    """A product of sizes that becomes a float, as the count of a mean does, is multiplied out as floats."""
    facts = graph.facts

    def replacement(_: int, node: GraphNode, span: Span) -> int:
        source = graph[node.operands[0]] if node.op == "cast" else node
        is_roomier = node.element.bits > facts.index.bits or (node.element.is_float and node.element.bits >= 32)
        if node.op == "cast" and source.op == "position" and not source.shape and is_roomier:
            count = source.where[0]
            if len(count.factors) > 1 and count == product(count.factors) and not facts.fits_a_tensor(count):
                counts = (graph.add(source._replace(where=(each,)), span) for each in count.factors)
                total, *others = (graph.add(node._replace(operands=(each,)), span) for each in counts)
                for factor in others:
                    total = graph.add(GraphNode("mul", node.element, (), (total, factor)), span)
                return total
        return graph.add(node, span)

    graph.rewrite(replacement)


def require_positions_to_fit(graph: Graph, fused: Schedule, signature: Signature) -> None:
    facts = graph.facts
    fitting = Fitting(signature, lambda node: facts.fits_a_tensor(sizes.parse(ast.unparse(node))))

    def require(amount: Size, limit: int | None, span: Span) -> None:
        """No step of the formula may overflow, and its value must be within the limit, if there is one."""
        tree = Formula(str(amount)).tree
        for condition in (*fitting.conditions(tree), *(fitting.within(tree, limit) if limit else ())):
            facts.require(ast.unparse(condition), span)

    for length, span in graph.lengths.items():
        require(length, signature.largest_size, span)
    seen: set[Size] = set()
    for number in graph.users():
        node, span = graph[number], graph.spans[number]
        for count in _counts(graph, node):
            require(count, signature.largest_size, span)
        for formula in (*node.shape, *(part for position in node.where for part in _parts_from_the_host(position))):
            if formula not in seen:
                seen.add(formula)
                require(formula, None, span)
        if node.op == "position" and node.where != views.axes_of(node.shape):
            amount = facts.magnitude(node.where[0], node.shape) if node.shape else node.where[0]
            require(amount, int(facts.index.max), span)
    for launch in fused.launches:
        for along, extent in enumerate(launch.extents):
            strides = (offset.stride(along) for _, offset in launch.accesses())
            if extent not in seen and not any(each and each.constant for each in strides):  # merged, and in no memory
                span = next(each for each in graph.spans if Origin.of(each) == launch.stores[0].place)
                require(extent, signature.largest_size, span)


def _counts(graph: Graph, node: GraphNode) -> list[Size]:
    """What a node counts to beyond its operands' sizes: a new axis, a reshape's elements, or a sum of bools."""
    if node.op == "position":
        return list(node.shape)
    if node.op == "reshape":
        return [product(node.shape)]
    if (node.op, node.detail) == ("reduce", "sum") and node.element == graph.facts.index == I32:
        return [product(graph[node.operands[0]].shape[along] for along in node.axes)]
    return []


def _parts_from_the_host(position: Size) -> Iterator[Size]:
    for part in position.factors:
        if part.atom and part.atom.operands and not part.numbers(AXIS) | part.numbers(VALUE):
            yield part
        elif part.atom and REMAINDER in _forms(part):  # a shift, or the period of a padding
            yield from (each for operand in part.atom.operands for each in _parts_from_the_host(operand))


def _forms(amount: Size) -> set[str]:
    atoms = [factor.atom for factor in amount.factors if factor.atom]
    return {atom.form for atom in atoms}.union(*(_forms(operand) for atom in atoms for operand in atom.operands))
