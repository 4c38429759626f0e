"""Merge variables, for values that differ by path. They do the work of SSA's phi nodes.

A merge variable has the shape of its value. The parts that vary are mutable locals, and the rest stays static.
Which parts vary is found by fixed-point iteration, starting from none:

    pair = 4, 0
    if x[0] > 0:
        pair = 4, 1
    y[pair[0]] = pair[1]

The first iteration reads `pair` after the join, and records that it needs a merge variable. The second finds that its
part 1 differs. The third emits `pair_1 = 0`, `if x[0] > 0: pair_1 = 1` and `y[4] = pair_1`.
"""

from collections import Counter
from collections.abc import Callable
from typing import cast

from cubebuild.frontend import operands, records, views
from cubebuild.frontend.state import FactsChanged, Key, Lowering, Namespace, Unknown
from cubebuild.frontend.values import (
    AnyValue,
    Items,
    Object,
    Operand,
    Record,
    UntypedChoice,
    Value,
    View,
    describe,
    view_parts,
    with_view_parts,
)
from cubebuild.ir import build
from cubebuild.ir.constants import constant
from cubebuild.ir.nodes import Assign, Call, Expr, Load
from cubebuild.ir.types import F32, I32, Type
from cubebuild.ir.variables import Role, Variable
from cubebuild.ir.walk import subexpressions
from cubebuild.support.diagnostics import Span, error

_FIXED_FOR_A_UNIT = frozenset({Role.CONSTANT, Role.SCALAR, Role.BUILTIN})


def canonical(cx: Lowering, value: Value) -> Value:
    """The value in the form that a merge variable holds."""
    if isinstance(value, View):
        return views.with_one_offset(value, cx.compilation.index)
    if isinstance(value, Items) or (isinstance(value, Object) and not _changes(value)):
        return _with_parts(value, {label: canonical(cx, part) for label, part in _parts(value).items()})
    return value


def _changes(instance: Object) -> bool:
    fields = instance.fields
    structs = {name for name in fields.part_written if isinstance(fields.merged.get(name), Record)}
    return bool(structs or fields.merged.keys() & (fields.rebound | fields.lane_written))


def create(
    cx: Lowering, value: Value, key: Key, name: str, span: Span, *, is_result: bool = False, is_temporary: bool = False
) -> Value:
    if isinstance(value, Operand):
        if is_result and key not in cx.facts.types and not isinstance(value, Expr):
            cx.literal_results.add(key)
        return (cx.temporary if is_temporary else cx.local)(
            name, cx.facts.types.get(key) or operands.typed(value, span).type
        )

    if isinstance(value, Record):
        return records.variable(cx, value.of, name, span)

    def part(label: str, item: Value) -> Value:
        if isinstance(item, Operand) and _is_fixed(item) and (*key, label) not in cx.facts.varying:
            return item
        return create(cx, item, (*key, label), f"{name}_{label}", span, is_result=True, is_temporary=is_temporary)

    if isinstance(value, View):
        value = _among(value, cx.facts.choices.get(key, value.arrays))
    if isinstance(value, Object) and _changes(value):
        return value  # a copy would miss the changes, so every path must give this very object
    return _with_parts(value, {label: part(label, item) for label, item in _parts(value).items()})


def assign(cx: Lowering, merged: Value, value: Value, key: Key, place: str, span: Span) -> None:
    """Assigns the varying parts one by one, so the caller must first copy any value that reads them."""
    if isinstance(merged, Variable) and merged.role is Role.MUTABLE:
        if key in cx.literal_results and isinstance(value, Expr):
            cx.literal_results.remove(key)
            if value.type != merged.type:
                cx.facts.types[key] = value.type
                raise FactsChanged
        elif key in cx.literal_results and isinstance(value, float) and merged.element == I32:
            cx.facts.types[key] = Type(F32)
            raise FactsChanged
        cx.emit(Assign(merged, operands.coerce(value, merged.type, span, place), span=span))
        return
    if isinstance(merged, Operand) and isinstance(value, Operand):
        if repr(merged) != repr(value):
            cx.facts.varying.add(key)
            raise FactsChanged
        return
    if isinstance(merged, Object) and isinstance(value, Object) and (_changes(merged) or _changes(value)):
        if merged.fields is value.fields:
            return
        message = f"{place} cannot stand for different objects on different paths, because their fields change"
        raise error(message, span, "keep one object and update its fields, or set the fields in `__init__` only")
    if _outline(merged) != _outline(value):
        raise error(f"{place} is {describe(merged)} on one path and {describe(value)} on another", span)
    if isinstance(merged, Record):
        records.assign(cx, merged, value, place, span, span)
        return
    if isinstance(merged, View) and isinstance(value, View):
        if not set(value.arrays) <= set(merged.arrays):
            cx.facts.choices[key] = tuple(dict.fromkeys((*merged.arrays, *value.arrays)))
            raise FactsChanged
        value = _among(value, merged.arrays)
    parts = _parts(value)
    for label, part in _parts(merged).items():
        assign(cx, part, parts[label], (*key, label), place, span)


