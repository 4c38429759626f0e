"""Scalar arguments of several numbers: pairs, complex numbers, lines, small arrays and structs.

An array is a view of a private array that nothing writes. A read at a known place becomes the argument's own number,
so the array is made only for a body that indexes it at run time.
"""

import math
from collections.abc import Mapping, Sequence

from cubebuild.frontend import fields, views
from cubebuild.frontend.values import Record, Value
from cubebuild.ir import build, composites, walk
from cubebuild.ir.constants import constant
from cubebuild.ir.nodes import Access, Apply, Block, Declare, Expr, Load, Statement, Store, Subscript
from cubebuild.ir.program import Parameter
from cubebuild.ir.rewrite import BodyRewriter
from cubebuild.ir.scalars import batched
from cubebuild.ir.types import Element, Type
from cubebuild.ir.variables import Kind, Role, Variable, named

Contents = dict[Variable, Sequence[Expr]]  # of each array: its elements, row by row and lane by lane


def value_of(scalar: Parameter, index: Element, contents: Contents) -> Value:
    """Adds each array in it to `contents`."""
    leaves = map(_elements_of, scalar.fields)

    def value(name: str, type: Type, shape: tuple[int, ...]) -> Value:
        if shape:
            array = Variable(Kind(Role.PRIVATE, name, len(contents), shape, use="argument"), type)
            contents.update({each: next(leaves) for each in fields.arrays_behind(array)})
            return views.whole(array, [constant(length, index) for length in shape], index)
        if (struct := type.element).is_struct:
            return Record(struct, tuple(value(f"{name}.{each.name}", each.type, each.shape) for each in struct.fields))
        return _item(next(leaves), type)

    return value(scalar.name, scalar.type, scalar.lengths[: -1 if scalar.type.line else None])


def with_contents(body: Block, contents: Contents, index: Element) -> Block:
    if not contents:
        return body
    body = _KnownPlaces(contents).block(body)
    start: list[Statement] = []
    for array in (each for each in walk.variables(body, Role.PRIVATE) if each in contents):
        start.append(Declare(array))
        for position, lanes in enumerate(batched(contents[array], array.line_size)):
            place = Subscript(constant(position, index), constant(array.length, index), constant(1, index))
            start.append(Store(Access(array, (place,)), _item(lanes, array.type)))
    return (*start, *body)


def _elements_of(leaf: Parameter) -> list[Expr]:
    numbers: list[Expr] = [named(Role.SCALAR, name, Type(each)) for name, each in leaf.scalars.items()]
    element = leaf.type.element
    return [composites.joined(a, b, element) for a, b in batched(numbers, 2)] if element.part else numbers


def _item(lanes: Sequence[Expr], type: Type) -> Expr:
    return build.line(lanes) if type.line else lanes[0]


class _KnownPlaces(BodyRewriter):
    def __init__(self, contents: Mapping[Variable, Sequence[Expr]]) -> None:
        super().__init__(iter(()))
        self.contents = contents

    def apply(self, expr: Apply) -> Expr:
        """It folds nothing: that would need the passes that remove pairs and complex numbers to have run."""
        args = self.exprs(expr.args)
        return expr if args is expr.args else Apply(expr.op, args, expr.type, expr.span)

    def load(self, expr: Load) -> Expr:
        access = expr.access
        first = _first_element(access) if access.array in self.contents else None
        if first is None or not _is_within_its_axis(access, expr.type):
            return super().load(expr)
        return _item(self.contents[access.array][first : first + expr.type.lanes], expr.type)


def _first_element(access: Access) -> int | None:
    """None unless it is known, and in bounds: the simulator reports a stray index."""
    array, offset = access.array, 0
    for each in access.subscripts:
        index, extent, stride = (build.number(part) for part in (each.index, each.extent, each.stride))
        if index is None or extent is None or stride is None or not 0 <= index < extent:
            return None
        offset += math.trunc(index * stride)
    lane = 0 if access.lane is None else build.number(access.lane)
    if lane is None or not (0 <= lane < array.line_size and 0 <= offset < array.length):
        return None
    return offset * array.line_size + math.trunc(lane)


def _is_within_its_axis(access: Access, type: Type) -> bool:
    """Of a known place, whether a run of items from there ends in time."""
    last, items = access.subscripts[-1], -(-type.lanes // access.array.line_size)
    return (build.number(last.index) or 0) + items <= (build.number(last.extent) or 0)
