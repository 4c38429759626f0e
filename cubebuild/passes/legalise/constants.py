"""For compilers that evaluate constant expressions and refuse a file with a faulty one, as WGSL's do.

A body may divide by zero or index out of range in a branch that never runs, and may overflow where that is defined.
So what can be folded is folded here, lane by lane, and a constant that would be refused is hidden behind a call.
"""

from dataclasses import replace
from functools import reduce

from cubebuild.ir import build
from cubebuild.ir.constants import constant
from cubebuild.ir.effects import PlaneShuffle
from cubebuild.ir.nodes import Access, Apply, Call, Declare, Expr, Function, Load, Return, Statement
from cubebuild.ir.variables import Kind, Role, Variable
from cubebuild.passes.lower.bounds import offset_of, with_offsets
from cubebuild.passes.rewriters import TargetRewriter
from cubebuild.passes.state import State
from cubebuild.symbolic.formula import Number
from cubebuild.tables import OPERATIONS

Lanes = tuple[Number, ...]


class HideConstants(TargetRewriter):
    def __init__(self, state: State) -> None:
        super().__init__(state)
        self.named: dict[Variable, Lanes] = {}  # some compilers take an immutable local that holds a constant for one

    def function(self, function: Function) -> Function:
        outer, self.named = self.named, {}
        rewritten = super().function(function)
        self.named = outer
        return rewritten

    def statement(self, statement: Statement) -> None:
        super().statement(statement)
        match statement, self.out[-1:]:
            case Declare(), [Declare(variable, value)] if value and variable.is_immutable:
                if lanes := self._known(value):
                    self.named[variable] = lanes
            case PlaneShuffle("plane_shuffle"), [PlaneShuffle(lane=lane) as shuffle]:
                self.out[-1] = replace(shuffle, lane=self._within(lane, self.table.abilities.widest_plane))

    def access(self, access: Access) -> Access:
        access = super().access(access)
        array = access.array
        lengths = (None if array.has_length else array.length, *(array.kind.leaf.counts if array.kind.leaf else ()))
        return with_offsets(access, lambda offset, depth: self._within(offset, lengths[depth]))

    def load(self, expr: Load) -> Expr:
        access = self.access(expr.access)
        values, offset = access.array.kind.values, self._known(offset_of(access))
        if values is None or offset is None:
            return Load(access, expr.type)
        lanes = values.items[int(offset[0]) * expr.type.lanes :][: expr.type.lanes]
        return _joined([constant(lane, expr.type.element) for lane in lanes], expr)

    def apply(self, expr: Apply) -> Expr:
        rewritten = super().apply(expr)
        if not isinstance(rewritten, Apply) or rewritten.op in ("splat", "line"):
            return rewritten
        op, (first, *others) = rewritten.op, rewritten.args
        operands = [lanes for arg in rewritten.args if (lanes := self._known(arg))]
        if len(operands) == len(rewritten.args):
            if folded := _folded(rewritten, operands):
                return folded
            first = _hidden(first)
        if op in ("trunc_div", "trunc_rem") and 0 in (self._known(others[0]) or ()):
            others = [_hidden(others[0])]
        elif op in ("shl", "shr", "raw_shl", "raw_shr"):
            others = [self._shift_count(others[0], first.type.element.bits)]
        elif op == "clamp":
            low, high = map(self._known, others)
            if low and high and any(a > b for a, b in zip(low, high, strict=True)):
                others = [_hidden(others[0]), others[1]]
        return replace(rewritten, args=(first, *others))

    def _shift_count(self, count: Expr, width: int) -> Expr:
        lanes = self._known(count)
        if lanes is None or all(0 <= lane < width for lane in lanes):
            return count
        return _joined([constant(lane % width, count.type.element) for lane in lanes], count)

    def _within(self, index: Expr, length: int | None) -> Expr:
        known = self._known(index)
        return _hidden(index) if known and (known[0] < 0 or (length is not None and known[0] >= length)) else index

    def _known(self, expr: Expr) -> Lanes | None:
        """The lanes of a constant. `expr` is rewritten already, so if it is constant it is a literal or a name."""
        if isinstance(expr, Variable):
            return self.named.get(expr) if expr.constant_value is None else (expr.constant_value,)
        if not (isinstance(expr, Apply) and expr.op in ("splat", "line")):
            return None
        lanes = tuple(lane for arg in expr.args for lane in self._known(arg) or ())
        return lanes * (expr.type.lanes // len(lanes)) if len(lanes) == len(expr.args) else None


def _folded(expr: Apply, operands: list[Lanes]) -> Expr | None:
    """None if a lane has no defined value, or none that a literal can give."""
    args = [[constant(n, arg.type.element) for n in lanes] for arg, lanes in zip(expr.args, operands, strict=True)]
    lanes: list[Expr]
    if expr.op == "lane":
        lanes = [args[0][int(operands[1][0]) % len(args[0])]]
    elif combine := OPERATIONS[expr.op].combine:
        lanes = [reduce(lambda a, b: build.apply(combine, a, b), list[Expr](args[0]))]
    else:
        scalar = Apply(expr.op, tuple(arg[0] for arg in args), expr.type.scalar)
        lanes = [build.rebuild(scalar, tuple(arg[at % len(arg)] for arg in args)) for at in range(expr.type.lanes)]
    return None if any(build.number(lane) is None for lane in lanes) else _joined(lanes, expr)


def _joined(lanes: list[Expr], like: Expr) -> Expr:
    return build.line(lanes) if like.type.line else lanes[0]


def _hidden(expr: Expr) -> Expr:
    value = Variable(Kind(Role.IMMUTABLE, "value"), expr.type)
    doc = "Keeps a constant from the compiler's checks, which apply even to code that never runs."
    return Call(Function("at_run_time", (value,), expr.type, (Return(value),), doc), (expr,))
