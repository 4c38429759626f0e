"""From doubts to verdicts. The doubts are made by hand, so no solver has a part in this."""

import re
import textwrap

import pytest
from commands import verify, write_spec

from cubebuild.project.compile import compile_spec
from cubebuild.prove.doubts import Doubt, Property, Unit, Witness
from cubebuild.prove.judge import judge
from cubebuild.prove.ranges import ranges_of

ARGS = "{x: 'in f32[n]', y: 'out f32[n]'}"
ONE_UNIT = "{cube_dim: 1, cubes: 1}"
VAST = 2**31 - 2**24


def spec_text(body, args=ARGS, launch="{cube_dim: 8, units: n}", more=""):
    code = textwrap.indent(textwrap.dedent(body).strip("\n"), "  ")
    return f"kernel: demo\nargs: {args}\n{more}\nlaunch: {launch}\nbody: |\n{code}\n"


@pytest.fixture
def findings(tmp_path):
    """Of a spec that has one doubt, with one witness. An overflow is doubted in the operation that `at` spells."""

    def judged(text, property, values, cubes=(), data=None, plane_dim=32, at=""):
        spec, [(variant, program)] = compile_spec(write_spec(tmp_path, text))
        span = program.span
        for number, line in enumerate(text.split("\n"), 1):
            if at and at in line:
                span = span._replace(line=number, column=line.index(at) + 1, length=len(at), text=line)
        witness = Witness(values, plane_dim, tuple(Unit((cube, 0, 0), (0, 0, 0)) for cube in cubes), data or {})
        return judge(spec, variant, program, [Doubt(Property(property), 0, span, "it may fail", (witness,))])

    return judged


def unproved(found):
    return {str(key): each.verdict for key, each in found.items() if each.verdict != "proved"}


def assert_its_test_fails(folder, text, finding):
    test = finding.advice.split("\n\n")[1]
    [result] = verify(write_spec(folder, f"{text}tests:\n{test}\n"), "-t", "sim").results
    assert (result["status"], result["evidence"]) == ("fail", "simulated")
    assert f"{finding.problems[0].span}: error: " in result["message"]


@pytest.mark.parametrize(
    ("property", "body", "words", "n"),
    [
        ("bounds", "y[ABSOLUTE_POS] = 0", "index 1 is out of bounds", 1),
        ("races", "if UNIT_POS == 0:\n    y[0] = 1", r"data race on `y\[0\]`", 9),
        ("barriers", "if ABSOLUTE_POS < n:\n    sync_cube()", "only some units of a cube", 1),
        ("division", "if ABSOLUTE_POS < n:\n    y[ABSOLUTE_POS] = f32(9 // (n // 40 - 1))", "by zero", 40),
        ("division", "for j in range(0, 4, n // 100):\n    sync_cube()", "step of this range is zero", 1),
        ("assertions", "assert n < 30", "assertion failed", 30),
    ],
)
def test_a_fault_refutes_its_property_at_the_smallest_size(findings, property, body, words, n):
    found = findings(spec_text(body), property, {"n": 75})
    assert unproved(found) == {property: "refuted"}
    assert re.search(words, found[property].message) and found[property].sizes == {"n": n}


def test_a_fault_of_another_property_refutes_that_one(findings):
    found = findings(spec_text("y[ABSOLUTE_POS] = 0"), "races", {"n": 3})
    assert unproved(found) == {"races": "unknown", "bounds": "refuted"}
    assert "first meets the fault at" in found["races"].message


GUARDED = "if ABSOLUTE_POS < n:\n    y[ABSOLUTE_POS] = {}"
GATHER = {
    "body": GUARDED.format("x[at[ABSOLUTE_POS, 1]]"),
    "args": "{at: 'in i32[n, 2]', x: 'in f32[200]', y: 'out f32[n]'}",
}


