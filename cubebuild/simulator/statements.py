"""Runs statements in lockstep. Each takes the units that reach it, and returns those that go on to the next.

A run is a generator. It pauses before each atomic, so that other groups can act first, and at each statement for which
a whole plane or cube must meet.
"""

import math
from collections.abc import Generator
from contextlib import suppress
from typing import assert_never, cast

import numpy as np

from cubebuild.arrays import Array, dtype_of
from cubebuild.ir import walk
from cubebuild.ir.effects import AnyEffect, Atomic, Effect, Fence, Prefetch
from cubebuild.ir.nodes import (
    Assert,
    Assign,
    Barrier,
    Block,
    Call,
    Comment,
    Declare,
    If,
    Jump,
    Print,
    Range,
    Return,
    Store,
    While,
)
from cubebuild.ir.types import Type
from cubebuild.ir.variables import Role
from cubebuild.simulator.expressions import Evaluator
from cubebuild.simulator.faults import Fault, FaultKind, calls_leading_to, fault
from cubebuild.simulator.loops import cannot_exit, may_spin, trip_counts
from cubebuild.simulator.machine import BatchMachine
from cubebuild.simulator.printing import line_of
from cubebuild.simulator.scheduling.rendezvous import Arrival
from cubebuild.simulator.units import NOBODY, Register, Units, first_true
from cubebuild.support.diagnostics import Note

Run = Generator[Arrival | None, None, Units]

_FIRST_CHECK = 1000  # steps of a `while` before it is first suspected of being endless
_MAY_PAUSE = (If, Range, While, Barrier, Effect)


