// Runs a grid on one thread: a cube at a time, and each unit until it ends or must wait for others.
//
// A unit that waits keeps its fiber. One that ends hands its fiber to the next unit, so a kernel with no barrier
// and no plane operation runs as a plain loop.
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

#include "fiber.h"
#include "launch.h"

namespace {

constexpr unsigned long stack_bytes = 1 << 20, guard_bytes = 1 << 16;  // CUDA gives a thread 512 KiB at most

enum class State { running, at_barrier, at_meeting, polling, ended };

struct Fiber : Context {
    char *stack;  // kept from launch to launch
};

struct Task : Unit {
    State state;
    Line line;  // where it waits
    Fiber *fiber;
    bool has_left;  // by `return`, since the last barrier
    LaneMask lanes;
    unsigned spaces;
    void *slot, *context;
    Resolver resolve;
    bool (*is_over)(void *);
};

struct Plane {
    LaneMask alive, waiting;
};

bool operator!=(Line a, Line b) { return a.number != b.number || (a.file != b.file && strcmp(a.file, b.file)); }

Host host;
Launch *launch;
Observer nobody, *observer = &nobody;
bool is_in_kernel;  // and not in what resolves a meeting or tests a condition
unsigned long cube_index;

Task tasks[most_units];
Plane planes[most_units];
unsigned unit_count, started, ended, at_barrier, votes, last_votes;

Task *ready[most_units];  // a ring
unsigned first_ready, end_ready;

Fiber launcher, fibers[most_units], *idle[most_units], *current;
unsigned fiber_count, idle_count;

Task &running() { return tasks[host.unit->index]; }

void make_ready(Task &task) {
    task.state = State::running;
    ready[end_ready++ % most_units] = &task;
}

void switch_to(Fiber *next) {
    Fiber *previous = current;
    current = next;
    if (next != previous) previous->switch_to(*next);
}

// Abandons the launch. From a fiber, it does not return.
void give_up(Problem problem) {
    launch->report.problem = problem;
    switch_to(&launcher);
}

Party party(const Task &task) {
    Party made = {cube_index, task.index, Use::read, false, task.line};
    observer->trace(made);
    return made;
}

void stop(const char *why, bool is_a_fault, Line line) {
    running().line = line;
    launch->report.one = party(running());
    snprintf(launch->report.why, sizeof launch->report.why, "%s", why);
    give_up(is_a_fault ? Problem::failed : Problem::not_emulated);
}

void report_deadlock(const Task &waiter, const Task &absent) {
    launch->report.one = party(waiter), launch->report.other = party(absent);
    give_up(absent.state == State::ended ? Problem::divergent : Problem::deadlock);
}

void explain_deadlock() {
    const Task *waiter = tasks;
    while (waiter->state == State::ended) waiter++;
    for (const Task *other = tasks; other < tasks + unit_count; other++) {
        bool is_needed = waiter->state == State::at_barrier ||
                         (waiter->state == State::at_meeting && other->plane == waiter->plane &&
                          (waiter->lanes & planes[waiter->plane].alive) >> other->lane & 1);
        if (other->state == State::ended && launch->returning_arrives) continue;
        if (is_needed && (other->state != waiter->state || other->line != waiter->line)) {
            return report_deadlock(*waiter, *other);
        }
    }
    launch->report.one = party(*waiter);
    give_up(Problem::stuck);
}

void work();

Fiber *spare_fiber() {
    if (idle_count) return idle[--idle_count];
    char *&stack = fibers[fiber_count].stack;
    if (!stack) {
        void *memory = mmap(nullptr, guard_bytes + stack_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON, -1, 0);
        if (memory == MAP_FAILED || mprotect(memory, guard_bytes, PROT_NONE)) {
            snprintf(launch->report.why, sizeof launch->report.why, "a cube for whose stacks there is no memory");
            give_up(Problem::not_emulated);
            return &launcher;
        }
        stack = static_cast<char *>(memory) + guard_bytes;
    }
    // Stacks that all ended on a page would compete for a few sets of the cache.
    fibers[fiber_count].start(stack, stack_bytes - fiber_count % 64 * 320, work);
    return &fibers[fiber_count++];
}

// The meeting by which the lanes of a plane run in lockstep. Those that are not active keep step too.
void keep_step(void *const *, void *) {}

void hold_meeting(Task &caller, LaneMask lanes) {
    Task *first = &caller - caller.lane;
    void *slots[widest_plane] = {};
    for (LaneMask rest = lanes; rest; rest &= rest - 1) slots[__builtin_ctzll(rest)] = first[__builtin_ctzll(rest)].slot;
    is_in_kernel = false;
    caller.resolve(slots, caller.context);
    is_in_kernel = true;
    observer->plane_barrier(caller.plane, caller.resolve == keep_step ? whole_plane : lanes, caller.spaces);
    planes[caller.plane].waiting &= ~lanes;
    for (LaneMask rest = lanes; rest; rest &= rest - 1) make_ready(first[__builtin_ctzll(rest)]);
}

// Those of the lanes that wait for the same meeting as the caller.
LaneMask with(const Task &caller, LaneMask lanes) {
    const Task *first = &caller - caller.lane;
    for (LaneMask rest = lanes; rest; rest &= rest - 1) {
        const Task &task = first[__builtin_ctzll(rest)];
        if (task.resolve != caller.resolve || task.line != caller.line || task.lanes != caller.lanes) {
            lanes &= ~(1ull << task.lane);
        }
    }
    return lanes;
}

// Lanes that diverged join again where their branch ends, so those at the earliest line go first.
void meet_active_lanes(Task *first) {
    Task *caller = nullptr;
    for (LaneMask rest = planes[first->plane].waiting; rest; rest &= rest - 1) {
        Task &task = first[__builtin_ctzll(rest)];
        if (task.lanes == active_lanes && (!caller || task.line.number < caller->line.number)) caller = &task;
    }
    if (caller) hold_meeting(*caller, with(*caller, planes[first->plane].waiting));
}

bool is_over(const Task &task) {
    is_in_kernel = false;
    const bool answer = task.is_over(task.context);
    is_in_kernel = true;
    return answer;
}

// Passes the thread to a unit that can go on, or back to the launcher if none can.
void pass_on() {
    if (first_ready == end_ready && started == unit_count && ended < unit_count) {
        for (Task *first = tasks; first < tasks + unit_count; first += host.plane_dim) {
            const unsigned before = end_ready;
            for (Task *task = first; task < first + host.plane_dim && task < tasks + unit_count; task++) {
                if (task->state == State::polling && is_over(*task)) make_ready(*task);
            }
            if (end_ready == before) meet_active_lanes(first);  // or else more of them may yet come
        }
    }
    if (first_ready == end_ready) return switch_to(started < unit_count ? spare_fiber() : &launcher);
    Task *next = ready[first_ready++ % most_units];
    host.unit = next;
    switch_to(next->fiber);
}

void try_barrier() {
    if (!at_barrier || at_barrier + (launch->returning_arrives ? ended : 0) < unit_count) return;
    last_votes = votes;
    at_barrier = votes = 0;
    Task *first = tasks;
    while (first->state == State::ended) first++;
    for (Task *task = tasks; task < tasks + unit_count; task++) {
        const bool is_absent = task->state == State::ended ? !task->has_left : task->line != first->line;
        if (is_absent) report_deadlock(*first, *task);
        if (task->state != State::ended) task->has_left = false, make_ready(*task);
    }
    observer->cube_barrier(first->spaces);
}

Task &wait(State state, Line line) {
    observer->pause();
    Task &self = running();
    self.state = state, self.line = line;
    return self;
}

unsigned sync_cube(Line line, unsigned spaces, bool vote) {
    wait(State::at_barrier, line).spaces = spaces;
    at_barrier++, votes += vote;
    try_barrier();
    pass_on();
    return last_votes;
}

// Holds the meeting that this unit waits for, if every lane that it names has come or has ended.
void try_meeting(Task &caller) {
    Plane &plane = planes[caller.plane];
    LaneMask lanes = caller.lanes == active_lanes ? plane.alive : caller.lanes & plane.alive;
    if (!(lanes & ~plane.waiting) && with(caller, lanes) == lanes) hold_meeting(caller, lanes);
}

void meet(LaneMask lanes, void *slot, Resolver resolve, void *context, unsigned spaces, Line line) {
    Task &self = wait(State::at_meeting, line);
    if (lanes != active_lanes && !(lanes >> self.lane & 1)) stop("its own lane is not in the mask", true, line);
    self.lanes = lanes, self.slot = slot, self.resolve = resolve, self.context = context, self.spaces = spaces;
    planes[self.plane].waiting |= 1ull << self.lane;
    try_meeting(self);
    pass_on();
}

void wait_until(bool (*condition)(void *), void *context, Line line) {
    Task &self = running();
    for (self.is_over = condition, self.context = context; !is_over(self); pass_on()) wait(State::polling, line);
}

void yield(Line line) {
    wait(State::polling, line).is_over = [](void *) { return true; };
    pass_on();
}

void end(Task &task) {
    wait(State::ended, {});
    ended++;
    try_barrier();
    Plane &plane = planes[task.plane];
    plane.alive &= ~(1ull << task.lane);
    for (LaneMask rest = plane.waiting; rest; rest &= (rest - 1) & plane.waiting) {
        try_meeting(tasks[task.index - task.lane + __builtin_ctzll(rest)]);
    }
}

// What every fiber runs.
void work() {
    while (true) {
        while (started < unit_count && first_ready == end_ready) {
            Task &task = tasks[started++];
            task.state = State::running, task.fiber = current, task.has_left = false;
            host.unit = &task;
            launch->entry->run_unit(&host);
            end(task);
        }
        idle[idle_count++] = current;
        pass_on();
    }
}

bool run_cube() {
    if (!observer->wants_cube(cube_index)) return ++cube_index;
    // A GPU leaves anything at all in shared memory. These bytes are NaN in every float type.
    for (unsigned index = launch->first_dynamic; index < launch->first_variable; index++) {
        memset(launch->regions[index].begin, 0xff, launch->regions[index].size);
    }
    for (unsigned first = 0; first < unit_count; first += host.plane_dim) {
        unsigned lanes = unit_count - first < host.plane_dim ? unit_count - first : host.plane_dim;
        planes[first / host.plane_dim] = {whole_plane >> (widest_plane - lanes), 0};
    }
    started = ended = 0;
    observer->begin_cube();
    pass_on();
    if (launch->report.problem == Problem::none && ended < unit_count) explain_deadlock();
    if (launch->report.problem == Problem::none) observer->end_cube();
    cube_index++;
    return launch->report.problem == Problem::none;
}

}  // namespace

