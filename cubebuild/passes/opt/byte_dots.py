"""Gives `dot4` a cheaper form where one word's bytes are all below 128, as unpacked quantised weights are.

Such bytes are the same signed or unsigned, so the product can take whichever instruction a target has. On x86 they
also keep `pmaddubsw` from saturating.

It leaves two unsigned words, and a function that any caller gives larger bytes.
"""

from dataclasses import replace

from cubebuild.ir import walk
from cubebuild.ir.nodes import Apply, Block, Expr, Function
from cubebuild.ir.types import I32
from cubebuild.passes.analysis.known_bits import KnownBits, Scope
from cubebuild.passes.rewriters import TargetRewriter

_SIGNS = 0x80808080


class NarrowByteDots(TargetRewriter):
    def is_needed(self) -> bool:
        bodies = (self.state.body, *(function.body for function in walk.functions(self.state.body)))
        return any(_is_signed_dot(each) for body in bodies for each in walk.expressions(body))

    def kernel(self, body: Block) -> Block:
        self.bits = KnownBits(body)
        self.scope: Scope = None
        return self.block(body)

    def function(self, function: Function) -> Function:
        outer, self.scope = self.scope, function
        rewritten = super().function(function)
        self.scope = outer
        return rewritten

    def apply(self, expr: Apply) -> Expr:
        if _is_signed_dot(expr):
            a, b, total = expr.args
            if self.spellings.operation("dot4_small", expr.type):
                if self._is_small(a):
                    expr = replace(expr, op="dot4_small")
                elif expr.op == "dot4" and self._is_small(b):
                    expr = replace(expr, op="dot4_small", args=(b, a, total))
            elif self.spellings.operation("dot4", expr.type.scalar) and self._is_small(a):
                expr = replace(expr, op="dot4")
        return super().apply(expr)

    def _is_small(self, words: Expr) -> bool:
        return not self.bits.possible(words, self.scope) & _SIGNS


def _is_signed_dot(expr: Expr) -> bool:
    return walk.is_op(expr, "dot4", "dot4_mixed") and expr.type.element == I32
