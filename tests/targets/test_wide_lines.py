"""On `cpu`, a line that is wider than a register costs no more for each lane, and has the same values."""

import os
import re
import subprocess
import sys
from functools import cache

import pytest
from building import source_of
from commands import write_spec
from tiers import sampled
from toolchains import PROGRAMS, ROOT, needs, require

pytestmark = [needs("cpu"), pytest.mark.skipif(os.uname().machine != "x86_64", reason="it builds for x86 processors")]

COMPILERS = [pytest.param(PROGRAMS[name], marks=needs(name)) for name in ("cc", "gcc-11", "clang")]

# The type that is read, the type of the running value, and one step.
STEPS = {
    "sum": ("f32", "f32", "best + v * 3"),
    "maximum": ("f32", "f32", "max(best, v)"),
    "exp": ("f32", "f32", "best + exp(v)"),
    "by_lanes": ("f32", "f32", "fma(best, v, sqrt(v))"),
    "chosen": ("f32", "f32", "best + v if j % 3 == m else best * v"),
    "doubles": ("f64", "f64", "where(v > best, v, best + v)"),
    "longs": ("i64", "i64", "best + (v << 3 ^ v)"),
    "widened": ("f32", "f64", "best + f64(v)"),
    "across_widths": ("f32", "i64", "where(v > 0, best + 1, best)"),
    "bytes": ("u8", "i32", "best + i32(v)"),
    "halves": ("f16", "f32", "best + f32(v)"),
}
REGISTER_BYTES = {"x86-64": 16, "haswell": 32, "skylake-avx512": 64}


@cache
def folding(name, lanes):
    given, kept, step = STEPS[name]
    args = f"{{x: 'in {given}[m, n] line={lanes}', y: 'out {kept}[n] line={lanes}'}}"
    body = f"""
        best = line({kept}, {lanes})(1)
        for j in range(m):
            v = x[j, CUBE_POS]
            best = {step}
        y[CUBE_POS] = best
    """
    return source_of("cpu", body, args, f"{{cube_dim: 1, cubes: n // {lanes}}}")


def widest_bytes(name):
    return max(int(type[1:]) for type in STEPS[name][:2]) // 8


def inner_loop(assembly):
    """The instructions of the longest loop that has no other in it."""
    lines = re.findall(r"^(?:\.L\w+:|\t[a-z][^#\n]*)", assembly, re.MULTILINE)
    labels = {line[:-1]: at for at, line in enumerate(lines) if line.startswith(".")}
    jumps = [(labels.get(line.split()[-1], at), at) for at, line in enumerate(lines) if line.startswith("\tj")]
    loops = [
        (start, end) for start, end in jumps if start < end and not any("ret" in each for each in lines[start:end])
    ]
    inner = [(a, b) for a, b in loops if not any(a <= c and d <= b and (a, b) != (c, d) for c, d in loops)]
    return max(([line for line in lines[a:b] if line[0] != "."] for a, b in inner), key=len)


