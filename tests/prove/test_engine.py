"""Each body is proved whole with its first filling, and is in doubt with each of the others."""

import pytest
from building import program_of

from cubebuild.prove.doubts import Property
from cubebuild.prove.engine import examine, solver
from cubebuild.symbolic.formula import Formula

RACES, BOUNDS, BARRIERS, DIVISION, OVERFLOW, ASSERTIONS = Property

ARGS = "{k: i32, at: 'in i32[n]', x: 'in f32[n]', y: 'out f32[n]'}"
ONE_UNIT, ONE_CUBE = "{cube_dim: 1, cubes: 1}", "{cube_dim: 64, cubes: 1}"

CASES = {
    "guard": ("if ABSOLUTE_POS {} n:\n  y[ABSOLUTE_POS] = 0", {}, "<", {"<=": BOUNDS}),
    "between cubes": ("if ABSOLUTE_POS < n:\n  y[{}] = 0", {}, "ABSOLUTE_POS", {"UNIT_POS": RACES, "CUBE_POS": RACES}),
    "grid stride": (
        "for i in range(ABSOLUTE_POS, n, {}):\n  y[i] = x[i]",
        {"launch": "{cube_dim: 8, cubes: 'min(n, 100)'}"},
        "CUBE_COUNT * CUBE_DIM",
        {"CUBE_COUNT * 7": RACES, "k": DIVISION},
    ),
    "lanes of a line": (
        "if ABSOLUTE_POS < n // 4:\n  store(y, ABSOLUTE_POS * {}, line(f32, 4)(0))",
        {},
        "4",
        {"3": RACES, "5": BOUNDS},
    ),
    "rows": (
        "for j in range(UNIT_POS, c, 8):\n  z.flat[CUBE_POS * {} + j] = 0",
        {"args": "{z: 'out f32[r, c]'}", "launch": "{cube_dim: 8, cubes: r}"},
        "c",
        {"(c - 1)": RACES, "(c + 1)": BOUNDS, "c * 4 // 4": OVERFLOW},
    ),
    "second trip": (
        "s = shared(f32, 8)\nfor t in range(n):\n  s[UNIT_POS] = 0\n  sync_cube()\n  v = s[7 - UNIT_POS]\n  {}",
        {},
        "sync_cube()",
        {
            "pass": RACES,
            "sync_plane()": RACES,
            "if t < 1000: sync_cube()": RACES,
            "if UNIT_POS < 4: sync_cube()": BARRIERS,
        },
    ),
    "two buffers": (
        "s = shared(f32, 2, 8)\nfor t in range(n):\n  s[{0}, UNIT_POS] = 0\n  sync_cube()\n  v = s[{0}, 7 - UNIT_POS]",
        {},
        "t % 2",
        {"t // 2 % 2": RACES},
    ),
    "a loop with no trips": (
        "s = shared(f32, 8)\ns[UNIT_POS] = 0\nfor t in range({}):\n  sync_cube()\nv = s[0]",
        {},
        "n",
        {"n - 1": RACES, "UNIT_POS + 1": BARRIERS, "10 * (UNIT_POS % 2) + 1": BARRIERS},
    ),
    "leaving a loop": (
        "for t in range(n):\n  sync_cube()\n  if {}:\n    break",
        {},
        "x[t] > 0",
        {"x[min(t + UNIT_POS, n - 1)] > 0": BARRIERS},
    ),
    "returning from a loop": (
        "for t in range(n):\n  if at[t] == {}:\n    return\nsync_cube()",
        {},
        "CUBE_POS",
        {"UNIT_POS": BARRIERS},
    ),
    "a count that units disagree on": (
        "c = 0\nwhile c < n and x[c] > {}:\n  c += 1\nif c > 3:\n  sync_cube()",
        {},
        "0",
        {"f32(UNIT_POS)": BARRIERS},
    ),
    "a flag in shared memory": (
        "s = shared(i32, 8)\ns[UNIT_POS] = at[0]\nsync_cube()\nif s[{}] > 0:\n  sync_cube()",
        {},
        "0",
        {"UNIT_POS": BARRIERS},
    ),
    "every width of plane": (
        "if {}:\n  v = plane_sum(1.0)",
        {"launch": "{cube_dim: 128, cubes: 1}"},
        "PLANE_POS == 0",
        {"UNIT_POS < 64": BARRIERS},
    ),
    "an elected unit": (
        "s = shared(f32, 64)\nif plane_elect():\n  s[{}] = 0",
        {"launch": ONE_CUBE},
        "PLANE_POS",
        {"0": RACES},
    ),
    "a tree": (
        "s = shared(f32, 64)\nh = 32\nwhile h > 0:\n  if UNIT_POS < h:\n"
        "    s[UNIT_POS] += s[UNIT_POS + h]\n  {}\n  h //= 2",
        {"launch": ONE_CUBE},
        "sync_cube()",
        {"pass": RACES},
    ),
    "atomics": ("s = shared(i32, 1)\natomic_add(s[0], 1)\nv = {}", {}, "atomic_load(s[0])", {"s[0]": RACES}),
    "data within its range": ("if n > 0:\n  v = x[at[0] {}]", {}, "// 2", {"+ 1": BOUNDS}),
    "data that wraps": (
        "w = i32(x[0])\nj = w {}\nif w >= 0 and j < n:\n  v = x[j]",
        {},
        "// 2",
        {"* 2": BOUNDS, "<< 1": BOUNDS},
    ),
    "unsigned": ("i = u32(ABSOLUTE_POS)\nif i {} u32(n):\n  v = x[i - 1]", {}, "- 1 <", {"<": BOUNDS}),
    "binary search": (
        "low, high = 0, n\nwhile low < high:\n  assert 0 <= low and high <= n\n  mid = {}\n"
        "  if x[mid] < 0:\n    low = mid + 1\n  else:\n    high = mid",
        {"launch": ONE_UNIT},
        "low + (high - low) // 2",
        {"(low + high) // 2": OVERFLOW, "high - (high - low) // 2": BOUNDS},
    ),
    "a guessed invariant": (
        "c = 0\nfor i in range(n):\n  if x[i] > 0:\n    y[c] = x[i]\n    c += {}",
        {"launch": ONE_UNIT},
        "1",
        {"2": BOUNDS},
    ),
    "a stated invariant": (
        "a, b = 0, n\nfor i in range(n):\n  assert {}\n  y[a + b - 1] = 0\n"
        "  if x[i] > 0 and b > 0:\n    a += 1\n    b -= 1",
        {"launch": ONE_UNIT},
        "a + b == n and 0 <= b <= n",
        {"a + b == n and b > 1": ASSERTIONS},
    ),
    "after a loop": (
        "i = 0\nwhile i < n {} and x[i] > 0:\n  i += 1\nif n > 0:\n  y[i] = 0",
        {"launch": ONE_UNIT},
        "- 1",
        {"- 0": BOUNDS},
    ),
    "a function's result": (
        "if n > 0:\n  y[first(n {})] = 0",
        {
            "launch": ONE_UNIT,
            "functions": "def first(m):\n  for i in range(m + 1):\n    if i % 7 == 6:\n      return i\n  return 0",
        },
        "- 1",
        {"- 0": BOUNDS},
    ),
    "lanes through an array": (
        "a = array(i32, 2)\nstore(a, 0, line(i32, 2)(0, n - 1))\nfor t in range(2):\n  v = x[a[t]]\n  {}",
        {},
        "pass",
        {"a[1] = n": BOUNDS},
    ),
    "division": ("if {}:\n  v = n // k", {}, "k != 0", {"k >= 0": DIVISION}),
    "a pipeline": (
        "s, ready = shared(f32, 2, 8), barrier(2)\ncopy_async(s[0], x, ready[0])\nfor t in range(n):\n"
        "  wait(arrive(ready[t % 2]))\n  if t + 1 < {}:\n    copy_async(s[(t + 1) % 2], x, ready[(t + 1) % 2])\n"
        "  v = s[{} % 2, 7 - UNIT_POS]",
        {},
        ("n", "t"),
        {("n + 1", "t"): RACES, ("n", "(t + 1)"): RACES},
    ),
    "a barrier goes round": (
        "b = barrier(2)\nfirst = arrive(b[0])\nfor t in range(n):\n  {}\nwait(first)",
        {},
        "wait(arrive(b[1]))",
        {"wait(arrive(b[0]))": BARRIERS, "wait(arrive(b[1 - t % 2]))": BARRIERS, "token = arrive(b[1])": BARRIERS},
    ),
    "operands of a fragment": (
        "c = accumulator(f32, 16, 16, fill={})\nmatrix_map(c, masked, c, {}, at=(0, {}))",
        {
            "launch": ONE_CUBE,
            "more": "require: PLANE_DIM == 32",
            "functions": "def masked(v, other, row, column):\n  return v if column <= row else other",
        },
        ("f32(PLANE_POS)", "f32(k)", "UNIT_POS // 32"),
        {("f32(UNIT_POS)", 0.0, 0): BARRIERS, (0, "f32(UNIT_POS)", 0): BARRIERS, (0, 0.0, "UNIT_POS"): BARRIERS},
    ),
    "what the host checks": (
        "{} ABSOLUTE_POS >= 0\nv = CUBE_POS * CUBE_DIM + UNIT_POS",
        {"launch": "{cube_dim: 8, cubes: n}"},
        "w =",
        {"assert": OVERFLOW},
    ),
    "fragments": (
        "c = accumulator(f32, 16, 16, fill=0)\nif PLANE_POS {}:\n  matrix_store(z[CUBE_POS * {} :], c)",
        {
            "args": "{z: 'out f32[m, 16]'}",
            "launch": "{cube_dim: 64, cubes: m // 16}",
            "more": "require: PLANE_DIM == 32",
        },
        ("== 0", "16"),
        {("< 2", "16"): RACES, ("== 0", "15"): RACES},
    ),
}


