"""On `cpu`, an inner loop whose indices are linear is checked once. tests/targets/test_hoisted_checks.py runs such."""

import pytest
from lowering import ir_after

LOOP = "total = 0.0\nfor j in range({}):\n    {}\ny[0] = total"


def versions(body, target="cpu", **parts):
    """The fast loop and the other, or None."""
    text = ir_after("bounds", body, target, launch="{cube_dim: 1, cubes: 1}", **parts)
    return text.partition("need no check within it.")[2].split("\nelse:\n") if "need no check" in text else None


@pytest.mark.parametrize(
    ("bounds", "statement"),
    [
        ("100", "total += x[k + j]"),
        ("k, 2 * k, 4", "total += sum(load(x, j, 4))"),
        ("k", "at = j * k - 3\n    total += x[at] + x[at + 1]"),
        ("k", "y[n - 1 - j] = x[k]"),
        ("k", "total += table(f32, [1, 2, 3])[j]"),
    ],
)
def test_the_fast_version_has_no_check(bounds, statement):
    fast, checked = versions(LOOP.format(bounds, statement))
    inside = fast.partition("for j")[2]
    assert not any(word in inside for word in ("if ", "clamp", "min("))
    assert any(word in checked.partition("\nif ")[0] for word in ("if ", "clamp", "min("))


@pytest.mark.parametrize(
    "body",
    [
        LOOP.format("n", "total += x[j]"),  # proved
        LOOP.format("k", "total += x[j * j]"),
        LOOP.format("n", "total += x[i32(x[j]) + j]"),
        LOOP.format("k", "total += x[k // j]"),
        LOOP.format("3", "total += x[k + j]"),
        LOOP.format("k, 0, -1", "total += x[j]"),
        LOOP.format("k", "total += x[j]\n    sync_cube()"),
        "at = k\n" + LOOP.format("k", "total += x[at + j]\n    at += 2"),
        "at = k\n" + LOOP.format("k", "total += x[at]\n    at = j"),
        "at = k\n" + LOOP.format("k", "if total > 0:\n        at = j\n    total += x[at]"),
        "at = k\n" + LOOP.format("k", "at = j\n    if total > 0:\n        at = k\n    total += x[at]"),
    ],
)
def test_other_loops_are_left_alone(body):
    assert versions(body) is None


def test_a_name_that_each_trip_sets_afresh_may_be_used_elsewhere_too():
    fast, _ = versions("at = k\n" + LOOP.format("k", "at = 2 * j + k\n    total += x[at]") + " + f32(at)")
    assert "if " not in fast.partition("for j")[2]


def test_a_called_function_keeps_its_own_checks():
    functions = "def pick(i):\n    return table(f32, [1, 2, 3])[i]"
    assert versions(LOOP.format("n", "total += pick(j)"), functions=functions) is None


def test_a_gpu_keeps_one_loop():
    assert versions(LOOP.format("100", "total += x[k + j]"), "cuda") is None
