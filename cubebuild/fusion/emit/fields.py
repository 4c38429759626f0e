"""Spells an element that a plan knows by its offset, where that lies in a struct or in a scalar argument."""

import ast
from collections.abc import Callable, Sequence

from cubebuild.fusion import sizes
from cubebuild.fusion.emit.body import alias
from cubebuild.fusion.emit.syntax import as_tree, quote
from cubebuild.fusion.sizes import AXIS, Size
from cubebuild.ir.program import Parameter
from cubebuild.ir.types import Field


def element_of(
    argument: Parameter, offset: Size, extents: Sequence[Size], spell: Callable[[Size], ast.expr]
) -> ast.expr:
    """`argument` is one of the `fields` of its own, and `offset` counts as if that were a dense tensor."""
    if argument.leaf:
        path = argument.leaf.path
    else:
        path = (Field("", argument.type, argument.lengths[: -1 if argument.type.line else None], 0),)
    lengths, indices = [length for field in path for length in field.axes], list[Size]()
    for length in reversed(lengths if argument.is_tensor else lengths[1:]):
        offset, index = _divided(offset, length, extents)
        indices.insert(0, index)
    remaining, tree = map(spell, [offset, *indices]), as_tree(alias(argument.owner))
    tree = quote("{}.flat[{}]", tree, next(remaining)) if argument.is_tensor else tree
    for field in path:
        tree = ast.Attribute(tree, field.name, ast.Load()) if field.name else tree
        if index_trees := [next(remaining) for _ in field.shape]:
            tree = quote("{}[{}]", tree, ast.Tuple(index_trees, ast.Load()) if index_trees[1:] else index_trees[0])
        tree = quote("{}[{}]", tree, next(remaining)) if field.type.line else tree
    return tree


def _divided(offset: Size, length: int, extents: Sequence[Size]) -> tuple[Size, Size]:
    whole, rest = offset.split(length)
    if length == 1 or _is_below(rest, length, extents):
        return whole, rest
    return whole + rest // length, sizes.remainder(rest, sizes.size(length))


def _is_below(amount: Size, limit: int, extents: Sequence[Size]) -> bool:
    """Whether it is from 0 to below the limit, as short axes alone tell."""
    most = 0
    for monomial, factor in amount.terms.items():
        lengths = [extents[atom.number].constant if atom.form == AXIS else None for atom in monomial]
        if factor < 0 or len(lengths) > 1 or None in lengths:
            return False
        most += factor * ((lengths[0] or 1) - 1 if lengths else 1)
    return most < limit
