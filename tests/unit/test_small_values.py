"""Without `compute`, too, large values excuse no wrong small ones, and small ones that come of cancelling pass."""

import json
import pickle
import tempfile
from contextlib import closing

import numpy as np
import pytest
from commands import write_spec
from scipy.special import erf

from cubebuild.project.compile import compile_project
from cubebuild.tables.registry import Targets
from cubebuild.verify.python.runner import PythonRunner
from cubebuild.verify.suite import build_suite
from cubebuild.verify.workers.session import Session

N = 1000
SUM = "s = f32(0)\nfor j in range(32):\n    s += f32(x[(i + j) % n]) * f32(z[j])\n"
ROWS = "uniform(-1, 1) * where(arange(n) % 2 == 0, 1, 1e-7)"
SOME = "where(arange(n) % 9 == 0, uniform({}, 0), uniform(0, 4))"
# The formula in NumPy, the data of `x`, a right body, and a wrong one.
KERNELS = {
    "tail": ("exp(x)", "uniform(-25, 1)", "exp(a)", "exp(a) if a > -20 else T(0)"),
    "rows": ("x * z", ROWS, "a * b", "a * b if i % 2 == 0 else -a * b"),
    "floor": ("maximum(x, 1e-7)", "uniform(-0.1, 1)", "max(a, T(1e-7))", "max(a, 0)"),
    "difference": ("(x - z) * 0.3", "uniform(-1, 1)", "0.3 * a - 0.3 * b", None),
    "kink": ("maximum(0.7 * x + z, 0)", "uniform(-1, 1)", "max(0.7 * a + b, 0)", None),
    "gelu": ("x / 2 * (1 + erf(x * 0.75))", SOME.format(-10), "a / 2 * (1 + erf(a * 0.75))", None),
    "softplus": ("z * log(1 + exp(x))", SOME.format(-40), "b * log(1 + exp(a))", None),
    "versine": ("z * (1 - cos(x))", "where(arange(n) % 9 == 0, 1e-4, 3) * uniform(-1, 1)", "b * (1 - cos(a))", None),
    "sum": ("x[(arange(n)[:, None] + arange(32)) % n] @ z[:32]", "uniform(-1, 1)", "T(s)", None),
}
NAMES = {**vars(np), "erf": erf, "n": N}


@pytest.fixture(scope="module")
def references(tmp_path_factory):
    """One folder and one worker serve them all."""
    folder = tmp_path_factory.mktemp("references")
    code = "from numpy import *\nfrom scipy.special import erf\n"
    for name, (formula, *_) in KERNELS.items():
        code += f"def of_{name}(x, z, n): return {formula}\n"
        code += f"def narrow_{name}(x, z, n): return of_{name}(float32(x), float32(z), n)\n"
    code += "def strict_tail(x):\n    assert (float32(x) == x).all()\n    return exp(x)\n"
    code += "def window(x, n): return x * (1 - cos(arange(n) / 300)) * exp(-maximum(arange(n) - 930, 0))\n"
    (folder / "formulas.py").write_text(code)
    with closing(PythonRunner(60, print)) as python:
        yield folder, python


def trials(references, type, value, test, **keys):
    folder, python = references
    spec = {
        "kernel": "k",
        "variants": {"T": type},
        "args": {"x": "in T[n]", "z": "in T[n]", "y": "out T[n]"},
        "launch": {"cube_dim": 64, "units": "n"},
        "body": f"i = ABSOLUTE_POS\nif i >= n:\n    return\na, b = x[i], z[i]\n{SUM * ('(s)' in value)}y[i] = {value}",
        "tests": [test],
    }
    with tempfile.TemporaryFile() as store:
        kernels = compile_project([write_spec(folder, json.dumps(spec | keys, indent=1))]).kernels
        [subject] = build_suite(kernels, store, "", False, python).subjects
        return subject.program, [trial.pickled() for _, each in subject.tests for trial in each]


def passes(references, type, value, test, **keys):
    program, pickled = trials(references, type, value, test, **keys)
    (session := Session(Targets())).simulate(program)
    return not any(map(session.run, pickled))


