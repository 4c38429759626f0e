"""What happens inside a worker: a kernel is generated, loaded into the simulator or a device, and tested."""

import ctypes
import math
import pickle
import sys
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from copy import deepcopy
from functools import cached_property, partial

from cubebuild.arrays import Array, dtype_of
from cubebuild.codegen.artifact import Artifact
from cubebuild.ir import walk
from cubebuild.ir.program import Parameter, Program, Signature
from cubebuild.runtime import list_devices, open_device
from cubebuild.runtime.base import Device, DeviceInfo, Module
from cubebuild.runtime.errors import DeviceLimit, KernelFault, Unavailable
from cubebuild.runtime.memory import aligned_bytes
from cubebuild.runtime.own.module import OwnModule, module_for
from cubebuild.simulator import PLANE_WIDTHS, Fault, simulate
from cubebuild.simulator.coverage import Coverage, Point
from cubebuild.simulator.faults import Unwritten
from cubebuild.simulator.features import body_with, distinct_runs
from cubebuild.simulator.scheduling.schedulers import schedulers
from cubebuild.spec.binding import UnmetRequirement, resolve_sizes, shape_of
from cubebuild.support.diagnostics import Diagnostic, Note
from cubebuild.symbolic.formula import Number
from cubebuild.tables.registry import Targets
from cubebuild.tables.target import Target
from cubebuild.verify.conditions.judge import Witness
from cubebuild.verify.post_mortem import Findings, Launch, Replay, examine
from cubebuild.verify.referee import Referee
from cubebuild.verify.regions import where_notes
from cubebuild.verify.trial import GUARD_BYTES, Guarded, Trial

_EVERY_PLANE_WIDTH = tuple(1 << power for power in range(8))
# No one value spoils both a maximum and a minimum that lack a start. These bytes make finite floats, even of 16 bits.
_FILLERS = {0x7B: "a huge number", 0xFB: "a huge negative number, or zero if it is unsigned"}


class Harness(ABC):
    """Runs trials of one loaded kernel, and checks what they leave in memory."""

    is_dumping = False
    last: Launch | None = None  # only when dumping, since it holds on to memory
    failed: Launch | None = None  # the last that did

    def __init__(self, signature: Signature) -> None:
        self.signature = signature
        self.takes_views = any(tensor.placement for tensor in signature.tensors)
        self.referee = Referee()

    def check(self, trial: Trial) -> list[Diagnostic]:
        """All that went wrong. Raises DeviceLimit if this trial cannot run here."""
        return self.referee.settle(trial, self.run)

    @abstractmethod
    def run(self, trial: Trial) -> list[Diagnostic]:
        """One attempt, which may leave the referee in doubt."""

    def guarded(self, trial: Trial) -> dict[str, Guarded]:
        return {tensor.name: Guarded(tensor, trial, slot) for slot, tensor in enumerate(self.signature.tensors)}

    def keep(self, launch: Launch, has_failed: bool) -> None:
        self.last = launch if self.is_dumping else None
        self.failed = launch if has_failed else self.failed

    def unmet_requirement(self, values: Mapping[str, Number], plane_dim: int) -> str:
        """Why the requirements rule out this plane width, if they do."""
        try:
            resolve_sizes(self.signature, {}, {**values, "PLANE_DIM": plane_dim})
        except UnmetRequirement as unmet:
            return str(unmet)
        return ""


class _SimulatorHarness(Harness):
    def __init__(self, program: Program) -> None:
        super().__init__(program.signature)
        self.program = program
        self.coverage = Coverage()
        self.uses_planes = any(walk.uses_planes(kernel.body) for kernel in program.kernels)

    def run(self, trial: Trial) -> list[Diagnostic]:
        for width, features in distinct_runs(self.program, self.widths(trial.case.values)):
            if problems := self.run_in_each_order(trial, width, features):
                note = f"where `supports` affirms {'; '.join(sorted(features))}"
                problems = [problem.noting(note) if features else problem for problem in problems]
                bodies = (body_with(kernel.body, features, width) for kernel in self.program.kernels)
                has_planes = any(map(walk.uses_planes, bodies))
                note = f"with PLANE_DIM = {width}"
                if width != 32 and 32 in self.widths(trial.case.values):
                    note += "; a body that is only for warps of 32 needs `require: PLANE_DIM == 32`"
                return [problem.noting(note) if has_planes else problem for problem in problems]
        return []

    def run_in_each_order(self, trial: Trial, width: int, features: frozenset[str]) -> list[Diagnostic]:
        run = partial(simulate, self.program, plane_dim=width, features=features, coverage=self.coverage)
        for number, scheduler in enumerate(schedulers(self.program, features, width)):
            buffers, values = self.guarded(trial), trial.case.values
            dumped = self.signature.temporaries if self.is_dumping else ()
            temporaries = {each.name: _as_tensor(_poison(_size_of(each, values)), each, values) for each in dumped}
            launch = Launch(trial, buffers, temporaries, width, features, deepcopy(scheduler) if number else None)
            try:
                tensors = {name: buffer.array for name, buffer in buffers.items()} | temporaries
                run(
                    tensors,
                    trial.case.values,
                    scheduler=scheduler,
                    on_print=(lambda _: None) if number or trial.attempt else print,
                )
                problems = self.referee.problems(trial, buffers)
            except Fault as fault:
                notes = where_notes(fault.tensor, fault.missing) if isinstance(fault, Unwritten) else ()
                problems = [fault.diagnostic._replace(notes=(*fault.diagnostic.notes, *map(Note, notes)))]
                launch = launch._replace(fault=fault.with_traceback(None))
            self.keep(launch, bool(problems))
            if problems:
                return [scheduler.explain(problem) for problem in problems] if number else problems
        return []

    def widths(self, values: Mapping[str, Number]) -> list[int]:
        for candidates in (PLANE_WIDTHS, _EVERY_PLANE_WIDTH):
            if allowed := [width for width in candidates if not self.unmet_requirement(values, width)]:
                return allowed if self.uses_planes else allowed[-1:]
        raise DeviceLimit(f"no plane width will do: {self.unmet_requirement(values, PLANE_WIDTHS[-1])}")


