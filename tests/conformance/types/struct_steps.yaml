kernel: struct_steps
doc: Structs as a variant's values, with no axes, zeroed, swapped between trips, and under 64-bit indices.
index: i64
structs:
  Wide: {fields: {count: i32, marks: "u8[3]"}}
  Narrow: {fields: {marks: "u8[3]", count: i16}}
  Summary: {fields: {size: i32, touched: bool}}
variants:
  T: [Wide, Narrow]
args:
  cells: inout T[n]
  summary: out Summary[] zeroed
temporaries:
  next: T[n]
launches:
  step:
    repeat: 3
    swap: [[cells, next]]
    launch: {cube_dim: 8, units: n}
    body: |
      i = ABSOLUTE_POS
      if i < n:
          cell = cells[(i + 1) % n]
          cell.count += 1
          cell.marks[i % 3] = 9
          next[i] = cell
          atomic_add(summary.flat[0].size, 1)
tests:
  - inputs: {cells.count: [10, 20], cells.marks: [[1, 2, 3], [4, 5, 6]]}
    expect: {cells.count: [23, 13], cells.marks: [[9, 9, 6], [9, 9, 3]], summary.size: 6, summary.touched: false}
