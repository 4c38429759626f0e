"""PoCL 3.0, the runtime that needs no root."""

import pytest
from commands import verify
from toolchains import ROOT, needs

from cubebuild.runtime import discover
from cubebuild.runtime.errors import Unavailable


@needs("opencl")
def test_wide_lines_never_hang_it():
    found = [device for device in discover("opencl") if "Portable Computing Language 3.0" in device.info.driver]
    if not found:
        pytest.skip("the `pocl` extra is not installed")
    try:
        found[0].try_out()
    except Unavailable as problem:
        assert "older than the processor" in problem.reason and "intel-opencl" in problem.remedy
        pytest.skip("PoCL 3.0 builds nothing on this processor")
    gelu = ROOT / "specs/kernels/elementwise/gelu.yaml"
    done = verify(gelu, "-t", "opencl", "--device", "Language 3.0", "--set=T=f32", "--set=L=4,16", "-k", "random")
    statuses = {result["variant"]["L"]: result["status"] for result in done.results}
    assert statuses == {4: "pass", 16: "skip" if "512 bits" in done.out + done.err else "pass"}, done.err
