"""Struct values. As in C they are copied, never shared, and here a copy is one assignment for each field.

A `Record` is as lazy as an expression: it holds loads, and views of its array fields, which a later write may change.
So whatever keeps one calls `merge_variables.copy_of`. A variable of a struct's type is a record of locals and arrays.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TypeGuard

from cubebuild.frontend import fields, merge_variables, operands, views
from cubebuild.frontend.builtins import arrays
from cubebuild.frontend.state import Lowering
from cubebuild.frontend.values import Items, Record, Value, View, describe
from cubebuild.frontend.views import LValue
from cubebuild.ir import build, walk
from cubebuild.ir.constants import constant
from cubebuild.ir.nodes import Assign, Expr, Range
from cubebuild.ir.types import Element, Field, Type
from cubebuild.ir.variables import Role, Variable
from cubebuild.support.diagnostics import Span, error
from cubebuild.support.phrases import counted, did_you_mean, listed

_WORD = 4  # bytes

Place = LValue | View | Record | Variable  # an item, an array, a variable of a struct's type, or any other local


def construct(
    cx: Lowering, struct: Element, args: Sequence[Value], keywords: Mapping[str, Value], span: Span
) -> Record:
    """`Particle(...)`, with every field by position or by name, or with none for zeros."""
    names = [field.name for field in struct.fields]
    if not args and not keywords:
        args = [_zero(cx, field.type, span) for field in struct.fields]
    if len(args) > len(names):
        raise error(f"`{struct}` has {counted(len(names), 'field')}, but is given {len(args)} values", span)
    given = dict(zip(names, args, strict=False))
    for name, value in keywords.items():
        field_named(struct, name, span)
        if name in given:
            raise error(f"`{struct}` is given `{name}` twice", span)
        given[name] = value
    if missing := [name for name in names if name not in given]:
        raise error(f"`{struct}` needs a value for {listed(missing)}", span, f"`{struct}()` is all zeros")
    return Record(struct, tuple(_for_field(cx, field, given[field.name], span) for field in struct.fields))


def field_named(struct: Element, name: str, span: Span) -> Field:
    for field in struct.fields:
        if field.name == name:
            return field
    names = [field.name for field in struct.fields]
    help = did_you_mean(name, names) or f"it has {listed(names)}"
    raise error(f"`{struct}` has no field `{name}`", span, help)


def field_of(cx: Lowering, base: Record | LValue | View, name: str, span: Span) -> Value | LValue:
    """Of a struct in memory, a field that is not read yet. Of a view of structs, a view of that field of each."""
    if isinstance(base, Record):
        return base.values[base.of.fields.index(field_named(base.of, name, span))]
    view = base.view if isinstance(base, LValue) else base
    found = fields.selected(view, field_named(view.item.element, name, span), cx.compilation.index)
    return found if found.axes else LValue(found, found.item)


def value_at(cx: Lowering, place: Value | LValue, span: Span) -> Value:
    """What a place holds. Any other value is itself."""
    if not isinstance(place, LValue):
        return place
    if not (struct := place.type.element).is_struct:
        return views.read(place, span)
    place = place._replace(view=_named_indices(cx, place.view))
    return Record(struct, tuple(value_at(cx, field_of(cx, place, each.name, span), span) for each in struct.fields))


def variable(cx: Lowering, struct: Element, name: str, span: Span) -> Record:
    def part(field: Field) -> Value:
        label = f"{name}_{field.name}"
        if field.shape:
            return arrays.private(cx, field.type, field.shape, None, label, span)
        inner = field.type.element
        return variable(cx, inner, label, span) if inner.is_struct else cx.local(label, field.type)

    return Record(struct, tuple(map(part, struct.fields)))


def copy_of_array(cx: Lowering, view: View, name: str, span: Span) -> View:
    copy = arrays.private(cx, view.item, [build.number(axis.extent) for axis in view.axes], None, name, span)
    _store(cx, copy, view, span)
    return copy


def is_read_only(view: View) -> bool:
    return all(array.role in (Role.INPUT, Role.TABLE) or array.kind.use == "argument" for array in view.arrays)


def is_assignable(value: Value | LValue) -> TypeGuard[Place]:
    """Whether a field lies in memory, or is a variable's own."""
    if isinstance(value, Record):
        return all(map(is_assignable, value.values))
    return isinstance(value, LValue | View) or (isinstance(value, Variable) and value.role is Role.MUTABLE)


def assign(cx: Lowering, place: Place, value: Value, what: str, span: Span, value_span: Span) -> None:
    """All of the value is read before any of the place is written, since it may be made of the place's own fields."""
    value = fitted(value, _type_of(place), _shape_of(place, span), what, value_span)
    if isinstance(place, View):
        place = _named_indices(cx, place)
    elif isinstance(place, LValue) and place.type.element.is_struct:
        place = place._replace(view=_named_indices(cx, place.view))
    pairs, written = list(_pairs(cx, place, value, span)), set[Variable]()
    for position, (target, source) in enumerate(pairs):
        own = _written_by(target)
        is_loop = isinstance(target, View)
        if not (written | own if is_loop else written).isdisjoint(_read_by(source)):
            name = "copied" if isinstance(target, LValue | View) else f"new_{target.name}"
            if isinstance(source, View):
                pairs[position] = target, copy_of_array(cx, source, name, span)
            else:
                pairs[position] = target, merge_variables.copy_of(cx, source, name, span)
        written |= own
    for target, source in pairs:
        _store(cx, target, source, span)


def _named_indices(cx: Lowering, view: View) -> View:
    """For a view from which several accesses are made."""
    fixed = (replace(each, index=cx.reusable(each.index, f"{view.arrays[0].name}_at")) for each in view.fixed)
    return merge_variables.evaluated_once(cx, view._replace(fixed=tuple(fixed)))


