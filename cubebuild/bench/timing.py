"""Repeated launches of one module on the same data."""

import math
import statistics
import time
from typing import NamedTuple

from cubebuild.ir.program import Signature
from cubebuild.reference.cases import Case
from cubebuild.runtime.base import Module
from cubebuild.runtime.memory import Memory, aligned_bytes, bytes_of
from cubebuild.strides import dense_placement

_FEWEST_RUNS = 5
_TIME_TO_SPEND = 0.3  # seconds
_GPU_CACHE_BYTES = 256 << 20


class Timing(NamedTuple):
    seconds: tuple[float, ...]  # of each run
    was_dropped: bool = False

    @property
    def median(self) -> float:
        return statistics.median(self.seconds)

    @property
    def spread(self) -> float:
        """The interquartile range, in seconds."""
        low, _, high = statistics.quantiles(self.seconds, method="inclusive")
        return high - low


def time_module(
    module: Module, signature: Signature, case: Case, to_beat: float = math.inf, most_runs: int = 200
) -> Timing:
    """Gives up once the fastest run is far behind `to_beat`: twice as slow after two runs, and less after more."""
    tensors = signature.tensors
    arrays = [case.contents(each) for each in tensors]
    values = dict(case.values)
    for tensor, array in zip(tensors, arrays, strict=True):  # a `strided` tensor is timed dense
        values.update(zip(tensor.placement, dense_placement(array.shape), strict=False))
    copies = range(min(_copies_to_cycle(module, sum(array.nbytes for array in arrays)), most_runs))
    storages = [[aligned_bytes(array.nbytes) for array in arrays] for _ in copies]

    def filled(copy: int, slot: int) -> Memory:
        storages[copy][slot][:] = bytes_of(arrays[slot])
        return module.device.upload(storages[copy][slot], 0, arrays[slot].nbytes)

    memories = [[filled(copy, slot) for slot in range(len(tensors))] for copy in copies]
    temporaries = module.temporaries(values)

    def run(copy: int) -> float:
        taken = module.timed_launch([*memories[copy], *temporaries], values)
        for slot, tensor in enumerate(tensors):
            if tensor.direction == "inout":  # or each run would do other work than the one before
                memories[copy][slot] = filled(copy, slot)
        return taken

    for copy in copies:
        run(copy)  # some runtimes compile at the first launch, and a page's first touch is slow
    seconds: list[float] = []
    deadline = time.perf_counter() + _TIME_TO_SPEND
    while len(seconds) < most_runs and (len(seconds) < _FEWEST_RUNS or time.perf_counter() < deadline):
        seconds.append(run(len(seconds) % len(copies)))
        if len(seconds) > 1 and min(seconds) > to_beat * (1 + 2 / len(seconds)):
            return Timing(tuple(seconds), was_dropped=True)
    return Timing(tuple(seconds))


def _copies_to_cycle(module: Module, size: int) -> int:
    """A GPU's cache can hold a whole workload, and runs on one copy of it would measure that and not the memory."""
    if module.clears_caches or not module.device.info.is_gpu:
        return 1
    return math.ceil(_GPU_CACHE_BYTES / max(size, 1))


def duration(seconds: float) -> str:
    unit, scale = ("s", 1.0) if seconds >= 1 else ("ms", 1e-3) if seconds >= 1e-3 else ("us", 1e-6)
    return f"{seconds / scale:.2f} {unit}"
