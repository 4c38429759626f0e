"""Users' own Metal files on the emulator."""

import re
import struct
from pathlib import Path

import numpy as np
import pytest
from building import TARGETS
from numpy.testing import assert_allclose, assert_array_equal
from toolchains import needs

import cubebuild
from cubebuild.ir.sources import OwnSource, SourceFile
from cubebuild.runtime import open_device
from cubebuild.runtime.errors import CompileError, DeviceLimit, KernelFault, LaunchError, NotEmulated
from cubebuild.runtime.memory import HostMemory, bytes_of
from cubebuild.runtime.own.interface import BoundTensor
from cubebuild.runtime.own.metal import clang, kernels_in

pytestmark = needs("metal", "clang")
TESTS = Path(__file__).parents[1]
HEAD = "#include <metal_stdlib>\nusing namespace metal;\n"


def compiled(path, entry="k", **constants):
    device = open_device(TARGETS.get("metal"), "metal:emulate").looking_for_faults(is_generated=False)
    return device.compile_own(OwnSource(SourceFile(path), entry, constants=tuple(constants.items())))


@pytest.fixture
def saved(tmp_path):
    """The text begins on line 3."""

    def save(text):
        (path := tmp_path / "my kernels.metal").write_text(HEAD + text)
        return path

    return save


def launch(kernel, *actuals, cubes=(1, 1, 1), cube_dim=(1, 1, 1), shared=()):
    bound = [BoundTensor("t", HostMemory(bytes_of(a))) if isinstance(a, np.ndarray) else a for a in actuals]
    kernel.launch(bound, cubes, cube_dim, shared)


def test_the_conformance_case():
    x = np.random.default_rng(0).normal(size=(2, 300)).astype(np.float32)
    rms = cubebuild.load(TESTS / "conformance/sources/metal/right/rms.yaml", target="metal", device="metal:emulate")
    assert_allclose(rms(eps=1e-5, x=x), x / np.sqrt((x * x).mean(axis=1, keepdims=True) + 1e-5), rtol=1e-5)


def test_the_language_and_its_library():
    path, results = TESTS / "specs/metal/language.metal", np.zeros((32, 2), np.int32)
    launch(compiled(path, "checks"), results, np.zeros(128, np.float32), cube_dim=(32, 1, 1), shared=[512])
    assert results.tolist() == [[0, len(re.findall(r"^ +CHECK\(", path.read_text(), re.MULTILINE))]] * 32


def test_maths_agrees_with_numpy(saved):
    functions = {name: getattr(np, name) for name in ("cos", "sinh", "tanh", "exp2", "log10", "sqrt", "ceil")}
    functions |= {"acos": np.arccos, "atanh": np.arctanh, "rsqrt": lambda x: x**-0.5, "exp10": lambda x: 10**x}
    functions |= {"tanpi": lambda x: np.tan(np.pi * x)}
    rows = "".join(
        f"*y++ = float4({f}(x->x), fast::{f}(*x).y, precise::{f}(x->z), {f}(half(x->w)));" for f in functions
    )
    x, y = np.array([0.1, 0.3, 0.7, 0.875], np.float32), np.zeros((len(functions), 4), np.float32)
    launch(compiled(saved(f"kernel void k(device const float4 *x, device float4 *y) {{ {rows} }}")), x, y)
    wanted = np.array([each(x.astype(np.float64)) for each in functions.values()])
    assert_allclose(y[:, :3], wanted[:, :3], rtol=3e-7)
    assert_array_equal(y[:, 3], wanted[:, 3].astype(np.float16))


