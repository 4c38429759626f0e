"""Accesses: each must be in bounds, and is noted for the search for races. What memory holds is mostly unknown."""

import math
from abc import ABC
from collections.abc import Sequence
from typing import Any, NamedTuple

from cubebuild.ir.nodes import Access, Load
from cubebuild.ir.structs import dense
from cubebuild.ir.tiles import EVERY
from cubebuild.ir.types import Type
from cubebuild.ir.variables import Role, Variable
from cubebuild.prove.doubts import Property
from cubebuild.prove.engine.expressions import DATA, Evaluator
from cubebuild.prove.engine.terms import ONE, TRUE, ZERO, Condition, Traits, Varies
from cubebuild.prove.engine.trace import Touch
from cubebuild.prove.engine.values import Value, is_followed, lane_at
from cubebuild.support.diagnostics import Span
from cubebuild.symbolic.intervals import Interval, intersection, range_of
from cubebuild.symbolic.polynomial import Poly

OWN = Traits(Varies.UNIT)


class Step(NamedTuple):
    """A subscript's values."""

    at: Poly
    extent: Poly
    stride: Poly


class Place(NamedTuple):
    array: Variable
    offset: Poly  # in items
    lane: Poly | None
    within: Condition
    indices: tuple[Poly, ...] | None
    span: Span


