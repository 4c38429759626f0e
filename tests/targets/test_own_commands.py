"""Every command that runs a kernel, on an OpenCL file of the user's."""

from pathlib import Path

import numpy as np
import pytest
from commands import cubebuild, verdicts, verify, write_spec
from tiers import slow
from toolchains import needs

import cubebuild as package
from cubebuild.bench.limits import PeakRates

pytestmark = needs("opencl")

FILE = """
    #include "factor.h"
    kernel void scale(global const REAL *x, global REAL *y, int n) {
        const int first = get_global_id(0) * STEP;
        for (int i = first; i < min(first + STEP, n); i++) y[i] = FACTOR * x[i];
    }
"""
SOURCES = "sources: {opencl: {file: ../scale.cl, entry: scale, params: [x, y, n], defines: {REAL: T, STEP: STEP}}}"
SPEC = f"""
    kernel: scale
    variants: {{T: [f32]}}
    tune: {{STEP: [1, 4]}}
    args: {{x: "in T[n] strided", y: "out T[n]"}}
    compute: y = 2 * x
    launch: {{cube_dim: 16, units: "ceil_div(n, STEP)"}}
    {SOURCES}
    tests: [{{sizes: {{n: [0, 70]}}}}]
"""
PASS = ("pass", "device")


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_spec(".", FILE, "scale.cl")
    write_spec(".", "#define FACTOR 2\n", "factor.h")
    write_spec("specs", SPEC)


@slow
def test_a_bare_verify_runs_only_the_files_target_and_stress_finds_a_rare_fault():
    done = verify("--html", "page.html")
    assert (done.status, verdicts(done.results)) == (0, [PASS] * 2)
    assert "get_global_id" in Path("page.html").read_text()
    write_spec(".", "#define FACTOR (n % 16 == 1 ? 3 : 2)\n", "factor.h")
    done = verify("--stress", "--seed", 1, "--set", "STEP=1")
    assert {each["test"]: each["status"] for each in done.results}["stress: sizes"] == "fail"
    assert "simulator" not in done.out + done.err


def test_a_compilers_error_is_at_the_users_own_line(monkeypatch):
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    monkeypatch.delenv("GITHUB_WORKSPACE", raising=False)
    write_spec(".", FILE.replace("x[i]", "z[i]"), "scale.cl")
    done = verify("--set", "STEP=1")
    assert done.status == 1
    assert "::error file=scale.cl,line=4," in done.out


@slow
def test_files_and_bodies_take_turns_also_from_a_folder():
    text = """
        kernel: steps
        args: {x: "in f32[n]", y: "out f32[n]"}
        compute: y = 2 * (x + 1) - 3
        temporaries: {a: "f32[n]", b: "f32[n]"}
        launches:
          first:
            launch: &grid {cube_dim: 16, units: n}
            body: "if ABSOLUTE_POS < n: a[ABSOLUTE_POS] = x[ABSOLUTE_POS] + 1"
          second:
            launch: *grid
            sources: {opencl: {file: ../scale.cl, entry: scale, params: [a, b, n], defines: [REAL=float, STEP=1]}}
          third: {launch: *grid, body: "if ABSOLUTE_POS < n: y[ABSOLUTE_POS] = b[ABSOLUTE_POS] - 3"}
        tests: [{sizes: {n: 70}}]
    """
    write_spec("specs", text)
    assert verdicts(verify().results) == [PASS]
    assert cubebuild("gen").status == 0
    assert verdicts(verify("--from", "generated").results) == [PASS]
    generated = Path("generated/opencl/steps.cl")
    generated.write_text(generated.read_text().replace("- 3.0f", "- 4.0f"))
    assert verify("--from", "generated").status == 1


def test_tune_locks_a_winner_until_a_header_changes(monkeypatch):
    monkeypatch.setattr("cubebuild.bench.run.measure_limits", lambda *_: PeakRates(2e9, 5e9))
    timed = ("-t", "opencl", "--size", "n=4096")
    assert cubebuild("tune", *timed).status == 0
    done = cubebuild("bench", *timed)
    assert (done.status, "out of date" in done.err) == (0, False)
    write_spec(".", "#define FACTOR (1 + 1)\n", "factor.h")
    assert "out of date" in cubebuild("bench", *timed).err


def test_load_copies_a_view_and_sees_an_edit(monkeypatch, tmp_path):
    x = np.arange(20, dtype=np.float32)[::-2]
    kernel = package.load("specs/spec.yaml", "opencl")
    with monkeypatch.context() as elsewhere:
        elsewhere.chdir("specs")
        assert np.array_equal(kernel(x), 2 * x)
    write_spec(tmp_path, "#define FACTOR 5\n", "factor.h")
    assert np.array_equal(package.load("specs/spec.yaml", "opencl")(x), 5 * x)
