"""The memory and the kernels of an OpenCL device, be they generated or a user's own."""

import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pyopencl as cl

from cubebuild.codegen.artifact import Artifact
from cubebuild.ir.program import Triple
from cubebuild.ir.sources import OwnSource
from cubebuild.runtime.base import Launching, Module, in_parts
from cubebuild.runtime.devices.probes import PLANE_DIMS
from cubebuild.runtime.errors import CompileError, DeviceLimit, LaunchError, Unavailable, reraising
from cubebuild.runtime.memory import Bytes, Memory, extent, narrowed
from cubebuild.runtime.own.interface import Actual, BoundTensor, OwnKernel
from cubebuild.runtime.own.opencl import Argument, OpenCLFile, span_at
from cubebuild.runtime.own.texts import lacking
from cubebuild.runtime.toolchains import oclgrind
from cubebuild.support.diagnostics import Span
from cubebuild.symbolic.formula import Number

if TYPE_CHECKING:
    from cubebuild.runtime.devices.opencl import OpenCLDevice

_ABOUT, _QUALIFIER = cl.kernel_work_group_info, cl.kernel_arg_address_qualifier
_LINE_DIRECTIVE = re.compile(r"^[ \t]*#line .*", re.MULTILINE)  # a fault is in the file, whatever it was made from
_SPACES = {_QUALIFIER.GLOBAL: "global", _QUALIFIER.LOCAL: "local", _QUALIFIER.CONSTANT: "constant"}


class OpenCLWindow(Memory):
    def __init__(self, window: cl.Buffer) -> None:
        self.window = window


