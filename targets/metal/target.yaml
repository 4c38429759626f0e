target: metal
doc: Metal Shading Language 2.3 or later. Plane operations need the GPU family Apple 7 or Mac 2.
extends: _cpp
extension: .metal
runner: metal
own_types: {bf16: bfloat}

abilities: {indirect_dispatch: true, planes: true, narrowest_plane: 4, widest_plane: 64}
limits: {units: 1024, cube_dim: [1024, 1024, 1024], shared_bytes: 32768, shared_granule: 16, buffers: 30}

lines:
  widest: 4
  aligned_to_size: true
  broadcasts: [add, sub, mul, div, trunc_div, trunc_rem, raw_shl, raw_shr, bit_and, bit_or, bit_xor, eq, ne, lt, le, gt, ge]
  lanes: [.x, .y, .z, .w]

# Metal has no f64. Its bfloat needs version 3.1 and may flush subnormals, so portable code converts bf16.
types:
  bool: {name: bool, line: "bool{n}"}
  i8: {name: char, line: "char{n}", stored_only: true}
  u8: {name: uchar, line: "uchar{n}", stored_only: true}
  i16: {name: short, line: "short{n}", stored_only: true}
  u16: {name: ushort, line: "ushort{n}", stored_only: true}
  i32: {name: int, line: "int{n}", lowest: (-2147483647 - 1)}
  u32: {name: uint, line: "uint{n}", literal: "{0}u"}
  i64: {name: long, line: "long{n}", literal: "{0}L", lowest: (-9223372036854775807L - 1)}
  u64: {name: ulong, line: "ulong{n}", literal: "{0}UL"}
  f16: {name: half, line: "half{n}", stored_only: true}
  f32: {name: float, line: "float{n}", literal: "{0}f", inf: INFINITY, nan: NAN}

syntax:
  unroll_by: "#pragma clang loop unroll_count({0})"
  shared: threadgroup {type} {name}[{length}]
  table: constant {type} {name}[{length}] = {{values}}
  atomic_type: atomic_{type}
  atomic_read: atomic_load_explicit(&{place}, memory_order_relaxed)
  atomic_write: atomic_store_explicit(&{place}, {0}, memory_order_relaxed)
  sync_cube: threadgroup_barrier(mem_flags::mem_threadgroup);
  sync_cube_global: threadgroup_barrier(mem_flags::mem_threadgroup | mem_flags::mem_device);
  sync_plane: simdgroup_barrier(mem_flags::mem_threadgroup | mem_flags::mem_device);

builtins:
  UNIT_POS_X: "{type}(thread_id.x)"
  UNIT_POS_Y: "{type}(thread_id.y)"
  UNIT_POS_Z: "{type}(thread_id.z)"
  CUBE_POS_X: "{type}(group_id.x)"
  CUBE_POS_Y: "{type}(group_id.y)"
  CUBE_POS_Z: "{type}(group_id.z)"
  CUBE_COUNT_X: "{type}(group_count.x)"
  CUBE_COUNT_Y: "{type}(group_count.y)"
  CUBE_COUNT_Z: "{type}(group_count.z)"
  PLANE_DIM: "{type}(simd_width)"
  PLANE_POS: "{type}(simd_group)"
  UNIT_POS_PLANE: "{type}(simd_lane)"

casts:
  any to any: "{type}({0})"
bitcasts:
  any to any: as_type<{type}>({0})

