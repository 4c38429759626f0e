"""Kernel and library files: what they load as, their variants, signatures and grids, and the binding of sizes."""

import math

import pytest

from cubebuild.ir.types import ELEMENTS, F32, I64, Type
from cubebuild.spec import model
from cubebuild.spec.binding import ShapeError, UnmetRequirement, resolve_sizes, shape_of
from cubebuild.spec.grid import grid_of
from cubebuild.spec.reading.discovery import discover
from cubebuild.spec.reading.loader import load_file
from cubebuild.spec.signature import signature_of
from cubebuild.spec.variants import expand
from cubebuild.support.diagnostics import CubebuildError, SpecError
from cubebuild.support.resources import SPECS

DEFAULTS = {"kernel": "k", "args": "{y: 'out f32[n]'}", "launch": "{cube_dim: 4, units: n}", "body": "pass"}


@pytest.fixture
def load(tmp_path):
    """Loads `text`, after which each key that a kernel needs and it lacks gets a default."""

    def load(text=""):
        missing = "".join(f"{key}: {value}\n" for key, value in DEFAULTS.items() if f"\n{key}:" not in f"\n{text}")
        path = tmp_path / "kernel.yaml"
        path.write_text(f"{text}\n{missing}", encoding="utf-8")
        return load_file(path)

    return load


def texts(formulas):
    return [formula.text for formula in formulas]


def conditions(signature):
    return texts(requirement.condition for requirement in signature.requirements)


def test_defaults_and_keys_left_empty(load):
    spec = load("doc:\nvariants:\nrequire:\ntests:\nfunctions: |\nuse:")
    assert (spec.doc, spec.require, spec.tests, spec.functions, spec.libraries) == ("", (), (), None, ())
    assert (spec.checked, spec.fast_math, spec.targets, spec.index_type.name) == (True, False, None, "i32")
    assert [(each.settings, each.symbol, each.label) for each in expand(spec)] == [({}, "k", "")]


def test_keys_that_are_given(load):
    spec = load("doc: 1.10\nbounds: unchecked\nindex: i64\nfast_math: true\ntargets: cuda\natol: 0\nrtol: {f16: 1e-2}")
    assert (spec.doc, spec.checked, spec.index_type, spec.fast_math) == ("1.10", False, I64, True)
    assert (spec.targets, spec.atol, spec.rtol) == (("cuda",), 0, {"f16": 0.01})


def test_the_entries_of_a_test(load, tmp_path):
    first, second = load(
        "variants: {T: [f32, f16], L: [1, 4]}\n"
        "args: {a: f32, b: f32, x: 'in T[n]', w: 'in T[n]', y: 'inout T[m]'}\n"
        "tests:\n"
        "  - variants: {T: f16, L: [4, 1]}\n"
        "    sizes: {n: 3, m: [0, 2]}\n"
        "    inputs: {a: -inf, b: 1/3, x: [[nan, .inf], [true, 0x10]], w: {file: data/w.npy}}\n"
        "    expect:\n"
        "      y: uniform(0, 1)\n"
        "    atol: 1\n"
        "  - name: 2.50\n"
    ).tests
    assert (first.name, second.name, first.span[1:3], first.loc) == ("test 1", "2.50", (4, 5), ("tests", 0))
    assert first.variants == {"T": (ELEMENTS["f16"],), "L": (4, 1)}
    assert first.sizes == {"n": (3,), "m": (0, 2)}
    assert first.inputs["a"] == model.Literal(-math.inf, ("tests", 0, "inputs", "a"))
    assert repr(first.inputs["x"].value) == "[[nan, inf], [True, 16]]"
    assert first.inputs["w"].path == tmp_path / "data" / "w.npy"
    assert (first.inputs["b"].text, first.expect["y"].text) == ("1/3", "uniform(0, 1)")
    assert (first.atol, first.rtol) == (1, None)


