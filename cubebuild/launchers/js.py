"""JavaScript for WebGPU. Its numbers hold every integer up to 2^53, which is beyond any buffer and any grid."""

import ast
import json
from collections.abc import Callable, Sequence
from typing import Any

from cubebuild.codegen.artifact import Artifact
from cubebuild.codegen.text import Text, call, operate
from cubebuild.ir.types import Element
from cubebuild.launchers.language import SYMBOLS, HostValue, Language, fits_bits
from cubebuild.symbolic.formula import Number
from cubebuild.symbolic.intervals import Interval, range_of

_FEATURES = {"f16": "shader-f16", "f64": "shader-f64", "i64": "shader-int64", "planes": "subgroups"}
_FEATURES |= dict.fromkeys(("atomics64", "shared_atomics64"), "shader-int64-atomic-all-ops")
_LIMITS = {
    "units": "maxComputeInvocationsPerWorkgroup",
    "shared_bytes": "maxComputeWorkgroupStorageSize",
    "buffers": "maxStorageBuffersPerShaderStage",
    **{side: f"maxComputeWorkgroupSize{side.upper()}" for side in "xyz"},
}
_LONGEST_SHIFT = 64  # a longer one gives the same, or a number that is too large either way


class JavaScript(Language):
    splits_scalars = False
    own_words = """
        arguments await break case catch class const continue debugger default delete do else enum eval export extends
        false finally for function if implements import in instanceof interface let new null package private protected
        public return static super switch this throw true try typeof undefined var void while with yield
        ArrayBuffer BigInt DataView Infinity Map Math NaN Number Object RangeError TypeError WeakMap
        device encoder sources info integer bigInteger real boolean tensor temporary floorMod planeDims folded uniform
        i pipelines pipelineFor run planeDim LARGEST COMPUTE COPY_DST UNIFORM STORAGE keepApart onCpu bindable
        listOf partOf paddedSize preparedCall launchList INDIRECT keepAlone strays overlapsItself
        cutsLoops checkPlanes planeChecks planeProbe planeReport Error Set Uint32Array MAP_READ COPY_SRC
    """

    @property
    def reserved(self) -> tuple[str, str]:
        return self.own_words, ""

    def public_name(self, name: str) -> str:
        return name

    def variable(self, name: str, element: Element) -> HostValue:
        if element.is_float:
            return HostValue(Text(name), float)
        text = Text(f"Number({name})" if element.bits == 64 else name)
        return HostValue(text, bool if element.is_bool else int, range_of(element))

    def literal(self, value: Number) -> Text:
        return Text(json.dumps(value))

    def counted(self, truth: Text) -> Text:
        return call("Number", [truth])

    def compare(self, symbol: str, a: HostValue, b: HostValue) -> Text:
        plain = operate(symbol, [a.text, b.text])
        if symbol not in ("==", "!="):
            return plain
        left = len(operate(symbol, [a.text, Text("")]).code) - 1
        return plain._replace(code=f"{plain.code[:left]}={plain.code[left:]}")

    def negative(self, a: HostValue) -> HostValue:
        return a._replace(text=operate("-", [a.text]))

    def on_integers(self, op: ast.operator, a: HostValue, b: HostValue, result: Interval) -> Text:
        match op:
            case ast.LShift() | ast.RShift():
                count = b.text if b.high <= _LONGEST_SHIFT else call("Math.min", [b.text, Text(str(_LONGEST_SHIFT))])
                factor = HostValue(call("Math.pow", [Text("2"), count]), int)
                return self.on_floats(ast.Mult() if isinstance(op, ast.LShift) else ast.FloorDiv(), a, factor)
            case ast.Mod() if a.low >= 0 and b.low >= 0:
                return operate("%", [a.text, b.text])
            case ast.BitAnd() | ast.BitOr() | ast.BitXor() if not (fits_bits(a.bounds, 32) and fits_bits(b.bounds, 32)):
                return call("Number", [operate(SYMBOLS[type(op)], [call("BigInt", [each.text]) for each in (a, b)])])
        return self.on_floats(op, a, b)

    def ceil_div(self, a: HostValue, b: HostValue) -> Text:
        return call("Math.ceil", [operate("/", [a.text, b.text])])

    def function(self, name: str, kind: type[Number]) -> str:
        return "floorMod" if name == "mod" else f"Math.{name}"

    def as_double(self, a: HostValue, other: HostValue) -> Text:
        return a.text

    def for_plane_dim(self, test: Callable[[HostValue], Text], entry: str) -> Text:
        width = HostValue(Text("planeDim"), int, (1, self.target.table.abilities.widest_plane))
        return Text(f"planeDims(device).every((planeDim) => {test(width).code})")

    def is_on_cpu(self) -> Text:
        return Text("onCpu(device)")

    def device_needs(self, artifact: Artifact) -> list[tuple[Text, str]]:
        features = dict.fromkeys(_FEATURES[each] for each in artifact.features if each in _FEATURES)
        needs = [(Text(f'device.features.has("{name}")'), f"the feature {name}") for name in features]
        for key, wanted in self.beyond_limits(artifact):
            test = operate(">=", [Text(f"device.limits.{_LIMITS[key]}"), Text(str(wanted))])
            needs.append((test, f"{_LIMITS[key]} of {wanted}"))
        return needs

    @property
    def cuts_loops(self) -> Text:
        return Text("cutsLoops(device)")

    def type(self, element: Element, shape: Sequence[int] = ()) -> str:
        if shape:
            return f"ArrayLike<{self.type(element)}>"
        if element.is_struct:
            return f"{{ {'; '.join(f'{f.name}: {self.type(f.type.element, f.axes)}' for f in element.fields)} }}"
        if element.part:
            return "readonly [number, number]"
        return (
            "boolean" if element.is_bool else "bigint | number" if element.is_int and element.bits == 64 else "number"
        )

    def constant(self, value: Any, element: Element, shape: Sequence[int] = ()) -> str:
        """From a scalar's `default_value`."""
        if shape:
            for _ in shape[1:]:
                value = [item for row in value for item in row]
            return f"[{', '.join(self.constant(item, element) for item in value)}]"
        if element.is_struct:
            fields = (f"{f.name}: {self.constant(value[f.name], f.type.element, f.axes)}" for f in element.fields)
            return f"{{ {', '.join(fields)} }}"
        if element.part:
            return self.constant((value.real, value.imag) if element.is_complex else value, element.part, [2])
        return json.dumps(value) + "n" * (element.is_int and element.bits == 64)

    @staticmethod
    def string(text: str) -> str:
        return json.dumps(text)

    @staticmethod
    def template_string(text: str) -> str:
        return "`" + text.replace("\\", "\\\\").replace("`", "\\`").replace("${", "\\${") + "`"

    @staticmethod
    def documentation(lines: Sequence[str]) -> str:
        """From lines that are `//` comments."""
        inner = (f" *{line.removeprefix('//')}".replace("*/", "* /") for line in lines)
        return "\n".join(["/**", *inner, " */"])
