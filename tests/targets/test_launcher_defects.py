"""A launcher refuses a call that its driver would get wrong, as a Python call does, and makes every other."""

import hashlib
import json
import os
import subprocess

import pytest
from commands import cubebuild, write_spec
from test_launchers import STRICT, run
from tiers import slow
from toolchains import ROOT, dawn_folder, driver_environment, needs, require

from cubebuild.launchers.c import C
from cubebuild.runtime import discover

# Each trip of the outer loop takes 5 of lavapipe's 65,535 iterations: its own, and four of the inner one.
COUNT = """
    kernel: count
    args: {turns: i32, inner: i32, y: "out i32[1]"}
    launch: {cube_dim: 1, cubes: 1}
    body: |
      state, steps = u32(1), i32(0)
      for i in range(turns):
          for j in range(inner):
              state = state * 3
              steps += i32(state != 0)
      y[0] = steps
"""
PLANE_TOTAL = ROOT / "tests/conformance/reported/plane_total.yaml"
CUT_SHORT = "count: the kernel may loop over 65,535 times, which this driver cuts short"
ASTRAY = "does not fill"

ON_VULKAN = """
#include "vulkan/count.h"
#include "vulkan/plane_total.h"
#include "vulkan_setup.h"

static uint32_t *mapped;
static int probes;

VkResult __real_vkMapMemory(VkDevice, VkDeviceMemory, VkDeviceSize, VkDeviceSize, VkMemoryMapFlags, void **);
VkResult __wrap_vkMapMemory(VkDevice d, VkDeviceMemory m, VkDeviceSize o, VkDeviceSize s, VkFlags f, void **p) {
    const VkResult code = __real_vkMapMemory(d, m, o, s, f, p);
    mapped = *p;
    return code;
}

static Gpu gpu;

VkResult __real_vkQueueWaitIdle(VkQueue);
VkResult __wrap_vkQueueWaitIdle(VkQueue queue) {
    const VkResult code = __real_vkQueueWaitIdle(queue);
    probes += queue != gpu.queue;
    if (queue != gpu.queue && getenv("SPOIL")) mapped[atoi(getenv("SPOIL"))] += 1;
    return code;
}

int main(int count, char **words) {
    const uint32_t f16 = *words[1] == 'h' ? CUBEBUILD_VULKAN_F16 : 0;
    gpu = open_gpu(create_instance(NULL), 4096);
    cubebuild_vulkan_kernels kernels;
    cubebuild_vulkan_arena arena = {0};
    cubebuild_vulkan_init(&kernels, gpu.physical, gpu.device, CUBEBUILD_VULKAN_SUBGROUP_SIZE_CONTROL | f16);
    if (f16) return printf("%d\\n", kernels.converts_f16) < 0;
    const VkDescriptorBufferInfo y = {gpu.buffer, 0, 8}, x = {gpu.buffer, 256, 768};
    int32_t *items = (int32_t *)gpu.contents;
    for (int i = 0; i < 192; i++) items[64 + i] = 1;
    for (int i = 1; i < count; i++) {
        items[0] = 0;
        begin(&gpu);
        const cubebuild_status status = *words[i] == 'p'
            ? vulkan_plane_total_UNITS96(&kernels, &arena, gpu.commands, x, y, 2)
            : vulkan_count(&kernels, &arena, gpu.commands, atoi(words[i]), 3, y);
        finish(&gpu);
        printf("[%d, \\"%s\\", %d]\\n", items[0], status.code ? status.message : "", probes);
    }
}
"""

ON_OPENCL = """
#include <stdio.h>
#include <stdlib.h>
#include "opencl/plane_total.h"

static cl_command_queue queue;
static int probes;

#define READ(name) cl_int name(cl_command_queue q, cl_mem m, cl_bool b, size_t o, size_t s, void *p, \\
    cl_uint n, const cl_event *w, cl_event *e)
READ(__real_clEnqueueReadBuffer);
READ(__wrap_clEnqueueReadBuffer) {
    const cl_int code = __real_clEnqueueReadBuffer(q, m, b, o, s, p, n, w, e);
    probes += q != queue;
    if (q != queue && getenv("SPOIL")) ((cl_uint *)p)[atoi(getenv("SPOIL"))] += 1;
    return code;
}

int main(int count, char **words) {
    cl_platform_id platform;
    cl_device_id device;
    clGetPlatformIDs(1, &platform, NULL);
    clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL);
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    queue = clCreateCommandQueueWithProperties(context, device, NULL, NULL);
    opencl_plane_total_kernels kernels = {0};
    int32_t ones[192];
    for (int i = 0; i < 192; i++) ones[i] = 1;
    cl_mem x = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof ones, ones, NULL);
    for (int i = 1; i < count; i++) {
        int32_t totals[2] = {0};
        cl_mem y = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof totals, totals, NULL);
        const cubebuild_status status = opencl_plane_total_UNITS96(&kernels, queue, x, y, 2);
        clEnqueueReadBuffer(queue, y, CL_TRUE, 0, sizeof totals, totals, 0, NULL, NULL);
        printf("[%d, \\"%s\\", %d]\\n", totals[0], status.code ? status.message : "", probes);
    }
}
"""

