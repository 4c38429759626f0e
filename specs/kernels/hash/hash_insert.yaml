kernel: hash_insert
doc: |
  Adds keys and their values to a hash table, and gives each key's slot. A new table has the reserved key, 2**64 - 1,
  in every slot. A key that is there already keeps its value, and of equal new keys any one gives the value.
  The slot is -1 for the reserved key, and for a key that finds the table full. Neither changes the table.
use: [hashing, reduce]

args:
  keys: in u64[n]
  values: in u32[n]
  table_keys: inout u64[capacity]
  table_values: inout u32[capacity]
  slots: out i32[n]

require: capacity > 0

ranges:
  table_keys: "where(randint(0, 3) == 0, u64(randint(0, 100)), u64(0xFFFFFFFFFFFFFFFF))"

ensure: |
  empty = u64(0xFFFFFFFFFFFFFFFF)
  mixed = (keys ^ keys >> 30) * u64(0xBF58476D1CE4E5B9)
  mixed = (mixed ^ mixed >> 27) * u64(0x94D049BB133111EB)
  home = i64((mixed >> 32) * u64(capacity) >> 32)

  # A slot is the first from the key's home that holds the key or is empty, and it holds the key.
  stops = (table_keys == keys[:, None]) | (table_keys == empty)
  probes = min(where(stops, (arange(capacity) - home[:, None]) % capacity, capacity), axis=1)
  slots == where((keys == empty) | (probes == capacity), -1, (home + probes) % capacity)
  (slots == -1) | (table_keys[slots] == keys)

  # What changed was empty, and now holds one of the pairs that were sent there.
  is_sent = (slots[:, None] == arange(capacity)) & (values[:, None] == table_values)
  is_same = (table_keys == old(table_keys)) & (table_values == old(table_values))
  where(old(table_keys) == table_keys, is_same, (old(table_keys) == empty) & any(is_sent, axis=0))

functions: |
  def insert_pair(i):
      slot, is_new = insert(table_keys, keys[i])
      slots[i] = slot
      if is_new:
          table_values[slot] = values[i]

strategies:
  cores:
    doc: A core takes a span of keys, and asks for each one's slot well before it needs it.
    default_on: cpu
    targets: [cpu, opencl]
    launch: {cube_dim: 1, cubes: "ceil_div(n, 4096)"}
    body: |
      for i in range(CUBE_POS * 4096, min(CUBE_POS * 4096 + 4096, n)):
          prefetch_home(keys, i + 16, table_keys, table_values)
          insert_pair(i)

  exchange:
    doc: A unit takes a key, and puts it in an empty slot with a 64-bit atomic.
    default_on: gpu
    targets: [cuda, hip, opencl, vulkan, wgsl]
    launch: {cube_dim: 256, units: n}
    body: |
      if ABSOLUTE_POS < n:
          insert_pair(ABSOLUTE_POS)

  claim:
    doc: |
      Needs no 64-bit atomics, which Metal lacks. One launch claims slots and lists the new keys, and another, only as
      large as that list, writes them. It clears a word for each slot, however few the keys are.
    temporaries:
      claims: i32[capacity] zeroed
      new_count: i32[1] zeroed
      new: i32[min(n, capacity)]
    launches:
      claim:
        launch: {cube_dim: 256, units: n}
        body: |
          i, is_new = ABSOLUTE_POS, False
          if i < n:
              slots[i], is_new = claim(table_keys, claims, keys, i)
          through, total = cube_inclusive_scan(i32(is_new), add, 0)
          start = shared(i32, 1)
          if UNIT_POS == 0:
              start[0] = atomic_add(new_count[0], total)
          sync_cube()
          if is_new:
              new[start[0] + through - 1] = i
      write:
        launch: {cube_dim: 256, units: "new_count[0]"}
        body: |
          if ABSOLUTE_POS < new_count[0]:
              i = new[ABSOLUTE_POS]
              table_keys[slots[i]], table_values[slots[i]] = keys[i], values[i]

tests:
  - name: an old key, a new one and the reserved one
    inputs: {keys: [7, 0xFFFFFFFFFFFFFFFF, 0], values: [1, 2, 3], table_keys: [7, 0xFFFFFFFFFFFFFFFF], table_values: [5, 6]}
    expect: {slots: [0, -1, 1], table_keys: [7, 0], table_values: [5, 3]}
  - name: a full table
    inputs: {keys: [4, 9], values: [1, 2], table_keys: [8, 9, 10], table_values: [5, 6, 7]}
    expect: {slots: [-1, 1], table_keys: [8, 9, 10], table_values: [5, 6, 7]}
  - name: keys that repeat, and may not all fit
    sizes: {n: [0, 70], capacity: [1, 23, 101]}
  - name: keys that differ only in their high words
    sizes: {n: 300, capacity: 211}
    inputs: {keys: "u64(randint(0, 150)) << 40", table_keys: 0xFFFFFFFFFFFFFFFF}
