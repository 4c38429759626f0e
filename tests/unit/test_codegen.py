"""What generated files look like. That they compute the right values is for the specs to show.

After a deliberate change, `CUBEBUILD_UPDATE=1 pytest tests/unit/test_codegen.py` rewrites tests/snapshots for review.
"""

import os
import re

import pytest
from building import TARGETS, program_of, source_of
from tiers import sampled
from toolchains import ROOT

from cubebuild.cli.options import read_pins
from cubebuild.codegen.generate import generate
from cubebuild.project.compile import compile_spec
from cubebuild.support.diagnostics import SpecError

SNAPSHOTS = [
    ("elementwise/saxpy", "T=f16 L=8", TARGETS.names()),
    ("reduce/row_sum", "T=f32 L=4", TARGETS.names()),
    ("matmul/matmul", "T=f32 strategy=tiled", ["cuda", "wgsl"]),
    ("matmul/matmul", "T=f32 strategy=packed", ["cpu"]),
    ("attention/attention", "T=f16 strategy=tiled", ["cuda", "wgsl"]),
    ("attention/attention", "T=f16 strategy=tensor_cores", ["cuda"]),
    ("attention/attention", "T=f16 strategy=in_registers", ["cpu"]),
    ("normalise/softmax", "T=f32 strategy=cube", ["cuda", "wgsl"]),
    ("normalise/softmax", "T=f32 strategy=core", ["cpu"]),
    ("convolution/conv2d", "T=f32 strategy=implicit", ["cuda", "wgsl"]),
    ("convolution/conv2d", "T=f32 strategy=in_registers", ["cpu"]),
]


@pytest.mark.parametrize(
    ("kernel", "settings", "target"), [(*row, target) for *row, targets in SNAPSHOTS for target in targets]
)
def test_a_shipped_kernel_reads_as_reviewed(kernel, settings, target):
    pins = read_pins(settings.split())
    [(_, program)] = compile_spec(ROOT / f"specs/kernels/{kernel}.yaml", pins).programs
    artifact = generate(program, TARGETS.get(target))
    snapshot = ROOT / "tests" / "snapshots" / artifact.filename
    if os.environ.get("CUBEBUILD_UPDATE"):
        snapshot.write_text(artifact.source, encoding="utf-8")
    assert artifact.source == snapshot.read_text(encoding="utf-8")


@pytest.mark.parametrize(("name", "most"), [("matmul_f32_tiled.cu", 220), ("attention_f16_tiled.cu", 450)])
def test_a_tiled_kernel_is_short_enough_to_review(name, most):
    assert len((ROOT / "tests" / "snapshots" / name).read_text(encoding="utf-8").splitlines()) <= most


@pytest.mark.parametrize("target", TARGETS.names())
def test_names_comments_and_functions_are_the_authors(target):
    functions = '''
        def halved(amount):
            """Half of it."""
            return amount * 0.5
    '''
    body = """
        # Once, though unrolled.
        running = a
        for j in unroll(3):
            # Inside.
            running = halved(running)  # beside
        y[0] = running
    """
    source = source_of(target, body, functions=functions)
    assert [source.count(f"// {text}\n") for text in ("Half of it.", "Once, though unrolled.", "Inside.")] == [1] * 3
    assert source.count("running = halved(running);") == 3
    assert source.count("running = halved(running);  // beside\n") == 1
    assert "return amount * 0.5" in source


@pytest.mark.parametrize("target", TARGETS.names())
def test_text_stays_a_comment(target):
    doc = r'doc: "one \\\ntwo ??/\nthree\u2028four\x85five\rsix \u202e*/ {{ name }}"'
    header = source_of(target, "y[0] = a  # ends in \\", more=doc).split("\n\n")[0]
    assert all(re.fullmatch(r"//[ -~]*", line) and not line.endswith(("\\", "??/")) for line in header.split("\n"))
    assert all(word in header for word in ("one", "two", "three", "four", "five", "six", "{{ name }}"))


@pytest.mark.parametrize(
    ("expression", "printed"),
    [
        ("a - (a - a) - a", "info.a - (info.a - info.a) - info.a"),
        ("a * (a + 1) / (a * a)", "info.a * (info.a + 1.0f) / (info.a * info.a)"),
        ("-(-a) - -1", "-(-info.a) - -1.0f"),
        ("f32(k + 1 << 2 & k | 1)", "(float)((((info.k + 1) << 2) & info.k) | 1)"),
        ("f32(k > 0 and k < 9 or k == 11)", "(float)((info.k > 0 && info.k < 9) || info.k == 11)"),
        ("0.1 + f32(1e-7) * a", "0.1f + 1e-07f * info.a"),
        ("f32(n // 3 + n % 3)", "(float)(info.n / 3 + info.n % 3)"),
        ("f32(k // 4 + k % 4)", "(float)((info.k >> 2) + (info.k & 3))"),
        ("f32(k // 3)", "(float)floor_div(info.k, 3)"),
    ],
)
def test_brackets_and_corrections_appear_only_where_needed(expression, printed):
    assert f"y[0] = {printed};" in source_of("opencl", f"y[0] = {expression}", more="bounds: unchecked")


