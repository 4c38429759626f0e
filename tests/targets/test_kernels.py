"""The shipped kernels, and specs that reach the corners of the language, on every target."""

import re

import pytest
from commands import RUNNABLE, verify
from tiers import sampled, slow
from toolchains import ROOT

from cubebuild.project.compile import load_spec
from cubebuild.spec.variants import expand

# Those with one strategy. The others take too long to compile for every target.
SAMPLE = [
    next((ROOT / "specs/kernels").rglob(f"{name}.yaml"))
    for name in ("saxpy", "gelu", "transpose", "row_sum", "matmul_tiled")
]
# One variant of each kernel. A pin narrows only the kernels that have its name; `make verify-all` runs everything.
ONE_VARIANT = "T=f16 op=max_abs,argmax,any activation=silu transposed=left last_axis=false Q=e4m3 PAIRS=halves"
ONE_VARIANT += " W=bf16 FORMAT=Q4_K"
ONE_TUNING = "VECTOR_LANES=8 HEIGHT=48 SCHEME=offset CHUNKS=1"
OTHER_TYPES = {"scan": "T=u32", "matmul": "T=f32", "attention": "T=f32"}  # in f32 there are no tensor cores
OTHER_TYPES |= {"select": "T=f32", "sparse": "T=f32"}
# For whole folders of specs. On the targets, those of tests/conformance are the quicker sample.
SIMULATOR_FIRST = ["sim", *(pytest.param(*each.values, marks=[*each.marks, slow]) for each in RUNNABLE)]
SHIPPED = sorted((ROOT / "specs/kernels").glob("*/*.yaml"))
FAMILIES = sorted(path.name for path in (ROOT / "specs/kernels").iterdir())


def assert_all_pass(done):
    assert done.status == 0, done.err
    assert {result["status"] for result in done.results} == {"pass"}


@pytest.mark.parametrize("target", SIMULATOR_FIRST)
def test_the_language(target):
    assert_all_pass(verify(ROOT / "tests/specs/language", "-t", target))


@pytest.mark.parametrize("target", SIMULATOR_FIRST)
def test_planes_atomics_and_barriers(target):
    assert_all_pass(verify(ROOT / "tests/specs/cooperation", "-t", target))


@sampled()
@pytest.mark.parametrize("target", ["sim", *RUNNABLE])
def test_atomics_on_floats_and_64_bits(target):
    done = verify(ROOT / "tests/specs/atomics", "-t", target)
    assert {result["status"] for result in done.results} == {"pass", *["unsupported"] * (target == "metal")}, done.err


@pytest.mark.parametrize("path", SHIPPED, ids=lambda path: path.stem)
def test_one_test_of_each_shipped_kernel_on_the_simulator(path):
    spec = load_spec(path)
    variants = expand(spec)
    general = next(each for each in variants if each.strategy.name == variants[-1].strategy.name)
    pins = [f"--set={name}={value}" for name, value in general.pins.items()]
    runs = (verify(path, "-t", "sim", "-k", test.name, *pins) for test in spec.tests)
    assert_all_pass(next(done for done in runs if "no kernel or test matches" not in done.err))


@slow
@pytest.mark.parametrize("family", FAMILIES)
def test_one_variant_of_each_shipped_kernel_on_the_simulator(family):
    specs = sorted((ROOT / "specs/kernels" / family).glob("*.yaml"))
    text = "\n".join(spec.read_text(encoding="utf-8") for spec in specs)
    chosen = f"{ONE_VARIANT} {ONE_TUNING}".replace("T=f16", OTHER_TYPES.get(family, "T=f16")).split()
    pins = [pin for pin in chosen if re.search(rf"\b{pin.split('=')[0]}: \[", text)]
    done = verify(*specs, "-t", "sim", *(f"--set={pin}" for pin in pins))
    assert_all_pass(done)
    assert {result["kernel"] for result in done.results} == {spec.stem for spec in specs}


@sampled()
@pytest.mark.parametrize(
    ("spec", "strategies", "test"),
    [
        ("matmul/matmul", "tensor_cores,tensor_cores_async", "whole chunks"),
        ("convolution/conv2d", "tensor_cores", "dilation"),
        ("attention/attention", "tensor_cores,tensor_cores_64", "more queries"),
    ],
)
def test_one_case_of_their_tensor_core_strategies(spec, strategies, test):
    pins = ("--set=T=f16", f"--set=strategy={strategies}")
    assert_all_pass(verify(ROOT / f"specs/kernels/{spec}.yaml", "-t", "sim", *pins, "-k", test))


@sampled()
@pytest.mark.parametrize("target", RUNNABLE)
def test_a_sample_of_them_on_a_target(target):
    pins = "T=f16 L=4 UNITS=64 TILE=16"
    assert_all_pass(verify(*SAMPLE, "-t", target, *(f"--set={pin}" for pin in pins.split())))
