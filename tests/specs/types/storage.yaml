kernel: storage
doc: A storage-only float in every place that a value can be.
variants:
  T: [e4m3, ue8m0, e2m1, tf32]
args:
  a: T
  x: in T[n] line=4
  wide: in f64[n]
  whole: in i32[n]
  reversed: out T[n] line=4
  picked: out T[n]
  doubled: out f32[n]
  casts: out T[n, 4]
  constants: out f32[6]
launch: {cube_dim: 2, cubes: 1}
require: [n == 8]
functions: |
  def first_if(wanted, first, second):
      return first if wanted else second
body: |
  i = UNIT_POS
  tile = shared(line(T, 4), 2)
  tile[i] = x[i]
  sync_cube()
  reversed[i] = tile[1 - i]

  own = array(T, 4, fill=a)
  steps = table(T, [0.5, 1, 2, 4])
  own[i] = steps[i + 1]
  v = x[i]
  v[3] = T.max
  for k in range(4):
      at = 4 * i + k
      picked[at] = first_if(k == 3, v[k], where(k == 2, plane_broadcast(a, 0), own[k]))
      doubled[at] = f32(x[i][k]) * f32(a)
      casts[at, 0] = saturate(T, wide[at])
      casts[at, 1] = saturate(T, whole[at])
      casts[at, 2] = T(e5m2(x[i][k]))
      casts[at, 3] = T(i32(x[i][k]) + i32(bool(a)))
  if i == 0:
      store(constants, 0, line(f32, 4)(T(1.3), T(2.9), saturate(T, 1e30), T.min))
      constants[4] = 1 / T.max * f32(T.max)
      constants[5] = f32(bitcast(T, bitcast(u32 if T == tf32 else u8, a)))
compute: |
  k, i = arange(n) % 4, arange(n) // 4
  reversed = x.reshape(2, 4)[::-1].reshape(n)
  picked = where(k == 3, T.max, where(k == i, i + 1, a))
  doubled = x * a
  column = arange(4)
  casts = where(column == 0, saturate(T, wide)[:, None], where(column == 1, saturate(T, whole)[:, None],
      where(column == 2, e5m2(x)[:, None], i32(x)[:, None] + (a != 0))))
  j = arange(6)
  constants = where(j == 0, T(1.3), where(j == 1, T(2.9), where(j == 2, saturate(T, 1e30),
      where(j == 3, T.min, where(j == 4, 1 / T.max * T.max, a)))))
atol: 0
rtol: 0
tests:
  - variants: {T: [e4m3, e2m1]}
    rtol: {f32: 1e-6}
    inputs: &inputs
      a: 2
      x: [0.5, 1, 1.5, 2, 3, 4, 5, 6]
      # Rounding these to f32 first would make ties of them.
      wide: [1.0625000000001, 1.2500000000001, 1.4999999999999, 1.00048828125001, 1e300, -1e300, .inf, 0]
      whole: [0, -1, 17, 19, 2147483647, -2147483648, 50331647, 16785409]
  - variants: {T: [ue8m0, tf32]}
    atol: {f32: 1e-6}
    inputs: *inputs
