"""Runs the command line in this process, on specs that a test writes."""

import io
import json
import tempfile
import textwrap
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from typing import NamedTuple

import pytest
from toolchains import needs

from cubebuild.cli import main
from cubebuild.tables.registry import Targets

# Every shipped target that has a runner, each behind its toolchain's gate.
RUNNABLE = [
    pytest.param(name, marks=needs(runner)) for name in Targets().names() if (runner := Targets().get(name).runner)
]

ADD = """
    kernel: add
    variants:
      T: [f32, i32]
    args:
      x: in T[n]
      y: in T[n]
      z: out T[n]
    compute: z = x + y
    launch: {cube_dim: 8, units: n}
    body: |
      if ABSOLUTE_POS < n:
          left, right = x[ABSOLUTE_POS], y[ABSOLUTE_POS]
          z[ABSOLUTE_POS] = left + right
    tests:
      - name: random
        sizes: {n: [0, 13]}
"""


class Done(NamedTuple):
    status: int
    out: str
    err: str
    results: list[dict] | None = None


def write_spec(folder, text, name="spec.yaml"):
    path = Path(folder, name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(textwrap.dedent(text).lstrip("\n"), encoding="utf-8")
    return path


def contents(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def cubebuild(*words):
    with redirect_stdout(io.StringIO()) as out, redirect_stderr(io.StringIO()) as err, pytest.raises(SystemExit) as end:
        main([str(word) for word in words])
    assert "internal error" not in err.getvalue()
    return Done(end.value.code, out.getvalue(), err.getvalue())


def verify(*words):
    return _with_results("verify", *words)


def prove(*words):
    return _with_results("prove", *words)


def _with_results(command, *words):
    """Those of `--json`, if it got that far. One worker, unless asked: each starts its own runtime."""
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder, "report.json")
        done = cubebuild(command, "-j", 1, *words, "--json", report)
        return done._replace(results=json.loads(report.read_bytes())["results"]) if report.exists() else done


def verdicts(results):
    return [(result["status"], result["evidence"]) for result in results]
