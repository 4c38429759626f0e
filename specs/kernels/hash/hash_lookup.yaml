kernel: hash_lookup
doc: |
  The value of each key in a table that hash_insert has filled, or 0 where it is not found.
  The reserved key, 2**64 - 1, is never found. In a full table, a key that is absent costs a look at every slot.
use: [hashing]

args:
  keys: in u64[n]
  table_keys: in u64[capacity]
  table_values: in u32[capacity]
  values: out u32[n]
  found: out bool[n]

require: capacity > 0

ranges:
  table_keys: "where(randint(0, 8) > 0, u64(randint(0, 20)), u64(0xFFFFFFFFFFFFFFFF))"

compute: |
  empty = u64(0xFFFFFFFFFFFFFFFF)
  mixed = (keys ^ keys >> 30) * u64(0xBF58476D1CE4E5B9)
  mixed = (mixed ^ mixed >> 27) * u64(0x94D049BB133111EB)
  home = i64((mixed >> 32) * u64(capacity) >> 32)

  # The search ends at the first slot from the key's home that holds the key or is empty.
  stops = (table_keys == keys[:, None]) | (table_keys == empty)
  probes = min(where(stops, (arange(capacity) - home[:, None]) % capacity, capacity), axis=1)
  slot = (home + probes) % capacity
  found = (table_keys[slot] == keys) & (keys != empty)
  values = where(found, table_values[slot], 0)

functions: |
  def look_up(i):
      slot = find(table_keys, keys[i])
      values[i], found[i] = table_values[slot] if slot >= 0 else 0, slot >= 0

strategies:
  cores:
    doc: A core takes a span of keys, and asks for each one's slot well before it needs it.
    default_on: cpu
    targets: [cpu, opencl]
    launch: {cube_dim: 1, cubes: "ceil_div(n, 4096)"}
    body: |
      for i in range(CUBE_POS * 4096, min(CUBE_POS * 4096 + 4096, n)):
          prefetch_home(keys, i + 16, table_keys, table_values)
          look_up(i)

  units:
    doc: A unit takes a key.
    launch: {cube_dim: 256, units: n}
    body: |
      if ABSOLUTE_POS < n:
          look_up(ABSOLUTE_POS)

tests:
  - name: a full table
    inputs: {keys: [9, 4, 8, 0x100000009], table_keys: [8, 9, 10], table_values: [5, 6, 7]}
    expect: {values: [6, 0, 5, 0], found: [true, false, true, false]}
  - name: the reserved key
    inputs: {keys: [0xFFFFFFFFFFFFFFFF, 7], table_keys: [7, 0xFFFFFFFFFFFFFFFF], table_values: [5, 6]}
    expect: {values: [0, 5], found: [false, true]}
  - name: random data
    sizes: {n: [0, 300], capacity: [1, 53]}
    inputs: {keys: "randint(0, 25)"}
