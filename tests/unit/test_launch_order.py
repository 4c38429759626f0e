"""The order that a spec's repeats come to, what the simulator and the optimiser make of it, and what is refused."""

import json
import textwrap

import numpy as np
import pytest
from commands import cubebuild, write_spec
from toolchains import ROOT

from cubebuild.build.manifest import DamagedManifest, read_manifest
from cubebuild.codegen.generate import generate
from cubebuild.frontend.program import build_program
from cubebuild.ir.order import turns
from cubebuild.ir.serialize import from_json, to_json
from cubebuild.simulator.faults import Fault
from cubebuild.simulator.launch import simulate
from cubebuild.spec.binding import GridError, check_grids
from cubebuild.spec.reading.loader import load_file
from cubebuild.spec.variants import expand
from cubebuild.support.diagnostics import SpecError
from cubebuild.tables.registry import Targets

SPECS = ROOT / "tests/specs/launches"
HEAD = """\
kernel: k
args: {steps: i64, x: "in i32[n]", y: "out i32[n]", z: "inout f32[n]", p: "out i32[n] partial", v: "out i32[n] strided"}
temporaries: {a: "i32[n]", b: "i32[n]", count: "i32[1]"}
launches:
"""
ONE = "launch: {cube_dim: 1, cubes: 1}, body: 'a[0] = 0'"


def program_in(path):
    spec = load_file(path)
    return build_program(spec, expand(spec)[0])


def program_with(folder, *launches, head=HEAD):
    return program_in(write_spec(folder, head + textwrap.indent("\n".join(launches), "  ")))


@pytest.mark.parametrize(
    ("steps", "wanted"),
    [
        (0, ["copy_x x > y"]),
        (1, ["step x > y"]),
        (2, ["step x > next", "step next > y"]),
        (3, ["step x > y", "step y > next", "step next > y"]),
    ],
)
def test_from_an_input_to_an_output_takes_no_extra_pass(steps, wanted):
    program, names = program_in(SPECS / "advance.yaml"), ["x", "y", "next"]
    found = []
    for launch, (x, y, written), _ in turns(program.steps, names, {"steps": steps}):
        kernel = program.kernels[launch]
        found.append(f"{kernel.name} {names[x if kernel.chore else y]} > {names[written]}")
    assert found == wanted


@pytest.mark.parametrize(
    ("grid", "cubes"), [("heads[1].size", 5), ("heads.flat[0].lists[heads[1].size - 4].used", 7), ("one.flat[0]", 3)]
)
def test_a_grid_reads_a_field(tmp_path, grid, cubes):
    head = """kernel: k
structs: {List: {fields: {tag: f16, used: u8}}, Head: {fields: {lists: "List[2]", size: i64}}}
args: {y: "out i32[1] zeroed"}
temporaries: {heads: "Head[2] zeroed", one: "i32[]"}
launches:
  fill: {launch: {cube_dim: 1, cubes: 1}, body: "heads[1].size, heads[0].lists[1].used, one.flat[0] = 5, 7, 3"}
"""
    go = f"go: {{launch: {{cube_dim: 1, cubes: '{grid}'}}, body: 'atomic_add(y[0], 1)'}}"
    simulate(program_with(tmp_path, go, head=head), tensors := {"y": np.int32([0])}, {})
    assert tensors["y"].tolist() == [cubes]


def test_a_huge_count_is_followed_lazily_and_a_larger_one_refused(tmp_path):
    program = program_with(tmp_path, f"go: {{repeat: steps, {ONE}}}")
    check_grids(program, values := {"steps": 2 * 10**9, "n": 1})
    assert next(turns(program.steps, [], values)).launch == 0
    with pytest.raises(GridError, match=r"this makes 4000000000 trips.*spec\.yaml:5"):
        check_grids(program, {"steps": 4 * 10**9, "n": 1})


