"""`cubebuild lsp`, over its real protocol. Characters of two, three and four bytes stand before each cursor."""

import asyncio
import os
import random
import time
from contextlib import nullcontext
from itertools import pairwise

import pytest
from commands import cubebuild
from editor import Editor, printed, shown
from tiers import sampled
from toolchains import ROOT

from cubebuild.lsp import installed
from cubebuild.lsp.pool import Pool
from cubebuild.lsp.reading.reader import Reader
from cubebuild.lsp.snapshot import Snapshot
from cubebuild.support.worker import WorkerLost

LIBRARY = '''\
library: shapes
doc: Shapes.
structs:
  Point: {doc: "é→😀", fields: {east: f32, north: f32}}
  Dot: {fields: {at: Point, mass: f32}}
functions: |
  é𠀀 = 2; GAIN = 3
  def scaled(value, by):
      """Multiplies by the gain."""
      return value * by * GAIN
  class Tally:
      def __init__(self, start):
          self.total = start
      def add(self, more):
          self.total += more
'''
KERNEL = """\
kernel: weigh
use: [shapes.yaml, reduce]
variants: {T: [f32, f16]}
args: {é𠀀: f32, dots: "in Dot[n]", x: "in T[n]", y: "out T[n]"}
compute: |
  é中𠀀 = 1; heavy = x * dots.mass
  y = heavy * é𠀀 * 3
launch: {cube_dim: 64, units: n}
body: |
  i = ABSOLUTE_POS  # é→😀
  if i < n:
      é中𠀀 = 0; value = x[i]; dot = dots[i]
      total = 0.0
      for step in range(n):
          é中𠀀 = 1; total += f32(step)
      y[i] = T(é𠀀 * scaled(f32(value), dot.mass))
"""


@pytest.fixture(scope="module")
def editor():
    with Editor() as editor:
        yield editor


@pytest.fixture
def spec(editor, tmp_path):
    (tmp_path / "shapes.yaml").write_text(LIBRARY, encoding="utf-8")
    yield tmp_path / "weigh.yaml"
    for path in list(editor.texts):
        editor.close(path)


def hover(editor, path, before):
    return editor.ask("hover", path, before)["contents"]["value"]


def offered(editor, path, text, before):
    editor.type(path, text)
    return {item["label"] for item in editor.ask("completion", path, before)}


def test_diagnostics_come_from_unsaved_text_and_name_the_variant(editor, spec):
    assert editor.diagnostics(spec, KERNEL) == []
    [error] = editor.diagnostics(spec, text := KERNEL.replace("f32(step)", "f32(step) * value"))
    assert editor.text_in(text, error["range"]) == "f32(step) * value"
    assert error["message"].endswith("note: in the variant T=f16") and not spec.exists()


@pytest.mark.parametrize(
    "edits",
    [
        [("f32(step)", "f32(stop)"), ("kernel: weigh", "\n\nkernel: weigh")],
        [("x * dots.mass", "x * dots.weight")],
        [("f32, f16", "f32, f16, c32")],
        [('y: "out', 'y: "in')],
        [("cube_dim: 64", "cube_dim: n")],
        [("body:", "tests: [{sizes: {m: 1}}]\nbody:")],
        [("body:", "tests: [{inputs: {x: {file: absent.npy}}}]\nbody:")],
        [("body:", "targets: [cude]\nbody:")],
        [("body:", "functions: |\n  def scaled(value): return value\nbody:")],
        [("body:", "functions: |\n  unused()\nbody:")],
        [("shapes.yaml, reduce", "reduce")],
        [("launch: {", "launch: [")],
    ],
)
def test_after_each_edit_the_diagnostics_are_those_of_check(editor, spec, edits):
    text = KERNEL
    assert editor.diagnostics(spec, text) == []
    for old, new in edits:
        spec.write_text(text := text.replace(old, new), encoding="utf-8")
        assert shown(editor.diagnostics(spec, text)) == printed(cubebuild("check", spec).err) != []
    assert editor.diagnostics(spec, KERNEL) == []


def test_an_unsaved_library_is_checked_through_the_kernels_that_use_it(editor, spec):
    library = spec.with_name("shapes.yaml")
    assert editor.diagnostics(spec, KERNEL) == []
    editor.type(library, text := LIBRARY.replace("GAIN = 3", "GAIN = lost"))
    editor.wait_until(lambda: editor.published[spec.as_uri()])
    [there], [here] = editor.published[library.as_uri()], editor.published[spec.as_uri()]
    assert editor.text_in(text, there["range"]) == "lost"
    assert here["message"].startswith("in shapes.yaml: unknown name `lost`")
    assert editor.text_in(KERNEL, here["range"]) == "scaled(f32(value), dot.mass)"
    editor.close(library)
    editor.wait_until(lambda: not editor.published[spec.as_uri()] and not editor.published[library.as_uri()])


