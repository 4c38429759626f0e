"""Drops locals and private arrays that nothing reads, and branches and counted loops that are left empty."""

from dataclasses import replace

from cubebuild.ir import walk
from cubebuild.ir.effects import Effect
from cubebuild.ir.nodes import Block, Comment, If, Statement, While
from cubebuild.ir.variables import LOCALS, Variable


def remove_dead_code(block: Block) -> Block:
    while dead := _unread(block):
        block = _without(block, dead)
    return block


def _unread(block: Block) -> set[Variable]:
    targets: set[Variable] = set()
    read: set[Variable] = set()
    for statement in walk.statements(block):
        target = walk.written(statement)
        if target and target.role in LOCALS:
            targets.add(target)
        # An update such as `a += 1` does not by itself keep `a` alive.
        parts = walk.subexpressions(*walk.parts(statement))
        read.update(part for part in parts if isinstance(part, Variable) and part != target)
        if isinstance(statement, While) and statement.setup:
            read.add(statement.setup.variable)
        elif isinstance(statement, Effect) and not statement.places:
            read.update(each for each in walk.subexpressions(*statement.args) if isinstance(each, Variable))
    return targets - read


def _without(block: Block, dead: set[Variable]) -> Block:
    kept: list[Statement] = []
    for statement in block:
        match statement:
            case If(condition, then, otherwise):
                then, otherwise = _without(then, dead), _without(otherwise, dead)
                if not all(isinstance(each, Comment) for each in then + otherwise):
                    kept.append(If(condition, then, otherwise, statement.span))
            case While():
                body = _without(statement.body, dead)
                if not statement.advance or not all(isinstance(each, Comment) for each in body):
                    kept.append(replace(statement, body=body))
            case Effect(result=result) if result in dead:
                kept += [replace(statement, result=None)] if statement.places else []
            case _ if walk.written(statement) not in dead:
                kept.append(statement)
    return tuple(kept)
