"""Kernels whose atomics give the right result in one order only, and kernels that are right in all."""

import textwrap

import numpy as np
import pytest
from commands import cubebuild, write_spec
from simulating import Kernel

from cubebuild.simulator import Fault, launch
from cubebuild.simulator.scheduling.schedulers import schedulers


def first_failure(kernel, wanted, plane_dim=32, **given):
    """The first order in which `y` is wrong or the kernel faults."""
    for scheduler in schedulers(kernel.program, (), plane_dim):
        try:
            got = kernel.run(scheduler=scheduler, plane_dim=plane_dim, **given)["y"]
        except Fault:
            return scheduler
        if np.any(got != wanted):
            return scheduler
    return None


def cube_with_counters(body, cubes=1):
    start = "t = shared(i32, 64)\nt[UNIT_POS] = 0\nsync_cube()\nu = UNIT_POS\n"
    return Kernel("y: inout i32[1]", start + textwrap.dedent(body), cube_dim=64, cubes=cubes)


def grid(body):
    return Kernel("y: inout i32[1]; t: inout i32[8]", "i = ABSOLUTE_POS\n" + textwrap.dedent(body), cube_dim=8, cubes=7)


LAST_CUBE = """
    if UNIT_POS == 0:
        {write}
    sync_cube()
    if UNIT_POS == 0:
        if atomic_add(t[7], 1) == CUBE_COUNT - 1:
            for cube in range(CUBE_COUNT):
                y[0] += {read}
"""

# Each gives this value when its units run in step, first to last.
WRONG = {
    "first ticket": (grid, "if atomic_add(t[0], 1) == 0:\n    y[0] = i", 0),
    "last writer": (grid, "atomic_exchange(y[0], i)", 55),
    "winner of a swap": (grid, "atomic_cas(y[0], 0, i + 1)", 1),
    "zeroed by one cube": (grid, "if i == 0:\n    atomic_store(y[0], 0)\nsync_cube()\natomic_add(y[0], 1)", 56),
    "stored by one cube at the end": (
        grid,
        "atomic_add(y[0], 1)\nsync_cube()\nif i == 27:\n    atomic_store(y[0], 3)",
        3,
    ),
    "two kinds of update": (grid, "atomic_add(y[0], 1)\natomic_max(y[0], 9)", 56),
    "total read by the last cube": (
        grid,
        "atomic_add(t[0], 1)\nsync_cube()\nif i == 55:\n    y[0] = atomic_load(t[0])",
        56,
    ),
    "one cube to another": (
        grid,
        "if i == 16:\n    atomic_store(t[0], 5)\nif i == 32:\n    y[0] = atomic_load(t[0])",
        5,
    ),
    "two tickets in a row": (grid, "a = atomic_add(t[0], 1)\natomic_max(y[0], i32(atomic_add(t[1], 1) != a))", 0),
    "no barrier before a load": (
        cube_with_counters,
        "atomic_add(t[0], 1)\nv = atomic_load(t[0])\nif u == 0:\n    y[0] = v",
        64,
    ),
    "no barrier before a reset": (
        cube_with_counters,
        "atomic_add(t[0], 1)\nsync_cube()\natomic_add(y[0], atomic_load(t[0]))\nif u == 9:\n    atomic_store(t[0], 0)",
        64 * 64,
    ),
    "one unit to another": (
        cube_with_counters,
        "if u == 3:\n    atomic_max(y[0], atomic_add(t[0], 5))\nif u == 5:\n    atomic_max(y[0], atomic_load(t[0]))",
        5,
    ),
    "a plane's barrier for a cube's": (
        cube_with_counters,
        "atomic_add(y[0], atomic_or(t[0], u) * 0)\nsync_plane()\natomic_add(y[0], atomic_load(t[0]))",
        64 * 63,
    ),
    "no barrier within a plane": (
        cube_with_counters,
        "atomic_add(t[PLANE_POS], 1)\natomic_add(y[0], plane_min(atomic_load(t[PLANE_POS])))",
        64 * 32,
    ),
    "last unit with no barrier": (
        cube_with_counters,
        "atomic_add(t[0], 1)\nif atomic_add(t[1], 1) == 63:\n    y[0] = atomic_load(t[0])",
        64,
    ),
    **{
        f"last cube, {write}": (grid, LAST_CUBE.format(write=write, read=read), 7)
        for write, read in {
            "atomic_store(t[CUBE_POS], 1)": "atomic_load(t[cube])",
            "atomic_add(t[0], 1)": "atomic_add(t[cube], 0)",
            "unused = atomic_exchange(t[CUBE_POS], 1)": "atomic_load(t[cube])",
            "print(atomic_add(t[0], 1))": "atomic_load(t[cube])",
        }.items()
    },
}


@pytest.mark.parametrize("name", WRONG)
def test_another_order_shows_the_mistake(name):
    make, body, value = WRONG[name]
    scheduler = first_failure(make(body), value)
    assert scheduler is not None
    assert scheduler.description, "the usual order must give the value"
    assert scheduler.delays_writes == name.startswith(("last cube", "last unit"))


