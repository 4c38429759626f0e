"""Every code of each narrow float, and every boundary between two codes, against ml_dtypes."""

import ml_dtypes
import numpy as np
import pytest
from commands import RUNNABLE, verdicts, verify, write_spec
from tiers import sampled
from toolchains import ROOT, needs

DTYPES = {
    "f16": np.float16,
    "bf16": ml_dtypes.bfloat16,
    "e4m3": ml_dtypes.float8_e4m3fn,
    "e5m2": ml_dtypes.float8_e5m2,
    "ue8m0": ml_dtypes.float8_e8m0fnu,
    "e2m3": ml_dtypes.float6_e2m3fn,
    "e3m2": ml_dtypes.float6_e3m2fn,
    "e2m1": ml_dtypes.float4_e2m1fn,
    "e3m4": ml_dtypes.float8_e3m4,  # these two are a project's own
    "e4m3fnuz": ml_dtypes.float8_e4m3fnuz,
}
ANY_NAN = 0xFFFF

SPEC = """
    kernel: exhaustive
    use: ["{own}"]
    variants: {{L: [4, 1]}}
    args:
      x: in f32[n] line=L
      fine: in f32[2, m] line=L  # the boundaries of f16 and of bf16, which are many
      codes: in u16[{types}, 65536] line=L
      decoded: out u32[{types}, 65536] line=L
      encoded: out u16[{types}, 2, n] line=L
      halves: out u16[2, m] line=L
      rounded: out u32[m] line=L
    launch: {{cube_dim: 64, cubes: 64}}
    functions: |
      TYPES = {names}

      def bits_of(T):
          return u16 if T.bits > 8 else u8

      def code_of(value, original):
          T = type(value).element
          is_nan = isnan(original if T.specials == "none" else f32(value))
          return where(is_nan, {nan}, u16(bitcast(bits_of(T), value)))
    body: |
      for i in range(ABSOLUTE_POS, codes.shape[1], 4096):
          for k in unroll(len(TYPES)):
              value = f32(bitcast(TYPES[k], bits_of(TYPES[k])(codes[k, i])))
              decoded[k, i] = where(isnan(value), {nan}, bitcast(u32, value))
      for i in range(ABSOLUTE_POS, len(x), 4096):
          for k in unroll(len(TYPES)):
              encoded[k, 0, i] = code_of(TYPES[k](x[i]), x[i])
              encoded[k, 1, i] = code_of(saturate(TYPES[k], x[i]), x[i])
      for i in range(ABSOLUTE_POS, len(rounded), 4096):
          halves[0, i], halves[1, i] = code_of(f16(fine[0, i]), 0), code_of(bf16(fine[1, i]), 0)
          rounded[i] = bitcast(u32, tf32(fine[0, i]))
    tests:
      - inputs: {{x: {{file: x.npy}}, fine: {{file: fine.npy}}, codes: {{file: codes.npy}}}}
        expect:
          decoded: {{file: decoded.npy}}
          encoded: {{file: encoded.npy}}
          halves: {{file: halves.npy}}
          rounded: {{file: rounded.npy}}
"""


def every_code(dtype):
    return np.arange(1 << ml_dtypes.finfo(dtype).bits, dtype=f"u{np.dtype(dtype).itemsize}")


def boundaries(dtype):
    """Halfway between neighbouring values, and past the last, with the f32 on either side."""
    values = every_code(dtype).view(dtype).astype(np.float64)
    values = np.unique(np.abs(values[np.isfinite(values)]))
    values = np.append(values, [2 * values[-1] - values[-2], 2 * values[-1]])
    middles = np.append((values[1:] + values[:-1]) / 2, values[0]).astype(np.float32)
    near = np.concatenate([np.nextafter(middles, np.float32(0)), middles, np.nextafter(middles, np.float32(np.inf))])
    return np.concatenate([near, -near])


def encoded(x, dtype):
    values = x.astype(dtype)
    is_nan = np.isnan(x) | np.isnan(values.astype(np.float32))
    return np.where(is_nan, ANY_NAN, values.view(f"u{values.itemsize}").astype(np.uint16))


def saturated(x, dtype):
    return encoded(np.clip(x, np.float32(ml_dtypes.finfo(dtype).min), np.float32(ml_dtypes.finfo(dtype).max)), dtype)


def decoded(codes, dtype):
    values = codes.astype(f"u{np.dtype(dtype).itemsize}").view(dtype).astype(np.float32)
    return np.where(np.isnan(values), ANY_NAN, values.view(np.uint32))


def as_tf32(x):
    """It has as many mantissa bits as f16, and so the same boundaries."""
    bits = x.view(np.uint32)
    return (bits + 0xFFF + (bits >> 13 & 1)) >> 13 << 13


@pytest.fixture(scope="module")
def spec(tmp_path_factory):
    folder, dtypes = tmp_path_factory.mktemp("exhaustive"), list(DTYPES.values())
    with np.errstate(all="ignore"):
        halves = every_code(np.float16).view(np.float16).astype(np.float32)
        x = np.concatenate([halves, *map(boundaries, dtypes[2:])])
        fine = np.stack([np.resize(boundaries(dtype), 3 << 16) for dtype in dtypes[:2]])
        x = np.resize(x, len(x) + -len(x) % 4)
        codes = np.stack([np.resize(every_code(dtype), 65536) for dtype in dtypes]).astype(np.uint16)
        arrays = {
            "x": x,
            "codes": codes,
            "decoded": np.stack(list(map(decoded, codes, dtypes))),
            "encoded": np.stack([[encoded(x, dtype), saturated(x, dtype)] for dtype in dtypes]),
            "fine": fine,
            "halves": np.stack(list(map(encoded, fine, dtypes))),
            "rounded": as_tf32(fine[0]),
        }
    for name, array in arrays.items():
        np.save(folder / name, array)
    own = (ROOT / "tests/specs/types/own/floats.yaml").as_posix()
    return write_spec(folder, SPEC.format(own=own, types=len(DTYPES), names=", ".join(DTYPES), nan=ANY_NAN))


def assert_passes(done):
    """The portable form, and the device's own if it has one."""
    assert [status for status, _ in verdicts(done.results or ())] in (["pass"], ["pass", "pass"]), done.err


@sampled()
@pytest.mark.parametrize("target", ["sim", *RUNNABLE])
def test_conversions_are_those_of_ml_dtypes(spec, target):
    assert_passes(verify(spec, "-t", target, "--set", "L=4"))


@sampled()
@pytest.mark.parametrize(
    ("target", "architecture", "lanes"),
    [
        pytest.param("cuda", "sm_100a", 4, marks=needs("cuda")),
        pytest.param("hip", "gfx1201", 1, marks=needs("hip")),
    ],
)
def test_native_instructions_give_the_same_bits(spec, target, architecture, lanes):
    assert_passes(verify(spec, "-t", target, "--arch", architecture, "--set", f"L={lanes}"))
