"""`profile` on the textbook cases, with no vendor's compiler: what it counts, finds, writes and compares."""

import json
import re

import numpy as np
import pytest
from commands import cubebuild, write_spec
from toolchains import ROOT

from cubebuild.profile import requests, run
from cubebuild.profile.resources import Resources
from cubebuild.runtime.errors import Unavailable
from cubebuild.tables.registry import Targets

CASES = ROOT / "tests/conformance/profile"
LANE = np.arange(32)
WAVE = np.arange(64)


@pytest.fixture(autouse=True)
def no_compiler(monkeypatch):
    def absent(*_):
        raise Unavailable("NVRTC is not installed")

    monkeypatch.setattr(run, "compiled_resources", absent)


def hardware(architecture):
    return Targets().of_architecture(architecture)[0].table.hardware


def profiled(tmp_path, spec, *options):
    done = cubebuild("profile", spec, "--json", tmp_path / "counts.json", "--arch", "sm_90", *options)
    assert done.status == 0, done.err
    return json.loads((tmp_path / "counts.json").read_text())["results"]


def spec_of(tmp_path, body, launch="{cube_dim: 64, units: n}", args='x: "in f32[32 * n]", y: "out f32[n]"'):
    lines = "".join(f"  {line}\n" for line in body.split("\n"))
    return write_spec(tmp_path, f"kernel: k\nargs: {{{args}}}\nlaunch: {launch}\nbody: |\n{lines}")


def found(result):
    return {(each["line"], each["kind"], each["factor"]) for each in result["findings"]}


@pytest.mark.parametrize(
    ("addresses", "size", "cost"),
    [
        (4 * LANE, 4, (4, 4)),
        (4 * LANE[::-1], 4, (4, 4)),
        (4 * LANE + 4, 4, (5, 4)),
        (8 * LANE, 4, (8, 4)),
        (32 * LANE, 4, (32, 4)),
        (4096 * LANE, 4, (32, 4)),
        (0 * LANE, 4, (1, 1)),
        (LANE, 1, (1, 1)),
        (8 * LANE, 8, (8, 8)),
        (16 * LANE, 16, (16, 16)),
        (32 * LANE, 16, (32, 16)),
        (np.where(LANE < 9, 4 * LANE, requests.IDLE), 4, (2, 2)),
    ],
)
def test_sectors(addresses, size, cost):
    assert requests.sectors(addresses[None], size, hardware("sm_90")) == cost


