target: vulkan
doc: GLSL 4.50 for Vulkan 1.1. It relies on neither robust buffer access nor 8-bit or 16-bit storage.
extension: .comp
runner: vulkan
own_types: {f16: float16_t, i8: int8_t, u8: uint8_t, i16: int16_t, u16: uint16_t}
binary: spirv

abilities:
  indirect_dispatch: true
  wide_atomics: true
  planes: true
  narrowest_plane: 4
  global_arguments: true
  entry_name: main
  narrow_offsets: true
  checks_constants: true
  drops_casts: true
  # lavapipe counts a subgroupBarrier as the cube's barrier, and drops the planes that meet more of them than another.
  uniform_barriers: true
# Those of the Roadmap 2022 profile. Vulkan 1.1 by itself guarantees only 128 units and 4 buffers.
limits: {units: 256, cube_dim: [256, 256, 64], shared_bytes: 16384, buffers: 30, cubes: [65535, 65535, 65535]}

lines:
  widest: 4
  broadcasts: [add, sub, mul, div, trunc_div, trunc_rem, raw_shl, raw_shr]
  lanes: [.x, .y, .z, .w]

types:
  bool: {name: bool, line: "bvec{n}", shared_size: 4}
  i32: {name: int, line: "ivec{n}", lowest: (-2147483647 - 1)}
  u32: {name: uint, line: "uvec{n}", literal: "{0}u"}
  i64: {name: int64_t, line: "i64vec{n}", literal: "{0}L", lowest: (-9223372036854775807L - 1L), feature: i64}
  u64: {name: uint64_t, line: "u64vec{n}", literal: "{0}UL", feature: i64}
  f32: {name: float, line: "vec{n}", inf: uintBitsToFloat(0x7f800000u), nan: uintBitsToFloat(0x7fc00000u)}
  f64:
    name: double
    line: dvec{n}
    literal: "{0}LF"
    inf: double(uintBitsToFloat(0x7f800000u))
    nan: double(uintBitsToFloat(0x7fc00000u))
    feature: f64

syntax:
  let: const {type} {name} = {value}
  var: "{type} {name} = {value}"
  var_unset: "{type} {name}"
  array: "{type} {name}[{length}]"
  shared: shared {type} {name}[{length}]
  table: const {type} {name}[{length}] = {{values}}
  function: "{result} {name}({parameters})"
  parameter: "{type} {name}"
  struct: |
    struct {name} {  // {size} bytes under std430
    {members}
    };
  member: "{type} {name};"
  array_member: "{type} {name}[{length}];"
  info: info.{name}
  if: if ({0})
  while: while ({0})
  forever: while (true)
  for: for ({setup}; {condition}; {advance})
  sync_cube: barrier();  # which orders shared memory too
  sync_cube_global: |
    groupMemoryBarrier();
    barrier();
  sync_plane: subgroupBarrier();

builtins:
  ABSOLUTE_POS_X: "{type}(gl_GlobalInvocationID.x)"
  ABSOLUTE_POS_Y: "{type}(gl_GlobalInvocationID.y)"
  ABSOLUTE_POS_Z: "{type}(gl_GlobalInvocationID.z)"
  UNIT_POS_X: "{type}(gl_LocalInvocationID.x)"
  UNIT_POS_Y: "{type}(gl_LocalInvocationID.y)"
  UNIT_POS_Z: "{type}(gl_LocalInvocationID.z)"
  CUBE_POS_X: "{type}(gl_WorkGroupID.x)"
  CUBE_POS_Y: "{type}(gl_WorkGroupID.y)"
  CUBE_POS_Z: "{type}(gl_WorkGroupID.z)"
  CUBE_COUNT_X: "{type}(gl_NumWorkGroups.x)"
  CUBE_COUNT_Y: "{type}(gl_NumWorkGroups.y)"
  CUBE_COUNT_Z: "{type}(gl_NumWorkGroups.z)"
  PLANE_DIM: "{type}(subgroup_size)"
  UNIT_POS_PLANE: "{type}(subgroup_lane)"

casts:
  f64 to f32: use conversions.narrowed
  f32 to f64: use conversions.widened
  any to any: "{type}({0})"
bitcasts:
  int to int: "{type}({0})"
  f32 to i32: floatBitsToInt
  f32 to u32: floatBitsToUint
  i32 to f32: intBitsToFloat
  u32 to f32: uintBitsToFloat
  f64 to i64: doubleBitsToInt64
  f64 to u64: doubleBitsToUint64
  i64 to f64: int64BitsToDouble
  u64 to f64: uint64BitsToDouble

