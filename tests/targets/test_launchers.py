"""`gen --host`: the launchers are built by their languages' own tools, and called as a user would call them."""

import ctypes
import json
import keyword
import os
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest
from commands import ADD, cubebuild, write_spec
from tiers import slow
from toolchains import ROOT, dawn_folder, needs, require

from cubebuild.api.memory import aligned_empty
from cubebuild.codegen.names import words_in

HERE = ROOT / "tests/support/launchers"
STRICT = ["-Wall", "-Wextra", "-Wpedantic", "-Wconversion", "-Wshadow", "-Werror"]
TARGETS = "cpu,opencl,cuda,hip,metal,vulkan,wgsl"
WIDE, STAGED = 1, 2

# What differs from the usual call, then the width of line and the strategy that must run, or words of the refusal.
CASES = {
    "the widest line": ({"rows": 5, "cols": 8}, (4, STAGED)),
    "a narrower line": ({"rows": 5, "cols": 9}, (1, STAGED)),
    "a strategy that suits": ({"rows": 2, "cols": 12}, (4, WIDE)),
    "it suits, in a narrower line": ({"rows": 2, "cols": 10}, (1, WIDE)),
    "it suits and does not fit": ({"rows": 2, "cols": 11}, (1, STAGED)),
    "`when` divides by zero": ({"rows": 0, "cols": 8}, (4, STAGED)),
    "no columns": ({"rows": 3, "cols": 0}, (4, STAGED)),
    "another variant": ({"name": "probe_NEGATED", "flag": False}, (4, STAGED)),
    "more cubes than an axis takes": ({"rows": 70001, "cols": 1, "step": 1}, (1, STAGED)),
    "a requirement": ({"cols": 7}, "probe: requires cols != 7"),
    "a divisor's requirement": ({"step": 0}, "probe: requires step >= 1"),
    "a negative size": ({"rows": -1}, "rows must be"),
    "a tensor beyond the index type": ({"rows": 65536, "cols": 65536}, "x is too large"),
    "a scalar beyond its type": ({"scale": 70000.0}, "scale is too large"),
    "an unfit tensor": ({"y_count": 1}, "probe: "),
}


def call_for(changes):
    call = {"name": "probe_no_NEGATED", "scale": 0.1, "turn": [1.5, -2.0], "step": 2, "new": 0xF0000100, "flag": True}
    call |= {"rows": 5, "cols": 8} | changes
    rows, cols = (call["rows"], call["cols"]) if 0 <= call["rows"] * call["cols"] < 1e6 else (1, 1)
    x = np.arange(rows * cols, dtype=np.float32).reshape(rows, cols)
    factor = np.float32(np.float16(0.1)) * (1 if "_no_" in call["name"] else -1)
    y = (x[:: max(call["step"], 1)] * factor).ravel()
    return {"x": x.ravel().tolist(), "y_count": len(y)} | call, y


class Status(ctypes.Structure):
    _fields_ = [("code", ctypes.c_int), ("message", ctypes.c_char_p)]


def call_c(library, target, first, call, tensors, suffix=""):
    function = getattr(library, f"{target}_{call['name']}{suffix}")
    function.restype = Status
    scalars, sizes = scalars_and_sizes(call)
    tensors = [each if isinstance(each, ctypes.Structure) else ctypes.c_void_p(each) for each in tensors]
    status = function(*first, *scalars, *tensors, *sizes)
    assert (status.code == 0) == (status.message is None)
    return status.message and status.message.decode()


def scalars_and_sizes(call):
    scalars = [*map(ctypes.c_float, (call["scale"], *call["turn"])), ctypes.c_int16(call["step"])]
    scalars += [ctypes.c_uint32(call["new"]), ctypes.c_bool(call["flag"])]
    return scalars, [*map(ctypes.c_int64, (call["rows"], call["cols"]))]


def workspace_size(library, target, first, call):
    function = getattr(library, f"{target}_{call['name']}_workspace_size")
    function.restype = ctypes.c_uint64
    scalars, sizes = scalars_and_sizes(call)
    return function(*first, *scalars, *sizes)


