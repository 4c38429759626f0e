kernel: halving
doc: A grid and an inner repeat that depend on a trip.
args:
  x: in i32[1 << levels]
  y: out i32[1]
  runs: out i32[1] zeroed
require: levels < 20
compute: |
  y = sum(x)
  runs = levels * (levels - 1) // 2
temporaries:
  sums: i32[1 << levels]
  next: i32[1 << levels]
launches:
  levels:
    repeat: levels
    trip: level
    start: {sums: x}
    swap: [sums, next]
    launches:
      halve:
        launch: {cube_dim: 4, units: 1 << (levels - level - 1)}
        body: |
          i = ABSOLUTE_POS
          if i < 1 << (levels - level - 1):
              next[i] = sums[2 * i] + sums[2 * i + 1]
      tally:
        repeat: level
        launch: {cube_dim: 1, cubes: 1}
        body: runs[0] += 1
  finish:
    launch: {cube_dim: 1, cubes: 1}
    body: y[0] = sums[0]
ranges: {x: [0, 99]}
tests:
  - sizes: {levels: [0, 1, 4, 5]}
