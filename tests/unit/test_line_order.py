"""The order in which a launcher tries the widths of lines."""

import pytest
from commands import write_spec

from cubebuild.launchers.choices import GeneratedFile, functions_of
from cubebuild.project.compile import compile_spec
from cubebuild.project.outputs import Launcher
from cubebuild.tables.hardware import Hardware

COPY = """
    kernel: copy
    variants: {L: [1, 16, 4, 8]}
    args: {x: "in f32[n] line=L", y: "out f32[n] line=L"}
    launch: {cube_dim: 1, cubes: n // L}
    body: y[CUBE_POS] = x[CUBE_POS]
"""


@pytest.mark.parametrize("devices", [("cpu",), ("gpu",), ("cpu", "gpu")])
@pytest.mark.parametrize(("widest_access", "on_a_gpu"), [(16, [4, 1, 8, 16]), (32, [8, 4, 1, 16])])
def test_each_kind_of_device_meets_them_as_a_call_would(tmp_path, devices, widest_access, on_a_gpu):
    kernel = compile_spec(write_spec(tmp_path, COPY))
    files = [GeneratedFile(program, None) for _, program in kernel.programs]
    [function] = functions_of(kernel.spec, files, Launcher("c", (), devices), Hardware(widest_access=widest_access))
    for kind in devices:
        tried = (dict(each.file.program.settings)["L"] for each in function.choices if each.device in (None, kind))
        assert list(dict.fromkeys(tried)) == (on_a_gpu if kind == "gpu" else [16, 8, 4, 1])
