target: opencl
doc: OpenCL C 1.2. It needs no extension for f16, and uses subgroups for planes where the device has them.
extends: _c
extension: .cl
runner: opencl
prelude: prelude.j2

abilities: {planes: true, longest_chain: 20, wide_atomics: true}
# OpenCL guarantees a single unit a cube; 256 is what the GPUs in use all offer.
limits: {units: 256, shared_bytes: 32768, buffers: 120}

lines:
  widest: 16
  masks: true
  indexed: false
  aligned_to_size: true
  broadcasts: [add, sub, mul, div, trunc_div, trunc_rem, shl, shr, raw_shl, raw_shr, bit_and, bit_or, bit_xor, eq, ne, lt, le, gt, ge]
  lanes: [.x, .y, .z, .w]
  wide_lanes: [.s0, .s1, .s2, .s3, .s4, .s5, .s6, .s7, .s8, .s9, .sa, .sb, .sc, .sd, .se, .sf]
  splat: ({type})({0})
  build: ({type})({lanes})
  load: vload{n}({item}, {pointer})
  store: vstore{n}({0}, {item}, {pointer})

types:
  i8: {name: char, line: "char{n}", stored_only: true}
  u8: {name: uchar, line: "uchar{n}", stored_only: true}
  i16: {name: short, line: "short{n}", stored_only: true}
  u16: {name: ushort, line: "ushort{n}", stored_only: true}
  i32: {name: int, line: "int{n}", lowest: INT_MIN, format: "%d"}
  u32: {name: uint, line: "uint{n}", literal: "{0}u", format: "%u"}
  i64: {name: long, line: "long{n}", literal: "{0}L", lowest: LONG_MIN, format: "%ld"}
  u64: {name: ulong, line: "ulong{n}", literal: "{0}UL", format: "%lu"}
  f16:
    name: half
    stored_only: true
    load: vload_half{n}({item}, {pointer})
    store: vstore_half{n}({0}, {item}, {pointer})
    load_unaligned: load_halves{n}({address})
    store_unaligned: store_halves{n}({0}, {address})
    pointer: ((global half *)({0}))
  f32: {name: float, line: "float{n}", literal: "{0}f", inf: INFINITY, nan: NAN, format: "%g"}
  f64: {name: double, line: "double{n}", inf: (double)INFINITY, nan: (double)NAN, format: "%g", feature: f64}

syntax:
  prefetch: prefetch_beyond(&{place}, {ahead}, {level})
  unroll_by: "#pragma unroll {0}"
  shared: local {type} {name}[{length}]
  struct: |  # OpenCL C has no static assertion
    typedef struct {
    {members}
    } {name};
    typedef char {name}_has_{size}_bytes[sizeof({name}) == {size} ? 1 : -1];
  aligned_struct: |
    typedef struct __attribute__((aligned({align}))) {
    {members}
    } {name};
    typedef char {name}_has_{size}_bytes[sizeof({name}) == {size} ? 1 : -1];
  table: constant {type} {name}[{length}] = {{values}}
  tensor_atomic: "{name}_device_{type}"  # atomics.j2 defines these
  sync_cube: barrier(CLK_LOCAL_MEM_FENCE);
  sync_cube_global: barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
  sync_plane: sync_plane();
  print: printf({arguments})

builtins:
  ABSOLUTE_POS_X: ({type})get_global_id(0)
  ABSOLUTE_POS_Y: ({type})get_global_id(1)
  ABSOLUTE_POS_Z: ({type})get_global_id(2)
  UNIT_POS_X: ({type})get_local_id(0)
  UNIT_POS_Y: ({type})get_local_id(1)
  UNIT_POS_Z: ({type})get_local_id(2)
  CUBE_POS_X: ({type})get_group_id(0)
  CUBE_POS_Y: ({type})get_group_id(1)
  CUBE_POS_Z: ({type})get_group_id(2)
  CUBE_COUNT_X: ({type})get_num_groups(0)
  CUBE_COUNT_Y: ({type})get_num_groups(1)
  CUBE_COUNT_Z: ({type})get_num_groups(2)
  PLANE_DIM: ({type})PLANE_DIM

casts:
  any to f16: null
  f16 to any: null
  any to any line: convert_{type}({0})
saturating_casts:
  f32 to u32: convert_{type}_sat(fmax({0}, 0.0f))  # by itself, Intel's runtime takes NaN to the largest value
  any to any: convert_{type}_sat({0})
bitcasts:
  any to any: as_{type}({0})

