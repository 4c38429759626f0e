"""A reduction that the target lacks is a function of shuffles, which cannot read the entry point's built-ins."""

import pytest
from commands import verify, write_spec
from tiers import sampled
from toolchains import require

SPEC = """
    kernel: largest
    args: {x: "in i64[rows, 128]", y: "out i64[rows]"}
    compute: y = max(x, axis=1)
    launch: {cube_dim: 128, cubes: rows}
    body: |
      found = shared(i64, 128)
      found[UNIT_POS] = plane_max(x[CUBE_POS, UNIT_POS])
      sync_cube()
      if UNIT_POS == 0:
          best = found[0]
          for first in range(0, 128, PLANE_DIM):
              best = max(best, found[first])
          y[CUBE_POS] = best
    tests: [{sizes: {rows: 5}, inputs: {x: "randint(-2**60, 2**60)"}}]
"""


@sampled()
@pytest.mark.parametrize("target", ["vulkan", "metal"])
def test_a_reduction_of_64_bits_over_full_planes(tmp_path, target):
    require(target)
    done = verify(write_spec(tmp_path, SPEC), "-t", target)
    assert [each["status"] for each in done.results] == ["pass"], done.err
