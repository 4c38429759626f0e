target: cpu
doc: C11 with GNU vector types, for GCC and Clang. One thread runs a whole cube, and its units are loops.
extends: _c
extension: .c
runner: cpu
device: cpu

abilities:
  unit_loops: true
  hoists_checks: true
  trapping_division: true
  longest_chain: 20
  stack_bytes: 65536
  wide_atomics: true
limits: {cubes: [2147483647, 1, 1]}

lines:
  widest: 16
  bitcast_bytes: 16
  aligned_to_element: true
  masks: true
  functions: false
  broadcasts: [add, sub, mul, div, trunc_div, trunc_rem, raw_shl, raw_shr, bit_and, bit_or, bit_xor]
  splat: splat_{type}({0})
  build: ({type}){{lanes}}
  shuffle: SHUFFLE({0}, {1}, {signed}, {lanes})
  load: "*(const {type} *){address}"
  store: "*({type} *){address} = {0}"
  stream: "stream_{type}(({type} *){address}, {0})"
  registers:
    least_bytes: 16
    each_part: FOR_PARTS({counter}, {0})
    each_lane: FOR_LANES({counter}, {0})
    part: "{0}.part[{1}]"
    lane: "{0}.lane[{1}]"
    known_lane: LANE({0}, {1})
    load: "((const {type} *){address})[{part}]"
    store: "(({type} *){address})[{part}] = {0}"
    stream: "stream_{type}(({type} *){address} + {part}, {0})"
    join: join_{type}({0})
    split: split_{type}({0})

types:
  i8: {name: int8_t, line: "i8x{n}", stored_only: true}
  u8: {name: uint8_t, line: "u8x{n}", stored_only: true}
  i16: {name: int16_t, line: "i16x{n}", stored_only: true}
  u16: {name: uint16_t, line: "u16x{n}", stored_only: true}
  i32: {name: int, line: "i32x{n}", lowest: INT32_MIN, format: "%d"}
  u32: {name: unsigned, line: "u32x{n}", literal: "{0}u", format: "%u"}
  i64: {name: int64_t, line: "i64x{n}", literal: "INT64_C({0})", lowest: INT64_MIN, format: '%" PRId64 "'}
  u64: {name: uint64_t, line: "u64x{n}", literal: "UINT64_C({0})", format: '%" PRIu64 "'}
  f16: {name: float16, line: "f16x{n}", stored_only: true}
  f32: {name: float, line: "f32x{n}", literal: "{0}f", inf: INFINITY, nan: NAN, format: "%g"}
  f64: {name: double, line: "f64x{n}", inf: (double)INFINITY, nan: (double)NAN, format: "%g"}

syntax:
  unroll_by: "#pragma GCC unroll {0}"
  shared: _Alignas(64) {type} {name}[{length}]
  array: _Alignas(64) {type} {name}[{length}]
  large_array: THREAD_ARRAY({type}, {name}, {length})
  function: static inline {result} {name}({parameters})
  print: printf({arguments})
  prefetch: prefetch_beyond(&{place}, {ahead}, {level})

builtins:
  CUBE_POS_X: cube

casts:
  f16 to f32 scalar: f16_to_f32
  f32 to f16 scalar: f32_to_f16
  any to any line: "{source}_to_{type}({0})"
bitcasts:
  any to any line: ({type}){0}
  int to int: ({type}){0}
  f32 to u32: f32_to_bits
  f32 to i32: ({type})f32_to_bits({0})
  f64 to u64: f64_to_bits
  f64 to i64: ({type})f64_to_bits({0})
  u16 to f16 scalar: f16_from_bits
  int to f32: f32_from_bits
  int to f64: f64_from_bits

