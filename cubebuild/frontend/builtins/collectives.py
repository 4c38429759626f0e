"""Helpers for fragments, barriers and tensor maps. Each is an opaque view: only its own functions can index it."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from cubebuild.frontend import views
from cubebuild.frontend.values import Axis, Items, Value, View, describe
from cubebuild.ir import build, effects, walk
from cubebuild.ir.constants import constant
from cubebuild.ir.nodes import Block, If, Load, Statement, Subscript
from cubebuild.ir.tiles import EVERY, Tile, fragment_operands
from cubebuild.ir.types import Type
from cubebuild.ir.variables import Kind, Role, Variable
from cubebuild.support.diagnostics import error

if TYPE_CHECKING:
    from cubebuild.frontend.builtins.intrinsics import Site

_OPAQUE = {
    Role.MATRIX: ("a fragment", "use `matrix_map`, or `matrix_store` it to a shared array and index that"),
    Role.BARRIER: ("a barrier", "pass it to `copy_async`, `tile_load` or `arrive`"),
    Role.TENSOR_MAP: ("a tensor map", "index the tensor itself, or use `tile_load` and `tile_store`"),
}


def allocate(site: "Site", role: Role, use: str, type: Type, counts: Sequence[int], item: Sequence[int]) -> View:
    """An array of fragments or barriers. It has the shape `counts`, and each of them the shape `item`."""
    cx, shape = site.cx, (*counts, *item)
    cx.require_kernel()
    cx.compilation.has_collectives = True
    place = (*cx.frame.scope.key, site.span)
    cx.allocations[place] += 1  # each unrolled copy gets its own array
    arrays, index = cx.facts.arrays, cx.compilation.index
    kind = Kind(role, site.result_name or site.function, len(arrays), shape, use=use)
    array = arrays.setdefault((*place, cx.allocations[place], type, shape), Variable(kind, type))
    outer = views.whole(array, [constant(count, index) for count in counts], index)
    return outer._replace(axes=(*outer.axes, *(Axis(constant(n, index), constant(0, index)) for n in item)))


def one_of(site: "Site", value: Value, role: Role, rank: int, what: str) -> View:
    """A single, whole fragment or barrier, which has `rank` axes of its own."""
    if not (isinstance(value, View) and all(array.role is role for array in value.arrays)):
        raise site.error(f"`{site.function}` takes {what} here, but this is {describe(value)}")
    first = value.arrays[0]
    if len(value.axes) > rank:
        raise site.error(
            f"`{site.function}` takes {what} here, but this is an array of them", "give an index for each of its axes"
        )
    own = [(length, 0) for length in first.kind.shape[-rank:]]
    if [(build.number(axis.extent), build.number(axis.stride)) for axis in value.axes] != own:
        raise site.error(f"`{site.function}` takes {what} whole, and this is a part of `{first.name}`")
    if len({array.kind.use for array in value.arrays}) > 1:
        raise site.error(f"`{site.function}` is given different kinds of thing on different paths")
    return value


def memory(site: "Site", value: Value, roles: Sequence[Role], what: str) -> View:
    if not (isinstance(value, View) and all(array.role in roles for array in value.arrays)):
        is_private = isinstance(value, View) and value.arrays[0].role is Role.PRIVATE
        found = "an array that belongs to the unit" if is_private else describe(value)
        raise site.error(f"`{site.function}` takes {what} here, but this is {found}")
    if any(array.element.is_struct or array.kind.leaf for array in value.arrays):
        raise site.error(f"`{site.function}` cannot take structs or their fields", "copy them in a loop")
    return value


def check_same_items(site: "Site", target: View, source: View, help: str) -> None:
    if target.item != source.item:
        names = f"`{target.arrays[0].name}` holds {target.item}, but `{source.arrays[0].name}` holds {source.item}"
        raise site.error(f"`{site.function}` converts nothing: {names}", help)


def as_type(site: "Site", value: Value) -> Type:
    if not isinstance(value, Type) or value.line or value.element.is_struct:
        raise site.error(f"`{site.function}` takes a scalar type first, but this is {describe(value)}")
    return value


def listed(values: Sequence[Value]) -> Sequence[Value]:
    """Arguments that may also come as one tuple."""
    return values[0].values if len(values) == 1 and isinstance(values[0], Items) else values


def emit(site: "Site", node: Callable[..., effects.AnyEffect], tiles: Sequence[View], *values: object) -> None:
    """The effect on these tiles and values, once for each choice of arrays that the views may stand for."""
    span = site.span

    def among(remaining: Sequence[View], then: Callable[[list[Tile]], Statement]) -> Statement:
        if not remaining:
            return then([])
        view = remaining[0]
        subscripts = (*view.fixed, *(Subscript(EVERY, axis.extent, axis.stride) for axis in view.axes))

        def choosing(array: Variable) -> Statement:
            return among(remaining[1:], lambda others: then([Tile(array, subscripts, span=span), *others]))

        statement = choosing(view.arrays[-1])
        for position, array in reversed(list(enumerate(view.arrays[:-1]))):
            statement = If(build.apply("eq", view.which, position), (choosing(array),), (statement,), span)
        return statement

    site.cx.require_kernel()
    site.cx.emit(among(tiles, lambda chosen: node(*chosen, *values, span=span)))


def check_uses(body: Block) -> None:
    """No background copy may read a tensor that the launch writes, and nothing may index an opaque view."""
    written = {place.array: place.span for statement in walk.statements(body) for place in walk.writes(statement)}
    for statement in walk.statements(body):
        if isinstance(statement, effects.CopyAsync | effects.TileLoad) and statement.source.array in written:
            source = statement.source.array
            message = f"`{statement.op}` reads `{source.name}` in the background, so the launch cannot write it"
            raise error(message, written[source], "copy from an `in` tensor")
        places = [place for place in walk.places(statement) if not isinstance(place, Tile)]
        loads = [each for each in walk.subexpressions(*walk.parts(statement)) if isinstance(each, Load)]
        operands = dict(fragment_operands(statement.value)) if isinstance(statement, effects.MatrixMap) else {}
        places += (each.access for each in loads if each not in operands)
        for place in places:
            if place.array.role in _OPAQUE:
                what, help = _OPAQUE[place.array.role]
                raise error(f"`{place.array.name}` is {what}, which has no elements to index", place.span, help)
