kernel: records
doc: Structs are zeroed and copied whole, with 64-bit positions.
targets: [cpu, opencl, cuda, hip, metal, vulkan]
index: i64
structs:
  Inner: {fields: {flag: u8, pair: "line(f32, 2)"}}
  Outer: {fields: {key: i32, history: "f32[2, 2]", inner: Inner}}
args:
  steps: i32
  count: in u8[1]
  x: in Outer[n]
  y: out Outer[n]
  blank: out Outer[n] zeroed
ensure:
  - all(y.key == x.key + steps) and all(y.history == x.history)
  - all(y.inner.flag == x.inner.flag) and all(y.inner.pair == x.inner.pair)
  - all(blank.key == 0) and all(blank.history == 0) and all(blank.inner.pair == 0) and all(blank.inner.flag == 0)
temporaries:
  next: Outer[n]
launches:
  step:
    repeat: steps
    start: {y: x}
    swap: [y, next]
    launch: {cube_dim: 4, units: "max(count[0], n)"}
    body: |
      if ABSOLUTE_POS < n:
          record = y[ABSOLUTE_POS]
          record.key += 1
          next[ABSOLUTE_POS] = record
tests:
  - {sizes: {n: 9}, inputs: {steps: 0}}
  - {sizes: {n: 9}, inputs: {steps: 3}}
