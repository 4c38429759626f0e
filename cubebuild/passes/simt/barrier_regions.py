"""Sorts a converged kernel into what runs once a cube, and the barrier regions between, which run once a unit.

A statement runs once a cube if it holds a barrier, a `return` or a jump out of such a loop, or writes a uniform local.
The barriers then go, as the end of a region does their work:

    s[UNIT_POS] = x[UNIT_POS]               for each unit: s[UNIT_POS] = x[UNIT_POS]
    for step in range(3):           ->      for step in range(3):
        sync_cube()                             for each unit: y[UNIT_POS] += s[step]
        y[UNIT_POS] += s[step]
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import TypeGuard

from cubebuild.ir import walk
from cubebuild.ir.nodes import Barrier, Block, Declare, If, Jump, Return, Statement, While
from cubebuild.ir.types import CONDITION
from cubebuild.ir.variables import Role, Variable, named
from cubebuild.passes.analysis.uniformity import Uniformity

_FOR_EACH_UNIT = named(Role.BUILTIN, "for each unit", CONDITION)


def is_region(statement: Statement) -> TypeGuard[If]:
    """A region is kept as the `then` of a branch. Its declarations stay in scope to the end of the block around it."""
    return isinstance(statement, If) and statement.condition is _FOR_EACH_UNIT


class BarrierRegions:
    def __init__(self, body: Block) -> None:
        self._uniformity = Uniformity(body, uniform_memory=True)
        self._cube_locals: set[Variable] = set()
        self.body = tuple(self._block(body))  # with no barrier left

    def _block(self, block: Block) -> Iterator[Statement]:
        region: list[Statement] = []
        for statement, text in walk.with_comments(block):
            if isinstance(statement, Declare) and self._uniformity.is_uniform(statement.variable):
                self._cube_locals.add(statement.variable)
            if not self._is_collective(statement):
                region += text
                continue
            collective = self._collective(statement)
            if region and not _can_precede(collective, tuple(region)):
                yield If(_FOR_EACH_UNIT, tuple(region))
                region = []
            for each in text:
                if not isinstance(each, Barrier):
                    yield collective if each is statement else each
        if region:
            yield If(_FOR_EACH_UNIT, tuple(region))

    def _is_collective(self, statement: Statement) -> bool:
        """If so, it is in uniform control flow, and any condition of its own is uniform."""
        return _leaves_a_loop(statement) or any(
            isinstance(each, Barrier | Return) or walk.written(each) in self._cube_locals
            for each in walk.statements((statement,))
        )

    def _collective(self, statement: Statement) -> Statement:
        if isinstance(statement, If):
            then, otherwise = (tuple(self._block(arm)) for arm in walk.blocks(statement))
            return replace(statement, then=then, otherwise=otherwise)
        if isinstance(statement, While):
            return replace(statement, body=tuple(self._block(statement.body)))
        return statement


def _leaves_a_loop(statement: Statement) -> bool:
    if isinstance(statement, If):
        return any(map(_leaves_a_loop, statement.then + statement.otherwise))
    return isinstance(statement, Jump)


def _can_precede(collective: Statement, region: Block) -> bool:
    """Whether it can run before the region that it follows, which then need not end."""
    if any(is_region(each) or isinstance(each, Barrier | Jump | Return) for each in walk.statements((collective,))):
        return False
    return not (walk.has_fence(region) or _writes((collective,), region) or _writes(region, (collective,)))


def _writes(writer: Block, reader: Block) -> bool:
    read = set(walk.variables(reader, Role.MUTABLE, Role.PRIVATE, Role.SHARED, Role.OUTPUT))
    return any(walk.written(each) in read for each in walk.statements(writer))
