"""A user's GLSL or SPIR-V for Vulkan. All that is known of it comes from the SPIR-V, with its constants in place."""

import re
from collections.abc import Mapping, Sequence
from functools import cached_property

from cubebuild.ir.program import Triple
from cubebuild.ir.sources import OwnSource, SourceFile
from cubebuild.ir.types import ELEMENTS, U32, U64, integer
from cubebuild.runtime.errors import CompileError, NotEmulated
from cubebuild.runtime.own.bindings import (
    Binding,
    BindingKind,
    Reflection,
    Resource,
    Shader,
    array,
    interface_of,
    reflection_of,
    scalar,
    vector,
)
from cubebuild.runtime.own.cxx.dwarf import CType, Member
from cubebuild.runtime.own.interface import Interface
from cubebuild.runtime.own.texts import lacking, span_in, text_in
from cubebuild.runtime.own.vulkan.assembly import Assembly
from cubebuild.runtime.own.vulkan.glsl import compile_glsl
from cubebuild.runtime.toolchains import spirv
from cubebuild.support.diagnostics import Span
from cubebuild.symbolic.formula import Number

_MAGIC = (0x07230203).to_bytes(4, "little")
_GLSL_NAMES = {"f32": ("float", ""), "f64": ("double", "d"), "i32": ("int", "i"), "u32": ("uint", "u")}


def kernels_in(file: SourceFile) -> list[Interface]:
    own = SpirvFile(OwnSource(file, "main"))
    return [interface_of(name, own.resources(name), own.cube_dim(name), own.span)[0] for name in own.module.entries]