def test_declarations_become_a_signature(load):
    spec = load(
        "variants: {T: f16, L: 4}\n"
        "args:\n"
        "  w: u8\n"
        "  x: in T[m, k // (32 // T.bits)] line=L\n"
        "  \ufb01lter: inout  f32 [ n-w+1, ] , line = L // 4\n"
        "  null: out f32[]\n"
        "  part: out f32[CUBE_DIM, 2 * max, 8] line=8\n"
        "require: n >= w\n"
    )
    signature = signature_of(spec, expand(spec)[0])
    assert [(p.name, p.direction, p.type, texts(p.shape)) for p in signature.parameters] == [
        ("w", "scalar", Type(ELEMENTS["u8"]), []),
        ("x", "in", Type(ELEMENTS["f16"], 4), ["m", "k // 2"]),
        ("filter", "inout", Type(F32, 1), ["n - w + 1"]),
        ("null", "out", Type(F32), []),
        ("part", "out", Type(F32, 8), ["4", "2 * max", "8"]),
    ]
    assert signature.sizes == ("m", "k", "n", "max")
    assert conditions(signature) == ["n >= w", "k // 2 % 4 == 0"]


@pytest.mark.parametrize(
    ("condition", "left"),
    [
        ("T.is_float and n < T.max", ["n < 65504.0"]),
        ("T == f16 or n > 1", []),
        ("T in (f32, f64) or n in (1, L)", ["n == 1 or n == 4"]),
        ("MODE == 'fast' and FLAG == true and not n % L", ["not n % 4"]),
        ("0 < n <= CUBE_DIM * PLANE_DIM", ["0 < n and n <= 4 * PLANE_DIM"]),
        ("(-L) ** n > (1 if L > 2 else 1 // 0)", ["(-4) ** n > 1"]),
        ("abs(a) / 2 < inf", ["abs(a) / 2 < 1e309"]),
    ],
)
def test_a_requirement_keeps_only_its_run_time_part(load, condition, left):
    spec = load(
        f"variants: {{T: f16, L: 4, MODE: fast, FLAG: true}}\n"
        f"args: {{a: f32, y: 'out f32[n]'}}\nrequire:\n- {condition}"
    )
    assert conditions(signature_of(spec, expand(spec)[0])) == left


@pytest.mark.parametrize(
    ("launch", "cube_dim", "cubes"),
    [
        ("{cube_dim: 256, units: n // L}", (256, 1, 1), ["ceil_div(n, 256)", "1", "1"]),
        ("{cube_dim: [1, 4 * L, 2], units: [n, 9]}", (1, 4, 2), ["n", "3", "1"]),
        ("{cube_dim: 8, units: [0, n]}", (8, 1, 1), ["0", "n", "1"]),
        ("{cube_dim: [2, 3], cubes: ['min(n, 64)', CUBE_DIM_Y]}", (2, 3, 1), ["min(n, 64)", "3", "1"]),
    ],
)
def test_the_grid(load, launch, cube_dim, cubes):
    spec = load(f"variants: {{L: 1}}\nlaunch: {launch}")
    grid = grid_of(spec, expand(spec)[0])
    assert (grid.cube_dim, texts(grid.cubes)) == (cube_dim, cubes)


def symbols(*arguments, **options):
    return [variant.symbol for variant in expand(*arguments, **options)]


def test_symbols_and_labels(load):
    spec = load("variants: {T: [f32], C: 7, L: [1, 4], S: [-0.5], F: [true, false], M: [row-major]}\ntune: {U: [2, 8]}")
    assert symbols(spec) == [f"k_f32_L{line}_Sm0p5_{flag}_row_major" for line in (1, 4) for flag in ("F", "no_F")]
    [variant] = expand(spec, {"L": ["0x4"], "F": ["false"], "U": ["8"], "OTHER": ["1"]})
    assert (variant.symbol, variant.label) == ("k_f32_L4_Sm0p5_no_F_row_major_U8", "L=4, F=false, U=8")
    assert variant.settings == {"T": F32, "C": 7, "L": 4, "S": -0.5, "F": False, "M": "row-major", "U": 8}
    assert expand(spec, {"L": ["2"]}) == expand(spec, {"U": ["3"]}) == []


