target: wgsl
doc: WebGPU's shading language. The 64-bit types are extensions of wgpu, which browsers lack.
extension: .wgsl
runner: wgsl
own_types: {f16: f16}

abilities:
  indirect_dispatch: true
  wide_atomics: true
  planes: true
  narrowest_plane: 4
  safe_reads: true
  eager_conditionals: true
  global_arguments: true
  narrow_offsets: true
  shift_count: u32
  uniform_barriers: true
  checks_constants: true
  drops_casts: true
limits:
  units: 256
  cube_dim: [256, 256, 64]
  shared_bytes: 16384
  shared_granule: 16
  buffers: 8
  private_bytes: 8192
  table_items: 2047
  cubes: [65535, 65535, 65535]

lines:
  widest: 4
  broadcasts: [add, sub, mul, div, trunc_div, trunc_rem]
  lanes: [.x, .y, .z, .w]

types:
  bool: {name: bool, line: "vec{n}<bool>", shared_size: 4}
  i32: {name: i32, line: "vec{n}<i32>", lowest: i32(-2147483648)}
  u32: {name: u32, line: "vec{n}<u32>", literal: "{0}u"}
  i64:
    name: i64
    line: vec{n}<i64>
    literal: "{0}li"
    lowest: (-9223372036854775807li - 1li)
    feature: i64
    is_standard: false
  u64: {name: u64, line: "vec{n}<u64>", literal: "{0}lu", feature: i64, is_standard: false}
  f32: {name: f32, line: "vec{n}<f32>", inf: infinity(), nan: not_a_number()}
  f64:
    name: f64
    line: vec{n}<f64>
    literal: "{0}lf"
    inf: f64(infinity())
    nan: f64(not_a_number())
    feature: f64
    is_standard: false

syntax:
  let: let {name} = {value}
  var: var {name} = {value}
  var_unset: "var {name}: {type}"
  array: "var {name}: array<{type}, {length}>"
  shared: "var<workgroup> {name}: array<{type}, {length}>"
  table: const {name} = array<{type}, {length}>({values})
  function: fn {name}({parameters}) -> {result}
  parameter: "{name}: {type}"
  struct: |
    struct {name} {  // {size} bytes
    {members}
    }
  member: "{name}: {type},"
  array_member: "{name}: array<{type}, {length}>,"
  info: info.{name}
  if: if {0}
  while: while {0}
  forever: loop
  for: for ({setup}; {condition}; {advance})
  atomic_type: atomic<{type}>
  atomic_read: atomicLoad(&{place})
  atomic_write: atomicStore(&{place}, {0})
  sync_cube: workgroupBarrier();
  sync_cube_global: |
    storageBarrier();
    workgroupBarrier();
  sync_plane: null  # browsers have no subgroupBarrier, so the whole cube meets

builtins:
  ABSOLUTE_POS_X: "{type}(global_id.x)"
  ABSOLUTE_POS_Y: "{type}(global_id.y)"
  ABSOLUTE_POS_Z: "{type}(global_id.z)"
  UNIT_POS_X: "{type}(local_id.x)"
  UNIT_POS_Y: "{type}(local_id.y)"
  UNIT_POS_Z: "{type}(local_id.z)"
  CUBE_POS_X: "{type}(group_id.x)"
  CUBE_POS_Y: "{type}(group_id.y)"
  CUBE_POS_Z: "{type}(group_id.z)"
  CUBE_COUNT_X: "{type}(group_count.x)"
  CUBE_COUNT_Y: "{type}(group_count.y)"
  CUBE_COUNT_Z: "{type}(group_count.z)"
  PLANE_DIM: "{type}(subgroup_size)"
  UNIT_POS_PLANE: "{type}(subgroup_lane)"

casts:
  f64 to f32: use conversions.narrowed
  f32 to f64: use conversions.widened
  # wgpu extends by the sign of the result's type, so the sign changes in a step of its own.
  u32 to i64: "{type}({unsigned}({0}))"
  i32 to u64: "{type}({signed}({0}))"
  any to any: "{type}({0})"
bitcasts:
  any to any: bitcast<{type}>({0})

# The instruction that packs may round either way and flush, so portable code encodes.
unpack:
  f16: |-
    // The instruction may flush a subnormal, so one gets the lowest exponent, whose leading one is then taken off.
    let size = {0} & 0x7fff7fffu;
    let subnormal = (size + 0x7fff7fffu) & (0x83ff83ffu - size) & 0x80008000u;
    let one = subnormal >> 5u;
    return unpack2x16float({0} | one) - unpack2x16float(({0} & subnormal) | one);

