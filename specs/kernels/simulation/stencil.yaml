kernel: stencil
doc: |
  Steps of a 7-point stencil on a grid. In each, a cell becomes `centre` times itself plus `neighbour` times the sum of
  the six beside it. The cells on the grid's faces keep their values.
  Heat diffuses with 1 - 6 * r and r, and Jacobi's method for Laplace's equation has 0 and 1 / 6.
use: [tiles]

args:
  x: in f32[depth, height, width]
  centre: f32
  neighbour: f32
  steps: i32
  y: out f32[depth, height, width]

require: steps >= 0

ranges: {centre: [0, 1], neighbour: [0, 0.25], steps: [0, 6]}

compute: |
  y = x
  for _ in range(steps):
      along_rows = y[1:-1, 1:-1, :-2] + y[1:-1, 1:-1, 2:]
      along_columns = y[1:-1, :-2, 1:-1] + y[1:-1, 2:, 1:-1]
      across_planes = y[:-2, 1:-1, 1:-1] + y[2:, 1:-1, 1:-1]
      y[1:-1, 1:-1, 1:-1] = centre * y[1:-1, 1:-1, 1:-1] + neighbour * (along_rows + along_columns + across_planes)

functions: |
  def advanced(own, left, right, up, down, front, back):
      return centre * own + neighbour * (left + right + (up + down) + (front + back))

  class Plane:
      """Cell c, counted along the rows, is cells[origin + c]."""

      def __init__(self, cells, origin, in_tensor):
          self.cells, self.origin, self.in_tensor = cells, origin, in_tensor

      def read(self, cell, L):
          return load(self.cells, self.origin + cell, L)

      def write(self, cell, values):
          if self.in_tensor:
              # A grid that the caches cannot hold goes straight to memory.
              store(self.cells, self.origin + cell, values, stream=len(self.cells) > 1 << 22)
          else:
              store(self.cells, self.origin + cell, values)

  def stepped(front, own, back, cell, L):
      left, right = own.read(cell - 1, L), own.read(cell + 1, L)
      up, down = own.read(cell - width, L), own.read(cell + width, L)
      return advanced(own.read(cell, L), left, right, up, down, front.read(cell, L), back.read(cell, L))

  def step_span(front, own, back, new, plane, start, stop):
      """A step for the cells from `start` up to `stop`, of which those from `first` up to `end` are in inner rows.

      Lines run on from one row into the next, and so stay aligned whatever the width.
      """
      first = end = stop
      if 0 < plane < depth - 1:
          first = clamp(width, start, stop)
          end = clamp(height * width - width, first, stop)
      aligned = min(first + -(new.origin + first) % 16, end)
      lines, gap = (end - aligned) // 16, -aligned % width
      if back.in_tensor:
          lead = back.origin + min(1024, len(back.cells) - back.origin - end)
      for k in range(lines):
          cell = aligned + 16 * k
          if back.in_tensor:
              prefetch(back.cells, lead + cell)
          # The next row starts `gap` cells on. That cell and the one before it are on faces.
          is_face = u32(gap - lane_numbers(16)) < 2
          new.write(cell, where(is_face, own.read(cell, 16), stepped(front, own, back, cell, 16)))
          gap += -16 if gap >= 16 else width - 16

      for k in range(end - first - 16 * lines):
          spare = first + k if k < aligned - first else first + k + 16 * lines
          is_inside = 0 < spare % width < width - 1
          new.cells[new.origin + spare] = (stepped(front, own, back, spare, 1) if is_inside else own.read(spare, 1))[0]
      keep(own, new, start, first)
      keep(own, new, end, stop)

  def keep(own, new, first, end):
      for cell in range(first, end):
          new.cells[new.origin + cell] = own.cells[own.origin + cell]

  def in_grid(grid, plane):
      return Plane(grid.flat, clamp(plane, 0, depth - 1) * height * width, True)

  class Ring:
      """The latest planes after each step, from the cell `first` on. A new one overwrites the `front` that made it."""

      def __init__(self, first, SLOTS, PITCH):
          self.cells, self.first, self.SLOTS, self.PITCH = array(f32, SLOTS * PITCH), first // 16 * 16, SLOTS, PITCH

      def round(self, step, plane):
          return self.after(step, plane - 1), self.after(step, plane), self.after(step, plane + 1)

      def after(self, step, plane):
          return Plane(self.cells, (plane - step) % self.SLOTS * self.PITCH - self.first, False)

