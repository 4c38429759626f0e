"""Users' own OpenCL, and the faults that Oclgrind finds in it."""

import pytest
from commands import cubebuild, verify, write_spec
from own_files import Case, check, results_of, write_case
from toolchains import needs

from cubebuild.ir.sources import SourceFile
from cubebuild.runtime.own.opencl import kernels_in


def kernel(statement="y[i] = 2 * x[i];", head="// k", more=""):
    return f"""{head}
kernel void k(global const float *x, global float *y{more}) {{
    const int i = get_global_id(0), me = get_local_id(0); local float t[8];
    {statement}
}}"""


HALVES = (
    "#pragma OPENCL EXTENSION cl_khr_fp16 : enable\nkernel void other(global half *h) { half a = h[0]; h[1] = a * a; }"
)
CASES = {
    "values": Case(
        kernel(
            "u[me] = x[i]; y[i] = u[me] * (p.c * p.in[1].v.z * p.last * v.y * q->last * a);",
            """typedef float real; enum { N = 1 + 1 }; struct Inner { uchar flag; float3 v; };
            typedef struct __attribute__((aligned(32))) { char b, c; struct Inner in[N]; unsigned short last; } P;""",
            ", P p, local float *u, int2 v, constant P *q, const real a, global int *none",
        ),
        "params: [x, y, [0, 2, 0,0,0,0, 0,0,0,0.5, 4], [0, -1], [0,0, 0,0,0,0, 0,0,0,0, 2], -0.25, null], "
        "shared_bytes: 32",
    ),
    "macros": Case(
        kernel("y[i] = TWO * x[i];", "#include <two.h>\n__attribute__((reqd_work_group_size(SIZE, 1, 1)))"),
        "params: [x, y], defines: {SIZE: 8}, include: [lib]",
        headers={"lib/two.h": "#define TWO (SIZE / 4)"},
    ),
    "in_header": Case(
        kernel(head='#include "h.h"'),
        status="fail",
        says=("h.h:2:", "nope"),
        headers={"h.h": "// h\nconstant int a = nope;"},
    ),
    "mistyped": Case(
        kernel("y[i] = nope;", "#pragma OPENCL EXTENSION cl_khr_fp16 : enable"), status="fail", says=("k.cl:4:12",)
    ),
    "cube": Case(kernel(head="__attribute__((reqd_work_group_size(4, 1, 1)))"), status="fail", says=("[4, 1, 1]",)),
    "unreached": Case(kernel(head=HALVES)),
    "vendor": Case(kernel("y[i] = qcom_sub_group_shuffle_xor(x[i], 1);"), status="skip", says=("k.cl:4",)),
    "image": Case(kernel(more=", read_only image2d_t picture"), "params: [x, y, x]", "skip", ("image2d_t",)),
}
FAULTS = {
    "swapped": Case(
        kernel(
            """volatile local int *count = (volatile local int *)t;
            if (!me) *count = 0;
            barrier(CLK_LOCAL_MEM_FENCE);
            for (int old = *count; atomic_cmpxchg(count, old, old + 1) != old;) old = *count;
            barrier(CLK_LOCAL_MEM_FENCE);
            y[i] = *count / 4 * x[i];"""
        )
    ),
    "exchanged": Case(kernel("atomic_xchg(&t[me], x[i]);\n y[i] = 2 * t[me];")),
    "race": Case(
        kernel("t[me] = x[i];\n y[i] = 2 * x[i] + (t[7 - me] == 1e9f);"),
        status="fail",
        says=("data race", "k.cl:4:", "k.cl:5:"),
    ),
    "stray": Case(kernel("y[i] = 2 * x[i] + (x[i + 1] == 1e9f);"), status="fail", says=("k.cl:4:", "out of bounds")),
    "unwritten": Case(
        kernel("y[i] = 2 * x[i] + (t[me] == 1e9f);"), status="fail", says=("k.cl:4:", "nothing has written")
    ),
    "barrier": Case(
        kernel("wait(me); y[i] = 2 * x[i];", '#include "h.h"'),
        status="fail",
        says=("h.h:2:", "reach this barrier"),
        headers={"h.h": "void wait(int me) {\n if (me < 4) barrier(CLK_LOCAL_MEM_FENCE); }"},
    ),
    "aliased": Case(
        kernel("y[i] = 2 * x[i];\n t[me] = z[i ^ 1];", more=", global const float *z"),
        "params: [x, y, y]",
        "fail",
        ("data race",),
    ),
}


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    return results_of(tmp_path_factory.mktemp("opencl"), "opencl", ".cl", CASES)