# The C library's exponentials and angles are calls that no compiler vectorises, so the portable ones stand in.
operations:
  raw_shl:  # C leaves a shift into or out of the sign undefined
    signed scalar: ({type})(({unsigned}){0} << {1})
    signed line: ({type})(({unsigned}){0} << {1})
    unsigned: "<<"
  trunc_rem: {int: "%", f32: fmodf, f64: fmod}
  # To GCC, a line that is computed need not have the very type of one that is read.
  if: {any scalar: "?:", any line: "{0} ? ({type}){1} : ({type}){2}"}
  where: {any scalar: "?:", any line: "select_{type}({0}, {1}, {2})"}
  abs: {f32: fabsf, f64: fabs, float line: use numbers.absolute}
  min: {f32 line: "min_{type}({0}, {1})"}
  max: {f32 line: "max_{type}({0}, {1})"}
  copysign: {f32: copysignf, f64: copysign, float line: use numbers.copy_sign}
  floor: {f32: floorf, f64: floor}
  ceil: {f32: ceilf, f64: ceil}
  trunc: {f32: truncf, f64: trunc}
  round: {f32: rintf, f64: rint}
  sqrt: {f32: sqrtf, f64: sqrt}
  exp: {float scalar: use exponentials.strict_exp, float line: use exponentials.strict_exp}
  tanh: {float scalar: use exponentials.strict_tanh, float line: use exponentials.strict_tanh}
  erf: {float scalar: use exponentials.strict_erf, float line: use exponentials.strict_erf}
  clz: {u32 line: use integers.leading_zeros_by_exponent}
  mul_hi: {u32 scalar: "(unsigned)((uint64_t){0} * {1} >> 32)", u32 line: "mul_hi_{type}({0}, {1})"}
  dot4: {i32 line: "dot4_signed_{type}({0}, {1}, {2})", u32 line: "dot4_unsigned_{type}({0}, {1}, {2})"}
  dot4_mixed: {i32 line: "dot4_mixed_{type}({0}, {1}, {2})"}
  dot4_small: {i32 line: "dot4_small_{type}({0}, {1}, {2})"}
  fma: {f32: fmaf, f64: fma}
  strict_add: {f32 scalar: strict_add_f32, f64 scalar: strict_add_f64, float line: "strict_add_{type}({0}, {1})"}
  strict_sub: {f32 scalar: strict_sub_f32, f64 scalar: strict_sub_f64, float line: "strict_sub_{type}({0}, {1})"}
  strict_mul: {f32 scalar: strict_mul_f32, f64 scalar: strict_mul_f64, float line: "strict_mul_{type}({0}, {1})"}
  strict_div: {f32 scalar: strict_div_f32, f64 scalar: strict_div_f64, float line: "strict_div_{type}({0}, {1})"}
  strict_fma: {f32 scalar: strict_fma_f32, f64 scalar: strict_fma_f64, float line: "strict_fma_{type}({0}, {1}, {2})"}
  prefetch: __builtin_prefetch(&{place}, 0, 3)
  atomic_add: {int: "__atomic_fetch_add(&{place}, {0}, __ATOMIC_RELAXED)", f32: atomic_add_f32, f64: atomic_add_f64}
  atomic_sub: __atomic_fetch_sub(&{place}, {0}, __ATOMIC_RELAXED)
  atomic_min: {i32: atomic_min_i32, u32: atomic_min_u32, i64: atomic_min_i64, u64: atomic_min_u64}
  atomic_max: {i32: atomic_max_i32, u32: atomic_max_u32, i64: atomic_max_i64, u64: atomic_max_u64}
  atomic_and: __atomic_fetch_and(&{place}, {0}, __ATOMIC_RELAXED)
  atomic_or: __atomic_fetch_or(&{place}, {0}, __ATOMIC_RELAXED)
  atomic_xor: __atomic_fetch_xor(&{place}, {0}, __ATOMIC_RELAXED)
  atomic_exchange: __atomic_exchange_n(&{place}, {0}, __ATOMIC_RELAXED)
  atomic_cas: {i32: atomic_cas_i32, u32: atomic_cas_u32, i64: atomic_cas_i64, u64: atomic_cas_u64}
  fence: __atomic_thread_fence(__ATOMIC_SEQ_CST)  # on x86 no weaker one orders the stores that stream
  atomic_load: __atomic_load_n(&{place}, __ATOMIC_RELAXED)
  atomic_store: __atomic_store_n(&{place}, {0}, __ATOMIC_RELAXED)

reserved: >-
  prefetch_beyond THREAD_ARRAY SHUFFLE STREAM_(CHUNK|IN_CHUNKS) OPAQUE Eight strict_(add|sub|mul|div|fma)_f(32|64)(x\d+(_part)?)?
  run_cube first_cube end_cube cubebuild_\w+ (float|double)_t
  ((splat|stream|min|max|mul_hi|dot4_(signed|unsigned|mixed|small)|select|join|split|[iuf]\d+_to)_)?[iuf]\d+x\d+(_part|_line)? FOR_(PARTS|LANES) LANE 
  CONVERTS_HALVES FloatBits f32_(from|to)_half_bits (PART_LANES|LANES_OF)_\d+
  u?int_(least|fast)\d+_t u?intmax_t U?INT(_LEAST|_FAST)?(\d+|MAX|PTR)_(MAX|MIN|C|WIDTH) (PRI|SCN)[diouxX]\w+
  (PTRDIFF|SIG_ATOMIC|WCHAR|WINT|FILENAME|FOPEN|TMP)_(MAX|MIN) MATH_ERR\w+ SEEK_\w+ [LP]_(tmpnam|tmpdir|ctermid) i386

library: >-
  FILE fpos_t s?size_t off_t va_list v?(f|s|sn|d|as)?(printf|scanf) f?(put|get)(c|s|w|char) ungetc getline getdelim
  f(open|close|flush|read|write|seek|tell|eof|error|ileno|[gs]etpos) freopen setv?buf rewind perror clearerr
  tmp(file|nam) p(open|close) imax(abs|div) wchar_t signgam nexttoward[fl]? scalb[fl]?
