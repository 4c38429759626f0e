kernel: counted
doc: Grids from counts, one of them with a barrier and two axes.
args:
  wanted: in i32[2]
  units: out i32[1] zeroed
  cubes: out i32[3] zeroed
compute: |
  width, height = max(wanted[0], 0), max(wanted[1], 0)
  units = width
  across = (width + 3) // 4
  cubes = where(arange(3) == 0, across * height, where(arange(3) == 1, across, height) * (across * height > 0))
temporaries:
  count: u32[1] zeroed
launches:
  publish:
    launch: {cube_dim: 1, cubes: 1}
    body: count[0] += u32(max(wanted[0], 0))
  row:
    launch: {cube_dim: 1, cubes: "count[0]"}
    body: |
      atomic_add(units[0], 1)
      if CUBE_POS == CUBE_COUNT - 1:
          count[0] = 0  # the grid is settled already
  plane:
    launch: {cube_dim: 4, units: ["wanted[0]", "wanted[1]"]}
    body: |
      seen = shared(i32, 4)
      seen[UNIT_POS] = 1
      sync_cube()
      if UNIT_POS == 0:
          atomic_add(cubes[0], seen[3])
          atomic_max(cubes[1], CUBE_POS_X + 1)
          atomic_max(cubes[2], CUBE_POS_Y + 1)
ranges: {wanted: [-5, 50]}
tests:
  - inputs: {wanted: [0, 3]}
  - inputs: {wanted: [-5, -1]}
  - inputs: {wanted: [9, 2]}
  - {name: past the limit of one axis, inputs: {wanted: [65537, 0]}}