def _zero(cx: Lowering, type: Type, span: Span) -> Value:
    element = type.element
    if element.is_struct:
        return construct(cx, element, (), {}, span)
    if (element.part or element).is_float and not (element.part or element).has_zero:
        raise error(f"{element} has no zero, so a struct that holds one needs a value for every field", span)
    return False if element.is_bool else 0


def _for_field(cx: Lowering, field: Field, value: Value, span: Span) -> Value:
    value = fitted(value, field.type, field.shape, f"the field `{field.name}`", span)
    if not field.shape or isinstance(value, View):
        return value
    array = arrays.private(cx, field.type, field.shape, None, field.name, span)
    _store(cx, array, value, span)
    return array


def fitted(value: Value, type: Type, shape: tuple[int, ...], what: str, span: Span) -> Value:
    """An array takes a view of its own shape, a tuple with an entry for each index, or one value for all of them."""
    if shape and isinstance(value, View):
        if value.item != type or _shape_of(value, span) != shape:
            shown = f"{value.item}{list(_shape_of(value, span))}"
            raise error(f"{what} has type {type}{list(shape)}, but this is {shown}", span)
        return value
    if shape and isinstance(value, Items):
        if len(value.values) != shape[0]:
            raise error(f"{what} has {counted(shape[0], 'item')} here, but this is {describe(value)}", span)
        return Items(tuple(fitted(each, type, shape[1:], what, span) for each in value.values))
    if type.element.is_struct:
        if not (isinstance(value, Record) and value.of is type.element):
            raise error(f"{what} is a `{type}`, but this is {describe(value)}", span, f"make one with `{type}(...)`")
        return value
    return operands.coerce(value, type, span, what)


def _type_of(place: Place) -> Type:
    return place.item if isinstance(place, View) else Type(place.of) if isinstance(place, Record) else place.type


def _shape_of(place: Place, span: Span) -> tuple[int, ...]:
    lengths = [build.number(axis.extent) for axis in place.axes] if isinstance(place, View) else []
    if None in lengths:
        raise error("only an array whose shape is known at compile time can be copied whole", span, "write a loop")
    return tuple(int(length or 0) for length in lengths)


def _pairs(
    cx: Lowering, place: Value | LValue, value: Value, span: Span
) -> Iterator[tuple[LValue | View | Variable, Value]]:
    """Each number, line or array that the place is made of, with its part of the value."""
    if isinstance(place, LValue | Record) and isinstance(value, Record):
        for field, part in zip(value.of.fields, value.values, strict=True):
            yield from _pairs(cx, field_of(cx, place, field.name, span), part, span)
    elif isinstance(place, View) and isinstance(value, Items):
        for position, item in enumerate(value.values):
            yield from _pairs(cx, views.subscript(place, [(position, span)], cx.compilation.index, span), item, span)
    else:
        assert isinstance(place, LValue | View | Variable)
        yield place, value


def _written_by(place: LValue | View | Variable) -> set[Variable]:
    if isinstance(place, Variable):
        return {place}
    view = place.view if isinstance(place, LValue) else place
    return {each for array in view.arrays for each in fields.arrays_behind(array)}


def _read_by(value: Value) -> set[Variable]:
    read = _written_by(value) if isinstance(value, View) else set()

    def note(expr: Expr, _: str) -> Expr:
        read.update(each for each in walk.subexpressions(expr) if isinstance(each, Variable))
        return expr

    merge_variables.map_expressions(value, note, contents=lambda view, _: read.update(_written_by(view)))
    return read


def _store(cx: Lowering, place: Value | LValue, value: Value, span: Span) -> None:
    """Of a value that fits the place, and does not read it."""
    for target, source in _pairs(cx, place, value, span):
        if isinstance(target, LValue):
            views.write(cx, target, source, span, span)
        elif isinstance(target, Variable):
            assert isinstance(source, Expr)
            cx.emit(Assign(target, source, span=span))
        else:
            _store_each(cx, target, source, span)


def _store_each(cx: Lowering, array: View, value: Value, span: Span) -> None:
    """A loop over the first axis, which copies a view or repeats one value."""
    index, lanes = cx.compilation.index, _lanes_in_a_word(array)
    counter = cx.local("item", Type(index), Role.IMMUTABLE)
    if isinstance(value, View):
        value = merge_variables.evaluated_once(cx, value)
    else:
        value = merge_variables.map_expressions(value, lambda expr, _: cx.reusable(expr, "fill"))
    with cx.capture() as body:
        if lanes > 1:
            if isinstance(value, View):
                parts = [views.read(each, span) for each in views.run(cx, value, counter, lanes, span)]
                value = parts[0] if len(parts) == 1 else build.line(parts)
            views.write(cx, views.run(cx, array, counter, lanes, span)[0], value, span, span)
        else:
            item = views.subscript(value, [(counter, span)], index, span) if isinstance(value, View) else value
            _store(cx, views.subscript(array, [(counter, span)], index, span), value_at(cx, item, span), span)
    cx.emit(Range(counter, constant(0, index), array.axes[0].extent, constant(lanes, index), tuple(body), span))


def _lanes_in_a_word(array: View) -> int:
    """A tensor's narrow items are written a word at a time, which some targets do far faster. Any others, singly."""
    (axis, *others), item = array.axes, array.item
    is_narrow = item.size < _WORD and not (item.line or item.element.part or item.element.is_struct)
    is_whole = (
        not others and build.number(axis.stride) == 1 and (build.number(axis.extent) or 1) * item.size % _WORD == 0
    )
    return _WORD // item.size if is_narrow and is_whole and array.arrays[0].has_length else 1
