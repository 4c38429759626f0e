"""The types that a hover shows, in words."""

import ast
from collections.abc import Iterable
from contextlib import suppress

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
    passages: dict[Code, Passages] = {}
    found: dict[Subject, dict[str, None]] = {}
    for code, node, value in sightings:
        is_named = isinstance(node, ast.Name | ast.Attribute) and not isinstance(value, Routine | Class | Intrinsic)
        if is_named and (line := getattr(node, "end_lineno", None)):
            if code not in passages:
                passages[code] = Passages(code.text, () if code in bodies else code.statements())
            found.setdefault(passages[code].place(line, node.end_col_offset or 0), {})[_spelt(value)] = None
    return {place: tuple(types) for place, types in found.items()}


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
