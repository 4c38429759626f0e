library: attention
doc: |
  Attention with a running softmax: keys come a block at a time, and the score matrix is never stored.

  Each cube works for the head at CUBE_POS_Y of the batch at CUBE_POS_Z. A `sight` says which keys a query sees:
  `reach(query)` is how many keys matter up to that query, and `sees(query, key, L)` answers for L queries in a row.
  Fragments also need `seen_by_all(query)`, how many of the first keys every query from there on sees, and `block`.

  A hidden key has the weight 0, but 0 times an infinity or a NaN is NaN. So `Values` gives the products only the
  finite part of v, and a cube that meets anything else adds that at the end, for the queries that see it.
use: [tiles, matmul, reduce]

functions: |
  class Causal:
      """If `is_on`, the last query sees every key, and each one before it sees one fewer."""

      def __init__(self, is_on, queries, keys):
          lead = keys - queries if is_on else keys
          self.lead, self.keys = lead, keys

      def reach(self, query):
          return min(query + self.lead + 1, self.keys)

      def sees(self, query, key, L):
          return type(key)(lane_numbers(L)) + query >= (key - self.lead if key < self.keys else type(key).max)

      def seen_by_all(self, query):
          return max(self.reach(query), 0)

      def block(self, top, QUERIES, KEYS):
          return CausalBlock(self, top)

  class CausalBlock:
      """What the queries from `top` on see of a block of keys that the diagonal or the last key cuts."""

      def __init__(self, sight, top):
          self.sight, self.top, self.start = sight, top, as_index(0)

      def move_to(self, start):
          self.start = start

      def survey(self):
          return True, True

      def sees(self, row, column):
          return column < self.sight.reach(self.top + row) - self.start

  class Masked:
      """A query sees the keys at which its row of the mask is true."""

      def __init__(self, mask):
          self.mask = mask[CUBE_POS_Z]

      def reach(self, query):
          return self.mask.shape[1]

      def sees(self, query, key, L):
          seen = line(i32, L)(0)
          if key < self.mask.shape[1]:
              for lane in unroll(L):
                  seen[lane] = i32(self.mask[min(query + lane, len(self.mask) - 1), key])
          return seen != 0

      def seen_by_all(self, query):
          return as_index(0)

      def block(self, top, QUERIES, KEYS):
          return MaskBlock(self, top, QUERIES, KEYS)

      def bits(self, query, key):
          """For 16 keys in a row, the first in the lowest bit."""
          rows = Factor(Matrix(self.mask), 1, len(self.mask), self.mask.shape[1], u32)
          return sum(long_run(rows, min(query, len(self.mask) - 1), key, 16) << u32(lane_numbers(16)))

      def square(self, top, start, spare):
          """The bits of a unit's four queries and four keys in `attend_in_tiles`. The cube reads them along the rows."""
          row, word = UNIT_POS // 4, UNIT_POS % 4
          spare[word, (row // 4 + 2 * word) % 16][row % 4] = f32(self.bits(top + row, start + word * 16))
          sync_cube()
          word = UNIT_POS // 64
          return u32(spare[word, (UNIT_POS + 2 * word) % 16]) >> u32(UNIT_POS // 16 % 4 * 4)

  class MaskBlock:
      """The mask of the queries from `top` on and a block of keys, in shared memory, with 16 keys to a word."""

      def __init__(self, sight, top, QUERIES, KEYS):
          self.sight, self.top = sight, top
          self.words, self.votes = shared(u32, QUERIES, KEYS // 16), shared(u32, CUBE_DIM // 32)

      def move_to(self, start):
          """The cube must meet before this, and again before `survey` or `sees`."""
          QUERIES, ACROSS = self.words.shape
          shows, hides = False, False
          for at in range(UNIT_POS, QUERIES * ACROSS, CUBE_DIM):
              row, word = at // ACROSS, at % ACROSS
              bits = self.sight.bits(self.top + row, start + word * 16)
              self.words[row, word] = bits
              shows, hides = shows | (bits != 0), hides | (bits != 0xFFFF)
          vote = u32(plane_any(shows)) | u32(plane_any(hides)) << 1
          if UNIT_POS % 32 == 0:
              self.votes[UNIT_POS // 32] = vote

      def survey(self):
          """Whether the block shows any key to any query, and whether it hides any."""
          votes = u32(0)
          for plane in unroll(len(self.votes)):
              votes |= self.votes[plane]
          return votes & 1 != 0, votes & 2 != 0

      def sees(self, row, column):
          return self.words[row, column // 16] >> u32(column % 16) & 1 != 0

  class Head:
      """This cube's matrices. Neighbouring heads of `q` share a head of `k` and `v`.

      With a `length` there is no batch: k and v are caches, filled that far, and q and o are [queries, heads, width].
      The clamp changes nothing, but it is done once, where a bounds check would be repeated at each read.
      """

      def __init__(self, q, k, v, o, scale, sight, length=None):
          shared_head = clamp(CUBE_POS_Y // (q.shape[1] // k.shape[-3]), 0, k.shape[-3] - 1)
          if length is None:
              self.q, self.o = Matrix(q[CUBE_POS_Z, CUBE_POS_Y]), Matrix(o[CUBE_POS_Z, CUBE_POS_Y])
              self.k, self.v = Matrix(k[CUBE_POS_Z, shared_head]), Matrix(v[CUBE_POS_Z, shared_head])
              self.queries, self.keys, self.width = q.shape[2], k.shape[2], q.shape[3]
          else:
              self.q, self.o = Matrix(q[:, CUBE_POS_Y]), Matrix(o[:, CUBE_POS_Y])
              self.k, self.v = Matrix(k[shared_head]), Matrix(v[shared_head])
              self.queries, self.keys, self.width = len(q), length, q.shape[2]
          self.scale, self.sight = scale, sight

      def by_row(self, T=f32):
          """q, k and v, each indexed by token and then by column, with zeros beyond their edges."""
          q = Factor(self.q, 1, self.queries, self.width, T)
          return q, Factor(self.k, 1, self.keys, self.width, T), Factor(self.v, 1, self.keys, self.width, T)

      def scores(self, dots, query, key):
          """For a line of queries. Some drivers assume that floats are finite, so a hidden key does not get -inf."""
          return where(self.sight.sees(query, key, len(dots)), dots * self.scale, f32.min)

      def score(self, dot, query, key):
          return self.scores(line(f32, 1)(dot), query, key)[0]

      def sees(self, query, key):
          return self.sight.sees(query, key, 1)[0]

      def beyond_finite(self, query, column, L):
          """The sum of the infinities and NaNs that the query sees in L columns of v. No weight would change it."""
          total, values = line(f32, L)(0), self.by_row()[2]
          for key in range(self.sight.reach(query)):
              if self.sees(query, key):
                  run = values.run(key, column, L)
                  total += where(is_finite(run), 0, run)
          return total

      def put_beyond_finite(self, query, column, L, share):
          """Overwrites those of this unit's results that an infinity or a NaN in v decides."""
          if query < self.queries and column < self.width:
              beyond = self.beyond_finite(query, column, L)
              for lane in range(as_index(L)):
                  if column + lane < self.width and not is_finite(beyond)[lane]:
                      self.o.put(0, query, column + lane, beyond[lane] * share)

  def long_run(factor, row, column, L):
      """As `factor.run`, with no array at an edge: AMD's compiler would keep that in memory."""
      values = line(factor.T, L)(0)
      if factor.holds(row, column, L):
          values = factor.whole_run(row, column, L)
      elif row < factor.extent and column < factor.k:
          for lane in range(as_index(L - 1), unroll=True):
              if column < factor.k - lane:
                  values[lane] = factor.element(row, column + lane)
      return values

  def is_finite(values):
      return bitcast(line(u32, len(values)), values) & 0x7F800000 != 0x7F800000

  class Values:
      """Notes whether anything that passes through it is not finite, and puts 0 in its place."""

      def __init__(self):
          self.were_finite = True

      def finite(self, values):
          is_kept = is_finite(f32(values))
          self.were_finite &= all(is_kept)
          return type(values)(where(is_kept, f32(values), 0))

  def no_peak():
      """Where a running maximum starts: so far above a hidden key's score that its weight is 0."""
      return f32.min / 2

  def higher(a, b):
      """Cheaper than `max`. A NaN that it drops still reaches the result, through its own weight."""
      return where(a > b, a, b)

  def share_of(total):
      """A query that sees no key gets zeros."""
      return 1.0 / where(total == 0.0, 1.0, total)

  # For CPUs. Lanes run along the queries, so that the softmax never crosses lanes.

  def copy_rows(factor, first, count, rows, LANES):
      """With zeros beyond, so that tiles of six fit along both axes."""
      for row in range(min(count + 5, len(rows))):
          for column in range(0, min(factor.k, 256) + 5, LANES):
              store(rows[row], column, factor.run(first + row, column, LANES))

  def keep_finite(rows, count, width, LANES):
      """As `Values` does, but with one cheap pass in the usual case. Returns whether that was so."""
      total, values = line(f32, LANES)(0), Values()
      for row in range(count):
          part = line(f32, LANES)(0)
          for column in range(0, width, LANES):
              part += load(rows[row], column, LANES)
          total += part
      if not all(is_finite(total)):
          for row in range(count):
              for column in range(0, width, LANES):
                  store(rows[row], column, values.finite(load(rows[row], column, LANES)))
      return values.were_finite

  def products(rows, first, pairs, count, is_turned):
      """Six rows of `rows`, or six columns if it is turned, times `count` pairs of lines."""
      sums = array(type(pairs[0, 0]), 6, 2, fill=0)
      for p in range(count):
          low, high = pairs[p, 0], pairs[p, 1]
          for i in unroll(6):
              factor = rows[p, first + i] if is_turned else rows[first + i, p]
              sums[i, 0] += factor * low
              sums[i, 1] += factor * high
      return sums

  def attend_in_registers(head, LANES):
      """A cube of one unit finishes three strips, each two lines of queries. It takes 96 keys at a time."""
      Lanes, STRIP, width = line(f32, LANES), 2 * LANES, min(head.width, 256)
      top = CUBE_POS_X * (3 * STRIP)
      strips = min(ceil_div(head.queries - top, STRIP), 3)
      q, k, v = head.by_row()
      rows = array(f32, 96, 256 + 16)
      queries, weights, outputs = array(Lanes, 3, 256, 2), array(Lanes, 3, 96, 2), array(Lanes, 3, 256 + 5, 2)
      peaks, totals, fades = array(Lanes, 3, 2, fill=no_peak()), array(Lanes, 3, 2, fill=0), array(Lanes, 3, 2)

      for strip in range(strips):
          for half in range(as_index(2)):
              for column in range(width):
                  queries[strip, column, half] = q.gathered(top + strip * STRIP + half * LANES, column, LANES, False)
              for column in range(width + 5):
                  outputs[strip, column, half] = Lanes(0)

      reach, were_finite = head.sight.reach(top + strips * STRIP - 1), True
      for start in range(0, reach, 96):
          count = min(reach - start, 96)
          copy_rows(k, start, count, rows, LANES)
          for strip in range(strips):
              for key in range(0, count, 6):
                  dots = products(rows, key, queries[strip], width, False)
                  for i in unroll(6):
                      weights[strip, key + i, 0], weights[strip, key + i, 1] = dots[i, 0], dots[i, 1]
              for half in range(as_index(2)):
                  peak, total = peaks[strip, half], Lanes(0)
                  for key in range(count):
                      score = head.scores(weights[strip, key, half], top + strip * STRIP + half * LANES, start + key)
                      weights[strip, key, half], peak = score, higher(score, peak)
                  for key in range(count):
                      weights[strip, key, half] = exp(weights[strip, key, half] - peak)
                      total += weights[strip, key, half]
                  fades[strip, half] = exp(peaks[strip, half] - peak)
                  peaks[strip, half], totals[strip, half] = peak, totals[strip, half] * fades[strip, half] + total

          copy_rows(v, start, count, rows, LANES)
          were_finite &= keep_finite(rows, count, width, LANES)
          for strip in range(strips):
              for column in range(0, width, 6):
                  sums = products(rows, column, weights[strip], count, True)
                  for i in unroll(6):
                      pair = outputs[strip, column + i]
                      for half in unroll(2):
                          pair[half] = pair[half] * fades[strip, half] + sums[i, half]

      for query in range(min(head.queries - top, 3 * STRIP)):
          strip, half, lane = query // STRIP, query // LANES % 2, query % LANES
          share = share_of(totals[strip, half][lane])
          for column in range(width):
              head.o.put(0, top + query, column, outputs[strip, column, half][lane] * share)
          if not were_finite:
              for column in range(0, width, LANES):
                  head.put_beyond_finite(top + query, column, LANES, share)

  # For GPUs.

  def gather_parts(parts, own, combine=None):
      """Adds or combines a line over the 16 units with the same queries."""
      parts[UNIT_POS // 16, UNIT_POS % 16] = own
      sync_cube()
      combined = parts[0, UNIT_POS % 16]
      for part in range(1, 16):
          if combine is None:
              combined += parts[part, UNIT_POS % 16]
          else:
              combined = combine(combined, parts[part, UNIT_POS % 16])
      sync_cube()
      return combined

  def add_outer_products(sums, queries, others):
      for depth in range(16, unroll=2):
          x, y = queries[depth, UNIT_POS % 16], others[depth, UNIT_POS // 16]
          for i in range(4):
              sums[i] += y[i] * x

  def attend_in_tiles(head, CHUNKS, has_mask=False):
      """A cube of 256 units finishes 64 * CHUNKS columns for 64 queries.

      A unit has a line of four queries, with four of each 64 keys and four of each 64 columns. If its
      sight is a `Masked`, `has_mask` lets the cube read that together.
      """
      Four, spans = line(f32, 4), ceil_div(head.width, 64 * CHUNKS)
      top, leftmost = CUBE_POS_X // spans * 64, CUBE_POS_X % spans * (64 * CHUNKS)
      down, across = UNIT_POS % 16, UNIT_POS // 16
      q, k, _ = head.by_row()
      queries, keys = Stage(q, top, 64, 16, 1), Stage(k, 0, 64, 16, 1)
      values, weights = Stage(Factor(head.v, 0, head.width, head.keys, f32), 0, 64, 16, CHUNKS), shared(Four, 16, 16)
      outputs, peak, total = array(Four, CHUNKS, 4, fill=0), Four(no_peak()), Four(0)
      sieve = Values()

      reach = head.sight.reach(top + 63)
      for start in range(0, reach, 64):
          if has_mask:
              seen = head.sight.square(top, start, weights)

          # The scores of 64 keys: q @ k.T, 16 columns at a time.
          scores = array(Four, 4, fill=0)
          for column in range(0, head.width, 16):
              queries.fetch(column)
              keys.fetch(column, start)
              queries.deposit(0)
              keys.deposit(0)
              sync_cube()
              add_outer_products(scores, queries.tiles[0], keys.tiles[0])
              sync_cube()

          # The running softmax: what was summed under a lower peak fades.
          new_peak = peak
          for i in range(as_index(4)):
              if has_mask:
                  scores[i] = where(seen >> u32(i) & 1 != 0, scores[i] * head.scale, f32.min)
              else:
                  scores[i] = head.scores(scores[i], top + down * 4, start + across * 4 + i)
              new_peak = higher(scores[i], new_peak)
          new_peak = gather_parts(weights, new_peak, higher)
          fade = exp(peak - new_peak)
          peak, total = new_peak, total * fade
          for i in range(as_index(4)):
              scores[i] = exp(scores[i] - peak)
              total += scores[i]
              for chunk in unroll(CHUNKS):
                  outputs[chunk, i] *= fade

          # The weights times v, 16 keys at a time.
          for quarter in range(as_index(4), unroll=1):
              if across // 4 == quarter:
                  for i in range(as_index(4)):
                      weights[across % 4 * 4 + i, down] = scores[i]
              for chunk in unroll(CHUNKS):
                  values.fetch(start + quarter * 16, leftmost + chunk * 64)
                  values.carried = sieve.finite(values.carried)
                  values.deposit(chunk)
              sync_cube()
              for chunk in unroll(CHUNKS):
                  if chunk == 0 or leftmost + chunk * 64 < head.width:
                      add_outer_products(outputs[chunk], weights, values.tiles[chunk])
              sync_cube()

      # Each query's total is spread over 16 units.
      share = share_of(gather_parts(weights, total))
      # Count the units that met an infinity or a NaN in v: along one side of the cube, then along the other.
      in_column, alarms = gather_parts(weights, Four(f32(not sieve.were_finite))), 0.0
      if across == 0:
          weights[0, down] = in_column
      sync_cube()
      for other in range(16):
          alarms += weights[0, other][0]

      for chunk in unroll(CHUNKS):
          for i in range(as_index(4)):
              query, column = top + down * 4 + i, leftmost + chunk * 64 + across * 4
              row = Four(outputs[chunk, 0][i], outputs[chunk, 1][i], outputs[chunk, 2][i], outputs[chunk, 3][i])
              put_within(head.o, head.queries, head.width, query, column, row * share[i])
      if alarms > 0:
          # The products left out the infinities and NaNs of v.
          for column in range(leftmost + across * 4, leftmost + 64 * CHUNKS, 64):
              for i in range(as_index(4)):
                  head.put_beyond_finite(top + down * 4 + i, column, 4, share[i])

  # For few queries, as when a model writes one token at a time.

  def dots_together(head, query, start, LANES):
      """This unit's one among the query's products with 128 keys. Eight units read each key, so that reads coalesce."""
      q, k, _ = head.by_row()
      first, along = UNIT_POS // 8, UNIT_POS % 8
      own, parts = array(f32, 8, fill=0), shared(f32, 8, 128 + 4)
      for column in range(along * LANES, head.width, 8 * LANES):
          factors = q.run(query, column, LANES)
          for i in range(as_index(8)):
              own[i] += sum(factors * k.run(start + i * 16 + first, column, LANES))
      for i in range(as_index(8)):
          parts[along, i * 16 + first] = own[i]
      sync_cube()
      dot = 0.0
      for part in range(8):
          dot += parts[part, UNIT_POS]
      return dot

  class Row:
      """The output of one query, before its division. A cube's units share out each 128 keys, then the columns of v."""

      def __init__(self, head, query, LANES):
          self.head, self.query, self.LANES = head, query, LANES
          self.ACROSS = min(CUBE_DIM, 16)
          self.outputs = shared(line(f32, LANES), CUBE_DIM // self.ACROSS, 256 // LANES)
          self.lines = ceil_div(min(head.width, 256), LANES)

      def add_keys(self, begin, end):
          """Returns the peak of their scores, and the total of their weights."""
          head, query, LANES, outputs, lines = self.head, self.query, self.LANES, self.outputs, self.lines
          Lanes, ACROSS, PARTS = line(f32, LANES), self.ACROSS, len(outputs)
          part, first = UNIT_POS // ACROSS, UNIT_POS % ACROSS
          q, k, v = head.by_row()
          weights, peak, total = shared(f32, 128), f32(no_peak()), 0.0
          COPIES = 1 if CUBE_DIM == 128 else False  # with a unit for each key, unrolling only costs registers
          for j in range(first, lines, ACROSS):
              outputs[part, j] = Lanes(0)

          for start in range(begin, end, 128):
              count, new_peak = min(end - start, 128), peak
              if CUBE_DIM == 128:
                  dot = dots_together(head, query, start, LANES)
              for key in range(UNIT_POS, count, CUBE_DIM, unroll=COPIES):
                  if CUBE_DIM != 128:
                      dots = Lanes(0)
                      for j in range(lines):
                          dots += q.run(query, j * LANES, LANES) * k.run(start + key, j * LANES, LANES)
                      dot = sum(dots)
                  weights[key] = head.score(dot, query, start + key)
                  new_peak = higher(weights[key], new_peak)
              new_peak = cube_reduce(new_peak, higher)
              fade = exp(peak - new_peak)
              peak, total = new_peak, total * fade
              for key in range(UNIT_POS, count, CUBE_DIM, unroll=COPIES):
                  weights[key] = exp(weights[key] - peak)
              for key in range(UNIT_POS, count, CUBE_DIM, unroll=COPIES):
                  total += weights[key]
              sync_cube()
              for j in range(first, lines, ACROSS):
                  sums = Lanes(0)
                  for key in range(part, count, PARTS):
                      sums += weights[key] * v.run(start + key, j * LANES, LANES)
                  if not all(is_finite(sums)):  # a hidden key may be to blame
                      sums = Lanes(0)
                      for key in range(part, count, PARTS, unroll=1):
                          if head.sees(query, start + key):
                              sums += weights[key] * v.run(start + key, j * LANES, LANES)
                  outputs[part, j] = outputs[part, j] * fade + sums
              sync_cube()
          sync_cube()  # for a part with no keys
          return peak, cube_sum(total)

      def sums(self, j):
          sums = line(f32, self.LANES)(0)
          for part in range(len(self.outputs)):
              sums += self.outputs[part, j]
          return sums

  def put_sums(head, query, column, sums, share):
      if any(isnan(sums)):  # which an infinity gives too, once its weight has underflowed
          beyond = head.beyond_finite(query, column, len(sums))
          sums = where(isinf(beyond), beyond, sums)
      put_within(head.o, head.queries, min(head.width, 256), query, column, sums * share)

  def scores_of_four(head, factors, keys, LANES):
      """The products of a query, which `factors` holds in f32, with a tuple of keys."""
      k, width, ahead = head.k.tensor, min(head.width, 256), min(head.keys - 1, 32)
      whole, dots = width // LANES * LANES, array(line(f32, LANES), 4, fill=0)
      for column in range(0, whole, LANES):
          for i in unroll(4):
              prefetch(k[min(keys[i], head.keys - 1 - ahead) + ahead], column)
              prefetch(head.v.tensor[keys[i]], column)
              dots[i] += load(factors, column, LANES) * f32(load(k[keys[i]], column, LANES))
      sums = line(f32, 4)(sum(dots[0]), sum(dots[1]), sum(dots[2]), sum(dots[3]))
      for column in range(whole, width):
          sums += factors[column] * column_of_four(k, keys, column)
      return sums * head.scale

  def column_of_four(rows, keys, column):
      values = line(f32, 4)(0)
      for i in unroll(4):
          values[i] = f32(rows[keys[i], column])
      return values

  def add_four_values(head, outputs, keys, weights, LANES):
      v, width = head.v.tensor, min(head.width, 256)
      whole = width // LANES * LANES
      for column in range(0, whole, LANES):
          part = weights[0] * f32(load(v[keys[0]], column, LANES))
          for i in unroll(1, 4):
              part += weights[i] * f32(load(v[keys[i]], column, LANES))
          store(outputs, column, load(outputs, column, LANES) + part)
      for column in range(whole, width):
          outputs[column] += sum(weights * column_of_four(v, keys, column))

  def four_of(head, listed, first):
      keys = ()
      for i in unroll(4):
          keys = (*keys, clamp(listed[first + i], 0, head.keys - 1))
      return keys

  def attend_on_core(head, LANES):
      """A cube of one unit finishes one query. Of each 128 keys it lists those that the query sees, and reads no other."""
      query, width, Lanes = CUBE_POS_X, min(head.width, 256), line(f32, LANES)
      factors, outputs, sums = array(f32, 256), array(f32, 256), array(f32, 256)
      listed, weights = array(type(query), 128 + 16), array(f32, 128 + 16)
      for column in range(0, width, LANES):
          store(factors, column, head.by_row()[0].run(query, column, LANES))
          store(outputs, column, Lanes(0))

      reach, peak, total = head.sight.reach(query), f32(no_peak()), 0.0
      for start in range(0, reach, 128):
          count = as_index(0)
          for key in range(start, min(start + 128, reach)):
              listed[count] = key
              count += as_index(head.sees(query, key))
          if count == 0:
              continue
          # The last key fills up the last four, with a score that gives it no weight.
          for spare in range(count, count + 3):
              listed[spare] = listed[count - 1]
          for at in range(0, count, 4):
              store(weights, at, scores_of_four(head, factors, four_of(head, listed, at), LANES))
          store(weights, count, line(f32, 16)(f32.min))

          peaks, totals = Lanes(peak), Lanes(0)
          for at in range(0, count, LANES):
              peaks = higher(load(weights, at, LANES), peaks)
          new_peak = max(peaks)
          for at in range(0, count, LANES):
              run = exp(load(weights, at, LANES) - new_peak)
              store(weights, at, run)
              totals += run
          fade = exp(peak - new_peak)
          peak, total = new_peak, total * fade + sum(totals)

          for column in range(0, width, LANES):
              store(sums, column, Lanes(0))
          for at in range(0, count, 4):
              add_four_values(head, sums, four_of(head, listed, at), load(weights, at, 4), LANES)
          for column in range(0, width, LANES):
              store(outputs, column, load(outputs, column, LANES) * fade + load(sums, column, LANES))

      for column in range(0, width, LANES):
          put_sums(head, query, column, load(outputs, column, LANES), share_of(total))

  def attend_alone(head, LANES):
      """A cube finishes one query."""
      if CUBE_DIM == 1:
          attend_on_core(head, LANES)
      else:
          attend_together(head, LANES)

  def attend_together(head, LANES):
      row = Row(head, CUBE_POS_X, LANES)
      _, total = row.add_keys(as_index(0), head.sight.reach(CUBE_POS_X))
      share = share_of(total)
      for j in range(UNIT_POS, row.lines, CUBE_DIM):
          put_sums(head, CUBE_POS_X, j * LANES, row.sums(j), share)

  def attend_to_part(head, sums, norms):
      """A cube takes one query through its part of the keys. `norms` gets the part's peak and total."""
      parts = sums.shape[3]
      query, part = CUBE_POS_X // parts, CUBE_POS_X % parts
      length = ceil_div(ceil_div(head.keys, 128), parts) * 128
      row = Row(head, query, 4)
      peak, total = row.add_keys(part * length, min((part + 1) * length, head.sight.reach(query)))
      if UNIT_POS < 2:
          norms[CUBE_POS_Z, CUBE_POS_Y, query, part, UNIT_POS] = peak if UNIT_POS == 0 else total
      for j in range(UNIT_POS, row.lines, CUBE_DIM):
          store(sums[CUBE_POS_Z, CUBE_POS_Y, query, part], j * 4, row.sums(j))

  def merge_parts(head, all_sums, all_norms):
      """A cube finishes one query, from its parts. Each of those fades to the highest peak."""
      sums, norms = all_sums[CUBE_POS_Z, CUBE_POS_Y, CUBE_POS_X], all_norms[CUBE_POS_Z, CUBE_POS_Y, CUBE_POS_X]
      peak = f32(no_peak())
      for part in range(len(norms)):
          peak = higher(norms[part, 0], peak)
      for column in range(UNIT_POS * 2, head.width, CUBE_DIM * 2):
          merged, total = line(f32, 2)(0), 0.0
          for part in range(len(norms)):
              fade = exp(norms[part, 0] - peak)
              merged, total = merged + load(sums[part], column, 2) * fade, total + norms[part, 1] * fade
          put_sums(head, CUBE_POS_X, column, merged, share_of(total))
