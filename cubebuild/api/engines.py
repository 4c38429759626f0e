"""Where a loaded kernel's variants run: on a device, or in the simulator."""

import os
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple, Protocol

from cubebuild.arrays import dtype_of
from cubebuild.codegen.artifact import Artifact
from cubebuild.ir.program import DeviceKind, Program
from cubebuild.project.paths import SIMULATOR, target_folders
from cubebuild.runtime import open_device
from cubebuild.runtime.base import Blocking, Device, HostCall, cannot_run
from cubebuild.runtime.errors import Unavailable
from cubebuild.runtime.memory import Array, HostMemory, Memory, narrowed
from cubebuild.runtime.own.module import module_for
from cubebuild.runtime.queues import Launchable
from cubebuild.selection.devices import for_device
from cubebuild.spec.binding import shape_of
from cubebuild.spec.model import KernelSpec
from cubebuild.strides import view_in
from cubebuild.support.diagnostics import CubebuildError, SpecError
from cubebuild.support.phrases import listed, suggestion
from cubebuild.symbolic.formula import Number
from cubebuild.tables.registry import Targets
from cubebuild.tables.target import Target


class Executable(Launchable, Protocol):
    @property
    def plane_dim(self) -> int | None: ...

    def bind(self, values: Mapping[str, Number]) -> HostCall: ...


class Engine(NamedTuple):
    target: str
    kind: DeviceKind
    compile: Callable[[Any], Executable]  # takes an Artifact, or with no table a Program
    vector_lanes: int | None = None
    table: Target | None = None  # for the device's architecture
    device: Device | None = None


def engine_for(spec: KernelSpec, target_name: str, device_choice: str | None) -> Engine:
    if target_name == SIMULATOR:
        if device_choice is not None:
            raise CubebuildError("the simulator has no devices to choose from")
        return Engine(SIMULATOR, "gpu", _Simulation)
    targets = Targets(target_folders([spec.path]))
    if target_name not in targets.names():
        known = [*targets.names(), SIMULATOR]
        raise CubebuildError(f"unknown target `{target_name}`; {suggestion(target_name, known, 'targets')}")
    if spec.targets is not None and target_name not in spec.targets:
        raise CubebuildError(f"`{spec.name}` is only for {listed(spec.targets)}")
    if spec.targets is None and spec.strategies and not any(each.runs_on(target_name) for each in spec.strategies):
        from cubebuild.project.compile import only_files

        raise SpecError(only_files(spec, [target_name]))  # which says more than that there is no such device
    device = _device_for(targets.get(target_name), device_choice)
    info = device.info

    def compiled(artifact: Artifact) -> Executable:
        device.check_process()
        return module_for(device, artifact)

    table = for_device(targets, target_name, info.architecture)
    return Engine(target_name, info.kind, compiled, info.vector_lanes, table, device)


def _device_for(target: Target, choice: str | None) -> Device:
    """An emulator is thousands of times slower than a GPU, so it never stands in for one unasked."""
    device = open_device(target, choice)
    info = device.info
    if info.evidence == "device":
        return device
    # Not by its driver, which has the versions of compilers: `device="13.0"` is meant for a GPU.
    is_named = choice and (choice == info.id or choice.lower() in info.name.lower())
    if not (is_named or os.environ.get("CUBEBUILD_EMULATE", "") not in ("", "0")):
        absence = device.why_no_gpu or Unavailable(f"none matches `{choice}`", "cubebuild doctor")
        offer = f' (to emulate one on the CPU, pass device="{info.id}" or set CUBEBUILD_EMULATE=1)'
        reason = f"`{target.name}` has no GPU here{offer * (info.evidence == 'emulated')}: {absence.reason}"
        raise Unavailable(reason, absence.remedy)
    if info.evidence == "compiled":
        raise cannot_run(device)
    return device


class _Simulation:
    plane_dim = 32

    def __init__(self, program: Program) -> None:
        self._program = program

    def alignment(self, slot: int) -> int:
        return 1

    def temporary_sizes(self, values: Mapping[str, Number]) -> list[int]:
        """It makes its own."""
        return []

    def prepare(self, memories: Sequence[Memory], values: Mapping[str, Number]) -> Sequence[object]:
        arrays = [
            memory.window.view(dtype_of(tensor.type.element)).reshape(
                -1 if tensor.placement else shape_of(tensor, values)
            )
            for tensor, memory in zip(self._program.signature.tensors, narrowed(memories, HostMemory), strict=True)
        ]
        return [Blocking(partial(self.bind(values), arrays, ()))]

    def bind(self, values: Mapping[str, Number]) -> HostCall:
        from cubebuild.simulator import simulate

        tensors = self._program.signature.tensors

        def call(arrays: Sequence[Array], addresses: Sequence[int]) -> None:
            views = {
                t.name: view_in(array.ravel(), shape_of(t, values), [int(values[k]) for k in t.placement])
                if t.placement
                else array
                for t, array in zip(tensors, arrays, strict=True)
            }
            try:
                simulate(self._program, views, values, plane_dim=self.plane_dim)
            except MemoryError as problem:
                raise CubebuildError("there is no room for what the simulator keeps about each element") from problem

        return call
