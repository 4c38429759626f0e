"""`gen --line-directives`, judged by the line tables that real compilers make of it."""

import re
import subprocess
from pathlib import Path

import pytest
from commands import contents, cubebuild, verify, write_spec
from tiers import sampled
from toolchains import needs

NAME = 'specs/é "a" \\b??/k.yaml'
SPEC = """
    kernel: lines
    use: reduce
    args:
      x: in f32[n, 8]
      y: out f32[n]
    compute: y = sum(where(x > 0, x * x + 1, x), axis=1)
    launch: {cube_dim: 4, cubes: n}
    functions: |
      def bent(v):
          return v * v + 1 if v > 0 else v
    body: |
      parts = array(f32, 2)
      for j in range(2):
          parts[j] = bent(x[CUBE_POS, 2 * UNIT_POS + j])
      total = cube_sum(parts[0] + parts[1])
      if UNIT_POS == 0:
          y[CUBE_POS] = total
    tests:
      - {name: t, sizes: {n: 3}}
"""


def generate(folder, monkeypatch, *targets):
    """By the project's setting, from a folder below its top."""
    write_spec(folder, SPEC, NAME)
    (folder / "cubebuild.yaml").write_text("line_directives: true\n")
    monkeypatch.chdir(folder / "specs")
    assert cubebuild("gen", folder / NAME, "-t", ",".join(targets), "-j", 1).status == 0
    return folder / "generated"


def line_table(path):
    """The lines of each file, by its base name."""
    table = subprocess.run(["readelf", "--debug-dump=decodedline", "-W", path], capture_output=True, check=True).stdout
    rows = re.findall(r"^(\S+) +(\d+) +(?:0x|0\b)", table.decode(errors="replace"), re.MULTILINE)
    return {name: {int(line) for other, line in rows if other == name} for name, _ in rows}


@needs("cpu")
def test_the_c_compiler_puts_the_spec_in_its_line_table(tmp_path, monkeypatch):
    source = generate(tmp_path, monkeypatch, "cpu") / "cpu/lines.c"
    subprocess.run(["cc", "-g", "-Wall", "-Werror", "-c", source, "-o", "k.o"], check=True)
    table = line_table("k.o")
    assert table["k.yaml"] >= {7, 10, 14, 15, 17} and table["reduce.yaml"]
    assert NAME.rpartition("/")[0].encode() in Path("k.o").read_bytes()
    lines = source.read_text().split("\n")
    assert any("run_cube(" in lines[number - 1] and ";" in lines[number - 1] for number in table["lines.c"])


@needs("cuda")
def test_nvrtc_puts_the_spec_in_its_line_table(tmp_path, monkeypatch):
    from cubebuild.runtime.toolchains import nvrtc

    source = (generate(tmp_path, monkeypatch, "cuda") / "cuda/lines.cu").read_text()
    monkeypatch.setattr(nvrtc, "_OPTIONS", (*nvrtc._OPTIONS, "-lineinfo"))
    Path("k.cubin").write_bytes(nvrtc.compile_cubin(source, "sm_80"))
    assert line_table("k.cubin")["k.yaml"] >= {10, 14, 17}


@sampled()
@pytest.mark.parametrize("target", [pytest.param(name, marks=needs(name)) for name in ("opencl", "metal")])
def test_the_sources_still_run(target, tmp_path, monkeypatch):
    assert verify("--from", generate(tmp_path, monkeypatch, target), "-t", target).status == 0


def test_only_directives_are_added_and_no_path_is_of_this_machine(tmp_path, monkeypatch):
    here, there = (generate(tmp_path / name, monkeypatch, "cuda", "wgsl") for name in ("here", "far/there"))
    marked = contents(there)
    assert contents(here) == marked
    paths = set(re.findall(r'#line \d+ "(.*)"', marked["cuda/lines.cu"].decode()))
    assert paths == {r"specs/\303\251 _a_ \134b\077\077/k.yaml", "cubebuild/specs/lib/reduce.yaml", "lines.cu"}
    assert cubebuild("gen", "-t", "cuda,wgsl", "-j", 1, "--no-line-directives").status == 0
    plain = contents(there)
    assert re.sub(rb"#line .*", b"", marked["cuda/lines.cu"]).split() == plain["cuda/lines.cu"].split()
    assert marked["wgsl/lines.wgsl"] == plain["wgsl/lines.wgsl"] and b"#line" not in plain["cuda/lines.cu"]
