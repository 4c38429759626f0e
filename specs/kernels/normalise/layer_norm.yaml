kernel: layer_norm
doc: Gives each row a mean of 0 and a variance of 1, then scales and shifts each column.

variants:
  T: [f32, f16]

args:
  eps: f32
  x: in T[rows, cols]
  weight: in T[cols]
  bias: in T[cols]
  y: out T[rows, cols]

ranges: {eps: [0, 0.001]}

compute: |
  centred = x - mean(x, axis=1, keepdims=True)
  scale = rsqrt(mean(centred**2, axis=1, keepdims=True) + eps)
  y = centred * scale * weight + bias

tests:
  - name: known values
    inputs: {eps: 0, x: [[1, 3], [10, 2]], weight: [2, 3], bias: [0.5, 0]}
    expect: {y: [[-1.5, 3], [2.5, -3]]}
  - name: a constant row
    sizes: {rows: 2, cols: 47}
    inputs: {eps: 1e-12, x: 8191.3, weight: 1, bias: 0}
    expect: {y: 0}
  - name: random data
    sizes: {rows: 3, cols: [1, 63, 1043]}
    inputs:
      eps: 1e-5
      x: normal(3, 2)
