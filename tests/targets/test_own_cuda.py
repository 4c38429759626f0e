"""Users' own CUDA and HIP files, on the emulator."""

import re
import shutil
import struct
from pathlib import Path

import numpy as np
import pytest
from commands import verdicts, verify, write_spec
from tiers import slow
from toolchains import ROOT, needs

from cubebuild.ir.sources import OwnSource, SourceFile
from cubebuild.runtime import discover
from cubebuild.runtime.devices import cuda as devices
from cubebuild.runtime.errors import CompileError, LaunchError, NotEmulated
from cubebuild.runtime.memory import aligned_bytes
from cubebuild.runtime.own import cuda
from cubebuild.runtime.own.interface import BoundTensor

FILES = Path(__file__).with_name("own_cuda")
pytestmark = needs("cuda")


def emulator(runner):
    return watching(discover(runner))


def watching(devices):
    return next(each for each in devices if each.info.evidence == "emulated").looking_for_faults(is_generated=False)


def compiled(file, entry, runner="cuda", **keys):
    return emulator(runner).compile_own(OwnSource(SourceFile(FILES / file), entry, **keys))


def run(kernel, dtype, units, *values):
    storage = aligned_bytes(64)
    storage[:] = 0
    kernel.launch([BoundTensor("y", kernel.device.upload(storage, 0, 64)), *values], (1, 1, 1), (units, 1, 1), [])
    return storage.view(dtype)[0]


@slow
@pytest.mark.parametrize(
    ("runner", "file", "entry"),
    [
        ("cuda", "shared.cu", "intrinsics"),
        ("cuda", "shared.cu", "primitives"),
        ("cuda", "nvidia.cu", "instructions"),
        pytest.param("hip", "shared.cu", "intrinsics", marks=needs("hip")),
        pytest.param("hip", "shared.cu", "primitives", marks=needs("hip")),
    ],
)
def test_a_kernel_that_checks_itself_finishes(runner, file, entry):
    kernel = compiled(file, entry, runner, architecture="gfx942" * (runner == "hip"))
    assert run(kernel, np.int32, 128) == 128
    assert runner == "hip" or "checked by NVRTC" in kernel.driver


def test_the_conformance_case_passes():
    done = verify(ROOT / "tests/conformance/sources/cuda/right")
    assert verdicts(done.results) == [("pass", "emulated")]


def test_a_whole_program_gives_up_its_kernel_and_runs_no_host_code(tmp_path, monkeypatch):
    folder = tmp_path / 'a "fol\\der" für it'
    folder.mkdir()
    monkeypatch.chdir(tmp_path)
    (folder / "my.cu").write_bytes(b"\xef\xbb\xbf" + (FILES / "program.cu").read_bytes().replace(b"\n", b"\r\n"))
    spec = """
        kernel: apply
        args: {w: "in f32[8]", y: "out f32[8]"}
        compute: y = 2 * 3 * w[::-1] + 10 * (1 + arange(8) % 2) + 200 + 3000 + 0.5
        launch: {cube_dim: 8, cubes: 1}
        sources:
          cuda:
            file: my.cu
            entry: apply<REAL>
            params: [y, [1, 0, 3.0, 10, 20, 100, 200], w, [0.25, 0.5]]
            constants: {offset: 3000}
            shared_bytes: 32
        tests: [{name: random}]
    """
    done = verify(write_spec(folder, spec))
    assert verdicts(done.results) == [("pass", "emulated")], done.out
    assert "device code checked by NVRTC" in done.results[0]["driver"]
    assert not list(tmp_path.rglob("ran"))


def test_a_wrong_entry_is_shown_under_sources(tmp_path):
    write_spec(tmp_path, "__global__ void fill(float *y) { *y = 1; }", "my.cu")
    spec = """kernel: fill
args: {y: "out f32[1]"}
launch: {cube_dim: 1, cubes: 1}
tests: [{expect: {y: 1}}]
sources:
  cuda: {file: my.cu, entry: fil, params: [y]}
"""
    [result] = verify(write_spec(tmp_path, spec), "-t", "cuda").results
    assert re.search(r"spec.yaml:6:\d+: error: my.cu has no kernel `fil`", result["message"])


def test_the_kernels_of_a_file_are_listed():
    apply, sample, hazard = cuda.kernels_in(SourceFile(FILES / "program.cu"))
    assert (apply.entry, apply.template_parameters) == ("app::ops::apply", ("typename T", "int count = 8"))
    assert sample.span.line == 51
    assert [(each.name, each.kind) for each in hazard.formals] == [
        ("y", "buffer"),
        ("choice", "value"),
        ("zero", "value"),
    ]
    assert hazard.formals[0].element.name == "f32"


@pytest.fixture(scope="module")
def hazard():
    return compiled("program.cu", "hazard", architecture="sm_90")


@pytest.mark.parametrize(
    ("choice", "kind", "words"),
    [
        (0, NotEmulated, "a shift by"),
        (1, NotEmulated, "a cast to an integer"),
        (2, LaunchError, "by zero"),
        (3, LaunchError, "misaligned"),
        (4, NotEmulated, "`pmevent`"),
        (5, LaunchError, "assertion failed: zero"),
    ],
)
def test_what_the_host_would_do_otherwise_stops_at_its_line(hazard, choice, kind, words):
    with pytest.raises(kind, match=words) as stop:
        run(hazard, np.float32, 1, struct.pack("i", choice), bytes(4))
    assert re.search(rf"(:|line ){55 + choice}\b", str(stop.value))


def test_the_architecture_and_the_launch_bounds_count(hazard):
    assert run(hazard, np.float32, 1, struct.pack("i", 6), bytes(4)) == 900
    with pytest.raises(LaunchError, match="__launch_bounds__"):
        run(hazard, np.float32, 5, struct.pack("i", 7), bytes(4))


def test_what_is_not_emulated_is_a_skip_that_names_it(tmp_path):
    spec = f"""
        kernel: sample
        args: {{y: "out f32[1]"}}
        compute: y = 1.0
        launch: {{cube_dim: 1, cubes: 1}}
        sources: {{cuda: {{file: "{FILES / "program.cu"}", params: [y, 0]}}}}
        tests: [{{name: once}}]
    """
    done = verify(write_spec(tmp_path, spec))
    assert verdicts(done.results) == [("skip", "compiled")]
    assert re.search(r"program\.cu:51:.*(tex1Dfetch|cudaTextureObject_t)", " ".join(done.out.split()))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("__global__ void k(int *y) {\n*y = tipo; }", r"k\.cu:2:.*tipo"),
        ("int host() { return 1; }\n__global__ void k(int *y) { *y = host(); }", r"k\.cu:2:.*host"),
        ("__global__ void k(int *y) {\n*y = __shfl(1, 0); }", r"k\.cu:2:.*__shfl"),
        ('\n#include "mine.h"\n__global__ void k() {}', r"k\.cu:2:.*no header `mine.h`"),
        ("__global__ void other() {}", "no kernel `k`; its kernels are `other`"),
    ],
)
def test_a_mistake_is_an_error_at_its_line(tmp_path, text, words):
    (tmp_path / "k.cu").write_text(text)
    with pytest.raises(CompileError, match=words):
        compiled(tmp_path / "k.cu", "k")


@slow
@needs("clang")
def test_clang_can_be_the_host_s_compiler(monkeypatch):
    monkeypatch.setenv("CXX", shutil.which("clang++-19"))
    device = watching(devices.discover())
    kernel = device.compile_own(OwnSource(SourceFile(FILES / "nvidia.cu"), "instructions"))
    assert "clang" in kernel.driver
    assert run(kernel, np.int32, 128) == 128
