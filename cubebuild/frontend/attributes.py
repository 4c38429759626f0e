"""`value.name`, for objects, views, types and lines."""

import ast
from collections.abc import Callable, Sequence
from typing import TypeGuard

from cubebuild.frontend import expressions, merge_variables, names, records, views
from cubebuild.frontend.lane_names import lanes_named
from cubebuild.frontend.modules import members
from cubebuild.frontend.state import Lowering
from cubebuild.frontend.values import Class, Items, Limit, Object, Record, Routine, Value, View, describe
from cubebuild.frontend.views import LValue
from cubebuild.ir import build, composites
from cubebuild.ir.constants import constant
from cubebuild.ir.nodes import Expr
from cubebuild.ir.types import I32, Element, Type
from cubebuild.support.diagnostics import Span
from cubebuild.support.phrases import did_you_mean
from cubebuild.symbolic.formula import Number

OF_VIEWS = ("shape", "size", "flat")
OF_TYPES: dict[str, Callable[[Type], Value]] = {
    "min": lambda type: _limit(type.element.min, type.element),
    "max": lambda type: _limit(type.element.max, type.element),
    "bits": lambda type: type.element.bits,
    "is_float": lambda type: type.element.is_float,
    "is_signed": lambda type: type.element.is_signed,
    "exponent": lambda type: type.element.exponent,
    "mantissa": lambda type: type.element.mantissa,
    "bias": lambda type: type.element.bias,
    "specials": lambda type: type.element.specials,
    "part": lambda type: Type(type.element.part or type.element),
    "element": lambda type: type.scalar,
    "lanes": lambda type: type.lanes,
}


def locate(cx: Lowering, base: Value | LValue, node: ast.Attribute) -> Value | LValue:
    """As `get`, but a swizzle reads only the lanes of memory that it names, and a single lane is not read yet."""
    span = cx.span(node)
    if holds_fields(base, node.attr):
        return records.field_of(cx, base, node.attr, span)
    if not (isinstance(base, LValue | Expr) and base.type.line and lanes_named(node.attr)):
        return get(cx, views.read(base, span) if isinstance(base, LValue) else base, node.attr, node)
    lanes = swizzled(cx, base, node)
    return lanes[0] if len(lanes) == 1 else joined(lanes, span)


def holds_fields(base: Value | LValue, name: str) -> TypeGuard[Record | LValue | View]:
    """Whether the attribute is a field of a struct. Those of a view itself come first."""
    if isinstance(base, View):
        return base.item.element.is_struct and name not in OF_VIEWS
    return isinstance(base, Record) or (isinstance(base, LValue) and base.type.element.is_struct)


def swizzled(cx: Lowering, line: LValue | Expr, node: ast.Attribute) -> list[LValue | Expr]:
    """Each lane that a swizzle names."""
    lanes, span = lanes_named(node.attr), cx.span(node)
    for letter, lane in zip(node.attr, lanes, strict=True):
        if lane >= line.type.lanes:
            raise cx.error(f"a {line.type} has no lane `{letter}`", node)
    if len(lanes) > 1 and isinstance(line, LValue):
        line = line._replace(view=merge_variables.evaluated_once(cx, line.view))
    elif len(lanes) > 1 and isinstance(line, Expr):
        line = cx.reusable(line, "swizzled")
    return [views.lane_of(line, constant(lane, I32), span) for lane in lanes]


def joined(lanes: Sequence[LValue | Expr], span: Span) -> Expr:
    values = [views.read(lane, span) if isinstance(lane, LValue) else lane for lane in lanes]
    return values[0] if len(values) == 1 else build.line(values)


def get(cx: Lowering, value: Value, name: str, node: ast.AST) -> Value:
    known: list[str] = []
    if isinstance(value, Expr) and value.type.element.is_complex:
        known += ("real", "imag")
        if name in known:
            return composites.part(value, name)
    match value:
        case Type():
            if value.element.is_struct and name in ("min", "max"):
                raise cx.error(f"a struct has no `.{name}`", node)
            if name in OF_TYPES:
                return OF_TYPES[name](value)
            known += OF_TYPES
        case View():
            if name == "shape":
                return Items(tuple(views.length(axis.extent) for axis in value.axes))
            if name == "size":
                return views.length(views.size(value, cx.compilation.index))
            if name == "flat":
                return views.flat(value, cx.compilation.index, cx.span(node))
            known += OF_VIEWS
        case Object(of, fields):
            known += (
                fields.settled if fields.settled is not None else (key for scope, key in cx.live if scope is fields)
            )
            if name in known:
                return names.value_of(cx, fields, name, node)
            return member(cx, of, name, value, known, node)
        case Class():
            return member(cx, value, name, None, known, node)
    help = "a swizzle is up to four letters of `xyzw` or of `rgba`" * (
        isinstance(value, Expr) and bool(value.type.line)
    )
    raise cx.error(f"{describe(value)} has no attribute `{name}`", node, did_you_mean(name, known) or help)


def _limit(value: Number, element: Element) -> Value:
    """For a type without arithmetic, the limit is an untyped number, so that a scale can be computed from it."""
    return value if element.is_storage or element.part else Limit(constant(value, element))


def member(cx: Lowering, of: Class, name: str, receiver: Object | None, fields: list[str], node: ast.AST) -> Value:
    assert of.module.code is not None
    found = members(of.node.body, of.module.code)
    if name not in found:
        raise cx.error(f"`{of.node.name}` has no field or method `{name}`", node, did_you_mean(name, [*fields, *found]))
    value = expressions.definition(cx, found[name], of.module, receiver)
    return value._replace(owner=of.node.name) if isinstance(value, Routine) else value
