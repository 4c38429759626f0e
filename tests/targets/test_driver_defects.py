"""Where a driver would give a wrong value, hang or end the process, the source avoids that or the call is refused."""

import json
import os
import subprocess
import sys

import numpy as np
import pytest
from commands import RUNNABLE, verify, write_spec
from commands import cubebuild as command
from tiers import sampled
from toolchains import ROOT, driver_environment, needs

import cubebuild
from cubebuild.runtime import discover
from cubebuild.runtime.errors import DeviceLimit

XOR_TREE = ROOT / "tests/conformance/reported/xor_tree.yaml"
PROBED = [pytest.param(name, marks=needs(name)) for name in ("vulkan", "wgsl")]

# A unit that returns early, a function with a loop, a barrier and a second launch: all must be watched.
LOOPS = """
    kernel: loops
    args: {turns: "in i32[1]", y: "out i32[2]"}
    compute: y = turns[0]
    functions: |
      def count(turns):
          state, steps = u32(1), i32(0)
          while steps < turns and state != 0:
              state, steps = state * 3, steps + 1
          return steps
    strategies:
      twice:
        temporaries: {first: "i32[1]"}
        launches:
          one:
            launch: {cube_dim: 32, cubes: 1}
            body: |
              sync_cube()
              if UNIT_POS != 17:
                  return
              first[0] = count(turns[0])
          two:
            launch: {cube_dim: 2, cubes: 1}
            body: y[UNIT_POS] = first[0]
    tests:
      - {name: short, inputs: {turns: [60000]}}
      - {name: long, inputs: {turns: [70000]}}
"""

CALLS = """
import json, sys, numpy as np, cubebuild
spec, target, device, inputs = sys.argv[1], sys.argv[2], json.loads(sys.argv[3]), json.loads(sys.argv[4])
kernel, outcomes = cubebuild.load(spec, target, device=device), []
for values in inputs:
    try:
        outcomes.append(kernel(np.int32(values)).tolist())
    except cubebuild.CubebuildError as refusal:
        outcomes.append(str(refusal))
print(json.dumps(outcomes))
"""


def outcomes(spec, target, inputs, environment={}):  # noqa: B006
    """Of calls in a process of their own: each a result, or the words of a refusal."""
    device = f"{target}:emulate" if target in ("cuda", "hip", "metal") else None
    command = [sys.executable, "-c", CALLS, spec, target, json.dumps(device), json.dumps(inputs)]
    done = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@sampled()
@needs("system-mesa")
@pytest.mark.parametrize("target", PROBED)
def test_a_call_is_right_or_refused_where_loops_are_cut_short(target, tmp_path):
    lengths = [3, 60_000, *range(65_520, 65_540), 200_000, 5]
    found = outcomes(write_spec(tmp_path, LOOPS), target, [[n] for n in lengths], driver_environment("system-mesa"))
    for length, outcome in zip(lengths, found, strict=True):
        assert outcome == [length] * 2 or (length > 60_000 and "loops for too long" in outcome)


@sampled()
@needs("system-mesa")
@pytest.mark.parametrize("target", PROBED)
def test_verify_does_not_blame_a_kernel_for_a_loop_that_is_cut_short(target, tmp_path, monkeypatch):
    monkeypatch.setenv(*driver_environment("system-mesa").popitem())
    short, long = verify(write_spec(tmp_path, LOOPS), "-t", target).results
    assert short["status"] == "pass"
    assert long["status"] == "pass" or (long["status"] == "skip" and "65,535 iterations" in long["message"])


@needs("system-mesa", "vulkan")
def test_erf_is_right_on_the_systems_mesa(tmp_path, monkeypatch):
    monkeypatch.setenv(*driver_environment("system-mesa").popitem())
    text = """
        kernel: bell
        args: {x: "in f32[8]", y: "out f32[8]"}
        compute: y = erf(x)
        launch: {cube_dim: 8, cubes: 1}
        body: y[UNIT_POS] = erf(x[UNIT_POS])
        tests: [{inputs: {x: [-5, -2.5, 0, 0.3, 1.5, 3.9, .inf, .nan]}}]
    """
    assert [each["status"] for each in verify(write_spec(tmp_path, text), "-t", "vulkan").results] == ["pass"]


def with_array(folder, units, items):
    spec = f"""
        kernel: private
        args: {{x: "in i32[n]", y: "out i32[n]"}}
        launch: {{cube_dim: {units}, units: n}}
        body: |
          t = array(i32, {items})
          for j in range(100):
              t[j * {items // 100}] = j + UNIT_POS
          sync_cube()
          if ABSOLUTE_POS < n:
              y[ABSOLUTE_POS] = t[x[ABSOLUTE_POS] * {items // 100}] - UNIT_POS
    """
    return write_spec(folder, spec)


@sampled()
@pytest.mark.parametrize("target", RUNNABLE)
def test_the_largest_private_array_is_refused(target, tmp_path):
    if discover(target)[0].info.is_gpu:
        pytest.skip("a GPU's driver refuses by itself")
    [outcome] = outcomes(with_array(tmp_path, 256, 1 << 22), target, [[1, 99]])
    assert "bytes of " in outcome and "arrays" in outcome