def test_nested_divisions_share_their_helpers():
    source = source_of("cpu", "y[0] = f32(ceil_div(k // (k // n), k) + 0 * k)")
    assert not re.search(r"\w_2\(|0 \* ", source)
    assert source.count("safe_divisor(") == 2


@pytest.mark.parametrize("target", ["metal", "hip", "opencl"])
def test_a_shared_array_of_bf16_takes_two_bytes_an_element(target):
    body = "tile = shared(bf16, 64)\ntile[UNIT_POS] = bf16(a)\nsync_cube()\ny[UNIT_POS] = f32(tile[k])"
    assert re.search(r"short tile\[64\]", source_of(target, body))


def test_a_name_changes_only_on_a_clash():
    body = "half = a + 1\nhalf_ = half + 1\nα = half_ + 1\nM_PI = α + 1\nloop = M_PI + 1\ny[0] = loop"  # noqa: RUF001
    declared = {target: re.findall(r"(?:float|let) (\w+) =", source_of(target, body)) for target in ("opencl", "wgsl")}
    assert declared == {
        "opencl": ["half_", "half_2", "alpha", "my_M_PI", "loop"],
        "wgsl": ["cube_pos", "half", "half_2", "alpha", "M_PI", "loop_"],
    }


@pytest.mark.parametrize(
    ("target", "lanes", "wanted"),
    [
        ("opencl", 4, ["global const float4 *restrict x", "y[i] = x[i] * info.a;"]),
        ("opencl", 16, ["vstore16(vload16(i, x) * info.a, i, y);"]),  # a tensor is aligned to 16 bytes only
        ("wgsl", 4, ["array<vec4<f32>>", "y[i] = x[i] * info.a;"]),
        ("wgsl", 8, ["y[i * 2] = x[i * 2] * info.a;", "y[i * 2 + 1] = x[i * 2 + 1] * info.a;"]),
        ("cuda", 4, ["y[i] = x[i] * info.a;", "alignas"]),
    ],
)
def test_lines_are_vectors(target, lanes, wanted):
    args = f"{{a: f32, x: 'in f32[n] line={lanes}', y: 'out f32[n] line={lanes}'}}"
    source = source_of(target, "i = ABSOLUTE_POS\nif i < len(y):\n    y[i] = x[i] * a", args=args)
    assert [text for text in wanted if text not in source] == []


def test_the_info_struct_has_no_holes():
    program = program_of("y[0] = f32(b) + f32(h) + f32(w)", args="{b: bool, h: f16, w: u64, y: 'out f32[n]'}")
    layout = generate(program, TARGETS.get("opencl")).layout
    fields = [(field.name, field.element.name, field.offset) for field in layout.info]
    assert (fields, layout.info_size) == ([("w", "u64", 0), ("b", "u32", 8), ("h", "f32", 12), ("n", "i32", 16)], 24)


@pytest.mark.parametrize("cubes", [1, 65535, 65536, 65537 * 3, 2**31 - 2**24])
def test_a_folded_launch_covers_the_grid_within_the_limits(cubes):
    [entry] = generate(program_of("y[CUBE_POS] = a", launch="{cube_dim: 1, cubes: n}"), TARGETS.get("wgsl")).entries
    x, y, z = entry.dispatch({"n": cubes})
    assert max(x, y, z) <= 65535
    assert cubes <= x * y * z < cubes + y * z


@sampled()
@pytest.mark.parametrize("kernel", ["matmul/matmul", "attention/attention"])
def test_a_header_says_when_the_file_has_no_tensor_cores(kernel):
    pins = read_pins(["T=f16", "strategy=tensor_cores"])
    [(_, program)] = compile_spec(ROOT / f"specs/kernels/{kernel}.yaml", pins).programs
    assert "uses no tensor cores" in generate(program, TARGETS.get("cuda")).source
    assert "uses no tensor cores" not in generate(program, TARGETS.get("cuda", "sm_80")).source


def test_resident_cubes_are_the_second_of_the_launch_bounds():
    program = program_of("y[0] = 1", launch="{cube_dim: 64, cubes: n, resident: 2 * 3}")
    assert "__launch_bounds__(64, 6)" in generate(program, TARGETS.get("cuda")).source
    assert "__launch_bounds__(64)" in generate(program, TARGETS.get("hip")).source


@pytest.mark.parametrize("count", ["0", "33", "[4, 4]", "n"])
def test_resident_cubes_are_few_and_known_at_compile_time(count):
    with pytest.raises(SpecError, match="resident"):
        program_of("y[0] = 1", launch=f"{{cube_dim: 1, cubes: n, resident: {count}}}")
