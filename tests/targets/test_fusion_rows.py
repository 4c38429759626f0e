"""Derived kernels that make several passes over a row: how often they read it, and that long rows stay accurate."""

import json

import numpy as np
import pytest
from commands import cubebuild
from deriving import derived, spec_of
from tiers import sampled
from toolchains import needs

MATRICES = {"x": "in f32[m, n]", "y": "out f32[m, n]"}
SOFTMAX = "e = exp(x - max(x, axis=1, keepdims=True))\ny = e / sum(e, axis=1, keepdims=True)"
NORM = "d = x - mean(x, axis=1, keepdims=True)\ny = d * rsqrt(mean(d**2, axis=1, keepdims=True) + 1e-12)"
LONG = 3 * 8192 + 1003  # some units have three chunks, others four, and three elements are left over


def rows_of(length):
    normal, ramp = np.random.default_rng(0).normal(size=length), np.linspace(0, 1, length)
    rows = [normal, 60 * ramp, -60 * ramp, ramp / 100, 8191.3 + 0 * ramp, 1e5 + normal, 1e20 + 0 * ramp]
    for where, value in [(0, 1e6), (np.s_[: length // 2], -np.inf), (np.s_[:], -np.inf), (5, np.nan), (5, np.inf)]:
        rows.append(normal.copy())
        rows[-1][where] = value
    return np.array(rows, np.float32)


def exactly(compute, x):
    x = x.astype(np.float64)
    with np.errstate(invalid="ignore"):
        if compute == SOFTMAX:
            e = np.exp(x - x.max(1, keepdims=True))
            return e / e.sum(1, keepdims=True)
        d = x - x.mean(1, keepdims=True)
        return d / np.sqrt((d**2).mean(1, keepdims=True) + 1e-12)


@pytest.mark.parametrize("compute", [SOFTMAX, NORM], ids=["softmax", "norm"])
@pytest.mark.parametrize(
    ("target", "strategy", "length"),
    [
        ("sim", "cube", LONG),
        ("sim", "plane", 2500),
        ("sim", "unit", 75),
        pytest.param("wgsl", "cube", LONG, marks=needs("wgsl")),
    ],
)
def test_rows_of_several_chunks(tmp_path, compute, target, strategy, length):
    x = rows_of(length)
    got, wanted = derived(tmp_path, MATRICES, compute, target, strategy)(x), exactly(compute, x)
    rtol, atol = (3e-6, 1e-30) if compute == SOFTMAX else (5e-7, 5e-7)
    np.testing.assert_allclose(got, wanted, rtol=rtol, atol=atol)


@sampled()
@pytest.mark.parametrize("compute", [SOFTMAX, NORM], ids=["softmax", "norm"])
@pytest.mark.parametrize(
    ("target", "heights"), [("sim", (7, 8, 43)), pytest.param("cpu", (7, 16, 43, LONG, 400_003), marks=needs("cpu"))]
)
def test_columns_of_several_chunks(tmp_path, compute, target, heights):
    """Each is both in a line and among the columns that are left over."""
    kernel = derived(tmp_path, MATRICES, compute.replace("axis=1", "axis=0"), target, "core")
    for height in heights:
        rows = rows_of(height)
        x = np.vstack([rows, rows[:4], rows])
        rtol, atol = (3e-6, 1e-30) if compute == SOFTMAX else (5e-7, 5e-7)
        np.testing.assert_allclose(kernel(x.T.copy()).T, exactly(compute, x), rtol=rtol, atol=atol)


@pytest.mark.parametrize("columns", [37, 8192 + 41])
def test_a_pass_that_cannot_be_online_reads_a_long_row_again(tmp_path, columns):
    compute = "z = x + w\nd = abs(z - max(z, axis=1, keepdims=True))\nx = d * w / sum(d, axis=1, keepdims=True)"
    x, w = (np.random.default_rng(0).normal(size=shape).astype(np.float32) for shape in ((2, columns), columns))
    d = abs(x + w - (x + w).max(1, keepdims=True))
    derived(tmp_path, {"x": "inout f32[m, n]", "w": "in f32[n]"}, compute, strategy="cube")(x, w)
    np.testing.assert_allclose(x, d * w / d.sum(1, keepdims=True), rtol=1e-5)


def profiled(folder, compute, arguments, columns):
    sizes, report = ["--size", "m=256", "--size", f"n={columns}"], folder / "profile.json"
    cubebuild("profile", spec_of(folder, arguments, compute), "--arch", "sm_90", *sizes, "--json", report)
    [result] = json.loads(report.read_text())["results"]
    return result


@sampled()
@pytest.mark.parametrize(
    ("compute", "columns", "reads", "barriers"),
    [(SOFTMAX, 1024, 1, 0), (SOFTMAX, 4096, 1, 4), (SOFTMAX, 30001, 2, 4), (NORM, 8192, 1, 6), (NORM, 32768, 2, 6)],
)
@needs("cuda")
def test_a_row_is_read_once_where_it_fits_and_otherwise_twice(tmp_path, compute, columns, reads, barriers):
    [launch] = profiled(tmp_path, compute, MATRICES, columns)["launches"]
    x = launch["tensors"]["x"]
    assert x["bytes_read"] / x["bytes"] == pytest.approx(reads, rel=0.07)
    assert (launch["barriers"], launch["local_bytes"]) == (barriers, 0)


@pytest.mark.parametrize("strategy", ["cube", "plane"])
def test_the_first_position_wins_though_the_elements_before_an_aligned_line_are_read_last(tmp_path, strategy):
    x = np.zeros((12, 23), np.float32)
    x[4:8, 1:], x[8:, [0, 2, 6, 22]] = 1, np.nan
    kernel = derived(tmp_path, {"x": "in f32[m, n]", "y": "out i32[m]"}, "y = argmax(x, axis=1)", strategy=strategy)
    np.testing.assert_array_equal(kernel(x), x.argmax(1))
