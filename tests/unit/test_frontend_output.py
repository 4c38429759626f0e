"""What the front end does for a reader of the output: shared functions, names and comments."""

import hashlib
import re
import struct

import numpy as np
import pytest
from building import program_of, source_of
from commands import write_spec
from simulating import Kernel
from toolchains import ROOT

from cubebuild.ir import walk
from cubebuild.ir.nodes import Comment, Declare
from cubebuild.project.compile import compile_spec
from cubebuild.simulator import simulate

ARGS = "{a: f32, k: i32, u: u32, y: 'out f32[n]'}"


def functions_of(program):
    return sorted((each.name, len(each.parameters)) for each in walk.functions(program.kernels[0].body))


def statements_of(body, functions="pass"):
    return list(walk.statements(program_of(body, functions=functions).kernels[0].body))


def test_sha_256_has_one_rotr_and_the_right_digest():
    [(_, program)] = compile_spec(ROOT / "tests/specs/language/sha256.yaml").programs
    assert functions_of(program) == [("big_sigma", 4), ("rotr", 2), ("small_sigma", 4)]
    padded = b"abc\x80".ljust(63, b"\0") + bytes([24])
    tensors = {"block": np.array([struct.unpack(">16I", padded)], np.uint32), "digest": np.zeros((1, 8), np.uint32)}
    simulate(program, tensors, {"n": 1})
    assert struct.pack(">8I", *tensors["digest"][0]) == hashlib.sha256(b"abc").digest()


@pytest.mark.parametrize(
    ("body", "argument", "constants"),
    [
        ("return v >> c | v << 32 - c", "u", (7, 18)),
        ("rest = 32 - c\n    return v >> c | v << rest", "u", (7, 18)),
        ("return v ^ c", "u", (0xFFFF0000, "u32(5)")),
        ("return v * c + 1", "a", (2, 0.1)),
        ("return v if v > 0 else v * c", "a", (0.01, 0.2)),
        ("return sum(line(f32, 4)(v) * c)", "a", (0.01, 0.2)),
        ("return f32(v) * c", "k", (0.5, 0.25)),
    ],
)
def test_a_constant_that_is_only_a_value_becomes_a_parameter(body, argument, constants):
    calls = " + ".join(f"f({argument}, {each})" for each in constants)
    program = program_of(f"y[0] = f32({calls})", ARGS, functions=f"def f(v, c):\n    {body}")
    assert functions_of(program) == [("f", 2)]


@pytest.mark.parametrize(
    "body",
    [
        "return v + 1 if c > 2 else v",
        "if c > 2:\n        return v\n    return -v",
        "assert c < 8\n    return v + c",
        "for i in unroll(c):\n        v += 1\n    return v",
        "for i in range(c):\n        v += 1\n    return v",
        "return sum(line(i32, c)(v))",
        "return line(i32, 8)(v, 0, 1, 2, v, 3, 4, 5)[c]",
        "return table(i32, [1, 2, 3, 4, 5, 6, 7, 8])[v & c]",  # the bounds proof needs the mask
        "return v // c",
        "return (v & c) % 3",
        "return i32(f32(v) * (c * 0.1))",  # folded in double precision
        "return v + (c << 31 >> 31)",  # folded without a width
        "unused = c * 2**30\n    return v + c",  # it would overflow at run time
        "return v",
    ],
)
def test_any_other_constant_stays_in_its_function(body):
    program = program_of("y[0] = f32(f(k, 2) + f(k, 4))", ARGS, functions=f"def f(v, c):\n    {body}")
    assert {parameters for _, parameters in functions_of(program)} == {1}


def test_each_constant_of_a_call_is_judged_alone():
    functions = "def f(v, lanes, c):\n    return sum(line(u32, lanes)(v) >> c)"
    assert functions_of(program_of("y[0] = f32(f(u, 4, 1) + f(u, 4, 2))", ARGS, functions=functions)) == [("f", 2)]


def test_a_shared_function_gives_what_its_specialisations_would():
    counts = (0, 1, 31, 32, 33, -1)
    body = "\n".join(f"y[{at}] = halves(v, {count})" for at, count in enumerate(counts))
    kernel = Kernel("v: u32; y: out u32[6]", body, functions="def halves(v, c):\n    return v >> c ^ v << 32 - c")
    v = 0x9E3779B9
    assert list(kernel.run(v=v)["y"]) == [(v >> c % 32 ^ v << (32 - c) % 32) % 2**32 for c in counts]


