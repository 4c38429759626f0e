"""Several ways to do one job, some of several launches."""

import json
import os
import platform
import subprocess
import sys

import numpy as np
import pytest
from commands import RUNNABLE, cubebuild, verify, write_spec
from tiers import sampled, slow
from toolchains import ROOT, needs

from cubebuild import load
from cubebuild.ir.serialize import from_json, to_json

TOTAL = ROOT / "tests/specs/strategies/total.yaml"

# Each strategy gives itself away.
MARKED = """
    kernel: marked
    args: {x: "in i32[n]", y: "out i32[1]"}
    strategies:
      never:
        default_on: []
        launch: {cube_dim: 1, cubes: 1}
        body: y[0] = 0
      on_gpus:
        default_on: gpu
        launch: {cube_dim: 1, cubes: 1}
        body: y[0] = 1
      even:
        when: n < 10
        require: n % 2 == 0
        launch: {cube_dim: 1, cubes: 1}
        body: y[0] = 2
      elsewhere:
        targets: wgsl
        launch: {cube_dim: 1, cubes: 1}
        body: y[0] = 3
      general:
        tune: {MARK: [4, 5]}
        launch: {cube_dim: 1, cubes: 1}
        body: y[0] = MARK
"""


@sampled()
@needs("cpu")
@pytest.mark.skipif(platform.machine() != "x86_64", reason="names x86 processors")
@pytest.mark.parametrize(
    ("processor", "pins", "lanes"),
    [("x86-64", {}, 4), ("x86-64-v3", {}, 8), ("x86-64", {"VECTOR_LANES": [16, 2]}, 16)],
)
def test_vector_lanes_default_to_the_width_of_the_registers(tmp_path, processor, pins, lanes):
    text = MARKED.replace("MARK: [4, 5]", "VECTOR_LANES: [16, 8, 4, 2]").replace("= MARK", "= VECTOR_LANES")
    text += '      last: {launch: {cube_dim: 1, cubes: 1}, body: "y[0] = 0"}\n'
    kernel = f"cubebuild.load({str(write_spec(tmp_path, text))!r}, 'cpu', variants={pins})"
    script = f"import cubebuild, numpy; print(*{kernel}(numpy.zeros(11, 'i4')))"
    done = subprocess.run(
        [sys.executable, "-c", script],
        env=os.environ | {"CC": f"cc -march={processor}"},
        capture_output=True,
        text=True,
    )
    assert done.stdout.strip() == str(lanes), done.stderr


def files(folder, target):
    records = json.loads((folder / "manifest.json").read_text())["files"]
    ranked = sorted((each for each in records if each["target"] == target), key=lambda each: each["rank"])
    return [(each["file"], each["strategy"], each["when"]) for each in ranked]


@sampled()
@pytest.mark.parametrize("target", ["sim", *RUNNABLE])
def test_every_strategy_and_tune_value_is_verified(target):
    done = verify(TOTAL, "-t", target, "--set", "T=f16")
    assert {result["status"] for result in done.results} == {"pass"}, done.err
    ran = {(result["strategy"], result["variant"].get("UNITS")) for result in done.results}
    assert ran == {("in_lines", None), ("two_pass", 8), ("two_pass", 16), ("serial", None)}


@needs("cpu")
@pytest.mark.parametrize(
    ("target", "size", "pins", "mark"),
    [
        ("cpu", 4, {}, 2),
        ("cpu", 5, {}, 4),
        ("cpu", 12, {}, 4),
        ("cpu", 12, {"strategy": "even"}, 2),
        ("cpu", 5, {"MARK": 5}, 5),
        ("cpu", 5, {"strategy": "never"}, 0),
        ("sim", 4, {}, 1),
    ],
)
def test_a_call_takes_the_first_that_suits_the_device_and_the_sizes(tmp_path, target, size, pins, mark):
    kernel = load(write_spec(tmp_path, MARKED), target, variants=pins)
    assert kernel(x=np.zeros(size, np.int32)) == mark


@needs("opencl")
@pytest.mark.parametrize("requirement", ["n > 0", "PLANE_DIM > 0"])
def test_a_call_passes_over_a_strategy_that_is_too_large_for_the_device(tmp_path, requirement):
    text = f"""
        kernel: roomy
        args: {{x: "in i32[n]", y: "out i32[1]"}}
        strategies:
          greedy:
            require: {requirement}
            launch: {{cube_dim: 1, cubes: 1}}
            body: |
              tile = shared(i32, 2**22)
              tile[n] = 1
              y[0] = tile[x[0]]
          modest:
            launch: {{cube_dim: 1, cubes: 1}}
            body: y[0] = 2
    """
    assert load(write_spec(tmp_path, text), "opencl")(x=np.ones(1, np.int32)) == 2


@pytest.mark.parametrize("target", ["sim", *(pytest.param(name, marks=needs(name)) for name in ("cpu", "opencl"))])
def test_temporaries_grow_with_the_sizes(target):
    kernel = load(TOTAL, target, variants={"strategy": "two_pass"})
    for size in (5, 3000, 40):
        assert [each.item() for each in kernel(x=np.ones(size, np.float32))] == [size, size]


