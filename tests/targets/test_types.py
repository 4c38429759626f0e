"""Narrow floats, pairs and complex numbers: in kernels, in calls, in a project's own table, and in the docs."""

import re

import ml_dtypes
import numpy as np
import pytest
from building import TARGETS, program_of, source_of
from commands import cubebuild, verify, write_spec
from machine_code import machine_code
from tiers import sampled
from toolchains import ROOT, needs

from cubebuild import load
from cubebuild.codegen.generate import generate
from cubebuild.support.diagnostics import SpecError, UnsupportedError

SPECS = ROOT / "tests/specs/types"

# The element types that CubeCL's C++ back ends spell.
EVERYWHERE = "bool i8 i16 i32 i64 u8 u16 u32 u64 f16 bf16 f32 flex32 e4m3 e5m2"
PAIRS = "f16x2 bf16x2 e4m3x2 e5m2x2 ue8m0x2 e2m3x2 e3m2x2 e2m1x2"
CUBECL = {
    "cuda": f"{EVERYWHERE} f64 tf32 ue8m0 e2m3 e3m2 e2m1 c32 c64 {PAIRS}",
    "hip": f"{EVERYWHERE} f64",
    "metal": EVERYWHERE,
}


def statuses(done):
    assert done.status == 0, done.err
    return {result["status"] for result in done.results}


def test_every_place_that_a_value_can_be_on_the_simulator():
    assert statuses(verify(SPECS, "-t", "sim")) == {"pass"}


SAMPLE = [
    ("cuda", "paired", ["--set=T=bf16"]),
    ("hip", "paired", ["--set=T=f16"]),
    ("wgsl", "pairs", ["--set=P=e2m1x2"]),
    ("wgsl", "storage", ["--set=T=e4m3"]),
    ("cpu", "complex_memory", []),
]


@sampled()
@pytest.mark.parametrize(
    ("target", "name", "pins"), [pytest.param(*row, marks=needs(row[0]), id="-".join(row[:2])) for row in SAMPLE]
)
def test_a_sample_of_them_on_a_target(target, name, pins):
    assert statuses(verify(SPECS / f"{name}.yaml", "-t", target, *pins)) == {"pass"}


@sampled()
@pytest.mark.parametrize("target", [pytest.param(name, marks=needs(name)) for name in CUBECL])
def test_each_type_of_cubecl_has_a_spelling_that_the_compiler_accepts(tmp_path, target):
    """As a scalar, a line, a tensor, an array and a shared array; with an atomic, and a struct of sizes."""
    names = CUBECL[target].split()
    args = "".join(f"  x_{name}: inout {name}[n] line=2\n" for name in names)
    body = "".join(f"  swap(x_{name})\n" for name in names)
    swap = "  def swap(x):\n      s, own = shared(type(x), 1), array(type(x).element, 2, fill=x[0][0])\n"
    swap += "      s[0] = x[0]\n      x[0][0], x[0][1] = s[0][1], own[0]\n"
    compute = "".join(f"  x_{name} = x_{name}[::-1]\n" for name in names)
    spec = write_spec(
        tmp_path,
        f"kernel: every\nargs:\n{args}  count: inout u32[1]\nlaunch: {{cube_dim: 1, cubes: 1}}\nfunctions: |\n{swap}"
        f"body: |\n{body}  atomic_add(count[0], 1)\ncompute: |\n{compute}  count += 1\ntests: [{{sizes: {{n: 2}}}}]\n",
    )
    assert statuses(verify(spec, "-t", target)) == {"pass"}


@needs("cuda", "cuobjdump")
@pytest.mark.parametrize(
    ("type", "value", "architecture", "opcodes", "absent"),
    [
        ("f16", "x[i] * x[i] + y[i]", "sm_80", r"HFMA2", r"FFMA|F2FP?\.|PRMT"),
        ("bf16", "fma(x[i], x[i], y[i])", "sm_90", r"HFMA2\S*BF16", r"FFMA|F2FP?\."),
        ("e4m3", "saturate(e4m3, f32(x[i]) * 3)", "sm_90", r"F2FP\.SATFINITE\.E4M3", r"FRND"),
        ("e2m1", "e2m1(f32(x[i]) * 3)", "sm_120a", r"F2FP\.SATFINITE\.E2M1", r"FRND"),
    ],
)
def test_the_machine_code_takes_two_lanes_at_once(type, value, architecture, opcodes, absent):
    args = f"{{x: 'in {type}[n] line=8', y: 'inout {type}[n] line=8'}}"
    program = program_of(f"i = ABSOLUTE_POS\nif i < len(x):\n    y[i] = {value}", args)
    found = " ".join(machine_code(generate(program, TARGETS.get("cuda", architecture)).source, architecture).opcodes)
    found = found[found.index("LDG") :]  # before that, HFMA2 may stand in for a move
    assert len(re.findall(opcodes, found)) == 4, found
    assert not re.search(absent, found), found


