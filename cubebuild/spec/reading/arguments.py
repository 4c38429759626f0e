"""Declarations under `args`: `f32 = 1e-5`, `line(f32, 3)`, `in T[m, k // 2] line=L`, `in f32[m, n] strided`."""

import ast
import re
from collections.abc import Container, Iterator
from typing import cast

from cubebuild.ir.program import Direction
from cubebuild.spec.code import Code
from cubebuild.spec.model import Argument
from cubebuild.support.diagnostics import Span, SpecError, error
from cubebuild.tables import BUILTINS

MAX_AXES = 32  # NumPy broadcasts no more

_DIRECTIONS = ("in", "out", "inout")
_FORMS = "a scalar is declared as `f32`, and a tensor as `in f32[m, n]`, with `in`, `out` or `inout`"
_HEAD = re.compile(r"\s*(?:(?P<direction>[^\s\[]+)\s+(?!line\s*=)(?=\w))?(?P<type>[^\s\[]*)\s*")
_SCALAR = re.compile(
    r"\s*(?P<lined>line\s*\(\s*)?(?P<type>[^\W\d]\w*)(?(lined)\s*,(?P<lanes>[^()]+)\))"
    r"\s*(?:\[(?P<shape>[^\[\]]*[^\s\[\]][^\[\]]*)\])?\s*(?:(?P<default>=)(?!=)|$)"
)
_STRIDED = re.compile(r"[\s,]*(?<![=\w])strided\b")
_UNWRITTEN = re.compile(r"^[\s,]*(partial|zeroed)\b|(?<=[\w)])[\s,]+(partial|zeroed)$")
_LINE = re.compile(r"[\s,]*line\s*=(?!=)")


def read_argument(name: str, span: Span, declaration: Code, is_temporary: bool = False) -> Argument:
    if not is_temporary and (found := _SCALAR.match(declaration.text)) and found["type"] not in _DIRECTIONS:
        return _scalar(name, span, declaration, found)
    if re.match(r"\s*line\s*\(", declaration.text) and not is_temporary:
        help = "a scalar is `line(f32, 4)` or `line(f32, 4)[2]`; for a tensor of lines, write `in f32[n] line=4`"
        raise error("expected the type of a line", declaration.span, help)
    head = _HEAD.match(declaration.text)
    assert head is not None
    direction, type = head["direction"], declaration.part(*head.span("type"))
    if is_temporary:
        if direction is not None or "[" not in declaration.text:
            raise error("a temporary is declared by its type and shape, as in `f32[parts, n]`", declaration.span)
        direction = "out"
    if direction is not None and direction not in _DIRECTIONS:
        where = declaration.part(*head.span("direction")).span
        raise error(f"expected `in`, `out` or `inout`, not `{direction}`", where, _FORMS)
    if type.text in _DIRECTIONS or not type.text.isidentifier():
        help = "for lines, write `in f32[n] line=4`" if type.text.startswith("line(") else _FORMS
        raise error("expected the name of a type", type.span, help)

    rest = declaration.part(head.end(), len(declaration.text))
    if not rest.text.startswith("["):
        if direction is not None:
            scalar = f"a scalar is just `{type.text}`; " if direction == "in" else ""
            help = f"{scalar}a tensor is written `{direction} {type.text}[n]`, or `[]` for a single value"
            raise error(f"`{direction}` declares a tensor, which needs a shape", declaration.span, help)
        raise error("a scalar is declared by its type alone", rest.span, _FORMS)
    if direction is None:
        raise error("a tensor needs `in`, `out` or `inout`", declaration.span, f"write `in {declaration.text}`")

    closing = _closing_bracket(rest)
    shape = rest.part(1, closing)
    options = rest.part(closing + 1, len(rest.text))
    word, options = _word_for_unwritten(options, direction, is_temporary)
    if is_strided := bool(_STRIDED.search(options.text)) and not is_temporary:
        if not _STRIDED.fullmatch(options.text):
            help = "its elements need not lie side by side; read a line with `load(x[i], j, L)`"
            raise error("a `strided` tensor can have nothing else after its shape", options.span, help)
        if not shape.text:
            raise error("a `strided` tensor needs an axis", options.span)
    line = None if is_strided else _line_size(options)
    argument = Argument(name, cast(Direction, direction), type, shape if shape.text else None, line, span, is_strided)
    if len(axes := dimensions(argument)) > MAX_AXES:
        raise error(f"a tensor can have at most {MAX_AXES} axes", shape.span)
    if line is not None and not axes:
        raise error("`line=` divides the last axis, and this tensor has no axes", line.span)
    return argument._replace(is_partial=word == "partial", is_zeroed=word == "zeroed")


