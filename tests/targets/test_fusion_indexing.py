"""Slices that broadcast and gathers that stray, in kernels derived from `compute`."""

import ml_dtypes
import numpy as np
import pytest
from commands import write_spec
from deriving import derived
from tiers import sampled
from toolchains import ROOT, needs

from cubebuild import CubebuildError, load

DEVICES = [pytest.param(name, marks=needs(name)) for name in ("cpu", "wgsl")]
MATRIX = {"x": "in f32[m, n]", "y": "out f32[m, n]"}


def counting(*shape):
    return np.arange(1, 1 + np.prod(shape), dtype=np.float32).reshape(shape) ** 2


@pytest.mark.parametrize("keys", [{}, {"require": "n >= 1 and m > 0"}])
@pytest.mark.parametrize(
    "part",
    ["x[:, :1]", "x[-1:]", "x[:, k:k + 1]", "x[:, n - 1:]", "x[:, -2:-1]", "x[:, 1:0:-1]", "x[:1, :1] * x[-1:, -1:]"],
)
def test_a_slice_of_one_broadcasts(tmp_path, part, keys):
    kernel = derived(tmp_path, {"k": "i32", **MATRIX}, f"y = {part} - x", **keys)
    x = counting(3, 9)
    for k in (0, 8, -3):
        np.testing.assert_array_equal(kernel(k, x), eval(part, {"x": x, "k": k, "n": 9}) - x)


def test_a_slice_of_one_fills_an_output(tmp_path):
    x = counting(2, 5)
    np.testing.assert_array_equal(derived(tmp_path, MATRIX, "y = x[:, :1]")(x), [[1] * 5, [36] * 5])


def test_an_empty_slice_is_never_read(tmp_path):
    arguments = {"k": "i32", "x": "in f32[m, n]", "y": "out f32[m]"}
    kernel = derived(tmp_path, arguments, "y = sum(x - x[:, k:k + 1], axis=1)")
    np.testing.assert_array_equal(kernel(0, counting(2, 0)), [0, 0])
    for k in (-1, 5, 2**20):
        with pytest.raises(CubebuildError, match="the requirement"):
            kernel(k, counting(2, 5))


STRAYS = {
    "i8": [2, -3, 127, -128],
    "u8": [2, 255],
    "u16": [65535],
    "i32": [2, -3, 2**31 - 1, -(2**31)],
    "u32": [2, 2**31, 2**32 - 1],
    "i64": [2, -3, 2**32 + 1, -(2**32), -(2**63)],
    "u64": [2**32, 2**63, 2**64 - 1],
}


def integers(element, values):
    return np.array(values, f"{element[0]}{int(element[1:]) // 8}")


@pytest.mark.parametrize("element", STRAYS)
def test_the_simulator_reports_a_stray_index_at_its_line(tmp_path, element):
    spec = f"kernel: pick\nargs: {{x: 'in f32[m, n]', at: 'in {element}[m]', y: 'out f32[m]'}}\n"
    path = write_spec(tmp_path, spec + "compute: |\n  picked = x[arange(m), at[::-1]]\n  y = picked * 2\n")
    kernel, x = load(path, "sim"), counting(2, 2)
    np.testing.assert_array_equal(kernel(x, integers(element, [0, 1])), [8, 18])
    for stray in STRAYS[element]:
        with pytest.raises(CubebuildError, match=f"spec.yaml:4:.*the index {stray} is out of bounds for an axis of 2"):
            kernel(x, integers(element, [0, stray]))


@sampled("target")
@pytest.mark.parametrize("target", DEVICES)
@pytest.mark.parametrize("element", ["i8", "u32", "i64", "u64"])
def test_a_stray_index_gives_nothing_on_a_device(tmp_path, target, element):
    arguments = {"x": "in f32[m, n]", "at": f"in {element}[p]", "y": "out f32[m, p]", "whole": "out i32[m, p]"}
    compute = "y = x[:, at[arange(p) // 1]]\nwhole = i32(x + 1)[:, at[arange(p) // 1]]"
    valid = [1, -2 if element[0] == "i" else 0]
    at = integers(element, (valid + STRAYS[element]) * 7)
    y, whole = derived(tmp_path, arguments, compute, target)(counting(2, 2), at)
    strays = len(STRAYS[element])
    np.testing.assert_array_equal(y, [([4, 1] + [np.nan] * strays) * 7, ([16, 9] + [np.nan] * strays) * 7])
    np.testing.assert_array_equal(whole, [([5, 2] + [0] * strays) * 7, ([17, 10] + [0] * strays) * 7])


