"""Unrolls the short loops that would otherwise keep a private array out of registers.

A register cannot be chosen at run time, so `for i in range(4): sums[i] += x` needs a copy of its body for each `i`.
A target with `syntax.unroll` leaves the copying to its own compiler: the loop stays, with its counter marked for the
printer. So does a loop over the lanes of a line, which is an array there.

It leaves a loop with `break`, `continue` or `return`, and an array that other indices also read.
"""

from collections.abc import Iterator

from cubebuild.ir import build, walk
from cubebuild.ir.nodes import Apply, Assign, Block, Comment, Expr, Jump, Load, Range, Return, Statement, Store
from cubebuild.ir.rewrite import BodyRewriter, fresh_locals, substitute
from cubebuild.ir.variables import Role, Variable

_MOST_TRIPS = 8
_MOST_STATEMENTS = 1000  # of one loop, once it is unrolled


def unroll_short_loops(body: Block, ids: Iterator[int], by_hint: bool) -> Block:
    short = {each.counter for each in walk.statements(body) if isinstance(each, Range) and _trips(each)}
    nodes = [*walk.statements(body), *walk.expressions(body)] if short else []
    uses = [each for each in nodes if isinstance(each, Load | Store) and each.access.array.role is Role.PRIVATE]
    indexed = [(use, _variables(*(each.index for each in use.access.subscripts))) for use in uses]
    in_memory = {  # whatever is unrolled, as they are read by other indices or several items at once
        use.access.array
        for use, variables in indexed
        if isinstance(use, Load) and (variables - short or use.type.lanes > use.access.array.line_size)
    }
    counters = short & {each for use, variables in indexed if use.access.array not in in_memory for each in variables}
    if not by_hint:
        return _Unrolling(ids, counters).block(body) if counters else body
    counters |= short & _variables(*(each.args[1] for each in nodes if isinstance(each, Apply) and each.op == "lane"))
    counters |= short & _variables(*(each.lane for each in nodes if isinstance(each, Assign) and each.lane))
    marked = {each: each.unrolled() for each in counters}
    return substitute(body, marked) if marked else body


def _trips(loop: Range) -> range:
    """The counter's values, if they are few and the loop always runs to its end. Otherwise none."""
    bounds = [int(known) for bound in (loop.start, loop.stop, loop.step) if (known := build.number(bound)) is not None]
    is_short = len(bounds) == 3 and loop.counter != loop.counter.unrolled(1) and not range(*bounds)[_MOST_TRIPS:]
    is_whole = is_short and not any(isinstance(each, Jump | Return) for each in walk.statements(loop.body))
    return range(*bounds) if is_whole else range(0)


def _variables(*exprs: Expr) -> set[Variable]:
    return {e for e in walk.subexpressions(*exprs) if isinstance(e, Variable) and e.role is not Role.CONSTANT}


class _Unrolling(BodyRewriter):
    def __init__(self, ids: Iterator[int], counters: set[Variable]) -> None:
        super().__init__(ids)
        self.counters = counters

    def statement(self, statement: Statement) -> None:
        if not (isinstance(statement, Range) and statement.counter in self.counters):
            super().statement(statement)
            return
        body, trips, counter = self.block(statement.body), _trips(statement), statement.counter
        if len(list(walk.statements(body))) * len(trips) > _MOST_STATEMENTS:
            self.emit(statement)
            return
        for trip in trips:
            self.emit(*substitute(body, fresh_locals(body, self.ids) | {counter: build.literal(trip, counter.type)}))
            body = tuple(each for each in body if not isinstance(each, Comment))
