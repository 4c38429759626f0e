"""Derived `scatter_add`, for each way in which a type is added, on every target."""

import numpy as np
import pytest
from commands import RUNNABLE
from numpy_cases import SCATTERED, check_scatters, scattering
from tiers import sampled
from toolchains import needs

from cubebuild import CubebuildError


def test_each_kind_of_type(tmp_path):
    check_scatters(tmp_path, SCATTERED, "sim")


@sampled()
@pytest.mark.parametrize("target", RUNNABLE)
def test_each_target(tmp_path, target):
    """tests/campaigns/numpy_kernels.py has every kind of type on each."""
    check_scatters(tmp_path, ["f16" if target in ("cpu", "wgsl", "metal", "cuda") else "i64"], target)


@pytest.mark.parametrize(("name", "dtype"), [("f32", np.float32), ("f64", np.float64)])
def test_the_ends_of_a_float(tmp_path, name, dtype):
    inf, nan, top, least = np.inf, np.nan, np.finfo(dtype).max, np.finfo(dtype).tiny
    rows = [[inf, 1], [-inf, top], [inf, -inf], [nan, 1], [inf, inf], [top, top], [top, -top], [top / 2, top / 4]]
    rows += [[least * 3, least * 5], [0, 0], [1, -(2.0**-20)], [-3, 2.0**-70]]
    terms, at = np.array(rows, dtype), np.arange(2 * len(rows), dtype=np.int32) // 2
    got = scattering(tmp_path, [name], "sim")(at, terms.reshape(-1), np.zeros(len(rows) + 1, dtype))
    with np.errstate(all="ignore"):
        np.testing.assert_array_equal(got, [*terms.sum(axis=1), 0])


@needs("cpu")
def test_a_million_terms_into_a_million_sums_or_into_one(tmp_path):
    kernel, count = scattering(tmp_path, ["f32"], "cpu"), 1 << 20
    terms, at = np.full(count, 0.1, np.float32), np.random.default_rng(0).integers(0, count, count, np.int32)
    np.testing.assert_allclose(kernel(at, terms, np.zeros_like(terms)), np.bincount(at, terms, count), 2e-7)
    # One atomic alone would be 1% out.
    np.testing.assert_allclose(kernel(0 * at, terms, np.zeros(1, np.float32)), count * float(terms[0]), 1e-4)


@needs("cpu")
def test_a_stray_index(tmp_path):
    at, terms = np.array([0, 3, -4, -1], np.int32), np.array([1, np.nan, 4, 8], np.float32)
    with pytest.raises(CubebuildError, match=r"`at\[1\]` is 3, out of bounds"):
        scattering(tmp_path, ["f32"], "cpu")(at, terms, np.zeros(3, np.float32))
    with pytest.raises(CubebuildError, match="out of bounds for an axis of 3"):
        scattering(tmp_path, ["f32"], "sim", "min(at, 9)")(at, terms, np.zeros(3, np.float32))
    with pytest.raises(CubebuildError, match="an index is out of bounds"):
        scattering(tmp_path, ["f32"], "cpu", "min(at, 9)")(at, terms, np.zeros(3, np.float32))
