"""A user's file on a Metal device, where Apple's compiler reads it and reflects its kernel."""

import math
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from cubebuild.ir.constants import convert, to_bits
from cubebuild.ir.program import Triple
from cubebuild.ir.sources import OwnSource
from cubebuild.ir.types import ELEMENTS, Element
from cubebuild.runtime.devices.metal import MetalDevice, MetalMemory
from cubebuild.runtime.errors import CompileError, DeviceLimit, NoSuchEntry
from cubebuild.runtime.memory import aligned_bytes, narrowed
from cubebuild.runtime.own.interface import Actual, Formal, Interface, OwnKernel, ScalarField
from cubebuild.support.diagnostics import CubebuildError
from cubebuild.support.integers import round_up

_INCLUDE = re.compile(r'[ \t]*#[ \t]*(?:include|import)[ \t]*["<](.+?)[">]')
_ONCE = re.compile(r"^[ \t]*#[ \t]*pragma[ \t]+once\b", re.MULTILINE)
_INSTANCE = "cubebuild_instance"
_WITH_TYPES = 3  # MTLPipelineOptionBindingInfo and MTLPipelineOptionBufferTypeInfo
_BUFFER, _THREADGROUP_MEMORY, _READ_ONLY, _STRUCT, _ARRAY = 0, 1, 0, 1, 2
# The MTLDataType of each scalar. Its three vectors follow it, and then, for the first two, its nine matrices.
_SCALARS = {3: "f32", 16: "f16", 29: "i32", 33: "u32", 37: "i16", 41: "u16", 45: "i8", 49: "u8", 53: "bool"}
_SCALARS |= {81: "i64", 85: "u64", 121: "bf16"}


def _whole_text(path: Path, folders: Sequence[Path], within: tuple[Path, ...] = ()) -> str:
    """With its headers in place, since Metal takes no folders to search."""
    try:
        text = path.read_text(encoding="utf-8-sig", errors="replace")
    except OSError as problem:
        raise CubebuildError(f"cannot read `{path}`: {problem.strerror}") from None
    name = str(path).replace("\\", "\\\\").replace('"', '\\"')
    lines = [f'#line 1 "{name}"']
    for number, line in enumerate(_ONCE.sub("", text).split("\n"), 1):
        named = _INCLUDE.match(line)
        places = [(folder / named[1]).resolve() for folder in (path.parent, *folders)] if named else []
        if header := next(filter(Path.is_file, places), None):
            inside = "" if header in within else _whole_text(header, folders, (*within, path))
            line = f'{inside}\n#line {number + 1} "{name}"'
        lines.append(line)
    guard = "CUBEBUILD_READ_" + str(path).encode(errors="replace").hex()
    return "\n".join([f"#ifndef {guard}", f"#define {guard}", *lines, "#endif"] if _ONCE.search(text) else lines)


