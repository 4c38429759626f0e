"""The built-in functions. Most are rows of the operations table; those with rules of their own are here."""

import ast
from collections.abc import Callable, Mapping, Sequence
from functools import cache, reduce
from inspect import Signature, signature
from typing import NamedTuple

from cubebuild.frontend import calls, fields, operands, operators, overloads, printing, special_methods, strict, views
from cubebuild.frontend.builtins import (
    arrays,
    byte_dots,
    casts,
    complexes,
    copies,
    effects,
    geometry,
    matrices,
    matrix_elements,
    supports,
    words,
)
from cubebuild.frontend.state import Lowering
from cubebuild.frontend.values import Items, Object, Operand, Record, Value, View, describe, known_number
from cubebuild.ir import build
from cubebuild.ir.effects import Fence, Prefetch
from cubebuild.ir.nodes import Barrier, Expr, If
from cubebuild.ir.types import I32, Type, carrier_of
from cubebuild.support.diagnostics import Span, SpecError, error
from cubebuild.support.phrases import counted
from cubebuild.tables import LINE_SIZES, OPERATIONS

# So an argument of that name hides it, even in a function.
NEWER_THAN_SOME_SPECS = frozenset(
    {"dot4", "prefetch", "fence", "cbrt", "log10", "copysign", *geometry.FUNCTIONS, *words.FUNCTIONS}
)


class Site(NamedTuple):
    cx: Lowering
    function: str
    span: Span
    result_name: str
    node: ast.Call

    def error(self, message: str, help: str = "") -> SpecError:
        return error(message, self.span, help)


def exists(name: str, internal: bool) -> bool:
    visibility = OPERATIONS[name].name if name in OPERATIONS else None
    return name in _SPECIAL or name == "print" or visibility == "public" or (internal and visibility == "internal")


def public() -> list[str]:
    return [name for name in (*OPERATIONS, *_SPECIAL, "print") if exists(name, internal=False)]


def own_signature(function: str) -> Signature | None:
    """As a body calls it, for a function that has rules of its own."""
    if function not in _SPECIAL:
        return None
    _, *parameters = _signature(function).parameters.values()
    return Signature([each.replace(annotation=each.empty) for each in parameters])


def call(cx: Lowering, function: str, node: ast.Call, result_name: str) -> Value:
    row = OPERATIONS.get(function)
    if function == "print":
        printing.print_line(cx, node)
        return None
    if row and row.form in ("atomic", "plane"):
        return (effects.atomic if row.form == "atomic" else effects.plane)(cx, function, node, result_name)
    args, keywords = calls.arguments(cx, node)
    return on_values(Site(cx, function, cx.span(node), result_name, node), args, keywords)


def on_values(site: Site, args: Sequence[Value], keywords: Mapping[str, Value]) -> Value:
    function = site.function
    if function in special_methods.FUNCTIONS and len(args) == 1 and isinstance(args[0], Object) and not keywords:
        return overloads.call(site.cx, args[0], special_methods.FUNCTIONS[function], [], site.node, site.result_name)
    if function in _SPECIAL:
        try:
            _signature(function).bind(site, *args, **keywords)
        except TypeError as mismatch:
            raise site.error(f"wrong arguments for `{function}`: {mismatch}") from None
        return _SPECIAL[function](site, *args, **keywords)
    if function == "raw_cast":
        return build.cast(operands.typed(args[1], site.span), _as_type(site, args[0]).element, site.span, function)
    wanted = len(OPERATIONS[function].operands)
    if keywords or len(args) != wanted:
        raise site.error(f"`{function}` takes {counted(wanted, 'argument')}, without keywords")
    return strict.lanewise(site.cx, function, args, site.span, function)


@cache
def _signature(function: str) -> Signature:
    return signature(_SPECIAL[function])


def _as_type(site: Site, value: Value) -> Type:
    if not isinstance(value, Type):
        raise site.error(f"`{site.function}` takes a type first, but this is {describe(value)}")
    if value.element.is_struct and site.function not in ("shared", "array"):
        raise site.error(f"`{site.function}` takes a type of numbers, but `{value}` is a struct")
    return value


def _as_view(site: Site, value: Value) -> View:
    if not isinstance(value, View):
        raise site.error(f"`{site.function}` takes a tensor, an array or a view first, but this is {describe(value)}")
    return value


def _as_line(site: Site, value: Value) -> Expr:
    if not (isinstance(value, Expr) and value.type.line):
        raise site.error(f"`{site.function}` takes a line here, but this is {describe(value)}")
    return value


