"""Structs: their layout, which is C's on every target, and the variables through which a body reaches their fields.

No expression has a struct's type. Two fields never overlap, so each `Leaf` of a tensor of structs is a tensor in its
own right: a variable of the leaf's element, whose axes are the tensor's and then the leaf's. Until the pass `structs`,
nothing needs to know where its bytes lie.
"""

import math
from collections.abc import Iterable
from dataclasses import replace
from typing import SupportsInt

from cubebuild.ir import build
from cubebuild.ir.constants import constant
from cubebuild.ir.nodes import Access, Subscript
from cubebuild.ir.types import Element, Field, Leaf, Type
from cubebuild.ir.variables import Variable
from cubebuild.support.integers import round_up


def struct(name: str, members: Iterable[tuple[str, Type, tuple[int, ...]]], align: int = 1, doc: str = "") -> Element:
    """Each member is a name, a type and a shape, and goes at the first offset that its element's alignment allows."""
    fields, end = [], 0
    for label, type, shape in members:
        fields.append(field := Field(label, type, shape, round_up(end, type.element.alignment)))
        end, align = field.offset + field.size, max(align, type.element.alignment)
    bits = 8 * round_up(end, align)
    return Element(name, "struct", bits, "void", None, None, 0, 0, 0, False, "none", 0.0, tuple(fields), align, doc)


def leaf_variable(tensor: Variable, leaf: Leaf) -> Variable:
    return Variable(tensor.kind._replace(leaf=leaf), Type(leaf.element))


def leaf_variables(tensor: Variable) -> list[Variable]:
    """Any tensor but one of structs is its own only leaf."""
    return [leaf_variable(tensor, leaf) for leaf in tensor.element.leaves] or [tensor]


def dense(access: Access) -> Access:
    """With the strides that it would have if its leaf were a row-major tensor of its own. Any other access is kept."""
    if access.array.kind.leaf is None:
        return access

    def scaled(each: Subscript) -> Subscript:
        items = constant(items_below(access.array, each), each.stride.type.element)
        return Subscript(each.index, each.extent, build.times(each.stride, items))

    return replace(access, subscripts=tuple(map(scaled, access.subscripts)))


def items_below(array: Variable, subscript: Subscript) -> int:
    """How many of a leaf's elements each step of this subscript's stride passes."""
    return math.prod(array.kind.leaf.counts[subscript.depth :]) if array.kind.leaf else 1


def place_in(array: Variable, position: Iterable[SupportsInt]) -> str:
    """As a body would name the element at this position, such as `p[3].velocity[1]`."""
    fields = array.kind.leaf.path if array.kind.leaf else ()
    indices, text = [str(int(each)) for each in position], ""
    for field in reversed(fields):
        lane = f"[{indices.pop()}]" if field.type.line else ""
        own = [indices.pop() for _ in field.shape][::-1]
        text = f".{field.name}{_bracketed(own)}{lane}{text}"
    return f"{array.name}{_bracketed(indices)}{text}"


def _bracketed(indices: list[str]) -> str:
    return f"[{', '.join(indices)}]" if indices else ""
