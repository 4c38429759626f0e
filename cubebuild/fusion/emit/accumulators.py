"""The running state of a reduction or a scan, and the passes that a launch makes over a row."""

import ast
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import NamedTuple

from cubebuild.fusion.emit.syntax import call, quote
from cubebuild.fusion.emit.values import ValueEmitter, counter, operation
from cubebuild.fusion.plan.model import PlanLaunch, PlanStore
from cubebuild.fusion.sizes import axis
from cubebuild.ir.types import Element
from cubebuild.spec.compute.reductions import REDUCERS


class Accumulator:
    """Variables that hold a partial result: scalars or lines, as its block has, or arrays of `slots` of those.

    A sum of floats also holds what rounding has lost, and a search for a position holds the best value so far.
    """

    def __init__(
        self,
        block: ValueEmitter,
        number: int,
        label: str,
        start: Sequence[ast.expr] = (),
        slots: int = 0,
        is_short: bool = False,
    ) -> None:
        """`label` makes its variables' names from the value's, as `own_{}` does. A short sum needs no compensation."""
        self.number, self.value, self.name = number, block.launch.values[number], block.name(number)
        self.body, self.reducer = block.body, REDUCERS[self.value.detail]
        element = self.body.spec.elements[block.launch.values[self.value.operands[0]].type]
        self.identity, self.type = self.reducer.identity_in(element), block.type(element.name)
        self.finds_position = self.reducer.result == "position"
        self.is_compensated = self.reducer.combine == "add" and not element.is_int and not is_short
        self.is_scalar, self._has_slots = block.lanes is None, bool(slots)
        self.is_out_of_order = False  # it may yet meet a position before that of its best
        self.slot: ast.expr | None = None
        self.part: ast.expr | None = None  # the plain sum of the present batch
        main = f"{self.name}_so_far" if self.is_compensated and label == "{}" else self.name
        parts = [("best" if self.finds_position else main, self.type, self.identity)]
        parts += [(f"{self.name}_lost", self.type, 0)] * self.is_compensated
        # An `argmax` has 64 bits, but until it is done, its positions can have the index type's.
        self.position_type = min(self.body.spec.elements[self.value.type], self.body.spec.index_type, key=_bits).name
        parts += [(self.name, block.type(self.position_type), 0)] * self.finds_position
        initial = [quote("array({0}, {2}, fill={1})" if slots else "{}({})", *each[1:], slots) for each in parts]
        initial[: len(start)] = start
        if start and self.finds_position:
            initial[-1] = call(self.position_type, initial[-1])
        self._state = [self.body.let(label.format(each[0]), tree) for each, tree in zip(parts, initial, strict=True)]

    @property
    def state(self) -> list[ast.expr]:
        return [quote("{}[{}]", each, self.slot) if self.slot else each for each in self._state]

    @contextmanager
    def in_registers(self) -> Iterator[None]:
        """Meanwhile its slot is in variables, so that one element need not wait for a store of the one before."""
        arrays, slot, items = self._state, self.slot, self.state
        names = ("best", self.name)[-len(items) :]
        self._state, self.slot = (
            [self.body.let(f"own_{name}", each) for name, each in zip(names, items, strict=True)],
            None,
        )
        yield
        for item, variable in zip(items, self._state, strict=True):
            self.body.emit("{} = {}", item, variable)
        self._state, self.slot = arrays, slot

    @property
    def result(self) -> ast.expr:
        if not self.is_compensated:
            return self._widened(self.state[-1])
        total, lost = self.state
        return operation("add", total, operation("add", self.part, lost) if self.part else lost)

    def add(self, block: ValueEmitter, element: ast.expr) -> None:
        body, at, (total, *others) = self.body, self.value.place, self.state
        if block.lanes and self.is_scalar:
            element = call(self.reducer.merge, block.splat(self.value.operands[0], element))
        if self.reducer.accumulates and not self.is_scalar:  # so each element must count once
            if block.edge:
                line = block.splat(self.value.operands[0], element)
                element = call("without_overlap", line, block.edge.shift, self.identity)
            elif not block.lanes:
                element = call("in_one_lane", element, call(self.type, self.identity))
        if self.part:
            body.emit("{} += {}", self.part, element, at=at)
        elif self.finds_position:
            element = body.let("candidate", block.splat(self.value.operands[0], element), at)
            position = block.size(axis(block.launch.inner_axes[-1]), on_lanes=True)
            test = "~{0}({2}, {1}) if {3} < {4} else {0}({1}, {2})" if self.is_out_of_order else "{0}({1}, {2})"
            beats = {"max": "is_greater", "min": "is_less"}[self.reducer.combine]
            earlier = call(self.position_type, position)
            wins = body.let("wins", quote(test, beats, element, total, earlier, others[0]), at)
            body.emit("{0} = where({1}, {2}, {0})", others[0], wins, position, at=at)
            # On a CPU, the next line would wait longer for `wins` than for a `max`.
            best = (
                call(self.reducer.combine, element, total)
                if self._is_for_a_core(block)
                else call("where", wins, element, total)
            )
            body.emit("{} = {}", total, best, at=at)
        else:
            # A processor's `max` passes on a NaN in its second operand for nothing, which shortens the loop's chain.
            operands = (element, total) if self._is_for_a_core(block) and self.reducer.selects else (total, element)
            body.emit("{} = {}", total, operation(self.reducer.combine, *operands), at=at)

    def merged(self, group: str) -> list[ast.expr]:
        """The state of a whole group, with the result last. `group` is `cube_`, `plane_`, or empty for a line."""
        if not self.finds_position:
            return [call(group + self.reducer.merge, self.result)]
        values, positions = self.state
        best = self.body.let(f"{group or 'line_'}best", call(group + self.reducer.merge, values), self.value.place)
        return [best, self._widened(call(group + "min", call("position_if_best", values, best, positions)))]

    def _is_for_a_core(self, block: ValueEmitter) -> bool:
        return bool(block.edge) or self._has_slots

    def _widened(self, result: ast.expr) -> ast.expr:
        return (
            call(self.value.type, result) if self.finds_position and self.position_type != self.value.type else result
        )


