"""The sums of the written kernels do not drift with their length. Equal terms are the worst case: they round alike."""

from functools import cache

import numpy as np
import pytest
from tiers import sampled
from toolchains import needs

from cubebuild import load

CPU, WGSL = (pytest.param(name, marks=needs(name)) for name in ("cpu", "wgsl"))
TENTH = float(np.float32(0.1))


def tenths(*shape):
    return np.full(shape, 0.1, np.float32)


@cache
def in_f32(name, strategy):
    return load(name, "cpu", variants={"T": "f32", "strategy": strategy})


def assert_close(got, wanted):
    np.testing.assert_allclose(got, np.broadcast_to(wanted, got.shape), rtol=5e-6)


@sampled()
@needs("cpu")
@pytest.mark.parametrize(("strategy", "n"), [("serial", 16383), ("chunks", 1 << 24), ("tiles", 1 << 22)])
def test_prefix_sum(strategy, n):
    scan = in_f32("prefix_sum", strategy)
    assert_close(scan(tenths(n)), TENTH * np.arange(1, n + 1))


@needs("cpu")
def test_a_running_sum_stays_infinite():
    x = tenths(999)
    x[5] = np.inf
    assert np.isposinf(in_f32("prefix_sum", "serial")(x)[5:]).all()


@sampled()
@needs("cpu")
@pytest.mark.parametrize(
    ("strategy", "m", "k", "n"),
    [
        ("thin_cpu", 1, 2_000_003, 1),
        ("thin_cpu", 3, 2_000_003, 1),
        ("packed", 3, 500_003, 3),
        ("thin_gpu", 1, 200_003, 1),
        ("thin_gpu", 3, 200_003, 1),
        ("tiled", 5, 20_003, 5),
    ],
)
def test_matmul(strategy, m, k, n):
    matmul = in_f32("matmul", strategy)
    assert_close(matmul(tenths(m, k), np.ones((k, n), np.float32)), TENTH * k)


@needs("cpu")
@pytest.mark.parametrize("k", [8192, 8193, 16384, 16641])
def test_a_packed_product_counts_each_stretch_once(k):
    random = np.random.default_rng(0)
    a, b = (random.integers(-9, 10, shape).astype(np.float32) for shape in ((13, k), (k, 35)))
    np.testing.assert_array_equal(in_f32("matmul", "packed")(a, b), a @ b)


@needs("cpu")
def test_matmul_tiled():
    matmul = load("matmul_tiled", "cpu", variants={"T": "f32"})
    assert_close(matmul(tenths(1, 20_003), np.ones((20_003, 1), np.float32)), TENTH * 20_003)


@pytest.mark.parametrize("target", [CPU, WGSL])
def test_row_sum(target):
    row_sum = load("row_sum", target, variants={"T": "f32", "L": 1})
    assert_close(row_sum(tenths(1, 2_000_003)), TENTH * 2_000_003)


@needs("cpu")
@pytest.mark.parametrize("strategy", ["rows", "cubes"])
def test_quantised_products(strategy):
    count = 100_003
    blocks = np.tile(np.uint8([0x00, 0x3C, *[1] * 32]), (1, count))  # the scale and every weight are 1
    matvec = load("matvec_q8_0", "cpu", variants={"strategy": strategy})
    assert_close(matvec(blocks, tenths(32 * count)), TENTH * 32 * count)


@needs("cpu")
def test_a_pool_over_a_whole_image():
    pool = load("average_pool2d", "cpu", variants={"T": "f32"})
    assert_close(pool(tenths(1, 1, 500, 500), window=500, stride=1, padding=0), TENTH)
