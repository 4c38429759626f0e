// The keywords and built-in variables of CUDA and HIP, as real code uses them.
#pragma once

#include "divergence.h"
#include "unset.h"

#undef __shared__
#undef __noinline__
#undef __managed__
#undef __maxnreg__
#undef __inline_hint__
// Code often reads a shared array as vectors, since GPUs' compilers align it well.
#define __shared__ __EMU_SHARED __attribute__((aligned(16)))
#define __noinline__
#define __managed__
#define __maxnreg__(...)
#define __inline_hint__

// Variables, so that a local may have the same name. Only the position changes while a cube runs.
#undef threadIdx
#undef blockIdx
#undef blockDim
#undef gridDim
#undef warpSize
#define threadIdx (__emu::position())

namespace __emu {

inline uint3 position() { return {host->unit->position.x, host->unit->position.y, host->unit->position.z}; }
static uint3 blockIdx;
static dim3 blockDim, gridDim;

// What `extern __shared__` is initialised with.
struct DynamicArray {
    template <typename T> operator T *() const { return (T *)dynamic_shared(0); }
};
template <typename T> __EMU_UNWATCHED void point_at_dynamic_array(T *&array) { array = DynamicArray(); }

// The array's name stands for a pointer here. This is what lies at its address, unless another variable hides the name.
template <typename T> T &in_place(T &named) {
    if constexpr (std::is_pointer_v<T>) return (char *)named == (char *)DynamicArray() ? *(T *)named : named;
    else return named;
}

__EMU_UNWATCHED inline void begin_unit() {
    if (has_paths) start_path();
    blockIdx.x = host->cube.x, blockIdx.y = host->cube.y, blockIdx.z = host->cube.z;
    blockDim.x = host->cube_dim.x, blockDim.y = host->cube_dim.y, blockDim.z = host->cube_dim.z;
    gridDim.x = host->cube_count.x, gridDim.y = host->cube_count.y, gridDim.z = host->cube_count.z;
}

inline unsigned cube_units() { return host->cube_dim.x * host->cube_dim.y * host->cube_dim.z; }

template <typename... Others> void check_launch_bounds(Line line, unsigned most, Others...) {
    if (most && cube_units() > most) fail("the cube has more units than `__launch_bounds__` allows", line);
}

template <typename T> decltype(auto) actual(unsigned slot) {
    if constexpr (std::is_pointer_v<T>) return (T)host->arguments[slot].begin;
    else return *(std::remove_reference_t<T> *)host->arguments[slot].begin;
}
template <typename... Parameters, size_t... slots>
void call(void (*kernel)(Parameters...), std::index_sequence<slots...>) {
    kernel(actual<Parameters>(slots)...);
}
template <typename... Parameters> void call(void (*kernel)(Parameters...)) {
    call(kernel, std::index_sequence_for<Parameters...>());
}

// Completes the types that a kernel takes or points to, so that the debug information describes them.
template <typename T, size_t = sizeof(T)> constexpr int complete(int) { return 0; }
template <typename T> constexpr int complete(long) { return 0; }
template <typename... Parameters> constexpr auto signature(void (*)(Parameters...)) {
    (complete<std::remove_pointer_t<Parameters>>(0), ...);
    return (void (*)(Parameters...)) nullptr;
}

}  // namespace __emu

using __emu::blockDim;
using __emu::blockIdx;
using __emu::gridDim;

// The runner puts these in place of the C library's, which would end the process.
#define __EMU_assert(...) ((__VA_ARGS__) ? void() : __emu::fail("an assertion failed: " #__VA_ARGS__, __LINE__))
[[noreturn]] inline void __EMU_abort(__EMU_LINE) { __emu::fail("it called `abort`", line); }
inline long __EMU_clock(__EMU_LINE) { __emu::not_emulated("`clock`", line); }
inline void *__EMU_malloc(size_t, __EMU_LINE) { __emu::not_emulated("memory from the heap", line); }
#define __builtin_trap() __emu::fail("it trapped", __LINE__)
#define __builtin_assume(...) ((void)0)

__EMU_WEAK long long clock64(__EMU_LINE) { __emu::not_emulated("`clock64`", line); }
__EMU_WEAK void __threadfence_system() { __threadfence(); }
__EMU_WEAK int __syncthreads_count(int holds, __EMU_LINE) { return __emu::sync_cube(line, __emu::all_memory, holds); }
__EMU_WEAK int __syncthreads_or(int holds, __EMU_LINE) { return __syncthreads_count(holds, line) != 0; }
__EMU_WEAK int __syncthreads_and(int holds, __EMU_LINE) { return __syncthreads_count(!holds, line) == 0; }
template <typename T> T __ldg(const T *place) { return *place; }
