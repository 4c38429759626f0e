"""A spec's names may be those of the C library and the vendors' headers. header_names.py finds such names."""

import subprocess

import pytest
from building import TARGETS, source_of
from commands import RUNNABLE, cubebuild, verify, write_spec
from tiers import sampled
from toolchains import needs

from cubebuild.codegen.names import Namer
from cubebuild.tables.registry import Targets

FUNCTIONS = "lerp ffs nextup roundeven fmaximum powi truncate texture hfloor dadd timezone FILE lane_mask"
VARIABLES = "BIG_ENDIAN EXIT_SUCCESS LINE_MAX MOD_OFFSET MASK1 INTTYPE SNAN EIO TMP_MAX step length daylight"


def spec_of(kernel):
    functions = "".join(
        f"  def {name}(a, b, t):\n      for _ in range(i32(t)):\n          a += b\n      return a\n"
        for name in FUNCTIONS.split()
    )
    names = VARIABLES.split()
    steps = "".join(f"  total = {name}(total, x[0], x[1])\n" for name in FUNCTIONS.split())
    return (
        f"kernel: {kernel}\nargs: {{x: 'in f32[2]', y: 'out f32[1]', {', '.join(f'{name}: f32' for name in names)}}}\n"
        f"functions: |\n{functions}launch: {{cube_dim: 1, cubes: 1}}\n"
        f"body: |\n  total = {' + '.join(names)}\n{steps}  y[0] = total\n"
        f"tests:\n  - inputs: {{x: 1, {', '.join(f'{name}: 1' for name in names)}}}\n"
        f"    expect: {{y: {len(names) + len(FUNCTIONS.split())}}}\n"
    )


@sampled()
@pytest.mark.parametrize("target", RUNNABLE)
def test_they_compile_and_run(target, tmp_path):
    done = verify(write_spec(tmp_path, spec_of("ffsl")), "-t", target)
    assert [each["status"] for each in done.results] == ["pass"], done.err


@pytest.mark.parametrize(
    ("target", "command"),
    [
        pytest.param("cuda", ["nvcc", "-std=c++20", "-c", "basename.host.cu"], marks=needs("nvcc")),
        pytest.param(
            "cpu", ["cc", "-D_GNU_SOURCE", "-fsyntax-only", "basename.c", "basename.host.c"], marks=needs("cc")
        ),
    ],
)
def test_they_compile_in_the_newest_dialects(target, command, tmp_path):
    spec = write_spec(tmp_path, spec_of("basename"))
    assert cubebuild("gen", spec, "-t", target, "--host", "c", "-o", tmp_path).status == 0
    assert "lerp" in (tmp_path / target / f"basename{TARGETS.get(target).extension}").read_text()
    subprocess.run(command, cwd=tmp_path / target, check=True)


@pytest.mark.parametrize(("target", "name"), [("cpu", "bind_"), ("cuda", "bind_"), ("opencl", "bind")])
def test_a_kernel_that_is_linked_replaces_no_function_of_the_c_library(target, name):
    assert Namer(TARGETS.get(target)).declare("kernel", "bind", file_level=True) == name


def test_a_variable_may_hide_a_function():
    assert " timezone = " in source_of("cuda", "timezone = x[k]\ny[0] = timezone * timezone")


def test_a_projects_target_adds_words_from_a_file(tmp_path):
    folder = write_spec(tmp_path, "{target: mine, extends: cpu, reserved: one}", "targets/mine/target.yaml").parent
    (folder / "reserved.txt").write_bytes("\ufeff# four\r\ntwo\r\n".encode())
    namer = Namer(Targets([folder.parent]).get("mine"))
    assert [namer.declare(name, name) for name in ("one", "two", "EIO", "four")] == ["one_", "two_", "EIO_", "four"]