# Drivers may assume that floats are finite and may approximate, so what depends on either is left to portable code.
operations:
  add: +
  sub: "-"
  mul: "*"
  div: /
  neg: {signed: "-", float: "-"}
  trunc_div: /
  trunc_rem: {int: "%"}
  shl: "<<"  # the language takes the count modulo the width
  shr: ">>"
  raw_shl: "<<"
  raw_shr: ">>"
  bit_and: {bool scalar: "&&", any: "&"}
  bit_or: {bool scalar: "||", any: "|"}
  bit_xor: {int: ^, bool: "!="}
  bit_not: "~"
  not: "!"
  and: "&&"
  or: "||"
  eq: ==
  ne: "!="
  lt: <
  le: <=
  gt: ">"
  ge: ">="
  if: select({2}, {1}, {0})
  where: select({2}, {1}, {0})
  abs: abs
  min: {int: min, float: use numbers.min_or_nan}
  max: {int: max, float: use numbers.max_or_nan}
  fmin: use numbers.min_ignoring_nan
  fmax: use numbers.max_ignoring_nan
  clamp: {int: clamp}
  floor: floor
  ceil: ceil
  trunc: trunc
  round: round
  sqrt: sqrt
  rsqrt: inverseSqrt
  raw_exp: {f32: exp}  # within 3 + 2 |x| ulp
  exp: {f32: use exponentials.reduced_exp}
  exp2: {f32: use exponentials.reduced_exp2}
  fma: fma
  # WGSL lets a compiler fuse and reorder any float arithmetic.
  strict_add: {f32: use strict.integer_add}
  strict_sub: {f32: use strict.integer_sub}
  strict_mul: {f32: use strict.integer_mul}
  strict_fma: {f32: use strict.integer_fma}
  popcount: {i32: countOneBits, u32: countOneBits}
  clz: {i32: countLeadingZeros, u32: countLeadingZeros}
  ctz: {i32: countTrailingZeros, u32: countTrailingZeros}
  bit_reverse: {i32: reverseBits, u32: reverseBits}
  lane_any: any
  lane_all: all
  atomic_add: {int: atomicAdd}
  atomic_sub: atomicSub
  atomic_min: atomicMin
  atomic_max: atomicMax
  atomic_and: atomicAnd
  atomic_or: atomicOr
  atomic_xor: atomicXor
  atomic_exchange: atomicExchange
  fence: null  # its atomics are relaxed, and its barriers order nothing beyond a workgroup
  atomic_load: atomicLoad
  atomic_store: atomicStore
  atomic_cas: |
    loop {  // a weak exchange may fail although the values match
        let attempt = atomicCompareExchangeWeak(&{place}, {0}, {1});
        if attempt.exchanged || attempt.old_value != {0} {
            {result} = attempt.old_value;
            break;
        }
    }
  uniform_load: workgroupUniformLoad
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
  # A device with the feature `shader-f16`, whose conversions keep subnormals. WGSL has no narrow integers.
  webgpu_f16:
    types:
      f16:
        name: f16
        line: vec{n}<f16>
        literal: f16({0})
        inf: f16(infinity())
        nan: f16(not_a_number())
        feature: f16
        stored_only: true
    casts:
      f32 to f16: use conversions.halved  # the language's own may round either way
    operations:
      dot4:
        i32 scalar: "{2} + dot4I8Packed(u32(i32({0})), u32(i32({1})))"  # a bare negative literal is no u32
        u32 scalar: "{2} + dot4U8Packed({0}, {1})"
      dot4_mixed: use integers.dot_mixed_by_signed

reserved: >-
  alias break case const const_assert continue continuing default diagnostic discard else enable false fn for if let
  loop override requires return struct switch true var while
  NULL Self abstract active alignas alignof as asm asm_fragment async attribute auto await become binding_array cast
  catch class co_await co_return co_yield coherent column_major common compile compile_fragment concept const_cast
  consteval constexpr constinit crate debugger decltype delete demote demote_to_helper do dynamic_cast enum explicit
  export extends extern external fallthrough filter final finally friend from fxgroup get goto groupshared highp impl
  implements import inline instanceof interface layout lowp macro macro_rules match mediump meta mod module move mut
  mutable namespace new nil noexcept noinline nointerpolation non_coherent noncoherent noperspective null nullptr of
  operator package packoffset partition pass patch pixelfragment precise precision premerge priv protected pub public
  readonly ref regardless register reinterpret_cast require resource restrict self set shared sizeof smooth snorm
  static static_assert static_cast std subroutine super target template this thread_local throw trait try type typedef
  typeid typename typeof union unless unorm unsafe unsized use using varying virtual volatile wgsl where with
  writeonly yield
  f16 vec\d[fhiu]? mat\dx\d[fh]? ptr sampler\w* texture_\w+ function private workgroup uniform storage read write
  read_write info Info
