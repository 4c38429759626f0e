kernel: lengths
doc: Lines whose squares are beyond their type.
args:
  x: in f32[n] line=2
  sizes: out f32[n // 2]
  directions: out f32[n] line=2
launch: {cube_dim: 8, units: n // 2}
body: |
  i = ABSOLUTE_POS
  if i < len(x):
      sizes[i], directions[i] = length(x[i]), normalize(x[i])
atol: 0
tests:
  - inputs:
      x: [3, -4, 3e-30, -4e-30, 3e-20, -4e-20, 3e20, -4e20, 1.5e38, -2e38]
    expect:
      sizes: [5, 5e-30, 5e-20, 5e20, 2.5e38]
      directions: [0.6, -0.8, 0.6, -0.8, 0.6, -0.8, 0.6, -0.8, 0.6, -0.8]
