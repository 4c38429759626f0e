"""Finds the stores to neighbouring fields of one struct that `subword` can make into one store of their word."""

from functools import cache

from cubebuild.ir import build, walk
from cubebuild.ir.nodes import Access, Block, Comment, Declare, Expr, Load, Statement, Store
from cubebuild.ir.types import Element, Type
from cubebuild.passes.legalise.storage import IN_WORDS, WORD
from cubebuild.passes.lower.bounds import offset_of, offsets_of


def stores_to_a_word(block: Block, start: int) -> Block:
    """From a store at `start` to the last that follows it into the same word, with the declarations between.

    None of them reads a byte that an earlier one writes, so all the writing can wait until the end.
    """
    first, written, end = block[start], set[int](), start
    if not (isinstance(first, Store) and (own := bytes_of(first.access, first.value.type))):
        return ()
    for position, statement in enumerate(block[start:], start):
        if _may_read(statement, first.access, written):
            break
        if isinstance(statement, Store) and statement.access.array.kind == first.access.array.kind:
            its = bytes_of(statement.access, statement.value.type)
            is_the_same_struct = offsets_of(statement.access)[:-1] == offsets_of(first.access)[:-1]
            if not (its and is_the_same_struct and its.start // WORD == own.start // WORD and written.isdisjoint(its)):
                break
            written.update(its)
            end = position + 1
        elif not isinstance(statement, Declare | Comment):
            break
    return block[start:end]


def bytes_of(access: Access, type: Type) -> range:
    """Of a scalar at a known place in a member of words, counted from the first. Anything else has none."""
    kind, at = access.array.kind, build.number(offset_of(access))
    if kind.use != IN_WORDS or kind.leaf is None or type.line or at is None:
        return range(0)
    return range(int(at) * type.size, (int(at) + 1) * type.size)


@cache
def padding_of(struct: Element) -> frozenset[int]:
    """The bytes that no field holds."""
    unused = set(range(struct.size))
    for field in struct.fields:
        inner = field.type.element
        gaps = padding_of(inner) if inner.is_struct else frozenset()
        unused -= {field.offset + byte for byte in range(field.size) if byte % inner.size not in gaps}
    return frozenset(unused)


def _may_read(statement: Statement, member: Access, written: set[int]) -> bool:
    def overlaps(expr: Expr) -> bool:
        if not (isinstance(expr, Load) and expr.access.array.kind == member.array.kind):
            return False
        read = bytes_of(expr.access, expr.type)
        return not (read and written.isdisjoint(read))

    return bool(written) and any(map(overlaps, walk.subexpressions(*walk.parts(statement))))
