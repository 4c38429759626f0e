"""With no GPU to be had, nothing takes an emulator unasked, and the reason is given."""

import platform
import sys

import numpy as np
import pytest
from commands import ADD, cubebuild, write_spec
from test_vendor_runners import under_mock
from toolchains import needs, require

from cubebuild import CubebuildError, load
from cubebuild.runtime import discover
from cubebuild.runtime.devices import metal
from cubebuild.runtime.devices.inspection import inspect_runner
from cubebuild.runtime.errors import Unavailable

X = np.arange(8, dtype=np.float32)


@pytest.fixture(autouse=True)
def unasked(monkeypatch):
    monkeypatch.delenv("CUBEBUILD_EMULATE")


@pytest.fixture(params=["cuda", "hip", "metal"])
def target(request):
    require(request.param)
    if discover(request.param)[0].info.evidence != "emulated":
        pytest.skip("there is a GPU, or no emulator")
    return request.param


@pytest.fixture
def spec(tmp_path):
    return write_spec(tmp_path, ADD)


@pytest.mark.parametrize("device", [None, "", "checked by"])
def test_load_refuses_and_offers_the_emulator(spec, target, device, monkeypatch):
    monkeypatch.setenv("CUBEBUILD_EMULATE", "0")
    with pytest.raises(CubebuildError, match=f'`{target}` has no GPU here .*device="{target}:emulate"'):
        load(spec, target, device=device)


def test_the_emulator_can_be_asked_for(spec, target, monkeypatch):
    assert load(spec, target, device=f"{target}:emulate")(X, X).tolist() == list(2 * X)
    monkeypatch.setenv("CUBEBUILD_EMULATE", "1")
    assert load(spec, target)(X, X).tolist() == list(2 * X)


@pytest.mark.parametrize("target", ["cuda", "metal"], indirect=True)
def test_load_and_doctor_give_the_same_reason(spec, target):
    with pytest.raises(CubebuildError) as refusal:
        load(spec, target)
    found = inspect_runner(target)
    assert found.problem and str(refusal.value).endswith(str(Unavailable(found.problem, found.remedy)))


@pytest.mark.parametrize("command", ["bench", "tune"])
@pytest.mark.parametrize("target", ["cuda"], indirect=True)
def test_an_emulator_is_never_timed(command, spec, target, monkeypatch):
    monkeypatch.setenv("CUBEBUILD_EMULATE", "1")
    for choice in ([], ["--device", "cuda:emulate"]):
        done = cubebuild(command, spec, "-t", target, *choice)
        assert (done.status, spec.with_suffix(".lock").exists()) == (3, False)
        assert "nothing to time" in done.err


@needs("cuda", "cc")
@pytest.mark.parametrize(
    ("variables", "says"),
    [
        ({"MOCK_VERSION": "12080"}, "its driver is too old; try: installing NVIDIA's driver, version 580 or later"),
        ({"MOCK_CAPABILITY": "61"}, "Mock GPU (CUDA 13.2, sm_61) cannot run what NVRTC"),
        ({"MOCK_FAILURE": "init", "MOCK_STATUS": "100"}, "finds no GPU (cuInit failed: CUDA_ERROR_NO_DEVICE)"),
    ],
)
def test_why_a_driver_offers_no_gpu(variables, says, tmp_path):
    done = under_mock("cuda", tmp_path, "-c", "import cubebuild; cubebuild.load('saxpy', 'cuda')", **variables)
    assert says in done.stderr.splitlines()[-1]


@needs("metal")
def test_a_mac_without_the_bindings_is_told_how_to_get_them(monkeypatch):
    monkeypatch.setattr(platform, "system", lambda: "Darwin")
    monkeypatch.setitem(sys.modules, "Metal", None)
    assert metal.discover()[0].why_no_gpu.remedy == "pip install 'cubebuild[metal]'"