operations:
  prefetch: prefetch_beyond(&{place}, 0, 1)
  shl: "<<"  # the language takes the count modulo the width
  shr: ">>"
  where: {any scalar: "?:", any line: "select({2}, {1}, {0})"}
  abs: {float: fabs, signed: "as_{type}(abs({0}))"}
  min: {int: min}
  max: {int: max}
  fmin: fmin
  fmax: fmax
  floor: floor
  ceil: ceil
  trunc: trunc
  # With AVX-512, PoCL's fmod never returns for some lines of eight f64.
  trunc_rem: {int: "%", f32: fmod, f64 scalar: fmod}
  round: rint
  sqrt: sqrt
  rsqrt: rsqrt
  exp: exp
  exp2: exp2
  expm1: expm1
  log: log
  log2: log2
  log10: log10
  cbrt: cbrt
  copysign: copysign
  log1p: log1p
  pow: pow
  # On PoCL 3.1, one huge angle in a line of f32 spoils the other lanes.
  sin: {f64: sin}
  cos: {f64: cos}
  tan: {f64: tan}
  asin: asin
  acos: acos
  atan: atan
  atan2: atan2
  sinh: sinh
  cosh: cosh
  tanh: {f64: tanh}  # in f32, PoCL 3.1's stops one step short of 1
  asinh: asinh
  acosh: acosh
  atanh: atanh
  erf: {f64: erf}  # in f32, PoCL 3.1's takes a line lane by lane
  hypot: hypot
  fma: fma
  strict_add: {f32 scalar: strict_add_f32, f64 scalar: strict_add_f64}
  strict_sub: {f32 scalar: strict_sub_f32, f64 scalar: strict_sub_f64}
  strict_mul: {f32 scalar: strict_mul_f32, f64 scalar: strict_mul_f64}
  strict_div: {f32 scalar: strict_div_f32, f64 scalar: strict_div_f64}
  strict_fma: fma
  isnan: isnan
  isinf: isinf
  mul_hi: mul_hi
  dot4: {i32 scalar: dot4_signed, u32 scalar: dot4_unsigned}
  dot4_mixed: {i32 scalar: dot4_mixed}
  sat_add: add_sat
  sat_sub: sub_sat
  rotl: rotate
  rotr: rotate({0}, -{1})
  popcount: popcount
  clz: clz
  lane_any: any
  lane_all: all
  atomic_add: {i64: atom_add, u64: atom_add, int: atomic_add}
  atomic_sub: {i64: atom_sub, u64: atom_sub, any: atomic_sub}
  atomic_min: {i64: atom_min, u64: atom_min, any: atomic_min}
  atomic_max: {i64: atom_max, u64: atom_max, any: atomic_max}
  atomic_and: {i64: atom_and, u64: atom_and, any: atomic_and}
  atomic_or: {i64: atom_or, u64: atom_or, any: atomic_or}
  atomic_xor: {i64: atom_xor, u64: atom_xor, any: atomic_xor}
  atomic_exchange: {i64: atom_xchg, u64: atom_xchg, any: atomic_xchg}
  atomic_cas: {i64: atom_cmpxchg, u64: atom_cmpxchg, any: atomic_cmpxchg}
  fence: atomic_work_item_fence(CLK_GLOBAL_MEM_FENCE, memory_order_acq_rel, memory_scope_device)
  atomic_load: {i64: "atom_or(&{place}, 0L)", u64: "atom_or(&{place}, 0UL)", any: "atomic_or(&{place}, 0)"}
  atomic_store: {i64: atom_xchg, u64: atom_xchg, any: atomic_xchg}
  plane_shuffle: {i32: plane_shuffle, u32: plane_shuffle, f32: plane_shuffle}
  # These are for PoCL alone: see pocl.j2.
  sync_region: sync_region()
  join_branches: join_branches()
  whole_mask: whole_{type}({0})

fast_operations:
  min: {float: fmin}
  max: {float: fmax}

reserved: >-
  kernel global local constant private generic read_only write_only read_write uniform pipe half quad complex imaginary
  vec_step (u?char|u?short|u?int|u?long|half|float|double|bool|quad)(\d+(x\d+)?)? image\w+_t sampler_t event_t queue_t
  (CLK?|cl|cles|POCL|LLVM|CLANG|ATOMIC)_\w+ (as|convert)_(u?char|u?short|u?int|u?long|half|float|double|size_t)\w*
  v(load|store)a?(_half)?\d*(_rt[enpz])? memory_(order|scope)\w* MAX_WORK_DIM (load|store)_halves\d+
  strict_(add|sub|mul|div)_f(32|64) prefetch_beyond
  dot4_(signed|unsigned|mixed) dot_(acc_sat_)?4x8packed_\w+ begin_regions sync_region join_branches whole_(int|long)\d+

library: >-
  (native|half)_(cos|divide|exp\d*|log\d*|powr|recip|r?sqrt|sin|tan) fast_(distance|length|normalize)
  (atomic|atom|sub_group|work_group|async_work_group|read_image|write_image)_\w+ to_(global|local|private)
  get_(work|global|local|num|group|enqueued|image|sub_group|max_sub_group|fence|kernel|pipe|default)\w*
  (a?(sin|cos|tan)|atan2)pi abs_diff r?hadd clamp ctz mad(_hi|_sat|24)? mul24 rotate upsample degrees radians mix step
  smoothstep sign cross dot distance length normalize fract lgamma_r maxmag minmag pown powr rootn bitselect shuffle2?
  is(equal|notequal|ordered) prefetch wait_group_events (read_|write_)?mem_fence
