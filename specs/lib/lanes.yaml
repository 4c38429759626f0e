library: lanes
doc: Lines whose elements do not lie side by side. Each `tensor` has one axis.
use: [tiles]

functions: |
  _AHEAD = 640  # elements

  def positions_from(first, L):
      positions = line(type(first), L)(0)
      for lane in unroll(L):
          positions[lane] = lane
      return first + positions

  def gather(tensor, offsets):
      values = line(type(tensor[0]), len(offsets))(tensor[offsets[0]])
      for lane in unroll(1, len(offsets)):
          values[lane] = tensor[offsets[lane]]
      return values

  def is_on_axis(index, extent):
      """A negative index counts from the end."""
      return (where(index < 0, ~index, index) if type(index).is_signed else index) < extent

  def position_along(index, extent, is_valid):
      """A negative index counts from the end, and one that is not valid becomes 0."""
      if type(index).min < 0:
          index = index + where(index < 0, extent, 0)
      return where(is_valid, index, 0)

  def report_unless(holds, error_word, code):
      """Leaves the code in a tensor of one u32, unless the condition holds."""
      if not holds:
          atomic_store(error_word[0], code)

  def _fetch_ahead(tensor, at):
      prefetch(tensor, min(at, len(tensor) - 1 - _AHEAD) + _AHEAD)

  def _sixteen(source, first, step):
      """At once, since a CPU is slow to set the lanes of a wide line one by one."""
      lower = _four(source, first, step), _four(source, first + 4 * step, step)
      upper = _four(source, first + 8 * step, step), _four(source, first + 12 * step, step)
      return line(type(source[first]), 16)(*lower[0], *lower[1], *upper[0], *upper[1])

  def _four(source, first, step):
      return source[first], source[first + step], source[first + 2 * step], source[first + 3 * step]

  def load_every(tensor, first, stride, L):
      if L == 16:
          if 1 < stride <= 4:
              for part in range(stride):
                  _fetch_ahead(tensor, first + part * L)
          return _sixteen(tensor, first, stride)
      values = line(type(tensor[0]), L)(tensor[first])
      for lane in unroll(1, L):
          values[lane] = tensor[first + lane * stride]
      return values

  def load_fastest(tensor, first, stride, L):
      """For a stride that is often 1, or 0 for a broadcast."""
      if stride == 0:
          return line(type(tensor[0]), L)(tensor[first])
      if stride == -1:
          return load_backwards(tensor, first, L)
      return load(tensor, first, L) if stride == 1 else load_every(tensor, first, stride, L)

  def load_backwards(tensor, first, L):
      """The elements at `first`, `first - 1` and so on."""
      forwards = load(tensor, first - (L - 1), L)
      if L == 16:
          prefetch(tensor, max(first - _AHEAD, 0))
          return _sixteen(forwards, 15, -1)
      values = forwards
      for lane in unroll(L):
          values[lane] = forwards[L - 1 - lane]
      return values

  def store_every(tensor, first, stride, values):
      for lane in unroll(len(values)):
          tensor[first + lane * stride] = values[lane]

  # A span that is not a whole number of lines is still taken in lines: the first and the last are held back within it,
  # and overlap their neighbours. `shift` is where a line would have started, less where it does.

  def without_overlap(values, shift, identity):
      """For a last line, whose first lanes have been counted already."""
      return values if shift == 0 else where(lane_numbers(len(values)) < i32(shift), identity, values)

  def in_one_lane(value, identities):
      values = identities
      values[0] = value
      return values

  def store_line(tensor, first, values, shift, streams):
      """What has gone past the caches is slow to write again, so there a line keeps off its neighbours' lanes."""
      if shift == 0 or not streams:
          store(tensor, first, values, stream=streams)
      else:
          lanes = array(type(values).element, len(values))
          store(lanes, 0, values)
          for lane in range(type(shift)(len(values))):
              if 0 <= lane - shift < len(values):
                  tensor[first + lane] = lanes[lane]

  def steps_keeping_sign(margin, slope, most):
      """For how many of t = 0, 1, ..., up to `most` of them, `margin + slope * t >= 0` is as it is for 0."""
      distance, approach = (margin, -slope) if margin >= 0 else (-1 - margin, slope)
      return min(distance // approach, most - 1) + 1 if approach > 0 else most

  def whole_power(base, exponent):
      """For integers. Either may be a line, and the result then is. A fraction is rounded towards zero."""
      result, square = (base ^ base) + (exponent ^ exponent) + 1, base + (exponent ^ exponent)
      if type(base).min < 0:
          square = where((exponent < 0) & ((base > 1) | (base < -1)), 0, square)
          exponent = where(exponent < 0, 2 - (exponent & 1), exponent)
      for bit in range(type(base).bits):
          result *= where((exponent >> bit) & 1 != 0, square, 1)
          square *= where(exponent >> bit > 1, square, 1)
      return result

  def turn_into(tensor, first, pitch, target, rows, columns, BY_LINES):
      """Transposes rows of a tensor, which start at `first` and lie `pitch` apart, into an array."""
      whole_rows = rows - rows % 4 if BY_LINES and columns >= 4 else 0
      if BY_LINES:
          for i in range(0, whole_rows, 4):
              for slot in range(0, columns, 4):
                  j = min(slot, columns - 4)
                  at = first + i * pitch + j
                  # The rows are too short for the processor to foresee. Each step asks for one of the next four.
                  prefetch(tensor, first + min(i + 4 + slot // 4 % 4, rows - 1) * pitch + j)
                  a, b = load(tensor, at, 4), load(tensor, at + pitch, 4)
                  turned = transposed(a, b, load(tensor, at + 2 * pitch, 4), load(tensor, at + 3 * pitch, 4))
                  for k in unroll(4):
                      store(target[j + k], i, turned[k])
      for i in range(whole_rows, rows):
          for j in range(columns):
              target[j, i] = tensor[first + i * pitch + j]

  def turn_over(source, target, rows, columns, BY_LINES):
      """Transposes the first rows and columns of one array into another."""
      whole_rows = 0
      if BY_LINES:
          whole_rows = rows // 4 * 4 if columns % 4 == 0 else 0
          for j in range(0, columns, 4):
              for i in range(0, whole_rows, 4):
                  a, b = load(source[i], j, 4), load(source[i + 1], j, 4)
                  turned = transposed(a, b, load(source[i + 2], j, 4), load(source[i + 3], j, 4))
                  for k in unroll(4):
                      store(target[j + k], i, turned[k])
      for i in range(whole_rows, rows):
          for j in range(columns):
              target[j, i] = source[i, j]
