"""A launcher runs the file that `load` would, and refuses tensors that share memory."""

import ctypes
import json
import os
import platform
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from commands import cubebuild, verdicts, verify, write_spec
from test_launchers import Status, c_library, run
from tiers import sampled, slow
from toolchains import ROOT, dawn_folder, needs

from cubebuild import load
from cubebuild.api.memory import aligned_empty

# Each strategy and tuning gives itself away. No default takes every size, so a call may end at the first that fits.
MARKED = """
    kernel: marked
    args: {x: "in i32[n]", y: "out i32[1]"}
    strategies:
      fallback: {default_on: [], require: n % 7 == 0, launch: &one {cube_dim: 1, cubes: 1}, body: "y[0] = 1"}
      general: {when: n < 4, launch: *one, body: "y[0] = 2"}
      on_gpus: {default_on: gpu, when: n < 20, launch: *one, body: "y[0] = 3"}
      tiles: {tune: {TILE: [50, 10], IDLE: [0, 1]}, require: n % TILE == 0, launch: *one, body: "y[0] = TILE + IDLE"}
      in_registers:
        default_on: cpu
        when: n < 9
        tune: {VECTOR_LANES: [8, 16, 4]}
        launch: *one
        body: y[0] = 100 + VECTOR_LANES
    tests: [{sizes: {n: 1}, variants: {strategy: general}, expect: {y: [2]}}]
"""
SIZES = [1, 5, 11, 14, 30, 100]
MATVEC = "kernel: matvec\nargs: {a: 'in f32[m, k]', x: 'in f32[k, n]', y: 'out f32[m, n]'}\ncompute: y = a @ x\n"
MATVEC += "tests: [{sizes: {m: 3, k: 5, n: 1}}]\n"
SPLIT = """
    kernel: split
    args: {a: "in f32[n]", b: "in f32[n]", y: "out f32[n]", z: "out u8[n]"}
    launch: {cube_dim: 1, cubes: n}
    body: y[CUBE_POS], z[CUBE_POS] = a[CUBE_POS] + b[CUBE_POS], u8(1)
"""
# The offsets of a, b, y and z in one block, with n = 256; and the refusal.
PLACES = [
    ((0, 0, 1024, 2048), None),
    ((256, 256, 1280, 0), None),
    ((0, 0, 0, 2048), "split: the output y overlaps a"),
    ((0, 1792, 1024, 3072), "split: the output y overlaps b"),
    ((0, 0, 1024, 1792), "split: the output y overlaps z"),
    ((0, 0, 1024, 768), "split: the output z overlaps a"),
]


def generated(folder, spec, target, *words):
    path, host = write_spec(folder, spec), "js" if target == "wgsl" else "c"
    done = cubebuild("gen", path, "-t", target, "--host", host, "-o", folder / "out", "-j", 1, *words)
    assert done.status == 0, done.err
    return path, folder / "out" / target


def refusal_of(function, *arguments):
    function.restype = Status
    pointers = (ctypes.c_void_p(each) if isinstance(each, int) else each for each in arguments[:-1])
    message = function(*pointers, ctypes.c_int64(arguments[-1])).message
    return message and message.decode()


def loaded_marks(path, target):
    kernel = load(path, target)
    return [kernel(np.zeros(n, np.int32)).item() for n in SIZES]


def cpu_marks(folder, *options):
    function, x, y = (
        c_library(folder, "*.c", *options).cpu_marked,
        *(aligned_empty((100,), np.dtype("i4")) for _ in "xy"),
    )
    return [refusal_of(function, None, x.ctypes.data, y.ctypes.data, n) or y[0].item() for n in SIZES]


def under_dawn(folder, kernel, script):
    head = f"""import {{ create }} from {json.dumps(str(Path(dawn_folder(), "index.js")))};
        import {{ {kernel} }} from "./{kernel}.mjs";
        const gpu = create(["backend=vulkan"]), device = await (await gpu.requestAdapter()).requestDevice();
        const storage = (size) => device.createBuffer({{ size, usage: 0x80 | 0x4 }}), outcomes = [];"""
    # Dawn's exit handlers can corrupt the heap while the driver's threads still run, so they are never reached.
    tail = 'process.stdout.write(JSON.stringify(outcomes), () => process.kill(process.pid, "SIGKILL"));'
    command = ["node", "--input-type=module"]
    done = subprocess.run(command, input=head + script + tail, cwd=folder, capture_output=True, text=True)
    assert done.returncode == -signal.SIGKILL, done.stderr
    return json.loads(done.stdout)


