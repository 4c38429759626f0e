"""What the vendor's compiler gives each entry point, and how many cubes then fit on a processor."""

import re
from typing import NamedTuple

from cubebuild.runtime.errors import Unavailable
from cubebuild.support.integers import round_up
from cubebuild.tables.hardware import Hardware


class Resources(NamedTuple):
    registers: int  # of a unit
    local_bytes: int  # of a unit: spills, and arrays that are not in registers
    shared_bytes: int  # of a cube


class Occupancy(NamedTuple):
    cubes: int  # on one processor at once
    share: float  # of the planes that it could hold
    limit: str  # what keeps it from more


def occupancy(resources: Resources, units: int, hardware: Hardware) -> Occupancy:
    planes = -(-units // hardware.plane_dim)
    most = {"planes": hardware.planes // planes, "cubes": (planes > 1 and hardware.barriers) or hardware.cubes}
    if registers := round_up(resources.registers, hardware.register_granule):
        most["registers"] = hardware.registers // registers * hardware.partitions // planes
    if shared := round_up(resources.shared_bytes + hardware.shared_reserved, hardware.shared_granule):
        most["shared memory"] = hardware.shared_bytes // shared
    limit = min(most, key=most.__getitem__)
    return Occupancy(most[limit], most[limit] * planes / hardware.planes, limit)


def compiled_resources(
    runner: str | None, source: str, architecture: str, *own: str
) -> tuple[str, dict[str, Resources]]:
    """The compiler's version, and its figures by entry point. Raises Unavailable if there is no such compiler here."""
    if runner == "cuda":
        try:
            from cubebuild.runtime.toolchains import nvrtc
        except ImportError as problem:
            raise Unavailable("NVRTC is not installed", "pip install 'cubebuild[cuda]'") from problem
        return nvrtc.version(), _from_ptxas(nvrtc.resource_log(source, architecture, *own))
    if runner == "hip":
        from cubebuild.runtime.toolchains import hiprtc

        return hiprtc.version(), _from_llvm(hiprtc.resource_log(source, architecture, *own), architecture)
    raise Unavailable("only NVIDIA's and AMD's compilers report them")


def _from_ptxas(log: str) -> dict[str, Resources]:
    patterns = (r"Used (\d+) registers", r"(\d+) bytes stack frame", r"(\d+) bytes smem")
    entries = _sections(r"Compiling entry function '([^']+)'", log)
    return {name: Resources(*(_number(pattern, text) for pattern in patterns)) for name, text in entries.items()}


def _from_llvm(log: str, architecture: str) -> dict[str, Resources]:
    found = {}
    for name, text in _sections(r"remark: Function Name: (\S+)", log).items():
        own, sums = (_number(rf" {kind}: (\d+)", text) for kind in ("VGPRs", "AGPRs"))
        # The registers of the matrix cores follow the others in one file, except on the first chip that had them.
        registers = max(own, sums) if architecture == "gfx908" or not sums else round_up(own, 4) + sums
        found[name] = Resources(registers, _number(r"ScratchSize.*: (\d+)", text), _number(r"LDS Size.*: (\d+)", text))
    return found


def _sections(heading: str, log: str) -> dict[str, str]:
    _, *parts = re.split(heading, log)
    return dict(zip(parts[::2], parts[1::2], strict=True))


def _number(pattern: str, text: str) -> int:
    return int(found[1]) if (found := re.search(pattern, text)) else 0
