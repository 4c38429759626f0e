"""NumPy's functions, slices that are assigned and `def` in `compute`: the reference against NumPy, and the errors."""

from statistics import NormalDist

import numpy as np
import pytest
from commands import verify, write_spec
from deriving import spec_of
from numpy_cases import CASES, SIZES, arguments_of, assert_agrees, by_numpy, data_for

from cubebuild.project.compile import load_spec
from cubebuild.reference.analysis import ErrorAnalysis
from cubebuild.reference.shapes import shapes_in
from cubebuild.reference.values import widened
from cubebuild.spec.compute.absent_functions import WRITTEN_OUT
from cubebuild.spec.compute.parse import read_compute
from cubebuild.spec.reading.loader import load_file
from cubebuild.spec.signature import signature_of
from cubebuild.spec.variants import expand
from cubebuild.support.diagnostics import SpecError

BODY = {"launch": {"cube_dim": 1, "cubes": 1}, "body": "pass"}


def read(folder, arguments, compute):
    spec = load_file(spec_of(folder, arguments, compute, **BODY))
    [variant] = expand(spec)
    signature = signature_of(spec, variant)
    return read_compute(spec, variant, signature), signature


def estimate(computation, signature, data):
    elements = {parameter.name: parameter.type.element for parameter in signature.parameters}
    given = {k: widened(np.asarray(v), elements[k]) if k in elements else np.asarray(v) for k, v in data.items()}
    return ErrorAnalysis(given.get, 1e-5).run(computation)["y"][0]


@pytest.mark.parametrize(("declared", "compute"), CASES)
def test_the_reference_agrees_with_numpy(tmp_path, declared, compute):
    arguments, compared = arguments_of(declared, compute), 0
    computation, signature = read(tmp_path, arguments, compute)
    for each in SIZES:
        sizes, data = data_for(arguments, *each)
        if (wanted := by_numpy(declared, compute, sizes, data)) is None:
            with pytest.raises(SpecError):
                estimate(computation, signature, sizes | data)
            continue
        assert_agrees(estimate(computation, signature, sizes | data).value, wanted, declared, str(each))
        if shapes := shapes_in(computation, signature, sizes | {"s": data["s"]}):
            assert shapes[-1].result == wanted.shape
        compared += 1
    assert compared


ARGS = {"x": "in f32[m, n]", "at": "in i32[n]", "y": "out f32[m, n]"}
DOUBLING = "def f0(x):\n    return x\n" + "".join(f"def f{k + 1}(x):\n    return f{k}(f{k}(x))\n" for k in range(30))


