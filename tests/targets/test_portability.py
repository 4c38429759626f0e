"""What works on one device and not on all: limits, and the width of a plane. Also `gen --spirv`."""

import os
import re
import subprocess
import sys

import pytest
from building import source_of
from commands import ADD, cubebuild, verify, write_spec
from toolchains import needs

from cubebuild.build.manifest import read_manifest
from cubebuild.support.diagnostics import UnsupportedError

SIZED = """
    kernel: sized
    args:
      y: out f32[n]
    {inputs}
    launch:
      cube_dim: {cube_dim}
      cubes: n
    body: |
      small = shared(f32, 4)
      large = shared(f32, {floats})
      small[UNIT_POS % 4] = 1
      large[UNIT_POS] = 2
      sync_cube()
      y[CUBE_POS] = small[n % 4] + large[n % 7]
"""

CUBE_TOTAL = """
    kernel: cube_total
    args:
      x: in i32[64]
      total: inout i32[1]
    launch: {cube_dim: 64, cubes: 1}
    body: |
      of_plane = plane_sum(x[UNIT_POS])
      if UNIT_POS % WIDTH == 0:
          atomic_add(total[0], of_plane)
    tests:
      - inputs: {x: 1, total: 0}
        expect: {total: 64}
"""


def generated(folder, target, cube_dim=64, floats=256, inputs=0):
    """The warnings as they are printed, by line, and as the manifest has them."""
    names = "\n    ".join(f"  x{number}: in f32[n]" for number in range(inputs))
    spec = write_spec(folder, SIZED.format(cube_dim=cube_dim, floats=floats, inputs=names))
    done = cubebuild("gen", spec, "-t", target, "-o", folder / "out")
    assert done.status == 0, done.err
    printed = [
        line.removeprefix(f"{spec}:").split(": warning: ") for line in done.err.splitlines() if "warning" in line
    ]
    [record] = read_manifest(folder / "out").files
    return [(int(place.split(":")[0]), message) for place, message in printed], list(record.warnings)


@pytest.mark.parametrize(
    ("target", "at_the_limit", "past_it", "line", "needed", "limit"),
    [
        ("opencl", {"cube_dim": 256}, {"cube_dim": 257}, 5, "257 units in a cube", 256),
        ("vulkan", {"cube_dim": [1, 1, 64]}, {"cube_dim": [1, 1, 65]}, 5, "65 units along z", 64),
        ("opencl", {"floats": 8188}, {"floats": 8189}, 10, "32772 bytes of shared memory", 32768),
        ("wgsl", {"floats": 4092}, {"floats": 4093}, 10, "16400 bytes of shared memory", 16384),
        ("wgsl", {"inputs": 7}, {"inputs": 8}, 11, "9 tensors", 8),
    ],
)
def test_passing_a_limit_is_a_warning_at_its_line(target, at_the_limit, past_it, line, needed, limit, tmp_path):
    message = f"the kernel needs {needed}, and `{target}` guarantees only {limit}"
    assert generated(tmp_path, target, **at_the_limit) == ([], [])
    assert generated(tmp_path, target, **past_it) == ([(line, message)], [message])


@needs("vulkan")
@pytest.mark.parametrize(("cube_dim", "status"), [(512, "pass"), (65536, "skip")])
def test_only_the_devices_own_limit_refuses(cube_dim, status, tmp_path):
    spec = write_spec(tmp_path, ADD.replace("cube_dim: 8", f"cube_dim: {cube_dim}"))
    assert {result["status"] for result in verify(spec, "-t", "vulkan", "--set", "T=f32").results} == {status}


@pytest.mark.parametrize(("width", "status"), [("PLANE_DIM", 0), ("32", 1), ("64", 1), ("min(PLANE_DIM, 32)", 1)])
def test_the_simulator_catches_an_assumed_plane_width(width, status, tmp_path):
    done = verify(write_spec(tmp_path, CUBE_TOTAL.replace("WIDTH", width)), "-t", "sim")
    assert done.status == status
    assert ("PLANE_DIM" in done.results[0]["message"]) == bool(status)


