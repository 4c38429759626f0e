kernel: compact
doc: |
  Moves the elements of x where `keep` is true to the front of `kept`, in order, and counts them.
  The rest of `kept` may hold anything.
use: [reduce]

variants:
  T: [f32, i32, u32, u64]

args:
  x: in T[n]
  keep: in bool[n]
  kept: out T[n] partial
  count: out i32[1]

ranges:
  x: [-inf, inf, nan]

ensure: |
  count == sum(keep)
  got, wanted = kept[:count[0]], x[keep]
  (got == wanted) | (isnan(f32(got)) & isnan(f32(wanted)))

functions: |
  TILE = 512

  def own_part():
      """The range of this cube, in whole tiles."""
      tiles = ceil_div(ceil_div(n, TILE), CUBE_COUNT)
      return min(CUBE_POS * tiles * TILE, n), min((CUBE_POS + 1) * tiles * TILE, n)

  def total_of(numbers):
      own = 0
      for i in range(UNIT_POS, len(numbers), CUBE_DIM):
          own += i32(numbers[i])
      return cube_sum(own)

  def count_part(counts):
      first, end = own_part()
      total = total_of(keep[first:end])
      if UNIT_POS == 0:
          counts[CUBE_POS] = total

  def move_by_core(first, at, stop):
      """Every element is written, and one that is not kept is overwritten, so there is no branch to mispredict."""
      for i in range(first, n):
          if at == stop:
              break
          kept[at] = x[i]
          at += i32(keep[i])
      return at

  def move_by_cube(first, end, at):
      """A tile is four rows of 128. Each row's flags have a byte of one word, so a single scan serves all four."""
      for start in range(first, end, TILE):
          flags, items = u32(0), array(T, 4, fill=0)
          for row in unroll(4):
              i = start + row * CUBE_DIM + UNIT_POS
              if i < end:
                  items[row] = x[i]
                  flags |= u32(keep[i]) << 8 * row
          through, totals = cube_inclusive_scan(flags, add, 0)
          for row in unroll(4):
              if flags >> 8 * row & 1 != 0:
                  kept[at + i32(through >> 8 * row & 255) - 1] = items[row]
              at += i32(totals >> 8 * row & 255)
      return at

strategies:
  serial:
    doc: One pass on one core, while that is quicker than two passes on all of them.
    default_on: cpu
    when: n <= 32768
    targets: [cpu, opencl]
    launch: {cube_dim: 1, cubes: 1}
    body: count[0] = move_by_core(0, 0, n)

  cores:
    doc: Counts what each part keeps, then moves it to follow what the earlier parts keep.
    default_on: cpu
    targets: [cpu, opencl]
    temporaries:
      counts: i32[clamp(n // 1024, 1, 64)]
    launches:
      count:
        launch: {cube_dim: 1, cubes: "clamp(n // 1024, 1, 64)"}
        body: count_part(counts)
      move:
        launch: {cube_dim: 1, cubes: "clamp(n // 1024, 1, 64)"}
        body: |
          before = total_of(counts[:CUBE_POS])
          through = move_by_core(own_part()[0], before, before + counts[CUBE_POS])
          if CUBE_POS == CUBE_COUNT - 1:
              count[0] = through

  cubes:
    doc: Counts what each part keeps, then moves it to follow what the earlier parts keep. No cube waits for another.
    temporaries:
      counts: i32[clamp(n // 1024, 1, 2048)]
    launches:
      count:
        launch: {cube_dim: 128, cubes: "clamp(n // 1024, 1, 2048)"}
        body: count_part(counts)
      move:
        launch: {cube_dim: 128, cubes: "clamp(n // 1024, 1, 2048)"}
        body: |
          through = move_by_cube(*own_part(), total_of(counts[:CUBE_POS]))
          if CUBE_POS == CUBE_COUNT - 1 and UNIT_POS == 0:
              count[0] = through

tests:
  - name: known values
    inputs: {x: [3, 1, 4, 1, 5, 9], keep: [true, false, true, false, false, true]}
    expect: {count: [3]}
  - name: random data
    sizes: {n: [0, 1, 131]}
  - name: several tiles and parts, of which one keeps all and one nothing
    variants: {T: u32}
    sizes: {n: 4613}
    inputs: {x: arange(n), keep: "(arange(n) < 1536) | (arange(n) >= 3072) & (randint(0, 3) == 0)"}
