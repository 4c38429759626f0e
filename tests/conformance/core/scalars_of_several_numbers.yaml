kernel: scalars_of_several_numbers
args:
  view: f32[3, 4]
  rows: line(f32, 4)[2]
  gravity: line(f16, 3) = (0, -9.75, 0.5)
  turns: c32[2] = (1+2j, -1j)
  picks: line(i32, 2)
  flags: bool[3] = (true, false, true)
  x: in f32[n, 4] line=4
  y: out f32[n, picks.y]
require: 0 <= picks[0] < 3 and picks.y >= 4
compute: |
  y[:, :] = turns[0].imag + turns[1].imag
  y[:, 0] = x @ view[picks[0]]
  y[:, 1] = x @ rows[1] + rows[arange(n) % 2, 2]
  y[:, 2] = gravity[arange(n) % 3] * view[2, 1]
  y[:, 3] = where(flags[arange(n) % 3], view.reshape(-1)[arange(n) % 12], gravity[1])
launch: {cube_dim: 32, units: n}
body: |
  i = ABSOLUTE_POS
  if i < n:
      y[i, 0] = dot(x[i, 0], load(view[picks.x], 0, 4))
      y[i, 1] = dot(x[i, 0], rows[-1]) + rows[i % 2].z
      y[i, 2] = f32(gravity[i % 3]) * view[2, 1]
      y[i, 3] = view.flat[i % view.size] if flags[i % 3] else f32(gravity.y)
      for j in range(4, picks.y):
          y[i, j] = turns[0].imag + turns[1].imag
tests:
  - sizes: {n: 37}
    inputs: {picks: [2, 5]}
  - inputs:
      view: arange(12).reshape(3, 4)
      rows: [[1, 2, 3, 4], [5, 6, 7, 8]]
      gravity: 2
      picks: [1, 5]
      x: [[1, 0, 0, 1], [0, 1, 0, 0]]
    expect: {y: [[11, 16, 18, 0, 1], [5, 13, 18, 2, 1]]}