PICK = {"x": "in f32[m, n]", "at": "in i64[m]", "y": "out f32[m]"}


@pytest.mark.parametrize("target", DEVICES)
def test_a_call_refuses_a_stray_index_in_a_host_array(tmp_path, target):
    kernel, x = derived(tmp_path, PICK, "y = x[arange(m), at]", target), counting(2, 2)
    np.testing.assert_array_equal(kernel(x, np.int64([-1, -2])), [4, 9])
    for stray in STRAYS["i64"]:
        with pytest.raises(CubebuildError, match=rf"`at\[1\]` is {stray}, out of bounds for an axis of 2 \(.*:1:"):
            kernel(x, np.int64([0, stray]))


@needs("cpu")
@pytest.mark.parametrize(
    ("compute", "wanted"),
    [
        ("y = where(at < n, x[arange(m), at], 0)", [4, 0]),
        ("y = x[arange(m), at % n]", [4, 16]),
        ("y = x[0, at[:1]]", [4, 4]),
        ("y = x[0, i32(at)] * 0 + x[0, 0]", [1, 1]),
    ],
)
def test_a_call_takes_an_index_that_compute_itself_tames(tmp_path, compute, wanted):
    got = derived(tmp_path, PICK, compute, "cpu")(counting(2, 2), np.int64([1, 2**32 + 1]))
    np.testing.assert_array_equal(got, wanted)


@needs("cpu")
@pytest.mark.parametrize(
    ("compute", "wanted"),
    [
        ("y = x[0][i[i]]", [9, np.nan, 1]),  # a stray integer is 0
        ("y = x.T[::-1][i, 0]", [4, 1, np.nan]),
        ("y = cumsum(x[1])[i]", [41, 77, np.nan]),
        ("y = (x[0] * 0 + arange(n))[i]", [1, 2, np.nan]),
        ("y = sum(x[i], axis=1)", [77, 194, np.nan]),
        ("y = sum(x[i] @ x, axis=1)", [9133, 21328, np.nan]),
        ("y = (x > 0)[i, i]", [1, 1, 0]),
        ("y = x[0, arange(m) * 2 - 1]", [9, 4, np.nan]),
    ],
)
def test_a_gather_from_any_value_is_checked(tmp_path, compute, wanted):
    kernel = derived(tmp_path, PICK, f"i = at + 1\n{compute}", "cpu")
    np.testing.assert_array_equal(kernel(counting(3, 3), np.int64([0, 1, 2])), wanted)


@needs("cpu")
def test_a_stray_element_of_a_type_without_nan_is_nan_in_f32(tmp_path):
    kernel = derived(tmp_path, PICK | {"x": "in e2m1[n]"}, "y = x[at + 1]", "cpu")
    np.testing.assert_array_equal(kernel(np.array([1, 2], ml_dtypes.float4_e2m1fn), np.int64([0, 1])), [2, np.nan])


def test_an_empty_axis_has_no_element_to_gather(tmp_path):
    kernel = derived(tmp_path, PICK, "y = x[arange(m), at + 1]")
    assert kernel(counting(0, 0), np.int64([])).size == 0
    with pytest.raises(CubebuildError, match="`n >= 1 or m == 0`"):
        kernel(counting(1, 0), np.int64([-1]))


@pytest.mark.parametrize("target", DEVICES)
def test_cross_entropy_ignores_one_label_and_no_other(target):
    kernel = load("cross_entropy", target, variants={"T": "f32"})
    loss = kernel(np.zeros((6, 200), np.float32), np.int32([-100, 199, 200, -1, -200, -(2**31)]))
    np.testing.assert_allclose(loss, [0, np.log(200), *[np.nan] * 4], rtol=1e-6)


def test_a_plan_that_was_saved_with_an_unchecked_gather_is_checked():
    kernel, x = load(ROOT / "tests/stored/plan_format_1_gather.json", "sim"), counting(2, 2)
    np.testing.assert_array_equal(kernel(x, np.int64([1, -2])), [4, 9])
    with pytest.raises(CubebuildError, match="out of bounds for an axis of 2"):
        kernel(x, np.int64([2, 0]))
