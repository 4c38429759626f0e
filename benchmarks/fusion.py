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
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from harness import THREADS, keep_freed_memory, memory_loop, race, report  # isort: skip

import torch
from _graphs import GRAPHS, INPUTS, Graph

import cubebuild

Sizes = dict[str, int]


def spec_of(name: str, folder: Path) -> Path:
    graph = GRAPHS[name]
    arguments = [f"{each}: in f32[{INPUTS[each]}]" for each in graph.inputs.split()] + [f"y: out {graph.output}"]
    sections = [textwrap.indent(text, "  ") for text in ("\n".join(arguments), graph.compute)]
    (path := folder / f"{name}.yaml").write_text(f"kernel: {name}\nargs:\n{sections[0]}\ncompute: |\n{sections[1]}\n")
    return path


def inputs_of(graph: Graph, sizes: Sizes) -> list[torch.Tensor]:
    generator = torch.Generator().manual_seed(0)
    shapes = ([sizes[axis] for axis in INPUTS[each].split(", ")] for each in graph.inputs.split())
    return [torch.randn(shape, generator=generator) for shape in shapes]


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


def compare(name: str, sizes: Sizes, folder: Path, targets: Sequence[str], rounds: int) -> dict[str, float]:
    graph = GRAPHS[name]
    torch.compiler.reset()
    tensors, compiled = inputs_of(graph, sizes), torch.compile(graph.peer, dynamic=False)
    arrays = [tensor.numpy() for tensor in tensors]
    example, expected = graph.peer(*tensors), graph.peer(*(tensor.double() for tensor in tensors))
    contenders: dict[str, Callable[[], object]] = {
        "eager": lambda: graph.peer(*tensors),
        "compiled": lambda: compiled(*tensors),
    }
    for target in targets:
        kernel = cubebuild.load(spec_of(name, folder), target)
        found, typical = torch.as_tensor(kernel(*arrays)).double(), float(expected.double().square().mean().sqrt())
        assert torch.allclose(found, expected.double(), rtol=1e-5, atol=1e-5 * typical), f"{name} is wrong on {target}"
        contenders[target] = lambda kernel=kernel: kernel(*arrays, torch.empty_like(example).numpy())
    loops = {f"loop {k}": each for k, each in enumerate(memory_loops(folder, tensors, example))}
    seconds = race(contenders | loops, rounds, apart={*contenders, *loops} - {"opencl"})
    floor = min(*(seconds.pop(each) for each in loops), seconds["eager"], seconds["compiled"])
    ratios = {target: min(seconds["eager"], seconds["compiled"]) / seconds[target] for target in targets}
    share, moved = floor / seconds["cpu"], sum(each.nbytes for each in (*tensors, example))
    detail = f"{share:4.0%} of {moved / floor / 1e9:.0f} GB/s; " + besides_cpu(ratios)
    detail += ", ".join(f"{each} {time * 1e3:.2f} ms" for each, time in seconds.items())
    report(f"{name}: speed over PyTorch's best", ratios["cpu"], at_least=1, detail=detail)
    return ratios | {"share": share}


def besides_cpu(ratios: dict[str, float]) -> str:
    return "".join(f"{target} {ratio:.2f}; " for target, ratio in ratios.items() if target != "cpu")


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
    """Each run is a process of its own, since both sides choose their instructions as they load."""
    for compiler in compilers:
        for command in (f"{compiler} -march=haswell", compiler):
            subprocess.run(
                [sys.executable, __file__, "--cpu", *arguments], env=os.environ | {"CC": command}, check=True
            )


def run(graphs: Sequence[str], size: str, targets: Sequence[str], folder: Path, rounds: int) -> None:
    capability, sizes = torch.backends.cpu.get_cpu_capability(), dict(zip("mn", map(int, size.split("x")), strict=True))
    print(f"{size}, CC={os.environ.get('CC', 'cc')}, PyTorch with {capability}, {THREADS} threads")
    ratios = [compare(name, sizes, folder, targets, rounds) for name in graphs]
    means = {target: statistics.geometric_mean(each[target] for each in ratios) for target in targets}
    at_the_limit = sum(each["share"] >= 0.9 for each in ratios)
    detail = f"{besides_cpu(means)}{at_the_limit} of {len(ratios)} reach 90% of the bandwidth"
    report("the geometric mean", means["cpu"], at_least=2, detail=detail)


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
            for shape in shapes:
                targets = ["cpu"] if options.cpu else ["cpu", "opencl"]
                run(options.graphs or [*GRAPHS], shape, targets, Path(scratch), options.rounds)
            if not (options.graphs or options.cpu):
                cold_start(Path(scratch))
