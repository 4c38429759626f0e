kernel: top_k
doc: |
  The k greatest values of each row, greatest first, and their positions.
  NaN is greater than any number, and of equal values the earlier comes first.
use: [select]

variants:
  T: [f32, f16, i32]

args:
  x: in T[rows, n]
  values: out T[rows, k]
  positions: out i32[rows, k]

require: k <= n

compute: |
  positions = n - 1 - argsort(x[:, ::-1])[:, ::-1][:, :k]
  values = sort(x)[:, ::-1][:, :k]

strategies:
  heap:
    doc: A core takes a row, and keeps the greatest so far in a heap.
    default_on: cpu
    temporaries:
      keys: u32[rows, k]
    launch: {cube_dim: 1, cubes: rows if k > 0 else 0}
    body: |
      select_by_heap(x[CUBE_POS], keys[CUBE_POS], positions[CUBE_POS])
      for rank in range(k):
          values[CUBE_POS, rank] = x[CUBE_POS, clamp(positions[CUBE_POS, rank], 0, n - 1)]

  radix:
    doc: A cube picks a row's greatest in five passes whatever k is, and a few more to part ties. Ordering them takes k comparisons for each.
    default_on: gpu
    temporaries:
      keys: u32[rows, k]
      picked: i32[rows, k]
    launches:
      pick:
        launch: {cube_dim: 256, cubes: rows if k > 0 else 0}
        body: select_by_radix(x[CUBE_POS], keys[CUBE_POS], picked[CUBE_POS])
      order:
        launch: {cube_dim: 64, cubes: ["ceil_div(k, 64)", rows]}
        body: |
          row, at = CUBE_POS_Y, ABSOLUTE_POS_X
          if at < k:
              rank = rank_of(at, keys[row], picked[row])
              values[row, rank], positions[row, rank] = x[row, picked[row, at]], picked[row, at]

tests:
  - name: known values
    sizes: {k: 3}
    inputs: {x: [[3, 9, -4, 9, 5], [-7, -1, -7, -8, -7]]}
    expect: {values: [[9, 9, 5], [-1, -7, -7]], positions: [[1, 3, 4], [1, 0, 2]]}
  - name: NaN, infinities and zeros
    variants: {T: [f32, f16]}
    sizes: {k: 6}
    inputs: {x: [[-0.0, -.inf, .nan, 0, .inf, -1, .nan]]}
    expect: {values: [[.nan, .nan, .inf, 0, 0, -1]], positions: [[2, 6, 4, 0, 3, 5]]}
  - name: random data
    sizes: {rows: 2, n: 37, k: [0, 1, 6]}
  - name: more values than units
    variants: {T: f32}
    sizes: {rows: 1, n: 301, k: 5}
  - name: a whole row, with many ties
    sizes: {rows: 1, n: 11, k: 11}
    inputs: {x: "randint(-4, 4)"}
  - name: ties beyond a byte of positions
    variants: {T: i32}
    sizes: {rows: 1, n: 300, k: 9}
    inputs: {x: "arange(n) % 20 == 7"}
