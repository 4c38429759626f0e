kernel: triples
doc: Lines of three lanes are packed in every kind of array, and no fourth lane shows in a result.
use: [reduce]
variants:
  T: [f32, f16, u8]
args:
  x: in T[n, 3] line=3
  flat: in T[3 * n]
  y: out T[6, n, 3] line=3
  sums: out f32[n, 3]
  counts: inout i32[3] line=3
require: n == 8
ranges: {x: "randint(1, 6)", flat: "randint(1, 6)"}
functions: |
  def turned(v):
      return v.yzx if v.x > 2 else v
launch: {cube_dim: 8, cubes: 1}
body: |
  i = UNIT_POS
  v = x[i, 0]
  staged = shared(type(v), 8)
  staged[i] = v
  own = array(type(v), 8, fill=1)
  own[i][i % 3] = 7
  sync_cube()
  y[0, i, 0] = staged[7 - i] + own[7 - i] * own[i]
  y[1, i, 0] = turned(load(flat, 3 * i, 3)) + table(type(v), [[1, 2, 3], [4, 5, 6]])[i % 2]
  w = v
  w[i % 3] = 1
  y[2, i, 0] = 12 // w if T == u8 else floor(12.5 / w)
  y[3, i, 0] = where(v > 2, v, v[(i + 1) % 3])
  y[4, i, 0] = T(cross(i32(v), line(i32, 3)(1, 2, 3)) + 20)
  y[5, i, 0] = T(cube_sum(f32(v)))
  store(sums[i], 0, line(f32, 3)(f32(sum(v)), f32(min(w)), f32(all(v > 1))))
  atomic_add(counts[0][i % 3], 1)
compute: |
  i, lane = arange(n)[:, None], arange(3)
  w = where(lane == i % 3, 1, x)
  v = flat.reshape(n, 3)
  y = stack([
      flip(x, 0) + where(lane == i % 3, 7, 1),
      where(v[:, :1] > 2, roll(v, -1, 1), v) + 1 + lane + 3 * (i % 2),
      12 // w,
      where(x > 2, x, take_along_axis(x, (i + 1) % 3, 1)),
      cross(i32(x), lane + 1) + 20,
      0 * x + sum(x, axis=0),
  ])
  sums = stack([sum(x, axis=1), min(w, axis=1), all(x > 1, axis=1)], 1)
  counts = counts + (10 - lane) // 3
tests:
  - sizes: {n: 8}
    inputs: {x: "randint(1, 6)", flat: "randint(1, 6)"}
