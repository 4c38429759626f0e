"""`radix_sort`, `compact` and a derived `argsort` on `cpu`, against NumPy, which has one thread for these."""

from harness import keep_freed_memory, race, report

# isort: split
import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np

import cubebuild

COUNT = 1 << 24
RANDOM = np.random.default_rng(0)


def compare(what: str, ours: Callable[[], object], theirs: Callable[[], object], aim: float) -> None:
    seconds = race({"ours": ours, "NumPy": theirs}, rounds=2, repeats=1, apart=["ours"])
    detail = f"{seconds['ours'] * 1e3:.0f} ms against {seconds['NumPy'] * 1e3:.0f}"
    report(f"{what}, speed over NumPy", seconds["NumPy"] / seconds["ours"], at_least=aim, detail=detail)


def pairs(keys: np.ndarray) -> None:
    kernel, values = cubebuild.load("radix_sort", target="cpu"), np.arange(COUNT, dtype=np.uint32)
    got, wanted = ((np.empty_like(keys), np.empty_like(values)) for _ in range(2))

    def with_numpy() -> None:
        order = np.argsort(keys, stable=True)
        for source, result in zip((keys, values), wanted, strict=True):
            np.take(source, order, out=result, mode="clip")  # the default mode would write a copy first

    compare(f"radix_sort of 16 M {keys.dtype}", lambda: kernel(keys, values, *got), with_numpy, 2)
    assert all(map(np.array_equal, got, wanted))


def rows(length: int) -> None:
    kernel = cubebuild.load(Path(__file__).parent / "specs" / "argsort.yaml", target="cpu")
    x = RANDOM.standard_normal((COUNT // 4 // length, length), np.float32)
    compare(f"argsort of rows of {length:,}", lambda: kernel(x), lambda: np.argsort(x, stable=True), 1)
    assert np.array_equal(kernel(x), np.argsort(x, stable=True))


def compaction() -> None:
    kernel, x = cubebuild.load("compact", target="cpu"), RANDOM.standard_normal(COUNT, np.float32)
    keep = x > 0
    compare("compact of half of 16 M", lambda: kernel(x, keep), lambda: np.compress(keep, x), 1)
    kept, (count,) = kernel(x, keep)
    assert np.array_equal(kept[:count], x[keep])


CASES: dict[str, Callable[[], object]] = {
    "u32": lambda: pairs(RANDOM.integers(0, 2**32, COUNT, np.uint32)),
    "u64": lambda: pairs(RANDOM.integers(0, 2**64, COUNT, np.uint64)),
    "rows": lambda: [rows(length) for length in (16, 128, 4096)],
    "compact": compaction,
}

if __name__ == "__main__":
    keep_freed_memory()
    for name in sys.argv[1:] or CASES:
        CASES[name]()
