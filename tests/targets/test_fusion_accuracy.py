"""Means, sums and running sums in kernels derived from `compute`, on rows that are long or nearly constant."""

import numpy as np
import pytest
from deriving import derived, strategies_of
from tiers import sampled, slow
from toolchains import needs

from cubebuild import load

MATRIX = {"x": "in f32[m, n]", "y": "out f32[m, n]"}
LEVELS = np.float32([[12.3], [-99.9], [417.31], [8191.3], [3e38], [0]])


def on(*targets):
    return [pytest.param(name, marks=needs(name)) for name in targets]


def centred(x, axis):
    return x.astype(np.float64) - x.mean(axis, np.float64, keepdims=True)


@sampled()
@pytest.mark.parametrize("target", on("cpu", "wgsl"))
def test_layer_norm_of_a_constant_row_is_zero(target):
    kernel = load("layer_norm", target, variants={"T": "f32"})
    for length in (7, 384, 40_001):
        ones = np.ones(length, np.float32)
        assert not kernel(1e-12, LEVELS * ones, ones, 0 * ones).any()


@slow
@pytest.mark.parametrize("axis", [0, 1])
def test_every_strategy_keeps_a_small_spread_about_a_large_offset(tmp_path, axis):
    compute = f"y = x - mean(x, axis={axis}, keepdims=True)\nvariance = mean(y**2, axis={axis})"
    arguments = MATRIX | {"variance": f"out f32[{'nm'[axis]}]"}
    x = np.random.default_rng(0).normal(1e4, 1e-2, (19, 21)).astype(np.float32)
    for strategy in strategies_of(tmp_path, arguments, compute):
        kernel = derived(tmp_path, arguments, compute, strategy=strategy)
        y, variance = kernel(x)
        np.testing.assert_allclose(y, centred(x, axis), atol=1e-8, err_msg=strategy)
        np.testing.assert_allclose(variance, x.var(axis, np.float64), rtol=1e-6, err_msg=strategy)
        assert np.isnan(kernel(np.zeros((3 * axis, 3 - 3 * axis), np.float32))[1]).tolist() == [True] * 3


@pytest.mark.parametrize(
    "compute",
    [
        "y = mean(x, axis=1)[:, None] - x",
        "y = x - sum(x, axis=1, keepdims=True) / n",
        "y = x + -mean(x, axis=1, keepdims=True)",
        "y = x / mean(x, axis=1, keepdims=True) - 1",
        "y = x != mean(x, axis=1, keepdims=True)",
        "y = x[:1] - mean(x[:1])",
        "y = x * 0.3 - mean(x * 0.3, axis=1, keepdims=True)",
    ],
)
def test_the_mean_of_a_constant_row_is_that_constant(tmp_path, compute):
    assert not derived(tmp_path, MATRIX, compute)(LEVELS[:4] * np.ones(47, np.float32)).any()


def test_an_outlier_in_first_place_does_the_mean_no_harm(tmp_path):
    x = np.random.default_rng(0).uniform(0, 1, (4, 1000)).astype(np.float32)
    x[:, :2] = [[1e8, 0], [-1e6, 1], [np.inf, 0], [np.nan, 0]]
    with np.errstate(invalid="ignore"):
        wanted = centred(x, 1)
    kernel = derived(tmp_path, MATRIX, "y = x - mean(x, axis=1, keepdims=True)")
    np.testing.assert_allclose(kernel(x), wanted, rtol=5e-7)


@sampled("target")
@pytest.mark.parametrize("target", on("cpu", "wgsl", "vulkan"))
@pytest.mark.parametrize(("axis", "shape"), [(0, (30_000, 3)), (1, (1, 4_000_000))])
def test_a_running_sum_does_not_drift(tmp_path, target, axis, shape):
    x = np.full(shape, 0.1, np.float32)
    got = derived(tmp_path, MATRIX, f"y = cumsum(x, axis={axis})", target)(x)
    assert np.abs(got / x.cumsum(axis, np.float64) - 1).max() < 1e-6


@pytest.mark.parametrize("target", on("cpu", "wgsl"))
def test_a_sum_that_is_not_finite_stays_so(tmp_path, target):
    largest = np.finfo(np.float32).max
    x = np.ones((5, 70), np.float32)
    x[:, [3, 40]] = [[np.inf, 1], [-np.inf, np.inf], [np.nan, 1], [largest, largest], [-largest, 1]]
    with np.errstate(invalid="ignore", over="ignore"):
        wanted = x.cumsum(1)
    np.testing.assert_allclose(derived(tmp_path, MATRIX, "y = cumsum(x, axis=1)", target)(x), wanted, rtol=1e-6)


@needs("wgsl")
def test_a_product_with_a_vector_does_not_drift(tmp_path):
    arguments = {"v": "in f32[m]", "x": "in f32[m, n]", "y": "out f32[n]"}
    kernel = derived(tmp_path, arguments, "y = v @ x", "wgsl", strategy="cube")
    got = kernel(np.full(30_000, 0.1, np.float32), np.ones((30_000, 2), np.float32))
    np.testing.assert_allclose(got, 30_000 * float(np.float32(0.1)), rtol=1e-6)
