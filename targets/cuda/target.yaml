target: cuda
doc: CUDA C++ for NVRTC or nvcc, for any architecture from sm_75.
extends: _cpp
extension: .cu
runner: cuda

abilities: {planes: true, narrowest_plane: 32, widest_plane: 32, wide_atomics: true}
limits:
  units: 1024
  cube_dim: [1024, 1024, 64]
  shared_bytes: 65536
  static_shared_bytes: 49152
  buffers: 480
  cubes: [2147483647, 65535, 65535]

# A line is an aligned struct, so that it moves in 128-bit loads; its arithmetic is defined lane by lane where used.
lines:
  widest: 16
  operators: false
  functions: false
  overloads: true
  splat: "{type}::splat({0})"
  build: "{type}{{lanes}}"
  load: "{type}::load({array}, {offset})"
  store: "{type}::store({array}, {offset}, {0})"
  runs_in_tensors_only: true

types:
  bool: {name: bool, line: "boolx{n}", format: "%s"}
  i8: {name: signed char, line: "i8x{n}", stored_only: true}
  u8: {name: unsigned char, line: "u8x{n}", stored_only: true}
  i16: {name: short, line: "i16x{n}", stored_only: true}
  u16: {name: unsigned short, line: "u16x{n}", stored_only: true}
  i32: {name: int, line: "i32x{n}", lowest: (-2147483647 - 1), format: "%d"}
  u32: {name: unsigned, line: "u32x{n}", literal: "{0}u", format: "%u"}
  i64: {name: long long, line: "i64x{n}", literal: "{0}LL", lowest: (-9223372036854775807LL - 1), format: "%lld"}
  u64: {name: unsigned long long, line: "u64x{n}", literal: "{0}ULL", format: "%llu"}
  f16:
    name: __half
    line: halfx{n}
    stored_only: true
    paired: &with_fma {add: paired_add, sub: paired_sub, mul: paired_mul, neg: paired_neg, fma: paired_fma}
  bf16:
    name: __nv_bfloat16
    line: bfloatx{n}
    stored_only: true
    paired: {add: paired_add, sub: paired_sub, mul: paired_mul, neg: paired_neg}
  f32: {name: float, line: "f32x{n}", literal: "{0}f", inf: __int_as_float(0x7f800000), nan: __int_as_float(0x7fc00000), format: "%g"}
  f64:
    name: double
    line: f64x{n}
    inf: __longlong_as_double(0x7ff0000000000000LL)
    nan: __longlong_as_double(0x7ff8000000000000LL)
    format: "%g"

syntax:
  shared: __shared__ {type} {name}[{length}]
  aligned_shared: __shared__ __align__(128) {type} {name}[{length}]
  dynamic_pool: extern __shared__ __align__(128) unsigned char {name}[]
  dynamic_shared: "{type} *const {name} = reinterpret_cast<{type} *>({pool} + {offset})"
  table: static __device__ const {type} {name}[{length}] = {{values}}
  function: static __device__ {result} {name}({parameters})
  unroll: "#pragma unroll"
  unroll_by: "#pragma unroll {0}"
  resident: __launch_bounds__({0}, {1})
  sync_cube: __syncthreads();
  sync_cube_global: __syncthreads();
  sync_plane: __syncwarp();
  print: printf({arguments})
  line: '#line {number} "{path_without_quotes}"'  # NVRTC copies a quote into PTX unescaped, where it is an error

builtins:
  UNIT_POS_X: ({type})threadIdx.x
  UNIT_POS_Y: ({type})threadIdx.y
  UNIT_POS_Z: ({type})threadIdx.z
  CUBE_POS_X: ({type})blockIdx.x
  CUBE_POS_Y: ({type})blockIdx.y
  CUBE_POS_Z: ({type})blockIdx.z
  CUBE_COUNT_X: ({type})gridDim.x
  CUBE_COUNT_Y: ({type})gridDim.y
  CUBE_COUNT_Z: ({type})gridDim.z
  PLANE_DIM: ({type})warpSize

casts:
  f16 to f32: __half2float
  f32 to f16: __float2half
  bf16 to f32: __bfloat162float
  f32 to bf16: __float2bfloat16
# PTX's conversions saturate, and from f32 to 32 bits they give 0 for NaN. The others give the lowest integer.
saturating_casts:
  f32 to i32: __float2int_rz
  f32 to u32: __float2uint_rz
bitcasts:
  f16 to u16: __half_as_ushort
  bf16 to u16: __bfloat16_as_ushort
  u16 to f16: __ushort_as_half
  f32 to i32: __float_as_int
  f32 to u32: __float_as_uint
  i32 to f32: __int_as_float
  u32 to f32: __uint_as_float
  f64 to i64: __double_as_longlong
  f64 to u64: ({type})__double_as_longlong({0})
  int to f64: __longlong_as_double((long long){0})
  int to int: ({type}){0}

