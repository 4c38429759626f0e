"""Fragments, background copies and tensor maps on targets: the portable forms, and each architecture's own."""

import subprocess

import pytest
from building import TARGETS, program_of
from commands import RUNNABLE, cubebuild, verdicts, verify, write_spec
from machine_code import machine_code
from tiers import sampled, slow
from toolchains import ROOT, needs

from cubebuild.build.manifest import read_manifest
from cubebuild.codegen.generate import generate
from cubebuild.project.compile import compile_spec
from cubebuild.runtime import open_device

SPECS = ROOT / "tests/specs/tensor_cores"
CONV2D = ROOT / "specs/kernels/convolution/conv2d.yaml"
MATMUL = ROOT / "specs/kernels/matmul/matmul.yaml"


def specs(*names):
    return [SPECS / f"{name}.yaml" for name in names]


def artifact_of(path, target, architecture, **pins):
    [(_, program)] = compile_spec(path, {name: [value] for name, value in pins.items()}).programs
    return generate(program, TARGETS.get(target, architecture))


def on(target, *values):
    return pytest.param(target, *values, marks=needs(target))


@sampled()
@pytest.mark.parametrize("target", RUNNABLE)
def test_fragments_a_mapped_copy_and_native_text_pass_everywhere(target):
    names = ("product", "elements", "mapped_copy", "native")
    done = verify(*specs(*names), "-t", target, "--set", "T=f16")
    assert {(each["kernel"], each["status"]) for each in done.results} == {(name, "pass") for name in names}


@needs("cpu")
def test_native_text_faces_the_same_tests(tmp_path):
    text = (SPECS / "native.yaml").read_text(encoding="utf-8")
    spec = write_spec(tmp_path, text.replace('cpu="return {x} <<', 'cpu="return {x} >>'))
    statuses = {each["target"]: each["status"] for each in verify(spec, "-t", "sim,cpu").results}
    assert statuses == {"sim": "pass", "cpu": "fail"}


@needs("cuda")
def test_native_text_that_cannot_be_emulated_is_only_compiled():
    done = verify(SPECS / "native.yaml", "-t", "cuda", "--arch", "sm_90", "--device", "cuda:emulate")
    assert verdicts(done.results) == [("skip", "compiled")]
    assert "shf_l_wrap" in done.results[0]["message"]


@slow
def test_every_spec_passes_in_the_simulator():
    assert set(verdicts(verify(SPECS, "-t", "sim").results)) == {("pass", "simulated")}


@sampled()
@pytest.mark.parametrize(
    ("target", "architecture", "names"),
    [
        on("cuda", "sm_75", ["layouts", "elements"]),
        on("cuda", "sm_90a", ["layouts", "elements", "mapped_copy", "matmul", "clusters", "moves"]),
        on("hip", "gfx90a", ["layouts", "elements"]),
        on("hip", "gfx942", ["layouts", "elements"]),
        on("hip", "gfx1100", ["layouts", "elements"]),
        on("hip", "gfx1201", ["layouts", "elements"]),
        on("metal", "apple7", ["layouts", "elements"]),
    ],
)
def test_the_native_text_is_executed(target, architecture, names):
    done = verify(*specs(*names), "-t", target, "--arch", architecture, "--device", f"{target}:emulate")
    assert set(verdicts(done.results)) == {("pass", "emulated")}, done.err


@sampled()
@needs("cuda")
@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("product", "{%8, %9}", "{%9, %8}"),
        ("mapped_copy", "barrier_wait(&", "if (0) barrier_wait(&"),
        ("mapped_copy", " cp.async.bulk.wait_group 0;", ""),
    ],
)
def test_the_emulator_finds_a_slip_in_the_native_text(name, old, new, tmp_path):
    chosen = (*specs(name), "-t", "cuda", *(["--set", "T=f16"] if name == "product" else []))
    assert cubebuild("gen", *chosen, "--arch", "sm_90a", "-o", tmp_path).status == 0
    [file] = (tmp_path / "cuda").iterdir()
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new))
    done = verify(*chosen, "--from", tmp_path, "--device", "cuda:emulate")
    assert done.results[0]["status"] == "fail"
    assert "building the kernel" not in done.err


