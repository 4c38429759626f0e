"""A grid that reads elements of tensors, such as `units: min(count[0], n)`."""

import ast
import math
from collections.abc import Mapping, Sequence
from itertools import takewhile
from typing import cast

from cubebuild.ir.program import Parameter
from cubebuild.ir.types import Type
from cubebuild.spec.code import Code
from cubebuild.spec.specialise import KnownNames, LazyShape, Residual, Specialised, Specialiser, to_formula
from cubebuild.support.phrases import counted, did_you_mean
from cubebuild.symbolic.formula import Number

_Step = str | ast.expr  # a field's name, or an index


class ReadingElements(Specialiser):
    """What it leaves has subscripts, so only a kernel can evaluate it."""

    def __init__(
        self, code: Code, scope: KnownNames, shapes: Mapping[str, LazyShape], tensors: Mapping[str, Parameter]
    ) -> None:
        super().__init__(code, scope, shapes)
        self.tensors = tensors

    def value(self, node: ast.expr) -> Specialised:
        name = _tensor_indexed(node, self.tensors)
        return self.element(self.tensors[name], node) if name else super().value(node)

    def element(self, tensor: Parameter, node: ast.expr) -> Residual:
        """Each index, and each field of a struct on the way to an integer."""
        steps, place = _steps(node), ast.Name(tensor.name)
        type, extents = tensor.type, [each.constant for each in tensor.shape]
        if steps[0] == "flat":
            is_known = None not in extents
            extents = [math.prod(each or 0 for each in extents) if is_known else None]
            return self.within(ast.Attribute(place, "flat"), type, extents, steps[1:], node)
        return self.within(place, type, extents, steps, node)

    def within(
        self, place: ast.expr, type: Type, extents: Sequence[Number | None], steps: list[_Step], node: ast.expr
    ) -> Residual:
        what, keys = _spelled(place), list(takewhile(lambda step: not isinstance(step, str), steps))
        if type.line or not (type.element.is_int or type.element.is_struct):
            raise self.error(f"a grid can read only an integer, and `{what}` holds {type}", node)
        if len(keys) != len(extents):
            axes, given = counted(len(extents), "axis", "axes"), counted(len(keys), "index", "indices")
            help = f"its one element is `{what}.flat[0]`" if not extents and isinstance(place, ast.Name) else ""
            if len(keys) < len(extents) and steps[len(keys) :]:
                help = f"put the indices before the field: `{what}[...].{steps[len(keys)]}`"
            raise self.error(f"`{what}` has {axes}, but is given {given}", node, help)
        if keys:
            place = ast.Subscript(place, ast.Tuple([*map(self.index, cast(list[ast.expr], keys), extents)]))
        fields, rest = {each.name: each for each in type.element.fields}, steps[len(keys) :]
        if not (rest or fields):
            return Residual(place, int)
        if not rest:
            raise self.error(f"a grid can read only an integer, and `{what}` holds {type}", node, "name a field")
        if (field := fields.get(name := str(rest[0]))) is None:
            raise self.error(f"{type} has no field `{name}`", node, did_you_mean(name, fields))
        return self.within(ast.Attribute(place, name), field.type, field.shape, rest[1:], node)

    def index(self, key: ast.expr, extent: Number | None) -> ast.expr:
        index = self.integer(key, "an index")
        if isinstance(index, int) and extent is not None and not -extent <= index < extent:
            raise self.error(f"the index {index} is out of bounds for an axis of {extent}", key)
        return to_formula(index).tree


def reads_elements(code: Code, tensors: Mapping[str, object]) -> bool:
    return any(_tensor_indexed(node, tensors) for node in ast.walk(code.expression()))


def _tensor_indexed(node: ast.AST, tensors: Mapping[str, object]) -> str | None:
    """The tensor of which this is an element, or a part of one."""
    root = node
    while isinstance(root, ast.Subscript | ast.Attribute):
        root = root.value
    if not (isinstance(root, ast.Name) and root.id in tensors and (steps := _steps(node))):
        return None
    return None if steps[0] == "shape" or all(isinstance(step, str) for step in steps) else root.id


def _steps(node: ast.AST) -> list[_Step]:
    match node:
        case ast.Attribute(outer, name):
            return [*_steps(outer), name]
        case ast.Subscript(outer, key):
            return [*_steps(outer), *(key.elts if isinstance(key, ast.Tuple) else [key])]
    return []


def _spelled(place: ast.expr) -> str:
    return ast.unparse(place).replace(",]", "]")
