"""A grid that reads elements of tensors, such as `units: min(count[0], n)`."""

import ast
from collections.abc import Mapping

from cubebuild.ir.program import Parameter
from cubebuild.spec.code import Code
from cubebuild.spec.specialise import KnownNames, LazyShape, Residual, Specialised, Specialiser, to_formula
from cubebuild.support.phrases import counted


class ReadingElements(Specialiser):
    """What it leaves has subscripts, so only a kernel can evaluate it."""

    def __init__(
        self, code: Code, scope: KnownNames, shapes: Mapping[str, LazyShape], tensors: Mapping[str, Parameter]
    ) -> None:
        super().__init__(code, scope, shapes)
        self.tensors = tensors

    def value(self, node: ast.expr) -> Specialised:
        match node:
            case ast.Subscript(ast.Name(name), key) if name in self.tensors:
                return self.element(self.tensors[name], key.elts if isinstance(key, ast.Tuple) else [key], node)
        return super().value(node)

    def element(self, tensor: Parameter, keys: list[ast.expr], node: ast.expr) -> Residual:
        if tensor.type.line or not tensor.type.element.is_int:
            raise self.error(f"a grid can read only an integer, and `{tensor.name}` holds {tensor.type}", node)
        if len(keys) != len(tensor.shape):
            axes, given = counted(len(tensor.shape), "axis", "axes"), counted(len(keys), "index", "indices")
            raise self.error(f"`{tensor.name}` has {axes}, but is given {given}", node)
        indices = []
        for key, extent in zip(keys, tensor.shape, strict=True):
            index = self.integer(key, "an index")
            if isinstance(index, int) and extent.constant is not None and index >= extent.constant:
                raise self.error(f"the index {index} is out of bounds for an axis of {extent}", key)
            indices.append(to_formula(index).tree)
        return Residual(ast.Subscript(ast.Name(tensor.name), ast.Tuple(indices)), int)


def reads_elements(code: Code, tensors: Mapping[str, object]) -> bool:
    subscripts = (node.value for node in ast.walk(code.expression()) if isinstance(node, ast.Subscript))
    return any(isinstance(each, ast.Name) and each.id in tensors for each in subscripts)
