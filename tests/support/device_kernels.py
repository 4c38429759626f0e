"""Small kernels, loaded on each target that `load` takes, for the tests of device tensors and recorded steps."""

from functools import cache

import numpy as np
import pytest
from toolchains import require

import cubebuild
from cubebuild import CubebuildError

SPECS = {
    "axpy": """
        args: {a: f32, x: "in f32[n]", y: "in f32[n]", z: "out f32[n]"}
        launch: {cube_dim: 8, units: n}
        body: |
          if ABSOLUTE_POS < n:
              z[ABSOLUTE_POS] = a * x[ABSOLUTE_POS] + y[ABSOLUTE_POS]
    """,
    # It tells which strategy ran, and passes its work through a temporary in one of them.
    "which": """
        args: {x: "in f32[n]", y: "out f32[n]"}
        require: [n != 13]
        strategies:
          even:
            require: [n % 2 == 0]
            when: n > 4
            temporaries: {t: "f32[n]"}
            launches:
              first:
                launch: {cube_dim: 1, cubes: n}
                body: t[CUBE_POS] = x[CUBE_POS]
              second:
                launch: {cube_dim: 1, cubes: n}
                body: y[CUBE_POS] = t[CUBE_POS] + 200
          any:
            launch: {cube_dim: 1, cubes: n}
            body: y[CUBE_POS] = x[CUBE_POS] + 100
    """,
    "double": """
        args: {x: "inout f32[m, n] strided"}
        launch: {cube_dim: 1, cubes: [n, m]}
        body: x[CUBE_POS_Y, CUBE_POS_X] *= 2
    """,
    "take": """
        args: {table: "in i32[m]", at: "in i32[n]", y: "out i32[n]"}
        compute: y = table[at]
    """,
    "scaled_first": """
        args: {x: "in f32[4]", by: "in f32[]", y: "out f32[]"}
        compute: y = x[0] * by
    """,
    "count": """
        args: {steps: i32, x: "inout u32[n]"}
        launch: {cube_dim: 1, cubes: n}
        body: |
          state = x[CUBE_POS]
          for _ in range(steps):
              state = state * 5 + 1 ^ state >> 3
          x[CUBE_POS] = state
    """,
}
TARGETS = ["cpu", "sim", "opencl", "wgsl", "vulkan"]


@pytest.fixture(scope="module")
def load(tmp_path_factory):
    folder = tmp_path_factory.mktemp("specs")

    @cache
    def load(name, target="cpu"):
        if target != "sim":
            require(target)
        path = folder / f"{name}.yaml"
        path.write_text(f"        kernel: {name}{SPECS[name]}")
        return cubebuild.load(path, target, device="cuda:emulate" if target == "cuda" else None)

    return load


@pytest.fixture(params=TARGETS)
def target(request):
    return request.param


def refused(words):
    return pytest.raises(CubebuildError, match=words)


def numbers(*shape, dtype=np.float32):
    return np.arange(np.prod(shape)).reshape(shape).astype(dtype)
