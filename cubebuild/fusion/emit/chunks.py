"""Keeps a member's share of a row in registers, for a launch that makes several passes over it.

A row of one chunk is read once. A longer one is read again by each pass, except one that only sums exponentials about
the maximum, or squares about a mean: the first pass sums all chunks but the last for it, by the library `online`.
"""

import ast
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from cubebuild.fusion.emit.accumulators import Accumulator, RowPass, batch
from cubebuild.fusion.emit.online import shared_reads, with_online_sums
from cubebuild.fusion.emit.syntax import Piece, call, quote, times
from cubebuild.fusion.emit.values import ValueEmitter, counter

_BYTES = 128  # that a member holds: 32 registers
_ELEMENTS = 32
_SLOTS = 16  # a chunk's terms are summed with no correction, lane by lane


class Chunks:
    def __init__(
        self, block: ValueEmitter, passes: Sequence[RowPass], held: list[int], slots: int, span: Sequence[Piece]
    ) -> None:
        """`span` is the range of a member's positions: the first, the end and the step."""
        self.block, self.body, self.launch, self.slots = block, block.body, block.launch, slots
        self.first, self.end, self.step = span
        self.stride = times(self.step, slots)
        self.passes, self.online = with_online_sums(self.launch, list(passes), held)
        self.arrays = {
            k: self.body.let(self._name(k), quote("array({}, {}, fill=0)", block.type(self._type(k)), slots))
            for k in held
        }
        self.summaries = {
            k: self.body.let(f"earlier_{block.name(k)}", call(each.summary, self._type(each.element)))
            for k, each in self.online.items()
        }
        index = self.body.spec.index_type.name
        self.last = self.body.let("last", call(index, self.first)) if self.online else None

    @classmethod
    def of(cls, block: ValueEmitter, passes: Sequence[RowPass], lanes: int, span: Sequence[Piece]) -> "Chunks | None":
        launch = block.launch
        if launch.inner > 1 or not (held := shared_reads(launch, passes)):
            return None
        size = lanes * sum(max(block.body.spec.elements[launch.values[k].type].size, 4) for k in held)
        slots = min(_BYTES // size, _ELEMENTS // lanes, _SLOTS)
        return cls(block, passes, held, slots, span) if slots else None

    def is_online(self, each: RowPass) -> bool:
        return bool(self.online) and each is self.passes[1]

    def walk(self, block: ValueEmitter, each: RowPass, accumulators: Sequence[Accumulator]) -> None:
        body = self.body
        if self.last and self.is_online(each):
            self._visit(block, self.last, each, accumulators)
            return
        needed = [k for k in self.launch.needed_by(each.reads(self.launch)) if k in self.arrays]
        with body.loop("start", self.first, self.end, self.stride) as start:
            if each is self.passes[0]:
                self._load(block, start, needed)
            elif needed:
                with body.under("if {} > {}", self.end, self.stride):
                    self._load(block, start, needed)
            with batch(accumulators):
                self._visit(block, start, each, accumulators)
            if self.last and each is self.passes[0]:
                with body.under("if {} + {} < {}", start, self.stride, self.end):
                    for number, found in self.online.items():
                        body.emit("{}.add({})", self.summaries[number], self.arrays[found.element])
                    body.emit("{} = {} + {}", self.last, start, self.stride)

    def add_earlier(self, block: ValueEmitter, accumulators: Sequence[Accumulator]) -> None:
        """Adds to scalar sums of the last chunk what the first pass summed of the others."""
        assert self.last is not None
        with self.body.under("if {} > {}", self.last, self.first):
            for each in accumulators:
                self.online[each.number].add_to(each, block, self.summaries[each.number])

    def _load(self, block: ValueEmitter, start: ast.expr, numbers: Sequence[int]) -> None:
        """A loop of its own, so that no read waits for the one before."""
        with self._slots(block, start) as (inner, slot):
            for number, tree in zip(numbers, inner.evaluate(numbers), strict=True):
                self.body.emit("{}[{}] = {}", self.arrays[number], slot, tree, at=self.launch.values[number].place)

    def _visit(self, block: ValueEmitter, start: ast.expr, each: RowPass, accumulators: Sequence[Accumulator]) -> None:
        with self._slots(block, start) as (inner, slot):
            inner.known |= {number: quote("{}[{}]", array, slot) for number, array in self.arrays.items()}
            each.visit(inner, accumulators)

    @contextmanager
    def _slots(self, block: ValueEmitter, start: ast.expr) -> Iterator[tuple[ValueEmitter, ast.expr]]:
        body, along, slot = self.body, self.launch.inner_axes[-1], self.body.fresh("slot")
        with body.under("for {} in range({}({}), unroll=True)", slot, body.spec.index_type.name, self.slots):
            position = body.let(counter(along), quote("{} + {} * {}", start, slot, self.step))
            with body.under("if {} >= {}", position, self.end):
                body.emit("break")
            yield block.at({along: position}), slot

    def _type(self, number: int) -> str:
        return self.launch.values[number].type

    def _name(self, number: int) -> str:
        return f"{self.block.name(number).removesuffix('_value')}_chunk"
