"""The tile schedulers, and what NVIDIA's compiler makes of the matmul."""

import numpy as np
import pytest
from building import TARGETS
from commands import verify
from machine_code import machine_code
from tiers import sampled
from toolchains import ROOT, needs

from cubebuild import load
from cubebuild.codegen.generate import generate
from cubebuild.project.compile import compile_spec


def test_the_schedulers_give_the_values_that_cubecl_does():
    done = verify(ROOT / "tests/specs/libraries", "-t", "sim")
    assert {result["status"] for result in done.results} == {"pass"}, done.err


@sampled()
@needs("cuda", "cuobjdump")
@pytest.mark.parametrize("strategy", ["double_buffered", "tiled"])
def test_tiles_move_128_bits_at_a_time_and_nothing_spills(strategy):
    pins = {"T": ["f32"], "strategy": [strategy]}
    [(_, program)] = compile_spec(ROOT / "specs/kernels/matmul/matmul.yaml", pins).programs
    code = machine_code(generate(program, TARGETS.get("cuda")).source)
    assert {"LDG.E.128.CONSTANT", "STG.E.128"} <= set(code.opcodes)
    assert set(code.named("LDS")) == {"LDS.128"}
    assert not code.spills
    assert code.registers <= 128  # so that a multiprocessor holds two cubes


@needs("cpu")
def test_a_product_of_several_blocks_along_every_axis():
    random = np.random.default_rng(0)
    a, b = (random.integers(-9, 10, shape).astype(np.float32) for shape in ((197, 515), (515, 291)))
    np.testing.assert_array_equal(load("matmul", "cpu", variants={"T": "f32"})(a, b), a @ b)


@needs("cuda", "cuobjdump")
def test_attention_reads_its_transposed_tiles_whole_and_keeps_its_arrays_in_registers():
    code = machine_code((ROOT / "tests/snapshots/attention_f16_tiled.cu").read_text(encoding="utf-8"))
    assert "LDS.64" not in code.opcodes
    assert not code.spills
