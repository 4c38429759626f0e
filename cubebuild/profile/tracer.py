"""Runs a sample of a launch's cubes in the simulator, in step as a plane's lanes are, and counts what they do.

It runs the IR once the target has chosen its form and its instructions for fragments and tile copies.
"""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence

import numpy as np

from cubebuild.arrays import Array, dtype_of
from cubebuild.ir import effects, nodes, walk
from cubebuild.ir.effects import AnyEffect, CopyInstruction, LoadMatrices
from cubebuild.ir.nodes import Barrier, Block, If, Range, While
from cubebuild.ir.program import Kernel
from cubebuild.ir.types import Element
from cubebuild.ir.variables import Variable
from cubebuild.profile.counts import Counts, Use
from cubebuild.profile.sampling import sampled_cubes, spread
from cubebuild.profile.traced_memory import TracedMemory
from cubebuild.simulator.arithmetic import Arithmetic, Combine
from cubebuild.simulator.coverage import Coverage
from cubebuild.simulator.loops import Loops, trip_counts
from cubebuild.simulator.machine import BatchMachine
from cubebuild.simulator.memory import Allocation
from cubebuild.simulator.operations import meaning
from cubebuild.simulator.planes import WholePlanes
from cubebuild.simulator.scheduling.schedulers import Scheduler
from cubebuild.simulator.statements import Interpreter, Run
from cubebuild.simulator.topology import Batch, LaunchShape
from cubebuild.simulator.units import NOBODY, Register, Units
from cubebuild.support.diagnostics import Span
from cubebuild.tables.hardware import Hardware

_OUTER_BUDGET, _INNER_BUDGET = 6000, 1500  # statements, beyond which a loop is sampled
_FEWEST_TRIPS = 4
_PATIENCE = 4  # times the budget, for which a loop that may end early runs every trip
_LONGEST_WHILE = 4096  # trips, with those of the loops inside it
_SILENT = (nodes.Comment, nodes.Print)


def trace(
    kernel: Kernel,
    shape: LaunchShape,
    tensors: Mapping[str, Allocation],
    scalars: Mapping[str, Array],
    hardware: Hardware,
) -> Counts:
    reached: set[int] = set()  # statements, by their identity

    def count(cubes: Sequence[int], weight: float) -> Counts:
        counts, batch = Counts(hardware), Batch(shape._replace(chosen=tuple(cubes)), 0, len(cubes))
        memory = TracedMemory(tensors, batch, counts, kernel.body, kernel.grid.span)
        memory.weight, counts.is_sample = weight, weight > 1
        loops = Loops(batch, step_limit=2**62)
        machine = BatchMachine(batch, Scheduler(), memory, _Unchecked(batch), loops, scalars, print, Coverage(), {}, {})
        with np.errstate(all="ignore"):
            for _ in _Tracer(machine, batch.everyone, reached).run(kernel.body, batch.everyone):
                pass
        return counts

    if not (total := math.prod(shape.cube_count)):
        return Counts(hardware)
    cubes = sampled_cubes(total, kernel.grid.units)
    counts = count(cubes, total / len(cubes))
    missed = (each for each in walk.statements(kernel.body) if id(each) not in reached)
    # Work that is done once, as under `CUBE_POS == 0` or for a tail, falls to the first cube or the last.
    if (ends := sorted({0, total - 1}.difference(cubes))) and any(not isinstance(each, _SILENT) for each in missed):
        counts.add_other_lines(count(ends, 1))
    return counts


class _Unchecked(Arithmetic):
    def lanewise(self, op: str, element: Element, operands: list[Array], units: Units, span: Span) -> Array:
        return np.asarray(meaning(op, element)(*operands))

    def total(
        self,
        op: str,
        element: Element,
        gather: Callable[[Combine, Array], Array],
        values: Array,
        units: Units,
        span: Span,
    ) -> Array:
        return gather(meaning(op, element), values)


