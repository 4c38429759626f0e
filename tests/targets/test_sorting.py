"""Sorting, compaction and hashing against NumPy and `dict`, at sizes that the kernels' own tests cannot afford."""

import numpy as np
import pytest
from commands import cubebuild, verify, write_spec
from deriving import derived, spec_of, strategies_of
from tiers import sampled, slow
from toolchains import needs

from cubebuild import load

EMPTY = 2**64 - 1


def any_bits(dtype, shape):
    """As floats, they have NaNs of both signs with many payloads, subnormal numbers and both zeros. Many are equal."""
    random, unsigned = np.random.default_rng(0), np.dtype(f"u{np.dtype(dtype).itemsize}")
    most = np.iinfo(unsigned).max
    pool = random.integers(0, most, 5000, unsigned, endpoint=True)
    pool[:6] = 0, 1, most // 2, most // 2 + 1, most - 1, most
    return pool.view(dtype)[random.integers(0, len(pool), shape)]


@sampled()
@needs("cpu")
@pytest.mark.parametrize(
    ("strategy", "dtype", "n"),
    [
        ("radix_core", "i8", 20_001),
        ("radix_cores", "f4", 100_003),
        ("radix_cubes", "f8", 513 * 2048 + 5),  # several tiles in a part, several groups, and empty parts
    ],
)
def test_pairs_are_in_numpys_order_and_keep_their_bits(strategy, dtype, n):
    kernel, values = load("radix_sort", "cpu", variants={"strategy": strategy}), np.arange(n, dtype=np.uint32)
    few = (values % 1000 - 500.0).astype(dtype)  # these skip passes
    for keys in (any_bits(dtype, n), few, np.full(n, 7, dtype)):
        (got_keys, got_values), order = kernel(keys, values), np.argsort(keys, stable=True)
        np.testing.assert_array_equal(got_values, order)
        assert got_keys.tobytes() == keys[order].tobytes()


@needs("cpu")
@pytest.mark.parametrize("strategy", ["cores", "cubes"])
def test_compact_keeps_the_order(strategy):
    kernel, x = load("compact", "cpu", variants={"strategy": strategy}), np.arange(2_500_001, dtype=np.uint32)
    for share in (0, 0.001, 0.5, 1):
        keep = np.random.default_rng(0).random(len(x)) < share
        kept, (count,) = kernel(x, keep)
        np.testing.assert_array_equal(kept[:count], x[keep])


@needs("cpu")
@pytest.mark.parametrize("strategy", ["cores", "claim"])
def test_a_table_holds_what_a_dict_does(strategy):
    insert, lookup = load("hash_insert", "cpu", variants={"strategy": strategy}), load("hash_lookup", "cpu")
    table = {"table_keys": np.full(6007, EMPTY, np.uint64), "table_values": np.zeros(6007, np.uint32)}
    keys, wanted = any_bits("u8", 30_000), {}
    for call, batch in enumerate(np.split(keys, [2000, 2001]), 1):
        values = batch.astype(np.uint32) ^ call
        slots = insert(keys=batch, values=values, **table)[-1]
        np.testing.assert_array_equal(table["table_keys"][slots[slots >= 0]], batch[batch != EMPTY])
        wanted = dict(zip(batch.tolist(), values.tolist(), strict=True)) | wanted
    del wanted[EMPTY]
    asked = np.concatenate([keys, keys ^ 1 << 50])
    values, found = lookup(keys=asked, **table)
    assert found.tolist() == [key in wanted for key in asked.tolist()]
    assert values.tolist() == [wanted.get(key, 0) for key in asked.tolist()]


