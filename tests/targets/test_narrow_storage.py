"""Narrow values on the targets that keep them in words, and on the architectures that do not."""

import re

import numpy as np
import pytest
from building import TARGETS, program_of
from commands import verdicts, verify, write_spec
from tiers import sampled
from toolchains import needs

from cubebuild import load
from cubebuild.codegen.generate import generate
from cubebuild.runtime import discover
from cubebuild.runtime.errors import DeviceLimit
from cubebuild.selection.defaults import may_change
from cubebuild.selection.devices import for_device
from cubebuild.tables.registry import Targets

ARCHITECTURES = {"wgsl": "webgpu_f16", "vulkan": "vulkan_f16"}
SHADERS = [pytest.param(name, marks=needs(name)) for name in ARCHITECTURES]

# Each row has a run at each place in a word, and units of their own write everything round it at the same time.
RUNS = """
    kernel: runs
    variants: {T: [u8, f16]}
    args:
      x: in T[4, 4, 20]
      y: inout T[4, 4, 20]
    compute: y = y + x[::-1]
    launch: {cube_dim: 84, cubes: 1}
    body: |
      first, j = UNIT_POS // 21, UNIT_POS % 21
      for row in unroll(4):
          LANES = 2 << row
          if j == 20:
              moved = load(x.flat, ((3 - row) * 4 + first) * 20 + first, LANES)
              at = (row * 4 + first) * 20 + first
              store(y.flat, at, load(y.flat, at, LANES) + moved)
          elif j < first or j >= first + LANES:
              y[row, first, j] += x[3 - row, first, j]
    tests:
      - inputs: {x: "randint(0, 100)", y: "randint(0, 100)"}
"""

ROWS = """
    kernel: rows
    variants: {T: [i8, bf16]}
    args:
      x: in T[m, n]
      bias: in T[n]
      y: out T[m, n]
    compute: y = x + bias
    tests:
      - sizes: {m: 9, n: [1, 3, 8, 9, 22]}
        inputs: {x: "randint(-50, 50)", bias: "randint(-50, 50)"}
"""

HALVES = """
    kernel: halves
    args:
      x: in f32[n] line=4
      h: in f16[n] line=4
      each: in f16[n]
      narrowed: out f16[n] line=4
      widened: out f32[n] line=4
      rounded: out f32[n] line=4
      singly: out f32[n]
      constants: out f16[5]
    launch: {cube_dim: 64, units: n // 4}
    body: |
      i = ABSOLUTE_POS
      if i < len(x):
          narrowed[i], widened[i], rounded[i] = f16(x[i]), f32(h[i]), f32(f16(x[i]))
          for lane in unroll(4):
              singly[4 * i + lane] = f32(each[4 * i + lane])
      if i == 0:
          constants[0], constants[1], constants[2], constants[3], constants[4] = 0.3, 6e-8, -inf, nan, 65504
    tests:
      - inputs: {x: [0, 1, 2, 3], h: [0, 1, 2, 3], each: [0, 1, 2, 3]}
        expect: {narrowed: x, widened: h, rounded: x, singly: h, constants: [0.3, 6e-8, -inf, nan, 65504]}
"""


@sampled()
@pytest.mark.parametrize("target", SHADERS)
def test_runs_at_any_place_spare_their_neighbours(tmp_path, target):
    specs = [write_spec(tmp_path, RUNS, "runs.yaml"), write_spec(tmp_path, ROWS, "rows.yaml")]
    done = verify(*specs[: 2 if target == "wgsl" else 1], "-t", target)
    assert {status for status, _ in verdicts(done.results)} == {"pass"}, done.out + done.err
    assert {each["architecture"] for each in done.results} == {None, ARCHITECTURES[target]}


@pytest.mark.parametrize("target", SHADERS)
@pytest.mark.parametrize("is_native", [True, False])
@np.errstate(all="ignore")
def test_halves_round_at_every_boundary_as_numpy_does(tmp_path, target, is_native, monkeypatch):
    if not is_native:
        device = discover(target)[0]
        monkeypatch.setattr(device, "info", device.info._replace(architecture=""))
    codes = np.arange(1 << 16).astype(np.uint16).view(np.float16)
    between = ((codes.astype(np.float64) + np.roll(codes, -1)) / 2).astype(np.float32)
    between[[0x7BFF, 0xFBFF]] = 65520, -65520
    x = np.concatenate([codes, between, np.nextafter(between, np.inf), np.nextafter(between, -np.inf), between * 2**20])
    h = np.resize(codes, len(x))
    got = load(write_spec(tmp_path, HALVES), target=target)(x, h, h)
    wanted = x.astype(np.float16), np.float32(h), np.float32(np.float16(x)), h, [0.3, 6e-8, -np.inf, np.nan, 65504]
    for found, want in zip(got, wanted, strict=True):
        want = np.asarray(want, found.dtype)
        np.testing.assert_array_equal(found, want)
        assert (np.signbit(found) == np.signbit(want))[~np.isnan(want)].all()


@pytest.mark.parametrize("target", SHADERS)
def test_a_device_that_loses_subnormals_is_left_with_portable_files(target, monkeypatch):
    device = discover(target)[0]
    device.try_out()
    assert device.info.architecture == ARCHITECTURES[target]
    monkeypatch.setattr(device, "info", device.info)
    monkeypatch.delitem(device.__dict__, "_converts_halves")
    flushing = re.sub(r"wide\[i\] = (\w+);", r"wide[i] = \1 * step(6e-5, abs(\1));", device.half_probe)
    monkeypatch.setattr(device, "half_probe", flushing)
    device.try_out()
    assert device.info.architecture == ""
    program = program_of("y[0] = 1", "{y: 'out f16[n]'}")
    with pytest.raises(DeviceLimit, match="leave out --arch"):
        device.compile(generate(program, TARGETS.get(target, ARCHITECTURES[target])))


@pytest.mark.parametrize("target", ARCHITECTURES)
@pytest.mark.parametrize("type", ["f32", "f16", "bf16", "bool", "f16x2", "e4m3"])
def test_a_second_form_is_verified_exactly_where_there_is_one(target, type):
    program = program_of("if n > 0:\n    y[0] = x[0]", f"{{x: 'in {type}[n]', y: 'out {type}[n]'}}")
    forms = TARGETS.get(target), TARGETS.get(target, ARCHITECTURES[target])
    assert may_change(forms[1], program) == (len({generate(program, each).source for each in forms}) == 2)


def test_a_project_with_its_own_shell_keeps_portable_files(tmp_path):
    write_spec(tmp_path, "target: mine\nextends: wgsl\n", "mine/target.yaml")
    assert for_device(Targets([tmp_path]), "mine", "webgpu_f16").architecture == "webgpu_f16"
    write_spec(tmp_path, "{{ header }}", "mine/kernel.j2")
    assert for_device(Targets([tmp_path]), "mine", "webgpu_f16").architecture == ""
