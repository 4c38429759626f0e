"""A program as versioned JSON, and a hash of what it means.

Each node is an object whose `is` names its class. Elements, spans and functions are listed once and referred to by
position. All effects are stored as one class, `Effect`, with an `op`. Its first place in memory is its `access`, and
any others are loads at the start of its `args`.
"""

import dataclasses
import hashlib
import json
import math
from pathlib import Path
from typing import Any

from cubebuild.ir import effects, nodes, order, sources
from cubebuild.ir.program import (
    ErrorWord,
    FileLaunch,
    Grid,
    Indirect,
    Kernel,
    Parameter,
    Preference,
    Program,
    Requirement,
    Signature,
)
from cubebuild.ir.tiles import Tile
from cubebuild.ir.types import Element, Field, Leaf, Type
from cubebuild.ir.variables import Kind, Role, Values, Variable
from cubebuild.support.diagnostics import CubebuildError, Diagnostic, Span
from cubebuild.symbolic.formula import Formula
from cubebuild.tables import OPERATIONS

FORMAT = 1

_NODES = [each for each in vars(nodes).values() if isinstance(each, type) and dataclasses.is_dataclass(each)]
_OTHERS = [
    Diagnostic,
    Element,
    ErrorWord,
    Field,
    FileLaunch,
    Formula,
    Grid,
    Indirect,
    Kernel,
    Kind,
    Leaf,
    Parameter,
    Preference,
    Program,
    Requirement,
    Signature,
    nodes.Source,
    order.Repeat,
    order.Swap,
    sources.OwnSource,
    sources.SourceFile,
    sources.StructParam,
    sources.TensorParam,
    sources.ValueParam,
    Span,
    Type,
    Values,
    Variable,
]
_CLASSES: dict[str, type] = {each.__name__: each for each in (*_NODES, *_OTHERS)}
# Stored only where set, so that other programs keep their hashes.
_OPTIONAL = (
    "formats",
    "asserted",
    "plane_dim",
    "swizzle",
    "streams",
    "sides",
    "fields",
    "align",
    "leaf",
    "depth",
    "is_zeroed",
    "trips",
    "indirect",
    "chore",
    "order",
    "error_word",
)
_LISTED = (Element, Span, nodes.Function)


def to_json(program: Program) -> str:
    return json.dumps({"format": FORMAT, "hash": stable_hash(program), **_encode(program, meaning_only=False)})


def stable_hash(program: Program) -> str:
    """The same wherever the spec lies and however it is laid out or commented."""
    return hashlib.sha256(json.dumps(_encode(program, meaning_only=True)).encode()).hexdigest()


def from_json(text: str) -> Program:
    listed: list[Any] = []

    def decode(value: Any) -> Any:
        match value:
            case list():
                return tuple(map(decode, value))
            case {"ref": position}:
                return listed[position]
            case {"filename": path}:
                return Path(path)
            case {"float": spelling}:
                return float(spelling)
            case {"is": "Effect", "op": op}:
                return _effect(op, *(decode(value[key]) for key in ("args", "result", "access", "span")))
            case {"is": name}:
                fields = {key: (Role if key == "role" else decode)(item) for key, item in value.items() if key != "is"}
                return _CLASSES[name](**fields)
        return value

    try:
        saved = json.loads(text)
        if saved["format"] > FORMAT:
            raise CubebuildError(f"this IR has format {saved['format']}; this cubebuild reads up to {FORMAT}")
        for entry in saved["listed"]:
            listed.append(decode(entry))
        program: Program = decode(saved["program"])
    except (AttributeError, KeyError, IndexError, TypeError, ValueError) as damage:
        raise CubebuildError(f"this is not a saved program: {damage!r}") from None
    return program


def _effect(op: str, args: Any, result: Variable | None, access: Any, span: Span) -> effects.Effect:
    row, places = OPERATIONS[op], [access] if access else []
    if row.form in ("matrix", "copy"):
        places += (load.access for load in args[: len(row.operands)])
        places, args = [Tile(each.array, each.subscripts, span=each.span) for each in places], args[len(row.operands) :]
    return effects.named(op, places, args, result, span)


def _encode(program: Program, meaning_only: bool) -> dict[str, Any]:
    positions: dict[object, int] = {}
    listed: list[Any] = []
    left_out = (
        ("span", "params_span", "doc", "allocations", "warnings", "asserted", "default", "is_partial")
        if meaning_only
        else ()
    )

    def fields(value: Any) -> dict[str, Any]:
        names = ("text",) if isinstance(value, Formula) else getattr(value, "_fields", None) or value.__match_args__
        if isinstance(value, Kernel) and not value.sources:
            names = tuple(name for name in names if name not in ("sources", "has_body"))
        names = tuple(name for name in names if name not in _OPTIONAL or getattr(value, name))
        if isinstance(value, Element) and not value.doc:
            names = tuple(name for name in names if name != "doc")
        kind = Span if isinstance(value, Span) else type(value)
        return {"is": kind.__name__} | {n: encode(getattr(value, n)) for n in names if n not in left_out}

    def encode(value: Any) -> Any:
        if isinstance(value, _LISTED):
            if value not in positions:
                entry = fields(value)
                positions[value] = len(listed)
                listed.append(entry)
            return {"ref": positions[value]}
        if isinstance(value, effects.Effect):
            places = [nodes.Access(each.array, each.subscripts, each.lane, each.span) for each in value.places]
            args = (*(nodes.Load(each, each.array.type) for each in places[1:]), *value.args)
            stored = {"args": args, "result": value.result, "access": next(iter(places), None), "span": value.span}
            return {"is": "Effect", "op": value.op} | {
                n: encode(part) for n, part in stored.items() if n not in left_out
            }
        if type(value) is tuple:
            return [encode(item) for item in value if not (meaning_only and isinstance(item, nodes.Comment))]
        if isinstance(value, Path):
            return {"filename": value.name if meaning_only else str(value)}
        if isinstance(value, float) and not math.isfinite(value):
            return {"float": repr(value)}
        return fields(value) if type(value).__name__ in _CLASSES else value

    encoded = encode(program)
    return {"listed": listed, "program": encoded}
