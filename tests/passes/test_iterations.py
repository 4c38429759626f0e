"""The bound on a launch's loop iterations: never too low, and near enough that short calls are not refused."""

import pytest
from building import program_of

from cubebuild.passes.analysis.iterations import most_iterations
from cubebuild.passes.pipeline import run_passes
from cubebuild.tables.registry import Targets

ARGS = '{k: i32, x: "in i32[n]", y: "inout i32[n]", z: "inout f32[n]"}'
WORK = "y[UNIT_POS] = y[UNIT_POS] * 3 + 1"
FUNCTIONS = "def halved(a, times):\n    for i in range(times):\n        a = a * a + i\n    return a"


def bound_of(body, target, more=""):
    program = program_of(body.replace("WORK", WORK), ARGS, "{cube_dim: 8, cubes: 4}", FUNCTIONS, more)
    [state] = run_passes(program, Targets().get(target))
    return most_iterations(state)


@pytest.mark.parametrize("target", ["vulkan", "wgsl"])
@pytest.mark.parametrize(
    ("body", "iterations"),  # at n = 1000 and k = 50. A loop of t trips takes t + 1
    [
        ("WORK", 0),
        ("for i in range(UNIT_POS, n, CUBE_DIM):\n    WORK", 126),
        ("for i in range(ABSOLUTE_POS, n, CUBE_DIM * CUBE_COUNT):\n    WORK", 33),
        ("for i in range(n - 1, k, -2):\n    WORK", 476),
        ("for i in range(0, k, 7):\n    WORK", 9),
        ("for i in range(n, k):\n    WORK", 1),
        ("for i in range(k):\n    for j in range(i):\n        WORK", 51 * (1 + 50)),
        ("if x[0] > 0:\n    for i in range(n):\n        WORK\nelse:\n    for i in range(k):\n        WORK", 1001 + 51),
        ("first = x[0] & 0xFFFF\nfor i in range(first, first + 100):\n    WORK", 101),
        ("for i in range(min(x[0], k)):\n    WORK", 51),
        ("i = 0\nwhile i <= n:\n    WORK\n    i += 10", 102),
        ("i = x[0]\nwhile i > 0:\n    WORK\n    i //= 2", 32),
        ("for i in range(n):\n    y[i] = halved(y[i], k)", 1001 * (1 + 51)),
        ("for i in range(x[0]):\n    WORK", None),
        ("end = n\nif x[0] > 0:\n    end = x[1]\nfor i in range(end):\n    WORK", None),
        ("i = 0\nwhile i < n:\n    WORK\n    if x[0] > 0:\n        i += 1", None),
        ("i = 0\nwhile i < n:\n    WORK\n    if y[0] > 0:\n        continue\n    y[1] = i\n    i += 1", None),
        ("i = 0\nwhile i < n:\n    WORK\n    i += x[0]", None),
        ("i, end = 0, n\nwhile i < end:\n    WORK\n    end += x[0]\n    i += 1", None),
        ("i = x[0]\nwhile i < n:\n    WORK\n    i *= 2", None),
        ("for i in range(u32(k) - 1):\n    WORK", None),
        ("atomic_add(z[0], 1.0)", None),
    ],
)
def test_the_bound(body, iterations, target):
    bound = bound_of(body, target)
    assert (bound and bound.evaluate({"n": 1000, "k": 50})) == iterations, bound


def test_the_requirements_count():
    body = "for i in range((n - 7) // k):\n    WORK"
    assert bound_of(body, "vulkan") is None
    assert bound_of(body, "vulkan", "require: [k >= 1, n >= 7]").evaluate({"n": 1000, "k": 50}) == 20
