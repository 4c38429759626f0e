"""An entry of a user's file on a real GPU. NVRTC or hipRTC compiles its device code, and the host's compiler tells the
layout of its parameters, which is the same on both."""

import ctypes
import math
from collections.abc import Sequence

from cubebuild.ir.program import Triple
from cubebuild.ir.sources import OwnSource
from cubebuild.runtime.devices.gpu_driver import DriverDevice, DriverMemory
from cubebuild.runtime.errors import CompileError, DeviceLimit
from cubebuild.runtime.memory import aligned_bytes, narrowed
from cubebuild.runtime.own.cuda_family import hosting
from cubebuild.runtime.own.cuda_family.language import Language
from cubebuild.runtime.own.cuda_family.program import Program, first_error
from cubebuild.runtime.own.interface import Actual, AddressingKernel, BoundTensor


class GpuKernel(AddressingKernel):
    def __init__(self, language: Language, device: DriverDevice, source: OwnSource) -> None:
        architecture, vendor = device.architecture_for(source.architecture), language.vendor()
        program = Program(language, source, architecture)
        try:
            image, (symbol, *variables) = program.machine_code(vendor, [f"::{name}" for name in program.variables])
        except CompileError as refusal:
            if program.is_beyond(vendor, refusal):
                raise DeviceLimit(f"{vendor.version} cannot take it: {first_error(refusal)}") from None
            raise program.explained(refusal, vendor) from None
        try:
            library = hosting.described(program, hosting.compiler_for(language))
        except CompileError as refusal:
            raise DeviceLimit(f"the host's compiler cannot lay out its parameters: {first_error(refusal)}") from None
        self.interface, self._variables = hosting.interface_of(program, library)
        self._device, self.plane_dim = device, device.info.plane_dim
        with device.current():
            self._module = device.load(image)
            device.release_with(self, device.unload, self._module)
            self._function = device.find_function(self._module, symbol)
            self._symbols = dict(zip(program.variables, variables, strict=True))
            self._start, self._end = device.event_for(self), device.event_for(self)

    def launch(self, actuals: Sequence[Actual], cubes: Triple, cube_dim: Triple, shared_bytes: Sequence[int]) -> float:
        device, function, shared = self._device, self._function, sum(shared_bytes)
        packed = [each if isinstance(each, bytes) else bytes(ctypes.c_uint64(_pointer(each))) for each in actuals]
        arguments = (ctypes.c_char_p * len(packed))(*packed)  # the driver reads only as many as there are parameters
        with device.current():
            device.check_limit("units in a cube of this kernel", math.prod(cube_dim), device.most_units(function))
            for name, content in self._variables.contents(actuals, self._content):
                storage = aligned_bytes(len(content))
                storage.data[:] = content
                device.copy_in(device.find_variable(self._module, self._symbols[name]), storage)
            if shared > device.limits.shared_bytes:
                device.allow_shared_bytes(function, shared)
            device.record(self._start)
            device.enqueue(function, cubes, cube_dim, ctypes.addressof(arguments), shared)
            device.record(self._end)
            return device.milliseconds_between(self._start, self._end) / 1000

    def address_of(self, tensor: BoundTensor) -> int:
        return _pointer(tensor)

    def _content(self, tensor: BoundTensor) -> bytes:
        (memory,) = narrowed([tensor.memory], DriverMemory)
        self._device.copy_out(storage := aligned_bytes(memory.size), memory.pointer)
        return storage.tobytes()


def _pointer(tensor: BoundTensor | None) -> int:
    return narrowed([tensor.memory], DriverMemory)[0].pointer if tensor else 0