class SpirvFile:
    def __init__(self, source: OwnSource, vulkan: str = "1.2") -> None:
        self._source, self.file = source, (file := source.file)
        try:
            content = file.path.read_bytes()
        except OSError as problem:
            raise CompileError(f"cannot read {file.path}: {problem.strerror}") from problem
        self._is_binary = content.startswith(_MAGIC) or file.path.suffix == ".spv"
        self.code = content if self._is_binary else compile_glsl(file, vulkan)
        try:
            spirv.validate(self.code)
        except CompileError as problem:
            if re.search(r"Invalid (capability operand|opcode)", str(problem)):
                raise NotEmulated(f"{file.path} is newer than the SPIRV-Tools that are installed: {problem}") from None
            raise CompileError(f"{file.path}: {problem}") from None
        if source.constants:
            self.code = spirv.specialise(self.code, self._by_number(source.constants))
        self.module = Assembly(spirv.fold_constants(self.code))

    def _by_number(self, constants: Sequence[tuple[str, Number]]) -> dict[str, str]:
        """One id may be shared by several constants. As in Vulkan, a number that none has is of no effect."""
        module = Assembly(self.code)
        numbers = {id: each["SpecId"] for id, each in module.decorations.items() if "SpecId" in each}
        names = {module.names[id]: number for id, number in numbers.items() if id in module.names}
        types = {number: module.by_id[module.by_id[id].operands[0]].op for id, number in numbers.items()}
        values: dict[str, str] = {}
        for key, value in constants:
            if not (number := names.get(key, key)).isdigit():
                raise lacking(
                    self._source, "specialisation constant", key, [*names, *sorted({*types} - {*names.values()})]
                )
            if types.get(number) == "OpTypeInt" and not float(value).is_integer():
                raise CompileError(f"the constant `{key}` of {self.file.path} is an integer, not {value}")
            spelt = {"OpTypeBool": str(bool(value)).lower(), "OpTypeFloat": repr(float(value))}
            values |= {number: spelt.get(types[number]) or str(int(value))} if number in types else {}
        return values

    @cached_property
    def span(self) -> Span:
        text = "" if self._is_binary else text_in(self.file.path)
        if main := re.search(r"\bvoid\s+main\s*\(", text):
            return span_in(self.file.path, text.count("\n", 0, main.start()) + 1)
        return Span(str(self.file.path), 1, 1)

    @property
    def capabilities(self) -> list[str]:
        return [each.operands[0] for each in self.module.all("OpCapability")]

    def reflect(self, entry: str) -> Reflection:
        if entry not in self.module.entries:
            raise lacking(self._source, "compute entry point", entry, self.module.entries)
        uses_planes = any(name.startswith(("GroupNonUniform", "Subgroup")) for name in self.capabilities)
        shader = Shader(self.code, entry, (), self.cube_dim(entry), uses_planes)
        reached = self._reached(entry)
        variables = (each for each in self.module.all("OpVariable") if each.result in reached)
        shared = [self._type(self._pointee(each.result)) for each in variables if each.operands[1] == "Workgroup"]
        # Shared blocks all start at one address.
        total = max if "WorkgroupMemoryExplicitLayoutKHR" in self.capabilities else sum
        return reflection_of(
            self.resources(entry), shader, total([0, *(each.size for each in shared if each)]), self.span
        )

    def cube_dim(self, entry: str) -> Triple:
        module, sizes = self.module, ["1"] * 3
        for each in (*module.all("OpExecutionMode"), *module.all("OpExecutionModeId")):
            if each.operands[0] == module.entries[entry].operands[1] and each.operands[1] in (
                "LocalSize",
                "LocalSizeId",
            ):
                sizes = each.operands[2:]
        for id, decorations in module.decorations.items():
            if decorations.get("BuiltIn") == "WorkgroupSize" and module.by_id[id].op.endswith("Composite"):
                sizes = module.by_id[id].operands[1:]
        x, y, z = map(self._integer, sizes)
        return x, y, z

    def resources(self, entry: str) -> list[Resource]:
        module, reached, found = self.module, self._reached(entry), []
        for id, _, (_, storage, *_) in module.all("OpVariable"):
            block, given = self._pointee(id), module.decorations[id]
            if storage != "PushConstant" and "Binding" not in given:
                continue
            held = self._type(block) if module.by_id[block].op == "OpTypeStruct" else None
            members = held.members if held else ()
            fixed = ["NonWritable" in {*given, *module.decorations[f"{block} {at}"]} for at in range(len(members))]
            kind: BindingKind = "read-only-storage" if all(fixed) else "storage"
            if storage != "StorageBuffer" and "BufferBlock" not in module.decorations[block]:
                kind = "uniform"
            binding = Binding(int(given.get("DescriptorSet", 0)), int(given.get("Binding", 0)), kind)
            name = module.names.get(id) or (members[0].name if len(members) == 1 else module.names.get(block, id))
            prefix = {"uniform": "uniform", "storage": "buffer", "read-only-storage": "readonly buffer"}[kind]
            spelling = f"{prefix} {{ {' '.join(f'{each.type.name} {each.name};' for each in members)} }}"
            if not held:
                spelling = f"{name}, {'an array of bindings' if 'Array' in module.by_id[block].op else 'an image'}"
            found.append(Resource(name, binding if "Binding" in given else None, spelling, held, id in reached))
        return found

    def _reached(self, entry: str) -> set[str]:
        return self.module.reached(self.module.entries[entry].operands[1])

    def _pointee(self, variable: str) -> str:
        return self.module.by_id[self.module.by_id[variable].operands[0]].operands[1]

    def _integer(self, word: str) -> int:
        constant = self.module.by_id.get(word)
        if constant and constant.op != "OpConstant":
            raise NotEmulated(f"{self.file.path} has a size that spirv-opt cannot work out: `{constant}`")
        return int(constant.operands[1] if constant else word)

    def _type(self, id: str, member: Mapping[str, str] = {}) -> CType | None:
        """`member` has the decorations of the member that holds it. With no offsets, as when shared, it is packed."""
        module, (_, op, operands) = self.module, self.module.by_id[id]
        if op in ("OpTypeInt", "OpTypeFloat", "OpTypeBool", "OpTypePointer"):
            element = U64 if op == "OpTypePointer" else U32
            if op in ("OpTypeInt", "OpTypeFloat"):
                element = (
                    integer(int(operands[0]), operands[1] == "1") if op == "OpTypeInt" else ELEMENTS[f"f{operands[0]}"]
                )
            sized = f"{ {'f': 'float', 'i': 'int', 'u': 'uint'}[element.name[0]] }{element.bits}_t"
            return scalar(element)._replace(name=_GLSL_NAMES.get(element.name, (sized,))[0])
        if op == "OpTypeStruct":
            members, end = [], 0
            for at, inner in enumerate(operands):
                if not (held := self._type(inner, given := module.decorations[f"{id} {at}"])):
                    return None
                members.append(Member(module.names.get(f"{id} {at}", f"m{at}"), int(given.get("Offset", end)), held))
                end = max(end, members[-1].offset + held.size)
            return CType("struct", module.names.get(id, "struct"), end, members=tuple(members))
        is_repeated = op in ("OpTypeVector", "OpTypeMatrix", "OpTypeArray", "OpTypeRuntimeArray")
        if not is_repeated or not (item := self._type(operands[0], member)):
            return None
        count = self._integer(operands[1]) if operands[1:] else 0
        if op == "OpTypeVector":
            prefix = _GLSL_NAMES.get(str(item.element), ("", str(item.element)))[1]
            return vector(item, count)._replace(name=f"{prefix}vec{count}")
        if op == "OpTypeMatrix":
            stride, lane = int(member.get("MatrixStride", item.size)), item.members[0].type
            name = f"{item.name.partition('vec')[0]}mat{count}x{item.length}"
            if "RowMajor" in member:
                return array(vector(lane, item.length, stride), count, lane.size)._replace(
                    name=name, size=item.length * stride
                )
            return array(item, count, stride)._replace(name=name)
        stride = int(module.decorations[id].get("ArrayStride", item.size))
        return array(item, count, stride)._replace(name=f"{item.name}[{count or ''}]")
