"""Slices that broadcast and gathers that stray, in kernels derived from `compute`."""

import ml_dtypes
import numpy as np
import pytest
from commands import write_spec
from deriving import derived, spec_of
from tiers import sampled
from toolchains import ROOT, needs

from cubebuild import CubebuildError, load
from cubebuild.fusion.plan.planner import plan
from cubebuild.spec.reading.loader import load_file
from cubebuild.spec.variants import expand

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
def test_a_computed_stray_index_is_an_error_on_a_device(tmp_path, target, element):
    arguments = {"x": "in i32[m, n]", "at": f"in {element}[p]", "y": "out i32[m, p]"}
    kernel, x = derived(tmp_path, arguments, "y = x[:, at[arange(p) // 1]]", target), np.int32([[1, 4], [9, 16]])
    valid = [1, -2 if element[0] == "i" else 0] * 20
    for number, stray in enumerate(STRAYS[element]):
        at = integers(element, valid)
        at[-1 - 13 * number % 40] = stray
        with pytest.raises(CubebuildError, match=r"an index is out of bounds \(.*spec.yaml:1:"):
            kernel(x, at)
        np.testing.assert_array_equal(kernel(x, integers(element, valid)), x[:, valid])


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
    "compute",
    [
        "x[0][i[i]]",
        "x.T[::-1][i, 0]",
        "cumsum(x[1])[i]",
        "(x[0] * 0 + arange(n))[i]",
        "sum(x[i], axis=1)",
        "sum(x[i] @ x, axis=1)",
        "(x > 0)[i, i]",
        "concatenate([x[0, :1], x[0, i[1:]]])",
        "where(i > 0, 2 * x[0, i], 0)",
        "where(i < 0, 0, x[0, i])",
        "where(i < n, x[0, i], 0) + x[0, i]",
        "where(x[0, i] > 0, 1, 0)",
    ],
)
def test_a_gather_from_any_value_is_checked(tmp_path, compute):
    kernel, x = derived(tmp_path, PICK, f"i = at + 1\ny = {compute}", "cpu"), counting(3, 3)
    with pytest.raises(CubebuildError, match="an index is out of bounds"):
        kernel(x, np.int64([0, 1, 2]))
    wanted = eval(compute, vars(np) | {"x": x, "i": np.int64([1, 2, 0]), "n": 3})
    np.testing.assert_array_equal(kernel(x, np.int64([0, 1, -1])), wanted)


@pytest.mark.parametrize(
    ("target", "strategy"),
    [pytest.param(*each, marks=needs(each[0])) for each in [("cpu", None), ("cpu", "unfused_cpu"), ("wgsl", None)]],
)
def test_a_guard_excuses_only_the_indices_that_it_masks(tmp_path, target, strategy):
    arguments = {"x": "in f32[m, n]", "at": "in i32[p]", "y": "out f32[p, n]"}
    compute = "y = where(at[:, None] == -100, 7, -x[at, 0][:, None] * x[at])"
    kernel, x = derived(tmp_path, arguments, compute, target, strategy), counting(2, 20)
    np.testing.assert_array_equal(kernel(x, np.int32([1, -100])), [-x[1, 0] * x[1], [7] * 20])
    with pytest.raises(CubebuildError, match="an index is out of bounds"):
        kernel(x, np.int32([2, -100]))


@needs("cpu")
def test_the_error_names_the_line_of_the_gather_that_strayed(tmp_path):
    spec = "kernel: pick\nargs: {x: 'in i32[n]', at: 'in i32[m]', y: 'out i32[m]'}\n"
    kernel = load(write_spec(tmp_path, spec + "compute: |\n  a = x[at + 1]\n  y = a + x[at - 1]\n"), "cpu")
    for at, line in ((2, 4), (-3, 5)):
        with pytest.raises(CubebuildError, match=f"spec.yaml:{line}:"):
            kernel(np.int32([1, 2, 3]), np.int32([0, at]))


@needs("cpu")
def test_the_mean_of_an_empty_row_gathers_nothing(tmp_path):
    arguments = {"x": "in f32[k]", "at": "in i32[m, n]", "y": "out f32[m]"}
    kernel = derived(tmp_path, arguments, "y = var(x[at - 5], axis=1)", "cpu")
    assert np.isnan(kernel(counting(2), np.zeros((3, 0), np.int32))).all()


@needs("cpu")
def test_a_gather_from_a_type_without_nan(tmp_path):
    kernel = derived(tmp_path, PICK | {"x": "in e2m1[n]"}, "y = x[at + 1]", "cpu")
    np.testing.assert_array_equal(kernel(np.array([1, 2], ml_dtypes.float4_e2m1fn), np.int64([0, -1])), [2, 1])


@needs("wgsl")
def test_the_error_word_counts_among_the_bindings(tmp_path):
    arguments = dict.fromkeys(("at", *"abcdef"), "in i32[n]") | {"y": "out i32[n]"}
    compute = "y = a[at + 1] + b + c + d + e + f"
    launches = plan(spec := load_file(spec_of(tmp_path, arguments, compute)), expand(spec)[0]).fused.launches
    assert len(launches) == 2
    assert derived(tmp_path, arguments, compute, "wgsl")(*[np.int32([0, -1])] * 7).tolist() == [-1, -5]


def test_an_empty_axis_has_no_element_to_gather(tmp_path):
    kernel = derived(tmp_path, PICK, "y = x[arange(m), at + 1]")
    assert kernel(counting(0, 0), np.int64([])).size == 0
    with pytest.raises(CubebuildError, match="`n >= 1 or m == 0`"):
        kernel(counting(1, 0), np.int64([-1]))


@pytest.mark.parametrize("target", DEVICES)
def test_cross_entropy_ignores_one_label_and_no_other(target):
    kernel = load("cross_entropy", target, variants={"T": "f32"})
    logits = np.zeros((2, 200), np.float32)
    np.testing.assert_allclose(kernel(logits, np.int32([-100, 199])), [0, np.log(200)], rtol=1e-6)
    for label in (200, -1, -200, -(2**31)):
        with pytest.raises(CubebuildError, match="an index is out of bounds"):
            kernel(logits, np.int32([-100, label]))


def test_a_plan_that_was_saved_with_an_unchecked_gather_is_checked():
    kernel, x = load(ROOT / "tests/stored/plan_format_1_gather.json", "sim"), counting(2, 2)
    np.testing.assert_array_equal(kernel(x, np.int64([1, -2])), [4, 9])
    with pytest.raises(CubebuildError, match="out of bounds for an axis of 2"):
        kernel(x, np.int64([2, 0]))