@pytest.fixture
def queue():
    from cubebuild.runtime import discover

    return discover("opencl")[0].queue


@sampled()
@needs("cc")
@pytest.mark.skipif(platform.machine() != "x86_64", reason="names x86 processors")
@pytest.mark.parametrize("processor", ["x86-64", "native"])
def test_the_cpu_launcher_chooses_as_load_does(tmp_path, processor):
    path, folder = generated(tmp_path, MARKED, "cpu")
    script = f"import cubebuild, numpy; k = cubebuild.load({str(path)!r}, 'cpu')\n"
    script += f"print([k(numpy.zeros(n, 'i4')).item() for n in {SIZES}])"
    wanted = json.loads(run(sys.executable, "-c", script, env=os.environ | {"CC": f"cc -march={processor}"}))
    assert cpu_marks(folder, f"-march={processor}") == wanted
    assert wanted == [2, 104 if processor == "x86-64" else wanted[1], 2, 1, 10, 50]
    assert not list(folder.glob("*IDLE*")) and not list(folder.glob("*on_gpus*"))


@needs("cc", "opencl", "opencl-headers")
def test_the_opencl_launcher_chooses_as_load_does(tmp_path, queue):
    import pyopencl as cl

    path, folder = generated(tmp_path, MARKED, "opencl")
    library, kernels, mark = c_library(folder, "*.host.c", "-lOpenCL"), (ctypes.c_void_p * 64)(), np.zeros(1, np.int32)
    x, y = (cl.Buffer(queue.context, cl.mem_flags.READ_WRITE, 400) for _ in "xy")
    for n, wanted in zip(SIZES, loaded_marks(path, "opencl"), strict=True):
        assert not refusal_of(library.opencl_marked, kernels, queue.int_ptr, x.int_ptr, y.int_ptr, n)
        cl.enqueue_copy(queue, mark, y)
        assert mark == wanted, n
    library.opencl_marked_release(kernels)


@needs("dawn", "vulkan", "wgsl")
def test_the_javascript_launcher_chooses_as_load_does(tmp_path):
    path, folder = generated(tmp_path, MARKED, "wgsl")
    script = f"""for (const n of {SIZES}) {{
        const y = storage(4), copy = device.createBuffer({{ size: 4, usage: 0x1 | 0x8 }});
        const encoder = device.createCommandEncoder();
        marked(device, {{ x: storage(400), y, n }}, encoder);
        encoder.copyBufferToBuffer(y, 0, copy, 0, 4);
        device.queue.submit([encoder.finish()]);
        await copy.mapAsync(1);
        outcomes.push(new Int32Array(copy.getMappedRange())[0]);
    }}"""
    assert under_dawn(folder, "marked", script) == loaded_marks(path, "wgsl")


@needs("cc")
def test_a_tuned_winner_is_taken_for_its_sizes_alone_even_if_it_is_no_default(tmp_path):
    text = """
        kernel: marked
        args: {x: "in i32[n]", y: "out i32[1]"}
        strategies:
          usual: {when: n < 4, launch: &one {cube_dim: 1, cubes: 1}, body: "y[0] = 1"}
          winner: {default_on: [], launch: *one, body: "y[0] = 2"}
        tests: [{sizes: {n: 1}, variants: {strategy: winner}, expect: {y: [2]}}]
    """
    assert cubebuild("tune", write_spec(tmp_path, text), "-t", "cpu", "--size", "n=16").status == 0
    path, folder = generated(tmp_path, text, "cpu", "--tuned-for", "thread")
    assert cpu_marks(folder) == loaded_marks(path, "cpu") == [1, 1, 2, 2, 1, 1]