def run(*command, **options):
    done = subprocess.run([str(word) for word in command], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def c_library(folder, pattern, *options):
    for launcher in folder.glob("*.host.c"):
        run("cc", "-std=c11", "-fsyntax-only", *STRICT, launcher)
    run("cc", "-shared", "-fPIC", "-o", folder.parent / f"{folder.name}.so", *folder.glob(pattern), "-lm", *options)
    return ctypes.CDLL(folder.parent / f"{folder.name}.so")


def on_cpu(generated, calls, has_workspace):
    require("cc")
    library = c_library(generated / "cpu", "*.c")
    for call in calls:
        x, y, seen = (aligned_empty((n,), np.dtype(np.float32)) for n in (len(call["x"]), call["y_count"], 6))
        x[:] = call["x"]
        addresses = [x.ctypes.data, y.ctypes.data + 2 * (len(y) == 1), seen.ctypes.data]
        if not has_workspace:
            yield call_c(library, "cpu", [None], call, addresses) or (y, seen)
            continue
        size = workspace_size(library, "cpu", [], call)
        workspace = aligned_empty((size + 64,), np.dtype(np.uint8))
        workspace[:] = 0xFF
        first = [None, ctypes.c_void_p(workspace.ctypes.data), ctypes.c_size_t(size)]
        refusal = call_c(library, "cpu", first, call, addresses, "_with_workspace")
        assert (workspace[size:] == 0xFF).all() and (workspace != 0xFF).any() == bool(size and not refusal)
        yield refusal or (y, seen)


def on_opencl(generated, calls, has_workspace):
    require("cc", "opencl", "opencl-headers")
    import pyopencl as cl

    from cubebuild.runtime import discover

    library, context = c_library(generated / "opencl", "*.host.c", "-lOpenCL"), discover("opencl")[0].queue.context
    queue = cl.CommandQueue(context, properties=cl.command_queue_properties.OUT_OF_ORDER_EXEC_MODE_ENABLE)
    kernels = (ctypes.c_void_p * 64)()
    for call in calls:
        arrays = [np.array(call["x"], np.float32), np.zeros(call["y_count"], np.float32), np.zeros(6, np.float32)]
        buffers = [cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=a) if a.size else None for a in arrays]
        handles = [buffer and buffer.int_ptr for buffer in buffers]
        first = [kernels, ctypes.c_void_p(queue.int_ptr)]
        if has_workspace:  # which is itself a sub-buffer
            size = workspace_size(library, "opencl", first, call)
            workspace = size and cl.Buffer(context, cl.mem_flags.READ_WRITE, 4096 + size).get_sub_region(4096, size)
            first.append(ctypes.c_void_p(workspace and workspace.int_ptr))
        refusal = call_c(library, "opencl", first, call, handles, "_with_workspace" * has_workspace)
        queue.finish()
        for array, buffer in zip(arrays, buffers, strict=True):
            if buffer:
                cl.enqueue_copy(queue, array, buffer)
        yield refusal or arrays[1:]
    assert any(kernels)
    library.opencl_probe_release(kernels)
    assert not any(kernels)


def on_wgsl(generated, calls, has_workspace):
    require("dawn", "vulkan")
    command = ["node", HERE / "call.mjs", dawn_folder(), generated / "wgsl/probe.mjs", *["prepared"] * has_workspace]
    return json.loads(run(*command, input=json.dumps(calls)))


@pytest.fixture(scope="module")
def generated(tmp_path_factory):
    folder = tmp_path_factory.mktemp("generated")
    done = cubebuild("gen", HERE / "probe.yaml", "-t", TARGETS, "--host", "c,js", "-o", folder, "-j", 1)
    assert done.status == 0, done.err
    return folder


@pytest.mark.parametrize("has_workspace", [False, True])
@pytest.mark.parametrize("host", [on_cpu, on_opencl, on_wgsl])
def test_choices_results_and_refusals(generated, host, has_workspace):
    check_outcomes(list(host(generated, [call_for(changes)[0] for changes, _ in CASES.values()], has_workspace)))


def check_outcomes(outcomes):
    calls, results = zip(*(call_for(changes) for changes, _ in CASES.values()), strict=True)
    for (name, (_, wanted)), call, y, outcome in zip(CASES.items(), calls, results, outcomes, strict=True):
        if isinstance(wanted, str):
            assert isinstance(outcome, str) and wanted in outcome, name
        else:
            assert not isinstance(outcome, str), (name, outcome)
            np.testing.assert_array_equal(np.float32(outcome[0]), y, name)
            assert list(outcome[1]) == [*wanted, 1.5, -2, 0xF00001, call["flag"]], name


