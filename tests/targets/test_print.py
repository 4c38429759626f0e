"""`print` in a body."""

import subprocess
import sys

import numpy
import pytest
from commands import cubebuild, verify, write_spec
from tiers import sampled
from toolchains import needs

from cubebuild.tables.registry import Targets

SPEC = r"""
    kernel: talk
    args:
      x: in f32[2]
      y: out f32[2]
    launch: {cube_dim: 2, cubes: 1}
    body: |
      v = x[UNIT_POS]
      if UNIT_POS == 1:
          print('100%s "sure" \\n ??/', v, v > 0, -UNIT_POS, u32.max - u32(UNIT_POS), i64(UNIT_POS) << 40)
          print(i8(-v), u8(v), f16(v), line(i32, 2)(UNIT_POS, 7))
      y[UNIT_POS] = v
"""
PRINTED = '100%s "sure" \\n ??/ 2.5 true -1 4294967294 1099511627776\n-2 2 2.5 [1, 7]\n'
CALL = "import sys, numpy, cubebuild; cubebuild.load(*sys.argv[1:])(x=numpy.float32([1, 2.5]))"
SILENT = [name for name in Targets().names() if not Targets().get(name).table.syntax.get("print")]


@pytest.mark.parametrize("target", [pytest.param(name, marks=needs(name)) for name in ("sim", "opencl", "cpu")])
def test_values_and_text_come_out_as_written(target, tmp_path):
    done = subprocess.run([sys.executable, "-c", CALL, write_spec(tmp_path, SPEC), target], capture_output=True)
    assert done.stdout.decode() == PRINTED, done.stderr.decode()


@pytest.mark.parametrize("target", SILENT)
def test_a_target_that_cannot_print_warns_at_each_line(target, tmp_path):
    spec = write_spec(tmp_path, SPEC)
    done = cubebuild("gen", spec, "-t", target, "-o", tmp_path / "out")
    warnings = [line for line in done.err.splitlines() if ": warning: " in line and "`i64`" not in line]
    assert done.status == 0
    assert warnings == [
        f"{spec}:{line}:7: warning: `{target}` cannot print, so this line is left out" for line in (9, 10)
    ]
    assert "sure" not in next((tmp_path / "out" / target).iterdir()).read_text()


FORMATS = """
    kernel: talk
    args:
      x: in f32[2]
      y: out f32[2]
    launch: {cube_dim: 1, cubes: 1}
    body: |
      v, i, DIGITS = x[1] / 3, i32(x[1] * 102), 2
      big, wide, odd, far = u32.max - u32(i), i64(i) << 32, (v - v) / (v - v), 1 / (v - v)
      print(f"{v:.3f}|{-v:9.2e}|{v:<+8.1f}|{v:08.{DIGITS}f}|{v: .2}|{v * 1e9:G}|{v:#.0f}|{f64(v):.12f}|{f16(v):.3f}")
      print(f"{i:5}|{i:<5d}|{-i:06}|{i:+}|{i:x}|{i:#06X}|{i - i:#x}|{i:#o}|{big:+}|{wide:#x}|{wide:15}")
      print(f"{-i:x}|{i8(-v * 3):x}|{v > 0:>6}|{v > 0:d}|{line(f32, 2)(v, 1):5.1f}|{odd}|{-odd:5.1f}")
      print(f"{far:06.1f}|{-far:E}|{i=}|{DIGITS:03}")
      y[0], y[1] = v, v
"""


def formatted():
    """The first two lines are as Python has them."""
    v, i = float(numpy.float32(2.5) / numpy.float32(3)), 255
    return [
        f"{v:.3f}|{-v:9.2e}|{v:<+8.1f}|{v:08.2f}|{v: .2}|{v * 1e9:G}|{v:#.0f}|{v:.12f}|0.833",
        f"{i:5}|{i:<5d}|{-i:06}|{i:+}|{i:x}|{i:#06X}|{0:#x}|{i:#o}|+{2**32 - 256}|{i << 32:#x}|{i << 32:15}",
        "ffffff01|fe|  true|1|[  0.8,   1.0]|nan|  nan",
        "   inf|-INF|i=255|002",
    ]


@sampled()
@pytest.mark.parametrize("target", [pytest.param(name, marks=needs(name)) for name in ("sim", "opencl", "cpu", "cuda")])
def test_format_specifications_mean_the_same_everywhere(target, tmp_path):
    tests = "    tests: [{name: t, inputs: {x: [1, 2.5]}, expect: {y: [0.8333333, 0.8333333]}}]\n"
    done = verify(write_spec(tmp_path, FORMATS + tests), "-t", target)
    assert done.out.partition("printed:\n")[2].splitlines()[:4] == formatted(), done.err


@pytest.mark.parametrize("field", ["v:d", "i:.2f", "i:^5", "v:.100f", "i:#8x", "v:.{i}f", "3:999999999", "'a':d"])
def test_a_specification_that_no_printf_has_is_an_error(field, tmp_path):
    spec = write_spec(tmp_path, FORMATS.replace("y[0], y[1] = v, v", f'print(f"{{{field}}}")'))
    done = cubebuild("check", spec)
    assert done.status == 2 and f"{spec}:13:" in done.err