def test_a_temporary_can_take_its_shape_from_an_argument(tmp_path):
    text = """
        kernel: halves
        args: {x: "in f32[m, n]", y: "out f32[m, (n + 1) // 2]"}
        strategies:
          staged:
            temporaries: {t: "f32[y.shape[1], x.size]"}
            launch: {cube_dim: 1, units: y.size}
            body: y.flat[ABSOLUTE_POS] = f32(100 * t.shape[0] + t.shape[1])
    """
    assert load(write_spec(tmp_path, text), "sim")(np.ones((2, 5), np.float32)).tolist() == [[310] * 3] * 2


def test_gen_writes_the_defaults_and_gives_the_last_resort_the_plain_name(tmp_path):
    spec, out = write_spec(tmp_path, MARKED), tmp_path / "out"
    assert cubebuild("gen", spec, "-t", "cpu", "-t", "cuda", "-o", out).status == 0
    assert files(out, "cpu") == [("marked_even.c", "even", ["n < 10"]), ("marked.c", "general", [])]
    assert files(out, "cuda") == [("marked.cu", "on_gpus", [])]
    assert cubebuild("gen", spec, "-t", "cuda", "-o", out, "--set", "strategy=never").status == 0
    assert [name for name, _, _ in files(out, "cuda")] == ["marked.cu", "marked_never.cu"]


@slow
@needs("opencl")
def test_verify_from_runs_what_was_written_and_misses_a_default(tmp_path):
    cubebuild("gen", TOTAL, "-t", "opencl", "-o", tmp_path)
    done = verify(TOTAL, "--from", tmp_path, "--set", "T=f32")
    assert {(each["strategy"], each["status"]) for each in done.results} == {("in_lines", "pass"), ("two_pass", "pass")}
    manifest = json.loads((tmp_path / "manifest.json").read_text())
    manifest["files"] = [each for each in manifest["files"] if each["strategy"] != "in_lines"]
    (tmp_path / "manifest.json").write_text(json.dumps(manifest))
    assert verify(TOTAL, "--from", tmp_path, "--set", "T=f32").status == 1


def test_a_launch_takes_only_the_buffers_that_it_uses(tmp_path):
    cubebuild("gen", TOTAL, "-t", "opencl", "-o", tmp_path, "--set", "T=f32", "--set", "strategy=two_pass")
    [record] = json.loads((tmp_path / "manifest.json").read_text())["files"]
    assert [launch["slots"] for launch in record["launches"]] == [[2], [0, 2, 3], [1, 3]]
    assert record["bindings"][3]["temporary_bytes"] == "ceil_div(n, 32) * 4 * 4"


@needs("glslang")
def test_each_launch_has_its_own_spirv(tmp_path):
    cubebuild("gen", TOTAL, "-t", "vulkan", "-o", tmp_path, "--spirv", "--set", "T=f32")
    listings = [subprocess.check_output(["spirv-dis", tmp_path / f"vulkan/total_f32.{n}.spv"]) for n in range(3)]
    assert [b"OpAtomicIAdd" in listing for listing in listings] == [False, True, False]


def test_the_simulator_finds_a_read_of_a_temporary_that_nothing_wrote(tmp_path):
    spoilt = TOTAL.read_text().replace(
        "if UNIT_POS == 0:\n              partial", "if part > 0 == UNIT_POS:\n              partial"
    )
    done = verify(write_spec(tmp_path, spoilt), "-t", "sim", "--set", "strategy=two_pass")
    assert done.status == 1
    assert "which is unwritten" in done.err


def test_the_ir_of_several_launches_round_trips():
    text = cubebuild("ir", TOTAL, "--json", "--set", "T=f32", "--set", "strategy=two_pass").out.strip()
    assert to_json(from_json(text)) == text


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("strategies:", "body: pass\nstrategies:", "has no `body` of its own"),
        ("strategies:", "variants: {strategy: [1, 2]}\nstrategies:", "by which one of `strategies` is chosen"),
        ("    body: y[0] = 0\n", "", "a strategy needs a `body`"),
        ("default_on: gpu", "default_on: gpus", "`gpu`"),
        ("targets: wgsl", "targets: wsgl", "did you mean `wgsl`?"),
        ("MARK: [4, 5]", "n: [4, 5]", "`n` is declared twice"),
        ("y[0] = 3", "y[0] = MARK", "unknown name `MARK`"),
        ("when: n < 10", "when: PLANE_DIM < 10", "only `require` and the body"),
        ("when: n < 10", "temporaries: {t: 'i32[k]'}", "unknown name `k`"),
        ("when: n < 10", "temporaries: {t: 'i32[t.size]'}", "`t` is a tensor"),
        ("when: n < 10", "temporaries: {t: 'out i32[n]'}", "by its type and shape"),
    ],
)
def test_a_mistake_is_an_error_at_its_line(tmp_path, old, new, words):
    path = write_spec(tmp_path, MARKED)
    path.write_text(path.read_text().replace(old, new))
    done = cubebuild("check", path)
    assert done.status == 2
    assert done.err.startswith(f"{path}:") and words in done.err