class NativeHarness(Harness):
    def __init__(self, signature: Signature, module: Module) -> None:
        super().__init__(signature)
        self.module = module
        self.takes_views &= not module.artifact.own_sources  # a user's file is always given dense tensors

    def run(self, trial: Trial) -> list[Diagnostic]:
        unset = self.module.device.unset_locals
        unset.were_met = False
        if (problems := self.run_at_each_width(trial)) or not unset.were_met:
            return problems
        try:
            for filler, value in _FILLERS.items():
                unset.filler = filler
                if problems := self.run_at_each_width(trial):
                    note = f"only when each local that is declared with no value starts as {value}"
                    return [problem.noting(note) for problem in problems]
            return []
        finally:
            unset.filler = 0

    def run_at_each_width(self, trial: Trial) -> list[Diagnostic]:
        modules = self.allowed(trial.case.values)
        for module in modules:
            if problems := self.run_one(module, trial):
                note = f"with PLANE_DIM = {module.plane_dim}"
                return [problem.noting(note) for problem in problems] if len(modules) > 1 else problems
        return []

    def allowed(self, values: Mapping[str, Number]) -> Sequence[Module]:
        """The module at each plane width that can make a difference, and that the requirements permit."""
        modules = self.module.at_each_plane_dim()
        if any("PLANE_DIM" in requirement.condition.names for requirement in self.signature.requirements):
            if self.module.plane_dim is None:
                name = self.module.device.info.name
                raise DeviceLimit(f"the kernel has a requirement on PLANE_DIM, which {name} hides")
            modules = [
                each for each in modules if each.plane_dim and not self.unmet_requirement(values, each.plane_dim)
            ]
            if not modules:
                raise DeviceLimit(self.unmet_requirement(values, self.module.plane_dim))
        artifact = self.module.artifact
        return modules if "planes" in artifact.features or artifact.own_sources else modules[:1]

    def run_one(self, module: Module, trial: Trial) -> list[Diagnostic]:
        buffers = self.guarded(trial)
        values = {**trial.case.values, **{k: v for buffer in buffers.values() for k, v in buffer.placement.items()}}
        bound = (buffers[buffer.argument] for buffer in module.artifact.layout.arguments)
        memories = [module.device.upload(buffer.storage, GUARD_BYTES, buffer.size) for buffer in bound]
        storages = [_poison(size) for size in module.artifact.layout.temporary_sizes(values)]
        temporaries = [module.device.upload(storage, 0, len(storage)) for storage in storages]
        try:
            module.launch([*memories, *temporaries], values)
        except KernelFault as fault:
            self.failed = None  # the launch did not end, so its outputs tell nothing
            return [fault.diagnostic]
        for memory in (*memories, *temporaries) if self.is_dumping else memories:
            memory.read_back()
        if (problems := self.referee.problems(trial, buffers)) or self.is_dumping:
            # Under `--from` the files may be older than the spec, and have other temporaries.
            held = zip(module.artifact.layout.buffers[len(memories) :], storages, strict=True)
            named = {buffer.argument: storage for buffer, storage in held}
            known = (
                each for each in self.signature.temporaries if len(named.get(each.name, "")) == _size_of(each, values)
            )
            tensors = {each.name: _as_tensor(named[each.name], each, values) for each in known if each.name in named}
            plane_dim = "planes" in module.artifact.features and module.plane_dim
            self.keep(Launch(trial, buffers, tensors, plane_dim or module.device.info.plane_dim or 32), bool(problems))
        return problems


