"""Repeats, swaps, zeroed tensors and indirect grids through the launchers, on the tests of tests/specs/launches."""

import ctypes
import json
import os
import subprocess
from typing import NamedTuple

import numpy as np
import pytest
from commands import cubebuild, write_spec
from test_launchers import HERE, STRICT, Status, c_library, check_hip, run
from test_vulkan_launcher import LAYERS
from through_launchers import trials_of
from tiers import sampled, slow
from toolchains import ROOT, dawn_folder, needs, require

SPECS = [ROOT / f"tests/specs/launches/{name}.yaml" for name in ("advance", "in_place", "halving", "counted")]
ROOM = 512  # bytes for each tensor


class Call(NamedTuple):
    kernel: str
    scalars: dict
    sizes: dict
    tensors: dict  # ROOM bytes each
    wanted: bytes  # all of them afterwards
    has_workspace: bool


def padded(array):
    return np.frombuffer(array.tobytes().ljust(ROOM, b"\x55"), np.uint8).copy()


@pytest.fixture
def calls():
    found = []
    for spec, _, signature, trial in (each for path in SPECS for each in trials_of(path, ())):
        case, tensors = trial.case, signature.tensors
        before = {t.name: padded(case.contents(t) if t.is_input else np.zeros(0)) for t in tensors}
        after = [padded(case.expected[t.name].array) if t.is_output else before[t.name] for t in tensors]
        scalars = {each.name: int(case.values[each.name]) for each in signature.parameters if not each.is_tensor}
        sizes = {size: case.values[size] for size in signature.sizes}
        for has_workspace in (False, True):
            tensors = {name: array.copy() for name, array in before.items()}
            found.append(Call(spec.name, scalars, sizes, tensors, b"".join(map(bytes, after)), has_workspace))
    return found


@pytest.fixture(scope="module")
def generated(tmp_path_factory):
    require("glslang")
    folder, targets = tmp_path_factory.mktemp("generated"), "cpu,opencl,cuda,hip,vulkan,wgsl"
    done = cubebuild("gen", *SPECS, "-t", targets, "--host", "c,js", "--spirv", "-o", folder, "-j", 1)
    assert done.status == 0, done.err
    return folder


def call_c(library, target, first, call, tensors, workspace):
    function = getattr(library, f"{target}_{call.kernel}{'_with_workspace' * call.has_workspace}")
    function.restype, sizes = Status, map(ctypes.c_int64, call.sizes.values())
    status = function(*first, *workspace * call.has_workspace, *call.scalars.values(), *tensors, *sizes)
    assert status.message is None


def on_cpu(generated, calls):
    require("cc")
    library, workspace = c_library(generated / "cpu", "*.c"), np.full(4096, 0xAA, np.uint8)
    for call in calls:
        tensors = [ctypes.c_void_p(each.ctypes.data) for each in call.tensors.values()]
        call_c(library, "cpu", [None], call, tensors, [ctypes.c_void_p(workspace.ctypes.data), ctypes.c_size_t(4096)])
        yield b"".join(map(bytes, call.tensors.values()))


def on_opencl(generated, calls):
    require("cc", "opencl", "opencl-headers")
    import pyopencl as cl

    from cubebuild.runtime import discover

    library, context = c_library(generated / "opencl", "*.host.c", "-lOpenCL"), discover("opencl")[0].queue.context
    queue = cl.CommandQueue(context, properties=cl.command_queue_properties.OUT_OF_ORDER_EXEC_MODE_ENABLE)
    kernels, workspace = {call.kernel: (ctypes.c_void_p * 16)() for call in calls}, cl.Buffer(context, 0, 1 << 16)
    for call in calls:
        buffers = [cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=each) for each in call.tensors.values()]
        first, handles = [kernels[call.kernel], ctypes.c_void_p(queue.int_ptr)], [each.int_ptr for each in buffers]
        call_c(library, "opencl", first, call, map(ctypes.c_void_p, handles), [ctypes.c_void_p(workspace.int_ptr)])
        queue.finish()
        for array, buffer in zip(call.tensors.values(), buffers, strict=True):
            cl.enqueue_copy(queue, array, buffer)
        yield b"".join(map(bytes, call.tensors.values()))