@sampled()
@needs("cpu")
@pytest.mark.parametrize(
    ("strategy", "shape"),
    [
        ("counting", (301, 37)),
        ("radix_core", (131, 300)),
        ("radix_cores", (3, 5000)),
        ("merging", (31, 100)),
        ("radix_cubes", (3, 5000)),
    ],
)
def test_derived_sorts_of_rows(tmp_path, strategy, shape):
    arguments, x = {"x": "in f32[m, n]", "y": "out f32[m, n]", "at": "out i32[m, n]"}, any_bits("f4", shape)
    y, at = derived(tmp_path, arguments, "y, at = sort(x), argsort(x)", "cpu", strategy)(x)
    np.testing.assert_array_equal(at, np.argsort(x, stable=True))
    assert y.tobytes() == np.take_along_axis(x, at, 1).tobytes()


@sampled()
@pytest.mark.parametrize(
    ("arguments", "compute"),
    [
        ({"x": "in f16[m, n]", "y": "out f16[m, n]"}, "y = sort(x, axis=0)"),
        ({"x": "in f32[m, n]", "y": "out i64[m, 2]"}, "y = argsort(-x)[:, :2]"),
        ({"x": "in bool[m, n]", "y": "out bool[n, m]"}, "y = ~sort(x).T"),
        ({"x": "inout i32[m, n]"}, "x = sort(x.reshape(-1)).reshape(m, n)"),
        ({"x": "in i64[m, n] strided", "y": "out i64[m, n] strided"}, "y = sort(x)"),
        ({"x": "in f32[m, n]", "y": "out i32[m, n]"}, "y = argsort(argsort(x - max(x, axis=0)))"),
    ],
)
def test_what_stands_round_a_sort(tmp_path, arguments, compute):
    spec = spec_of(tmp_path, arguments, compute, tests=[{"sizes": {"m": 3, "n": 5}}])
    assert verify(spec, "-t", "sim", "--set", "strategy=counting").status == 0


def test_a_sort_of_fields(tmp_path):
    arguments = {"x": "in Entry[n]", "y": "out Entry[n]"}
    keys = {"structs": {"Entry": {"fields": {"key": "f32", "at": "i32"}}}, "tests": [{"sizes": {"n": 5}}]}
    spec = spec_of(tmp_path, arguments, "y.key = sort(x.key)\ny.at = argsort(x.key)", **keys)
    assert verify(spec, "-t", "sim", "--set", "strategy=counting").status == 0


def test_a_sort_of_whole_arguments_has_no_other_launch(tmp_path):
    arguments = {"x": "in f32[m, n]", "y": "out f32[m, n]", "at": "out i32[m, n]"}
    compute = "y, at = sort(x), argsort(x)"
    text = cubebuild("plan", spec_of(tmp_path, arguments, compute)).out
    assert "Launch 1: sort and argsort of n, for each of m" in text and "Launch 2" not in text
    assert strategies_of(tmp_path, arguments, compute) == [
        "counting",
        "radix_core",
        "radix_cores",
        "merging",
        "radix_cubes",
    ]


@slow
@needs("cpu")
def test_short_rows_beside_a_long_one_take_their_own_method(tmp_path):
    arguments = {"x": "in i32[m, n]", "down": "out i32[m, n]", "across": "out i64[m, n]"}
    kernel = derived(
        tmp_path, arguments, "down, across = sort(x, axis=0), argsort(x)", "cpu", "radix_cores", index="i64"
    )
    for x in (any_bits("i4", (3000, 3)), any_bits("i4", (3, 3000))):
        down, across = kernel(x)
        np.testing.assert_array_equal(down, np.sort(x, axis=0))
        np.testing.assert_array_equal(across, np.argsort(x, stable=True))


def test_printed_bodies_of_a_sort_can_be_pasted(tmp_path):
    head = "kernel: case\nargs: {x: 'in u32[n]', y: 'out i32[n]'}\ncompute: y = argsort(x)\ntests: [{sizes: {n: 9}}]\n"
    printed = cubebuild("plan", write_spec(tmp_path, head), "--body").out
    assert verify(write_spec(tmp_path, head + printed), "-t", "sim", "--set", "strategy=radix_cubes").status == 0