# The functions of `precise` keep their accuracy whatever the compiler's options.
operations:
  trunc_rem: {int: "%", float: "precise::fmod"}
  bit_and: {bool: "&&", any: "&"}
  bit_or: {bool: "||", any: "|"}
  bit_xor: {bool: "!=", any: ^}
  where: {any scalar: "?:", any line: "select({2}, {1}, {0})"}
  abs: {float: fabs, signed: abs}
  min: {int: min}
  max: {int: max}
  fmin: precise::fmin
  fmax: precise::fmax
  floor: floor
  ceil: ceil
  trunc: trunc
  round: rint
  sqrt: precise::sqrt
  rsqrt: precise::rsqrt
  exp: precise::exp
  exp2: precise::exp2
  log: precise::log
  log2: precise::log2
  log10: precise::log10
  copysign: copysign
  pow: precise::pow
  sin: precise::sin
  cos: precise::cos
  tan: precise::tan
  asin: precise::asin
  acos: precise::acos
  atan: precise::atan
  atan2: precise::atan2
  sinh: precise::sinh
  cosh: precise::cosh
  tanh: precise::tanh
  asinh: precise::asinh
  acosh: precise::acosh
  atanh: precise::atanh
  fma: fma
  strict_add: {f32 scalar: strict_add_f32}
  strict_sub: {f32 scalar: strict_sub_f32}
  strict_mul: {f32 scalar: strict_mul_f32}
  strict_div: {f32 scalar: strict_div_f32}
  strict_fma: {f32 scalar: strict_fma_f32}
  isnan: isnan
  isinf: isinf
  mul_hi: {i32: mulhi, u32: mulhi}
  sat_add: {i32: addsat, u32: addsat}
  sat_sub: {i32: subsat, u32: subsat}
  rotl: {u32: rotate}
  rotr: {u32: "rotate({0}, -{1})"}
  popcount: {i32: popcount, u32: popcount}
  clz: {i32: clz, u32: clz}
  ctz: {i32: ctz, u32: ctz}
  bit_reverse: {i32: reverse_bits, u32: reverse_bits}
  lane_any: any
  lane_all: all
  # Threadgroup memory has no atomic_float, so floats are added by compare-and-swap.
  atomic_add: {int: "atomic_fetch_add_explicit(&{place}, {0}, memory_order_relaxed)"}
  atomic_sub: atomic_fetch_sub_explicit(&{place}, {0}, memory_order_relaxed)
  atomic_min: atomic_fetch_min_explicit(&{place}, {0}, memory_order_relaxed)
  atomic_max: atomic_fetch_max_explicit(&{place}, {0}, memory_order_relaxed)
  atomic_and: atomic_fetch_and_explicit(&{place}, {0}, memory_order_relaxed)
  atomic_or: atomic_fetch_or_explicit(&{place}, {0}, memory_order_relaxed)
  atomic_xor: atomic_fetch_xor_explicit(&{place}, {0}, memory_order_relaxed)
  atomic_exchange: atomic_exchange_explicit(&{place}, {0}, memory_order_relaxed)
  atomic_cas: compare_and_swap
  fence: atomic_thread_fence(mem_flags::mem_device, memory_order_seq_cst, thread_scope_device)
  atomic_load: atomic_load_explicit(&{place}, memory_order_relaxed)
  atomic_store: atomic_store_explicit(&{place}, {0}, memory_order_relaxed)
  # SIMD-group functions take neither bool nor 64 bits, and only simd_shuffle takes an operand that differs by lane.
  plane_sum: {i32: simd_sum, u32: simd_sum, f32: simd_sum}
  plane_prod: {i32: simd_product, u32: simd_product, f32: simd_product}
  plane_min: {i32: simd_min, u32: simd_min}
  plane_max: {i32: simd_max, u32: simd_max}
  plane_inclusive_sum: {i32: simd_prefix_inclusive_sum, u32: simd_prefix_inclusive_sum, f32: simd_prefix_inclusive_sum}
  plane_exclusive_sum: {i32: simd_prefix_exclusive_sum, u32: simd_prefix_exclusive_sum, f32: simd_prefix_exclusive_sum}
  plane_any: simd_any
  plane_all: simd_all
  plane_elect: simd_is_first
  plane_ballot: plane_ballot
  plane_shuffle: {i32: simd_shuffle, u32: simd_shuffle, f32: simd_shuffle}

fast_operations:
  min: {float: "precise::fmin"}
  max: {float: "precise::fmax"}
  exp: fast::exp
  exp2: fast::exp2
  log: fast::log
  log2: fast::log2
  log10: fast::log10
  plane_min: {f32: simd_min}
  plane_max: {f32: simd_max}

architectures:
  apple7:  # the M1, the A14 and all later GPUs of Apple's
    abilities: {narrowest_plane: 32, widest_plane: 32}
    syntax:
      aligned_shared: threadgroup {type} {name}[{length}]  # nothing here needs more than an item's alignment
    operations: {mma_f16: mma_half, mma_bf16: mma_float, mma_tf32: mma_float, mma_f32: mma_float}
    matrices:
      f32: &simdgroup
        plane: 32
        held_as: f32
        sums: f32
        matrix_a: &pairs {rows: [lane1, lane2, lane4], columns: [slot0, lane0, lane3]}
        matrix_b: *pairs
        accumulator: *pairs
      f16: *simdgroup
      bf16: *simdgroup
      tf32: *simdgroup

reserved: >-
  strict_(add|sub|mul|div|fma)_f32
  kernel vertex fragment device constant thread threadgroup threadgroup_imageblock ray_data object_data metal
  (packed_)?(bool|u?char|u?short|u?int|u?long|half|bfloat|float|double)(\d+(x\d)?)? atomic_u?int
  (METAL|BFLT)_\w+ MAX(HALF|BFLOAT) HUGE_VAL\w*

# All that `using namespace metal` brings in: a function of the same name would be ambiguous.
library: >-
  atomic_(fetch_[a-z]+|load|store|exchange|min|max|compare_exchange_weak)_explicit atomic_(bool|float|ulong|thread_fence)
  (simd|quad)_(active_threads_mask|all|and|any|ballot|broadcast(_first)?|is_\w+|max|min|or|prefix_\w+|product|sum|vote|xor)
  (simd|quad)_shuffle\w* simdgroup_\w+ memory_order\w* thread_scope\w* (un)?pack_\w+_to_\w+ get_(num_samples|sample_position)
  is_(arithmetic|array|class|const|convertible|enum|floating_point|integral|pointer|same|scalar|(un)?signed|void)(_v)?
  (add|remove)_(const|cv|extent|pointer|reference|volatile)(_t)? make_((un)?signed(_t)?|filled_simdgroup_matrix) enable_if(_t)?
  atomic vec packed_vec matrix array array_ref sampler (texture|depth)(\d|cube|_buffer)\w* imageblock\w* mesh\w*
  access coord address filter mip_filter compare_func border_color component level bias gradient\w+ min_lod_clamp
  uniform interpolant interpolation topology raytracing numeric_limits conditional decay declval extent rank
  (true|false)_type (integral|bool)_constant void_t nullptr_t tensor\w* extents dextents dynamic_extent
  absdiff r?hadd mad(hi|sat|24) mul24 rotate (extract|insert)_bits (f?(min|max|median))3 clamp saturate sign mix step
  smoothstep fract divide powr (sin|cos|tan)pi cross dot (distance|length)(_squared)? normalize faceforward reflect
  refract determinant transpose dfd[xy] fwidth discard_fragment isordered
