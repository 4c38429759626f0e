kernel: blank
doc: Outputs of every kind start as zeros.
args:
  marks: out u8[n] zeroed
  flags: out bool[n] zeroed
  halves: out f16[n, 2] line=2 zeroed
  waves: out c32[n] zeroed
  view: out f32[n, 3] strided zeroed
  single: out i32[] zeroed
compute: |
  marks = arange(n) == 1
  flags = False
  halves = 0
  waves = 0
  view = 0
  single = 0
launch: {cube_dim: 1, cubes: 1}
body: |
  if n > 1:
      marks[1] = 1
tests:
  - sizes: {n: [0, 301]}
