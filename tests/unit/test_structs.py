"""Structs: their layout, and what is wrong with a declaration or a body."""

import ctypes

import pytest
from building import program_of

from cubebuild.spec.reading.loader import load_file
from cubebuild.support.diagnostics import SpecError


def declared(tmp_path, *lines):
    path = tmp_path / "types.yaml"
    path.write_text("library: types\nstructs:\n" + "".join(f"  {line}\n" for line in lines))
    return {each.name: each for each in load_file(path).elements}


def test_the_layout_is_that_of_c(tmp_path):
    structs = declared(
        tmp_path,
        "Inner: {fields: {a: u16, b: u8}}",
        'Outer: {fields: {flag: bool, at: "line(f32, 3)", inner: "Inner[3]", total: f64, m: "i8[2, 3]"}}',
        "Wide: {align: 16, fields: {a: u8}}",
    )

    class Inner(ctypes.Structure):
        _fields_ = [("a", ctypes.c_uint16), ("b", ctypes.c_uint8)]

    class Outer(ctypes.Structure):
        _fields_ = [
            ("flag", ctypes.c_bool),
            ("at", ctypes.c_float * 3),
            ("inner", Inner * 3),
            ("total", ctypes.c_double),
            ("m", ctypes.c_int8 * 6),
        ]

    outer = structs["Outer"]
    assert [(each.name, each.offset) for each in outer.fields] == [
        (name, getattr(Outer, name).offset) for name, _ in Outer._fields_
    ]
    assert (outer.size, outer.alignment) == (ctypes.sizeof(Outer), ctypes.alignment(Outer))
    assert [(leaf.name, leaf.offset, leaf.shape, leaf.steps) for leaf in outer.leaves[1:4]] == [
        ("at", 4, (3,), (48, 4)),
        ("inner.a", 16, (3,), (48, 4, 2)),
        ("inner.b", 18, (3,), (48, 4, 1)),
    ]
    assert (structs["Wide"].size, structs["Wide"].alignment) == (16, 16)


@pytest.mark.parametrize(
    ("declaration", "message"),
    [
        ("A: {fields: {x: f33}}", "unknown type `f33`"),
        ("A: {fields: {x: A}}", "cannot hold itself"),
        ("A: {fields: {x: Last}}", "`Last` must be declared before `A`"),
        ('A: {fields: {x: "f32[n]"}}', "cannot depend on `n`"),
        ('A: {fields: {x: "f32[0]"}}', "at least 1"),
        ('A: {fields: {x: "f32[2][2]"}}', "one pair of brackets"),
        ('A: {fields: {x: "line(f32, 5)"}}', "cannot have 5 lanes"),
        ('A: {fields: {x: "line(First, 2)"}}', "cannot hold structs"),
        ('A: {fields: {x: "f32 + 1"}}', "expected a type"),
        ('A: {fields: {x: "f64[9000]"}}', "more than the limit of 65,536"),
        ("A: {fields: {_x: f32}}", "starts with a letter"),
        ("A: {fields: {class: f32}}", "Python keyword"),
        ("A: {align: 2, fields: {x: f32}}", "`align` cannot be 2"),
        ("f32: {fields: {x: u32}}", "there is a type `f32` already"),
    ],
)
def test_a_wrong_declaration_is_reported_at_its_line(tmp_path, declaration, message):
    with pytest.raises(SpecError) as raised:
        declared(tmp_path, "First: {fields: {x: u8}}", declaration, "Last: {fields: {x: u8}}")
    (diagnostic,) = raised.value.diagnostics
    assert message in diagnostic.message
    assert diagnostic.span.line == 4


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("y[0].mas = 1", "`P` has no field `mas`"),
        ("x[0].mass = 1", "`x` is an input"),
        ("y[0] = 1", "`y[...]` is a `P`, but this is the number 1"),
        ("y[0] = x[0].inner", "is a `P`, but this is a `Q`"),
        ("y[0] = P(mass=1)", "needs a value for `items`"),
        ("y[0].inner = Q(1, 2)", "has 1 field, but is given 2"),
        ("y[0].inner = Q(1, k=2)", "is given `k` twice"),
        ("y[0].mass = x[0].inner.k", "the field `mass` has type f32, but this is i32"),
        ("y[0].items = (1, 2)", "has 3 items here"),
        ("y[0].items = x[0].items[1:]", "has type u8[3], but this is u8[2]"),
        ("y.mass = 1", "many structs at once"),
        ("y[0] += x[0]", "found a `P`"),
        ("P().mass = 1", "cannot assign to a field of this struct"),
        ("v = x[0] == x[1]", "cannot compare a `P`"),
        ("v = x[0] if n > 1 else Q(1)", "a `P` on one path and a `Q` on another"),
        ("v = x[0][1]", "cannot index a `P`"),
        ("v = load(x, 0, 2)", "holds the struct `P`"),
        ("v = x.items.flat", "lie next to each other"),
        ("v = line(P, 2)", "`P` is a struct"),
        ("v = bitcast(Q, 1)", "`Q` is a struct"),
        ("v = f32(x[0])", "found a `P`"),
        ("v = P.max", "a struct has no `.max`"),
        ("v = array(P, 2, fill=0)", "`fill` is a `P`"),
        ("v = shared(P, 2, 2, swizzle=1)", "cannot hold structs"),
        ("v = plane_sum(x[0])", "found a `P`"),
        ("atomic_add(y[0], 1)", "not on P"),
        ("copy_async(shared(f32, 4), x.mass[:4], barrier())", "cannot take structs or their fields"),
        ("print(x[0])", "`P`"),
    ],
)
def test_a_wrong_use_is_reported_at_its_line(line, message):
    structs = 'structs: {Q: {fields: {k: i32}}, P: {fields: {mass: f32, items: "u8[3]", inner: Q}}}'
    with pytest.raises(SpecError) as raised:
        program_of(line, "{x: 'in P[n]', y: 'inout P[n]'}", more=structs)
    (diagnostic,) = raised.value.diagnostics
    assert message in diagnostic.message
    assert line in diagnostic.span.text
