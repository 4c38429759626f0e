"""Reductions along rows, on a CPU: a core takes a whole row, which stays in its cache from one pass to the next."""

import ast
from collections.abc import Sequence
from functools import partial

from cubebuild.fusion import sizes
from cubebuild.fusion.emit.accumulators import Accumulator, RowPass, leading_axes, passes_of
from cubebuild.fusion.emit.body import alias
from cubebuild.fusion.emit.spans import Span
from cubebuild.fusion.emit.syntax import call, quote
from cubebuild.fusion.emit.values import LineAxis, ValueEmitter
from cubebuild.tables import OPERATIONS

_COSTLY = {name for name, row in OPERATIONS.items() if ".precise_" in (row.portable or "")}  # the elementary functions
_LONGEST_KEPT = 16384  # elements
_LONGEST_FETCHED = 32768  # elements; the next row must not push this one out of the second level of cache


def reduce(block: ValueEmitter) -> None:
    body, launch, along = block.body, block.launch, block.launch.inner_axes[-1]
    length = body.named("length", block.extent(along))
    block.name_row_starts()
    span, passes = Span(block, along, 0, length), passes_of(launch)
    kept, fetcher = _Kept.of(block, passes, length), _NextRow(block, passes, length, span.lanes)

    def visit(turn: int, accumulators: Sequence[Accumulator], here: ValueEmitter) -> None:
        fetcher.fetch(here, turn)
        if kept and turn == len(passes) - 2:
            kept.save(here)
        elif kept and turn == len(passes) - 1:
            kept.restore(here)
        passes[turn].visit(here, accumulators)

    for turn, each in enumerate(passes):
        each.announce(block)
        block.hoist(each.reads(launch), launch.inner_axes)
        label = "{}_by_lane" if span.lanes else "{}"
        accumulators = [Accumulator(block.at({}, span.lanes), number, label) for number in each.reductions]
        with leading_axes(block) as inner:
            span.walk(inner, each.reads(launch), each.stores, partial(visit, turn, accumulators), accumulators)
        for accumulator in accumulators:
            result = accumulator.merged("")[-1] if span.lanes else accumulator.result
            block.known[accumulator.number] = body.named(accumulator.name, result)
    block.store([store for store in launch.stores if not launch.is_per_element(store)])


class _Kept:
    """A costly value that the last two passes both need, as a softmax does `exp`. It waits in an array, if it fits."""

    def __init__(self, block: ValueEmitter, number: int, length: ast.expr) -> None:
        body, self.number, self.along = block.body, number, block.launch.inner_axes[-1]
        self.element = block.launch.values[number].type
        self.fits = body.let("fits", quote("{} <= {}", length, _LONGEST_KEPT))
        self.array = body.let(f"{block.name(number)}_kept", call("array", self.element, _LONGEST_KEPT))

    @classmethod
    def of(cls, block: ValueEmitter, passes: Sequence[RowPass], length: ast.expr) -> "_Kept | None":
        launch, reductions = block.launch, [number for each in passes for number in each.reductions]
        if launch.inner > 1 or not passes[1:]:
            return None
        earlier, later = (launch.needed_by(each.reads(launch), reductions, True) for each in passes[-2:])
        costly = [k for k in earlier if k in later and launch.values[k].op in _COSTLY]
        costly = [k for k in costly if launch.inner_axes[-1] in launch.axes_of[k]]
        return cls(block, costly[-1], length) if costly else None

    def save(self, block: ValueEmitter) -> None:
        value = block.splat(self.number, *block.evaluate([self.number], keep=True))
        with block.body.under("if {}", self.fits):
            template = "store({}, {}, {})" if block.lanes else "{}[{}] = {}"
            block.body.emit(template, self.array, block.positions[self.along], value)

    def restore(self, block: ValueEmitter) -> None:
        body, place, inner = block.body, (self.array, block.positions[self.along]), block.at({})
        variable = body.let(block.name(self.number), call(block.type(self.element), 0))
        with body.under("if {}", self.fits):
            kept = call("load", *place, block.lanes.width) if block.lanes else quote("{}[{}]", *place)
            body.emit("{} = {}", variable, kept)
        with body.under("else"):
            body.emit("{} = {}", variable, inner.splat(self.number, *inner.evaluate([self.number])))
        block.known[self.number] = variable


class _NextRow:
    """The later passes find their row in the cache, and would leave memory idle. So each fetches a part of the next.

    One that writes keeps memory busy already, and is left out if there is another.
    """

    def __init__(self, block: ValueEmitter, passes: list[RowPass], length: ast.expr, lanes: LineAxis | None) -> None:
        launch, later = block.launch, range(1, len(passes))
        self.turns = [turn for turn in later if not passes[turn].stores] or list(later)
        self.along, self.length, self.starts = launch.inner_axes[-1], length, list[tuple[str, ast.expr]]()
        if not (lanes and self.turns and launch.inner == 1 and launch.outer_axes):
            return
        down = launch.outer_axes[-1]
        if loads := block.at({}, lanes).dense_loads(passes[0].reads(launch), down):
            pieces = block.positions[down], block.extent(down), length, _LONGEST_FETCHED
            row = block.body.let("next_row", quote("min({0} + 1, {1} - 1) if {2} <= {3} else {0}", *pieces))
            below = ValueEmitter(block.body, launch).at(block.positions | {down: row})
            for value in (launch.values[number] for number in loads):
                assert value.index is not None
                start = below.size(value.index - sizes.axis(self.along))
                self.starts.append((value.detail, block.body.let(f"{value.detail}_next", start)))

    def fetch(self, block: ValueEmitter, turn: int) -> None:
        if not (turn in self.turns and block.lanes):
            return
        position, part, parts = block.positions[self.along], self.turns.index(turn), len(self.turns)
        if parts > 1:
            position = quote("{} // {}", position, parts)
        if part:
            template = "{0} // {1} * {2} + {3}" if part > 1 else "{0} // {1} + {3}"
            position = quote(template, self.length, parts, part, position)
        for tensor, start in self.starts:
            block.body.emit("prefetch({}.flat, {} + {})", alias(tensor), start, position)