operations:
  trunc_rem: {int: "%", f32: fmodf, f64: fmod}
  abs: {f32: fabsf, f64: fabs, i32: abs, i64: llabs}
  min: {int: min}
  max: {int: max}
  fmin: {f32: fminf, f64: fmin}
  fmax: {f32: fmaxf, f64: fmax}
  floor: {f32: floorf, f64: floor}
  ceil: {f32: ceilf, f64: ceil}
  trunc: {f32: truncf, f64: trunc}
  round: {f32: rintf, f64: rint}
  sqrt: {f32: sqrtf, f64: sqrt}
  rsqrt: {f32: rsqrtf, f64: rsqrt}
  exp: {f32: expf, f64: exp}
  exp2: {f32: exp2f, f64: exp2}
  expm1: {f32: expm1f, f64: expm1}
  log: {f32: logf, f64: log}
  log2: {f32: log2f, f64: log2}
  log10: {f32: log10f, f64: log10}
  cbrt: {f32: cbrtf, f64: cbrt}
  copysign: {f32: copysignf, f64: copysign}
  log1p: {f32: log1pf, f64: log1p}
  pow: {f32: powf, f64: pow}
  sin: {f32: sinf, f64: sin}
  cos: {f32: cosf, f64: cos}
  tan: {f32: tanf, f64: tan}
  asin: {f32: asinf, f64: asin}
  acos: {f32: acosf, f64: acos}
  atan: {f32: atanf, f64: atan}
  atan2: {f32: atan2f, f64: atan2}
  sinh: {f32: sinhf, f64: sinh}
  cosh: {f32: coshf, f64: cosh}
  tanh: {f32: tanhf, f64: tanh}
  asinh: {f32: asinhf, f64: asinh}
  acosh: {f32: acoshf, f64: acosh}
  atanh: {f32: atanhf, f64: atanh}
  erf: {f32: erff, f64: erf}
  hypot: {f32: hypotf, f64: hypot}
  fma: {f32: fmaf, f64: fma}
  strict_add: {f32: __fadd_rn, f64: __dadd_rn}
  strict_sub: {f32: __fsub_rn, f64: __dsub_rn}
  strict_mul: {f32: __fmul_rn, f64: __dmul_rn}
  strict_div: {f32: __fdiv_rn, f64: __ddiv_rn}
  strict_fma: {f32: __fmaf_rn, f64: __fma_rn}
  # NVRTC's give an int, which a line of bool would narrow.
  isnan: bool(isnan({0}))
  isinf: bool(isinf({0}))
  mul_hi: {i32: __mulhi, u32: __umulhi, i64: __mul64hi, u64: __umul64hi}
  dot4: __dp4a
  dot4_mixed: dp4a_u32_s32
  popcount: {i32: __popc, u32: "({type})__popc({0})", int: "({type})__popcll({0})"}
  clz: {i32: __clz, u32: "({type})__clz({0})", int: "({type})__clzll({0})"}
  bit_reverse: {u32: __brev, i32: "({type})__brev({0})", int: "({type})__brevll({0})"}
  # Of the atomics of 64 bits, only the least and the greatest take signed integers, and none subtracts.
  atomic_add:
    i64: (long long)atomicAdd((unsigned long long *)&{place}, (unsigned long long){0})
    f64: atomicAdd
    any: atomicAdd
  atomic_sub:
    i64: (long long)atomicAdd((unsigned long long *)&{place}, 0ULL - (unsigned long long){0})
    u64: atomicAdd(&{place}, 0ULL - {0})
    float: atomicAdd(&{place}, -{0})
    any: atomicSub
  atomic_min: atomicMin
  atomic_max: atomicMax
  atomic_and:
    i64: (long long)atomicAnd((unsigned long long *)&{place}, (unsigned long long){0})
    any: atomicAnd
  atomic_or:
    i64: (long long)atomicOr((unsigned long long *)&{place}, (unsigned long long){0})
    any: atomicOr
  atomic_xor:
    i64: (long long)atomicXor((unsigned long long *)&{place}, (unsigned long long){0})
    any: atomicXor
  atomic_exchange:
    i64: (long long)atomicExch((unsigned long long *)&{place}, (unsigned long long){0})
    f32: atomicExch
    any: atomicExch
  atomic_cas:
    i64: (long long)atomicCAS((unsigned long long *)&{place}, (unsigned long long){0}, (unsigned long long){1})
    any: atomicCAS
  fence: __threadfence()
  atomic_load:
    i64: (long long)atomicOr((unsigned long long *)&{place}, 0ULL)
    f32: __uint_as_float(atomicOr((unsigned *)&{place}, 0u))
    f64: __longlong_as_double((long long)atomicOr((unsigned long long *)&{place}, 0ULL))
    any: atomicOr(&{place}, ({type})0)
  atomic_store:
    i64: atomicExch((unsigned long long *)&{place}, (unsigned long long){0})
    f32: atomicExch
    f64: atomicExch((unsigned long long *)&{place}, (unsigned long long)__double_as_longlong({0}))
    any: atomicExch
  # The full mask suits a partial plane too: a warp waits only for those of its threads that have not exited.
  plane_any: __any_sync(0xffffffffu, {0}) != 0
  plane_all: __all_sync(0xffffffffu, {0}) != 0
  plane_ballot: u32x4{__ballot_sync(0xffffffffu, {0}), 0u, 0u, 0u}
  plane_shuffle: __shfl_sync(0xffffffffu, {0}, {1})
  plane_shuffle_xor: __shfl_xor_sync(0xffffffffu, {0}, {1})
  plane_shuffle_up: __shfl_up_sync(0xffffffffu, {0}, {1})
  plane_shuffle_down: __shfl_down_sync(0xffffffffu, {0}, {1})

