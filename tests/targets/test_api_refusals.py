"""Odd paths, arguments and arrays: each is a CubebuildError, or gives the right result."""

import itertools
import os
from pathlib import Path

import numpy as np
import pytest
from commands import ADD, write_spec
from numpy.lib.stride_tricks import as_strided, sliding_window_view
from toolchains import needs

from cubebuild import CubebuildError, load
from cubebuild.strides import repeats_elements

X = np.arange(8, dtype=np.float32)
COPY = """
    kernel: copy
    args:
      x: in f32[m, n]
      y: out f32[m, n] {strided}
    launch: {{cube_dim: 1, cubes: [m, n]}}
    body: y[CUBE_POS_X, CUBE_POS_Y] = x[CUBE_POS_X, CUBE_POS_Y]
"""


class Named:
    def __init__(self, path):
        self.path = path

    def __fspath__(self):
        return self.path


@pytest.fixture
def spec(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return write_spec(tmp_path, ADD)


@pytest.mark.parametrize(
    ("path", "says"),
    [
        pytest.param("a" * 5000, "neither a file nor", id="long name"),
        pytest.param("a/" * 5000, "too long", id="long path"),
        ("a\0b.yaml", "no file can have this name"),
        ("a\0b.json", "no file can have this name"),
        pytest.param("\ud800.yaml", "no file can have this name", id="surrogate"),
        (".", "Is a directory"),
        (Named(b"missing.yaml"), "No such file"),
        (Named(3), "not a path"),
    ],
)
def test_odd_paths(spec, path, says):
    with pytest.raises(CubebuildError, match=says):
        load(path, "sim")


def test_a_folder_is_no_table(spec):
    Path("targets/mine/target.yaml").mkdir(parents=True)
    with pytest.raises(CubebuildError, match="unknown target `mine`"):
        load(spec, "mine")


@needs("cpu")
def test_a_deleted_working_folder_matters_only_to_a_relative_path(spec):
    Path("gone").mkdir()
    os.chdir("gone")
    Path("../gone").rmdir()
    assert load(spec, "cpu")(X, X).tolist() == list(2 * X)
    with pytest.raises(CubebuildError, match="deleted"):
        load(f"../{spec.name}", "cpu")


@needs("cpu")
def test_a_cache_that_cannot_be_written_costs_only_time(spec, monkeypatch):
    monkeypatch.setenv("CUBEBUILD_CACHE", f"{spec}/cache")
    assert load(spec, "cpu")(X, X).tolist() == list(2 * X)


@pytest.mark.parametrize("target", [pytest.param(name, marks=needs(name)) for name in ("cpu", "vulkan", "metal")])
def test_a_temporary_folder_that_cannot_be_used(spec, target, monkeypatch):
    add = load(spec, target)
    monkeypatch.setenv("CUBEBUILD_CACHE", "empty")
    monkeypatch.setattr("tempfile.tempdir", str(spec))
    with pytest.raises(CubebuildError, match=r"cannot run a compiler: .*Not a directory"):
        add(X, X)


@needs("cpu")
@pytest.mark.parametrize(
    ("text", "line"),
    [
        (b"\xff", 1),
        (b"\n{{ 1 / 0 }}", 2),
        (b"\n\n{% if %}", 3),
        (b"{% include 'kernel.j2' %}", 1),
        (b"\n{{ header.__class__.__name__ }}", 2),
    ],
)
def test_a_broken_template_is_an_error_at_its_line(spec, text, line):
    table = write_spec(spec.parent, "{target: mine, extends: cpu}", "targets/mine/target.yaml")
    table.with_name("kernel.j2").write_bytes(text)
    with pytest.raises(CubebuildError, match=rf"mine/kernel\.j2:{line}:1: error: in the template of `mine`"):
        load(spec, "mine")(X, X)


def test_a_simulation_that_runs_out_of_memory(spec, monkeypatch):
    monkeypatch.setattr("cubebuild.simulator.simulate", lambda *_, **__: np.empty(1 << 60, np.uint8))
    with pytest.raises(CubebuildError, match="no room"):
        load(spec, "sim")(X, X)


def test_numbers_that_python_will_not_print(spec):
    for variants in ({"T": 10**5000}, {10**5000: "f32"}):
        with pytest.raises(CubebuildError, match="`variants`"):
            load(spec, "sim", variants=variants)
    with pytest.raises(CubebuildError, match="that large"):
        load(spec, "sim")(X, X, n=-(10**5000))
    Path("plan.json").write_text("9" * 5000)
    with pytest.raises(CubebuildError, match="too long"):
        load("plan.json", "sim")


def test_a_mask_is_not_dropped(spec):
    add = load(spec, "sim")
    assert add(np.ma.array(X), X).tolist() == list(2 * X)
    with pytest.raises(CubebuildError, match="`x` has masked elements"):
        add(np.ma.masked_less(X, 1), X)


@pytest.mark.parametrize("strided", ["", "strided"])
def test_an_output_may_interleave_its_rows_but_not_overlap_itself(strided, tmp_path):
    copy, x = load(write_spec(tmp_path, COPY.format(strided=strided)), "sim"), X[:6].reshape(3, 2)
    memory = np.zeros(8, np.float32)
    windows = sliding_window_view(memory[:4], 2, writeable=True)
    for y in (as_strided(memory, (3, 2), (0, 4)), as_strided(memory, (3, 2), (8, 2)), windows, windows[::-1]):
        with pytest.raises(CubebuildError, match="its elements share memory"):
            copy(x, y)
    assert not memory.any()
    assert copy(x, as_strided(memory, (3, 2), (8, 12))).tolist() == x.tolist()


def test_overlap_is_decided_exactly():
    numbers = np.random.default_rng(0)
    for _ in range(300):
        shape, strides = numbers.integers(0, 4, 3).tolist(), numbers.integers(-12, 13, 3).tolist()
        starts = sorted(np.dot(index, strides) for index in itertools.product(*map(range, shape)))
        assert repeats_elements(2, shape, strides) == (np.diff(starts) < 2).any(), (shape, strides)
