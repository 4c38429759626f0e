"""`gen`: what it writes, what it removes, and what it leaves alone."""

import json
import os
import subprocess
import sys

import pytest
from commands import ADD, contents, cubebuild, write_spec

from cubebuild.build.manifest import read_manifest
from cubebuild.codegen.generate import generate
from cubebuild.project.compile import compile_spec
from cubebuild.tables.registry import Targets

NO_BODY = "kernel: twice\nargs: {x: f32, y: 'out f32[]'}\ncompute: y = 2 * x\n"


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_spec("specs", ADD, "add.yaml")


@pytest.fixture
def out(tmp_path):
    return tmp_path / "generated"


def listed(folder):
    return {record.path.as_posix() for record in read_manifest(folder).files}


def test_an_artifact_is_rebuilt_from_the_manifest(out):
    assert cubebuild("gen").status == 0
    programs = {variant.symbol: program for variant, program in compile_spec(out.parent / "specs/add.yaml").programs}
    records = read_manifest(out).files
    assert {(r.target, r.symbol) for r in records} == {(t, s) for t in Targets().names() for s in programs}
    for record in records:
        source = (out / record.path).read_bytes().decode()
        assert record.artifact(source) == generate(programs[record.symbol], Targets().get(record.target))
    assert set(contents(out)) == {*listed(out), "manifest.json"}


def test_output_is_the_same_from_another_process_and_folder(out, tmp_path):
    cubebuild("gen")
    environment = os.environ | {"PYTHONHASHSEED": "3", "LC_ALL": "C"}
    command = [sys.executable, "-m", "cubebuild", "gen", tmp_path / "specs", "-o", tmp_path / "other"]
    subprocess.run(command, cwd=out, env=environment, check=True, capture_output=True)
    assert contents(out) == contents(tmp_path / "other")
    assert not any(b"\r" in content or bytes(tmp_path) in content for content in contents(out).values())


def test_only_what_changed_is_written(out):
    cubebuild("gen", "-t", "opencl")
    (out / "opencl/add_i32.cl").write_text("edited")
    untouched = {name: (out / name).stat().st_ino for name in ("opencl/add_f32.cl", "manifest.json")}
    assert cubebuild("gen", "-t", "opencl").out.splitlines()[:-1] == ["wrote generated/opencl/add_i32.cl"]
    assert untouched == {name: (out / name).stat().st_ino for name in untouched}


def test_check_writes_nothing_and_shows_a_diff(out):
    assert cubebuild("gen", "--check").status == 1
    assert not out.exists()
    cubebuild("gen")
    assert cubebuild("gen", "--check").status == 0
    before = contents(out)
    write_spec("specs", ADD.replace("left + right", "right + left").replace(", i32", ""), "add.yaml")
    done = cubebuild("gen", "--check")
    changed = [line for line in done.out.splitlines() if "right + left" in line]
    assert (done.status, {line[0] for line in changed}) == (1, {"+"})
    assert f"--- generated/opencl/add_i32.cl\n+++ {os.devnull}" in done.out
    assert contents(out) == before


def test_only_its_own_stale_files_are_removed(out):
    write_spec("specs", ADD.replace("kernel: add", "kernel: other"), "other.yaml")
    cubebuild("gen", "-t", "opencl,wgsl")
    (out / "opencl/add_mine.cl").write_text("written by hand")
    before = listed(out)
    assert cubebuild("gen", "-t", "opencl", "--set", "T=f32").status == 0
    assert listed(out) == before

    spec = write_spec("specs", ADD.replace("i32]", "u32]"), "add.yaml")
    cubebuild("gen", spec, "-t", "opencl")
    assert listed(out) == before - {"opencl/add_i32.cl"} | {"opencl/add_u32.cl"}
    assert set(contents(out)) == {*listed(out), "manifest.json", "opencl/add_mine.cl"}


def test_a_kernel_is_only_for_its_own_targets(out):
    cubebuild("gen")
    write_spec("specs", ADD + "    targets: [wgsl]", "add.yaml")
    assert cubebuild("gen").status == 0
    assert set(contents(out)) == {"wgsl/add_f32.wgsl", "wgsl/add_i32.wgsl", "manifest.json"}


def test_what_cannot_be_expressed_is_a_warning_unless_the_target_is_named(out):
    write_spec("specs", NO_BODY.replace("f32", "f64"))
    named = cubebuild("gen", "-t", "metal")
    assert (named.status, out.exists()) == (2, False)
    assert named.err.startswith("specs/spec.yaml:2:8: error: `metal` cannot express the type f64")

    done = cubebuild("gen")
    assert (done.status, done.err.count("specs/spec.yaml:2:8: warning: ")) == (0, 1)
    assert [(r.kernel, r.target) for r in read_manifest(out).unsupported] == [("twice", "metal")]


def test_a_portable_limit_is_a_warning_and_a_manifest_entry(out):
    write_spec("specs", ADD.replace("cube_dim: 8", "cube_dim: 512"), "add.yaml")
    done = cubebuild("gen", "-t", "wgsl")
    [warning] = {warning for record in read_manifest(out).files for warning in record.warnings}
    assert (done.status, done.err.count(f": warning: {warning}")) == (0, 1)


@pytest.mark.parametrize("name", ["add", "ADD", "add_f32"])
def test_two_specs_cannot_share_a_symbol(out, name):
    write_spec("specs", NO_BODY.replace("twice", name))
    done = cubebuild("gen")
    assert (done.status, out.exists()) == (2, False)
    assert "specs/spec.yaml:1:9: error: two specs define" in done.err
    assert "specs/add.yaml:1:9: note" in done.err


def test_another_kernels_file_is_not_overwritten(out):
    cubebuild("gen")
    before = contents(out)
    rival = write_spec(".", ADD.replace("kernel: add", "kernel: add_f32").replace("[f32, i32]", "u32"))
    done = cubebuild("gen", rival)
    assert (done.status, contents(out)) == (2, before)
    assert "from the kernel `add`" in done.err


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda text: "<<<<<<<\n" + text, "not a manifest"),
        (lambda text: json.dumps({"name": "a web app"}), "not a manifest"),
        (lambda text: text.replace("add_i32.cl", "../../specs/add.yaml"), "not a manifest"),
        (lambda text: text.replace('"format": 1', '"format": 3'), "format 3"),
    ],
)
def test_a_manifest_that_cannot_be_read_is_left_alone(out, damage, words):
    cubebuild("gen", "-t", "opencl")
    (out / "manifest.json").write_text(damage((out / "manifest.json").read_text()))
    before = contents(out.parent)
    done = cubebuild("gen", "-t", "opencl")
    assert (done.status, contents(out.parent)) == (2, before)
    assert words in done.err
