"""The pass `structs`, and the code that comes of it."""

import re

import pytest
from building import TARGETS, source_of
from lowering import state_after

from cubebuild.codegen.generate import generate
from cubebuild.project.compile import compile_spec
from cubebuild.support.resources import SPECS

STRUCTS = """
use: [ggml_blocks]
structs:
  Rgba: {fields: {r: u8, g: u8, b: u8, a: u8}}
  Cell: {align: 16, fields: {alive: bool, z: c32, count: u32, scale: f16}}
"""


def parts(struct):
    return {"args": f"{{x: 'in {struct}[n]', y: 'inout {struct}[n]'}}", "more": STRUCTS}


def guarded(*lines):
    return "i = ABSOLUTE_POS\nif i < n:\n" + "".join(f"    {line}\n" for line in lines)


@pytest.mark.parametrize(
    ("struct", "target", "members"),
    [
        ("Cell", "cuda", "alive u8@0, z f32[2]@4, count u32@12, scale f16@16, padding u16[7]@18"),
        ("Cell", "wgsl", "alive u32@0, z f32[2]@4, count u32@12, scale u32@16, padding u32[3]@20"),
        ("Q4_K", "vulkan", "d_dmin u32@0, scales u32[3]@4, qs u32[32]@16"),
        ("Q4_0", "wgsl", ""),
    ],
)
def test_the_members_that_a_target_declares(struct, target, members):
    fields = state_after("structs", "pass", target, **parts(struct)).tensors[0].element.fields
    assert ", ".join(f"{f.name} {f.type}{list(f.shape) or ''}@{f.offset}" for f in fields) == members


def test_c_names_the_fields_and_checks_the_size():
    source = source_of("cpu", guarded("y[i].count = x[i].count + 1"), **parts("Cell"))
    assert "y[i].count = x[i].count + 1u;" in source
    assert "_Static_assert(sizeof(Cell) == 32" in source


@pytest.mark.parametrize(
    ("struct", "lines", "atomics"),
    [
        ("Rgba", ["y[i] = x[i]"], 0),
        ("Rgba", ["y[i] = Rgba(y[i].a, y[i].g + 1, y[i].b, y[i].r)"], 0),
        ("Rgba", ["y[i].r = 1", "y[i].b = 2"], 2),
        ("Cell", ["y[i].alive = True"], 0),
        ("Q4_K", ["y[i] = x[i]"], 0),
    ],
)
def test_a_word_takes_atomics_only_if_another_unit_may_own_some_of_it(struct, lines, atomics):
    assert len(re.findall(r"atomic(?:And|Or)\(", source_of("wgsl", guarded(*lines), **parts(struct)))) == atomics


def test_wgsl_reads_the_codes_of_an_aligned_block_in_whole_words():
    programs = compile_spec(SPECS / "kernels/ggml/ggml_dequantise.yaml").programs
    sources = {
        variant.pins["FORMAT"]: generate(program, TARGETS.get("wgsl")).source
        for variant, program in programs
        if variant.strategy.name == "by_word" and variant.pins["FORMAT"] in ("Q4_0", "Q4_1", "Q4_K")
    }
    for name in ("Q4_1", "Q4_K"):
        assert len(re.findall(r"blocks\[\w+\]\.qs\[", sources[name])) == 1
        assert "realigned" not in sources[name]
    assert "realigned" in sources["Q4_0"]  # of 18 bytes, so every other one starts within a word
