"""No option and no `gen` replaces a file that is not cubebuild's to replace."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from commands import ADD, contents, cubebuild, write_spec
from tiers import sampled
from toolchains import ROOT, needs

from cubebuild.cli import file_kinds

DERIVED = "kernel: twice\nargs: {x: 'in f32[n]', y: 'out f32[n]'}\ncompute: y = 2 * x\ntests: [{sizes: {n: 5}}]\n"
VERIFY = ("verify", "-t", "sim", "-j", 1, "--set", "T=f32")
GEN = ("gen", "-t", "cpu", "--host", "c", "-j", 1)
BENCH = ("bench", "-t", "cpu", "--set", "T=f32", "--size", "n=64")
# Each command up to its path, by the name under which tests/stored has what the first release wrote for it.
WRITERS = {
    "verify.json": (*VERIFY, "--json"),
    "junit.xml": (*VERIFY, "--junit"),
    "page.html": (*VERIFY, "--html"),
    "table.md": (*VERIFY, "--markdown"),
    "plan.json": ("plan", "twice.yaml", "--json"),
    "gen.d": (*GEN, "--depfile"),
}
STORED = ROOT / "tests/stored/reports"


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_spec("specs", ADD)
    write_spec(".", DERIVED, "twice.yaml")


def refusal(*words):
    """What it says, once it is sure that it did and changed nothing."""
    before = contents(Path())
    done = cubebuild(*words)
    assert (done.status, done.out, contents(Path())) == (2, "", before)
    return done.err


@pytest.mark.parametrize("words", [*WRITERS.values(), (*BENCH, "--json")])
def test_only_a_file_of_the_options_own_kind_is_replaced(words):
    shutil.copytree(STORED, "reports")
    Path("link").symlink_to("specs/spec.yaml")
    Path("Makefile").write_text("generated/manifest.json: \\\n  specs/spec.yaml\n\tcubebuild gen\n")
    Path("notes.md").write_text(Path("reports/table.md").read_text() + "\nThe failure is the driver's.\n")
    Path("data.json").write_text('{"format": 1, "results": [{"score": 3}]}')
    Path("index.html").write_text("<!DOCTYPE html>\n<title>Mine</title>\n")
    others = [f"reports/{name}" for name, writer in WRITERS.items() if writer != words]
    for path in ("specs/spec.yaml", "link", "Makefile", "notes.md", "data.json", "index.html", *others):
        assert f"{words[-1]}: `{path}` exists and is not" in refusal(*words, path)
    assert "is not one" in refusal(*words, "specs")
    assert "Not a directory" in refusal(*words, "twice.yaml/report")


@sampled()
@pytest.mark.parametrize("name", WRITERS)
def test_a_report_replaces_an_earlier_one_through_a_link(name):
    stored = (STORED / name).read_bytes().replace(b"\n", b"\r\n")
    Path(name).write_bytes(stored)
    Path("link").symlink_to(name)
    assert cubebuild(*WRITERS[name], "link").status == cubebuild(*WRITERS[name], name).status == 0
    assert Path("link").is_symlink() and Path(name).read_bytes() not in (stored, b"")


def test_two_options_cannot_share_a_file():
    Path("link").symlink_to("out")
    for second in ("out", "specs/../out", "link", "OUT", "out/inner"):
        assert "--json and --junit both need" in refusal(*VERIFY, "--json", "out", "--junit", second)
    assert cubebuild(*VERIFY, "--json", os.devnull, "--junit", os.devnull).status == 0
    assert "for its own output" in refusal(*GEN, "--depfile", "generated/manifest.json")
    assert "for its own output" in refusal(*GEN, "--depfile", "generated/cpu/add.h")
    assert cubebuild(*GEN, "--depfile", "generated/inputs.d").status == 0


def test_empty_files_pipes_and_the_step_summary_are_written_to(monkeypatch):
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(Path("summary").absolute()))
    Path("summary").write_text("# The build\n")
    os.mkfifo("pipe")
    pipe = os.open("pipe", os.O_RDONLY | os.O_NONBLOCK)
    with Path("empty").open("w+b") as held, os.fdopen(pipe, "rb") as piped:
        assert cubebuild(*VERIFY, "--json", "empty", "--junit", "pipe", "--markdown", "summary").status == 0
        assert json.load(held)["results"] and b"<testsuites" in piped.read()
    assert Path("summary").read_text().startswith("# The build\n\n### cubebuild verify: 1 pass")


def test_standard_output_that_goes_to_a_log_keeps_the_log():
    Path("log").write_text("earlier\n")
    with Path("log").open("a") as log:
        command = [sys.executable, "-m", "cubebuild", "plan", "twice.yaml", "--json", "/dev/stdout"]
        subprocess.run(command, stdout=log, env=os.environ | {"PYTHONPATH": str(ROOT)}, check=True)
    assert Path("log").read_text().startswith("earlier\ntwice") and '"spec_name"' in Path("log").read_text()


@sampled()
@needs("cc")
@pytest.mark.parametrize("suffix", ["png", "svg", "pdf"])
def test_a_plot_replaces_only_a_roofline(suffix, monkeypatch):
    figure = pytest.importorskip("matplotlib.figure").Figure(figsize=(12, 4.5))
    figure.savefig(f"mine.{suffix}")
    assert "is not a plot of `bench`" in refusal(*BENCH, "--plot", f"mine.{suffix}")
    monkeypatch.setattr("cubebuild.bench.limits._ELEMENTS", 1 << 12)
    assert cubebuild(*BENCH, "--plot", f"plot.{suffix}", "--json", "bench.json").status == 0
    assert file_kinds.ROOFLINE.matches(Path(f"plot.{suffix}").read_bytes())
    assert file_kinds.FIGURES.matches(Path("bench.json").read_bytes())


def test_schemas_replace_only_schemas():
    write_spec("out", '{"title": "cubebuild kernel", "type": "object"}', "kernel.json")
    mine = write_spec("out", '{"debug": true}', "config.json")
    assert "`out/config.json` exists and is not" in refusal("schema", "-o", "out")
    mine.unlink()
    assert cubebuild("schema", "-o", "out").status == 0 and "properties" in Path("out/kernel.json").read_text()


@needs("cc")
def test_tune_leaves_another_tools_lock_file():
    Path("specs/spec.lock").write_text('[[package]]\nname = "mine"\n')
    assert "left as it is" in refusal("tune", "-t", "cpu")


@pytest.mark.parametrize("has_manifest", [False, True])
def test_gen_keeps_what_the_manifest_does_not_list(has_manifest):
    if has_manifest:
        cubebuild("gen", "-t", "cpu", "--set", "T=f32")
    files = [write_spec("generated/cpu", "// mine", name) for name in ("add.h", "add_i32.c")]
    files.append(Path("generated/cpu/add.host.c"))
    files[-1].symlink_to("nowhere")
    message = refusal(*GEN)
    assert all(f"\n  {file}" in message for file in files)
    for file in files:
        file.unlink()
    assert cubebuild(*GEN).status == 0


def test_gen_takes_back_its_own_files_when_the_manifest_is_lost():
    cubebuild(*GEN)
    whole = contents(Path("generated"))
    Path("generated/manifest.json").unlink()
    assert (cubebuild(*GEN).status, contents(Path("generated"))) == (0, whole)


def test_finishing_a_killed_run_keeps_a_file_that_was_written_since():
    cubebuild(*GEN, "-o", "generated/.cubebuild-committed")  # as a run leaves it that is killed before its first move
    mine = write_spec("generated/cpu", "// mine", "add.h")
    assert str(mine) in refusal(*GEN)
    mine.unlink()
    assert cubebuild(*GEN).out.endswith("up to date.\n")