def _bits(element: Element) -> int:
    return element.bits


@contextmanager
def batch(accumulators: Sequence[Accumulator]) -> Iterator[None]:
    """The few elements that are added within it are summed plainly, and then share one step of Kahan's summation."""
    sums = [each for each in accumulators if each.is_compensated]
    for each in sums:
        each.part = each.body.let(f"{each.name}_part", call(each.type, 0), each.value.place)
    with ExitStack() as held:
        for each in accumulators:
            if each.slot and not each.is_compensated:
                held.enter_context(each.in_registers())
        yield
    for each in sums:
        assert each.part is not None
        for step in ("{2} += {1}", "{1} = rounding_error({0}, {2})", "{0} += {2}"):
            each.body.emit(step, *each.state, each.part, at=each.value.place)
        each.part = None


class RowPass(NamedTuple):
    """What is done on one walk along the inner axes."""

    reductions: list[int]
    stores: list[PlanStore]

    def reads(self, launch: PlanLaunch) -> list[int]:
        return [*(launch.values[k].operands[0] for k in self.reductions), *(each.value for each in self.stores)]

    def announce(self, block: ValueEmitter) -> None:
        aims = [f"find {' and '.join(dict.fromkeys(map(block.name, self.reductions)))}"] if self.reductions else []
        aims += [f"write {each.tensor}" for each in self.stores]
        block.body.paragraph(f"A pass to {', and to '.join(aims)}.")

    def visit(self, block: ValueEmitter, accumulators: Sequence[Accumulator]) -> None:
        """For one element, or one line."""
        launch = block.launch
        if launch.kind == "reduce" and self.stores and accumulators:
            block.hoist(self.reads(launch), ())
        elements = block.evaluate([launch.values[number].operands[0] for number in self.reductions])
        for accumulator, element in zip(accumulators, elements, strict=True):
            accumulator.add(block, element)
            if launch.kind == "scan":
                block.known[accumulator.number] = block.body.named(accumulator.name, accumulator.result)
        block.store(self.stores)


def passes_of(launch: PlanLaunch) -> list[RowPass]:
    reductions = [number for number, value in enumerate(launch.values) if value.op in ("reduce", "scan")]
    stores = [store for store in launch.stores if launch.is_per_element(store)]
    if launch.kind == "scan":
        return [RowPass(reductions, stores)]
    depths = launch.depth_of
    count = max([depths[number] for number in reductions] + [depths[store.value] + 1 for store in stores])

    def turn(store: PlanStore) -> int:
        """A tensor that is updated in place must wait until nothing else will read it."""
        return count - 1 if store.tensor in launch.reads else depths[store.value]

    return [
        RowPass([each for each in reductions if depths[each] == k + 1], [each for each in stores if turn(each) == k])
        for k in range(count)
    ]


@contextmanager
def leading_axes(block: ValueEmitter) -> Iterator[ValueEmitter]:
    """Loops along every inner axis but the last."""
    with ExitStack() as loops:
        for along in block.launch.inner_axes[:-1]:
            block = block.at({along: loops.enter_context(block.body.loop(counter(along), 0, block.extent(along)))})
        yield block
