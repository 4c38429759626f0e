"""Launches in which each element is computed on its own, on a CPU: a core takes a span of a row, or a tile."""

import ast

from cubebuild.fusion import sizes
from cubebuild.fusion.emit.body import Body, LaunchGrid, alias
from cubebuild.fusion.emit.spans import Span, own_range
from cubebuild.fusion.emit.syntax import as_tree, call, quote
from cubebuild.fusion.emit.values import ValueEmitter, counter
from cubebuild.fusion.plan.model import PlanLaunch
from cubebuild.fusion.sizes import ONE, VALUE, ZERO, product

_SPAN = 16384  # elements of a row for one cube
_HEIGHT, _WIDTH = 256, 256  # of a cube's tile, where an input lies the other way


def by_cores(body: Body, launch: PlanLaunch) -> LaunchGrid:
    *outer, last = launch.outer_axes
    crossing = [offset for _, offset in launch.accesses() if offset.stride(last) not in (ONE, ZERO, None)]
    tiled = next((along for along in outer for offset in crossing if offset.stride(along) == ONE), None)
    width, others = _SPAN if tiled is None else _WIDTH, [along for along in outer if along != tiled]
    block, roots = ValueEmitter(body, launch), [store.value for store in launch.stores]
    block.unflatten("CUBE_POS_Y", others)
    span = Span(block, last, *own_range(block, last, "CUBE_POS_X", width))
    cubes = (sizes.ceil_div(launch.extents[last], width), product(launch.extents[along] for along in others))
    if tiled is None:
        span.walk(block, roots, launch.stores, lambda here: here.store(launch.stores))
        return LaunchGrid(1, cubes)

    top, bottom = own_range(block, tiled, "CUBE_POS_Z", _HEIGHT, ("top", "bottom"))
    tiles, ahead = dict[int, ast.expr](), block.at({}, span.lanes).dense_loads(roots, tiled)
    for number, value in enumerate(launch.values):
        if value.op != "load" or number in launch.conditional or not value.index or value.index.numbers(VALUE):
            continue
        down, across = value.index.stride(tiled), value.index.stride(last)
        if down == ONE and across is not None and value.index in crossing and not value.is_one_at_a_time:
            body.paragraph(f"{value.detail} lies the other way: read it in its own order, and turn it over.")
            # The spare line spreads a column over the sets of the cache.
            tile = tiles[number] = body.let(f"{value.detail}_tile", call("array", value.type, _HEIGHT, _WIDTH + 16))
            corner = block.at({tiled: top, last: as_tree(span.first)}).size(value.index)
            place = alias(value.detail), corner, block.size(across), tile
            shape = quote("{} - {}", span.end, span.first), quote("{} - {}", bottom, top)
            body.emit("turn_into({}.flat, {}, {}, {}, {}, {}, {})", *place, *shape, bool(span.count), at=value.place)

    with body.loop(counter(tiled), top, bottom) as row:
        later = body.let("later", quote("min({} + 4, {} - 1)", row, bottom)) if ahead and span.count else row

        def visit(here: ValueEmitter) -> None:
            read, position = "load({}[{} - {}], {} - {}, {})" if here.lanes else "{}[{} - {}, {} - {}]", here.positions
            for number, tile in tiles.items():
                here.known[number] = quote(read, tile, row, top, position[last], span.first, span.count or 1)
            for number in ahead if here.lanes else ():  # a tile's rows are too short for the processor to foresee
                here.at({tiled: later}).prefetch(number)
            here.store(launch.stores)

        span.walk(block.at({tiled: row}), roots, launch.stores, visit)
    return LaunchGrid(1, (*cubes, sizes.ceil_div(launch.extents[tiled], _HEIGHT)))
