"""Which names are visible at a place in code, and what follows a dot."""

import ast
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property

from cubebuild.lsp.reading.blocks import Block, Word
from cubebuild.lsp.reading.outline import Outline
from cubebuild.lsp.reading.symbols import Kind, Symbol, built_in

_Definition = ast.FunctionDef | ast.ClassDef
_MOST_STEPS = 12  # from a name to its value, and on


class Scope:
    """A block, or a function or class in it."""

    def __init__(
        self, outline: Outline, block: Block, node: _Definition | None = None, outer: "Scope | None" = None
    ) -> None:
        self.outline, self.block, self.node, self.outer = outline, block, node, outer
        self.body = node.body if node else block.statements

    def at(self, row: int, column: int) -> "Scope":
        """The innermost one. A half-typed line belongs to the definition above it, if it is indented further."""
        above = [each for each in self.body if each.lineno <= row + 1]
        inner = self._inner.get(above[-1]) if above else None
        if inner is None or inner.node is None:
            return self
        line = self.block.lines[row]
        if row + 1 == inner.node.lineno:
            return inner if "(" in line[:column] else self
        is_inside = row < (inner.node.end_lineno or 0) or len(line) - len(line.lstrip()) > inner.node.col_offset
        return inner.at(row, column) if is_inside else self

    @cached_property
    def own(self) -> dict[str, Symbol]:
        """Each name where it is first bound."""
        found: dict[str, Symbol] = {}
        for symbol in self._bindings():
            found.setdefault(symbol.name, symbol)
        return found

    @cached_property
    def visible(self) -> dict[str, Symbol]:
        if self.outer:
            outer = self.outer.outer if isinstance(self.outer.node, ast.ClassDef) else self.outer
            return (outer.visible if outer else {}) | self.own
        outline, language = self.outline, self.block.language
        found = dict(built_in(language))
        for each in reversed([outline, *outline.libraries]):
            found |= each.types
            if each.functions and each.functions is not self.block and language in ("body", "functions"):
                found |= Scope(each, each.functions).own
        declared = outline.kernel_names(self.block.loc)
        return found | declared | self.own if language == "functions" else found | self.own | declared

    def meaning(self, words: list[Word], number: int) -> Symbol | None:
        """Of one of the block's words, which is a name."""
        name = words[number].text
        if number and words[number - 1].text == ".":
            return self.after_dot(words, number - 1).get(name)
        return self.visible.get(name)

    def after_dot(self, words: list[Word], dot: int) -> dict[str, Symbol]:
        """Where the text does not tell the owner's type, as for a parameter, the members of any struct or class."""
        with suppress(SyntaxError, ValueError, RecursionError, MemoryError):
            owner = ast.parse(_operand_before(words, dot), mode="eval").body
            if (members := self._members(owner, _MOST_STEPS)) is not None:
                return members
        return self._all_members

    @cached_property
    def _all_members(self) -> dict[str, Symbol]:
        owners = (each for each in self.visible.values() if each.kind in ("struct", "class"))
        return {name: member for owner in owners for name, member in (self._members_of(owner, 1) or {}).items()}

    def _members(self, owner: ast.AST, steps: int) -> dict[str, Symbol] | None:
        """None if they cannot be told."""
        match owner:
            case ast.Name("self") if self.outer and isinstance(self.outer.node, ast.ClassDef):
                return self.outer.members
            case ast.Call(ast.Name("shared" | "array"), [base, *_]) | ast.Call(base) | ast.Subscript(base):
                return self._members(base, steps)
            case ast.Name(name):
                return self._members_of(self.visible.get(name), steps)
            case ast.Attribute(base, name):
                return self._members_of((self._members(base, steps) or {}).get(name), steps)
        return None

    def _members_of(self, symbol: Symbol | None, steps: int) -> dict[str, Symbol] | None:
        if symbol is None or not steps:
            return None
        if symbol.kind == "struct":
            outlines = (self.outline, *self.outline.libraries)
            return next((each.fields(symbol.name) for each in outlines if symbol.name in each.types), None)
        if symbol.source:
            node, scope = symbol.source
            if isinstance(node, ast.ClassDef):
                return scope.members
            if isinstance(node, ast.FunctionDef):
                results = (each.value for each in ast.walk(node) if isinstance(each, ast.Return) and each.value)
                node = next(results, node)
            return scope._members(node, steps - 1)
        if symbol.kind not in ("argument", "field", "setting"):
            return None
        named = (self.visible.get(word) for word in re.findall(r"\w+", symbol.detail)[1:])
        types = (each for each in named if each and each.kind in ("struct", "setting"))
        return {name: member for each in types for name, member in (self._members_of(each, steps - 1) or {}).items()}

    @cached_property
    def members(self) -> dict[str, Symbol]:
        """Of a class: its methods and constants, and the fields that it assigns."""
        found = {name: each for name, each in self.own.items() if not name.startswith("__")}
        for method in self._inner.values():
            for target, value in _assignments(method.body):
                if isinstance(target, ast.Attribute) and ast.unparse(target.value) == "self":
                    found.setdefault(target.attr, method._symbol(target.attr, "field", target, value))
        return found

    @cached_property
    def _inner(self) -> "dict[ast.AST, Scope]":
        definitions = (each for each in self.body if isinstance(each, _Definition))
        return {each: Scope(self.outline, self.block, each, self) for each in definitions}

    def _bindings(self) -> Iterator[Symbol]:
        is_module = self.node is None and self.block.language == "functions"
        is_class = isinstance(self.node, ast.ClassDef)
        if isinstance(self.node, ast.FunctionDef):
            parameters = (each for each in ast.iter_child_nodes(self.node.args) if isinstance(each, ast.arg))
            yield from (self._symbol(each.arg, "parameter", each) for each in parameters)
        for inner in self._inner.values():
            yield inner._definition("method" if is_class else "function")
        for target, value in _assignments(self.body):
            if isinstance(target, ast.Name) and (is_module or is_class):
                constant = self._symbol(target.id, "constant", target, value)
                yield constant._replace(detail=self.block.lines[target.lineno - 1].strip())
            elif isinstance(target, ast.Name):
                yield self._symbol(target.id, "local", target, value)

    def _definition(self, kind: Kind) -> Symbol:
        node = self.node
        assert node is not None
        if isinstance(node, ast.FunctionDef):
            detail = f"def {node.name}({ast.unparse(node.args)})"
        else:
            made = next((each for each in node.body if getattr(each, "name", "") == "__init__"), None)
            parameters = ast.unparse(made.args).partition(", ")[2] if isinstance(made, ast.FunctionDef) else ""
            kind, detail = "class", f"class {node.name}({parameters})"
        return self._symbol(node.name, kind, node, node)._replace(detail=detail, doc=ast.get_docstring(node) or "")

    def _symbol(self, name: str, kind: Kind, at: ast.stmt | ast.expr | ast.arg, value: ast.AST | None = None) -> Symbol:
        span = self.block.span(self.block.word_for(name, at))
        return Symbol(name, kind, name, "", span, (value, self) if value else None)