@pytest.mark.parametrize(
    ("compute", "words"),
    [
        ("y = transpose(x, (0,))", "each axis once"),
        ("y = x.transpose(0, 0)", "twice"),
        ("y = swapaxes(x, 0, 2)", "no axis 2"),
        ("y = flip(x, n)", "known at compile time"),
        ("y = roll(x, 0.5, 0)", "not a float"),
        ("y = roll(x, (1, 2, 3), (0, 1))", "2 values where one or 3"),
        ("y = roll(x, at[0], 0)", "known before the launch"),
        ("y = roll(x)", "missing a required argument: 'shift'"),
        ("y = concatenate(x, x)", "in brackets"),
        ("y = concatenate([])", "one or more"),
        ("y = concatenate([x, at])", "2 and 1 axes"),
        ("y = concatenate([x, pad(x, 1)])", "cannot be joined"),
        ("y = concatenate([x, x], out=x)", "no keyword `out`"),
        ("y = concatenate([u64(x), i32(x)])", "no integer type"),
        ("y = stack([x, at])", "one shape"),
        ("y = pad(x, 1, mode='median')", "no such mode"),
        ("y = pad(x, 1, 'edge', constant_values=1)", "only"),
        ("y = pad(x, -1)", "negative"),
        ("y = pad(x, (1, 2, 3))", "3 values"),
        ("y = pad(x, at)", "not tensors"),
        ("y = pad(x, 1, constant_values=1j)", "complex"),
        ("y = zeros(m, n)", "must be a type"),
        ("y = zeros(n / 2)", "not a float"),
        ("y = full(n, x)", "cannot fill"),
        ("y = var(x, 0, 1)", "too many positional"),
        ("y = var(x, keepdims=n)", "compile time"),
        ("y = tril(1.0)", "no diagonal"),
        ("y = take_along_axis(x, at, 1)", "need 2 axes"),
        ("y = take_along_axis(x, x, 1)", "must be integers"),
        ("y = einsum('ij,jk', x)", "for 2 operands"),
        ("y = einsum('ijk', x)", "does not fit"),
        ("y = einsum('i1', x)", "not a subscript"),
        ("y = einsum('ij->ii', x)", "repeated"),
        ("y = einsum('ij->k', x)", "in no operand"),
        ("y = einsum('...j->j', x)", "needs a `...`"),
        ("y = einsum(x, [0, 1])", "in quotes"),
        ("y = scatter_add(at, at, x[0])", "cannot add floats"),
        ("y = scatter_add(x, at > 0, 1)", "must be integers"),
        ("y = scatter_add(x[0], at, x)", "has only 1"),
        ("y = scatter_add(x, (at, at, at), 1)", "cannot take 3"),
        ("y = [1, 2]", "not a tensor"),
        ("y = x; x[0] = 1", "read-only"),
        ("y[0] += 1", "before it is assigned"),
        ("y = x; y[at] = 1", "scatter_add"),
        ("t = at; t[1:] *= 0.5; y = t", "gives floats"),
        ("y = x; y[0, 0, 0] = 1", "cannot take 3"),
        ("y = x; y[:2, 0] = zeros((2, 2))", "does not broadcast"),
        ("a, b, c = x.shape; y = flip(a)", "same number of parts"),
        ("y = x + (1, 2)[2]", "no such part"),
        ("return x", "assignments"),
        ("def f(x): return f(x)\ny = f(x)", "no recursion"),
        ("def f(x): x[0] = 1\ny = f(x)  # here", "returns nothing"),
        ("def f(v): y[0] = v; return v\ny = x; y = f(1)", "not its own"),
        ("def f(a, a): return a\ny = f(x, x)", "two parameters"),
        ("def f(**more): return 1\ny = f()", "**kwargs"),
        ("def x(a): return a\ny = 1", "an argument already"),
        ("def f(a): return a + oops\ny = flip(f(x))", "unknown name `oops`"),
        ("def f(a): return a\ny = f  # here", "not the function"),
    ],
)
def test_an_error_is_at_its_line_and_has_no_echo(tmp_path, compute, words):
    text = "kernel: k\nargs:\n" + "".join(f"  {k}: {v}\n" for k, v in ARGS.items()) + "compute: |\n  unused = 0\n"
    with pytest.raises(SpecError) as caught:
        load_spec(write_spec(tmp_path, text + "".join(f"  {line}\n" for line in compute.split("\n"))))
    [found] = caught.value.diagnostics
    assert found.span.line == 8 + compute.endswith("# here")
    assert words in found.render()


@pytest.mark.parametrize(
    ("compute", "words"),
    [
        (DOUBLING + "y = f20(x)", "5,000 times"),
        (DOUBLING + "y = f30(x)", "limit of 24"),
        ("t = (x,)\nfor i in range(99):\n    t = t + t\ny = x", "1,000 items"),
        ("t = (1, 1, 1)\nfor i in range(4):\n    t = t + t\ny = zeros(t)", "32 axes"),
        (f"y = einsum('{'ij,' * 40}ij->ij', {'x, ' * 41})", "32 operands"),
        ("".join(f"def f{k}(x): return {'abs(' * 99}f{k + 1}(x){')' * 99}\n" for k in range(20)) + "y = f0(x)", "deep"),
    ],
    ids=lambda each: each[-14:],
)
def test_growth_is_refused(tmp_path, compute, words):
    with pytest.raises(SpecError, match=words):
        read(tmp_path, ARGS, compute)


