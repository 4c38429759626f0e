import re

import pytest
from toolchains import needs

from cubebuild.cli import main
from cubebuild.cli.commands import doctor as doctor_command
from cubebuild.cli.commands.doctor import _report
from cubebuild.runtime.devices.inspection import RunnerReport, inspect_runner


@pytest.fixture
def shadow(tmp_path, monkeypatch):
    """Puts a module in front of an installed one, for the processes that try the runtimes."""
    monkeypatch.syspath_prepend(tmp_path)
    return lambda name, text: (tmp_path / f"{name}.py").write_text(text)


@needs("opencl")
def test_doctor_lists_what_works_beside_a_runtime_that_crashes(shadow, capsys):
    shadow("wgpu", "import os, signal, sys\nprint('bad driver', file=sys.stderr)\nos.kill(os.getpid(), signal.SIGKILL)")
    with pytest.raises(SystemExit) as exit:
        main(["doctor"])
    output = capsys.readouterr().out
    assert exit.value.code == 0
    assert re.search(r"^sim +runs anywhere", output, re.M)
    assert re.search(r"^opencl +runs .*evidence: device\)\n +opencl:0 ", output, re.M)
    assert re.search(r"^wgsl +cannot run here: its runtime crashed \(signal 9, Killed.*\): bad driver", output, re.M)


def test_a_missing_package_comes_with_its_remedy_whatever_else_is_printed(shadow):
    shadow("wgpu", "print('noise')\nraise ImportError('no wgpu')")
    found = inspect_runner("wgsl")
    assert (found.findings, found.remedy) == ([], "pip install 'cubebuild[wgpu]'")
    assert "no wgpu" in found.problem


def test_doctor_names_z3(monkeypatch, capsys):
    monkeypatch.setattr(doctor_command, "inspect_runner", lambda _: RunnerReport([], "absent"))
    doctor_command.doctor()
    assert "`prove` uses z3 " in capsys.readouterr().out
    monkeypatch.setattr(doctor_command, "z3_version", lambda: None)
    doctor_command.doctor()
    assert "pip install 'cubebuild[prove]'" in capsys.readouterr().out


@needs("wgsl")
def test_the_plane_width_is_found_by_trying():
    assert inspect_runner("wgsl").findings[0].info.plane_dim in {1, 4, 8, 16, 32, 64, 128}


BROKEN_RUNTIMES = """
import types, pyopencl as cl
broken = types.SimpleNamespace(name="Broken OpenCL", version="OpenCL 3.0", get_devices=lambda: [gpu])
empty = types.SimpleNamespace(name="Empty OpenCL", version="OpenCL 1.2", get_devices=list)
gpu = types.SimpleNamespace(
    name="Some GPU", type=cl.device_type.GPU, driver_version="9", platform=broken, extensions="",
    version="OpenCL 1.2", native_vector_width_float=1,
    max_work_group_size=64, max_work_item_sizes=[64] * 3, local_mem_size=1024,
)
def context(devices, real=cl.Context):
    if devices == [gpu]:
        raise cl.LogicError("out of order")
    return real(devices)
platforms = [broken, empty, *cl.get_platforms()]
cl.Context, cl.get_platforms = context, lambda: platforms
"""


@needs("opencl")
def test_a_device_that_is_left_out_is_named_with_the_reason(shadow):
    shadow("sitecustomize", BROKEN_RUNTIMES)
    _, first, *others = _report(inspect_runner("opencl"))
    assert first.startswith("opencl:0 ")
    assert others[-2:] == [
        "Empty OpenCL [OpenCL 1.2] is left out: it has no device",
        "Some GPU [Broken OpenCL 9] is left out: the OpenCL runtime does not start: out of order",
    ]