def _line_size(site: Site, value: Value) -> int:
    lanes = operands.whole_number(value, site.span, "the size of a line")
    if lanes not in LINE_SIZES:
        raise site.error(f"a line has {', '.join(map(str, LINE_SIZES[:-1]))} or {LINE_SIZES[-1]} lanes, not {lanes}")
    return lanes


def _line(site: Site, /, element: Value, lanes: Value) -> Type:
    type = _as_type(site, element)
    if type.line:
        raise site.error(f"a line holds scalars, not {type}")
    line = Type(type.element, _line_size(site, lanes))
    operands.check_lanes(line, site.span)
    return line


def _type(site: Site, /, value: Value) -> Type:
    if isinstance(value, Record):
        return Type(value.of)
    return value.item if isinstance(value, View) else operands.typed(value, site.span).type


def _len(site: Site, /, value: Value) -> Value:
    if isinstance(value, View) and value.axes:
        return views.length(value.axes[0].extent)
    return len(value.values) if isinstance(value, Items) else _as_line(site, value).type.lanes


def _over_lanes(site: Site, op: str, value: Value) -> Expr:
    """A scalar counts as its own one lane, so that a function serves lines and scalars alike."""
    line = operands.typed(value, site.span)
    if op == "lane_sum" and line.type.line and not line.type.element.is_int and strict.holds_in(site.cx.frame):
        line = site.cx.reusable(line, "terms")
        lanes = Items(tuple(build.lane(line, lane) for lane in range(line.type.lanes)))
        return operands.typed(_sum(site, lanes), site.span)
    if line.type.element.is_complex and op in complexes.FUNCTIONS:
        return complexes.call(op, [line], site.span) if line.type.line else line
    operands.check_accepts(op, line.type.element, site.span, site.function)
    return build.apply(op, line, span=site.span) if line.type.line else line


def _widened(site: Site, value: Expr) -> Expr:
    element = value.type.element
    if element.is_storage:  # to be refused, as in any other arithmetic
        return value
    return build.cast(
        value, I32 if element.is_bool else carrier_of(element) if element.bits < 32 else element, site.span
    )


def _sum(site: Site, /, line: Value) -> Value:
    if isinstance(line, Items) and line.values:
        return _fold(site, lambda a, b: overloads.binary(site.cx, ast.Add(), a, b, site.node), line.values)
    return _over_lanes(site, "lane_sum", _widened(site, operands.typed(line, site.span)))


def dot(site: Site, /, a: Value, b: Value) -> Expr:
    factors = [_widened(site, factor) for factor in operands.unify([a, b], site.span)]
    return _over_lanes(site, "lane_sum", strict.lanewise(site.cx, "mul", factors, site.span, "dot"))


def _pow(site: Site, /, base: Value, exponent: Value) -> Value:
    if isinstance(base, Object) or isinstance(exponent, Object):
        return overloads.binary(site.cx, ast.Pow(), base, exponent, site.node, site.result_name)
    return operators.power(site.cx, base, exponent, site.span)


def _extreme(site: Site, /, first: Value, *others: Value) -> Value:
    values = first.values if isinstance(first, Items) and first.values and not others else (first, *others)
    if len(values) == 1:
        return _over_lanes(site, f"lane_{site.function}", values[0])
    return _fold(site, lambda a, b: operands.lanewise(site.function, [a, b], site.span, site.function), values)


def _fold(site: Site, combine: Callable[[Value, Value], Value], values: Sequence[Value]) -> Value:
    return reduce(lambda a, b: combine(site.cx.shallow(a, site.span), b), values)


def _any_or_all(site: Site, /, line: Value) -> Expr:
    return _over_lanes(site, f"lane_{site.function}", operands.truth(line, site.span))


def _where(site: Site, /, condition: Value, a: Value, b: Value) -> Operand:
    test = operands.truth(condition, site.span)
    if isinstance(test, bool) and isinstance(a, int | float) and isinstance(b, int | float):
        return a if test else b
    return operands.select("where", operands.typed(test, site.span), a, b, site.span)


def _load(site: Site, /, tensor: Value, start: Value, lanes: Value) -> Expr:
    places = views.run(site.cx, _as_view(site, tensor), start, _line_size(site, lanes), site.span)
    values = [views.read(place, site.span) for place in places]
    return values[0] if places[0].type.line else build.line(values)


def _rows_of(site: Site, /, tensor: Value, length: Value) -> View:
    index = site.cx.compilation.index
    items = build.cast(operands.integer_scalar(length, index, site.span, "the length of a row"), index)
    return views.rows_of(site.cx, _as_view(site, tensor), items, site.span)