def _assignments(body: Iterable[ast.AST]) -> Iterator[tuple[ast.expr, ast.expr | None]]:
    """Each target, with its value where it has one to itself. Inner definitions have scopes of their own."""
    for node in body:
        match node:
            case ast.Assign(targets, value):
                for target in targets:
                    yield from _paired(target, value)
            case ast.AnnAssign(target, annotation):
                yield target, annotation
            case ast.For(target, _, inner):
                yield from _paired(target, None)
                yield from _assignments(inner)
            case ast.If() | ast.While() | ast.Match() | ast.match_case():
                yield from _assignments(ast.iter_child_nodes(node))


def _paired(target: ast.expr, value: ast.expr | None) -> Iterator[tuple[ast.expr, ast.expr | None]]:
    if not isinstance(target, ast.Tuple | ast.List):
        yield target, value
        return
    values = value.elts if isinstance(value, ast.Tuple) and len(value.elts) == len(target.elts) else None
    for number, part in enumerate(target.elts):
        yield from _paired(part, values[number] if values else None)


def _operand_before(words: list[Word], dot: int) -> str:
    """Such as `a[i].b`, which may be all of its line that can be parsed."""
    start, depth = dot, 0
    while start:
        start -= 1
        word = words[start]
        depth += (word.text in (")", "]")) - (word.text in ("(", "["))
        is_head = word.kind == "name" and not (start and words[start - 1].text == ".")
        if depth < 0 or (not depth and (is_head or word.kind not in ("name", "punctuation"))):
            break
    return " ".join(word.text for word in words[start:dot])
