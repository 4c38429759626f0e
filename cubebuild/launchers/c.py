"""C, in the subset that is also C++. Integers are int64_t, and saturate where they could overflow."""

import ast
import hashlib
import math
import re
import struct
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from cubebuild.codegen.artifact import Artifact
from cubebuild.codegen.names import Namer
from cubebuild.codegen.text import Level, Text, c_string, call, operate
from cubebuild.ir.types import Element, Field
from cubebuild.launchers.language import SYMBOLS, HostValue, Language, fits_bits, reserving
from cubebuild.project.outputs import LAUNCHERS, Launcher
from cubebuild.symbolic.formula import Number
from cubebuild.symbolic.intervals import Interval, range_of
from cubebuild.tables.registry import Targets

_GENERAL = {
    ast.Add: "plus", ast.Sub: "minus", ast.Mult: "times", ast.FloorDiv: "floor_div", ast.Mod: "floor_mod",
    ast.Pow: "power", ast.LShift: "shift_left", ast.RShift: "shift_right",
}  # fmt: skip
_TYPES = {"bool": "bool", "float32": "float", "float64": "double"}
_TYPES |= {f"{sign}int{bits}": f"{sign}int{bits}_t" for sign in ("", "u") for bits in (8, 16, 32, 64)}
_FUNCTIONS = {"min": "smaller", "max": "larger", "mod": "floor_mod"}
_MOST = 2**63 - 1
_KEYWORDS = r"""
    and and_eq bitand bitor catch char\d+_t class compl concept const_cast consteval constexpr constinit co_await
    co_return co_yield decltype delete dynamic_cast explicit export friend mutable namespace new noexcept not not_eq
    nullptr operator or or_eq private protected public reinterpret_cast requires static_cast template this throw try
    typeid typename using virtual wchar_t xor xor_eq
"""
_COMMON_NAMES = re.compile(r"(status|address|launch|pool|threads|metal|vulkan)(_.*)?")


class _Api(NamedTuple):
    """How a launcher asks about its device. The API's templates define what these name."""

    plane_dim: str = "plane_dim()"
    on_cpu: str = ""
    vector_lanes: str = "vector_lanes()"
    cuts_loops: str = ""
    features: Mapping[str, tuple[str, str]] = {}  # a test for each feature or architecture, and what it looks for
    limits: Mapping[str, str] = {}  # members of `kernels->limits`


_APIS = {
    "opencl": _Api("plane_dim(kernels, queue, {entry})", "on_cpu(queue)", "vector_lanes(queue)"),
    "metal": _Api("cubebuild_metal_plane_dim(kernels, &{entry})"),
    "vulkan": _Api(
        "kernels->plane_dim",
        "kernels->is_cpu",
        cuts_loops="cubebuild_vulkan_cuts_loops(kernels)",
        features={
            "f64": ("kernels->has_f64", "shaderFloat64"),
            "i64": ("kernels->has_i64", "shaderInt64"),
            "atomics64": ("kernels->has_atomics64", "shaderBufferInt64Atomics"),
            "shared_atomics64": ("kernels->has_shared_atomics64", "shaderSharedInt64Atomics"),
            "vulkan_f16": ("kernels->has_f16", "the features of vulkan_f16"),
            "f16": ("kernels->converts_f16", "a driver that keeps subnormal f16"),
            "planes": ("kernels->has_planes", "subgroup operations, with subgroupSizeControl if their width can vary"),
        },
        limits={
            "units": "maxComputeWorkGroupInvocations",
            "shared_bytes": "maxComputeSharedMemorySize",
            "buffers": "maxPerStageDescriptorStorageBuffers",
            **{side: f"maxComputeWorkGroupSize[{axis}]" for axis, side in enumerate("xyz")},
        },
    ),
}


