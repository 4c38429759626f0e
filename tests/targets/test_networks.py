"""Attention and convolution: beyond the sizes that the simulator has time for."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from tiers import slow
from toolchains import ROOT, needs

from cubebuild import CubebuildError, load
from cubebuild.project.compile import compile_spec

ATTENTION = ROOT / "specs/kernels/attention/attention.yaml"


@needs("cpu")
def test_causal_attention_over_several_blocks_of_the_widest_heads():
    random = np.random.default_rng(0)
    q, k, v = (random.standard_normal((1, 2, tokens, 256), np.float32) for tokens in (101, 200, 200))
    weights = np.tril(np.exp(q.astype(float) @ k.mT / 16), 200 - 101)
    got = load("attention", "cpu", variants={"T": "f32"})(q, k, v, causal=True, scale=1 / 16)
    np.testing.assert_allclose(got, weights @ v / weights.sum(-1, keepdims=True), rtol=1e-5, atol=1e-6)


@needs("cpu")
def test_a_grouped_convolution_with_several_panels_of_filters():
    random = np.random.default_rng(0)
    shapes = (2, 6, 23, 31), (70, 3, 3, 2), 70
    x, weight, bias = (random.integers(-9, 10, shape).astype(np.float32) for shape in shapes)
    patches = sliding_window_view(np.pad(x, [(0, 0), (0, 0), (1, 1), (1, 1)]), (3, 2), (2, 3))[:, :, ::2, ::2]
    halves = zip(np.split(patches, 2, axis=1), np.split(weight, 2), strict=True)
    wanted = np.concatenate([np.einsum("ncijrs,fcrs->nfij", *half) for half in halves], axis=1) + bias[:, None, None]
    got = load("conv2d", "cpu", variants={"T": "f32"})(x, weight, bias, stride=2, padding=1, dilation=1, groups=2)
    np.testing.assert_array_equal(got, wanted)


@slow
def test_attention_needs_no_memory_but_its_arguments_unless_it_splits_keys():
    programs = [program for _, program in compile_spec(ATTENTION, {"T": ["f16"]}).programs]
    assert [program.strategy for program in programs if program.signature.temporaries] == ["split_keys"]


@pytest.fixture(scope="module")
def by_groups():
    return load("conv2d", "cpu", variants={"T": "f32", "strategy": "by_groups"})


@pytest.mark.parametrize(("stride", "dilation"), [(1, 1), (2, 1), (3, 2)])
@needs("cpu")
def test_a_depthwise_convolution_is_staged_by_groups(by_groups, stride, dilation):
    random = np.random.default_rng(0)
    shapes = (2, 8, 19, 53), (16, 1, 3, 5), 16
    x, weight, bias = (random.integers(-9, 10, shape).astype(np.float32) for shape in shapes)
    windows = sliding_window_view(
        np.pad(x, [(0, 0), (0, 0), (2, 2), (2, 2)]), (2 * dilation + 1, 4 * dilation + 1), (2, 3)
    )
    patches = windows[:, :, ::stride, ::stride, ::dilation, ::dilation].repeat(2, axis=1)
    wanted = np.einsum("nfijrs,frs->nfij", patches, weight[:, 0]) + bias[:, None, None]
    np.testing.assert_array_equal(
        by_groups(x, weight, bias, stride=stride, padding=2, dilation=dilation, groups=8), wanted
    )


def test_a_stray_label_is_a_fault_where_it_is_used():
    logits, labels = np.ones((3, 3), np.float32), np.array([0, -1, 0], np.int32)
    with pytest.raises(CubebuildError, match=r"out of bounds.*\n.*logits\[arange\(rows\), label\]"):
        load("cross_entropy", "sim")(logits, labels)
