"""When the first trip of a repeat reads the caller's input itself, and when a copy of it."""

import pytest
from commands import write_spec

from cubebuild.ir.order import starts
from cubebuild.project.compile import compile_spec

SPEC = """
kernel: k
args: {x: "in i32[1]", y: "out i32[1]"}
temporaries: {next: "i32[1]"}
launches:
  step:
    repeat: 2
    start: {y: x}
    swap: [y, next]
    launch: {cube_dim: 1, cubes: 1}
    body: |
      %s
      next[0] = y[0] + 1
"""


@pytest.mark.parametrize(("statement", "lent"), [("prefetch(y, 0)", [("y", "x")]), ("y[0] += 1", [])])
def test_a_write_takes_a_copy_and_a_hint_does_not(tmp_path, statement, lent):
    _, [(_, program)] = compile_spec(write_spec(tmp_path, SPEC % statement))
    assert starts(program.order) == lent


ALONE = "{launch: {cube_dim: 1, cubes: 1}, body: '%s'}"


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("pass", "if y[0] > 5: next[0] += 1"),
        ("pass", "if y[0] > 5: atomic_add(next[0], 1)"),
        ('next: "i32[1]"', 'next: "i32[1] zeroed"'),
        ('}\ntemporaries: {next: "i32[1]"}', ', next: "out i32[1]"}'),
        ("launches:", "launches:\n  border: " + ALONE % "next[0] = 0"),
        ("y[0] + 1", "y[0] + 1\n  after: {launch: {cube_dim: 1, cubes: 'next[0]'}, body: pass}"),
    ],
)
def test_a_partner_whose_old_values_can_be_seen_takes_a_copy(tmp_path, old, new):
    _, [(_, program)] = compile_spec(write_spec(tmp_path, (SPEC % "pass").replace(old, new)))
    assert starts(program.order) == []
