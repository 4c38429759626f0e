"""The library `reduce`: by shuffles where every device has wide planes, and in shared memory elsewhere."""

import pytest
from commands import cubebuild, write_spec
from machine_code import machine_code
from tiers import sampled
from toolchains import needs

# `later` is associative and not commutative, so only the units' own order gives the right result.
ORDERED = """
kernel: ordered
use: [reduce]
variants: {UNITS: [2, 45, 128]}
args:
  x: in i32[3, UNITS]
  last: out i32[3, UNITS]
  last_before: out i32[3, UNITS]
  before: out i32[3, UNITS]
  top: out f32[3, UNITS]
compute: |
  marks = where(x > 0, 1000 * i32(arange(UNITS)) + x, 0)
  last = max(marks, axis=1, keepdims=True) % 1000 + 0 * x
  last_before = concatenate([0 * x[:, :1], cummax(marks, axis=1)[:, :-1]], axis=1) % 1000
  before = cumsum(x, axis=1) - x
  top = max(where((x == 9) & (arange(3) == 1)[:, None], nan, f32(x)), axis=1, keepdims=True) + 0 * f32(x)
functions: |
  def later(a, b):
      return b if b > 0 else a
launch: {cube_dim: UNITS, cubes: 1}
body: |
  for row in range(3):
      own = x[row, UNIT_POS]
      last[row, UNIT_POS] = cube_reduce(max(own, 0), later)
      last_before[row, UNIT_POS] = cube_exclusive_scan(max(own, 0), later, 0)
  for row in range(3):
      before[row, UNIT_POS] = cube_exclusive_sum(x[row, UNIT_POS])
  row = 0
  while cube_any(row + UNIT_POS < 3):
      top[row, UNIT_POS] = cube_max(nan if row == 1 and x[row, UNIT_POS] == 9 else f32(x[row, UNIT_POS]))
      row += 1
tests:
  - inputs: {x: "randint(-9, 10)"}
"""

TYPES = """
kernel: types
use: [reduce]
args: {x: "in i32[70]", y: "out i32[1]"}
compute: y = 6 * sum(x, keepdims=True)
launch: {cube_dim: 70, cubes: 1}
body: |
  own = x[UNIT_POS]
  total = i32(cube_sum(u8(own))) + i32(cube_sum(f16(own))) + i32(cube_sum(i64(own)))
  total += sum(cube_sum(line(i32, 2)(own))) + i32(cube_sum(c32(f32(own), 1)).real)
  if UNIT_POS == 69:
      y[0] = total
tests:
  - inputs: {x: "randint(0, 3)"}
"""

SUM = """
kernel: total
use: [reduce]
args: {x: "in f32[256]", y: "out f32[256]"}
launch: {cube_dim: 256, cubes: 1}
body: y[UNIT_POS] = FUNCTION(x[UNIT_POS])
"""


def on(*targets):
    return [pytest.param(each, marks=needs(each)) if each != "sim" else each for each in targets]


@sampled()
@pytest.mark.parametrize("target", on("sim", "hip", "opencl", "wgsl"))
def test_values_are_combined_in_order_in_loops_and_with_partial_planes(tmp_path, target):
    units = [] if target == "sim" else ["--set", "UNITS=45"]
    result = cubebuild("verify", write_spec(tmp_path, ORDERED), "-t", target, "-j", "1", *units)
    assert result.status == 0, result


@pytest.mark.parametrize("target", on("sim", "cuda"))
def test_narrow_wide_and_complex_values_and_lines(tmp_path, target):
    result = cubebuild("verify", write_spec(tmp_path, TYPES), "-t", target, "-j", "1")
    assert result.status == 0, result


def source_of(folder, function, target):
    cubebuild("gen", write_spec(folder, SUM.replace("FUNCTION", function)), "-t", target, "-o", folder / "out")
    return next((folder / "out" / target).glob("total.*")).read_text()


@pytest.mark.parametrize("target", ["wgsl", "vulkan", "opencl", "metal"])
@pytest.mark.parametrize("function", ["cube_sum", "cube_exclusive_sum"])
def test_a_target_whose_devices_may_lack_planes_asks_for_none(tmp_path, function, target):
    source = source_of(tmp_path, function, target) + (tmp_path / "out" / "manifest.json").read_text()
    assert not [word for word in ("subgroup", "sub_group", "simd_", '"planes"') if word in source]


@needs("cuda", "cuobjdump")
@pytest.mark.parametrize(("function", "barriers"), [("plane_sum", 0), ("plane_max", 0), ("cube_sum", 2)])
def test_machine_code_has_five_straight_shuffles(tmp_path, function, barriers):
    code = machine_code(source_of(tmp_path, function, "cuda"), "sm_90")
    assert (code.named("SHFL"), len(code.named("BAR"))) == (["SHFL.BFLY"] * 5, barriers)
    assert len(code.named("BRA")) == 1  # the trap that ends every kernel
