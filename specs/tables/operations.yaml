# Every operation of the IR. The front end and the validator type them from these rows.
#   form:     `lanewise` (the default), `reduction` (a line to a scalar), `structure` (typed by its own rule),
#             or a statement: `atomic`, `plane`, `matrix`, `copy`, `product` or `instruction`
#   operands: `T` is the one type that the operands share, `bool` a condition, `int` any integer type
#   on:       what T can be: `number`, `int`, `signed`, `unsigned`, `float`, `bool`, `storage`, `pair`, `complex`,
#             or element names
#   result:   `T` (the default), `bool`, `ballot` or `none`
#   name:     `public` (the default: a body calls it by this name), `syntax` (reached through an operator or another
#             function) or `internal` (for specs/lib/portable and derived kernels only)
#   portable: the LIBRARY.FUNCTION of specs/lib/portable that stands in where a target has no spelling
#   combine:  the operation that joins two lanes of a reduction or of a plane
#   traits:   `commutative`; `modular` (the result's low bits need only the operands' low bits); `selects` (gives one of
#             its operands); `exact` (never rounds, otherwise); and the ways to fault: `overflows` a signed integer,
#             `divides` integers by zero, or is `partial` (undefined for some values of its last operand)
#   identity: an integer right operand that gives the left one back; `zero_if` is one that gives 0
#   opposite: for a comparison, the one that is its negation unless an operand is NaN
#   cost:     `free`, `cheap` or `dear`, which is worth a name. By default reductions and public functions are dear
table: operations
rows:
  add: {operands: [T, T], on: [number, complex], name: syntax, traits: [commutative, modular, overflows], identity: 0}
  sub: {operands: [T, T], on: [number, complex], name: syntax, traits: [modular, overflows], identity: 0}
  mul: {operands: [T, T], on: [number], name: syntax, traits: [commutative, modular, overflows], identity: 1, zero_if: 0}
  div: {operands: [T, T], on: [float], name: syntax, cost: dear}
  neg: {operands: [T], on: [number, complex], name: syntax, portable: integers.negate, traits: [modular, overflows, exact], cost: free}
  floor_div: {operands: [T, T], on: [number], name: syntax, portable: numbers.floor_div, traits: [overflows, divides], identity: 1}
  mod: {operands: [T, T], on: [number], name: syntax, portable: numbers.floor_mod, traits: [divides], zero_if: 1}
  shl: {operands: [T, T], on: [int], name: syntax, portable: integers.shift_left, identity: 0}
  shr: {operands: [T, T], on: [int], name: syntax, portable: integers.shift_right, identity: 0}
  bit_and: {operands: [T, T], on: [int, bool], name: syntax, traits: [commutative], zero_if: 0}
  bit_or: {operands: [T, T], on: [int, bool], name: syntax, traits: [commutative], identity: 0}
  bit_xor: {operands: [T, T], on: [int, bool], name: syntax, traits: [commutative], identity: 0}
  bit_not: {operands: [T], on: [int], name: syntax}
  not: {operands: [T], on: [bool], name: syntax, cost: free}
  eq: {operands: [T, T], on: [number, bool], result: bool, name: syntax, opposite: ne}
  ne: {operands: [T, T], on: [number, bool], result: bool, name: syntax, opposite: eq}
  lt: {operands: [T, T], on: [number], result: bool, name: syntax, opposite: ge}
  le: {operands: [T, T], on: [number], result: bool, name: syntax, opposite: gt}
  gt: {operands: [T, T], on: [number], result: bool, name: syntax, opposite: le}
  ge: {operands: [T, T], on: [number], result: bool, name: syntax, opposite: lt}

  abs: {operands: [T], on: [number], portable: numbers.absolute, traits: [overflows, exact], cost: cheap}
  sign: {operands: [T], on: [number], portable: numbers.signum, traits: [exact]}
  min: {operands: [T, T], on: [number], portable: numbers.minimum, traits: [selects], cost: cheap}
  max: {operands: [T, T], on: [number], portable: numbers.maximum, traits: [selects], cost: cheap}
  clamp: {operands: [T, T, T], on: [number], portable: numbers.clamped, traits: [selects], cost: cheap}
  where: {operands: [bool, T, T], on: [number, bool, storage, pair, complex], traits: [selects], cost: cheap}

  fmin: {operands: [T, T], on: [float], portable: numbers.min_number, traits: [selects], cost: cheap}
  fmax: {operands: [T, T], on: [float], portable: numbers.max_number, traits: [selects], cost: cheap}
  floor: {operands: [T], on: [float], cost: cheap}
  ceil: {operands: [T], on: [float], cost: cheap}
  trunc: {operands: [T], on: [float], cost: cheap}
  round: {operands: [T], on: [float]}
  sqrt: {operands: [T], on: [float]}
  cbrt: {operands: [T], on: [float], portable: powers.precise_cbrt}
  rsqrt: {operands: [T], on: [float], portable: numbers.inverse_sqrt}
  exp: {operands: [T], on: [float], portable: exponentials.precise_exp}
  exp2: {operands: [T], on: [float], portable: exponentials.precise_exp2}
  raw_exp: {operands: [T], on: [float], name: internal}  # within 3.7 ulp for |x| <= log(2) / 2
  expm1: {operands: [T], on: [float], portable: exponentials.precise_expm1}
  log: {operands: [T], on: [float], portable: logarithms.precise_log}
  log2: {operands: [T], on: [float], portable: logarithms.precise_log2}
  log10: {operands: [T], on: [float], portable: powers.precise_log10}
  log1p: {operands: [T], on: [float], portable: logarithms.precise_log1p}
  pow: {operands: [T, T], on: [float], portable: powers.precise_pow}
  sin: {operands: [T], on: [float], portable: angles.precise_sin}
  cos: {operands: [T], on: [float], portable: angles.precise_cos}
  tan: {operands: [T], on: [float], portable: angles.precise_tan}
  asin: {operands: [T], on: [float], portable: triangles.precise_asin}
  acos: {operands: [T], on: [float], portable: triangles.precise_acos}
  atan: {operands: [T], on: [float], portable: triangles.precise_atan}
  atan2: {operands: [T, T], on: [float], portable: triangles.precise_atan2}
  sinh: {operands: [T], on: [float], portable: exponentials.precise_sinh}
  cosh: {operands: [T], on: [float], portable: exponentials.precise_cosh}
  tanh: {operands: [T], on: [float], portable: exponentials.precise_tanh}
  asinh: {operands: [T], on: [float], portable: logarithms.precise_asinh}
  acosh: {operands: [T], on: [float], portable: logarithms.precise_acosh}
  atanh: {operands: [T], on: [float], portable: logarithms.precise_atanh}
  erf: {operands: [T], on: [float], portable: exponentials.precise_erf}
  hypot: {operands: [T, T], on: [float], portable: triangles.precise_hypot}
  fma: {operands: [T, T, T], on: [float], portable: numbers.multiply_add, cost: cheap}
  copysign: {operands: [T, T], on: [float], portable: numbers.copy_sign, traits: [exact], cost: cheap}
  isnan: {operands: [T], on: [float], result: bool, portable: numbers.is_nan}
  isinf: {operands: [T], on: [float], result: bool, portable: numbers.is_inf}
  conj: {operands: [T], on: [complex]}

  # In a `@strict` function. None is fused with its neighbours or reordered, and all but a division round correctly.
  strict_add: {operands: [T, T], on: [f32, f64], name: syntax}
  strict_sub: {operands: [T, T], on: [f32, f64], name: syntax}
  strict_mul: {operands: [T, T], on: [f32, f64], name: syntax}
  strict_div: {operands: [T, T], on: [f32, f64], name: syntax, cost: dear}
  strict_fma: {operands: [T, T, T], on: [f32, f64], name: syntax}

  ceil_div: {operands: [T, T], on: [int], portable: integers.ceil_div, traits: [overflows, divides], identity: 1}
  mul_hi: {operands: [T, T], on: [int], portable: integers.high_product}
  sat_add: {operands: [T, T], on: [int], portable: integers.saturating_add}
  sat_sub: {operands: [T, T], on: [int], portable: integers.saturating_sub}
  popcount: {operands: [T], on: [int], portable: integers.count_ones}
  clz: {operands: [T], on: [int], portable: integers.leading_zeros}
  ctz: {operands: [T], on: [int], portable: integers.trailing_zeros}
  bit_reverse: {operands: [T], on: [int], portable: integers.reverse_bits}
  rotl: {operands: [T, T], on: [u32, u64], name: syntax, portable: integers.rotate_left, identity: 0}  # by a count modulo the width
  rotr: {operands: [T, T], on: [u32, u64], name: syntax, portable: integers.rotate_right, identity: 0}
  # (a, b, total): adds the products of the words' bytes, and wraps. The bytes have T's sign, but a mixed `a` has none.
  dot4: {operands: [T, T, T], on: [i32, u32], name: syntax, portable: integers.dot_bytes, cost: dear}
  dot4_mixed: {operands: [T, T, T], on: [i32], name: syntax, portable: integers.dot_mixed_bytes, cost: dear}
  dot4_small: {operands: [T, T, T], on: [i32], name: internal, portable: integers.dot_bytes, cost: dear}  # `a` has bytes of 0 to 127

  # What the hardware does, from which the portable functions build the language's meaning.
  trunc_div: {operands: [T, T], on: [int], name: internal, traits: [overflows, divides], identity: 1}  # rounds towards zero
  trunc_rem: {operands: [T, T], on: [number], name: internal, portable: numbers.exact_remainder, traits: [divides], zero_if: 1}  # has the dividend's sign
  raw_shl: {operands: [T, T], on: [int], name: internal, traits: [partial], identity: 0}  # the count is below the width
  raw_shr: {operands: [T, T], on: [int], name: internal, traits: [partial], identity: 0}
  known_positive: {form: structure, operands: [T], on: [int], name: syntax, cost: free}  # marks a divisor that cannot trap
  # A comparison's mask, which the target's compiler is not to keep as one bit a lane across a barrier.
  whole_mask: {form: structure, name: internal}
  # A barrier that orders nothing, for a compiler that makes a loop over the units of each region between two.
  sync_region: {form: structure, name: internal}
  # Does nothing, but the branches before it meet here, and not at the barrier that follows.
  join_branches: {form: structure, name: internal}

  # (index, extent): whether a gather's index is on its axis, counting from either end. The simulator faults if not.
  is_within: {operands: [T, T], on: [int], result: bool, name: internal, portable: integers.on_axis}

  lane_sum: {form: reduction, operands: [T], on: [number], name: syntax, combine: add}
  lane_min: {form: reduction, operands: [T], on: [number], name: syntax, combine: min}
  lane_max: {form: reduction, operands: [T], on: [number], name: syntax, combine: max}
  lane_any: {form: reduction, operands: [T], on: [bool], name: syntax, combine: bit_or}
  lane_all: {form: reduction, operands: [T], on: [bool], name: syntax, combine: bit_and}

  cast: {form: structure, name: syntax, cost: free}  # (value): never to bool; float to integer saturates
  raw_cast: {form: structure, name: internal, traits: [partial], cost: free}  # (value): float to integer, for a value that fits
  bitcast: {form: structure, name: syntax, cost: free}  # (value): the same number of bytes
  splat: {form: structure, name: syntax, traits: [exact], cost: free}  # (scalar)
  line: {form: structure, name: syntax, traits: [exact], cost: free}  # (lane 0, lane 1, ...)
  lane: {form: structure, name: syntax, traits: [partial, exact], cost: free}  # (line, index)
  if: {form: structure, name: syntax, traits: [exact]}  # (condition, then, otherwise): evaluates one of the two
  and: {form: structure, name: syntax}  # (left, right): scalars; evaluates `right` only if needed
  or: {form: structure, name: syntax}
  join: {form: structure, name: syntax}  # (first, second): a pair or a complex number in each lane
  real: {form: structure, name: syntax}  # (complex)
  imag: {form: structure, name: syntax}
  pack: {form: structure, name: syntax}  # (line): every two lanes as one pair
  unpack: {form: structure, name: syntax}  # (pairs)

  prefetch: {form: hint, result: none, name: syntax}  # (place): it will soon be read

  # The operands follow the place, whose element is T.
  atomic_add: {form: atomic, operands: [T], on: [i32, u32, i64, u64, f32, f64], traits: [commutative]}
  atomic_sub: {form: atomic, operands: [T], on: [i32, u32, i64, u64, f32, f64]}
  atomic_min: {form: atomic, operands: [T], on: [i32, u32, i64, u64, f32, f64], traits: [commutative]}
  atomic_max: {form: atomic, operands: [T], on: [i32, u32, i64, u64, f32, f64], traits: [commutative]}
  atomic_and: {form: atomic, operands: [T], on: [i32, u32, i64, u64], traits: [commutative]}
  atomic_or: {form: atomic, operands: [T], on: [i32, u32, i64, u64], traits: [commutative]}
  atomic_xor: {form: atomic, operands: [T], on: [i32, u32, i64, u64], traits: [commutative]}
  atomic_exchange: {form: atomic, operands: [T], on: [i32, u32, i64, u64, f32, f64]}
  atomic_cas: {form: atomic, operands: [T, T], on: [i32, u32, i64, u64, f32, f64]}
  atomic_load: {form: atomic, operands: [], on: [i32, u32, i64, u64, f32, f64]}
  atomic_store: {form: atomic, operands: [T], on: [i32, u32, i64, u64, f32, f64], result: none}
  fence: {form: structure, result: none, name: syntax}  # (): orders accesses to tensors, by way of atomics
  # A barrier, then a read of shared memory that the compiler knows to give every unit the same value.
  uniform_load: {form: atomic, operands: [], on: [number, bool], name: internal}

  plane_sum: {form: plane, operands: [T], on: [number, complex], combine: add, portable: planes.reduce}
  plane_prod: {form: plane, operands: [T], on: [number], combine: mul, portable: planes.reduce}
  plane_min: {form: plane, operands: [T], on: [number], combine: min, portable: planes.reduce}
  plane_max: {form: plane, operands: [T], on: [number], combine: max, portable: planes.reduce}
  plane_any: {form: plane, operands: [T], on: [bool], combine: bit_or, portable: planes.reduce}
  plane_all: {form: plane, operands: [T], on: [bool], combine: bit_and, portable: planes.reduce}
  plane_inclusive_sum: {form: plane, operands: [T], on: [number], portable: planes.inclusive_sum}
  plane_exclusive_sum: {form: plane, operands: [T], on: [number], portable: planes.exclusive_sum}
  plane_elect: {form: plane, operands: [], result: bool, portable: planes.elect}
  plane_ballot: {form: plane, operands: [bool], result: ballot, portable: planes.ballot}
  plane_broadcast: {form: plane, operands: [T, int], on: [number, bool, storage, pair, complex], portable: planes.broadcast}
  plane_shuffle: {form: plane, operands: [T, int], on: [number, bool, storage, pair, complex]}
  plane_shuffle_xor: {form: plane, operands: [T, int], on: [number, bool, storage, pair, complex], portable: planes.shuffle_xor}
  plane_shuffle_up: {form: plane, operands: [T, int], on: [number, bool, storage, pair, complex], portable: planes.shuffle_up}
  plane_shuffle_down: {form: plane, operands: [T, int], on: [number, bool, storage, pair, complex], portable: planes.shuffle_down}

  # What a plane does with fragments, and a cube with tiles. The operands are the tiles after the one that is written.
  matrix_new: {form: matrix, result: none, name: syntax}
  matrix_fill: {form: matrix, result: none, name: syntax}  # then the value
  matrix_load: {form: matrix, operands: [T], result: none, name: syntax}
  matrix_store: {form: matrix, operands: [T], result: none, name: syntax}
  matrix_cast: {form: matrix, operands: [T], result: none, name: syntax}
  matrix_map: {form: matrix, result: none, name: syntax}  # then each element's value
  matrix_reduce_add: {form: matrix, operands: [T], result: none, name: syntax}
  matrix_reduce_max: {form: matrix, operands: [T], result: none, name: syntax}
  matrix_reduce_min: {form: matrix, operands: [T], result: none, name: syntax}
  matrix_reduce_fmax: {form: matrix, operands: [T], result: none, name: syntax}
  matrix_reduce_fmin: {form: matrix, operands: [T], result: none, name: syntax}
  mma: {form: matrix, operands: [T, T], result: none, name: syntax}
  arrive: {form: copy, result: none, name: syntax}
  wait: {form: copy, result: none, name: syntax}
  copy_async: {form: copy, operands: [T, T], result: none, name: syntax}  # the source and the barrier
  tile_load: {form: copy, operands: [T, T], result: none, name: syntax}  # the same, then the position
  tile_store: {form: copy, operands: [T], result: none, name: syntax}  # then the position

  # The instructions that those become, where a target spells them. A product takes a unit's share of A, B and C.
  mma_f16: {form: product, name: syntax}
  mma_bf16: {form: product, name: syntax}
  mma_tf32: {form: product, name: syntax}
  mma_f32: {form: product, name: syntax}
  mma_i8: {form: product, name: syntax}
  mma_u8: {form: product, name: syntax}
  round_pair_f16: {form: instruction, name: syntax}  # (low, high): two f32, rounded into the halves of a word
  round_pair_bf16: {form: instruction, name: syntax}
  load_matrices: {form: instruction, name: syntax}  # (this lane's row of 16 bytes in shared memory): four words
  load_matrices_transposed: {form: instruction, name: syntax}
  barrier_open: {form: instruction, result: none, name: syntax}  # (barrier, units)
  barrier_arrive: {form: instruction, result: none, name: syntax}  # (barrier)
  barrier_wait: {form: instruction, result: none, name: syntax}  # (barrier, the parity of its phase)
  barrier_track: {form: instruction, result: none, name: syntax}  # (barrier): it also waits for this unit's chunks
  copy_chunk: {form: instruction, result: none, name: syntax}  # (shared place, tensor, offset): 16 aligned bytes
  load_tile: {form: instruction, result: none, name: syntax}  # (tile, map, barriers, which, bytes, position from the last axis)
  store_tile: {form: instruction, result: none, name: syntax}  # (tile, map, position): returns once it is written
  fence_tiles: {form: instruction, result: none, name: syntax}  # orders this unit's writes before a later `store_tile`
