"""Makes a launch set the error word if it uses what a stray index read.

A `reported` node is its first operand. Where its second is false, it also stores its `detail` in the error word.
`where(valid, x[i], 0)` is the user's own guard, so there the report waits until the `where` has chosen.
"""

from functools import reduce

from cubebuild.fusion.graph import means, views
from cubebuild.fusion.graph.gathers import CHECKS, STRAY
from cubebuild.fusion.graph.nodes import ALONG_AXES, REARRANGEMENTS, Graph, GraphNode
from cubebuild.ir.types import BOOL
from cubebuild.support.diagnostics import Span

# What these give depends on other elements of an operand than one.
_MIXING = (*ALONG_AXES, *CHECKS, *means.STEPS, "overlay", "scatter", "sort")


def report_strays(graph: Graph) -> list[Span]:
    """Returns the place of each check. They are numbered from 1."""
    guarded, codes = _guarded(graph), dict[Span, int]()
    is_sound: dict[int, int] = {}  # for a guarded node, the bools that say which of its elements owe nothing to a stray

    def replacement(number: int, node: GraphNode, span: Span) -> int:
        def of_bools(op: str, *operands: int, detail: str = "") -> int:
            return graph.add(GraphNode(op, BOOL, node.shape, operands, detail), span)

        inherited = [is_sound.get(each) for each in graph[number].operands]
        if node.op in REARRANGEMENTS and inherited[0] is not None:
            inherited = [graph.add(node._replace(element=BOOL, operands=(inherited[0], *node.operands[1:])), span)]
        elif node.op == "where" and node.detail == STRAY:
            inherited.append(node.operands[0])
        elif node.op == "where":
            spared = of_bools("not", node.operands[0]), node.operands[0]
            arms = zip(spared, inherited[1:], strict=True)
            inherited[1:] = [of_bools("bit_or", other, own) for other, own in arms if own is not None]
        if parts := [each for each in inherited if each is not None]:
            sound = reduce(lambda a, b: of_bools("bit_and", a, b), parts)
            if number in guarded:
                is_sound[number] = views.broadcast(graph, sound, node.shape, span)
            else:
                assert node.op == "where", "only that ends a guard"
                code = codes.setdefault(span, len(codes) + 1)
                condition = of_bools("reported", node.operands[0], sound, detail=str(code))
                node = node._replace(operands=(condition, *node.operands[1:]))
        return graph.add(node, span)

    if any(graph[number].detail == STRAY and graph[number].op == "where" for number in graph.users()):
        graph.rewrite(replacement)
    return list(codes)


def _guarded(graph: Graph) -> set[int]:
    """The nodes whose elements matter only by way of the arms of the user's `where`s."""
    guarded: set[int] = set()

    def is_guarded_by(number: int, user: int) -> bool:
        node = graph[user]
        if node.op == "where" and node.detail != STRAY and number != node.operands[0]:
            return True
        is_a_position = node.op == "view" and number in node.operands[1:]
        return user in guarded and node.op not in _MIXING and not is_a_position

    for number, users in reversed(graph.users().items()):
        if number not in graph.outputs.values() and all(is_guarded_by(number, user) for user in users):
            guarded.add(number)
    return guarded