@needs("cuda", "cuobjdump")
def test_sm_90a_machine_code_has_hmma_and_utmaldg():
    product, copy = specs("product", "mapped_copy")
    assert machine_code(artifact_of(product, "cuda", "sm_90a", T="f16").source, "sm_90a").named("HMMA")
    code = machine_code(artifact_of(copy, "cuda", "sm_90a").source, "sm_90a")
    assert code.named("UTMALDG")
    assert code.named("UTMASTG")


@needs("hip", "llvm-objdump")
def test_gfx942_machine_code_has_mfma(tmp_path):
    from cubebuild.runtime.toolchains.hiprtc import compile_code_object

    source = artifact_of(*specs("product"), "hip", "gfx942", T="f16").source
    (tmp_path / "product.co").write_bytes(compile_code_object(source, "gfx942"))
    assert b"v_mfma_f32_16x16x16_f16" in subprocess.check_output(["llvm-objdump-19", "-d", tmp_path / "product.co"])


@sampled()
@needs("cuda", "cuobjdump")
@pytest.mark.parametrize(
    ("pins", "load"),
    [
        ({"strategy": "tensor_cores"}, "LDG.E.128.CONSTANT"),
        ({"strategy": "tensor_cores_async", "LOADS": "chunks"}, "LDGSTS.E.BYPASS.128"),
        ({"strategy": "tensor_cores_async", "LOADS": "maps"}, "UTMALDG.2D"),
    ],
)
def test_the_matmul_has_hmma_wide_loads_and_no_spills(pins, load):
    code = machine_code(artifact_of(MATMUL, "cuda", "sm_90a", T="bf16", **pins).source, "sm_90a")
    assert {load, "HMMA.16816.F32.BF16", "LDSM.16.M88.4"} <= set(code.opcodes)
    assert not code.spills


@sampled()
@needs("cuda", "cuobjdump")
@pytest.mark.parametrize(
    ("name", "pins"), [("matmul", {"T": "bf16", "LOADS": "chunks"}), ("linear", {"T": "f16", "activation": "relu"})]
)
def test_the_loop_over_whole_tiles_has_few_instructions_for_each_hmma(name, pins):
    artifact = artifact_of(MATMUL.with_stem(name), "cuda", "sm_90", strategy="tensor_cores_async", **pins)
    code = machine_code(artifact.source, "sm_90")
    loop = min((each for each in code.loops if "HMMA" in each), key=lambda each: len(each) / each.count("HMMA"))
    assert len(loop) <= 3 * loop.count("HMMA") and "LDGSTS" in loop
    assert code.registers <= 128  # so that a processor holds two cubes


@slow
@needs("cuda", "cuobjdump")
def test_the_convolution_never_divides_in_its_main_loop():
    code = machine_code(artifact_of(CONV2D, "cuda", "sm_90", T="bf16", strategy="tensor_cores").source, "sm_90")
    [loop] = [each for each in code.loops if "HMMA" in each]
    assert code.named("MUFU") and "MUFU" not in loop  # with which every division starts
    assert not code.spills


@slow
@pytest.mark.parametrize(
    ("target", "architecture"),
    [pytest.param("cuda", "sm_90", marks=needs("cuda")), pytest.param("hip", "gfx942", marks=needs("hip"))],
)
def test_the_convolution_over_several_steps_and_cubes(target, architecture, tmp_path):
    text = CONV2D.read_text(encoding="utf-8").partition("\ntests:")[0]
    inputs = "stride: 1, padding: 2, dilation: 2, groups: 1"
    sizes = "batch: 1, channels: 7, height: 11, width: 10, filters: 70, kh: 3, kw: 2"
    spec = write_spec(tmp_path, f"{text}\ntests:\n  - inputs: {{{inputs}}}\n    sizes: {{{sizes}}}\n")
    chosen = ("-t", target, "--arch", architecture, "--device", f"{target}:emulate")
    done = verify(spec, *chosen, "--set=T=f16", "--set=strategy=tensor_cores")
    assert verdicts(done.results) == [("pass", "emulated")], done.err


@pytest.mark.parametrize("name", ["conv2d", "max_pool2d", "average_pool2d"])
def test_windows_take_wide_indices(name, tmp_path):
    text = CONV2D.with_stem(name).read_text(encoding="utf-8")
    done = cubebuild("check", write_spec(tmp_path, f"{text}\nindex: i64\n"), "--set=T=f16")
    assert done.status == 0, done.err


