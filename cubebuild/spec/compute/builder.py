"""The primitives from which NumPy's functions are defined, for one call in `compute`."""

import ast
from collections.abc import Iterable, Sequence
from types import EllipsisType
from typing import TYPE_CHECKING

from cubebuild.ir.types import Element
from cubebuild.spec.compute.computation import (
    Cast,
    Constant,
    Elementwise,
    Indexed,
    Local,
    Reduction,
    Slice,
    Structure,
    StructureOp,
    Term,
    ValueType,
)
from cubebuild.spec.compute.meanings import Evaluated, described, items_of
from cubebuild.spec.compute.ranks import axes_from_start
from cubebuild.support.diagnostics import SpecError

if TYPE_CHECKING:
    from cubebuild.spec.compute.terms import TermReader

WHOLE = Slice(None, None, None)


class Builder:
    """Each term that it returns is kept, so it can be read many times and is computed once."""

    def __init__(self, reader: "TermReader", node: ast.expr) -> None:
        self.reader, self.node, self.span = reader, node, reader.code.span_of(node)

    def error(self, message: str, help: str = "") -> SpecError:
        return self.reader.error(message, self.node, help)

    def term(self, meaning: Evaluated) -> Term:
        return self.reader.shared(self.reader.as_term(meaning, self.node))

    def definition(self, tensor: Evaluated) -> Term:
        term = self.term(tensor)
        while isinstance(term, Local):
            term = self.reader.bindings[term.step].value
        return term

    def type(self, tensor: Evaluated) -> ValueType:
        return self.reader.type_of(self.term(tensor))

    def rank(self, tensor: Evaluated) -> int:
        return self.type(tensor).rank

    def axes(self, given: Evaluated, rank: int) -> list[int]:
        """Distinct, counted from the start, and in the order given. `None` stands for all."""
        if given is None:
            return list(range(rank))
        axes = [self.axis(each, rank) for each in items_of(given)]
        axes_from_start(axes, rank, self.span)
        return axes

    def axis(self, given: Evaluated, rank: int) -> int:
        number = given.value if isinstance(given, Constant) else given
        if type(number) is not int:
            raise self.error(f"an axis must be an integer that is known at compile time, not {described(number)}")
        return axes_from_start([number], rank, self.span)[0]

    def apply(self, op: str, *operands: Evaluated) -> Term:
        return self.term(Elementwise(op, tuple(map(self.term, operands)), self.span))

    def cast(self, element: Element, operand: Evaluated) -> Term:
        if element.is_struct:
            raise self.error(f"a number does not become a `{element}`", f"give each field, as in `{element}(...)`")
        return self.term(Cast("cast", element, self.term(operand), self.span))

    def reduce(self, op: str, operand: Evaluated, axes: Iterable[int], keepdims: bool = False) -> Term:
        return self.term(Reduction(op, self.term(operand), tuple(axes), keepdims, self.span))

    def structure(self, op: StructureOp, *operands: Evaluated, axes: Iterable[int] = ()) -> Term:
        return self.term(Structure(op, tuple(map(self.term, operands)), self.span, tuple(axes)))

    def index(self, tensor: Evaluated, subscripts: Iterable[Term | Slice | EllipsisType | None]) -> Term:
        return self.term(Indexed(self.term(tensor), tuple(subscripts), self.span))

    def extent(self, tensor: Evaluated, axis: int) -> Term:
        return self.structure("extent", tensor, axis)

    def shape(self, tensor: Evaluated) -> list[Term]:
        return [self.extent(tensor, axis) for axis in range(self.rank(tensor))]

    def flattened(self, tensor: Evaluated) -> Term:
        return self.structure("reshape", tensor, -1)

    def count(self, extents: Sequence[Term]) -> Term:
        """Their product as a size, which unlike `m * n` needs no 64-bit integers."""
        return self.structure("size", self.structure("broadcast_to", 0, *extents))

    def zero_like(self, tensor: Evaluated) -> Term:
        """A number that leaves the type of whatever it meets as it is."""
        return self.term(False if self.type(tensor).element.is_bool else 0)

    def fit_for(self, tensor: Evaluated, value: Evaluated) -> Term:
        """The value as an element of the tensor. Floats stay as they are, since only a cast rounds them."""
        element = self.type(tensor).element
        if self.type(value).element.is_complex and not element.is_complex:
            raise self.error(f"a complex number does not become {element}", "use `.real`, `.imag` or `abs`")
        return self.cast(element, value) if element.is_int or element.is_bool else self.term(value)
