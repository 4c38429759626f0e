kernel: resize
doc: |
  Scale an RGB8 or RGBA8 image as Pillow's `resize` does with BILINEAR. The filter is a triangle, which widens when the
  image shrinks, so that every pixel counts. Rows are scaled first and rounded to bytes, and then columns.
  RGBA is not premultiplied: colours are multiplied by alpha on the way in, and divided by it on the way out.
use: [pixels, windows]

variants:
  CHANNELS: [3, 4]

args:
  x: in u8[height, width, CHANNELS]
  y: out u8[new_height, new_width, CHANNELS]

require:
  - 0 < height <= 32767
  - 0 < width <= 32767
  - 0 < new_height <= 32767
  - 0 < new_width <= 32767

compute: |
  def weights(old, new):
      distance = abs((2 * i64(arange(old)) + 1) * new - (2 * i64(arange(new))[:, None] + 1) * old)
      triangle = max(2 * max(old, new) - distance, 0)
      total = sum(triangle, axis=1, keepdims=True)
      return (triangle * 2**22 + total // 2) // total

  def rounded(total):
      return min((total + 2**21) >> 22, 255)

  image = i64(x)
  if CHANNELS == 4:
      image[..., :3] = (image[..., :3] * image[..., 3:] + 127) // 255
  image = rounded(weights(width, new_width) @ image)
  image = rounded(einsum("ij,jkc->ikc", weights(height, new_height), image))
  if CHANNELS == 4:
      alpha = where(image[..., 3:] == 0, 255, image[..., 3:])
      image[..., :3] = min(image[..., :3] * 255 // alpha, 255)
  is_same_size = (height == new_height) & (width == new_width)
  y = where(is_same_size, x[arange(new_height) % height][:, arange(new_width) % width], image)

functions: |
  BITS = 22  # of a weight's fraction, which leaves room in a word for a sum of bytes

  def weigh(weights, firsts, old):
      """Pixel i of the new axis is the sum of weights[tap, i] times pixel firsts[i] + tap of the old one."""
      i, (taps, new) = ABSOLUTE_POS, weights.shape
      if i < new:
          # Distances count in steps of 1 / (2 * new) pixels, in which all are whole numbers.
          centre, reach = (2 * i + 1) * old - new, 2 * max(old, new)
          first = clamp((centre - reach) // (2 * new) + 1, 0, old - taps)
          firsts[i], total = first, 0
          for j in range(first, first + taps):
              assert total <= (j - first) * reach
              total += max(reach - abs(2 * j * new - centre), 0)
          for j in range(first, first + taps):
              weights[j - first, i] = fraction(max(reach - abs(2 * j * new - centre), 0), max(total, 1))

  def fraction(part, total):
      """Rounded exactly. The products wrap, but their difference is small."""
      guess = i32(f32(part) / f32(total) * 2**BITS + 0.5)
      return guess + (i32((u32(part) << BITS) - u32(guess) * u32(total)) + total // 2) // total

  def weigh_both():
      weigh(across, lefts, width)
      weigh(down, tops, height)

  def rounded(totals):
      return u8(min(totals + 2 ** (BITS - 1) >> BITS, 255))

  def needs_alpha():
      """An image that keeps its size is copied, and so loses nothing to rounding."""
      return CHANNELS == 4 and (height != new_height or width != new_width)

  def on_the_way_in(words):
      return premultiplied(words) if needs_alpha() else words

  def on_the_way_out(channels):
      return channels_of(unpremultiplied(words_of(channels))) if needs_alpha() else channels

strategies:
  by_lines:
    doc: A line holds the channels of four pixels, which lie one above another in the first pass.
    default_on: cpu
    targets: [cpu, opencl]
    require: width > 1
    temporaries:
      across: &across i32[min(ceil_div(2 * max(width, new_width), new_width), width), new_width]
      down: &down i32[min(ceil_div(2 * max(height, new_height), new_height), height), new_height]
      lefts: i32[new_width]
      tops: i32[new_height]
      between: u8[ceil_div(height, 4) * 4, new_width * CHANNELS + 16]
    launches:
      weigh: &weigh
        launch: {cube_dim: 128, units: "max(new_width, new_height)"}
        body: weigh_both()
      rows:
        launch: {cube_dim: 1, cubes: "ceil_div(height, 4)"}
        body: |
          top, taps = CUBE_POS * 4, len(across)
          for i in range(new_width):
              first, totals = clamp(lefts[i], 0, width - taps), line(i32, 16)(0)
              for tap in range(taps):
                  # A word from the last pixel of an RGB row would pass the row's end, so it starts a byte early.
                  at = (first + tap) * CHANNELS
                  start, words = min(at, width * CHANNELS - 4), line(u32, 4)(0)
                  for k in unroll(4):
                      words[k] = read_word(x[min(top + k, height - 1)].flat, start)
                  totals += i32(channels_of(on_the_way_in(words >> 8 * (at - start)))) * across[tap, i]
              pixels = words_of(rounded(totals))
              for k in unroll(4):
                  store(between[top + k], i * CHANNELS, bitcast(line(u8, 4), pixels[k]))
          for k in range(4):
              store(between[top + k], new_width * CHANNELS, line(u8, 16)(0))  # for the last line of the next pass
      columns:
        launch: {cube_dim: 1, cubes: new_height}
        body: |
          taps, length = len(down), new_width * CHANNELS
          first = clamp(tops[CUBE_POS], 0, height - taps)
          for at in range(0, length, 16):
              totals = line(i32, 16)(0)
              for tap in range(taps):
                  totals += i32(load(between[first + tap], at, 16)) * down[tap, CUBE_POS]
              store_within(y[CUBE_POS].flat, at, on_the_way_out(rounded(totals)))

  by_pixels:
    doc: A unit makes a pixel in each pass. Where rows do not shrink, neighbours read neighbouring pixels.
    default_on: gpu
    when: new_width >= width
    temporaries: &words
      across: *across
      down: *down
      lefts: i32[new_width]
      tops: i32[new_height]
      between: u32[height, new_width]
    launches:
      weigh: *weigh
      rows:
        launch: {cube_dim: 256, units: height * new_width}
        body: |
          if ABSOLUTE_POS < between.size:
              row, i = ABSOLUTE_POS // new_width, ABSOLUTE_POS % new_width
              first, totals = clamp(lefts[i], 0, width - len(across)), line(i32, 4)(0)
              for tap in range(len(across)):
                  word = on_the_way_in(read_pixel(x, row * width + first + tap, CHANNELS))
                  totals += i32(channels_of(word)) * across[tap, i]
              between[row, i] = words_of(rounded(totals))
      columns: &columns
        launch: {cube_dim: 256, units: new_height * new_width}
        body: |
          row, column = min(ABSOLUTE_POS // new_width, new_height - 1), ABSOLUTE_POS % new_width
          first, totals = clamp(tops[row], 0, height - len(down)), line(i32, 4)(0)
          for tap in range(len(down)):
              totals += i32(channels_of(between[first + tap, column])) * down[tap, row]
          write_pixels(y, words_of(on_the_way_out(rounded(totals))), CHANNELS)

  by_tiles:
    doc: |
      In the first pass a cube makes 32 by 32 pixels. The units of a plane take the same column of different rows, so
      that they share their weights and meet no bank twice, whatever the scale.
    temporaries: *words
    launches:
      weigh: *weigh
      rows:
        launch: {cube_dim: [32, 8], cubes: ["ceil_div(new_width, 32)", "ceil_div(height, 32)"]}
        body: |
          SPAN = 64
          tile, totals = shared(u32, 32, SPAN + 1), array(line(i32, 4), 4, fill=0)
          top, left, taps = CUBE_POS_Y * 32, CUBE_POS_X * 32, len(across)
          end = min(lefts[min(left + 31, new_width - 1)], width - taps) + taps
          for start in range(max(lefts[left], 0), end, SPAN):
              stop = min(start + SPAN, end)
              column = UNIT_POS % SPAN
              if start + column < stop:
                  for row in range(UNIT_POS // SPAN, 32, CUBE_DIM // SPAN):
                      word = read_pixel(x, min(top + row, height - 1) * width + start + column, CHANNELS)
                      tile[row, column] = on_the_way_in(word)
              sync_cube()
              for k in unroll(4):
                  i = min(left + UNIT_POS_Y + 8 * k, new_width - 1)
                  first = clamp(lefts[i], 0, width - taps)
                  for j in range(max(first, start), min(first + taps, stop), unroll=1):
                      totals[k] += i32(channels_of(tile[UNIT_POS_X, j - start])) * across[j - first, i]
              sync_cube()

          # Turn the tile over, so that a plane writes along a row.
          for k in unroll(4):
              tile[UNIT_POS_X, UNIT_POS_Y + 8 * k] = words_of(rounded(totals[k]))
          sync_cube()
          for row in range(UNIT_POS_Y, 32, 8):
              if top + row < height and left + UNIT_POS_X < new_width:
                  between[top + row, left + UNIT_POS_X] = tile[row, UNIT_POS_X]
      columns: *columns

tests:
  - name: known values
    variants: {CHANNELS: 3}
    sizes: {new_height: 1, new_width: 4}
    inputs: {x: [[[0, 200, 255], [100, 0, 255]]]}
    expect: {y: [[[0, 200, 255], [25, 150, 255], [75, 50, 255], [100, 0, 255]]]}
  - name: a clear pixel lends no colour
    variants: {CHANNELS: 4}
    sizes: {new_height: 1, new_width: 1}
    inputs: {x: [[[255, 0, 0, 255], [0, 255, 0, 0]]]}
    expect: {y: [[[255, 0, 0, 128]]]}
  - name: up and down
    inputs: {x: "randint(0, 256)"}
    sizes: {height: 34, width: 7, new_height: 9, new_width: 35}
  - name: far down and up
    inputs: {x: "randint(0, 256)"}
    sizes: {height: 2, width: 205, new_height: 5, new_width: 3}
  - name: the same size
    inputs: {x: "randint(0, 256)"}
    sizes: {height: 3, width: [1, 5], new_height: 3, new_width: 5}
