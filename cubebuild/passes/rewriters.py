"""The base classes of a target's passes."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import replace

from cubebuild.ir.constants import constant
from cubebuild.ir.extensions import Extension
from cubebuild.ir.nodes import Apply, Block, Expr, Function, Load
from cubebuild.ir.rewrite import Rewriter
from cubebuild.ir.types import Type
from cubebuild.ir.variables import Role, Variable, named
from cubebuild.passes.state import State


class TargetRewriter(Rewriter):
    """A pass over one launch. Its `variable` is also applied to the tensors, which the body need not all name."""

    adds = Extension.NONE

    def __init__(self, state: State) -> None:
        super().__init__(state.ids)
        self.state, self.context = state, state.context
        self.table, self.spellings, self.lines = self.context.table, self.context.spellings, self.context.table.lines
        self.grid, self.index = state.kernel.grid, state.program.signature.index_type

    def is_needed(self) -> bool:
        """A quick test, which spares rebuilding a body in which nothing would change."""
        return True

    def kernel(self, body: Block) -> Block:
        return self.block(body)

    def number(self, value: int) -> Expr:
        return constant(value, self.index)

    def builtin(self, name: str) -> Variable:
        return named(Role.BUILTIN, name, Type(self.index))


class Retyping(Rewriter, ABC):
    """Gives each variable, load and function result the type that `held_as` puts in place of its own."""

    @abstractmethod
    def held_as(self, type: Type) -> Type: ...

    def variable(self, variable: Variable) -> Variable:
        return variable if (type := self.held_as(variable.type)) == variable.type else variable.with_type(type)

    def load(self, expr: Load) -> Expr:
        return Load(self.access(expr.access), self.held_as(expr.type))

    def function(self, function: Function) -> Function:
        return replace(super().function(function), result=self.held_as(function.result))


class Narrowing(Retyping):
    """Turns a lanewise function into the same function of narrower lines."""

    def __init__(self, ids: Iterator[int], narrowed: Callable[[Type], Type]) -> None:
        super().__init__(ids)
        self.narrowed = narrowed

    def held_as(self, type: Type) -> Type:
        return self.narrowed(type) if type.line else type

    def apply(self, expr: Apply) -> Expr:
        return Apply(expr.op, self.exprs(expr.args), self.held_as(expr.type), expr.span)
