"""The profile of one variant at one set of sizes."""

import math
from collections.abc import Mapping
from typing import NamedTuple

from cubebuild.bench.workload import choice_label, sizes_label, title
from cubebuild.ir.program import Grid
from cubebuild.profile.counts import Counts
from cubebuild.profile.resources import Occupancy, Resources, occupancy
from cubebuild.spec.model import KernelSpec, Variant
from cubebuild.support.diagnostics import Span
from cubebuild.symbolic.formula import Number
from cubebuild.tables.target import Target


class LaunchProfile(NamedTuple):
    name: str  # empty if it is the only launch
    grid: Grid
    cubes: tuple[int, ...]
    counts: Counts
    resources: Resources | None  # None where no vendor's compiler gave them
    largest_array: Span | None = None  # the declaration of the largest private one
    runs: int = 1  # in a call. All the other figures are of one

    @property
    def cube_count(self) -> int:
        return math.prod(self.cubes)

    @property
    def barriers(self) -> float:
        """That one cube waits at."""
        return self.counts.barriers / max(self.cube_count, 1)

    @property
    def occupancy(self) -> Occupancy | None:
        return self.resources and occupancy(self.resources, self.grid.units, self.counts.hardware)

    @property
    def waves(self) -> float:
        """How many times over the grid fills the device. With no compiler, only the size of a cube limits that."""
        hardware = self.counts.hardware
        resident = occupancy(self.resources or Resources(0, 0, 0), self.grid.units, hardware).cubes
        return self.cube_count / (max(resident, 1) * hardware.processors)


class Profile(NamedTuple):
    spec: KernelSpec
    variant: Variant
    is_default: bool  # whether a call with these sizes takes this strategy
    target: Target
    sizes: Mapping[str, Number]
    tensor_bytes: Mapping[str, int]  # of the arguments and the temporaries
    launches: tuple[LaunchProfile, ...]
    compiler: str  # that gave the resources, or else why none did

    @property
    def argument_bytes(self) -> int:
        return sum(self.tensor_bytes.get(argument.name, 0) for argument in self.spec.arguments)

    @property
    def title(self) -> str:
        words = (title(self.spec, self.variant), choice_label(self.spec, self.variant), "on", self.target.architecture)
        return ", ".join(filter(None, (" ".join(filter(None, words)), sizes_label(self.sizes))))


class NotProfiled(NamedTuple):
    what: str
    reason: str
