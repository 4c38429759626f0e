"""A launcher takes the placement of a `strided` tensor from its caller, and so must check it."""

import ctypes
import itertools
import json

import numpy as np
import pytest
from commands import cubebuild, write_spec
from test_launchers import Status, c_library, run
from toolchains import needs

from cubebuild.api.memory import aligned_empty

COPY = """
    kernel: copy
    args: {x: "in f32[m, n] strided", y: "out f32[m, n] strided"}
    launch: {cube_dim: 1, cubes: [n, m]}
    body: y[CUBE_POS_Y, CUBE_POS_X] = x[CUBE_POS_Y, CUBE_POS_X]
"""
LENGTH, OFFSET = 12, 5
STRIDES = [*range(-4, 5), 2**31 - 1, -(2**31)]
VIEWS = [[*each] for each in itertools.product((0, 1, 2), (1, 3), STRIDES, STRIDES)]
OUTSIDE, OVERLAPS = "the view y reaches outside its memory", "the output y is broadcast, or its axes interleave"


@pytest.fixture(scope="module")
def generated(tmp_path_factory):
    folder = tmp_path_factory.mktemp("views")
    done = cubebuild("gen", write_spec(folder, COPY), "-t", "cpu,wgsl", "--host", "c,js", "-o", folder, "-j", 1)
    assert done.status == 0, done.err
    return folder


def cells_of(m, n, stride0, stride1):
    return [OFFSET + i * stride0 + j * stride1 for i in range(m) for j in range(n)]


def refusal_of(view):
    cells = cells_of(*view)
    if not all(0 <= cell < LENGTH for cell in cells):
        return OUTSIDE
    interleaves = view[:2] == [2, 3] and [abs(each) for each in view[2:]] in ([3, 2], [4, 3])
    return OVERLAPS if len(set(cells)) < len(cells) or interleaves else None


@needs("cc")
def test_c(generated):
    copy = c_library(generated / "cpu", "*.c").cpu_copy
    copy.restype = Status
    tensor = [ctypes.c_void_p, *[ctypes.c_int32] * 4]
    copy.argtypes = [ctypes.c_void_p, *tensor, *tensor, ctypes.c_int64, ctypes.c_int64]
    x, y = (aligned_empty((LENGTH,), np.dtype(np.float32)) for _ in range(2))
    for view in VIEWS:
        (m, n, *strides), x[:], y[:] = view, 7, 0
        status = copy(None, x.ctypes.data, 1, 0, 0, 0, y.ctypes.data, LENGTH, OFFSET, *strides, m, n)
        refusal = refusal_of(view)
        assert status.message == (refusal and f"copy: {refusal}".encode()), view
        assert np.flatnonzero(y).tolist() == ([] if refusal else sorted(cells_of(*view)))
    status = copy(None, x.ctypes.data, 1, 0, 0, 1, y.ctypes.data, LENGTH, 0, 2, 1, 1, 2)
    assert status.message == b"copy: the view x reaches outside its memory"


@needs("dawn")
def test_javascript(generated):
    script = f"""import {{ copy }} from "./wgsl/copy.mjs";
        const fixed = {{x_length: 1, x_offset: 0, x_stride0: 0, x_stride1: 0, y_length: {LENGTH}, y_offset: {OFFSET}}};
        for (const [m, n, y_stride0, y_stride1] of {json.dumps(VIEWS)}) {{
            try {{ copy({{}}, {{...fixed, m, n, y_stride0, y_stride1}}); }} catch (e) {{ console.log(e.message); }}
        }}"""
    said = run("node", "--input-type=module", input=script, cwd=generated).splitlines()
    # No tensors are given, so a call whose views are sound is refused a step later.
    found = [next((each for each in (OUTSIDE, OVERLAPS) if each in line), None) for line in said]
    assert found == [*map(refusal_of, VIEWS)]
