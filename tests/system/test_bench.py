import json

import pytest
from building import TARGETS
from commands import cubebuild, write_spec
from toolchains import needs

from cubebuild.bench import limits
from cubebuild.bench.timing import Timing, time_module
from cubebuild.bench.work import float_operations
from cubebuild.bench.workload import choose_sizes, workload
from cubebuild.cli import main
from cubebuild.codegen.generate import generate
from cubebuild.project.compile import compile_project
from cubebuild.runtime import open_device
from cubebuild.spec.compute.parse import whole_compute

DOUBLE = """
kernel: double
variants: {L: [1, 4]}
args:
  x: in f32[n] line=L
  y: inout f32[n] line=L
compute: y = 2 * x
launch: {cube_dim: 8, units: n // L}
body: |
  if ABSOLUTE_POS < len(y):
      y[ABSOLUTE_POS] = 2 * x[ABSOLUTE_POS]
"""


def only_job(path):
    (kernel,) = compile_project([path]).kernels
    return kernel.spec, kernel.by_variant("cpu")[0]


@pytest.fixture
def bench(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr("cubebuild.bench.run.measure_limits", lambda *_: limits.PeakRates(2e9, 5e9))

    def run(*words):
        (tmp_path / "double.yaml").write_text(DOUBLE)
        with pytest.raises(SystemExit) as exit:
            main(["bench", str(tmp_path / "double.yaml"), *map(str, words)])
        return exit.value.code, "".join(capsys.readouterr())

    return run


@pytest.mark.parametrize(
    ("shapes", "require", "given", "sizes"),
    [
        (["n", "n"], "[]", {}, {"n": 2**24}),
        (["n, n", "n"], "[]", {}, {"n": 4096}),
        (["m, k", "k, n"], "[]", {}, {"m": 1024, "k": 1024, "n": 1024}),
        (["m, n", "m"], "[n <= 1024]", {"m": 10}, {"m": 10, "n": 1024}),
        (["n", "n"], "[]", {"n": 2**26, "other": 1}, {"n": 2**26}),
    ],
)
def test_sizes_that_are_not_given_suit_the_kernel(tmp_path, shapes, require, given, sizes):
    (tmp_path / "k.yaml").write_text(
        f"kernel: k\nargs:\n  x: in f32[{shapes[0]}]\n  y: out f32[{shapes[1]}]\nrequire: {require}\n"
        "launch: {cube_dim: 1, cubes: 1}\nbody: |\n  pass\n"
    )
    assert choose_sizes(*only_job(tmp_path / "k.yaml"), given) == sizes


def test_a_repeat_is_not_timed_with_no_trips(tmp_path):
    (tmp_path / "k.yaml").write_text(
        "kernel: k\nargs: {steps: i32, y: 'inout f32[1]'}\n"
        "launches: {go: {repeat: steps, launch: {cube_dim: 1, cubes: 1}, body: pass}}\n"
        "tests: [{inputs: {steps: 3}}, {inputs: {steps: 0}}, {inputs: {steps: -1}}]\n"
    )
    assert choose_sizes(*only_job(tmp_path / "k.yaml"), {}) == {"steps": 3}


@pytest.mark.parametrize(
    ("compute", "count"),
    [("a @ b", 2 * 3 * 5 * 7), ("s * (a @ b) + 1", 12 * 21), ("sum(exp(a), axis=1, keepdims=True)", 30), ("b[0]", 0)],
)
def test_arithmetic_is_counted_from_compute(tmp_path, compute, count):
    text = (
        f"kernel: k\nargs: {{s: f32, a: 'in f32[m, k]', b: 'in f32[k, n]', c: 'out f32[m, n]'}}\ncompute: c = {compute}"
    )
    spec, (chosen,) = only_job(write_spec(tmp_path, text + "\nlaunch: {cube_dim: 1, cubes: 1}\nbody: pass"))
    case = workload(spec, chosen, {"m": 3, "k": 5, "n": 7})
    signature = chosen.program.signature
    assert float_operations(whole_compute(spec, chosen.variant, signature), signature, case) == count


@needs("cpu")
def test_each_run_starts_from_the_same_inputs_and_a_slow_kernel_gets_few(tmp_path, monkeypatch):
    spec, (chosen,) = only_job(write_spec(tmp_path, DOUBLE + "ranges: {y: [5, 6]}"))
    case, seen = workload(spec, chosen, {"n": 4}), []
    module = open_device(TARGETS.get("cpu")).compile(generate(chosen.program, TARGETS.get("cpu")))
    launch = module.launch

    def watched(memories, values):
        seen.append(memories[1].window.view("f4").tolist())
        return launch(memories, values) * 0 + 1.0

    monkeypatch.setattr(module, "launch", watched)
    assert time_module(module, chosen.program.signature, case, to_beat=0.4) == Timing((1.0, 1.0), was_dropped=True)
    assert seen == [case.inputs["y"].tolist()] * 3
    assert min(seen[0]) >= 5


@needs("cpu")
def test_a_compute_too_vast_to_evaluate_is_still_counted(tmp_path, monkeypatch):
    monkeypatch.setattr("cubebuild.bench.run.measure_limits", lambda *_: limits.PeakRates(2e9, 5e9))
    text = "kernel: k\nargs: {x: 'in f32[n]', y: 'out f32[n]'}\ncompute: y = sum(x[:, None] * x, axis=1)\n"
    path = write_spec(tmp_path, text + "launch: {cube_dim: 1, cubes: 1}\nbody: pass")
    done = cubebuild("bench", path, "-t", "cpu", "--size", "n=100000", "--json", tmp_path / "times.json")
    assert done.status == 0, done.err
    assert json.loads((tmp_path / "times.json").read_text())["results"][0]["operations"] == 2 * 100000**2


@needs("cpu")
def test_a_strided_tensor_is_timed_as_a_dense_one(tmp_path, monkeypatch):
    text = "kernel: k\nargs: {x: 'in f32[m, n] strided', y: 'out f32[m, n] strided'}\ncompute: y = 2 * x\n"
    text += "tune: {D: [1, 2]}\nlaunch: {cube_dim: 1, cubes: [n, m]}\n"
    path = write_spec(tmp_path, text + "body: y[CUBE_POS_Y, CUBE_POS_X] = 2 * x[CUBE_POS_Y, CUBE_POS_X]")
    spec, (chosen,) = only_job(path)
    case, outputs = workload(spec, chosen, {"m": 3, "n": 5}), []
    module = open_device(TARGETS.get("cpu")).compile(generate(chosen.program, TARGETS.get("cpu")))
    launch = module.launch
    monkeypatch.setattr(module, "launch", lambda each, values: outputs.append(each[1]) or launch(each, values))
    time_module(module, chosen.program.signature, case, most_runs=1)
    assert outputs[0].window.view("f4").tolist() == (2 * case.inputs["x"]).ravel().tolist()
    assert cubebuild("tune", path, "-t", "cpu", "--size", "m=3,n=5").status == 0


@needs("cpu")
def test_the_limits_are_measured_on_the_device(monkeypatch):
    monkeypatch.setattr(limits, "_ELEMENTS", 4096)
    monkeypatch.setattr("cubebuild.bench.timing._TIME_TO_SPEND", 0)
    measured = limits.measure_limits(TARGETS.get("cpu"), open_device(TARGETS.get("cpu")))
    assert measured.least_seconds(10**9, 0) == (1e9 / measured.bytes_per_second, "memory")
    assert measured.least_seconds(0, 10**9) == (1e9 / measured.operations_per_second, "arithmetic")


@needs("cpu")
def test_the_roofline_names_each_point_and_the_limits(bench, tmp_path):
    pytest.importorskip("matplotlib")
    assert bench("-t", "cpu", "--set", "L=1", "--size", "n=64,96", "--plot", tmp_path / "roof.svg")[0] == 0
    drawing = (tmp_path / "roof.svg").read_text()
    assert all(text in drawing for text in ("double L=1 n=64", "double L=1 n=96", "2.0 GB/s, 5.0 GFLOP/s"))


def test_one_slow_run_moves_neither_the_median_nor_the_spread():
    timing = Timing((1.0, 2.0, 3.0, 4.0, 1000.0))
    assert (timing.median, timing.spread) == (3.0, 2.0)


@needs("opencl")
def test_each_variant_that_takes_the_sizes_is_timed(bench, tmp_path):
    status, output = bench("-t", "opencl", "--size", "n=1001", "--json", tmp_path / "times.json")
    report = json.loads((tmp_path / "times.json").read_text())
    (result,) = report["results"]
    assert (status, report["format"]) == (0, 1)
    assert (result["kernel"], result["variant"], result["sizes"]) == ("double", {"L": 1}, {"n": 1001})
    assert result["bytes"] == 3 * 4 * 1001
    assert result["runs"] >= 5
    assert result["gigabytes_per_second"] == pytest.approx(result["bytes"] / result["median_seconds"] / 1e9)
    assert result["gigaflops"] == pytest.approx(1001 / result["median_seconds"] / 1e9)
    assert (result["share_of_limit"], result["limit"]) == (pytest.approx(result["gigabytes_per_second"] / 2), "memory")
    assert "GB/s" in output
    assert "double L=4  skipped: the requirement" in output


@pytest.mark.parametrize(
    ("words", "status", "says"),
    [
        (["--size", "n=many"], 2, "--size takes NAME=N"),
        (["--size", "N=8"], 2, "did you mean `n`?"),
        (["--plot", "roof.gif"], 2, "--plot takes a file"),
        (["-t", "sim"], 2, "simulator"),
        (["--device", "abacus"], 3, "no target has a device `abacus`"),
        pytest.param(["-t", "opencl", "--set", "L=4", "--size", "n=3"], 2, "nothing was timed", marks=needs("opencl")),
        pytest.param(["-t", "cuda", "--device", "cuda:compile"], 3, "nothing to time", marks=needs("cuda")),
    ],
)
def test_what_cannot_be_timed_is_refused(bench, words, status, says):
    actual, output = bench(*words)
    assert actual == status
    assert says in output