def _word_for_unwritten(options: Code, direction: str, is_temporary: bool) -> tuple[str, Code]:
    """`partial`, `zeroed` or nothing, and the other options."""
    if not (found := _UNWRITTEN.search(options.text)):
        return "", options
    word, span = found[1] or found[2], options.part(*found.span()).span
    if direction != "out":
        help = "an `inout` tensor keeps the caller's values where nothing is written" * (direction == "inout")
        raise error(f"only an `out` tensor{' or a temporary' * (word == 'zeroed')} can be `{word}`", span, help)
    if is_temporary and word == "partial":
        raise error("only an `out` tensor can be `partial`", span, "a temporary may always be left partly unwritten")
    rest = options.part(0, found.start()) if found.start() else options.part(found.end(), len(options.text))
    if _UNWRITTEN.search(rest.text):
        raise error("a tensor can be `partial` or `zeroed`, not both", span, "a `zeroed` one need not be written whole")
    return word, rest


def _scalar(name: str, span: Span, declaration: Code, found: re.Match[str]) -> Argument:
    shape, lanes = (declaration.part(*found.span(key)) if found[key] else None for key in ("shape", "lanes"))
    default = declaration.part(found.end(), len(declaration.text)) if found["default"] else None
    for code in filter(None, (shape, lanes, default)):
        code.expression()
    return Argument(name, "scalar", declaration.part(*found.span("type")), shape, lanes, span, default=default)


def lacks_a_direction(scalar: Argument) -> SpecError:
    help = f"write `in {scalar.type.text}[{scalar.shape and scalar.shape.text}]`; only a fixed shape is passed by value"
    return error("a tensor needs `in`, `out` or `inout`", scalar.type.span, help)


def dimensions(argument: Argument) -> list[ast.expr]:
    if argument.shape is None:
        return []
    tree = argument.shape.expression()
    return tree.elts if isinstance(tree, ast.Tuple) else [tree]


def new_sizes(argument: Argument, declared: Container[str], types: Container[str]) -> Iterator[str]:
    """The names in a shape that nothing else defines. A type's name is a size only where it stands alone."""
    for dimension in dimensions(argument):
        for node in _names_read(dimension):
            if node.id not in declared and node.id not in BUILTINS and (node is dimension or node.id not in types):
                yield node.id


def _names_read(node: ast.AST) -> Iterator[ast.Name]:
    if isinstance(node, ast.Name):
        yield node
    elif not isinstance(node, ast.Attribute):
        for child in node.args if isinstance(node, ast.Call) else ast.iter_child_nodes(node):
            yield from _names_read(child)


def _closing_bracket(code: Code) -> int:
    depth = 0
    for position, character in enumerate(code.text):
        depth += (character == "[") - (character == "]")
        if not depth:
            return position
    raise error("this `[` is never closed", code.part(0, 1).span)


def _line_size(options: Code) -> Code | None:
    if not options.text:
        return None
    if (found := _LINE.match(options.text)) is None:
        help = "write all the axes in one pair of brackets: `[m, n]`" if options.text[0] == "[" else ""
        raise error("only `line=L`, `strided`, `partial` or `zeroed` can follow the shape", options.span, help)
    line = options.part(found.end(), len(options.text))
    line.expression()
    return line