def test_positions_take_any_type(saved):
    path = saved("""
    [[kernel, max_total_threads_per_threadgroup(48)]] void k(
        device uint *y, ushort2 at [[thread_position_in_grid]], uint2 size [[ threads_per_grid ]],
        ushort quad [[quadgroup_index_in_threadgroup]], uint groups [[simdgroups_per_threadgroup]]) {
        y[at.y * size.x + at.x] = 100 * groups + quad;
    }""")
    y, kernel = np.zeros((6, 16), np.uint32), compiled(path)
    launch(kernel, y, cubes=(2, 1, 1), cube_dim=(8, 6, 1))
    assert_array_equal(y, np.tile(200 + np.arange(48).reshape(6, 8) // 4, 2))
    with pytest.raises(LaunchError, match="max_total_threads_per_threadgroup"):
        launch(kernel, y, cube_dim=(49, 1, 1))


LIBRARY = """
enum { Output = 1 };
struct Args { half a; float3 b; packed_float3 c; bool d; short e[2]; };
float shade(texture2d<float> t, sampler s) { return t.sample(s, 0).x; }
fragment float4 draw(texture2d<float> t [[texture(0)]]) { return shade(t, sampler()); }
kernel void blur(texture2d<float, access::write> image [[texture(0)]]) {}
namespace ops {
template <typename T, int N = 2>
[[kernel]] void fill(constant Args &args, device T *y [[buffer(Output)]], constant int *shape, threadgroup T *unused) {
    y[0] = N * args.b.z + args.c.z + shape[1];
}
}
template [[host_name("fill_" "f16")]] kernel void ::ops::fill<half>(
    constant Args &, device half *, constant int *, threadgroup half *);
template <typename T> kernel void copy(device const T *x, device T *y) { *y = *x; }
"""


@pytest.mark.parametrize(("entry", "dtype", "wanted"), [("fill_f16", "f2", 17), ("ops::fill<int, 3>", "i4", 20)])
def test_an_entry_is_a_named_instance_or_makes_one(saved, entry, dtype, wanted):
    kernel, y = compiled(saved(LIBRARY), entry), np.zeros(1, dtype)
    args, output, shape = kernel.interface.formals
    assert [(each.name, each.position) for each in (args, output, shape)] == [("args", 0), ("y", 1), ("shape", 2)]
    assert ([each.offset for each in args.fields], args.size) == ([0, 16, 20, 24, 32, 36, 40, 44, 46, 48], 64)
    assert (output.element.dtype, output.writable, kernel.interface.dynamic_arrays) == (y.dtype.name, True, 0)
    launch(kernel, struct.pack("24xf12xf20x", 3, 4), y, struct.pack("2i", 0, 7))
    assert y[0] == wanted


def test_a_file_lists_its_kernels(saved):
    blur, fill, copy = kernels_in(SourceFile(saved(LIBRARY)))
    assert (blur.entry, blur.span.line, fill.entry, len(fill.formals[0].fields)) == ("blur", 8, "fill_f16", 10)
    assert (copy.template_parameters, [each.writable for each in copy.formals]) == (("typename T",), [False, True])


CONSTANTS = """
constant int base = 7;
constant bool has_bias [[function_constant(0)]];
constant half scale [[function_constant(base + 1)]];
constant int offset [[function_constant(2)]];
constant int shift = is_function_constant_defined(offset) ? offset : 100;
kernel void k(device float *y, device float *bias [[buffer(1), function_constant(has_bias)]]) {
    y[0] = scale + shift + (has_bias ? *bias : 0);
}"""


def test_function_constants_choose_values_and_arguments(saved):
    path, y = saved(CONSTANTS), np.zeros(1, np.float32)
    kernel = compiled(path, **{"has_bias": False, "8": 0.5})
    launch(kernel, y, None)
    assert (y[0], kernel.interface.formals[1].is_used) == (100.5, False)
    launch(compiled(path, **{"0": True, "scale": 2, "offset": -3}), y, np.array([10], np.float32))
    assert y[0] == 9


@pytest.mark.parametrize(
    ("constants", "message"),
    [
        ({"has_bias": False}, "function constant `scale`, for which"),
        ({"scale": 1}, "function constant `has_bias`, for which"),
        ({"scal": 1}, "no function constant `scal`; it has has_bias, scale, offset"),
    ],
)
def test_a_constant_that_is_read_needs_a_value(saved, constants, message):
    with pytest.raises(CompileError, match=message):
        compiled(saved(CONSTANTS), **constants)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("kernel void k(texture2d<float> t [[texture(0)]]) {}", "`texture2d`, and textures are not"),
        ("void f() { raytracing::intersector<> i; }\nkernel void k() { f(); }", "`intersector`, and ray tracing"),
        ("kernel void k(tensor<device half, dextents<int, 2>> t) {}", "`tensor`, and tensors are not"),
        ("struct A { device float *x; }; kernel void k(constant A &a) {}", "argument buffer"),
        ("typedef threadgroup float S; kernel void k() { S s; }", "this way of declaring a threadgroup variable"),
        ("using S = threadgroup float; kernel void k() { S s; }", "this way of declaring a threadgroup variable"),
        ("kernel void k(device int *y) { *y = is_same_v<decltype(y), threadgroup int *>; }", "address space"),
        (
            "template <class T> constant int n = 0; template <class T> constant int n<threadgroup T *> = 1;\n"
            "kernel void k(device int *y) { *y = n<decltype(y)>; }",
            "specialisation by address space",
        ),
    ],
)
def test_what_is_not_emulated_is_named(saved, text, message):
    with pytest.raises(NotEmulated, match=rf"my kernels\.metal:3: .*{message}"):
        compiled(saved(text))