def verdicts(references, name, type, held_to):
    formula, x, *bodies = KERNELS[name]
    test, keys = {"sizes": {"n": N}, "inputs": {"x": x}}, {}
    if held_to == "expect":
        [pickled] = trials(references, type, "a", test | {"expect": "nothing"})[1]
        given = {key: array.astype(float) for key, array in pickle.loads(pickled).case.inputs.items()}
        np.save(references[0] / "y.npy", eval(formula, NAMES | given))
        test["expect"] = {"y": {"file": "y.npy"}}
    elif held_to == "ensure":
        keys["ensure"] = f"isclose(y, {formula.replace('maximum', 'max')})"
    else:
        keys["reference"] = f"formulas.py:{held_to}_{name}"
    return [passes(references, type, body, test, **keys) for body in filter(None, bodies)]


@pytest.mark.parametrize("held_to", ["of", "narrow", "expect", "ensure"])
@pytest.mark.parametrize("name", KERNELS)
def test_each_element_has_its_own_tolerance(references, name, held_to):
    assert verdicts(references, name, "f32", held_to) == [True, False][: 1 + bool(KERNELS[name][-1])]


@pytest.mark.parametrize("held_to", ["of", "expect", "ensure"])
@pytest.mark.parametrize(
    ("type", "name"), [("bf16", "tail"), ("bf16", "rows"), ("bf16", "kink"), ("f16", "difference"), ("f16", "sum")]
)
def test_so_it_has_in_a_narrow_type(references, type, name, held_to):
    assert verdicts(references, name, type, held_to) == [True, False][: 1 + bool(KERNELS[name][-1])]


def test_the_body_is_asked_if_the_reference_refuses_other_inputs(references):
    assert verdicts(references, "tail", "f32", "strict") == [True, False]


@pytest.mark.parametrize(
    ("value", "x", "wanted", "verdict"),
    [
        ("exp(a)", [0, 1, -20], [1, 2.71828, 2e-9], True),
        ("exp(a)", [0, 1, -20], [1, 2.71828, 2.06e-9], True),
        ("exp(a)", [0, 1, -20], [1, 2.71828, 0], True),
        ("exp(a)", [0, 1, -20], [1, 2.71828, 2.16e-9], False),
        ("exp(a) if a > -9 else 0.0", [0, 1, -20], [1, 2.71828, 2e-9], False),
        ("cos(a)", [0, 1.5707963267948966, 3.141592653589793], [1, 6.123233995736766e-17, -1], True),
        ("a - 1", [2, 1, 3], [1, 2.220446049250313e-16, 2], True),
    ],
)
def test_a_small_value_is_met_to_the_digits_that_are_written(references, value, x, wanted, verdict):
    assert passes(references, "f32", value, {"inputs": {"x": x}, "expect": {"y": wanted}}) == verdict


@pytest.mark.parametrize(("value", "verdict"), [("expm1(a)", True), ("exp(a) - 1", False)])
@pytest.mark.parametrize("x", [[1e-8, 1e-7, 1], [1e-16, 1e-8, 1], [1e-25, 1]])
def test_a_body_that_cancels_is_not_excused_by_its_own_noise(references, x, value, verdict):
    assert passes(references, "f32", value, {"inputs": {"x": x}, "expect": {"y": np.expm1(x).tolist()}}) == verdict


def test_expect_may_come_from_inputs_that_are_not_yet_rounded(references):
    x = [1.1013, 2, 3, 4, 5, 6]
    test = {"inputs": {"x": x, "z": 1.1}, "expect": {"y": [each - 1.1 for each in x]}}
    assert passes(references, "f16", "T(f32(a) - f32(b))", test)


@pytest.mark.parametrize(("cut", "verdict"), [("", True), (" if i < 950 else 0.0", False)])
def test_a_reference_may_have_small_factors_that_come_of_sizes(references, cut, verdict):
    value = f"a * (1 - cos(f32(i) / 300)) * exp(-f32(max(i - 930, 0))){cut}"
    assert passes(references, "f32", value, {"sizes": {"n": N}}, reference="formulas.py:window") == verdict


def test_outputs_that_cancel_may_be_compared_with_each_other(references):
    value = "(x[0] + z[i % 500]) + x[i % 500] if i < 500 else x[0] + (z[i % 500] + x[i % 500])"
    test = {"sizes": {"n": N}, "inputs": {"x": "normal(0, 1)", "z": "where(arange(n) % 9, 1, -1.0001) * (x + x[0])"}}
    assert passes(references, "f32", value, test, ensure="isclose(y[:500], y[500:])")
