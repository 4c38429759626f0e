"""Runs a GPU language's text on the host, unchanged but for inline PTX, against a header that supplies its dialect.

The headers are in targets/NAME/emulation, and what they share, with the scheduler, in targets/_emulation.
"""

import ctypes
import re
import sys
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import NamedTuple, TypeVar

from cubebuild.codegen.artifact import Artifact, Entry, TensorMap
from cubebuild.ir.sources import OwnSource
from cubebuild.runtime.base import Device, DeviceInfo, Launching, LaunchLimits, Module, cannot_run
from cubebuild.runtime.emulation.entry_point import EntryPoint
from cubebuild.runtime.emulation.launch import Argument, Grid, Scheduler
from cubebuild.runtime.emulation.wording import Spellings
from cubebuild.runtime.errors import CompileError, DeviceLimit, NotEmulated, Unavailable
from cubebuild.runtime.memory import HostMemory, Memory, narrowed
from cubebuild.runtime.own.interface import OwnKernel
from cubebuild.runtime.toolchains.cxx import WITH_HOOKS, CxxCompiler
from cubebuild.support.diagnostics import Span
from cubebuild.support.resources import TARGETS
from cubebuild.symbolic.formula import Number

_INCLUDE = re.compile(r"^#include <(\w[\w.]*)>", re.MULTILINE)
_SYSTEM_HEADERS = (Path("/usr/include"), Path("/usr/lib"))
_PRIVATE_BYTES = 1 << 19  # as CUDA has it, and half of the stack that the scheduler gives a unit

T = TypeVar("T")


def in_order(artifact: Artifact, entry: Entry) -> list[str]:
    """The arguments of an entry point that takes its tensors, its info struct and then its tensor maps."""
    info = [f"__emu::argument<Info>({len(entry.slots)})"] if artifact.layout.info else []
    maps = (f"__emu::argument<TensorMap>({len(entry.slots) + 1 + number})" for number in range(len(entry.maps)))
    return [*(f"__emu::Tensor{{{position}}}" for position in range(len(entry.slots))), *info, *maps]


class Dialect(NamedTuple):
    name: str  # of its runner, and of its folder in targets
    filename: str  # what compilers' messages call the text
    plane_dims: tuple[int, ...]
    limits: LaunchLimits
    arguments: Callable[[Artifact, Entry], Sequence[str]] = in_order
    for_the_host: Callable[[str], str] = str  # rewrites what no header can give a meaning
    plane_dim_of: Callable[[str], int | None] = lambda _: None  # an architecture's, where that narrows `plane_dims`
    compile_own: Callable[["Emulator", OwnSource], OwnKernel] = Device.compile_own
    # Of shared memory on an architecture, or with "" on any, where a host may ask for more than `limits` has.
    most_dynamic_bytes: Callable[[str], int] = lambda _: 0
    spellings: Spellings = Spellings()
    is_in_lockstep: bool = False  # whether `volatile` alone orders the lanes of a plane

    @property
    def folder(self) -> Path:
        return TARGETS / self.name / "emulation"

    def plane_dims_for(self, architecture: str) -> tuple[int, ...]:
        fixed = self.plane_dim_of(architecture)
        return (fixed,) if fixed else self.plane_dims


class Checker(NamedTuple):
    """The compiler that must accept a text before it is emulated, since the host's accepts much that it would not."""

    name: str  # what it checks a portable text for
    version: str
    check: Callable[[Artifact], object]  # raises CompileError
    headers: Sequence[Path] = ()  # those that come with it and also work on the host
    warnings: Sequence[str] = ()
    takes_architectures: bool = True


def attempt(find: Callable[[], T]) -> T | Unavailable:
    try:
        return find()
    except Unavailable as problem:
        return problem


def with_stand_ins(
    gpus: Sequence[Device] | Unavailable, dialect: Dialect, checker: Checker | Unavailable
) -> list[Device]:
    """The GPUs, the emulator, then the checker alone: whichever this machine has."""
    try:
        stand_ins = _stand_ins(dialect, checker)
    except Unavailable as problem:
        if isinstance(gpus, Unavailable):
            raise Unavailable(f"{gpus.reason}, and {problem.reason}", gpus.remedy or problem.remedy) from problem
        return list(gpus)
    if not isinstance(gpus, Unavailable):
        return [*gpus, *stand_ins]
    for device in stand_ins:
        device.why_no_gpu = gpus
    return stand_ins


