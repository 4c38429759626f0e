"""`compute` and test data: what `check` refuses in them, and the values that they stand for."""

import json
import os
import subprocess
import sys
from math import inf, nan

import ml_dtypes
import numpy as np
import pytest
from commands import write_spec

from cubebuild.project.compile import compile_spec
from cubebuild.reference.cases import Case, build_cases
from cubebuild.spec.compute.parse import read_compute
from cubebuild.spec.reading.loader import load_file
from cubebuild.spec.signature import signature_of
from cubebuild.spec.test_data import plan_test
from cubebuild.spec.variants import expand
from cubebuild.support.diagnostics import SpecError


@pytest.fixture
def spec_of(tmp_path):
    def write(args, compute, test="{}", more=""):
        lines = ["kernel: k", f"args: {json.dumps(args)}", "compute: |"]
        lines += [*(f"  {line}" for line in compute.split("\n")), f"tests: [{test}]", more]
        lines += [
            "launch: {cube_dim: 1, cubes: 1}",
            "body: pass",
        ]  # or a kernel would be derived from `compute`
        return write_spec(tmp_path, "\n".join(lines))

    return write


def cases_of(path):
    compile_spec(path)
    spec = load_file(path)
    for variant in expand(spec):
        signature = signature_of(spec, variant)
        plan = plan_test(spec, variant, signature, spec.tests[0])
        yield from (case for case in build_cases(plan, read_compute(spec, variant, signature)) if type(case) is Case)


def test_a_loop_is_written_out(spec_of):
    args = {"x": "in i32[n]", "y": "out i32[n]"}
    compute = "y = x\nfor i in range(1, 6, 2):\n    for j in range(i):\n        y = y * 2 if j == 0 else y + i"
    [case] = cases_of(spec_of(args, compute, "{inputs: {x: [0, 1]}}"))
    assert case.expected["y"].array.tolist() == [32, 40]


@pytest.mark.parametrize(("steps", "wanted"), [(-1, [3, 4]), (0, [3, 4]), (1, [6, 8]), (4, [59, 75])])
def test_sizes_and_scalars_count_trips_anew_for_each_case(spec_of, steps, wanted):
    args = {"x": "in i32[n]", "steps": "i32", "y": "out i32[n]"}
    compute = "def run(v, count):\n    for i in range(count):\n        v = 2 * v + i\n    return v\ny = run(x, steps)"
    compute += "\nfor i in range(n - 1, 0, -1):\n    y += 2 * i - 2"
    [case] = cases_of(spec_of(args, compute, f"{{inputs: {{x: [3, 4], steps: {steps}}}}}"))
    assert case.expected["y"].array.tolist() == wanted


def test_no_kernel_derives_from_trips_that_a_call_counts(tmp_path):
    text = "kernel: k\nargs: {y: 'inout f32[n]'}\ncompute: |\n  for i in range(n):\n    y = y * 2"
    assert "compile time" in only_error(compile_spec, write_spec(tmp_path, text))[1]


@pytest.mark.parametrize(
    ("header", "says"),
    [
        ("range(n + x[0])", "compile time"),
        ("range(0.5)", "integers"),
        ("range(n / 2)", "integers"),
        ("range(0, 1, 0)", "step"),
        ("x", "runs over"),
    ],
)
def test_no_data_decides_the_bounds_of_a_loop(spec_of, header, says):
    path = spec_of({"x": "in i32[n]", "y": "out i32[n]"}, f"for i in {header}:\n    y = x", "{sizes: {n: 1}}")
    assert says in only_error(compile_spec, path)[1]


def only_error(action, path):
    with pytest.raises(SpecError) as caught:
        action(path)
    [diagnostic] = caught.value.diagnostics
    span = diagnostic.span
    return span.text[span.column - 1 :][: span.length], diagnostic.render()


