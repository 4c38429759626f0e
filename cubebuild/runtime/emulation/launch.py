"""Launches an entry point of an emulated text, through targets/_emulation/scheduler.cpp."""

import ctypes
import os
import time
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

from cubebuild.ir.program import Triple
from cubebuild.runtime.base import UnsetLocals
from cubebuild.runtime.emulation import structs
from cubebuild.runtime.emulation.elf import plain_name
from cubebuild.runtime.emulation.entry_point import EntryPoint
from cubebuild.runtime.emulation.wording import Spellings, Wording
from cubebuild.runtime.forks import LaunchLock
from cubebuild.runtime.memory import Bytes, aligned_bytes
from cubebuild.runtime.toolchains.cxx import CxxCompiler
from cubebuild.support.diagnostics import Note
from cubebuild.support.resources import TARGETS

# A compiler's flags for shared arrays of classes. They are spoiled with the rest, so no constructor runs, as on a GPU.
_GUARDS = ("_ZGV", "__tls_guard")
_ONE_LAUNCH_AT_A_TIME = LaunchLock()  # the scheduler's state is static
_UNDEFINED_SHUFFLE = "this may be why: a shuffle here reads a lane that takes no part, and gets an undefined value"
_SCHEDULER = '#include "scheduler.cpp"\n'


class Argument(NamedTuple):
    name: str
    window: "Bytes | None"  # None is a null pointer
    writable: bool = False

    @staticmethod
    def holding(name: str, value: bytes) -> "Argument":
        window = aligned_bytes(len(value))
        window.data[:] = value
        return Argument(name, window)

    @property
    def region(self) -> structs.Region:
        window = self.window
        return structs.Region() if window is None else structs.Region(window.ctypes.data, window.nbytes, self.writable)


class Grid(NamedTuple):
    cubes: Triple
    cube_dim: Triple
    plane_dim: int
    shared_bytes: Sequence[int] = ()


@cache
def library_with_hooks() -> ctypes.CDLL:
    """A process has one, since kernels find the hooks by their names. It must be loaded before any of them."""
    compiler = CxxCompiler([TARGETS / "_emulation"], options=["-O2"])
    library = compiler.load("", {"main.cpp": _SCHEDULER + '#include "faults/recorder.h"\n'})
    return ctypes.CDLL(library._name, os.RTLD_NOLOAD | os.RTLD_GLOBAL)


class Scheduler:
    has_forgotten = False  # as launch.h has it, of the last launch
    doubt: Note | None = None  # as a device has it, of the last launch
    observer: int | None = None  # the address of an `Observer`

    def __init__(self, library: ctypes.CDLL, spellings: Spellings, is_in_lockstep: bool = False) -> None:
        self._launch, self._spellings, self._is_in_lockstep = library["__emu_launch"], spellings, is_in_lockstep

    @staticmethod
    def plain(compiler: CxxCompiler, spellings: Spellings) -> "Scheduler":
        return Scheduler(compiler.load("", {"main.cpp": _SCHEDULER}), spellings)

    @staticmethod
    def with_hooks(spellings: Spellings, is_in_lockstep: bool, observer: str) -> "Scheduler":
        """For kernels that were compiled with hooks. The library exports each observer by its name."""
        scheduler = Scheduler(library_with_hooks(), spellings, is_in_lockstep)
        scheduler.observer = ctypes.CFUNCTYPE(ctypes.c_void_p)((f"__emu_{observer}", library_with_hooks()))()
        return scheduler

    def run(self, point: EntryPoint, arguments: Sequence[Argument], grid: Grid, unset: UnsetLocals) -> float:
        """Returns the seconds that it took. Raises KernelFault or NotEmulated."""
        dynamic = [Argument("", aligned_bytes(size), True) for size in grid.shared_bytes or [0]]
        variables = [*point.shared_arrays, *point.variables]
        regions = [each.region for each in (*arguments, *dynamic)]
        regions += [structs.Region(each.offset, each.size, not each.symbol.startswith(_GUARDS)) for each in variables]
        launch = structs.Launch(
            point.address,
            self.observer,
            (structs.Region * len(regions))(*regions),
            len(arguments),
            len(arguments) + len(dynamic),
            len(regions) - len(point.variables),
            len(regions),
            structs.Triple(*grid.cubes),
            structs.Triple(*grid.cube_dim),
            grid.plane_dim,
            returning_arrives=not point.generated,  # a generated text is for every target, and never relies on that
            is_in_lockstep=self._is_in_lockstep,
            filler=unset.filler,
        )
        with _ONE_LAUNCH_AT_A_TIME:
            start = time.perf_counter()
            self._launch(ctypes.byref(launch))
            seconds, self.has_forgotten = time.perf_counter() - start, launch.has_forgotten
        unset.were_met |= launch.has_unset_locals
        self.doubt = None
        if launch.undefined_shuffle.line and not point.generated:
            self.doubt = Note(_UNDEFINED_SHUFFLE, point.places(launch.undefined_shuffle)[0])
        if launch.report.problem:
            names = [f"`{each.name}`" for each in arguments]
            names += [f"dynamic shared array {number}" for number in range(len(dynamic))]
            names += [f"`{plain_name(each.symbol)}`" for each in variables]
            if len(dynamic) == 1:
                names[len(arguments)] = "the dynamic shared array"
            raise Wording(launch, names, point, self._spellings).error()
        return seconds