@pytest.mark.parametrize(("steps", "says"), [(1, None), (2, r"`y\[1\]` is left unwritten"), (3, r"reads `y\[1\]`")])
def test_what_is_unwritten_follows_its_buffer(tmp_path, steps, says):
    head = "kernel: k\nargs: {steps: i32, x: 'in i32[2]', y: 'out i32[2]'}\ntemporaries: {a: 'i32[2]'}\nlaunches:\n"
    body = "if t != 1 or UNIT_POS == 0: a[UNIT_POS] = y[UNIT_POS]"
    keys = f"repeat: steps, trip: t, start: {{y: x}}, swap: [y, a], launch: {{cube_dim: 2, cubes: 1}}, body: '{body}'"
    program, tensors = (
        program_with(tmp_path, f"go: {{{keys}}}", head=head),
        {"x": np.int32([5, 6]), "y": np.int32([0, 0])},
    )
    if says:
        with pytest.raises(Fault, match=says):
            simulate(program, tensors, {"steps": steps})
    else:
        simulate(program, tensors, {"steps": steps})
        assert tensors["y"].tolist() == [5, 6]


@pytest.mark.parametrize(
    ("keys", "index", "is_guarded"),
    [
        ("repeat: n, trip: t, launch: {cube_dim: 1, cubes: 1}", "t", False),
        ("repeat: n, trip: t, launch: {cube_dim: 1, cubes: 1}", "t + 1", True),
        ("repeat: n + 1, trip: t, launch: {cube_dim: 1, cubes: 1}", "t", True),
        ("repeat: n, trip: t, launch: {cube_dim: 1, cubes: n - t}", "t + CUBE_POS", False),
        ("repeat: n, trip: t, launch: {cube_dim: 1, cubes: n - t + 1}", "t + CUBE_POS", True),
        ("launch: {cube_dim: 1, cubes: 'count[0]'}", "CUBE_POS", True),
    ],
)
def test_a_bounds_check_goes_only_where_the_trips_prove_it(tmp_path, keys, index, is_guarded):
    source = generate(program_with(tmp_path, f"go: {{{keys}, body: 'a[{index}] = 1'}}"), Targets().get("cuda")).source
    assert ("if (" in source.rpartition("k_go(")[2]) == is_guarded


def test_the_ir_shows_and_stores_the_order():
    for name in ("in_place", "counted"):
        program = program_in(SPECS / f"{name}.yaml")
        assert to_json(from_json(to_json(program))) == to_json(program)
    shown = cubebuild("ir", SPECS / "advance.yaml").out
    assert "  for t in range(steps), the first time with x as y:\n    launch step\n    swap y and next\n" in shown


def test_only_a_manifest_that_needs_the_second_format_has_it(tmp_path):
    for name, version in (("blank", 1), ("counted", 2)):
        assert cubebuild("gen", SPECS / f"{name}.yaml", "-t", "cpu", "-o", tmp_path / name).status == 0
        text = (tmp_path / name / "manifest.json").read_text()
        assert (json.loads(text)["format"], '"indirect"' in text, '"order"' in text) == (version, *[version == 2] * 2)


def test_an_order_that_names_no_launch_is_damage(tmp_path):
    assert cubebuild("gen", SPECS / "advance.yaml", "-t", "cpu", "-o", tmp_path).status == 0
    manifest = json.loads((tmp_path / "manifest.json").read_text())
    manifest["files"][0]["order"].append(9)
    (tmp_path / "manifest.json").write_text(json.dumps(manifest))
    with pytest.raises(DamagedManifest, match="names a launch"):
        read_manifest(tmp_path)


def test_a_profile_counts_the_runs_and_finds_an_indirect_grid(tmp_path):
    path = write_spec(tmp_path, """
        kernel: k
        args: {y: "out i32[n] partial"}
        temporaries: {count: "i32[1]"}
        launches:
          settle: {launch: {cube_dim: 1, cubes: 1}, body: "count[0] = n // 2"}
          fill: {repeat: 3, launch: {cube_dim: 32, units: "count[0]"}, body: "y[ABSOLUTE_POS] = 1"}
    """)  # fmt: skip
    done = cubebuild("profile", path, "--arch", "sm_80", "--size", "n=640")
    assert "10 cubes of 32 units" in done.out and "3 times a call" in done.out, done.out + done.err


