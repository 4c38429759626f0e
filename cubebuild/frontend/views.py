"""Tensors, arrays and their views: indexing, slicing, reading and writing."""

from collections.abc import Callable, Sequence
from functools import reduce
from typing import NamedTuple

from cubebuild.frontend import fields, operands
from cubebuild.frontend.state import Lowering
from cubebuild.frontend.values import Axis, Items, Value, View
from cubebuild.ir import build
from cubebuild.ir.constants import constant
from cubebuild.ir.nodes import Access, Expr, If, Load, Statement, Store, Subscript
from cubebuild.ir.types import I32, Element, Type
from cubebuild.ir.variables import Role, Variable
from cubebuild.support.diagnostics import Span, error
from cubebuild.support.phrases import counted


class LValue(NamedTuple):
    """One item, one lane of it, or a run of items."""

    view: View  # with no axis left
    type: Type
    lane: Expr | None = None
    streams: bool = False

    def accesses(self, span: Span) -> list[Access]:
        return [
            fields.resolved(Access(array, self.view.fixed, self.lane, span, self.streams)) for array in self.view.arrays
        ]


def whole(array: Variable, extents: Sequence[Expr], index: Element) -> View:
    """A row-major view of all of an array."""
    one: Expr = constant(1, index)
    axes = (Axis(extent, reduce(build.times, extents[k + 1 :], one)) for k, extent in enumerate(extents))
    return View((array,), constant(0, I32), (), tuple(axes))


def placed(array: Variable, extents: Sequence[Expr], length: Expr, offset: Expr, *strides: Expr) -> View:
    """A view whose elements lie wherever the caller says."""
    start = Subscript(offset, length, constant(1, offset.type.element))
    return View((array,), constant(0, I32), (start,), tuple(map(Axis, extents, strides)), contiguous=False)


def size(view: View, index: Element) -> Expr:
    one: Expr = constant(1, index)
    return reduce(build.times, [axis.extent for axis in view.axes], one)


def flat(view: View, index: Element, span: Span) -> View:
    if not view.contiguous and len(view.axes) > 1:
        raise error("`.flat` needs a view whose elements lie next to each other", span)
    depth = view.axes[0].depth if view.axes else 0
    return view if len(view.axes) == 1 else view._replace(axes=(Axis(size(view, index), constant(1, index), depth),))


def rows_of(cx: Lowering, view: View, items: Expr, span: Span) -> View:
    """As many whole rows as the one axis holds."""
    if len(view.axes) != 1:
        raise error(f"`rows_of` needs one axis, but this has {len(view.axes)}", span, "use `x.flat`")
    (axis,), items = view.axes, cx.reusable(build.apply("max", items, 0), "columns")
    rows = cx.reusable(build.apply("floor_div", axis.extent, build.apply("max", items, 1)), "rows")
    return view._replace(axes=(Axis(rows, build.times(items, axis.stride), axis.depth), axis._replace(extent=items)))


def with_one_offset(view: View, index: Element) -> View:
    """The same view with exactly one fixed subscript at each depth, so that any two of one rank can share variables."""
    depths = range(fields.depth_of(view.arrays[0]) + 1)
    return view._replace(fixed=tuple(_as_one(view, depth, index) for depth in depths))


def _as_one(view: View, depth: int, index: Element) -> Subscript:
    subscripts = [each for each in view.fixed if each.depth == depth]
    if len(subscripts) == 1:
        return subscripts[0]
    offset: Expr = constant(0, index)
    valid: Expr = build.TRUE
    for fixed in subscripts:
        position = build.cast(fixed.index, index)
        offset = build.plus(offset, build.times(position, fixed.stride))
        for test in (build.apply("ge", position, 0), build.apply("lt", position, fixed.extent)):
            valid = build.logical("and", valid, test)
    offset = build.choose(valid, offset, constant(-1, index))  # out of bounds, should the view be used
    return Subscript(offset, constant(index.max, index), constant(1, index), depth)


def length(extent: Expr) -> Value:
    """An extent as the body sees it: a fixed one is a compile-time number."""
    known = build.number(extent)
    return extent if known is None else known


def subscript(view: View, keys: Sequence[tuple[Value, Span]], index: Element, span: Span) -> View | LValue:
    """`view[keys]`, where a slice is the three items start, stop and step."""
    if len(keys) > len(view.axes):
        message = f"`{view.arrays[0].label}` has {counted(len(view.axes), 'axis', 'axes')} here"
        hint = "pick a lane with a second pair of brackets: `x[i][lane]`" if view.item.line else ""
        raise error(f"{message}, but is given {counted(len(keys), 'index', 'indices')}", span, hint)
    fixed, contiguous = list(view.fixed), view.contiguous
    kept: list[Axis] = []
    for axis, (key, where) in zip(view.axes, keys, strict=False):
        if isinstance(key, Items):
            start, narrowed = _slice(axis, key, index, where)
            fixed += [axis.at(start)] if build.number(start) != 0 else []
            contiguous &= narrowed.stride == axis.stride and (not kept or narrowed == axis)
            kept.append(narrowed)
        else:
            fixed.append(axis.at(_position(key, axis.extent, index, where)))
            contiguous &= not kept
    result = view._replace(fixed=tuple(fixed), axes=(*kept, *view.axes[len(keys) :]), contiguous=contiguous)
    return result if result.axes else LValue(result, view.item)


