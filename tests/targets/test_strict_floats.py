"""`@strict`: exact error terms on every target, and no fused instruction in the vendors' machine code."""

import re
import subprocess
from fractions import Fraction

import numpy as np
import pytest
from building import source_of
from commands import write_spec
from machine_code import machine_code
from numpy.testing import assert_array_equal
from tiers import sampled
from toolchains import PROGRAMS, ROOT, needs

import cubebuild

SPEC = ROOT / "tests/specs/strict_floats.yaml"
RUNS = ("cpu", "cuda", "hip", "metal", "opencl", "vulkan", "wgsl")
CASES = [("sim", "f32"), ("sim", "f64")]
CASES += [pytest.param(target, "f32", marks=needs(target)) for target in RUNS]
CASES += [pytest.param(target, "f64", marks=needs(target)) for target in ("cpu", "vulkan")]


def exactly(values):
    return np.array([Fraction(value) for value in values.tolist()])


def check_error_terms(kernel, T):
    random = np.random.default_rng(0)
    a, b, c = (random.normal(size=(3, 64)) * 2.0 ** random.integers(-6, 7, (3, 64))).astype(f"float{T[1:]}")
    for total, lost, error, outer, unfused, _ in kernel(a=a, b=b, c=c):
        assert_array_equal(total, a + b)
        assert_array_equal(exactly(lost), exactly(a) + exactly(b) - exactly(a + b))
        assert_array_equal(exactly(error), exactly(a) * exactly(b) - exactly(a * b))
        assert_array_equal(outer, a * c + b)
        assert_array_equal(unfused, c + a * b)


@sampled()
@pytest.mark.parametrize(("target", "T"), CASES)
def test_error_terms_are_exact(target, T):
    check_error_terms(cubebuild.load(SPEC, target, variants={"T": T}), T)


@pytest.mark.parametrize("target", [pytest.param(target, marks=needs(target)) for target in ("cpu", "vulkan")])
def test_they_are_not_without_the_decorator(target, tmp_path):
    plain = write_spec(tmp_path, SPEC.read_text(encoding="utf-8").replace("  @strict\n", ""))
    with pytest.raises(AssertionError):
        check_error_terms(cubebuild.load(plain, target, variants={"T": "f32"}), "f32")


def hard_operands(count):
    """Any bits, sums that cancel, ties, and the ends of the range."""
    random = np.random.default_rng(1)
    anything = random.integers(0, 2**32, (3, count), np.uint32).view(np.float32)
    near = random.normal(size=(3, count)).astype(np.float32)
    near[2] = -near[0] * near[1] * (1 + random.integers(-2, 3, count) * np.float32(2**-23))
    ties = random.integers(2**12, 2**13, (3, count)).astype(np.float32)
    ties[2] = random.choice([-1, 0, 1], count) * 2.0 ** random.integers(-70, 30, count)
    tiny = near * np.float32([[2**-70], [2**-65], [2**-133]])
    edges = np.float32([0, -0.0, 1, -1, -1.2e-38, 3.4028235e38, -3.4028235e38, 2, np.inf])
    return np.hstack([anything, near, ties, tiny, np.reshape(np.meshgrid(edges, edges, edges), (3, -1))])


@needs("cpu", "wgsl")
def test_arithmetic_in_integers_rounds_as_the_processor_does(tmp_path):
    text = """
        kernel: rounded
        args: {x: 'in f32[3, n]', y: 'out f32[4, n]'}
        functions: |
          @strict
          def each(a, b, c):
              return fma(a, b, c), a + c, a - b, a * b
        launch: {cube_dim: 64, units: n}
        body: |
          i = ABSOLUTE_POS
          if i < n:
              y[0, i], y[1, i], y[2, i], y[3, i] = each(x[0, i], x[1, i], x[2, i])
    """
    spec, x = write_spec(tmp_path, text), hard_operands(2000)
    wanted, *others = (cubebuild.load(spec, target)(x=x) for target in ("cpu", "wgsl", "sim"))
    for got in others:
        assert_array_equal(*(np.where(np.isnan(each), np.nan, each).view(np.uint32) for each in (got, wanted)))


def multiply_then_add(target, decorator, type="f32", line=""):
    functions = f"{decorator}\ndef plus(a, b):\n    return a + b\n{decorator}\ndef times(a, b):\n    return a * b"
    body = "y[0] = plus(x[0] * x[1], x[2])\ny[1] = times(x[3], x[4]) + x[5]"
    args = f"{{x: 'in {type}[32]{line}', y: 'out {type}[32]{line}'}}"
    return source_of(target, body, args, "{cube_dim: 1, cubes: 1}", functions=functions, more="fast_math: true")


@needs("cuda", "cuobjdump")
def test_nvidias_compiler_fuses_nothing_strict():
    fused = [len(machine_code(multiply_then_add("cuda", mark)).named("FFMA")) for mark in ("", "@strict")]
    assert fused == [2, 0]


@needs("hip", "llvm-objdump")
@pytest.mark.parametrize("decorator", ["", "@strict"])
def test_amds_compiler_fuses_nothing_strict(decorator, tmp_path):
    from cubebuild.runtime.toolchains.hiprtc import compile_code_object

    (tmp_path / "kernel.co").write_bytes(compile_code_object(multiply_then_add("hip", decorator), "gfx942"))
    listing = subprocess.check_output(["llvm-objdump-19", "-d", tmp_path / "kernel.co"], text=True)
    assert bool(re.search(r"v_(pk_)?(fma|mad|mac)", listing)) == (not decorator)


@needs("clang")
@pytest.mark.parametrize("machine", ["--target=x86_64-linux-gnu -march=haswell", "--target=aarch64-linux-gnu"])
@pytest.mark.parametrize(("decorator", "line"), [("", ""), *(("@strict", line) for line in ("", " line=2", " line=4"))])
def test_clang_fuses_nothing_strict_even_with_fast_maths(machine, decorator, line, tmp_path):
    (tmp_path / "math.h").touch()  # a cross-compiler has no C library, and this file needs none
    options = ["-O3", "-ffast-math", "-Wall", "-Werror", "-ffreestanding", "-I", tmp_path, "-S", "-o", "-", "-xc", "-"]
    source = multiply_then_add("cpu", decorator, line=line)
    code = subprocess.check_output([PROGRAMS["clang"], *machine.split(), *options], input=source, text=True)
    assert bool(re.search("fmadd|fmla", code)) == (not decorator)