@needs("glslang")
def test_spirv_lies_beside_each_source_and_is_checked_like_it(tmp_path):
    out = tmp_path / "out"
    command = ("gen", write_spec(tmp_path, ADD), "-t", "vulkan", "-t", "wgsl", "-o", out)
    assert cubebuild(*command, "--spirv").status == 0
    records = read_manifest(out).files
    binaries = {record.path.name: launch.binary for record in records for launch in record.launches if launch.binary}
    assert binaries == {"add_f32.comp": "add_f32.spv", "add_i32.comp": "add_i32.spv"}
    floats, integers = (out / "vulkan" / name for name in binaries.values())
    subprocess.run(["spirv-val", "--target-env", "vulkan1.1", floats], check=True)
    assert b"OpFAdd" in subprocess.run(["spirv-dis", floats], capture_output=True, check=True).stdout
    assert cubebuild(*command, "--spirv", "--check").status == 0

    floats.write_bytes(integers.read_bytes())
    stale = cubebuild(*command, "--spirv", "--check")
    assert stale.status == 1
    assert "add_f32.spv" in stale.out + stale.err

    assert cubebuild(*command).status == 0
    assert not list(out.rglob("*.spv"))


@needs("glslang")
def test_spirv_needs_a_target_that_has_it(tmp_path):
    done = cubebuild("gen", write_spec(tmp_path, ADD), "-t", "wgsl", "--spirv", "-o", tmp_path / "out")
    assert (done.status, (tmp_path / "out").exists()) == (2, False)
    assert "vulkan" in done.err


def test_spirv_without_its_compiler_says_what_to_install(tmp_path):
    command = [sys.executable, "-m", "cubebuild", "gen", write_spec(tmp_path, ADD), "-t", "vulkan", "--spirv"]
    done = subprocess.run(command, cwd=tmp_path, env=os.environ | {"PATH": ""}, capture_output=True, text=True)
    assert (done.returncode, (tmp_path / "generated").exists()) == (3, False)
    assert "glslang-tools" in done.stderr


def test_a_missing_type_is_blamed_and_not_what_portable_code_does_with_it():
    with pytest.raises(UnsupportedError, match="`metal` cannot express the type f64"):
        source_of("metal", "y[0] = f32(log1p(f64(a)))")


BEYOND_WGSL = """
    kernel: beyond
    args:
      y: out i32[n]
    launch: {{cube_dim: 1, cubes: n}}
    body: |
      own = array(i32, {items})
      own[CUBE_POS] = table(i32, {table})[CUBE_POS]
      y[CUBE_POS] = i32({type}(own[n - 1]) * {type}(n) / 3)
"""


@pytest.mark.parametrize(
    ("change", "warning"),
    [
        ({}, None),
        ({"items": 2049}, (6, "8196 bytes of private variables in one function, and `wgsl` guarantees only 8192")),
        ({"table": [*range(2048)]}, (7, "2048 items in a table, and `wgsl` guarantees only 2047")),
        ({"type": "f64"}, (8, "`f64`, which standard `wgsl` lacks")),
    ],
    ids=["within", "private", "table", "f64"],
)
def test_what_a_browser_may_refuse_is_a_warning_at_its_line(change, warning, tmp_path):
    spec = write_spec(tmp_path, BEYOND_WGSL.format(**{"items": 2048, "table": [*range(2047)], "type": "f32"} | change))
    done = cubebuild("gen", spec, "-t", "wgsl,vulkan", "-o", tmp_path / "out")
    assert done.status == 0, done.err
    found = re.findall(r":(\d+):\d+: warning: the kernel needs (.*)", done.err)
    assert [(int(line), message) for line, message in found] == ([warning] if warning else [])
