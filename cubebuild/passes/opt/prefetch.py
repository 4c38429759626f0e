"""Asks for memory ahead of the loops that stream through a tensor.

A processor's own prefetcher stops at the edge of each page, and runs too close behind a loop that has much to compute.

It leaves a step below 64 bytes, one above 256 that skips memory, a tensor that an earlier loop went through, and one
with the author's own hints.
"""

from collections.abc import Hashable, Iterator, Mapping
from dataclasses import replace

from cubebuild.ir import build, walk
from cubebuild.ir.effects import Prefetch
from cubebuild.ir.nodes import Access, Apply, Block, Call, Declare, Expr, If, Load, Statement, Store, While
from cubebuild.ir.rewrite import BodyRewriter
from cubebuild.ir.types import Type
from cubebuild.ir.variables import Role, Variable
from cubebuild.passes.lower.bounds import offsets_of

_STREAMING_STEPS = range(64, 257)  # bytes an iteration; a smaller step would ask for a cache line more than once
_AHEAD = 2560  # bytes, at least
_FAR_AHEAD, _FEW_STREAMS = 6144, 3  # a loop with so few has room for that much of each in the first level of cache

# How much each local grows in an iteration of the innermost loop. None is no constant; one not listed does not change.
_Steps = Mapping[Variable, int | None]


def with_prefetches(block: Block) -> Block:
    stores = (each.access for each in walk.statements(block) if isinstance(each, Store))
    hinted = tuple(_rewritten(block, {}, frozenset(each.array for each in stores if each.streams)))
    return hinted if any(isinstance(each, Prefetch) for each in walk.statements(block)) else _Further().block(hinted)


class _Further(BodyRewriter):
    """For a loop that takes one line a trip from each of a few tensors, and so does little but wait for them."""

    def __init__(self) -> None:
        super().__init__(iter(()))
        self.applies = False

    def expr(self, expr: Expr) -> Expr:
        return expr

    def statement(self, statement: Statement) -> None:
        outer = self.applies
        if isinstance(statement, While):
            hints = [each for each in walk.statements(statement.body) if isinstance(each, Prefetch)]
            loads = {each for each in walk.expressions(statement.body) if isinstance(each, Load)}
            reads = [each for each in loads if each.type.line and each.access.array.has_length]
            self.applies = len(hints) <= _FEW_STREAMS and len(reads) == len({each.access.array for each in reads})
        elif isinstance(statement, Prefetch) and self.applies:
            statement = replace(statement, ahead=max(statement.ahead, _FAR_AHEAD), level=1)
        super().statement(statement)
        self.applies = outer


def _rewritten(block: Block, outer: _Steps, cached: frozenset[Variable]) -> Iterator[Statement]:
    """`cached` has the tensors to leave alone, such as those that an earlier loop went through: a later one most likely
    takes the same row again.
    """
    steps, asked = dict(outer), set[Hashable]()
    for statement in block:
        if isinstance(statement, While):
            own = cached.union(_asked_by_hand(statement))
            body = tuple(_rewritten(statement.body, _steps_in(statement), own))
            cached = cached.union(each.place.array for each in walk.statements(body) if isinstance(each, Prefetch))
            statement = replace(statement, body=body)
        elif isinstance(statement, If):
            then, otherwise = (tuple(_rewritten(arm, steps, cached)) for arm in walk.blocks(statement))
            statement = replace(statement, then=then, otherwise=otherwise)
        elif outer:
            for access, type, conditions in _accesses(statement, steps):
                if (
                    access.array not in cached
                    and _cache_line(access) not in asked
                    and _streams(access, type, steps, block)
                ):
                    asked.add(_cache_line(access))
                    ahead = max(_AHEAD, 3 * _bytes_a_step(access, steps))
                    hint = Prefetch("prefetch_beyond", access, ahead, 2, span=statement.span)
                    yield If(build.all_of(conditions), (hint,)) if conditions else hint
            if isinstance(statement, Declare) and statement.value and statement.variable.is_immutable:
                steps[statement.variable] = _step(statement.value, steps)
        yield statement