# The instruction that packs may round either way and flush, so portable code encodes.
unpack:
  f16: |-
    // The instruction may flush a subnormal, so one gets the lowest exponent, whose leading one is then taken off.
    const uint size = {0} & 0x7fff7fffu;
    const uint subnormal = (size + 0x7fff7fffu) & (0x83ff83ffu - size) & 0x80008000u;
    const uint one = subnormal >> 5u;
    return unpackHalf2x16({0} | one) - unpackHalf2x16(({0} & subnormal) | one);

# Drivers may assume that floats are finite and may approximate, so what depends on either is left to portable code.
# So are shifts by any count and `clamp`, which GLSL leaves undefined for a large count or for crossed bounds.
# Only strict arithmetic is `precise`: that would forbid fusing, and portable code does not depend on its order.
operations:
  add: +
  sub: "-"
  mul: "*"
  div: /
  neg: {signed: "-", float: "-"}
  trunc_div: /
  trunc_rem: {int: "%"}  # undefined for a negative operand, which it is never given
  raw_shl: "<<"
  raw_shr: ">>"
  bit_and: {int: "&", bool scalar: "&&", bool line: "bvec{n}(uvec{n}({0}) & uvec{n}({1}))"}
  bit_or: {int: "|", bool scalar: "||", bool line: "bvec{n}(uvec{n}({0}) | uvec{n}({1}))"}
  bit_xor: {int: ^, bool scalar: "!=", bool line: notEqual}
  bit_not: "~"
  not: {any scalar: "!", any line: not}
  and: "&&"
  or: "||"
  eq: {any scalar: ==, any line: equal}
  ne: {any scalar: "!=", any line: notEqual}
  lt: {any scalar: <, any line: lessThan}
  le: {any scalar: <=, any line: lessThanEqual}
  gt: {any scalar: ">", any line: greaterThan}
  ge: {any scalar: ">=", any line: greaterThanEqual}
  if: "?:"
  where: {any scalar: "?:", any line: "mix({2}, {1}, {0})"}  # given bools, `mix` selects and does no arithmetic
  abs: {signed: abs, float: abs}
  min: {int: min, float: use numbers.min_or_nan}
  max: {int: max, float: use numbers.max_or_nan}
  fmin: use numbers.min_ignoring_nan
  fmax: use numbers.max_ignoring_nan
  floor: floor
  ceil: ceil
  trunc: trunc
  round: roundEven  # `round` may break a tie either way
  sqrt: sqrt
  rsqrt: inversesqrt
  raw_exp: {f32: exp}  # within 3 + 2 |x| ulp
  exp: {f32: use exponentials.reduced_exp}
  exp2: {f32: use exponentials.reduced_exp2}
  fma: fma
  strict_add: {f32 scalar: strict_add_f32, f64 scalar: strict_add_f64}
  strict_sub: {f32 scalar: strict_sub_f32, f64 scalar: strict_sub_f64}
  strict_mul: {f32 scalar: strict_mul_f32, f64 scalar: strict_mul_f64}
  strict_div: {f32 scalar: strict_div_f32, f64 scalar: strict_div_f64}
  strict_fma: {f32: use strict.integer_fma}  # even a `precise` one may round twice, as on lavapipe
  popcount: {i32: bitCount, u32: "{type}(bitCount({0}))"}
  bit_reverse: {i32: bitfieldReverse, u32: bitfieldReverse}
  lane_any: any
  lane_all: all
  atomic_add: {int: "atomicAdd({place}, {0})"}
  atomic_sub: {signed: "atomicAdd({place}, -{0})", u32: "atomicAdd({place}, 0u - {0})", u64: "atomicAdd({place}, 0UL - {0})"}
  atomic_min: atomicMin({place}, {0})
  atomic_max: atomicMax({place}, {0})
  atomic_and: atomicAnd({place}, {0})
  atomic_or: atomicOr({place}, {0})
  atomic_xor: atomicXor({place}, {0})
  atomic_exchange: atomicExchange({place}, {0})
  atomic_cas: atomicCompSwap({place}, {0}, {1})
  fence: memoryBarrierBuffer()  # of device scope; the tensors are `coherent`
  atomic_load: {i32: "atomicOr({place}, 0)", u32: "atomicOr({place}, 0u)", int: "atomicOr({place}, {type}(0))"}
  atomic_store: atomicExchange({place}, {0})
  plane_sum: {i32: subgroupAdd, u32: subgroupAdd, f32: subgroupAdd}
  plane_prod: {i32: subgroupMul, u32: subgroupMul, f32: subgroupMul}
  plane_min: {i32: subgroupMin, u32: subgroupMin}
  plane_max: {i32: subgroupMax, u32: subgroupMax}
  plane_any: subgroupAny
  plane_all: subgroupAll
  plane_ballot: subgroupBallot
  plane_inclusive_sum: {i32: subgroupInclusiveAdd, u32: subgroupInclusiveAdd, f32: subgroupInclusiveAdd}
  plane_exclusive_sum: {i32: subgroupExclusiveAdd, u32: subgroupExclusiveAdd, f32: subgroupExclusiveAdd}
  plane_shuffle: {i32: subgroupShuffle, u32: subgroupShuffle, f32: subgroupShuffle}