def _stand_ins(dialect: Dialect, checker: Checker | Unavailable) -> list[Device]:
    if isinstance(checker, Unavailable):
        return [Emulator(dialect, None, [f"only the host's compiler sees the text, because {checker}"])]
    try:
        emulator = Emulator(dialect, checker, checker.warnings)
    except Unavailable as problem:
        # Reports show a device's version, and only `doctor` its warnings.
        alone = checker._replace(version=f"{checker.version}; emulating needs GCC or Clang, see `cubebuild doctor`")
        return [_CheckOnly(dialect, alone, [*checker.warnings, f"nothing is emulated, because {problem}"])]
    return [emulator, _CheckOnly(dialect, checker, ())]


class _StandIn(Device):
    """Takes the place of a GPU that this machine lacks."""

    def __init__(self, dialect: Dialect, checker: Checker | None, warnings: Sequence[str]) -> None:
        self.dialect, self._checker, self._warnings = dialect, checker, warnings
        super().__init__(self.info_for(""))

    def warnings(self) -> list[str]:
        return list(self._warnings)

    def defects(self) -> list[str]:
        return []  # a check that is missing fails nothing


class _CheckOnly(_StandIn):
    """There is a compiler, and nothing to run its output on."""

    _checker: Checker

    def compile(self, artifact: Artifact) -> Module:
        self._checker.check(artifact)
        return _CheckedModule(self, artifact)

    def info_for(self, architecture: str) -> DeviceInfo:
        dialect, checker = self.dialect, self._checker
        name = architecture if architecture and checker.takes_architectures else checker.name
        widths = dialect.plane_dims_for(architecture)
        plane_dim = widths[0] if len(widths) == 1 else None
        return DeviceInfo(f"{dialect.name}:compile", name, checker.version, False, "compiled", plane_dim)


class _CheckedModule(Module):
    def launch(self, memories: Sequence[Memory], values: Mapping[str, Number]) -> float:
        raise cannot_run(self.device)


class Emulator(_StandIn):
    survives_fork = True
    options: Sequence[str] = ()  # with which a kernel must be compiled for this device

    def __init__(self, dialect: Dialect, checker: Checker | None, warnings: Sequence[str]) -> None:
        vendor = (checker.headers, checker.version) if checker else ((), "")
        self.compiler = CxxCompiler([dialect.folder, TARGETS / "_emulation"], *vendor, self.options)
        self.limits = dialect.limits
        self._twins: dict[bool, Emulator] = {}
        self.headers = [each.resolve() for each in (TARGETS, *vendor[0], *_SYSTEM_HEADERS)]
        super().__init__(dialect, checker, warnings)

    def info_for(self, architecture: str) -> DeviceInfo:
        dialect, checker = self.dialect, self._checker
        widths = dialect.plane_dims_for(architecture)
        about = [self.compiler.version, *([f"checked by {checker.version}"] if checker else [])]
        about += [f"planes of {' and '.join(map(str, widths))}"] if len(dialect.plane_dims) > 1 else []
        plane_dim = widths[0] if len(widths) == 1 else None
        return DeviceInfo(f"{dialect.name}:emulate", "the host's CPU", "; ".join(about), False, "emulated", plane_dim)

    @cached_property
    def scheduler(self) -> Scheduler:
        return Scheduler.plain(self.compiler, self.dialect.spellings)

    def run(self, point: EntryPoint, arguments: Sequence[Argument], grid: Grid) -> float:
        seconds = self.scheduler.run(point, arguments, grid, self.unset_locals)
        self.doubt = self.doubt or self.scheduler.doubt
        if self.scheduler.has_forgotten:
            self.unwatched = "the launch was too large for races between cubes that are far apart to be seen"
        return seconds

    def looking_for_faults(self, is_generated: bool) -> Device:
        return self._with_hooks(finds_faults=True)

    def compile_own(self, source: OwnSource) -> OwnKernel:
        """Always with hooks, or a unit that spins or relies on lockstep would not run as it was verified."""
        return self.dialect.compile_own(self._with_hooks(self.info.finds_faults), source)

    def _with_hooks(self, finds_faults: bool) -> "Emulator":
        if sys.platform != "linux":
            return self
        if finds_faults not in self._twins:
            self._twins[finds_faults] = HookedEmulator(self, "detector" if finds_faults else "bystander")
        return self._twins[finds_faults]

    def compile(self, artifact: Artifact) -> Module:
        dialect = self.dialect
        self.check_cubes(artifact)
        for entry in artifact.entries:
            self.check_limit("bytes of private arrays in a unit", entry.private_bytes, _PRIVATE_BYTES)
            if wanted := entry.dynamic_shared_bytes:
                self.check_limit("bytes of shared memory", wanted, dialect.most_dynamic_bytes(artifact.architecture))
        if self._checker:
            self._checker.check(artifact)
        # The dialect's own headers are slow to parse, so those that the text asks for are precompiled with it.
        headers = [name for name in _INCLUDE.findall(artifact.source) if (dialect.folder / name).is_file()]
        prelude = "".join(f"#include <{name}>\n" for name in ("dialect.h", *headers))
        entries = (", ".join([entry.name, *dialect.arguments(artifact, entry)]) for entry in artifact.entries)
        main = f'#include "{dialect.filename}"\n' + "".join(f"__EMU_ENTRY({entry})\n" for entry in entries)
        files = {dialect.filename: dialect.for_the_host(artifact.source), "main.cpp": main}
        try:
            library = self.compiler.load(prelude, files)
        except CompileError as problem:
            if "native" not in artifact.features:
                raise
            detail = next((line for line in str(problem).splitlines() if "error" in line), str(problem))
            kind, start = (
                (NotEmulated, "it compiles, but") if self._checker else (DeviceLimit, "nothing checked it, and")
            )
            raise kind(f"{start} its native text cannot be emulated: {detail}") from None
        top, text = Span(artifact.filename, 1, 1), (dialect.filename, artifact.source)
        points = {entry.name: EntryPoint(library, entry.name, top, (), text) for entry in artifact.entries}
        return _EmulatedModule(self, artifact, points, dialect.plane_dims_for(artifact.architecture)[0])