def _asked_by_hand(loop: While) -> set[Variable]:
    """The tensors that have hints in this loop, and that no loop within it reads."""
    inside = list(walk.statements(loop.body))
    inner = (expr for each in inside if isinstance(each, While) for expr in walk.expressions(each.body))
    return {each.place.array for each in inside if isinstance(each, Prefetch)}.difference(inner)


def _steps_in(loop: While) -> _Steps:
    steps: dict[Variable, int | None] = dict.fromkeys(filter(None, map(walk.written, walk.statements(loop.body))))
    if loop.advance:
        counter = loop.advance.variable
        match loop.advance.value:
            case Apply("add", (old, amount)) if old == counter and counter not in steps and build.number(amount):
                steps[counter] = int(build.number(amount) or 0)
            case _:
                steps[counter] = None
    return steps


def _accesses(statement: Statement, steps: _Steps) -> Iterator[tuple[Access, Type, tuple[Expr, ...]]]:
    """Within a conditional expression an address may be out of range, so it comes with the conditions.

    Those must be named, and the same throughout the loop.
    """
    pending = [(each, tuple[Expr, ...]()) for each in walk.parts(statement)[::-1]]
    while pending:
        expr, conditions = pending.pop()
        match expr:
            case Load():
                yield expr.access, expr.type, conditions
            case Apply("if", (Variable() as test, then, otherwise)) if test not in steps:
                pending += [(otherwise, (*conditions, build.negate(test))), (then, (*conditions, test))]
            case Apply() | Call() if not walk.is_op(expr, "if", "and", "or"):
                pending += [(each, conditions) for each in expr.args[::-1]]
    if isinstance(statement, Store):
        yield statement.access, statement.value.type, ()


def _cache_line(access: Access) -> Hashable:
    """The same for neighbours, as `x[i]` and `x[i + 8]`, which one hint serves."""
    match [*offsets_of(access)]:
        case [Apply("add", (base, step))] if (items := build.number(step)) is not None:
            return access.array, base, items * access.array.type.size // _STREAMING_STEPS.start
        case [offset]:
            return access.array, offset, 0
    return access


def _streams(access: Access, type: Type, steps: _Steps, block: Block) -> bool:
    """Of lines only: a compiler would not vectorise a loop over scalars that had a prefetch in it."""
    if not type.line or access.array.role not in (Role.INPUT, Role.OUTPUT):
        return False
    step = _bytes_a_step(access, steps)
    if step < _STREAMING_STEPS.stop or type.size < _STREAMING_STEPS.start:
        return step in _STREAMING_STEPS
    # A longer step may skip what lies ahead, unless an iteration reads that much.
    loads = {each for each in walk.expressions(block) if isinstance(each, Load) and each.access.array == access.array}
    return step <= sum(load.type.size for load in loads)


def _bytes_a_step(access: Access, steps: _Steps) -> int:
    array, each = access.array, [_step(offset, steps) for offset in offsets_of(access)]
    sizes = (*(array.kind.leaf.steps[:-1] if array.kind.leaf else ()), array.type.size)
    return 0 if None in each else sum((step or 0) * size for step, size in zip(each, sizes, strict=True))


def _step(expr: Expr, steps: _Steps) -> int | None:
    if isinstance(expr, Variable):
        return steps.get(expr, 0)
    if not isinstance(expr, Apply):
        return None
    known = [step for arg in expr.args if (step := _step(arg, steps)) is not None]
    if len(known) < len(expr.args):
        return None
    if expr.op in ("add", "cast") or not any(known):
        return sum(known)
    if expr.op in ("min", "max") and not all(known):  # a position that is held back at the ends
        return sum(known)
    if expr.op == "sub":
        return known[0] - known[1]
    factor = build.number(expr.args[-1])
    return known[0] * int(factor) if expr.op == "mul" and factor else None
