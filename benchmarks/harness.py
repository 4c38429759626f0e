"""What the benchmarks share. Import it before NumPy or PyTorch, which read the environment as they load."""

import ctypes
import os
import statistics
import subprocess
import threading
import time
from collections.abc import Callable, Container, Iterator, Mapping
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path

for name in [name for name in os.environ if name.startswith("OPENBLAS_")]:
    del os.environ[name]
if "-march=haswell" in os.environ.get("CC", ""):
    # These hold OpenBLAS, PyTorch's own kernels, MKL, oneDNN and the code that torch.compile builds to AVX2 as well.
    os.environ.update(
        OPENBLAS_CORETYPE="Haswell",
        ATEN_CPU_CAPABILITY="avx2",
        MKL_ENABLE_INSTRUCTIONS="AVX2",
        ONEDNN_MAX_CPU_ISA="AVX2",
        TORCHINDUCTOR_CPP_MARCH="haswell",
    )

THREADS = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def keep_freed_memory() -> None:
    """Or each large result would have fresh pages, and their faults would take most of the time on both sides."""
    M_TRIM_THRESHOLD, M_MMAP_MAX = -1, -4  # from glibc's malloc.h
    ctypes.CDLL(None).mallopt(M_MMAP_MAX, 0)
    ctypes.CDLL(None).mallopt(M_TRIM_THRESHOLD, -1)


def memory_loop(folder: Path) -> Callable[..., int]:
    """`move` from bandwidth.c, which is built in this folder unless it is there already."""
    if not (library := folder / "bandwidth.so").exists():
        options = "-O3", "-march=native", "-fopenmp", "-shared", "-fPIC"
        subprocess.run(["gcc", *options, "-o", library, Path(__file__).with_name("bandwidth.c")], check=True)
    move = ctypes.CDLL(str(library)).move
    move.argtypes = [*[ctypes.c_void_p] * 3, ctypes.c_size_t, ctypes.c_int, ctypes.c_bool, ctypes.c_bool]
    return move


def race(
    contenders: Mapping[str, Callable[[], object]], rounds: int = 15, repeats: int = 3, apart: Container[str] = ()
) -> dict[str, float]:
    """Median seconds of each. They take turns, so that a noisy moment hits all alike.

    Each turn waits for the threads of the one before to stop spinning, and starts with a call that is not timed.
    `apart` names those in which the calling thread works beside its helpers, and so gets a core to itself.
    """
    seconds: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(rounds):
        for name, run in contenders.items():
            _wait_until_idle()
            run()
            with _on_its_own_core() if name in apart else nullcontext():
                for _ in range(repeats):
                    start = time.perf_counter()
                    run()
                    seconds[name].append(time.perf_counter() - start)
    return {name: statistics.median(samples) for name, samples in seconds.items()}


@contextmanager
def _on_its_own_core() -> Iterator[None]:
    """On a busy machine, Linux may wake a helper on the caller's core and leave it there for a whole turn."""
    if THREADS == 1 or not hasattr(os, "sched_setaffinity"):
        yield
        return
    cores = sorted(os.sched_getaffinity(0))

    def confine(own: list[int], others: list[int]) -> None:
        for thread in (int(each.name) for each in Path("/proc/self/task").iterdir()):
            with suppress(ProcessLookupError):
                os.sched_setaffinity(thread, own if thread == threading.get_native_id() else others)

    confine(cores[:1], cores[1:])
    try:
        yield
    finally:
        confine(cores, cores)


def _wait_until_idle(nap: float = 0.01, most_naps: int = 100) -> None:
    """OpenBLAS keeps a core busy for a tenth of a second after each call, which would halve its rival's speed."""
    for _ in range(most_naps):
        before = time.process_time()
        time.sleep(nap)
        if time.process_time() - before < nap / 10:
            return


def report(
    what: str, ratio: float, *, at_least: float | None = None, at_most: float | None = None, detail: str = ""
) -> None:
    aim = f"at least {at_least:g}" if at_least is not None else f"at most {at_most:g}"
    met = (at_least is None or ratio >= at_least) and (at_most is None or ratio <= at_most)
    print(f"{what:<52} {ratio:7.2f}  {aim:<13} {'met' if met else 'MISSED':<7} {detail}")