class Session:
    """A worker's state. Its methods are what the parent can ask for."""

    device: Device
    harness: Harness

    def __init__(self, targets: Targets) -> None:
        self.targets = targets

    def find_devices(self, target: Target, choices: Sequence[str]) -> tuple[list[DeviceInfo], dict[str, str]]:
        """The target's devices, best first, and the id that each choice picks among them if it picks one."""
        found, picked = list_devices(target), {}
        for choice in choices:
            try:
                picked[choice] = open_device(target, choice).info.id
            except Unavailable:
                continue
        return found, picked

    def open(self, target: Target, device_id: str) -> None:
        self.device = open_device(target, device_id)

    def describe(self, architecture: str) -> DeviceInfo:
        return self.device.info_for(architecture)

    def generate(self, program: Program, target: str, architecture: str) -> Artifact:
        from cubebuild.codegen.generate import generate  # which the simulator's workers do without

        return generate(program, self.targets.get(target, architecture))

    def compile(self, artifact: Artifact, signature: Signature) -> None:
        self.harness = NativeHarness(signature, module_for(self.device, artifact))

    def compile_for_faults(self, artifact: Artifact, signature: Signature, is_generated: bool) -> bool:
        """As `compile`. Returns whether the device will look for faults."""
        device = self.device.looking_for_faults(is_generated)
        self.harness, device.unwatched = NativeHarness(signature, module_for(device, artifact)), ""
        return device.info.finds_faults

    def driver(self) -> str:
        """What stands behind the user's own kernels, if that is not what the device says."""
        assert isinstance(self.harness, NativeHarness)
        kernels = module.kernels.values() if isinstance(module := self.harness.module, OwnModule) else ()
        return "; ".join(dict.fromkeys(each.driver for each in kernels if each.driver))

    def unwatched(self) -> str:
        """Why faults were not all looked for since this was last asked, if they were not."""
        assert isinstance(self.harness, NativeHarness)
        device = self.harness.module.device
        reason, device.unwatched = device.unwatched, ""
        return reason

    def simulate(self, program: Program) -> None:
        self.harness = _SimulatorHarness(program.with_assertions())

    def run(self, pickled_trial: bytes, is_dumping: bool = False) -> list[Diagnostic]:
        self.harness.is_dumping, self.harness.last = is_dumping, None
        if device := self.harness.module.device if isinstance(self.harness, NativeHarness) else None:
            device.doubt = None
        try:
            problems = self.harness.check(trial := pickle.loads(pickled_trial))
            if not problems and self.harness.takes_views:
                note = "with each `strided` tensor transposed, reversed and spaced out"
                problems = [problem.noting(note) for problem in self.harness.check(trial._replace(is_scattered=True))]
        finally:  # the parent reads what the kernel printed, which may have been by C's printf
            sys.stdout.flush()
            ctypes.CDLL(None).fflush(None)
        if problems and device:
            if device.doubt:
                problems[-1] = problems[-1].noting(*device.doubt)
            for defect in self.defects:
                problems[-1] = problems[-1].noting(f"this device has a defect, which may be unrelated: {defect}")
        return problems

    def post_mortem(self, problems: list[Diagnostic], replay: Replay | None) -> Findings:
        """Of the last trial that failed, which had these problems."""
        launch, self.harness.failed = self.harness.failed, None
        if launch is None:
            return Findings(problems)
        self.harness.keep(launch, has_failed=False)
        return examine(launch, problems, replay, self.harness.guarded)

    def results(self) -> dict[str, Array]:
        """The outputs and temporaries of the trial that was last run or examined, if it was run for a dump."""
        if (launch := self.harness.last) is None:
            return {}
        outputs = {name: each.array for name, each in launch.buffers.items() if each.parameter.is_output}
        return {**outputs, **launch.temporaries}

    def witnessed(self) -> set[Witness]:
        """By all the trials of this kernel."""
        return self.harness.referee.witnessed

    def reached(self) -> dict[Point, bool]:
        """By all the trials since `simulate`."""
        assert isinstance(self.harness, _SimulatorHarness)
        return self.harness.coverage.points(self.harness.program)

    @cached_property
    def defects(self) -> list[str]:
        return self.device.defects()


def _poison(size: int) -> Array:
    """A temporary in which every float is NaN, so that a launch cannot rely on what an earlier trial left."""
    storage = aligned_bytes(size)
    storage.fill(0xFF)
    return storage


def _size_of(temporary: Parameter, values: Mapping[str, Number]) -> int:
    return math.prod(shape_of(temporary, values)) * temporary.type.element.size


def _as_tensor(storage: Array, temporary: Parameter, values: Mapping[str, Number]) -> Array:
    return storage.view(dtype_of(temporary.type.element)).reshape(shape_of(temporary, values))
