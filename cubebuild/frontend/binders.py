"""Which names a piece of code binds, read from its syntax alone."""

import ast
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from cubebuild.frontend.lane_names import lanes_named
from cubebuild.frontend.special_methods import IN_PLACE, defines


def bound_names(body: Iterable[ast.AST]) -> set[str]:
    """Every name that the statements give a new value, on any path."""
    return {name for statement in body for node in ast.walk(statement) if (name := _name_bound_by(node))}


def is_only_changed_in_place(name: str, of: ast.ClassDef, body: Iterable[ast.AST]) -> bool:
    """Whether a name for an object of this class keeps that object, as under `+=` with an `__iadd__`."""
    nodes = [node for statement in body for node in ast.walk(statement)]
    in_place = {
        node.target for node in nodes if isinstance(node, ast.AugAssign) and defines(of, IN_PLACE[type(node.op)])
    }
    return all(node in in_place for node in nodes if _name_bound_by(node) == name)


def count_binders(body: Sequence[ast.stmt]) -> Counter[str]:
    """The most statements that bind each name on one path. Fields count as `.name`, lane writes as `name[]`,
    and a write to any part of what may be a struct as `name{}`.

    The arms of an `if` do not add up, since a compile-time condition keeps only one.
    """
    counts: Counter[str] = Counter()
    for statement in body:
        match statement:
            case ast.If(_, then, otherwise):
                counts += count_binders(then) | count_binders(otherwise)
            case ast.Match(_, cases):
                arms: Counter[str] = Counter()
                for case in cases:
                    arms |= count_binders(case.body) + Counter(bound_names([case.pattern]))
                counts += arms
            case ast.For(target, _, inner):
                counts += count_binders(inner) + Counter(_targets(target))
            case ast.While(_, inner):
                counts += count_binders(inner)
            case ast.Assign(targets):
                counts.update(name for target in targets for name in _targets(target))
            case ast.Expr(ast.Call(ast.Name("store"), [target, *_])):
                counts.update(_holders(target))
            case ast.AnnAssign(target):
                counts.update(_targets(target))
            case ast.AugAssign(target):
                counts.update(2 * list(_targets(target)))  # it follows another binding, if only of an outer name
    return counts


def _name_bound_by(node: ast.AST) -> str | None:
    if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
        return node.id
    return node.name if isinstance(node, ast.MatchAs) else None


def _targets(target: ast.expr) -> Iterator[str]:
    if isinstance(target, ast.Tuple | ast.List):
        for item in target.elts:
            yield from _targets(item)
    yield from _own_targets(target)
    yield from _holders(target)


def _holders(part: ast.expr) -> Iterator[str]:
    """The names and fields that lie before a dot on the way to this part."""
    if isinstance(part, ast.Attribute) and isinstance(part.value, ast.Name | ast.Attribute):
        yield f"{next(_own_targets(part.value))}{{}}"
    if isinstance(part, ast.Attribute | ast.Subscript):
        yield from _holders(part.value)


def _own_targets(target: ast.expr) -> Iterator[str]:
    match target:
        case ast.Name(name):
            yield name
        case ast.Attribute(ast.Name("self"), name):
            yield f".{name}"
        case ast.Attribute(base, name):
            yield f"?.{name}"
            yield from (f"{line}[]" for line in _own_targets(base) if lanes_named(name) and line[-1] != "]")
        case ast.Subscript(ast.Name() | ast.Attribute() as base):
            yield from (f"{name}[]" for name in _own_targets(base))