def on_vulkan(generated, calls):
    """All in one command buffer, under the validation layers, which write to stdout."""
    require("cc", "vulkan", "vulkan-headers", "vulkan-validation")
    folder, lines, used = generated / "vulkan", [], 0
    for call in calls:
        tensors = [
            f"(VkDescriptorBufferInfo){{gpu.buffer, {used + ROOM * k}, {ROOM}}}" for k in range(len(call.tensors))
        ]
        used += ROOM * len(tensors)
        arguments = [*["workspace"] * call.has_workspace, *call.scalars.values(), *tensors, *call.sizes.values()]
        name = f"vulkan_{call.kernel}{'_with_workspace' * call.has_workspace}"
        lines.append(f"check({name}(&kernels, &arena, gpu.commands, {', '.join(map(str, arguments))}).code);")
    headers = "".join(f'#include "{path.stem}.h"\n' for path in SPECS)
    (generated / "main.c").write_text(f"""{headers}
        #include "vulkan_setup.h"
        int main(void) {{
            Gpu gpu = open_gpu(create_instance(NULL), 1 << 20);
            cubebuild_vulkan_kernels kernels;
            cubebuild_vulkan_arena arena = {{0}};
            const VkDescriptorBufferInfo workspace = {{gpu.buffer, 1 << 19, 4096}};
            cubebuild_vulkan_init(&kernels, gpu.physical, gpu.device, 0);
            check(fread(gpu.contents, 1, {used}, stdin) != {used});
            begin(&gpu);
            {"".join(lines)}
            finish(&gpu);
            fwrite(gpu.contents, 1, {used}, stderr);
        }}""")
    run("cc", "-std=c11", "-c", *STRICT, *folder.glob("*.c"), cwd=folder)
    sources = generated / "main.c", *folder.glob("*.o")
    run("cc", "-I", folder, "-I", ROOT / "examples/cmake", "-o", folder / "main", *sources, "-lvulkan", "-lm")
    given = b"".join(bytes(each) for call in calls for each in call.tensors.values())
    done = subprocess.run([folder / "main"], input=given, env=os.environ | LAYERS, capture_output=True)
    assert (done.returncode, done.stdout.decode()) == (0, "")
    ends = np.cumsum([len(call.wanted) for call in calls])
    return [done.stderr[end - len(call.wanted) : end] for call, end in zip(calls, ends, strict=True)]


def on_wgsl(generated, calls):
    require("dawn", "vulkan")
    listed = [
        {"kernel": call.kernel, "numbers": call.scalars | call.sizes, "hasWorkspace": call.has_workspace}
        | {"tensors": {name: array.tolist() for name, array in call.tensors.items()}}
        for call in calls
    ]
    outcomes = json.loads(
        run("node", HERE / "integers.mjs", dawn_folder(), generated / "wgsl", input=json.dumps(listed))
    )
    return [each if isinstance(each, str) else bytes(each) for each in outcomes]


@sampled()
@pytest.mark.parametrize("host", [on_cpu, on_opencl, on_vulkan, on_wgsl])
def test_outputs_are_right_and_nothing_else_changes(generated, calls, host):
    for call, outcome in zip(calls, host(generated, calls), strict=True):
        assert outcome == call.wanted, (call.kernel, call.scalars, call.sizes, call.has_workspace)


@needs("cc", "nvcc")
def test_cuda_against_a_mock_runtime(generated, tmp_path):
    """This checks the calls; no GPU code is run."""
    sources = [generated / f"cuda/{name}.host.cu" for name in ("advance", "counted")]
    command = ["nvcc", "-shared", "-Xcompiler=-fPIC", "-cudart=none", "-cudadevrt=none", "-o", tmp_path / "cuda.so"]
    run(*command, "-arch=compute_75", "-code=compute_75", *sources, HERE / "cudart.c")
    library, stream, x, y = ctypes.CDLL(tmp_path / "cuda.so"), *map(ctypes.c_void_p, (0x50, 0x1000, 0x2000))

    def log():
        lines = (ctypes.c_char * 4096).in_dll(library, "log_text").value.decode().splitlines()
        library.clear_log()
        return [line.removeprefix("cuda_entry_").partition(" step=")[0] for line in lines]

    library.cuda_advance.restype = library.cuda_counted.restype = Status
    library.cuda_advance(stream, 3, x, y, ctypes.c_int64(70))
    step = "advance_step 3,1,1 of 32,1,1 on 0x50 with "  # y, then next
    assert log()[1:-1] == [step + "0x1000 0x2000", step + "0x2000 0x7000", step + "0x7000 0x2000"]
    library.cuda_counted(stream, x, y, ctypes.c_void_p(0x3000))
    wanted = ["counted_grid_of_row 1,1,1", "read 12", "wait on", "counted_row 5,6,7"]
    assert [" ".join(line.split()[:2]) for line in log()[8:12]] == wanted


@slow
@needs("clang", "hip-headers")
def test_hip_compiles_with_a_repeat_and_an_indirect_grid(generated):
    check_hip(generated / "hip/advance.host.hip", generated / "hip/counted.host.hip")


@needs("cc")
def test_a_grid_that_is_wrong_in_a_later_trip_is_refused_before_the_first(tmp_path):
    spec = """
        kernel: shrinking
        args: {rounds: i32, y: "inout i32[n]"}
        launches:
          step: {repeat: rounds, trip: t, launch: {cube_dim: 1, cubes: n - t}, body: "y[CUBE_POS] += 1"}
    """
    assert cubebuild("gen", write_spec(tmp_path, spec), "-t", "cpu", "--host", "c", "-o", tmp_path).status == 0
    function, y = c_library(tmp_path / "cpu", "*.c").cpu_shrinking, np.zeros(3, np.int32)
    function.restype = Status
    outcomes = [function(None, rounds, ctypes.c_void_p(y.ctypes.data), ctypes.c_int64(3)).message for rounds in (5, 4)]
    assert (outcomes, y.tolist()) == ([b"shrinking: the grid has a negative number of cubes", None], [3, 2, 1])
