"""Optimises a body a second time, for the sizes that its strategy's `when` asks for.

`require` is a fact, but `when` is only a preference: a strategy that is chosen by name runs at any size. So the kernel
tests it once, and keeps the general version for the other sizes.

    if n % 256 == 0:    # when
        ...             # with no test at a tile's edge
    else:
        ...

A body that would lose under a quarter of its tests, or need more shared memory, keeps its one version.
"""

from collections.abc import Callable

from cubebuild.ir import build, walk
from cubebuild.ir.nodes import Apply, Block, Comment, Expr, If, While
from cubebuild.ir.program import Requirement
from cubebuild.ir.rewrite import fresh_locals, substitute
from cubebuild.ir.variables import Role
from cubebuild.passes.analysis.preconditions import as_truth, on_device
from cubebuild.passes.state import State
from cubebuild.symbolic.formula import Formula

_EXACT = {"eq", "ne", "lt", "le", "gt", "ge", "min", "max", "cast", "and", "or", "not"}  # these cannot overflow
_WORTHWHILE = 0.75  # of the general version's tests, at most, for the source to be twice as long


def with_fast_version(state: State, optimise: Callable[[State], State]) -> State:
    program, original = state.program, state.unoptimised
    signature, parts = program.signature, (part for each in program.preference.when for part in each.conjuncts)
    tests = {part: test for part in parts if (test := _test_of(part, state))}
    if original is None or not any(walk.is_op(each, "mod") for each in walk.subexpressions(*tests.values())):
        return state
    stricter = signature._replace(requirements=(*signature.requirements, *map(Requirement, tests)))
    copy = original._replace(body=substitute(original.body, fresh_locals(original.body, state.ids)))
    tensors = tuple(each.variable for each in signature.buffers)
    fresh = State(
        program._replace(signature=stricter), copy, tensors, state.geometry, state.ids, None, state.safe_reads
    )
    fast = optimise(fresh._replace(hoists_checks=state.hoists_checks)).body
    needs_more_memory = set(walk.variables(fast, Role.SHARED)) - set(walk.variables(state.body, Role.SHARED))
    if needs_more_memory or _weighed_tests(fast) >= _WORTHWHILE * _weighed_tests(state.body):
        return state
    note = Comment("These sizes, for which this strategy is meant, need fewer tests.")
    return state.with_body((note, If(build.all_of(map(_truncating, tests.values())), fast, state.body)))


def _test_of(condition: Formula, state: State) -> Expr | None:
    """If the device is sure to agree with the host: it compares sizes, and their remainders by constants."""
    number = on_device(condition, state.program.signature)
    if number is None or not condition.names <= set(state.program.signature.sizes):
        return None
    for each in walk.subexpressions(number):
        if isinstance(each, Apply) and each.op not in _EXACT and not _is_a_remainder(each):
            return None
    return as_truth(number)


def _is_a_remainder(expr: Apply) -> bool:
    is_natural = not isinstance(expr.args[0], Apply) and (build.number(expr.args[0]) or 0) >= 0
    return expr.op == "mod" and is_natural and (build.number(expr.args[1]) or 0) > 0


def _truncating(test: Expr) -> Expr:
    """No size is negative, so a remainder needs no sign correction."""
    if not isinstance(test, Apply):
        return test
    return Apply("trunc_rem" if test.op == "mod" else test.op, tuple(map(_truncating, test.args)), test.type)


def _weighed_tests(block: Block) -> int:
    """The comparisons in branches and choices. One in a loop counts eight times."""
    count = 0
    for statement in block:
        inner = sum(map(_weighed_tests, walk.blocks(statement)))
        if isinstance(statement, While):
            count += 8 * inner
        else:
            parts = walk.subexpressions(*walk.parts(statement))
            count += inner + sum(walk.is_op(each, "eq", "ne", "lt", "le", "gt", "ge") for each in parts)
    return count
