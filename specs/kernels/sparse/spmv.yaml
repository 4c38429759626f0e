kernel: spmv
doc: |
  A sparse matrix in CSR form times a vector. Row i has the entries from starts[i] up to starts[i + 1], in any order;
  `starts` rises from 0 to `entries`. These are SciPy's `indptr`, `indices` and `data`.
  A row with a column that `x` does not have gives NaN.
  Work is shared out by rows and entries together, so a few long rows hold nothing up. It uses no atomics.
use: [reduce, tiles]

variants:
  T: [f32, f64]

args:
  starts: in i32[rows + 1]
  columns: in i32[entries]
  values: in T[entries]
  x: in T[cols]
  y: out T[rows]

require:
  - entries == 0 or min(rows, cols) > 0
  - rows + entries <= 2130706432

ranges:
  # Random cuts of the entries.
  starts: sort(where(arange(rows + 1) == rows, entries, randint(0, entries + 1) * (arange(rows + 1) > 0)))
  columns: [0, cols - 1]

compute: |
  row = cumsum(scatter_add(zeros(entries + 1, i32), starts[1:], 1))[:-1]
  is_known = (columns >= 0) & (columns < cols)
  y = scatter_add(zeros(rows, T), row, values * where(is_known, x[clamp(columns, 0, cols - 1)], nan))

functions: |
  # The work is a path with a step for each entry, and one for the end of each row, after its entries.

  def rows_ended(ends, steps):
      """By the first steps of a path on which row i ends after ends[i] entries."""
      low, high = 0, len(ends)
      while low < high:
          middle = low + (high - low) // 2
          if ends[middle] < steps - middle:
              low = middle + 1
          else:
              high = middle
      return low

  def factor(entry):
      column = columns[entry]
      return x[column] if 0 <= column < cols else T(nan)

  def product(entry):
      return values[entry] * factor(entry)

  def four_products(first):
      ahead = min(first + 512, entries - 1)
      prefetch(values, ahead)
      prefetch(columns, ahead)
      return load(values, first, 4) * line(T, 4)(factor(first), factor(first + 1), factor(first + 2), factor(first + 3))

  def since_last_end(earlier, later):
      """Combines lines of a sum and the number of rows that ended before it."""
      return later if later[1] > 0 else line(T, 2)(earlier[0] + later[0], earlier[1])

