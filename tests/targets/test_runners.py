import os
import pickle
import subprocess
import sys
from contextlib import nullcontext
from types import SimpleNamespace

import numpy as np
import pytest
from handmade import ENTRY, GUARD, GUARD_BYTE, SOURCES, guarded, run_guarded, scale
from numpy.testing import assert_array_equal
from toolchains import needs, require

from cubebuild.codegen.artifact import Artifact, Buffer, Layout
from cubebuild.runtime import list_devices, open_device
from cubebuild.runtime.errors import CompileError, DeviceLimit, LaunchError, Unavailable
from cubebuild.symbolic.formula import Formula

NOTHING = np.zeros(0, np.float32)
ONE_CUBE = (Formula("1"),) * 3


def target(runner):
    return SimpleNamespace(name="some_target", runner=runner)


@pytest.fixture(params=SOURCES)
def runner(request):
    require(request.param)
    return request.param


@pytest.fixture
def device(runner):
    found = open_device(target(runner))
    if found.info.evidence != "device":
        pytest.skip(f"no {runner} hardware")
    return found


@pytest.mark.parametrize("n", [0, 1, 1000])
def test_a_launch_changes_its_output_and_nothing_else(runner, device, n):
    x, y = np.arange(n, dtype=np.float32), np.ones(n, np.float32)
    unused = np.arange(19, dtype=np.uint8)  # not a whole number of words
    storages, seconds = run_guarded(device.compile(scale(runner)), [x, unused, y], {"n": n, "a": 2.0})
    for storage, wanted in zip(storages, [x, unused, 2 * x + 1], strict=True):
        assert_array_equal(storage, guarded(wanted))
    assert seconds >= 0


def test_entries_run_in_order_on_the_same_memory(runner, device):
    module = device.compile(scale(runner, entries=(ENTRY, ENTRY)))
    x, y = np.arange(100, dtype=np.float32), np.zeros(100, np.float32)
    x.flags.writeable = False
    arrays = [x, NOTHING, y]
    module.bind({"n": 100, "a": 3.0})(arrays, [array.ctypes.data for array in arrays])
    assert_array_equal(y, 6 * x)


def test_bad_source_is_a_compile_error_in_the_compilers_words(runner):
    with pytest.raises(CompileError, match="misspelt"):
        open_device(target(runner)).compile(scale(runner, source=SOURCES[runner].replace("info.a", "misspelt")))


@pytest.mark.parametrize(
    ("change", "says"), [({"cube_dim": (1 << 20, 1, 1)}, "units"), ({"shared_bytes": 1 << 40}, "shared memory")]
)
def test_a_kernel_beyond_the_device_is_a_limit(runner, device, change, says):
    with pytest.raises(DeviceLimit, match=says):
        device.compile(scale(runner, entries=(ENTRY._replace(**change),)))


@pytest.mark.parametrize("name", [pytest.param(name, marks=needs(name)) for name in ("cuda", "hip")])
def test_a_compiler_alone_compiles_and_never_runs(name):
    compiler = open_device(target(name), f"{name}:compile")
    assert compiler.info.evidence == "compiled"
    module = compiler.compile(scale(name))
    with pytest.raises(Unavailable, match="only compiles"):
        module.launch([], {"n": 1, "a": 1.0})
    with pytest.raises(Unavailable, match="only compiles"):
        module.bind({"n": 1, "a": 1.0})([np.zeros(1, np.float32)] * len(module.artifact.layout.arguments), [])


@needs("cuda")
def test_nvrtc_finds_the_half_headers():
    from cubebuild.runtime.toolchains.nvrtc import compile_cubin

    source = '#include <cuda_fp16.h>\nextern "C" __global__ void twice(__half *x) { *x = *x + *x; }'
    assert compile_cubin(source, "sm_80").startswith(b"\x7fELF")


@needs("cuda")
@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("*x = y;", "undefined"),
        ('asm("nonsense;");', "nonsense"),
        ("__shared__ int t[20000]; t[*x] = 1; __syncthreads(); *x = t[x[1]];", "too much shared"),
    ],
)
def test_nvrtc_refuses_a_bad_source_without_its_optimiser(body, words):
    from cubebuild.runtime.toolchains.nvrtc import check_quickly

    check_quickly('extern "C" __global__ void k(int *x) { *x = 1; }', "sm_75")
    with pytest.raises(CompileError, match=words):
        check_quickly(f'extern "C" __global__ void k(int *x) {{ {body} }}', "sm_75")


