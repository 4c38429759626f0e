"""The default of a scalar argument: `1e-5`, `1+2j`, `(0, -9.8, 0)` or `Camera(near=0.1, far=100)`."""

import ast
from collections.abc import Callable, Iterator, Sequence

from cubebuild.ir.constants import fits
from cubebuild.ir.program import Parameter
from cubebuild.ir.scalars import scalars_in
from cubebuild.ir.types import Element
from cubebuild.spec.code import Code
from cubebuild.support.diagnostics import error
from cubebuild.support.phrases import listed, suggestion
from cubebuild.symbolic.formula import Number


def read_default(code: Code, scalar: Parameter, number: Callable[[ast.expr], Number]) -> Number | tuple[Number, ...]:
    """`number` works out one expression. One value stands for all the items of an array, or all of a struct."""

    def numbers(name: str, element: Element, shape: Sequence[int], node: ast.expr) -> Iterator[tuple[str, Number]]:
        if shape:
            for position, item in enumerate(_items(code, name, shape[0], node)):
                yield from numbers(f"{name}[{position}]", element, shape[1:], item)
        elif element.is_struct:
            for field, value in zip(element.fields, _fields(code, element, node), strict=True):
                yield from numbers(f"{name}.{field.name}", field.type.element, field.axes, value)
        elif element.part:
            for key, part in zip(scalars_in(name, element), _parts(code, name, element, node), strict=True):
                yield from numbers(key, element.part, (), part)
        elif fits(given := number(node), element):
            yield name, given
        else:
            raise error(f"{element} cannot hold the default {given}", code.span_of(node))

    found = dict(numbers(scalar.name, scalar.type.element, scalar.lengths, code.expression()))
    return found[scalar.name] if scalar.is_number else tuple(found[name] for name in scalar.scalars)


def _items(code: Code, name: str, count: int, node: ast.expr) -> list[ast.expr]:
    if not isinstance(node, ast.Tuple | ast.List):
        return [node] * count
    if len(node.elts) != count:
        raise error(f"`{name}` takes {count} values, and this is {len(node.elts)}", code.span_of(node))
    return node.elts


def _fields(code: Code, struct: Element, node: ast.expr) -> list[ast.expr]:
    names = [field.name for field in struct.fields]
    if not (isinstance(node, ast.Call) and ast.unparse(node.func) == struct.name):
        if isinstance(node, ast.Tuple | ast.List | ast.Dict):
            raise error("expected a struct", code.span_of(node), f"write `{struct}({names[0]}=...)`")
        return [node] * len(names)
    given = dict(zip(names, node.args, strict=False))
    for keyword in node.keywords:
        if (name := keyword.arg or "**") not in names:
            raise error(f"`{struct}` has no field `{name}`", code.span_of(keyword), suggestion(name, names, "fields"))
        given[name] = keyword.value
    if not len(given) == len(names) == len(node.args) + len(node.keywords):
        raise error(f"`{struct}` takes one value for each of {listed(names)}", code.span_of(node))
    return [given[name] for name in names]


def _parts(code: Code, name: str, element: Element, node: ast.expr) -> list[ast.expr]:
    def constant(value: Number) -> ast.expr:
        return ast.copy_location(ast.Constant(value), node)

    match node:
        case ast.Call(ast.Name(), [first, second], []) if ast.unparse(node.func) in (element.name, "c32", "c64"):
            return [first, second]
        case _ if element.is_pair:
            return _items(code, name, 2, node)
        case ast.Constant(complex() as value):
            return [constant(0), constant(value.imag)]
        case ast.UnaryOp(ast.USub(), ast.Constant(complex() as value)):
            return [constant(0), constant(-value.imag)]
        case ast.BinOp(real, ast.Add() | ast.Sub() as op, ast.Constant(complex() as value)):
            return [real, constant(value.imag if isinstance(op, ast.Add) else -value.imag)]
    return [node, constant(0)]