class OpenCLMemory(OpenCLWindow):
    """A kernel sees `window`. The buffer around it is the host's own array, or else a copy."""

    def __init__(self, device: "OpenCLDevice", storage: Bytes, offset: int, size: int) -> None:
        self._queue, self._storage = device.queue, storage
        self.tensor = storage[offset : offset + size]
        context, flags = device.context, cl.mem_flags
        # A copy starts this far into its buffer, so that the window starts where the device allows.
        self._padding = -offset % (device.native.mem_base_addr_align // 8)
        self._is_shared = device.shares_host_memory and offset < len(storage) and not self._padding
        if self._is_shared:
            access = flags.READ_WRITE if storage.flags.writeable else flags.READ_ONLY
            self._whole = cl.Buffer(context, access | flags.USE_HOST_PTR, hostbuf=storage)
        else:
            self._whole = cl.Buffer(context, flags.READ_WRITE, self._padding + extent(storage, offset, size))
            if len(storage):
                cl.enqueue_copy(self._queue, self._whole, storage, dst_offset=self._padding)
        start = self._padding + offset
        size = size or self._whole.size - start  # no buffer may be empty
        super().__init__(self._whole if size == self._whole.size else self._whole.get_sub_region(start, size))

    def read_back(self) -> None:
        with reraising(cl.Error, LaunchError):
            if self._is_shared:  # only mapping promises that the host's bytes are current, though it moves none
                region = (cl.map_flags.READ, 0, self._whole.size, np.uint8)
                mapped, _ = cl.enqueue_map_buffer(self._queue, self._whole, *region, is_blocking=False)
                mapped.base.release(self._queue).wait()  # the queue is in order, so one wait serves both
            elif len(self._storage):
                cl.enqueue_copy(self._queue, self._storage, self._whole, src_offset=self._padding)


class Launch(NamedTuple):
    kernel: cl.Kernel
    arguments: Sequence[Actual | int]  # an integer is the size of an array in local memory
    cubes: Triple
    cube_dim: Triple
    inspector: oclgrind.Inspector | None


def run(device: "OpenCLDevice", launches: Iterable[Launch]) -> float:
    ticks = 0
    with reraising(cl.Error, LaunchError):
        for events in in_parts(enqueue(device, launch) for launch in launches):
            cl.wait_for_events(events)
            # Between two launches the device may wait for Python, which is no part of the kernel's time.
            ticks += sum(event.profile.end - event.profile.start for event in events)
    return ticks * device.tick


def enqueue(device: "OpenCLDevice", launch: Launch) -> cl.Event:
    kernel, arguments, cubes, cube_dim, inspector = launch
    if inspector:  # first, since a fault may end the process on the device itself
        why_not = inspector.inspect([*map(_for_oclgrind, arguments)], cubes, cube_dim)
        device.unwatched = device.unwatched or why_not
    for position, argument in enumerate(arguments):
        kernel.set_arg(position, _for_driver(argument))
    units = [count * width for count, width in zip(cubes, cube_dim, strict=True)]
    return cl.enqueue_nd_range_kernel(device.queue, kernel, units, cube_dim)


def _for_driver(argument: Actual | int) -> object:
    if isinstance(argument, BoundTensor):
        return narrowed([argument.memory], OpenCLWindow)[0].window
    return cl.LocalMemory(argument) if isinstance(argument, int) else argument


def _for_oclgrind(argument: Actual | int) -> oclgrind.Argument:
    if not isinstance(argument, BoundTensor):
        return argument
    [memory] = narrowed([argument.memory], OpenCLMemory)
    if memory.tensor.flags.writeable:
        memory.read_back()
    return oclgrind.Tensor(memory.tensor, not argument.writable)


class OpenCLModule(Module):
    device: "OpenCLDevice"

    def __init__(
        self, device: "OpenCLDevice", artifact: Artifact, program: cl.Program, is_inspected: bool = False
    ) -> None:
        super().__init__(device, artifact)
        self._kernels, self._inspectors = {}, {}
        for entry in artifact.entries:
            try:
                kernel = self._kernels[entry.name] = cl.Kernel(program, entry.name)
                most = kernel.get_work_group_info(_ABOUT.WORK_GROUP_SIZE, device.native)
            except cl.Error as problem:
                raise CompileError(f"`{entry.name}`: {problem}") from problem
            device.check_limit("units in a cube of this kernel", math.prod(entry.cube_dim), most)
            if is_inspected:
                text = oclgrind.Text(_LINE_DIRECTIVE.sub("", artifact.source), entry.name, (), self._span_at)
                if "fence" in artifact.features:
                    text = text._replace(options=["-cl-std=CL2.0"], has_fences=True)
                self._inspectors[entry.name] = oclgrind.Inspector(iter([text]))

    def _span_at(self, path: str, line: int, column: int) -> Span:
        text = "".join(self.artifact.source.split("\n")[line - 1 : line])
        return Span(self.artifact.filename, line, max(column, 1), 1, text)

    @cached_property
    def plane_dim(self) -> int | None:
        """Where there are subgroups, their width depends on the kernel and its cube."""
        native = self.device.native
        if self.device.info.plane_dim or self.device.version < (2, 1):  # which added the query
            return self.device.info.plane_dim
        query = cl.kernel_sub_group_info.MAX_SUB_GROUP_SIZE_FOR_NDRANGE
        with reraising(cl.Error, LaunchError):
            widths = {
                self._kernels[e.name].get_sub_group_info(native, query, e.cube_dim) for e in self.artifact.entries
            }
        widths = {width if width in PLANE_DIMS else 1 for width in widths}
        return widths.pop() if len(widths) == 1 else None

    def launch(self, memories: Sequence[Memory], values: Mapping[str, Number]) -> float:
        return run(self.device, self.commands(memories, values, self._launch_of))

    def prepare(self, memories: Sequence[Memory], values: Mapping[str, Number]) -> Sequence[object]:
        if not self.can_be_queued(values):
            return super().prepare(memories, values)
        return [partial(self._enqueue, launch) for launch in self.commands(memories, values, self._launch_of)]

    def _enqueue(self, launch: Launch) -> cl.Event:
        with self._launching:
            return enqueue(self.device, launch)

    def _launch_of(self, launching: Launching) -> Launch:
        _, entry, cubes, memories, values = launching
        assert cubes is not None
        layout = self.artifact.layout
        tensors = [
            BoundTensor(each.argument, memory, each.writable and not each.borrows)
            for each, memory in zip(layout.buffers, memories, strict=True)
        ]
        info = [layout.pack_info(values)] if layout.info else []
        arguments: list[Actual] = [*(tensors[slot] for slot in entry.slots), *info]
        return Launch(self._kernels[entry.name], arguments, cubes, entry.cube_dim, self._inspectors.get(entry.name))


class OwnOpenCLKernel(OwnKernel):
    def __init__(self, device: "OpenCLDevice", source: OwnSource) -> None:
        self._device, self._entry = device, source.entry
        version = int(device.newest_standard.replace(".", "")) * 10
        self._file = OpenCLFile(source.file, device.offered, version, device)
        program = self._build(source)
        if source.entry not in (names := program.kernel_names.split(";")):
            raise lacking(source, "kernel", source.entry, filter(None, names))
        if source.constants:
            raise CompileError("OpenCL has no `constants`; give macros under `defines`")
        with reraising(cl.Error, CompileError):
            self._kernel = cl.Kernel(program, source.entry)
            self._arguments = [self._argument(index) for index in range(self._kernel.num_args)]
            x, y, z = self._about(_ABOUT.COMPILE_WORK_GROUP_SIZE)
            self._most_units, self._static_bytes = (
                self._about(_ABOUT.WORK_GROUP_SIZE),
                self._about(_ABOUT.LOCAL_MEM_SIZE),
            )
        self.interface = self._file.interface(source.entry, self._arguments, (x, y, z) if x else None)
        self._inspectors = dict[tuple[int, ...], oclgrind.Inspector]()

    def _build(self, source: OwnSource) -> cl.Program:
        def build(text: str) -> cl.Program:
            try:
                return self._device.program(
                    text, self._device.newest_standard, ["-cl-kernel-arg-info", *self._file.options]
                )
            except CompileError as problem:
                raise self._file.reworded(str(problem), self._device.info.name) from None

        try:
            return build(self._file.whole)
        except DeviceLimit as lack:
            try:
                text = self._file.only(self._entry)
            except (CompileError, Unavailable):
                raise lack from None
            if self._entry not in self._file.kernels:
                raise lacking(source, "kernel", self._entry, self._file.kernels) from None
            return build(text)

    def _about(self, what: int) -> Any:
        return self._kernel.get_work_group_info(what, self._device.native)

    def _argument(self, index: int) -> Argument:
        asked = cl.kernel_arg_info
        name, kind, space, qualifiers = (
            self._kernel.get_arg_info(index, what)
            for what in (asked.NAME, asked.TYPE_NAME, asked.ADDRESS_QUALIFIER, asked.TYPE_QUALIFIER)
        )
        is_opaque = kind.startswith(("image", "sampler_t", "pipe", "queue_t")) and not kind.endswith("*")
        space = "" if is_opaque else _SPACES.get(space, "")
        is_const = space == "constant" or bool(qualifiers & cl.kernel_arg_type_qualifier.CONST)
        return Argument(name, kind.rstrip("* "), space, is_const)

    def launch(self, actuals: Sequence[Actual], cubes: Triple, cube_dim: Triple, shared_bytes: Sequence[int]) -> float:
        device, given, sizes = self._device, iter(actuals), (max(size, 1) for size in shared_bytes)  # none may be empty
        device.check_limit("units in a cube of this kernel", math.prod(cube_dim), self._most_units)
        device.check_limit("bytes of shared memory", self._static_bytes + sum(shared_bytes), device.limits.shared_bytes)
        arguments = [next(sizes) if each.space == "local" else next(given) for each in self._arguments]
        for at, (argument, declared) in enumerate(zip(arguments, self._arguments, strict=True)):
            if isinstance(argument, bytes) and declared.space:
                storage = np.frombuffer(bytearray(argument), np.uint8)
                arguments[at] = BoundTensor(declared.name, device.upload(storage, 0, len(storage)), False)
        # Of each argument, the first that is the same memory.
        memories = [each.memory if isinstance(each, BoundTensor) else object() for each in arguments]
        firsts = tuple(map(memories.index, memories))
        if device.info.finds_faults and firsts not in self._inspectors:
            self._inspectors[firsts] = oclgrind.Inspector(self._texts(firsts))
        return run(device, [Launch(self._kernel, arguments, cubes, cube_dim, self._inspectors.get(firsts))])

    def _texts(self, firsts: Sequence[int]) -> Iterator[oclgrind.Text]:
        """Oclgrind makes a buffer for each argument. So where a tensor is given twice, the body starts by saying so."""
        file, pairs = self._file, zip(self._arguments, (self._arguments[first] for first in firsts), strict=True)
        aliases = "".join(f"{each.name} = ({each.spelling}){first.name};" for each, first in pairs if each is not first)
        text = oclgrind.Text(file.whole, self._entry, (), self._span_at, file.has_fences(self._entry))
        for standard in ("-cl-std=CL1.2", "-cl-std=CL2.0"):
            text = text._replace(options=[standard, *file.options])
            yield from [text] * (not aliases)
            with suppress(CompileError, Unavailable, KeyError):
                yield text._replace(source=file.only(self._entry, aliases))

    def _span_at(self, path: str, line: int, column: int) -> Span:
        return span_at(path, line, column) if path and line else self.interface.span