def test_an_unsaved_shipped_library_counts_too(editor, spec):
    library = (ROOT / "specs/lib/reduce.yaml").resolve()
    assert editor.diagnostics(spec, KERNEL + "  whole = cube_sum(1.0)\n") == []
    editor.type(library, library.read_text(encoding="utf-8").replace("def cube_sum(", "def cube_total("))
    editor.wait_until(lambda: editor.published[spec.as_uri()])
    assert editor.published[spec.as_uri()][0]["message"].startswith("unknown name `cube_sum`")


def test_completion_of_keys(editor, spec):
    top = offered(editor, spec, KERNEL + "# é😀\nfast", "\nfast")
    assert {"fast_math", "tests"} <= top and not {"args", "cube_dim"} & top
    assert "resident" in offered(editor, spec, KERNEL.replace("units: n}", "units: é𠀀, re}"), "é𠀀, re")
    nested = "kernel: k\nstrategies:\n  é𠀀:\n    launches:\n      a:\n        launches:\n          b:\n            rep"
    assert "repeat" in offered(editor, spec, nested, " rep")
    assert offered(editor, spec, KERNEL + "tests:\n  - {name: é😀, sizes: {}}", "sizes: {") == {"n"}
    assert offered(editor, spec, KERNEL + "bounds: ", "bounds: ") == {"checked", "unchecked"}
    assert "tiles" in offered(editor, spec, "kernel: k\nuse: [é😀, ", "😀, ")


def test_completion_in_half_typed_code(editor, spec):
    names = offered(editor, spec, KERNEL + "      if é𠀀 > max(1, ", "max(1, ")
    assert {"UNIT_POS", "sync_cube", "x", "n", "T", "total", "scaled", "cube_sum", "Dot"} <= names
    assert "heavy" not in names
    assert offered(editor, spec, KERNEL + "      f(é𠀀, dot.", "𠀀, dot.") == {"at", "mass"}
    assert offered(editor, spec, KERNEL + "      é𠀀 * dots[i + 1].at.no", "at.no") == {"east", "north"}
    assert offered(editor, spec, KERNEL + "      t = Tally(0)\n      é𠀀 * t.", "* t.") == {"total", "add"}
    in_compute = offered(editor, spec, KERNEL.replace("𠀀 * 3", "𠀀 * ("), "𠀀 * (")
    assert {"heavy", "cumsum", "x"} <= in_compute and not {"UNIT_POS", "scaled"} & in_compute
    assert offered(editor, spec, KERNEL, "# é→😀") == set()


def test_hover_gives_a_type_for_each_variant_and_a_functions_documentation(editor, spec):
    editor.diagnostics(spec, KERNEL)
    editor.diagnostics(spec, "# The types move with the code.\n" + KERNEL)
    assert hover(editor, spec, "0; val").endswith("- `f32` with T=f32\n- `f16` with T=f16")
    assert "total: f32\n" in hover(editor, spec, "1; tot") and "step: i32\n" in hover(editor, spec, "for st")
    assert "mass: f32" in hover(editor, spec, "dot.ma")
    assert "heavy: f32 with 1 axis" in hover(editor, spec, "1; hea")
    assert "- `in f16[n]` with T=f16" in hover(editor, spec, '"in Dot[n]", x')
    assert hover(editor, spec, "𠀀 * sca") == "```python\ndef scaled(value, by)\n```\n\nMultiplies by the gain."
    assert "units in a cube" in hover(editor, spec, "{cube_d")
    editor.diagnostics(library := spec.with_name("shapes.yaml"), LIBRARY)
    assert "by: f32" in hover(editor, library, "value, b")


def test_definitions_across_use(editor, spec):
    editor.type(spec, KERNEL)
    for before, file, line, name in [
        ("𠀀 * sca", "shapes.yaml", 7, "scaled"),
        ("dot.ma", "shapes.yaml", 4, "mass"),
        ('"in Do', "shapes.yaml", 4, "Dot"),
        ("use: [sha", "shapes.yaml", 0, "shapes"),
        ("𠀀 * scaled(f32(val", "weigh.yaml", 11, "value"),
        ("value = x", "weigh.yaml", 3, "x"),
    ]:
        found = editor.ask("definition", spec, before)
        assert (found["uri"], found["range"]["start"]["line"]) == (spec.with_name(file).as_uri(), line)
        assert editor.text_in(KERNEL if file == spec.name else LIBRARY, found["range"]) == name
    editor.type(spec, KERNEL + "  é𠀀 * cube_sum(")
    assert editor.ask("definition", spec, "* cube_s")["uri"] == (ROOT / "specs/lib/reduce.yaml").resolve().as_uri()


def test_colours(editor, spec):
    editor.type(spec, KERNEL + "      if (")
    tokens = editor.tokens(spec)
    assert tokens[:4] == [("é中𠀀", "variable"), ("=", "operator"), ("1", "number"), ("heavy", "variable")]
    kinds = {"ABSOLUTE_POS": "macro", "# é→😀": "comment", "for": "keyword", "scaled": "function", "f32": "type"}
    assert (kinds | {"T": "enumMember", "dots": "parameter", "mass": "property"}).items() <= set(tokens)
    editor.type(library := spec.with_name("shapes.yaml"), LIBRARY)
    kinds = {'"""Multiplies by the gain."""': "string", "by": "parameter", "Tally": "class", "add": "method"}
    assert kinds.items() <= set(editor.tokens(library))