class _Tracer(Interpreter):
    def __init__(self, machine: BatchMachine, group: Units, reached: set[int]) -> None:
        super().__init__(machine, group)
        self._reached = reached
        assert isinstance(machine.memory, TracedMemory)
        self._memory, self._counts = machine.memory, machine.memory.counts
        self._statements = 0
        self._line: Span | None = None  # of a function's call, to which its statements are charged

    def callee(self, call: nodes.Call) -> Interpreter:
        callee = _Tracer(self.machine, self.group, self._reached)
        callee._line = self._line or self._memory.users_line(call.span)
        return callee

    def run(self, block: Block, units: Units) -> Run:
        memory = self._memory
        for statement in block:
            if units.size and not isinstance(statement, _SILENT):
                self._statements += 1
                self._reached.add(id(statement))
                memory.start_statement()
                lanes = memory.planes_of(units) * self._counts.hardware.plane_dim
                self._counts.lanes[self._line or memory.users_line(statement.span)].add(
                    lanes, units.size, memory.weight
                )
                units = yield from super().run((statement,), units)
        return units

    def _run_pausing(self, statement: If | Range | While | Barrier | AnyEffect, units: Units) -> Run:
        if isinstance(statement, Barrier):
            if statement.scope == "cube":
                self._counts.barriers += units.size / self.machine.batch.cube_size * self._memory.weight
        elif isinstance(statement, effects.PlaneOp):
            operands = [units.each(self.evaluate(arg, units)) for arg in statement.args]
            planes = WholePlanes(self.machine.batch, units, self.machine.arithmetic)
            self._take_result(statement, units, planes.perform(statement, operands))
        elif isinstance(statement, effects.TargetOp):
            self._instruction(statement, units)
        else:
            return (yield from super()._run_pausing(statement, units))
        return units

    def _instruction(self, effect: effects.TargetOp, units: Units) -> None:
        """Only its accesses count. It moves no data, and gives zeros."""
        memory = self._memory
        match effect:
            case LoadMatrices(_, row):
                self._wide_access(row, "read", units)
            case CopyInstruction("copy_chunk", place, (Variable() as source, offset)):
                addresses = self.evaluate(offset, units).astype(np.int64) * source.type.size
                memory.request(source, effect.span, "read", addresses, self._counts.hardware.widest_access, units)
                self._wide_access(place, "write", units)
            case CopyInstruction("load_tile" | "store_tile", place, (Variable() as tensor, *_)):
                site = memory.site(tensor, effect.span, "read" if effect.op == "load_tile" else "write")
                size = math.prod(tensor.kind.shape) * place.array.type.size
                self._counts.add_transfers(site, units.size, size, memory.weight)
        if effect.result is not None:
            type = effect.result.type
            self._take_result(effect, units, np.zeros((1, type.line) if type.line else 1, dtype_of(type.element)))

    def _wide_access(self, access: nodes.Access, use: Use, units: Units) -> None:
        memory, array = self._memory, access.array
        items = memory.cells_of(memory.storage(array), access, array.type.scalar, units, self.evaluate)
        memory.request(array, access.span, use, items * array.element.size, self._counts.hardware.widest_access, units)

    def _range(self, statement: Range, units: Units) -> Run:
        start, stop, step = (self.evaluate(each, units) for each in (statement.start, statement.stop, statement.step))
        counts = trip_counts(start, stop, np.where(step == 0, 1, step))
        trips, first, stride = (Register(units, each) for each in (counts, start, step.astype(np.int64)))
        loop, weight = self.machine.loops.innermost, self._memory.weight
        for trip, stands_for in self._trips(int(counts.max()), walk.can_leave(statement.body)):
            units, finished = units.split(trips.read(units) > trip)
            loop.finish(finished)
            if not units.size:
                break
            counter = first.read(units).astype(np.int64) + trip * stride.read(units)
            self.locals[statement.counter.kind] = Register(units, counter.astype(start.dtype))
            self._memory.weight = weight * stands_for
            units = yield from self._iterate(statement.body, units)
        self._memory.weight = weight
        loop.finish(units)
        return NOBODY

    def _trips(self, count: int, may_end_early: bool) -> Iterator[tuple[int, float]]:
        """Each trip to run, and for how many it stands. The first shows what one costs; the last is often partial."""
        budget, before = _OUTER_BUDGET if len(self.machine.loops.running) == 1 else _INNER_BUDGET, self._statements
        done = 0
        # A sample could step over the one trip that ends the loop.
        while done < count and (not done or (may_end_early and self._statements - before < _PATIENCE * budget)):
            yield done, 1
            done += 1
        if done == count:
            return
        rest = count - done - 1
        between = spread(rest, max(_FEWEST_TRIPS, budget // ((self._statements - before) // done + 1)))
        self._counts.is_sample |= len(between) < rest
        yield from ((done + trip, rest / len(between)) for trip in between)
        yield count - 1, 1

    def _while(self, statement: While, units: Units) -> Run:
        loops = self.machine.loops
        if (remaining := (yield from self._repeat(statement, units, loops.steps + _LONGEST_WHILE))).size:
            self._counts.cut_loops[self._memory.users_line(statement.span)] = None
            loops.innermost.finish(remaining)
        return NOBODY
