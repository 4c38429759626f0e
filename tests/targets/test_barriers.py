"""Barriers in the places where the drivers for CPUs have gone wrong, and the text that keeps them right."""

import pytest
from building import TARGETS, program_of
from commands import verify
from tiers import sampled
from toolchains import ROOT, driver_environment, needs

from cubebuild.codegen.generate import generate
from cubebuild.tables.registry import Targets

SPECS = [ROOT / "tests/specs/barriers", ROOT / "tests/conformance/reported/branch_after_barrier.yaml"]
ARGS, LAUNCH = "{k: i32, x: 'in f32[64] line=8', y: 'out f32[64] line=8'}", "{cube_dim: 8, cubes: 1}"
EXCHANGE = "tile[UNIT_POS] = v\nsync_cube()\nv = tile[7 - UNIT_POS]\nsync_cube()\n"


def source(middle, target=None):
    body = f"tile = shared(line(f32, 8), 8)\nv = x[UNIT_POS]\n{middle}y[UNIT_POS] = v"
    return generate(program_of(body, ARGS, LAUNCH), target or TARGETS.get("opencl")).source


def under(header, block):
    return header + "".join(f"\n    {line}" for line in block.splitlines()) + "\n"


@sampled()
@pytest.mark.parametrize(
    ("target", "driver"),
    [
        pytest.param("sim", None),
        pytest.param("opencl", None, marks=needs("opencl")),
        pytest.param("opencl", "pocl-5", marks=needs("opencl", "pocl-5")),
        pytest.param("vulkan", None, marks=needs("vulkan")),
    ],
)
def test_every_unit_goes_its_own_way(target, driver, monkeypatch):
    for variable, value in (driver_environment(driver) if driver else {}).items():
        monkeypatch.setenv(variable, value)
    done = verify(*SPECS, "-t", target)
    assert {result["status"] for result in done.results} == {"pass"}, done.err
    assert sum(result["architecture"] is None for result in done.results) == 13


def test_no_barrier_of_opencl_is_left_in_a_branch():
    """PoCL's time to compile would double with each."""
    text = source("".join(under(f"if k > {limit}:", EXCHANGE) for limit in range(3)))
    barriers = [line for line in text.splitlines() if line.lstrip().startswith("barrier(")]
    assert barriers == ["    barrier(CLK_LOCAL_MEM_FENCE);"] * 6


def test_a_kernel_without_barriers_has_nothing_for_pocl():
    text = source("v = f32(v > 0)\n")
    assert "POCL" not in text and "whole_" not in text and "region" not in text


def test_a_mask_that_only_chooses_among_floats_is_left_alone():
    assert "whole_int8(v > " in source(EXCHANGE + "v = f32(v > 0)\n")
    assert "whole_" not in source(EXCHANGE + "v = where((v > 0) & (v < 9), v, -v)\n")


def test_a_target_with_its_own_shell_gets_what_the_table_of_opencl_needs(tmp_path):
    (tmp_path / "own").mkdir()
    (tmp_path / "own/target.yaml").write_text("target: own\nextends: opencl\n")
    (tmp_path / "own/kernel.j2").write_text("{{ functions | join }}\n{{ launches[0].body }}")
    text = source(under("for i in range(k):", EXCHANGE), Targets([tmp_path]).get("own"))
    assert "#define sync_region()" in text and "    sync_region();" in text


def test_only_pocl_pays_for_the_added_barriers():
    others = source(under("for i in range(k):", EXCHANGE)).partition("\n#else\n")[2]
    assert others.startswith("#define begin_regions()\n#define sync_region()\n#endif")


def test_every_unit_ends_at_one_barrier_for_pocl():
    text = source(EXCHANGE + "if UNIT_POS > k:\n    return\n").partition("begin_regions();")[2]
    assert "return" not in text and text.endswith("    sync_region();\n}\n")


def test_only_nested_branches_in_a_loop_are_joined_before_their_barrier():
    flat = under("if UNIT_POS > k:", "y[0] = v")
    nested = under("if UNIT_POS < 4:", flat) + under("else:", under("if UNIT_POS < k:", "y[1] = v"))
    looped = source(under("for i in range(k):", EXCHANGE + nested + "sync_cube()"))
    assert looped.count("join_branches();") == looped.count("join_branches();\n        barrier(") == 1
    assert "#define join_branches()\n" in looped.partition("\n#else\n")[2]
    assert "join_branches" not in source(nested + EXCHANGE)
    assert "join_branches" not in source(under("for i in range(k):", flat + EXCHANGE))
