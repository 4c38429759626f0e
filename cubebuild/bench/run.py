"""Times what a call would run, for each variant and size, and works out its rates."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

from cubebuild.bench import workload as workloads
from cubebuild.bench.limits import PeakRates, measure_limits
from cubebuild.bench.timing import Timing, time_module
from cubebuild.bench.work import bytes_moved, float_operations
from cubebuild.codegen.generate import generate
from cubebuild.project.compile import Built, CompiledKernel
from cubebuild.project.paths import Pins
from cubebuild.reference.cases import Case
from cubebuild.runtime.base import Device
from cubebuild.runtime.errors import CompileError, DeviceLimit, LaunchError
from cubebuild.runtime.own.module import module_for
from cubebuild.selection.tuned import TunedConfigs
from cubebuild.spec.binding import ShapeError, UnmetRequirement
from cubebuild.spec.compute.parse import whole_compute
from cubebuild.spec.model import STRATEGY, KernelSpec, Variant
from cubebuild.support.diagnostics import Diagnostic, SpecError, UnsupportedError
from cubebuild.support.disk_space import check_room
from cubebuild.symbolic.formula import Number
from cubebuild.tables.target import Target


class Figures(NamedTuple):
    spec: KernelSpec
    variant: Variant
    is_tuned: bool
    sizes: Mapping[str, Number]
    timing: Timing
    bytes_moved: int
    operations: int | None  # None without `compute`
    limits: PeakRates

    def rate(self, count: int | None) -> float | None:
        """In thousands of millions a second. None too if the launch was quicker than the device's clock."""
        return count / self.timing.median / 1e9 if count is not None and self.timing.median else None

    @property
    def share(self) -> tuple[float | None, str]:
        """Of the limit that binds this work, and the name of that limit."""
        least, limit = self.limits.least_seconds(self.bytes_moved, self.operations or 0)
        return least / self.timing.median if self.timing.median else None, limit


class NotTimed(NamedTuple):
    what: str
    reason: str
    is_failure: bool = False


class Bench:
    """One target on one device."""

    def __init__(self, target: Target, device: Device, pins: Pins, every_strategy: bool) -> None:
        self.target, self.device = target, device
        self._pins, self._every_strategy = pins, every_strategy
        self.warnings: list[Diagnostic] = []

    @cached_property
    def limits(self) -> PeakRates:
        return measure_limits(self.target, self.device)

    def run(self, kernel: CompiledKernel, sizes: workloads.SizeLists) -> Iterator[Figures | NotTimed]:
        spec, winners = kernel.spec, TunedConfigs(kernel.spec, self.target, self._pins)
        for strategies in kernel.by_variant(self.target.name):
            for given in workloads.combinations(sizes, strategies[0].program.signature):
                try:
                    yield from self._job(spec, strategies, given, winners)
                except (ShapeError, UnmetRequirement) as reason:
                    yield NotTimed(workloads.title(spec, strategies[0].variant), str(reason))
        self.warnings += winners.outdated

    def _job(
        self, spec: KernelSpec, strategies: Sequence[Built], given: Mapping[str, int], winners: TunedConfigs
    ) -> Iterator[Figures | NotTimed]:
        info, sizes = self.device.info, workloads.choose_sizes(spec, strategies, given)
        candidates = workloads.defaults_first(strategies, self.target, info, sizes)
        case = workloads.workload(spec, candidates[0], sizes)
        signature = candidates[0].program.signature
        compute = whole_compute(spec, candidates[0].variant, signature)
        operations = float_operations(compute, signature, case) if compute else None
        winner = winners.find(info.name, info.driver, candidates[0].program, sizes)
        if winner and not workloads.refusal(winner.program, sizes):
            candidates = [winner, *(each for each in candidates if each.variant.symbol != winner.variant.symbol)]
        # A call takes one candidate. Each value that is asked for by name is timed, though.
        asked = [*self._pins, *[STRATEGY] * self._every_strategy]
        done = set()
        for chosen in candidates:
            if (kind := tuple(map(chosen.variant.pins.get, asked))) in done:
                continue
            what = f"{workloads.title(spec, chosen.variant)} {workloads.choice_label(spec, chosen.variant)}".strip()
            try:
                timing = self._time(chosen, case)
            except UnsupportedError as reason:
                yield NotTimed(what, reason.diagnostics[0].message)
            except DeviceLimit as reason:
                yield NotTimed(what, str(reason))
            except (CompileError, LaunchError, SpecError) as problem:
                check_room(problem)
                yield NotTimed(what, str(problem), is_failure=True)
            else:
                work = (bytes_moved(case), operations)
                yield Figures(spec, chosen.variant, chosen is winner, sizes, timing, *work, self.limits)
                done.add(kind)

    def _time(self, chosen: Built, case: Case) -> Timing:
        module = module_for(self.device, generate(chosen.program, self.target))
        width = "PLANE_DIM" in chosen.program.deciding_names and module.plane_dim
        if width and (reason := workloads.refusal(chosen.program, {**case.values, "PLANE_DIM": width})):
            raise DeviceLimit(reason)
        return time_module(module, chosen.program.signature, case)
