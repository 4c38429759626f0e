"""Kernels derived from `compute` against the better of PyTorch eager and torch.compile, and against memory itself.

Both sides have the same threads, and take each output from PyTorch's allocator. The C library is told to keep freed
memory, or page faults would take most of the time; `--fresh` leaves it alone. The share of bandwidth is the time of the
fastest of PyTorch and the loops of bandwidth.c, over the graph's own arrays, divided by the kernel's.
"""

import argparse
import itertools
import os
import statistics
import subprocess
import sys
import tempfile
import textwrap
import time
from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

from harness import THREADS, keep_freed_memory, memory_loop, race, report  # isort: skip

import torch
from _graphs import GRAPHS, INPUTS, Graph

import cubebuild
from cubebuild.runtime import _listing

Sizes = dict[str, int]
Kernel = Callable[..., object]

TARGETS = ("cpu", "opencl")


class Result(NamedTuple):
    ratio: float  # of its speed to PyTorch's
    share: float  # of the bandwidth


def spec_of(name: str, folder: Path) -> Path:
    graph = GRAPHS[name]
    arguments = [f"{each}: in f32[{INPUTS[each]}]" for each in graph.inputs.split()] + [f"y: out {graph.output}"]
    sections = [textwrap.indent(text, "  ") for text in ("\n".join(arguments), graph.compute)]
    (path := folder / f"{name}.yaml").write_text(f"kernel: {name}\nargs:\n{sections[0]}\ncompute: |\n{sections[1]}\n")
    return path


def inputs_of(graph: Graph, sizes: Sizes) -> list[torch.Tensor]:
    return [normal(name, *(sizes[axis] for axis in INPUTS[name].split(", "))) for name in graph.inputs.split()]


@cache
def normal(name: str, *shape: int) -> torch.Tensor:
    return torch.randn(shape, generator=torch.Generator().manual_seed([*INPUTS].index(name)))


def memory_loops(folder: Path, tensors: Sequence[torch.Tensor], example: torch.Tensor) -> list[Callable[[], object]]:
    """Each reads the matrices once, and writes one if the graph does. They use the widest vectors that there are."""
    move, matrices = memory_loop(folder), [tensor for tensor in tensors if tensor.ndim == 2]
    a, b, *_ = *(each.data_ptr() for each in matrices), None

    def run(in_four_runs: bool, streams: bool) -> None:
        written = torch.empty_like(example)
        move(
            a, b, written.data_ptr() if written.ndim == 2 else None, matrices[0].nbytes, THREADS, in_four_runs, streams
        )

    return [partial(run, *each) for each in itertools.product((False, True), {False, example.ndim == 2})]


def compare(name: str, sizes: Sizes, folder: Path, kernels: Mapping[str, Kernel], rounds: int) -> dict[str, Result]:
    graph = GRAPHS[name]
    torch.compiler.reset()
    tensors, compiled = inputs_of(graph, sizes), torch.compile(graph.peer, dynamic=False)
    arrays = [tensor.numpy() for tensor in tensors]
    example, expected = graph.peer(*tensors), graph.peer(*(tensor.double() for tensor in tensors)).double()
    typical = float(expected.norm()) / expected.numel() ** 0.5
    allowed = expected.abs().add_(typical).mul_(1e-5)
    contenders: dict[str, Callable[[], object]] = {
        "eager": lambda: graph.peer(*tensors),
        "compiled": lambda: compiled(*tensors),
    }
    for side, kernel in kernels.items():
        errors = torch.as_tensor(kernel(*arrays)).double().sub_(expected).abs_()
        assert (errors <= allowed).all(), f"{name} is wrong with {side}"
        contenders[side] = lambda kernel=kernel: kernel(*arrays, torch.empty_like(example).numpy())
    loops = {f"loop {k}": each for k, each in enumerate(memory_loops(folder, tensors, example))}
    seconds = race(contenders | loops, rounds, apart={*contenders, *loops} - {"opencl"})
    best = min(seconds["eager"], seconds["compiled"])
    floor, moved = min(best, *(seconds[each] for each in loops)), sum(each.nbytes for each in (*tensors, example))
    results = {side: Result(best / seconds[side], floor / seconds[side]) for side in kernels}
    for side, (ratio, share) in results.items():
        times = ", ".join(f"{each} {seconds[each] * 1e3:.2f} ms" for each in ("eager", "compiled", side))
        report(f"{name}, {side}", ratio, at_least=1, detail=f"{share:4.0%} of {moved / floor / 1e9:.0f} GB/s; {times}")
    return results


