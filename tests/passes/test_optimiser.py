"""What each optimisation does to the source, and where it must hold back. Values are compared in test_differential."""

import re

import pytest
from building import TARGETS, program_of, source_of
from commands import cubebuild
from toolchains import ROOT

from cubebuild.codegen.generate import generate
from cubebuild.project.compile import compile_spec

MATRIX = "{k: i32, x: 'in f32[m, n]', y: 'out f32[m, n]'}"
ROWS = {"args": MATRIX, "launch": "{cube_dim: 8, cubes: m}"}
ONE_CUBE = "{cube_dim: 8, cubes: 1}"


def code(body, target="cuda", **parts):
    """The kernel's own statements, on one line."""
    source = source_of(target, body, **parts)
    return " ".join(source[source.rindex("\n) {") :].split())


def test_constants_fold_and_what_they_decide_goes():
    text = code("""
        step, unused = 3, exp(a)
        step += 4
        if step > 5:
            y[0] = f32(step * 6)
        else:
            y[0] = sin(a)
    """)
    assert "42.0f" in text
    assert not re.search("sin|exp|step", text)


def test_a_repeated_expression_is_computed_once_until_its_operand_changes():
    assert code("y[0] = exp(a) / (1 + exp(a))").count("expf(") == 1
    assert code("v = a\ny[0] = exp(v)\nv += 1\ny[1] = exp(v)").count("expf(") == 2


def test_a_read_of_an_output_is_not_reused():
    assert code("y[0] = exp(y[k])\ny[1] = exp(y[k])").count("expf(") == 2


@pytest.mark.parametrize(
    ("term", "needle", "moves"),
    [
        ("exp(a)", "expf(", True),
        ("f32(k // n)", "/ info.n", True),  # nothing is launched for n = 0
        ("x[k]", "x[info.k]", False),  # only the tests within the loop make these safe
        ("f32(n // k)", "/ info.k", False),
        ("f32(k * n)", "info.k * info.n", False),
    ],
)
def test_an_invariant_leaves_its_loop_unless_it_could_fault(term, needle, moves):
    text = code(f"for i in range(n):\n    if x[i] > 0 and 0 < k < n:\n        y[i] = x[i] + {term}")
    assert (text.index(needle) < text.index("for (")) == moves


def test_a_plain_copy_goes_and_one_with_a_comment_stays():
    text = code("first = a * 2\nsecond = first\ny[0] = first\nthird = first  # why\ny[1] = second + third")
    assert ("second" in text, "third = first;" in text) == (False, True)


def test_a_small_array_becomes_locals_unless_an_index_varies():
    body = "acc = array(f32, 2, fill=0)\nfor i in range(n):\n    acc[{}] += x[i]\ny[0] = acc[0] - acc[1]"
    assert "acc_1 += x[i]" in code(body.format(1))
    assert "acc[2]" in code(body.format("i % 2"))


@pytest.mark.parametrize(
    ("body", "count"),
    [
        ("for j in range(UNIT_POS, n, 8):\n    y[CUBE_POS, j] = x[CUBE_POS, j]", 0),
        ("for j in range(n):\n    y.flat[CUBE_POS * n + j] = x.flat[CUBE_POS * n + n - 1 - j]", 0),
        ("j = UNIT_POS\nwhile j < n:\n    y[CUBE_POS, j] = x[CUBE_POS, j // 2]\n    j += 8", 0),
        ("if 0 <= k < n:\n    y[CUBE_POS, k] = x[CUBE_POS, max(k - 1, 0)]", 0),
        ("for j in range(n):\n    y[CUBE_POS, j] = x[CUBE_POS, j + 1]", 1),
        ("for j in range(n):\n    y[CUBE_POS, j] = x[CUBE_POS + 1, j]", 1),
        ("j = k\nif 0 <= j < n:\n    j += 1\n    y[CUBE_POS, k] = x[CUBE_POS, j]", 1),
        ("if k >= 0 and k + 5 < n:\n    y[CUBE_POS, 0] = x[CUBE_POS, k]", 1),  # `k + 5` may wrap on a device
    ],
)
def test_only_checks_that_are_proved_needless_go(body, count):
    assert code(body, **ROWS).count("? x[") == count


@pytest.mark.parametrize(("last", "count"), [("len(x) - 1", 0), ("len(x)", 1)])
def test_an_extent_that_is_a_square_is_known_not_to_wrap(last, count):
    args = "{k: i32, x: 'in f32[(n + 2) * (n + 2)]', y: 'out f32[n]'}"
    assert code(f"y[0] = x[clamp(k, 0, {last})]", args=args).count("? x[") == count


@pytest.mark.parametrize(
    "name", ["specs/kernels/elementwise/saxpy", "benchmarks/specs/softmax_by_hand", "specs/kernels/reduce/row_sum"]
)
def test_checked_bounds_add_nothing_to_a_usual_kernel(name):
    _, program = compile_spec(ROOT / f"{name}.yaml", {"T": ["f32"]}).programs[-1]
    checked, unchecked = (generate(program._replace(checked=flag), TARGETS.get("opencl")) for flag in (True, False))
    assert checked.source == unchecked.source


