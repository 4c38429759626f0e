"""What a dimension needs if the device, which works it out again in the index type, is to agree with the host.

Sums and products come out right even if they wrap on the way. Any other operation needs operands that fit.
"""

import ast
import math
from collections.abc import Callable, Iterator, Sequence

from cubebuild.ir.program import Parameter, Requirement, Signature
from cubebuild.symbolic.formula import Formula
from cubebuild.symbolic.intervals import Interval, intersection, range_of
from cubebuild.symbolic.ranges import FormulaRanges, operands_of


def requirements_to_fit(signature: Signature) -> Iterator[Requirement]:
    """Those that the ranges of the sizes and scalars do not settle already."""
    fitting = Fitting(signature)
    for tensor in signature.buffers:
        for dimension in tensor.shape:
            for condition in fitting.conditions(dimension.tree):
                yield Requirement(Formula(ast.unparse(condition)), tensor.span)
        for condition in _for_fields(tensor, fitting):
            yield Requirement(Formula(ast.unparse(condition)), tensor.span)


def _for_fields(tensor: Parameter, fitting: "Fitting") -> Iterator[ast.expr]:
    """A field of every struct, such as `x.speeds`, is a tensor too, so the index type must count its elements."""
    if (most := max((math.prod(leaf.shape) for leaf in tensor.type.element.leaves), default=1)) > 1:
        count = Formula(" * ".join(f"({each})" for each in (*tensor.shape, most)))
        if (fitting.of(count.tree) or (0, 0))[1] > (limit := fitting.of_a_size[1]):
            yield ast.Compare(count.tree, [ast.LtE()], [ast.Constant(limit)])


def is_against_overflow(condition: str, signature: Signature) -> bool:
    """Judged by the text alone, so that it also recognises those that an earlier version of cubebuild derived."""
    limits = signature.largest_size, signature.index_type.max
    return any(f"<= {limit}" in condition or f"-{limit} <=" in condition for limit in limits)


def integer_ranges(signature: Signature) -> dict[str, Interval]:
    """Of its sizes, and of its scalars that are integers or bools."""
    scalars = {name: range_of(each) for name, each in signature.scalars.items() if each.is_int or each.is_bool}
    return dict.fromkeys(signature.sizes, (0, signature.largest_size)) | scalars


class Fitting(FormulaRanges):
    """The ranges of formulas once their `conditions` hold."""

    def __init__(self, signature: Signature, is_a_size: Callable[[ast.expr], bool] = lambda _: False) -> None:
        """`is_a_size` tells of any other formula that is known to have the range of a size."""
        super().__init__(integer_ranges(signature))
        self.is_a_size, self.of_a_size = is_a_size, (0, signature.largest_size)
        self.limit = int(signature.index_type.max)

    def conditions(self, node: ast.expr) -> Iterator[ast.expr]:
        """The conditions that each operand fits the index type, wherever it must and might not."""
        for operand, guard in operands_of(node):
            inner = self.assuming(guard) if guard else self
            found = [*inner.conditions(operand), *(() if _wraps(node) else inner.within(operand, self.limit))]
            yield from (ast.IfExp(guard, each, ast.Constant(True)) if guard else each for each in found)

    def within(self, node: ast.expr, limit: int) -> Iterator[ast.expr]:
        low, high = self.of(node) or (0, 0)  # no kernel computes a float in a dimension
        sides = [ast.Constant(-limit)] * (low < -limit - 1) + [node] + [ast.Constant(limit)] * (high > limit)
        if len(sides) > 1:
            yield ast.Compare(sides[0], [ast.LtE()] * (len(sides) - 1), sides[1:])

    def of(self, node: ast.expr, follow_guards: bool = True) -> Interval | None:
        found = super().of(node, follow_guards)
        narrower = found and intersection(found, self.of_a_size)
        return narrower if narrower and narrower != found and self.is_a_size(node) else found

    def after(self, node: ast.expr, operands: Sequence[Interval]) -> Interval | None:
        limit = self.limit  # `within` has required each operand to fit, unless it may wrap
        fitted = [
            (-limit if low < -limit - 1 else min(low, limit), max(min(high, limit), -limit)) for low, high in operands
        ]
        return super().after(node, operands if _wraps(node) else fitted)


def _wraps(node: ast.expr) -> bool:
    """Whether operands that have wrapped give it the right value, once that has wrapped too."""
    if isinstance(node, ast.UnaryOp):
        return not isinstance(node.op, ast.Not)
    return isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add | ast.Sub | ast.Mult)