@needs("cc")
def test_the_threads_run_each_cube_once_and_are_linked_only_when_asked_for(generated, tmp_path):
    pool = generated / "cpu/cubebuild-threads.c"
    run("cc", "-std=c11", "-c", *STRICT, "-o", tmp_path / "empty.o", pool)
    assert run("nm", tmp_path / "empty.o") == ""
    run("cc", "-std=c11", "-c", "-Wall", "-Wextra", "-Werror", "-DCUBEBUILD_THREADS", "-o", tmp_path / "pool.o", pool)
    run("cc", "-pthread", "-I", generated, "-o", tmp_path / "threads", HERE / "threads.c", tmp_path / "pool.o")
    assert run(tmp_path / "threads").splitlines() == ["1 threads: 0 wrong, alone", *["3 threads: 0 wrong, helped"] * 2]


@needs("cc", "nvcc")
def test_cuda_against_a_mock_runtime(generated, tmp_path):
    """This checks the calls; no GPU code is run."""
    command = ["nvcc", "-shared", "-Xcompiler=-fPIC", "-cudart=none", "-cudadevrt=none", "-o", tmp_path / "cuda.so"]
    run(*command, "-arch=compute_75", "-code=compute_75", generated / "cuda/probe.host.cu", HERE / "cudart.c")
    library = ctypes.CDLL(tmp_path / "cuda.so")

    def calls(changes, *workspace, x=0x1000):
        library.clear_log()
        first, suffix = [*map(ctypes.c_void_p, (0x50, *workspace))], "_with_workspace" * bool(workspace)
        refusal = call_c(library, "cuda", first, call_for(changes)[0], [x, 0x2000, 0x3000], suffix)
        lines = (ctypes.c_char * 4096).in_dll(library, "log_text").value.decode().splitlines()
        return [line.removeprefix("cuda_entry_probe_") for line in lines] + [refusal] * bool(refusal)

    staged = [
        "allocate 400 on 0x50",
        "L4_no_NEGATED_staged_keep 6,1,1 of 4,2,1 on 0x50 with 0x1000 0x7000 step=2 rows=5 cols=20",
        "L4_no_NEGATED_staged_pick 3,1,1 of 1,1,1 on 0x50 with 0x2000 0x7000 step=2 rows=5 cols=20",
        "L4_no_NEGATED_staged_report 1,1,1 of 1,1,1 on 0x50 with 0x3000 step=2 rows=5 cols=20",
        "free 0x7000 on 0x50",
    ]
    assert calls({"rows": 5, "cols": 20}) == staged
    wide = "L1_no_NEGATED_wide 1,1,1 of 1,1,1 on 0x50 with 0x1000 0x2000 0x3000 step=2 rows=2 cols=10"
    assert calls({"rows": 2, "cols": 10}) == [wide]
    assert calls({"cols": 7}) == ["probe: requires cols != 7"]

    assert workspace_size(library, "cuda", [], call_for({"rows": 5, "cols": 20})[0]) == 512
    assert calls({"rows": 5, "cols": 20}, 0x7000, 512) == staged[1:-1]
    for workspace in ((0x7000, 511), (0x7008, 512), (0, 512)):
        assert calls({"rows": 5, "cols": 20}, *workspace) == [
            "probe: the workspace is too small, or not aligned to 16 bytes"
        ]
    assert calls({"rows": 5, "cols": 20}, 0x1F00, 512) == ["probe: the workspace overlaps y"]
    assert calls({"rows": 5, "cols": 20}, x=0x1004)[1].startswith("L1_no_NEGATED_keep 15,1,1")
    assert calls({}, x=0x1002) == ["probe: x must be an address that is aligned to 4 bytes"]

    ctypes.c_int.in_dll(library, "fail_at_launch").value = 1
    assert calls({"rows": 5, "cols": 20}) == [*staged[:2], staged[-1], "the mock failed"]


def check_hip(*sources):
    prefix = Path(os.environ["CUBEBUILD_HIP_HEADERS"])
    options = ["--offload-arch=gfx90a", "-nogpulib", f"--rocm-path={prefix}", "-isystem", prefix / "include"]
    run("clang-19", "-x", "hip", *options, "-fsyntax-only", *sources)


@needs("clang", "hip-headers")
def test_hip_compiles_for_the_host_and_for_a_gpu(generated):
    check_hip(generated / "hip/probe.host.hip")


