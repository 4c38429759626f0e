"""Whether a GPU lays a `simdgroup_matrix` over its lanes as `apple7` sources assume. Apple documents no layout."""

from collections.abc import Callable

import numpy as np

from cubebuild.codegen.artifact import Artifact
from cubebuild.runtime.base import Module
from cubebuild.runtime.devices.probes import probe_artifact

_PLANE_DIM = 32
_PROBE = """
#include <metal_stdlib>
using namespace metal;

kernel void probe(device float *items [[buffer(0)]], uint3 unit [[thread_position_in_threadgroup]]) {
    simdgroup_ITEM8x8 left, right;
    simdgroup_float8x8 sums;
    for (uint i = 0; i < 2; i++) {
        left.thread_elements()[i] = ITEM(items[2 * unit.x + i]);
        right.thread_elements()[i] = ITEM(items[64 + 2 * unit.x + i]);
        sums.thread_elements()[i] = 0.0f;
    }
    simdgroup_multiply_accumulate(sums, left, right, sums);
    for (uint i = 0; i < 2; i++) {
        items[2 * unit.x + i] = sums.thread_elements()[i];
    }
}
"""


def multiplies_as_assumed(build: Callable[[Artifact], Module]) -> bool:
    """Tries one product of each type. Its factors are small integers, so that it is exact."""
    lane, slot = np.divmod(np.arange(2 * _PLANE_DIM), 2)
    rows, columns = (lane >> 1 & 3) | (lane >> 2 & 4), slot | (lane & 1) << 1 | (lane >> 1 & 4)
    factors = np.random.default_rng(0).permutation(128).reshape(2, 8, 8).astype(np.float32)
    for item in ("half", "float"):
        items = factors[:, rows, columns].flatten()
        artifact = probe_artifact(_PROBE.replace("ITEM", item), "probe", _PLANE_DIM, ("planes",))
        build(artifact._replace(architecture="apple7")).bind({})([items], [])
        if not np.array_equal(items[:64], (factors[0] @ factors[1])[rows, columns]):
            return False
    return True
