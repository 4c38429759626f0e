kernel: wide_atomics
doc: Each atomic on integers of 64 bits, in tensors and shared arrays. The high halves differ, and sums wrap.
variants:
  T: [i64, u64]
args:
  x: in T[n]
  tally: inout T[7]
  of_cube: out T[n // 32, 7]
  own: inout T[n]
  found: out T[2, n, 4]
require: n % 32 == 0
ranges: {tally: 2**62 + 2**40}
functions: |
  def update(cells, v):
      atomic_add(cells[0], v)
      atomic_sub(cells[1], v)
      atomic_min(cells[2], v)
      atomic_max(cells[3], v)
      atomic_and(cells[4], v | 2**40)
      atomic_or(cells[5], v & 2**41)
      atomic_xor(cells[6], v)

  def swap(cells, at, v, seen):
      atomic_store(cells[at], v)
      seen[0] = atomic_cas(cells[at], v ^ 2**50, 1)
      seen[1] = atomic_cas(cells[at], v, ~v)
      seen[2] = atomic_exchange(cells[at], v >> 1)
      seen[3] = atomic_load(cells[at])
launch: {cube_dim: 32, units: n}
body: |
  i, near, mine = ABSOLUTE_POS, shared(T, 7), shared(T, 32)
  if UNIT_POS < 7:
      near[UNIT_POS] = 2**62 + 2**40
  sync_cube()
  update(tally, x[i])
  update(near, x[i])
  swap(own, i, x[i], found[0, i])
  swap(mine, UNIT_POS, x[i], found[1, i])
  sync_cube()
  if UNIT_POS < 7:
      of_cube[CUBE_POS, UNIT_POS] = near[UNIT_POS]
compute: |
  def updated(v):
      start, words = 2**62 + 2**40, u64(v)
      ones = sum(words[..., None] >> u64(arange(64)) & 1, axis=-2)
      parity = T(sum((ones & 1) << u64(arange(64)), axis=-1))
      every = T(sum(u64(ones == v.shape[-1]) << u64(arange(64)), axis=-1))
      total = sum(words, axis=-1)
      return stack([
          T(start + total), T(start - total), min(min(v, axis=-1), start), max(max(v, axis=-1), start),
          (every | 2**40) & start, start | max(v & 2**41, axis=-1), parity ^ start,
      ], -1)

  tally = updated(x)
  of_cube = updated(x.reshape(-1, 32))
  own = x >> 1
  found = stack([x, x, ~x, x >> 1], -1)
tests:
  - sizes: {n: 96}
    inputs: {x: "T(u64(arange(n) + 1) * 0x9E3779B97F4A7C15)", tally: 2**62 + 2**40}
