"""Small kernels that find out what OpenCL, Vulkan and WebGPU leave to the driver."""

import math
from abc import abstractmethod

import numpy as np

from cubebuild.codegen.artifact import Artifact, Buffer, Entry, Layout
from cubebuild.runtime.base import Device, DeviceInfo, Module
from cubebuild.runtime.errors import DeviceLimit
from cubebuild.runtime.memory import Array
from cubebuild.support.resources import TARGETS
from cubebuild.symbolic.formula import Formula

PLANE_DIMS = tuple(1 << power for power in range(8))  # those for which the generated files are right
USUAL_UNITS = 128  # a cube that every device takes, and that holds the widest plane


def probe_artifact(source: str, entry: str, units: int, features: tuple[str, ...]) -> Artifact:
    """One cube, with one buffer."""
    one, layout = Formula("1"), Layout((Buffer("result", "result", True),), (), 0)
    launch = Entry(entry, (units, 1, 1), (one, one, one), None, 0, (0,))
    return Artifact("probe", "probe", source, layout, (launch,), features)


def shipped_probe(path: str) -> str:
    """One that launchers run too, so it lies beside their templates."""
    return (TARGETS / path).read_text(encoding="utf-8")


class ProbedDevice(Device):
    """No API promises that planes are filled in the order of UNIT_POS, so each size of cube is tried before use."""

    # For a cube of `UNITS` along x. Each unit writes three words: its plane's width, its own lane, and the position
    # of the unit in lane 0, by a shuffle.
    plane_probe: str
    probe_entry = "main"

    def __init__(self, info: DeviceInfo) -> None:
        super().__init__(info)
        self._plane_reports: dict[int, Array] = {}

    def check_needs(self, artifact: Artifact) -> None:
        """Raises DeviceLimit if the API says that the device lacks something."""
        self.check_cubes(artifact)

    @abstractmethod
    def build(self, artifact: Artifact) -> Module:
        """Compiles, with no check."""

    def compile(self, artifact: Artifact) -> Module:
        self.check_needs(artifact)
        if "planes" in artifact.features:
            for entry in artifact.entries:
                if defect := self.plane_defect(math.prod(entry.cube_dim)):
                    raise DeviceLimit(f"{self.info.name} cannot run a kernel that uses planes: {defect}")
        return self.build_checked(artifact)

    def build_checked(self, artifact: Artifact) -> Module:
        """With whatever a defect of the driver calls for."""
        return self.build(artifact)

    def plane_dim(self) -> int | None:
        return self.info.plane_dim or int(self._plane_report(USUAL_UNITS)[0, 0])

    def warnings(self) -> list[str]:
        defect = self.plane_defect(USUAL_UNITS)
        return [f"kernels that use planes are refused: {defect}"] if defect else []

    def plane_defect(self, units: int) -> str:
        if self.info.plane_dim == 1:
            return ""
        widths, lanes, firsts = self._plane_report(units).T
        width, positions = int(widths[0]), np.arange(units)
        if width not in PLANE_DIMS or (widths != width).any():
            found = " and ".join(map(str, np.unique(widths)))
            return f"a cube of {units} has planes of {found}, and not of one power of two up to {PLANE_DIMS[-1]}"
        if len(astray := np.flatnonzero((lanes != positions % width) | (firsts != positions - positions % width))):
            unit = astray[0]
            place = f"unit {unit} is lane {lanes[unit]} of the plane that starts at unit {firsts[unit]}"
            return f"planes of {width} are not filled in the order of UNIT_POS (in a cube of {units}, {place})"
        return ""

    def probe(
        self, source: str, words: "int | Array", units: int = 1, features: tuple[str, ...] = (), entry: str = ""
    ) -> Array:
        """Runs one cube, and returns its only buffer, which starts as these words, or as so many zeros."""
        result = np.zeros(words, np.uint32) if isinstance(words, int) else words
        artifact = probe_artifact(source, entry or self.probe_entry, units, features)
        self.check_needs(artifact)
        self.build(artifact).bind({})([result], [])
        return result

    def _plane_report(self, units: int) -> Array:
        if units not in self._plane_reports:
            source = self.plane_probe.replace("UNITS", str(units))
            self._plane_reports[units] = self.probe(source, 3 * units, units, ("planes",)).reshape(units, 3)
        return self._plane_reports[units]