def lane_index(value: Value, type: Type, span: Span) -> Expr:
    lane = _position(value, constant(type.lanes, I32), I32, span)
    known = build.number(lane)
    if known is not None and not 0 <= known < type.lanes:
        raise error(f"the lane is out of bounds: a {type} has lanes 0 to {type.lanes - 1}", span)
    return lane


def lane_of(line: LValue | Expr, lane: Expr, span: Span) -> LValue | Expr:
    return LValue(line.view, line.type.scalar, lane) if isinstance(line, LValue) else build.lane(line, lane, span)


def run(cx: Lowering, view: View, start: Value, lanes: int, span: Span) -> list[LValue]:
    """The places of `lanes` elements from `start`: one run where they lie side by side, else one for each."""
    index = cx.compilation.index
    if len(view.axes) != 1:
        hint = "take a row with `x[i]`, or use `x.flat`"
        raise error(f"`load` and `store` need one axis, but this has {len(view.axes)}", span, hint)
    (axis,), item = view.axes, view.item
    if item.element.is_struct:
        raise error(f"`load` and `store` move numbers, but this holds the struct `{item}`", span, "name a field of it")
    elements = build.times(axis.extent, constant(item.lanes, index))
    first = _position(start, elements, index, span)

    def at(position: Expr) -> View:
        return view._replace(fixed=(*view.fixed, axis.at(position)), axes=())

    if item.line is None and build.number(axis.stride) == 1 and axis.depth == fields.depth_of(view.arrays[0]):
        return [LValue(at(first), Type(item.element, lanes))]
    first = cx.reusable(build.cast(first, index), "first")
    positions = [build.plus(first, constant(lane, index)) for lane in range(lanes)]
    if item.line is None:
        return [LValue(at(position), item) for position in positions]
    return [
        LValue(at(build.apply("floor_div", p, item.lanes)), item.scalar, build.apply("mod", p, item.lanes))
        for p in positions
    ]


def read(place: LValue, span: Span) -> Expr:
    *others, last = (Load(access, place.type) for access in place.accesses(span))
    value: Expr = last
    for position, other in reversed(list(enumerate(others))):
        value = build.choose(build.apply("eq", place.view.which, position), other, value)
    return value


def write(cx: Lowering, place: LValue, value: Value, span: Span, value_span: Span) -> None:
    check_writable(place, span)
    stored = operands.coerce(value, place.type, value_span, f"`{place.view.arrays[0].label}[...]`")
    stored = cx.reusable(stored, "stored") if len(place.view.arrays) > 1 else stored
    for_the_chosen_array(cx, place, lambda access: Store(access, stored, span), span)


def for_the_chosen_array(cx: Lowering, place: LValue, action: Callable[[Access], Statement], span: Span) -> None:
    *others, last = place.accesses(span)
    statement = action(last)
    for position, other in reversed(list(enumerate(others))):
        statement = If(build.apply("eq", place.view.which, position), (action(other),), (statement,), span)
    cx.emit(statement)


def check_writable(place: LValue, span: Span) -> None:
    for array in place.view.arrays:
        if array.role is Role.INPUT:
            raise error(f"`{array.name}` is an input, so it is read-only", span, "declare it `inout` to write to it")
        if array.kind.use == "argument":
            help = "copy it into an `array(...)` to change it"
            raise error(f"`{array.name}` is a scalar argument, so it is read-only", span, help)
        if array.role is Role.TABLE:
            raise error(f"`{array.name}` is a table, so it is read-only", span, "use `array(...)` for one that changes")


def _position(value: Value, extent: Expr, index: Element, span: Span) -> Expr:
    """A negative compile-time index counts from the end, as in Python."""
    position = operands.integer_scalar(value, index, span, "an index")
    known = build.number(position)
    return build.minus(extent, constant(-known, index)) if known is not None and known < 0 else position


def _slice(axis: Axis, key: Items, index: Element, span: Span) -> tuple[Expr, Axis]:
    def bound(value: Value) -> Expr:
        position = build.cast(_position(value, axis.extent, index, span), index)
        from_the_end = isinstance(value, int) and value < 0
        return build.apply("max", position, 0) if from_the_end else position

    low, high, every = key.values
    step = 1 if every is None else operands.whole_number(every, span, "the step of a slice")
    if step < 1:
        raise error("the step of a slice must be positive", span)
    start = constant(0, index) if low is None else bound(low)
    stop = axis.extent if high is None else build.apply("min", bound(high), axis.extent)
    count = stop if low is None and high is None else build.minus(build.apply("max", stop, start), start)
    if step == 1:
        return start, axis._replace(extent=count)
    return start, Axis(
        build.apply("ceil_div", count, step), build.times(axis.stride, constant(step, index)), axis.depth
    )