fast_operations:
  min: {f32: fminf, f64: fmin}
  max: {f32: fmaxf, f64: fmax}
  exp: {f32: __expf}
  log: {f32: __logf}
  log2: {f32: __log2f}
  log10: {f32: __log10f}

architectures:
  sm_75:
    hardware: {device: T4, processors: 40, planes: 32, cubes: 16, shared_bytes: 65536, shared_granule: 256}
    operations:
      mma_f16: mma_f16_k8
      load_matrices: load_matrices({array}, {offset})
      load_matrices_transposed: load_matrices_transposed({array}, {offset})
    matrices:
      f16:
        plane: 32
        held_as: u32
        sums: f32
        matrix_a: {rows: [lane2, lane3, lane4, slot1], columns: [slot0, lane0, lane1]}
        matrix_b: {rows: [slot0, lane0, lane1], columns: [lane2, lane3, lane4]}
        accumulator: &sums {rows: [lane2, lane3, lane4, slot1], columns: [slot0, lane0, lane1]}
  sm_80:
    extends: sm_75
    limits: {shared_bytes: 166912}
    hardware:
      {device: A100, processors: 108, planes: 64, cubes: 32, shared_bytes: 167936, shared_granule: 128,
       shared_reserved: 1024}
    types:
      bf16: {name: __nv_bfloat16, line: "bfloatx{n}", stored_only: true, paired: *with_fma}
    matrices:
      f16: &halves
        plane: 32
        held_as: u32
        sums: f32
        matrix_a: {rows: [lane2, lane3, lane4, slot1], columns: [slot0, lane0, lane1, slot2]}
        matrix_b: {rows: [slot0, lane0, lane1, slot1], columns: [lane2, lane3, lane4]}
        accumulator: *sums
      bf16: *halves
      tf32:
        plane: 32
        held_as: f32
        sums: f32
        matrix_a: {rows: [lane2, lane3, lane4, slot0], columns: [lane0, lane1, slot1]}
        matrix_b: {rows: [lane0, lane1, slot0], columns: [lane2, lane3, lane4]}
        accumulator: *sums
      i8: &bytes
        plane: 32
        held_as: u32
        sums: i32
        matrix_a: {rows: [lane2, lane3, lane4, slot2], columns: [slot0, slot1, lane0, lane1]}
        matrix_b: {rows: [slot0, slot1, lane0, lane1], columns: [lane2, lane3, lane4]}
        accumulator: *sums
      u8: *bytes
    operations:
      mma_f16: mma_f16
      mma_bf16: mma_bf16
      mma_tf32: mma_tf32
      mma_i8: mma_i8
      mma_u8: mma_u8
      round_pair_f16: round_pair_f16
      round_pair_bf16: round_pair_bf16
      barrier_open: barrier_open
      barrier_arrive: barrier_arrive
      barrier_wait: barrier_poll
      barrier_track: barrier_track
      copy_chunk: copy_chunk({array}, {offset}, {0}, {1})
  sm_86:
    extends: sm_80
    limits: {shared_bytes: 101376}
    hardware: {device: RTX 3090, processors: 82, planes: 48, cubes: 16, shared_bytes: 102400}
  sm_87:
    extends: sm_86
    limits: {shared_bytes: 166912}
    hardware: {device: Jetson AGX Orin, processors: 16, shared_bytes: 167936}
  sm_88:
    extends: sm_86
  sm_89:
    extends: sm_86
    hardware: {device: RTX 4090, processors: 128, cubes: 24}
    codes:  # these instructions always saturate, so a plain cast stays portable
      e4m3:
        decode: |-
          const __half2 pair = __nv_cvt_fp8x2_to_halfraw2({0}[0] | {0}[1] << 8, __NV_E4M3);
          return {type}{__low2float(pair), __high2float(pair)};
        saturate: |-
          const unsigned pair = __nv_cvt_float2_to_fp8x2(make_float2({0}[0], {0}[1]), __NV_SATFINITE, __NV_E4M3);
          return {type}{pair & 0xffu, pair >> 8};
      e5m2:
        decode: |-
          const __half2 pair = __nv_cvt_fp8x2_to_halfraw2({0}[0] | {0}[1] << 8, __NV_E5M2);
          return {type}{__low2float(pair), __high2float(pair)};
        saturate: |-
          const unsigned pair = __nv_cvt_float2_to_fp8x2(make_float2({0}[0], {0}[1]), __NV_SATFINITE, __NV_E5M2);
          return {type}{pair & 0xffu, pair >> 8};
  sm_90:
    extends: sm_89
    limits: {shared_bytes: 232448}
    hardware: {device: H100 SXM, processors: 132, planes: 64, cubes: 32, shared_bytes: 233472}
    syntax:
      cluster: __cluster_dims__({0}, {1}, {2})
    operations: {barrier_wait: barrier_wait, load_tile: load_tile, store_tile: store_tile, fence_tiles: fence_tiles()}
  sm_90a:
    extends: sm_90
  sm_100:
    extends: sm_90
    hardware: {device: B200, processors: 148}
  sm_100a:
    extends: sm_100
    codes: &six_and_four_bits  # ue8m0's instruction cannot round to nearest, and tf32's usual one rounds ties away
      e2m3:
        decode: |-
          const __half2 pair = __nv_cvt_fp6x2_to_halfraw2(({0}[0] & 0x3fu) | ({0}[1] & 0x3fu) << 8, __NV_E2M3);
          return {type}{__low2float(pair), __high2float(pair)};
        saturate: |-
          const unsigned pair = __nv_cvt_float2_to_fp6x2(make_float2({0}[0], {0}[1]), __NV_E2M3, cudaRoundNearest);
          return {type}{pair & 0x3fu, pair >> 8};
      e3m2:
        decode: |-
          const __half2 pair = __nv_cvt_fp6x2_to_halfraw2(({0}[0] & 0x3fu) | ({0}[1] & 0x3fu) << 8, __NV_E3M2);
          return {type}{__low2float(pair), __high2float(pair)};
        saturate: |-
          const unsigned pair = __nv_cvt_float2_to_fp6x2(make_float2({0}[0], {0}[1]), __NV_E3M2, cudaRoundNearest);
          return {type}{pair & 0x3fu, pair >> 8};
      e2m1:
        decode: |-
          const __half2 pair = __nv_cvt_fp4x2_to_halfraw2(({0}[0] & 0xfu) | ({0}[1] & 0xfu) << 4, __NV_E2M1);
          return {type}{__low2float(pair), __high2float(pair)};
        saturate: |-
          const unsigned pair = __nv_cvt_float2_to_fp4x2(make_float2({0}[0], {0}[1]), __NV_E2M1, cudaRoundNearest);
          return {type}{pair & 0xfu, pair >> 4};
  sm_103:
    extends: sm_100
  sm_110:
    extends: sm_100
    hardware: {device: Jetson AGX Thor, processors: 20, planes: 48, cubes: 24}
  sm_120:
    extends: sm_100
    limits: {shared_bytes: 101376}
    hardware: {device: RTX 5090, processors: 170, planes: 48, cubes: 24, shared_bytes: 102400}
    operations: {load_tile: load_local_tile}  # here a load into a cluster's memory is a call into the driver
  sm_120a:
    extends: sm_120
    codes: *six_and_four_bits
  sm_121:
    extends: sm_120
    hardware: {device: GB10, processors: 48}

reserved: >-
  blockDim Line dp4a_u32_s32 paired_(add|sub|mul|neg|fma|lanes) Barrier TensorMap shared_address (CUDA|CUDART|CU|NV)_\w+

library: >-
  WARP_SZ function_name inlined_at cuda[A-Z]\w+ CU[a-z]\w+ cu(Ctx|Device|Graph|Mem|Module|Stream|TexRef)\w+
  std cuda nv dim3 half2? nv_\w+ uint ushort ulong (u?char|u?short|u?int|u?long|u?longlong|float|double)[1-4] make_\w+
  (u|ll|ull)(min|max) (r?norm([34]d)?|rhypot|rcbrt|normcdf(inv)?|erf(cx|c?inv)|(sin|cos|sincos)pi|fdivide)f? saturate
  any all ballot syncthreads trap brkpt clock64 tex\d\w+ surf\d\w+ atomic[A-Z]\w+ h2?(sin|cos|exp\d*|log\d*|r?sqrt|rcp)