strategies:
  by_rows:
    doc: A core takes the whole rows that end in its part of the path.
    default_on: cpu
    targets: [cpu, opencl]
    launch: {cube_dim: 1, cubes: "min(ceil_div(rows + entries, 1024), 256)"}
    body: |
      share = ceil_div(rows + entries, CUBE_COUNT)
      top, bottom = rows_ended(starts[1:], CUBE_POS * share), rows_ended(starts[1:], CUBE_POS * share + share)
      for row in range(max(top, 0), min(bottom, rows)):
          entry, end, totals = max(starts[row], 0), clamp(starts[row + 1], 0, entries), line(T, 4)(0)
          while entry < end - 4:
              totals += four_products(entry)
              entry += 4
          if entry <= entries - 4:
              # Running into the next row costs less than a loop whose length is hard to foresee.
              totals += where(lane_numbers(4) < end - entry, four_products(entry), 0)
          else:
              for last in range(entry, end):
                  totals += line(T, 4)(product(last), 0, 0, 0)
          y[row] = totals[0] + totals[2] + (totals[1] + totals[3])

  by_path:
    doc: Every unit takes as many steps of the path, as in Merrill and Garland's merge-based product.
    require: T == f32
    tune: &shape {UNITS: 128, STEPS: 7}  # an odd number, so that units start on different banks
    temporaries: &temporaries
      ended: i32[ceil_div(rows + entries, UNITS * STEPS) + 1]
      crossed: i32[ceil_div(rows + entries, UNITS * STEPS)]
      carried: T[ceil_div(rows + entries, UNITS * STEPS)]
    launches: &launches
      split:
        launch: {cube_dim: 256, units: rows + 1}
        body: |
          # Each row tells the cubes that start within it. Those that start past the last row have ended all.
          row, TILE = ABSOLUTE_POS, UNITS * STEPS
          if row <= rows:
              end = (starts[row + 1] + row) // TILE + 1 if row < rows else len(ended)
              for cube in range(ceil_div(max(starts[row], 0) + row, TILE), min(end, len(ended))):
                  ended[cube] = row
      multiply:
        launch: {cube_dim: UNITS, cubes: "ceil_div(rows + entries, UNITS * STEPS)", resident: 8}
        body: |
          TILE = UNITS * STEPS
          steps, first_row = min(rows + entries - CUBE_POS * TILE, TILE), ended[CUBE_POS]
          own_rows, first_entry = clamp(ended[CUBE_POS + 1] - first_row, 0, steps), CUBE_POS * TILE - first_row

          # `terms` has room for the sum of each row, and then the product of each entry.
          ends, terms = shared(i32, TILE), shared(T, TILE)
          for row in range(UNIT_POS, own_rows, UNITS):
              ends[row] = starts[first_row + row + 1] - first_entry
          for entry in range(UNIT_POS, steps - own_rows, UNITS):
              terms[own_rows + entry] = product(first_entry + entry)
          sync_cube()

          opening = rows_ended(ends[:own_rows], UNIT_POS * STEPS)
          row, total = opening, T(0)
          for step in range(UNIT_POS * STEPS, min(UNIT_POS * STEPS + STEPS, steps)):
              if row < own_rows and ends[row] <= step - row:
                  terms[row], total = total, 0
                  row += 1
              else:
                  total += terms[own_rows + step - row]

          # A unit's first row may have begun in the units before it.
          own = line(T, 2)(total, T(row - opening))
          before = cube_exclusive_scan(own, since_last_end, 0)
          if row > opening:
              terms[opening] += before[0]
          if UNIT_POS == UNITS - 1:
              carried[CUBE_POS] = since_last_end(before, own)[0]
              crossed[CUBE_POS] = CUBE_POS - (starts[first_row] + first_row) // TILE if own_rows > 0 else 0
          sync_cube()
          for row in range(UNIT_POS, own_rows, UNITS):
              y[first_row + row] = terms[row]
      carry:
        launch: {cube_dim: 128, units: "ceil_div(rows + entries, UNITS * STEPS)"}
        body: |
          # The first row that ends in a cube may have crossed others, each of which carried its part out.
          cube = ABSOLUTE_POS
          if cube < len(carried) and crossed[cube] > 0:
              total = T(0)
              for earlier in range(max(cube - crossed[cube], 0), cube):
                  total += carried[earlier]
              y[ended[cube]] += total

  by_path_f64:
    doc: The same, where there is f64. Metal and browsers have none.
    targets: [cpu, cuda, hip, opencl, vulkan]
    require: T == f64
    tune: *shape
    temporaries: *temporaries
    launches: *launches

tests:
  - name: known values, with an empty row
    inputs: {starts: [0, 2, 2, 3], columns: [2, 0, 1], values: [2, 1, 3], x: [10, 20, 30]}
    expect: {y: [70, 0, 60]}
  - name: columns that x does not have
    inputs: {starts: [0, 1, 2, 3, 5], columns: [2, 0, -1, 1, 1], values: 2, x: [10, 20]}
    expect: {y: [.nan, 20, .nan, 80]}
  - name: random data
    sizes: {rows: [1, 150], entries: [0, 1000], cols: 50}
  - name: no rows
    sizes: {rows: 0, entries: 0, cols: 3}
  - name: a row through three cubes
    variants: {T: f32}
    sizes: {entries: 2000, cols: 9}
    inputs: {starts: [0, 3, 1990, 1990, 2000]}
