"""Device tensors on `cpu`, and a recorded step as one call of the thread pool."""

import ctypes
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from cubebuild.runtime.base import Blocking
from cubebuild.runtime.devices.cpu import CpuDevice, CpuModule
from cubebuild.runtime.queues import Allocation, Batch, Call, Command, Hole, HostQueue, Launchable, Window
from cubebuild.symbolic.formula import Number

_STAGE = np.dtype([("launch", np.uintp), ("tensors", np.uintp), ("cost", np.float32)], align=True)  # as in pool.c


class CpuQueue(HostQueue):
    takes_addresses = True

    def __init__(self, device: CpuDevice) -> None:
        super().__init__()
        self.device = device

    def prepare(
        self, call: Call, module: Launchable, windows: Sequence[Window], values: Mapping[str, Number]
    ) -> Sequence[object]:
        assert isinstance(module, CpuModule)
        addresses = [_address(allocation) + offset for allocation, offset, _ in windows]
        return [Blocking(partial(module.bind_every_buffer(values), (), addresses))]

    def batch(self, commands: Sequence[Command]) -> Batch:
        """The pool's tables have a fixed row for each launch, which a repeat or an indirect grid does not."""
        is_fixed = all(isinstance(each.module, CpuModule) and each.module.artifact.is_straight for each in commands)
        return _Step(self.device, commands) if is_fixed else super().batch(commands)


def _address(allocation: Allocation) -> int:
    assert allocation.address is not None
    return allocation.address


class _Step(Batch):
    """Tables that the pool walks. A replay rewrites only the launches and the addresses that depend on a hole."""

    def __init__(self, device: CpuDevice, commands: Sequence[Command]) -> None:
        self._commands = commands  # and so their memory
        self._addresses = np.zeros(sum(len(command.windows) for command in commands), np.intp)
        self._launches: dict[tuple[CpuModule, object], list[ctypes.Array[ctypes.c_char]]] = {}
        self._terms: dict[Hole, int] = {}  # an address is a constant and two of these; the term 0 is zero
        stages, moving, slot, table = [], [], 0, self._addresses.ctypes.data
        for command in commands:
            tensors = table + slot * self._addresses.itemsize
            stages += [(ctypes.addressof(launch), tensors, 0) for launch in self._launches_of(command)]
            for allocation, offset, _ in command.windows:
                parts = allocation if isinstance(allocation, Hole) else _address(allocation), offset
                self._addresses[slot] = sum(part for part in parts if not isinstance(part, Hole))
                if any(terms := [self._term(part) for part in parts]):
                    moving.append((slot, self._addresses[slot], *terms))
                slot += 1
        self._slots, self._constants, self._bases, self._offsets = np.array(moving, np.intp).reshape(-1, 4).T.copy()
        self._changing = [(*key, each) for key, each in self._launches.items() if isinstance(key[1], Hole)]
        self._stages, self._last_terms = np.array(stages, _STAGE), [0]
        start = ctypes.c_void_p(self._stages.ctypes.data)
        self._run = [Blocking(partial(device.pool.cubebuild_run_step, start, len(stages), device.threads))]

    def _term(self, part: int | Hole) -> int:
        return self._terms.setdefault(part, len(self._terms) + 1) if isinstance(part, Hole) else 0

    def _launches_of(self, command: Command) -> "list[ctypes.Array[ctypes.c_char]]":
        _, module, _, values = command
        assert isinstance(module, CpuModule)
        if (key := (module, values if isinstance(values, Hole) else repr(values))) not in self._launches:
            self._launches[key] = [ctypes.create_string_buffer(module.launch_bytes) for _ in module.artifact.entries]
            if not isinstance(values, Hole):
                _fill(self._launches[key], module, values)
        return self._launches[key]

    def commands(self, fillings: Sequence[Any]) -> Sequence[object]:
        for module, hole, launches in self._changing:
            _fill(launches, module, fillings[hole.position])  # type: ignore[attr-defined]
        given = [fillings[position] for (position,) in self._terms]
        if (terms := [0, *[each if type(each) is int else each.address for each in given]]) != self._last_terms:
            table = np.array(terms, np.intp)
            self._addresses[self._slots] = self._constants + table[self._bases] + table[self._offsets]
            self._last_terms = terms
        return self._run


def _fill(launches: "Sequence[ctypes.Array[ctypes.c_char]]", module: CpuModule, values: Mapping[str, Number]) -> None:
    for launch, packed in zip(launches, module.packed_launches(values), strict=True):
        launch.raw = packed or bytes(len(launch))
