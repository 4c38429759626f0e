kernel: average_pool2d
doc: The mean of each square window, in which the padding counts as zeros.
use: [windows, reduce]

variants:
  T: [f32, f16, bf16]

args:
  x: in T[batch, channels, height, width]
  window: i32
  stride: i32
  padding: i32
  y: out T[batch, channels, (height + 2 * padding - window) // stride + 1, (width + 2 * padding - window) // stride + 1]

require:
  - 0 < stride <= 2**15
  - 0 < window <= 2**15
  - 0 <= 2 * padding <= window
  - min(height, width) >= max(window - 2 * padding, 1)

compute: |
  rows = arange(0, height + 2 * padding - window + 1, stride)[:, None, None, None] + arange(window)[:, None] - padding
  columns = arange(0, width + 2 * padding - window + 1, stride)[:, None, None] + arange(window) - padding
  is_inside = (0 <= rows < height) & (0 <= columns < width)
  taps = where(is_inside, x[:, :, clamp(rows, 0, height - 1), clamp(columns, 0, width - 1)], 0)
  y = mean(taps, axis=(-2, -1))

functions: |
  def pooled(image, channel, row, column, L):
      windows, total, part = Windows(x, stride, padding, 1, 0), line(f32, L)(0), line(f32, L)(0)
      for r in range(window):
          for s in range(window):
              part += windows.taps(image, channel, row, column, r, s, L)
              if s % 64 == 8:  # so that a large window's sum does not drift, and a small one pays nothing
                  total, part = settled(total, part)
      return (total + part) / f32(window * window)

strategies:
  by_lines:
    doc: A core takes a channel at a time, with neighbouring windows in the lanes of a line.
    default_on: cpu
    targets: [cpu, opencl]
    launch:
      cube_dim: 1
      cubes: [channels, batch]
    body: fill_by_lines(y, pooled, 8)

  by_elements:
    doc: A unit a window.
    launch:
      cube_dim: 256
      units: y.size
    body: |
      if ABSOLUTE_POS < y.size:
          image, channel, row, column = own_pixel(y)
          windows, total, part = Windows(x, stride, padding, 1, 0), 0.0, 0.0
          for r in range(window):
              taps = RowOfTaps(windows, image, channel, row, column, r, window)
              for at in range(taps.start, taps.end, 2):
                  part += sum(taps.pair(at))
                  if (at - taps.start) % 64 == 8:  # as in `pooled`
                      total, part = settled(total, part)
          y.flat[ABSOLUTE_POS] = T((total + part) / f32(window * window))

tests:
  - name: known values
    inputs: {x: [[[[-1, -2, -3], [-4, -5, 6], [-7, -8, -9]]]], window: 2, stride: 2, padding: 1}
    expect: {y: [[[[-0.25, -1.25], [-2.75, -4]]]]}
  - name: every position
    inputs: {window: 3, stride: 1, padding: 1}
    sizes: {batch: 2, channels: 2, height: 3, width: 11}
  - name: every other position
    inputs: {window: 3, stride: 2, padding: 1}
    sizes: {batch: 1, channels: 2, height: 4, width: 19}
  - name: gaps between windows
    inputs: {window: 2, stride: 3, padding: 0}
    sizes: {batch: [0, 1], channels: 1, height: 6, width: 7}
  - name: one large window
    inputs: {window: 9, stride: 1, padding: 0}
    sizes: {batch: 1, channels: 1, height: 9, width: 9}
