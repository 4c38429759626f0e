"""What fuses in `compute`, what is refused, and saved plans."""

import json
import subprocess
import sys

import numpy as np
import pytest
from commands import contents, cubebuild, verify, write_spec
from tiers import slow
from toolchains import ROOT

from cubebuild import CubebuildError, load
from cubebuild.fusion import sizes
from cubebuild.fusion.plan.partition import MOST_BINDINGS
from cubebuild.fusion.plan.planner import plan
from cubebuild.spec.reading.loader import load_file
from cubebuild.spec.variants import expand
from cubebuild.tables.registry import Targets

CORNERS = ROOT / "tests/specs/fusion"
ARGUMENTS = {
    "x": "in f32[m, n]",
    "w": "in f32[n, n]",
    "b": "in f32[n]",
    "at": "in i32[m]",
    "y": "out f32[m, n]",
    "row": "out f32[m]",
    "column": "out f32[n]",
    "one": "out f32[]",
}


def spec_for(folder, compute, extra=""):
    outputs = [line.split(" = ")[0] for line in compute.split("; ")]
    arguments = "".join(f"  {k}: {v}\n" for k, v in ARGUMENTS.items() if v.startswith("in") or k in outputs)
    lines = "".join(f"  {line}\n" for line in compute.split("; "))
    return write_spec(folder, f"kernel: graph\nargs:\n{arguments}compute: |\n{lines}{extra}")


def plan_for(path):
    spec = load_file(path)
    return plan(spec, expand(spec)[0])


@pytest.mark.parametrize(
    ("compute", "kinds"),
    [
        ("y = tanh(x[::-1] * b) + w.T[at]", ["map"]),
        ("e = exp(x - max(x, axis=1, keepdims=True)); y = e / sum(e, axis=1, keepdims=True)", ["reduce"]),
        ("c = x - mean(x, axis=0); y = c * rsqrt(mean(c * c, axis=0)); column = max(c, axis=0)", ["reduce"]),
        ("y = x * 2; row = sqrt(sum(y * y, axis=1))", ["reduce"]),
        ("y = max(x @ w.T + b, 0)", ["product"]),
        ("y = tanh(x @ w + b) @ w", ["product", "product"]),
        ("row = x @ b", ["reduce"]),
        ("row = sum(x, axis=1); column = sum(x, axis=0)", ["reduce", "reduce"]),
        ("y = x - mean(x, axis=0) - mean(x, axis=1, keepdims=True)", ["reduce", "reduce"]),
        ("y = cumsum(x * x, axis=1) + b", ["scan"]),
    ],
)
def test_what_fuses(tmp_path, compute, kinds):
    assert [launch.kind for launch in plan_for(spec_for(tmp_path, compute)).fused.launches] == kinds


def test_every_strategy_takes_64_bit_positions(tmp_path):
    """Constant dimensions too, which alone would count in 32 bits."""
    for compute in ("y = x @ x.T", "y = cumsum(x.T[:3], axis=1) + argmax(x, axis=1)"):
        spec = f"kernel: wide\nindex: i64\nargs:\n  x: in f16[3, 20]\n  y: out f32[3, 3]\ncompute: {compute}"
        done = cubebuild("check", write_spec(tmp_path, spec))
        assert done.status == 0, done.err


def test_axes_merge_where_the_offsets_allow(tmp_path):
    (launch,) = plan_for(spec_for(tmp_path, "y = x * x")).fused.launches
    assert list(map(str, launch.extents)) == ["m * n"]


def test_an_epilogue_is_applied_before_a_split(tmp_path):
    first, second = plan_for(spec_for(tmp_path, "h = tanh(x @ w + b); y = h @ w")).fused.launches
    assert (first.writes, second.reads) == (["h"], ["h", "w"])


def test_temporaries_take_turns(tmp_path):
    schedule = plan_for(spec_for(tmp_path, "y = x @ w @ w @ w @ w @ w @ w")).fused
    assert (len(schedule.launches), len(schedule.temporaries)) == (6, 2)


def test_no_launch_passes_a_binding_limit():
    limits = [Targets().get(name).table.limits.buffers for name in Targets().names()]
    assert min(filter(None, limits)) == MOST_BINDINGS
    schedule = plan_for(CORNERS / "updates.yaml").fused
    assert max(len({*launch.reads, *launch.writes}) for launch in schedule.launches) <= MOST_BINDINGS
    assert any("buffers" in split.reason for split in schedule.splits)


def test_a_long_graph_needs_no_deep_recursion(tmp_path):
    path = spec_for(tmp_path, "; ".join(["t = x", *["t = sin(t) + b"] * 700, "y = t"]))
    assert len(plan_for(path).fused.launches) == 1


def test_32_bits_do_where_they_can(tmp_path):
    path = spec_for(tmp_path, "row = sum(arange(n) <= argmax(x, axis=1)[:, None] + 1, axis=1) / (m * n)")
    assert {value.type for value in plan_for(path).fused.launches[0].values} == {"f32", "i32", "bool"}


