"""Syntax trees by quasi-quotation.

`quote("{} * {}", a, 4)` parses its template once, and puts trees into the holes. No text is ever pasted, so an operand
needs no brackets. A `str` in a hole is the name of a built-in, a type or a library's function.
"""

import ast
from collections.abc import Mapping
from functools import cache
from typing import Any

from cubebuild.symbolic.formula import Number

Piece = ast.expr | Number | str

_HOLES = [f"_{number}" for number in range(8)]


def quote(template: str, *pieces: Piece) -> ast.expr:
    statement = quote_statement(template, *pieces)
    assert isinstance(statement, ast.Expr)
    return statement.value


def quote_statement(template: str, *pieces: Piece) -> ast.stmt:
    statement: ast.stmt = substituted(_parsed(template), dict(zip(_HOLES, pieces, strict=False)))
    return statement


def call(function: Piece, *arguments: Piece) -> ast.expr:
    return ast.Call(as_tree(function), list(map(as_tree, arguments)), [])


def times(a: Piece, b: Piece) -> Piece:
    return a * b if isinstance(a, int) and isinstance(b, int) else quote("{} * {}", a, b)


def as_tree(piece: Piece) -> ast.expr:
    if isinstance(piece, ast.expr):
        return piece
    return ast.Name(piece, ast.Load()) if isinstance(piece, str) else quote(repr(piece))


def substituted(node: Any, pieces: Mapping[str, Piece]) -> Any:
    """A copy in which these names are replaced, all at once. It must not bind any of them itself."""
    if isinstance(node, list):
        return [substituted(each, pieces) for each in node]
    if not isinstance(node, ast.AST) or not node._fields:
        return node
    if isinstance(node, ast.Name) and node.id in pieces:
        tree = as_tree(pieces[node.id])
        is_assigned = isinstance(node.ctx, ast.Store) and isinstance(tree, ast.Name | ast.Subscript | ast.Attribute)
        return (
            type(tree)(*(node.ctx if f == "ctx" else getattr(tree, f) for f in tree._fields)) if is_assigned else tree
        )
    return type(node)(*(substituted(getattr(node, field), pieces) for field in node._fields))


@cache
def _parsed(template: str) -> ast.stmt:
    return ast.parse(template.format(*_HOLES)).body[0]
