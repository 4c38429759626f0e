"""Counts for a kernel in the user's own file, from its accesses on the emulator.

That runs one unit at a time, so requests are put together afterwards: the n-th access of each lane of a plane, at one
place in the compiled code, is one request.
"""

import math
import re
import sys
from collections.abc import Container, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from cubebuild.arrays import Array
from cubebuild.codegen.artifact import Artifact
from cubebuild.ir.sources import OwnSource
from cubebuild.profile.counts import Counts, Site, Use
from cubebuild.profile.requests import IDLE
from cubebuild.profile.resources import Resources, compiled_resources
from cubebuild.profile.sampling import sampled_cubes
from cubebuild.runtime import open_device
from cubebuild.runtime.emulation.emulator import Emulator
from cubebuild.runtime.emulation.recording import Recorded, RecordingEmulator
from cubebuild.runtime.errors import CompileError, DeviceLimit, Unavailable
from cubebuild.runtime.memory import HostMemory, aligned_bytes, bytes_of
from cubebuild.runtime.own.cuda import CUDA
from cubebuild.runtime.own.cuda_family.program import Program, first_error
from cubebuild.runtime.own.hip import HIP
from cubebuild.runtime.own.module import module_for
from cubebuild.support.diagnostics import CubebuildError
from cubebuild.support.grouping import grouped
from cubebuild.support.worker import Worker, WorkerLost
from cubebuild.symbolic.formula import Number
from cubebuild.tables.target import Target
from cubebuild.verify.workers.pools import DEFAULT_TIMEOUT

_USES: tuple[Use, ...] = ("read", "write", "read", "atomic", "atomic")  # by the emulator's numbers
_VECTOR = re.compile(r"\w*(char|short|int|long|float|double|half|bfloat16)[24]|alignas|__align__|aligned")


class _Requests(NamedTuple):
    site: Site
    rows: Array  # of addresses, one for each request
    size: int
    weight: float


def trace_own(artifact: Artifact, target: Target, arrays: Mapping[str, Array], values: Mapping[str, Number]) -> Counts:
    """Of an artifact's one entry. It is native code, which may crash or hang, so it runs in a worker."""
    if target.runner not in ("cuda", "hip") or sys.platform != "linux":
        raise DeviceLimit("of users' own files, only CUDA and HIP are profiled, and only on Linux")
    worker = Worker(target)
    try:
        inputs = {name: array for name, array in arrays.items() if bytes_of(array).any()}  # zeros need not travel
        sizes = {name: array.nbytes for name, array in arrays.items()}
        return worker.call(DEFAULT_TIMEOUT, _traced, artifact, inputs, sizes, values)
    except WorkerLost as loss:
        raise CubebuildError(f"running `{artifact.entries[0].name}` {loss}") from None
    finally:
        worker.close()


def own_resources(runner: str | None, source: OwnSource) -> tuple[str, Resources | None]:
    """As `compiled_resources`. A compiler of device code alone cannot take every file."""
    program = _program_of(runner, source)
    vendor = program.language.vendor()
    try:
        _, (symbol,) = program.machine_code(vendor)
    except CompileError as refusal:
        raise Unavailable(f"{vendor.version} cannot take it: {first_error(refusal)}") from None
    text = program.device_code(vendor)
    compiler, found = compiled_resources(runner, text, source.architecture, program.entry, program.standard)
    return compiler, found.get(symbol)


def _program_of(runner: str | None, source: OwnSource) -> Program:
    return Program(CUDA if runner == "cuda" else HIP, source, source.architecture)