@pytest.mark.parametrize("text", ["m * n + 3", "n - n // 4 * 4", "max(n - 1, 0)", "a if b < 2 and c else -d", "2 ** n"])
def test_a_size_reads_back_from_its_text(text):
    size = sizes.parse(text)
    assert sizes.parse(str(size)) == size
    values = {"m": 3, "n": 7, "a": 5, "b": 1, "c": 0, "d": 9}
    assert eval(str(size), dict(values)) == eval(text, dict(values))


@pytest.mark.parametrize(
    ("compute", "words"),
    [
        ("t = x; y = sum(t, axis=2)", "has no axis 2"),
        ("t = x; y = t[:, :, 0]", "cannot take 3 indices"),
        ("t = x; row = t", "does not broadcast to `row`"),
        ("t = x; y = t[t > 0]", "cannot index by a mask"),
        ("t = x; y = t & 1", "needs integers"),
        ("t = x; y = t[:, : at[0]]", "must be known before the launch"),
        ("t = x; column = arange(0, 1, 1 / n)", "takes fractions only if"),
        ("t = x; column = arange(inf)", "takes finite numbers"),
        ("t = x; one = arange(3) @ arange(4)", "cannot multiply the shapes [3] and [4]"),
    ],
)
def test_an_error_points_at_its_line_of_compute(tmp_path, compute, words):
    done = cubebuild("check", path := spec_for(tmp_path, compute))
    assert done.status == 2
    assert done.err.startswith(f"{path}:10:") and words in done.err


def test_a_fault_points_at_its_line_of_compute(tmp_path):
    tests = "tests:\n  - {sizes: {m: 2, n: 2}, inputs: {at: 2000000000}}\n"
    done = verify(path := spec_for(tmp_path, "t = at + at; row = t // 2", tests), "-t", "sim")
    assert done.status == 1
    assert f"{path}:9:" in done.err and "overflow" in done.err


def test_shapes_that_fit_only_for_some_sizes_are_checked_at_the_call(tmp_path):
    kernel = load(spec_for(tmp_path, "y = x + x.T[:, :1]"), "sim")
    arguments = {"w": np.ones((3, 3), np.float32), "b": np.ones(3, np.float32), "at": np.ones(2, np.int32)}
    with pytest.raises(CubebuildError, match=r"the requirement .*spec.yaml:9:"):
        kernel(x=np.ones((2, 3), np.float32), **arguments)


def test_plan_explains(tmp_path):
    done = cubebuild(
        "plan", spec_for(tmp_path, "h = x @ w; y = h / sum(h, axis=1, keepdims=True)"), "--size", "m=2,n=3"
    )
    assert done.status == 0
    first, second = done.out.split("Launch ")[1:]
    assert "9 | h = x @ w" in first and "10 | y = h" in second
    assert "`h` (line 9): " in second
    assert ["fused", "2", "launches", str(4 * (4 * 2 * 3 + 3 * 3))] in [line.split()[:4] for line in second.split("\n")]


@slow
def test_a_saved_plan_generates_the_same_files_in_another_process(tmp_path):
    spec = spec_for(tmp_path, "h = cumsum(x[::-1], axis=1); y = h[at] / sum(h.reshape(-1))", "variants:\n  V: [1, 2]\n")
    saved = tmp_path / "plan.json"
    assert cubebuild("plan", spec, "--json", saved).status == 0
    assert cubebuild("gen", spec, "-t", "cpu,wgsl", "-o", tmp_path / "direct").status == 0
    spec.unlink()
    subprocess.run(
        [sys.executable, "-m", "cubebuild", "gen", saved, "-t", "cpu,wgsl", "-o", tmp_path / "later"], check=True
    )
    for target in ("cpu", "wgsl"):
        assert contents(tmp_path / "later" / target) == contents(tmp_path / "direct" / target)


@slow
def test_a_plan_saved_in_format_1_still_runs():
    done = verify(ROOT / "tests/stored/plan_format_1.json", "-t", "sim")
    assert (done.status, {result["status"] for result in done.results}) == (0, {"pass"}), done.err


@pytest.mark.parametrize(
    ("old", "new", "status", "words"),
    [
        ('"op": "exp"', '"op": "exp2"', 1, "differ"),
        ('"format": 1', '"format": 2', 2, "upgrade cubebuild"),
        ('"kind": "reduce"', '"kind": "fold"', 2, "not a saved plan"),
        ('"inner": 1', '"inner": 7', 2, "does not hold together"),
        ("]\n}", "", 2, "not a saved plan"),
    ],
)
def test_a_saved_plan_is_what_is_used(tmp_path, old, new, status, words):
    text = (ROOT / "tests/stored/plan_format_1.json").read_text()
    assert old in text and json.loads(text)
    (path := tmp_path / "plan.json").write_text(text.replace(old, new))
    done = verify(path, "-t", "sim")
    assert done.status == status and words in done.err
