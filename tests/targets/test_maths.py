"""The elementary functions against NumPy in a wider type, by the measurements of benchmarks/accuracy.py."""

import importlib.util
from functools import cache

import numpy as np
import pytest
from tiers import sampled
from toolchains import ROOT, needs

_script = importlib.util.spec_from_file_location("accuracy", ROOT / "benchmarks" / "accuracy.py")
accuracy = importlib.util.module_from_spec(_script)
_script.loader.exec_module(accuracy)

POINTS = 1 << 15
MAY_FLUSH = ("wgsl", "vulkan")

LINES = {"wgsl": 4, "vulkan": 4, "opencl": 4, accuracy.PORTABLE: 8, "cpu": 16}
CASES = [(target, *case) for target, lanes in LINES.items() for case in (("f32", 1), ("f32", lanes), ("f64", 1))]
CASES.append(("cpu", "f64", 4))


class Kernel:
    def __init__(self, folder, target, element, lanes):
        self.target, self.element, self.dtype = target, element, accuracy.TYPES[element]
        self.run = accuracy.load(folder, target, element, lanes)

    def on_pairs(self, x, y):
        """Every function of every pair. Returns the two operands, and each function's results."""
        x, y = (grid.ravel() for grid in np.meshgrid(self.dtype(x), self.dtype(y)))
        x, y = (np.resize(each, len(each) + -len(each) % 16) for each in (x, y))
        return x, y, self.run(dict.fromkeys(accuracy.FUNCTIONS, (x, y)))

    def most_ulp(self, name):
        if self.target == "opencl":
            return 16  # the loosest that OpenCL's specification allows any of its own
        if self.element == "f64":
            return 64 if name == "pow" else 8
        return 6 if name in ("pow", "tan") else 4


@pytest.fixture(
    scope="module",
    params=[
        pytest.param(case, id="{}-{}x{}".format(*case), marks=needs(case[0].replace(accuracy.PORTABLE, "opencl")))
        for case in CASES
    ],
)
def kernel(request, tmp_path_factory):
    return Kernel(tmp_path_factory.mktemp("maths"), *request.param)


@cache
def dense(element):
    samples = accuracy.dense_samples(element, POINTS)
    return samples, {name: accuracy.exact(name, *operands) for name, operands in samples.items()}


def with_negatives(*values):
    return [sign * float(value) for value in values for sign in (1, -1)]


def describe(name, wrong, x, y, got, want):
    """The first few wrong results of one function."""
    operands = (x, y)[: accuracy.FUNCTIONS[name].operands]
    return {
        f"{name}({', '.join(str(each[i]) for each in operands)}) is {got[i]!s}, not {got.dtype.type(want[i])!s}"
        for i in np.flatnonzero(wrong)[:4]
    }


@sampled()
def test_errors_are_small_everywhere(kernel):
    samples, wanted = dense(kernel.element)
    problems = set()
    for name, got in kernel.run(samples).items():
        wrong = accuracy.errors_in_ulp(got, wanted[name]) > kernel.most_ulp(name)
        problems |= describe(name, wrong, *samples[name], got, wanted[name])
    assert not problems, "\n".join(sorted(problems))


@np.errstate(over="ignore")
def test_special_values_are_as_numpy_gives_them(kernel):
    info = np.finfo(kernel.dtype)
    overflow, underflow = np.log(info.max), -np.log(info.smallest_subnormal)
    nearest_to_a_quadrant = 16367173 * 2.0**72 if kernel.element == "f32" else 6381956970095103 * 2.0**797
    values = with_negatives(
        *(0, np.inf, np.nan, info.max, info.smallest_normal, info.smallest_normal / 3, info.smallest_subnormal),
        *(0.5, 1 - info.epsneg, 1, 1 + info.eps, 2, 2.5, 3, 2**info.nmant + 1, 2 ** (info.nmant + 1)),
        *(overflow - 0.01, overflow + 0.01, overflow + 0.7, underflow - 5, underflow + 1),
        *(info.maxexp, info.maxexp + 10, np.pi / 2, np.pi, 2**12, 2**20, nearest_to_a_quadrant),
    )
    x, y, results = kernel.on_pairs(values, values)

    def flushed(array):
        return np.where(abs(array) < info.smallest_normal, np.copysign(0, array), array).astype(kernel.dtype)

    def matches(name, got, want):
        close = accuracy.errors_in_ulp(got, want, may_flush=kernel.target in MAY_FLUSH) <= kernel.most_ulp(name)
        same_zero = (got == 0) & (np.signbit(got) == np.signbit(want))
        return close & ((want.astype(kernel.dtype) != 0) | same_zero)

    problems = set()
    for name, got in results.items():
        want = accuracy.exact(name, x, y)
        right = matches(name, got, want)
        if kernel.target in MAY_FLUSH:
            right |= matches(name, got, accuracy.exact(name, flushed(x), flushed(y)))
        problems |= describe(name, ~right, x, y, got, want)
    assert not problems, "\n".join(sorted(problems))


def test_tanh_and_erf_reach_one_and_never_pass_it(kernel):
    x, _, results = kernel.on_pairs(with_negatives(*np.arange(3, 30, 1 / 64), 1e3, 1e30, np.inf), [0])
    for name in ("tanh", "erf"):
        assert (abs(results[name]) <= 1).all()
        assert (results[name] == np.sign(x))[abs(x) >= 20].all()


def test_powers_of_two_are_exact(kernel):
    exponents = np.arange(-120, 121)
    x, _, results = kernel.on_pairs(exponents, [0])
    assert (results["exp2"] == np.exp2(x)).all()
    x, y, results = kernel.on_pairs([2, -2, 0.5], exponents)
    assert (results["pow"] == np.float64(x) ** y).all()
    x, _, results = kernel.on_pairs(np.exp2(exponents), [0])
    assert (results["log2"] == np.log2(x)).all()


def test_powers_of_ten_and_cubes_are_exact(kernel):
    if kernel.target == "opencl":
        pytest.skip("these are the driver's functions, of which OpenCL does not promise it")
    x, _, results = kernel.on_pairs(10.0 ** np.arange(11), [0])
    assert (10.0 ** np.float64(results["log10"]) == x).all()
    x, _, results = kernel.on_pairs(np.arange(-200, 201) ** 3, [0])
    assert (np.float64(results["cbrt"]) ** 3 == x).all()
