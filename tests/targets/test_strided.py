"""Arguments marked `strided`."""

import numpy as np
import pytest
from commands import RUNNABLE, cubebuild, verify, write_spec
from tiers import sampled
from toolchains import needs

from cubebuild import CubebuildError, load
from cubebuild.api import plans as loaded
from cubebuild.strides import storage_of, view_in

DOUBLE = """
    kernel: double
    args:
      x: in f32[m, n] strided
      y: out f32[m, n] strided
    compute: y = 2 * x
    launch: {cube_dim: 4, units: m}
    body: |
      if ABSOLUTE_POS < m:
          row, result = x[ABSOLUTE_POS], y[ABSOLUTE_POS]
          for j in range(0, n - 1, 2):
              store(result, j, 2 * load(row, j, 2))
          if n % 2 == 1:
              result[-1] = 2 * row[n - 1]
    tests:
      - sizes: {m: [0, 5], n: 7}
"""
BLOCK = np.arange(120, dtype=np.float32).reshape(10, 12)
VIEWS = {
    "transposed": BLOCK.T,
    "sliced": BLOCK[1:8:2, 3:],
    "reversed": BLOCK[::-1, ::-5],
    "broadcast": np.broadcast_to(BLOCK[2, 1:], (4, 11)),
}


@sampled()
@pytest.mark.parametrize("target", ["sim", *RUNNABLE])
def test_verify_runs_them_dense_and_scattered(tmp_path, target):
    done = verify(write_spec(tmp_path, DOUBLE), "-t", target)
    assert [result["status"] for result in done.results] == ["pass"], done.err


@needs("cpu")
def test_verify_catches_a_file_that_ignores_a_stride(tmp_path):
    spec = write_spec(tmp_path, DOUBLE)
    cubebuild("gen", spec, "-t", "cpu", "-o", tmp_path / "out", "--host", "c")
    text = (file := tmp_path / "out/cpu/double.c").read_text()
    assert "x_offset + i0 * x_stride0 + i1 * x_stride1" in text
    file.write_text(text.replace("info.y_stride1", "1"))
    done = verify(spec, "--from", tmp_path / "out")
    assert done.status == 1
    assert "between the elements" in done.err and "transposed, reversed and spaced out" in done.err


@pytest.mark.parametrize("view", VIEWS)
def test_a_stretch_is_aligned_and_holds_the_view(view):
    storage, place = storage_of(VIEWS[view])
    assert storage.ctypes.data % 16 == 0 and np.shares_memory(storage, BLOCK)
    np.testing.assert_array_equal(view_in(storage, VIEWS[view].shape, place), VIEWS[view])


@pytest.mark.parametrize(
    "target", ["sim", pytest.param("cpu", marks=needs("cpu")), pytest.param("opencl", marks=needs("opencl"))]
)
def test_views_are_not_copied(tmp_path, monkeypatch, target):
    kernel = load(write_spec(tmp_path, DOUBLE), target)
    monkeypatch.setattr(loaded, "aligned_empty", None)
    for x in VIEWS.values():
        whole = np.zeros((x.shape[1], 2 * x.shape[0]), np.float32)
        kernel(x, whole.T[1::2])
        np.testing.assert_array_equal(whole.T[1::2], 2 * x)
        assert not whole.T[::2].any()


@pytest.mark.parametrize("marked", [True, False])
def test_views_that_interleave_or_are_not_marked_get_the_right_answer(tmp_path, marked):
    kernel, both = load(write_spec(tmp_path, DOUBLE if marked else DOUBLE.replace(" strided", "")), "sim"), BLOCK.copy()
    kernel(both[:, ::2], both[:, 1::2])
    np.testing.assert_array_equal(both[:, 1::2], 2 * BLOCK[:, ::2])


def test_a_broadcast_output_is_refused(tmp_path):
    y = np.lib.stride_tricks.as_strided(np.zeros(12, np.float32), BLOCK.shape, (0, 4))
    with pytest.raises(CubebuildError, match="`y` is an output, and is broadcast"):
        load(write_spec(tmp_path, DOUBLE), "sim")(BLOCK, y)


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("in f32[m, n] strided", "in f32[m, n] line=2 strided", "nothing else after its shape"),
        ("in f32[m, n] strided", "in f32[] strided", "needs an axis"),
        ("      y:", "      x_offset: i32\n      y:", "rename your own `x_offset`"),
        ("row[n - 1]", "x.flat[0]", "lie next to each other"),
    ],
)
def test_misuse_is_named(tmp_path, old, new, words):
    done = cubebuild("check", write_spec(tmp_path, DOUBLE.replace(old, new)))
    assert done.status == 2 and words in done.err