STREAM = "for j in range(0, n - 15, 16):\n    {}\n"
COPY = "store(y[CUBE_POS], j, load(x[CUBE_POS], {}, 16))"
LONG_STEPS = """
for j in range(0, n - 79, 80):
    for part in unroll(0, {}, 16):
        y[CUBE_POS, 0] = sum(load(x[CUBE_POS], j + part, 16))
"""


@pytest.mark.parametrize(
    ("body", "tensors"),
    [
        (STREAM.format(COPY.format("j")), ["x", "y"]),
        (STREAM.format(COPY.format("j")) * 2, ["x", "y"]),  # the second loop finds them in the cache
        (STREAM.format(COPY.format("0")), ["y"]),
        (STREAM.format(COPY.format("j + k")), ["x", "y", "y"]),  # with its check, the read has no address
        (STREAM.format("y[CUBE_POS, j] = x[CUBE_POS, j]"), []),
        (LONG_STEPS.format(80), ["x"] * 5),
        (LONG_STEPS.format(64), []),  # what lies ahead may be skipped
    ],
)
def test_the_cpu_prefetches_what_a_loop_streams_through(body, tensors):
    source = source_of("cpu", body, args=MATRIX, launch="{cube_dim: 1, cubes: m}")
    assert re.findall(r"prefetch_beyond\(&(\w+)\[", source) == tensors


@pytest.mark.parametrize(
    ("body", "hint"), [(STREAM.format(COPY.format("j")), "6144, 1"), (LONG_STEPS.format(80), "2560, 2")]
)
def test_only_a_few_streams_are_fetched_far_ahead_into_the_first_level(body, hint):
    source = source_of("cpu", body, args=MATRIX, launch="{cube_dim: 1, cubes: m}")
    assert set(re.findall(r"prefetch_beyond\(&.*\], (.*)\);", source)) == {hint}


def test_a_sign_correction_stays_only_where_a_sign_is_unknown():
    assert "floor_div" not in source_of("cuda", "y[0] = f32(ABSOLUTE_POS // 3 + n % 7)")
    assert "floor_div" in source_of("cuda", "y[0] = f32(k // 3)")


def test_without_the_optimiser_every_check_stays():
    program = program_of("for j in range(n):\n    y[j] = x[j]")
    on, off = (generate(program._replace(optimise=flag), TARGETS.get("cuda")).source for flag in (True, False))
    assert ("? x[" in on, "? x[" in off) == (False, True)


EXCHANGE = "{name}[UNIT_POS] = x[UNIT_POS]\nsync_cube()\ny[UNIT_POS] += {name}[7 - UNIT_POS]\n"
ONE, TWO = (EXCHANGE.format(name=name) for name in ("one", "two"))
KEEPING = "if i == 0:\n    one[UNIT_POS] = a\ny[UNIT_POS] += one[UNIT_POS]\n"


def looped(*parts):
    return "for i in range(k):\n" + "".join(f"    {line}\n" for line in "".join(parts).splitlines())


@pytest.mark.parametrize(
    ("body", "arrays"),
    [
        (ONE + "sync_cube()\n" + TWO, 1),
        (ONE + TWO, 2),  # a fast unit would overwrite what a slow one has yet to read
        (ONE + "if k > 0:\n    sync_cube()\n" + TWO, 2),
        (ONE + "sync_cube()\n" + TWO + "y[0] += one[0]", 2),
        (looped(ONE, "sync_cube()\n", TWO, "sync_cube()"), 1),
        (looped(ONE, "sync_cube()\n", TWO), 2),
        (looped(ONE, "sync_cube()\n", TWO, "if k > 3:\n    continue\nsync_cube()"), 2),
        (looped(KEEPING, "sync_cube()\n", TWO, "sync_cube()"), 2),  # it lasts from one iteration to the next
    ],
)
def test_shared_arrays_take_turns_only_across_a_barrier(body, arrays):
    program = program_of(f"one, two = shared(f32, 8), shared(f32, 8)\n{body}", launch=ONE_CUBE)
    assert generate(program, TARGETS.get("cuda")).entries[0].shared_bytes == 32 * arrays


def test_a_dead_temporary_is_reused_and_a_live_or_plain_one_is_not():
    text = cubebuild("ir", ROOT / "tests/specs/pooled.yaml").out
    assert text.count("pooled var returned") == 1
    assert text.count("pooled var first_above_result") == 2  # of three, two are needed at once
    assert "  var mine" in text


def test_gen_reports_shared_memory(tmp_path):
    spec = ROOT / "tests/conformance/core/row_sum.yaml"
    assert "(256 bytes of shared memory)" in cubebuild("gen", spec, "-t", "cuda", "-o", tmp_path).out
