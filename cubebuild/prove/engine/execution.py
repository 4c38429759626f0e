"""Runs a body once, for an arbitrary unit. Both sides of a branch are taken, and their values merged."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple, assert_never, cast

from cubebuild.ir.effects import Effect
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
    Statement,
    Store,
    While,
)
from cubebuild.ir.variables import Kind, Role
from cubebuild.prove.doubts import Property
from cubebuild.prove.engine.cursor import Path
from cubebuild.prove.engine.effects import Effects
from cubebuild.prove.engine.expressions import DATA
from cubebuild.prove.engine.memory import OWN
from cubebuild.prove.engine.terms import FALSE, PLAIN, Condition, Term
from cubebuild.prove.engine.values import Opaque, Value, chosen, lanes_of, traits_of

RESULT = Kind(Role.MUTABLE, "the result")


class State(NamedTuple):
    path: Path
    locals: dict[Kind, Value]


class Execution(Effects, ABC):
    # The states of the units that have left the present trip, loop or function. A result is the local `RESULT`.
    left: dict[str, list[State]]

    @abstractmethod
    def loop(self, statement: Range | While) -> None: ...

    @property
    def state(self) -> State:
        return State(self.path, dict(self.locals))

    def run(self, block: Block) -> None:
        for statement in block:
            if not self.is_reached:
                return
            self._execute(statement)

    def join(self, states: Sequence[State], common: Path) -> None:
        """Goes on with the units of all these states, each of whose paths starts with `common`."""
        states = [each for each in states if FALSE not in each.path]
        if len(states) < 2:
            self.path, self.locals = states[0] if states else ((*common, FALSE), self.locals)
            return
        tests = [self.terms.all(*each.path[len(common) :]) for each in states]
        merged = states[-1].locals
        for test, (_, values) in zip(tests[-2::-1], states[-2::-1], strict=True):
            merged = {
                kind: chosen(self.terms, test, values[kind], old) for kind, old in merged.items() if kind in values
            }
        self.path, self.locals = common, merged
        self.narrow(self.terms.any(*tests))

    def call(self, call: Call) -> Value:
        function, arguments = call.function, [*map(self.evaluate, call.args)]
        if not function.body:
            return self.unknown(call.type, OWN | DATA)
        caller, left = State(self.path, self.locals), self.left
        self.locals = {parameter.kind: value for parameter, value in zip(function.parameters, arguments, strict=True)}
        self.left = {"return": []}
        self.run(function.body)
        self.join(self.left["return"], caller.path)
        result = self.locals.get(RESULT) if self.is_reached else None
        (self.path, self.locals), self.left = caller, left
        return self.unknown(call.type, OWN | DATA) if result is None else result

    def _execute(self, statement: Statement) -> None:
        match statement:
            case Declare(variable, value):
                self.locals.pop(variable.kind, None)
                if not variable.is_array:
                    # The front end sees to it that a variable is set on every path before it is read.
                    self.locals[variable.kind] = self.evaluate(value) if value else self.unknown(variable.type, PLAIN)
            case Assign():
                self._assign(statement)
            case Store(access, value):
                lanes = lanes_of(self.evaluate(value))
                stored = lanes if value.type.element.is_int else None
                self.touch(self.locate(access, value.type), value.type, writes=True, stored=stored)
                # A line that fills an array of scalars, to pick lanes from, is remembered until the next store.
                self.locals.pop(access.array.kind, None)
                if (
                    stored
                    and access.array.role is Role.PRIVATE
                    and len(stored) == access.array.length
                    and not access.array.type.line
                ):
                    self.locals[access.array.kind] = stored
            case If():
                self._branch(statement)
            case Range() | While():
                self.loop(statement)
            case Jump(to):
                self._leave(to)
            case Return(value):
                if value is not None:
                    self.locals[RESULT] = self.evaluate(value)
                self._leave("return")
            case Barrier():
                self.barrier(statement)
            case Effect(result=result):
                found = self.perform(statement)
                if result is not None:
                    self.locals[result.kind] = self.unknown(result.type, OWN | DATA) if found is None else found
            case Print(_, values):
                for each in values:
                    self.evaluate(each)
            case Assert(condition):
                holds = self.truth(condition)
                self.require(Property.ASSERTIONS, holds, statement.span, "this assertion may fail")
                self.assume(holds)
            case Comment():
                pass
            case _:
                assert_never(statement)

    def _assign(self, statement: Assign) -> None:
        variable, value = statement.variable, self.evaluate(statement.value)
        if statement.lane is not None:
            lane, old = self.number(statement.lane), self.locals[variable.kind]
            self.require_lane(lane, variable.type, statement.span)
            if isinstance(old, tuple):
                lanes = (chosen(self.terms, self.terms.equal(lane, at), value, each) for at, each in enumerate(old))
                value = cast(tuple[Term, ...], tuple(lanes))
            else:
                value = Opaque(traits_of(self.terms, old, value, lane))
        self.locals[variable.kind] = value

    def _branch(self, statement: If) -> None:
        test: Condition = self.truth(statement.condition)
        before, ends, is_whole = self.state, [], True
        for condition, block in ((test, statement.then), (-test, statement.otherwise)):
            self.path, self.locals = before.path, dict(before.locals)
            self.narrow(condition)
            entered = self.path
            self.run(block)
            ends.append(State(self.path, self.locals))
            is_whole &= self.path == entered
        self.join(ends, before.path)
        if is_whole:
            self.path = before.path

    def _leave(self, to: str) -> None:
        self.left[to].append(self.state)
        self.path += (FALSE,)