@pytest.mark.parametrize(
    ("body", "says"),
    [
        ("y[0] = f32(e4m3(a) + e4m3(a))", "for storage only"),
        ("y[0] = f32(sum(line(e5m2, 2)(a)))", "for storage only"),
        ("y[0] = 1 if f16x2(a) else 0", "for storage only"),
        ("y[0] = f32(c32(a, a))", "would lose a part"),
        ("y[0] = (c32(a) * a).real", "cannot mix c32 and f32"),
        ("y[0] = f32(c32(a) < c32(a))", "not on c32"),
        ("y[0] = f32(line(f16x2, 16)(a))[0]", "a line has at most 16"),
        ("y[0] = c32(a).rael", "did you mean `real`"),
    ],
)
def test_a_misuse_is_refused(body, says):
    with pytest.raises(SpecError, match=says):
        program_of(body)


def test_a_missing_type_is_refused_at_the_line_that_has_it():
    with pytest.raises(UnsupportedError, match=r"(?s):9:\d+: error: `metal` cannot express the type f64.*c64"):
        source_of("metal", "y[0] = a\nz = c64(a, a)\ny[1] = f32(abs(z))")


@pytest.mark.parametrize(
    ("row", "says"),
    [
        ("e4m3: {exponent: 4, mantissa: 3}", "there is a type `e4m3` already"),
        ("mine: {exponent: 9, mantissa: 3}", "2 to 8 `exponent` bits"),
        ("mine: {exponent: 5, mantissa: 11}", "16 bits at most"),
        ("mine: {exponent: 4, mantissa: 3, bias: 125}", "not normal f32 numbers"),
        ("mine: {exponent: 4, mantissa: 3, bits: 32}", "`bits` does not apply"),
        ("mine: {kind: pair, part: f32}", "needs a narrow float"),
        ("mine: {kind: signed, bits: 4}", "can add narrow floats"),
    ],
)
def test_a_wrong_row_is_refused_at_its_line(tmp_path, row, says):
    done = cubebuild("check", write_spec(tmp_path, f"table: elements\nrows:\n  {row}\n"))
    assert done.status == 2
    assert re.search(rf"spec.yaml:3:\d+: error: .*{says}", done.err)


@needs("cpu")
def test_a_call_takes_the_arrays_of_ml_dtypes_and_scalars_of_two_parts(tmp_path):
    spec = """
        kernel: parts
        args: {a: c32, p: e4m3x2, x: "in e5m2[n]", z: "out c32[n]", both: "out e4m3x2[n]"}
        launch: {cube_dim: 1, units: n}
        body: |
          z[CUBE_POS], both[CUBE_POS] = a * c32(x[CUBE_POS]), p
    """
    z, both = load(write_spec(tmp_path, spec), "cpu")(1 - 2j, (1, 17), np.array([2, -0.5], ml_dtypes.float8_e5m2))
    assert z.tolist() == [2 - 4j, -0.5 + 1j]
    assert both.view(ml_dtypes.float8_e4m3fn).tolist() == [1, 16, 1, 16]


def test_the_docs_hold_the_table_that_the_command_prints(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert cubebuild("types").out in (ROOT / "docs/types.md").read_text(encoding="utf-8")


def test_the_table_follows_the_architecture_and_the_project():
    out = cubebuild("types", SPECS / "own", "-t", "cuda", "--arch", "sm_90").out
    rows = {name: cell.strip() for name, cell in re.findall(r"\| (\w+) +\|(.*)\|", out)}
    assert [rows[name] for name in ("e4m3", "e2m1", "e3m4")] == ["`unsigned char`", *["`unsigned char` *"] * 2]
