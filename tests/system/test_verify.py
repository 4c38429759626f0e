"""`verify`: what it refuses, what it reports, and how it survives the kernels that it runs."""

import os
import shlex
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from xml.etree import ElementTree

import pytest
from commands import ADD, cubebuild, verdicts, verify, write_spec
from toolchains import needs

from cubebuild.runtime import list_devices
from cubebuild.tables.registry import Targets

UNTESTED = ADD.partition("    tests:")[0]
UNRULY = """
    kernel: unruly
    bounds: unchecked
    args:
      at: i64
      y: inout i32[4]
    index: i64
    launch: {cube_dim: 1, cubes: 1}
    body: y[at] = 1
    tests:
      - {name: wild, inputs: {at: 2**56, y: 0}, expect: {y: 0}}
      - {name: stray, inputs: {at: 4, y: 0}, expect: {y: 0}}
      - {name: calm, inputs: {at: 0, y: 0}, expect: {y: [1, 0, 0, 0]}}
"""
# A compiler may assume that a loop ends, but must run one that does.
AGES = """
    kernel: ages
    args:
      turns: u64
      y: inout u64[1]
    launch: {cube_dim: 1, cubes: 1}
    body: |
      for turn in range(turns):
          y[0] = (y[0] ^ turn) * 6364136223846793005
    tests:
      - {name: endless, inputs: {turns: 2**63, y: 1}, expect: {y: 0}}
      - {name: calm, inputs: {turns: 0, y: 1}, expect: {y: 1}}
"""


@pytest.fixture
def opencl_on_the_cpu():
    """Options for tests that would hang or upset a GPU."""
    device = next((device for device in list_devices(Targets().get("opencl")) if not device.is_gpu), None)
    if device is None:
        pytest.skip("needs an OpenCL device that is not a GPU")
    return "-t", "opencl", "--device", device.id


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (UNTESTED, ":1:9: error: `add` has no tests"),
        (ADD + "        variants: {T: f32}", "error: no test applies to the variant T=i32"),
        (ADD + "    require: [n > 20 or T.is_float]", "error: no test applies to the variant T=i32"),
        (ADD + "      - sizes: {n: 3}\n    require: [n != 3]", ":17:5: error: `test 2` applies to no variant"),
        (ADD.replace("compute: z = x + y", ""), ":15:5: error: this test has nothing to compare the output `z` with"),
        ("library: helpers\nfunctions: 'def one(): return 1'", "there is no kernel to verify"),
    ],
)
def test_nothing_passes_by_default(tmp_path, text, words):
    spec = write_spec(tmp_path, text)
    assert cubebuild("check", spec).status == 0
    done = verify(spec, "-t", "sim")
    assert (done.status, done.results) == (2, None)
    assert words in done.err


def test_set_excuses_the_tests_of_other_variants(tmp_path):
    spec = write_spec(tmp_path, ADD + "      - {sizes: {n: 1}, variants: {T: f32}}\n    tune: {UNUSED: [1, 2]}")
    done = verify(spec, "-t", "sim", "--set", "T=i32", "-j", 1)
    same = {
        "kernel": "add",
        "test": "random",
        "target": "sim",
        "device": None,
        "device_name": None,
        "architecture": None,
        "status": "pass",
        "message": "",
    }
    same |= {"strategy": None, "evidence": "simulated", "faults_looked_for": True}
    wanted = [{**same, "variant": {"T": "i32", "UNUSED": value}} for value in (1, 2)]
    assert (done.status, done.results) == (0, wanted)


