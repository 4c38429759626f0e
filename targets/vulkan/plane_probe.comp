// Each unit reports its plane's width, its own lane, and which unit is in lane 0.
#version 450
#extension GL_KHR_shader_subgroup_shuffle : require
layout(local_size_x = UNITS) in;
layout(binding = 0) buffer Result { uint result[]; };
void main() {
    const uint unit = gl_LocalInvocationID.x;
    result[3u * unit] = gl_SubgroupSize;
    result[3u * unit + 1u] = gl_SubgroupInvocationID;
    result[3u * unit + 2u] = subgroupShuffle(unit, 0u);
}
