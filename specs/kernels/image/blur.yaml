kernel: blur
doc: |
  A Gaussian blur of an RGB8 or RGBA8 image, which reaches `radius` pixels each way; three times sigma is usual.
  The edges repeat, and only the result is rounded. Alpha is a channel like the others, so premultiply it first.
use: [pixels]

variants:
  CHANNELS: [3, 4]

args:
  x: in u8[height, width, CHANNELS]
  sigma: f32
  radius: i32
  y: out u8[height, width, CHANNELS]

require:
  - sigma > 0
  - 0 <= radius <= 65536

ranges: {sigma: [0.125, 16], radius: [0, 24]}

compute: |
  offsets = arange(-radius, radius + 1)
  bell = exp(-0.5 * (f32(offsets) / sigma) ** 2)
  weights = bell[:, None] / sum(bell)
  down = sum(x[clamp(arange(height)[:, None] + offsets, 0, height - 1)] * weights[..., None], axis=1)
  y = round(sum(down[:, clamp(arange(width)[:, None] + offsets, 0, width - 1)] * weights, axis=2))

functions: |
  def bell(offset):
      return exp(-0.5 * (f32(offset) / sigma) ** 2)

  def blurred(read, at, length):
      """The weighted mean of read(i) round `at`, on an axis of that length."""
      total, weights = read(at), 1.0
      for offset in range(1, radius + 1):
          weight = bell(offset)
          total += weight * (read(max(at - offset, 0)) + read(at + min(offset, length - 1 - at)))
          weights += 2 * weight
      return total / weights

  class Column:
      def __init__(self, column):
          self.column = column

      def __call__(self, row):
          return f32(channels_of(read_pixel(x, row * width + self.column, CHANNELS)))

  class Row:
      def __init__(self, pixels):
          self.pixels = pixels

      def __call__(self, column):
          return self.pixels[column, 0]

strategies:
  by_spans:
    doc: A core blurs a span of one row, with its margins, down the columns and then along the row, within its cache.
    default_on: cpu
    targets: [cpu, opencl]
    require: radius <= 256
    launch: {cube_dim: 1, cubes: [height, "ceil_div(width, 768)"]}
    body: |
      SPAN, MARGIN = 768 * CHANNELS, 256 * CHANNELS
      row, start, length = CUBE_POS_X, CUBE_POS_Y * SPAN, width * CHANNELS
      count, reach = min(length - start, SPAN), radius * CHANNELS
      first, end = -min(start, reach), min(count + reach, length - start)

      # Item MARGIN + k is for byte start + k of the row.
      down, own, weights = array(f32, SPAN + 2 * MARGIN), x[row].flat, 1.0
      for k in range(first, end):
          down[MARGIN + k] = f32(own[start + k])
      for offset in range(1, radius + 1):
          above, below, weight = x[max(row - offset, 0)].flat, x[min(row + offset, height - 1)].flat, bell(offset)
          weights += 2 * weight
          for k in range(first, end):
              down[MARGIN + k] += weight * f32(i32(above[start + k]) + i32(below[start + k]))
      for k in range(first - 1, -reach - 1, -1):
          down[MARGIN + k] = down[MARGIN + k + CHANNELS]
      for k in range(end, count + reach):
          down[MARGIN + k] = down[MARGIN + k - CHANNELS]

      both = array(f32, SPAN)
      for k in range(count):
          both[k] = down[MARGIN + k]
      for offset in range(1, radius + 1):
          weight = bell(offset)
          for k in range(count):
              both[k] += weight * (down[MARGIN + k - offset * CHANNELS] + down[MARGIN + k + offset * CHANNELS])
      scale = 1 / weights**2
      for k in range(count):
          y[row].flat[start + k] = u8(nearest(both[k] * scale))

  two_passes:
    doc: A unit a pixel. Columns come first, so that the pass whose neighbours lie far apart has only bytes to read.
    temporaries:
      down: f32[height, width, 4] line=4
    launches:
      columns:
        launch: {cube_dim: 256, units: height * width}
        body: |
          if ABSOLUTE_POS < height * width:
              row, column = ABSOLUTE_POS // width, ABSOLUTE_POS % width
              down[row, column, 0] = blurred(Column(column), row, height)
      rows:
        launch: {cube_dim: 256, units: height * width}
        body: |
          row, column = min(ABSOLUTE_POS // width, height - 1), ABSOLUTE_POS % width
          write_pixels(y, words_of(nearest(blurred(Row(down[row]), column, width))), CHANNELS)

tests:
  - name: known values
    variants: {CHANNELS: 3}
    inputs: {x: [[[0, 255, 9], [200, 255, 9], [0, 255, 0]]], sigma: 1, radius: 1}
    expect: {y: [[[55, 255, 9], [90, 255, 7], [55, 255, 2]]]}
  - name: random data
    inputs: {x: "randint(0, 256)", sigma: 1.5, radius: 4}
    sizes: {height: [0, 11], width: 27}
  - name: a radius beyond the image
    inputs: {x: "randint(0, 256)", sigma: 3, radius: 7}
    sizes: {height: 3, width: 2}
  - name: several spans
    variants: {CHANNELS: 3}
    inputs: {x: "randint(0, 256)", sigma: 0.8, radius: 1}
    sizes: {height: 1, width: 770}
