"""The length of the chains of operations on lines, in which each waits for the one before."""

from cubebuild.ir import walk
from cubebuild.ir.nodes import Assign, Call, Declare, Expr, Function, Load, Return, Statement
from cubebuild.ir.variables import Variable
from cubebuild.tables import OPERATIONS

_SLOW = {"div": 4, "sqrt": 4}  # in steps, of which most operations take one


class Chains:
    """Follows straight code. What a branch or a loop does is taken to be rare, and scalars have units of their own."""

    def __init__(self, lengths: dict[Function, int]) -> None:
        self._lengths = lengths  # of the functions that have been met
        self._ready: dict[Variable, int] = {}

    def after(self, statement: Statement) -> int:
        """The step at which the statement's value is ready."""
        if isinstance(statement, Declare | Assign) and statement.value:
            step = self._ready[statement.variable] = self._step(statement.value)
            return step
        return max(map(self._step, walk.parts(statement)), default=0)

    def length(self, function: Function) -> int:
        if function not in self._lengths:
            inner = Chains(self._lengths)
            steps = [(inner.after(each), each) for each in function.body]
            self._lengths[function] = max([1, *(step for step, each in steps if isinstance(each, Return))])
        return self._lengths[function]

    def _step(self, expr: Expr) -> int:
        if isinstance(expr, Variable):
            return self._ready.get(expr, 0)
        if isinstance(expr, Load) or not expr.type.line:
            return 0
        if isinstance(expr, Call):
            return max(map(self._step, expr.args), default=0) + self.length(expr.function)
        fuses = expr.op in ("add", "sub") and expr.type.element.is_float
        operands = (self._step(each) - (fuses and walk.is_op(each, "mul")) for each in expr.args)
        return max(operands, default=0) + _SLOW.get(expr.op, int(OPERATIONS[expr.op].cost != "free"))
