"""The shipped f32 matmul, untuned: `cpu` against NumPy's OpenBLAS, and `opencl` against CLBlast on the same device.

CLBlast is Debian's libclblast1. Name a target to run only its half. With `CC="gcc -march=haswell"`, OpenBLAS and
PyTorch are held to AVX2 too.
"""

import ctypes
import os
import sys
from collections.abc import Callable, Mapping

from harness import THREADS, keep_freed_memory, race, report

# isort: split
import numpy as np
import pyopencl as cl
import torch

import cubebuild
from cubebuild.runtime.devices.opencl import discover
from cubebuild.runtime.memory import aligned_bytes

ROW_MAJOR, NOT_TRANSPOSED = 101, 111


def operands(m: int, k: int, n: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    random = np.random.default_rng(0)
    a, b = (random.uniform(-1, 1, shape).astype(np.float32) for shape in ((m, k), (k, n)))
    return a, b, np.empty((m, n), np.float32)


def compare(
    target: str,
    contenders: Mapping[str, Callable[[], object]],
    tensors: tuple[np.ndarray, ...],
    aim: float,
    rounds: int,
) -> None:
    a, b, c = tensors
    wanted = a.astype(np.float64) @ b
    for run in contenders.values():
        c.fill(np.nan)
        run()
        np.testing.assert_allclose(c, wanted, rtol=1e-5, atol=1e-5 * wanted.std())
    seconds = race(contenders, rounds, apart=contenders if target == "cpu" else ())
    ours, peer = seconds
    detail = ", ".join(f"{name} {2 * a.size * c.shape[1] / time / 1e9:.0f} GFLOP/s" for name, time in seconds.items())
    what = f"{target}, {len(a)} x {len(b)} x {c.shape[1]}, speed / {peer}"
    report(what, seconds[peer] / seconds[ours], at_least=aim, detail=detail)


def against_openblas(m: int, k: int, n: int, aim: float) -> None:
    a, b, c = tensors = operands(m, k, n)
    matmul = cubebuild.load("matmul", "cpu")
    contenders = {"cubebuild": lambda: matmul(a, b, c), "OpenBLAS": lambda: np.matmul(a, b, out=c)}
    compare("cpu", contenders, tensors, aim, rounds=7)


def layer_against_pytorch(m: int, k: int, n: int) -> None:
    """The shipped `linear`, which fuses a bias and SiLU. Each side allocates its result."""
    x, weight, bias = tensors = torch.randn(m, k), torch.randn(n, k), torch.randn(n)
    arrays = [tensor.numpy() for tensor in tensors]
    linear = cubebuild.load("linear", "cpu", variants={"T": "f32", "activation": "silu"})
    contenders = {
        "cubebuild": lambda: linear(*arrays),
        "PyTorch": lambda: torch.nn.functional.silu(torch.nn.functional.linear(x, weight, bias)),
    }
    ours, wanted = (np.asarray(run()) for run in contenders.values())
    np.testing.assert_allclose(ours, wanted, rtol=1e-5, atol=2e-5 * wanted.std())
    seconds = race(contenders, rounds=5, apart=contenders)
    detail = ", ".join(f"{name} {2 * m * k * n / time / 1e9:.0f} GFLOP/s" for name, time in seconds.items())
    what = f"cpu, linear and SiLU, {m} x {k} x {n}, speed / PyTorch"
    report(what, seconds["PyTorch"] / seconds["cubebuild"], at_least=1, detail=detail)


def page_aligned(array: np.ndarray) -> np.ndarray:
    """CLBlast reads whole vectors, which must be aligned to their size. NumPy aligns to 16 bytes only."""
    copy = aligned_bytes(array.nbytes).view(array.dtype).reshape(array.shape)
    copy[...] = array
    return copy


def against_clblast(m: int, k: int, n: int, aim: float) -> None:
    a, b, c = tensors = tuple(map(page_aligned, operands(m, k, n)))
    device, sgemm = discover()[0], ctypes.CDLL("libclblast.so.1").CLBlastSgemm
    matmul = cubebuild.load("matmul", "opencl", device=device.info.id)
    flags = cl.mem_flags.READ_WRITE | cl.mem_flags.USE_HOST_PTR
    buffers = [cl.Buffer(device.queue.context, flags, hostbuf=tensor) for tensor in tensors]
    size, queue = ctypes.c_size_t, ctypes.c_void_p(device.queue.int_ptr)
    left, right, result = (
        (ctypes.c_void_p(buffer.int_ptr), size(0), size(tensor.shape[1]))
        for buffer, tensor in zip(buffers, tensors, strict=True)
    )

    def clblast() -> None:
        form = ROW_MAJOR, NOT_TRANSPOSED, NOT_TRANSPOSED, size(m), size(n), size(k)
        if status := sgemm(
            *form, ctypes.c_float(1), *left, *right, ctypes.c_float(0), *result, ctypes.byref(queue), None
        ):
            raise SystemExit(f"CLBlast failed with status {status}")
        device.queue.finish()

    compare("opencl", {"cubebuild": lambda: matmul(a, b, c), "CLBlast": clblast}, tensors, aim, rounds=5)


if __name__ == "__main__":
    os.environ["CUBEBUILD_THREADS"] = str(THREADS)
    targets = sys.argv[1:] or ["cpu", "opencl"]
    if "cpu" in targets:
        torch.set_num_threads(THREADS)
        keep_freed_memory()
        for sizes in ((512,) * 3, (1024,) * 3, (2048,) * 3, (1000, 777, 1023), (1537,) * 3):
            against_openblas(*sizes, 0.95)
        layer_against_pytorch(1024, 1024, 1024)
        layer_against_pytorch(128, 576, 1536)
    if "opencl" in targets:
        against_clblast(1024, 1024, 1024, 4)
