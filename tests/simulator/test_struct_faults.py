"""The simulator finds faults field by field, and takes no notice of padding."""

import numpy as np
import pytest
from building import program_of

from cubebuild.arrays import dtype_of
from cubebuild.simulator import Fault, simulate
from cubebuild.simulator.watch import Watch

STRUCTS = 'structs: {P: {fields: {flag: u8, at: "line(f32, 2)", grid: "i32[2, 3]"}}}'


def run(body, declared="out P[n]", **options):
    program = program_of(body, f"{{y: '{declared}'}}", "{cube_dim: 2, cubes: 1}", more=STRUCTS)
    whole = np.zeros(4, dtype_of(program.signature.tensors[0].type.element))
    simulate(program, {"y": whole[::-2] if "strided" in declared else whole[:2]}, {"n": 2}, **options)
    return whole


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("y[0].at.y = f32(UNIT_POS)", "data race on `y[0].at[1]`"),
        ("y[UNIT_POS].flag = 1\ny[UNIT_POS].at = 0", "`y[0].grid[0, 0]` is left unwritten, as are 11 more"),
        ("y[UNIT_POS].flag = 1\ny[UNIT_POS].at.x = y[UNIT_POS].at.y", "`y[0].at[1]`, which is unwritten"),
        ("y[0].grid[0, UNIT_POS + 2] = 1", "index 3 is out of bounds for an axis of `y.grid` of length 3"),
        ("store(y[0].grid[0], UNIT_POS + 1, line(i32, 2)(0))", "the run of indices 2 to 3 is out of bounds"),
        ("s = shared(P, 2)\ns[UNIT_POS].flag = 1\ny[UNIT_POS] = s[UNIT_POS]", "`s.at[0]`, which is unwritten"),
    ],
)
def test_a_fault_names_its_field(body, message):
    with pytest.raises(Fault) as raised:
        run(body)
    assert message in raised.value.diagnostic.message


@pytest.mark.parametrize("declared", ["out P[n]", "out P[n] strided"])
def test_units_may_share_out_the_fields_of_a_struct(declared):
    body = """
    y[UNIT_POS].flag = 7
    y[1 - UNIT_POS].at = f32(UNIT_POS)
    for k in range(2):
        for j in range(3):
            y[k].grid[UNIT_POS, j] = 10 * k + j
    """
    watch = Watch("y.grid", (1, 1, 2))
    whole = run(body, declared, watch=watch)
    assert (whole[1]["flag"], whole[1]["at"].tolist()) == (7, [0, 0])
    assert whole[1]["grid"].tolist() == [[10, 11, 12]] * 2
    assert (watch.writes, watch.last.who) == (1, "unit 1 of cube 0")
