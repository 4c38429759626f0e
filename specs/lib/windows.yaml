library: windows
doc: Windows that slide over padded images, for convolution and pooling.
use: [tiles]

functions: |
  class Windows:
      """Over x[image, channel, row, column]. Tap (r, s) of the window at (row, column) is `fill` in the padding."""

      def __init__(self, x, stride, padding, dilation, fill):
          self.x, self.fill = x, fill
          Index = type(CUBE_POS)
          self.stride, self.padding, self.dilation = Index(stride), Index(padding), Index(dilation)

      def source(self, position, tap):
          Index = type(CUBE_POS)
          return Index(position) * self.stride + Index(tap) * self.dilation - self.padding

      def tap(self, image, channel, row, column, r, s):
          i, j, value = self.source(row, r), self.source(column, s), f32(self.fill)
          if 0 <= i < self.x.shape[2] and 0 <= j < self.x.shape[3]:
              value = f32(self.x[image, channel, i, j])
          return value

      def taps(self, image, channel, row, column, r, s, L):
          """The same tap of L windows in a row."""
          if L == 1:
              return line(f32, 1)(self.tap(image, channel, row, column, r, s))
          height, width, values = self.x.shape[2], self.x.shape[3], line(f32, L)(self.fill)
          i, j = self.source(row, r), self.source(column, s)
          if 0 <= i < height:
              # A line may run over the row's ends, since those lanes are then replaced.
              row_start = ((image * self.x.shape[1] + channel) * height + i) * width
              assert 0 <= row_start <= self.x.size - width
              first = row_start + j
              if self.stride == 1 and 0 <= first <= self.x.size - L:
                  values = f32(load(self.x.flat, first, L))
              elif self.stride == 2 and 0 <= first <= self.x.size - 2 * L:
                  values = even_lanes(f32(load(self.x.flat, first, L)), f32(load(self.x.flat, first + L, L)))
              else:
                  lanes = array(f32, L)
                  for lane in range(type(column)(L)):
                      lanes[lane] = self.tap(image, channel, row, column + lane, r, s)
                  values = load(lanes, 0, L)
              if j < 0 or j + (L - 1) * self.stride >= width:
                  columns = j + type(j)(lane_numbers(L)) * self.stride
                  values = where((columns >= 0) & (columns < width), values, self.fill)
          return values

  class RowOfTaps:
      """One row of a window with no dilation, as aligned pairs of x, each from one of range(start, end, 2).

      Where windows lie two apart, single taps would use half of what a plane's read moves.
      """

      def __init__(self, windows, image, channel, row, column, r, count):
          x, i, j = windows.x, windows.source(row, r), windows.source(column, 0)
          self.x, self.fill, self.first, self.end = x.flat, windows.fill, type(j)(0), type(j)(0)
          if 0 <= i < x.shape[2]:
              row_start = ((image * x.shape[1] + channel) * x.shape[2] + i) * x.shape[3]
              assert 0 <= row_start <= x.size - x.shape[3] and j < x.shape[3]
              self.first, self.end = row_start + max(j, 0), row_start + min(j + type(j)(count), x.shape[3])
          self.start = self.first // 2 * 2

      def pair(self, at):
          """What is no tap of this row is `fill`."""
          both = f32(load(self.x, at, 2)) if at + 1 < len(self.x) else line(f32, 2)(f32(self.x[at]))
          return line(f32, 2)(both[0] if at >= self.first else self.fill, both[1] if at + 1 < self.end else self.fill)

  def even_lanes(low, high):
      L, even = len(low), low
      for lane in unroll(L // 2):
          even[lane], even[L // 2 + lane] = low[2 * lane], high[2 * lane]
      return even

  def store_within(row, column, values):
      """Stores as much of a line as fits the row."""
      T = type(row[0])
      if column <= len(row) - len(values):
          store(row, column, T(values))
      else:
          for lane in range(len(row) - column):
              row[column + lane] = T(values[lane])

  def fill_by_lines(y, finish, L):
      """A cube of one unit sets a plane of `y` to finish(image, channel, row, column, L), a line at a time."""
      for row in range(y.shape[2]):
          for column in range(0, y.shape[3], L):
              store_within(y[CUBE_POS_Y, CUBE_POS_X, row], column, finish(CUBE_POS_Y, CUBE_POS_X, row, column, L))

  def own_pixel(y):
      """The image, channel, row and column of element ABSOLUTE_POS."""
      line_of_pixels, column = ABSOLUTE_POS // y.shape[3], ABSOLUTE_POS % y.shape[3]
      plane, row = line_of_pixels // y.shape[2], line_of_pixels % y.shape[2]
      return plane // y.shape[1], plane % y.shape[1], row, column

  def fill_by_elements(y, finish):
      """The same with a unit for each element of `y`."""
      if ABSOLUTE_POS < y.size:
          image, channel, row, column = own_pixel(y)
          value = finish(image, channel, row, column, 1)[0]
          y.flat[ABSOLUTE_POS] = type(y.flat[0])(value)
