"""A `bitcast` that changes a line's number of lanes, which `cpu` does in one step."""

import platform

import pytest
from commands import cubebuild, write_spec
from tiers import sampled
from toolchains import needs

SPEC = """
    kernel: regrouped
    variants: {SIZE: [8, 16]}
    args: {x: 'in i8[32]', y: 'out i8[16, 16]', last: 'out i8[16]', wide: 'out f32[16]', pairs: 'out i32[8]',
           words: 'out i8[4, 8]'}
    compute: |
      y = x[1:17][None, :] + i8(0 * arange(16))[:, None]
      last = x[16] + i8(0 * arange(16))
      wide = f32(x[:16])
      words = x[3:11]
      pairs = i32(x[1:16:2]) * 256 + (i32(x[0:16:2]) & 255)
    launch: {cube_dim: 1, cubes: 1}
    body: |
      TYPES = (u8, i16, bf16, f32)
      store(wide, 0, f32(load(x, 0, 16)))  # so that 16 lanes are held in parts
      WORDS = (u32, f32, i64, f64)
      for a in unroll(4):
          BYTES = WORDS[a].bits // 8
          for at in range(0, 8, BYTES):
              halves = bitcast(line(i16, BYTES // 2), bitcast(WORDS[a], load(x, 3 + at, BYTES)))
              store(words[a], at, bitcast(line(i8, BYTES), bitcast(WORDS[a], halves)))
      for first in range(0, 16, SIZE):
          store(pairs, first // 2, i32(bitcast(line(i16, SIZE // 2), load(x, first, SIZE))))
          for a in unroll(4):
              given = bitcast(line(TYPES[a], SIZE * 8 // TYPES[a].bits), load(x, 1 + first, SIZE))
              for b in unroll(4):
                  taken = bitcast(line(TYPES[b], SIZE * 8 // TYPES[b].bits), given)
                  store(y[4 * a + b], first, bitcast(line(i8, SIZE), taken))
                  last[4 * a + b] = bitcast(line(i8, SIZE), taken)[SIZE - 1]
    tests:
      - inputs: {x: "randint(-120, -3)"}  # no float of these bytes is a NaN
"""


@sampled()
@needs("cpu")
@pytest.mark.parametrize("options", ["", *["-march=x86-64"] * (platform.machine() == "x86_64")])
def test_bytes_keep_their_order_in_any_lanes(tmp_path, monkeypatch, options):
    monkeypatch.setenv("CC", f"cc {options}")
    done = cubebuild("verify", write_spec(tmp_path, SPEC), "-t", "cpu")
    assert done.status == 0, done.out + done.err
