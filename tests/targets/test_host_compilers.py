"""Whatever options a user's own host builds a file with by default, the file is right or does not compile."""

import re
import subprocess

import pytest
from building import TARGETS, program_of, source_of
from toolchains import needs

from cubebuild.codegen.generate import generate

pytestmark = needs("clang")

ARGS = "{y: 'inout i32[n]', z: 'inout u64[n]'}"
UPDATES = ("add", "sub", "min", "max", "and", "or", "xor", "exchange")
IN_SHARED = "s = shared(i32, 1)\ns[0] = 0\nsync_cube()\natomic_add(s[0], 1)\nsync_cube()\ny[UNIT_POS + 1] = s[0]\n"
ON_TENSORS = "".join(f"atomic_{op}({name}[0], 3)\n" for op in UPDATES for name in "yz")
ON_TENSORS += "atomic_cas(y[0], 1, 2)\natomic_cas(z[0], 1, 2)\n"


def clang(source, *options):
    return subprocess.run(["clang-19", *options, "-o", "-", "-"], input=source, capture_output=True, text=True)


@pytest.mark.parametrize(("standard", "has_scope"), [("1.2", False), ("2.0", True), ("3.0", True), ("3.0", False)])
def test_opencl_atomics_on_tensors_have_the_devices_scope_where_there_is_one(standard, has_scope):
    source = source_of("opencl", IN_SHARED + ON_TENSORS, ARGS)
    if not has_scope:
        source = "#undef __opencl_c_atomic_scope_device\n" + source
    done = clang(source, "-xcl", f"-cl-std=CL{standard}", "-target", "spir64", "-Werror", "-O1", "-S", "-emit-llvm")
    assert done.returncode == 0, done.stderr
    calls = re.findall(r"call .*@_Z\d+(atom\w+)\((.*)\)", done.stdout)
    on_tensors = [(name, arguments) for name, arguments in calls if "addrspace(3)" not in arguments]
    assert (len(calls), len(on_tensors)) == (19, 18)
    for name, arguments in on_tensors:  # 2 is memory_scope_device
        assert ("_explicit" in name and arguments.endswith(" 2")) == has_scope


def test_only_atomics_on_tensors_ask_for_a_newer_opencl():
    for body, is_wanted in ((IN_SHARED, False), (ON_TENSORS, True)):
        assert generate(program_of(body, ARGS), TARGETS.get("opencl")).gains_from_newest == is_wanted


@pytest.mark.parametrize(
    ("version", "maths", "element", "is_refused"),
    [
        (310, "-ffast-math", "f32", True),
        (230, "-ffinite-math-only", "f16", True),
        (310, "-ffast-math", "i32", False),
        (310, "-fno-fast-math", "f32", False),
        (320, "-ffast-math", "f32", False),
    ],
)
def test_metal_refuses_the_fast_maths_that_it_cannot_turn_off(version, maths, element, is_refused, tmp_path):
    (tmp_path / "metal_stdlib").write_text("the library\n")
    source = source_of("metal", "y[UNIT_POS] = y[UNIT_POS] * 3", f"{{y: 'inout {element}[n]'}}")
    done = clang(source, "-xc++", "-E", maths, f"-D__METAL_VERSION__={version}", "-I", tmp_path)
    assert (done.returncode != 0, "turn fast maths off" in done.stderr) == (is_refused, is_refused)
    assert ("math_mode(safe)" in done.stdout.partition("the library")[0]) == (version >= 320)
