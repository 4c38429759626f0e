"""`shared`, `array` and `table`."""

import math
from collections.abc import Sequence

from cubebuild.frontend import operands, records, views
from cubebuild.frontend.state import Key, Lowering
from cubebuild.frontend.values import Items, Value, View, describe, known_number
from cubebuild.ir import build, composites
from cubebuild.ir.constants import constant
from cubebuild.ir.nodes import Access, Apply, Declare, Expr, Range, Store, Subscript
from cubebuild.ir.types import Type
from cubebuild.ir.variables import Kind, Role, Values, Variable
from cubebuild.support.diagnostics import Span, error
from cubebuild.symbolic.formula import Number

MAX_ARRAY_BYTES = 1 << 24


def shared(cx: Lowering, type: Type, dimensions: Sequence[Value], swizzle: Value, name: str, span: Span) -> View:
    cx.require_kernel()
    if isinstance(swizzle, bool):
        raise error("`swizzle` is how many items of a row stay together", span, "16 bytes of them suit `matrix_load`")
    run = 0 if swizzle is None else operands.whole_number(swizzle, span, "`swizzle`")
    array = _allocate(cx, Role.SHARED, (*cx.frame.scope.key, span, run), type, dimensions, name or "shared", span)
    cx.compilation.allocations[array.kind.id] = span
    return _view(cx, array if swizzle is None else _swizzled(array, run, span))


def _swizzled(array: Variable, run: int, span: Span) -> Variable:
    *rows, columns = array.kind.shape
    if array.element.is_struct:
        raise error("a swizzled array cannot hold structs", span)
    if not rows:
        raise error("a swizzled array needs rows, so at least two axes", span)
    if array.type.line == 3:
        raise error("a swizzled array cannot hold lines of 3 lanes", span, "use lines of 4")
    if run < 1 or run.bit_count() != 1 or columns % run:
        raise error(f"`swizzle` must be a power of two that divides a row's {columns} items, but it is {run}", span)
    return Variable(array.kind._replace(swizzle=run), array.type)


def private(cx: Lowering, type: Type, dimensions: Sequence[Value], fill: Value, name: str, span: Span) -> View:
    site = (*cx.frame.scope.key, span)
    cx.allocations[site] += 1  # each unrolled copy is an array of its own
    array = _allocate(cx, Role.PRIVATE, (*site, cx.allocations[site]), type, dimensions, name or "array", span)
    if type.element.is_struct:
        if fill is not None:
            records.assign(cx, _view(cx, array), records.fitted(fill, type, (), "`fill`", span), "`fill`", span, span)
        return _view(cx, array)
    cx.emit(Declare(array, span=span))
    if fill is not None:
        index = cx.compilation.index
        value = cx.reusable(operands.coerce(fill, type, span, "the array"), "fill")
        counter = cx.local("item", Type(index), Role.IMMUTABLE)
        zero, one, length = (constant(number, index) for number in (0, 1, array.length))
        store = Store(Access(array, (Subscript(counter, length, one),), span=span), value, span)
        cx.emit(Range(counter, zero, length, one, (store,), span))
    return _view(cx, array)


def table(cx: Lowering, type: Type, rows: Value, name: str, span: Span) -> View:
    shape, level = [], [rows]
    while level and all(isinstance(row, Items) for row in level):
        lengths = {len(row.values) for row in level if isinstance(row, Items)}
        if len(lengths) > 1 or 0 in lengths:
            raise error("the rows of a table must have one length, and cannot be empty", span)
        shape.append(lengths.pop())
        level = [item for row in level if isinstance(row, Items) for item in row.values]
    lanes_are_listed = type.line is not None and len(shape) > 1 and shape[-1] == type.line
    if not shape:
        raise error(f"`table` needs a list of values, but this is {describe(rows)}", span)
    item = type.scalar if lanes_are_listed else type
    values = tuple(number for entry in level for number in _numbers(entry, item, span))
    kind = Kind(Role.TABLE, name or "table", 0, tuple(shape[:-1] if lanes_are_listed else shape), Values(values))
    return _view(cx, Variable(kind, type))


def _numbers(entry: Value, type: Type, span: Span) -> list[Number]:
    expr = operands.coerce(entry, type, span, "the table")
    lanes = [build.lane(expr, lane) for lane in range(type.lanes)] if isinstance(expr, Apply) and type.line else [expr]
    if type.element.part:
        lanes = [part for lane in lanes for part in _both_parts(lane)]
    numbers = [number for lane in lanes if (number := known_number(lane)) is not None]
    if len(numbers) < max(len(lanes), type.lanes):
        raise error("every value of a table must be known at compile time", span, "use `array(...)` for others")
    return numbers


def _both_parts(value: Expr) -> list[Expr]:
    return [build.lane(composites.unpacked(value), lane) for lane in (0, 1)]


def _allocate(
    cx: Lowering, role: Role, site: Key, type: Type, dimensions: Sequence[Value], name: str, span: Span
) -> Variable:
    if len(dimensions) == 1 and isinstance(dimensions[0], Items):
        dimensions = dimensions[0].values
    shape = tuple(operands.whole_number(dimension, span, "the length of an array") for dimension in dimensions)
    if not shape or min(shape) < 1:
        raise error("an array needs at least one axis, each of length 1 or more", span)
    if math.prod(shape) * type.size > MAX_ARRAY_BYTES:
        raise error(f"this array is larger than {MAX_ARRAY_BYTES >> 20} MiB", span, "pass it as a tensor")
    arrays = cx.facts.arrays
    return arrays.setdefault((*site, type, shape), Variable(Kind(role, name, len(arrays), shape), type))


def _view(cx: Lowering, array: Variable) -> View:
    index = cx.compilation.index
    return views.whole(array, [constant(length, index) for length in array.kind.shape], index)
