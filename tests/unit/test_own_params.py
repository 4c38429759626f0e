"""From `sources` to what a device is asked to compile and launch, on a device that only takes notes."""

import struct
from pathlib import Path

import numpy as np
import pytest
from commands import write_spec

from cubebuild.codegen.generate import generate
from cubebuild.ir.serialize import from_json, stable_hash, to_json
from cubebuild.ir.sources import OwnSource, SourceFile
from cubebuild.ir.types import ELEMENTS
from cubebuild.project.compile import compile_spec
from cubebuild.runtime.base import Device, DeviceInfo
from cubebuild.runtime.errors import CompileError
from cubebuild.runtime.memory import HostMemory
from cubebuild.runtime.own.interface import AddressingKernel, Formal, Interface, ScalarField
from cubebuild.runtime.own.module import module_for
from cubebuild.support.diagnostics import SpecError
from cubebuild.tables.registry import Targets
from cubebuild.verify.places import located

SIGNATURE = "void k(as its file has it)"


def program_of(folder, source, target="cuda", x="T"):
    (folder / "k.txt").touch()
    text = f"""
        kernel: k
        variants: {{T: [f16], WIDE: true, NAME: plain}}
        tune: {{BLOCK: [128]}}
        args: {{a: f32, z: c32, x: "in {x}[n]", y: "out f32[n]"}}
        launch: {{cube_dim: BLOCK, units: n}}
        sources:
          {target}: {{file: k.txt, {source}}}
    """
    return compile_spec(write_spec(folder, text)).programs[0].program


def source_of(folder, source, target="cuda"):
    return generate(program_of(folder, f"params: [x, y], {source}", target), Targets().get(target)).entries[0].own


def pointer(element, writable=False, **more):
    return Formal("p", 0, f"{element}*", "buffer", ELEMENTS.get(element), writable, **more)


def value(*fields, kind="value", **more):
    """Each field is an element, or an element and its offset."""
    pairs = [(each, 0) if isinstance(each, str) else each for each in fields]
    laid = [ScalarField(f"f{at}" * (len(pairs) > 1), ELEMENTS[name], at) for name, at in pairs]
    return Formal("v", 0, "V", kind, fields=tuple(laid), **more)


def pointing(to):
    fields = ScalarField("p", ELEMENTS["i64"], 0, to), ScalarField("n", ELEMENTS["i32"], 8)
    return Formal("v", 0, "V", "value", fields=fields, size=16)


class Notes(Device, AddressingKernel):
    def __init__(self, formals, entries=("k",), **more):
        super().__init__(DeviceInfo("notes", "notes", "", False, "emulated"))
        placed = (each and each._replace(position=position) for position, each in enumerate(formals))
        self.interface, self.entries = Interface("k", SIGNATURE, tuple(filter(None, placed)), **more), entries

    def compile(self, artifact):
        pytest.fail("nothing here is generated")

    def compile_own(self, source):
        if source.entry not in self.entries:
            raise CompileError(f"no {source.entry}")
        return self

    def address_of(self, tensor):
        return 4096

    def launch(self, actuals, cubes, cube_dim, shared_bytes):
        self.actuals, self.grid = actuals, (cubes, cube_dim, shared_bytes)
        return 0.0


def launched(folder, params, formals, n=300, more="", x="T", **interface):
    device = Notes(formals, **interface)
    artifact = generate(program_of(folder, f"params: {params}, {more}", x=x), Targets().get("cuda"))
    memories = [HostMemory(np.zeros(1, np.uint8))] * 2
    module_for(device, artifact).launch(memories, {"a": 0.5, "z.real": 1.0, "z.imag": 2.0, "n": n})
    return device


@pytest.mark.parametrize(
    ("written", "target", "entry"),
    [
        ("ops::k<T, BLOCK>", "cuda", "ops::k<__half, 128>"),
        ("k<{T}, {BLOCK // 32}, WIDE, f32, ns::T>", "metal", "k<half, 4, true, float, ns::T>"),
        ("k<Pair<T>, CUBE_DIM>", "hip", "k<Pair<__half>, 128>"),
        ("k_{T}_{BLOCK}", "cuda", "k_f16_128"),
        ("T_k", "cuda", "T_k"),
        ("NAME", "cuda", "plain"),
        ("{'narrow' if T.bits < 32 else 'wide'}", "wgsl", "narrow"),
    ],
)
def test_an_entry_takes_the_variant(tmp_path, written, target, entry):
    assert source_of(tmp_path, f'entry: "{written}"', target).entry == entry


def test_an_entry_that_is_left_out(tmp_path):
    assert [source_of(tmp_path, "", target).entry for target in ("cuda", "vulkan")] == ["k", "main"]


@pytest.mark.parametrize("name", ["k_f16", "k_half", "k_float16"])
def test_a_type_within_a_name_is_found_by_any_usual_spelling(tmp_path, name):
    assert launched(tmp_path, "[x, y]", [pointer("u8")] * 2, more='entry: "k_{T}"', entries=[name]).grid