ON_DAWN = """
import { count } from "./wgsl/count.mjs";
import { plane_total_UNITS96 } from "./wgsl/plane_total.mjs";

const gpu = (await import(process.env.DAWN)).create(["backend=vulkan"]);
const device = await (await gpu.requestAdapter()).requestDevice({ requiredFeatures: ["subgroups"] });
if (process.env.ADAPTER) Object.defineProperty(device, "adapterInfo", { value: JSON.parse(process.env.ADAPTER) });
let probes = 0, uncaught = "";
const compile = device.createShaderModule.bind(device), { SPOIL } = process.env;
device.createShaderModule = ({ code }) => {
    const isProbe = code.includes("Each unit reports");
    probes += isProbe;
    const spoilt = code.replace(/}\\s*$/, `if unit.x == ${SPOIL}u / 3u { result[${SPOIL}] += 1u; } }`);
    if (isProbe && probes === +process.env.UNBUILT) return compile({ code: "no shader" });
    return compile({ code: isProbe && SPOIL ? spoilt : code });
};
device.onuncapturederror = (event) => event.preventDefault();
process.on("unhandledRejection", (reason) => uncaught = reason.message);
const x = device.createBuffer({ size: 768, usage: 0x88 });
device.queue.writeBuffer(x, 0, new Int32Array(192).fill(1));
let lines = "";
for (const word of process.argv.slice(2)) {
    const [y, copy] = [0x84, 0x9].map((usage) => device.createBuffer({ size: 8, usage }));
    let outcome;
    try {
        const encoder = device.createCommandEncoder();
        word === "p" ? plane_total_UNITS96(device, { x, total: y, rows: 2 }, encoder)
                     : count(device, { turns: +word, inner: 3, y }, encoder);
        encoder.copyBufferToBuffer(y, 0, copy, 0, 8);
        device.queue.submit([encoder.finish()]);
        await copy.mapAsync(1);
        outcome = [new Int32Array(copy.getMappedRange())[0], ""];
    } catch (refusal) {
        await new Promise((resolve) => setTimeout(resolve));
        outcome = [0, uncaught || refusal.message];
        uncaught = "";
    }
    lines += JSON.stringify([...outcome, probes]) + "\\n";
}
process.stdout.write(lines, () => process.exit());
"""


def generated(folder, target, *options):
    done = cubebuild(
        "gen", write_spec(folder, COUNT), PLANE_TOTAL, "-t", target, *options, "-o", folder / "out", "-j", 1
    )
    assert done.status == 0, done.err
    return folder / "out"


def linked(folder, main, *options):
    run("cc", "-std=c11", "-c", *STRICT, *folder.glob("*/*.c"), cwd=folder)
    (folder / "main.c").write_text(main)
    run("cc", "-I", ROOT / "examples/cmake", "-o", "main", "main.c", *folder.glob("*.o"), *options, "-lm", cwd=folder)
    return [folder / "main"], {}


@pytest.fixture(scope="module")
def vulkan(tmp_path_factory):
    require("cc", "glslang", "vulkan", "vulkan-headers")
    folder = generated(tmp_path_factory.mktemp("vulkan"), "vulkan", "--host", "c", "--spirv")
    return linked(folder, ON_VULKAN, "-Wl,--wrap=vkMapMemory,--wrap=vkQueueWaitIdle", "-lvulkan")


@pytest.fixture(scope="module")
def opencl(tmp_path_factory):
    require("cc", "opencl-headers", "intel-opencl")
    folder = generated(tmp_path_factory.mktemp("opencl"), "opencl", "--host", "c")
    return linked(folder, ON_OPENCL, "-Wl,--wrap=clEnqueueReadBuffer", "-lOpenCL")[0], driver_environment(
        "intel-opencl"
    )


@pytest.fixture(scope="module")
def dawn(tmp_path_factory):
    require("dawn", "wgsl")
    folder = generated(tmp_path_factory.mktemp("dawn"), "wgsl", "--host", "js")
    (folder / "main.mjs").write_text(ON_DAWN)
    return ["node", folder / "main.mjs"], {"DAWN": (dawn_folder() / "index.js").as_uri()}