@pytest.mark.parametrize(
    ("type", "x", "expression", "result", "wanted"),
    [
        ("f16", [2048], "(x + 1) - x", "f32", [1]),  # only a cast rounds
        ("f16", [2048], "f16(x + 1) - x", "f32", [0]),
        ("f32", [1e30], "x * x / x", "f32", [1e30]),
        ("f32", [-3.9, 3e9, nan], "x", "i32", [-3, 2**31 - 1, 0]),
        ("f32", [nan, -4], "max(x, 0)", "f32", [nan, 0]),
        ("f32", [nan, -4], "fmax(x, 0)", "f32", [0, 0]),
        ("f32", [1, 5, 9], "min(x, 7, 6)", "f32", [1, 5, 6]),
        ("f32", [2.5, -7], "round(x) + x % 4", "f32", [4.5, -6]),
        ("f32", [-2], "x ** 3 + pow(x, 2)", "f32", [-4]),
        ("f32", [-50, 0, 50], "erf(x)", "f32", [-1, 0, 1]),
        ("f32", [1, -2], "bitcast(u32, x * 2) >> 28", "u32", [4, 12]),
        ("u16", [0x3C00], "bitcast(f16, x) + bitcast(f32, 0x40000000)", "f32", [3]),
        ("f32", [1e6, -inf], "saturate(f16, x)", "f32", [65504, -65504]),
        ("i32", [300, -5], "saturate(u8, x)", "i32", [255, 0]),
        ("u8", [200], "(x + x) // 2", "i32", [72]),
        ("u8", [200], "x * 1000", "i32", [200_000]),
        ("u8", [200, 3], "-x", "i32", [56, 253]),
        ("u8", [200, 200], "sum(x) + prod(x) + x @ x", "i32", [120_400]),
        ("f32", [2, nan, -1, 2], "sort(x)", "f32", [-1, 2, 2, nan]),
        ("f32", [2, nan, -1, 2], "argsort(x[:, None], axis=0)[:, 0]", "i32", [2, 0, 3, 1]),
        ("i32", [1, 2, 3, 4], "fft(x).real + 10 * fft(x).imag + 100 * ifft(x).imag", "f32", [10, -32, -2, 28]),
        ("u8", [200, 200], "cumsum(x)", "i32", [200, 400]),
        ("u8", [1, 1], "x << (arange(n) + 7)", "i32", [128, 1]),
        ("u8", [1], "clz(x) + clz(1)", "i32", [38]),
        ("i16", [-8], "x >> 17", "i32", [-4]),
        ("i32", [-7], "x // 2 * 10 + x % 4", "i32", [-39]),
        ("i32", [7], "x / 2 + x ** 2 + 2 ** -x * 128", "f32", [53.5]),
        ("i32", [0, 2], "where(x != 0, 8 // x, -1)", "i32", [-1, 4]),
        ("u32", [2**32 - 1], "mul_hi(x, x) + (x * x)", "u32", [2**32 - 1]),
        ("i64", [2**62 + 1], "x + 2", "i64", [2**62 + 3]),
        ("u64", [2**64 - 1, 2**63], "x - arange(n)", "u64", [2**64 - 1, 2**63 - 1]),
        ("u64", [2**64 - 1], "x > -1", "bool", [True]),
        ("i32", [1, 2, 3], "1 < x <= 2 or not x - 3", "bool", [False, True, True]),
        ("i32", [-1, 2], "(x > 0) * x + ~(x > 0) * 0.5", "f32", [0.5, 2]),
        ("bool", [True, False, True], "sum(x) + any(x) * 10 + all(x) * 100", "i32", [12]),
        ("f32", [1, nan, 3, nan], "argmax(x) * 10 + argmin(x[::2])", "i32", [10]),
        ("f32", [], "mean(x)", "f32", [nan]),
        ("i32", [2, 0, 1], "x[x][::-1]", "i32", [0, 2, 1]),
        ("i32", [1, 2], "sum(x[:, None] * x[None, ...], axis=-1)", "i32", [3, 6]),
        ("i32", [1, 2, 3, 4], "x.reshape(n // 2, -1).T.reshape((n,))", "i32", [1, 3, 2, 4]),
        ("i32", [1, 2, 3, 4], "max(x.reshape(1, 2, 2).mT, axis=(0, 2), keepdims=True)[0, :, 0]", "i32", [3, 4]),
        ("i32", [1, 2], "x.sum() + len(x) + x.size + x.shape[-1] + ceil_div(n, 4) + u8.max", "i32", [265]),
        ("i32", [0], "arange(1, 0, -0.25)", "f32", [1, 0.75, 0.5, 0.25]),
    ],
)
def test_the_meaning_of_compute(spec_of, type, x, expression, result, wanted):
    args = {"x": f"in {type}[n]", "y": f"out {result}[{len(wanted)}]"}
    [case] = cases_of(spec_of(args, f"y = {expression}", f"{{inputs: {{x: {x}}}}}"))
    got = case.expected["y"].array
    np.testing.assert_array_equal(got, np.array(wanted, got.dtype))