@pytest.mark.parametrize(
    ("written", "macros"),
    [
        ("{A: T, B: 2 * BLOCK, C: WIDE, D: T.name}", {"A": "__half", "B": "256", "C": "1", "D": "f16"}),
        ("{A: 0x10, B: 1.0, C: false, D: null, E: 0}", {"A": "0x10", "B": "1.0", "C": "0", "D": "1", "E": "0"}),
        ("{A: BLOCK / 3, B: BLOCK * THEIRS, C: 1.5f}", {"A": "128 / 3", "B": "128 * THEIRS", "C": "1.5f"}),
        ('{A: "{T}2", B: "{1, BLOCK}", C: f32}', {"A": "__half2", "B": "{1, 128}", "C": "f32"}),
        ("{A: 1 if T == f32 else None, B: NAME}", {"B": "plain"}),
        ("[BLOCK, FAST, N=BLOCK + 1]", {"BLOCK": "128", "FAST": "1", "N": "129"}),
    ],
)
def test_macros(tmp_path, written, macros):
    assert dict(source_of(tmp_path, f"defines: {written}").file.defines) == macros


def test_values_are_packed_at_the_kernels_offsets(tmp_path):
    formals = [
        value(("u8", 0), ("f64", 8), ("f16", 16), size=24),
        value("i64"),
        value(("f32", 0), ("f32", 4)),
        pointer("i32"),
        value("u32", kind="either", stride=16),
        pointer("f32"),
        pointer("f32", writable=True),
    ]
    params = "[[WIDE, [1 / f32(n), a]], -x.size, z, [n, 7], [1, u32(2)], null, y]"
    device = launched(tmp_path, params, formals, more="shared_bytes: 4 * CUBE_DIM + n")
    block, size, pair, shape, words, nothing, y = device.actuals
    assert block == struct.pack("<B7xde6x", 1, 1 / 300, 0.5)
    assert (size, pair, words) == (struct.pack("<q", -300), struct.pack("<ff", 1, 2), struct.pack("<I12xI12x", 1, 2))
    assert shape.memory.window.view(np.int32).tolist() == [300, 7]
    assert (nothing, y.name, y.writable) == (None, "y", True)
    assert device.grid == ((3, 1, 1), (128, 1, 1), [812])


def test_a_struct_points_to_tensors(tmp_path):
    params = "[[x, n], [null, 1], [0, 2]]"
    *structs, x = launched(tmp_path, params, [pointing(pointer("f16"))] * 3).actuals
    assert [struct.unpack("<qi4x", each) for each in structs] == [(4096, 300), (0, 1), (0, 2)]
    assert (x.name, x.writable) == ("x", False)
    program = program_of(tmp_path, f"params: {params}")
    assert stable_hash(from_json(to_json(program))) == stable_hash(program)


def test_a_cubes_size_may_follow_the_sizes(tmp_path):
    def grid(n, **interface):
        more = 'launch: {cube_dim: ["min(n // 2, 64)", 2], units: n}, shared_bytes: 4 * CUBE_DIM'
        return launched(tmp_path, "[y, CUBE_DIM_X]", [pointer("f32", True), value("i32")], n, more, **interface).grid

    assert [grid(21), grid(300)] == [((3, 1, 1), (10, 2, 1), [80]), ((5, 1, 1), (64, 2, 1), [512])]
    with pytest.raises(SpecError, match="depends on the sizes, and the file fixes it"):
        grid(300, cube_dim=(1, 2, 1))
    with pytest.raises(SpecError, match=r"`cube_dim` is \[0, 1, 1\] for n = 1"):
        launched(tmp_path, "[y]", [pointer("f32", True)], 1, "launch: {cube_dim: n // 2, cubes: 1}")


def test_a_body_needs_a_cube_of_one_size(tmp_path):
    (tmp_path / "k.cu").touch()
    text = """
        kernel: k
        args: {y: "out f32[n]"}
        launch: {cube_dim: n, cubes: 1}
        body: y[UNIT_POS] = 0.0
        sources: {cuda: {file: k.cu, params: [y]}}
    """
    with pytest.raises(SpecError, match="`cube_dim` must be known at compile time"):
        compile_spec(write_spec(tmp_path, text))


@pytest.mark.parametrize("params", ["[x, null, y]", "{2: y, 0: x}", "[x, y]"])
def test_gaps_in_binding_numbers(tmp_path, params):
    device = launched(tmp_path, params, [pointer("f16"), None, pointer("f32", writable=True)])
    assert [each.name for each in device.actuals] == ["x", "y"]