@sampled()
@pytest.mark.parametrize("processor", REGISTER_BYTES)
@pytest.mark.parametrize("compiler", COMPILERS)
def test_a_wide_line_takes_no_more_instructions_a_lane(compiler, processor, tmp_path):
    fitting = {name: REGISTER_BYTES[processor] // widest_bytes(name) for name in STEPS}
    for name, lanes in fitting.items():
        for each in {lanes, 16}:
            (tmp_path / f"{name}_{each}.c").write_text(folding(name, each))
    [advice] = re.findall(r"-O3 .*", folding("sum", 16))
    options = [*advice.replace("native", processor).split(), "-fno-unroll-loops" if "clang" in compiler else "-w"]
    subprocess.run([compiler, *options, "-S", *tmp_path.iterdir()], cwd=tmp_path, check=True)

    slow = {}
    for name, lanes in fitting.items():
        narrow, wide = (inner_loop((tmp_path / f"{name}_{each}.s").read_text()) for each in (lanes, 16))
        if len(wide) > 1.15 * len(narrow) * 16 / lanes:
            slow[name] = len(narrow), len(wide)
        # These need few registers and have an instruction for each step, on any of the processors.
        if name in ("sum", "maximum", "doubles", "longs", "widened"):
            assert not re.findall(r"\(%r[sb]p\)|call|(?:add|mul|comi)s[sd]", "\n".join(wide)), name
    assert not slow


# Whatever makes one part of a line depend on another.
ACROSS_PARTS = """
    kernel: across
    variants: {T: [f32, f64]}
    args:
      k: i32
      x: in T[64]
      run: inout T[64]
      y: out T[192] line=16
    functions: |
      POWERS = table(line(T, 16), [line(T, 16)(3), line(T, 16)(9, 3, 1, 0, 5, 6, 7, 2, 8, 8, 4, 1, 3, 0, 2, 5)])

      @native(cpu="return {v} * {v} + {v}[15];")
      def squared_and_last(v):
          return v * v + v[15]

      def reversed_lanes(v):
          result = v
          for i in range(16):
              result[i] = v[15 - i]
          return result

      def numbered(v):
          result = v
          for i in range(16):
              result[i] = v[i] + T(i)
          return result
    launch: {cube_dim: 1, cubes: 1}
    body: |
      v = load(x, 0, 16)
      v = v - v[0]
      y[0] = v
      v = v + sum(v)
      w = v * v[k]
      v[k + 9] = 100
      y[1] = v + w
      store(run, 1, load(run, 0, 16) + 1)
      store(run, 20, v)
      store(run, 23, w)
      y[2] = load(run, 18, 16)
      store(run, 40, load(run, 40, 16) * run[41])
      store(run, i32(run[63]) & 1 | 48 - k, w)
      y[3] = squared_and_last(load(x, 7, 16)) + 1
      y[4] = reversed_lanes(v + 1) - numbered(w)
      y[5] = reversed_lanes(v) + 1 if k > 2 else w
      y[6] = reversed_lanes(load(x, k << 20, 16)) + 1 if k < 2 else POWERS[k & 1]
      while k > 0 and max(v * 2) > 10:
          v = floor(v / 3)
      y[7] = v
      kept = array(line(T, 16), 2)
      kept[0] = w
      kept[1] = v
      kept[k & 1] = kept[0] + kept[1][12]
      kept[0][k] = 7
      y[8] = kept[0] * kept[1]
      y[9] = where(i64(w) > 5, T(u8(i32(w) & 255)), T(f16(w)))
      short = load(x, 3, 8) * 2
      y[10] = w + sum(short + min(load(x, 1, 4) + 1))
      y[11] = T(bitcast(line(u8, 16), i32(load(x, 0, 4) * 1000)))
"""
AS_SIMULATED = """
import sys, numpy, cubebuild
for dtype in ("f4", "f8"):
    x = numpy.random.default_rng(0).integers(-9, 9, 64).astype(dtype)
    ours, simulated = (cubebuild.load(sys.argv[1], target)(k=3, x=x, run=x[::-1].copy()) for target in ("cpu", "sim"))
    numpy.testing.assert_equal(ours, simulated)
"""


def run_with(compiler, processor, script, *arguments):
    environment = os.environ | {"CC": compiler if processor == "native" else f"{compiler} -march={processor}"}
    done = subprocess.run([sys.executable, "-c", script, *arguments], env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@sampled()
@pytest.mark.parametrize("processor", ["x86-64", "native"])
@pytest.mark.parametrize("compiler", COMPILERS)
def test_parts_that_depend_on_each_other_have_the_whole_lines_values(compiler, processor, tmp_path):
    run_with(compiler, processor, AS_SIMULATED, write_spec(tmp_path, ACROSS_PARTS))


HALVES = """
    kernel: halves
    variants: {L: [1, 4, 16]}
    args:
      narrow: in f16[m] line=L
      wide: in f32[n] line=L
      widened: out f32[m] line=L
      narrowed: out f16[n] line=L
    launch: {cube_dim: 64, units: n // L}
    body: |
      if ABSOLUTE_POS < len(narrow):
          widened[ABSOLUTE_POS] = f32(narrow[ABSOLUTE_POS])
      if ABSOLUTE_POS < len(wide):
          narrowed[ABSOLUTE_POS] = f16(wide[ABSOLUTE_POS])
"""
# Every half; and the floats at, and on either side of, every tie between two halves.
EVERY_HALF = """
import sys, numpy as np, cubebuild
narrow = np.arange(1 << 16, dtype="u2").view("f2")
exact = narrow.astype("f4")
ties = np.append(exact[:-1] / 2 + exact[1:] / 2, np.float32(65520))
wide = np.concatenate([exact, ties, np.nextafter(ties, np.inf), np.nextafter(ties, -np.inf), ties * 9, ties / 9])
for lanes in (1, 4, 16):
    results = cubebuild.load(sys.argv[1], "cpu", variants={"L": lanes})(narrow, wide)
    for ours, right in zip(results, (exact, wide.astype("f2")), strict=True):
        np.testing.assert_array_equal(ours, right)
        assert (np.signbit(ours) == np.signbit(right))[~np.isnan(right)].all()
"""


@sampled()
@pytest.mark.parametrize("processor", ["x86-64", "native"])
@pytest.mark.parametrize("compiler", COMPILERS)
def test_halves_convert_exactly_with_or_without_a_type_or_an_instruction(compiler, processor, tmp_path):
    """GCC 11 has no `_Float16` on x86, and the first x86-64 has nothing that converts one."""
    run_with(compiler, processor, EVERY_HALF, write_spec(tmp_path, HALVES))


@sampled()
@needs("g++-11")
@pytest.mark.parametrize("target", ["cuda", "hip", "metal"])
def test_gcc_11_builds_the_emulators_with_halves(target):
    require(target)
    command = [
        sys.executable,
        "-m",
        "cubebuild",
        "verify",
        ROOT / "specs/kernels/elementwise/saxpy.yaml",
        "-t",
        target,
        "--set=T=f16",
        "--set=L=4",
        "-j1",
    ]
    done = subprocess.run(command, env=os.environ | {"CXX": "g++-11"}, capture_output=True, text=True)
    assert done.returncode == 0 and "emulated" in done.stdout, done.stdout + done.stderr