strategies:
  by_sweeps:
    doc: |
      A core sweeps through a block once for several steps, each a plane behind the one before. What lies between them
      stays in its cache. The earlier steps also cover a margin round the block.
    default_on: cpu
    targets: [cpu]
    require: 16 < width <= 4096
    tune: {STEPS: 4, SPAN: 16384, PLANES: 64}
    temporaries:
      next: f32[depth, height, width]
    launches:
      advance:
        repeat: ceil_div(steps, STEPS)
        trip: sweep
        start: {y: x}
        swap: [y, next]
        launch: {cube_dim: 1, cubes: ["ceil_div(height * width, SPAN)", "ceil_div(depth, PLANES)"]}
        body: |
          last, area = clamp(steps - sweep * STEPS, 1, STEPS) - 1, height * width
          start, top = CUBE_POS_X * SPAN, CUBE_POS_Y * PLANES
          stop, bottom = min(start + SPAN, area), min(top + PLANES, depth)
          ring = Ring(start - last * width, 2 * STEPS - 1, SPAN + 2 * (STEPS - 1) * 4096 + 80)
          for leading in range(top - last, bottom + last):
              for step in range(last + 1):
                  plane, margin = leading - step, last - step
                  if max(top - margin, 0) <= plane < min(bottom + margin, depth):
                      span = plane, max(start - margin * width, 0), min(stop + margin * width, area)
                      if step == 0:
                          given = in_grid(y, plane - 1), in_grid(y, plane), in_grid(y, plane + 1)
                          if last == 0:
                              step_span(*given, in_grid(next, plane), *span)
                          else:
                              step_span(*given, ring.after(0, plane), *span)
                      elif step == last:
                          step_span(*ring.round(step - 1, plane), in_grid(next, plane), *span)
                      else:
                          step_span(*ring.round(step - 1, plane), ring.after(step, plane), *span)

  by_columns:
    doc: A unit goes through several planes, and keeps the cells in front and behind in registers.
    tune: {PLANES: 16}
    temporaries:
      next: f32[depth, height, width]
    launches:
      advance:
        repeat: steps
        start: {y: x}
        swap: [y, next]
        launch: {cube_dim: [64, 4, 1], units: [width, height, "ceil_div(depth, PLANES)"]}
        body: |
          column, row, first = ABSOLUTE_POS_X, ABSOLUTE_POS_Y, CUBE_POS_Z * PLANES
          if column < width and row < height:
              front, own = y[max(first - 1, 0), row, column], y[first, row, column]
              for plane in range(first, min(first + PLANES, depth)):
                  back, value = y[min(plane + 1, depth - 1), row, column], own
                  if 0 < plane < depth - 1 and 0 < row < height - 1 and 0 < column < width - 1:
                      left, right = y[plane, row, column - 1], y[plane, row, column + 1]
                      up, down = y[plane, row - 1, column], y[plane, row + 1, column]
                      value = advanced(own, left, right, up, down, front, back)
                  next[plane, row, column] = value
                  front, own = own, back

tests:
  - name: known values
    inputs: {x: "arange(27).reshape(3, 3, 3) ** 2", centre: 0.5, neighbour: 0.25, steps: 2}
    expect: {y: "where(x == 169, 490.75, x)"}
  - name: an odd number of steps
    inputs: {centre: 0.4, neighbour: 0.1, steps: 5}
    sizes: {depth: 18, height: 5, width: 21}
  - name: no steps
    inputs: {centre: 0.4, neighbour: 0.1, steps: 0}
    sizes: {depth: 3, height: 3, width: 17}
  - name: nothing inside
    inputs: {centre: 0.4, neighbour: 0.1, steps: 2}
    sizes: {depth: [0, 3], height: 1, width: 65}
