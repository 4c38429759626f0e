"""A formula that bounds the loop iterations of a launch, as a driver counts them that gives them a budget.

Such a driver runs several units as one vector. So both arms of a branch count, a loop lasts as long as it does for any
unit, and the trip that finds its condition false is an iteration too, which passes through the loops inside it.

    for j in range(UNIT_POS, n, 64):    # at most ceil_div(n, 64) trips, since UNIT_POS >= 0
        for k in range(3): ...          # so (ceil_div(n, 64) + 1) * (1 + 4) iterations in all

A bound is a polynomial over what the host knows: sizes, scalars, and their quotients, minima and maxima.
"""

import ast
import re
from collections.abc import Iterator
from functools import partial, reduce
from pathlib import Path

from cubebuild.ir import walk
from cubebuild.ir.exits import terminates
from cubebuild.ir.nodes import Apply, Assign, Block, Call, Expr, Function, If, Jump, While
from cubebuild.ir.program import Signature
from cubebuild.ir.types import Element
from cubebuild.ir.variables import Role, Variable
from cubebuild.passes.analysis.integers import SIZE, IntegerFacts, is_scalar_int
from cubebuild.passes.analysis.ranges import after
from cubebuild.passes.state import State
from cubebuild.support.diagnostics import NOWHERE
from cubebuild.support.resources import SPECS
from cubebuild.symbolic.formula import Formula
from cubebuild.symbolic.intervals import ANYTHING, Interval, bounds_after, range_of
from cubebuild.symbolic.polynomial import AtomId, Poly
from cubebuild.symbolic.prover import rank_of
from cubebuild.symbolic.ranges import FormulaRanges
from cubebuild.tables import OPERATIONS

_USELESS = 1 << 24  # a bound with such a number in it comes from the limits of a type
_STEPS_A_BOUND = 200
_SPELLINGS = {"floor_div": "({}) // ({})", "ceil_div": "ceil_div({}, {})", "min": "min({}, {})", "max": "max({}, {})"}
_COMPARISONS = {"lt": (1, 0), "le": (1, 1), "gt": (-1, 0), "ge": (-1, 1)}  # the direction, and whether the end is in
_PORTABLE = {row.portable.partition(".")[2]: op for op, row in OPERATIONS.items() if row.portable}
_PORTABLE |= {"safe_div": "trunc_div", "safe_rem": "trunc_rem"}
_NATIVE_LOOP = re.compile(r"\b(for|while|loop)\b")


class _UnboundedError(Exception):
    pass


