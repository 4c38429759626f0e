// All that an emulated kernel and the scheduler know of each other.
//
// Names here, and in every header that a kernel sees, are either the dialect's own or begin with two underscores,
// which no generated name does. They include no system header, so that a kernel compiles in little time.
#pragma once

namespace __emu {

using LaneMask = unsigned long long;
constexpr unsigned widest_plane = 64;
constexpr LaneMask whole_plane = ~0ull;
constexpr LaneMask active_lanes = 0;  // those that come to a call, once the others wait elsewhere or have returned

constexpr unsigned shared_memory = 1, global_memory = 2, all_memory = 3;  // what a barrier orders
enum class Scope { plane, cube, device };

struct Triple {
    unsigned x, y, z;
};

struct Unit {
    Triple position;
    unsigned index, plane, lane;
};

// Where a call stands in the kernel's source.
struct Line {
    const char *file;
    int number;
    constexpr Line(int __number = 0, const char *__file = __builtin_FILE()) : file(__file), number(__number) {}
};

// A tensor, the bytes of a value, or an array in shared memory.
struct Region {
    char *begin;
    unsigned long size;
    bool is_writable;
};

// Given one slot for each lane of a plane, null where that lane takes no part.
using Resolver = void (*)(void *const *slots, void *context);

// units.h says what each function does.
struct Host {
    const Unit *unit;  // the one that is running
    Triple cube, cube_count, cube_dim;
    unsigned plane_dim;
    const Region *arguments;  // of a generated entry: its tensors, its info, then its tensor maps
    const Region *dynamic_arrays;

    unsigned (*sync_cube)(Line, unsigned spaces, bool vote);
    void (*meet)(LaneMask lanes, void *slot, Resolver resolve, void *context, unsigned spaces, Line);
    void (*wait_until)(bool (*is_over)(void *context), void *context, Line);
    void (*yield)(Line);
    void (*fence)(Scope);
    void (*release)(const void *key);
    void (*acquire)(const void *key);
    void (*note_return)();
    void (*note_undefined_shuffle)(Line);
    unsigned char (*filler)();
    void (*stop)(const char *why, bool is_a_fault, Line);
};

struct Entry {
    void (*run_unit)(const Host *);
    char *(*shared_origin)();
};

}  // namespace __emu
