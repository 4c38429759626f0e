"""Ways of writing a kernel that projects use, each in a file of its own."""

import re
import subprocess
import sys

import pytest
from own_files import Case, check, results_of, write_case
from toolchains import needs

from cubebuild.runtime.errors import NotEmulated
from cubebuild.runtime.own.cxx.tokens import spelling, tokens_of
from cubebuild.runtime.own.cxx.unset import with_unset_locals_marked
from cubebuild.runtime.toolchains import cxx

IN_A_STRUCT = """
    #include <algorithm>
    constexpr int TWO = std::max({1, 2, 0});
    struct Job { int n; const float *from; const void *bias; float *to; };
    __global__ void k(const Job job) {
        const int i = blockIdx.x * blockDim.x + threadIdx.x;
        if (i < job.n && !job.bias) job.to[i] = TWO * job.from[i];
    }
"""
TRANSPOSING = """
    #include <cub/cub.cuh>
    template <int order> __device__ void twice(const float *x, float *y, int n, bool waits) {
        using Load = cub::BlockLoad<float, 64, 8, cub::BlockLoadAlgorithm(order)>;
        using Store = cub::BlockStore<float, 64, 8, cub::BlockStoreAlgorithm(order)>;
        static_assert(sizeof(typename Load::TempStorage) == (order == 5 ? 1056 : 2112), "NVRTC judges this too");
        __shared__ union { typename Load::TempStorage load; typename Store::TempStorage store; } storage;
        float items[8];
        Load(storage.load).Load(x, items, n, 7);
        for (int i = 0, at = 8 * threadIdx.x; i < 8; i++, at++) assert(items[i] == (at < n ? x[at] : 7));
        for (float &item : items) item *= 2;
        if (waits) __syncthreads();
        Store(storage.store).Store(y, items, n);
        __syncthreads();
    }
    __global__ void k(const float *x, float *y, int n, bool waits) {
        twice<3>(x, y, n, waits), twice<4>(x, y, n, waits), twice<5>(x, y, n, waits);
    }
"""
FORGETFUL = "const int i = %s; float sum; for (int j = 0; j < 2; j++) sum += x[i]; y[i] = sum; }"
NO_START = """
    const int i = %s;
    struct Pair { float a, b; } pair;
    float unused[2][2], twice = 2 * x[i], peak; %s least;
    for (int j = 0; j < 2; j++) %s;
    y[i] = %s; }
"""
NO_PEAK = "int", "peak = fmax(peak, twice)", "peak"
NO_LEAST = "unsigned", "if (least > 7) least = 7", "twice + (least - 7)"
BOTH_SET = "int", "least = 0, peak = pair.a = twice", "peak + least"
ONE_TILE = {"launch": {"cube_dim": 64, "cubes": 1}, "tests": [{"sizes": {"n": 501}}]}
CASES = {
    "transposing": Case(TRANSPOSING, "entry: k, params: [x, y, n, true]", spec=ONE_TILE),
    "reused_too_soon": Case(TRANSPOSING, "entry: k, params: [x, y, n, false]", "fail", ("data race",), ONE_TILE),
    "in_a_struct": Case(
        IN_A_STRUCT,
        "entry: k, params: [[n, x, null, y]]",
        spec={"launch": {"cube_dim": "min(n, 32)", "units": "n"}, "tests": [{"sizes": {"n": [5, 70]}}]},
    ),
    "beyond_by_a_struct": Case(IN_A_STRUCT, "entry: k, params: [[n, y, null, x]]", "fail", ("`x`",)),
    "by_way_of_cub": Case(
        """
        #include <cub/cub.cuh>
        __global__ void k(const float *x, float *y) {
            static_assert(cub::Log2<5>::VALUE == 3 && cub::Log2<8>::VALUE == 3 && !cub::PowerOfTwo<6>::VALUE);
            __shared__ cub::Uninitialized<float> lowest;
            const int i = threadIdx.x;
            if (!i) lowest.Alias() = cuda::std::numeric_limits<float>::lowest();
            __syncthreads();
            assert(cub::ShuffleDown<8>(i, 2, 5, 0xffff) == (i % 8 < 4 ? i + 2 : i));
            assert(cub::ShuffleUp<8>(i, 2, 1, 0xffff) == (i % 8 > 2 ? i - 2 : i));
            y[i] = cuda::maximum<>{}(lowest.Alias(), cuda::ceil_div(3, 2) * x[i]);
        }
        """,
        "entry: k, params: [x, y]",
        spec={"launch": {"cube_dim": 16, "cubes": 1}},
    ),
    "a_dynamic_array_as_a_struct": Case(
        """
        struct Tile { float items[8]; };
        extern __shared__ char outer[];
        __device__ float hidden(float outer) { return *(&outer); }
        __global__ void k(const float *x, float *y) {
            extern __shared__ char bytes[];
            const int me = threadIdx.x, i = blockIdx.x * 8 + me;
            reinterpret_cast<Tile &>(bytes).items[7 - me] = x[i];
            __syncthreads();
            y[i] = hidden(((Tile &)outer).items[7 - me]) + ((float *)&bytes)[7 - me];
        }
        """,
        "entry: k, params: [x, y], shared_bytes: 32",
    ),
    "a_sum_with_no_start": Case(
        "__global__ void k(const float *x, float *y) {" + FORGETFUL % "blockIdx.x * 8 + threadIdx.x",
        "entry: k, params: [x, y]",
        "fail",
        ("16 of 16 values of `y` differ",),
    ),
    **{
        name: Case(
            "__global__ void k(const float *x, float *y) {" + NO_START % ("blockIdx.x * 8 + threadIdx.x", *parts),
            "entry: k, params: [x, y]",
            *verdict,
        )
        for name, parts, verdict in (
            ("a_maximum_with_no_start", NO_PEAK, ("fail", ("starts as a huge number",))),
            ("a_minimum_with_no_start", NO_LEAST, ("fail", ("zero if it is unsigned",))),
            ("locals_that_are_set_later", BOTH_SET, ()),
        )
    },
    "an_absent_lane": Case(
        """
        __global__ void k(const float *x, float *y) {
            const int i = blockIdx.x * 8 + threadIdx.x;
            y[i] = 2 * x[i] + __shfl_down_sync(0xff, 0.0f, 4);
        }
        """,
        "entry: k, params: [x, y]",
        "fail",
        ("got nan", "k.cu:3:5: note: this may be why: a shuffle here reads a lane that takes no part"),
    ),
    "pytorch": Case(
        """
        #include <torch/extension.h>
        #include <ATen/AccumulateType.h>
        #include <ATen/cuda/Atomic.cuh>
        #include <ATen/cuda/detail/KernelUtils.h>
        template <typename T> C10_HOST_DEVICE at::opmath_type<T> wide(T x) { return x; }
        template <typename T> C10_LAUNCH_BOUNDS_1(C10_WARP_SIZE) __global__
        void k(const torch::PackedTensorAccessor32<T, 2, torch::RestrictPtrTraits> x,
               at::PackedTensorAccessor64<T, 1> y) {
            CUDA_KERNEL_LOOP(i, y.size(0)) {
                CUDA_KERNEL_ASSERT(x[0].size(0) == 4);
                const at::acc_type<T, true> value = wide(x[i / 4][i % 4]);
                y[i] = value;
                gpuAtomicAdd(&y[i], value);
            }
        }
        """,
        'entry: "k<at::Half>", params: [[x, n // 4, 4, 4, 1], [y, n, 1]]',
        spec={"args": {"x": "in f16[n]", "y": "out f16[n]"}, "launch": {"cube_dim": 3, "cubes": 2}},
    ),
}


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    return results_of(tmp_path_factory.mktemp("idioms"), "cuda", ".cu", CASES)


