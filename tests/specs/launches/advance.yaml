kernel: advance
doc: From an input to an output, with no copy. Each trip moves every element one place, and adds the trip's number.
args:
  steps: i32
  x: in i32[n]
  y: out i32[n]
require: n > 0
compute: |
  trips = max(steps, 0)
  y = x[(arange(n) + trips) % n] + trips * (trips - 1) // 2
temporaries:
  next: i32[n]
launches:
  step:
    repeat: steps
    trip: t
    start: {y: x}
    swap: [y, next]
    launch: {cube_dim: 32, units: n}
    body: |
      i = ABSOLUTE_POS
      if i < n:
          next[i] = y[(i + 1) % n] + t
tests:
  - {sizes: {n: 70}, inputs: {x: "randint(0, 100)", steps: -3}}
  - {sizes: {n: 70}, inputs: {x: "randint(0, 100)", steps: 0}}
  - {sizes: {n: 70}, inputs: {x: "randint(0, 100)", steps: 1}}
  - {sizes: {n: 70}, inputs: {x: "randint(0, 100)", steps: 2}}
  - {sizes: {n: [1, 70]}, inputs: {x: "randint(0, 100)", steps: 5}}
