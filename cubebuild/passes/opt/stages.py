"""Cuts a loop with a long chain of dependent operations into several loops, over a few trips at a time.

A processor overlaps the trips of a loop only as far as its scheduler holds their waiting instructions, which is about
a hundred. So a trip's time grows as the square of its chain, and two loops with half each are faster than one:

    for (i = 0; i < n; i++)                 while (i < n)
        y[i] = log1p(exp(x[i]))     ->          for (trips = 0; trips < 16 && i < n; trips++, i++)
                                                    at[trips] = i;  e[trips] = exp(x[i])
                                                for (trip = 0; trip < trips; trip++)
                                                    y[at[trip]] = log1p(e[trip])

A function that is too long for one stage is inlined, so that it can be cut too.

It leaves a loop with `break`, `continue` or `return`, and whatever follows a store or needs an earlier trip.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise, takewhile

from cubebuild.ir import build, walk
from cubebuild.ir.constants import constant
from cubebuild.ir.effects import Prefetch
from cubebuild.ir.nodes import (
    Access,
    Apply,
    Assign,
    Block,
    Call,
    Comment,
    Declare,
    Expr,
    Function,
    If,
    Jump,
    Load,
    Print,
    Return,
    Statement,
    Store,
    Subscript,
    While,
)
from cubebuild.ir.rewrite import BodyRewriter, substitute
from cubebuild.ir.types import I32, Type
from cubebuild.ir.variables import Kind, Role, Variable
from cubebuild.passes.analysis.chains import Chains
from cubebuild.passes.opt.inline import inline
from cubebuild.passes.rewriters import TargetRewriter
from cubebuild.passes.state import State

_TRIPS = 16  # in a batch
_MOST_CARRIED = 8  # values from one stage to the next, each of which costs a store and a load
_WORTH_A_STATEMENT = 6  # steps of a call, before and after which a cut should be possible
_ONE = constant(1, I32)


class CutIntoStages(TargetRewriter):
    def __init__(self, state: State) -> None:
        super().__init__(state)
        self.longest, self.lengths = self.table.abilities.longest_chain or 0, dict[Function, int]()

    def is_needed(self) -> bool:
        return self.state.is_for_a_core and self._calls_a_long_function(self.state.body)

    def function(self, function: Function) -> Function:
        return function

    def expr(self, expr: Expr) -> Expr:
        return expr

    def statement(self, statement: Statement) -> None:
        if isinstance(statement, While) and _is_counted(statement) and (stages := self._stages(statement)):
            self._emit_batches(statement, stages)
        else:
            super().statement(statement)

    def _calls_a_long_function(self, block: Block) -> bool:
        calls = (each for each in walk.expressions(block) if isinstance(each, Call) and each.type.line)
        return any(Chains(self.lengths).length(each.function) >= _WORTH_A_STATEMENT for each in calls)

    def _stages(self, loop: While) -> list[Block] | None:
        """The body in parts with about equal chains. All but the last can run ahead of earlier trips."""
        if not self._calls_a_long_function(loop.body):
            return None
        state = _outlasting(loop.body)
        if state.intersection(walk.subexpressions(loop.condition)) or state.intersection(_header(loop)):
            return None
        body = _Unnest(self.ids, Chains(self.lengths), self.longest, state).leading(loop.body)
        groups = [tuple(text) for _, text in walk.with_comments(body)]
        free = len(list(takewhile(lambda group: _can_run_ahead(group, state), groups)))
        chains, reached = Chains(self.lengths), [0]  # how far the chain has come before each group
        for group in groups[: free + 1]:
            reached.append(max(reached[-1], *map(chains.after, group)))
        if (count := -(-reached[-1] // self.longest)) < 2:
            return None
        least = self.longest // 3
        places = [at for at in range(1, len(reached) - 1) if least <= reached[at] <= reached[-1] - least]
        carried = {at: _carried(sum(groups[:at], ()), sum(groups[at:], ())) for at in places}
        costs = {at: len(found) for at, found in carried.items() if _can_be_carried(found)}
        cuts = [0]
        for part in range(1, count):
            aim, later = reached[-1] * part / count, [at for at in costs if reached[at] >= reached[cuts[-1]] + least]
            cuts += sorted(later, key=lambda at: abs(reached[at] - aim) + costs[at])[:1]
        return [sum(groups[first:end], ()) for first, end in pairwise([*cuts, len(groups)])] if cuts[1:] else None

    def _emit_batches(self, loop: While, stages: Sequence[Block]) -> None:
        assert loop.setup and loop.advance
        trips, arrays, loops = self.local("trips", Type(I32)), dict[Variable, Variable](), list[Statement]()
        for number, stage in enumerate(stages):
            trip = self.local("trip", Type(I32)) if number else trips
            used = dict.fromkeys(walk.expressions(stage))
            taken = [Declare(each, Load(_item(arrays[each], trip), each.type)) for each in arrays if each in used]
            later = set(walk.expressions(sum(stages[number + 1 :], ())))
            written = [loop.setup.variable] * (number == 0) + [*filter(None, map(walk.written, walk.statements(stage)))]
            left = sorted((each for each in dict.fromkeys(written) if each in later), key=lambda v: not v.type.line)
            arrays |= {each: self._array_for(each) for each in left if each not in arrays}
            body = (*taken, *stage, *(Store(_item(arrays[each], trip), each) for each in left))
            step = Assign(trip, build.apply("add", trip, 1))
            if number:
                own = {
                    each.variable: self.local(each.variable.name, each.variable.type, each.variable.role)
                    for each in taken
                }
                body = substitute(body, own)
                loops.append(While(build.apply("lt", trip, trips), body, Declare(trip, constant(0, I32)), step))
            else:
                goes_on = build.logical("and", build.apply("lt", trips, _TRIPS), loop.condition)
                loops.append(While(goes_on, (*body, loop.advance, step), span=loop.span))
        note = Comment(f"In {len(stages)} stages, since a processor overlaps short trips better than long ones.")
        batch = (note, *map(Declare, arrays.values()), Declare(trips, constant(0, I32)), *loops)
        self.emit(loop.setup, While(loop.condition, batch, span=loop.span))

    def _array_for(self, variable: Variable) -> Variable:
        return Variable(Kind(Role.PRIVATE, f"{variable.name}_by_trip", next(self.ids), (_TRIPS,)), variable.type)


class _Unnest(BodyRewriter):
    """Gives each long call a statement of its own, or its body, as far as statements can run ahead."""

    def __init__(self, ids: Iterator[int], chains: Chains, longest: int, state: set[Variable]) -> None:
        super().__init__(ids)
        self.chains, self.longest, self.state = chains, longest, state

    def leading(self, block: Block) -> Block:
        with self.capture() as statements:
            for at, each in enumerate(block):
                self.statement(each)
                if not _can_run_ahead((each,), self.state):
                    self.emit(*block[at + 1 :])
                    break
        return tuple(statements)

    def statement(self, statement: Statement) -> None:
        match statement:
            case Declare(_, Call(function, args) as call) if self.chains.length(function) <= self.longest:
                self.emit(replace(statement, value=replace(call, args=self.exprs(args))))
            case Declare() | Assign() | Store():
                super().statement(statement)
            case _:
                self.emit(statement)

    def apply(self, expr: Apply) -> Expr:
        return expr if expr.op in ("if", "and", "or") else replace(expr, args=self.exprs(expr.args))

    def call(self, expr: Call) -> Expr:
        call, length = replace(expr, args=self.exprs(expr.args)), self.chains.length(expr.function)
        if length < _WORTH_A_STATEMENT or not _can_run_ahead((Declare(self.local("", call.type), call),), self.state):
            return call
        if length <= self.longest:
            return self.let(f"{call.function.name}_result", call)
        statements, result = inline(call, self)
        self.emit(Comment(": ".join(filter(None, (call.function.name, call.function.doc.partition("\n")[0])))))
        for each in statements:
            self.statement(each)
        return result


def _is_counted(loop: While) -> bool:
    """Whether it has a header, runs each trip to its end, and may have enough of them."""
    if not (loop.setup and loop.setup.value and loop.advance) or loop.setup.variable.kind.use:
        return False
    first, end = (
        build.number(loop.setup.value),
        walk.is_op(loop.condition, "lt") and build.number(_last(loop.condition)),
    )
    step = build.number(_last(loop.advance.value))
    if first is not None and end and step and end - first < _TRIPS // 2 * step:
        return False
    return not any(isinstance(each, Jump | Return) for each in walk.statements(loop.body))


def _last(expr: Expr) -> Expr:
    return expr.args[-1] if isinstance(expr, Apply) else expr


def _header(loop: While) -> Iterator[Expr]:
    return walk.expressions((loop.advance,) if loop.advance else ())


def _outlasting(body: Block) -> set[Variable]:
    """What one trip can leave for the next."""
    inside = list(walk.statements(body))
    written = {*filter(None, map(walk.written, inside)), *walk.written_arrays(body)}
    return written - {each.variable for each in inside if isinstance(each, Declare)}


def _can_run_ahead(block: Block, state: set[Variable]) -> bool:
    if not all(isinstance(each, Declare | Assign | If | Prefetch | Comment) for each in walk.statements(block)):
        return False
    for function in walk.functions(block):
        if function.sources or any(isinstance(each, Print) for each in walk.statements(function.body)):
            return False
    hints = (each for each in block if not isinstance(each, Prefetch) or state.intersection(_offsets(each)))
    return not state.intersection(walk.expressions(tuple(hints)))


def _offsets(hint: Prefetch) -> Iterator[Expr]:
    return walk.subexpressions(*walk.access_parts(hint.place)[1:])


def _carried(earlier: Block, later: Block) -> list[Declare]:
    used = set(walk.expressions(later))
    return [each for each in earlier if isinstance(each, Declare) and each.variable in used]


def _can_be_carried(declarations: Sequence[Declare]) -> bool:
    """Each must be a plain number or line of them, which is sure to have a value."""
    elements = [each.variable.element for each in declarations]
    are_numbers = all((each.is_int or each.is_float) and each.bits >= 32 for each in elements)
    return are_numbers and len(declarations) <= _MOST_CARRIED and all(each.value for each in declarations)


def _item(array: Variable, trip: Variable) -> Access:
    return Access(array, (Subscript(trip, _ONE, _ONE),))