def test_an_overload_that_its_space_would_not_have_chosen_does_not_run(saved):
    text = """int f(threadgroup int *p, int) { return 1; } int f(device int *p, long) { return 2; }
    kernel void k(device int *y) { *y = f(y, 0); }"""
    with pytest.raises(NotEmulated, match="overloads by address space"):
        launch(compiled(saved(text)), np.zeros(1, np.int32))


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("*y = simd_summ(1.0);", "undeclared identifier 'simd_summ'"),
        ("float2 v; *y = v.xz.x;", "a lane that the vector does not have"),
        ("float4 v = half4(1);", "no viable conversion"),
        ("*y = (1;", r"this `\(` is not closed"),
        ("double x;", "Metal has no `double`"),
    ],
)
def test_a_mistake_is_a_failure_at_its_line(saved, statement, message):
    with pytest.raises(CompileError, match=rf"^\S*my kernels\.metal:4: error: .*{message}"):
        compiled(saved(f"kernel void k(device float *y) {{\n{statement}\n}}"))


@pytest.mark.parametrize(("entry", "message"), [("fil", "it has `blur`, `fill_f16`, `copy`"), ("copy", "<typename T>")])
def test_a_wrong_entry_is_told_what_there_is(saved, entry, message):
    with pytest.raises(CompileError, match=message):
        compiled(saved(LIBRARY), entry)


def test_an_edit_of_a_header_is_noticed(tmp_path):
    (folder := tmp_path / "é 目").mkdir()
    (path := folder / "k.metal").write_bytes(
        b'\xef\xbb\xbf#include "n.h" // \xe9\r\nkernel void k(device int *y) { *y = \\\r\nN; }\r\n'
    )
    for value in (1, 2):
        (folder / "n.h").write_text(f"#define N {value}")
        launch(compiled(path), y := np.zeros(1, np.int32))
        assert y[0] == value


def test_without_clang_the_remedy_is_given(saved, monkeypatch):
    monkeypatch.setattr(clang, "_PROGRAMS", ("no-such-clang",))
    monkeypatch.setattr(clang, "_program", clang._program.__wrapped__)
    with pytest.raises(DeviceLimit, match="only with Clang 17 or later; try: "):
        compiled(saved("kernel void k() {}"))


def test_a_missing_barrier_is_a_fault_at_its_line(saved):
    text = """kernel void k(device float4 *y, uint me [[thread_position_in_grid]]) {
        threadgroup float4 tile[64];
        tile[me] = me;
        threadgroup_barrier(mem_flags::mem_device);
        y[me].xy = tile[63 - me].zw;
    }"""
    with pytest.raises(KernelFault, match=r"(?s)kernels\.metal:7:.*`tile`"):
        launch(compiled(saved(text)), np.zeros(256, np.float32), cube_dim=(64, 1, 1))
