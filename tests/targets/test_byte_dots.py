"""`dot4`: its values on every target, and the instructions that it becomes."""

import platform
import subprocess
from functools import cache

import pytest
from building import TARGETS
from commands import verify
from machine_code import machine_code
from tiers import sampled
from toolchains import PROGRAMS, ROOT, needs

from cubebuild.codegen.generate import generate
from cubebuild.project.compile import compile_spec

SPEC = ROOT / "tests/specs/byte_dots.yaml"
on_x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="it reads or runs x86 instructions")


@cache
def source(target, architecture=""):
    [(_, program)] = compile_spec(SPEC).programs
    return generate(program, TARGETS.get(target, architecture)).source


def assert_passes(*words, forms=1):
    assert [result["status"] for result in verify(SPEC, *words).results] == ["pass"] * 2 * forms


def assembly(folder, *command):
    (folder / "math.h").touch()  # a cross-compiler has no C library, and this file needs none
    options = ["-std=c11", "-O1", "-Wall", "-Wextra", "-Werror", "-ffreestanding", "-I", folder, "-x", "c", "-"]
    subprocess.run([*command, *options, "-c", "-o", folder / "dots.o"], input=source("cpu"), text=True, check=True)
    features = ["--mattr=+dotprod,+i8mm"] * any("aarch64" in word for word in command)
    return set(subprocess.check_output(["llvm-objdump-19", "-d", *features, folder / "dots.o"], text=True).split())


@sampled()
@pytest.mark.parametrize(
    "target",
    ["sim", *(pytest.param(t, marks=needs(t)) for t in ("cpu", "cuda", "metal", "opencl", "vulkan", "wgsl"))],
)
def test_every_pairing_of_signs_is_exact(target):
    assert_passes("-t", target, forms=2 if target in ("vulkan", "wgsl") else 1)


@sampled()
@needs("hip")
@pytest.mark.parametrize("architecture", ["gfx942", "gfx1100"])
def test_amds_instructions_are_exact(architecture):
    assert_passes("-t", "hip", "--arch", architecture)


@sampled()
@on_x86
@needs("cpu")
@pytest.mark.parametrize(
    "options", ["-march=x86-64", "-march=native -mno-avx512f", "-march=native -mno-avx512vnni -mno-avxvnni"]
)
def test_processors_without_vnni_are_exact(options, monkeypatch):
    monkeypatch.setenv("CC", f"cc {options}")
    assert_passes("-t", "cpu")


@needs("cuda", "cuobjdump")
def test_nvidia_takes_dp4a():
    found = set(machine_code(source("cuda", "sm_90"), "sm_90").named("IDP"))
    assert {"IDP.4A.S8.S8", "IDP.4A.U8.U8", "IDP.4A.U8.S8"} <= found


@needs("hip", "llvm-objdump")
@pytest.mark.parametrize(("architecture", "signed"), [("gfx942", "v_dot4c_i32_i8"), ("gfx1201", "v_dot4_i32_iu8")])
def test_amd_takes_v_dot4(architecture, signed, tmp_path):
    from cubebuild.runtime.toolchains.hiprtc import compile_code_object

    (tmp_path / "dots.co").write_bytes(compile_code_object(source("hip", architecture), architecture))
    listing = subprocess.check_output(["llvm-objdump-19", "-d", tmp_path / "dots.co"], text=True)
    assert signed in listing and "v_dot4_u32_u8" in listing


@on_x86
@needs("llvm-objdump")
@pytest.mark.parametrize("compiler", [pytest.param(PROGRAMS[name], marks=needs(name)) for name in ("cc", "clang")])
@pytest.mark.parametrize("processor", ["cascadelake", "alderlake"])
def test_x86_takes_vnni_where_it_has_it(compiler, processor, tmp_path):
    assert "vpdpbusd" in assembly(tmp_path, compiler, f"-march={processor}")


@on_x86
@needs("clang", "llvm-objdump")
@pytest.mark.parametrize(
    ("processor", "wanted"), [("haswell", {"vpmaddubsw"}), ("sierraforest", {"vpdpbusd", "vpdpbssd", "vpdpbuud"})]
)
def test_x86_takes_the_best_that_it_has(processor, wanted, tmp_path):
    assert wanted <= assembly(tmp_path, PROGRAMS["clang"], f"-march={processor}")


@needs("clang", "llvm-objdump")
@pytest.mark.parametrize(
    ("version", "wanted"),
    [("armv8-a", set()), ("armv8.2-a+dotprod", {"sdot", "udot"}), ("armv8.6-a", {"sdot", "udot", "usdot"})],
)
def test_arm_takes_sdot_where_it_has_it(version, wanted, tmp_path):
    found = assembly(tmp_path, PROGRAMS["clang"], "--target=aarch64-linux-gnu", f"-march={version}")
    assert found & {"sdot", "udot", "usdot"} == wanted
