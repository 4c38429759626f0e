"""Which lines and branches of a program ran."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from cubebuild.ir import walk
from cubebuild.ir.alternatives import alternative, feature_sets
from cubebuild.ir.nodes import Apply, Block, Comment, Declare, If, Statement
from cubebuild.ir.program import Program
from cubebuild.simulator.units import Units
from cubebuild.support.diagnostics import Span


class Point(NamedTuple):
    """A statement, or one way out of a condition. All copies that unrolling and inlining make are one point."""

    span: Span
    event: Literal["ran", "true", "false"]


class Coverage:
    """Nodes are noted by identity, which costs next to nothing, and turned into points only when asked."""

    def __init__(self) -> None:
        self._seen: set[int | tuple[int, bool]] = set()

    def ran(self, statement: Statement) -> None:
        self._seen.add(id(statement))

    def branched(self, choice: If | Apply, then: Units, otherwise: Units) -> None:
        if then.size:
            self._seen.add((id(choice), True))
        if otherwise.size:
            self._seen.add((id(choice), False))

    def points(self, program: Program) -> dict[Point, bool]:
        """Every point of the program that was simulated, and whether it was reached."""
        reached: dict[Point, bool] = {}
        for body in _bodies(program):
            for point, key in _points(body):
                reached[point] = reached.get(point, False) or key in self._seen
        return reached


def _bodies(program: Program) -> Iterator[Block]:
    for kernel in (each for each in program.kernels if not each.chore):
        yield from (alternative(kernel.body, features.__contains__) for features in feature_sets(kernel.body))
        yield from (function.body for function in walk.functions(kernel.body))


def _points(body: Block) -> Iterator[tuple[Point, int | tuple[int, bool]]]:
    choices: list[If | Apply] = [e for e in walk.expressions(body) if isinstance(e, Apply) and e.op == "if"]
    for statement in walk.statements(body):
        # A declaration with no value may stand far above the line that it comes from.
        if not isinstance(statement, Comment) and not (isinstance(statement, Declare) and statement.value is None):
            yield Point(statement.span, "ran"), id(statement)
        if isinstance(statement, If):
            choices.append(statement)
    for choice in choices:
        yield Point(choice.span, "true"), (id(choice), True)
        yield Point(choice.span, "false"), (id(choice), False)
