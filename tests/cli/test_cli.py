"""The command line: `check`, `ir`, and calm under bad input."""

import os
import re
import subprocess
import sys
from importlib.metadata import version

import pytest
from commands import ADD, cubebuild, write_spec

from cubebuild.cli.app import COMMANDS
from cubebuild.ir.serialize import from_json


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_spec("specs", ADD, "add.yaml")


def test_version_and_help():
    assert cubebuild("--version") == (0, f"cubebuild {version('cubebuild')}\n", "", None)
    listing = cubebuild("--help").out
    assert all(f"\n  {command} " in listing for command in COMMANDS)


def test_all_errors_come_at_once_and_name_their_variants():
    write_spec(
        "specs",
        """
        kernel: faulty
        variants: {T: [f32, u8], L: [1, 2]}
        tune: {STEP: [1, 0]}
        args:
          x: in T[2]
          y: out T[2]
        compute: y = xx
        launch: {cube_dim: 2, cubes: 2 // STEP}
        body: y[UNIT_POS] = x[UNIT_POS]
        tests:
          - inputs: {x: [1, -1]}
        """,
    )
    write_spec("specs", ADD + "    targets: [opncl]", "targets.yaml")
    done = cubebuild("check")
    everywhere, tuned, narrow, other_file = done.err.split("\n\n")
    assert (done.status, done.out) == (2, "")
    assert everywhere.startswith("specs/spec.yaml:7:14: error: unknown name `xx`")
    assert "variant" not in everywhere
    assert tuned.endswith("T=f32, L=1, STEP=0; T=f32, L=2, STEP=0; T=u8, L=1, STEP=0; T=u8, L=2, STEP=0")
    assert narrow.startswith("specs/spec.yaml:11:21: error: ")
    assert "T=u8" in narrow
    assert "T=f32" not in narrow
    assert "did you mean `opencl`?" in other_file


def test_a_diagnostic_is_neither_wrapped_nor_read_as_markup():
    path = write_spec("[bold]" + "long " * 30, ADD.replace("x + y", "x[red] + y"))
    for command in ("check", "verify"):
        assert cubebuild(command, path).err.startswith(
            f"{path}:8:16: error: unknown name `red`\n 8 | compute: z = x[red]"
        )


def test_libraries_and_other_kernels_are_left_alone_by_set():
    write_spec("specs", "library: helpers\nfunctions: |\n  def one(): return 1\n", "helpers.yaml")
    write_spec("specs", re.sub(r"\bT\b", "U", ADD).replace("add", "other"))
    assert cubebuild("check", "--set", "T=i32").out == "No errors in 3 files (2 kernels, 3 variants).\n"


def test_ir_prints_each_variant():
    text = cubebuild("ir", "specs/add.yaml", "--set", "T=i32").out
    assert "add_i32" in text
    assert "add_f32" not in text
    lines = cubebuild("ir", "specs/add.yaml", "--json").out.splitlines()
    assert [from_json(line).symbol for line in lines] == ["add_f32", "add_i32"]


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("check absent", "there is no file or folder `absent`"),
        ("gen gelu", "`cubebuild add gelu` copies the shipped kernel"),
        ("ir specs/add.yaml -t cuda,hip", "`ir` takes one target"),
        ("check empty", "there is no .yaml or .yml file"),
        ("check --set T", "NAME=VALUE"),
        ("check --set t=f32", "did you mean `T`?"),
        ("check --set T=F32", "did you mean `f32`?"),
        ("gen -t opncl", "did you mean `opencl`?"),
        ("gen -t sim", "no sources"),
        ("gen -o specs/add.yaml/out", "specs/add.yaml/out"),
        ("verify -t gpu", "`cuda`"),
        ("verify -t simm", "did you mean `sim`?"),
        ("verify -k nothing", "no kernel or test matches `nothing`"),
        ("verify --timeout nan", "--timeout"),
        ("verify --jobs 0", "--jobs"),
        ("verify --from empty", "manifest.json"),
        ("verify -t sim --device gpu", "nothing matches `gpu`"),
        ("verfy", "verfy"),
    ],
)
def test_a_wrong_command_line_is_status_2(tmp_path, command, words):
    (tmp_path / "empty").mkdir()
    done = cubebuild(*command.split())
    assert done.status == 2
    assert words in done.err


def test_a_closed_pipe_is_quiet():
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([sys.executable, "-m", "cubebuild", "ir", "specs"], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert done.stderr == b""


def test_a_saved_plan_is_written_through_a_link_and_into_a_new_folder(tmp_path):
    spec = write_spec(".", "kernel: twice\nargs: {x: 'in f32[n]', y: 'out f32[n]'}\ncompute: y = 2 * x\n")
    link, real, direct = tmp_path / "link.json", tmp_path / "real.json", tmp_path / "new/plan.json"
    link.symlink_to(real)
    assert [cubebuild("plan", spec, "--json", path).status for path in (link, direct)] == [0, 0]
    assert link.is_symlink()
    assert real.read_bytes() == direct.read_bytes()


def test_check_and_gen_import_nothing_heavy():
    script = """
import contextlib, sys
from cubebuild.cli import main
for command in "check", "gen":
    with contextlib.suppress(SystemExit):
        main([command])
print(*sys.modules)
"""
    *said, modules = subprocess.check_output([sys.executable, "-c", script], text=True).splitlines()
    assert "wrote generated/manifest.json" in said
    packages = {module.partition(".")[0] for module in modules.split()}
    assert not packages & {"numpy", "ml_dtypes", "rich", "pyopencl", "wgpu", "cuda", "asyncio"}
    assert "cubebuild.runtime" not in modules
