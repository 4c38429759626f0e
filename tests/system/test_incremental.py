"""`gen` compiles what an edit touches and nothing else, and gives the bytes that a cold run gives."""

import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from commands import ADD, contents, cubebuild, write_spec
from tiers import slow
from toolchains import ROOT, needs

from cubebuild.build import parallel, state
from cubebuild.build.incremental import update
from cubebuild.project.outputs import Request
from cubebuild.support.resources import SPECS, TARGETS

OUT = Path("generated")
COMMAND = [sys.executable, "-m", "cubebuild"]


def library(name, value, use="[]"):
    return f"library: {name}\nuse: {use}\nfunctions: |\n  def {name}(v):\n      return {value}\n"


def user(name, use, call):
    return ADD.replace("kernel: add", f"kernel: {name}\n    use: {use}").replace(
        "left + right", f"left + {call}(right)"
    )


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    (tmp_path / "project").mkdir()
    monkeypatch.chdir(tmp_path / "project")
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    write_spec("my lib", library("inner", "v + v"), "inner.yml")
    write_spec("my lib", library("outer", "inner(v) + v", "inner"), "outer.yaml")
    write_spec("specs", ADD, "plain.yaml")
    write_spec("specs", user("direct", "../my lib/inner", "inner"), "direct.yaml")
    write_spec("specs", user("indirect", "../my lib/outer.yaml", "outer"), "indirect.yaml")


def compiled(*targets):
    """The specs that a run compiles. Its output must be that of a run which remembers nothing."""
    names = {path.stem for path in update(Request([Path("specs")], OUT, targets or ["opencl"])).compiled}
    cold = Path("..", os.urandom(4).hex())
    update(Request([Path("specs")], cold, targets or ["opencl"]))
    assert contents(OUT) == contents(cold)
    return names


def edit(path, old, new):
    """It keeps the file's time, which must not be what tells."""
    path, before = Path(path), Path(path).stat()
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def test_editing_a_library_function_rebuilds_exactly_its_users():
    assert compiled() == {"plain", "direct", "indirect"}
    Path("specs/plain.yaml").touch()
    assert compiled() == set()
    edit("my lib/outer.yaml", "+ v", "- v")
    assert compiled() == {"indirect"}
    edit("my lib/inner.yml", "v + v", "v * v")
    assert compiled() == {"direct", "indirect"}
    write_spec("my lib", library("inner", "-v"), "inner.yaml")  # which comes before inner.yml
    assert compiled() == {"direct", "indirect"}


def test_a_targets_table_and_templates_are_inputs():
    write_spec("targets/mine", "target: mine\nextends: opencl\nextension: .a\n", "target.yaml")
    compiled("mine")
    edit("targets/mine/target.yaml", ".a", ".b")
    assert len(compiled("mine")) == 3
    write_spec("targets/mine", "// first\n" + (TARGETS / "opencl/kernel.j2").read_text(), "kernel.j2")
    assert len(compiled("mine")) == 3
    edit("targets/mine/kernel.j2", "first", "other")
    assert len(compiled("mine")) == 3
    assert (OUT / "mine/add_f32.b").read_text().startswith("// other\n")


def test_every_shipped_file_is_an_input(monkeypatch):
    shutil.copytree(SPECS, "shipped")
    monkeypatch.setattr(state, "SPECS", Path("shipped"))
    monkeypatch.setattr(state, "package_digest", state.package_digest.__wrapped__)
    compiled()
    write_spec("shipped/new", "a template", "file.yaml")
    assert len(compiled()) == 3


def test_the_files_of_a_deleted_spec_go_and_no_others():
    cubebuild("gen", "-t", "opencl")
    write_spec(OUT, "by hand", "opencl/direct_mine.cl")
    before = contents(OUT)
    Path("specs/direct.yaml").unlink()
    cubebuild("gen", "specs/plain.yaml", "-t", "opencl")
    assert contents(OUT) == before
    cubebuild("gen", "-t", "opencl")
    assert before.keys() - contents(OUT).keys() == {"opencl/direct_f32.cl", "opencl/direct_i32.cl"}