@pytest.mark.parametrize(
    ("addresses", "size", "cost"),
    [
        *((4 * stride * LANE, 4, (ways, 1)) for stride, ways in {0: 1, 1: 1, 2: 2, 3: 1, 8: 8, 32: 32, 33: 1}.items()),
        (4 * (LANE // 2), 4, (1, 1)),  # pairs share a word
        (128 * (LANE % 2), 4, (2, 1)),  # two broadcasts from one bank
        (LANE, 1, (1, 1)),
        (2 * LANE, 2, (1, 1)),
        (8 * LANE, 8, (2, 2)),
        (16 * LANE, 8, (4, 2)),
        (16 * LANE, 16, (4, 4)),
        (128 * LANE, 16, (32, 4)),
        (144 * LANE, 16, (4, 4)),  # rows padded by one access
        (128 * LANE + 16 * (LANE % 8), 16, (4, 4)),  # swizzled
    ],
)
def test_banks_of_nvidia(addresses, size, cost):
    assert requests.passes(addresses[None], size, hardware("sm_90"), is_read=True) == cost


@pytest.mark.parametrize(
    ("architecture", "addresses", "size", "is_read", "cost"),
    [
        ("gfx942", 4 * WAVE, 4, True, (2, 2)),  # lanes 0 and 32 share a bank, but not a pass
        ("gfx942", 128 * WAVE, 4, True, (64, 2)),
        ("gfx950", 128 * WAVE, 4, True, (32, 1)),
        ("gfx942", 16 * WAVE, 16, True, (8, 8)),
        ("gfx950", 16 * WAVE, 16, True, (4, 4)),
        # As a matrix core's operand is read, from rows of 128 bytes: Composable Kernel's manual gives 4 ways.
        ("gfx942", 128 * (WAVE % 16) + 16 * (WAVE // 16), 16, True, (32, 8)),
        ("gfx942", 128 * (WAVE % 16) + 16 * (WAVE // 16), 16, False, (64, 8)),
        ("gfx942", 128 * (WAVE % 16) + 16 * ((WAVE // 16) ^ (WAVE % 8)), 16, True, (8, 8)),
    ],
)
def test_banks_of_amd(architecture, addresses, size, is_read, cost):
    assert requests.passes(addresses[None], size, hardware(architecture), is_read) == cost


@pytest.mark.parametrize("name", ["fast_transpose", "slow_transpose"])
def test_conformance(tmp_path, name):
    lines = enumerate((CASES / f"{name}.yaml").read_text().split("\n"), 1)
    marks = {(n, m[1], int(m[2])) for n, line in lines if (m := re.search(r"# finds: (\w+) (\d+)$", line))}
    [result] = profiled(tmp_path, CASES / f"{name}.yaml", "--size", "n=32768")
    assert found(result) == marks
    [launch] = result["launches"]
    assert (launch["barriers"], launch["sampled"], launch["registers"]) == (1, True, None)
    assert launch["tensors"]["x"]["bytes_read"] == 4 * 32768**2 * (8 if marks else 1)


@pytest.mark.parametrize(
    ("value", "findings"),
    [
        ("x[ABSOLUTE_POS]", set()),
        ("x[CUBE_POS]", set()),
        ("x[2 * ABSOLUTE_POS]", {(5, "uncoalesced", 2)}),
        ("sum(load(x, 4 * ABSOLUTE_POS, 4))", set()),
        ("sum(load(x, 8 * ABSOLUTE_POS, 8))", {(5, "uncoalesced", 2)}),  # two requests, each of every other 16 bytes
        ("sum(load(x, 4 * ABSOLUTE_POS + 1, 4))", {(5, "uncoalesced", 4.062)}),  # not aligned: 16 + 16 + 16 + 17
    ],
)
def test_reads_of_a_body(tmp_path, value, findings):
    [result] = profiled(tmp_path, spec_of(tmp_path, f"y[ABSOLUTE_POS] = {value}"), "--size", "n=256")
    assert found(result) == findings


def test_an_item_named_twice_in_a_statement_is_read_once(tmp_path):
    [result] = profiled(tmp_path, spec_of(tmp_path, "y[ABSOLUTE_POS] = x[UNIT_POS] * x[UNIT_POS]"), "--size", "n=64")
    assert result["launches"][0]["tensors"]["x"]["bytes_read"] == 256


def test_a_long_loop_is_sampled_and_scaled_up(tmp_path):
    body = "total = 0.0\nfor i in range(UNIT_POS, 32 * n, 64):\n    total += x[i]\n    sync_cube()\ny[UNIT_POS] = total"
    [result] = profiled(tmp_path, spec_of(tmp_path, body, "{cube_dim: 64, cubes: 1}"), "--size", "n=1000000")
    [launch] = result["launches"]
    assert (launch["sampled"], launch["barriers"]) == (True, pytest.approx(500_000))
    assert launch["tensors"]["x"]["bytes_read"] == 128_000_000
    assert found(result) == {(3, "small_grid", 132)}


def test_an_endless_loop_is_left_and_named(tmp_path):
    done = cubebuild("profile", spec_of(tmp_path, "while n > 0:\n    pass"), "--arch", "sm_90", "--size", "n=64")
    assert (done.status, "the `while` at line 5 was left before its end" in done.out) == (0, True)


def test_idle_lanes(tmp_path):
    body = (
        "total = 0.0\nif UNIT_POS % 4 == 0:\n    for i in range(200):\n        total += x[i]\ny[ABSOLUTE_POS] = total"
    )
    [result] = profiled(tmp_path, spec_of(tmp_path, body), "--size", "n=64")
    [(line, kind, factor)] = found(result)
    assert (line, kind, round(factor)) == (8, "idle_lanes", 4)


def test_contended_atomics_and_addresses_from_data(tmp_path):
    body = "atomic_add(y[UNIT_POS // 8], 1)\natomic_add(y[at[ABSOLUTE_POS] * 8], 1)"
    spec = spec_of(tmp_path, body, args='at: "in i32[n]", y: "inout i32[800]"')
    [result] = profiled(tmp_path, spec, "--size", "n=4096")
    findings = {(each["line"], each["kind"]): each for each in result["findings"]}
    assert (findings[5, "atomic_contention"]["factor"], findings[5, "atomic_contention"]["follows_data"]) == (8, False)
    assert findings[6, "uncoalesced"]["follows_data"]


def test_a_derived_kernel_is_profiled_at_its_compute(tmp_path):
    spec = write_spec(tmp_path, 'kernel: k\nargs: {x: "in f32[8 * n]", y: "out f32[n]"}\ncompute: y = x[::8]\n')
    [result] = profiled(tmp_path, spec, "--size", "n=4096")
    assert {each[:2] for each in found(result)} == {(3, "uncoalesced")}


def test_a_librarys_access_is_shown_at_its_call(tmp_path):
    spec = ROOT / "specs/kernels/normalise/softmax.yaml"
    [result] = profiled(tmp_path, spec, "--set", "T=f32", "--size", "rows=8,cols=1000")
    assert {each["file"] for each in result["launches"][0]["accesses"]} == {spec.as_posix()}


def test_annotations_and_the_page(tmp_path, monkeypatch):
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    spec = spec_of(tmp_path, "y[ABSOLUTE_POS] = x[2 * ABSOLUTE_POS]  # <script>")
    done = cubebuild("profile", spec, "--arch", "sm_90", "--arch", "gfx942", "--html", tmp_path / "page.html")
    assert len(re.findall(r"^::warning file=.*spec.yaml,line=5,.*\[uncoalesced\]", done.out, re.MULTILINE)) == 2
    page = (tmp_path / "page.html").read_text()
    assert ("<mark>x[2 * ABSOLUTE_POS]</mark>" in page, "<script>" in page) == (True, False)


@pytest.mark.parametrize(
    ("body", "says"),
    [
        ("# a new line\ny[ABSOLUTE_POS] = x[2 * ABSOLUTE_POS]", None),
        ("y[ABSOLUTE_POS] = x[ABSOLUTE_POS]", None),
        ("y[ABSOLUTE_POS] = x[4 * ABSOLUTE_POS]", "the factor of `uncoalesced` for `x` went from 2 to 4"),
        ("y[ABSOLUTE_POS] = x[2 * ABSOLUTE_POS] + x[0]", "sectors moved went from 96 to 104"),
        ("sync_cube()\ny[ABSOLUTE_POS] = x[2 * ABSOLUTE_POS]", "barriers for a cube went from 0 to 1"),
    ],
)
def test_a_baseline(tmp_path, body, says):
    profiled(tmp_path, spec_of(tmp_path, "y[ABSOLUTE_POS] = x[2 * ABSOLUTE_POS]"), "--size", "n=256")
    options = ("--arch", "sm_90", "--size", "n=256", "--baseline", tmp_path / "counts.json")
    done = cubebuild("profile", spec_of(tmp_path, body), *options)
    assert (done.status, (says or "No count is worse") in done.err + done.out) == (1 if says else 0, True), done.err


def requests_at(result, line):
    return [each["requests"] for each in result["launches"][0]["accesses"] if each["line"] == line]


@pytest.mark.parametrize("leave", ["break", "return"])
def test_a_long_loop_that_ends_at_one_trip_is_counted_up_to_it(tmp_path, leave):
    body = f"for k in range(100000):\n    if k == 100:\n        {leave}\n    y[ABSOLUTE_POS] = 1"
    (result,) = profiled(tmp_path, spec_of(tmp_path, body), "--size", "n=256")
    assert requests_at(result, 8) == [100 * 256 // 32]


@pytest.mark.parametrize("cube", ["0", "CUBE_COUNT - 1"])
def test_what_only_the_first_or_the_last_cube_does_is_counted_once(tmp_path, cube):
    body = f"y[ABSOLUTE_POS] = 1\nif CUBE_POS == {cube}:\n    y[ABSOLUTE_POS] = x[32 * UNIT_POS]"
    (result,) = profiled(tmp_path, spec_of(tmp_path, body), "--size", "n=1048576")
    assert (requests_at(result, 5), requests_at(result, 7)) == ([32768], [2, 2])
    assert found(result) == {(7, "uncoalesced", 8)}


def test_a_worse_access_and_much_other_traffic_hide_no_new_finding_from_a_baseline(tmp_path):
    body = "i = ABSOLUTE_POS\nfor k in range(500):\n    y[i] = 0\ny[i] = x[32 * i]"
    profiled(tmp_path, spec_of(tmp_path, body), "--size", "n=1048576")
    options = ("--arch", "sm_90", "--size", "n=1048576", "--baseline", tmp_path / "counts.json")
    done = cubebuild("profile", spec_of(tmp_path, f"{body} + x[2 * i]"), *options)
    assert (done.status, "of all `uncoalesced` accesses to `x`" in done.err) == (1, True), done.err


def test_a_kernel_of_the_baseline_that_is_now_skipped_is_no_pass(tmp_path):
    spec = spec_of(tmp_path, "y[ABSOLUTE_POS] = 1")
    other = write_spec(tmp_path, spec.read_text().replace("kernel: k", "kernel: other"), "other.yaml")
    profiled(tmp_path, spec, other, "--size", "n=256")
    other.write_text(other.read_text() + "require: PLANE_DIM == 64\n")
    options = ("--arch", "sm_90", "--size", "n=256", "--baseline", tmp_path / "counts.json")
    done = cubebuild("profile", spec, other, *options)
    assert (done.status, "`other` on sm_90 is in the baseline" in done.err) == (3, True), done.err


def test_a_baseline_never_passes_on_what_it_did_not_compare(tmp_path, monkeypatch):
    spec = spec_of(tmp_path, "y[ABSOLUTE_POS] = 1")
    options = ("--arch", "sm_90", "--baseline", tmp_path / "counts.json", "--size")
    with monkeypatch.context() as patch:
        patch.setattr(run, "compiled_resources", lambda *_: ("a compiler", {"k": Resources(32, 0, 0)}))
        profiled(tmp_path, spec, "--size", "n=256")
        assert cubebuild("profile", spec, *options, "n=512").status == 2
        patch.setattr(run, "compiled_resources", lambda *_: ("a compiler", {"k": Resources(128, 16, 0)}))
        done = cubebuild("profile", spec, *options, "n=256")
    assert (done.status, "local memory went from 0 to 16" in done.err, "100 to 25" in done.err) == (1, True, True)
    assert cubebuild("profile", spec, *options, "n=256").status == 3


@pytest.mark.parametrize(
    ("options", "says"),
    [
        ((), "name a GPU's architecture"),
        (("--arch", "apple7"), "no figures for `apple7`"),
        (("--arch", "sm90"), "did you mean `sm_90`?"),
        (("--arch", "sm_90", "--baseline", CASES / "fast_transpose.yaml"), "is not a JSON report of `profile`"),
        (("--arch", "sm_90", "--json", CASES / "fast_transpose.yaml"), "is left as it is"),
        (("--arch", "sm_90", "--size", "n=33"), "nothing was profiled"),
    ],
)
def test_refusals(options, says):
    done = cubebuild("profile", CASES, *options)
    assert (done.status, says in done.err) == (2, True), done.err


def test_a_field_moves_the_sectors_of_whole_structs(tmp_path):
    spec = spec_of(tmp_path, "y[ABSOLUTE_POS] = x[ABSOLUTE_POS].rest[2]", args='x: "in P[n]", y: "out f32[n]"')
    spec.write_text(spec.read_text() + 'structs: {P: {fields: {first: u8, rest: "f32[3]"}}}\n')
    (result,) = profiled(tmp_path, spec, "--size", "n=4096")
    assert found(result) == {(5, "uncoalesced", 4)}