def test_compute_has_locals_variants_and_inout(spec_of):
    compute = """\
U, max = (f16 if OP == "half" else f32), max(x)
a, b = x, acc
a, b = b, a
if OP in ("twice",) and T.is_float:
    b = b * 2
acc += U(b + 2048) - 2048 + max
sum = sum(a)"""
    args = {"x": "in T[2]", "acc": "inout T[2]", "sum": "out i32[]"}
    more = "variants: {T: f32, OP: [half, twice]}"
    half, twice = cases_of(spec_of(args, compute, "{inputs: {x: [1, 3], acc: 10}}", more))
    assert half.expected["acc"].array.tolist() == [13, 17]
    assert twice.expected["acc"].array.tolist() == [15, 19]
    assert (twice.expected["sum"].array.tolist(), twice.inputs["acc"].tolist()) == (20, [10, 10])


def test_the_deepest_expression_is_evaluated(spec_of):
    [case] = cases_of(spec_of({"x": "i32", "y": "out i32[]"}, f"y = {'abs(' * 145}x{')' * 145}", "{inputs: {x: -3}}"))
    assert case.expected["y"].array == 3


ARGS = {"scale": "f32", "x": "in f32[m, n]", "total": "out f32[m]"}


@pytest.mark.parametrize(
    ("compute", "culprit", "words"),
    [
        ("total = scael", "scael", "did you mean `scale`?"),
        ("total = summ(x)", "summ", "did you mean `sum`?"),
        ("total = amax(x)", "amax", "did you mean `max`?"),
        ("total = x.dot(x)", "x.dot", "`a @ b`"),
        ("total = x.exp()", "x.exp", "write `exp(x)`"),
        ("total = np.sum(x)", "np", "no prefix"),
        ("total = sum(x, 1)", "1", "keyword-only"),
        ("total = sum(x, axes=1)", "axes=1", "did you mean `axis`?"),
        ("total = sum(x, axis=n)", "n", "compile time"),
        ("total = max(x, 0, axis=1)", "max(x, 0, axis=1)", "elementwise"),
        ("total = argmax(x, axis=(0, 1))", "(0, 1)", "one axis"),
        ("total = exp(x, 2)", "exp(x, 2)", "takes 1 argument, not 2"),
        ("total = uniform(0, 1)", "uniform", "only a test"),
        ("total = x.__class__", "x.__class__", "not supported"),
        ("total = (lambda: 1)()", "lambda: 1", "not supported"),
        ("total = f32", "f32", "not the type"),
        ("total = ABSOLUTE_POS", "ABSOLUTE_POS", "only in the body"),
        ("total = 9**9**9", "9**9**9", "limit"),
        ("total += 1", "total", "before it is assigned"),
        ("total = total.T = 1", "total.T", "assigns to a name"),
        ("x = total = 1", "x", "read-only"),
        ("n = 1\ntotal = 1", "n", "is a size"),
        ("totl = sum(x, axis=1)", "sum(x, axis=1)", "never assigns the output `total`"),
        ("t = oops\ntotal = t", "oops", "unknown name"),
        ("total = sum(x, axis=2) + 1", "sum(x, axis=2)", "no axis 2"),
        ("total = sort(x, axis=2)", "sort(x, axis=2)", "no axis 2"),
        ("total = sort(fft(x))", "sort(fft(x))", "no order"),
        ("total = x[scale]", "scale", "must be an integer"),
        ("total = x.reshape(m / 1, n)", "x.reshape(m / 1, n)", "not a float"),
        ("total = x & 1", "x & 1", "needs integers"),
        ("total = bitcast(u8, x)", "bitcast(u8, x)", "same width"),
        ("total = x[0, 0, 0]", "x[0, 0, 0]", "cannot take 3 indices"),
        ("total = x[0].mT", "x[0].mT", "has 1 axis"),
        ("total = u64(x) // i32(x)", "u64(x) // i32(x)", "no integer type holds both"),
        ("import os", "import os", "assignments"),
    ],
)
def test_check_refuses_compute(spec_of, compute, culprit, words):
    found, text = only_error(compile_spec, spec_of(ARGS, compute, "{sizes: {m: 2, n: 3}}"))
    assert found == culprit
    assert words in text