// There is one launch at a time, of at most 1,024 units a cube.
EXPORTED void __emu_launch(Launch *given) {
    launch = given;
    observer = given->observer ? given->observer : &nobody;
    const Triple count = given->cube_count, size = given->cube_dim;
    for (unsigned index = given->first_static; index < given->region_count; index++) {
        char *origin = index < given->first_variable ? given->entry->shared_origin() : (char *)given->entry;
        given->regions[index].begin = origin + (long)given->regions[index].begin;
    }
    host = {nullptr, {}, count, size, given->plane_dim, given->regions, given->regions + given->first_dynamic,
            sync_cube, meet, wait_until, yield,
            [](Scope scope) { observer->fence(scope); },
            [](const void *key) { observer->release(key); },
            [](const void *key) { observer->acquire(key); },
            [] { running().has_left = true; },
            [](Line line) {
                if (!launch->undefined_shuffle.line.number) launch->undefined_shuffle.line = line;
            },
            [] { return launch->has_unset_locals = true, launch->filler; },
            stop};
    unit_count = size.x * size.y * size.z;
    for (unsigned index = 0; index < unit_count; index++) {
        Triple position = {index % size.x, index / size.x % size.y, index / size.x / size.y};
        static_cast<Unit &>(tasks[index]) = {position, index, index / host.plane_dim, index % host.plane_dim};
    }
    current = &launcher;
    cube_index = fiber_count = idle_count = first_ready = end_ready = at_barrier = votes = 0;
    observer->begin_launch(*given);

    bool is_well = is_in_kernel = true;
    Triple &cube = host.cube;
    for (cube.z = 0; is_well && cube.z < count.z; cube.z++) {
        for (cube.y = 0; is_well && cube.y < count.y; cube.y++) {
            for (cube.x = 0; is_well && cube.x < count.x; cube.x++) is_well = run_cube();
        }
    }
    is_in_kernel = false;
    observer->end_launch();
    fflush(stdout);
}
