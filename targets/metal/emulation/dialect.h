// Metal for the host's compiler, which has one address space.
#pragma once

#include "numbers.h"

// What the stand-in library does. To check a text, address_spaces.h leaves each of these out.
#define __EMU_BODY(...) { __VA_ARGS__; }

using half = __emu::Half;

#include "metal_stdlib"

namespace __emu {

// Becomes whichever of uint, uint2 and uint3 the entry point takes.
struct Position {
    Triple at;
    operator uint() const { return at.x; }
    operator uint2() const { return uint2(at.x, at.y); }
    operator uint3() const { return uint3(at.x, at.y, at.z); }
};

// The attributes of an entry point's parameters.
inline Position thread_position_in_threadgroup() { return {host->unit->position}; }
inline Position threadgroup_position_in_grid() { return {host->cube}; }
inline Position threads_per_threadgroup() { return {host->cube_dim}; }
inline Position threadgroups_per_grid() { return {host->cube_count}; }
inline uint thread_index_in_threadgroup() { return host->unit->index; }
inline uint thread_index_in_simdgroup() { return host->unit->lane; }
inline uint simdgroup_index_in_threadgroup() { return host->unit->plane; }
inline uint threads_per_simdgroup() { return host->plane_dim; }

inline Position thread_position_in_grid() {
    const Triple cube = host->cube, size = host->cube_dim, unit = host->unit->position;
    return {{cube.x * size.x + unit.x, cube.y * size.y + unit.y, cube.z * size.z + unit.z}};
}

}  // namespace __emu

#define kernel
#define coherent(scope)
#define device
#define thread
#define constant const
#define threadgroup __EMU_SHARED