def test_symbols_are_distinct_file_names_whatever_is_pinned(load):
    spec = load(f"variants: {{M: [a-b, a_b, A_B, ../c, {'é' * 200}]}}")
    names = symbols(spec)
    assert len({name.casefold() for name in names}) == 5
    assert all(name.isidentifier() and len(name.encode()) < 200 for name in names)
    assert symbols(spec, {"M": ["a_b"]}) == [names[1]]


def test_every_tune_value_occurs_in_a_combination_that_meets_the_requirements(load):
    spec = load("tune: {A: [2, 4, 8], B: [2, 8], C: [1, 3]}\nrequire: [A <= 2 * B]\ntests: [{variants: {A: 4, C: 3}}]")
    assert symbols(spec) == ["k"]
    assert symbols(spec, every_tune_value=True) == ["k", "k_A4", "k_A8_B8", "k_B8", "k_C3", "k_A4_C3"]


def test_a_combination_that_can_meet_no_sizes_is_not_built(load):
    spec = load(
        "variants: {L: [1, 2, 3, 4, 8]}\ntune: {U: [1, 2]}\n"
        "args: {y: 'out f32[n, 12] line=L'}\nrequire: ['n > 0 and L != 3', U * 2 >= L]"
    )
    assert symbols(spec) == ["k_L1", "k_L2", "k_L4_U2"]


def arg(declaration):
    return f"args:\n  y: {declaration}\nlaunch: {{cube_dim: 1, cubes: 1}}"