class Memory(Evaluator, ABC):
    def load(self, load: Load) -> Value:
        array = load.access.array
        if array.role is Role.MATRIX:
            self.locate_tile(load.access, ())
            return self.unknown(load.type, OWN | DATA)
        place = self.locate(load.access, load.type)
        self.touch(place, load.type, writes=False)
        traits = self.terms.traits(place.offset, place.lane or ZERO)
        if array.role is Role.PRIVATE:
            if isinstance(held := self.locals.get(array.kind), tuple) and not load.type.line:
                return lane_at(self.terms, held, place.offset)
            return self.unknown(load.type, OWN | DATA)
        if array.kind in self.launch.written or array.role is Role.SHARED:
            # Units of a cube that read one cell here agree on it, or else a write races with one of them.
            return self.unknown(
                load.type, traits | Traits(Varies.UNIT if self.launch.has_fence else Varies.CUBE) | DATA
            )
        if not is_followed(array.element):
            return self.unknown(load.type, traits)
        first = place.offset * array.line_size + (place.lane or ZERO)
        with self.where(place.within):
            lanes = tuple(self._element(array, first + lane) for lane in range(load.type.lanes))
        values = tuple(self.terms.less(ZERO, each) for each in lanes) if array.element.is_bool else lanes
        return values if load.type.line else values[0]

    def _element(self, array: Variable, cell: Poly) -> Poly:
        """Of an array that never changes."""
        terms = self.terms
        if array.kind.values:
            items = [int(each) for each in array.kind.values.items]
            if cell.constant is not None:
                return Poly.of(items[cell.constant % len(items)])
            return terms.read(array, cell, (min(items), max(items)))
        low, high = (
            None if end is None else self.launch.number(end)
            for end in self.launch.ranges.get(array.label, (None, None))
        )
        whole = range_of(array.element)
        low, high = Poly.of(whole[0]) if low is None else low, Poly.of(whole[1]) if high is None else high
        stated: Interval = terms.interval(low)[0], terms.interval(high)[1]
        value = terms.read(array, cell, intersection(whole, stated) or whole, DATA)
        if (in_range := terms.between(low, value, high)) != TRUE:
            self.assume(in_range)
        return value

    def locate(self, access: Access, type: Type) -> Place:
        access, array, terms = dense(access), access.array, self.terms
        subscripts = [Step(*map(self.number, (each.index, each.extent, each.stride))) for each in access.subscripts]
        run = type.lanes if array.type.line is None else 1
        lane = None if access.lane is None else self.number(access.lane)
        place = self._checked(array, subscripts, run, access.span)
        if lane is not None:
            place = place._replace(
                lane=lane, within=terms.all(place.within, self.require_lane(lane, array.type, access.span))
            )
        return place

    def locate_tile(
        self, tile: Access, shape: Sequence[int], corner: Sequence[Poly] = ()
    ) -> tuple[Place, list[Poly], list[Poly]]:
        """Any one cell of the part that has this shape, its position there, and what the units must agree on.

        Cells beyond the tile are left alone, so `within` is false of them.
        """
        terms, subscripts, position, agreed, inside = self.terms, [], list[Poly](), [*corner], TRUE
        for each in dense(tile).subscripts:
            index, extent, stride = map(self.number, (each.index, each.extent, each.stride))
            agreed += (index, extent, stride)
            if each.index == EVERY and shape:
                position.append(terms.unknown((0, shape[len(position)] - 1), OWN, self.loops))
                index = position[-1] + (corner[len(position) - 1] if corner else 0)
                inside = terms.all(inside, terms.between(0, index, extent - 1))
            if stride != ZERO or each.index != EVERY:
                subscripts.append(Step(index, extent, stride))
        with self.where(inside):
            place = self._checked(tile.array, subscripts, 1, tile.span)
        return place._replace(within=terms.all(inside, place.within)), position, agreed

    def _checked(self, array: Variable, subscripts: list[Step], run: int, span: Span) -> Place:
        terms, reason = self.terms, f"an index of `{array.name}` may be out of bounds"
        within, offset = TRUE, ZERO
        for number, (index, extent, stride) in enumerate(subscripts, 1):
            on_axis = terms.between(0, index, extent - (run if number == len(subscripts) else 1))
            self.require(Property.BOUNDS, on_axis, span, reason)
            within, offset = terms.all(within, on_axis), offset + index * stride
        if array.role in (Role.MATRIX, Role.BARRIER):
            return Place(array, offset, None, within, None, span)

        shape = self._shape_of(array)
        strides = [math.prod(shape[axis + 1 :], start=ONE) for axis in range(len(shape))]
        if [each[1:] for each in subscripts] == [*zip(shape, strides, strict=True)]:
            return Place(array, offset, None, within, tuple(each.at for each in subscripts), span)
        whole = terms.between(0, offset, math.prod(shape, start=ONE) - run)  # a slice can claim more than there is
        with self.where(within):
            self.require(Property.BOUNDS, whole, span, reason)
        return Place(array, offset, None, terms.all(within, whole), None, span)

    def _shape_of(self, array: Variable) -> tuple[Poly, ...]:
        """In items."""
        if not array.has_length:
            return tuple(map(Poly.of, array.kind.shape))
        if leaf := array.kind.leaf:
            return (*self.launch.shapes[array.name], *map(Poly.of, leaf.shape)) or (ONE,)
        *outer, last = self.launch.shapes[array.name] or (ONE,)
        return *outer, self.terms.divide(last, Poly.of(array.line_size))[0]

    def touch(self, place: Place, type: Type, *, writes: bool, is_atomic: bool = False, **more: Any) -> None:
        array = place.array
        if array.kind not in self.launch.written or not array.is_in_memory or not self.is_reached:
            return
        lane = self.terms.unknown((0, type.lanes - 1), OWN, self.loops) if type.lanes > 1 else place.lane or ZERO
        indices = place.indices
        if indices is not None:
            indices = (*indices[:-1], indices[-1] * array.line_size + lane)
        cell = place.offset * array.line_size + lane
        is_shared, shape = array.role is Role.SHARED, self._shape_of(array)
        touch = Touch(
            array.kind,
            array.name,
            is_shared,
            writes,
            is_atomic,
            place.span,
            self.point(),
            place.within,
            cell,
            (*shape[:-1], shape[-1] * array.line_size),
            indices,
            **more,
        )
        self.trace.touches.append(touch)
