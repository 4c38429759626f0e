"""Swizzled shared arrays, and shared memory past 48 KB, on targets."""

import json

import pytest
from building import TARGETS, program_of
from commands import RUNNABLE, cubebuild, verdicts, verify, write_spec
from tiers import sampled
from toolchains import ROOT, needs

from cubebuild.codegen.generate import generate

SWIZZLED = ROOT / "tests/specs/tensor_cores/swizzled.yaml"
LARGE = """
kernel: large
args: {x: "in f32[256, 64]", y: "out f32[256, 64]"}
compute: y = x[::-1]
launch: {cube_dim: 64, cubes: 1}
body: |
  flags, tile, ready = shared(u8, 3), shared(f32, 256, 64, swizzle=4), barrier()
  copy_async(tile, x, ready)
  if UNIT_POS < 3:
      flags[UNIT_POS] = 1
  wait(arrive(ready))
  for row in range(256):
      y[row, UNIT_POS] = tile[255 - row, UNIT_POS] * f32(flags[row % 3])
tests: [{}]
"""


@sampled()
@pytest.mark.parametrize("target", RUNNABLE)
def test_a_swizzle_changes_no_result(target):
    assert {each["status"] for each in verify(SWIZZLED, "-t", target).results} == {"pass"}


@needs("cuda")
def test_the_instructions_follow_a_swizzle():
    done = verify(SWIZZLED, "-t", "cuda", "--arch", "sm_80", "--device", "cuda:emulate")
    assert set(verdicts(done.results)) == {("pass", "emulated")}


@needs("cuda")
def test_dynamic_shared_memory_is_in_the_manifest_and_is_watched_for_faults(tmp_path):
    spec, out = write_spec(tmp_path, LARGE), tmp_path / "out"
    cubebuild("gen", spec, "-t", "cuda", "--arch", "sm_80", "--host", "c", "-o", out)
    launcher = (out / "cuda/large.host.cu").read_text(encoding="utf-8")
    assert (
        "MaxDynamicSharedMemorySize, 65547));\n    launch(" in launcher and "dim3(64, 1, 1), 65547, x, y)" in launcher
    )
    manifest = (out / "manifest.json").read_text(encoding="utf-8")
    assert '"dynamic_shared_bytes": 65547' in manifest  # the tile, a barrier and the flags
    assert verdicts(verify(spec, "-t", "cuda", "--from", out).results) == [("pass", "emulated")]
    [source] = out.rglob("large.cu")
    source.write_text(source.read_text(encoding="utf-8").replace("+ 65544)", "+ 65545)"), encoding="utf-8")
    [result] = verify(spec, "-t", "cuda", "--from", out).results
    assert result["status"] == "fail" and "dynamic shared array" in result["message"]


@needs("cuda")
def test_an_architecture_with_too_little_is_a_skip(tmp_path):
    [result] = verify(write_spec(tmp_path, LARGE), "-t", "cuda", "--arch", "sm_75", "--device", "cuda:emulate").results
    assert result["status"] == "skip" and "at most 65,536 bytes of shared memory" in result["message"]


@needs("cuda")
def test_profile_counts_dynamic_shared_memory(tmp_path):
    cubebuild("profile", write_spec(tmp_path, LARGE), "--arch", "sm_90", "--json", tmp_path / "profile.json")
    [launch] = json.loads((tmp_path / "profile.json").read_text(encoding="utf-8"))["results"][0]["launches"]
    assert launch["shared_bytes"] == 65547


@pytest.mark.parametrize(
    ("target", "items", "dynamic"), [("cuda", 12288, 0), ("cuda", 12289, 49156), ("hip", 12289, 0)]
)
def test_only_cuda_past_48_kb_needs_the_host_to_ask(target, items, dynamic):
    body = f"tile = shared(f32, {items})\ntile[UNIT_POS] = x[0]\nsync_cube()\ny[0] = tile[0]"
    artifact = generate(program_of(body), TARGETS.get(target))
    assert (artifact.entries[0].dynamic_shared_bytes, artifact.warnings) == (dynamic, ())
    assert ("extern __shared__" in artifact.source) == bool(dynamic)


def test_a_cube_may_have_all_of_a_processors_shared_memory_that_is_not_reserved():
    for name in TARGETS.get("cuda").table.architectures:
        table = TARGETS.get("cuda", name).table
        assert table.limits.shared_bytes == table.hardware.shared_bytes - table.hardware.shared_reserved, name