def kernels_of(side: str, graphs: Sequence[str], folder: Path) -> dict[str, Kernel]:
    """A side is a target, or the command of a compiler for `cpu`."""
    if side not in TARGETS:
        os.environ["CC"] = side
        _listing.cache_clear()  # or the process would keep its first compiler
    return {name: cubebuild.load(spec_of(name, folder), side if side in TARGETS else "cpu") for name in graphs}


def first_result(side: str, folder: Path) -> None:
    """Runs in a process of its own, with empty caches. The imports are done, and not counted."""
    tensors, path = inputs_of(graph := GRAPHS["softmax"], {"m": 4096, "n": 4096}), spec_of("softmax", folder)
    start = time.perf_counter()
    if side == "torch":
        torch.compile(graph.peer)(*tensors)
    else:
        cubebuild.load(path, "cpu")(tensors[0].numpy())
    print(time.perf_counter() - start)


def cold_start(folder: Path) -> None:
    caches = {name: str(folder / name) for name in ("CUBEBUILD_CACHE", "TORCHINDUCTOR_CACHE_DIR", "TMPDIR")}
    Path(caches["TMPDIR"]).mkdir()
    seconds = {
        side: float(subprocess.check_output([sys.executable, __file__, "--first", side], env=os.environ | caches))
        for side in ("cubebuild", "torch")
    }
    detail = ", ".join(f"{side} {time:.2f} s" for side, time in seconds.items())
    report(
        "time to a first softmax over torch.compile's",
        seconds["cubebuild"] / seconds["torch"],
        at_most=0.5,
        detail=detail,
    )


def under_each(compilers: Sequence[str], arguments: Sequence[str]) -> None:
    """AVX2 has a process of its own, since PyTorch chooses its instructions as it loads."""
    for option in (" -march=haswell", ""):
        sides, environment = [f"--side={each}{option}" for each in compilers], {"CC": compilers[0] + option}
        subprocess.run([sys.executable, __file__, *sides, *arguments], env=os.environ | environment, check=True)


def run(
    graphs: Sequence[str], size: str, kernels: Mapping[str, Mapping[str, Kernel]], folder: Path, rounds: int
) -> None:
    capability, sizes = torch.backends.cpu.get_cpu_capability(), dict(zip("mn", map(int, size.split("x")), strict=True))
    print(f"{size}: speed over the best of PyTorch with {capability}, {THREADS} threads")
    rows = [compare(name, sizes, folder, {side: own[name] for side, own in kernels.items()}, rounds) for name in graphs]
    for side in kernels:
        mean = statistics.geometric_mean(each[side].ratio for each in rows)
        detail = f"{sum(each[side].share >= 0.9 for each in rows)} of {len(rows)} reach 90% of the bandwidth"
        report(f"the geometric mean, {side}", mean, at_least=2, detail=detail)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("graphs", nargs="*", help="time only these")
    parser.add_argument("--cpu", action="store_true", help="time only the cpu target")
    parser.add_argument(
        "--cc", action="append", help="do that with this compiler, for AVX2 and then for this machine; may be repeated"
    )
    parser.add_argument("--size", action="append", help="such as 1000x777; by default 4096x4096 and 3001x5003")
    parser.add_argument("--fresh", action="store_true", help="let each large output have fresh pages")
    parser.add_argument("--rounds", type=int, default=5, help="how many turns each contender has")
    parser.add_argument("--side", action="append", help="a compiler's command, to time beside others; see harness.py")
    parser.add_argument("--first", help=argparse.SUPPRESS)
    options = parser.parse_args()
    shapes = options.size or ["4096x4096", "3001x5003"]

    os.environ["CUBEBUILD_THREADS"] = str(THREADS)
    torch.set_num_threads(THREADS)
    if not options.fresh:
        keep_freed_memory()
    with tempfile.TemporaryDirectory() as scratch:
        if options.first:
            first_result(options.first, Path(scratch))
        elif options.cc:
            passed = [
                *(f"--size={each}" for each in shapes),
                f"--rounds={options.rounds}",
                *["--fresh"] * options.fresh,
            ]
            under_each(options.cc, [*options.graphs, *passed])
        else:
            names, sides = options.graphs or [*GRAPHS], options.side or (["cpu"] if options.cpu else TARGETS)
            loaded = {side: kernels_of(side, names, Path(scratch)) for side in sides}
            for shape in shapes:
                run(names, shape, loaded, Path(scratch), options.rounds)
            if not (options.graphs or options.cpu or options.side):
                cold_start(Path(scratch))