@needs("cuda")
@pytest.mark.parametrize("name", CASES)
def test_an_idiom(results, name):
    check(CASES[name], results[name])
    assert "unchecked" not in results[name]["driver"]


@needs("hip")
def test_amds_builtins(tmp_path):
    text = """
        #include <hip/hip_fp16.h>
        __global__ void k(const __half *x, float *y) {
            const unsigned lane = __builtin_amdgcn_mbcnt_hi(~0u, __builtin_amdgcn_mbcnt_lo(~0u, 0));
            const unsigned i = threadIdx.x / warpSize * warpSize + lane;
            y[i] = __builtin_amdgcn_logf(__builtin_amdgcn_sqrtf(16)) * float(__ldcs(x + i));
        }
    """
    spec = {"args": {"x": "in f16[128]", "y": "out f32[128]"}, "launch": {"cube_dim": 128, "cubes": 1}}
    case = Case(text, "entry: k, params: [x, y]", spec=spec | {"tests": [{"name": "random"}]})
    check(case, results_of(tmp_path, "hip", ".hip", {"builtins": case})["builtins"])


@needs("metal")
def test_a_reduction_with_no_start_in_metal(tmp_path):
    head = "#include <metal_stdlib>\n"
    head += "kernel void k(device const float *x, device float *y, uint me [[thread_position_in_grid]]) {"
    lowest = NO_START % ("me", "int", "peak = metal::fmin(peak, twice)", "peak")
    cases = {
        "total": Case(head + FORGETFUL % "me", "entry: k, params: [x, y]", "fail", ("got nan",)),
        "lowest": Case(head + lowest, "entry: k, params: [x, y]", "fail", ("a huge negative number",)),
    }
    for name, result in results_of(tmp_path, "metal", ".metal", cases).items():
        check(cases[name], result)


@needs("cuda", "g++-11")
def test_a_sum_with_no_start_does_not_pass_with_a_compiler_that_would_hide_it(tmp_path, monkeypatch):
    monkeypatch.setenv("CXX", "g++-11")
    text = (
        "__global__ void k(const float *x, float *y) { const int me = blockIdx.x * 8 + threadIdx.x;" + FORGETFUL % "me"
    )
    write_case(tmp_path, "forgetful", "cuda", ".cu", Case(text, "entry: k, params: [x, y]"))
    done = subprocess.run(
        [sys.executable, "-m", "cubebuild", "verify", tmp_path, "-tcuda"], capture_output=True, text=True
    )
    assert (done.returncode, "16 of 16 values" in done.stderr) == (1, True)
    monkeypatch.setattr(cxx, "_SPOILING", ("g++-11",))
    with pytest.raises(NotEmulated, match="GCC 12 or later, or Clang"):
        _ = cxx.CxxCompiler([]).spoiling


@pytest.mark.parametrize(
    ("statements", "names"),
    [
        ("float a, b = 0, c[2][N]; unsigned long long d; ns::Vec<T, 4> e, f(1), g{}; thread T h;", "a c d e h"),
        ("for (int i; i < n; i++) { T a; } auto f = [&] { half b; };", "a b"),
        ("static int a; __shared__ T b; threadgroup T c; T *d; T &e = x; int f, g = (f = 1);", ""),
        ("struct S { int a; }; if (i) return b; else c; goto d; a * e; i < f; T::g(h); T i(int);", ""),
    ],
)
def test_only_locals_with_no_value_are_marked(statements, names):
    marked = spelling(with_unset_locals_marked(tokens_of(f"int outer; void k() {{ {statements} }}")))
    assert re.findall(r"unset\((\w+)\)", marked) == names.split()
