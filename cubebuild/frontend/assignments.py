"""Assignment to names, tuples, fields, elements and lanes."""

import ast

from cubebuild.frontend import attributes, expressions, merge_variables, names, operands, overloads, records, views
from cubebuild.frontend.lane_names import lanes_named
from cubebuild.frontend.state import Lowering, Unknown
from cubebuild.frontend.values import Items, Object, Record, Value, View, describe
from cubebuild.frontend.views import LValue
from cubebuild.ir import build
from cubebuild.ir.nodes import Apply, Assign, Expr
from cubebuild.ir.types import Type
from cubebuild.ir.variables import Role, Variable


def lower(cx: Lowering, node: ast.Assign | ast.AugAssign | ast.AnnAssign) -> None:
    if isinstance(node, ast.AugAssign):
        _augment(cx, node)
        return
    if node.value is None:
        raise cx.error("a variable needs a value", node, "write `name = T(0)`")
    targets = node.targets if isinstance(node, ast.Assign) else [node.target]
    value = _evaluate_for(cx, targets[0], node.value)
    if isinstance(node, ast.AnnAssign):
        type = expressions.evaluate(cx, node.annotation)
        if not isinstance(type, Type):
            raise cx.error(f"expected a type, found {describe(type)}", node.annotation)
        value = records.fitted(value, type, (), f"`{ast.unparse(node.target)}`", cx.span(node.value))
    if len(targets) > 1:
        value = merge_variables.copy_of(cx, value, "assigned", cx.span(node))
    for target in targets:
        assign(cx, target, value, node.value)


def assign(cx: Lowering, target: ast.expr, value: Value, source: ast.expr) -> None:
    match target:
        case ast.Name(name):
            names.bind(cx, cx.frame.scope, name, value, cx.span(source))
            if not isinstance(bound := cx.live.get((cx.frame.scope, name)), Unknown):
                cx.sighted(target, bound)
        case ast.Tuple(parts) | ast.List(parts):
            _unpack(cx, parts, value, source)
        case ast.Attribute(owner):
            mark = len(cx.out)
            base = expressions.locate(cx, owner)
            _set_attribute(cx, base, names.as_of(cx, value, mark), target, source)
        case ast.Subscript():
            mark = len(cx.out)
            base = expressions.locate(cx, target.value)
            if isinstance(base, Object):
                key = _key(cx, target)
                overloads.call(cx, base, "__setitem__", [key, names.as_of(cx, value, mark)], target)
                return
            place = _destination(cx, base, target)
            _write(cx, place, names.as_of(cx, value, mark), target, source)
        case _:
            raise cx.error("cannot assign to this", target)


def _evaluate_for(cx: Lowering, target: ast.expr, node: ast.expr) -> Value:
    if isinstance(target, ast.Tuple) and isinstance(node, ast.Tuple):
        return Items(tuple(expressions.evaluate_all(cx, node.elts, [_name_of(cx, part) for part in target.elts])))
    return expressions.evaluate(cx, node, _name_of(cx, target))


def _name_of(cx: Lowering, target: ast.expr) -> str:
    """The name for an array or an object that is assigned here. If it is returned, that is its receiver's name."""
    match target:
        case ast.Name(name):
            match cx.frame.function:
                case ast.FunctionDef(body=[*_, ast.Return(ast.Name(returned))]) if returned == name:
                    return cx.frame.result_name or name
            return cx.frame.scope.variable_name(name)
        case ast.Attribute(ast.Name(owner), field):
            instance = cx.live.get((cx.frame.scope, owner))
            return instance.fields.prefix + field if isinstance(instance, Object) else field
    return ""


def _unpack(cx: Lowering, targets: list[ast.expr], value: Value, source: ast.expr) -> None:
    if isinstance(value, Expr) and value.type.line:
        line = cx.reusable(value, "unpacked")
        value = Items(tuple(build.lane(line, lane) for lane in range(value.type.line)))
    if not isinstance(value, Items) or len(value.values) != len(targets):
        raise cx.error(f"cannot unpack {describe(value)} into {len(targets)} names", source)
    sources = source.elts if isinstance(source, ast.Tuple) and len(source.elts) == len(targets) else None
    mark = len(cx.out)
    for position, (target, item) in enumerate(zip(targets, value.values, strict=True)):
        assign(cx, target, names.as_of(cx, item, mark), sources[position] if sources else source)


def _set_attribute(cx: Lowering, base: Value | LValue, value: Value, target: ast.Attribute, source: ast.expr) -> None:
    span, letters = cx.span(target), target.attr
    if attributes.holds_fields(base, letters):
        _set_member(cx, base, value, target, source)
        return
    if not (isinstance(base, LValue | Expr) and base.type.line and lanes_named(letters)):
        _set_field(cx, views.read(base, span) if isinstance(base, LValue) else base, letters, value, target)
        return
    if len(set(letters)) < len(letters):
        raise cx.error(f"`.{letters}` names a lane twice, so it cannot be assigned", target)
    places = [_checked(cx, each, target) for each in attributes.swizzled(cx, base, target)]
    if len(places) == 1:
        _write(cx, places[0], value, target, source)
        return
    line = operands.coerce(value, Type(base.type.element, len(places)), cx.span(source), f"`.{letters}`")
    line = line if merge_variables.is_stable(line) else cx.let(letters, line, span)  # it may read those lanes
    for lane, place in enumerate(places):
        _write(cx, place, build.lane(line, lane), target, source)


