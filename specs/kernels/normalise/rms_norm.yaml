kernel: rms_norm
doc: Divides each row by its root mean square, then scales each column.

variants:
  T: [f32, f16, bf16]

args:
  eps: f32
  x: in T[rows, cols]
  weight: in T[cols]
  y: out T[rows, cols]

ranges: {eps: [0, 0.001]}

compute: |
  scale = rsqrt(mean(x**2, axis=1, keepdims=True) + eps)
  y = x * scale * weight

tests:
  - name: known values
    inputs: {eps: 0, x: [[1, -7], [2, 2]], weight: [5, 10]}
    expect: {y: [[1, -14], [5, 10]]}
  - name: random data
    sizes: {rows: 3, cols: [1, 63, 1043]}
    inputs: {eps: 1e-5}
