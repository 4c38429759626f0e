"""From a file to a verdict, adding nothing but `compute` to the spec that `adopt` writes."""

import re
import shutil
from pathlib import Path

import pytest
from commands import cubebuild, verdicts, verify, write_spec
from tiers import sampled, slow
from toolchains import ROOT, needs

SEVERAL = """
    kernel void saxpy(int n, float a, global float *in, global float *y) {
        const int i = get_global_id(0);
        if (i < n) y[i] = a * in[i] + y[i];
    }
    kernel void matmul(int M, int N, int K, global const float *A, global const float *B, global float *C) {
        const int j = get_global_id(0), i = get_global_id(1);
        if (i >= M || j >= N) return;
        float sum = 0;
        for (int k = 0; k < K; k++) sum += A[i * K + k] * B[k * N + j];
        C[i * N + j] = sum;
    }
    kernel void twice(global const int *x, local int *mine, global int *y) {
        mine[get_local_id(0)] = x[get_global_id(0)];
        y[get_global_id(0)] = 2 * mine[get_local_id(0)];
    }
"""


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def verdict_with(compute):
    (spec,) = Path("specs").iterdir()
    assert cubebuild("check").status == 0
    assert "`compute`" in verify().err
    spec.write_text(re.sub(r"# compute: \|\n(#.*\n)+", f"compute: {compute}\n", spec.read_text()))
    return verify().status


@sampled()
@pytest.mark.parametrize(
    ("target", "file", "x", "y"),
    [
        pytest.param("cuda", "rms.cu", "x", "y", marks=needs("cuda")),
        pytest.param("metal", "rms.metal", "x", "y", marks=needs("metal")),
        pytest.param("wgsl", "rms.wgsl", "src", "dst", marks=needs("wgsl")),
    ],
)
def test_an_ordinary_norm(target, file, x, y):
    shutil.copy(ROOT / "tests/conformance/sources" / target / "right" / file, file)
    assert cubebuild("adopt", file).status == 0
    assert verdict_with(f"{y} = {x} * rsqrt(mean({x} * {x}, axis=1, keepdims=True) + eps)") == 0


@sampled()
@needs("opencl")
@pytest.mark.parametrize(
    ("name", "compute"), [("saxpy", "y = a * in_ + y"), ("matmul", "C = A @ B"), ("twice", "y = 2 * x")]
)
def test_one_kernel_of_several(name, compute):
    file = write_spec("é #1", SEVERAL, "my kernels.cl")
    file.write_bytes(b"\xef\xbb\xbf" + file.read_bytes().replace(b"\n", b"\r\n"))
    assert name in cubebuild("adopt", file).out
    assert not Path("specs").exists()
    assert cubebuild("adopt", file, name).status == 0
    assert verdict_with(compute) == 0


@sampled()
@needs("cuda")
@pytest.mark.parametrize(
    ("text", "compute"),
    [
        (
            """
            __constant__ float taps[3];
            struct Images { float *src, *dst; };
            __global__ void __launch_bounds__(4 * 8) k(Images images, int n, int block_size) {
                const int i = blockIdx.x * block_size + threadIdx.x;
                if (i < n && blockDim.x == 32) images.dst[i] = taps[2] * images.src[i];
            }
            """,
            "dst = taps[2] * src",
        ),
        (
            """
            #include <torch/extension.h>
            template <typename T>
            __global__ void k(torch::PackedTensorAccessor32<T, 2> a, torch::PackedTensorAccessor32<T, 1> b,
                              torch::PackedTensorAccessor32<T, 2> c) {
                for (int j = threadIdx.x; j < a.size(1); j += blockDim.x) c[blockIdx.x][j] = a[blockIdx.x][j] + b[j];
            }
            """,
            "c = a + b",
        ),
        (
            """
            __global__ void k(const float *x, const float *scale, float *y, float *total, int hidden) {
                const int row = blockIdx.x, cols = hidden;
                if (threadIdx.x == 63) atomicAdd(total, blockDim.x);
                for (int j = threadIdx.x; j < cols; j += 64) y[row * cols + j] = x[row * cols + j] * scale[row];
            }
            void run() { const int warps = 2, threads = warps * 32; k<<<rows, threads>>>(x, s, y, t, cols); }
            """,
            "y = x * scale[:, None]; total = 64 * rows",
        ),
        (
            """
            #define TILE 8
            constexpr int ROWS = 2;
            __global__ void k(const float *x, float *y, int height, int width) {
                const int j = blockIdx.x * TILE + threadIdx.x, i = blockIdx.y * ROWS + threadIdx.y;
                if (i < height && j < width) y[i * width + j] = x[i * width + j] + blockDim.y;
            }
            void run() { dim3 block(TILE, 2), grid(up(w, TILE), up(h, 2)); k<<<grid, block>>>(x, y, h, w); }
            """,
            "y = x + 2",
        ),
    ],
    ids=["constant memory and a struct", "accessors", "by row and in total", "a block of two axes"],
)
def test_tensors_that_are_no_plain_pointers(text, compute):
    assert cubebuild("adopt", write_spec(".", text, "k.cu")).status == 0
    assert verdict_with(compute) == 0


