"""Looking for faults in emulated CUDA, against Oclgrind on the same tree reduction. Both detect races, on one thread.

Each time is CPU time from source text to checked results, compilers included. The cache starts empty but for the
detector and the precompiled headers, which are built once. Exits with 1 if the goal is missed.
"""

import os
import shutil
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
from harness import report
from simulator import CUBE_DIM, CUBES, UNITS, on_oclgrind

from cubebuild.ir.sources import OwnSource, SourceFile
from cubebuild.runtime import open_device
from cubebuild.runtime.base import Device
from cubebuild.runtime.errors import KernelFault
from cubebuild.runtime.memory import HostMemory, bytes_of
from cubebuild.runtime.own.interface import BoundTensor
from cubebuild.tables.registry import Targets

LEAST_RATIO = 10
CUDA = f"""\
__global__ void tree_sum(const int *x, int *sums) {{
    __shared__ int tile[{CUBE_DIM}];
    const int unit = threadIdx.x;
    tile[unit] = x[blockIdx.x * blockDim.x + unit];
    __syncthreads();
    for (int stride = {CUBE_DIM} / 2; stride > 0; stride /= 2) {{
        if (unit < stride) tile[unit] += tile[unit + stride];
        __syncthreads();
    }}
    if (unit == 0) sums[blockIdx.x] = tile[0];
}}
"""


def on_emulator(device: Device, path: Path, text: str) -> list[int]:
    path.write_text(text, encoding="utf-8")
    x, sums = np.arange(UNITS, dtype=np.int32), np.zeros(CUBES, np.int32)
    actuals = BoundTensor("x", HostMemory(bytes_of(x)), False), BoundTensor("sums", HostMemory(bytes_of(sums)), True)
    device.compile_own(OwnSource(SourceFile(path), "tree_sum")).launch(actuals, (CUBES, 1, 1), (CUBE_DIM, 1, 1), ())
    return [int(total) for total in sums]


def cpu_seconds(run: Callable[[], list[int]]) -> float:
    start, sums = sum(os.times()[:4]), run()
    seconds = sum(os.times()[:4]) - start
    if sums != [sum(range(first, first + CUBE_DIM)) for first in range(0, UNITS, CUBE_DIM)]:
        sys.exit("the sums are wrong")
    return seconds


def main(folder: Path) -> int:
    if not shutil.which("oclgrind-kernel"):
        sys.exit("this benchmark needs Oclgrind: apt-get install oclgrind")
    os.environ["CUBEBUILD_CACHE"] = str(folder / "cache")
    device = open_device(Targets().get("cuda"), "cuda:emulate").looking_for_faults(is_generated=False)
    try:  # which also precompiles the dialect's headers, as any earlier kernel would have
        on_emulator(device, folder / "racy.cu", CUDA.replace("__syncthreads();", "", 1))
        sys.exit("the emulator missed a race")
    except KernelFault:
        pass
    ours = cpu_seconds(lambda: on_emulator(device, folder / "tree_sum.cu", CUDA))
    theirs = cpu_seconds(lambda: on_oclgrind(folder))
    detail = f"{ours:.2f} s against {theirs:.1f} s, for {CUBES} cubes of {CUBE_DIM} units"
    report("looking for faults, times as fast as Oclgrind", theirs / ours, at_least=LEAST_RATIO, detail=detail)
    return theirs / ours < LEAST_RATIO


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(main(Path(scratch)))
