"""The CUDA, HIP and Metal runners against mock drivers. This checks the calls they make; no GPU code is run."""

import json
import os
import re
import subprocess
import sys
from collections import Counter
from contextlib import nullcontext
from types import SimpleNamespace
from unittest.mock import Mock, call

import numpy as np
import pytest
from handmade import ENTRY, GUARD, LAYOUT, guarded, run_guarded, scale
from numpy.testing import assert_array_equal
from tiers import sampled
from toolchains import ROOT, needs, require

import cubebuild
from cubebuild.ir.sources import OwnSource, SourceFile
from cubebuild.runtime import discover
from cubebuild.runtime.devices.metal import MetalDevice
from cubebuild.runtime.devices.metal_fragments import multiplies_as_assumed
from cubebuild.runtime.errors import CompileError, DeviceLimit, LaunchError
from cubebuild.runtime.own.interface import BoundTensor

MOCKS = ROOT / "tests/support/mock_drivers"
FALLIBLE = ["load", "find_function", "create_event", "allocate", "copy_in", "record", "launch", "wait", "copy_out"]


def build_mock(runner, folder):
    """Returns the environment in which the runner finds the mock."""
    library = folder / "lib" / {"cuda": "libcuda.so.1", "hip": "libamdhip64.so.6.0"}[runner]
    library.parent.mkdir()
    command = ["cc", "-shared", "-fPIC", "-w", "-o", library, MOCKS / f"{runner}.c"]
    if runner == "cuda":
        from cubebuild.runtime.toolchains.nvrtc import include_folders

        subprocess.run([*command, "-I", include_folders()[0]], check=True)
        return {"LD_LIBRARY_PATH": str(library.parent)}
    subprocess.run(command, check=True)
    return {"ROCM_PATH": str(folder), "HIP_PATH": os.environ.get("ROCM_PATH") or os.environ.get("HIP_PATH", "")}


def under_mock(runner, folder, *arguments, **variables):
    """Runs Python in that folder, with the mock as its driver."""
    environment = {**os.environ, **build_mock(runner, folder), "PYTHONPATH": os.pathsep.join(sys.path), **variables}
    return subprocess.run([sys.executable, *arguments], env=environment, cwd=folder, capture_output=True, text=True)


@pytest.fixture(scope="module", params=["cuda", "hip"])
def driven(request, tmp_path_factory):
    require(request.param, "cc")
    done = under_mock(request.param, tmp_path_factory.mktemp("mock"), MOCKS / "drive.py", request.param, *FALLIBLE)
    assert done.returncode == 0, done.stderr
    calls = [line.removeprefix("call ") for line in done.stderr.splitlines()]
    return SimpleNamespace(runner=request.param, report=json.loads(done.stdout), calls=calls)


def test_the_gpu_comes_first_and_is_described(driven):
    driver, plane_dim = {"cuda": ("CUDA 13.2, sm_86", 32), "hip": ("HIP 6.0, gfx90a:sramecc+:xnack-", 64)}[
        driven.runner
    ]
    info = driven.report["info"]
    assert (info["id"], info["name"]) == (f"{driven.runner}:0", "Mock GPU")
    assert (info["driver"], info["plane_dim"]) == (driver, plane_dim)


def test_arguments_arrive_and_the_launch_is_timed_by_events(driven):
    assert driven.report["plain"] == {"right": True, "seconds": 0.25}
    launch = driven.calls.index("launch")
    assert driven.calls[launch - 2 : launch + 4] == ["copy_in", "record", "launch", "record", "wait", "copy_out"]


def test_a_timed_launch_is_enqueued_while_the_gpu_clears_its_caches(driven):
    start = driven.calls.index("start_of_timed_run") + 1
    assert driven.calls[start : start + 7] == ["allocate", "clear", "record", "launch", "launch", "record", "wait"]


def test_a_source_for_another_architecture_is_beyond_the_device(driven):
    assert driven.report["another architecture"].startswith("DeviceLimit: the source is for ")


@pytest.mark.parametrize("driven", ["cuda"], indirect=True)
def test_dynamic_shared_memory_is_allowed_and_then_passed(driven):
    fitting, too_much = driven.report["dynamic"]
    assert fitting["right"] and too_much.startswith("DeviceLimit: Mock GPU allows at most 101,376 bytes")


@pytest.mark.parametrize("driven", ["cuda"], indirect=True)
def test_a_tensor_map_is_encoded_from_the_last_axis_if_the_driver_would_take_it(driven):
    encoded = "0x1000 lengths 24 5 2 strides 48 240 box 8 4 1 steps 1 1 1"
    assert driven.report["maps"] == [[128, encoded], [128, ""], [128, ""]]


