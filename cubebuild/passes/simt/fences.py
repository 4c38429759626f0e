"""Works out which tensors each barrier must order. A fence on device memory costs time, and the tensor its `restrict`.

A barrier must order a tensor if it may have an access on each side, and one of the two writes. Any two accesses are
taken to be by different units at one place. All that a loop does lies on both sides of each barrier within it.

    y[i] = a
    sync_cube()  # orders y
    b = y[j]
    sync_cube()  # orders nothing but shared memory: y has no access after it, and z none before
    z[i] = b
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import accumulate
from operator import or_

from cubebuild.ir import walk
from cubebuild.ir.nodes import Barrier, Block, If, Range, Statement, While
from cubebuild.ir.variables import Role, Variable

_Accesses = frozenset[tuple[str, bool]]  # a tensor's name, and whether the access may write


def with_fences(block: Block, before: _Accesses = frozenset(), after: _Accesses = frozenset()) -> Block:
    """`before` and `after` are the accesses that may come before and after the whole block."""
    if not any(isinstance(each, Barrier) for each in walk.statements(block)):
        return block
    if walk.has_fence(block):  # which hands on whatever a barrier has ordered, so each goes on ordering all tensors
        return block
    own = [frozenset(_accesses(*walk.statements((each,)))) for each in block]
    earlier = accumulate(own, or_, initial=before)
    later = list(accumulate(reversed(own), or_, initial=after))[-2::-1]
    return tuple(map(_fenced, block, earlier, own, later))


def _fenced(statement: Statement, before: _Accesses, own: _Accesses, after: _Accesses) -> Statement:
    match statement:
        case Barrier():
            conflicts = {a for a, writes in before for b, writes_too in after if a == b and (writes or writes_too)}
            return replace(statement, tensors=tuple(sorted(conflicts)))
        case If():  # the units that meet at a barrier have all taken the same arm
            before = before.union(_accesses(statement))
            then, otherwise = (with_fences(arm, before, after) for arm in walk.blocks(statement))
            return replace(statement, then=then, otherwise=otherwise)
        case While() | Range():
            return replace(statement, body=with_fences(statement.body, before | own, after | own))
    return statement


def _accesses(*statements: Statement) -> Iterator[tuple[str, bool]]:
    for statement in statements:
        written = [place.array for place in walk.writes(statement)]
        for part in walk.subexpressions(*walk.parts(statement)):
            if isinstance(part, Variable) and part.role in (Role.OUTPUT, Role.TENSOR_MAP):
                yield part.name, part in written or part.role is Role.TENSOR_MAP  # `store_tile` writes through a map