def test_require_excludes_combinations_of_variants():
    variants = "[f32, i32]\n      MODE: [fast, exact]\n    require: not (T == i32 and MODE == 'fast')"
    spec = write_spec(".", ADD.replace("[f32, i32]", variants))
    assert cubebuild("gen", spec, "-t", "opencl").status == 0
    assert {file.stem for file in (OUT / "opencl").iterdir()} == {"add_f32_fast", "add_f32_exact", "add_i32_exact"}
    write_spec(".", ADD + "    exclude: [{T: i32}]")
    assert "`require: not (" in cubebuild("check", spec).err


@slow
@pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")
def test_output_is_the_same_for_any_hash_seed_locale_folder_and_number_of_jobs(monkeypatch):
    shutil.copy(SPECS / "kernels/normalise/softmax.yaml", "specs")
    edit("specs/plain.yaml", "kernel: add", "kernel: größe\ndoc: İstanbul, 1,5 µm")
    pools, in_pool = [], parallel._in_pool
    monkeypatch.setattr(parallel, "_WORTH_A_POOL", 0)
    monkeypatch.setattr(parallel, "_in_pool", lambda *given: (pools.append(given), in_pool(*given))[1])
    assert (cubebuild("gen", "-j", 3, "--set", "T=f32").status, len(pools)) == (0, 1)
    for seed, locale in (("1", "C"), ("2", "tr_TR.UTF-8")):
        environment = os.environ | {"PYTHONHASHSEED": seed, "LC_ALL": locale}
        command = [*COMMAND, "gen", Path("specs").resolve(), "-o", seed, "-j", "1", "--set", "T=f32"]
        subprocess.run(command, cwd="..", env=environment, check=True, capture_output=True)
        assert contents(Path("..", seed)) == contents(OUT)


@pytest.mark.skipif(not parallel.CAN_FORK, reason="only forks share the variants of one spec")
@pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")
def test_the_variants_of_one_spec_are_shared_out_with_the_same_files_and_warnings(monkeypatch):
    edit("specs/plain.yaml", "[f32, i32]", "[f32, i32, u32, f64]")
    pools, in_pool = [], parallel._in_pool
    monkeypatch.setattr(parallel, "_WORTH_A_POOL", 0)
    monkeypatch.setattr(parallel, "_in_pool", lambda *given: (pools.append(given), in_pool(*given))[1])
    alone, shared = (cubebuild("gen", "specs/plain.yaml", "-j", count, "-o", count) for count in (1, 2))
    assert (alone.status, shared.status, len(pools)) == (0, 0, 1)
    assert contents(Path("1")) == contents(Path("2"))
    assert "f64" in alone.err and alone.err == shared.err


@needs("make")
def test_make_reruns_gen_by_the_depfile():
    Path("Makefile").write_text("generated/manifest.json:\n\tfalse\n-include kernels.d\n")
    assert cubebuild("gen", "-t", "opencl", "--depfile", "kernels.d").status == 0

    def is_due(*options):
        return subprocess.run(["make", "--question", *options], capture_output=True).returncode

    assert (is_due(), is_due("--what-if", "Makefile")) == (0, 0)
    for input in ("specs/../my lib/inner.yml", "specs", TARGETS / "opencl/kernel.j2", SPECS / "tables/operations.yaml"):
        assert is_due("--what-if", input) == 1, input
    Path("specs/direct.yaml").unlink()
    assert is_due() == 1
    cubebuild("gen", "-t", "opencl", "--depfile", "kernels.d")
    Path("specs/plain.yaml").touch()
    cubebuild("gen", "-t", "opencl", "--depfile", "kernels.d")
    assert is_due() == 0


def test_watch_follows_edits_and_outlives_an_error():
    command = ["timeout", "120", *COMMAND, "gen", "-t", "opencl", "--watch"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as watcher:

        def next_round():
            lines = []
            while not (line := watcher.stdout.readline()).startswith("Watching"):
                assert line, lines
                lines.append(line)
            return "".join(lines)

        try:
            assert "compiled 3 of 3" in next_round()
            write_spec("my lib", library("outer", "nonsense"), "outer.yaml")
            assert "outer.yaml:5:14: error" in next_round()
            write_spec("my lib", library("outer", "-v"), "outer.yaml")
            assert "compiled 1 of 3" in next_round()
            write_spec("specs/more", ADD.replace("kernel: add", "kernel: new"))
            assert "wrote generated/opencl/new_f32.cl" in next_round()
        finally:
            watcher.send_signal(signal.SIGINT)
        assert (watcher.stdout.read().strip(), watcher.wait()) == ("", 130)
