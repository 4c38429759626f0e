kernel: masked_attention
doc: |
  As `attention`, where a query sees the keys at which its row of `mask` is true. All heads share the mask.
  A hidden key never touches the output, and a query that sees no key gets zeros.
use: [attention, attention_fragments]

variants:
  T: [f32, f16, bf16]

args:
  q: in T[batch, heads, queries, width]
  k: in T[batch, key_heads, keys, width]
  v: in T[batch, key_heads, keys, width]
  mask: in bool[batch, queries, keys]
  scale: f32
  o: out T[batch, heads, queries, width]

require: [key_heads > 0, heads % key_heads == 0, keys > 0, width <= 256]

compute: |
  shared_head = arange(heads) // (heads // key_heads)
  seen = mask[:, None]
  scores = where(seen, scale * (q @ k[:, shared_head].mT), -inf)
  weights = where(seen, exp(scores - max(scores, axis=-1, keepdims=True)), 0)
  total = sum(weights, axis=-1, keepdims=True)
  # An infinity or a NaN in v reaches only the queries that see its key. A NaN counts as both infinities.
  values = v[:, shared_head]
  rises = i32(seen) @ i32(isnan(values) | (values == inf)) > 0
  falls = i32(seen) @ i32(isnan(values) | (values == -inf)) > 0
  finite = weights @ where(isnan(values) | isinf(values), 0, values) / where(total == 0, 1, total)
  o = finite + where(rises, inf, 0.0) - where(falls, inf, 0.0)

functions: |
  def head():
      return Head(q, k, v, o, scale, Masked(mask))

strategies:
  alone_cpu:
    doc: For few queries. Each streams the keys and values once.
    default_on: cpu
    when: queries <= 4
    targets: [cpu, opencl]
    launch:
      cube_dim: 1
      cubes: [queries, heads, batch]
    body: attend_alone(head(), 16)

  in_registers:
    doc: A block of queries lies across the lanes of the vector registers.
    default_on: cpu
    targets: [cpu, opencl]
    tune: {VECTOR_LANES: [8, 16, 4]}
    launch:
      cube_dim: 1
      cubes: ["ceil_div(queries, 6 * VECTOR_LANES)", heads, batch]
    body: attend_in_registers(head(), VECTOR_LANES)

  split_keys:
    doc: For few queries and many keys, as in decoding. Up to 32 cubes share the keys of each, and a second launch merges.
    default_on: gpu
    when: queries <= 4 and keys > 256 and batch * heads <= 256
    temporaries:
      sums: f32[batch, heads, queries, min(ceil_div(keys, 128), 32), ceil_div(width, 4) * 4]
      norms: f32[batch, heads, queries, min(ceil_div(keys, 128), 32), 2]
    launches:
      parts:
        launch:
          cube_dim: 128
          cubes: ["queries * min(ceil_div(keys, 128), 32)", heads, batch]
          resident: 6
        body: attend_to_part(head(), sums, norms)
      merge:
        launch:
          cube_dim: 64
          cubes: [queries, heads, batch]
        body: merge_parts(head(), sums, norms)

  alone_gpu:
    doc: For few queries. The units of a cube share the keys of one.
    default_on: gpu
    when: queries <= 4
    launch:
      cube_dim: 128
      cubes: [queries, heads, batch]
      resident: 6
    body: attend_alone(head(), 4)

  tensor_cores_64:
    doc: Both products and the softmax between them run on matrix fragments, in registers.
    default_on: gpu
    default_with: supports("mma", T)
    targets: [cuda, hip]
    require: [T.bits == 16, PLANE_DIM == 32 or PLANE_DIM == 64, 0 < width <= 64]
    launch:
      cube_dim: 256
      cubes: ["ceil_div(queries, 128)", heads, batch]
    body: attend_in_fragments(head(), T, 64)

  tensor_cores_128:
    doc: The same for wider heads.
    default_on: gpu
    default_with: supports("mma", T)
    targets: [cuda, hip]
    require: [T.bits == 16, PLANE_DIM == 32 or PLANE_DIM == 64, 0 < width <= 128]
    launch:
      cube_dim: 256
      cubes: ["ceil_div(queries, 128)", heads, batch]
    body: attend_in_fragments(head(), T, 128)

  tensor_cores:
    doc: The same for any head. Two planes share the columns of each query.
    default_on: gpu
    default_with: supports("mma", T)
    targets: [cuda, hip]
    require: [T.bits == 16, PLANE_DIM == 32 or PLANE_DIM == 64, width > 0]
    launch:
      cube_dim: 256
      cubes: ["ceil_div(queries, 64)", heads, batch]
    body: attend_in_fragments(head(), T, 256)

  tiled:
    doc: Tiles of 64 queries and 64 keys in shared memory.
    tune: {CHUNKS: [1, 2]}
    launch:
      cube_dim: 256
      cubes: ["ceil_div(queries, 64) * ceil_div(width, 64 * CHUNKS)", heads, batch]
    body: attend_in_tiles(head(), CHUNKS, has_mask=True)

tests:
  - name: known values
    inputs:
      q: [[[[1], [1], [1]]]]
      k: [[[[0], [0], [200]]]]
      v: [[[[2], [4], [7]]]]
      mask: [[[true, true, false], [false, false, false], [true, false, true]]]
      scale: 1
    expect: {o: [[[[3], [0], [7]]]]}
  - name: hidden keys that are not finite
    inputs:
      k: where(arange(keys)[:, None] == 3, nan, uniform(-1, 1))
      v: where(arange(keys)[:, None] == 3, nan, where((arange(keys)[:, None] == 1) & (arange(width) == 4), -inf, uniform(0, 1)))
      mask: (arange(keys) != 3) & (arange(keys) <= arange(queries)[:, None] - 1)
      scale: 1
    sizes: {batch: 1, heads: 1, key_heads: 1, queries: 6, keys: 5, width: 5}
  - name: a random mask
    inputs: {mask: "uniform(0, 1) < 0.5", scale: 0.5}
    sizes: {batch: 2, heads: 2, key_heads: 1, queries: 5, keys: 67, width: 5}