def test_a_failure_is_reported_as_text_and_its_command_repeats_it(tmp_path):
    name = "<b>[red]it's & \\e"
    tests = f'      - {{name: "{name}", inputs: {{x: [1, 2], y: 1}}, expect: {{z: [2, 4]}}}}'
    spec = write_spec(tmp_path / "my specs", ADD + tests)
    done = verify(spec, "-t", "sim", "-j", 1, "--junit", tmp_path / "junit.xml")
    assert (done.status, [result["status"] for result in done.results]) == (1, ["pass", "fail"] * 2)
    assert done.out.split()[-9:] == ["add", "2", "FAIL,", "2", "pass", "2", "FAIL,", "2", "pass"]
    failure = done.results[-1]
    assert "1 of 2 values of `z` differ; the worst is z[1]: got 3, wanted 4" in failure["message"]

    report = ElementTree.parse(tmp_path / "junit.xml").getroot()
    assert (report.get("tests"), report.get("failures")) == ("4", "2")
    assert report.findall(".//testcase")[-1].get("name") == "<b>[red]it's & \\x1b [T=i32]"
    assert "got 3, wanted 4" in report.findall(".//failure")[-1].text

    program, command, *arguments = shlex.split(failure["message"].rpartition("to repeat it: ")[2])
    assert (program, command, verify(*arguments).results) == ("cubebuild", "verify", [failure])


def test_the_simulator_tries_each_allowed_plane_width_and_shows_prints(tmp_path):
    text = """
        kernel: planes
        variants: {LEAST: [8, 1], MOST: [32, 64]}
        args:
          y: out i32[64]
        require: [LEAST <= PLANE_DIM <= MOST]
        launch: {cube_dim: 64, cubes: 1}
        body: |
          if UNIT_POS == 0:
              print("[width]", PLANE_DIM)
          y[UNIT_POS] = clamp(PLANE_DIM, 8, 32) - PLANE_DIM
        tests:
          - expect: {y: 0}
    """
    done = verify(write_spec(tmp_path, text), "-t", "sim", "-j", 1)
    assert [result["status"] for result in done.results] == ["pass", "fail", "fail", "fail"]
    assert "with PLANE_DIM = 64" in done.results[1]["message"]
    assert "with PLANE_DIM = 1; a body that is only for warps" in done.results[2]["message"]
    assert "planes [LEAST=8, MOST=32] on sim: test 1 printed:\n[width] 8\n[width] 32\n" in done.out


def test_a_target_that_cannot_run_is_a_skip_and_never_a_pass(tmp_path):
    write_spec(tmp_path, "target: paper\nextends: opencl\nrunner: abacus", "targets/paper/target.yaml")
    spec = write_spec(tmp_path, ADD)
    done = verify(spec, "-t", "paper", "-t", "sim", "--set", "T=f32")
    assert (done.status, verdicts(done.results)) == (3, [("skip", None), ("pass", "simulated")])
    assert "cannot run here: there is no runner `abacus`" in done.out
    assert "add 1 skip 1 pass" in " ".join(done.out.split())

    cubebuild("gen", spec, "-t", "paper", "-o", tmp_path / "out")
    done = verify(spec, "--from", tmp_path / "out")
    assert (done.status, verdicts(done.results)) == (3, [("skip", None)] * 2)


@needs("metal")
def test_a_kernel_that_no_chosen_target_can_express_is_not_verified(tmp_path):
    spec = write_spec(tmp_path, "kernel: k\nargs: {y: 'out f64[]'}\ncompute: y = 1\ntests: [{}]")
    done = verify(spec, "-t", "metal", "--set", "strategy=unit")
    assert (done.status, verdicts(done.results)) == (3, [("unsupported", None)])


@needs("opencl")
def test_a_devices_limit_and_plane_width_are_skips(tmp_path):
    write_spec(tmp_path, ADD.replace("cube_dim: 8", "cube_dim: 65536"), "a.yaml")
    write_spec(tmp_path, ADD + "    require: [PLANE_DIM == 2]", "b.yaml")
    write_spec(tmp_path, ADD + "    targets: wgsl", "c.yaml")
    done = verify(tmp_path, "-t", "opencl", "--set", "T=f32", "-j", 1)
    assert (done.status, verdicts(done.results)) == (3, [("skip", None)] * 2)
    assert "65,536" in done.results[0]["message"]
    assert "PLANE_DIM == 2" in done.results[1]["message"]


