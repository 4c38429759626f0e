kernel: ggml_dequantise
doc: The weights that ggml's blocks stand for.
use: [ggml_blocks]

variants:
  FORMAT: [Q4_0, Q4_1, Q5_0, Q5_1, Q8_0, Q4_K, Q5_K, Q6_K]

args:
  blocks: in FORMAT[n]
  y: out f32[n, 256 if FORMAT in (Q4_K, Q5_K, Q6_K) else 32]

compute: |
  def pieces(data, span, bits):
      """The lowest bits of `span` bytes, then their next bits, and so on; then the next `span` bytes."""
      spans = i32(data).reshape(n, data.shape[1] // span, 1, span)
      return (spans >> arange(0, 8, bits)[:, None] & (1 << bits) - 1).reshape(n, data.shape[1] * 8 // bits)

  d = f32(blocks.d)[:, None]
  if FORMAT == Q8_0:
      y = d * blocks.qs
  elif FORMAT == Q6_K:
      y = d * blocks.scales[:, arange(256) // 16] * (pieces(blocks.ql, 64, 4) + 16 * pieces(blocks.qh, 32, 2) - 32)
  elif FORMAT in (Q4_K, Q5_K):
      codes = pieces(blocks.qs, 32, 4) if FORMAT == Q4_K else pieces(blocks.qs, 32, 4) + 16 * pieces(blocks.qh, 32, 1)
      early = i32(blocks.scales[:, :8])
      late, run = pieces(blocks.scales[:, 8:], 4, 4) + 16 * (early >> 6), arange(256) // 32
      sixes = concatenate([early[:, :4] & 63, late[:, :4], early[:, 4:] & 63, late[:, 4:]], 1)
      y = d * sixes[:, run] * codes - f32(blocks.dmin)[:, None] * sixes[:, 8 + run]
  else:
      codes = pieces(blocks.qs, 16, 4) if FORMAT in (Q4_0, Q4_1) else pieces(blocks.qs, 16, 4) + 16 * pieces(blocks.qh, 1, 1)
      y = d * codes + f32(blocks.m)[:, None] if FORMAT in (Q4_1, Q5_1) else d * (codes - (8 if FORMAT == Q4_0 else 16))

strategies:
  by_block:
    default_on: cpu
    targets: [cpu, opencl]
    launch: {cube_dim: 1, cubes: "ceil_div(n, 16)"}
    body: |
      for i in range(16 * CUBE_POS, min(16 * CUBE_POS + 16, n)):
          for piece in unroll(y.shape[1] // 16):
              store(y[i], 16 * piece, weights_of(blocks[i], piece, 16))

  by_word:
    doc: A unit makes the four weights of one word of codes.
    launch: {cube_dim: 128, units: y.size // 4}
    body: |
      PIECES = y.shape[1] // 4
      i, piece = ABSOLUTE_POS // PIECES, ABSOLUTE_POS % PIECES
      if i < n:
          store(y[i], 4 * piece, weights_of(blocks[i], piece, 4))

tests:
  - name: known values
    variants: {FORMAT: Q4_0}
    inputs: {blocks.d: [0.5], blocks.qs: 0xF9}
    expect: {y: "where(arange(32) < 16, 0.5, 3.5)[None]"}
  - name: random blocks
    sizes: {n: [0, 19]}