@pytest.mark.parametrize(
    ("text", "data", "why"),
    [
        (spec_text(GUARDED.format(0)), {}, "finds no fault"),
        (spec_text("y[ABSOLUTE_POS] = 0", more="require: n % 8 == 0"), {}, "no call that `require`"),
        (spec_text(**GATHER, more="ranges: {at: [0, 199]}"), {"at": {1: 200}}, "finds no fault"),
        (spec_text(**GATHER, more="ranges: {at: 'randint(0, 200)'}"), {"at": {1: 200}}, "finds no fault"),
        (spec_text(**GATHER, more="ranges: {at: 'randint(0, 9) * 2'}"), {"at": {1: 200}}, "make up data"),
        (spec_text(GUARDED.format("y[ABSOLUTE_POS]")), {}, "which is unwritten"),
        (spec_text(GUARDED.format("f32(i32(x[0] + 3) * 2**30 * 4)")), {}, "signed overflow"),
    ],
    ids=["no fault", "require", "ranges", "randint", "made-up data", "no property", "overflow of data"],
)
def test_what_does_not_replay_is_unknown(findings, text, data, why):
    found = findings(text, "bounds", {"n": 3}, data=data)
    assert unproved(found) == {"bounds": "unknown"}
    assert why in found["bounds"].message


def test_the_test_spells_out_the_data_that_matter_and_no_others(findings, tmp_path):
    text = spec_text(**GATHER, more="compute: y = x[at[:, 1]]")
    finding = findings(text, "bounds", {"n": 60}, data={"at": {101: -7}})["bounds"]
    assert finding.sizes == {"n": 51} and "index -7" in finding.message
    assert " at: " in finding.advice and " x: " not in finding.advice
    assert_its_test_fails(tmp_path, text, finding)


def test_scalars_planes_and_the_usual_data_reach_the_test(findings, tmp_path):
    body = "if k == -3 and PLANE_DIM == 8 and x[UNIT_POS] > 0:\n    sync_plane()\n" + GUARDED.format(0)
    text = spec_text(body, "{k: i32, a: f32, x: 'in f32[8]', y: 'out f32[n]'}")
    finding = findings(text, "barriers", {"n": 1, "k": -3}, plane_dim=8)["barriers"]
    assert "with n=1, k=-3, PLANE_DIM=8" in finding.message
    assert_its_test_fails(tmp_path, text, finding)


def test_a_vast_grid_runs_only_the_cubes_concerned(findings):
    text = spec_text("if CUBE_POS == 123456789 or CUBE_POS == 234567890:\n    y[n - 1 - UNIT_POS] = x[ABSOLUTE_POS]")
    finding = findings(text, "races", {"n": VAST}, cubes=(123456789, 234567890))["races"]
    n = finding.sizes["n"]
    assert f"`y[{n - 1}]`" in finding.message and {"123456789", "234567890"} == set(
        re.findall(r"cube (\d+)", finding.message)
    )
    assert "too large for `verify`" in finding.advice


def test_a_tensor_can_be_larger_than_any_memory(findings):
    more = "index: i64\nrequire: n >= 2**60"
    text = spec_text("y[at[n - 1]] = 0", "{at: 'in i64[n]', y: 'out f32[n]'}", ONE_UNIT, more)
    finding = findings(text, "bounds", {"n": 2**60}, data={"at": {2**60 - 1: -5}})["bounds"]
    assert "index -5 is out of bounds" in finding.message


def test_only_the_ends_of_a_long_loop_run(findings):
    text = spec_text("total = 0.0\nfor j in range(n):\n    total += x[j * 2 // 2]\ny[0] = total", launch=ONE_UNIT)
    finding = findings(text, "overflow", {"n": 2**30 + 1}, at="j * 2")["overflow"]
    assert "signed overflow: 1073741824 * 2" in finding.message and finding.sizes == {"n": 2**30 + 1}


