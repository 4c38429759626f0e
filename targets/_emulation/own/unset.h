// Fills the locals that a user's text declares with no value. The compiler's own pattern is NaN or hugely negative, and so
// makes a fine start for a maximum. The runner marks each such local, and `verify` runs the kernel again with other bytes.
#pragma once

namespace __emu {

// Zero if the compiler's pattern stays.
__EMU_UNWATCHED inline unsigned char filler() { return host ? host->filler() : 0; }

template <typename T> __EMU_UNWATCHED inline void fill(T &value, unsigned char byte) {
    for (unsigned long at = 0; at < sizeof value; at++) ((volatile unsigned char *)&value)[at] = byte;
}

// What is negative in the other types is zero in these.
#define __EMU_FILL_UNSIGNED(T) \
    __EMU_UNWATCHED inline void fill(T &value, unsigned char byte) { value = byte < 128 ? ~0ull / 255 * byte : 0; }
__EMU_FILL_UNSIGNED(bool)
__EMU_FILL_UNSIGNED(unsigned char)
__EMU_FILL_UNSIGNED(unsigned short)
__EMU_FILL_UNSIGNED(unsigned)
__EMU_FILL_UNSIGNED(unsigned long)
__EMU_FILL_UNSIGNED(unsigned long long)

// By way of a copy, since a local whose address is passed on would cost a hook at every access.
template <typename T> __attribute__((always_inline)) constexpr void overwrite(T &local, unsigned char byte) {
    if constexpr (__is_trivially_constructible(T) && __is_trivially_assignable(T &, T &) && !__is_empty(T)) {
        T filled{};
        __emu::fill(filled, byte);
        local = filled;
    }
}

template <typename T, unsigned long length>
__attribute__((always_inline)) constexpr void overwrite(T (&locals)[length], unsigned char byte) {
    for (unsigned long at = 0; at < length; at++) __emu::overwrite(locals[at], byte);
}

template <typename T> __attribute__((always_inline)) constexpr void unset(T &local) {
    if (__builtin_is_constant_evaluated()) return;
    if (const unsigned char byte = filler()) __emu::overwrite(local, byte);
}

inline void unset(...) {}  // an array whose length is zero or no constant

}  // namespace __emu