def _shape(kind: int) -> tuple[Element, int, int]:
    """The element, the columns and the rows of an MTLDataType."""
    first = max((each for each in _SCALARS if each <= kind), default=0)
    if not first or kind - first > (12 if first < 29 else 3):
        raise DeviceLimit(f"a spec cannot give a value of MTLDataType {kind}")
    element, step = ELEMENTS[_SCALARS[first]], kind - first
    return (element, 1, step + 1) if step < 4 else (element, (step - 4) // 3 + 2, (step - 4) % 3 + 2)


def _fields(kind: int, struct: Any, array: Any, name: str = "", offset: int = 0) -> Iterator[ScalarField]:
    if kind == _STRUCT:
        for each in struct.members():
            inner = ".".join(filter(None, (name, each.name())))
            yield from _fields(each.dataType(), each.structType(), each.arrayType(), inner, offset + each.offset())
    elif kind == _ARRAY:
        item = array.elementType(), array.elementStructType(), array.elementArrayType()
        for index in range(array.arrayLength()):
            yield from _fields(*item, f"{name}[{index}]", offset + index * array.stride())
    else:
        element, columns, rows = _shape(kind)
        for index in range(columns * rows):
            place = index // rows * (rows + (rows == 3)) + index % rows
            yield ScalarField(name + f"[{index}]" * (rows > 1), element, offset + place * element.size)


def _formal(argument: Any) -> Formal:
    """Reflection does not tell a pointer from a reference, so values may fill any memory that is only read."""
    kind, size, writable = argument.bufferDataType(), argument.bufferDataSize(), argument.access() != _READ_ONLY
    array = argument.bufferPointerType().elementArrayType() if kind == _ARRAY else None
    fields = tuple(_fields(kind, argument.bufferStructType(), array)) if size <= 4096 else ()
    elements = {each.element for each in fields}
    element = elements.pop() if len(elements) == 1 else None
    spelling = f"{'const ' * (not writable)}{element or 'struct'}{f'[{len(fields)}]' * (len(fields) > 1)} *"
    formal = Formal(str(argument.name()), argument.index(), spelling, "buffer", element, writable, lanes=len(fields))
    return formal if writable else formal._replace(kind="either", fields=fields, size=size, stride=size)


class NativeKernel(OwnKernel):
    def __init__(self, device: MetalDevice, source: OwnSource) -> None:
        self.device, file, name = device, source.file, source.entry
        text = "".join(f"#define {macro} {value}\n" for macro, value in file.defines)
        text += _whole_text(file.path.resolve(), file.include)
        library = device.library(text)
        if "<" in name and name not in library.functionNames():
            instance = f'template [[host_name("{_INSTANCE}")]] [[kernel]] decltype({name}) {name};'
            library, name = device.library(f"{text}\n{instance}\n"), _INSTANCE
        create = device.native.newComputePipelineStateWithFunction_options_reflection_error_
        self._pipeline, reflection, problem = create(self._function(library, name, source), _WITH_TYPES, None, None)
        if self._pipeline is None:
            raise CompileError(str(problem.localizedDescription()))
        arguments = reflection.arguments()
        if other := next((each for each in arguments if each.type() not in (_BUFFER, _THREADGROUP_MEMORY)), None):
            raise DeviceLimit(f"`{other.name()}` is no buffer, and a spec has nothing else to give")
        formals = tuple(_formal(each) for each in arguments if each.type() == _BUFFER)
        arrays = [each.index() + 1 for each in arguments if each.type() == _THREADGROUP_MEMORY and each.isActive()]
        listed = ", ".join(f"{each.spelling}{each.name} [[buffer({each.position})]]" for each in formals)
        signature = f"kernel void {source.entry}({listed})"
        self.interface = Interface(source.entry, signature, formals, dynamic_arrays=max(arrays, default=0))
        self.plane_dim = int(self._pipeline.threadExecutionWidth())

    def _function(self, library: Any, name: str, source: OwnSource) -> Any:
        if (plain := library.newFunctionWithName_(name)) is None:
            raise NoSuchEntry(f"{source.file.path} has no kernel `{name}`")
        given, values = dict(source.constants), self.device.api.MTLFunctionConstantValues.new()
        for label, constant in plain.functionConstantsDictionary().items():
            if (value := given.get(label, given.get(str(constant.index())))) is not None:
                element, _, lanes = _shape(constant.type())
                content = to_bits(convert(value, element), element).to_bytes(element.size, "little")
                values.setConstantValue_type_atIndex_(
                    content * (lanes + (lanes == 3)), constant.type(), constant.index()
                )
        function, problem = library.newFunctionWithName_constantValues_error_(name, values, None)
        if function is None:
            raise CompileError(str(problem.localizedDescription()))
        return function

    def launch(self, actuals: Sequence[Actual], cubes: Triple, cube_dim: Triple, shared_bytes: Sequence[int]) -> float:
        device, lengths = self.device, [round_up(each, 16) for each in shared_bytes]
        most = self._pipeline.maxTotalThreadsPerThreadgroup()
        device.check_limit("units in a cube of this kernel", math.prod(cube_dim), most)
        shared = sum(lengths) + self._pipeline.staticThreadgroupMemoryLength()
        device.check_limit("bytes of shared memory", shared, device.limits.shared_bytes)
        memories = {f.position: self._memory(each) for f, each in zip(self.interface.formals, actuals, strict=True)}

        def encode(encoder: Any) -> None:
            for index, memory in memories.items():
                if memory:
                    encoder.setBuffer_offset_atIndex_(memory.buffer, memory.offset, index)
            for index, length in enumerate(lengths):
                encoder.setThreadgroupMemoryLength_atIndex_(length, index)
            encoder.setComputePipelineState_(self._pipeline)
            encoder.dispatchThreadgroups_threadsPerThreadgroup_(cubes, cube_dim)

        return device.submit(encode)

    def _memory(self, actual: Actual) -> MetalMemory | None:
        if isinstance(actual, bytes):
            storage = aligned_bytes(len(actual))
            storage.data[:] = actual
            return narrowed([self.device.upload(storage, 0, len(actual))], MetalMemory)[0]
        return actual and narrowed([actual.memory], MetalMemory)[0]