@needs("cc")
def test_every_default_of_a_derived_kernel_is_written_and_verified(tmp_path):
    path, folder = generated(tmp_path, MATVEC, "cpu")
    records = json.loads((folder.parent / "manifest.json").read_text())["files"]
    assert min(records, key=lambda record: record["rank"])["strategy"] == "thin_cpu"
    assert "return run_matvec_thin_cpu(" in (folder / "matvec.host.c").read_text()
    assert verdicts(verify(path, "--from", folder.parent).results) == [("pass", "device")] * len(records)


@slow
@needs("cc")
def test_a_folder_with_one_derived_strategy_still_verifies_and_updates(tmp_path):
    """As the first release wrote it."""
    shutil.copytree(ROOT / "tests/stored/generated", tmp_path / "out")
    done = verify(write_spec(tmp_path, MATVEC), "--from", tmp_path / "out")
    assert (done.status, verdicts(done.results)) == (0, [("pass", "device")])
    generated(tmp_path, MATVEC, "cpu")


@needs("cc")
def test_addresses_that_overlap_are_refused(tmp_path):
    function = c_library(generated(tmp_path, SPLIT, "cpu")[1], "*.c").cpu_split
    block = aligned_empty((4096,), np.dtype(np.uint8))
    for offsets, refusal in PLACES:
        block[:] = 0
        assert refusal_of(function, None, *(block.ctypes.data + each for each in offsets), 256) == refusal
        assert block.any() == (refusal is None)
    assert refusal_of(function, None, *[block.ctypes.data] * 4, 0) is None


@needs("cc", "opencl", "opencl-headers")
def test_buffers_that_overlap_are_refused(tmp_path, queue):
    import pyopencl as cl

    library, kernels = (
        c_library(generated(tmp_path, SPLIT, "opencl")[1], "*.host.c", "-lOpenCL"),
        (ctypes.c_void_p * 4)(),
    )
    whole, block = cl.Buffer(queue.context, cl.mem_flags.READ_WRITE, 4096), aligned_empty((4096,), np.dtype(np.uint8))
    for part in (
        lambda offset: whole.get_sub_region(offset, 1024) if offset else whole,
        lambda offset: cl.Buffer(queue.context, cl.mem_flags.USE_HOST_PTR, hostbuf=block[offset:][:1024]),
    ):
        for offsets, refusal in PLACES:
            buffers = list(map(part, offsets))
            handles = [buffer.int_ptr for buffer in buffers]
            assert refusal_of(library.opencl_split, kernels, queue.int_ptr, *handles, 256) == refusal
            queue.finish()
    library.opencl_split_release(kernels)


@needs("dawn", "vulkan")
def test_bindings_that_webgpu_would_drop_in_silence_are_refused(tmp_path):
    cases = {
        "{}": None,
        "{ y: one, z: { buffer: one, offset: 1024 } }": None,
        "{ y: a }": "split: the output y overlaps a",
        "{ y: one, z: { buffer: one, offset: 768 } }": "split: the output y overlaps z",
        "{ a: one, y: { buffer: one, offset: 1024 } }": "split: the output y needs another buffer than the input a",
        "{ y: { buffer: one, offset: 16 } }": "split: the offset of y must be a multiple of 256, not 16",
        "{ y: { buffer: one, offset: -256 } }": "split: the offset of y must be a multiple of 256, not -256",
        "{ y: { buffer: one, offset: 3584, size: 1024 } }": "split: y needs 1024 bytes, and has 512",
        "{ a: { usage: 0x80, size: 2 ** 30 }, n: 2 ** 28 }": (
            "split: a takes 1073741824 bytes, and maxStorageBufferBindingSize is 134217728"
        ),
    }
    script = f"""const a = storage(1024), one = storage(4096);
        for (const changes of [{", ".join(cases)}]) {{
            device.pushErrorScope("validation");
            try {{
                split(device, {{ a, b: a, y: storage(1024), z: storage(256), n: 256, ...changes }});
                outcomes.push((await device.popErrorScope())?.message ?? null);
            }} catch (refusal) {{
                outcomes.push(refusal.message);
            }}
        }}"""
    assert under_dawn(generated(tmp_path, SPLIT, "wgsl")[1], "split", script) == list(cases.values())
