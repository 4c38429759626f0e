"""C on the host's own cores and in the host's own arrays, over the thread pool of targets/cpu/pool.c."""

import ctypes
import math
import os
import platform
import re
import struct
import time
from collections.abc import Mapping, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

from cubebuild.codegen.artifact import Artifact, Entry, Layout
from cubebuild.runtime.base import STORED_GRID, Device, DeviceInfo, HostCall, Launching, Module
from cubebuild.runtime.errors import Unavailable
from cubebuild.runtime.memory import Array, HostMemory, Memory, narrowed
from cubebuild.runtime.toolchains.cc import Compiler
from cubebuild.support.cores import usable_cores
from cubebuild.support.resources import TARGETS
from cubebuild.symbolic.formula import Number
from cubebuild.symbolic.tracing import Specialised, Trace

if TYPE_CHECKING:
    from cubebuild.runtime.queues import Queue

_MOST_THREADS = 4096
_MOST_ARRAY_BYTES = 1 << 30  # offsets into thread-local storage have 32 bits and a sign
_LAUNCH = struct.Struct("Pii0q")  # the pool's Launch, up to its info

# Gives an entry point the one signature that the pool knows, and is all that the library exports.
_ADAPTER = """
static void cubebuild_run_{name}(
    void *const *cubebuild_tensors, const void *cubebuild_info, int first_cube, int end_cube
) {{
    {name}({arguments}first_cube, end_cube);
}}
__attribute__((visibility("default"))) struct {{
    void (*run)(void *const *, const void *, int, int);
    _Atomic _Bool was_long;
}} cubebuild_entry_{name} = {{cubebuild_run_{name}, 0}};
"""


def discover() -> list[Device]:
    return [CpuDevice(Compiler(), _thread_count())]


def _thread_count() -> int:
    if not (given := os.environ.get("CUBEBUILD_THREADS")):
        return usable_cores()
    if given.strip() not in map(str, range(1, _MOST_THREADS + 1)):
        raise Unavailable(f"CUBEBUILD_THREADS must be a whole number from 1 to {_MOST_THREADS}, not `{given}`")
    return int(given)


def _processor() -> str:
    """Its model where the system tells it, since what is tuned for one processor is no good for another."""
    listing = Path("/proc/cpuinfo")
    model = listing.exists() and re.search(r"^model name\s*: (.+)", listing.read_text(errors="replace"), re.MULTILINE)
    return model[1].strip() if model else f"{platform.machine()} CPU"


