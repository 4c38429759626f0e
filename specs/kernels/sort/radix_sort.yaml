kernel: radix_sort
doc: |
  Sorts keys, and moves a value with each. Equal keys stay in order. As in NumPy, NaNs come last and zeros of either
  sign are equal. Every key keeps its bits.
use: [sort]

variants:
  K: [u32, i32, f32, u64, i64, f64]
  V: u32
  rows: 1  # derived sorts borrow these strategies, with any number

args:
  keys: in K[n]
  values: in V[n]
  sorted_keys: out K[n]
  sorted_values: out V[n]

ranges:
  keys: [-inf if K.is_float else K.min, inf if K.is_float else K.max, nan]

compute: |
  order = argsort(keys)
  sorted_keys, sorted_values = keys[order], values[order]

strategies:
  counting:
    doc: A core takes whole rows, and compares each key with every other, a line at a time.
    default_on: cpu
    require: n <= 128
    targets: [cpu, opencl]
    launch: {cube_dim: 1, cubes: "min(ceil_div(rows * n, 1024), 256)"}
    body: sort_by_counting(keys, values, sorted_keys, sorted_values, n, 128)

  radix_core:
    doc: A core takes whole rows, and sorts each in its cache, a byte at a time.
    default_on: cpu
    when: n <= 32768
    targets: [cpu, opencl]
    temporaries:
      spare_keys: K[min(rows, 64) * 2 * n]
      spare_values: V[min(rows, 64) * 2 * n]
    launch: {cube_dim: 1, cubes: "min(rows, 64) if n > 0 else 0"}
    body: sort_rows_by_core(keys, values, sorted_keys, sorted_values, spare_keys, spare_values, n)

  radix_cores:
    doc: For each byte in which keys differ, the cores count the digits in their parts of a row, and then move the keys.
    default_on: cpu
    targets: [cpu, opencl]
    temporaries:
      spare_keys: K[rows * n]
      spare_values: V[rows * n]
      found: i32[3, 2, min(ceil_div(rows * n, 1024), 64)]
      plan: i32[4]
      counts: i32[rows, min(ceil_div(n, 1024), ceil_div(64, max(rows, 1))), 256]
    launches:
      survey:
        launch: {cube_dim: 1, cubes: "found.shape[2]"}
        body: survey(keys, found)
      plan:
        launch: {cube_dim: 1, cubes: 1}
        body: plan_passes(keys, found, plan)
      passes:
        repeat: K.bits // 8
        trip: trip
        swap: [[sorted_keys, spare_keys], [sorted_values, spare_values]]
        launches:
          count:
            launch: {cube_dim: 1, cubes: ["counts.shape[1]", rows]}
            body: count_by_core(keys, sorted_keys, counts, plan, trip, n)
          move:
            launch: {cube_dim: 1, cubes: ["counts.shape[1]", rows]}
            body: move_by_core(keys, values, sorted_keys, sorted_values, spare_keys, spare_values, counts, plan, trip, n)

  merging:
    doc: A cube takes whole rows, and merges ever longer runs of them in shared memory.
    default_on: gpu
    require: n <= 1024
    launch: {cube_dim: 256, cubes: "ceil_div(rows, 1024 // min(n, 1024)) if n > 0 else 0"}
    body: sort_by_merging(keys, values, sorted_keys, sorted_values, n, 4)

  radix_cubes:
    doc: For each byte in which keys differ, the cubes count the digits in their parts of a row, and then move the keys.
    default_on: gpu
    temporaries:
      spare_keys: K[rows * n]
      spare_values: V[rows * n]
      found: i32[3, 2, min(ceil_div(rows * n, 2048), 1024)]
      plan: i32[4]
      # For each part, and for each group of 32 parts in each trip.
      counts: >-
        i32[rows, min(ceil_div(n, 2048), ceil_div(512, max(rows, 1)))
        + K.bits // 8 * ceil_div(min(ceil_div(n, 2048), ceil_div(512, max(rows, 1))), 32), 256] zeroed
    launches:
      survey:
        launch: {cube_dim: 256, cubes: "found.shape[2]"}
        body: survey(keys, found)
      plan:
        launch: {cube_dim: 256, cubes: 1}
        body: plan_passes(keys, found, plan)
      passes:
        repeat: K.bits // 8
        trip: trip
        swap: [[sorted_keys, spare_keys], [sorted_values, spare_values]]
        launches:
          count:
            launch: {cube_dim: 256, cubes: ["min(ceil_div(n, 2048), ceil_div(512, max(rows, 1)))", rows]}
            body: count_by_cube(keys, sorted_keys, counts, plan, trip, n)
          move:
            launch: {cube_dim: 256, cubes: ["min(ceil_div(n, 2048), ceil_div(512, max(rows, 1)))", rows], resident: 4}
            body: move_by_cube(keys, values, sorted_keys, sorted_values, spare_keys, spare_values, counts, plan, trip, n)

tests:
  - name: known values
    inputs: {keys: [30, 1, 400, 1, 30, 2], values: [0, 1, 2, 3, 4, 5]}
    expect: {sorted_keys: [1, 1, 2, 30, 30, 400], sorted_values: [1, 3, 5, 0, 4, 2]}
  - name: NaN, infinities and zeros
    variants: {K: [f32, f64]}
    inputs: {keys: [.nan, 0, .inf, -0.0, -.inf, 0, -1, .nan, 1e-30], values: arange(n)}
    expect: {sorted_values: [4, 6, 1, 3, 5, 8, 2, 0, 7]}
  - name: keys with any bits
    variants: {K: [u32, i32, u64, i64]}
    sizes: {n: [0, 1, 37]}
    inputs: {keys: "K(u64(randint(0, 30)) * u64(0x9E3779B97F4A7C15))", values: arange(n)}
  - name: random floats
    variants: {K: [f32, f64]}
    sizes: {n: 37}
  - name: several parts, with many ties
    variants: {K: i32}
    sizes: {n: 2100}
    inputs: {keys: "randint(-300, 300) * 8", values: arange(n)}
