"""`spmv`, `resize`, `blur` and `stencil` on `cpu`, against SciPy, Pillow and a copy.

SciPy and Pillow have one thread, so it runs with one thread and then with all, unless CUBEBUILD_THREADS is set.
Both sides allocate their results.
"""

import argparse
import os
import subprocess
import sys
from collections.abc import Callable, Iterator

from harness import THREADS, keep_freed_memory, race, report  # isort: skip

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


BENCHMARKS = {each.__name__: each for each in (spmv, resize, blur)}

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
