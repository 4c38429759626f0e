"""Bodies that use structs leave the same bytes on every target, padding included, and those that NumPy gives."""

import json
import tempfile
import textwrap
from functools import cache

import numpy as np
import pytest
from building import TARGETS
from commands import write_spec
from handmade import GUARD, guarded, run_guarded
from lowering import architecture
from tiers import sampled
from toolchains import needs

from cubebuild.arrays import convert, dtype_of, field_of
from cubebuild.codegen.generate import generate
from cubebuild.project.compile import compile_spec
from cubebuild.runtime import open_device
from cubebuild.runtime.own.module import module_for
from cubebuild.simulator import simulate
from cubebuild.support.diagnostics import UnsupportedError

N = 13
STRUCTS = """
structs:
  Tag: {fields: {kind: u8, level: i16, hot: bool}}
  Span: {fields: {first: i32, steps: "u8[3]"}}
  Particle:
    doc: A point with a mass.
    align: 16
    fields:
      position: line(f32, 3)
      mass: f32
      velocity: line(f32, 4)
      history: f32[2, 3]
      tag: Tag
      spans: Span[2]
      hits: u32
      corners: line(i32, 2)[3]
  Odd: {fields: {scale: f16, codes: "u8[9]", tags: "Tag[2]", last: i8}}
  Rgb: {fields: {r: u8, g: u8, b: u8}}
  Rgba: {fields: {r: u8, g: u8, b: u8, a: u8}}
  Block: {fields: {d: f16, qs: "i8[16]", flags: "bool[4]", ones: "bf16[2]"}}
  Halves: {align: 8, fields: {one: f16, four: "line(f16, 4)"}}
  Exotic: {fields: {tiny: e4m3, brain: bf16, z: c32, pair: f16x2, zs: "line(c32, 2)", nibbles: "e2m1x2[3]", int: i32}}
  Wide: {fields: {flag: u8, total: i64, mean: f64}}
"""
FUNCTIONS = """
def heavier(p, by):
    p.mass += by
    p.history[0, 0] = by
    return p

class Holder:
    def __init__(self, p):
        self.p = p

    def push(self):
        self.p.position.x += 1
"""


def fields(x, y):
    x = x[::-1]
    y["mass"] = x["mass"] + x["position"][:, 2]
    y["position"][:, :2] += x["velocity"][:, [3, 1]]
    y["velocity"] = x["velocity"] * 2
    for i in range(N):
        y["history"][i, i % 2, i % 3] = x["history"][i, 1, (i + 1) % 3]
        y["spans"]["steps"][i, i % 2, i % 3] = x["spans"]["steps"][i, 1, 2]
        y["corners"][i, i % 3, i % 2] = x["spans"]["first"][i, i % 2]
    y["tag"]["level"], y["tag"]["hot"] = x["tag"]["kind"], ~x["tag"]["hot"]


def values(x, y):
    for i in range(N):
        p, q = x[i].copy(), x[i].copy()
        if i % 2:
            p = x[0].copy()
            p["mass"] += 2
            p["history"][0, 0] = 2
        for k in range(i % 3):
            p["position"][k] += 1
            p["history"][1, k] += q["history"][0, 0]
        p["position"][0] += 1
        p["tag"] = (7, -3, True)
        p["spans"][1] = (i, [1, 2, 3])
        y[i] = p


def swaps(x, y):
    y["spans"] = y["spans"][:, ::-1].copy()
    y["position"] = y["position"][:, ::-1].copy()
    y["history"] = y["history"][:, ::-1].copy()
    y["tag"]["kind"], y["tag"]["level"] = y["tag"]["level"].astype(np.uint8), y["tag"]["kind"].astype(np.int16)


def staged(x, y):
    for i in range(N):
        y[i] = x[min(i ^ 1, N - 1)]
        y["mass"][i] = x["mass"][i] if i % 2 else 0


def atomics(x, y):
    for i in range(N):
        y["hits"][i % 2] += 1
        y["mass"][0] += x["mass"][i]
        y["spans"]["first"][1, i % 2] = max(y["spans"]["first"][1, i % 2], x["spans"]["first"][i, 0])
    y["tag"]["kind"] = 9


def bytes_apart(x, y):
    y["codes"], y["scale"], y["last"] = x["codes"][:, ::-1], x["scale"] * 2, x["tags"]["kind"][:, 1].astype(np.int8)
    y["tags"]["level"] = x["tags"]["level"][:, ::-1]