class CpuDevice(Device):
    survives_fork = True  # a child starts a pool of its own

    def __init__(self, compiler: Compiler, threads: int) -> None:
        name = f"{_processor()}, {threads} thread{'s' * (threads > 1)}"
        lanes = 16 if "__AVX512F__" in compiler.identity else 8 if "__AVX__" in compiler.identity else 4
        super().__init__(DeviceInfo("cpu:0", name, compiler.version, False, "device", plane_dim=1, vector_lanes=lanes))
        self.compiler, self.threads = compiler, threads

    @cached_property
    def pool(self) -> ctypes.CDLL:
        """Other Python threads run while any of its functions does."""
        pool = self.compiler.load((TARGETS / "cpu" / "pool.c").read_text(encoding="utf-8"))
        pool.cubebuild_launch.restype = pool.cubebuild_run_step.restype = None
        return pool

    def open_queue(self) -> "Queue":
        from cubebuild.runtime.devices.cpu_queue import CpuQueue

        return CpuQueue(self)

    def compile(self, artifact: Artifact) -> Module:
        # Every thread gets the arrays of a cube, and the C library ends the process if there is no room for them.
        arrays = sum(entry.private_bytes + entry.shared_bytes for entry in artifact.entries)
        memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
        self.check_limit("bytes of arrays in a cube", arrays, min(_MOST_ARRAY_BYTES, memory // 2 // self.threads))
        adapters = "".join(_adapter(entry, artifact.layout) for entry in artifact.entries)
        return CpuModule(self, artifact, self.compiler.load(artifact.source + adapters, "-fvisibility=hidden"))


def _adapter(entry: Entry, layout: Layout) -> str:
    arguments = [f"cubebuild_tensors[{slot}], " for slot in entry.slots]
    arguments += ["*(const Info *)cubebuild_info, "] if layout.info else []
    return _ADAPTER.format(name=entry.name, arguments="".join(arguments))


class _Address(int, Memory):
    pass


class CpuModule(Module):
    device: CpuDevice

    def __init__(self, device: CpuDevice, artifact: Artifact, library: ctypes.CDLL) -> None:
        super().__init__(device, artifact)
        self._entries = [
            ctypes.addressof(ctypes.c_char.in_dll(library, f"cubebuild_entry_{entry.name}"))
            for entry in artifact.entries
        ]
        self._numbers: dict[tuple[str, ...], Specialised[tuple[list[int], list[Number]]]] = {}  # by the values' names
        self._pack_info = artifact.layout.info_struct().pack
        self._pack_addresses = struct.Struct(f"{len(artifact.layout.buffers)}P").pack

    def launch(self, memories: Sequence[Memory], values: Mapping[str, Number]) -> float:
        windows = [memory.window for memory in narrowed(memories, HostMemory)]
        call, addresses = self.bind_every_buffer(values), [window.ctypes.data for window in windows]
        start = time.perf_counter()
        call(windows, addresses)
        return time.perf_counter() - start

    def bind(self, values: Mapping[str, Number]) -> HostCall:
        call = self.bind_every_buffer(values)
        if self.artifact.layout.arguments == self.artifact.layout.buffers:
            return call

        def with_temporaries(arrays: Sequence[Array], addresses: Sequence[int]) -> None:
            def launch(temporaries: list[Memory]) -> None:
                call(arrays, [*addresses, *(each.window.ctypes.data for each in narrowed(temporaries, HostMemory))])

            with self._launching:
                self.with_temporaries(values, launch)

        return with_temporaries

    def packed_launches(self, values: Mapping[str, Number]) -> list[bytes]:
        """The pool's Launch for each entry, or nothing for one that has no cubes."""
        if (numbers := self._numbers.get(names := tuple(values))) is None:
            numbers = self._numbers[names] = Specialised(partial(self._trace_numbers, names))
        counts, fields = numbers([*values.values()])
        info, threads = self._pack_info(*fields) if any(counts) else b"", self.device.threads
        return [
            _LAUNCH.pack(entry, cubes, threads) + info if cubes else b""
            for entry, cubes in zip(self._entries, counts, strict=True)
        ]

    def _trace_numbers(self, names: Sequence[str], trace: Trace) -> tuple[list[int], list[Number]]:
        """The cubes of each entry and the info struct's fields. Walking their formulas takes as long as a call."""
        values = dict(zip(names, trace.inputs, strict=True))
        with trace.deciding():
            counts = [math.prod(entry.dispatch(values)) for entry in self.artifact.entries]
            return counts, [field.value.evaluate(values) for field in self.artifact.layout.info] if any(counts) else []

    @property
    def launch_bytes(self) -> int:
        return _LAUNCH.size + self.artifact.layout.info_size

    def _run_in_turns(self, values: Mapping[str, Number], arrays: Sequence[Array], addresses: Sequence[int]) -> None:
        def packed(launching: Launching) -> tuple[bytes, bytes]:
            assert launching.cubes is not None
            head = _LAUNCH.pack(self._entries[launching.position], math.prod(launching.cubes), self.device.threads)
            info = self._pack_info(*self.artifact.layout.field_values(launching.values))
            return head + info, self._pack_addresses(*launching.memories)

        def read(memory: Memory) -> bytes:
            return ctypes.string_at(narrowed([memory], _Address)[0], STORED_GRID.size)

        launcher = self.device.pool.cubebuild_launch
        for launch, tensors in self.commands([*map(_Address, addresses)], values, packed, read):
            launcher(launch, tensors)

    def bind_every_buffer(self, values: Mapping[str, Number]) -> HostCall:
        if not self.artifact.is_straight:
            return partial(self._run_in_turns, dict(values))
        launcher, pack_addresses = self.device.pool.cubebuild_launch, self._pack_addresses
        launches = [launch for launch in self.packed_launches(values) if launch]

        def call(arrays: Sequence[Array], addresses: Sequence[int]) -> None:
            tensors = pack_addresses(*addresses)
            for launch in launches:
                launcher(launch, tensors)

        return call
