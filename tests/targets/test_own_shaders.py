"""Users' own WGSL, GLSL and SPIR-V."""

import pytest
from own_files import Case, check, results_of, write_case
from tiers import sampled
from toolchains import driver_environment, needs

from cubebuild.ir.sources import SourceFile
from cubebuild.runtime.own import vulkan, wgsl
from cubebuild.runtime.toolchains import spirv


def weighed(*values):
    """A spec whose result changes if any of these is misplaced."""
    return {"compute": f"y = x + {sum(value * 4**at for at, value in enumerate(values))}", "rtol": 0, "atol": 0.01}


def in_wgsl(statement="y[i] = 2 * x[i];", head="", size="8"):
    return f"""{head}
@group(0) @binding(0) var<storage> x: array<f32>;
@group(0) @binding(1) var<storage, read_write> y: array<f32>;
@compute @workgroup_size({size}) fn main(@builtin(global_invocation_id) id: vec3u) {{ let i = id.x;
    {statement}
}}"""


WGSL = {
    "layout": Case(
        """
        const N = 1 + 1; /* nested /* fn main() { */ @group(9) */
        alias Pair = array<vec3f, N>;
        struct Inner { a: u32, @align(16) b: f32, @size(N * 8) c: i32, }
        struct P { first: f32, pair: Pair, after: f32, inner: Inner, m: mat2x3<f32>, last: vec2u };
        @binding(4) @group(2) var<storage, read> p: P;
        @group(0) @binding(1) var<storage> x: array<f32>;
        @group(0) @binding(3) var<storage, read_write> y: array<f32>;
        @group(0) @binding(5) var picture: texture_2d<f32>;
        @group(0) @binding(1) var<uniform> other: f32;
        @compute @workgroup_size(1) fn elsewhere() { y[0] = other + textureLoad(picture, vec2u(), 0).x; }
        @workgroup_size(N << 2, 1,) @compute fn main(@builtin(global_invocation_id) id: vec3<u32>) {
            let other = p.first + 4 * p.pair[1].z + 16 * p.after + 64 * p.inner.b + 256 * f32(p.inner.c);
            for (var picture = 0; picture < 1; picture++) {
                y[id.x] = x[id.x] + other + 1024 * p.m[1].x + 4096 * f32(p.last.y);
            }
        }""",
        "params: {1: x, 3: y, 10: [1, 0, 0, 0, 0, 0, 2, 3, 0, 1, 2, 0, 0, 0, 3, 0, 0, 0, 1]}",
        spec=weighed(1, 2, 3, 1, 2, 3, 1),
    ),
    "overrides": Case(
        in_wgsl(
            "t[i % W] = x[i]; y[i] = select(0, k, on) * t[i % W];",
            "override W: u32; @id(7) override k = 1.0; override on = false; override idle: f32;"
            "override H = W / 2; var<workgroup> t: array<f32, W>;",
            "2 * H",
        ),
        "params: [x, y], constants: {W: 8, 7: 2, on: true}",
    ),
    "unset": Case(in_wgsl(head="override W: u32;", size="W"), status="fail", says=("k.wgsl:1:", "`W` has no value")),
    "no_such": Case(in_wgsl(), "params: [x, y], constants: {W: 8}", "fail", ("no override `W`",)),
    "enables": Case(
        in_wgsl("y[i] = x[i] * f32(f16(subgroupAdd(select(0u, 2u, subgroupElect()))));", "enable f16,\n subgroups;")
    ),
    "any_length": Case(
        in_wgsl("y[i] = x[i] * f32(info[2]);", "@group(0) @binding(2) var<storage> info: array<u32>;"),
        "params: [x, y, [n, 0, 2]]",
    ),
    "macros": Case(
        in_wgsl("y[i] = twice(x[i]);", '#include "twice.tmpl"', "SIZE"),
        "params: [x, y], defines: {SIZE: 8}, include: [lib]",
        headers={"lib/twice.tmpl": "#if SIZE > 4\nfn twice(é: f32) -> f32 { return 2 * é; }\n#endif"},
    ),
    "in_header": Case(
        in_wgsl(head='#include "h.wgsl"'),
        status="fail",
        says=("h.wgsl:2:", "nope"),
        headers={"h.wgsl": "// h\nconst a = nope;"},
    ),
    "mistyped": Case(in_wgsl("y[i] = x[i] * i;", "// a"), status="fail", says=("k.wgsl:5:",)),
    "misspelt": Case(in_wgsl("y[i] = features[i];"), status="fail", says=("k.wgsl:4:12",)),
    "no_tensor": Case(in_wgsl(), "params: [n, y]", "fail", ("takes a tensor", "binding 0: var<storage> x")),
    "cube": Case(in_wgsl(size="4"), status="fail", says=("fixes it at [4, 1, 1]",)),
    "no_entry": Case(in_wgsl(), "entry: run, params: [x, y]", "fail", ("`run`; it has `main`",)),
    "texture": Case(
        in_wgsl("y[i] = textureLoad(t, id.xy, 0).x;", "@group(0) @binding(2) var t: texture_2d<f32>;"),
        status="skip",
        says=("texture_2d",),
    ),
    "experiment": Case(
        in_wgsl(head="enable chromium_experimental_subgroup_matrix;"), status="skip", says=("chromium",)
    ),
}