@needs("hip")
def test_hiprtc_compiles_for_the_architecture_asked():
    from cubebuild.runtime.toolchains.hiprtc import compile_code_object

    assert b"gfx1100" in compile_code_object(SOURCES["hip"], "gfx1100")


@needs("opencl")
def test_opencl_on_a_cpu_works_in_the_hosts_own_memory():
    device = open_device(target("opencl"))
    if "Portable Computing Language" not in device.info.driver:
        pytest.skip("only PoCL is known to share at any alignment")
    x, y = np.ones(64, np.float32), np.zeros(64, np.float32)
    memories = [device.upload(array.view(np.uint8), 0, array.nbytes) for array in (x, NOTHING, y)]
    device.compile(scale("opencl")).launch(memories, {"n": 64, "a": 5.0})
    assert_array_equal(y, 5 * x)  # with nothing read back


@needs("opencl")
@pytest.mark.parametrize("shares", [True, False])
def test_a_stray_write_lands_in_the_guard_zone(monkeypatch, shares):
    device = open_device(target("opencl"))
    if device.info.is_gpu:
        pytest.skip("a GPU may drop a write beyond a sub-buffer")
    monkeypatch.setattr(device, "shares_host_memory", shares)
    x, y = np.ones(8, np.float32), np.zeros(7, np.float32)
    (*_, storage), _ = run_guarded(device.compile(scale("opencl")), [x, NOTHING, y], {"n": 8, "a": 1.0})
    assert_array_equal(storage[GUARD:-GUARD].view(np.float32), np.ones(7))
    assert (storage[-GUARD:][:4] != GUARD_BYTE).any()
    assert (storage[-GUARD:][4:] == GUARD_BYTE).all()


@needs("opencl")
def test_every_opencl_runtime_works_beside_the_others():
    for info in list_devices(target("opencl")):
        device = open_device(target("opencl"), info.id)
        x, y = np.ones(3, np.float32), np.ones(3, np.float32)
        (*_, storage), _ = run_guarded(device.compile(scale("opencl")), [x, NOTHING, y], {"n": 3, "a": 1.0})
        assert_array_equal(storage, guarded(x + y))


@needs("opencl")
def test_opencl_planes_are_as_wide_as_the_module_says():
    source = """
kernel void count(global uint *width) {
#if defined(cl_khr_subgroup_shuffle) && !defined(POCL_DEVICE_ADDRESS_BITS)
    *width = get_max_sub_group_size();
#else
    *width = 1;
#endif
}"""
    entry = ENTRY._replace(name="count", cubes=ONE_CUBE, slots=(0,))
    artifact = Artifact("opencl", "count.cl", source, Layout((Buffer("w", "w", True),), (), 0), (entry,), ("planes",))
    module = open_device(target("opencl")).compile(artifact)
    (storage,), _ = run_guarded(module, [np.zeros(1, np.uint32)], {})
    assert storage[GUARD:-GUARD].view(np.uint32)[0] == module.plane_dim


@needs("opencl")
def test_an_opencl_runtime_that_cannot_build_is_passed_over(monkeypatch):
    from cubebuild.runtime.devices import opencl

    monkeypatch.setattr(opencl, "_TRIAL", "not OpenCL")
    assert all("cannot build a trivial kernel" in each.reason for each in opencl.discover())


@needs("wgsl")
def test_wgsl_planes_are_as_wide_as_the_module_says():
    source = """enable subgroups;
@group(0) @binding(0) var<storage, read_write> width: array<u32>;
@compute @workgroup_size(128) fn count(@builtin(local_invocation_index) unit: u32) { width[unit] = subgroupAdd(1u); }
"""
    entry = ENTRY._replace(name="count", cube_dim=(128, 1, 1), cubes=ONE_CUBE, slots=(0,))
    artifact = Artifact("wgsl", "count.wgsl", source, Layout((Buffer("w", "w", True),), (), 0), (entry,), ("planes",))
    device = open_device(target("wgsl"))
    if device.info.plane_dim == 1:
        pytest.skip("this adapter has no subgroups")
    module = device.compile(artifact)
    (storage,), _ = run_guarded(module, [np.zeros(128, np.uint32)], {})
    assert set(storage[GUARD:-GUARD].view(np.uint32)) == {module.plane_dim}