def doubts_of(body, parts, filling, **options):
    parts = {"args": ARGS, **parts}
    text = body.format(*([filling] if isinstance(filling, str) else filling))
    return examine(program_of(text, **parts), {"at": (Formula("0"), Formula("n - 1"))}, 60, **options)


@pytest.mark.parametrize("name", CASES)
def test_a_right_body_is_proved_and_a_wrong_one_is_not(name):
    body, parts, right, wrong = CASES[name]
    assert doubts_of(body, parts, right, witnesses=False) == []
    for filling, property in wrong.items():
        [doubt] = doubts_of(body, parts, filling, only=property, witnesses=False)
        assert not doubt.timed_out, filling


def test_a_witness_has_the_smallest_sizes_and_the_units():
    [doubt] = doubts_of("if 100 <= ABSOLUTE_POS < n:\n  y[{}] = 0", {}, "min(ABSOLUTE_POS, 200)")
    witness = doubt.witnesses[0]
    assert witness.values["n"] == 209  # the first at which two cubes write y[200]
    assert sorted(each.cube for each in witness.units) == [(25, 0, 0), (26, 0, 0)]


def test_with_no_time_nothing_that_needs_the_solver_is_proved():
    body, parts, right, _ = CASES["rows"]
    doubts = examine(program_of(body.format(right), **parts), {}, 1e-9, witnesses=False)
    assert BOUNDS in {each.property for each in doubts}
    assert all(each.timed_out for each in doubts)


def test_a_timeout_is_not_held_against_the_next_program(monkeypatch):
    body, parts, right, _ = CASES["rows"]
    program = program_of(body.format(right), **parts)
    monkeypatch.setattr(solver, "_answers", {})
    with monkeypatch.context() as busy:
        busy.setattr(solver, "_solve", lambda *_: solver.Answer.UNKNOWN)
        assert examine(program, {}, 60, witnesses=False)
    assert examine(program, {}, 60, witnesses=False) == []
