"""Assignment to part of a tensor, which gives its name a new value and changes no other name's."""

import ast
from collections.abc import Callable, Iterable

from cubebuild.ir.program import Parameter
from cubebuild.ir.types import Element, Field, Leaf
from cubebuild.spec.compute import records
from cubebuild.spec.compute.builder import Builder
from cubebuild.spec.compute.computation import Assigned, Indexed, Slice, Term
from cubebuild.spec.compute.meanings import Evaluated
from cubebuild.spec.compute.terms import TermReader
from cubebuild.support.diagnostics import SpecError


def owner_of(target: ast.expr) -> ast.expr:
    """The `y` of `y[0].position[1:]`."""
    while isinstance(target, ast.Subscript | ast.Attribute):
        target = target.value
    return target


def assigned(reader: TermReader, whole: Term, target: ast.expr, value: Evaluated) -> Term:
    """What `whole`, the value of the target's owner, becomes."""
    b, levels = Builder(reader, target), list[records.Subscripts]()
    for step in _steps_to(target):
        if isinstance(step, ast.Attribute):
            raise _no_struct(reader, step)
        levels.append(reader.subscripts(step.slice))
    return _with_part(b, whole, levels, value)


def assigned_leaves(
    reader: TermReader, struct: Element, whole: Callable[[Leaf], Term], target: ast.expr, value: Evaluated
) -> dict[str, Term]:
    """The new value of each leaf that the target names, or has a part of. `whole` gives one as it is so far."""
    b, element, path = Builder(reader, target), struct, list[Field]()
    levels = list[tuple[records.Subscripts, int]]()  # each with the number of fields before it
    for step in _steps_to(target):
        if isinstance(step, ast.Subscript):
            levels.append((reader.shared_subscripts(step.slice), len(path)))
        elif element.is_struct:
            path.append(records.field_named(Builder(reader, step), element, step.attr))
            element = path[-1].type.element
        else:
            raise _no_struct(reader, step)
    source, leaves = records.as_record(b, element, value) if element.is_struct else None, {}
    for leaf in (leaf for leaf in struct.leaves if leaf.path[: len(path)] == tuple(path)):
        new = records.leaf_of(b, source, Leaf(element, leaf.path[len(path) :]).name) if source else b.term(value)
        if levels:
            own: list[records.Subscripts] = []
            part = before = b.term(whole(leaf))
            for subscripts, depth in levels:
                inner = len(records.own_axes(Leaf(struct, leaf.path[depth:]))) if leaf.path[depth:] else 0
                b.type(Indexed(b.index(part, [..., *[b.term(0)] * inner]), subscripts, b.span))  # refuses too many
                own.append(records.before_axes(subscripts, inner))
                part = b.index(part, own[-1])
            new = _with_part(b, before, own, new)
        leaves[leaf.name] = new
    return leaves


def _steps_to(target: ast.expr) -> list[ast.Subscript | ast.Attribute]:
    return [*_steps_to(target.value), target] if isinstance(target, ast.Subscript | ast.Attribute) else []


def _no_struct(reader: TermReader, step: ast.Attribute) -> SpecError:
    message = f"`compute` assigns to a name or a part of one, and `{ast.unparse(step.value)}` has no fields"
    return reader.error(message, step)


def _with_part(b: Builder, whole: Term, levels: Iterable[records.Subscripts], value: Evaluated) -> Term:
    parts: list[Indexed] = []
    for subscripts in levels:
        parts.append(Indexed(b.term(parts[-1] if parts else whole), subscripts, b.span))
    result = b.fit_for(whole, value)
    for part in reversed(parts):
        if (mask := _mask_of(b, part)) is not None and not b.rank(result):
            # The mask must have the shape of the first axes, so it may not stretch the tensor.
            mask = b.index(mask, [..., *[None] * (b.rank(part.operand) - b.rank(mask))])
            result = b.apply("where", b.structure("broadcast_to", mask, *b.shape(part.operand)), result, part.operand)
        else:
            result = b.term(Assigned(part, result, b.span))
    return result


def as_declared(reader: TermReader, output: Parameter, value: Evaluated, target: ast.expr) -> Term:
    """An output so far, in its own shape and kind of type. One that has no value yet holds zeros."""
    b, element = Builder(reader, target), output.type.element
    shape: list[Evaluated] = []
    with reader.in_scope(dict(reader.declared)):
        for dimension in output.shape:
            tree = ast.parse(dimension.text, mode="eval").body
            for node in ast.walk(tree):
                ast.copy_location(node, target)
            shape.append(reader.value(tree))
    if element.is_pair and element.part:
        element, shape = element.part, [*shape, 2]
    value = b.term((0.0 if element.is_float else 0) if value is None else value)
    if not (element.is_float and b.type(value).element.is_float):
        value = b.cast(element, value)
    return b.structure("broadcast_to", value, *shape)


def _mask_of(b: Builder, part: Indexed) -> Term | None:
    match part.subscripts:
        case [tuple() as index] if not isinstance(index, Slice) and b.type(index).element.is_bool:
            b.type(part)  # which refuses a mask with too many axes
            return index
    return None
