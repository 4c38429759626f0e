"""Builds a derived body as a syntax tree, in which each statement knows the place in `compute` that it comes from.

The names in it are hygienic. Each variable, argument and size gets an identifier that ends in an underscore, which no
built-in or library name does, so a template's `min` is the built-in even where a tensor is called `min`. Generated
sources and `plan --body` show the names without that mark.
"""

import ast
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from cubebuild.document.positions import ScalarPositions
from cubebuild.fusion.emit.syntax import Piece, call, quote_statement, substituted
from cubebuild.fusion.plan.model import Origin
from cubebuild.fusion.sizes import Size
from cubebuild.ir.program import Parameter
from cubebuild.ir.scalars import as_identifier, owner_of
from cubebuild.ir.types import I32
from cubebuild.spec.code import Code
from cubebuild.spec.model import KernelSpec
from cubebuild.support.diagnostics import Span


class LaunchGrid(NamedTuple):
    cube_dim: int
    cubes: tuple[Size, ...]


def alias(name: str) -> str:
    return f"{name}_"


def aliased(path: str) -> ast.expr:
    """An argument, a size, or one number of a scalar."""
    owner = owner_of(path)
    tree: ast.expr = substituted(ast.parse(path, mode="eval").body, {owner: alias(owner)})
    return tree


def formula_at(spec: KernelSpec, formula: object, origin: Origin | None = None) -> Code:
    """For the host, which knows arguments and sizes by their own names."""
    assert spec.compute is not None
    return Code(_Origins(spec, [origin or Origin.of(spec.compute.span)]), str(formula))


class Body(Code):
    """Code that has no text. Its statements and comments are numbered as if each had a line."""

    def __init__(
        self, spec: KernelSpec, scope: Mapping[str, Parameter | None], origin: Origin, error_word: str = ""
    ) -> None:
        """`scope` has each argument, and None for each size and temporary."""
        self._origins: list[Origin] = []
        super().__init__(_Origins(spec, self._origins), "")
        self.spec, self.scope, self.origin, self.error_word = spec, scope, origin, error_word
        self.fields = {field.name: field for each in filter(None, scope.values()) for field in each.fields}
        self.variables: dict[str, str] = {}  # by identifier, the name that was wanted
        self.comments, self.blank_lines = {}, frozenset()
        self._statements = self._open = list[ast.stmt]()
        self._taken = set(map(alias, scope))

    def span_of(self, node: ast.AST) -> Span:
        return self._positions.span(getattr(node, "lineno", 1) - 1, 0, 0)

    def fresh(self, wanted: str) -> ast.Name:
        identifier = alias(wanted := as_identifier(wanted))
        while identifier in self._taken:
            identifier = alias(identifier)
        self._taken.add(identifier)
        self.variables[identifier] = wanted
        return ast.Name(identifier, ast.Load())

    def emit(self, template: str, *pieces: Piece, at: Origin | None = None) -> ast.stmt:
        self._open.append(statement := quote_statement(template, *pieces))
        self._origins.append(at or self.origin)
        for node in ast.walk(statement):
            if isinstance(node, ast.expr | ast.stmt):
                node.lineno = node.end_lineno = len(self._origins)
        return statement

    def let(self, wanted: str, value: Piece, at: Origin | None = None) -> ast.Name:
        self.emit("{} = {}", variable := self.fresh(wanted), value, at=at)
        return variable

    def named(self, wanted: str, value: Piece) -> ast.expr:
        """As `let`, unless the value is a variable or an argument already."""
        return value if isinstance(value, ast.Name) and value.id in self._taken else self.let(wanted, value)

    def paragraph(self, comment: str) -> None:
        self._origins += [self.origin] * 2
        self.blank_lines |= {len(self._origins) - 1}
        self.comments[len(self._origins)] = comment, False

    @contextmanager
    def under(self, header: str, *pieces: Piece) -> Iterator[ast.stmt]:
        """A compound statement. The header `else` continues the `if` before it."""
        statement = self._open[-1] if header == "else" else self.emit(f"{header}: pass", *pieces)
        outer, self._open = self._open, []
        setattr(statement, "orelse" if header == "else" else "body", self._open)
        yield statement
        self._open, statement.end_lineno = outer, len(self._origins)

    @contextmanager
    def loop(self, counter: str, first: Piece, end: Piece, step: Piece = 1) -> Iterator[ast.Name]:
        index = self.spec.index_type
        first = first if index == I32 else call(index.name, first)  # constants alone would count in i32
        bounds = call("range", first, end, *([] if step == 1 else [step]))
        with self.under("for {} in {}", variable := self.fresh(counter), bounds):
            yield variable

    @contextmanager
    def new_class(self, wanted: str) -> Iterator[ast.Name]:
        with self.under("class _") as definition:
            assert isinstance(definition, ast.ClassDef)
            definition.name = (variable := self.fresh(wanted)).id
            yield variable

    @contextmanager
    def method(self, name: str, *wanted: str) -> Iterator[list[ast.Name]]:
        outside, parameters = set(self._taken), list(map(self.fresh, wanted))
        with self.under(f"def {name}(self)") as definition:
            assert isinstance(definition, ast.FunctionDef)
            definition.args.args += [ast.arg(each.id) for each in parameters]
            yield parameters
        self._taken = outside

    def as_index(self, name: str) -> ast.expr:
        """A size or a scalar, as part of an offset."""
        owner, index = self.scope[owner_of(name)], self.spec.index_type
        element = owner.scalars[name] if owner else index
        return call(index.name, aliased(name)) if element.is_int and element != index else aliased(name)


class _Origins(ScalarPositions):
    """Positions for code that is in no file: one in `compute` for each line."""

    def __init__(self, spec: KernelSpec, origins: Sequence[Origin]) -> None:
        super().__init__(spec.document.source, spec.document.node("compute"))
        self._origins = origins

    def span(self, row: int, start: int, end: int) -> Span:
        line, column, length = self._origins[min(row, len(self._origins) - 1)]
        return Span(self.source.path, line, column, length, "".join(self.source.lines[line - 1 : line]))

    @property
    def joins_lines(self) -> bool:
        return False
