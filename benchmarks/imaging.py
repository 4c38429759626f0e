"""`spmv`, `resize`, `blur` and `stencil` on `cpu`, against SciPy, Pillow and a copy.

SciPy and Pillow have one thread, so it runs with one thread and then with all, unless CUBEBUILD_THREADS is set.
Against those, both sides allocate their results.
"""

import argparse
import ctypes
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import pairwise, repeat
from pathlib import Path

from harness import THREADS, keep_freed_memory, memory_loop, race, report  # isort: skip

import numpy as np
from PIL import Image
from scipy import ndimage, sparse

import cubebuild

RANDOM = np.random.default_rng(0)


def compare(what: str, peer: Callable[[], object], own: Callable[[], object], aim: float, rounds: int) -> None:
    seconds = race({"peer": peer, "own": own}, rounds, repeats=2, apart=["own"])
    detail = f"{seconds['own'] * 1e3:.2f} ms against {seconds['peer'] * 1e3:.2f}"
    report(what, seconds["peer"] / seconds["own"], at_least=aim, detail=detail)


def laplacian(side: int) -> sparse.csr_array:
    offsets = [-side * side, -side, -1, 0, 1, side, side * side]
    return sparse.diags_array([-1.0, -1, -1, 6, -1, -1, -1], offsets=offsets, shape=(side**3,) * 2, format="csr")


def scattered(lengths: np.ndarray, reach: int) -> sparse.csr_array:
    """Each row has its entries at random within `reach` columns from the diagonal."""
    rows, starts = len(lengths), np.concatenate([[0], np.cumsum(lengths)]).astype(np.int32)
    columns = (np.repeat(np.arange(rows), lengths) + RANDOM.integers(0, reach, starts[-1])) % rows
    matrix = sparse.csr_array((RANDOM.random(starts[-1]), columns.astype(np.int32), starts), shape=(rows, rows))
    matrix.sort_indices()
    return matrix


def matrices() -> Iterator[tuple[str, sparse.csr_array]]:
    yield "7-point Laplacian", laplacian(128)
    yield "banded, 81 a row", scattered(np.full(1 << 17, 81), 2048)
    yield "random, 16 a row", scattered(np.full(1 << 19, 16), 1 << 19)
    yield "power law", scattered(np.minimum(RANDOM.pareto(1.5, 1 << 19) * 8, 1 << 16).astype(int), 1 << 19)


def spmv(rounds: int) -> None:
    kernel = cubebuild.load("spmv", "cpu")

    def measure(name: str, matrix: sparse.csr_array) -> None:
        x = RANDOM.random(matrix.shape[1]).astype(matrix.dtype)
        arguments = matrix.indptr, matrix.indices, matrix.data, x
        np.testing.assert_allclose(kernel(*arguments), matrix @ x, rtol=1e-4, atol=1e-5)
        compare(f"spmv, {name}, {x.dtype}, over SciPy", lambda: matrix @ x, lambda: kernel(*arguments), 1.5, rounds)

    for name, matrix in matrices():
        for dtype in (np.float32, np.float64):
            measure(name, matrix.astype(dtype))


def resize(rounds: int) -> None:
    kernel = cubebuild.load("resize", "cpu")

    def measure(old: tuple[int, int], new: tuple[int, int], channels: int) -> None:
        x = RANDOM.integers(0, 256, (old[1], old[0], channels), np.uint8)
        image = Image.fromarray(x)

        def with_pillow() -> Image.Image:
            return image.resize(new, Image.Resampling.BILINEAR)

        def with_cubebuild() -> np.ndarray:
            return kernel(x, new_width=new[0], new_height=new[1])

        np.testing.assert_array_equal(with_cubebuild(), with_pillow())
        what = f"resize, {image.mode}, {old[0]} x {old[1]} to {new[0]} x {new[1]}, over Pillow"
        compare(what, with_pillow, with_cubebuild, 1, rounds)

    for channels in (3, 4):
        for old, new in [((1920, 1080), (224, 224)), ((1920, 1080), (1280, 720)), ((640, 360), (1920, 1080))]:
            measure(old, new, channels)


def blur(rounds: int) -> None:
    kernel = cubebuild.load("blur", "cpu")
    x = RANDOM.integers(0, 256, (720, 1280, 3), np.uint8)

    def with_scipy() -> np.ndarray:
        return ndimage.gaussian_filter(x, 2, radius=6, mode="nearest", axes=(0, 1), output=np.float32)

    np.testing.assert_allclose(kernel(x, 2, 6), with_scipy(), atol=0.501)
    compare("blur, RGB, 1280 x 720, sigma 2, over SciPy", with_scipy, lambda: kernel(x, 2, 6), 1, rounds)


def stencil(rounds: int) -> None:
    """A step reads the grid and writes it, as a copy does. The copies have as many threads, and as many steps."""
    kernel, threads, steps = cubebuild.load("stencil", "cpu"), int(os.environ["CUBEBUILD_THREADS"]), 8
    with tempfile.TemporaryDirectory() as folder:
        move = memory_loop(Path(folder))

    def measure(shape: tuple[int, int, int]) -> None:
        x = RANDOM.random(shape, np.float32)
        y, spare = np.empty_like(x), np.empty_like(x)
        wanted = 0.3 * x[:3] + 0.1 * ndimage.correlate(x[:3], ndimage.generate_binary_structure(3, 1))
        np.testing.assert_allclose(kernel(x, 0.4, 0.1, 1, y)[1, 1:-1, 1:-1], wanted[1, 1:-1, 1:-1], rtol=1e-5)
        starts = [each.ctypes.data + -each.ctypes.data % 64 for each in (x, *[spare, y] * (steps // 2))]
        share = (x.nbytes - 64) // threads

        def with_memmove() -> None:
            for source, target in pairwise(starts):
                places = (range(start, start + threads * share, share) for start in (target, source))
                list(pool.map(ctypes.memmove, *places, repeat(share)))

        def with_loop(in_four_runs: bool) -> None:
            for source, target in pairwise(starts):
                move(source, None, target, x.nbytes - 64, threads, in_four_runs, True)

        copies = {"memmove": with_memmove, "one run": partial(with_loop, False), "four runs": partial(with_loop, True)}
        contenders = {"stencil": lambda: kernel(x, 0.4, 0.1, steps, y), **copies}
        with ThreadPoolExecutor(threads) as pool:
            seconds = race(contenders, rounds, repeats=1, apart=contenders.keys() - {"memmove"})
        rates = {name: 2 * steps * x.nbytes / time / 1e9 for name, time in seconds.items()}
        detail = ", ".join(f"{name} {rate:.1f} GB/s" for name, rate in rates.items())
        what = f"stencil, {' x '.join(map(str, shape))}, over the best copy"
        report(what, rates.pop("stencil") / max(rates.values()), at_least=0.8, detail=detail)

    measure((128, 512, 512))
    measure((301, 333, 355))


BENCHMARKS = {each.__name__: each for each in (spmv, resize, blur, stencil)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", action="append", choices=BENCHMARKS)
    parser.add_argument("--rounds", type=int, default=7)
    options = parser.parse_args()
    if "CUBEBUILD_THREADS" in os.environ:
        print(f"Threads: {os.environ['CUBEBUILD_THREADS']}")
        keep_freed_memory()
        for name in options.only or BENCHMARKS:
            BENCHMARKS[name](options.rounds)
    else:
        for threads in sorted({1, THREADS}):
            subprocess.run(
                [sys.executable, *sys.argv], env=os.environ | {"CUBEBUILD_THREADS": str(threads)}, check=True
            )
