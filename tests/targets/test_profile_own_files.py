"""`profile` of kernels in the user's own file."""

import json
import shutil

import pytest
from commands import cubebuild
from tiers import slow
from toolchains import ROOT, needs

FOLDER = ROOT / "tests/specs/profiled"


@slow
@pytest.mark.parametrize(
    "architecture",
    [pytest.param("sm_90", marks=needs("cuda")), pytest.param("gfx942", marks=needs("hip"))],
)
def test_findings_are_at_the_files_lines(tmp_path, architecture):
    done = cubebuild("profile", FOLDER, "--arch", architecture, "--size", "n=512", "--json", tmp_path / "counts.json")
    assert done.status == 0, done.err
    [result] = json.loads((tmp_path / "counts.json").read_text())["results"]
    own = {(f["line"], f["kind"], f["factor"]) for f in result["findings"] if f["file"].endswith(".cu")}
    assert own == {(5, "uncoalesced", 8), (10, "bank_conflict", 32), (24, "uncoalesced", 2)}
    turn, scale, _ = result["launches"]
    assert (turn["barriers"], turn["shared_bytes"], scale["tensors"]["x"]["bytes_read"]) == (1, 4096, 4 * 512**2)


@needs("cuda")
def test_a_stray_access_is_an_error_at_its_line(tmp_path):
    shutil.copytree(FOLDER, tmp_path, dirs_exist_ok=True)
    source = tmp_path / "passes.cu"
    source.write_text(source.read_text().replace("* n + left + r]", "* n + left + r + n * n]"))
    done = cubebuild("profile", tmp_path, "--arch", "sm_90", "--size", "n=64")
    assert (done.status, "passes.cu:5:" in done.err, "out of bounds" in done.err) == (2, True, True), done.err
