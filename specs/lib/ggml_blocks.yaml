library: ggml_blocks
doc: |
  ggml's quantised blocks as a GGUF file holds them, with ggml's names for the fields. `d` is a block's scale.
  A block whose size allows it is aligned to a word or more, so that no target has to piece its words together.

structs:
  Q4_0:
    doc: 32 weights, each d * (code - 8). The low halves of qs are the first 16 codes.
    fields: {d: f16, qs: "u8[16]"}
  Q4_1:
    doc: 32 weights, each d * code + m.
    align: 4
    fields: {d: f16, m: f16, qs: "u8[16]"}
  Q5_0:
    doc: 32 weights, each d * (code - 16). qh has the fifth bit of each code.
    fields: {d: f16, qh: "u8[4]", qs: "u8[16]"}
  Q5_1:
    doc: 32 weights, each d * code + m.
    align: 4
    fields: {d: f16, m: f16, qh: "u8[4]", qs: "u8[16]"}
  Q8_0:
    doc: 32 weights, each d * code.
    fields: {d: f16, qs: "i8[32]"}
  Q4_K:
    doc: Eight runs of 32 weights, each d * scale * code - dmin * minimum. A run's scale and minimum have six bits.
    align: 16
    fields: {d: f16, dmin: f16, scales: "u8[12]", qs: "u8[128]"}
  Q5_K:
    doc: As Q4_K, with the fifth bit of each code in qh.
    align: 16
    fields: {d: f16, dmin: f16, scales: "u8[12]", qh: "u8[32]", qs: "u8[128]"}
  Q6_K:
    doc: Sixteen runs of 16 weights, each d * scale * (code - 32). ql has four bits of each code, and qh two.
    fields: {ql: "u8[128]", qh: "u8[64]", scales: "i8[16]", d: f16}

functions: |
  def halves_of(block):
      """Its f16 fields."""
      if type(block) in (Q4_1, Q5_1):
          return block.d, block.m
      elif type(block) in (Q4_K, Q5_K):
          return block.d, block.dmin
      else:
          return (block.d,)

  def bytes_of(block):
      """Its other fields, in their order. Each is a whole number of words."""
      if type(block) == Q6_K:
          return block.ql, block.qh, block.scales
      elif type(block) == Q5_K:
          return block.scales, block.qh, block.qs
      elif type(block) == Q4_K:
          return block.scales, block.qs
      elif type(block) in (Q5_0, Q5_1):
          return block.qh, block.qs
      else:
          return (block.qs,)

  def six_bits(scales, run, which):
      """In Q4_K and Q5_K, a run's scale if `which` is 0, and its minimum if that is 1."""
      early = i32(scales[4 * which + run % 4])
      late = i32(scales[8 + run % 4]) >> 4 * which & 15 | early >> 2 & 48
      return f32(where(run < 4, early & 63, late))

  def weights_of(block, piece, L):
      """Weights L * piece and on, as a line of L f32, where L is 4, 8 or 16."""
      T, first = type(block), L * piece
      if T == Q8_0:
          return f32(block.d) * f32(load(block.qs, first, L))
      elif T == Q6_K:
          half = first // 128
          low = i32(load(block.ql, half * 64 + piece % (64 // L) * L, L)) >> first // 64 % 2 * 4 & 15
          high = i32(load(block.qh, half * 32 + piece % (32 // L) * L, L)) >> first // 32 % 4 * 2 & 3
          return f32(block.d) * f32(block.scales[first // 16]) * f32((low | high << 4) - 32)
      elif T in (Q4_K, Q5_K):
          run, at = first // 32, piece % (32 // L) * L
          low = i32(load(block.qs, run // 2 * 32 + at, L)) >> run % 2 * 4 & 15
          codes = low if T == Q4_K else low | (i32(load(block.qh, at, L)) >> run & 1) << 4
          scale, minimum = six_bits(block.scales, run, 0), six_bits(block.scales, run, 1)
          return f32(block.d) * scale * f32(codes) - f32(block.dmin) * minimum
      else:
          codes = i32(load(block.qs, piece % (16 // L) * L, L)) >> first // 16 * 4 & 15
          if T in (Q5_0, Q5_1):
              lanes = load(table(u32, (0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15)), 0, L)
              codes |= i32(bitcast(u32, load(block.qh, 0, 4)) >> u32(first) + lanes & 1) << 4
          if T in (Q4_1, Q5_1):
              return f32(block.d) * f32(codes) + f32(block.m)
          return f32(block.d) * f32(codes - (8 if T == Q4_0 else 16))