def _traced(
    target: Target,
    artifact: Artifact,
    inputs: Mapping[str, Array],
    sizes: Mapping[str, int],
    values: Mapping[str, Number],
) -> Counts:
    plain, counts = open_device(target, f"{target.runner}:emulate"), Counts(target.table.hardware)
    assert isinstance(plain, Emulator)
    device, memories = RecordingEmulator(plain, sampled_cubes), []
    for buffer in artifact.layout.buffers:
        memories.append(HostMemory(storage := aligned_bytes(sizes[buffer.argument])))
        storage[:] = bytes_of(inputs[buffer.argument]) if buffer.argument in inputs else 0
    module_for(device, artifact).launch(memories, values)
    if device.recorded:
        (entry,) = artifact.entries
        assert entry.own
        has_vectors = any(map(_VECTOR.fullmatch, _program_of(target.runner, entry.own).words))
        _add(device.recorded, counts, math.prod(entry.dispatch(values)), sizes, has_vectors)
    return counts


def _add(recorded: Recorded, counts: Counts, cubes: int, tensors: Container[str], has_vectors: bool) -> None:
    scale = cubes / recorded.cubes
    counts.barriers = recorded.barriers * scale
    counts.is_sample = scale > 1 or len(recorded.notes) < int(recorded.totals.sum())
    # The other regions are parameters and constants.
    found = [each for each in _requests(recorded, counts) if each.site.space == "shared" or each.site.array in tensors]
    for size in (1, 2, 4, 8):
        found = _joined(found, size, has_vectors)
    for site, rows, size, weight in found:
        is_active = rows != IDLE
        piece = math.gcd(size, counts.hardware.widest_access, int(np.gcd.reduce(rows[is_active])))
        for offset in range(0, size, piece):
            counts.add_requests(site, _moved(rows, offset), piece, weight * scale)
        counts.lanes[site.span].add(rows.size, int(is_active.sum()), weight * scale)


def _requests(recorded: Recorded, counts: Counts) -> Iterator[_Requests]:
    plane_dim, fields = counts.hardware.plane_dim, ("size", "region", "site")
    notes = recorded.notes[np.lexsort([recorded.notes[field] for field in fields])]
    noted = np.bincount(notes["site"])
    changes = np.any([np.diff(notes[field]) != 0 for field in fields], axis=0)
    for alike in np.split(notes, 1 + np.flatnonzero(changes)) if len(notes) else ():
        size, region, number = (int(alike[0][field]) for field in fields)
        name, is_shared = recorded.regions[region]
        site = Site(recorded.places[number], name, "shared" if is_shared else "tensor", _USES[alike[0]["use"]])
        cube, turn, unit = (alike[field].astype(np.int64) for field in ("cube", "turn", "unit"))
        requests, row = np.unique((cube << 8 | turn) << 16 | unit // plane_dim, return_inverse=True)
        rows = np.full((len(requests), plane_dim), IDLE)
        rows[row, unit % plane_dim] = alike["offset"]
        yield _Requests(site, rows, size, float(recorded.totals[number] / noted[number]))


def _joined(found: Sequence[_Requests], size: int, in_tensors: bool) -> list[_Requests]:
    """Makes one access of two of this size that are the halves of an aligned one in every lane.

    The host's compiler takes a `float4` apart. A GPU's keeps it whole, and joins scalars too where it knows their
    alignment, which it does in shared memory.
    """

    def key(each: _Requests, offset: int) -> tuple[object, ...]:
        return each.site.array, each.site.use, _moved(each.rows, offset).tobytes()

    def can_join(each: _Requests) -> bool:
        return each.size == size and each.site.use != "atomic" and (in_tensors or each.site.space == "shared")

    highs = grouped((at for at, each in enumerate(found) if can_join(each)), lambda at: key(found[at], -size))
    joined = dict(enumerate(found))
    for at, low in enumerate(found):
        if can_join(low) and not np.any(low.rows[low.rows != IDLE] % (2 * size)) and (high := highs.get(key(low, 0))):
            del joined[high.pop()]
            joined[at] = low._replace(size=2 * size)
    return [*joined.values()]


def _moved(rows: Array, offset: int) -> Array:
    return np.where(rows == IDLE, IDLE, rows + offset)