fast_operations:
  min: min
  max: max
  exp: {f32: exp}
  exp2: {f32: exp2}
  log: {f32: log}
  log2: {f32: log2}
  sin: {f32: sin}
  cos: {f32: cos}
  plane_min: {f32: subgroupMin}
  plane_max: {f32: subgroupMax}

architectures:
  # Vulkan 1.3 with 8-bit and 16-bit types and storage, and f16 conversions that round to nearest and keep subnormals.
  vulkan_f16:
    types:
      i8: {name: int8_t, line: "i8vec{n}", literal: "int8_t({0})", lowest: int8_t(-128), feature: i8, stored_only: true}
      u8: {name: uint8_t, line: "u8vec{n}", literal: "uint8_t({0})", feature: i8, stored_only: true}
      i16:
        name: int16_t
        line: i16vec{n}
        literal: int16_t({0})
        lowest: int16_t(-32768)
        feature: i16
        stored_only: true
      u16: {name: uint16_t, line: "u16vec{n}", literal: "uint16_t({0})", feature: i16, stored_only: true}
      f16:
        name: float16_t
        line: f16vec{n}
        literal: float16_t({0})
        inf: float16_t(uintBitsToFloat(0x7f800000u))
        nan: float16_t(uintBitsToFloat(0x7fc00000u))
        feature: f16
        stored_only: true
    bitcasts:
      f16 to i16: float16BitsToInt16
      f16 to u16: float16BitsToUint16
      i16 to f16: int16BitsToFloat16
      u16 to f16: uint16BitsToFloat16
    operations:
      dot4: {i32 scalar: "{2} + dot4I8Packed({0}, {1}, 0)", u32 scalar: "{2} + dot4U8Packed({0}, {1}, 0)"}
      dot4_mixed: {i32 scalar: "{2} + dot4I8U8Packed({1}, {0}, 0)"}

reserved: >-
  strict_(add|sub|mul|div)_f(32|64)
  attribute bool break buffer case centroid coherent const continue default discard do double else false flat float for
  highp if in inout int invariant layout lowp mediump noperspective out patch precise precision readonly restrict return
  sample shared smooth struct subroutine switch true uint uniform varying void volatile while writeonly atomic_uint
  active asm cast class common enum extern external filter fixed goto half inline input interface long namespace
  noinline output packed partition public resource short sizeof static superp template this typedef union unsigned using
  demote nonprivate nonuniformEXT perprimitiveNV pervertex(NV|EXT) perviewNV taskNV terminateInvocation
  (device|queuefamily|workgroup|subgroup|shadercall)coherent spirv_\w+ [a-z]\w*(NV|EXT|AMD|QCOM)
  ([bdfhiu]|[fiu]\d\d?)?vec\d (d|f\d\d)?mat\d(x\d)? (u?int|float)\d\d?_t
  (i|u|f16|[iu]64)?(sampler|texture|image)(\dD|Cube|Buffer)\w* sampler(Shadow)? (i|u|f16)?subpassInput(MS)?
  (gl|GL)_\w* VULKAN dot4(I8|U8|I8U8)Packed length main info Info Binding\d+

library: >-
  a?(sin|cos|tan)h? pow sign fract mod modf clamp step smoothstep round isnan isinf frexp ldexp radians degrees distance
  dot cross normalize faceforward reflect refract ftransform matrixCompMult outerProduct transpose determinant inverse
  (un)?pack[A-Z0-9]\w* uaddCarry usubBorrow [ui]mulExtended bitfield(Extract|Insert) find[LM]SB
  (texture|texel|image|shadow|atomic|memoryBarrier|subgroup|subpass|interpolateAt)([A-Z0-9]\w*)? noise\d dFd[xy]\w*
  fwidth\w* (any|all)Invocations?(Equal)? controlBarrier absoluteDifference average(Rounded)? (add|subtract)Saturate
  count(Leading|Trailing)Zeros multiply32x16 (min|max|mid)3 [a-z]\w*ARB