def runs(x, y):
    y["codes"][:, 1:9] = x["codes"][:, :8]
    y["tags"]["hot"][:, 0] = x["last"][[min(i, N - 4) + 3 for i in range(N)]] > 20


def reverse(x, y):
    y[...] = x[::-1]


def halves(x, y):
    y["one"], y["four"] = x["four"][:, 2], x["four"] + x["one"][:, None]


def exotic(x, y):
    y[...] = x[::-1]
    y["z"] = x["z"] + x["zs"][:, 1]
    y["zs"][np.arange(N), np.arange(N) % 2] = x["z"]


def wide(x, y):
    y["total"], y["mean"], y["flag"] = x["total"] << 33, x["mean"] + x["flag"], 1


def in_place(x, y):
    y["r"], y["g"], y["a"], y["b"] = y["g"].copy(), y["g"] + 1, y["b"].copy(), x["r"]


def copied(x, y):
    y[...] = x[::-1]
    y["ones"] = 1


def channels(x, y):
    y["r"], y["g"], y["b"] = x["b"], x["g"] + 1, x["r"]


CASES = {
    fields: (
        "Particle",
        """
        p = x[n - 1 - i]
        y[i].mass = p.mass + p.position.z
        y[i].position.xy += p.velocity.wy
        y[i].velocity = x.velocity[n - 1 - i] * 2
        y[i].history[i % 2, i % 3] = p.history[1][(i + 1) % 3]
        y[i].spans[i % 2].steps[i % 3] = p.spans[1].steps[-1]
        y[i].corners[i % 3][i % 2] = p.spans.first[i % 2]
        y[i].tag.level = i16(p.tag.kind)
        y[i].tag.hot = not p.tag.hot
        """,
    ),
    values: (
        "Particle",
        """
        p = x[i]
        q = p
        if i % 2 == 1:
            p = heavier(x[0], 2)
        heavier(q, 5)
        for k in range(i % 3):
            p.position[k] += 1
            p.history[1, k] += q.history[0, 0]
        holder = Holder(p)
        holder.push()
        p = holder.p
        p.tag = Tag(7, hot=True, level=-3)
        p.spans[1] = Span(first=i, steps=(1, 2, 3))
        y[i] = p
        """,
    ),
    swaps: (
        "Particle",
        """
        y[i].spans[0], y[i].spans[1] = y[i].spans[1], y[i].spans[0]
        y[i].position = y[i].position.zyx
        y[i].history = (y[i].history[1], y[i].history[0])
        y[i].tag = Tag(u8(y[i].tag.level), i16(y[i].tag.kind), y[i].tag.hot)
        """,
    ),
    staged: (
        "Particle",
        """
        y[i] = tile[UNIT_POS ^ 1]
        own = array(Particle, 2, fill=Particle())
        own[1] = x[i]
        y[i].mass = own[i % 2].mass
        """,
        "tile = shared(Particle, 8)\ntile[UNIT_POS] = x[min(i, n - 1)]\nsync_cube()",
    ),
    atomics: (
        "Particle",
        """
        atomic_add(y[i % 2].hits, 1)
        atomic_add(y[0].mass, x[i].mass)
        atomic_max(y[1].spans[i % 2].first, x[i].spans[0].first)
        y[i].tag.kind = 9
        """,
    ),
    bytes_apart: (  # each field, and each item of one, is written by another unit
        "Odd",
        """
        for k in range(9):
            at = (i + k) % n
            y[at].codes[k] = x[at].codes[8 - k]
        y[(i + 10) % n].scale = x[(i + 10) % n].scale * 2
        y[i].last = i8(x[i].tags[1].kind)
        for k in range(2):
            y[(i + k) % n].tags[k].level = x[(i + k) % n].tags[1 - k].level
        """,
    ),
    runs: (
        "Odd",
        """
        store(y[i].codes, 1, load(x[i].codes, 0, 8))
        y[i].tags[0].hot = load(x.last, min(i, n - 4), 4).w > 20
        """,
    ),
    reverse: ("Rgba", "y[i] = x[n - 1 - i]"),
    in_place: ("Rgba", "y[i].r = y[i].g\ny[i].g = y[i].r + 1\ny[i].a = y[i].b\ny[i].b = x[i].r"),
    copied: ("Block", "y[i] = x[n - 1 - i]\ny[i].ones = 1"),
    channels: ("Rgb", "y[i] = Rgb(r=x[i].b, g=x[i].g + 1, b=x[i].r)"),
    halves: ("Halves", "y[i] = Halves(x[i].four.z, x[i].four + x[i].one)"),
    exotic: ("Exotic", "y[i] = x[n - 1 - i]\ny[i].z = x[i].z + x[i].zs[1]\ny[i].zs[i % 2] = x[i].z"),
    wide: ("Wide", "y[i] = Wide(1, x[i].total << 33, x[i].mean + f64(x[i].flag))"),
}
FORMS = [(name, "") for name in ("cpu", "cuda", "hip", "metal", "opencl", "vulkan", "wgsl")]
FORMS += [("vulkan", "vulkan_f16"), ("wgsl", "webgpu_f16")]