def in_glsl(statement="y[i] = 2 * x[i];", head="", size="local_size_x = 8"):
    return f"""#version 450
{head}
layout({size}) in;
layout(binding = 0) readonly buffer X {{ float x[]; }};
layout(binding = 1) writeonly buffer Y {{ float y[]; }};
void main() {{ uint i = gl_GlobalInvocationID.x;
    {statement}
}}"""


GLSL = {
    "layout": Case(
        in_glsl(
            "y[i] = x[i] + u.a[1] + 4 * u.m[1].x + 16 * float(u.on) + 64 * p.v.z + 256 * p.n + 1024 * s.w.x;",
            """#extension GL_EXT_scalar_block_layout : require
            layout(constant_id = 3) const int N = 9;
            layout(set = 2, binding = 1) uniform U { float a[N]; } u0;
            layout(set = 2, binding = 1) uniform V { float a[2]; layout(row_major) mat2 m; bool on; } u;
            layout(set = 2, binding = 2, scalar) readonly buffer S { float pad; vec3 w; } s;
            layout(binding = 2) buffer Idle { float idle[]; };
            layout(push_constant) uniform P { layout(offset = 8) uint n; vec3 v; } p;""",
        ),
        "params: [x, y, null, null, [0, 1, 0, 0, 2, 0, true], [0, 1, 0, 0], [2, 0, 0, 3]]",
        spec=weighed(1, 2, 1, 3, 2, 1),
    ),
    "constants": Case(
        in_glsl(
            "t[i % 8] = x[i]; y[i] = (ON ? K : 0) * t[i % 8];",
            """layout(constant_id = 0) const uint W = 2; layout(constant_id = 1) const float K = 1;
            layout(constant_id = 2) const bool ON = false; shared float t[2 * W];""",
            "local_size_x_id = 0",
        ),
        "params: [x, y], constants: {0: 8, K: 2, ON: true, 9: 1}",
    ),
    "narrow": Case(
        in_glsl(
            "y[i] = x[i] * 2 * subgroupMax(float(uint(bytes[0]) == (uint(halves[0]) & 255u)));",
            """#extension GL_EXT_shader_8bit_storage : require
            #extension GL_EXT_shader_16bit_storage : require
            #extension GL_KHR_shader_subgroup_arithmetic : require
            layout(binding = 0) readonly buffer B { uint8_t bytes[]; };
            layout(binding = 0) readonly buffer H { uint16_t halves[]; };""",
        )
    ),
    "macros": Case(
        in_glsl(
            "y[i] = twice(x[i]);", '#include <twice.glsl>\n#if 0\n#include "absent"\n#endif', "local_size_x = SIZE"
        ),
        "params: [x, y], defines: {SIZE: 8}, include: [lib]",
        headers={
            "lib/twice.glsl": '#include "two.h"\nfloat twice(float v) { return TWO * v; }',
            "lib/two.h": "#define TWO 2",
        },
    ),
    "in_header": Case(
        in_glsl(head='#include "h.glsl"'),
        status="fail",
        says=("h.glsl:2:", "nope"),
        headers={"h.glsl": "// h\nint a = nope;"},
    ),
    "mistyped": Case(
        in_glsl("y[i] = nope;", '#include "h.glsl"'), status="fail", says=("k.comp:7:",), headers={"h.glsl": "//"}
    ),
    "cube": Case(in_glsl(size="local_size_x_id = 0"), status="fail", says=("fixes it at [1, 1, 1]",)),
    "unknown": Case(in_glsl(head="#extension GL_EXT_of_the_future : require"), status="skip", says=("of_the_future",)),
    "capability": Case(
        in_glsl("y[i] = clock2x32ARB().x;", "#extension GL_ARB_shader_clock : require"),
        status="skip",
        says=("ShaderClock",),
    ),
    "image": Case(
        in_glsl("y[i] = imageLoad(picture, ivec2(0)).x;", "layout(binding = 2, r32f) uniform image2D picture;"),
        status="skip",
        says=("picture",),
    ),
}


