"""Attention on tensor cores, over several blocks of queries and keys."""

import re

import pytest
from building import TARGETS
from commands import cubebuild, verdicts, verify, write_spec
from machine_code import machine_code
from tiers import slow
from toolchains import ROOT, needs

from cubebuild.codegen.generate import generate
from cubebuild.project.compile import compile_spec

KERNELS = ROOT / "specs/kernels/attention"
KEY, QUERY = "arange(keys)", "arange(queries)[:, None]"
# Key 3 lies in a block that every query sees, and key 190 is hidden from most.
V = f"where(({KEY}[:, None] == 190) & (arange(width) == 9), nan, where(({KEY}[:, None] == 3) & (arange(width) == 2), inf, uniform(-1, 1)))"  # noqa: E501
SIGHTS = {
    "attention": "causal: true",
    # Of the blocks of 64 keys, the first hides none and the second all.
    "masked_attention": f'mask: "({KEY} < 64) | ({KEY} >= 128) & (({KEY} + {QUERY}) % 5 == 0)"',
}


def with_long_test(kernel, width, folder):
    text = (KERNELS / f"{kernel}.yaml").read_text(encoding="utf-8").partition("\ntests:")[0]
    sizes = f"batch: 1, heads: 1, key_heads: 1, queries: 131, keys: 200, width: {width}"
    inputs = f'{SIGHTS[kernel]}, scale: 0.4, v: "{V}"'
    return write_spec(folder, f"{text}\ntests:\n  - inputs: {{{inputs}}}\n    sizes: {{{sizes}}}\n")


@slow
@pytest.mark.parametrize(
    ("target", "architecture", "kernel", "strategy", "width"),
    [
        pytest.param("cuda", "sm_90", "attention", "tensor_cores_64", 64, marks=needs("cuda")),
        pytest.param("hip", "gfx942", "masked_attention", "tensor_cores", 139, marks=needs("hip")),
    ],
)
def test_whole_cut_and_hidden_blocks(target, architecture, kernel, strategy, width, tmp_path):
    chosen = ("-t", target, "--arch", architecture, "--device", f"{target}:emulate")
    done = verify(with_long_test(kernel, width, tmp_path), *chosen, "--set=T=bf16", f"--set=strategy={strategy}")
    assert verdicts(done.results) == [("pass", "emulated")], done.err


@slow
@needs("cuda", "cuobjdump")
def test_the_machine_code_keeps_the_scores_in_registers():
    pins = {"T": ["bf16"], "strategy": ["tensor_cores_128"]}
    [(_, program)] = compile_spec(KERNELS / "attention.yaml", pins).programs
    code = machine_code(generate(program, TARGETS.get("cuda", "sm_90")).source, "sm_90")
    assert {"HMMA.16816.F32.BF16", "LDSM.16.MT88.4", "LDGSTS.E.BYPASS.128", "STG.E.128"} <= set(code.opcodes)
    assert not code.spills
    # From the last product of q and k to the last weight of the first block, nothing is stored.
    mnemonics = " ".join(opcode.partition(".")[0] for opcode in code.opcodes)
    assert "STS" not in re.search(r"HMMA.*?FMNMX.*?SHFL.*?(MUFU.*?){32}", mnemonics)[0]


@slow
@pytest.mark.parametrize("kernel", SIGHTS)
def test_every_strategy_takes_wide_indices(kernel, tmp_path):
    text = (KERNELS / f"{kernel}.yaml").read_text(encoding="utf-8")
    done = cubebuild("check", write_spec(tmp_path, f"{text}\nindex: i64\n"), "--set=T=f16")
    assert done.status == 0, done.err