class Interpreter(Evaluator):
    _result: Register  # of the function being run

    def __init__(self, machine: BatchMachine, group: Units) -> None:
        super().__init__(machine)
        self.group = group

    def run(self, block: Block, units: Units) -> Run:
        for statement in block:
            if not units.size:
                break
            self.machine.coverage.ran(statement)
            if isinstance(statement, _MAY_PAUSE):
                units = yield from self._run_pausing(statement, units)
            else:
                units = self._execute(statement, units)
        return units

    def call(self, call: Call, units: Units) -> Array:
        function, callee = call.function, self.callee(call)
        for parameter, arg in zip(function.parameters, call.args, strict=True):
            callee.locals[parameter.kind] = Register(units, self.evaluate(arg, units))
        callee._result = Register(units, _zero(function.result))
        try:
            _without_pause(callee.run(function.body, units))
        except Fault as inner:
            calls = Note(f"in this call of `{function.name}`", call.span), *calls_leading_to(call.span)
            raise Fault(inner.diagnostic._replace(notes=(*inner.diagnostic.notes, *calls)), inner.kind) from None
        return callee._result.read(units)

    def callee(self, call: Call) -> "Interpreter":
        return Interpreter(self.machine, self.group)

    def _run_pausing(self, statement: If | Range | While | Barrier | AnyEffect, units: Units) -> Run:
        match statement:
            case If():
                then, otherwise = units.split(self.evaluate(statement.condition, units))
                self.machine.coverage.branched(statement, then, otherwise)
                if then.size:
                    then = yield from self.run(statement.then, then)
                if otherwise.size:
                    otherwise = yield from self.run(statement.otherwise, otherwise)
                return units.rejoin((then, otherwise))
            case Range() | While():
                with self.machine.loops.enter(statement) as loop:
                    if isinstance(statement, Range):
                        yield from self._range(statement, units)
                    else:
                        yield from self._while(statement, units)
                return units.rejoin(loop.finished)
            case _ if isinstance(statement, Atomic):
                yield None
                self._take_result(statement, units, self._atomic(statement, units))
            case Fence():
                self.machine.memory.fence(units)
            case Prefetch():
                pass
            case Barrier() | Effect():
                yield (arrival := Arrival(statement, units, self.evaluate))
                if isinstance(statement, Effect):
                    self._take_result(statement, units, arrival.result)
            case _:
                assert_never(statement)
        return units

    def _execute(
        self, statement: Declare | Assign | Store | Jump | Return | Print | Assert | Comment, units: Units
    ) -> Units:
        match statement:
            case Declare():
                self._declare(statement, units)
            case Assign():
                self._assign(statement, units)
            case Store():
                values = self.evaluate(statement.value, units)
                self.machine.memory.store(self.locate(statement.access, statement.value.type, units), units, values)
            case Jump():
                loop = self.machine.loops.innermost
                (loop.finished if statement.to == "break" else loop.continuing).append(units)
                return NOBODY
            case Return():
                if statement.value is not None:
                    self._result.write(units, self.evaluate(statement.value, units))
                return NOBODY
            case Print():
                self._print(statement, units)
            case Assert():
                self._assert(statement, units)
            case Comment():
                pass
            case _:
                assert_never(statement)
        return units

    def _declare(self, statement: Declare, units: Units) -> None:
        variable, value = statement.variable, statement.value
        if variable.role is Role.PRIVATE:
            self.private_arrays[variable.kind] = self.machine.memory.allocate(variable)
        else:
            values = _zero(variable.type) if value is None else self.evaluate(value, units)
            self.locals[variable.kind] = Register(units, values)

    def _assign(self, statement: Assign, units: Units) -> None:
        variable = statement.variable
        register, values = self.locals[variable.kind], self.evaluate(statement.value, units)
        if statement.lane is not None:
            lane = self.machine.memory.lane(self.evaluate(statement.lane, units), variable.type, units, statement.span)
            values = np.where(lane[:, None] == np.arange(variable.line_size), values[:, None], register.read(units))
        register.write(units, values)

    def _range(self, statement: Range, units: Units) -> Run:
        start, stop, step = (self.evaluate(e, units) for e in (statement.start, statement.stop, statement.step))
        if where := first_true(step == 0):
            who = self.machine.batch.name_unit(units.index[where[0]])
            raise fault(f"the step of this range is zero, in {who}", statement.span, kind=FaultKind.DIVISION)
        counts = trip_counts(start, stop, step)
        shortest = int(counts.min())
        trips, stride = Register(units, counts), Register(units, step.astype(start.dtype))
        counter = Register(units, start)
        loop, skipped = self.machine.loops.innermost, self.machine.loops.skipped(statement, shortest)
        while units.size:
            if skipped and loop.iterations == skipped.start:
                leap = np.array([skipped.stop - skipped.start], np.uint64).astype(start.dtype)
                counter = Register(units, counter.read(units) + leap * stride.read(units))
                loop.iterations = skipped.stop
            if loop.iterations >= shortest:
                units, finished = units.split(trips.read(units) > loop.iterations)
                loop.finish(finished)
            self.locals[statement.counter.kind] = counter
            units = yield from self._iterate(statement.body, units)
            counter = Register(units, counter.read(units) + stride.read(units))
        return NOBODY

    def _while(self, statement: While, units: Units) -> Run:
        """At growing intervals one cube runs on alone: if the loop is endless, that reaches the step limit sooner."""
        batch, loops, interval = self.machine.batch, self.machine.loops, _FIRST_CHECK
        while (units := (yield from self._repeat(statement, units, loops.steps + interval))).size:
            if cannot_exit(statement):
                who = batch.name_unit(units.index[0])
                raise fault(
                    f"this loop is endless: {who} is in it, and nothing there changes its condition", statement.span
                )
            if may_spin(statement):
                units = self._require_progress(statement, units)
            if units.size and self.group.size == batch.everyone.size:  # several groups must keep their iteration counts
                first_cube, units = batch.split_first_cube(units)
                steps = loops.steps
                yield from self._repeat(statement, first_cube, math.inf)
                if units.size:
                    loops.steps = steps
            interval *= 8
        return NOBODY

    def _require_progress(self, statement: While, units: Units) -> Units:
        """Goes round once while no other group acts. If that changes nothing, only another unit can end the loop."""
        memory, inside = self.machine.memory, list(walk.statements(statement.body))
        arrays = [each.place.array for each in inside if isinstance(each, Atomic)]
        declared = {each.variable.kind for each in inside if isinstance(each, Declare)}
        assigned = {v.kind for v in map(walk.written, inside) if v and not v.is_immutable} - declared

        def state() -> list[bytes]:
            memory.drain()
            held = (units.each(self.locals[kind].read(units)) for kind in assigned)
            return [each.tobytes() for each in (*held, *(memory.storage(array).data for array in arrays))]

        before = state()
        remaining = _without_pause(self._repeat(statement, units, self.machine.loops.steps + 1))
        if remaining.size == units.size and state() == before:
            who = self.machine.batch.name_unit(units.index[0])
            raise fault(
                f"this loop is endless: {who} spins in it until another unit acts",
                statement.span,
                help="a device need not run one unit while another waits for it; use `sync_cube()`, or a new launch",
            )
        return remaining

    def _repeat(self, statement: While, units: Units, last_step: float) -> Run:
        """Returns the units that are still in the loop after that step."""
        loops = self.machine.loops
        while units.size and loops.steps < last_step:
            units, finished = units.split(self.evaluate(statement.condition, units))
            loops.innermost.finish(finished)
            units = yield from self._iterate(statement.body, units)
        return units

    def _iterate(self, body: Block, units: Units) -> Run:
        if not units.size:
            return units
        loops = self.machine.loops
        loops.step(units)
        continuing = loops.innermost.continuing = []
        at_the_end = yield from self.run(body, units)
        return units.rejoin([at_the_end, *continuing]) if continuing else at_the_end

    def _atomic(self, effect: Atomic, units: Units) -> Array | None:
        machine = self.machine
        place = self.locate(effect.place, effect.place.array.type.scalar, units)
        operands = [units.each(self.evaluate(arg, units)) for arg in effect.args]
        return machine.memory.atomic(
            effect, place, operands, units, machine.scheduler.atomic_order(effect, machine.batch, units)
        )

    def _take_result(self, effect: Effect, units: Units, values: Array | None) -> None:
        if effect.result is None or values is None:
            return
        if effect.result.is_immutable:
            self.locals[effect.result.kind] = Register(units, values)
        else:
            self.locals[effect.result.kind].write(units, values)

    def _print(self, statement: Print, units: Units) -> None:
        columns = [units.each(self.evaluate(value, units)) for value in statement.values]
        for row in range(units.size):
            self.machine.on_print(line_of(statement, columns, row))

    def _assert(self, statement: Assert, units: Units) -> None:
        _, failing = units.split(self.evaluate(statement.condition, units))
        if not failing.size:
            return
        first = Units(failing.index[:1])

        def shown(line: Print) -> str:
            with suppress(Fault):
                return line_of(line, [self.evaluate(value, first) for value in line.values], 0, is_exact=True)
            return ""

        who, operands = (
            self.machine.batch.name_unit(first.index[0]),
            ", ".join(filter(None, map(shown, statement.operands))),
        )
        message = shown(statement.message) or "?".join(statement.message.texts)
        notes = [Note(f"there, {operands}")] * bool(operands)
        raise fault(f"assertion failed in {who}: {message}", statement.span, *notes, kind=FaultKind.ASSERTION)


def _without_pause(run: Run) -> Units:
    """For code in which units do not meet."""
    while True:
        try:
            arrival = next(run)
        except StopIteration as end:
            return cast(Units, end.value)
        assert arrival is None


def _zero(type: Type) -> Array:
    return np.zeros((1,) if type.line is None else (1, type.line), dtype_of(type.element))
