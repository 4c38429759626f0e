library: hashing
doc: |
  Tables of 64-bit keys, with open addressing. A key lies in its home slot or after it, going round from the last slot
  to the first, with no empty slot between. No key is ever taken out.

functions: |
  EMPTY = u64.max

  def home_of(key, capacity):
      """The top half of SplitMix64's mixture, scaled to the capacity, which need not be a power of two."""
      mixed = (key ^ key >> 30) * 0xBF58476D1CE4E5B9
      mixed = (mixed ^ mixed >> 27) * 0x94D049BB133111EB
      return type(capacity)((mixed >> 32) * u64(capacity) >> 32)

  def _after(slot, capacity):
      return slot + 1 if slot < capacity - 1 else 0

  def find(table, key):
      """The key's slot, or -1."""
      slot = home_of(key, len(table))
      for probe in range(len(table)):
          held = table[slot]
          if held == EMPTY:
              break
          if held == key:
              return slot
          slot = _after(slot, len(table))
      return -1

  def insert(table, key):
      """The key's slot, or -1, and whether this unit put it there. Others may insert meanwhile, by 64-bit atomics."""
      slot = home_of(key, len(table))
      for probe in range(len(table) if key != EMPTY else 0):
          held = atomic_load(table[slot])  # far cheaper than a failed exchange
          if held == EMPTY:
              held = atomic_cas(table[slot], EMPTY, key)
          if held == EMPTY or held == key:
              return slot, held == EMPTY
          slot = _after(slot, len(table))
      return -1, False

  def claim(table, claims, keys, i):
      """As `insert` for keys[i], by 32-bit atomics, but it only claims the slot. A later launch must write the key.

      `claims` has a zero for each slot at first. A claim names a key by its position, so others can compare with it
      at once, and need not wait for it to be written.
      """
      key = keys[i]
      slot = home_of(key, len(table))
      for probe in range(len(table) if key != EMPTY else 0):
          held = table[slot]
          if held == EMPTY:
              rival = atomic_cas(claims[slot], 0, i + 1)
              if rival == 0:
                  return slot, True
              held = keys[rival - 1]
          if held == key:
              return slot, False
          slot = _after(slot, len(table))
      return -1, False

  def prefetch_home(keys, i, *columns):
      """A core waits for one cache miss at a time, unless it asks early for the slots of a later key."""
      if i < len(keys):
          for column in unroll(len(columns)):
              prefetch(columns[column], home_of(keys[i], len(columns[column])))
