kernel: in_place
doc: Arguments that start with values, swapped with a temporary and with each other in nested repeats.
args:
  outer: i32
  inner: i32
  x: in i32[n] line=2
  u: inout i32[n] line=2
  a: inout u8[n]
  b: inout u8[n]
  y: out i32[n] line=2
compute: |
  odd = outer % 2 == 1
  u = u + outer * inner
  a, b = where(odd, b, a), where(odd, a, b)
  y = x + outer
temporaries:
  spare: i32[n] line=2
launches:
  rounds:
    repeat: outer
    start: {y: x}
    swap: [[a, b]]
    launches:
      add:
        repeat: inner
        swap: [u, spare]
        launch: {cube_dim: 8, units: n // 2}
        body: |
          if ABSOLUTE_POS < len(u):
              spare[ABSOLUTE_POS] = u[ABSOLUTE_POS] + 1
      count:
        launch: {cube_dim: 8, units: n // 2}
        body: |
          if ABSOLUTE_POS < len(y):
              y[ABSOLUTE_POS] += 1
ranges: {x: [0, 99], u: [0, 99]}
tests:
  - {sizes: {n: 22}, inputs: {outer: 0, inner: 1}}
  - {sizes: {n: [0, 22]}, inputs: {outer: 1, inner: 3}}
  - {sizes: {n: 22}, inputs: {outer: 2, inner: 1}}
  - {sizes: {n: 22}, inputs: {outer: 3, inner: 2}}