@needs("cuda")
def test_a_draft_loads_though_no_instance_compiles():
    text = "struct P { float *y; }; template <class Traits> __global__ void k(P p) { p.y[blockIdx.x] = Traits::one; }"
    assert cubebuild("adopt", write_spec(".", text, "k.cu")).status == 0
    assert "did not compile" in Path("specs/k.yaml").read_text()
    assert cubebuild("check").status == 0


@needs("vulkan")
def test_a_shader_that_updates_structs():
    text = """
        #version 450
        struct Body { vec4 place, speed; };
        layout(local_size_x = 8) in;
        layout(binding = 0) buffer Bodies { Body bodies[]; };
        layout(push_constant) uniform Counts { int count; };
        void main() {
            const uint i = gl_GlobalInvocationID.x;
            if (i < count) bodies[i].place.xyzw += bodies[i].speed;
        }
    """
    assert cubebuild("adopt", write_spec(".", text, "step.comp")).status == 0
    assert verdict_with("bodies = concatenate([bodies[:, :4] + bodies[:, 4:], bodies[:, 4:]], axis=1)") == 0


@needs("opencl")
def test_what_adopt_refuses():
    file, mine = write_spec(".", SEVERAL, "k.cl"), write_spec("specs", "mine", "saxpy.yaml")
    (wide := Path("wide.cl")).write_text(SEVERAL, encoding="utf-16")
    for words, said in [
        ((file, "saxpy"), "exists, and is left as it is"),
        ((file, "saxpi"), "did you mean `saxpy`"),
        ((file, "-t", "cpu"), "runs only generated sources"),
        ((file, "-D", "1=2"), "-D takes NAME"),
        ((mine,), "cannot tell which language"),
        ((write_spec(".", "int f();", "none.cl"),), "has no kernel"),
        ((wide,), "save it as UTF-8"),
        (("gone.cu",), "there is no file"),
    ]:
        done = cubebuild("adopt", *words)
        assert (done.status, said in done.err) == (2, True), done.err
    assert mine.read_text() == "mine"


@pytest.mark.parametrize(
    ("file", "header"),
    [
        pytest.param("k.cu", "cmath", marks=needs("cuda")),
        pytest.param("k.metal", "metal_stdlib", marks=needs("metal")),
    ],
)
def test_an_error_of_the_preprocessor_comes_without_the_text(file, header):
    done = cubebuild("adopt", write_spec(".", f"#include <{header}>\nint before;\n#error define BLOCK", file))
    assert f"{file}:3:" in done.err and "define BLOCK" in done.err
    assert "before" not in done.err and done.err.count("\n") < 8


@slow
@needs("wgsl")
def test_the_same_norm_with_a_spec_written_by_hand():
    assert verdicts(verify(ROOT / "tests/conformance/sources/wgsl/right").results) == [("pass", "device")]