def test_everything_is_released(driven):
    count = Counter(driven.calls[: driven.calls.index("end_of_plain_run")])
    assert (count["allocate"], count["load"], count["create_event"]) == (3, 1, 2)
    assert (count["free"], count["unload"], count["destroy_event"]) == (3, 1, 2)


def test_no_failure_goes_unnoticed(driven):
    for name in FALLIBLE:
        outcome = str(driven.report["faults"][name])
        assert outcome.startswith("LaunchError"), name
        assert "illegaladdress" in outcome.lower().replace("_", ""), name


@pytest.mark.parametrize("case", ["too many cubes", "too few registers", "out of memory"])
def test_a_limit_is_not_a_failure(driven, case):
    assert str(driven.report[case]).startswith("DeviceLimit")


@pytest.fixture(scope="module", params=["cuda", "hip"])
def queued(request, tmp_path_factory):
    """The report, and the driver's calls in each part of the script."""
    require(request.param, "cc")
    done = under_mock(request.param, tmp_path_factory.mktemp("mock"), MOCKS / "queued.py", request.param)
    assert done.returncode == 0, done.stderr
    parts = (part.replace("call ", "").splitlines() for part in done.stderr.split("== ")[1:])
    return SimpleNamespace(
        runner=request.param, report=json.loads(done.stdout), calls={name: rest for name, *rest in parts}
    )


def test_calls_on_device_tensors_wait_only_when_a_value_is_read(queued):
    assert queued.calls["two calls"] == ["launch", "record"] * 2
    assert queued.calls["read"] == ["wait", "copy_out"]
    assert queued.report["read"] == [0, 5, 10, 15]


def test_a_replay_only_launches(queued):
    assert queued.calls["replay"] == ["launch", "launch", "launch", "record"]
    assert queued.report["replayed"] == [0, 5 + 3 * 11, 10 + 3 * 22, 15]


def test_memory_is_freed_only_after_the_work_on_it(queued):
    assert queued.calls["dropped"] == ["launch", "record"]
    assert queued.calls["finished"] == ["wait", "free"]


def test_calls_follow_the_callers_stream_and_stay_in_order(queued):
    on_stream = ["launch", "on_stream", "record", "on_stream"]
    assert queued.calls["streams"] == [
        "launch",
        "record",
        "hold",
        "on_stream",
        *on_stream * 2,
        "hold",
        "launch",
        "record",
    ]
    assert queued.calls["their tensors"] == on_stream


def test_a_late_fault_names_its_call_at_every_read(queued):
    first, again = queued.report["fault"]
    assert re.match(r"in the call of `scale` \(.*queued.py:\d+\): .*ILLEGAL_?ADDRESS", first, re.IGNORECASE)
    assert again == first


def test_a_device_tensor_is_exported_as_the_gpus(queued):
    assert queued.report["exported"] == [f"{queued.runner}:0", [2], [2, 3]]


INDIRECT = """
import sys
import numpy as np
from handmade import ENTRY, scale
from cubebuild.ir.order import Repeat
from cubebuild.runtime import discover
from cubebuild.symbolic.formula import Formula
artifact = scale(sys.argv[1], entries=(ENTRY._replace(indirect=1),), order=(Repeat(Formula("2"), (0,)),))
x, y = np.ones(100, np.float32), np.zeros(100, np.float32)
discover(sys.argv[1])[0].compile(artifact).bind({"n": 100, "a": 3.0})([x, np.int32([1, 1, 1]), y], [])
print(y[63], y[64])
"""


@pytest.mark.parametrize("runner", [pytest.param(name, marks=needs(name, "cc")) for name in ("cuda", "hip")])
def test_an_indirect_grid_is_read_back_before_each_trip(runner, tmp_path):
    done = under_mock(runner, tmp_path, "-c", INDIRECT, runner)
    assert done.stdout == "6.0 0.0\n", done.stderr
    assert re.findall(r"call (wait|copy_out|launch)", done.stderr)[:6] == ["wait", "copy_out", "launch"] * 2