class HookedEmulator(Emulator):
    options = (WITH_HOOKS,)

    def __init__(self, plain: Emulator, observer: str) -> None:
        dialect, finds_faults = plain.dialect, observer == "detector"
        self.scheduler = Scheduler.with_hooks(dialect.spellings, dialect.is_in_lockstep, observer)
        super().__init__(dialect, plain._checker, plain._warnings)
        self.info, self._twins = self.info._replace(finds_faults=finds_faults), plain._twins
        self.unset_locals = plain.unset_locals


class _EmulatedModule(Module):
    device: Emulator
    plane_dim: int

    def __init__(self, device: Emulator, artifact: Artifact, points: Mapping[str, EntryPoint], plane_dim: int) -> None:
        super().__init__(device, artifact)
        self._points, self.plane_dim = points, plane_dim

    def at_each_plane_dim(self) -> Sequence[Module]:
        widths = self.device.dialect.plane_dims_for(self.artifact.architecture)
        return [_EmulatedModule(self.device, self.artifact, self._points, width) for width in widths]

    def launch(self, memories: Sequence[Memory], values: Mapping[str, Number]) -> float:
        return sum((run() for run in self.commands(memories, values, self._runner)), 0.0)

    def _runner(self, launching: Launching) -> Callable[[], float]:
        _, entry, cubes, memories, values = launching
        assert cubes is not None
        layout, windows = self.artifact.layout, [each.window for each in narrowed(memories, HostMemory)]
        tensors = [
            Argument(buffer.argument, window, buffer.writable and not buffer.borrows)
            for buffer, window in zip(layout.buffers, windows, strict=True)
        ]
        arguments = [*(tensors[slot] for slot in entry.slots), Argument.holding("info", layout.pack_info(values))]
        for each in entry.maps:
            encoded = _encoded(each, windows[each.slot].ctypes.data, values)
            arguments.append(Argument.holding("a tensor map", bytes(encoded)))
        grid = Grid(cubes, entry.cube_dim, self.plane_dim, [entry.dynamic_shared_bytes])
        return partial(self.device.run, self._points[entry.name], arguments, grid)


def _encoded(tensor: TensorMap, address: int, values: Mapping[str, Number]) -> ctypes.Array[ctypes.c_int64]:
    """A `TiledTensor` of targets/cuda/emulation/ptx_copies.h, in the size of a real map."""
    lengths = tensor.lengths(values) or []
    fields = [address, tensor.item_bytes, len(lengths), *lengths, *[0] * (5 - len(lengths)), *reversed(tensor.box)]
    return (ctypes.c_int64 * 16)(*fields)
