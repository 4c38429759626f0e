"""An entry of a user's file on the emulator, once the vendor's compiler has accepted it, if that can take it."""

import ctypes
from collections.abc import Sequence

from cubebuild.ir.program import Triple
from cubebuild.ir.sources import OwnSource
from cubebuild.runtime.emulation.emulator import Emulator, attempt
from cubebuild.runtime.emulation.own_kernel import EmulatedOwnKernel
from cubebuild.runtime.errors import CompileError, DeviceLimit, NotEmulated, Unavailable
from cubebuild.runtime.memory import HostMemory, narrowed
from cubebuild.runtime.own.cuda_family import hosting
from cubebuild.runtime.own.cuda_family.language import Language, Vendor
from cubebuild.runtime.own.cuda_family.program import Program, first_error
from cubebuild.runtime.own.interface import Actual, BoundTensor, OwnKernel
from cubebuild.runtime.toolchains.cc import Library


def compile_own(language: Language, device: Emulator, source: OwnSource) -> OwnKernel:
    """Macros and `warpSize` differ between architectures, so each is compiled apart."""
    architectures = [source.architecture] if source.architecture else language.architectures
    kernels = [_compiled(Program(language, source, each), device) for each in architectures]
    for kernel in kernels:
        kernel.at_each_width = kernels
        kernel.driver = "; ".join([device.compiler.version, *dict.fromkeys(each.remark for each in kernels)])
    return kernels[0]


def _compiled(program: Program, device: Emulator) -> "_Kernel":
    vendor, refusal = attempt(program.language.vendor), None
    if isinstance(vendor, Vendor):
        try:
            program.machine_code(vendor)
        except CompileError as problem:
            if not program.is_beyond(vendor, refusal := problem):
                raise program.explained(problem, vendor) from None
    is_checked = isinstance(vendor, Vendor) and not refusal
    try:
        library = hosting.runnable(program, device.compiler)
    except CompileError as problem:
        if not (is_checked or program.may_be_a_gap(problem)):
            raise
        absent = "".join(f"; <{name}> is not installed" for name in program.read.absent)
        kind, start = (NotEmulated, "it compiles, but") if is_checked else (DeviceLimit, "nothing checked it, and")
        raise kind(f"{start} it cannot be emulated: {first_error(problem)}{absent}") from None
    if isinstance(vendor, Unavailable):
        remark = f"as {program.architecture}, with no check by the vendor's compiler"
    elif refusal:
        lacking = first_error(refusal).partition("error: ")[2]
        remark = f"as {program.architecture}, unchecked, since {vendor.version} cannot take it: {lacking}"
    else:
        remark = f"the entry's device code checked by {vendor.version} for {program.architecture}"
    if (compiler := device.compiler.spoiling) is not device.compiler:
        remark += f"; built by {compiler.version}"
    return _Kernel(program, device, library, remark + "".join(f"; without <{name}>" for name in program.read.absent))


class _Kernel(EmulatedOwnKernel):
    at_each_width: Sequence["_Kernel"]

    def __init__(self, program: Program, device: Emulator, library: Library, remark: str) -> None:
        interface, self._variables = hosting.interface_of(program, library)
        super().__init__(device, library, "own", interface)
        self.plane_dim, self.remark = program.language.plane_dim(program.architecture), remark
        self._addresses = {
            name: ctypes.c_void_p.in_dll(library, f"__emu_variable_{number}").value or 0
            for number, name in enumerate(program.variables)
        }

    def at_each_plane_dim(self) -> Sequence[OwnKernel]:
        return self.at_each_width

    def launch(self, actuals: Sequence[Actual], cubes: Triple, cube_dim: Triple, shared_bytes: Sequence[int]) -> float:
        for name, content in self._variables.contents(actuals, _content):
            ctypes.memmove(self._addresses[name], content, len(content))
        return super().launch(actuals, cubes, cube_dim, shared_bytes)


def _content(tensor: BoundTensor) -> bytes:
    return narrowed([tensor.memory], HostMemory)[0].window.tobytes()
