// Each unit reports its plane's width, its own lane, and which unit is in lane 0.
@group(0) @binding(0) var<storage, read_write> result: array<u32>;
@compute @workgroup_size(UNITS) fn main(
    @builtin(local_invocation_id) unit: vec3<u32>,
    @builtin(subgroup_size) width: u32,
    @builtin(subgroup_invocation_id) lane: u32,
) {
    result[3u * unit.x] = width;
    result[3u * unit.x + 1u] = lane;
    result[3u * unit.x + 2u] = subgroupShuffle(unit.x, 0u);
}
