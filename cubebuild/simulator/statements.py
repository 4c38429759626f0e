"""Runs statements in lockstep. Each takes the units that reach it, and returns those that go on to the next."""

import math
from functools import cached_property
from typing import assert_never

import numpy as np

from cubebuild.arrays import Array, dtype_of
from cubebuild.diagnostics import Note
from cubebuild.ir.nodes import (
    Assign,
    Barrier,
    Block,
    Call,
    Comment,
    Declare,
    Effect,
    If,
    Jump,
    Print,
    Range,
    Return,
    Statement,
    Store,
    While,
)
from cubebuild.ir.types import Element, Number, Type
from cubebuild.ir.variables import Role
from cubebuild.simulator import atomics
from cubebuild.simulator.copies import Copies
from cubebuild.simulator.expressions import Evaluator
from cubebuild.simulator.faults import Fault, calls_leading_to, fault
from cubebuild.simulator.loops import is_a_trap, trip_counts
from cubebuild.simulator.matrices import Fragments
from cubebuild.simulator.planes import Planes, require_whole
from cubebuild.simulator.tiles import Teams
from cubebuild.simulator.units import NOBODY, Register, Units, first_true
from cubebuild.tables import OPERATIONS

_PATIENCE = 1000  # steps of a `while` before it is first suspected of being endless


class Interpreter(Evaluator):
    _result: Register  # of the function being run

    @cached_property
    def fragments(self) -> Fragments:
        return Fragments()

    @cached_property
    def copies(self) -> Copies:
        return Copies()

    def run(self, block: Block, units: Units) -> Units:
        for statement in block:
            if not units.size:
                break
            self.machine.coverage.ran(statement)
            units = self._execute(statement, units)
        return units

    def call(self, call: Call, units: Units) -> Array:
        function, callee = call.function, Interpreter(self.machine)
        for parameter, arg in zip(function.parameters, call.args, strict=True):
            callee.locals[parameter.kind] = Register(units, self.evaluate(arg, units))
        callee._result = Register(units, _zero(function.result))
        try:
            callee.run(function.body, units)
        except Fault as inner:
            calls = Note(f"in this call of `{function.name}`", call.span), *calls_leading_to(call.span)
            raise Fault(inner.diagnostic._replace(notes=(*inner.diagnostic.notes, *calls))) from None
        return callee._result.read(units)

    def _execute(self, statement: Statement, units: Units) -> Units:
        match statement:
            case Declare():
                self._declare(statement, units)
            case Assign():
                self._assign(statement, units)
            case Store():
                values = self.evaluate(statement.value, units)
                self.machine.memory.store(self.locate(statement.access, statement.value.type, units), units, values)
            case If():
                then, otherwise = units.split(self.evaluate(statement.condition, units))
                self.machine.coverage.branched(statement, then, otherwise)
                return units.rejoin((self.run(statement.then, then), self.run(statement.otherwise, otherwise)))
            case Range() | While():
                with self.machine.loops.enter(statement) as loop:
                    if isinstance(statement, Range):
                        self._range(statement, units)
                    else:
                        self._while(statement, units)
                return units.rejoin(loop.finished)
            case Jump():
                loop = self.machine.loops.innermost
                (loop.finished if statement.to == "break" else loop.continuing).append(units)
                return NOBODY
            case Return():
                if statement.value is not None:
                    self._result.write(units, self.evaluate(statement.value, units))
                return NOBODY
            case Barrier(scope):
                require_whole(scope, f"barrier, `sync_{scope}()`", self.machine.batch, units, statement.span)
                self.machine.memory.timeline.barrier(scope, units)
            case Effect(op) if OPERATIONS[op].form == "matrix":
                self.fragments.perform(Teams(self.machine, self.evaluate, statement, units, "plane"))
            case Effect(op) if OPERATIONS[op].form == "copy":
                self.copies.perform(Teams(self.machine, self.evaluate, statement, units, "cube"))
            case Effect():
                self._effect(statement, units)
            case Print():
                self._print(statement, units)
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

    def _range(self, statement: Range, units: Units) -> None:
        start, stop, step = (self.evaluate(e, units) for e in (statement.start, statement.stop, statement.step))
        if where := first_true(step == 0):
            who = self.machine.batch.name_unit(units.index[where[0]])
            raise fault(f"the step of this range is zero, in {who}", statement.span)
        counts = trip_counts(start, stop, step)
        shortest = int(counts.min())
        trips, stride = Register(units, counts), Register(units, step.astype(start.dtype))
        counter = Register(units, start)
        loop = self.machine.loops.innermost
        while units.size:
            if loop.iterations >= shortest:
                units, finished = units.split(trips.read(units) > loop.iterations)
                loop.finish(finished)
            self.locals[statement.counter.kind] = counter
            units = self._iterate(statement.body, units)
            counter = Register(units, counter.read(units) + stride.read(units))

    def _while(self, statement: While, units: Units) -> None:
        """Now and then one cube finishes alone: if the loop is endless, that reaches the step limit far sooner."""
        loops, patience = self.machine.loops, _PATIENCE
        while (units := self._repeat(statement, units, loops.steps + patience)).size:
            if is_a_trap(statement):
                who = self.machine.batch.name_unit(units.index[0])
                raise fault(
                    f"this loop is endless: {who} is in it, and nothing there changes its condition", statement.span
                )
            scouts, units = self.machine.batch.split_first_cube(units)
            steps = loops.steps
            self._repeat(statement, scouts, math.inf)
            if units.size:
                loops.steps = steps
            patience *= 8

    def _repeat(self, statement: While, units: Units, last_step: float) -> Units:
        """Returns the units that are still in the loop after that step."""
        loops = self.machine.loops
        while units.size and loops.steps < last_step:
            units, finished = units.split(self.evaluate(statement.condition, units))
            loops.innermost.finish(finished)
            units = self._iterate(statement.body, units)
        return units

    def _iterate(self, body: Block, units: Units) -> Units:
        if not units.size:
            return units
        loops = self.machine.loops
        loops.step(units)
        continuing = loops.innermost.continuing = []
        at_the_end = self.run(body, units)
        return units.rejoin([at_the_end, *continuing]) if continuing else at_the_end

    def _effect(self, effect: Effect, units: Units) -> None:
        machine = self.machine
        place = effect.access and self.locate(effect.access, effect.access.array.type.scalar, units)
        operands = [units.each(self.evaluate(arg, units)) for arg in effect.args]
        if place:
            machine.memory.touch(place, atomics.use_of(effect), units)
            values = atomics.perform(effect, place.storage.data, units.each(place.cells), operands)
        else:
            require_whole("plane", f"plane operation, `{effect.op}`", machine.batch, units, effect.span)
            values = Planes(machine.batch, units).perform(effect, operands)
        if effect.result is None or values is None:
            return
        if effect.result.is_immutable:
            self.locals[effect.result.kind] = Register(units, values)
        else:
            self.locals[effect.result.kind].write(units, values)

    def _print(self, statement: Print, units: Units) -> None:
        columns = [(units.each(self.evaluate(value, units)), value.type.element) for value in statement.values]
        for row in range(units.size):
            words = [_format(values.item(row), element) for values, element in columns]
            self.machine.on_print("".join(t + word for t, word in zip(statement.texts, [*words, ""], strict=True)))


def _zero(type: Type) -> Array:
    return np.zeros((1,) if type.line is None else (1, type.line), dtype_of(type.element))


def _format(value: Number, element: Element) -> str:
    """As C's `printf` does, with %d or %g."""
    return f"{float(value):g}" if element.is_float else str(value).lower()
