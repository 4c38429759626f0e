"""Repeats, swaps, zeroed tensors and indirect grids on each target, from Python and in the user's own files."""

import json

import numpy as np
import pytest
from commands import cubebuild as command
from commands import verify, write_spec
from tiers import sampled
from toolchains import ROOT, needs

import cubebuild
from cubebuild.runtime.base import MOST_AT_ONCE

SPECS = ROOT / "tests/specs/launches"
DEVICES = [pytest.param(name, marks=needs(name)) for name in ("cpu", "opencl", "vulkan", "wgsl")]
EMULATED = [pytest.param(name, marks=needs(name)) for name in ("cuda", "metal")]
X = np.arange(70, dtype=np.int32)


def advanced(steps):
    return np.roll(X, -steps) + steps * (steps - 1) // 2


@sampled()
@pytest.mark.parametrize("target", ["sim", *DEVICES, *EMULATED])
def test_the_specs_pass(target):
    """What is the same on every target runs on only some."""
    few = [SPECS / "halving.yaml", SPECS / "counted.yaml"]
    done = verify(*([SPECS] if target in ("sim", "cpu", "wgsl") else few), "-t", target)
    assert done.status == 0, done.out + done.err
    assert {each["status"] for each in done.results} == {"pass"}


@pytest.mark.parametrize("target", DEVICES)
def test_a_replay_follows_its_count_and_leaves_the_input_alone(target):
    advance = cubebuild.load(SPECS / "advance.yaml", target)
    x = advance.device.array(X)
    step = cubebuild.record(lambda steps: advance(steps, x))
    for steps in (3, 0, 4, 1, MOST_AT_ONCE + 3, 2):
        np.testing.assert_array_equal(step(steps).numpy(), advanced(steps))
    np.testing.assert_array_equal(x.numpy(), X)


@pytest.mark.parametrize("target", DEVICES)
def test_each_replay_zeroes_again_and_reads_its_grid_anew(target):
    counted = cubebuild.load(SPECS / "counted.yaml", target)
    wanted, units, cubes = (counted.device.array(np.full(n, 7, np.int32)) for n in (2, 1, 3))
    step = cubebuild.record(lambda: counted(wanted, units, cubes))
    for width, height in ((9, 2), (0, 5), (4, 65537), (-1, -1), (9, 2)):
        wanted[...] = np.array([width, height], np.int32)
        step()
        across = -(-max(width, 0) // 4)
        assert units.numpy().tolist() == [max(width, 0)]
        assert cubes.numpy().tolist() == ([across * height, across, height] if across else [0, 0, 0])


@needs("cpu")
def test_a_recorded_step_whose_grids_depend_on_trips():
    halving = cubebuild.load(SPECS / "halving.yaml", "cpu")
    x = halving.device.array(X)
    step = cubebuild.record(lambda levels: halving(x[: 1 << levels], levels=levels)[0])
    assert [step(levels).numpy().item() for levels in (3, 5, 0)] == [28, 496, 0]


@needs("cpu")
def test_verify_takes_the_order_from_the_manifest(tmp_path):
    assert command("gen", SPECS / "advance.yaml", "-t", "cpu", "-o", tmp_path).status == 0
    manifest = json.loads((tmp_path / "manifest.json").read_text())
    assert manifest["format"] == 2
    assert verify(SPECS / "advance.yaml", "-t", "cpu", "--from", tmp_path).status == 0
    del manifest["files"][0]["order"][0]  # the swap for an odd count
    (tmp_path / "manifest.json").write_text(json.dumps(manifest))
    done = verify(SPECS / "advance.yaml", "-t", "cpu", "--from", tmp_path)
    assert [each["status"] for each in done.results] == ["pass", "pass", "fail", "pass", "fail"]


OWN = {
    "opencl": """
        kernel void k(global const int *y, global int *next, int t) {
            next[get_global_id(0)] = y[get_global_id(0)] + t;
        }
    """,
    "cuda": "__global__ void k(const int *y, int *next, int t) { next[blockIdx.x] = y[blockIdx.x] + t; }",
    "wgsl": """
        @group(0) @binding(0) var<storage, read_write> y: array<i32>;
        @group(0) @binding(1) var<storage, read_write> next: array<i32>;
        @group(0) @binding(2) var<uniform> t: i32;
        @compute @workgroup_size(1) fn k(@builtin(workgroup_id) id: vec3u) { next[id.x] = y[id.x] + t; }
    """,
}


@sampled()
@pytest.mark.parametrize("target", [pytest.param(name, marks=needs(name)) for name in OWN])
def test_an_own_file_repeats_on_an_indirect_grid(tmp_path, target):
    suffix = {"opencl": "cl", "cuda": "cu"}.get(target, target)
    (tmp_path / f"k.{suffix}").write_text(OWN[target])
    spec = f"""
        kernel: own
        args: {{steps: i32, count: "in i32[1]", x: "in i32[5]", y: "out i32[5]"}}
        compute: y = x + steps * (steps - 1) // 2
        temporaries: {{next: "i32[5]"}}
        launches:
          add:
            repeat: steps
            trip: t
            start: {{y: x}}
            swap: [y, next]
            launch: {{cube_dim: 1, cubes: "count[0]"}}
            sources: {{{target}: {{file: k.{suffix}, entry: k, params: [y, next, t]}}}}
        tests:
          - inputs: {{steps: 3, count: [5], x: arange(5)}}
          - inputs: {{steps: 4, count: [5], x: arange(5)}}
    """
    path = write_spec(tmp_path, spec)
    assert command("gen", path, "-t", target, "-o", tmp_path / "out").status == 0
    for options in ((), ("--from", tmp_path / "out")):
        done = verify(path, "-t", target, *options)
        assert [each["status"] for each in done.results] == ["pass", "pass"], done.out + done.err
