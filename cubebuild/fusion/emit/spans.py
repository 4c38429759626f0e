"""Takes a core along a span of one axis: in lines, however long it is, unless it is shorter than one."""

import ast
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from cubebuild.fusion import sizes
from cubebuild.fusion.emit.accumulators import Accumulator, batch
from cubebuild.fusion.emit.stretches import Stretches
from cubebuild.fusion.emit.syntax import Piece, as_tree, quote
from cubebuild.fusion.emit.values import Edge, LineAxis, ValueEmitter, counter, line_size
from cubebuild.fusion.plan.model import PlanStore
from cubebuild.fusion.sizes import AXIS, ONE, VALUE, ZERO

_BATCH = 16  # how many terms are summed with no correction, as in the last step of NumPy's pairwise sum
_STREAMED_BYTES = 1 << 24  # an output this large would only push the inputs out of the last level of cache
_STREAMED_SPAN = 256  # elements; the ends of a span are slow to stream


def own_range(
    block: ValueEmitter, along: int, cube: str, length: Piece, names: tuple[str, str] = ("first", "end")
) -> tuple[ast.expr, ast.expr]:
    """This cube's part of an axis."""
    first = block.body.let(names[0], quote("{} * {}", cube, length))
    return first, block.body.let(names[1], quote("min({} + {}, {})", first, length, block.extent(along)))


class Span:
    def __init__(self, block: ValueEmitter, along: int, first: Piece, end: Piece) -> None:
        self.along, self.first, self.end = along, first, end
        self.stretches = Stretches(block.launch, along)
        count = line_size(block.body, self.stretches.launch, on_cpu=True)
        self.count, self.lanes = count, LineAxis(along, count) if count else None

    def walk(
        self,
        block: ValueEmitter,
        roots: Sequence[int],
        stores: Sequence[PlanStore],
        visit: Callable[[ValueEmitter], None],
        accumulators: Sequence[Accumulator] = (),
    ) -> None:
        """`visit` works out the roots, adds to the accumulators and makes the stores, for one line or one element."""
        body, along, count = block.body, self.along, self.count
        with self.stretches.each(block, self.first, self.end) as (inner, first, end):
            inner.hoist(roots, [along])

            def singly(start: Piece) -> None:
                with self._loop(inner, counter(along), start, end, 1, accumulators, is_short=bool(count)) as position:
                    visit(inner.at({along: position}))

            if count is None:
                singly(first)
            elif any(each.tensor in block.launch.reads for each in stores):  # so no element can be taken twice
                tail = body.let("tail", quote("{0} - ({0} - {1}) % {2}", end, first, count))
                with self._loop(inner, counter(along), first, tail, count, accumulators) as position:
                    visit(inner.at({along: position}, self.lanes))
                singly(tail)
            else:
                length = end if first == 0 else quote("{} - {}", end, first)
                with body.under("if {} >= {}", length, count):
                    streamed = [] if accumulators else _streamed(stores, along)
                    streams = _streams(inner, streamed, length)
                    self._lines(inner, first, end, streams, streamed, visit, accumulators)
                with body.under("else"):
                    singly(first)

    def _lines(
        self,
        block: ValueEmitter,
        first: Piece,
        end: Piece,
        streams: ast.expr | None,
        streamed: Sequence[PlanStore],
        visit: Callable[[ValueEmitter], None],
        accumulators: Sequence[Accumulator],
    ) -> None:
        body, along, count, origin, held = block.body, self.along, self.count, first, "min({0}, {1} - {2})"
        assert count is not None
        if streams and ((offset := streamed[0].offset) != sizes.axis(along) or first is not self.first):
            start = block.at({along: as_tree(first)}).size(offset if first else offset - sizes.axis(along))
            lead = body.let("lead", quote("{} % {} if {} else 0", start, count, streams))
            origin = quote("{} - {}", first, lead) if first else quote("-{}", lead)
            held = f"max({held}, {{3}})"
        with self._loop(block, "slot", origin, end, count, accumulators) as slot:
            position = body.let(counter(along), quote(held, slot, end, count, first))
            line = block.at({along: position}, self.lanes)
            line.edge = Edge(quote("{} - {}", slot, position), streams, streamed)
            visit(line)

    @contextmanager
    def _loop(
        self,
        block: ValueEmitter,
        name: str,
        first: Piece,
        end: Piece,
        step: int,
        accumulators: Sequence[Accumulator],
        is_short: bool = False,
    ) -> Iterator[ast.expr]:
        body, stride = block.body, step * _BATCH
        if is_short or not any(each.is_compensated for each in accumulators):
            with batch(accumulators), body.loop(name, first, end, step) as position:
                yield position
            return
        with (
            body.loop("batch", first, end, stride) as start,
            batch(accumulators),
            body.loop(name, start, quote("min({} + {}, {})", start, stride, end), step) as position,
        ):
            yield position


def _streamed(stores: Sequence[PlanStore], along: int) -> list[PlanStore]:
    """Lines can be aligned for only one offset."""
    dense = [each for each in stores if each.offset.stride(along) == ONE and not each.offset.numbers(VALUE)]
    return [each for each in dense if each.offset == dense[0].offset]


def _streams(block: ValueEmitter, streamed: Sequence[PlanStore], length: Piece) -> ast.expr | None:
    if not streamed:
        return None
    launch, store = block.launch, streamed[0]
    extents = [launch.extents[each] for each in sorted(store.offset.numbers(AXIS))]
    count = sizes.product(extents).replaced({sizes.axis(each): ZERO for each in range(len(launch.extents))})
    least = _STREAMED_BYTES // block.body.spec.elements[launch.values[store.value].type].size
    if count.constant is not None and count.constant < least:
        return None
    return block.body.let("streams", quote("{} >= {} and {} >= {}", block.size(count), least, length, _STREAMED_SPAN))