class C(Language):
    splits_scalars = True
    own_words = f"""
        {_KEYWORDS}
        E[A-Z0-9]{{3,}} CL_\\w+ cl_\\w+ (cl|cuda|hip)[A-Z]\\w+ cubebuild_\\w+ CUBEBUILD_\\w+ Info\\d*
        floor ceil pow free isinf smaller(_real)? larger(_real)? floor_mod_real ceil_div rounded
        decoded offsetof alignas
        {" ".join(_GENERAL.values())}
        queue stream pool kernels status job arguments success refuse holds allocate release launch plane_dim encode_map
        LARGEST ENTRIES entries succeeds build newest_standard grid folded dim3 keep_first_failure fabs Job_\\w+
        snprintf has_subgroups plane_probe run_plane_probe check_planes PLANES_ASTRAY
        overlap overlaps_itself strays locate on_cpu vector_lanes ask_device clear_error_word check_error_word
        Workspace workspace_size given needed most padded spacing part_of is_aligned trimmed arena commands launches
        swap_buffers read_grid stored_cubes Sequence launch_sequence append_launch free_launches malloc realloc memcpy
        VK_\\w+ (Vk|vk)[A-Z]\\w+ YES NO nil Nil
    """

    @property
    def reserved(self) -> tuple[str, str]:
        table = Targets().get(self.kind.words).table if self.kind.words else self.target.table
        return f"{table.reserved} {self.own_words}", table.library

    @property
    def keywords(self) -> tuple[str, str]:
        """What no member of a struct can be called. They are the same for every API, whose headers share it."""
        return f"{Targets().get('cpu').table.reserved} {_KEYWORDS}", ""

    @property
    def kind(self) -> Launcher:
        return LAUNCHERS[str(self.target.runner)]

    @property
    def api(self) -> _Api:
        return _APIS.get(str(self.target.runner), _Api())

    def public_name(self, name: str) -> str:
        return f"{self.target.name}_{name}"

    def variable(self, name: str, element: Element) -> HostValue:
        if element.is_float:
            return HostValue(Text(name), float, is_narrow=element.bits < 64)
        if element.is_bool:
            return HostValue(Text(name), bool, (0, 1), is_narrow=True)
        if element.name == "u64":
            return HostValue(Text(f"{name} > INT64_MAX ? INT64_MAX : (int64_t){name}", Level.LOOSE), int, (0, _MOST))
        term = HostValue(Text(name), int, range_of(element), is_narrow=element.bits < 64)
        return term if element.is_signed else term._replace(text=_widened(term), is_narrow=False)

    def literal(self, value: Number) -> Text:
        if isinstance(value, float):
            return Text("NAN" if math.isnan(value) else "INFINITY" if math.isinf(value) else repr(value))
        return Text(str(value).lower() if value <= _MOST else "INT64_MAX")

    def counted(self, truth: Text) -> Text:
        return _cast("int", truth)

    def compare(self, symbol: str, a: HostValue, b: HostValue) -> Text:
        return operate(symbol, [a.text, b.text])

    def negative(self, a: HostValue) -> HostValue:
        if a.kind is float or fits_bits(a.bounds, 32 if a.is_narrow else 64):
            return a._replace(text=operate("-", [a.text]))
        is_plain = fits_bits(a.bounds, 64)
        return HostValue(operate("-", [_widened(a)]) if is_plain else call("minus", [Text("0"), a.text]), int)

    def on_integers(self, op: ast.operator, a: HostValue, b: HostValue, result: Interval) -> Text:
        match op:
            case ast.FloorDiv() | ast.Mod():
                is_plain = a.low >= 0 and b.low >= 0
            case ast.LShift() | ast.RShift():
                is_plain = a.low >= 0 and b.high < 63 and fits_bits(result, 64)
            case _:
                is_plain = type(op) not in _GENERAL or (type(op) in SYMBOLS and fits_bits(result, 64))
        if not is_plain:
            return call(_GENERAL[type(op)], [a.text, b.text])
        is_shift = isinstance(op, ast.LShift | ast.RShift)
        if not a.is_narrow or not (b.is_narrow or is_shift):
            return operate(SYMBOLS[type(op)], [a.text, b.text])
        is_literal = a.text.code.isdigit() and not is_shift
        return operate(SYMBOLS[type(op)], [a.text, _widened(b)] if is_literal else [_widened(a), b.text])

    def ceil_div(self, a: HostValue, b: HostValue) -> Text:
        return call("ceil_div", [a.text, b.text])

    def function(self, name: str, kind: type[Number]) -> str:
        return _FUNCTIONS[name] + "_real" * (kind is float) if name in _FUNCTIONS else name

    def as_double(self, a: HostValue, other: HostValue) -> Text:
        has_double = any(each.kind is float and not each.is_narrow for each in (a, other))
        return a.text if has_double else _cast("double", a.text)

    def for_plane_dim(self, test: Callable[[HostValue], Text], entry: str) -> Text:
        width = Text(self.api.plane_dim.format(entry=entry))
        return test(HostValue(width, int, (0, self.target.table.abilities.widest_plane)))

    def is_on_cpu(self) -> Text:
        return Text(self.api.on_cpu)

    def has_vector_lanes(self, lanes: int) -> Text:
        return operate("==", [Text(self.api.vector_lanes), Text(str(lanes))])

    def device_needs(self, artifact: Artifact) -> list[tuple[Text, str]]:
        used = (*artifact.features, artifact.architecture)
        needs = [(Text(test), need) for name, (test, need) in self.api.features.items() if name in used]
        for key, wanted in self.beyond_limits(artifact):
            if limit := self.api.limits.get(key):
                test = operate(">=", [Text(f"kernels->limits.{limit}"), Text(str(wanted))])
                needs.append((test, f"{limit} of {wanted}"))
        return needs

    @property
    def cuts_loops(self) -> Text | None:
        return Text(self.api.cuts_loops) if self.api.cuts_loops else None

    def is_aligned(self, tensor: str, count: str, alignment: int) -> Text | None:
        return Text(f"is_aligned({tensor}, {count}, {alignment})") if self.kind.takes_any_address else None

    @staticmethod
    def words_of(binary: bytes) -> list[str]:
        """The lines of an initialiser of uint32_t."""
        words = [f"{word:#010x}," for (word,) in struct.iter_unpack("<I", binary)]
        return [" ".join(words[at : at + 9]) for at in range(0, len(words), 9)]

    @staticmethod
    def type(element: Element, otherwise: str = "float") -> str:
        """C has no floats narrower than `float`, and C++ no complex numbers that C has."""
        if element.is_struct:  # which must not take a name of the common files'
            return f"cubebuild_{element}" + "_struct" * bool(_COMMON_NAMES.fullmatch(element.name))
        return _TYPES.get(element.dtype, otherwise)

    def members(self, struct: Element) -> list[str]:
        names = Namer(reserving(*self.keywords))
        return [names.declare(field.name, field.name) for field in struct.fields]

    def member(self, field: Field, name: str) -> str:
        """Its declaration. A float that C lacks is its bits, and a pair or a complex number an array of two."""
        element, axes = field.type.element, field.axes
        if element.part and not element.shares_a_byte:
            element, axes = element.part, (*axes, 2)
        bits = f"uint{8 * element.size}_t"
        return f"{self.type(element, bits)} {name}{''.join(f'[{length}]' for length in axes)};"

    @staticmethod
    def natural_alignment(struct: Element) -> int:
        return max(field.type.element.alignment for field in struct.fields)

    def is_bits(self, element: Element) -> bool:
        each = element.part or element
        return each.is_float and each.dtype not in ("float32", "float64")

    @staticmethod
    def guard(struct: Element) -> str:
        """Two headers can share a struct. Two structs of one name are an error, and never mistaken for each other."""
        layout = repr([struct.size, struct.alignment, *((each, each.element, each.path) for each in struct.leaves)])
        return f"CUBEBUILD_STRUCT_{struct}_{hashlib.sha256(layout.encode()).hexdigest()[:8]}"

    def item(self, array: str, index: Sequence[int], shape: Sequence[int], is_in_a_struct: bool) -> str:
        if is_in_a_struct:
            return array + "".join(f"[{at}]" for at in index)
        return super().item(array, index, shape, is_in_a_struct)

    def part(
        self, array: str, element: Element, index: Sequence[int], shape: Sequence[int], half: int, is_in_a_struct: bool
    ) -> str:
        assert element.part is not None
        if is_in_a_struct and element.shares_a_byte:
            return self.stored(self.item(array, index, shape, True) + (" >> 4" if half else " & 15"), element.part)
        text = self.item(array, (*index, half), (*shape, 2), is_in_a_struct)
        return self.stored(text, element.part) if is_in_a_struct else text

    def stored(self, member: str, element: Element) -> str:
        if not self.is_bits(element):
            return self.rounded(member, element)
        code = f"{member} >> {element.padding}" if element.padding else member
        infinity = element.overflow_code if element.specials == "ieee" else -1
        odd_nan = element.nan_code if element.specials == "nan_for_minus_zero" else -1
        format = (
            element.sign_bit,
            element.mantissa,
            element.bias,
            int(element.has_zero),
            element.largest_code,
            infinity,
            odd_nan,
        )
        return f"decoded({code}, {', '.join(map(str, format))})"

    def rounded(self, number: str, element: Element) -> str:
        is_narrow = element.is_float and element.mantissa < 23
        return f"rounded({number}, {element.mantissa}, {element.lowest_exponent})" if is_narrow else number

    @staticmethod
    def string(text: str) -> str:
        return '"' + c_string(text).replace("%%", "%").replace("\\012", "\\n") + '"'


def _widened(a: HostValue) -> Text:
    return _cast("int64_t", a.text)


def _cast(type: str, operand: Text) -> Text:
    return Text(f"({type}){operand.within(Level.UNARY)}", Level.UNARY)
