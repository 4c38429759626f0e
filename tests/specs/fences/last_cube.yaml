kernel: last_cube
doc: Every unit leaves a value, and the cube that takes the last ticket reads them all, and then clears them.
variants: {T: [u32, u8]}
args:
  x: in u32[cubes, 24]
  count: inout u32[1]
  parts: out T[cubes, 24]
  totals: out u32[24]
compute: |
  count = count
  parts = 0
  totals = sum(x % 251, axis=0)
require: cubes > 0
ranges: {count: [0, 0]}
launch: {cube_dim: 24, cubes: cubes}
body: |
  is_last = shared(bool, 1)
  parts[CUBE_POS, UNIT_POS] = T(x[CUBE_POS, UNIT_POS] % 251)
  sync_cube()
  if UNIT_POS == 0:
      fence()
      is_last[0] = atomic_add(count[0], 1) == u32(cubes - 1)
      fence()
  sync_cube()
  if is_last[0]:
      total = u32(0)
      for cube in range(cubes):
          total += u32(parts[cube, 23 - UNIT_POS])
          parts[cube, 23 - UNIT_POS] = 0
      totals[23 - UNIT_POS] = total
      if UNIT_POS == 0:
          atomic_store(count[0], 0)
tests:
  - sizes: {cubes: [1, 40]}