# What the mock adds to its third buffer stands for what a launch leaves in the error word.
ERROR_WORD = """
import sys
from contextlib import nullcontext
from types import SimpleNamespace
import numpy as np
from handmade import scale
from cubebuild import CubebuildError
from cubebuild.api.tensors import device_for
from cubebuild.ir.program import ErrorWord
from cubebuild.runtime import discover
from cubebuild.runtime.queues import Call
from cubebuild.support.diagnostics import Span
from cubebuild.symbolic.formula import Formula
artifact, runner = scale(sys.argv[1]), discover(sys.argv[1])[0]
*given, word = artifact.layout.buffers
layout = artifact.layout._replace(buffers=(*given, word._replace(temporary_bytes=Formula("4"))))
module = runner.compile(artifact._replace(layout=layout, error_word=ErrorWord("astray", (Span("a.yaml", 2, 3),))))
device, stream = device_for(runner), SimpleNamespace(ptr=0)
sys.modules["cupy"] = SimpleNamespace(cuda=SimpleNamespace(Device=nullcontext, get_current_stream=lambda: stream))
x = device.array(np.float32([1]))
for a in (1.0, 0.0):
    try:
        device.queue.launch_for("cupy", Call("k", "b.py", 1), module, [x.storage.address] * 2, {"n": 1, "a": a})
        print("fine")
    except CubebuildError as problem:
        print(problem)
"""


@pytest.mark.parametrize("runner", [pytest.param(name, marks=needs(name, "cc")) for name in ("cuda", "hip")])
def test_a_call_on_another_librarys_stream_raises_its_error_word(runner, tmp_path):
    done = under_mock(runner, tmp_path, "-c", ERROR_WORD, runner)
    assert done.stdout == "in the call of `k` (b.py:1): astray (a.yaml:2:3)\nfine\n", done.stderr


BESIDE_PYTORCH = """
import ctypes, sys
from handmade import scale
from cubebuild import CubebuildError
from cubebuild.runtime import discover
from cubebuild.runtime.toolchains import rocm
if sys.argv[1] == "load first":
    discover("hip")
ctypes.CDLL("./torch/lib/libamdhip64.so")
module = discover("hip")[0].compile(scale("hip"))
print(*(path.parent.parent.name == "torch" for path in rocm.loaded_runtimes()))
try:
    module.launch_in_place([0, 0, 0], {"n": 0, "a": 1.0})
except CubebuildError as refusal:
    print(refusal)
"""


@needs("hip", "cc")
@pytest.mark.parametrize("order", ["import first", "load first"])
def test_hip_shares_the_runtime_that_pytorch_brings_or_refuses_its_tensors(order, tmp_path):
    (tmp_path / "torch").mkdir()
    build_mock("hip", tmp_path / "torch")
    (tmp_path / "torch/lib/libamdhip64.so.6.0").rename(tmp_path / "torch/lib/libamdhip64.so")
    done = under_mock("hip", tmp_path, "-c", BESIDE_PYTORCH, order)
    assert done.returncode == 0, done.stderr
    if order == "import first":
        assert done.stdout == "True\n"
    else:
        assert "two HIP runtimes" in done.stdout and "before the first `cubebuild.load`" in done.stdout


@pytest.fixture
def mac():
    def new_buffer(length, options):
        memory = memoryview(bytearray(length))
        return Mock(**{"length.return_value": length, "contents.return_value.as_buffer.return_value": memory})

    api, native = Mock(), Mock()
    pipeline = Mock(**{"maxTotalThreadsPerThreadgroup.return_value": 1024, "threadExecutionWidth.return_value": 32})
    commands = Mock(**{"GPUStartTime.return_value": 1.0, "GPUEndTime.return_value": 1.25})
    commands.status.return_value = api.MTLCommandBufferStatusCompleted
    native.newCommandQueue().commandBuffer.return_value = commands
    native.maxThreadsPerThreadgroup.return_value = SimpleNamespace(width=1024, height=1024, depth=1024)
    native.maxThreadgroupMemoryLength.return_value = 32768
    native.maxBufferLength.return_value = 1 << 30
    native.newLibraryWithSource_options_error_.return_value = (Mock(), None)
    native.newComputePipelineStateWithFunction_error_.return_value = (pipeline, None)
    native.newBufferWithLength_options_.side_effect = new_buffer
    device = MetalDevice(0, native, api, nullcontext)
    return SimpleNamespace(device=device, api=api, native=native, pipeline=pipeline, commands=commands)


def test_metal_binds_the_buffers_then_the_info(mac):
    x, values = np.arange(100, dtype=np.float32), {"n": 100, "a": 2.0}
    module = mac.device.compile(scale("metal"))
    storages, seconds = run_guarded(module, [x, x[:0], x], values)
    encoded = mac.commands.computeCommandEncoder().method_calls
    assert [(name, arguments[1:]) for name, arguments, _ in encoded[:3]] == [
        ("setBuffer_offset_atIndex_", (GUARD, slot)) for slot in range(3)
    ]
    assert encoded[3:] == [
        call.setBytes_length_atIndex_(LAYOUT.pack_info(values), 8, 3),
        call.setComputePipelineState_(mac.pipeline),
        call.dispatchThreadgroups_threadsPerThreadgroup_((2, 1, 1), (64, 1, 1)),
        call.endEncoding(),
    ]
    assert (seconds, module.plane_dim) == (0.25, 32)
    assert_array_equal(storages[0], guarded(x))


