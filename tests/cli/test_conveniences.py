"""Launches at the top of a spec, defaults for scalars, the tests' files under `check`, and suggestions."""

import numpy as np
import pytest
from commands import ADD, cubebuild, verdicts, verify, write_spec

from cubebuild import CubebuildError, load
from cubebuild.support.phrases import did_you_mean

TWO_PASSES = """
    kernel: twice
    args: {x: "in f32[n]", y: "out f32[n]"}
    compute: y = 2 * x[::-1]
    temporaries: {doubled: "f32[n]"}
    launches:
      double:
        launch: {cube_dim: 4, units: n}
        body: "if ABSOLUTE_POS < n: doubled[ABSOLUTE_POS] = 2 * x[ABSOLUTE_POS]"
      reverse:
        launch: {cube_dim: 4, units: n}
        body: "if ABSOLUTE_POS < n: y[ABSOLUTE_POS] = doubled[n - 1 - ABSOLUTE_POS]"
    tests: [{sizes: {n: 9}}]
"""

SCALE = """
    kernel: scale
    variants: {T: [f32, f16]}
    args:
      x: in T[n]
      y: out T[n]
      factor: f32 = 2.5 if T == f32 else -1
      times: i32 = 1
    require: times == 1
    compute: y = factor * x
    tests:
      - {variants: {T: f32}, inputs: {x: [2]}, expect: {y: [5]}}
      - {variants: {T: f16}, inputs: {x: [2]}, expect: {y: [-2]}}
      - {inputs: {x: [2], factor: 4}, expect: {y: [8]}}
"""


def test_launches_at_the_top_of_a_spec(tmp_path):
    spec = write_spec(tmp_path, TWO_PASSES)
    assert verdicts(verify(spec, "-t", "sim").results) == [("pass", "simulated")]
    assert cubebuild("gen", spec, "-t", "cuda", "-o", tmp_path / "out").status == 0
    source = (tmp_path / "out/cuda/twice.cu").read_text()
    assert "twice_double(" in source
    assert "twice_reverse(" in source


@pytest.mark.parametrize(
    ("old", "new", "line", "says"),
    [
        ("    tests:", "    body: pass\n    tests:", 12, "each launch has its own `body`"),
        ("{doubled:", "{n:", 4, "`n` is declared twice"),
        ("    launches:", "    strategies:", 4, "has no `temporaries` of its own"),
    ],
)
def test_misplaced_launches(tmp_path, old, new, line, says):
    done = cubebuild("check", write_spec(tmp_path, TWO_PASSES.replace(old, new)))
    assert (done.status, says in done.err, f"spec.yaml:{line}:" in done.err) == (2, True, True), done.err


def test_temporaries_need_launches(tmp_path):
    done = cubebuild("check", write_spec(tmp_path, SCALE + '    temporaries: {t: "f32[n]"}\n'))
    assert (done.status, "`temporaries` are for `launches`" in done.err) == (2, True)


def test_tests_and_calls_take_a_default(tmp_path):
    spec = write_spec(tmp_path, SCALE)
    assert set(verdicts(verify(spec, "-t", "sim").results)) == {("pass", "simulated")}
    scale = load(spec, target="sim")
    x = np.array([2], np.float32)
    assert [scale(x)[0], scale(x, factor=3.0)[0], scale(x)[0], scale(x.astype("f2"))[0]] == [5, 6, 5, -2]


@pytest.mark.parametrize(
    ("declaration", "says"),
    [
        ("i32 = 1.5", "i32 cannot hold the default 1.5"),
        ("u8 = 256", "u8 cannot hold the default 256"),
        ("i32 = n", "must be known at compile time"),
        ("i32 = L", "is a tune value"),
        ("line(f32, 3) = (1, 2)", "`times` takes 3 values, and this is 2"),
        ("u8[2, 2] = (1, (2, 256))", "u8 cannot hold the default 256"),
        ("f32[n]", "a tensor needs `in`, `out` or `inout`"),
        ("line(f32, L)", "is a tune value"),
        ("u8[16, 9]", "take 576 bytes, and the limit is 512"),
        ("f32[0]", "at least 1"),
        ("i32 =", "expression"),
    ],
)
def test_a_bad_default(tmp_path, declaration, says):
    text = SCALE.replace("i32 = 1", declaration).replace("require: times == 1", "tune: {L: [1, 2]}")
    done = cubebuild("check", write_spec(tmp_path, text))
    assert (done.status, says in done.err, "spec.yaml:7:" in done.err) == (2, True, True), done.err


@pytest.mark.parametrize(
    ("content", "says"),
    [
        (np.zeros(3, np.int32), ""),
        (np.zeros(4, np.int32), "has the shape [3]"),
        (np.zeros((3, 1), np.int32), "has 1 axis"),
        (np.full(3, 0.5), "does not fit i32"),
        (b"version 1 of a pointer to a large file\n", "cannot read"),
    ],
)
@pytest.mark.parametrize("test", ["inputs: {x: {file: data.npy}}", "expect: {z: {file: data.npy}}"])
def test_check_reads_the_files_of_tests(tmp_path, test, content, says):
    if isinstance(content, bytes):
        (tmp_path / "data.npy").write_bytes(content)
    else:
        np.save(tmp_path / "data.npy", content)
    done = cubebuild("check", write_spec(tmp_path, f"{ADD}      - {{sizes: {{n: 3}}, {test}}}\n"))
    assert (done.status, says in done.err) == (2 if says else 0, True), done.err


KNOWN = ["mean", "args", "shared", "inputs", "zeros", "x", "cuda", "launch", "sync_cube", "f32", "UNIT_POS"]


@pytest.mark.parametrize("word", ["median", "argsort", "threads", "outputs", "nonzero", "z", "x" * 40])
def test_no_suggestion_for_another_word(word):
    assert did_you_mean(word, KNOWN) == ""


@pytest.mark.parametrize(
    ("word", "meant"),
    [("cdua", "cuda"), ("lanch", "launch"), ("sinccube", "sync_cube"), ("f33", "f32"), ("unit_pos", "UNIT_POS")],
)
def test_a_suggestion_for_a_slip(word, meant):
    assert did_you_mean(word, KNOWN) == f"did you mean `{meant}`?"


def test_what_is_given_in_place_of_a_spec(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_spec("specs", ADD, "add.yaml")
    write_spec(".", "__global__ void k() {}", "my k.cu")
    assert "did you mean `specs/add.yaml`?" in cubebuild("check", "add").err
    assert "`cubebuild adopt 'my k.cu'`" in cubebuild("check", "my k.cu").err
    with pytest.raises(CubebuildError, match="cubebuild adopt"):
        load("my k.cu")


def test_random_indices_that_stray_call_for_a_range(tmp_path):
    text = """
        kernel: pick
        args: {x: "in f32[n]", at: "in i32[n]", y: "out f32[n]"}
        compute: y = x[at]
        tests: [{sizes: {n: 3}}]
    """
    assert "`ranges: " in verify(write_spec(tmp_path, text), "-t", "sim").err


def test_a_wrong_axis_is_not_blamed_on_the_test(tmp_path):
    text = """
        kernel: rows
        args: {x: "in f32[m, n]", y: "out f32[m]"}
        compute: y = sum(x, axis=0)
        tests: [{sizes: {m: 3, n: [1, 5]}}]
    """
    assert "check its axes" in verify(write_spec(tmp_path, text), "-t", "sim").err