def filled(struct, random):
    """Small whole numbers, which every type holds and adds exactly. The padding is not zero."""
    array = np.full(N * struct.size, 0xA5, np.uint8).view(dtype_of(struct))
    for leaf in struct.leaves:
        field, element = field_of(array, leaf), leaf.element
        numbers = random.integers(0, 2 if element.is_bool else 16 if element.is_storage else 60, field.shape)
        field[...] = numbers if element.is_pair else numbers * (1 + 2j) if element.part else convert(numbers, element)
    return array


def with_padding_of(original, array, struct):
    """As bytes. NumPy may leave anything in the padding when it copies a struct."""
    result = original.view(np.uint8).copy()
    for leaf in struct.leaves:
        field_of(result.view(original.dtype), leaf)[...] = field_of(array, leaf)
    return result


@cache
def program_with(cases):
    """Starting a compiler costs the most, so each case is one launch of the same program, with tensors of its own."""
    args, launches = {}, {}
    for case in cases:
        struct, body, *before = CASES[case]
        args |= {f"x_{case.__name__}": f"in {struct}[n]", f"y_{case.__name__}": f"inout {struct}[n]"}
        head = ["i = ABSOLUTE_POS", f"x, y = x_{case.__name__}, y_{case.__name__}", *before, "if i < n:"]
        body = "\n".join([*head, textwrap.indent(textwrap.dedent(body), "    ")])
        launches[case.__name__] = {"launch": {"cube_dim": 8, "units": "n"}, "body": body}
    keys = {"kernel": "demo", "args": args, "functions": FUNCTIONS, "launches": launches}
    with tempfile.TemporaryDirectory() as folder:
        text = STRUCTS + "".join(f"{key}: {json.dumps(value)}\n" for key, value in keys.items())
        [(_, program)] = compile_spec(write_spec(folder, text)).programs
    return program


def check(cases, run):
    """`run` takes the program and its tensors, and gives the bytes that it leaves in each."""
    program, random = program_with(cases), np.random.default_rng(0)
    tensors = {each.name: filled(each.type.element, random) for each in program.signature.tensors}
    wanted = {}
    for case, output in zip(cases, program.signature.tensors[1::2], strict=True):
        case(tensors[f"x_{case.__name__}"], y := tensors[output.name].copy())
        wanted[output.name] = with_padding_of(tensors[output.name], y, output.type.element)
    got = dict(zip(tensors, run(program, tensors), strict=True))
    assert [name for name in wanted if not np.array_equal(got[name], wanted[name])] == []


def test_on_the_simulator():
    def run(program, tensors):
        simulate(program, tensors, {"n": N})
        return [each.view(np.uint8) for each in tensors.values()]

    check(tuple(CASES), run)


@sampled()
@pytest.mark.parametrize(("name", "form"), [pytest.param(*each, marks=needs(each[0])) for each in FORMS])
def test_on_a_target(name, form):
    target = architecture(name, form) if form else TARGETS.get(name)

    def run(program, tensors):
        module = module_for(open_device(target), generate(program, target))
        storages, _ = run_guarded(module, tensors.values(), {"n": N})
        assert all(np.array_equal(each, guarded(each[GUARD:-GUARD])) for each in storages)
        return [each[GUARD:-GUARD] for each in storages]

    check(tuple(case for case in CASES if case is not wide or name != "metal"), run)


def test_a_field_that_a_target_cannot_hold_is_refused():
    with pytest.raises(UnsupportedError, match="the type f64"):
        generate(program_with((wide,)), TARGETS.get("metal"))
