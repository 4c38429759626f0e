// Each unit reports its plane's width, its own lane, and which unit is in lane 0.
// Like the generated files, it takes planes of one unit where subgroups are missing or of an odd width.
#ifdef cl_khr_subgroups
#pragma OPENCL EXTENSION cl_khr_subgroups : enable
#endif
__attribute__((reqd_work_group_size(UNITS, 1, 1))) kernel void probe(global uint *result) {
    const uint unit = get_local_id(0);
    const uint3 alone = (uint3)(1, 0, unit);
#if (defined(cl_khr_subgroups) || defined(__opencl_c_subgroups)) && defined(cl_khr_subgroup_shuffle)
    const uint width = get_max_sub_group_size();
    const uint3 found = (uint3)(width, get_sub_group_local_id(), sub_group_shuffle(unit, 0));
    vstore3(popcount(width) == 1 && width <= 128 ? found : alone, unit, result);
#else
    vstore3(alone, unit, result);
#endif
}
