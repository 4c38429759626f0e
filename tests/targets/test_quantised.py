"""The shipped quantisation kernels, against the `gguf` package and on the way there and back."""

import gguf
import ml_dtypes
import numpy as np
import pytest
from tiers import sampled
from toolchains import needs

import cubebuild

RANDOM = np.random.default_rng(0)


@pytest.mark.parametrize("name", ["Q4_0", "Q8_0"])
@needs("cpu")
def test_a_matvec_reads_the_blocks_that_gguf_writes(name):
    kind = gguf.GGMLQuantizationType[name]
    blocks = gguf.quantize(RANDOM.standard_normal((11, 96), np.float32), kind)
    x = RANDOM.standard_normal(96, np.float32)
    got = cubebuild.load(f"matvec_{name.lower()}", "cpu")(blocks=blocks, x=x)
    np.testing.assert_allclose(got, gguf.dequantize(blocks, kind).astype(np.float64) @ x, rtol=1e-5, atol=1e-5)


def random_blocks(kind, rows, count):
    """Any bytes make a block, as long as its scales are finite."""
    blocks = RANDOM.integers(0, 256, (rows, count, gguf.GGML_QUANT_SIZES[kind][1]), np.uint8)
    halves = 2 if kind.name in ("Q4_1", "Q5_1", "Q4_K", "Q5_K") else 1
    scales = RANDOM.uniform(-0.01, 0.01, (rows, count, halves)).astype(np.float16).view(np.uint8)
    blocks[..., slice(-2, None) if kind.name == "Q6_K" else slice(2 * halves)] = scales
    return blocks


@sampled()
@pytest.mark.parametrize("name", ["Q4_0", "Q4_1", "Q5_0", "Q5_1", "Q8_0", "Q4_K", "Q5_K", "Q6_K"])
@needs("cpu")
def test_interleaved_blocks_hold_the_weights_that_gguf_reads(name):
    kind = gguf.GGMLQuantizationType[name]
    block = gguf.GGML_QUANT_SIZES[kind][0]
    blocks = random_blocks(kind, 19, 512 // block)
    weights = gguf.dequantize(blocks.reshape(19, -1), kind)
    dequantise = cubebuild.load("ggml_dequantise", "cpu")
    blocks = blocks.reshape(19, -1).view(dequantise.dtypes[name])
    np.testing.assert_allclose(dequantise(blocks.ravel()).reshape(19, 512), weights, rtol=1e-6, atol=1e-6)

    codes, scales = cubebuild.load("ggml_interleave", "cpu")(blocks)

    embedding = cubebuild.load("ggml_embedding", "cpu", variants={"FORMAT": name})
    rows = embedding(np.arange(19, dtype=np.int32), codes, scales, n=19, k=512)
    np.testing.assert_allclose(rows, weights, rtol=1e-6, atol=1e-6)

    x = RANDOM.integers(-127, 128, (1, 512)).astype(np.float32)
    x[:, ::32] = 127  # so that quantising loses nothing
    activations = cubebuild.load("ggml_activations", "cpu", variants={"BLOCK": block})(x)
    y = np.empty((1, 19), np.float32)
    cubebuild.load("ggml_matmul", "cpu", variants={"FORMAT": name})(*activations, codes, scales, y, k=512)
    np.testing.assert_allclose(y, x.astype(np.float64) @ weights.T, atol=1e-5 * np.abs(y).max())


@needs("cpu")
def test_activations_get_the_codes_and_scales_of_q8_0():
    x = RANDOM.standard_normal((5, 96), np.float32)
    blocks = gguf.quantize(x, gguf.GGMLQuantizationType.Q8_0).reshape(5, 3, 34)
    codes, scales, _ = cubebuild.load("ggml_activations", "cpu", variants={"BLOCK": 32})(x)
    np.testing.assert_array_equal(codes.view(np.uint8).reshape(5, 3, 32), blocks[..., 2:])
    np.testing.assert_array_equal(scales, blocks[..., :2].copy().view(np.float16)[..., 0])


@needs("cpu")
def test_mxfp4_gives_the_scales_and_values_that_gguf_does():
    kind, x = gguf.GGMLQuantizationType.MXFP4, RANDOM.standard_normal((9, 32), np.float32) * 100
    blocks = gguf.quantize(x, kind)
    codes, scales = cubebuild.load("quantise_mxfp4", "cpu")(x=x)
    assert (codes.dtype, scales.dtype) == (np.uint8, ml_dtypes.float8_e8m0fnu)
    np.testing.assert_array_equal(scales.view(np.uint8), blocks[:, 0])
    back = cubebuild.load("dequantise_mxfp4", "cpu", variants={"T": "f32"})(codes=codes, scales=scales)
    np.testing.assert_array_equal(back, gguf.dequantize(blocks, kind))


@pytest.mark.parametrize("strategy", ["short_groups", "teams", "spans"])
def test_mxfp4_keeps_a_group_that_is_not_finite_visible(strategy):
    x = np.array([[1, np.nan, -200, 3], [-np.inf, 0, 0, 0], [6, 1, 0, -2]], np.float32)
    codes, scales = cubebuild.load("quantise_mxfp4", "sim", variants={"strategy": strategy})(x=x)
    back = cubebuild.load("dequantise_mxfp4", "sim", variants={"T": "f32"})(codes=codes, scales=scales)
    np.testing.assert_array_equal(back, [[np.nan] * 4, [np.nan] * 4, x[2]])
