kernel: seam
doc: A blur along rows, whose tiles forget their neighbours' columns.
args:
  x: in f32[rows, cols]
  y: out f32[rows, cols]
compute: |
  j = arange(cols)
  y = (x[:, max(j - 1, 0)] + x + x[:, min(j + 1, cols - 1)]) / 3
launch: {cube_dim: [16, 8], cubes: [cols // 16, rows // 8]}
require: [cols % 16 == 0, rows % 8 == 0]
body: |
  row, column, j = ABSOLUTE_POS_Y, ABSOLUTE_POS_X, UNIT_POS_X
  tile = shared(f32, 8, 16)[UNIT_POS_Y]
  tile[j] = x[row, column]
  sync_cube()
  y[row, column] = (tile[max(j - 1, 0)] + tile[j] + tile[min(j + 1, 15)]) / 3
tests:
  - sizes: {rows: 8, cols: 80}