@needs("opencl")
def test_from_fails_on_a_missing_file_or_entry_and_on_a_changed_signature(tmp_path):
    spec, out = write_spec(tmp_path, ADD), tmp_path / "out"
    cubebuild("gen", spec, "-t", "opencl", "-o", out)
    (out / "opencl" / "add_f32.cl").unlink()
    changed = ADD.replace("y: in T[n]", "y: in T[n + 1 if T == i32 else n]").replace("x + y", "x + y[:n]")
    write_spec(tmp_path, changed.replace("[f32, i32]", "[f32, i32, u32]"))
    done = verify(spec, "--from", out, "-j", 1)
    assert (done.status, verdicts(done.results)) == (1, [("fail", None)] * 3)
    for result, words in zip(done.results, ("cannot read", "signature (arguments)", "no `add_u32`"), strict=True):
        assert words in result["message"]


@needs("opencl")
def test_a_crash_or_a_stray_write_fails_one_test(tmp_path, opencl_on_the_cpu):
    done = verify(write_spec(tmp_path, UNRULY), *opencl_on_the_cpu)
    assert (done.status, verdicts(done.results)) == (1, [("fail", "device"), ("fail", "device"), ("pass", "device")])
    assert "running the kernel crashed (signal" in done.results[0]["message"]
    assert "wrote past the end of `y`" in done.results[1]["message"]


@needs("opencl")
def test_an_endless_loop_fails_one_test(tmp_path, opencl_on_the_cpu):
    done = verify(write_spec(tmp_path, AGES), *opencl_on_the_cpu, "--timeout", 4)
    assert (done.status, verdicts(done.results)) == (1, [("fail", "device"), ("pass", "device")])
    assert "timed out after 4 s" in done.results[0]["message"]


def test_the_simulator_has_the_time_limit_too(tmp_path):
    done = verify(write_spec(tmp_path, AGES), "-t", "sim", "--timeout", 0.5)
    assert (done.status, verdicts(done.results)) == (1, [("fail", "simulated"), ("pass", "simulated")])
    assert "timed out after 0.5 s" in done.results[0]["message"]


def living_processes():
    """The parent of each, by its id."""
    parents = {}
    for folder in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            state, parent = (folder / "stat").read_text().rpartition(")")[2].split()[:2]
            if state != "Z":
                parents[int(folder.name)] = int(parent)
    return parents


def heed_ctrl_c():
    """A shell's background job starts with it ignored, and so would this test's child."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize(("ending", "status"), [(signal.SIGINT, 130), (signal.SIGKILL, -signal.SIGKILL)])
def test_no_worker_outlives_the_parent(tmp_path, ending, status):
    write_spec(tmp_path, ADD.replace("[f32, i32]", "f32"), "a.yaml")
    write_spec(tmp_path, AGES, "b.yaml")
    command = [sys.executable, "-m", "cubebuild", "verify", tmp_path, "-t", "sim", "-j", "1"]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, preexec_fn=heed_ctrl_c
    ) as parent:
        assert parent.stdout.readline() == "add on sim: 1 pass\n"
        [worker] = [child for child, its_parent in living_processes().items() if its_parent == parent.pid]
        parent.send_signal(ending)
        assert (parent.wait(), parent.stderr.read()) == (status, "")
    deadline = time.monotonic() + 60
    while worker in living_processes():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_a_terminal_gets_a_progress_bar_and_the_same_table(tmp_path):
    ours, theirs = os.openpty()
    command = [sys.executable, "-m", "cubebuild", "verify", write_spec(tmp_path, ADD), "-t", "sim", "-j", "1"]
    shown = b""
    with subprocess.Popen(command, stdout=theirs, env=os.environ | {"TERM": "xterm"}) as process:
        os.close(theirs)
        with suppress(OSError), open(ours, "rb", buffering=0) as terminal:  # noqa: PTH123 - a descriptor
            while chunk := terminal.read(4096):
                shown += chunk
    assert process.returncode == 0
    assert b"2/2" in shown
    assert b"\x1b[32m2 pass" in shown
