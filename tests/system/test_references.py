"""A reference that is a Python function, and the checks beside `compute` on a target and in `tune`."""

import shutil
import textwrap

import numpy as np
import pytest
from commands import cubebuild, verdicts, verify, write_spec
from tiers import sampled, slow
from toolchains import ROOT, needs

import cubebuild as package
from cubebuild.ir.types import ELEMENTS
from cubebuild.verify.python.results import Output, Refusal, arrays_from

SPEC = """
    kernel: twice
    tune:
      UNITS: [8, 16]
    args:
      x: in f32[n]
      y: out f32[n]
    reference: ref.py:twice
    launch: {cube_dim: UNITS, units: n}
    body: |
      if ABSOLUTE_POS < n:
          y[ABSOLUTE_POS] = 2 * x[ABSOLUTE_POS]
    tests:
      - sizes: {n: 5}
"""
LOGGED = """
    from pathlib import Path

    def log(word):
        with Path(__file__).with_name("log").open("a") as file:
            print(word, file=file)

    log("import")

    def twice(x, n, unrelated=3):
        log(f"{x.dtype} {n}")
        print("hello")
        x *= 2
        return x
"""


def project(folder, code, spec=SPEC):
    write_spec(folder, code, "ref.py")
    return write_spec(folder, spec)


@slow
@needs("cc")
def test_it_runs_only_on_request_and_once_for_a_case(tmp_path):
    spec = project(tmp_path, LOGGED)
    assert cubebuild("check", spec).status == cubebuild("gen", spec, "-t", "cpu", "-o", tmp_path / "out").status == 0
    assert cubebuild("bench", spec, "-t", "cpu", "--size", "n=4").status == 0
    assert package.load(spec, "sim")(np.ones(1, np.float32)) == 2
    done = verify(spec, "-t", "sim", "--stress")
    assert (done.status, set(verdicts(done.results))) == (3, {("skip", None)})
    assert "--run-python" in done.results[0]["message"]
    assert cubebuild("tune", spec, "-t", "cpu").status == 3
    assert not (tmp_path / "log").exists()

    done = verify(spec, "-t", "sim", "-t", "cpu", "--run-python")
    assert [result["status"] for result in done.results] == ["pass"] * 4
    assert (tmp_path / "log").read_text() == "import\n" + "float64 5\n" * 9  # all but one to measure its rounding
    assert done.out.count("hello") == 1
    assert not (tmp_path / "__pycache__").exists()


