kernel: struct_arguments
structs:
  Light: {fields: {on: bool, colour: "line(f16, 3)"}}
  Scene:
    fields:
      count: i16
      view: f32[2, 3]
      lights: Light[2]
      turn: c32
  Sample: {fields: {id: u8, shade: "line(f32, 3)", light: Light}}
args:
  scene: Scene = Scene(3, ((1, 2, 3), (4, 5, 6)), (Light(true, 0.5), Light(on=false, colour=(1, 2, 4))), 1+2j)
  x: in Sample[n]
  y: out Sample[n, scene.count]
require: 0 <= scene.count <= 4
ranges:
  x.id: [0, 1]
compute: |
  chosen = scene.lights[x.id]
  y = x[:, None]
  y.shade = (x.shade * chosen.colour + scene.view[x.id] + scene.turn.imag)[:, None]
  y[:, 1:].light = where(chosen.on, chosen, x.light)[:, None]
functions: |
  def shaded(sample, by):
      return sample.shade * f32(by.lights[sample.id].colour) + load(by.view[sample.id], 0, 3) + by.turn.imag
launch: {cube_dim: 32, units: n}
body: |
  i = ABSOLUTE_POS
  if i < n:
      for j in range(i32(scene.count)):
          result = x[i]
          result.shade = shaded(x[i], scene)
          if j > 0 and scene.lights[x[i].id].on:
              result.light = scene.lights[x[i].id]
          y[i, j] = result
tests:
  - sizes: {n: [0, 37]}
  - sizes: {n: 5}
    inputs:
      scene: {count: 2, lights: {on: [false, true], colour: "uniform(1, 2)"}}
      x.shade: arange(3 * n).reshape(n, 3)
  - inputs:
      scene.count: 1
      x:
        - {id: 0, shade: [2, 4, 6], light: {on: false, colour: [7, 8, 9]}}
        - {id: 1, shade: [1, 1, 1], light: {on: true, colour: [0, 0, 1]}}
    expect:
      y: {shade: [[[4, 6, 8]], [[7, 9, 12]]], light: "x.light[:, None]"}
