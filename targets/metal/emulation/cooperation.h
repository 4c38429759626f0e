// Metal's barriers, atomics and SIMD-group functions.
#pragma once

#ifndef __OPENCL_CPP_VERSION__
namespace __emu {

template <typename T> constexpr LaneMask simd_group_of() {
    static_assert(sizeof(T) < 8 && !__is_same(T, bool), "a SIMD-group function takes neither bool nor 64 bits");
    return whole_plane;
}

// The sum of the lanes before this one.
template <typename T> T sum_before(T value, Line line) {
    meet(simd_group_of<T>(), value, [](T *const *slots) {
        T total = 0;
        for (unsigned lane = 0; lane < widest_plane; lane++) {
            if (slots[lane]) total += replace(slots[lane], total);
        }
    }, line);
    return value;
}

}  // namespace __emu
#endif

#define __EMU_FETCH(name, ...)                                                                              \
    template <typename T> inline T name(atomic<T> *place, typename atomic<T>::value_type b, memory_order)   \
        __EMU_BODY(return __emu::atomically(&place->__value, [b](T a) { return T(__VA_ARGS__); }))

#define __EMU_SIMD_REDUCTION(name, ...)                       \
    template <typename T> inline T name(T value, __EMU_LINE)  \
        __EMU_BODY(return __emu::reduce(__emu::simd_group_of<T>(), value, [](T a, T b) { return T(__VA_ARGS__); }, line))

namespace metal {

enum class mem_flags { mem_none = 0, mem_device = 1, mem_threadgroup = 2 };
constexpr mem_flags operator|(mem_flags a, mem_flags b) { return mem_flags(int(a) | int(b)); }

inline unsigned __spaces(mem_flags flags)
    __EMU_BODY(return (int(flags) & 1 ? __emu::global_memory : 0) | (int(flags) & 2 ? __emu::shared_memory : 0))

inline void threadgroup_barrier(mem_flags flags, __EMU_LINE) __EMU_BODY(__emu::sync_cube(line, __spaces(flags)))
inline void simdgroup_barrier(mem_flags flags, __EMU_LINE) __EMU_BODY(__emu::sync_plane(__emu::whole_plane, line, __spaces(flags)))

enum memory_order { memory_order_relaxed };

// Only a fence takes these, so the order is of a type that no atomic accepts.
enum __fence_order { memory_order_seq_cst };
enum thread_scope { thread_scope_device };
inline void atomic_thread_fence(mem_flags flags, __fence_order, thread_scope)
    __EMU_BODY(if (int(flags) & 1) __emu::fence(__emu::Scope::device))

// Only the functions below read or write one.
template <typename T> struct atomic {
    using value_type = T;
    T __value;
};
using atomic_int = atomic<int>;
using atomic_uint = atomic<uint>;

__EMU_FETCH(atomic_fetch_add_explicit, uint(a) + uint(b))
__EMU_FETCH(atomic_fetch_sub_explicit, uint(a) - uint(b))
__EMU_FETCH(atomic_fetch_min_explicit, min(a, b))
__EMU_FETCH(atomic_fetch_max_explicit, max(a, b))
__EMU_FETCH(atomic_fetch_and_explicit, a & b)
__EMU_FETCH(atomic_fetch_or_explicit, a | b)
__EMU_FETCH(atomic_fetch_xor_explicit, a ^ b)
__EMU_FETCH(atomic_exchange_explicit, b)

template <typename T> inline T atomic_load_explicit(const atomic<T> *place, memory_order)
    __EMU_BODY(return __atomic_load_n(&place->__value, __ATOMIC_RELAXED))

template <typename T>
inline void atomic_store_explicit(atomic<T> *place, typename atomic<T>::value_type value, memory_order)
    __EMU_BODY(__atomic_store_n(&place->__value, value, __ATOMIC_RELAXED))

// It may fail although the values match, so here every other try does.
template <typename T>
inline bool atomic_compare_exchange_weak_explicit(
    atomic<T> *place, typename atomic<T>::value_type *expected, T desired, memory_order, memory_order
) __EMU_BODY(
        static bool fails;
        const T found = __atomic_load_n(&place->__value, __ATOMIC_RELAXED);
        if (__emu::replace(expected, found) != found || (fails = !fails)) return false;
        return __atomic_compare_exchange_n(&place->__value, expected, desired, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED))

__EMU_SIMD_REDUCTION(simd_sum, a + b)
__EMU_SIMD_REDUCTION(simd_product, a * b)
__EMU_SIMD_REDUCTION(simd_min, b < a || a != a ? b : a)
__EMU_SIMD_REDUCTION(simd_max, b > a || a != a ? b : a)

template <typename T> inline T simd_prefix_exclusive_sum(T value, __EMU_LINE) __EMU_BODY(return __emu::sum_before(value, line))
template <typename T> inline T simd_prefix_inclusive_sum(T value, __EMU_LINE) __EMU_BODY(return __emu::sum_before(value, line) + value)

template <typename T> inline T simd_shuffle(T value, ushort lane, __EMU_LINE)
    __EMU_BODY(return __emu::shuffle(__emu::simd_group_of<T>(), value, lane, line))

inline bool simd_any(bool holds, __EMU_LINE) __EMU_BODY(return __emu::ballot(__emu::whole_plane, holds, line) != 0)
inline bool simd_all(bool holds, __EMU_LINE) __EMU_BODY(return !simd_any(!holds, line))
inline bool simd_is_first(__EMU_LINE) __EMU_BODY(return __emu::sum_before(1, line) == 0)

struct simd_vote {
    using vote_t = ulong;
    vote_t __bits;
    explicit operator vote_t() const { return __bits; }
};

// The bits beyond the width of a SIMD-group are undefined, so here they are set.
inline simd_vote simd_ballot(bool holds, __EMU_LINE)
    __EMU_BODY(return {__emu::ballot(__emu::whole_plane, holds, line) | __emu::whole_plane << __emu::host->plane_dim})

}  // namespace metal