@slow
@pytest.mark.parametrize("target", ["sim", on("cuda")])
def test_a_derived_product_copies_factors_that_are_stored(target):
    native = ["--arch", "sm_80", "--device", "cuda:emulate"] * (target == "cuda")
    done = verify(ROOT / "tests/specs/products", "-t", target, *native, "--set", "strategy=tensor_cores_async")
    assert [each["status"] for each in done.results] == ["pass", "pass"]


@sampled()
@pytest.mark.parametrize(
    ("choice", "wanted"),
    [
        ([], []),
        (["--arch", "sm_75"], ["tensor_cores"]),
        (["--arch", "sm_80"], ["tensor_cores_async", "tensor_cores"]),
    ],
)
def test_tensor_cores_are_a_default_only_where_there_are_some(choice, wanted, tmp_path):
    assert cubebuild("gen", MATMUL, "-t", "cuda", "--set", "T=f16", *choice, "-o", tmp_path).status == 0
    ranked = sorted(read_manifest(tmp_path).files, key=lambda record: record.rank)
    assert [record.strategy for record in ranked if "tensor" in record.strategy] == wanted


WMMA = [(t, s, shape) for t, s in (("f16", "f16"), ("f16", "f32"), ("bf16", "f32"), ("i8", "i32"), ("u8", "i32"))
        for shape in ((16, 16, 16), (32, 8, 16), (8, 32, 16))]  # fmt: skip
MFMA = [("f16", "f32", shape) for shape in ((16, 16, 16), (16, 16, 32), (32, 32, 16))]
SIMDGROUP = [(t, s, (8, 8, 8)) for t, s in (("f16", "f16"), ("f16", "f32"), ("bf16", "f32"), ("f32", "f32"))]


@pytest.mark.parametrize(
    ("target", "architecture", "products", "spellings"),
    [
        on("cuda", "sm_90", [*WMMA, ("tf32", "f32", (16, 16, 8))], ["mma.sync", "Barrier", "wait.parity", "TensorMap"]),
        on("hip", "gfx942", MFMA, ["__builtin_amdgcn_mfma"]),
        on("metal", "apple7", SIMDGROUP, ["simdgroup_half8x8", "simdgroup_float8x8"]),
    ],
)
def test_each_opaque_type_of_cubecl_has_a_spelling_that_the_compiler_takes(target, architecture, products, spellings):
    functions = """
        def multiply(T, Sum, shape):
            M, N, K = shape
            a, b, c = matrix_a(T, M, K, fill=T(k)), matrix_b(T, K, N, fill=T(k)), accumulator(Sum, M, N, fill=0)
            mma(c, a, b)
            result = accumulator(f32, M, N)
            matrix_cast(result, c)
            matrix_store(y, result)
    """
    body = [f"multiply({operand}, {sums}, {shape})" for operand, sums, shape in products]
    body += ["tile, ready = shared(f32, 4), barrier()", "tile_load(tile, tensor_map(x, 4), 0, ready)"]
    body += ["wait(arrive(ready))", "y[0, 0] = tile[0]"]
    args = "{k: i32, x: 'in f32[n]', y: 'out f32[32, 32]'}"
    program = program_of("\n".join(body), args, "{cube_dim: 64, cubes: 1}", functions)
    artifact = generate(program, chosen := TARGETS.get(target, architecture))
    assert [each for each in spellings if each not in artifact.source] == []
    open_device(chosen, f"{target}:compile").compile(artifact)


@needs("cc", "nvcc")
def test_a_launcher_encodes_its_tensor_maps(tmp_path):
    options = ("-t", "cuda", "--arch", "sm_90", "--host", "c", "-o", tmp_path)
    assert cubebuild("gen", *specs("mapped_copy"), *options).status == 0
    launcher = tmp_path / "cuda/mapped_copy.host.cu"
    assert "TensorMap>(status, x, 4, {m, n}, {8, 16})" in launcher.read_text()
    subprocess.run(["nvcc", "-c", "-arch=compute_90", "-code=compute_90", launcher], cwd=tmp_path, check=True)
