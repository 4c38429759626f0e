"""`make on-gpu`, end to end, with a CPU driver in the place of a GPU."""

import os
import signal
import subprocess
import sys

import pytest
from commands import write_spec
from tiers import slow
from toolchains import ROOT, needs

from cubebuild.runtime import list_devices
from cubebuild.tables.registry import Targets

pytestmark = needs("opencl")

# Its text for OpenCL is wrong unless FACTOR is 2, and the simulator runs only the body.
SAXPY = """
    kernel: saxpy
    variants: {T: [f32], L: [4]}
    args: {x: "in T[n]", y: "out T[n]"}
    compute: y = 2 * x
    functions: |
      @native(opencl="return FACTOR * {value};")
      def twice(value):
          return 2 * value
    launch: {cube_dim: 64, units: n}
    body: |
      if ABSOLUTE_POS < n:
          y[ABSOLUTE_POS] = twice(x[ABSOLUTE_POS])
    tests:
      - {name: a | b, sizes: {n: 70}}
"""


@pytest.fixture(scope="module")
def cpu_driver():
    found = [each for each in list_devices(Targets().get("opencl")) if not each.is_gpu]
    return found[0] if found else pytest.skip("OpenCL has only GPUs here")


def command(folder, *words, factor=2):
    spec = write_spec(folder / "my specs", SAXPY.replace("FACTOR", str(factor)), "saxpy.yaml")
    return [sys.executable, ROOT / "benchmarks/gpu.py", spec, "-j1", "--report", folder / "report.md", *words]


def run(folder, *words, factor=2, **variables):
    done = subprocess.run(
        command(folder, *words, factor=factor), env=os.environ | variables, capture_output=True, text=True
    )
    assert "Traceback" not in done.stderr
    report = folder / "report.md"
    return done, report.read_text() if report.exists() else None


@slow
def test_a_stand_in_is_checked_and_timed_and_never_called_a_gpu(tmp_path, cpu_driver):
    (tmp_path / "torch.py").write_text("import os; os.abort()")
    search_path = os.pathsep.join([str(tmp_path), *sys.path])
    done, report = run(tmp_path, "--stand-in", "--device", cpu_driver.id, PYTHONPATH=search_path)
    assert done.returncode == 0, report
    assert report.startswith("# cubebuild on a CPU driver, standing in for a GPU\n\n**No GPU ran anything here.")
    assert (
        "Finished. 1 test passed or failed: 0 wrong verdicts, 0 other differences, 0 steps with no result, 1 timing."
        in report
    )
    assert cpu_driver.name in report
    assert cpu_driver.driver in report
    assert "`crashed: Abort" in report  # in PyTorch's column


@slow
def test_a_planted_difference_is_listed_and_its_kernel_not_timed(tmp_path, cpu_driver):
    done, report = run(tmp_path, "--stand-in", "--device", cpu_driver.id, factor=3)
    assert done.returncode == 1
    assert "`saxpy T=f32 L=4`, portable, test `a | b`: **fail** here, and pass in the simulator" in report
    assert "values of `y` differ" in report
    assert "was not timed, since it fails the test" in report
    assert "## Times" not in report


def test_a_cpu_driver_is_no_gpu_and_an_emulator_is_not_even_a_stand_in(tmp_path, cpu_driver):
    done, report = run(tmp_path, "--device", cpu_driver.id)
    assert (done.returncode, report) == (3, None)
    assert f"{cpu_driver.id} is a CPU" in done.stderr
    done, report = run(tmp_path, "--stand-in", "--device", "metal:emulate")
    assert (done.returncode, report) == (3, None)


def test_a_step_that_outlasts_its_limit_is_reported_and_the_run_goes_on(tmp_path, cpu_driver):
    done, report = run(tmp_path, "--stand-in", "--device", cpu_driver.id, "--limit", "0.01")
    assert done.returncode == 1
    assert "was stopped after 0.01 s" in report
    assert "was not timed, since it passed no test" in report


@slow
def test_ctrl_c_leaves_a_report_that_says_it_is_unfinished(tmp_path, cpu_driver):
    words = command(tmp_path, "--stand-in", "--device", cpu_driver.id)
    with subprocess.Popen(words, stdout=subprocess.PIPE, text=True) as process:
        next(line for line in process.stdout if line.startswith("[2/2]"))
        process.send_signal(signal.SIGINT)
        assert process.wait() == 130
    report = (tmp_path / "report.md").read_text()
    assert "UNFINISHED, with 1 step left. 1 test passed or failed: 0 wrong verdicts" in report
    assert "which was under way" in report


def test_another_file_is_not_replaced(tmp_path):
    (tmp_path / "report.md").write_text("my notes")
    done, report = run(tmp_path)
    assert (done.returncode, report) == (2, "my notes")