def _set_member(
    cx: Lowering, base: Record | LValue | View, value: Value, target: ast.Attribute, source: ast.expr
) -> None:
    if isinstance(base, View) and base.axes:
        raise cx.error("cannot assign to a field of many structs at once", target, "give an index for every axis")
    place = records.field_of(cx, base, target.attr, cx.span(target))
    if not records.is_assignable(place):
        raise cx.error("cannot assign to a field of this struct", target, "copy the struct to a variable first")
    records.assign(cx, place, value, f"the field `{target.attr}`", cx.span(target), cx.span(source))


def _set_field(cx: Lowering, owner: Value, field: str, value: Value, node: ast.Attribute) -> None:
    if not isinstance(owner, Object):
        raise cx.error(f"cannot set an attribute of {describe(owner)}", node)
    if owner.fields.settled is not None:
        attributes.get(cx, owner, field, node)
        if field not in owner.fields.merged:
            raise cx.error(f"the field `{field}` cannot be set here", node, "give every field a value in `__init__`")
    names.bind(cx, owner.fields, field, value, cx.span(node), keep_name=False)


def _key(cx: Lowering, target: ast.Subscript) -> Value:
    return overloads.key_of(cx, expressions.evaluate_all(cx, expressions.indices(target)), target)


def _destination(cx: Lowering, base: Value | LValue, target: ast.Subscript) -> LValue | Apply:
    return _checked(cx, expressions.subscript(cx, base, target), target)


def _checked(cx: Lowering, found: Value | LValue, target: ast.expr) -> LValue | Apply:
    """A place in memory, or a lane of a variable."""
    if isinstance(found, LValue):
        return found
    if isinstance(found, Apply) and found.op == "lane":
        line = found.args[0]
        if isinstance(line, Variable) and line.role is Role.MUTABLE:
            return found
    if isinstance(found, View):
        raise cx.error(f"cannot assign to {describe(found)} at once", target, "give an index for every axis")
    raise cx.error(
        "cannot assign to this", target, "only elements of tensors and arrays, and lanes of variables, change"
    )


def _write(cx: Lowering, place: LValue | Apply, value: Value, target: ast.expr, source: ast.expr) -> None:
    if isinstance(place, LValue) and place.type.element.is_struct:
        records.assign(cx, place, value, f"`{place.view.arrays[0].label}[...]`", cx.span(target), cx.span(source))
        return
    if isinstance(place, LValue):
        views.write(cx, place, value, cx.span(target), cx.span(source))
        return
    line, lane = place.args
    assert isinstance(line, Variable)
    stored = operands.coerce(value, place.type, cx.span(source), f"a lane of `{line.name}`")
    cx.emit(Assign(line, stored, lane, cx.span(target)))


def _augment(cx: Lowering, node: ast.AugAssign) -> None:
    target = node.target
    if isinstance(target, ast.Attribute):
        _augment_attribute(cx, target, node)
        return
    if not isinstance(target, ast.Subscript):
        old, change = expressions.evaluate_all(cx, [target, node.value])
        if not overloads.in_place(cx, node.op, old, change, node):
            assign(cx, target, overloads.binary(cx, node.op, old, change, node), node.value)
        return
    base = expressions.locate(cx, target.value)
    if isinstance(base, Object):
        _augment_item(cx, base, target, node)
        return
    place = _destination(cx, base, target)
    if isinstance(place, LValue):
        place = place._replace(view=merge_variables.evaluated_once(cx, place.view))
    mark = len(cx.out)
    change = expressions.evaluate(cx, node.value)
    old = names.as_of(cx, records.value_at(cx, place, cx.span(target)), mark)
    combined = overloads.binary(cx, node.op, old, change, node)
    if isinstance(place, LValue):
        place = place._replace(view=names.as_of(cx, place.view, mark))
    _write(cx, place, combined, target, node.value)


def _augment_attribute(cx: Lowering, target: ast.Attribute, node: ast.AugAssign) -> None:
    base = expressions.locate(cx, target.value)
    if isinstance(base, LValue):
        base = base._replace(view=merge_variables.evaluated_once(cx, base.view))
    found = attributes.locate(cx, base, target)
    mark = len(cx.out)
    change = expressions.evaluate(cx, node.value)
    old = names.as_of(cx, records.value_at(cx, found, cx.span(target)), mark)
    if overloads.in_place(cx, node.op, old, change, node):
        return
    combined = overloads.binary(cx, node.op, old, change, node)
    if isinstance(base, LValue):
        base = base._replace(view=names.as_of(cx, base.view, mark))
    _set_attribute(cx, base, combined, target, node.value)


def _augment_item(cx: Lowering, owner: Object, target: ast.Subscript, node: ast.AugAssign) -> None:
    key = merge_variables.copy_of(cx, _key(cx, target), "key", cx.span(target))
    item = overloads.call(cx, owner, "__getitem__", [key], target.slice)
    mark = len(cx.out)
    change = expressions.evaluate(cx, node.value)
    item = names.as_of(cx, item, mark)
    if not overloads.in_place(cx, node.op, item, change, node):
        item = overloads.binary(cx, node.op, item, change, node)
    overloads.call(cx, owner, "__setitem__", [key, item], target)