@pytest.fixture(scope="module")
def wgsl_results(tmp_path_factory):
    return results_of(tmp_path_factory.mktemp("wgsl"), "wgsl", ".wgsl", WGSL)


@pytest.fixture(scope="module")
def glsl_results(tmp_path_factory):
    folder = tmp_path_factory.mktemp("glsl")
    write_case(folder, "binary", "vulkan", ".spv", Case(spirv.compile_spirv(in_glsl())))
    write_case(folder, "truncated", "vulkan", ".spv", Case(spirv.compile_spirv(in_glsl())[:200]))
    return results_of(folder, "vulkan", ".comp", GLSL)


@needs("wgsl", "cc")
@pytest.mark.parametrize("name", WGSL)
def test_wgsl(name, wgsl_results):
    check(WGSL[name], wgsl_results[name])


@needs("vulkan")
@pytest.mark.parametrize("name", GLSL)
def test_glsl(name, glsl_results):
    check(GLSL[name], glsl_results[name])


@needs("vulkan")
def test_spirv_runs_as_it_is(glsl_results):
    assert [glsl_results[name]["status"] for name in ("binary", "truncated")] == ["pass", "fail"]


@needs("vulkan", "wgsl")
def test_the_kernels_of_a_file_are_listed(tmp_path):
    [shader] = vulkan.kernels_in(SourceFile(write_case(tmp_path, "a", "vulkan", ".comp", GLSL["layout"])))
    assert [(each.name, each.position) for each in shader.formals if each.is_used] == [
        *(("x", 0), ("y", 1), ("u", 4), ("s", 5), ("p", 6))
    ]
    [kernel] = wgsl.kernels_in(SourceFile(write_case(tmp_path, "b", "wgsl", ".wgsl", WGSL["overrides"])))
    assert (kernel.entry, kernel.cube_dim, kernel.span.line) == ("main", None, 4)


@sampled()
@needs("system-mesa")
@pytest.mark.parametrize("target", [pytest.param(name, marks=needs(name)) for name in ("vulkan", "wgsl")])
def test_a_loop_that_is_cut_short_gives_no_verdict(target, tmp_path, monkeypatch):
    def case(turns):
        loop = f"j = 0u; s != 0u && j < {turns}u; j++) {{ s *= 3u; c += 1.0; }} y[i] = 2 * x[i] + (c - {turns});"
        if target == "wgsl":
            return Case(in_wgsl(f"var s = 2 * i + 1; var c = 0.0; for (var {loop}"), spec={"atol": 0.1})
        return Case(in_glsl(f"uint s = 2 * i + 1; float c = 0; for (uint {loop}"), spec={"atol": 0.1})

    monkeypatch.setenv(*driver_environment("system-mesa").popitem())
    found = results_of(tmp_path, target, ".txt", {"short": case(60000), "long": case(70000)})
    assert found["short"]["status"] == "pass"
    assert found["long"]["status"] == "pass" or (
        found["long"]["status"] == "skip" and "65,535" in found["long"]["message"]
    )
