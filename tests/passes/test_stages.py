"""Which loops are cut into stages. tests/targets/test_cpu.py runs some that are."""

import pytest
from lowering import ir_after, leaves_alone

ALONE = {"target": "cpu", "launch": "{cube_dim: 1, cubes: 1}"}
LOOP = "for j in range(0, n - 15, 16):\n"


def body(*statements, before=""):
    return before + LOOP + "".join(f"    {each}\n" for each in statements)


@pytest.mark.parametrize("formula", ["log1p(exp(v))", "erf(v) * v + 1"])
def test_a_long_chain_is_cut_and_stores_in_its_last_stage(formula):
    after = ir_after("stages", body("v = load(x, j, 16)", f"store(y, j, {formula})"), **ALONE)
    first, last = after.rpartition("In 2 stages")[2].split("trip < trips")
    assert "x[" in first and " y[" not in first and " y[" in last


def test_opencl_has_stages_and_prefetches_only_in_a_cube_of_one_unit():
    loop = body("store(y, j, erf(load(x, j, 16)))")
    for units in (1, 64):
        after = ir_after("stages", loop, "opencl", launch=f"{{cube_dim: {units}, cubes: 1}}")
        assert ("stages" in after) == ("prefetch_beyond" in after) == (units == 1)


def test_a_sum_is_added_to_in_the_last_stage():
    summed = body("total += log1p(exp(load(x, j, 16)))", before="total = line(f32, 16)(0)\n") + "y[0] = sum(total)"
    assert "total" not in ir_after("stages", summed, **ALONE).rpartition("In 2 stages")[2].split("trip < trips")[0]


@pytest.mark.parametrize(
    "loop",
    [
        body("store(y, j, exp(load(x, j, 16)))"),
        body("store(y, j, log1p(exp(load(y, max(j - 16, 0), 16))))"),
        body("v = log1p(exp(v))", "store(y, j, v)", before="v = line(f32, 16)(x[0])\n"),
        body("v = log1p(exp(load(x, j, 16)))", "if v[0] > 1:", "    break", "store(y, j, v)"),
        body("y[j] = log1p(exp(x[j]))"),
    ],
    ids=["short", "reads an earlier store", "recurrence", "break", "scalars"],
)
def test_other_loops_stay_whole(loop):
    assert leaves_alone("stages", loop, **ALONE)
