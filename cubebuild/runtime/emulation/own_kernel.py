"""A kernel from a user's file, once its dialect has compiled it for the host."""

import copy
import math
from collections.abc import Sequence

from cubebuild.ir.program import Triple
from cubebuild.runtime.emulation.emulator import Emulator
from cubebuild.runtime.emulation.entry_point import EntryPoint
from cubebuild.runtime.emulation.launch import Argument, Grid
from cubebuild.runtime.memory import HostMemory, narrowed
from cubebuild.runtime.own.interface import Actual, AddressingKernel, BoundTensor, Interface, OwnKernel
from cubebuild.runtime.toolchains.cc import Library


class EmulatedOwnKernel(AddressingKernel):
    """`symbol` is what `__EMU_ENTRY_AS` was given. The entry finds each formal in the slot of its index."""

    plane_dim: int

    def __init__(self, device: Emulator, library: Library, symbol: str, interface: Interface) -> None:
        self.device, self.interface, self.plane_dim = device, interface, device.dialect.plane_dims[0]
        self._point = EntryPoint(library, symbol, interface.span, device.headers, None)

    def at_each_plane_dim(self) -> Sequence[OwnKernel]:
        twins = [copy.copy(self) for _ in self.device.dialect.plane_dims]
        for twin, width in zip(twins, self.device.dialect.plane_dims, strict=True):
            twin.plane_dim = width
        return twins

    def launch(self, actuals: Sequence[Actual], cubes: Triple, cube_dim: Triple, shared_bytes: Sequence[int]) -> float:
        device, limits = self.device, self.device.limits
        device.check_limit("units in a cube", math.prod(cube_dim), limits.units)
        device.check_axes("units", cube_dim, limits.cube_dim)
        device.check_axes("cubes", cubes, limits.cubes)
        most = max(limits.shared_bytes, device.dialect.most_dynamic_bytes(""))
        device.check_limit("bytes of shared memory", sum(shared_bytes), most)
        arguments = [self._argument(slot, actual) for slot, actual in enumerate(actuals)]
        return device.run(self._point, arguments, Grid(cubes, cube_dim, self.plane_dim, shared_bytes))

    def address_of(self, tensor: BoundTensor) -> int:
        return narrowed([tensor.memory], HostMemory)[0].window.ctypes.data

    def _argument(self, slot: int, actual: Actual) -> Argument:
        if isinstance(actual, BoundTensor):
            return Argument(actual.name, narrowed([actual.memory], HostMemory)[0].window, actual.writable)
        name = self.interface.formals[slot].name
        return Argument(name, None) if actual is None else Argument.holding(name, actual)
