"""`fence()` on every target, and under the emulators' own race detector."""

import pytest
from commands import RUNNABLE, cubebuild, verify
from tiers import sampled
from toolchains import ROOT, needs

SPEC = ROOT / "tests/specs/fences/last_cube.yaml"


@sampled()
@pytest.mark.parametrize("target", RUNNABLE)
def test_the_last_cube_sees_what_the_others_wrote(target):
    results = verify(SPEC, "-t", target, "-j1", "--set", "T=u8").results
    assert {each["status"] for each in results} == {"unsupported" if target == "wgsl" else "pass"}
    assert target != "wgsl" or "last_cube.yaml:21:7: `wgsl` cannot express `fence`" in results[0]["message"]


def test_no_tensor_that_cubes_share_may_stay_in_a_register_or_a_cache(tmp_path):
    assert cubebuild("gen", SPEC, "-t", "cuda,vulkan,metal", "--set", "T=u32", "-o", tmp_path, "-j1").status == 0
    text = {path.parent.name: path.read_text() for path in tmp_path.glob("*/last_cube*")}
    assert "*parts," in text["cuda"]
    assert "coherent buffer Binding2 { uint parts[]; }" in text["vulkan"]
    assert "coherent(device) device uint *parts" in text["metal"]
    assert text["metal"].count("mem_threadgroup | mem_flags::mem_device") == 2


@needs("metal")
def test_the_emulator_finds_a_race_only_without_the_fences(tmp_path):
    narrowed = "-t", "metal", "--set", "T=u32", "-j1"
    assert cubebuild("gen", SPEC, *narrowed, "-o", tmp_path).status == 0
    assert verify(SPEC, *narrowed, "--from", tmp_path).status == 0
    [file] = tmp_path.glob("metal/*.metal")
    file.write_text(file.read_text().replace("atomic_thread_fence(", "// ("))
    assert "data race" in verify(SPEC, *narrowed, "--from", tmp_path).err