REFUSALS = {
    "no direction": (arg("f32[n]"), 2, 6, "write `in f32[n]`"),
    "no shape": (arg("in f32"), 2, 6, "needs a shape"),
    "wrong direction": (arg("input f32[n]"), 2, 6, "not `input`"),
    "C type": (arg("in float[n]"), 2, 9, "did you mean `f32`"),
    "open shape": (arg("in f32[n"), 2, 12, "never closed"),
    "two shapes": (arg("in f32[n][m]"), 2, 15, "one pair of brackets"),
    "line size": (arg("'in f32[n] line=5'"), 2, 22, "cannot have 5 lanes"),
    "three complex lanes": (arg("'in c32[n] line=3'"), 2, 22, "cannot have 3 lanes"),
    "run-time line": (arg("in f32[n] line=n"), 2, 21, "compile time"),
    "line of a scalar": (arg("f32 line=4"), 2, 10, "type alone"),
    "line without an axis": (arg("in f32[] line=4"), 2, 20, "no axes"),
    "line that never fits": (arg("in f32[6] line=4"), 2, 21, "`6 % 4 == 0`"),
    "division": (arg("in f32[m, 1 + n / 2]"), 2, 20, "use `//`"),
    "negative": (arg("in f32[2 - 3]"), 2, 13, "this is -1"),
    "beyond the index": (arg("in f32[2**31]"), 2, 13, "`index: i64`"),
    "huge": (arg("in f32[9**9**9]"), 2, 13, "4096 bits"),
    "builtin": (arg("in f32[CUBE_COUNT]"), 2, 13, "only in the body"),
    "float scalar": ("args: {a: f32, y: 'out f32[n + a]'}", 1, 28, "not a float"),
    "tensor in the grid": ("launch: {cube_dim: 1, cubes: y + 1}", 1, 30, "is a tensor"),
    "no such axis": ("launch: {cube_dim: 1, cubes: 'y.shape[3]'}", 1, 39, "must be a constant below"),
    "plane in the grid": ("launch: {cube_dim: 1, cubes: PLANE_DIM}", 1, 30, "only `require`"),
    "unknown size": ("launch: {cube_dim: 1, cubes: N}", 1, 30, "did you mean `n`"),
    "run-time cube": ("launch: {cube_dim: n, cubes: 1}", 1, 20, "depends on `n`"),
    "circular cube": ("launch: {cube_dim: CUBE_DIM, cubes: 1}", 1, 20, "what `cube_dim` defines"),
    "empty cube": ("launch: {cube_dim: [1, 0], cubes: 1}", 1, 24, "at least 1"),
    "four axes": ("launch: {cube_dim: 1, cubes: [1, 1, 1, 1]}", 1, 30, "at most 3"),
    "cubes and units": ("launch: {cube_dim: 1, cubes: 1, units: 1}", 1, 33, "not both"),
    "no extent": ("launch: {cube_dim: 1}", 1, 1, "`cubes` or `units`"),
    "no launch": ("launch:\nbody: pass", 2, 1, "needs `launch`"),
    "no body": ("kernel: k\nbody:", 1, 9, "`body`, `compute` or both"),
    "body as a mapping": ("body:\n  if a:\n    pass", 2, 3, "under `|`"),
    "kernel name": ("kernel: my-kernel", 1, 9, "not a valid name"),
    "keyword": ("variants: {lambda: 1}", 1, 12, "Python keyword"),
    "clash": ("variants: {L: 1}\ntune: {L: 2}", 2, 8, "declared twice"),
    "repeated value": ("variants: {L: [1, 0x1]}", 1, 19, "twice"),
    "list without brackets": ("variants:\n  T: f32, f16", 2, 6, "as a list"),
    "misspelt type": ("variants: {T: [f32, f61]}\nargs: {y: 'out T[n]'}", 1, 21, "did you mean `f"),
    "many variants": (f"variants: {{{', '.join(f'{name}: [1, 2]' for name in 'ABCDEFGHIJKLM')}}}", 1, 1, "4096"),
    "not a condition": ("require: n % 4", 1, 10, "true or false"),
    "unquoted word": ("variants: {M: fast}\nrequire: M == fast", 2, 15, '`"fast"`'),
    "never met": ("variants: {L: [1, 2]}\nrequire: [L > 2]", 2, 11, "no variant"),
    "doubling": ("require: " + "0 < (" * 40 + "n" + ") < 9" * 40, 1, 10, "2000 terms"),
    "tolerance type": ("atol: {y: 1}", 1, 8, "not an element type"),
    "infinite tolerance": ("rtol: .inf", 1, 7, "finite"),
    "unknown variant value": ("variants: {L: [1, 4]}\ntests: [{variants: {L: true}}]", 2, 24, "never `true`"),
    "unknown test size": ("tests: [{sizes: {m: 1}}]", 1, 18, "the sizes are `n`"),
    "negative test size": ("tests: [{sizes: {n: [1, -1]}}]", 1, 25, "at least 0"),
    "output as input": ("tests: [{inputs: {y: 1}}]", 1, 19, "under `expect`"),
    "suffix": ("tests: [{expect: {y: [1, 2.0f]}}]", 1, 26, "remove the suffix"),
    "missing commas": ("tests: [{expect: {y: [1 2 3]}}]", 1, 23, "with commas"),
    "decimal comma": ("tests:\n- expect:\n    y: 1,5", 3, 8, "`1.5`"),
    "file key": ("tests: [{expect: {y: {path: y.npy}}}]", 1, 22, "{file: PATH}"),
    "unknown library": ("use: [nowhere]", 1, 7, "unknown library"),
    "uses itself": ("use: kernel.yaml", 1, 6, "cycle"),
}


@pytest.mark.parametrize("case", REFUSALS)
def test_a_wrong_spec_gets_one_error_at_its_cause(load, case):
    text, line, column, words = REFUSALS[case]
    with pytest.raises(SpecError) as caught:
        spec = load(text)
        for variant in expand(spec):
            signature_of(spec, variant)
            grid_of(spec, variant)
    [found] = caught.value.diagnostics
    assert found.span[1:3] == (line, column)
    assert words in f"{found.message} {found.help}"


def test_errors_come_together_and_none_echoes_another(load):
    with pytest.raises(SpecError) as caught:
        load("args: {x: 'f32[n]'}\nrequire: n >\nbody: 1 +\natol: {f33: 1}\ntests: [{inputs: {x: 1}, sizes: {n: 1}}]")
    assert [found.span.line for found in caught.value.diagnostics] == [1, 2, 3, 4]


