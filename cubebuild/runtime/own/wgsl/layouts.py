"""WGSL's types, laid out by section 14.4 of its specification, and the constant expressions that they depend on."""

import re
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, cast

from cubebuild.ir.types import ELEMENTS, U32
from cubebuild.runtime import discover
from cubebuild.runtime.errors import CompileError
from cubebuild.runtime.own.bindings import array, scalar, vector
from cubebuild.runtime.own.cxx.dwarf import CType, Member
from cubebuild.runtime.own.cxx.tokens import Token, spelling
from cubebuild.runtime.own.wgsl.syntax import Declaration, Text, arguments
from cubebuild.support.integers import round_up
from cubebuild.symbolic.formula import Number

if TYPE_CHECKING:
    from cubebuild.runtime.devices.probes import ProbedDevice

_SCALARS = {name: ELEMENTS[name] for name in ("f16", "f32", "f64", "i16", "i32", "i64", "u16", "u32", "u64")} | {
    "bool": U32
}
_SUFFIXES = {"f": "f32", "h": "f16", "i": "i32", "u": "u32"}
_SHAPED = re.compile(r"(?:vec|mat(?P<columns>[234])x)(?P<rows>[234])(?P<suffix>[fhiu]?)")
_INTEGER = re.compile(r"(0[xX][\da-fA-F]+|0|[1-9]\d*)[iu]?")
_PROBE = """
@group(0) @binding(0) var<storage, read_write> cubebuild_result: u32;
@compute @workgroup_size(1) fn cubebuild_probe() {{ cubebuild_result = u32({}); }}
"""


class Unset(CompileError):
    """A size depends on a name that has no value yet."""


class Layouts:
    def __init__(self, text: Text, overrides: Mapping[str, Number]) -> None:
        self._text, self._overrides, self._known = text, overrides, dict[str, int]()
        self._aligned: dict[int, int] = {}  # the alignment of each member that states none, by its place in the text
        self._open: set[str] = set()  # the types that are being laid out

    def integer(self, expression: Sequence[Token]) -> int:
        """Anything but a literal or its name is worked out by the device's own compiler."""
        expression, seen = (arguments(expression) or [()])[0], set()
        while (spelt := spelling(expression)) in self._text.named and spelt not in seen:
            if spelt in self._overrides:
                return int(self._overrides[spelt])
            seen.add(spelt)
            expression = self._text.named[spelt].value or expression
        if literal := _INTEGER.fullmatch(spelt):
            return int(literal[1], 0)
        if spelt not in self._known:
            reached = self._text.reached(token.text for token in expression)
            needed = (self._constant(each) for name, each in self._text.named.items() if name in reached)
            source = "enable f16;\n" * ("f16" in reached) + "\n".join(needed) + _PROBE.format(spelt)
            device = cast("ProbedDevice", discover("wgsl")[0])
            self._known[spelt] = int(device.probe(source, 1, entry="cubebuild_probe")[0])
        return self._known[spelt]

    def _constant(self, declaration: Declaration) -> str:
        name, keyword = declaration.name.text, declaration.keyword
        if keyword != "override":
            return f"{keyword} {name} {spelling(declaration.rest)};"
        if name not in self._overrides and not declaration.value:
            raise Unset(f"the override `{name}` has no value")
        kind, default = spelling(declaration.type), spelling(declaration.value)
        value = str(self._overrides.get(name, default)).lower() if name in self._overrides else default
        if not kind and default in ("true", "false"):
            kind = "bool"
        return f"const {name} = {kind}({value});"

    def type(self, tokens: Sequence[Token]) -> CType | None:
        """None for one that no buffer holds."""
        return laid[0] if (laid := self._laid_out(tokens)) else None

    def explicit_code(self) -> str:
        """The text, with the alignments that were taken so far. wgpu forgets a struct's `@align` when it is nested."""
        code = self._text.code
        for at, alignment in sorted(self._aligned.items(), reverse=True) if "align" in code else ():
            code = f"{code[:at]}@align({alignment}) {code[at:]}"
        return code

    def _laid_out(self, tokens: Sequence[Token]) -> tuple[CType, int] | None:
        """With its alignment."""
        name, inner = tokens[0].text if tokens else "", arguments(tokens[2:-1])
        if (declared := self._text.named.get(name)) and name not in self._open:
            self._open.add(name)
            try:
                return self._struct(declared) if declared.keyword == "struct" else self._laid_out(declared.value)
            finally:
                self._open.remove(name)
        if name in _SCALARS:
            return scalar(_SCALARS[name]), _SCALARS[name].size
        if (shape := _SHAPED.fullmatch(name)) and shape["suffix"]:
            inner = [[Token(_SUFFIXES[shape["suffix"]], "", 0)]]
        if not (shape or name in ("array", "atomic")) or not inner or not (laid := self._laid_out(inner[0])):
            return None
        item, alignment = laid
        if shape:
            item, alignment = vector(item, rows := int(shape["rows"])), alignment * (2 if rows == 2 else 4)
            return array(item, int(shape["columns"]), alignment) if shape["columns"] else item, alignment
        if name == "atomic":
            return laid
        return array(item, self.integer(inner[1]) if inner[1:] else 0, round_up(item.size, alignment)), alignment

    def _struct(self, declaration: Declaration) -> tuple[CType, int] | None:
        members, end, widest = [], 0, 1
        for member in declaration.members:
            if not (laid := self._laid_out(member.type)):
                return None
            given = {name: self.integer(held) for name, held in member.attributes.items() if name in ("align", "size")}
            alignment = given.get("align") or laid[1]
            if "align" not in given:
                self._aligned[self._text.offset(member.name)] = alignment
            members.append(Member(member.name.text, round_up(end, alignment), laid[0]))
            end, widest = members[-1].offset + given.get("size", laid[0].size), max(widest, alignment)
        return CType("struct", declaration.name.text, round_up(end, widest), members=tuple(members)), widest
