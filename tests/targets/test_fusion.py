"""The values of kernels derived from `compute`."""

import numpy as np
import pytest
import random_graphs
from commands import RUNNABLE, cubebuild, verify, write_spec
from tiers import sampled, slow
from toolchains import ROOT, needs

from cubebuild import load

CONFORMANCE, CORNERS = ROOT / "tests/conformance/fusion", ROOT / "tests/specs/fusion"
ONE_TUNING = ("--set=VECTOR_LANES=8", "--set=HEIGHT=48", "--set=SCHEME=naive")


def assert_all_pass(done):
    assert done.status == 0, done.err
    assert {result["status"] for result in done.results} == {"pass"}


@slow
def test_every_strategy_on_the_simulator():
    assert_all_pass(verify(CONFORMANCE, CORNERS, "-t", "sim", *ONE_TUNING, "--set=T=f16"))


@sampled()
@pytest.mark.parametrize("target", RUNNABLE)
def test_the_files_that_gen_writes(tmp_path, target):
    specs = [CONFORMANCE / f"{name}.yaml" for name in ("extremes", "variance_of_a_transpose")]
    specs += [CONFORMANCE / "linear_relu.yaml"] * (target == "wgsl")  # a product is slow to generate
    assert cubebuild("gen", *specs, "-t", target, "-o", tmp_path).status == 0
    assert {file.stem for file in (tmp_path / target).iterdir()} > {spec.stem for spec in specs}
    assert_all_pass(verify(*specs, "--from", tmp_path))


@slow
@pytest.mark.parametrize("first", range(0, 12, 6))
def test_random_graphs_agree_with_numpy_fused_and_unfused(tmp_path, first):
    assert sum(random_graphs.check(seed, tmp_path, "sim") for seed in range(first, first + 6)) > 50


@needs("cpu")
@pytest.mark.parametrize(
    ("compute", "shape"), [("row = sum(x, axis=1)", (1, 1 << 22)), ("column = sum(x, axis=0)", (1 << 18, 17))]
)
@pytest.mark.parametrize("strategy", ["core", "two_pass_cpu"])
def test_long_sums_are_as_accurate_as_pairwise_ones(tmp_path, compute, shape, strategy):
    output = "row: out f32[m]" if compute.startswith("row") else "column: out f32[n]"
    spec = write_spec(tmp_path, f"kernel: total\nargs:\n  x: in f32[m, n]\n  {output}\ncompute: {compute}")
    total = load(spec, "cpu", variants={"strategy": strategy})(np.full(shape, 0.1, np.float32))
    np.testing.assert_allclose(total, float(np.float32(0.1)) * max(shape), rtol=4 * np.finfo(np.float32).eps)
