"""A hand-over between cubes passes in every order if it has all its parts, and is caught if it lacks one."""

import pytest
from simulating import Kernel

from cubebuild.simulator import Fault, launch
from cubebuild.simulator.scheduling.schedulers import schedulers

ARGS = "count: inout u32[2]; parts: inout u32[5, 4]; total: inout u32[1]"
LAST_CUBE = """
    is_last = shared(bool, 1)
    WRITE
    sync_cube()  # gather
    if UNIT_POS == 0:
        fence()  # release
        is_last[0] = atomic_add(count[0], 1) == 4
        fence()  # acquire
    sync_cube()  # tell
    if is_last[0]:
        for cube in range(5):
            atomic_add(total[0], READ)
        if UNIT_POS == 0:
            atomic_store(count[0], 0)
"""
DATA = {
    "plain": ("parts[CUBE_POS, UNIT_POS] = 1", "parts[cube, UNIT_POS]"),
    "stored": ("atomic_store(parts[CUBE_POS, UNIT_POS], 1)", "atomic_load(parts[cube, UNIT_POS])"),
    "updated": (
        "found = atomic_add(parts[CUBE_POS, UNIT_POS], 1)\n    atomic_add(total[0], found)",
        "atomic_load(parts[cube, UNIT_POS])",
    ),
    "one cell": ("atomic_add(parts[0, 0], 1)", "parts[0, 0] // 20"),
}
RELEASE, ACQUIRE = "fence()  # release", "fence()  # acquire"
MISTAKES = {
    "no release": {RELEASE: "pass"},
    "no acquire": {ACQUIRE: "pass"},
    "release by another unit": {RELEASE: "pass", "# gather": "\n    if UNIT_POS == 1: fence()\n    sync_cube()"},
    "acquire by other units": {ACQUIRE: "pass", "# tell": "\n    if UNIT_POS != 0: fence()"},
    "release too early": {RELEASE: "pass", "is_last = shared(bool, 1)": "is_last = shared(bool, 1); fence()"},
    "acquire too late for the cube": {ACQUIRE: "pass", "# tell": "\n    fence()"},
    "no barrier before": {"sync_cube()  # gather": "pass"},
    "a ticket too early": {"== 4": "== 3"},
    "a cube with another counter": {"count[0], 1) == 4": "count[CUBE_POS // 4], 1) == 3"},
    "a plain reset": {"atomic_store(count[0], 0)": "count[0] = 0"},
}


def totals(body, args=ARGS, cubes=5):
    """What each order gives."""
    kernel = Kernel(args, body, cube_dim=4, cubes=cubes)
    return {kernel.run(scheduler=each, plane_dim=2)["total"].item() for each in schedulers(kernel.program, (), 2)}


def last_cube(data, changes=()):
    body = LAST_CUBE.replace("WRITE", DATA[data][0]).replace("READ", DATA[data][1])
    for old, new in dict(changes).items():
        assert old in body
        body = body.replace(old, new)
    return body


@pytest.mark.parametrize("batch_units", [8, 1 << 15])
@pytest.mark.parametrize("data", DATA)
def test_the_last_cube_sees_all(data, batch_units, monkeypatch):
    monkeypatch.setattr(launch, "_BATCH_UNITS", batch_units)
    assert totals(last_cube(data)) == {20}


@pytest.mark.parametrize("mistake", MISTAKES)
@pytest.mark.parametrize("data", ["plain", "one cell"])
def test_a_mistake_is_a_race_in_the_first_order(data, mistake):
    with pytest.raises(Fault, match="data race"):
        Kernel(ARGS, last_cube(data, MISTAKES[mistake]), cube_dim=4, cubes=5).run(plane_dim=2)


@pytest.mark.parametrize("mistake", list(MISTAKES)[:-1])
@pytest.mark.parametrize("data", ["stored", "updated"])
def test_a_mistake_leaves_atomic_data_stale_in_some_order(data, mistake):
    assert totals(last_cube(data, MISTAKES[mistake])) != {20}


def test_what_was_acquired_is_released_again():
    """The second of each pair of cubes goes on to a final, and the second there has heard of all four."""
    body = """
        if UNIT_POS == 0:
            parts[CUBE_POS] = 1
            fence()
            if atomic_add(count[CUBE_POS // 2], 1) == 1:
                fence()  # relay
                if atomic_add(count[2], 1) == 1:
                    fence()
                    total[0] = parts[0] + parts[1] + parts[2] + parts[3]
    """
    args = "count: inout u32[3]; parts: inout u32[4]; total: inout u32[1]"
    assert totals(body, args, 4) == {4}
    with pytest.raises(Fault, match="data race"):
        totals(body.replace("fence()  # relay", "pass"), args, 4)


@pytest.mark.parametrize(
    ("tell", "is_right"),
    [("atomic_store(count[0], 1)", True), ("atomic_cas(count[0], 0, 1)", True), ("atomic_cas(count[0], 7, 1)", False)],
)
def test_a_flag_carries_a_release_only_if_the_unit_writes_it(tell, is_right):
    body = f"""
        if ABSOLUTE_POS == 0:
            parts[0, 0] = 1
            fence()
            {tell}
        if ABSOLUTE_POS == 4 and not {is_right}:
            atomic_add(count[0], 1)
        if ABSOLUTE_POS == 8 and atomic_load(count[0]) == 1:
            fence()
            total[0] = parts[0, 0]
    """
    if is_right:
        assert totals(body) == {0, 1}
    else:
        with pytest.raises(Fault, match="data race"):
            totals(body)


def test_a_fence_does_not_excuse_a_spin():
    body = "while atomic_load(count[0]) == 0:  # here\n    fence()"
    assert "spins" in Kernel(ARGS, body).fault().message