@needs("cc", "opencl-headers", "vulkan-headers")
def test_headers_go_together_in_cpp(generated):
    source = "".join(f'#include "{target}/probe.h"\n' for target in ("cpu", "opencl", "metal", "vulkan", "cpu"))
    run("c++", "-std=c++11", "-fsyntax-only", *STRICT, "-I", generated, "-x", "c++", "-", input=source)


@needs("bindgen")
def test_bindgen_sees_the_functions(generated):
    rust = " ".join(run("bindgen", generated / "cpu/probe.h", "--allowlist-function", "cpu_.*").split())
    assert "pub struct cubebuild_pool" in rust
    assert re.search(r"pub fn cpu_probe_NEGATED ?\( ?pool ?: \* ?const cubebuild_pool ?, scale ?: f32", rust)


@needs("typescript")
def test_the_types_take_a_right_call_and_refuse_wrong_ones(generated):
    modules = Path(os.environ["CUBEBUILD_TYPESCRIPT"])
    (generated / "use.mts").write_text("""
        import { probe_NEGATED, probe_NEGATED_prepare, probe_NEGATED_workspace_size } from "./wgsl/probe.mjs";
        declare const device: GPUDevice, x: GPUBuffer;
        const args = { scale: 1, turn: [1, 2], step: 1, new: 1, flag: true, x, y: { buffer: x }, seen: x } as const;
        probe_NEGATED(device, { ...args, rows: 1, cols: 1 }, device.createCommandEncoder());
        const call = probe_NEGATED_prepare(device, { ...args, rows: 1, cols: 1 }, x);
        call.dispatch(device.createCommandEncoder().beginComputePass());
        const size: number = probe_NEGATED_workspace_size(device, { ...args, rows: 1, cols: 1 });
        // @ts-expect-error
        call.dispatch(device.createCommandEncoder());
        // @ts-expect-error
        probe_NEGATED(device, args);
        // @ts-expect-error
        probe_NEGATED(device, { ...args, rows: 1, cols: 1, x: new Float32Array(1) });
    """)
    run(modules / ".bin/tsc", "--noEmit", "--strict", "--module", "nodenext", "use.mts", cwd=generated)


@slow
@needs("cc", "glslang", "opencl-headers", "vulkan-headers")
def test_a_spec_may_use_any_word_of_a_launcher(generated, tmp_path):
    launchers = [path for path in generated.glob("*/probe.*") if ".sources." not in path.name]
    words = {word for path in launchers for word in words_in(path.read_text()) if "probe" not in word}
    words = sorted(words - {*keyword.kwlist, "true", "false", "bool", "n", "out_", "i32", "f32"})
    scalars = "".join(f"  {word}: f16\n" for word in words)
    spec = f"kernel: launch\nargs:\n{scalars}  out_: out f32[n // 2]\n  in_: in f32[n]\n"
    spec += "temporaries: {kept_: 'f32[n]'}\nlaunches:\n"
    for name, body in (("first_", "kept_[0] = 1"), ("second_", "out_[ABSOLUTE_POS_X] = kept_[0]")):
        spec += f"  {name}: {{launch: {{cube_dim: 2, units: n // 2}}, body: '{body}'}}\n"
    options = ("-t", "cpu,opencl,metal,vulkan,wgsl", "--host", "c,js", "--spirv", "-o", tmp_path)
    done = cubebuild("gen", write_spec(tmp_path, spec), *options)
    assert done.status == 0, done.err
    run(
        "cc",
        "-std=c11",
        "-fsyntax-only",
        *STRICT,
        *(tmp_path / f"{each}/launch.host.c" for each in ("metal", "vulkan")),
    )
    c_library(tmp_path / "cpu", "*.c")
    c_library(tmp_path / "opencl", "*.host.c", "-lOpenCL")
    run("c++", "-fsyntax-only", "-x", "c++", tmp_path / "cpu/launch.h")
    require("dawn")
    limits = "{minStorageBufferOffsetAlignment: 256, maxStorageBufferBindingSize: 1024}"
    stub = f"new Proxy(function () {{}}, {{get: (_, key) => key === 'limits' ? {limits} : any, apply: () => any}})"
    arguments = json.dumps(dict.fromkeys(words, 1) | {"n": 4, "in_": {"usage": 128, "size": 16}})
    script = f"""import {{ launch }} from "./wgsl/launch.mjs";
        const any = {stub}, given = {arguments};
        launch(any, {{ ...given, out_: {{ ...given.in_ }} }});"""
    run("node", "--input-type=module", input=script, cwd=tmp_path)