def calls(program, words, **environment):
    """For each word, a number of turns or `p` for planes: the first output, any refusal, and the probes so far."""
    command, own = program
    environment = os.environ | own | environment
    done = subprocess.run([*command, *map(str, words)], env=environment, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    return [json.loads(line) for line in done.stdout.splitlines()]


@needs("system-mesa")
def test_vulkan_refuses_only_the_calls_that_may_pass_the_drivers_budget(vulkan):
    short, longest, *long = calls(vulkan, [5, 13_106, 13_107, 30_000], **driver_environment("system-mesa"))
    assert [short, longest] == [[15, "", 0], [3 * 13_106, "", 0]]
    for turns, (steps, refusal, probes) in zip([13_107, 30_000], long, strict=True):
        assert probes == 1
        assert (steps, refusal) == (3 * turns, "") or (steps == 0 and refusal.startswith(CUT_SHORT))


def test_vulkan_tries_the_conversions_of_f16(vulkan):
    checked = {"VK_INSTANCE_LAYERS": "VK_LAYER_KHRONOS_validation"}  # which, if installed, complain on stdout
    assert calls(vulkan, "h", **checked) == [1]
    assert calls(vulkan, "h", SPOIL="3") == calls(vulkan, "h", SPOIL="4") == [0]


def test_vulkan_runs_long_loops_on_a_sound_driver(vulkan):
    if discover("vulkan")[0].loop_budget:
        pytest.skip("needs a Vulkan driver that runs long loops")
    assert calls(vulkan, [30_000, 40_000]) == [[90_000, "", 1], [120_000, "", 1]]


@pytest.mark.parametrize(
    ("adapter", "is_refused"),
    [
        ({"vendor": "mesa", "architecture": "software", "description": "llvmpipe: Mesa 24.2.8 (LLVM 19.1.1)"}, True),
        ({"vendor": "mesa", "architecture": "software", "description": ""}, True),
        ({"vendor": "65541", "description": "llvmpipe (LLVM 15.0.6, 256 bits)"}, True),
        ({"vendor": "amd", "architecture": "rdna-3", "description": "radv: Mesa 24.2.8"}, False),
        (None, False),
    ],
)
def test_javascript_refuses_long_loops_on_an_older_lavapipe(dawn, adapter, is_refused):
    short, (steps, refusal, _) = calls(dawn, [13_000, 30_000], ADAPTER=json.dumps(adapter) if adapter else "")
    assert short == [39_000, "", 0]
    assert refusal.startswith(CUT_SHORT) if is_refused else steps == 90_000


@pytest.mark.parametrize("api", ["vulkan", pytest.param("opencl", marks=slow), pytest.param("dawn", marks=slow)])
def test_planes_are_tried_once_and_refused_if_out_of_order(api, request):
    program = request.getfixturevalue(api)
    assert calls(program, "pp") == [[96, "", 1]] * 2
    spoilt = (3 * 40 + 2, 3 * 95 + 1, 3 * 5)  # the first unit of a plane, a lane, and a width
    for word in spoilt[:1] if api == "opencl" else spoilt:  # whose compiler is slow
        for total, refusal, _ in calls(program, "pp", SPOIL=str(word)):
            assert total == 0 and ASTRAY in refusal


def test_a_trial_that_did_not_run_costs_no_device_and_is_made_again(dawn):
    assert calls(dawn, "ppp", UNBUILT="1") == [[96, "", 1], [96, "", 2], [96, "", 2]]


@needs("clang")
@pytest.mark.parametrize("extensions", ["+cl_khr_subgroups", "+__opencl_c_subgroups", "-cl_khr_subgroups"])
def test_opencls_probe_builds_however_a_device_offers_subgroups(extensions):
    """A compiler may refuse to enable an extension that it lacks, so a warning counts."""
    options = ["-cl-std=CL3.0", "-target", "spir64", "-Xclang", f"-cl-ext=-all,{extensions}", "-Werror", "-DUNITS=64"]
    run("clang-19", *options, "-fsyntax-only", "plane_probe.cl", cwd=ROOT / "targets/opencl")


@pytest.mark.parametrize("name", ["loop_probe", "plane_probe", "half_probe"])
def test_the_stored_spirv_is_of_the_probes_present_source(name, tmp_path):
    """It is stored so that `gen` needs no glslang. CUBEBUILD_UPDATE=1 compiles it again."""
    source, words = (ROOT / f"targets/vulkan/{name}.{suffix}" for suffix in ("comp", "words"))
    title = f"// SPIR-V from {source.name}, of SHA-256 {hashlib.sha256(source.read_bytes()).hexdigest()}"
    if os.environ.get("CUBEBUILD_UPDATE"):
        (tmp_path / "probe.comp").write_text(source.read_text().replace("local_size_x = UNITS", "local_size_x_id = 0"))
        run("glslangValidator", "-V", "-g0", "--target-env", "vulkan1.1", "-o", "probe.spv", "probe.comp", cwd=tmp_path)
        words.write_text("\n".join([title, *C.words_of((tmp_path / "probe.spv").read_bytes()), ""]))
    assert words.read_text().splitlines()[0] == title
