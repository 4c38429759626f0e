"""Reading the IR: the parts of each node, and everything below one."""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import assert_never

from cubebuild.ir.effects import Effect, Fence
from cubebuild.ir.nodes import (
    Access,
    Apply,
    Assert,
    Assign,
    Barrier,
    Block,
    Call,
    Comment,
    Declare,
    Expr,
    Function,
    If,
    Jump,
    Load,
    Print,
    Range,
    Return,
    Statement,
    Store,
    While,
)
from cubebuild.ir.variables import Role, Variable
from cubebuild.tables import BUILTINS

_COMPOUND = (If, Range, While)


def access_parts(access: Access) -> list[Expr]:
    parts: list[Expr] = [access.array]
    for subscript in access.subscripts:
        parts += (subscript.index, subscript.extent, subscript.stride)
    return parts if access.lane is None else [*parts, access.lane]


def parts(statement: Statement) -> list[Expr]:
    """The expressions of a statement itself, with the variables and arrays that it writes."""
    found: list[Expr | None]
    match statement:
        case Declare(variable, value):
            found = [value, variable]
        case Assign(variable, value, lane):
            found = [value, lane, variable]
        case Store(access, value):
            found = [value, *access_parts(access)]
        case If() | While():
            found = [statement.condition]
        case Range(counter, start, stop, step):
            found = [start, stop, step, counter]
        case Return(value):
            found = [value]
        case Effect():
            found = [*(part for place in statement.places for part in access_parts(place)), *statement.args]
            found.append(statement.result)
        case Print(_, values):
            found = [*values]
        case Assert(condition, message, operands):
            found = [condition, *(value for each in (message, *operands) for value in each.values)]
        case Jump() | Barrier() | Comment():
            found = []
        case _:
            assert_never(statement)
    return [part for part in found if part is not None]


def blocks(statement: Statement) -> tuple[Block, ...]:
    match statement:
        case If():
            return statement.then, statement.otherwise
        case While(_, body, Declare() as setup, Assign() as advance):
            return (setup,), body, (advance,)
        case While() | Range():
            return (statement.body,)
    return ()


def statements(block: Block) -> Iterator[Statement]:
    """Every statement, at any depth, in the order written."""
    for statement in block:
        yield statement
        if isinstance(statement, _COMPOUND):
            for inner in blocks(statement):
                yield from statements(inner)


def with_comments(block: Block) -> list[tuple[Statement, list[Statement]]]:
    """Each statement, alone and among the comments that belong to it."""
    groups: list[tuple[Statement, list[Statement]]] = []
    waiting: list[Statement] = []
    for statement in block:
        if not isinstance(statement, Comment):
            groups.append((statement, [*waiting, statement]))
            waiting = []
        elif statement.trailing and groups and not waiting:
            groups[-1][1].append(statement)
        else:
            waiting.append(statement)
    return [*groups, (waiting[0], waiting)] if waiting else groups


def subexpressions(*roots: Expr) -> Iterator[Expr]:
    """The roots and all below them, parents first. Called functions are not entered."""
    found: list[Expr] = []
    _gather(roots, found)
    return iter(found)


def _gather(roots: Iterable[Expr], found: list[Expr]) -> None:
    for expr in roots:
        found.append(expr)
        if not isinstance(expr, Variable):
            _gather(access_parts(expr.access) if isinstance(expr, Load) else expr.args, found)


def is_deeper_than(expr: Expr, levels: int) -> bool:
    if isinstance(expr, Variable):
        return False
    below = access_parts(expr.access) if isinstance(expr, Load) else expr.args
    return levels == 0 or any(is_deeper_than(each, levels - 1) for each in below if not isinstance(each, Variable))


def expressions(block: Block) -> Iterator[Expr]:
    return iter(_expressions(_Identity(block)))


class _Identity:
    """Stands for a block in a cache. To hash the block itself would take as long as to walk it."""

    def __init__(self, block: Block) -> None:
        self.block = block

    def __hash__(self) -> int:
        return id(self.block)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Identity) and self.block is other.block


@lru_cache(maxsize=32)  # many passes ask something of the same body
def _expressions(key: _Identity) -> list[Expr]:
    found: list[Expr] = []
    for statement in statements(key.block):
        _gather(parts(statement), found)
    return found


def variables(block: Block, *roles: Role) -> list[Variable]:
    """The variables of these roles, once each, in order of first appearance."""
    return list(dict.fromkeys(e for e in expressions(block) if isinstance(e, Variable) and e.kind.role in roles))


def written(statement: Statement) -> Variable | None:
    """The local or array to which the statement itself gives a value."""
    match statement:
        case Declare() | Assign():
            return statement.variable
        case Store():
            return statement.access.array
        case Effect():
            return statement.result
    return None


def places(statement: Statement) -> list[Access]:
    """The memory that the statement itself names, apart from the loads in its expressions."""
    if isinstance(statement, Effect):
        return statement.places
    return [statement.access] if isinstance(statement, Store) else []


def writes(statement: Statement) -> list[Access]:
    return statement.writes if isinstance(statement, Effect) else places(statement)


def written_arrays(block: Block) -> set[Variable]:
    return {place.array for statement in statements(block) for place in writes(statement)}


def can_leave(body: Block, is_nested: bool = False) -> bool:
    """Whether a loop's body has a `return`, or a `break` that is not an inner loop's."""
    return any(
        isinstance(each, Return)
        or (isinstance(each, Jump) and each.to == "break" and not is_nested)
        or any(can_leave(inner, is_nested or isinstance(each, Range | While)) for inner in blocks(each))
        for each in body
    )


def functions(block: Block) -> list[Function]:
    """Every function that the block reaches, each after those that it calls."""
    found: dict[Function, None] = {}

    def visit(body: Block) -> None:
        for expr in expressions(body):
            if isinstance(expr, Call) and expr.function not in found:
                visit(expr.function.body)
                found[expr.function] = None

    visit(block)
    return list(found)


def is_op(expr: Expr, *ops: str) -> bool:
    return isinstance(expr, Apply) and expr.op in ops


def changes_lanes(expr: Expr) -> bool:
    """Whether it is a bitcast to another number of lanes."""
    return isinstance(expr, Apply) and expr.op == "bitcast" and expr.type.line != expr.args[0].type.line


def has_fence(block: Block) -> bool:
    return any(isinstance(each, Fence) for each in statements(block))


def uses_planes(block: Block) -> bool:
    if any(feature.name.startswith("planes") for feature in variables(block, Role.FEATURE)):
        return True
    return any(BUILTINS[builtin.name].planes for builtin in variables(block, Role.BUILTIN)) or any(
        isinstance(each, Effect | Barrier) and each.scope == "plane" for each in statements(block)
    )