@needs("dawn")
def test_javascript_fills_in_defaults(tmp_path):
    spec = """
        kernel: fill
        args: {y: "out f32[n]", value: f32 = -inf, count: u64 = 2**63 + 1, flag: bool = true}
        require: [flag, value < 0, count > 2**62]
        launch: {cube_dim: 1, units: n}
        body: y[ABSOLUTE_POS] = value
    """
    assert cubebuild("gen", write_spec(tmp_path, spec), "-t", "wgsl", "--host", "js", "-o", tmp_path).status == 0
    script = """import { fill } from "./wgsl/fill.mjs";
        for (const given of [{}, {value: 1}]) {
            try { fill({}, {n: 1, ...given}); } catch (refusal) { console.log(refusal.message); }
        }"""
    left_out, given = run("node", "--input-type=module", input=script, cwd=tmp_path).splitlines()
    assert "y" in left_out.replace("`", " ").split()  # it got past the scalars' requirements, to the missing tensor
    assert "requires value < 0" in given
    assert "count?: bigint" in (tmp_path / "wgsl/fill.d.mts").read_text()


def test_a_shape_that_depends_on_the_width_keeps_the_width_in_the_name(tmp_path):
    spec = """
        kernel: fold
        variants: {L: [1, 4]}
        args:
          x: in f32[n] line=L
          y: out f32[n // L]
        launch: {cube_dim: 1, cubes: n // L}
        body: y[CUBE_POS] = sum(x[CUBE_POS])
    """
    assert cubebuild("gen", write_spec(tmp_path, spec), "-t", "cpu", "--host", "c", "-o", tmp_path / "out").status == 0
    assert re.findall(r"cpu_fold\w+\d(?=\()", (tmp_path / "out/cpu/fold.h").read_text()) == [
        "cpu_fold_L1",
        "cpu_fold_L4",
    ]


def test_a_file_that_launchers_share_stays_until_the_last_of_them_goes(tmp_path):
    for name in ("add", "other"):
        write_spec(tmp_path / "specs", ADD.replace("kernel: add", f"kernel: {name}"), f"{name}.yaml")
    gen, shared = ("gen", tmp_path / "specs", "-t", "vulkan", "-o", tmp_path), tmp_path / "vulkan/cubebuild-runtime.c"
    assert cubebuild(*gen, "--host", "c").status == 0
    (tmp_path / "specs/other.yaml").unlink()
    assert cubebuild(*gen, "--host", "c").status == 0
    assert shared.exists() and not (tmp_path / "vulkan/other.h").exists()
    assert cubebuild(*gen).status == 0 and not shared.exists()


def test_launchers_are_kept_current_and_removed_like_other_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_spec(tmp_path / "specs", ADD)
    write_spec(tmp_path, "targets: [cpu, metal]\nhosts: c\n", "cubebuild.yaml")
    header = tmp_path / "generated/cpu/add.h"
    assert cubebuild("gen").status == cubebuild("gen", "--check").status == 0
    header.write_text("edited")
    assert cubebuild("gen", "--check").status == 1
    assert cubebuild("gen").status == 0 and "cpu_add_i32" in header.read_text()
    write_spec(tmp_path, "targets: [cpu, metal]\n", "cubebuild.yaml")
    assert cubebuild("gen").status == 0
    assert sorted(path.name for path in header.parent.iterdir()) == ["add_f32.c", "add_i32.c"]


@pytest.mark.parametrize(("host", "words"), [("rust", "the hosts are c, js"), ("js", "needs one of the targets wgsl")])
def test_a_host_that_cannot_be_served(tmp_path, host, words):
    done = cubebuild("gen", write_spec(tmp_path, ADD), "-t", "cpu", "--host", host, "-o", tmp_path / "out")
    assert done.status == 2 and words in done.err


@needs("cpu")
def test_a_kernel_with_no_size_or_scalar_has_a_launcher(tmp_path):
    spec = "kernel: fixed\nargs: {y: 'out i32[1]'}\nlaunch: {cube_dim: 1, cubes: 1}\nbody: y[0] = 1\n"
    done = cubebuild("gen", write_spec(tmp_path, spec), "-t", TARGETS, "--host", "c,js", "-o", tmp_path / "out")
    assert done.status == 0, done.err
    subprocess.run(["cc", *STRICT, "-fsyntax-only", tmp_path / "out/cpu/fixed.host.c"], check=True)
