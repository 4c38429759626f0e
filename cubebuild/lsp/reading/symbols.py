"""What a name can stand for, and the names that every spec has."""

import ast
from collections.abc import Iterator
from functools import cache
from inspect import Signature, signature
from typing import TYPE_CHECKING, Literal, NamedTuple

from cubebuild.frontend.builtins import clusters, intrinsics
from cubebuild.frontend.names import CONSTANTS
from cubebuild.ir.types import ELEMENTS
from cubebuild.spec.compute.calls import CALLABLE
from cubebuild.spec.compute.numpy_functions import NUMPY_FUNCTIONS
from cubebuild.spec.compute.reductions import REDUCERS
from cubebuild.support.diagnostics import Span
from cubebuild.tables import BUILTINS, OPERATIONS

if TYPE_CHECKING:
    from cubebuild.lsp.reading.scopes import Scope

Kind = Literal[
    "argument", "builtin", "class", "constant", "field", "function", "key", "keyword", "library", "local", "method",
    "parameter", "setting", "size", "struct", "type",
]  # fmt: skip

_VARIES = {
    "never": "Known at compile time.",
    "launch": "The same for the whole launch.",
    "cube": "The same for every unit of a cube.",
    "plane": "The same for every unit of a plane.",
    "unit": "Differs from unit to unit.",
}


class Symbol(NamedTuple):
    name: str
    kind: Kind
    detail: str = ""  # its declaration
    doc: str = ""
    span: Span | None = None  # None for what cubebuild itself defines
    source: "tuple[ast.AST, Scope] | None" = None  # its definition or first value, and where that is read

    def offered(self) -> "Symbol":
        """With only what another process needs."""
        return self._replace(source=None)


@cache
def built_in(language: str) -> dict[str, Symbol]:
    symbols = [Symbol(name, "type", name, f"An element type of {each.bits} bits.") for name, each in ELEMENTS.items()]
    if language == "formula":
        symbols += [_operation(name) for name in ("min", "max", "ceil_div") if name in OPERATIONS]
        return {each.name: each for each in symbols}
    symbols += [Symbol(name, "constant", f"{name} = {value}") for name, value in CONSTANTS.items()]
    symbols += _of_compute() if language == "compute" else _of_bodies()
    symbols += [Symbol(name, "function", f"{name}(start, stop, step)") for name in ("range", "unroll")]
    return {each.name: each for each in symbols}


def _of_bodies() -> Iterator[Symbol]:
    for name, row in BUILTINS.items():
        doc = _VARIES[row.varies] + (f" Less than `{row.below}`." if row.below else "")
        yield Symbol(name, "builtin", f"{name} = {row.formula}" if row.formula else name, doc)
    for name, formula in clusters.POSITIONS.items():
        yield Symbol(name, "builtin", f"{name} = {formula}", _VARIES["cube"])
    for name in clusters.DIMENSIONS:
        yield Symbol(name, "builtin", name, _VARIES["never"])
    for name in intrinsics.public():
        own = intrinsics.own_signature(name)
        yield _operation(name) if own is None else Symbol(name, "function", f"{name}{own}")


def _of_compute() -> Iterator[Symbol]:
    for name in CALLABLE:
        if function := NUMPY_FUNCTIONS.get(name):
            _, *parameters = signature(function).parameters.values()
            shown = Signature([each.replace(annotation=each.empty) for each in parameters])
            yield Symbol(name, "function", f"{name}{shown}", "As in NumPy.")
        else:
            yield Symbol(name, "function", f"{name}(...)") if name in REDUCERS else _operation(name)


def _operation(name: str) -> Symbol:
    row = OPERATIONS.get(name)
    if not (row and row.operands and row.form in ("lanewise", "reduction")):
        return Symbol(name, "function", f"{name}(...)")
    doc = f"`T` is any of: {', '.join(row.on)}." if row.on else ""
    return Symbol(name, "function", f"{name}({', '.join(row.operands)}) -> {row.result}", doc)
