library: sort
doc: |
  Stable sorts of rows of n keys, which lie one after another in a tensor with one axis. The order is NumPy's: NaNs come
  last, and zeros of either sign are equal. Each key keeps its bits.

  A value moves with each key. If `values` is None, a key's value is its position in its row. If `sorted_values` is None,
  there are none. A sort that takes one launch can also do without `sorted_keys`.
use: [reduce]

functions: |
  DIGITS = 256  # a pass sorts by one byte

  def order_type(Key):
      assert Key.bits in (32, 64), "a key must have 32 or 64 bits"
      return u32 if Key.bits == 32 else u64

  def ordered(key):
      """An unsigned number in the same order. Low bits that are zero stay so, which spares passes."""
      Key = type(key)
      Order = order_type(Key)
      bits, middle = bitcast(Order, key), Order(1 << Key.bits - 1)
      if Key.is_float:
          size, infinity = bits & ~middle, Order((1 << Key.exponent) - 1 << Key.mantissa)
          not_a_number = middle + infinity + (1 << Key.mantissa - 1)
          return where(size > infinity, not_a_number, where(bits < middle, middle + size, middle - size))
      return bits ^ middle if Key.is_signed else bits

  def _part(items, first, count):
      return None if items is None else items[first:][:count]

  class Pairs:
      """Keys and their values. If there are no `values`, each is its index plus `start`."""

      def __init__(self, keys, values, start=0):
          self.keys, self.values, self.start = keys, values, start

      def part(self, first, count, start=0):
          return Pairs(_part(self.keys, first, count), _part(self.values, first, count), start)

      def value(self, i, Value):
          return Value(self.start + i) if self.values is None else self.values[i]

      def put(self, at, source, i):
          if self.keys is not None:
              self.keys[at] = source.keys[i]
          if self.values is not None:
              self.values[at] = source.value(i, type(self.values))

  # Short rows

  def sort_by_counting(keys, values, sorted_keys, sorted_values, n, most):
      """A core takes some rows of up to `most` keys. A key's place is the count of those that come before it."""
      Order = order_type(type(keys))
      lanes = 512 // Order.bits
      orders, places = array(Order, most + lanes, fill=0), array(Order, most + lanes)
      rows = len(keys) // n
      each = ceil_div(rows, CUBE_COUNT)
      for row in range(CUBE_POS * each, min(CUBE_POS * each + each, rows)):
          source, target = Pairs(keys, values).part(row * n, n), Pairs(sorted_keys, sorted_values).part(row * n, n)
          for i in range(n):
              orders[i] = ordered(source.keys[i])
          for first in range(0, n, lanes):
              store(places, first, _counts_before(orders, first, n, lanes))
          for i in range(n):
              target.put(type(n)(places[i]), source, i)

  def _counts_before(orders, first, n, lanes):
      Orders = line(type(orders), lanes)
      own, counts, lane_numbers = load(orders, first, lanes), Orders(0), Orders(0)
      for lane in unroll(lanes):
          lane_numbers[lane] = lane
      for j in range(first):
          counts += Orders(orders[j] <= own)
      for j in range(first, min(first + lanes, n)):
          counts += Orders(where(Orders.element(j - first) < lane_numbers, orders[j] <= own, orders[j] < own))
      for j in range(first + lanes, n):
          counts += Orders(orders[j] < own)
      return counts

  def sort_by_merging(keys, values, sorted_keys, sorted_values, n, each):
      """A cube takes as many whole rows as fit `each` keys a unit, and merges ever longer runs in shared memory.

      A key's place in two merged runs is its place in its own, plus what a binary search finds before it in the other.
      """
      Order, length = order_type(type(keys)), i32(n)
      orders = shared(Order, CUBE_DIM * each)
      held = CUBE_DIM * each // n * n
      source = Pairs(keys, values).part(CUBE_POS * held, held)
      target = Pairs(sorted_keys, sorted_values).part(CUBE_POS * held, held)
      count = i32(len(source.keys))

      # A unit keeps its keys, and follows their places in their rows.
      own, row_starts, places = array(Order, each, fill=0), array(i32, each), array(i32, each)
      for step in unroll(each):
          at = step * CUBE_DIM + i32(UNIT_POS)
          row_starts[step], places[step] = at - at % length, at % length
          if at < count:
              own[step] = ordered(source.keys[at])
      for level in range(32 - clz(length - 1)):
          for step in unroll(each):
              if row_starts[step] < count:
                  orders[row_starts[step] + places[step]] = own[step]
          sync_cube()
          for step in unroll(each):
              if row_starts[step] < count:
                  places[step] = _merged_place(orders[row_starts[step]:][:length], own[step], places[step], 1 << level)
          sync_cube()

      # Each key and value goes to its place in shared memory, so that the tensors are read and written in order.
      carried = None if sorted_values is None else shared(type(sorted_values), CUBE_DIM * each)
      for step in unroll(each):
          at, place = step * CUBE_DIM + i32(UNIT_POS), row_starts[step] + places[step]
          if at < count:
              orders[place] = bitcast(Order, source.keys[at])
              if carried is not None:
                  carried[place] = Pairs(source.keys, source.values, -row_starts[step]).value(at, type(carried))
      sync_cube()
      for at in range(UNIT_POS, len(source.keys), CUBE_DIM):
          if sorted_keys is not None:
              target.keys[at] = bitcast(type(keys), orders[at])
          if carried is not None:
              target.values[at] = carried[at]

  def _merged_place(row, order, place, run):
      """Of equal keys, those of the earlier run come first."""
      other, is_later = (place ^ run) & -run, place & run != 0
      before, stride = 0, run
      while stride > 0:
          probe = other + before + stride - 1
          if before < run and probe < i32(len(row)):
              found = row[probe]
              before += where(where(is_later, found <= order, found < order), stride, 0)
          stride //= 2
      return (place & ~run) + before

  # Digits

  class Bounds:
      """The least and the greatest of some ordered keys, and each bit that is set in any."""

      def __init__(self, Order):
          self.least, self.most, self.bits = Order(Order.max), Order(0), Order(0)

      def add(self, least, most, bits):
          self.least, self.most, self.bits = min(self.least, least), max(self.most, most), self.bits | bits

      def add_key(self, key):
          order = ordered(key)
          self.add(order, order, order)

      def join_units(self):
          self.least, self.most, self.bits = cube_min(self.least), cube_max(self.most), cube_reduce(self.bits, bit_or)

      def low_zeros(self):
          return i32(ctz(self.bits)) % type(self.bits).bits

      def passes(self):
          """Only the bits that tell a key from the least need sorting. There is always one pass, which moves the keys."""
          spread = self.most - self.least >> self.low_zeros()
          return max(ceil_div(type(spread).bits - i32(clz(spread)), 8), 1)

  class Digit:
      def __init__(self, least, shift):
          self.least, self.shift = least, shift

      def __call__(self, key):
          return i32(ordered(key) - self.least >> self.shift & DIGITS - 1)

  # A core

  def _count_by_core(keys, digit, counts):
      for value in range(DIGITS):
          counts[value] = 0
      for i in range(len(keys)):
          counts[digit(keys[i])] += 1

  def _to_places(counts):
      place = 0
      for value in range(DIGITS):
          counts[value], place = place, place + counts[value]

  def _move_by_core(source, target, digit, places):
      for i in range(len(source.keys)):
          value = digit(source.keys[i])
          place = places[value]
          target.put(place, source, i)
          places[value] = place + 1

  def sort_rows_by_core(keys, values, sorted_keys, sorted_values, spare_keys, spare_values, n):
      """A core takes some rows. Each spare tensor has two rows for each cube, which stay in its cache."""
      rows, spare, places = len(keys) // n, Pairs(spare_keys, spare_values), array(i32, DIGITS)
      each = ceil_div(rows, CUBE_COUNT)
      for row in range(CUBE_POS * each, min(CUBE_POS * each + each, rows)):
          source, first = Pairs(keys, values).part(row * n, n), spare.part(2 * CUBE_POS * n, n)
          bounds = Bounds(order_type(type(keys)))
          for i in range(n):
              bounds.add_key(source.keys[i])
              first.put(i, source, i)
          passes = bounds.passes()
          for done in range(passes):
              digit, side = Digit(bounds.least, bounds.low_zeros() + 8 * done), type(n)(done % 2)
              current = spare.part((2 * CUBE_POS + side) * n, n)
              _count_by_core(current.keys, digit, places)
              _to_places(places)
              _move_by_core(current, spare.part((2 * CUBE_POS + 1 - side) * n, n), digit, places)
          last = spare.part((2 * CUBE_POS + type(n)(passes % 2)) * n, n)
          target = Pairs(sorted_keys, sorted_values).part(row * n, n)
          for i in range(n):
              target.put(i, last, i)

  # Long rows, which are cut into parts
  #
  # `survey` and `plan_passes` find which digits matter. Then there is a trip for each byte of a key, with a grid of parts
  # by rows. One launch counts the digits of each part, and another moves its keys from the sorted tensors to the spare
  # ones, which are then swapped. The trips that are not needed come first, and the first that is reads the inputs.

  def _to_words(words, order):
      for word in unroll(type(order).bits // 32):
          words[word] = i32(order >> 32 * word)

  def _from_words(words, Order):
      return u32(words[0]) if Order == u32 else u64(u32(words[1])) << 32 | u64(u32(words[0]))

  def survey(keys, found):
      """`found` is i32[3, 2, cubes]."""
      bounds, span = Bounds(order_type(type(keys))), ceil_div(ceil_div(len(keys), CUBE_DIM), CUBE_COUNT) * CUBE_DIM
      part = keys[CUBE_POS * span:][:span]
      for i in range(UNIT_POS, len(part), CUBE_DIM):
          bounds.add_key(part[i])
      bounds.join_units()
      if UNIT_POS == 0:
          for field in unroll(3):
              _to_words(found[field, :, CUBE_POS], (bounds.least, bounds.most, bounds.bits)[field])

  def plan_passes(keys, found, plan):
      """`plan` is i32[4]."""
      Order = order_type(type(keys))
      bounds = Bounds(Order)
      for i in range(UNIT_POS, found.shape[2], CUBE_DIM):
          least, most = _from_words(found[0, :, i], Order), _from_words(found[1, :, i], Order)
          bounds.add(least, most, _from_words(found[2, :, i], Order))
      bounds.join_units()
      if UNIT_POS == 0:
          plan[0], plan[1] = Order.bits // 8 - bounds.passes(), bounds.low_zeros()
          _to_words(plan[2:], bounds.least)

  class Pass:
      """What one cube does in one trip. Its part is a whole number of tiles."""

      def __init__(self, plan, trip, Key, n, tile):
          idle_trips, low_zeros, least = plan[0], plan[1], _from_words(plan[2:], order_type(Key))
          done = i32(trip) - idle_trips
          self.is_idle, self.is_first = done < 0, done == 0
          self.digit = Digit(least, low_zeros + 8 * done)
          self.n, self.row, self.part = n, CUBE_POS_Y, CUBE_POS_X
          span = ceil_div(ceil_div(n, tile), CUBE_COUNT_X) * tile
          self.start = min(self.part * span, n)
          self.count = min(span, n - self.start)

      def own(self, keys, values=None):
          return Pairs(keys, values).part(self.row * self.n + self.start, self.count, self.start)

      def whole_row(self, keys, values):
          return Pairs(keys, values).part(self.row * self.n, self.n)

  def count_by_core(keys, sorted_keys, counts, plan, trip, n):
      """`counts` is i32[rows, parts, 256]."""
      work = Pass(plan, trip, type(keys), n, 1)
      if work.is_first:
          _count_by_core(work.own(keys).keys, work.digit, counts[work.row, work.part])
      elif not work.is_idle:
          _count_by_core(work.own(sorted_keys).keys, work.digit, counts[work.row, work.part])

  def move_by_core(keys, values, sorted_keys, sorted_values, spare_keys, spare_values, counts, plan, trip, n):
      work = Pass(plan, trip, type(keys), n, 1)
      if work.is_idle:
          return
      places, earlier = array(i32, DIGITS, fill=0), array(i32, DIGITS, fill=0)
      for part in range(CUBE_COUNT_X):
          if part == work.part:
              _add_to(earlier, places)
          _add_to(places, counts[work.row, part])
      _to_places(places)
      _add_to(places, earlier)
      outbox = Outbox(work.whole_row(spare_keys, spare_values), places)
      if work.is_first:
          outbox.send(work.own(keys, values), work.digit)
      else:
          outbox.send(work.own(sorted_keys, sorted_values), work.digit)
      outbox.finish()

  def _add_to(sums, terms):
      for first in range(0, DIGITS, 16):
          store(sums, first, load(sums, first, 16) + load(terms, first, 16))

  BATCH = 16

  class Outbox:
      """Gathers each digit's keys, and writes them a batch at a time.

      Written singly, they would evict each other from the cache, above all where the digits are equally common.
      """

      def __init__(self, target, places):
          self.target, self.places, self.starts = target, places, array(i32, DIGITS, fill=0)
          _add_to(self.starts, places)
          held_keys = array(type(target.keys), DIGITS * BATCH)
          held_values = None if target.values is None else array(type(target.values), DIGITS * BATCH)
          self.held = Pairs(held_keys, held_values)

      def send(self, source, digit):
          for i in range(len(source.keys)):
              value = digit(source.keys[i])
              place = self.places[value]
              self.held.put(value * BATCH + (place & BATCH - 1), source, i)
              self.places[value] = place + 1
              if place & BATCH - 1 == BATCH - 1:
                  self.write_batch(value, place - (BATCH - 1))

      def write_batch(self, value, first):
          if first < self.starts[value]:
              self.write_some(value, self.starts[value], first + BATCH)
              return
          _write_line(self.target.keys, first, load(self.held.keys, value * BATCH, BATCH))
          if self.held.values is not None:
              _write_line(self.target.values, first, load(self.held.values, value * BATCH, BATCH))

      def write_some(self, value, first, end):
          for place in range(first, end):
              self.target.put(place, self.held, value * BATCH + (place & BATCH - 1))

      def finish(self):
          for value in range(DIGITS):
              self.write_some(value, max(self.starts[value], self.places[value] & -BATCH), self.places[value])

  def _write_line(target, first, items):
      """No core follows 512 streams by itself, so this one's next line is asked for."""
      store(target, first, items)
      prefetch(target, min(first + 2 * BATCH, i32(len(target))) - 1)

  # A cube has a unit for each digit. Its units form teams, each of which ranks its own stretch of a tile.
  TEAM = 32
  EACH = 8  # keys of a tile, for each unit
  TEAMS = DIGITS // TEAM
  TILE = DIGITS * EACH
  GROUP = 32  # parts

  class Tally:
      """One row's counts of each digit: in each part, and then for each trip in each group of parts, from zero.

      With the groups' sums at hand, a cube finds where its keys go in a few reads, and no launch has to scan the counts.
      """

      def __init__(self, counts, work, trip):
          groups = ceil_div(CUBE_COUNT_X, GROUP)
          self.part, own = work.part, counts[work.row, :, UNIT_POS]
          self.of_parts, self.of_groups = own[:CUBE_COUNT_X], own[CUBE_COUNT_X + trip * groups:][:groups]

      def record(self, count):
          self.of_parts[self.part] = count
          atomic_add(self.of_groups[self.part // GROUP], count)

      def first_place(self):
          """Of the keys in the cube's part that have this unit's digit."""
          total, earlier = 0, 0
          for group in range(len(self.of_groups)):
              total += self.of_groups[group]
              earlier += self.of_groups[group] if group < self.part // GROUP else 0
          for part in range(self.part - self.part % GROUP, self.part):
              earlier += self.of_parts[part]
          return cube_exclusive_sum(total) + earlier

  def count_by_cube(keys, sorted_keys, counts, plan, trip, n):
      """`counts` is i32[rows, parts + trips * ceil_div(parts, 32), 256], and zeroed."""
      assert CUBE_DIM == DIGITS
      work, seen = Pass(plan, trip, type(keys), n, TILE), shared(i32, DIGITS)
      if work.is_idle:
          return
      seen[UNIT_POS] = 0
      sync_cube()
      for i in range(UNIT_POS, work.count, CUBE_DIM, unroll=4):
          key = work.own(keys).keys[i] if work.is_first else work.own(sorted_keys).keys[i]
          atomic_add(seen[work.digit(key)], 1)
      sync_cube()
      Tally(counts, work, trip).record(seen[UNIT_POS])

  def move_by_cube(keys, values, sorted_keys, sorted_values, spare_keys, spare_values, counts, plan, trip, n):
      """Each tile is put in order in shared memory, so that neighbouring units write neighbouring keys of one digit."""
      assert CUBE_DIM == DIGITS
      Key, work = type(keys), Pass(plan, trip, type(keys), n, TILE)
      if work.is_idle:
          return
      given, so_far = work.own(keys, values), work.own(sorted_keys, sorted_values)
      target = work.whole_row(spare_keys, spare_values)
      words, offsets = shared(u32, TILE), shared(i32, DIGITS)
      next_place = Tally(counts, work, trip).first_place()
      for first in range(0, work.count, TILE):
          own = first + UNIT_POS // TEAM * TEAM * EACH + UNIT_POS % TEAM
          tile, digits = array(Key, EACH, fill=0), array(i32, EACH)
          for step in unroll(EACH):
              i = own + step * TEAM
              if i < work.count:
                  tile[step] = given.keys[i] if work.is_first else so_far.keys[i]
          # What lies past the end has the last digit, and so stays last.
          for step in unroll(EACH):
              digits[step] = work.digit(tile[step]) if own + step * TEAM < work.count else DIGITS - 1
          ranks, start, count = _rank_tile(digits, rows_of(words, DIGITS))
          offsets[UNIT_POS] = next_place - start
          next_place += count

          _exchange(tile, ranks, words)
          places = array(i32, EACH, fill=-1)
          for step in unroll(EACH):
              rank = step * CUBE_DIM + i32(UNIT_POS)
              if type(n)(rank) < work.count - first:
                  places[step] = offsets[work.digit(tile[step])] + rank
                  target.keys[places[step]] = tile[step]

          if sorted_values is not None:
              Value = type(sorted_values)
              carried = array(Value, EACH, fill=0)
              for step in unroll(EACH):
                  i = own + step * TEAM
                  if i < work.count:
                      carried[step] = given.value(i, Value) if work.is_first else so_far.values[i]
              _exchange(carried, ranks, words)
              for step in unroll(EACH):
                  if places[step] >= 0:
                      target.values[places[step]] = carried[step]
          sync_cube()

  def _rank_tile(digits, counters):
      """The places of this unit's keys in the sorted tile; and where its own digit starts there, and how many have it."""
      ranks, own = array(i32, EACH), counters[UNIT_POS // TEAM]
      for team in unroll(TEAMS):
          counters[team, UNIT_POS] = 0
      sync_cube()
      for step in range(EACH):
          peers = _peers(digits[step])
          earlier, seen = popcount(peers & (u32(1) << UNIT_POS % TEAM) - 1), own[digits[step]]
          ranks[step] = i32(seen + earlier)
          _sync_team()
          if earlier == 0:
              own[digits[step]] = seen + popcount(peers)
          _sync_team()
      if supports("wide_planes"):
          sync_cube()

      count = u32(0)
      for team in unroll(TEAMS):
          count += counters[team, UNIT_POS]
      start = place = cube_exclusive_sum(count)
      for team in unroll(TEAMS):
          counters[team, UNIT_POS], place = place, place + counters[team, UNIT_POS]
      sync_cube()
      for step in unroll(EACH):
          ranks[step] += i32(own[digits[step]])
      return ranks, i32(start), i32(count)

  def _sync_team():
      if supports("wide_planes"):
          sync_plane()
      else:
          sync_cube()

  def _peers(digit):
      """A bit for each unit of the team that has the same digit. A `_sync_team()` must come between two calls."""
      if supports("wide_planes"):
          peers = u32.max
          for bit in unroll(8):
              is_set = digit >> bit & 1 != 0
              ballot = plane_ballot(is_set)
              low, high = ballot.xy if UNIT_POS_PLANE < 2 * TEAM else ballot.zw
              votes = low if UNIT_POS_PLANE % (2 * TEAM) < TEAM else high
              peers &= votes if is_set else ~votes
          return peers
      # A mask for each value of each half of a digit takes an eighth of the memory that one for each digit would.
      masks = shared(u32, TEAMS, 2, 16)
      masks.flat[UNIT_POS] = 0
      sync_cube()
      team, bit = masks[UNIT_POS // TEAM], u32(1) << UNIT_POS % TEAM
      atomic_or(team[0, digit & 15], bit)
      atomic_or(team[1, digit >> 4], bit)
      sync_cube()
      return team[0, digit & 15] & team[1, digit >> 4]

  def _exchange(items, ranks, words):
      """Each item goes to its rank in the tile, which the units then take in turn. 64 bits go a word at a time."""
      Item = type(items)
      Bits = order_type(Item)
      moved = array(Bits, EACH, fill=0)
      for word in unroll(Item.bits // 32):
          sync_cube()
          for step in unroll(EACH):
              words[ranks[step]] = u32(bitcast(Bits, items[step]) >> 32 * word)
          sync_cube()
          for step in unroll(EACH):
              moved[step] |= Bits(words[step * CUBE_DIM + UNIT_POS]) << 32 * word
      for step in unroll(EACH):
          items[step] = bitcast(Item, moved[step])
