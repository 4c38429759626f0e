"""Reductions and scans down the columns, on a CPU: a core takes a strip, and reads it in the order in which it lies.

A strip is too large to stay in a cache, so each pass reads memory. The first therefore takes the second's sums where
it can, and a last pass that only writes goes row by row, as a launch with no reduction does.
"""

import ast
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager

from cubebuild.fusion import sizes
from cubebuild.fusion.emit.accumulators import Accumulator, RowPass, batch, leading_axes, passes_of
from cubebuild.fusion.emit.body import Body, LaunchGrid
from cubebuild.fusion.emit.online import OnlineSum, shared_reads, with_online_sums
from cubebuild.fusion.emit.spans import Span, own_range
from cubebuild.fusion.emit.syntax import Piece, call, quote
from cubebuild.fusion.emit.values import LineAxis, ValueEmitter, counter, line_size
from cubebuild.fusion.plan.model import PlanLaunch
from cubebuild.fusion.sizes import product

STRIP = 1024  # columns, which is a page of f32
_ROWS = 8  # that are read side by side; the prefetcher follows no more with ease
_AHEAD = 16  # slots


def by_strips(body: Body, launch: PlanLaunch) -> LaunchGrid:
    *others, last = launch.outer_axes
    block, count = ValueEmitter(body, launch), line_size(body, launch, on_cpu=True)
    block.unflatten("CUBE_POS_Y", others)
    passes, online = passes_of(launch), dict[int, OnlineSum]()
    if launch.inner == 1 and passes[1:]:
        passes, online = with_online_sums(launch, passes, shared_reads(launch, passes))
    # An even number of strips, of one width, keeps the cores equally busy.
    width = body.let("width", quote("ceil_div({}, CUBE_COUNT_X * 16) * 16", block.extent(last)))
    first, end = own_range(block, last, "CUBE_POS_X", quote("min({}, {})", width, STRIP))
    strips = sizes.ceil_div(launch.extents[last], 2 * STRIP) * 2
    if (launch.extents[last].constant or STRIP) < STRIP // (4 if passes[1:] else 1):
        strips = sizes.ONE
    # What is stored once for each column comes before a writer, and must not be something that it reads.
    overwrites = any(each.tensor in launch.reads and not launch.is_per_element(each) for each in launch.stores)
    writer = None if passes[-1].reductions or overwrites else _Writer(block, passes.pop(), first, end)
    if count:
        tail = body.let("tail", quote("max({0} // {1} * {1}, {2})", end, count, first))
        with body.under("if {} < {}", first, tail):
            _Strip(block.at({}, LineAxis(last, count)), first, tail, count, STRIP // count).run(passes, online, writer)
        with body.under("if {} < {}", tail, end):
            _Strip(block.at({}), tail, end, 1, count).run(passes, online, writer)
    else:
        _Strip(block, first, end, 1, STRIP).run(passes, online, writer)
    if writer:
        writer.run()
    return LaunchGrid(1, (strips, product(launch.extents[k] for k in others)))


class _Strip:
    """Each accumulator is an array, with a slot for every `step` columns."""

    def __init__(self, block: ValueEmitter, first: ast.expr, end: ast.expr, step: int, slots: int) -> None:
        self.block, self.body, self.launch = block, block.body, block.launch
        self.first, self.step, self.slots = first, step, slots
        self.used = self.body.let("slots", quote("({} - {}) // {}", end, first, step))
        self.down, self.finished = self.launch.inner_axes[-1], list[Accumulator]()

    def run(self, passes: Sequence[RowPass], online: Mapping[int, OnlineSum], writer: "_Writer | None") -> None:
        block, launch = self.block, self.launch
        summaries = [_Summary(block, number, found, self.slots) for number, found in online.items()]
        for turn, each in enumerate(passes):
            each.announce(block)
            accumulators = [Accumulator(block, k, "{}_by_column", slots=self.slots) for k in each.reductions]
            if summaries and turn == 1:
                self._complete(each, accumulators, summaries)
            else:
                self._walk(each, accumulators, 0, summaries if turn == 0 else ())
            self.finished += accumulators
        stores = [store for store in launch.stores if not launch.is_per_element(store)]
        if stores or writer:
            with self._columns(block, []) as (column, _):
                if writer:
                    writer.keep(column)
                column.store(stores)

    def _walk(
        self, each: RowPass, accumulators: Sequence[Accumulator], top: Piece, summaries: Sequence["_Summary"]
    ) -> None:
        body, launch, height = self.body, self.launch, self.block.extent(self.down)
        with (
            leading_axes(self.block) as rows,
            body.loop("start", top, height, _ROWS) as start,
            self._columns(rows, accumulators) as (column, slot),
        ):
            column.hoist(each.reads(launch), launch.inner_axes)
            elements = {summary.found.element: summary.type for summary in summaries}
            chunks = {k: body.let("chunk", call("array", type, _ROWS)) for k, type in elements.items()}
            stop = quote("min({} + {}, {})", start, _ROWS, height)
            fetch = self._fetcher(column, each.reads(launch), slot)
            with batch(accumulators), body.loop(counter(self.down), start, stop) as row:
                fetch(row)
                here = column.at({self.down: row})
                for number, chunk in chunks.items():
                    element = here.splat(number, *here.evaluate([number], keep=True))
                    body.emit("{}[{} - {}] = {}", chunk, row, start, element)
                each.visit(here, accumulators)
            if summaries:
                with body.under("if {} <= {} - {}", start, height, _ROWS):
                    for summary in summaries:
                        summary.add(slot, start, chunks[summary.found.element])

    def _fetcher(self, column: ValueEmitter, roots: Sequence[int], slot: ast.expr) -> Callable[[ast.expr], None]:
        """Asks for a later slot of a row, or past the last, for an early one of the next group of rows.

        The same slot of the next group would often share its set of the cache with all the rows that are being read.
        """
        body, across = self.body, self.launch.outer_axes[-1]
        if not (loads := column.dense_loads(roots, self.down)):
            return lambda _: None
        wraps = body.let("wraps", quote("{} + {} >= {}", slot, _AHEAD, self.used))
        later_slot = quote("min({0} + {1} - {2}, {0}) if {3} else {0} + {1}", slot, _AHEAD, self.used, wraps)
        later = body.let("later_column", quote("{} + {} * {}", self.first, later_slot, self.step))
        drop = body.let("drop", quote("{}({} if {} else 0)", body.spec.index_type.name, _ROWS, wraps))

        def fetch(row: ast.expr) -> None:
            below = body.let("later_row", quote("min({} + {}, {} - 1)", row, drop, column.extent(self.down)))
            for number in loads:
                column.at({across: later, self.down: below}).prefetch(number)

        return fetch

    def _complete(self, each: RowPass, accumulators: Sequence[Accumulator], summaries: Sequence["_Summary"]) -> None:
        """The first pass has summed all the whole groups of rows."""
        whole = self.body.let("whole", quote("{0} // {1} * {1}", self.block.extent(self.down), _ROWS))
        with self.body.under("if {} > 0", whole), self._columns(self.block, accumulators) as (column, slot):
            for accumulator, summary in zip(accumulators, summaries, strict=True):
                summary.found.add_to(accumulator, column, summary.restored(slot, whole))
        self._walk(each, accumulators, whole, ())

    @contextmanager
    def _columns(
        self, outside: ValueEmitter, running: Sequence[Accumulator]
    ) -> Iterator[tuple[ValueEmitter, ast.expr]]:
        body, across = self.body, self.launch.outer_axes[-1]
        with body.loop("slot", 0, self.used) as slot:
            column = outside.at({across: body.let(counter(across), quote("{} + {} * {}", self.first, slot, self.step))})
            for accumulator in (*self.finished, *running):
                accumulator.slot = slot
            column.known |= {each.number: body.let(each.name, each.result) for each in self.finished}
            yield column, slot


class _Summary:
    """An online sum, whose state for each slot waits in an array."""

    def __init__(self, block: ValueEmitter, number: int, found: OnlineSum, slots: int) -> None:
        self.body, self.found, self.name = block.body, found, f"earlier_{block.name(number)}"
        self.type = block.type(block.launch.values[found.element].type)
        self.states = self.body.let(f"{self.name}_by_column", call("array", self.type, slots, 4))

    def add(self, slot: ast.expr, rows: ast.expr, chunk: ast.expr) -> None:
        summary = self.restored(slot, rows)
        self.body.emit("{}.add({})", summary, chunk)
        self.body.emit("{}.save({}[{}])", summary, self.states, slot)

    def restored(self, slot: ast.expr, rows: ast.expr) -> ast.expr:
        summary = self.body.let(self.name, call(self.found.summary, self.type))
        with self.body.under("if {} > 0", rows):
            self.body.emit("{}.restore({}[{}], {})", summary, self.states, slot, rows)
        return summary


class _Writer:
    """A last pass that only writes. What it needs of the reductions waits in arrays, with an item for each column."""

    def __init__(self, block: ValueEmitter, last: RowPass, first: ast.expr, end: ast.expr) -> None:
        launch, body = block.launch, block.body
        self.block, self.last, self.across = block, last, launch.outer_axes[-1]
        self.span, roots = Span(block, self.across, first, end), last.reads(launch)
        reductions = [number for number, value in enumerate(launch.values) if value.op == "reduce"]
        certain = launch.needed_by(roots, reductions, certainly=True)
        fixed = [k for k in certain if launch.depth_of[k] and launch.axes_of[k].isdisjoint(launch.inner_axes)]
        varying = launch.needed_by(roots, [*reductions, *fixed])
        read = {*roots, *(k for number in varying for k in launch.values[number].inputs)}
        self.arrays = {
            k: body.let(f"{block.name(k)}_kept", call("array", launch.values[k].type, STRIP))
            for k in sorted(read.intersection([*reductions, *fixed]))
        }

    def keep(self, column: ValueEmitter) -> None:
        template = "store({}, {} - {}, {})" if column.lanes else "{}[{} - {}] = {}"
        for (number, array), tree in zip(self.arrays.items(), column.evaluate([*self.arrays], keep=True), strict=True):
            place = array, column.positions[self.across], self.span.first
            column.body.emit(template, *place, column.splat(number, tree))

    def run(self) -> None:
        block, span, body, launch = self.block, self.span, self.block.body, self.block.launch
        down, roots = launch.inner_axes[-1], self.last.reads(launch)
        self.last.announce(block)
        with leading_axes(block) as rows, body.loop(counter(down), 0, block.extent(down)) as row:
            outside = rows.at({down: row})
            outside.known |= self.arrays  # until a column is chosen, so that nothing is worked out for them
            ahead = outside.at({}, span.lanes).dense_loads(roots, down)
            later = body.let("later", quote("min({} + 2, {} - 1)", row, block.extent(down))) if ahead else row

            def visit(here: ValueEmitter) -> None:
                read = "load({}, {} - {}, {})" if here.lanes else "{}[{} - {}]"
                for number, array in self.arrays.items():
                    kept = quote(read, array, here.positions[self.across], span.first, span.count or 1)
                    here.known[number] = body.let(block.name(number), kept)
                for number in ahead if here.lanes else ():  # the processor's own prefetcher starts afresh in each page
                    here.at({down: later}).prefetch(number)
                here.store(self.last.stores)

            span.walk(outside, roots, self.last.stores, visit)
