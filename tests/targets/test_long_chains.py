"""Long chains of terms and cases work everywhere, or are refused by a stated limit."""

import textwrap

import pytest
from commands import RUNNABLE, cubebuild, write_spec
from tiers import sampled

from cubebuild.ir import walk
from cubebuild.ir.serialize import from_json, to_json
from cubebuild.project.compile import compile_spec

CASES = range(256)
IS_CASE = "((x >= 0) & (x < 256))"
TRIPLED = f"where({IS_CASE}, 3 * x, -1)"


def joined(separator, pattern, numbers=CASES):
    return separator.join(pattern.replace("K", str(number)) for number in numbers)


def spec_with(body, expect, functions="pass"):
    indented = (textwrap.indent(text, "  ") for text in (functions, f"i = ABSOLUTE_POS\nv = x[i]\n{body}"))
    return (
        'kernel: chain\nargs: {{x: "in i32[64]", y: "out i32[64]"}}\nlaunch: {{cube_dim: 16, cubes: 4}}\n'
        "functions: |\n{}\nbody: |\n{}\n".format(*indented).replace("functions: |\n  pass\n", "")
        + f'tests: [{{inputs: {{x: "arange(64) * 5 - 3"}}, expect: {{y: "{expect}"}}}}]\n'
    )


CHAINS = {
    "match": ("match v:\n" + joined("", "  case K:\n    r = 3 * K\n") + "  case _:\n    r = -1\ny[i] = r", TRIPLED),
    "match that returns": (
        "y[i] = pick(v)",
        TRIPLED,
        "def pick(v):\n  match v:\n" + joined("", "    case K:\n      return 3 * K\n") + "  return -1",
    ),
    "match in a loop": (
        "y[i] = -1\nfor j in range(v, v + 2):\n  match j:\n"
        + joined("", "    case K if j == v:\n      y[i] += 3 * K + 1\n"),
        TRIPLED,
    ),
    "elif": (
        joined("el", "if v == K:\n  y[i] = v\n", range(100)) + "else:\n  y[i] = 0",
        "where((x >= 0) & (x < 100), x, 0)",
    ),
    "returns": (joined("", "if v == K:\n  y[i] = 3 * K\n  return\n") + "y[i] = -1", TRIPLED),
    "continues": (
        "for j in range(v, v + 2):\n"
        + joined("", "  if j == K + 1:\n    y[i] = 3 * K\n    continue\n")
        + "  y[i] = -1",
        TRIPLED,
    ),
    "and": (f"y[i] = i32(not ({joined(' and ', 'v != K')}))", f"i32{IS_CASE}"),
    "or": (f"y[i] = i32({joined(' or ', 'v == K')})", f"i32{IS_CASE}"),
    "in": (f"y[i] = i32(v in ({joined(', ', 'K')}))", f"i32{IS_CASE}"),
    "alternatives": (f"y[i] = 0\nmatch v:\n  case {joined(' | ', 'K')}:\n    y[i] = 1", f"i32{IS_CASE}"),
    "comparisons": (f"y[i] = i32({joined(' < ', 'v + K')} < 300)", "i32(x + 255 < 300)"),
    "sum": (f"y[i] = sum(({joined(', ', 'v ^ K')}))", "sum(x[:, None] ^ arange(256), axis=1)"),
    "max": (f"y[i] = max({joined(', ', 'v ^ K')})", "max(x[:, None] ^ arange(256), axis=1)"),
}


def depth_of(block):
    return 1 + max((depth_of(inner) for statement in block for inner in walk.blocks(statement)), default=0)


@sampled()
@pytest.mark.parametrize("name", CHAINS)
def test_a_long_chain_is_right_and_shallow(tmp_path, name):
    spec = write_spec(tmp_path, spec_with(*CHAINS[name]))
    done = cubebuild("verify", spec, "-t", "sim")
    assert done.status == 0, done.err[:999]
    body = compile_spec(spec).programs[0].program.kernels[0].body
    assert depth_of(body) < 24
    assert not any(walk.is_deeper_than(part, 36) for each in walk.statements(body) for part in walk.parts(each))


@sampled()
@pytest.mark.parametrize("target", RUNNABLE)
def test_every_target_takes_a_long_match(tmp_path, target):
    done = cubebuild("verify", write_spec(tmp_path, spec_with(*CHAINS["match"])), "-t", target)
    assert done.status == 0, done.err[:999]


@pytest.mark.parametrize(
    "body",
    [
        f"y[i] = {joined('', 'K if v == K else ', range(65))} 0",
        "".join(f"{' ' * k}if v != {k}:\n" for k in range(65)) + " " * 65 + "y[i] = 0",
    ],
    ids=["expression", "statement"],
)
def test_deep_conditions_are_refused(tmp_path, body):
    done = cubebuild("check", write_spec(tmp_path, spec_with(body, 0)))
    assert done.status == 2
    assert "limit of 64 levels" in done.err


@pytest.mark.parametrize(("separator", "term", "length"), [(" and ", "n + K", 102), (" or ", "n // (103 - K)", 1)])
def test_a_long_chain_in_a_shape(tmp_path, separator, term, length):
    text = f"""
        kernel: shaped
        args: {{x: "in i32[n]", y: "out i32[{joined(separator, term, range(100 + (length == 1)))}]"}}
        launch: {{cube_dim: 1, cubes: y.size}}
        body: y[CUBE_POS] = len(y)
        tests: [{{sizes: {{n: 3}}, expect: {{y: {length}}}}}]
    """
    done = cubebuild("verify", write_spec(tmp_path, text), "-t", "sim")
    assert done.status == 0, done.err[:999]


@pytest.mark.parametrize(
    ("shift", "says"),
    [
        ("v << 32", "32 shifts by 0"),
        ("i32(u8(v) >> 9)", "9 shifts by 1"),
        ("v >> -1", "-1 shifts by 31"),
        ("v << 31", ""),
    ],
)
def test_a_constant_shift_past_the_width_warns(tmp_path, shift, says):
    spec = write_spec(tmp_path, spec_with(f"y[i] = {shift}", 0))
    for command in (["check"], ["gen", "-t", "opencl", "-t", "wgsl", "-o", tmp_path / "out"]):
        done = cubebuild(*command, spec)
        assert done.status == 0
        assert done.err.count("warning: a shift count") == bool(says)
        assert says in done.err
    assert says in cubebuild("verify", spec, "-t", "sim").err
    program = compile_spec(spec).programs[0].program
    assert from_json(to_json(program)).warnings == program.warnings
