"""A failure on a target, from the message to the picture in a browser."""

import io
import shutil
from pathlib import Path

import numpy as np
import pytest
from commands import ADD, cubebuild, verify, write_spec
from tiers import sampled, slow
from toolchains import needs

SEAM = Path(__file__).parent.parent / "specs/seam.yaml"
COLUMNS = [15, 16, 31, 32, 47, 48, 63, 64]


@slow
@needs("cpu")
@needs("chromium")
def test_the_picture_shows_the_seam_in_light_and_in_dark(tmp_path):
    from matplotlib.image import imread
    from playwright.sync_api import sync_playwright

    done = verify(SEAM, "-t", "cpu", "--html", tmp_path / "page.html")
    assert "in 2 adjacent columns in every 16 (15-16, 31-32, ..., 63-64); every value there is wrong" in done.err
    assert "seam.yaml:19:7: note: in the simulator, y[29, 31] was last written here" in done.err
    assert "by unit (15, 5) of cube (1, 3)" in done.err
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.goto((tmp_path / "page.html").as_uri())
        for scheme, is_light in (("light", True), ("dark", False)):
            page.emulate_media(color_scheme=scheme)
            pixels = imread(io.BytesIO(page.locator("svg image").screenshot()))[..., :3]
            rows, columns = (
                ((np.arange(n) + 0.5) * size / n).astype(int)
                for n, size in zip((48, 80), pixels.shape[:2], strict=True)
            )
            cells = pixels[rows][:, columns]
            is_coloured = np.ptp(cells, axis=-1) > 0.4
            assert np.flatnonzero(is_coloured.any(axis=0)).tolist() == COLUMNS
            assert is_coloured[:, COLUMNS].mean() > 0.95  # the ring round the worst hides a few
            assert (np.median(cells) > 0.5) == is_light
        assert {"axis 0", "axis 1", "16", "64"} <= {
            each.strip("←→ ") for each in page.locator("svg text").all_text_contents()
        }


@needs("cpu")
def test_a_fault_of_the_source_alone_is_told_from_one_of_the_body(tmp_path):
    spec, source = write_spec(tmp_path, ADD), tmp_path / "out/cpu/add_f32.c"
    assert cubebuild("gen", spec, "-t", "cpu", "-o", tmp_path / "out", "--set", "T=f32").status == 0
    source.write_text(source.read_text().replace("left + right", "left - right"))
    done = verify(spec, "-t", "cpu", "--from", tmp_path / "out", "--set", "T=f32")
    assert "right, so look at the generated code and the device too" in done.err


@sampled()
@pytest.mark.parametrize("target", [pytest.param(name, marks=needs(name)) for name in ("cpu", "wgsl")])
def test_a_temporary_comes_back_from_the_device(target, tmp_path):
    spec = """
        kernel: twice
        args: {x: "in f32[n]", y: "out f32[n]"}
        compute: y = 4 * x
        temporaries: {half: "f16[n]"}
        launches:
          a: {launch: {cube_dim: 3, units: n}, body: "half[ABSOLUTE_POS] = f16(2 * x[ABSOLUTE_POS])"}
          b: {launch: {cube_dim: 3, units: n}, body: "y[ABSOLUTE_POS] = 2 * f32(half[ABSOLUTE_POS])"}
        tests:
          - {name: t, inputs: {x: [1, 2, 3]}}
    """
    assert verify(write_spec(tmp_path, spec), "-t", target, "--dump", tmp_path / "dump").status == 0
    assert np.load(tmp_path / f"dump/twice/t/n=3/{target}/half.temporary.npy").tolist() == [2, 4, 6]