@pytest.mark.parametrize(
    ("keys", "at", "says"),
    [
        ("swap: [a, b]", "swap", "`swap` needs `repeat`"),
        ("repeat: n / 2", "n / 2", "must be an integer"),
        ("repeat: 'count[0]'", "count[", "`count` is a tensor"),
        ("repeat: t, trip: t", "t, trip", "unknown name `t`"),
        ("repeat: 2, trip: a", "a, launch", "`a` is declared twice"),
        ("repeat: 2, swap: [a]", "[a]", "takes the names of two tensors"),
        ("repeat: 2, swap: [[a, b], y]", "y]", "takes the names of two tensors"),
        ("repeat: 2, swap: [a, a]", "a]", "with itself"),
        ("repeat: 2, swap: [a, steps]", "steps]", "is not a tensor"),
        ("repeat: 2, swap: [x, y]", "x, y", "`x` is `in`"),
        ("repeat: 2, swap: [a, z]", "z]", "`a` is `i32[n]` and `z` is `f32[n]`"),
        ("repeat: 2, swap: [a, count]", "count]", "declared alike"),
        ("repeat: 2, swap: [a, p]", "p]", "`partial`"),
        ("repeat: 2, swap: [a, v]", "v]", "`strided`"),
        ("repeat: 2, swap: [[a, b], [a, y]]", "y]]", "only one other"),
        ("repeat: 2, start: {z: x}", "z:", "has its first values already"),
        ("repeat: 2, start: {y: a}", "a}", "takes an `in` tensor"),
        ("repeat: 2, start: {count: x}", "x}", "declared alike"),
    ],
)
def test_a_wrong_repeat_is_refused_at_its_place(tmp_path, keys, at, says):
    refused(tmp_path, f"go: {{{keys}, {ONE}}}", at, says)


@pytest.mark.parametrize(
    ("launch", "at", "says"),
    [
        ("go: {launch: {cube_dim: 1, cubes: 'z[0]'}, body: pass}", "z[0]", "only an integer"),
        ("go: {launch: {cube_dim: 1, cubes: 'a[0, 0]'}, body: pass}", "a[0, 0]", "has 1 axis"),
        ("go: {launch: {cube_dim: 1, cubes: 'a[0].total'}, body: pass}", "a[0].", "no field `total`"),
        ("go: {launch: {cube_dim: 1, cubes: 'count[1]'}, body: pass}", "1]", "out of bounds"),
        ("go: {launch: {cube_dim: 1, cubes: 'a[0]', cluster_dim: 2}, body: pass}", "2}", "cluster_dim"),
        (f"go: {{launches: {{one: {{{ONE}}}, again: {{launches: {{one : {{{ONE}}}}}}}}}}}", "one :", "two launches"),
        (
            f"go: {{repeat: 2, trip: t, launches: {{one: {{repeat: t + 0, swap: [y, a], {ONE}}}}}}}",
            "t + 0",
            "only temp",
        ),
    ],
)
def test_a_wrong_launch_is_refused_at_its_place(tmp_path, launch, at, says):
    refused(tmp_path, launch, at, says)


def refused(folder, launch, at, says):
    with pytest.raises(SpecError) as caught:
        program_with(folder, launch)
    [problem] = caught.value.diagnostics
    assert says in problem.message
    assert (problem.span.line, problem.span.column) == (5, launch.index(at) + 3)


@pytest.mark.parametrize("declared", ["in i32[n] zeroed", "inout i32[n] zeroed", "out i32[n] partial zeroed"])
def test_what_cannot_be_zeroed(tmp_path, declared):
    with pytest.raises(SpecError, match="`zeroed`"):
        program_with(tmp_path, f"go: {{{ONE}}}", head=HEAD.replace("in i32[n]", declared))