def copy_of(cx: Lowering, value: Value, name: str, span: Span) -> Value:
    """A copy of the value that later writes do not affect."""

    def contents(view: View, label: str) -> View | None:
        return None if records.is_read_only(view) else records.copy_of_array(cx, view, label, span)

    return map_expressions(
        value, lambda expr, label: expr if is_stable(expr) else cx.let(label, expr, span), name, contents
    )


def read_once(cx: Lowering, expr: Expr, name: str) -> Expr:
    """An expression that can be evaluated again without reading memory or calling a function again."""
    return cx.let(name, expr) if any(isinstance(part, Load | Call) for part in subexpressions(expr)) else expr


def evaluated_once(cx: Lowering, place: View) -> View:
    return map_expressions(place, lambda part, _: read_once(cx, part, "at"))


def map_expressions(
    value: AnyValue,
    change: Callable[[Expr, str], Expr],
    name: str = "",
    contents: Callable[[View, str], View | None] = lambda *_: None,
) -> AnyValue:
    """The value with each expression in it changed. `change` is also given a name for that part.

    The arrays of a struct are part of its value, and `contents` may give another for each.
    """
    if isinstance(value, Expr):
        return cast(AnyValue, change(value, name))
    if isinstance(value, Object) and value.fields.is_object:
        return value  # a reference, unlike the copy in a merge variable, which the next assignment overwrites
    parts: dict[str, Value] = {}
    for label, part in _parts(value).items():
        other = contents(part, f"{name}_{label}") if isinstance(value, Record) and isinstance(part, View) else None
        parts[label] = other or map_expressions(part, change, f"{name}_{label}", contents)
    return cast(AnyValue, _with_parts(value, parts))


def is_stable(expr: Expr) -> bool:
    """Whether it is cheap to repeat, and has the same value at every later point."""
    return expr.is_immutable if isinstance(expr, Variable) else _is_fixed(expr) and len(list(subexpressions(expr))) < 8


def _is_fixed(value: Value) -> bool:
    if not isinstance(value, Expr):
        return not isinstance(value, UntypedChoice)
    return all(each.role in _FIXED_FOR_A_UNIT for each in subexpressions(value) if isinstance(each, Variable))


def _among(view: View, arrays: tuple[Variable, ...]) -> View:
    """The same view, with `which` renumbered as an index into a longer list of arrays."""
    if view.arrays == arrays:
        return view
    *others, last = (constant(arrays.index(array), I32) for array in view.arrays)
    which: Expr = last
    for position, other in enumerate(others):
        which = build.choose(build.apply("eq", view.which, position), other, which)
    return view._replace(arrays=arrays, which=which)


def _parts(value: Value) -> dict[str, Value]:
    match value:
        case Items(values):
            return {str(position): item for position, item in enumerate(values)}
        case View():
            return dict(view_parts(value))
        case Record(of, values):
            return {field.name: item for field, item in zip(of.fields, values, strict=True)}
        case UntypedChoice(_, condition, then, otherwise):
            return {"if": condition, "then": then, "else": otherwise}
        case Object(_, fields):
            return {name: item for name, item in (fields.settled or {}).items() if not isinstance(item, Unknown)}
    return {}


def _with_parts(value: Value, parts: dict[str, Value]) -> Value:
    match value:
        case Items():
            return Items(tuple(parts.values()))
        case View():
            return with_view_parts(value, [part for part in parts.values() if isinstance(part, Expr)])
        case Record(of):
            return Record(of, tuple(parts.values()))
        case UntypedChoice():
            return UntypedChoice._make((value.op, *parts.values()))
        case Object(of, fields):
            copy = Namespace(fields.key, Counter())
            copy.settled = dict(parts)
            return Object(of, copy)
    return value


def _outline(value: Value) -> object:
    match value:
        case Items(values):
            return "tuple", len(values)
        case Object(of):
            return of, sorted(_parts(value))
        case Record(struct):
            return struct
        case View():
            depths = [each.depth for each in value.fixed], [axis.depth for axis in value.axes]
            return value.item, value.contiguous or len(value.axes) == 1, list(_parts(value)), depths
    return value