RIGHT = {
    "a total after a barrier": (
        cube_with_counters,
        "atomic_add(t[0], 1)\nsync_cube()\natomic_max(y[0], t[0])\natomic_max(y[0], atomic_load(t[0]))",
        64,
    ),
    "a plane's total": (
        cube_with_counters,
        "atomic_add(t[PLANE_POS], 1)\nsync_plane()\natomic_add(y[0], plane_min(atomic_load(t[PLANE_POS])))",
        64 * 32,
    ),
    "a unit's own writes": (
        cube_with_counters,
        "for k in range(40):\n    atomic_store(t[u], k)\n    atomic_add(t[u], 2)\natomic_add(y[0], t[u])",
        64 * 41,
    ),
    "planes that part ways": (
        cube_with_counters,
        """
        for k in range(3):
            if PLANE_POS == k % 2:
                v = plane_sum(u)
                if plane_elect():
                    atomic_add(t[k], v)
            sync_cube()
            if u == 7:
                atomic_add(y[0], atomic_exchange(t[k], 0))
        """,
        2 * sum(range(32)) + sum(range(32, 64)),
    ),
    "a cube's own updates": (
        grid,
        "k = atomic_add(t[CUBE_POS], 1)\nsync_cube()\natomic_add(y[0], atomic_load(t[CUBE_POS]) - k)",
        7 * sum(range(9)),
    ),
    "tickets": (grid, "atomic_add(y[0], atomic_add(t[0], 1))", sum(range(56))),
    "a queue of work": (
        grid,
        "while True:\n    k = atomic_add(t[0], 1)\n    if k >= 200:\n        break\n    atomic_add(y[0], k)",
        sum(range(200)),
    ),
    "a loop of swaps": (
        grid,
        "while True:\n    seen = atomic_load(y[0])\n    if atomic_cas(y[0], seen, seen + i) == seen:\n        break",
        sum(range(56)),
    ),
}


@pytest.mark.parametrize("name", RIGHT)
def test_a_right_kernel_is_right_in_every_order(name):
    make, body, value = RIGHT[name]
    assert first_failure(make(body), value) is None


@pytest.mark.parametrize("name", ["zeroed by one cube", "one cube to another", "last cube, atomic_add(t[0], 1)"])
def test_cubes_of_different_batches_change_places(name, monkeypatch):
    monkeypatch.setattr(launch, "_BATCH_UNITS", 16)
    make, body, value = WRONG[name]
    assert first_failure(make(body), value).description


@pytest.mark.parametrize(
    ("element", "statement", "runs"),
    [
        ("i32", "y[ABSOLUTE_POS] = 1", 1),
        ("i32", "atomic_add(y[0], 2)\natomic_sub(y[1], 1)", 1),
        ("f32", "atomic_add(y[0], 1)", 3),
    ],
)
def test_atomics_that_commute_cost_little(element, statement, runs):
    assert len(list(schedulers(Kernel(f"y: inout {element}[4]", statement, cube_dim=4).program, (), 32))) == runs


@pytest.mark.parametrize(("cubes", "is_once"), [(1, True), (2, False)])
def test_the_atomics_of_one_unit_have_one_order(cubes, is_once):
    kernel = Kernel("y: inout i32[1]", "for _ in range(3):\n    atomic_exchange(y[0], 1)", cubes=cubes)
    assert (len([kernel.run(scheduler=each) for each in schedulers(kernel.program, (), 32)]) == 1) == is_once


def test_verify_says_which_order_failed(tmp_path):
    text = """
        kernel: tickets
        args: {next: "inout i32[1]", y: "out i32[n]"}
        launch: {cube_dim: 4, units: n}
        body: y[ABSOLUTE_POS] = atomic_add(next[0], 1)
        tests: [{sizes: {n: 8}, inputs: {next: 0}, expect: {next: n, y: arange(n)}}]
    """
    done = cubebuild("verify", write_spec(tmp_path, text), "-t", "sim")
    assert done.status == 1
    assert "this happens if atomics serve the last cube and unit first" in done.err


def test_a_barrier_that_some_units_miss_in_another_order_is_a_fault():
    kernel = cube_with_counters("atomic_add(t[0], 1)\nif atomic_load(t[0]) == 64:\n    sync_cube()")
    scheduler = first_failure(kernel, 0)
    with pytest.raises(Fault, match="only some units of a cube reach this barrier"):
        kernel.run(scheduler=scheduler)


def test_waiting_for_another_cube_is_a_fault():
    kernel = grid("atomic_add(t[0], 1)\nwhile atomic_load(t[0]) < 56:  # here\n    pass")
    scheduler = first_failure(kernel, 0)
    assert "spins in it until another unit acts" in kernel.fault(scheduler=scheduler).message


def test_a_long_loop_of_atomics_is_no_spin():
    kernel = Kernel("y: inout i32[1]", "while atomic_add(y[0], 1) < 1200:\n    pass")
    assert kernel.run()["y"] == 1201


def test_the_help_for_a_race_between_cubes_does_not_suggest_a_ticket():
    kernel = grid(LAST_CUBE.format(write="t[CUBE_POS] = 1", read="t[cube]  # here"))
    assert "not even an atomic counter" in kernel.fault().help


def test_a_broadcast_takes_one_lane_for_each_plane():
    body = "y[UNIT_POS] = plane_broadcast(UNIT_POS, UNIT_POS // k % 4)  # here"
    kernel = Kernel("k: i32; y: out i32[8]", body, cube_dim=8)
    assert kernel.run(k=4, plane_dim=4)["y"].tolist() == [0] * 4 + [5] * 4
    assert "different lanes: 0 in unit 0 of cube 0, and 1 in unit 2" in kernel.fault(k=2, plane_dim=4).message