def write_library(path, use=""):
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"library: {path.stem}\nuse: [{use}]\nfunctions: |\n  def {path.stem}(): pass\n")


def test_a_library_is_relative_to_its_user_and_read_once(load, tmp_path):
    write_library(tmp_path / "my lib" / "outer.yaml", use="../inner.yml")
    write_library(tmp_path / "inner.yml")
    outer, inner = load("use: [my lib/outer.yaml, inner, ./inner.yml]").libraries
    assert (outer.name, inner.name, inner.functions.span[1:3]) == ("outer", "inner", (4, 3))
    assert outer.libraries[0] is inner


def test_a_cycle_of_libraries_is_named(tmp_path):
    write_library(tmp_path / "a.yaml", use="b.yaml")
    write_library(tmp_path / "b.yaml", use="a.yaml")
    with pytest.raises(SpecError, match=r"b.yaml:2:7: error: .*a.yaml -> b.yaml -> a.yaml"):
        load_file(tmp_path / "a.yaml")


def test_tables_are_validated_and_not_returned(tmp_path):
    assert load_file(SPECS / "tables" / "lines.yaml") is None
    (tmp_path / "lines.yaml").write_text("table: lines\nsizes: [1, two]\n")
    with pytest.raises(SpecError, match=r"lines.yaml:2:12: error"):
        load_file(tmp_path / "lines.yaml")


def test_discovery(tmp_path):
    for name in ("b.yml", "a.yaml", "deep/c.yaml", "notes.txt", ".hidden/d.yaml", ".#a.yaml"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    found = discover([tmp_path, tmp_path / "deep" / ".." / "a.yaml"])
    assert found == [tmp_path / "a.yaml", tmp_path / "b.yml", tmp_path / "deep" / "c.yaml"]
    with pytest.raises(CubebuildError, match="no file or folder"):
        discover([tmp_path / "absent"])


@pytest.fixture
def windows(load):
    spec = load(
        "args: {w: i32, x: 'in f32[m, n] line=2', again: 'in f32[m]', y: 'out f32[parts, m // w, n - w]'}\n"
        "require: [w > 0, PLANE_DIM >= 8]"
    )
    return signature_of(spec, expand(spec)[0])


def test_sizes_come_from_shapes_or_from_the_caller(windows):
    values = resolve_sizes(windows, {"x": (7, 2)}, {"w": 2, "parts": 3})
    assert values == {"w": 2, "parts": 3, "m": 7, "n": 2}
    assert shape_of(windows.parameters[-1], values) == (3, 3, 0)
    assert resolve_sizes(windows, {"x": (7, 2), "y": (3, 3, 0)}, {"w": 2}) == values


@pytest.mark.parametrize(
    ("shapes", "given", "kind", "words"),
    [
        ({"x": (7, 4)}, {"w": 0}, UnmetRequirement, r"`w > 0` \(.*:2:11\) is not met for w = 0"),
        ({"x": (7, 3)}, {}, UnmetRequirement, "`n % 2 == 0`"),
        ({"x": (7, 4)}, {"PLANE_DIM": 1}, UnmetRequirement, "PLANE_DIM = 1"),
        ({"x": (7,)}, {}, ShapeError, "has 2 axes"),
        ({"x": (7, 4), "again": (6,)}, {}, ShapeError, r"`again` has the shape \[6\], but \[m\] is \[7\] for m = 7"),
        ({"x": (7, 4)}, {"w": 5}, ShapeError, "`n - w` of `y` is -1"),
        ({"again": (7,)}, {}, ShapeError, "`n` must be given"),
        ({"x": (7, 4)}, {"parts": -1}, ShapeError, "not -1"),
        ({"x": (7, 4)}, {"parts": 1.0}, ShapeError, "not 1.0"),
        ({"x": (1 << 16, 1 << 15)}, {}, ShapeError, "`x` needs an index of 2147483648.*`index: i64`"),
    ],
)
def test_sizes_that_do_not_fit(windows, shapes, given, kind, words):
    with pytest.raises(kind, match=words):
        resolve_sizes(windows, shapes, {"w": 1, "parts": 1, **given})