def test_a_slice_changes_only_the_name_that_it_is_assigned_through(tmp_path):
    compute = "def f(v):\n    v[0] = 9\n    return v\na = x\nb = a\nb[1] = 8\ny[:3] = f(a) + 10 * a\ny[3:6] = b"
    computation, signature = read(tmp_path, {"x": "in i32[3]", "y": "out i32[7]"}, compute)
    assert estimate(computation, signature, {"x": [1, 2, 3]}).value.tolist() == [19, 22, 33, 1, 8, 3, 0]


def test_the_names_of_functions_are_still_free(tmp_path):
    arguments = {"pad": "in f32[stack]", "var": "f32", "y": "out f32[stack + 2]"}
    compute = "std = pad * var\nzeros = pad(std, 1)\ndef flip(roll):\n    return -roll\ny = flip(zeros)"
    computation, signature = read(tmp_path, arguments, compute)
    assert estimate(computation, signature, {"pad": [1, 2], "var": 3, "stack": 2}).value.tolist() == [0, -3, -6, 0]


def test_a_rounding_error_stays_with_its_element(tmp_path):
    arguments = {"x": "in f32[2]", "y": "out f32[6]"}
    computation, signature = read(tmp_path, arguments, "y = roll(pad(concatenate([x, x / 3]), 1), 1)")
    assert (estimate(computation, signature, {"x": [1, 2]}).error > 0).tolist() == [False] * 4 + [True] * 2


def test_ranges_inputs_and_expectations_have_the_functions_too(tmp_path):
    test = {
        "sizes": {"n": 3},
        "inputs": {"x": "tril(uniform(1, 2)) + 5 * flip(triu(ones((n, n)), 1))"},
        "expect": {"y": "pad(einsum('ii->i', x), (0, 1))"},
    }
    arguments = {"x": "in f32[n, n]", "y": "out f32[n + 1]"}
    ranges = {"x": [0, "sum(pad(ones(n), 1, constant_values=2))"]}
    path = spec_of(tmp_path, arguments, "y[:n] = x[arange(n), arange(n)]", ranges=ranges, tests=[test])
    assert verify(path, "-t", "sim").status == 0


def _softmax(x):
    return np.exp(x) / np.exp(x).sum(-1, keepdims=True)


MEANT = {
    "norm": lambda x: np.linalg.norm(x, axis=-1),
    "relu": lambda x: x * (x > 0),
    "sigmoid": lambda x: (1 + np.tanh(x / 2)) / 2,
    "silu": lambda x: x * (1 + np.tanh(x / 2)) / 2,
    "gelu": lambda x: x * np.vectorize(NormalDist().cdf)(x),
    "softmax": _softmax,
    "logsumexp": lambda x: np.logaddexp.reduce(x, axis=-1),
    "flatten": np.ravel,
    "unsqueeze": lambda x: np.expand_dims(x, 1),
    "expand_dims": lambda x: np.expand_dims(x, 1),
}


@pytest.mark.parametrize("name", WRITTEN_OUT)
def test_what_is_offered_for_an_absent_function_gives_its_values(tmp_path, name):
    given = {"x": np.linspace(-2, 3, 6).reshape(2, 3), "a": np.arange(3.0), "b": np.array([2.0, -1, 5])}
    operands = (given["x"],) if "x" in WRITTEN_OUT[name] else (given["a"], given["b"])
    wanted = (MEANT.get(name) or getattr(np, name))(*operands)
    arguments = {k: f"in f64{list(v.shape)}" for k, v in given.items()} | {"y": f"out f64{list(wanted.shape)}"}
    compute = WRITTEN_OUT[name] if "y = " in WRITTEN_OUT[name] else f"y = {WRITTEN_OUT[name]}"
    np.testing.assert_allclose(estimate(*read(tmp_path, arguments, compute), given).value, wanted, rtol=1e-12)