def most_iterations(state: State) -> Formula | None:
    """Of a launch that has been through all the passes. None if there is no proof of any bound."""
    if not _has_loops(state.body):
        return Formula("0")
    known = _Facts(state)
    # A WGSL compiler adds a loop that clears each shared array.
    clearing = sum(each.length // state.kernel.grid.units + 2 for each in walk.variables(state.body, Role.SHARED))
    try:
        return Formula(ast.unparse(ast.parse(known.text(_in_block(state.body, known) + clearing))))
    except _UnboundedError:
        return None


class _Facts(IntegerFacts):
    """In which the host can work out each atom that is in `texts`."""

    def __init__(self, state: State) -> None:
        super().__init__(lambda _: None, trusting=True)
        self.texts: dict[AtomId, str] = {}
        signature, geometry, grid = state.program.signature, state.geometry, state.kernel.grid
        trips, abilities = dict(grid.trips), state.context.table.abilities
        required = _required_ranges(signature)
        for each in walk.variables(state.body, Role.SCALAR):
            if each in geometry.counts and not trips.keys() & geometry.counts[each].names:
                self.fixed[each] = self._named(f"max({geometry.counts[each]}, 1)", (1, int(each.element.max)))
            elif each in geometry.counts or each.name in trips:
                self.fixed[each] = self.prover.atom(self.rank, int(each in geometry.counts), int(each.element.max))
            elif each.name in required:
                self.fixed[each] = self._named(each.name, required[each.name])
        is_as_written = not (geometry.fold or grid.indirect or trips)
        self._counts = {f"CUBE_COUNT_{axis}": n for axis, n in zip("XYZ", grid.cubes, strict=True) if is_as_written}
        self._builtins = {f"UNIT_POS_{axis}": (0, n - 1) for axis, n in zip("XYZ", geometry.cube_dim, strict=True)}
        self._builtins |= {"UNIT_POS": (0, grid.units - 1), "UNIT_POS_PLANE": (0, abilities.widest_plane - 1)}
        self._builtins["PLANE_DIM"] = abilities.narrowest_plane, abilities.widest_plane

    def text(self, bound: Poly) -> str:
        terms = []
        for atoms, factor in sorted(bound.terms.items(), key=lambda term: (term[1] < 0, -len(term[0]))):
            factors = [str(abs(factor))] * (abs(factor) != 1 or not atoms) + [f"({self.texts[a]})" for a in atoms]
            terms.append(("- " if factor < 0 else "+ ") + " * ".join(factors))
        return " ".join(terms).removeprefix("+ ") or "0"

    def on_the_host(self, op: str, a: Poly, b: Poly) -> Poly:
        """A divisor must be positive."""
        low, high = self.prover.always(a - b)
        if op in ("min", "max") and (low >= 0 or high <= 0):
            return a if (low >= 0) == (op == "max") else b
        if op.endswith("div") and b.constant and not (parts := a.split(b.constant))[1].terms:
            return parts[0]
        low, high = bounds_after(op, [self.prover.always(a), self.prover.always(b)]) or ANYTHING
        return Poly.of(low) if low == high else self._named(_SPELLINGS[op].format(*map(self.text, (a, b))), (low, high))

    def product(self, a: Poly, b: Poly) -> Poly:
        """Not multiplied out, so that it reads as the loops nest."""
        if a.constant is not None or b.constant is not None:
            return a * b
        interval = bounds_after("mul", [self.prover.always(a), self.prover.always(b)]) or ANYTHING
        return self._named(f"({self.text(a)}) * ({self.text(b)})", interval)

    def most(self, value: Poly) -> Poly | None:
        """An upper bound that the host can work out."""
        return self._most(value, {})

    def _most(self, value: Poly, seen: dict[Poly, Poly | None]) -> Poly | None:
        if any(abs(factor) >= _USELESS for factor in value.terms.values()):
            return None
        if self._is_known(value):
            return value
        if value in seen or len(seen) > _STEPS_A_BOUND:
            return seen.get(value)
        seen[value], found = None, list[Poly]()
        for cases, divisor in self.prover.ceilings(value):
            bounds = [bound for each in cases if (bound := self._most(each, seen)) is not None]
            if len(bounds) == len(cases):
                largest = reduce(partial(self.on_the_host, "max"), bounds)
                found.append(self.on_the_host("floor_div", largest, Poly.of(divisor)))
        if found:  # people read the formula, so it has only the shortest of them, and the least number
            shortest = min(found, key=lambda each: (each.constant is not None, len(self.text(each))))
            least = min(found, key=lambda each: self.prover.always(each)[1])
            is_capped = self.prover.always(least)[1] < min(_USELESS, self.prover.always(shortest)[1])
            seen[value] = self.on_the_host("min", shortest, least) if is_capped else shortest
        return seen[value]

    def unwrapped(self, expr: Expr) -> Poly:
        """A call of an operation's portable function is that operation."""
        if isinstance(expr, Call) and (op := _PORTABLE.get(expr.function.name)) and _is_portable(expr.function):
            expr = Apply(op, expr.args, expr.type)
        return super().unwrapped(expr)

    def _is_known(self, value: Poly) -> bool:
        return all(atom in self.texts for atoms in value.terms for atom in atoms)

    def _named(self, text: str, interval: Interval) -> Poly:
        named = self.prover.numbered(text, SIZE, interval)
        self.texts[named.latest or 0] = text
        return named

    def _position(self, builtin: Variable) -> Poly:
        if builtin.name in self._counts:
            return self._named(f"max({self._counts[builtin.name]}, 1)", (1, int(builtin.element.max)))
        least = int(builtin.name.startswith("CUBE_COUNT"))
        position = self.prover.atom(SIZE + 1, *self._builtins.get(builtin.name, (least, int(builtin.element.max))))
        if (count := builtin.name.replace("CUBE_POS", "CUBE_COUNT")) in self._counts:
            self.prover.define(self.value(Variable(builtin.kind._replace(name=count), builtin.type)) - position - 1)
        return position

    def _quotient(self, op: str, a: Poly, b: Poly) -> Poly:
        if op != "trunc_div" or self.prover.proves(a):
            return self.on_the_host(op.replace("trunc", "floor"), a, b)
        above, below = (self.on_the_host("max", each, Poly.of(0)) for each in (a, -a))
        return self.on_the_host("floor_div", above, b) - self.on_the_host("floor_div", below, b)

    def _exactly(self, op: str, args: list[Poly], element: Element) -> Poly | None:
        if len(args) == 2 and all(map(self._is_known, args)):
            a, b = args
            if op in ("min", "max"):
                return self.on_the_host(op, a, b)
            if op in ("floor_div", "ceil_div", "trunc_div") and self.prover.proves(b - 1):
                return self._quotient(op, a, self.on_the_host("max", b, Poly.of(1)))
        exact = super()._exactly(op, args, element)
        if exact is None and op in ("trunc_div", "trunc_rem") and (divisor := args[1].constant or 0) > 0:
            # Whatever the dividend's sign: the facts from which the optimiser knew it are gone by now.
            quotient = self.prover.atom(rank_of(args[0]), *range_of(element))
            rest = args[0] - quotient * divisor
            self.prover.define(rest + (divisor - 1), -rest + (divisor - 1))
            return quotient if op == "trunc_div" else self.prover.atom(self.rank, 1 - divisor, divisor - 1)
        return exact


def _required_ranges(signature: Signature) -> dict[str, Interval]:
    """Of the sizes and the scalars that are integers, in a call that is not refused."""
    ranges = {name: range_of(element) for name, element in signature.scalars.items() if element.is_int}
    known = FormulaRanges(ranges | dict.fromkeys(signature.sizes, (0, signature.largest_size)))
    for requirement in signature.requirements:
        known = known.assuming(requirement.condition.tree)
    return known.ranges


def _is_portable(function: Function) -> bool:
    """Or made by a pass, and so not the author's."""
    return function.span == NOWHERE or Path(function.span.path).is_relative_to(SPECS / "lib/portable")


def _has_loops(block: Block) -> bool:
    functions = walk.functions(block)
    bodies = (block, *(each.body for each in functions))
    return any(map(_has_native_loops, functions)) or any(
        isinstance(each, While) for body in bodies for each in walk.statements(body)
    )


def _has_native_loops(function: Function) -> bool:
    return any(_NATIVE_LOOP.search(each.text) for each in function.sources)


def _in_block(block: Block, known: _Facts) -> Poly:
    total = Poly.of(0)
    for statement in block if _has_loops(block) else ():
        if isinstance(statement, While):
            total += _in_loop(statement, known)
            known = _forgetting((statement,), known)
            continue
        total += _in_calls(walk.parts(statement), known)
        if not isinstance(statement, If):
            known = after(statement, known)
            continue
        then, otherwise = known.given(statement.condition), known.given(statement.condition, False)
        total += _in_block(statement.then, then) + _in_block(statement.otherwise, otherwise)
        known = _forgetting((statement,), otherwise if terminates(statement.then) else known)
    return total


def _in_calls(roots: list[Expr], known: _Facts) -> Poly:
    total = Poly.of(0)
    for call in (each for each in walk.subexpressions(*roots) if isinstance(each, Call)):
        if _has_native_loops(call.function):
            raise _UnboundedError
        if _has_loops(call.function.body):
            inside, passed = known.fork(), zip(call.function.parameters, call.args, strict=True)
            inside.locals = {each: known.unwrapped(value) for each, value in passed if is_scalar_int(each)}
            total += _in_block(call.function.body, inside)
    return total


def _in_loop(loop: While, known: _Facts) -> Poly:
    setup, advance = [loop.setup] if loop.setup else [], [loop.advance] if loop.advance else []
    ahead = _in_block(tuple(setup), known)
    before = reduce(lambda facts, each: after(each, facts), setup, known)
    head = _forgetting((*loop.body, *advance), before)
    head.rank += 1
    for trips, inside in _proofs(loop, before, head):
        each_trip = _in_calls([loop.condition], head) + _in_block((*loop.body, *advance), inside) + 1
        return ahead + head.product(trips + 1, each_trip)
    raise _UnboundedError


def _proofs(loop: While, before: _Facts, head: _Facts) -> Iterator[tuple[Poly, _Facts]]:
    """A bound on the trips from each counter that the condition tests, with what then holds in the body."""
    for counter, op, end in _tests(loop.condition):
        if (update := _only_update(counter, loop)) is None:
            continue
        (sign, is_inclusive), start, now = _COMPARISONS[op], before.value(counter), head.value(counter)
        inside = head.fork()
        inside.prover.assume((now - start) * sign)  # by induction, if one of the proofs below succeeds
        inside.assume(loop.condition)
        following = inside.value(_plainly(update.value) if update is loop.advance else update.value)
        step, proves = (following - now) * sign, inside.prover.proves
        if proves(now - 1) and (proves(following - now * 2) if sign > 0 else proves(now - following * 2)):
            yield Poly.of(min(inside.prover.here(now)[1].bit_length(), counter.element.bits)), inside
        elif proves(step - 1) and (distance := head.most((head.value(end) - start) * sign + is_inclusive)) is not None:
            stride = head.on_the_host("max", -(head.most(-step) or Poly.of(-1)), Poly.of(1))
            yield head.on_the_host("ceil_div", head.on_the_host("max", distance, Poly.of(0)), stride), inside


def _plainly(advance: Expr) -> Expr:
    """The step of a `range` saturates only where that ends the loop."""
    op = _PORTABLE.get(advance.function.name) if isinstance(advance, Call) else getattr(advance, "op", None)
    if isinstance(advance, Apply | Call) and op in ("sat_add", "sat_sub"):
        return Apply(op.removeprefix("sat_"), advance.args, advance.type)
    return advance


def _tests(condition: Expr) -> Iterator[tuple[Variable, str, Expr]]:
    match condition:
        case Apply("and", parts):
            for part in parts:
                yield from _tests(part)
        case Apply(op, (left, right)) if op in _COMPARISONS and is_scalar_int(left):
            match left:
                case Variable():
                    yield left, op, right
                case Apply("add", (Variable() as counter, ahead)) if left.type.element.is_signed:
                    yield counter, op, Apply("sub", (right, ahead), left.type)


def _only_update(counter: Variable, loop: While) -> Assign | None:
    """The one statement that changes it, if every trip that does not leave the loop gets there."""
    updates = [each for each in walk.statements(loop.body) if walk.written(each) == counter]
    if loop.advance and loop.advance.variable == counter:
        return None if updates else loop.advance
    if len(updates) != 1 or not isinstance(update := updates[0], Assign):
        return None
    may_be_skipped = Jump("continue") in walk.statements(loop.body) or all(each is not update for each in loop.body)
    return None if may_be_skipped else update


def _forgetting(block: Block, known: _Facts) -> _Facts:
    known = known.fork()
    for each in dict.fromkeys(map(walk.written, walk.statements(block))):
        if each and not each.is_array and is_scalar_int(each):
            known.locals[each] = known.unknown(each.element)
    return known
