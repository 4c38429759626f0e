"""What a body calls the things that other kernel languages name, for those who write from habit."""

_NAMES = {
    "ABSOLUTE_POS": "get_global_id thread_position_in_grid global_invocation_id gl_GlobalInvocationID",
    "UNIT_POS": "threadIdx get_local_id thread_position_in_threadgroup local_invocation_id gl_LocalInvocationID",
    "CUBE_POS": "blockIdx get_group_id threadgroup_position_in_grid workgroup_id gl_WorkGroupID",
    "CUBE_DIM": "blockDim get_local_size threads_per_threadgroup gl_WorkGroupSize",
    "CUBE_COUNT": "gridDim get_num_groups threadgroups_per_grid num_workgroups gl_NumWorkGroups",
    "PLANE_DIM": "warpSize get_sub_group_size threads_per_simdgroup subgroup_size gl_SubgroupSize",
    "sync_cube()": "__syncthreads syncthreads threadgroup_barrier workgroupBarrier work_group_barrier",
    "sync_plane()": "__syncwarp simdgroup_barrier sub_group_barrier subgroupBarrier",
    "fence()": "__threadfence",
    "plane_sum(v)": "__reduce_add_sync simd_sum sub_group_reduce_add subgroupAdd",
    "plane_shuffle(v, k)": "__shfl __shfl_sync simd_shuffle subgroupShuffle",
    "plane_shuffle_xor(v, k)": "__shfl_xor __shfl_xor_sync simd_shuffle_xor subgroupShuffleXor",
    "plane_shuffle_up(v, k)": "__shfl_up __shfl_up_sync simd_shuffle_up subgroupShuffleUp",
    "plane_shuffle_down(v, k)": "__shfl_down __shfl_down_sync simd_shuffle_down subgroupShuffleDown",
    "plane_ballot(c)": "__ballot __ballot_sync simd_ballot subgroupBallot",
    "plane_any(c)": "__any_sync simd_any subgroupAny",
    "plane_all(c)": "__all_sync simd_all subgroupAll",
    "atomic_exchange(x[i], v)": "atomicExch",
    "popcount(x)": "__popc __popcll",
    "exp(x)": "__expf",
    "log(x)": "__logf",
    "abs(x)": "fabs fabsf",
    "f32(x)": "__half2float __bfloat162float",
    "f16(x)": "__float2half",
    "line(f32, 4)": "float4 make_float4 vec4",
    "print(...)": "printf",
    "inf": "INFINITY",
    "f32.max": "FLT_MAX",
    "True": "true",
    "False": "false",
    "f64": "double",
    "f16": "half",
}
_HERE = {foreign: name for name, each in _NAMES.items() for foreign in each.split()}


def translation(name: str) -> str:
    """A help text, or nothing."""
    if name in ("math", "np", "numpy", "torch", "tl"):
        return "functions need no prefix: write `exp(x)`"
    if name not in _HERE:
        return ""
    has_axes = _HERE[name].isupper() and _HERE[name] != "PLANE_DIM"
    return f"did you mean `{_HERE[name]}`{f', or `{_HERE[name]}_X` for one axis' * has_axes}?"