@sampled()
@needs("opencl")
@pytest.mark.parametrize("driver", [None, "pocl-5", "intel-opencl"])
@pytest.mark.parametrize("items", [6144, 8192], ids=["three quarters of a stack", "a whole stack"])
def test_the_arrays_of_a_cube_never_overflow_a_threads_stack(driver, items, tmp_path):
    environment = driver_environment(driver) if driver else {}
    [outcome] = outcomes(with_array(tmp_path, 256, items), "opencl", [[1, 99]], environment)
    assert outcome == [1, 99] or "bytes of private arrays in a cube" in outcome


@pytest.fixture
def probed(request, monkeypatch):
    """A target, and its device with all that was found out about its planes forgotten."""
    device = discover(request.param)[0]
    if device.info.plane_dim == 1:
        pytest.skip("this device has no planes")
    monkeypatch.setattr(device, "_plane_reports", {})
    return request.param, device


@pytest.mark.parametrize("probed", PROBED, indirect=True)
@pytest.mark.parametrize(
    ("slot", "value", "says"),
    [
        ("", "12u", "planes of 12"),
        (" + 1u", "0u", "unit 1 is lane 0"),
        (" + 2u", "7u", "the plane that starts at unit 7"),
    ],
)
def test_planes_that_are_not_as_the_language_promises_are_refused(probed, slot, value, says, monkeypatch):
    target, device = probed
    unit = "unit.x" if target == "wgsl" else "unit"
    head, _, tail = device.plane_probe.rpartition("}")
    monkeypatch.setattr(device, "plane_probe", f"{head}result[3u * {unit}{slot}] = {value}; }}{tail}")
    with pytest.raises(DeviceLimit, match=says):
        cubebuild.load(XOR_TREE, target)(np.ones((1, 192), np.int32), np.zeros(1, np.int32))
    assert any(says in warning for warning in device.warnings())
    x = np.ones(3, np.float32)
    assert cubebuild.load("saxpy", target)(2.0, x, x).tolist() == [3, 3, 3]


@needs("clang")
@pytest.mark.parametrize(
    ("macros", "width", "plane_dim"),
    [
        ("cl_khr_subgroups cl_khr_subgroup_shuffle", 32, 32),
        ("__opencl_c_subgroups cl_khr_subgroup_shuffle", 128, 128),
        ("cl_khr_subgroups cl_khr_subgroup_shuffle", 24, 1),
        ("cl_khr_subgroups cl_khr_subgroup_shuffle", 256, 1),
        ("cl_khr_subgroups cl_khr_subgroup_shuffle POCL_DEVICE_ADDRESS_BITS", 32, 1),
        ("cl_khr_subgroups", 32, 1),
    ],
)
def test_an_opencl_file_chooses_its_planes_by_itself(macros, width, plane_dim, tmp_path):
    assert command("gen", XOR_TREE, "-t", "opencl", "-o", tmp_path).status == 0
    preamble = (tmp_path / "opencl/xor_tree.cl").read_text().partition("typedef")[0]
    checks = f"_Static_assert(PLANE_DIM == {plane_dim} && plane_shuffle(5, 0) == {5 if plane_dim == 1 else 9});"
    device = [f"get_max_sub_group_size()={width}", "popcount=__builtin_popcount", "sub_group_shuffle(v,k)=9"]
    options = [f"-D{macro}" for macro in (*macros.split(), *device)]
    subprocess.run(
        ["clang-19", "-xc", "-w", "-fsyntax-only", *options, "-"], input=preamble + checks, text=True, check=True
    )


@needs("opencl")
def test_the_remainder_of_a_line_of_f64_returns(tmp_path):
    text = """
        kernel: remainder
        args: {x: "in f64[n] line=8", y: "out f64[n] line=8"}
        compute: y = x % 0.75
        launch: {cube_dim: 1, cubes: n // 8}
        body: y[CUBE_POS] = x[CUBE_POS] % 0.75
        tests: [{sizes: {n: 8000}, inputs: {x: "min(randint(-31, 32), 0) / 4"}}]
    """
    done = verify(write_spec(tmp_path, text), "-t", "opencl", "--timeout", 30)
    assert [result["status"] for result in done.results] == ["pass"], done.err


@sampled()
@pytest.mark.parametrize("target", PROBED)
def test_an_integer_is_rounded_on_its_way_through_a_narrower_float(target, tmp_path):
    text = """
        kernel: through
        args: {x: "in i32[2]", y: "out f64[4]"}
        launch: {cube_dim: 1, cubes: 1}
        body: |
          y[0], y[1], y[2] = f64(f32(x[0])), f64(f32(u32(x[0]))), f64(f32(i64(x[0])))
          y[3] = f64(f32(f16(x[1])))
        atol: 0
        rtol: 0
        tests: [{inputs: {x: [16777217, 2049]}, expect: {y: [16777216, 16777216, 16777216, 2048]}}]
    """
    done = verify(write_spec(tmp_path, text), "-t", target)
    assert {result["status"] for result in done.results} == {"pass"}, done.err
