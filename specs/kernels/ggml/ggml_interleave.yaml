kernel: ggml_interleave
doc: |
  Rearranges rows of ggml's blocks, as a GGUF file holds them, into panels of 16 rows. No bit changes.
  A block's one or two f16 fields go to `scales`, and its other bytes to `codes`. Rows of zeros fill the last panel.
use: [ggml_blocks]

variants:
  FORMAT: [Q4_0, Q4_1, Q5_0, Q5_1, Q8_0, Q4_K, Q5_K, Q6_K]

args:
  blocks: in FORMAT[n, count]
  codes: out u32[ceil_div(n, 16), count, (FORMAT.bits - 16) // 32, 16]
  scales: out f16[ceil_div(n, 16), count, 2 if FORMAT in (Q4_1, Q5_1, Q4_K, Q5_K) else 1, 16]

compute: |
  def in_panels(rows):
      whole = pad(rows, ((0, 16 * ceil_div(n, 16) - n), (0, 0), (0, 0)))
      return whole.reshape(ceil_div(n, 16), 16, count, rows.shape[2]).transpose(0, 2, 3, 1)

  if FORMAT == Q6_K:
      data = concatenate([blocks.ql, blocks.qh, bitcast(u8, blocks.scales)], 2)
  elif FORMAT == Q5_K:
      data = concatenate([blocks.scales, blocks.qh, blocks.qs], 2)
  elif FORMAT == Q4_K:
      data = concatenate([blocks.scales, blocks.qs], 2)
  elif FORMAT in (Q5_0, Q5_1):
      data = concatenate([blocks.qh, blocks.qs], 2)
  else:
      data = bitcast(u8, blocks.qs)
  codes = in_panels(sum(u32(data).reshape(n, count, data.shape[2] // 4, 4) << 8 * u32(arange(4)), axis=3))

  if FORMAT in (Q4_1, Q5_1, Q4_K, Q5_K):
      scales = in_panels(stack([blocks.d, blocks.m if FORMAT in (Q4_1, Q5_1) else blocks.dmin], 2))
  else:
      scales = in_panels(blocks.d[..., None])

functions: |
  def word_of(row, block, at):
      """Word `at` of a block's bytes."""
      word, start = u32(0), 0
      if row < n:
          fields = bytes_of(blocks[row, block])
          for field in unroll(len(fields)):
              if start <= at < start + len(fields[field]) // 4:
                  word = bitcast(u32, load(fields[field], 4 * (at - start), 4))
              start += len(fields[field]) // 4
      return word

  def put_scales(panel, block, row):
      for half in unroll(scales.shape[2]):
          scales[panel, block, half, row] = halves_of(blocks[16 * panel + row, block])[half] if 16 * panel + row < n else 0

strategies:
  alone:
    default_on: cpu
    targets: [cpu, opencl]
    launch: {cube_dim: 1, cubes: "ceil_div(n, 16)"}
    body: |
      for block in range(count):
          for row in range(16):
              for at in unroll(codes.shape[2]):
                  codes[CUBE_POS, block, at, row] = word_of(16 * CUBE_POS + row, block, at)
              put_scales(CUBE_POS, block, row)

  together:
    doc: A cube takes the blocks of one panel that fit 64 words a row, and turns them over in shared memory.
    launch: {cube_dim: 64, cubes: ["ceil_div(count, 64 // codes.shape[2])", "ceil_div(n, 16)"]}
    body: |
      WORDS, panel = codes.shape[2], CUBE_POS_Y
      first = CUBE_POS_X * (64 // WORDS)
      taken = min(64 // WORDS, count - first)
      words = shared(u32, 16, 66)  # the spare columns spread the rows over the banks
      SPAN = 64 // WORDS * WORDS
      for item in range(UNIT_POS, 16 * SPAN, CUBE_DIM):
          row, at = item // SPAN, item % SPAN
          if at // WORDS < taken:
              words[row, at] = word_of(16 * panel + row, first + at // WORDS, at % WORDS)
      sync_cube()
      for item in range(UNIT_POS, 16 * WORDS * taken, CUBE_DIM):
          codes[panel, first + item // 16 // WORDS, item // 16 % WORDS, item % 16] = words[item % 16, item // 16]
      for item in range(UNIT_POS, 16 * taken, CUBE_DIM):
          put_scales(panel, first + item // 16, item % 16)

tests:
  - name: known values
    variants: {FORMAT: Q4_0}
    inputs: {blocks.d: [[1]], blocks.qs: arange(16)}
    expect:
      codes: where(arange(16) == 0, 0x03020100 + 0x04040404 * arange(4)[:, None], 0)
      scales: where(arange(16) == 0, 1, 0)
  - name: a ragged panel
    sizes: {n: 17, count: 2}
  - name: more blocks than a cube takes
    variants: {FORMAT: [Q4_0, Q5_1]}
    sizes: {n: 2, count: 19}
