"""The shipped kernels for images, sparse matrices and grids, against Pillow and SciPy."""

import numpy as np
import pytest
from PIL import Image
from scipy import ndimage, sparse
from tiers import slow
from toolchains import needs

import cubebuild

pytestmark = needs("cpu")

# Heights and widths, before and after. The last has the largest sums of weights that there can be.
SCALES = [(37, 53, 100, 71), (120, 301, 17, 40), (64, 48, 64, 31), (9, 7, 9, 7), (1, 2, 6, 1), (2, 32767, 3, 1)]


@pytest.mark.parametrize(("strategy", "channels"), [("by_lines", 3), ("by_lines", 4), ("by_tiles", 3)])
def test_resize_gives_pillows_bytes(strategy, channels):
    resize, random = cubebuild.load("resize", "cpu", variants={"strategy": strategy}), np.random.default_rng(0)
    for height, width, new_height, new_width in SCALES:
        x = random.integers(0, 256, (height, width, channels), np.uint8)
        x[: height // 3] = np.where(x[: height // 3] < 200, 0, 255)
        wanted = Image.fromarray(x).resize((new_width, new_height), Image.Resampling.BILINEAR)
        np.testing.assert_array_equal(resize(x, new_height=new_height, new_width=new_width), wanted)


def test_resize_rounds_every_colour_at_every_alpha_as_pillow_does():
    colour, alpha = np.indices((256, 256), np.uint8)
    x = np.stack([colour, 255 - colour, colour // 2, alpha], axis=-1)
    got = cubebuild.load("resize", "cpu")(x, new_height=768, new_width=256)
    np.testing.assert_array_equal(got, Image.fromarray(x).resize((256, 768), Image.Resampling.BILINEAR))


@pytest.mark.parametrize(("strategy", "channels"), [("by_spans", 4), ("two_passes", 3)])
def test_blur_is_scipys_gaussian_filter(strategy, channels):
    blur = cubebuild.load("blur", "cpu", variants={"strategy": strategy})
    x = np.random.default_rng(0).integers(0, 256, (21, 1601, channels), np.uint8)
    for sigma, radius in [(1, 0), (2.5, 8), (90, 256)]:
        wanted = ndimage.gaussian_filter(np.float64(x), sigma, radius=radius, mode="nearest", axes=(0, 1))
        np.testing.assert_allclose(blur(x, sigma, radius), wanted, rtol=0, atol=0.501)


@pytest.mark.parametrize("strategy", ["by_rows", "by_path_f64"])
def test_spmv_is_scipys_product(strategy):
    random = np.random.default_rng(0)
    lengths = np.concatenate([np.zeros(2000), np.minimum(random.pareto(0.8, 3000), 5000), np.zeros(1000)])
    starts = np.int32([0, *np.cumsum(np.int32(lengths))])
    columns, values, x = random.integers(0, 500, starts[-1], np.int32), random.random(starts[-1]), random.random(500)
    x[7] = np.inf  # which must reach no row but its own
    got = cubebuild.load("spmv", "cpu", variants={"strategy": strategy})(starts, columns, values, x)
    np.testing.assert_allclose(got, sparse.csr_array((values, columns, starts), (len(lengths), 500)) @ x, rtol=1e-12)


@slow
def test_the_stencil_is_scipys_correlation_step_after_step():
    stencil = cubebuild.load("stencil", "cpu")
    weights = 0.11 * ndimage.generate_binary_structure(3, 1)
    weights[1, 1, 1] = 0.3
    # Several blocks each way, a sweep's narrowest rows and its widest, a grid that goes past the caches, and no sweep.
    grids = {
        (70, 131, 141): (1, 2, 7),
        (5, 999, 17): (4,),
        (5, 14, 4096): (8,),
        (4, 1025, 1027): (2,),
        (20, 9, 16): (3,),
    }
    for shape, counts in grids.items():
        x = np.random.default_rng(0).random(shape, np.float32)
        wanted = np.float64(x)
        for steps in range(1, max(counts) + 1):
            wanted[1:-1, 1:-1, 1:-1] = ndimage.correlate(wanted, weights)[1:-1, 1:-1, 1:-1]
            if steps in counts:
                assert np.abs(stencil(x, 0.3, 0.11, steps) - wanted).max() < 1e-6
