"""Range analysis: what is known about integers and conditions before each statement of a body.

One walk goes through the body in order. It records the value of each integer local as a polynomial, and the
inequalities that the tests on the way imply. Passes then put their own questions to the facts at a statement.

    j = UNIT_POS        # j = u, where 0 <= u < 8
    while j < n:        # j = u + 8t, for an unknown t >= 0
        y[j] = x[j]     # n - 1 - u - 8t >= 0, so both subscripts are in range
        j += 8          # j = u + 8t + 8

For a local that a loop assigns, the analysis guesses that it only rises, only falls, or is never negative, and checks
each guess at every assignment. Above, `j` still rises after `j += 8`, because `j < n` rules out an overflow. If a guess
fails, the loop is analysed again without it.
"""

import math
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Literal, NamedTuple, TypeVar

from cubebuild.ir import build, walk
from cubebuild.ir.exits import terminates
from cubebuild.ir.nodes import Apply, Assign, Block, Declare, Expr, Function, If, Range, Statement, While
from cubebuild.ir.rewrite import Rewriter
from cubebuild.ir.variables import Role, Variable
from cubebuild.passes.analysis.integers import IntegerFacts, is_scalar_int, never_changes, wrapping_type
from cubebuild.symbolic.polynomial import Poly

_Facts = TypeVar("_Facts", bound=IntegerFacts)
_Claim = Literal["rises", "falls", "natural"]
_CLAIMS: tuple[_Claim, ...] = ("rises", "falls", "natural")
_RULED_OUT = {"add": "falls", "mul": "falls", "shl": "falls", "sub": "rises", "shr": "rises", "floor_div": "rises"}


class _Invariant(NamedTuple):
    """A guess at what a loop keeps true of a local."""

    loop: int  # its identity
    variable: Variable
    claim: _Claim
    limit: Poly

    def margin(self, value: Poly) -> Poly:
        return self.limit - value if self.claim == "falls" else value - self.limit


class Ranges:
    """The facts at each statement, which it knows by identity. At a `while`, they hold before each test."""

    def __init__(self, body: Block, entry: IntegerFacts) -> None:
        self.entry = entry
        self._facts: dict[int, tuple[Statement, IntegerFacts]] = {}  # holding a statement keeps its identity taken
        self._refuted: set[tuple[int, Variable, _Claim]] = set()
        self._block(body, entry, ())
        for identity, places in Counter(map(id, walk.statements(body))).items():
            if places > 1:  # one object in several places, where different things may hold
                self._facts[identity] = self._facts[identity][0], entry

    def at(self, statement: Statement) -> IntegerFacts:
        return self._facts.get(id(statement), (statement, self.entry))[1]

    def extend(self, statements: Iterable[Statement], known: IntegerFacts) -> None:
        """Gives facts to the statements that a pass has made, so that the next pass needs no analysis of its own."""
        for statement in statements:
            if id(statement) not in self._facts:
                self._facts[id(statement)] = statement, known
                for block in walk.blocks(statement):
                    self.extend(block, known)

    def _block(self, block: Block, known: IntegerFacts, invariants: tuple[_Invariant, ...]) -> IntegerFacts:
        for statement in block:
            self._facts[id(statement)] = statement, known
            if isinstance(statement, If):
                known = self._if(statement, known, invariants)
            elif isinstance(statement, Range | While):
                known = self._loop(statement, known, invariants)
            else:
                known, target = after(statement, known), walk.written(statement)
                for guess in (each for each in invariants if each.variable == target):
                    value = known.locals[guess.variable]
                    if not (known.is_exact(value, guess.variable.element) and known.prover.proves(guess.margin(value))):
                        self._refuted.add(guess[:3])
        return known

    def _if(self, branch: If, before: IntegerFacts, invariants: tuple[_Invariant, ...]) -> IntegerFacts:
        ends = []
        for block, holds in ((branch.then, True), (branch.otherwise, False)):
            end = self._block(block, before.given(branch.condition, holds), invariants)
            if not terminates(block):
                ends.append(end)
        if len(ends) != 2:
            return ends[0] if ends else before
        known = before.fork()
        for variable in _updates((branch,), before):
            known.locals[variable] = known.prover.one_of(known.rank, [before.alternative(e, variable) for e in ends])
        return known

    def _loop(self, loop: Range | While, before: IntegerFacts, invariants: tuple[_Invariant, ...]) -> IntegerFacts:
        updates = _updates(loop.body, before)
        self._refuted |= {(id(loop), each, "natural") for each in updates if not before.at_least(each, 0)}
        start = before.value(loop.start if isinstance(loop, Range) else 0)  # before the body assigns a local in it
        while True:
            inside, guesses = self._any_iteration(loop, updates, before, before.rank + 1)
            if isinstance(loop, Range):
                _count(loop, start, inside)
            else:
                self._facts[id(loop)] = loop, inside
                inside = inside.given(loop.condition)
            self._block(loop.body, inside, (*invariants, *guesses))
            if not any(guess[:3] in self._refuted for guess in guesses):
                # Every assignment keeps the invariants, so they also hold after a `break`.
                return self._any_iteration(loop, updates, before, before.rank)[0]

    def _any_iteration(
        self, loop: Range | While, updates: dict[Variable, list[Expr | None]], before: IntegerFacts, rank: int
    ) -> tuple[IntegerFacts, list[_Invariant]]:
        """Gives each local that the loop assigns an unknown value, which keeps the guesses not yet refuted."""
        known, guesses = before.fork(), []
        known.rank = rank
        for variable, values in updates.items():
            start, changes = known.value(variable), [_change(variable, value) for value in values]
            ruled_out = {_RULED_OUT.get(op) for op, _ in changes}
            claims = [c for c in _CLAIMS if c not in ruled_out and (id(loop), variable, c) not in self._refuted]
            if "rises" in claims and all(op == "add" and amount for op, amount in changes):
                now = start + _trips(variable, known) * math.gcd(*(amount for _, amount in changes))
                known.prover.assume(-now + int(wrapping_type(variable.element).max))
            else:
                now = known.unknown(variable.element)
            known.locals[variable] = now
            for claim in claims:
                guesses.append(_Invariant(id(loop), variable, claim, Poly.of(0) if claim == "natural" else start))
                known.prover.assume(guesses[-1].margin(now))
        return known, guesses


