"""Views of one field of the structs in a tensor or array, and the accesses that they come to.

Such a view's arrays have the path to the field as their `leaf`, and the field's type. A tensor keeps that in the IR.
A shared or private array of structs has no layout that anyone could see, so it becomes an ordinary array for each leaf.
"""

import math
from dataclasses import replace

from cubebuild.frontend.values import Axis, View
from cubebuild.ir import build
from cubebuild.ir.constants import constant
from cubebuild.ir.nodes import Access, Subscript
from cubebuild.ir.types import Element, Field, Leaf
from cubebuild.ir.variables import Variable


def selected(view: View, field: Field, index: Element) -> View:
    """With the view's own axes, and then the field's."""
    depth, shape = depth_of(view.arrays[0]) + 1, field.shape
    axes = (
        Axis(constant(length, index), constant(math.prod(shape[k + 1 :]), index), depth)
        for k, length in enumerate(shape)
    )
    arrays = tuple(_within(array, field) for array in view.arrays)
    contiguous = not view.axes or (view.contiguous and not shape)
    only = Subscript(constant(0, index), constant(1, index), constant(1, index))  # of a tensor with no axes
    fixed = view.fixed if view.fixed or view.axes else (only,)
    return View(arrays, view.which, fixed, (*view.axes, *axes), contiguous)


def depth_of(array: Variable) -> int:
    return len(array.kind.leaf.path) if array.kind.leaf else 0


def resolved(access: Access) -> Access:
    """An access through a view, as the IR has it."""
    array = access.array
    if (leaf := array.kind.leaf) is None:
        return access
    if not array.has_length:
        counts = [math.prod(field.shape) for field in leaf.path]
        subscripts = (_scaled(each, math.prod(counts[each.depth :])) for each in access.subscripts)
        return replace(access, array=_held_in(array), subscripts=tuple(replace(each, depth=0) for each in subscripts))
    if (lanes := array.type.line) is None:
        return access
    depth, index = len(leaf.path), access.subscripts[0].stride.type.element
    outer = (_scaled(each, lanes) if each.depth == depth else each for each in access.subscripts)
    lane = Subscript(access.lane or constant(0, index), constant(lanes, index), constant(1, index), depth)
    return replace(access, array=_held_in(array), subscripts=(*outer, lane), lane=None)


def arrays_behind(array: Variable) -> list[Variable]:
    """Those of the IR that hold the items of a view's array."""
    if not array.element.is_struct:
        return [_held_in(array)]
    return [each for field in array.element.fields for each in arrays_behind(_within(array, field))]


def _within(array: Variable, field: Field) -> Variable:
    struct, path = array.kind.leaf or (array.element, ())
    return Variable(array.kind._replace(leaf=Leaf(struct, (*path, field))), field.type)


def _held_in(array: Variable) -> Variable:
    if (leaf := array.kind.leaf) is None:
        return array
    if array.has_length:
        return array.with_type(array.type.scalar)
    shape = (*array.kind.shape, *(length for field in leaf.path for length in field.shape))
    return Variable(array.kind._replace(name=array.label, shape=shape, leaf=None), array.type)


def _scaled(subscript: Subscript, items: int) -> Subscript:
    return replace(subscript, stride=build.times(subscript.stride, constant(items, subscript.stride.type.element)))
