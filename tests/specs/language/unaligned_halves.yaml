kernel: unaligned_halves
doc: Lines of f16 at odd addresses, held across a call so that no compiler folds the access into a conversion.
variants: {L: [4, 8, 16]}
args:
  x: in f16[rows, 2 * L + 1]
  y: out f16[rows, L + 1]
compute: |
  y = where(arange(L + 1) < L, x[:, : L + 1] / (1 + exp(-x[:, : L + 1])) * x[:, L:], 0)
launch: {cube_dim: 256, units: rows}
body: |
  i = ABSOLUTE_POS
  if i < rows:
      gate = f32(load(x[i], 0, L))
      store(y[i], 0, f16(gate / (1 + exp(-gate)) * f32(load(x[i], L, L))))
      y[i, L] = 0
tests:
  - sizes: {rows: 5}
