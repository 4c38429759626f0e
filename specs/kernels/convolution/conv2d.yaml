kernel: conv2d
doc: |
  A convolution layer as in PyTorch, accumulated in f32. Stride, padding and dilation apply to both axes.
  The channels and the filters are each split into `groups`, and a filter sees the channels of its own group.
use: [windows, matmul, tensor_cores]

variants:
  T: [f32, f16, bf16]

args:
  x: in T[batch, channels, height, width]
  weight: in T[filters, channels // groups, kh, kw]
  bias: in T[filters]
  stride: i32
  padding: i32
  dilation: i32
  groups: i32
  y: >-
    out T[batch, filters,
    (height + 2 * padding - dilation * (kh - 1) - 1) // stride + 1,
    (width + 2 * padding - dilation * (kw - 1) - 1) // stride + 1]

require:
  - min(stride, dilation, groups, height, width, kh, kw) > 0
  - stride <= 2**18 and dilation <= 2**18 and 0 <= padding <= 2**18
  - channels % groups == 0
  - filters % groups == 0
  - height + 2 * padding > dilation * (kh - 1)
  - width + 2 * padding > dilation * (kw - 1)

compute: |
  tops = arange(0, height + 2 * padding - dilation * (kh - 1), stride) - padding
  lefts = arange(0, width + 2 * padding - dilation * (kw - 1), stride) - padding
  rows = arange(kh)[:, None, None, None] * dilation + tops[:, None]
  columns = arange(kw)[:, None, None] * dilation + lefts
  is_inside = (0 <= rows < height) & (0 <= columns < width)
  patches = where(is_inside, x[:, :, clamp(rows, 0, height - 1), clamp(columns, 0, width - 1)], 0)
  depth = channels // groups * kh * kw
  sums = weight.reshape(groups, filters // groups, depth) @ patches.reshape(batch, groups, depth, len(tops) * len(lefts))
  y = sums.reshape(batch, filters, len(tops), len(lefts)) + bias[:, None, None]

functions: |
  def windows():
      return Windows(x, stride, padding, dilation, 0)

  def group_filters():
      return filters // as_index(groups)

  def group_of(h):
      """A grid's third axis runs over the images, and within each over the groups."""
      return h % as_index(groups)

  def image_of(h):
      return h // as_index(groups)

  def convolved(image, filter, row, column, L):
      first, total = filter // group_filters() * weight.shape[1], line(f32, L)(f32(bias[filter]))
      for channel in range(weight.shape[1]):
          for r in range(kh):
              for s in range(kw):
                  total += f32(weight[filter, channel, r, s]) * windows().taps(image, first + channel, row, column, r, s, L)
      return total

  # As a matrix product for each image and group: filters x taps, times taps x pixels.

  class Filters:
      """Those of this cube's group."""

      def __init__(self, taps):
          self.along = 1
          self.rows = rows_of(weight.flat, taps)[group_of(CUBE_POS_Z) * group_filters() :]

      def at(self, h, i, j):
          return self.rows[i, j]

      def run(self, h, i, j, L):
          return load(self.rows[i], j, L)

  class Patches:
      """A gathered factor. Each unit keeps to one window, so that a plane reads neighbouring pixels at each tap."""

      def __init__(self, Held, SIDE):
          self.T, self.runs_deep, self.is_gathered = Held, True, True
          self.image, self.first = image_of(CUBE_POS_Z), group_of(CUBE_POS_Z) * weight.shape[1]
          self.end = self.first + weight.shape[1]
          pixel = min(CUBE_POS_X * SIDE + UNIT_POS % SIDE, y.shape[2] * y.shape[3] - 1)  # later ones are not written
          row, column = pixel // y.shape[3], pixel % y.shape[3]
          self.top, self.left = windows().source(row, 0), windows().source(column, 0)
          self.bottom, self.right = windows().source(row, kh - 1), windows().source(column, kw - 1)

      def own_run(self, depth, L):
          """Only its first tap is found by division, which `max` lets the compiler turn into a multiplication."""
          tap, step, values = max(depth, 0), as_index(dilation), line(f32, L)(0)
          channel, i, j = self.first + tap // kw // kh, self.top + tap // kw % kh * step, self.left + tap % kw * step
          for lane in range(as_index(L), unroll=L):
              if channel < self.end and 0 <= i < height and 0 <= j < width:
                  values[lane] = f32(x[self.image, channel, i, j])
              if j < self.right:
                  j += step
              elif i < self.bottom:
                  i, j = i + step, self.left
              else:
                  channel, i, j = channel + 1, self.top, self.left
          return values

  def implicit_product(Held, SIDE):
      """The factors, the result, and m, n and k."""
      outputs, rows, taps = Outputs(), group_filters(), weight.shape[1] * kh * kw
      return Factor(Filters(taps), 1, rows, taps, Held), Patches(Held, SIDE), outputs, rows, outputs.pixels, taps

  class Outputs:
      def __init__(self):
          self.pixels = y.shape[2] * y.shape[3]

      def put(self, h, i, j, sums):
          filter = group_of(h) * group_filters() + i
          plane, values = y[image_of(h), filter].flat, T(sums + f32(bias[filter]))
          if type(sums) == f32:
              plane[j] = values
          else:
              store(plane, j, values)

  # For CPUs, with filters across the lanes.

  def pad_plane(padded):
      plane, across = padded[CUBE_POS_Y, CUBE_POS_X], width + 2 * as_index(padding)
      for i in range(len(plane)):
          plane[i] = 0.0
      for row in range(height):
          source, target = x[CUBE_POS_Y, CUBE_POS_X, row], (row + as_index(padding)) * across + as_index(padding)
          whole = width - width % 8
          for column in range(0, whole, 8):
              store(plane, target + column, f32(load(source, column, 8)))
          for column in range(whole, width):
              plane[target + column] = f32(source[column])

  def pack_filters(panels):
      panel, WIDTH = panels[CUBE_POS_Z, CUBE_POS_Y, CUBE_POS_X], panels.shape[4]
      for channel in range(len(panel)):
          for lane in range(as_index(WIDTH)):
              i, value = CUBE_POS_Y * WIDTH + lane, 0.0
              if i < group_filters():
                  value = f32(weight[CUBE_POS_Z * group_filters() + i, channel].flat[CUBE_POS_X])
              panel[channel, lane] = value

  def convolve_in_registers(padded, panels, LANES):
      """A cube finishes 96 pixels for two lines of filters, in register tiles of six pixels."""
      Lanes, outputs, across = line(f32, LANES), Outputs(), width + 2 * as_index(padding)
      group, top, first = group_of(CUBE_POS_Z), CUBE_POS_Y * (2 * LANES), CUBE_POS_X * 96
      planes = padded[image_of(CUBE_POS_Z)][group * weight.shape[1] : (group + 1) * weight.shape[1]]
      count, finished = min(outputs.pixels - first, 96), array(f32, 96, 2 * LANES)
      for strip in range(0, count, 6):
          corners, sums = array(type(CUBE_POS), 6), array(Lanes, 6, 2, fill=0)
          for i in unroll(6):
              pixel = min(first + strip + i, outputs.pixels - 1)
              corners[i] = (pixel // y.shape[3] * across + pixel % y.shape[3]) * as_index(stride)
          for r in range(kh):
              for s in range(kw):
                  panel, shift = panels[group, CUBE_POS_Y, r * kw + s], (r * across + s) * as_index(dilation)
                  for channel in range(weight.shape[1]):
                      low, high = load(panel[channel], 0, LANES), load(panel[channel], LANES, LANES)
                      for i in unroll(6):
                          # The clamp changes nothing, but it is done once, where a bounds check would be repeated.
                          factor = planes[channel, clamp(corners[i] + shift, 0, planes.shape[1] - 1)]
                          sums[i, 0] += factor * low
                          sums[i, 1] += factor * high
          for i in unroll(6):
              store(finished[strip + i], 0, sums[i, 0])
              store(finished[strip + i], LANES, sums[i, 1])
      for lane in range(min(group_filters() - top, 2 * LANES)):
          for i in range(count):
              outputs.put(CUBE_POS_Z, top + lane, first + i, finished[i, lane])

  # For CPUs, with pixels across the lanes.

  def stage_plane(plane, image, channel, L):
      """Pads a plane and deals each row's columns into `stride` runs, so that a tap of L windows is one load."""
      rows = Windows(x, stride, padding, 1, 0)
      for i in range(len(plane)):
          for run in range(rows.stride):
              for column in range(0, plane.shape[2], L):
                  store(plane[i, run], column, rows.taps(image, channel, 0, column, i, run, L))

  def convolve_staged(planes, image, filter, L):
      """In register tiles of four rows of a line."""
      span, plane = planes.shape[3], y[image, filter]
      runs, step = as_index(stride), as_index(dilation)
      pitch = runs * span
      for top in range(0, len(plane), 4):
          for column in range(0, plane.shape[1], L):
              sums = array(line(f32, L), 4, fill=f32(bias[filter]))
              for channel in range(len(planes)):
                  source, run, corner = planes[channel].flat, as_index(0), top * runs * pitch + column
                  for s in range(kw):
                      for r in range(kh):
                          factor, tap = f32(weight[filter, channel, r, s]), corner + r * step * pitch + run * span
                          for i in unroll(4):
                              sums[i] += factor * load(source, tap + i * runs * pitch, L)
                      run += step
                      while run >= runs:
                          run, corner = run - runs, corner + 1
              for i in unroll(4):
                  if top + i < len(plane):
                      store_within(plane[top + i], column, sums[i])

  def convolve_group(staged, L):
      planes, count = staged[CUBE_POS], group_filters()
      for image in range(batch):
          for channel in range(len(planes)):
              stage_plane(planes[channel], image, CUBE_POS * len(planes) + channel, L)
          for filter in range(count):
              convolve_staged(planes, image, CUBE_POS * count + filter, L)

  # For CPUs, with the channels of a depthwise layer across the lanes.

  def row_of(image, channel, i):
      """Lanes past the last channel repeat it."""
      return x[image, min(channel, channels - 1), i]

  def stage_band(band, image, first, top, rows):
      """Turns padded rows of some planes over, so that each pixel is a line of channels."""
      L, margin = band.shape[1], as_index(padding)
      for row in range(rows):
          i, start = top + row - margin, row * (width + 2 * margin) + margin
          is_inside = 0 <= i < height
          for j in range(margin if is_inside else width + margin):
              store(band[start - margin + j], 0, line(f32, L)(0))
          for j in range(margin):
              store(band[start + width + j], 0, line(f32, L)(0))
          if is_inside:
              for lane in range(0, as_index(L), 4):
                  a, b = row_of(image, first + lane, i), row_of(image, first + lane + 1, i)
                  c, d = row_of(image, first + lane + 2, i), row_of(image, first + lane + 3, i)
                  for slot in range(0, width, 4):
                      j = min(slot, width - 4)
                      upper = f32(load(a, j, 4)), f32(load(b, j, 4))
                      pixels = transposed(*upper, f32(load(c, j, 4)), f32(load(d, j, 4)))
                      at = clamp(start + j, 0, len(band) - 4)  # which changes nothing, but spares four checks
                      for k in unroll(4):
                          store(band[at + k], lane, pixels[k])

  def convolve_channels(L):
      """A cube finishes eight rows of L channels, four pixels at a time."""
      image, first, top = CUBE_POS_Z, CUBE_POS_Y * L, CUBE_POS_X * 8
      step, gap, across = as_index(stride), as_index(dilation), width + 2 * as_index(padding)
      rows, columns, count = min(y.shape[2] - top, 8), y.shape[3], min(kh * kw, 128)
      band, taps, shifts = array(f32, 4096 + 12, L), array(f32, 128, L), array(type(CUBE_POS), 128)
      stage_band(band, image, first, top * step, (rows - 1) * step + (kh - 1) * gap + 1)
      biases, finished = array(f32, L), array(f32, 4096, L)
      for lane in range(as_index(L)):
          filter = min(first + lane, filters - 1)
          biases[lane] = f32(bias[filter])
          for tap in range(count):
              taps[tap, lane] = f32(weight[filter].flat[tap])
      for r in range(kh):
          for s in range(kw):
              shifts[r * kw + s] = (r * across + s) * gap

      for row in range(rows):
          for slot in range(0, columns, 4):
              j = max(min(slot, columns - 4), 0)
              sums, corner = array(line(f32, L), 4, fill=load(biases, 0, L)), (row * across + j) * step
              for tap in range(count):
                  factors, at = load(taps[tap], 0, L), clamp(corner + shifts[tap], 0, 4095)
                  for k in unroll(4):
                      sums[k] += factors * load(band[at + k * step], 0, L)
              place = clamp(row * columns + j, 0, 4092)
              for k in unroll(4):
                  store(finished[place + k], 0, sums[k])

      pixels = clamp(rows * columns, 4, 4096)
      for lane in range(0, as_index(L), 4):
          for slot in range(0, pixels, 4):
              q = min(slot, pixels - 4)
              a, b = load(finished[q], lane, 4), load(finished[q + 1], lane, 4)
              turned = transposed(a, b, load(finished[q + 2], lane, 4), load(finished[q + 3], lane, 4))
              for k in unroll(4):
                  if first + lane + k < filters:
                      store(y[image, first + lane + k].flat, top * columns + q, T(turned[k]))

  # For CPUs, with a depthwise layer's planes as they lie. Each tap is the plane shifted, less what that brings in.

  def find_taps(inside, shifts, pixels, L):
      """How far each tap lies from its pixel, and for each line of pixels and each tap, which lanes are in the image."""
      for r in range(kh):
          for s in range(kw):
              shifts[r * kw + s] = windows().source(0, r) * width + windows().source(0, s)
      for slot in range(0, pixels, L):
          numbers = i32(min(slot, pixels - L)) + lane_numbers(L)
          rows = numbers // i32(width)
          columns = numbers - rows * i32(width)
          for r in range(kh):
              for s in range(kw):
                  i, j = rows + i32(windows().source(0, r)), columns + i32(windows().source(0, s))
                  is_inside = (i >= 0) & (i < i32(height)) & (j >= 0) & (j < i32(width))
                  inside[(slot // L * kh + r) * kw + s] = i32(is_inside)

  def stage_planes(planes, source, first, length, MARGIN, L):
      """Copies them as they lie, between margins into which a shifted line may run."""
      for q in range(0, as_index(MARGIN), L):
          store(planes, q, line(f32, L)(0))
          store(planes, MARGIN + length + q, line(f32, L)(0))
      for slot in range(0, length, L):
          q = min(slot, length - L)
          store(planes, MARGIN + q, f32(load(source, first + q, L)))

  def convolve_shifted(L):
      """A cube finishes 128 planes. It stages up to 4,096 pixels at once, and sums four planes side by side."""
      MARGIN, image, end = 128, CUBE_POS_Y, min(CUBE_POS_X * 128 + 128, filters)
      pixels, count = clamp(height * width, L, 1024), min(len(weight[0].flat), 128)
      inside, shifts = array(line(i32, L), 12288 // L), array(type(CUBE_POS), 128)
      planes, staged = array(f32, 4096 + 2 * MARGIN + 3 * 1024), max(1024 // pixels, 1) * 4
      find_taps(inside, shifts, pixels, L)
      for first in range(CUBE_POS_X * 128, end, staged):
          last = min(first + staged, end)
          stage_planes(planes, x[image].flat, first * pixels, clamp((last - first) * pixels, L, 4096), MARGIN, L)
          for filter in range(first, last - 3, 4):
              for slot in range(0, pixels, L):
                  q, sums = min(slot, pixels - L), array(line(f32, L), 4)
                  corner = MARGIN + (filter - first) * pixels + q
                  masks = clamp(slot // L * count, 0, len(inside) - count)
                  for k in unroll(4):
                      sums[k] = line(f32, L)(f32(bias[filter + k]))
                  for tap in range(count):
                      at = clamp(corner + shifts[tap], 0, 4096 + 2 * MARGIN - L)  # which spares four checks
                      is_inside = inside[masks + tap] != 0
                      for k in unroll(4):
                          values = where(is_inside, load(planes, at + k * pixels, L), 0)
                          sums[k] += f32(weight[filter + k].flat[tap]) * values
                  for k in unroll(4):
                      store(y[image, filter + k].flat, q, T(sums[k]))

strategies:
  shifted:
    doc: Direct, for a depthwise layer that keeps the size of small images. A line of pixels runs on across the rows.
    default_on: cpu
    targets: [cpu, opencl]
    require:
      - channels == groups and filters == groups and groups % 4 == 0
      - stride == 1 and 2 * padding == dilation * (kw - 1) and kh == kw
      - 16 <= height * width <= 1024 and padding * (width + 1) <= 128
      - kh * kw <= 128 and (height * width + 16) * kh * kw <= 12288
    tune: {VECTOR_LANES: [8, 16, 4]}
    launch:
      cube_dim: 1
      cubes: ["ceil_div(filters, 128)", batch]
    body: convolve_shifted(VECTOR_LANES)

  by_channels:
    doc: Direct, for a depthwise layer. A core turns a band of some planes over, and has their channels in the lanes.
    default_on: cpu
    when: groups >= 8
    targets: [cpu, opencl]
    require:
      - channels == groups and filters == groups
      - stride <= 4 and kh * kw <= 128
      - width >= 4 and width + 2 * padding > dilation * (kw - 1) + 3 * stride
      - (width + 2 * padding) * (7 * stride + dilation * (kh - 1) + 1) <= 4096
    tune: {VECTOR_LANES: [8, 16, 4]}
    launch:
      cube_dim: 1
      cubes: ["ceil_div(y.shape[2], 8)", "ceil_div(channels, VECTOR_LANES)", batch]
    body: convolve_channels(VECTOR_LANES)

  in_registers:
    doc: Direct. Pads the images and packs the filters, then sums tiles of pixels and filters in vector registers.
    default_on: cpu
    when: filters // groups > 4
    targets: [cpu, opencl]
    tune: {VECTOR_LANES: [8, 16, 4]}
    temporaries:
      padded: f32[batch, channels, (height + 2 * padding) * (width + 2 * padding)]
      panels: f32[groups, ceil_div(filters // groups, 2 * VECTOR_LANES), kh * kw, channels // groups, 2 * VECTOR_LANES]
    launches:
      pad:
        launch:
          cube_dim: 1
          cubes: [channels, batch]
        body: pad_plane(padded)
      pack:
        launch:
          cube_dim: 1
          cubes: [kh * kw, "ceil_div(filters // groups, 2 * VECTOR_LANES)", groups]
        body: pack_filters(panels)
      convolve:
        launch:
          cube_dim: 1
          cubes:
            - ceil_div(y.shape[2] * y.shape[3], 96)
            - ceil_div(filters // groups, 2 * VECTOR_LANES)
            - batch * groups
        body: convolve_in_registers(padded, panels, VECTOR_LANES)

  by_groups:
    doc: Direct, for many groups of few filters, as in a depthwise layer. A core stages a group's planes in its cache.
    default_on: cpu
    when: groups >= 8 and stride <= 4
    require: [batch > 0, channels > 0]  # the strides of an empty tensor may overflow
    targets: [cpu, opencl]
    tune: {VECTOR_LANES: [8, 16, 4]}
    temporaries:
      # The rows to spare are for a tile's last three, and for lanes that run over a row's end.
      staged: >-
        f32[groups, channels // groups, height + 2 * padding + 3 * stride + 1, stride,
        ceil_div(width + 2 * padding, stride * VECTOR_LANES) * VECTOR_LANES]
    launch: {cube_dim: 1, cubes: groups}
    body: convolve_group(staged, VECTOR_LANES)

  by_lines:
    doc: Direct, with neighbouring pixels in the lanes of a line. It suits a few groups of few filters.
    default_on: cpu
    targets: [cpu, opencl]
    launch:
      cube_dim: 1
      cubes: [filters, batch]
    body: fill_by_lines(y, convolved, 8)

  tensor_cores:
    doc: A product of matrix fragments that gathers the patches as it needs them.
    default_on: gpu
    default_with: supports("mma", T)
    when: filters // groups >= 32
    targets: [cuda, hip, metal]
    require: [T.bits == 16, PLANE_DIM == 32 or PLANE_DIM == 64]
    launch:
      cube_dim: 256
      cubes:
        - ceil_div(y.shape[2] * y.shape[3], 128)
        - ceil_div(filters // groups, 128)
        - batch * groups
    body: sum_fragments(*implicit_product(T, 128))

  implicit:
    doc: A tiled matrix product that gathers the patches as it needs them.
    default_on: gpu
    when: filters // groups > 8
    launch:
      cube_dim: 256
      cubes:
        - ceil_div(y.shape[2] * y.shape[3], 64)
        - ceil_div(filters // groups, 64)
        - batch * groups
    body: sum_staged(*implicit_product(f32, 64), 1, 1, "naive")

  by_elements:
    doc: Direct, with a unit for each element of the result.
    launch:
      cube_dim: 256
      units: y.size
    body: fill_by_elements(y, convolved)

tests:
  - name: known values
    inputs:
      x: [[[[1, 2, 3], [4, 5, 6], [7, 8, 9]]]]
      weight: [[[[1, 2], [3, 4]]]]
      bias: [10]
      stride: 2
      padding: 1
      dilation: 1
      groups: 1
    expect: {y: [[[[14, 28], [46, 87]]]]}
  - name: many pixels
    inputs: {stride: 1, padding: 1, dilation: 1, groups: 1}
    sizes: {batch: 1, channels: 2, height: 9, width: 11, filters: 1, kh: 3, kw: 3}
  - name: many filters
    inputs: {stride: 3, padding: 0, dilation: 1, groups: 1}
    sizes: {batch: 1, channels: 1, height: 1, width: 4, filters: 67, kh: 1, kw: 1}
  - name: stride, dilation and groups
    inputs: {stride: 2, padding: 2, dilation: 2, groups: 2}
    sizes: {batch: 2, channels: 4, height: 3, width: 9, filters: 6, kh: 2, kw: 3}
  - name: many channels, each with its own filter
    inputs: {stride: 1, padding: 1, dilation: 1, groups: 19}
    sizes: {batch: 1, channels: 19, height: 9, width: 5, filters: 19, kh: 3, kw: 3}
  - name: small planes that keep their size
    inputs: {stride: 1, padding: 2, dilation: 2, groups: 8}
    sizes: {batch: 2, channels: 8, height: 4, width: 5, filters: 8, kh: 3, kw: 3}
  - name: depthwise
    inputs: {stride: 2, padding: 1, dilation: 3, groups: 2}
    sizes: {batch: 2, channels: 2, height: 11, width: 23, filters: 2, kh: 2, kw: 3}