def test_the_project_can_allow_it_and_the_command_line_forbid_it(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_spec(tmp_path, "run_python: true", "cubebuild.yaml")
    for folder, factor in (("a", 2), ("b c", 3)):  # each has its own neighbour of one name
        write_spec(tmp_path / "specs" / folder, f"FACTOR = {factor}", "beside.py")
        code = "from beside import FACTOR\ndef twice(x, /): return list(FACTOR * x)"
        project(tmp_path / "specs" / folder, code, SPEC.replace("kernel: twice", f"kernel: by{factor}"))
    done = verify("-t", "sim", "--set", "UNITS=8")
    assert [result["status"] for result in done.results] == ["pass", "fail"]
    assert " --run-python\n" in done.results[1]["message"]
    assert verify("-t", "sim", "--no-run-python").status == 3


@pytest.mark.parametrize(
    ("code", "says"),
    [
        ("def twise(x): pass", "has no function `twice`"),
        ("def twice(x, m): pass", "takes `m`, which is no input, size or variant"),
        ("def twice(x:", "raised SyntaxError"),
        ("import sys\ndef twice(x): sys.exit(0)", "raised SystemExit"),
        ("import os\ndef twice(x): os._exit(0)", "`twice` crashed"),
        ("def twice(x):\n  while True: pass", "`twice` timed out after 0.5 s"),
        ("def twice(x): return x[1:]", "returned the shape [4] for `y`, which has the shape [5]"),
        ("def twice(x): return {}", "returns nothing for the output `y`"),
    ],
)
def test_what_goes_wrong_is_an_error_at_its_line(tmp_path, code, says):
    done = verify(project(tmp_path, code), "-t", "sim", "--run-python", "--timeout", 0.5, "--set", "UNITS=8")
    assert (done.status, says in done.err, "spec.yaml:7:12" in done.err) == (2, True, True), done.err


def test_a_traceback_has_only_the_users_frames(tmp_path):
    spec = project(tmp_path, "def inner(): return 1 / 0\ndef twice(x): return inner()")
    done = verify(spec, "-t", "sim", "--run-python", "--set", "UNITS=8")
    frames = [line.split('.py", ')[1] for line in done.err.splitlines() if line.startswith('  File "')]
    assert frames == ["line 2, in twice", "line 1, in inner"]


@pytest.mark.parametrize(
    ("line", "says"),
    [
        ("reference: ref.py", "FILE.py:FUNCTION"),
        ("reference: other.py:twice", "there is no file"),
        ("reference: ref.py:twice\n    compute: y = x", "cannot have both"),
    ],
)
def test_check_refuses(tmp_path, line, says):
    done = cubebuild("check", project(tmp_path, "", SPEC.replace("reference: ref.py:twice", line)))
    assert (done.status, says in done.err, "spec.yaml:7:12" in done.err) == (2, True, True), done.err


def test_record_writes_its_values_and_the_test_then_needs_no_python(tmp_path):
    spec = project(tmp_path, "def twice(x): return 2 * x", SPEC.replace("sizes: {n: 5}", "inputs: {x: [1, 2]}"))
    assert verify(spec, "-t", "sim", "--run-python", "--record").status == 0
    assert "[2, 4]" in spec.read_text()
    assert verify(spec, "-t", "sim").status == 0
    write_spec(tmp_path, "def twice(x): return 3 * x", "ref.py")
    assert "`expect` contradicts `reference`" in verify(spec, "-t", "sim", "--run-python").err


@slow
def test_stress_discards_what_a_sound_kernel_could_fail_and_keeps_the_rest(tmp_path):
    code = "def twice(x): return x + x[::-1]"
    text = SPEC.replace("2 * x[ABSOLUTE_POS]", "x[ABSOLUTE_POS] + x[n - 1 - ABSOLUTE_POS]").replace("f32", "T")
    spec = project(tmp_path, code, text.replace("tune:\n      UNITS: [8, 16]", "variants: {T: [f32, i32], UNITS: 8}"))
    done = verify(spec, "-t", "sim", "--run-python", "--stress", "--seed", 1)
    assert [result["status"] for result in done.results] == ["pass"] * 6
    assert "so large that a product" in done.out
    assert "no value in `reference`" in done.out  # the sums that wrap


def converted(result, *outputs):
    declared = [Output(name, ELEMENTS[element], shape) for name, element, shape in outputs]
    return {name: array.tolist() for name, array in arrays_from(result, declared).items()}


@pytest.mark.parametrize(
    ("result", "element", "shape", "wanted"),
    [
        (1.5, "f32", (1,), [1.5]),
        ((np.ones(2),), "f32", (2,), [1, 1]),
        ((1, 2), "f32", (2,), [1, 2]),
        ({"y": np.ones((2, 1))}, "i32", (2,), [1, 1]),
        ([], "u8", (0, 32), []),
        ([b"ab", b"c\0"], "u8", (2, 2), [[97, 98], [99, 0]]),
        ([1, 2**64 - 1, 2**64 + 5], "u64", (3,), [1, 2**64 - 1, 5]),
        ((k > 0 for k in range(2)), "bool", (2,), [False, True]),
        ([1j, 2], "c32", (2,), [1j, 2]),
    ],
)
def test_results_of_many_kinds(result, element, shape, wanted):
    assert converted(result, ("y", element, shape)) == {"y": wanted}


@pytest.mark.parametrize(
    ("result", "element", "says"),
    [
        (None, "f32", "returned None"),
        (1.0, "f32", "the shape []"),
        ([[1], [2, 3]], "i32", "unequal lengths"),
        ([1.5, 2], "i32", "1.5 for `y`, which does not fit i32"),
        ([np.nan, 2], "i32", "does not fit"),
        (np.array([2**31, 0]), "i32", "does not fit"),
        ([1j, 2], "f32", "complex"),
        (["a", "b"], "f32", "str"),
        ({"z": 1}, "f32", "not an output"),
        (np.ma.array([1, 2], mask=[0, 1]), "f32", "masked"),
    ],
)
def test_results_that_are_refused(result, element, says):
    with pytest.raises(Refusal) as refusal:
        converted(result, ("y", element, (2,)))
    assert says in refusal.value.args[0]


def test_results_of_scipy_and_pytorch():
    sparse, torch = pytest.importorskip("scipy.sparse"), pytest.importorskip("torch")
    assert converted(sparse.dok_array(np.eye(2)), ("y", "f32", (2, 2))) == {"y": [[1, 0], [0, 1]]}
    best = torch.tensor([[1, 3]], dtype=torch.bfloat16, requires_grad=True).max(dim=1)
    assert converted(best, ("top", "bf16", (1,)), ("at", "i32", (1,))) == {"top": [3], "at": [1]}


@slow
@needs("cc")
def test_a_sparse_product_is_tuned_against_scipy_and_a_wrong_candidate_fails(tmp_path):
    pytest.importorskip("scipy")
    spec = shutil.copytree(ROOT / "examples/references", tmp_path / "specs") / "spmv.yaml"
    # Wrong only beyond the sizes of its tests, and only for one tune value.
    spec.write_text(spec.read_text().replace("y[row] = total", "y[row] = total + f32(row > 9999 and UNITS == 64)"))
    words = ["-t", "cpu", "--run-python", "--set", "LANES=1", "--size", "rows=100000,entries=400000,cols=1000"]
    done = cubebuild("tune", spec, *words)
    assert (done.status, "winner: LANES=1 UNITS=256" in done.out, "90,000 of 100,000" in done.err) == (1, True, True)


@slow
@needs("cc")
def test_sha256_stands_up_to_stress_against_hashlib():
    done = verify(ROOT / "examples/references/sha256.yaml", "-t", "cpu", "--run-python", "--stress", "--seed", 1)
    assert verdicts(done.results) == [("pass", "device")] * 3


@needs("cc")
def test_tune_takes_no_winner_from_tests_that_expect_nothing(tmp_path):
    text = SPEC.replace("reference: ref.py:twice", "").replace("sizes: {n: 5}", "{sizes: {n: 5}, expect: nothing}")
    done = cubebuild("tune", write_spec(tmp_path, text), "-t", "cpu", "--size", "n=64")
    assert (done.status, "its tests have `expect: nothing`" in done.out) == (2, True)
    assert not list(tmp_path.glob("*.lock"))


@sampled()
@needs("cc")
@pytest.mark.parametrize(
    ("declaration", "says"), [("u8[n]", "`y[40]` is left unwritten"), ("u8[n] partial", "depends on `y[40]`")]
)
def test_a_device_shows_an_unwritten_element_that_the_condition_admits(tmp_path, declaration, says):
    text = (
        textwrap.dedent(SPEC)
        .replace("reference: ref.py:twice", "ensure: y >= 0")
        .replace("out f32[n]", f"out {declaration}")
    )
    text = text.replace("< n:", "< n and ABSOLUTE_POS != 40:").replace("2 * x[ABSOLUTE_POS]", "7")
    done = cubebuild("tune", write_spec(tmp_path, text), "-t", "cpu", "--size", "n=3000")
    assert (done.status, done.err.count(says), "no winner" in done.out) == (1, 2, True), done.err