def _store(site: Site, /, tensor: Value, start: Value, value: Value, *, stream: Value = False) -> None:
    cx, span, line = site.cx, site.span, _as_line(site, value)
    places = views.run(cx, _as_view(site, tensor), start, line.type.lanes, span)
    streams = operands.condition(stream, span)
    if places[0].type.line:
        may_stream = line.type.lanes != 3 and all(array.has_length for array in places[0].view.arrays)
        if isinstance(streams, bool) or not may_stream:
            views.write(cx, places[0]._replace(streams=may_stream and streams is True), line, span, span)
            return
        line, arms = cx.reusable(line, "stored"), []
        for outcome in (True, False):
            with cx.capture() as arm:
                views.write(cx, places[0]._replace(streams=outcome), line, span, span)
            arms.append(tuple(arm))
        cx.emit(If(streams, arms[0], arms[1], span))
        return
    line = cx.reusable(line, "stored")
    for lane, place in enumerate(places):
        views.write(cx, place, build.lane(line, lane), span, span)


def _prefetch(site: Site, /, tensor: Value, start: Value) -> None:
    cx, span, view = site.cx, site.span, _as_view(site, tensor)
    cx.require_kernel()
    if len(view.axes) != 1 or not all(array.has_length for array in view.arrays):
        raise site.error("`prefetch` takes a tensor with one axis", "take a row with `x[i]`, or use `x.flat`")
    place = views.subscript(view, [(start, span)], cx.compilation.index, span)
    if not isinstance(place, views.LValue):
        raise site.error(f"`prefetch` takes an index, but this is {describe(start)}")
    while place.type.element.is_struct:  # it starts with its first number
        first = fields.selected(place.view, place.type.element.fields[0], cx.compilation.index)
        origin = (axis.at(build.literal(0, axis.extent.type)) for axis in first.axes)
        place = views.LValue(first._replace(fixed=(*first.fixed, *origin), axes=()), first.item)
    views.for_the_chosen_array(cx, place, lambda access: Prefetch("prefetch", access, span=span), span)


def _sync(site: Site, /) -> None:
    site.cx.require_kernel()
    site.cx.emit(Barrier("cube" if site.function == "sync_cube" else "plane", site.span))


def _fence(site: Site, /) -> None:
    site.cx.require_kernel()
    site.cx.emit(Fence(span=site.span))


def _python_number(site: Site, /, value: Value) -> Value:
    known = known_number(value)
    if known is None:
        cast = "i32" if site.function == "int" else "f32"
        raise site.error(f"`{site.function}` works on compile-time numbers only", f"cast with `{cast}(...)`")
    try:
        return int(known) if site.function == "int" else float(known)
    except (OverflowError, ValueError) as failure:
        raise site.error(str(failure)) from None


def _loop_only(site: Site, /, *_: Value) -> None:
    raise site.error(f"`{site.function}(...)` can only follow `for ... in`")


_SPECIAL: dict[str, Callable[..., Value]] = {
    "line": _line,
    "type": _type,
    "len": _len,
    "sum": _sum,
    "dot": dot,
    "dot4": byte_dots.dot4,
    "where": _where,
    "load": _load,
    "rows_of": _rows_of,
    "store": _store,
    "prefetch": _prefetch,
    "fence": _fence,
    "pow": _pow,
    "bitcast": lambda site, /, type, value: casts.bitcast(_as_type(site, type), value, site.span),
    "saturate": lambda site, /, type, value: casts.saturate(_as_type(site, type), value, site.span),
    "shared": lambda site, /, type, *shape, swizzle=None: arrays.shared(
        site.cx, _as_type(site, type), shape, swizzle, site.result_name, site.span
    ),
    "array": lambda site, /, type, *shape, fill=None: arrays.private(
        site.cx, _as_type(site, type), shape, fill, site.result_name, site.span
    ),
    "table": lambda site, /, type, values: arrays.table(
        site.cx, _as_type(site, type), values, site.result_name, site.span
    ),
    **dict.fromkeys(("min", "max"), _extreme),
    **dict.fromkeys(("any", "all"), _any_or_all),
    **dict.fromkeys(("sync_cube", "sync_plane"), _sync),
    **dict.fromkeys(("int", "float"), _python_number),
    **dict.fromkeys(("range", "unroll"), _loop_only),
    "supports": supports.supports,
    **matrices.FUNCTIONS,
    **matrix_elements.FUNCTIONS,
    **copies.FUNCTIONS,
    **geometry.FUNCTIONS,
    **words.FUNCTIONS,
}