def after(statement: Statement, known: _Facts) -> _Facts:
    """The facts after a statement that holds no others."""
    target = walk.written(statement)
    if target is None or target.is_array:
        return known
    value = statement.value if isinstance(statement, Declare | Assign) else None
    if is_scalar_int(target):
        known = known.fork()
        known.locals[target] = known.unwrapped(value) if value else known.unknown(target.element)
    elif value and target.is_immutable and target.type == build.TRUE.type and never_changes(value):
        known = known.fork()
        known.conditions = known.conditions | {target: value}
    return known


def _count(loop: Range, start: Poly, known: IntegerFacts) -> None:
    """Learns the counter's value in any iteration, also under the mutable name that loop lowering gives it."""
    stop, step = known.value(loop.stop), known.value(loop.step)
    if sign := 1 if known.prover.proves(step) else -1 if known.prover.proves(-step) else 0:
        value = start + _trips(loop.counter, known) * (sign * step.content)
        known.prover.assume((stop - value) * sign - 1)
    else:
        value = known.unknown(loop.counter.element)
    known.locals[loop.counter] = known.locals[loop.counter.with_role(Role.MUTABLE)] = value


def _trips(variable: Variable, known: IntegerFacts) -> Poly:
    return known.prover.atom(known.rank, 0, 1 << max(variable.element.bits, 32))


def _updates(block: Block, before: IntegerFacts) -> dict[Variable, list[Expr | None]]:
    """The integer locals from outside a block that it overwrites, with the values, where it shows them."""
    found: dict[Variable, list[Expr | None]] = {}
    for statement in walk.statements(block):
        target = walk.written(statement)
        if target and target in before.locals:
            found.setdefault(target, []).append(statement.value if isinstance(statement, Assign) else None)
    return found


def _change(variable: Variable, value: Expr | None) -> tuple[str, int]:
    """The operation of an update such as `i += 4`, and its operand if that is constant."""
    if isinstance(value, Apply) and len(value.args) == 2 and value.args[0] == variable:
        return value.op, int(build.number(value.args[1]) or 0)
    return "", 0


class RangeRewriter(Rewriter):
    """A pass that reads `self.known`: the facts at the statement, and in the arm of `if`, `and` or `or`, that it is in.

    What it emits for a statement takes over that statement's facts, so it must not change what any local holds.
    """

    def __init__(self, ids: Iterator[int], ranges: Ranges) -> None:
        super().__init__(ids)
        self.ranges = ranges
        self._path: list[IntegerFacts | tuple[Expr, bool]] = []  # a test is only assumed once a pass asks something

    @property
    def known(self) -> IntegerFacts:
        return self._known(len(self._path) - 1)

    def _known(self, depth: int) -> IntegerFacts:
        step = self._path[depth]
        if isinstance(step, tuple):
            step = self._path[depth] = self._known(depth - 1).given(*step)
        return step

    @contextmanager
    def knowing(self, step: IntegerFacts | tuple[Expr, bool]) -> Iterator[None]:
        self._path.append(step)
        yield
        self._path.pop()

    def block(self, block: Block) -> Block:
        with self.capture() as rewritten:
            for statement in block:
                first, known = len(rewritten), self.ranges.at(statement)
                with self.knowing(known):
                    self.statement(statement)
                self.ranges.extend(rewritten[first:], known)
        return tuple(rewritten)

    def apply(self, expr: Apply) -> Expr:
        if expr.op not in ("if", "and", "or"):
            return super().apply(expr)
        test = self.expr(expr.args[0])

        def arm(position: int, holds: bool) -> Expr:
            with self.knowing((expr.args[0], holds)):
                return self.expr(expr.args[position])

        if expr.op == "if":
            return self.choose(test, lambda: arm(1, True), lambda: arm(2, False), expr.span)
        with self.capture() as needs:
            right = arm(1, expr.op == "and")
        return self.short_circuit(expr.op, test, right, tuple(needs), expr.span)

    def function(self, function: Function) -> Function:
        outer, entry = self.ranges, self.ranges.entry.for_a_function()
        entry.locals = {each: entry.unknown(each.element) for each in function.parameters if is_scalar_int(each)}
        self.ranges = Ranges(function.body, entry)
        rewritten, self.ranges = super().function(function), outer
        return rewritten
