kernel: nbody
doc: |
  One step of bodies under each other's gravity, by semi-implicit Euler: first the velocity, and with that the position.
  Every pair counts. `softening` is a length that keeps a close pair's pull finite.

structs:
  Body:
    align: 16
    fields:
      position: line(f32, 3)
      mass: f32
      velocity: line(f32, 3)

args:
  bodies: in Body[n]
  moved: out Body[n]
  dt: f32
  softening: f32 = 0.01
  G: f32 = 1
require: softening > 0

ranges:
  bodies:
    position: [-100, 100]
    mass: [0, 1000]
    velocity: [-10, 10]
  dt: [-1, 1]
  softening: [0.001, 10]
  G: [0, 10]

compute: |
  offset = bodies.position - bodies.position[:, None]
  nearness = rsqrt(sum(offset * offset, axis=2, keepdims=True) + softening * softening)
  acceleration = G * sum(offset * (bodies.mass[:, None] * nearness ** 3), axis=1)
  moved.velocity = bodies.velocity + dt * acceleration
  moved.position = bodies.position + dt * moved.velocity
  moved.mass = bodies.mass

functions: |
  def strength(mass, squared_distance):
      nearness = rsqrt(squared_distance + softening * softening)
      return mass * nearness * (nearness * nearness)

  def advanced(body, pull):
      velocity = body.velocity + dt * (G * pull)
      return Body(body.position + dt * velocity, body.mass, velocity)

strategies:
  tiled:
    doc: A unit takes one body. The cube reads the others a tile at a time, into shared memory.
    default_on: gpu
    tune: {TILE: [128, 64, 256]}
    temporaries:
      sources: f32[ceil_div(n, TILE) * TILE, 4] line=4
    launches:
      pack:
        launch: {cube_dim: TILE, units: n}
        body: |
          # Every cube reads all the positions and masses, so those go side by side.
          # The last tile is filled up with the last body, at no mass.
          i = min(ABSOLUTE_POS, n - 1)
          position, mass = bodies[i].position, bodies[i].mass if ABSOLUTE_POS < n else 0
          sources[ABSOLUTE_POS, 0] = line(f32, 4)(position.x, position.y, position.z, mass)
      advance:
        launch: {cube_dim: TILE, units: n}
        body: |
          tile = shared(line(f32, 4), TILE)
          own, pull = sources[ABSOLUTE_POS, 0], line(f32, 3)(0)
          for turn in range(CUBE_COUNT):
              tile[UNIT_POS] = sources[turn * TILE + UNIT_POS, 0]
              sync_cube()

              # A sum for each tile keeps the rounding of a long sum small.
              part = line(f32, 3)(0)
              for k in range(TILE, unroll=8):
                  source = tile[k]
                  offset = source.xyz - own.xyz
                  part += offset * strength(source.w, dot(offset, offset))
              pull += part
              sync_cube()

          if ABSOLUTE_POS < n:
              moved[ABSOLUTE_POS] = advanced(bodies[ABSOLUTE_POS], pull)

  lanes:
    doc: A core takes 16 bodies, one in each lane of its vectors, and reads each of the others once for them all.
    default_on: cpu
    targets: [cpu, opencl]
    launch: {cube_dim: 1, cubes: "ceil_div(n, 16)"}
    body: |
      Lanes, start = line(f32, 16), CUBE_POS * 16
      x, y, z = Lanes(0), Lanes(0), Lanes(0)
      for lane in range(16):
          x[lane], y[lane], z[lane] = bodies[min(start + lane, n - 1)].position

      pull_x, pull_y, pull_z = Lanes(0), Lanes(0), Lanes(0)
      for first in range(0, n, 256):
          # A sum for each run keeps the rounding of a long sum small.
          part_x, part_y, part_z = Lanes(0), Lanes(0), Lanes(0)
          for j in range(first, min(first + 256, n)):
              other = bodies[j].position
              dx, dy, dz = other.x - x, other.y - y, other.z - z
              weight = strength(bodies[j].mass, dx * dx + dy * dy + dz * dz)
              part_x, part_y, part_z = part_x + dx * weight, part_y + dy * weight, part_z + dz * weight
          pull_x, pull_y, pull_z = pull_x + part_x, pull_y + part_y, pull_z + part_z

      for lane in range(min(16, n - start)):
          moved[start + lane] = advanced(bodies[start + lane], line(f32, 3)(pull_x[lane], pull_y[lane], pull_z[lane]))

tests:
  - name: two bodies, 5 apart once softened
    inputs:
      bodies:
        - {position: [0, 0, 0], mass: 250, velocity: [0, 0, 1]}
        - {position: [0, 3, 0], mass: 125, velocity: [2, 0, 0]}
      dt: 0.5
      softening: 4
      G: 2
    expect:
      moved:
        - {position: [0, 1.5, 0.5], mass: 250, velocity: [0, 3, 1]}
        - {position: [1, 0, 0], mass: 125, velocity: [2, -6, 0]}
  - name: a cluster
    sizes: {n: [0, 1, 17, 300]}
    inputs:
      bodies: {position: "normal(0, 1)", mass: "uniform(0, 0.1)", velocity: "normal(0, 0.1)"}
      dt: 0.25
      softening: 0.05
      G: 1