@pytest.mark.parametrize(
    ("expression", "culprit", "words"),
    [
        ("1 + sum(x + x.T)", "x + x.T", "[2, 3] and [3, 2] do not broadcast"),
        ("sum(x, axis=0)", "sum(x, axis=0)", "[3], which does not broadcast to [2]"),
        ("x @ x", "x @ x", "cannot multiply"),
        ("x[5]", "x[5]", "out of bounds"),
        ("x.reshape(4)", "x.reshape(4)", "reshape"),
        ("max(x[:0])", "max(x[:0])", "no elements"),
        ("sum(arange(10**12))", "arange(10**12)", "limit"),
        ("sum(arange(10**6)[:, None] * arange(10**6))", "arange(10**6)[:, None] * arange(10**6)", "limit"),
    ],
)
def test_compute_that_does_not_fit_the_data_is_refused_at_the_expression(spec_of, expression, culprit, words):
    path = spec_of(ARGS, f"total = {expression}", "{sizes: {m: 2, n: 3}}")
    found, text = only_error(lambda path: list(cases_of(path)), path)
    assert found == culprit
    assert words in text
    assert "m=2, n=3" in text


WINDOWS = {"w": "i32", "x": "in u8[m, n]", "y": "out u8[m, n - w + 1]"}


@pytest.mark.parametrize(
    ("test", "culprit", "words"),
    [
        ("{inputs: {w: 1, x: [[1, 2], [3]]}}", "[3]", "ragged"),
        ("{inputs: {w: 1, x: [[1, 2], 3]}}", "3", "ragged"),
        ("{inputs: {w: 1, x: [1, 2]}}", "[1, 2]", "has 2 axes"),
        ("{inputs: {w: [1], x: [[1]]}}", "[1]", "scalar"),
        ("{inputs: {w: 1, x: [[1, 2], [3, -4]]}}", "-4", "does not fit u8"),
        ("{inputs: {w: 1.5, x: [[1, 2]]}}", "1.5", "does not fit i32"),
        ("{inputs: {w: 1, x: [[1]]}, expect: {y: nan}}", "nan", "does not fit u8"),
        ("{inputs: {w: 2, x: [[1, 2]]}, expect: {y: [[3, 4]]}}", "[[3, 4]]", "[1, 1] for m = 1, n = 2, w = 2"),
        ("{sizes: {n: [2, 3]}, inputs: {w: 1, x: [[1, 2]]}}", "[[1, 2]]", "[1, 3] for"),
        ("{inputs: {w: 9, x: [[1]]}}", "{inputs: {w: 9, x: [[1]]}}", "negative"),
        ("{sizes: {m: 1}}", "{sizes: {m: 1}}", "does not give the size `n`"),
        ("{sizes: {m: 1, n: 1}, inputs: {w: sum(x), x: w}}", "sum(x)", "need themselves"),
        ("{sizes: {m: 1, n: 1}, expect: {y: y + 1}}", "y", "only inputs"),
        ("{inputs: {x: {file: absent.npy}}}", "absent.npy", "no file"),
        ("{sizes: {m: 30000, n: 30000}, inputs: {w: 1}}", "{sizes: {m: 30000, n: 30000}, inputs: {w: 1}}", "limit"),
    ],
)
def test_check_refuses_test_data(spec_of, test, culprit, words):
    found, text = only_error(compile_spec, spec_of(WINDOWS, "y = x[:, w - 1 :]", test))
    assert found == culprit
    assert words in text


@pytest.mark.parametrize(
    ("test", "values", "wanted"),
    [
        ("{inputs: {w: 2, x: [[1, 2, 3]]}}", {"m": 1, "n": 3, "w": 2}, [[2, 3]]),
        ("{inputs: {w: n - 1, x: 'arange(6).reshape(2, 3)'}}", {"m": 2, "n": 3, "w": 2}, [[1, 2], [4, 5]]),
        ("{sizes: {m: 2, n: 2}, inputs: {w: max(x), x: arange(n) + 1}}", {"m": 2, "n": 2, "w": 2}, [[2], [2]]),
        ("{sizes: {m: 1, n: 2}, inputs: {w: 1, x: 7}, expect: {y: x * 40}}", {"m": 1, "n": 2, "w": 1}, [[24, 24]]),
        ("{sizes: {n: 4}, inputs: {w: 1, x: []}, expect: {y: []}}", {"m": 0, "n": 4, "w": 1}, []),
    ],
)
def test_sizes_come_from_inputs_and_scalars_shape_outputs(spec_of, test, values, wanted):
    [case] = cases_of(spec_of(WINDOWS, "y = x[:, w - 1 :]", test))
    assert (case.values, case.expected["y"].array.tolist()) == (values, wanted)