def test_metal_takes_an_indirect_grid_from_its_buffer(mac):
    x = np.arange(100, dtype=np.float32)
    module = mac.device.compile(scale("metal", entries=(ENTRY._replace(indirect=1),)))
    run_guarded(module, [x, x[:3], x], {"n": 100, "a": 2.0})
    encoded = mac.commands.computeCommandEncoder().method_calls
    stored = encoded[1].args[0]
    assert encoded[-2] == call.dispatchThreadgroupsWithIndirectBuffer_indirectBufferOffset_threadsPerThreadgroup_(
        stored, GUARD, (64, 1, 1)
    )


@pytest.mark.parametrize(("fast_math", "mode"), [(False, "MTLMathModeSafe"), (True, "MTLMathModeRelaxed")])
def test_metal_never_assumes_finite_values(mac, fast_math, mode):
    options = mac.api.MTLCompileOptions.new()
    mac.device.compile(scale("metal", fast_math=fast_math))
    options.setMathMode_.assert_called_once_with(getattr(mac.api, mode))
    options.respondsToSelector_.return_value = False
    mac.device.compile(scale("metal", fast_math=fast_math))
    options.setFastMathEnabled_.assert_called_once_with(False)


@pytest.mark.parametrize(("macos", "language"), [("10.16", 0x20003), ("13.6.1", 0x30000), ("26.0", 0x30002)])
def test_metal_sets_the_language_by_the_system(mac, macos, language, monkeypatch):
    monkeypatch.setattr("platform.mac_ver", lambda: (macos, (), "arm64"))
    MetalDevice(0, mac.native, mac.api, nullcontext).compile(scale("metal"))
    mac.api.MTLCompileOptions.new().setLanguageVersion_.assert_called_once_with(language)


def test_metal_knows_which_gpus_are_apple7(mac):
    assert mac.device.info.architecture == "apple7"
    mac.native.supportsFamily_.assert_called_once_with(mac.api.MTLGPUFamilyApple7)
    mac.native.supportsFamily_.return_value = False
    older = MetalDevice(0, mac.native, mac.api, nullcontext)
    assert older.info.architecture == ""
    with pytest.raises(DeviceLimit, match="is for apple7"):
        older.compile(scale("metal")._replace(architecture="apple7"))


def test_metal_takes_the_portable_form_where_a_product_of_fragments_is_wrong(mac):
    mac.device.try_out()  # the mock leaves each buffer as it was
    assert mac.commands.commit.called and mac.device.info.architecture == ""


@needs("metal")
def test_the_probe_of_fragments_passes_on_the_layout_that_sources_assume():
    assert multiplies_as_assumed(discover("metal")[0].compile)


def test_metal_reports_errors_in_apples_words(mac):
    mac.commands.status.return_value = mac.api.MTLCommandBufferStatusError
    mac.commands.error().localizedDescription.return_value = "page fault"
    x = np.ones(1, np.float32)
    with pytest.raises(LaunchError, match="page fault"):
        run_guarded(mac.device.compile(scale("metal")), [x, x, x], {"n": 1, "a": 1.0})
    problem = Mock(**{"localizedDescription.return_value": "undeclared identifier"})
    mac.native.newLibraryWithSource_options_error_.return_value = (None, problem)
    with pytest.raises(CompileError, match="undeclared identifier"):
        mac.device.compile(scale("metal"))


def test_metal_replays_in_one_command_buffer_and_waits_only_to_read(mac, monkeypatch):
    monkeypatch.setattr("cubebuild.runtime._listing", lambda runner: (mac.device,))
    saxpy, encoder = cubebuild.load("saxpy", "metal"), mac.commands.computeCommandEncoder()
    mac.commands.reset_mock()
    x = saxpy.device.array(np.arange(64, dtype=np.float32))
    step = cubebuild.record(lambda at: saxpy(2.0, saxpy(1.0, x[at : at + 8], x[:8]), x[:8]))
    for at in (16, 32):
        encoder.reset_mock()
        result = step(at)
        assert encoder.setBuffer_offset_atIndex_.call_args_list[0] == call(x.storage.native, 4 * at, 0)
        assert encoder.dispatchThreadgroups_threadsPerThreadgroup_.call_count == 2
    assert (mac.commands.commit.call_count, mac.commands.waitUntilCompleted.call_count) == (2, 0)
    mac.commands.status.return_value = mac.api.MTLCommandBufferStatusError
    mac.commands.error().localizedDescription.return_value = "page fault"
    assert_array_equal(x[3:5].numpy(), [3, 4])
    with pytest.raises(LaunchError, match=r"in the call of `saxpy` \(.*\): page fault"):
        result.numpy()


