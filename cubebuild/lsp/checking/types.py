"""The types that a hover shows, in words."""

import ast
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache

from cubebuild.frontend.state import Sighting
from cubebuild.frontend.values import Class, Intrinsic, Limit, Record, Routine, Value, View, describe, known_number
from cubebuild.ir.nodes import Expr
from cubebuild.ir.program import Parameter
from cubebuild.ir.types import Type
from cubebuild.lsp.places import Passages, Subject, Types
from cubebuild.spec.code import Code
from cubebuild.spec.compute.computation import Local
from cubebuild.spec.compute.statements import StatementReader
from cubebuild.spec.model import KernelSpec, Variant
from cubebuild.spec.reading.values import spelling
from cubebuild.spec.signature import signature_of
from cubebuild.support.diagnostics import SpecError
from cubebuild.support.phrases import counted


def types_in_bodies(variant: Variant, sightings: Iterable[Sighting]) -> Types:
    bodies = [stage.body for stage in variant.strategy.stages]
    # Unrolling, and each answer of `supports`, bring the same value to the same name many times.
    distinct = {(node, id(value)): (code, node, value) for code, node, value in sightings}.values()
    seen: dict[tuple[Code, ast.expr], dict[str, None]] = {}
    for code, node, value in distinct:
        if isinstance(node, ast.Name | ast.Attribute) and not isinstance(value, (Routine, Class, Intrinsic)):
            seen.setdefault((code, node), {})[_spelt(value)] = None
    found: dict[Subject, tuple[str, ...]] = {}
    for (code, node), types in seen.items():
        if line := getattr(node, "end_lineno", None):
            found[_passages(code, code in bodies).place(line, node.end_col_offset or 0)] = tuple(types)
    return found


@lru_cache(64)
def _passages(code: Code, is_body: bool) -> Passages:
    return Passages(code.text, () if is_body else code.statements())


def types_in_spec(spec: KernelSpec, variant: Variant) -> Types:
    """Of its settings, sizes and arguments, and of the names in `compute`, as far as those have no errors."""
    found: dict[Subject, dict[str, None]] = {
        ("args", name): {spelling(value): None} for name, value in variant.settings.items()
    }
    with suppress(SpecError):
        signature = signature_of(spec, variant)
        found |= {("args", size): {str(signature.index_type): None} for size in signature.sizes}
        found |= {
            ("args", each.name): {_declared(each): None} for each in (*signature.parameters, *signature.temporaries)
        }
        if spec.compute:
            reader = StatementReader(spec.compute, spec, variant, signature, "later")
            reader.block(spec.compute.statements())
            for number, (name, term) in enumerate(reader.bindings):
                if name:
                    type = reader.type_of(Local(number, term.span))
                    axes = f" with {counted(type.rank, 'axis', 'axes')}" if type.rank else ""
                    found.setdefault(("compute", name), {})[f"{type.element}{axes}"] = None
    return {subject: tuple(types) for subject, types in found.items()}


def _declared(parameter: Parameter) -> str:
    direction = f"{parameter.direction} " * parameter.is_tensor
    shape = f"[{', '.join(map(str, parameter.shape))}]" if parameter.shape else ""
    if parameter.is_tensor and parameter.type.lanes > 1:
        return f"{direction}{parameter.type.element}{shape} line={parameter.type.lanes}"
    return f"{direction}{parameter.type}{shape}"


def _spelt(value: Value) -> str:
    if isinstance(value, Limit):
        value = value.constant
    if isinstance(value, Expr):
        return str(value.type) if (number := known_number(value)) is None else f"{value.type} = {number}"
    match value:
        case Type():
            return str(value)
        case Record(struct):
            return str(struct)
        case View():
            extents = (known_number(axis.extent) for axis in value.axes)
            return f"{value.item}[{', '.join(':' if each is None else str(each) for each in extents)}]"
    return describe(value).replace("`", "").removeprefix("the number ")