@pytest.fixture(scope="module")
def faults(tmp_path_factory):
    large = Case(kernel(), spec={"tests": [{"sizes": {"n": 1 << 20}}]})
    return results_of(
        tmp_path_factory.mktemp("faults"), "opencl", ".cl", FAULTS | {"large": large, "small": Case(kernel())}
    )


@needs("opencl", "cc")
@pytest.mark.parametrize("name", CASES)
def test_a_file(name, results):
    check(CASES[name], results[name])


@needs("opencl", "oclgrind")
@pytest.mark.parametrize("name", FAULTS)
def test_a_fault(name, faults):
    check(FAULTS[name], faults[name])


@needs("opencl", "cc")
def test_the_kernels_of_a_file_are_listed_before_its_macros_are_known(tmp_path):
    case = Case(kernel("y[i] = SCALE * x[i];", HALVES, ", __local uint *u, const unsigned int n"))
    other, k = kernels_in(SourceFile(write_case(tmp_path, "a", "opencl", ".cl", case)))
    assert (other.entry, k.entry, k.span.line, k.dynamic_arrays) == ("other", "k", 3, 1)
    assert [(each.name, each.kind, each.writable) for each in k.formals] == [
        *(("x", "buffer", False), ("y", "buffer", True), ("n", "value", False))
    ]


@needs("opencl", "oclgrind")
def test_a_result_says_whether_faults_were_looked_for(faults):
    names = "small", "swapped", "large", "exchanged"
    found = [(faults[name]["status"], faults[name]["faults_looked_for"]) for name in names]
    assert found == [("pass", True), ("pass", True), ("pass", False), ("pass", False)]


@needs("opencl", "oclgrind")
def test_a_generated_file_fails_once_a_barrier_is_deleted(tmp_path):
    text = """
        kernel: mirror
        args: {x: "in f32[8]", y: "out f32[8]"}
        compute: y = x
        launch: {cube_dim: 8, cubes: 1}
        body: |
          t = shared(f32, 8)
          t[UNIT_POS] = x[0]
          sync_cube()
          y[UNIT_POS] = x[UNIT_POS] + f32(t[7 - UNIT_POS] == 1e9)
        tests: [{}]
    """
    spec, out = write_spec(tmp_path, text), tmp_path / "out"
    assert cubebuild("gen", spec, "-t", "opencl", "-o", out).status == 0
    [result] = verify(spec, "-t", "opencl", "--from", out).results
    assert (result["status"], result["faults_looked_for"]) == ("pass", True)
    path = out / "opencl/mirror.cl"
    path.write_text(path.read_text().replace("barrier(CLK_LOCAL_MEM_FENCE);", ""))
    [result] = verify(spec, "-t", "opencl", "--from", out).results
    assert result["status"] == "fail" and result["message"].startswith(f"{path}:")


@needs("opencl", "cc")
@pytest.mark.parametrize("T", ["i32", "f32"])
def test_adding_to_an_output_that_starts_unwritten(tmp_path, T):
    write_spec(tmp_path, "kernel void add(global T *y) { y[get_global_id(0)] += 2; }", "add.cl")
    text = f"""
        kernel: add
        variants: {{T: {T}}}
        args: {{y: "out T[4]"}}
        compute: y = 2
        launch: {{cube_dim: 4, cubes: 1}}
        sources: {{opencl: {{file: ../add.cl, params: [y], defines: [T]}}}}
        tests: [{{name: any}}]
    """
    assert "declare it `zeroed`" in verify(write_spec(tmp_path / "specs", text)).err