OWN_FILE = """
struct Info { int n; float a; };
extern "C" __global__ void scale(const float *x, void *unused, float *y, Info info) { y[0] += info.a * x[0]; }
int main() { scale<<<1, 1>>>(0, 0, 0, {}); }
"""
OWN_SPEC = """
kernel: scale
args: {x: "in f32[n]", y: "inout f32[n]"}
compute: y += 3 * x
launch: {cube_dim: 4, units: n}
sources: {%s: {file: scale.cu, params: [x, null, y, [n, 3]]}}
tests: [{sizes: {n: 7}}]
"""


@sampled()
@pytest.mark.parametrize("runner", ["cuda", "hip"])
def test_a_gpu_is_given_a_user_s_own_kernel_with_its_parameters(runner, tmp_path):
    """The mock computes every element from the arguments that it gets, as the file's own kernel would not."""
    require(runner, "cc")
    (tmp_path / "scale.cu").write_text(OWN_FILE)
    (tmp_path / "scale.yaml").write_text(OWN_SPEC % runner)
    words = "-m", "cubebuild", "verify", "-j1", "scale.yaml", "--device", f"{runner}:0"
    done = under_mock(runner, tmp_path, *words)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "1 pass" in done.stdout


def described(**answers):
    return Mock(**{f"{name}.return_value": answer for name, answer in answers.items()})


def test_metal_launches_an_instance_from_a_users_file(mac, tmp_path):
    (tmp_path / "a.h").write_text("#pragma once\nint from_the_header;\n")
    (tmp_path / "k.metal").write_text('#include <metal_stdlib>\n#include "a.h"\n')
    members = [described(name="n", dataType=37, offset=0), described(name="m", dataType=11, offset=16)]
    arguments = [
        described(type=0, index=0, name="args", access=0, bufferDataType=1, bufferDataSize=64),
        described(type=0, index=2, name="y", access=1, bufferDataType=16, bufferDataSize=2),
        described(type=1, index=0, isActive=True),
    ]
    arguments[0].bufferStructType().members.return_value = members
    library = described(functionNames=[], newFunctionWithName_constantValues_error_=(Mock(), None))
    library.newFunctionWithName_().functionConstantsDictionary.return_value = {"size": described(index=7, type=37)}
    mac.native.newLibraryWithSource_options_error_.return_value = library, None
    create = mac.native.newComputePipelineStateWithFunction_options_reflection_error_
    create.return_value = mac.pipeline, described(arguments=arguments), None
    mac.pipeline.staticThreadgroupMemoryLength.return_value = 0

    file = SourceFile(tmp_path / "k.metal", (("N", "4"),))
    kernel = mac.device.compile_own(OwnSource(file, "k<half>", constants=(("7", -2),)))
    text = mac.native.newLibraryWithSource_options_error_.call_args[0][0]
    assert text.startswith("#define N 4\n") and text.endswith("decltype(k<half>) k<half>;\n")
    assert "from_the_header" in text and "#include <metal_stdlib>" in text and '#include "' not in text
    mac.api.MTLFunctionConstantValues.new().setConstantValue_type_atIndex_.assert_called_once_with(b"\xfe\xff", 37, 7)
    args, y = kernel.interface.formals
    assert [each.offset for each in args.fields] == [0, 16, 20, 24, 32, 36, 40, 48, 52, 56]
    assert (y.position, y.element.name, y.writable, kernel.interface.dynamic_arrays) == (2, "f16", True, 1)

    output = BoundTensor("y", mac.device.upload(np.zeros(512, np.uint8), 256, 2))
    assert kernel.launch([bytes(64), output], (3, 1, 1), (32, 1, 1), [20]) == 0.25
    assert mac.commands.computeCommandEncoder().method_calls[1:5] == [
        call.setBuffer_offset_atIndex_(output.memory.buffer, 256, 2),
        call.setThreadgroupMemoryLength_atIndex_(32, 0),
        call.setComputePipelineState_(mac.pipeline),
        call.dispatchThreadgroups_threadsPerThreadgroup_((3, 1, 1), (32, 1, 1)),
    ]