@sampled()
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-32"])
def test_positions_with_a_byte_order_mark_and_crlf(spec, encoding, editor):
    text = '\ufeffargs: {é𠀀: f32, y: "out f32[n]"}\r\nkernel: k\r\nlaunch: {cube_dim: 1, units: n}\r\n'
    text += "body: |\r\n  y[0] = é𠀀 + lost\r\n"
    with nullcontext(editor) if encoding == editor.encoding else Editor(encoding) as own:
        assert own.capabilities["positionEncoding"] == encoding
        [error] = own.diagnostics(spec, text)
        assert own.text_in(text, error["range"]) == "lost"
        assert own.text_in(text, own.ask("definition", spec, "  y")["range"]) == "y"
        assert own.text_in(text, own.ask("hover", spec, "f32, y")["range"]) == "y"
        assert own.tokens(spec)[-3:] == [("é𠀀", "parameter"), ("+", "operator"), ("lost", "variable")]


def test_other_yaml_files_are_left_alone(editor, spec):
    (spec.parent / "specs").mkdir()
    (spec.parent / "cubebuild.yaml").write_text("specs: specs")
    others = {
        "ci.yml": "on: push\nbody: |\n  x = 1\n",
        "os.yaml": "kernel:\n  image: a\ninit: [\n",
        "specs/.a/b.yaml": "a: 1",
    }
    for name, text in others.items():
        editor.type(path := spec.parent / name, text)
        assert (editor.tokens(path), editor.ask("completion", path, ":"), editor.ask("hover", path, ":")) == (
            [],
            [],
            None,
        )
    assert editor.diagnostics(spec.parent / "specs/new.yaml", "kernal: k")
    assert "unknown key `target`" in editor.diagnostics(spec.parent / "cubebuild.yaml", "target: cuda")[0]["message"]
    assert not {(spec.parent / name).as_uri() for name in others} & editor.published.keys()


def test_a_reference_is_never_run(editor, spec):
    spec.with_name("answer.py").write_text(f"open({str(spec.with_name('ran'))!r}, 'w')\ndef f(x): return x\n")
    text = KERNEL[: KERNEL.index("compute")] + "reference: answer.py:f\n" + KERNEL[KERNEL.index("launch") :]
    assert editor.diagnostics(spec, text + "tests: [{sizes: {n: 1}}]") == []
    assert not spec.with_name("ran").exists()


def test_a_slow_check_blocks_nothing_and_gives_way_to_the_next_edit(editor, spec):
    slow = (
        KERNEL.replace("{T:", f"{{N: {list(range(1000))}, T:")
        + "      for j in unroll(20000):\n          y[j] = x[j]\n"
    )
    editor.type(spec, slow)
    assert "Multiplies" in hover(editor, spec, "* sca") and "value" in hover(editor, spec, "(f32(val")
    assert editor.diagnostics(spec.with_name("other.yaml"), KERNEL) == []
    assert spec.as_uri() not in editor.published
    assert editor.diagnostics(spec, KERNEL) == []


def test_a_worker_that_dies_or_overruns_costs_one_call():
    async def calls():
        pool = Pool(100, size=1, timeout=200)  # each function is given the 100
        try:
            with pytest.raises(WorkerLost):
                await pool.call(os._exit)
            with pytest.raises(TimeoutError):
                await asyncio.wait_for(pool.call(time.sleep), 2)
            return await asyncio.wait_for(pool.call(str), 50)
        finally:
            pool.close()

    assert asyncio.run(calls()) == "100"


@pytest.mark.parametrize("ending", ["\0", "\ud800", "a: " + "[" * 5000, "  " + "(" * 5000, "#" * 9_000_000], ids=len)
def test_the_server_outlives_any_text(editor, spec, ending):
    assert editor.diagnostics(spec, KERNEL + ending)
    editor.ask("completion", spec, "* sca")
    editor.ask("hover", spec, "* sca")
    assert editor.diagnostics(spec, KERNEL) == []


def test_the_reader_takes_a_text_cut_off_anywhere(spec, monkeypatch):
    monkeypatch.setattr("cubebuild.lsp.snapshot.UNSAVED", {})
    for whole in (KERNEL, LIBRARY):
        for cut in random.Random(0).sample(range(20, len(whole)), 30):
            lines = whole[:cut].split("\n")
            snapshot = Snapshot(spec, {str(spec.resolve()): whole[:cut].encode()}, 0)
            Reader().complete(snapshot, len(lines), len(lines[-1]) + 1)
            Reader().find(snapshot, len(lines), len(lines[-1]) + 1)
            spans = [token.span for token in Reader().colour(snapshot)]
            assert all(a.line < b.line or a.column + a.length <= b.column for a, b in pairwise(spans))


def test_without_pygls_it_says_what_to_install(monkeypatch):
    monkeypatch.setattr(installed, "version", lambda _: "1.3.1")
    done = cubebuild("lsp")
    assert done.status == 2 and "pip install 'cubebuild[lsp]'" in done.err
