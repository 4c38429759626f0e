"""Structs in `compute`. They are taken apart as they are read, so that no step has a struct's type."""

import ast
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import reduce
from types import EllipsisType
from typing import TYPE_CHECKING

from cubebuild.ir.program import Parameter
from cubebuild.ir.types import Element, Field, Leaf
from cubebuild.spec.compute.builder import WHOLE, Builder
from cubebuild.spec.compute.computation import Constant, Given, Indexed, Local, Slice, Term
from cubebuild.spec.compute.meanings import Evaluated, Record, described
from cubebuild.support.diagnostics import NOWHERE, Span
from cubebuild.support.phrases import suggestion

if TYPE_CHECKING:
    from cubebuild.spec.compute.terms import TermReader

Subscripts = tuple[Term | Slice | EllipsisType | None, ...]


def as_given(fields: Iterable[Parameter]) -> dict[str, Evaluated]:
    """What the name of each argument stands for."""
    found: dict[str, Evaluated] = {}
    for each in fields:
        if each.leaf is None:
            found[each.name] = Given(each.name, NOWHERE)
        elif each.owner not in found:
            leaves = {leaf.name: Given(f"{each.owner}.{leaf.name}", NOWHERE) for leaf in each.leaf.struct.leaves}
            found[each.owner] = Record(each.leaf.struct, leaves)
    return found


def read_at(record: Record, span: Span) -> Record:
    leaves = {
        k: each._replace(span=span) if isinstance(each, Given | Local) else each for k, each in record.leaves.items()
    }
    return replace(record, leaves=leaves)


def has_field(meaning: Evaluated, name: str) -> bool:
    return isinstance(meaning, Record) and any(field.name == name for field in meaning.struct.fields)


def field_named(b: Builder, struct: Element, name: str) -> Field:
    fields = {field.name: field for field in struct.fields}
    if name not in fields:
        raise b.error(f"`{struct}` has no field `{name}`", suggestion(name, fields, "fields"))
    return fields[name]


def leaf_of(b: Builder, record: Record, name: str) -> Term:
    if name not in record.leaves:
        raise b.error(f"the field `{name}` is read before it is assigned", "declare its tensor `inout` to read it")
    return record.leaves[name]


def field(b: Builder, record: Record, name: str) -> Evaluated:
    taken = field_named(b, record.struct, name)
    if not (inner := taken.type.element).is_struct:
        term = leaf_of(b, record, name)
        return term.value if isinstance(term, Constant) else term
    leaves = {k.removeprefix(f"{name}."): each for k, each in record.leaves.items() if k.startswith(f"{name}.")}
    return Record(inner, leaves, record.is_aligned)


def constructed(b: Builder, struct: Element, values: Mapping[str, Evaluated]) -> Record:
    """It casts, as any other type does."""
    leaves: dict[str, Term] = {}
    for each in struct.fields:
        if (element := each.type.element).is_struct:
            inner = as_record(b, element, values[each.name])
            leaves |= {f"{each.name}.{leaf.name}": leaf_of(b, inner, leaf.name) for leaf in element.leaves}
        else:
            leaves[each.name] = b.cast(element, values[each.name])
    return Record(struct, leaves, is_aligned=False)


def as_record(b: Builder, struct: Element, meaning: Evaluated) -> Record:
    """A number that is written out stands for every field."""
    if isinstance(meaning, int | float):
        return Record(struct, {leaf.name: b.term(meaning) for leaf in struct.leaves}, is_aligned=False)
    if not (isinstance(meaning, Record) and meaning.struct == struct):
        b.reader.stop_echo(meaning)
        what = "a tensor of numbers" if isinstance(meaning, tuple) else described(meaning)
        raise b.error(f"expected a `{struct}`, not {what}", f"make one with `{struct}({struct.fields[0].name}=...)`")
    return meaning


def outline(b: Builder, record: Record) -> Term:
    """A tensor of the record's own shape."""
    leaves = record.struct.leaves[:1] if record.is_aligned else record.struct.leaves
    shapes = ((b.shape(leaf_of(b, record, leaf.name)), len(own_axes(leaf))) for leaf in leaves)
    outlines = (b.structure("broadcast_to", False, *shape[: max(len(shape) - own, 0)]) for shape, own in shapes)
    return reduce(lambda a, each: b.apply("bit_or", a, each), outlines)


def indexed(b: Builder, record: Record, subscripts: Subscripts) -> Record:
    b.type(Indexed(outline(b, record), subscripts, b.span))  # which refuses more indices than there are axes
    return _moved(b, record, lambda term, own: b.index(term, before_axes(subscripts, len(own))))


def reshaped(b: Builder, record: Record, extents: Sequence[Evaluated]) -> Record:
    return _moved(b, record, lambda term, own: b.structure("reshape", term, *extents, *own))


def chosen(b: Builder, condition: Evaluated, then: Evaluated, otherwise: Evaluated) -> Record:
    struct = next(each.struct for each in (then, otherwise) if isinstance(each, Record))
    sides, test, leaves = [as_record(b, struct, each) for each in (then, otherwise)], b.term(condition), {}
    for leaf in struct.leaves:
        spread = b.index(test, [..., *[None] * len(own_axes(leaf))])
        leaves[leaf.name] = b.apply("where", spread, *(leaf_of(b, side, leaf.name) for side in sides))
    return Record(struct, leaves, is_aligned=False)


def own_axes(leaf: Leaf) -> tuple[int, ...]:
    return (*leaf.shape, 2) if leaf.element.is_pair else leaf.shape


def before_axes(subscripts: Subscripts, count: int) -> Subscripts:
    """So that `...` leaves the last axes alone."""
    return (*subscripts, *[WHOLE] * count) if any(each is ... for each in subscripts) else subscripts


def part_for(reader: "TermReader", meaning: Evaluated, leaf: Leaf | None, node: ast.expr) -> Term:
    """What a test's expression gives for one leaf. Unless it is a struct, it serves every leaf as it is."""
    if not (leaf and isinstance(meaning, Record)):
        return reader.as_term(meaning, node)
    b, holders = Builder(reader, node), [leaf.struct, *(each.type.element for each in leaf.path)]
    depth = holders.index(meaning.struct) if meaning.struct in holders else 0
    return leaf_of(b, as_record(b, holders[depth], meaning), Leaf(holders[depth], leaf.path[depth:]).name)


def _moved(b: Builder, record: Record, move: Callable[[Term, tuple[int, ...]], Term]) -> Record:
    shape, leaves = None if record.is_aligned else b.shape(outline(b, record)), {}
    for leaf in record.struct.leaves:
        term, own = leaf_of(b, record, leaf.name), own_axes(leaf)
        leaves[leaf.name] = move(term if shape is None else b.structure("broadcast_to", term, *shape, *own), own)
    return Record(record.struct, leaves)


def aligned(b: Builder, record: Record) -> Record:
    return _moved(b, record, lambda term, _: term)
