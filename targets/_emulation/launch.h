// What the runner gives the scheduler and gets back, as cubebuild/runtime/emulation/structs.py has it too, and what
// the scheduler tells an observer.
#pragma once

#include "host.h"

#define EXPORTED extern "C" __attribute__((visibility("default")))

using namespace __emu;

constexpr unsigned most_units = 1024;

enum class Use : unsigned char { read, write, atomic_read, atomic_write, atomic_update };

// A place in the compiled kernel, with the calls that led to it.
using Site = unsigned;

enum class Problem : unsigned {
    none,
    failed,  // a stand-in said why
    not_emulated,
    divergent,  // the other unit has returned
    deadlock,   // the other unit waits elsewhere
    stuck,
    race,
    stray,
    read_only,
    misaligned,
    unwritten,
};

// A unit that has a part in a problem.
struct Party {
    unsigned long cube;
    unsigned unit;
    Use use;
    bool is_volatile;
    Line line;
    const void *calls[24];  // return addresses, from the innermost, up to a null
};

struct Report {
    Problem problem;
    char why[512];
    Party one, other;
    int region;  // or -1
    long offset;
    unsigned long size;  // of the access, or the alignment that it needs
};

class Observer;

struct Launch {
    const Entry *entry;
    Observer *observer;  // or null
    // The arguments, the dynamic shared arrays, the static ones, then the variables in global memory. The runner gives
    // a static array's distance from `shared_origin`, and a variable's from the entry.
    Region *regions;
    unsigned first_dynamic, first_static, first_variable, region_count;
    Triple cube_count, cube_dim;
    unsigned plane_dim;
    bool returning_arrives;  // at every later barrier
    bool is_in_lockstep;     // a plane's volatile accesses to shared memory are
    bool has_forgotten;      // the observer, some accesses of earlier cubes, for lack of room
    bool has_unset_locals;   // a unit has declared one with no value
    unsigned char filler;    // for each byte of those, unless it is zero
    Report report;
    Party undefined_shuffle;  // only the line, of the first that read a lane which took no part
};

// Hears of every wait, and in a kernel that was compiled with hooks, of every access to what is not a unit's own.
// Each event is of the running unit, unless it names a plane.
class Observer {
  public:
    virtual void begin_launch(Launch &) {}
    virtual bool wants_cube(unsigned long /* index */) { return true; }
    virtual void begin_cube() {}
    virtual void access(Site, char *, unsigned long, Use, bool /* is_volatile */) {}
    virtual void misaligned(Site, char *, unsigned long /* alignment */, Use) {}
    virtual void pause() {}  // before the unit waits or ends
    virtual void cube_barrier(unsigned /* spaces */) {}
    virtual void plane_barrier(unsigned /* plane */, LaneMask, unsigned /* spaces */) {}
    virtual void fence(Scope) {}
    virtual void release(const void *) {}
    virtual void acquire(const void *) {}
    virtual void end_cube() {}
    virtual void end_launch() {}  // also after a problem, whose report it may replace with that of its cause
    virtual void trace(Party &) {}  // fills in the calls in which a unit is
};
