"""Derived kernels on a CPU take lines at any length: across pieces, at a row's ends, and past the caches."""

import textwrap

import numpy as np
import pytest
from commands import cubebuild
from deriving import derived, spec_of
from toolchains import needs

from cubebuild.fusion.emit import core_rows, spans

WIDTHS = [3, 15, 16, 17, 33, 70]
TARGETS = ["sim", pytest.param("cpu", marks=needs("cpu"))]


def softmax(x):
    e = np.exp(x - x.max(1, keepdims=True))
    return e / e.sum(1, keepdims=True)


# The output, `compute`, and the same in NumPy.
PIECES = {
    "roll": ("f32[m, n]", "y = x - roll(x, k, 1)", lambda x, k: x - np.roll(x, k, 1)),
    "flipped roll": ("f32[m, n]", "y = flip(roll(x, k, 1), 1)", lambda x, k: np.roll(x, k, 1)[:, ::-1]),
    "constant": ("f32[m, n + 21]", "y = pad(x, ((0, 0), (1, 20)))", lambda x, k: np.pad(x, ((0, 0), (1, 20)))),
    **{
        mode: (
            "f32[m, n + 42]",
            f"y = pad(x, ((0, 0), (40, 2)), '{mode}')",
            lambda x, k, mode=mode: np.pad(x, ((0, 0), (40, 2)), mode),
        )
        for mode in ("edge", "reflect")
    },
    "concatenate": ("f32[m, 2 * n - 1]", "y = concatenate([-x[:, 1:], x], 1)", lambda x, k: np.hstack([-x[:, 1:], x])),
    "sum of pieces": (
        "f32[m]",
        "y = sum(concatenate([x[:, :2], 2 * x], 1), axis=1)",
        lambda x, k: x[:, :2].sum(1) + 2 * x.sum(1),
    ),
    "position": ("i64[m]", "y = argmax(roll(x, k, 1), axis=1)", lambda x, k: np.roll(x, k, 1).argmax(1)),
}


def whole_numbers(*shape):
    return np.random.default_rng(0).integers(-9, 10, shape).astype(np.float32)


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("name", PIECES)
def test_pieces_along_a_row_are_numpys(tmp_path, name, target):
    output, compute, wanted = PIECES[name]
    arguments = {"x": "in f32[m, n]", "k": "i32", "y": f"out {output}"}
    kernel = derived(tmp_path, arguments, compute, target, "core", require="n > 2")
    for width, shift in zip(WIDTHS, [1, -2, 0, 16, -50, 20], strict=True):
        x = whole_numbers(3, width)
        np.testing.assert_array_equal(kernel(x, shift), wanted(x, shift))


@pytest.mark.parametrize("name", PIECES)
def test_pieces_along_a_row_are_read_in_lines(tmp_path, name):
    output, compute, _ = PIECES[name]
    spec = spec_of(tmp_path, {"x": "in f32[m, n]", "k": "i32", "y": f"out {output}"}, compute, require="n > 2")
    body = cubebuild("plan", spec, "--body").out.partition("  core:")[2].partition("default_on: [gpu]")[0]
    assert "steps_keeping_sign" in body
    assert "gather(" not in body
    assert ", 16)" in body


@pytest.mark.parametrize("target", TARGETS)
def test_an_update_in_place_takes_each_element_once(tmp_path, target):
    kernel = derived(tmp_path, {"x": "inout f32[m, n]"}, "x = 2 * x + sum(x, axis=1, keepdims=True)", target, "core")
    for width in WIDTHS:
        x = whole_numbers(2, width)
        wanted = 2 * x + x.sum(1, keepdims=True)
        kernel(x)
        np.testing.assert_array_equal(x, wanted)


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize(
    ("compute", "wanted"),
    [
        ("y = x + other.T", lambda x, other: x + other.T),
        ("e = exp(x - max(x, axis=1, keepdims=True))\ny = e / sum(e, axis=1, keepdims=True)", lambda x, _: softmax(x)),
    ],
    ids=["transposed", "softmax"],
)
def test_streamed_rows_are_written_whole_and_no_further(tmp_path, monkeypatch, compute, wanted, target):
    monkeypatch.setattr(spans, "_STREAMED_BYTES", 1024)
    monkeypatch.setattr(core_rows, "_LONGEST_KEPT", 288)
    arguments = {"x": "in f32[m, n]", "other": "in f32[n, m]", "y": "out f32[m, n]"}
    kernel = derived(tmp_path, arguments, compute, target, "core")
    for height, width, lead in [(5, 256, 4), (18, 275, 4), (3, 531, 1)]:
        x, other, room = whole_numbers(height, width), whole_numbers(width, height), np.full(6000, 77, np.float32)
        y = room[lead : lead + x.size].reshape(x.shape)
        kernel(x, other, y)
        np.testing.assert_allclose(y, wanted(x.astype(np.float64), other), rtol=1e-5)
        assert np.sum(room == 77) == room.size - y.size


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize(
    ("compute", "wanted"),
    [
        ("y = log1p(exp(x))", lambda x: np.log1p(np.exp(x))),
        ("y = sin(x * 1000) * x", lambda x: np.sin(x * 1000) * x),
        ("y = x / sum(log1p(exp(x)), axis=1, keepdims=True)", lambda x: x / np.log1p(np.exp(x)).sum(1, keepdims=True)),
    ],
    ids=["softplus", "sine", "summed"],
)
def test_a_long_chain_is_right_in_every_batch_of_its_stages(tmp_path, compute, wanted, target):
    kernel = derived(tmp_path, {"x": "in f32[m, n]", "y": "out f32[m, n]"}, compute, target, "core")
    for width in (16, 255, 256, 257, 600):
        x = whole_numbers(1, width)
        np.testing.assert_allclose(kernel(x), wanted(x.astype(np.float64)), rtol=2e-6)


@pytest.mark.parametrize("target", TARGETS)
def test_a_last_pass_down_columns_has_what_it_needs_of_each(tmp_path, monkeypatch, target):
    """A flag, a position that indexes, a value that only a piece needs, and rows that are streamed."""
    monkeypatch.setattr(spans, "_STREAMED_BYTES", 1024)
    compute = """
        shifted = where(any(x > 8, axis=0), x, -x) + w[argmax(x, axis=0)] * (1 + max(x, axis=0))
        y = concatenate([shifted, x - min(x, axis=0)], 0)
    """
    arguments = {"x": "in f32[m, n]", "w": "in f32[m]", "y": "out f32[2 * m, n]"}
    kernel = derived(tmp_path, arguments, textwrap.dedent(compute), target, "core")
    for height, width in [(3, 5), (9, 50), (2, 563)]:
        x, w = whole_numbers(height, width), np.arange(height, dtype=np.float32)
        shifted = np.where((x > 8).any(0), x, -x) + w[x.argmax(0)] * (1 + x.max(0))
        np.testing.assert_array_equal(kernel(x, w), np.vstack([shifted, x - x.min(0)]))


@pytest.mark.parametrize("target", TARGETS)
def test_a_last_pass_down_columns_sees_the_old_value_of_what_is_updated(tmp_path, target):
    arguments = {"x": "inout f32[m, n]", "top": "inout f32[n]"}
    kernel = derived(tmp_path, arguments, "peak = max(x, axis=0)\nx = x * top + peak\ntop = peak", target, "core")
    x, top = whole_numbers(3, 37), np.arange(37, dtype=np.float32)
    wanted = x * top + x.max(0), x.max(0)
    kernel(x, top)
    np.testing.assert_array_equal(x, wanted[0])
    np.testing.assert_array_equal(top, wanted[1])