@pytest.mark.parametrize(
    ("held", "formal", "is_refused"),
    [
        ("f16", pointer("f32"), True),
        ("bf16", pointer("f16"), True),
        ("i32", pointer("f32"), True),
        ("f32", pointer("i32"), True),
        ("i64", pointer("i32"), True),
        ("i32", pointer("i64"), True),
        ("f32", value(("i32", 0), ("f32", 4), kind="either"), True),
        ("f16", pointer("f32", lanes=4), False),
        ("f32", pointer("void"), False),
        ("f32", pointer("i8"), False),
        ("f32", pointer("u32"), False),
        ("u8", pointer("f32"), False),
        ("u32", pointer("i32"), False),
        ("bf16", pointer("i16"), False),
        ("c32", pointer("f32"), False),
    ],
)
def test_a_tensors_type_is_refused_only_where_it_is_surely_wrong(tmp_path, held, formal, is_refused):
    formals = [formal, pointer("f32", writable=True)]
    if is_refused:
        with pytest.raises(SpecError, match=f"`x` holds {held}"):
            launched(tmp_path, "[x, y]", formals, x=held)
    else:
        assert launched(tmp_path, "[x, y]", formals, x=held).actuals[0].name == "x"


@pytest.mark.parametrize(
    ("item", "formal", "words"),
    [
        ("n, n", value("i32"), "has no parameter or binding 2"),
        ("", value("i32"), "leaves nothing for `v`"),
        ("x", value("i32"), "`x` is a tensor"),
        ("null", value("i32"), "needs a value"),
        ("n", pointer("f32"), "takes a tensor"),
        ("[n]", value(("i32", 0), ("f32", 4)), "list them as [f0: i32, f4: f32]"),
        ("[n]", pointer("void"), "give each a cast"),
        ("f32(n)", value("i32"), "cast to f32"),
        ("i64(n)", value("i32"), "cast to i64"),
        ("a", value("i32"), "this is 0.5 for a = 0.5, and does not fit `v`"),
        ("n", value("u8"), "this is 300 for n = 300, and does not fit"),
        ("u32(-n)", value("i32"), "does not fit u32"),
        ("n * n", value("f16"), "does not fit"),
        ("n", value("bool"), "does not fit"),
        ("[x, n]", value(("i64", 0), ("i32", 8)), "`v.f0` is i64, so it needs a value and not the tensor `x`"),
        ("[null, n]", value(("i64", 0), ("i32", 8)), "needs a value and not `null`"),
        ("[x, n]", pointing(pointer("f32")), "`x` holds f16, and `v.p` is a `f32*`"),
        ("[n, n]", pointing(pointer("f32")), "so it takes a tensor"),
        ("[x]", pointing(pointer("f16")), "list them as [p: f16*, n: i32]"),
        ("[x, x]", pointer("void"), "cannot make an array of pointers"),
    ],
)
def test_wrong_params_are_shown_in_the_spec_with_the_signature(tmp_path, item, formal, words):
    with pytest.raises(SpecError) as refusal:
        launched(tmp_path, f"[y, {item}]", [pointer("f32", writable=True), formal])
    assert words in str(refusal.value)
    assert SIGNATURE in str(refusal.value)
    assert refusal.value.diagnostics[0].span[:2] == (str(tmp_path / "spec.yaml"), 7)


def test_other_disagreements_with_the_kernel(tmp_path):
    formals = [pointer("f32"), pointer("f32", writable=True)]
    with pytest.raises(SpecError, match="the output `y` is passed as `p`, which the kernel only reads"):
        launched(tmp_path, "[y, x]", formals, x="f32")
    with pytest.raises(SpecError, match=r"fixes it at \[64, 1, 1\]"):
        launched(tmp_path, "[x, y]", formals, x="f32", cube_dim=(64, 1, 1))
    with pytest.raises(SpecError, match="give `shared_bytes`"):
        launched(tmp_path, "[x, y]", formals, x="f32", dynamic_arrays=1)


def test_the_program_can_be_saved_and_its_hash_is_not_of_its_place(tmp_path):
    (tmp_path / "other").mkdir()
    source = 'entry: "k<T>", params: [[a, u32(n)], null, x, y], constants: {0: WIDE}'
    program = program_of(tmp_path, source)
    assert from_json(to_json(program)) == program
    assert stable_hash(program) == stable_hash(program_of(tmp_path / "other", source))


@pytest.mark.parametrize(
    ("message", "place", "headline"),
    [
        ("In file included from {k}:1:\n{h}:2:5: error: no such name\n   x y", ("a b.h", 2, 5), "no such name"),
        ("k.cu(2): error: bad", ("k.cu", 2, 3), "bad"),
        ("a race at {k}:2\nwith {h}:1", ("k.cu", 2, 3), "a race at "),
        ("/usr/include/k.cu:1:1: error: theirs", None, ""),
    ],
)
def test_a_message_is_placed_in_the_users_file(tmp_path, message, place, headline):
    header = write_spec(tmp_path, "one\ntwo words\n", "a b.h")
    file = write_spec(tmp_path, '#include "a b.h"\n  second\n', "k.cu")
    found = located(message.format(k=file, h=header), [OwnSource(SourceFile(file), "k")])
    assert (found and (Path(found.span.path).name, found.span.line, found.span.column)) == place
    assert not found or found.message.startswith(headline)