@pytest.mark.parametrize(
    ("property", "body"),
    [
        ("bounds", "left = n\nfor j in range(n):\n    left -= 1\ny[left * 5000] = 0"),
        ("bounds", "seen = False\nfor j in range(n):\n    seen = seen or j == 99\nif seen:\n    return\ny[n] = 0"),
        ("bounds", "for j in range(n):\n    if j == 99:\n        return\ny[n] = 0"),
        (
            "races",
            "for j in range(n):\n  if j == UNIT_POS * (n - 1):\n    y[0] = 0\n  if j == 99:\n    sync_cube()",
        ),
    ],
)
def test_skipped_trips_invent_no_fault(findings, property, body):
    text = spec_text(body, launch=f"{{cube_dim: {1 + (property == 'races')}, cubes: 1}}")
    assert unproved(findings(text, property, {"n": 10_000})) == {property: "unknown"}


TWO_LAUNCHES = """
kernel: demo
args: {y: 'out f32[n]'}
strategies:
  both:
    temporaries: {steps: 'i32[n]'}
    launches:
      fill:
        launch: {cube_dim: 8, units: n}
        body: |
          if ABSOLUTE_POS < n:
              steps[ABSOLUTE_POS] = 1
      use:
        launch: {cube_dim: 1, cubes: 1}
        body: |
          step = steps[n // 2]
          %s
"""


@pytest.mark.parametrize(("store", "verdict"), [("y[step - 1] = 0", "unknown"), ("y[n] = f32(step)", "refuted")])
def test_a_fault_counts_only_if_the_skipped_cubes_of_an_earlier_launch_cannot_matter(findings, store, verdict):
    assert unproved(findings(TWO_LAUNCHES % store, "bounds", {"n": VAST})) == {"bounds": verdict}


@pytest.mark.parametrize("n", [9, 2**29])
def test_a_field_of_a_struct_holds_the_data_of_a_witness(findings, tmp_path, n):
    more = (
        f"structs: {{Node: {{fields: {{weight: f32, next: 'i32[2]'}}}}}}\nranges: {{p.next: [0, n]}}\nrequire: n >= {n}"
    )
    text = spec_text("y[p[n - 1].next[1]] = p[0].weight", "{p: 'in Node[n]', y: 'out f32[n]'}", ONE_UNIT, more)
    finding = findings(text, "bounds", {"n": n}, data={"p.next": {2 * n - 1: n}})["bounds"]
    assert f"index {n} is out of bounds for an axis of `y`" in finding.message
    if n == 9:
        assert_its_test_fails(tmp_path, text, finding)


SWAPPING = """
kernel: demo
args: {y: 'out f32[n]'}
strategies:
  both:
    temporaries: {old: 'i32[n]', new: 'i32[n]'}
    launches:
      step:
        repeat: 2
        swap: [[old, new]]
        trip: t
        launch: {cube_dim: 8, units: n}
        body: |
          if ABSOLUTE_POS < n:
              new[ABSOLUTE_POS] = 1
          if t == 1 and ABSOLUTE_POS == 0:
              %s
"""


@pytest.mark.parametrize(("store", "verdict"), [("y[old[n // 2] - 1] = 0", "unknown"), ("y[n] = 0", "refuted")])
def test_what_skipped_cubes_left_out_is_followed_through_a_swap(findings, store, verdict):
    found = findings(SWAPPING % store, "bounds", {"n": VAST})
    assert unproved(found) == {"bounds": verdict} and ("make up data" in found["bounds"].message) == (
        verdict == "unknown"
    )


def test_what_a_proof_may_assume_of_ranges(tmp_path):
    args = "{a: 'in i32[n]', b: 'in u8[n]', c: i32, d: 'in i32[n]', x: 'in f32[n]', y: 'out f32[n]'}"
    ranges = "ranges: {a: [0, n - 1], b: 'randint(1, n)', c: [-inf, 2.5], d: 'cumsum(randint(0, 4))', x: [0, 1]}"
    spec, [(variant, program)] = compile_spec(write_spec(tmp_path, spec_text("pass", args, more=ranges)))
    found = ranges_of(spec, variant, program.signature)
    ends = {name: [each and each.evaluate({"n": 10}) for each in pair] for name, pair in found.items()}
    assert ends == {"a": [0, 9], "b": [1, 9], "c": [None, 2]}