@needs("wgsl")
def test_the_loop_warning_is_given_exactly_where_long_loops_are_refused():
    source = SOURCES["wgsl"].replace(
        "if i32(id.x) < info.n { y[id.x] = info.a * x[id.x] + y[id.x]; }",
        "if id.x == 0u { for (var k = 0; k < i32(info.a); k++) { y[0] += x[0]; } }",
    )
    device = open_device(target("wgsl"))
    module, arrays = device.compile(scale("wgsl", source=source)), [np.ones(1, "f4"), NOTHING, np.zeros(1, "f4")]
    with pytest.raises(DeviceLimit, match="loops for too long") if device.warnings() else nullcontext():
        (*_, storage), _ = run_guarded(module, arrays, {"n": 1, "a": 100_000.0})
        assert storage[GUARD:-GUARD].view(np.float32)[0] == 100_000


@needs("wgsl")
def test_too_many_cubes_are_a_limit():
    module = open_device(target("wgsl")).compile(scale("wgsl"))
    most = module.device.limits.cubes[0]
    with pytest.raises(DeviceLimit, match="cubes along x"):
        module.launch(
            [module.device.upload(np.zeros(4, np.uint8), 0, 4)] * len(module.artifact.layout.buffers),
            {"n": 64 * (most + 1), "a": 1.0},
        )


@needs("opencl", "wgsl")
def test_memory_from_another_runner_is_refused():
    memory = open_device(target("opencl")).upload(np.zeros(16, np.uint8), 0, 16)
    with pytest.raises(LaunchError, match="own device"):
        open_device(target("wgsl")).compile(scale("wgsl")).launch([memory] * 3, {"n": 1, "a": 1.0})


@needs("opencl")
def test_a_device_is_chosen_by_id_or_by_name():
    last = list_devices(target("opencl"))[-1]
    assert open_device(target("opencl"), last.id).info == last
    assert open_device(target("opencl"), last.name.upper()).info.name == last.name
    with pytest.raises(Unavailable, match="no device `opencl:99`; it has opencl:0"):
        open_device(target("opencl"), "opencl:99")


def test_a_broken_device_does_not_hide_those_that_work(monkeypatch):
    def refuse():
        raise Unavailable("it builds nothing")

    trials = {"best": lambda: None, "broken": refuse, "last": lambda: None}
    devices = [SimpleNamespace(info=name, try_out=trial) for name, trial in trials.items()]
    monkeypatch.setattr("cubebuild.runtime.discover", lambda runner: devices)
    assert list_devices(target("opencl")) == ["best", "last"]


@pytest.mark.parametrize(("name", "says"), [(None, "names no runner"), ("opencel", "did you mean `opencl`")])
def test_a_target_without_a_runner_is_unavailable(name, says):
    with pytest.raises(Unavailable, match=says):
        list_devices(target(name))


def test_a_missing_package_comes_with_the_command_that_installs_it():
    script = "import sys; sys.modules['wgpu'] = None; from cubebuild.runtime import discover; discover('wgsl')"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "Unavailable" in done.stderr
    assert "pip install 'cubebuild[wgpu]'" in done.stderr


def test_unavailable_survives_the_trip_from_a_worker():
    problem = pickle.loads(pickle.dumps(Unavailable("no driver", "install it")))
    assert (problem.reason, problem.remedy) == ("no driver", "install it")


@needs("glslang")
def test_spirv_is_compiled_without_numpy_or_a_runtime():
    script = (
        "import sys; from cubebuild.runtime.toolchains.spirv import compile_spirv; "
        "print(compile_spirv(sys.stdin.read())[:4].hex(), {'numpy', 'wgpu'} & set(sys.modules))"
    )
    done = subprocess.run([sys.executable, "-c", script], input=SOURCES["vulkan"], capture_output=True, text=True)
    assert done.stdout == "03022307 set()" + os.linesep, done.stderr