def test_every_combination_runs_unless_it_breaks_a_requirement(spec_of):
    args, more = {"x": "in f32[m, n - 4] line=4", "y": "out f32[]"}, "require: [n >= 4]"
    cases = cases_of(spec_of(args, "y = sum(x)", "{sizes: {m: [1, 2], n: [0, 4, 7, 8]}}", more))
    assert [case.inputs["x"].shape for case in cases] == [(1, 0), (1, 4), (2, 0), (2, 4)]


def test_inputs_are_rounded_before_compute_sees_them(spec_of):
    args = {"a": "f16", "x": "in bf16[2]", "y": "out f64[2]"}
    [case] = cases_of(spec_of(args, "y = a + x", "{inputs: {a: 2049, x: [257, 1e39]}}"))
    assert (case.values["a"], case.expected["y"].array.tolist()) == (2048, [2048 + 256, inf])


def test_random_data_has_the_asked_distribution(spec_of):
    types = {"a": "f32", "b": "f32", "c": "i8", "d": "bool", "e": "u64", "f": "f64", "g": "i32"}
    inputs = "{e: 'randint(2**64 - 2, 2**64)', f: 'normal(5, 2)', g: 'randint(0, 2) - randint(0, 2)'}"
    args = {name: f"in {type}[n]" for name, type in types.items()} | {"y": "out f32[]"}
    [case] = cases_of(spec_of(args, "y = 0", f"{{sizes: {{n: 4000}}, inputs: {inputs}}}"))
    a, b, c, d, e, f, g = (case.inputs[name] for name in types)
    assert -1 <= a.min() < -0.99 < 0.99 < a.max() <= 1
    assert abs(np.corrcoef(a, b)[0, 1]) < 0.1
    assert (c.min(), c.max(), round(d.mean(), 1)) == (0, 99, 0.5)
    assert (set(e.tolist()), set(g.tolist())) == ({2**64 - 2, 2**64 - 1}, {-1, 0, 1})
    assert (round(f.mean()), round(f.std())) == (5, 2)


def test_random_data_depends_on_neither_order_nor_process(spec_of):
    args = {"a": "in f32[n]", "b": "in f32[n]", "y": "out f32[]"}
    [first] = cases_of(spec_of(args, "y = 0", "{sizes: {n: 3}}"))
    path = spec_of(dict(reversed(args.items())), "y = 0", "{sizes: {n: [9, 3]}}")
    script = (
        "import pathlib, sys, test_reference as t; *_, c = t.cases_of(pathlib.Path(sys.argv[1])); print(c.inputs['a'])"
    )
    environment = os.environ | {"PYTHONHASHSEED": "7", "PYTHONPATH": os.pathsep.join(sys.path)}
    printed = subprocess.check_output([sys.executable, "-c", script, path], env=environment, text=True)
    assert printed.strip() == str(first.inputs["a"])


@pytest.mark.parametrize(
    "saved", [np.array([[1, 2], [3, 4]], dtype).T for dtype in (">f8", np.int64, ml_dtypes.bfloat16)], ids=str
)
def test_a_file_gives_data_and_sizes(spec_of, tmp_path, saved):
    np.save(tmp_path / "x.npy", saved)
    [case] = cases_of(spec_of({"x": "in bf16[m, n]", "y": "out i32[m, n]"}, "y = x", "{inputs: {x: {file: x.npy}}}"))
    assert case.expected["y"].array.tolist() == [[1, 3], [2, 4]]


@pytest.mark.parametrize(
    ("saved", "words"),
    [
        (np.array([{}], object), "allow_pickle"),
        (np.array(["a"]), "not real numbers"),
        (np.array([256]), "256, which does not fit u8"),
        (np.zeros((1, 1), np.uint8), "has 2 axes"),
        (b"", "cannot read"),
        (b"\x93NUMPY\x01\x00\x04\x00{'a(", "cannot read"),
    ],
)
def test_a_bad_file_is_refused(spec_of, tmp_path, saved, words):
    file = tmp_path / "x.npy"
    file.write_bytes(saved) if isinstance(saved, bytes) else np.save(file, saved)
    path = spec_of({"x": "in u8[n]", "y": "out u8[n]"}, "y = x", "{inputs: {x: {file: x.npy}}}")
    found, text = only_error(lambda path: list(cases_of(path)), path)
    assert found == "x.npy"
    assert words in text