def test_a_result_that_folds_to_a_constant_is_compared_too():
    functions = "def f(v, weight, c):\n    w = v + 1\n    return w * weight + (c + 200 >> 1)"
    assert list(Kernel("v: u32; y: out u8[1]", "y[0] = f(u8(v), 0, 100)", functions=functions).run(v=1)["y"]) == [150]


def test_sharing_neither_adds_nor_hides_a_diagnostic():
    functions = """
        def f(v, c):
            if c > 100:
                wide = v << 40
                for i in unroll(10**6):
                    pass
            return v

        def g(v, c):
            return v << 41 if c > 100 else v << c
    """
    assert not program_of("y[0] = f32(g(u, 1) + f(u, 1))", ARGS, functions=functions).warnings
    [warning] = program_of("y[0] = f32(g(u, 1) + g(u, 33))", ARGS, functions=functions).warnings
    assert "33 shifts by 1" in warning.message


@pytest.mark.parametrize(
    ("body", "names"),
    [
        ("ones = filled(a)", ["ones"]),
        ("ones = array(f32, 2) if True else array(f32, 4)", ["ones"]),
        ("pair = array(f32, 2), array(f32, 2)", ["pair", "pair"]),
        ("ring = Ring()", ["ring_slots"]),
        ("left, right = Cursor(k), Cursor(n)", ["left_first", "right_first"]),
        ("low = walk(x, 0)\nhigh = walk(x, 1)", ["step", "low", "high_step", "high"]),
        ("if k > 0:\n    low = walk(x, 0)\nhigh = walk(x, 1)", ["step", "low", "step", "high"]),
        (
            "left, right = Cursor(k), Cursor(n)\nleft.show(y)\nright.show(y)",
            ["left_first", "right_first", "step", "right_step"],
        ),
    ],
)
def test_inlined_code_is_named_after_what_receives_it(body, names):
    functions = """
        def filled(value):
            result = array(f32, 1)
            result[0] = value
            return result

        def walk(tensor, start):
            step = tensor[start]
            return step * step

        class Ring:
            def __init__(self):
                self.slots = filled(0)

        class Cursor:
            def __init__(self, at):
                first = at * 2
                self.first = first

            def show(self, tensor):
                tensor[self.first] = walk(tensor, 0)
    """
    assert [each.variable.name for each in statements_of(body, functions) if isinstance(each, Declare)] == names


def test_only_comments_on_run_time_code_are_kept():
    body = """
        # dropped: a constant
        WIDTH = 4  # dropped
        # dropped: the branch is decided here
        if WIDTH > 2:  # dropped
            # kept 1
            y[0] = a  # kept 2
        else:
            y[0] = 0  # dropped
        for i in unroll(2):
            # kept 3
            if i > 0 and k > 0:  # kept 4
                y[i] = a
        match WIDTH:  # dropped
            case 4:  # dropped
                y[2] = a
            case _:
                y[2] = 0  # dropped
        match k:  # kept 5
            # kept 6
            case 0:  # kept 7
                pass  # dropped
            case _:  # kept 8
                y[3] = a
    """
    texts = [each.text for each in statements_of(body) if isinstance(each, Comment)]
    assert texts == [f"kept {number}" for number in range(1, 9)]


def test_an_inlined_comment_appears_once():
    functions = "def put(tensor, at):\n    # Above.\n    tensor[at] = 1  # beside"
    source = source_of("cuda", "put(y, 0)\nput(y, 1)\nput(y, 2)", functions=functions)
    assert re.findall("// (Above|beside)", source) == ["Above", "beside"]


def test_in_a_function_an_argument_hides_a_librarys_name_unless_that_is_called(tmp_path):
    library = """
        library: other
        functions: |
          gain = 100
          def bias(v):
              return v + 1
    """
    spec = """
        kernel: k
        use: [other.yaml]
        args: {gain: i32, bias: i32, y: "out i32[1]"}
        launch: {cube_dim: 1, cubes: 1}
        functions: |
          def f():
              return bias(gain) * bias
        body: y[0] = f()
    """
    write_spec(tmp_path, library, "other.yaml")
    [(_, program)], y = compile_spec(write_spec(tmp_path, spec)).programs, np.zeros(1, np.int32)
    simulate(program, {"y": y}, {"gain": 2, "bias": 5})
    assert y.item() == 15
