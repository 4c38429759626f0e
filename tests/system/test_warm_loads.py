"""`load` compiles only what is called, only once, and never serves what an edit has outdated."""

import copy
import inspect
import multiprocessing
import os
import pickle
import pydoc
import shutil
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from commands import write_spec
from toolchains import ROOT, needs

import cubebuild
from cubebuild import CubebuildError, load
from cubebuild.api import compiling, memo
from cubebuild.frontend import program
from cubebuild.support.resources import TARGETS

SPEC = """
    kernel: shift
    doc: Adds a little.
    use: [outer.yaml, types.yaml]
    variants:
      T: [f32, i32]
    args:
      x: in T[n]
      y: out T[n]
      by: i32 = 0
      z: out T[m]
    launch: {cube_dim: 4, units: max(n, m)}
    body: |
      if ABSOLUTE_POS < n:
          y[ABSOLUTE_POS] = x[ABSOLUTE_POS] + T(by + 1 + outer() + 1000 * tiny.bits)
      if ABSOLUTE_POS < m:
          z[ABSOLUTE_POS] = 0
""".replace("max(n, m)", '"max(n, m)"')
FILES = {
    "spec.yaml": SPEC,
    "outer.yaml": "library: outer\nuse: [inner.yaml]\nfunctions: |\n  def outer():\n      return 10 + inner()\n",
    "inner.yaml": "library: inner\nfunctions: |\n  def inner():\n      return 100\n",
    "types.yaml": "table: elements\nrows:\n  tiny: {exponent: 3, mantissa: 4}\n",
}
X = np.zeros(2, np.float32)


@pytest.fixture
def spec(tmp_path):
    return [write_spec(tmp_path, text, name) for name, text in FILES.items()][0]  # noqa: RUF015


@pytest.fixture
def lowered(monkeypatch):
    """The symbol of each variant that goes through the front end."""
    found, build = [], program.build_program
    monkeypatch.setattr("cubebuild.project.compile.build_program", lambda *a: found.append(a[1].symbol) or build(*a))
    return found


def first(kernel, x=X):
    return kernel(x, m=1)[0][0]


def edit(path, old, new):
    """Nothing but its content shows it."""
    before, text = path.stat(), path.read_text()
    assert old in text
    path.write_text(text.replace(old, new))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def python(script, **environment):
    environment = {**os.environ, "PYTHONDONTWRITEBYTECODE": "", **environment}
    done = subprocess.run([sys.executable, "-P", "-c", script], env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def test_only_the_variant_that_is_called_is_lowered(lowered, monkeypatch, tmp_path):
    monkeypatch.setenv("CUBEBUILD_CACHE", str(tmp_path))
    for _ in range(2):
        assert load("saxpy", "sim")(2.0, *np.ones((2, 3), np.float16)).tolist() == [3, 3, 3]
    assert lowered == ["saxpy_f16_L1"]


def test_a_fault_of_some_variants_waits_for_their_call(spec):
    edit(spec, "= x[ABSOLUTE_POS] +", "= (x[ABSOLUTE_POS] & 1) +")
    kernel = load(spec, "sim")
    assert first(kernel, np.int32([3])) == 8112
    with pytest.raises(CubebuildError, match=r"(?s)spec.yaml:14:.*in the variant T=f32"):
        first(kernel)


@needs("cpu")
def test_a_warm_process_loads_no_part_of_the_compiler_and_builds_no_library(tmp_path):
    wrapper, log = tmp_path / "cc", tmp_path / "log"
    wrapper.write_text(f'#!/bin/sh\necho "$@" >> {log}\nexec cc "$@"\n')
    wrapper.chmod(0o755)
    script = """if True:
        import sys, cubebuild, numpy
        print(cubebuild.load("swiglu", "cpu")(numpy.zeros((1, 2, 4), "f4")).sum(), *sys.modules)
    """
    heavy = {"cubebuild.frontend", "cubebuild.fusion", "cubebuild.passes", "cubebuild.codegen.generate", "jinja2"}
    assert heavy <= set(python(script, CC=str(wrapper)).split()) and "-shared" in log.read_text()
    log.unlink()
    total, *modules = python(script, CC=str(wrapper)).split()
    assert total == "0.0" and "-shared" not in log.read_text()
    assert not {*heavy, "cubebuild.simulator", "ml_dtypes"} & set(modules)
    edit(wrapper, "exec cc", "exec cc -DANOTHER_COMPILER")
    python(script, CC=str(wrapper))
    assert "-shared" in log.read_text()


@pytest.mark.parametrize(
    ("file", "old", "new", "value"),
    [
        ("spec.yaml", "by + 1", "by + 2", 8112),
        ("outer.yaml", "10", "20", 8121),
        ("inner.yaml", "100", "200", 8211),
        ("types.yaml", "mantissa: 4", "mantissa: 3", 7111),
    ],
)
def test_an_edit_is_noticed_by_later_loads_alone(spec, lowered, file, old, new, value):
    assert first(load(spec, "sim")) == 8111
    earlier, count = load(spec, "sim"), len(lowered)
    assert (first(earlier), len(lowered)) == (8111, count)
    edit(spec.with_name(file), old, new)
    assert first(earlier, np.int32([0])) == 8111
    assert first(later := load(spec, "sim")) == first(later, np.int32([0])) == value


def test_a_library_that_comes_to_hide_another_is_noticed(spec):
    edit(spec.with_name("outer.yaml"), "inner.yaml", "inner")
    assert first(load(spec, "sim")) == 8111
    write_spec(spec.parent, FILES["inner.yaml"].replace("100", "300"), "inner")
    assert first(load(spec, "sim")) == 8311


@needs("cpu")
def test_a_projects_target_and_its_templates_are_noticed(spec):
    assert first(load(spec, "cpu")) == 8111
    table = write_spec(spec.parent, "{target: cpu, extends: cpu}", "targets/cpu/target.yaml")
    shell = write_spec(spec.parent, (TARGETS / "cpu/kernel.j2").read_text(), "targets/cpu/kernel.j2")
    shell.write_text("{% filter replace('8111', '5') %}" + shell.read_text() + "{% endfilter %}")
    edit(spec, "by + 1", "1")
    assert first(load(spec, "cpu")) == 5
    earlier = load(spec, "cpu")
    edit(shell, "'5'", "'6'")
    assert first(earlier, np.int32([0])) == first(load(spec, "cpu")) == 6
    edit(shell, "'6'", "'5'")
    assert first(load(spec, "cpu"), np.int32([0])) == 5
    edit(table, "extends: cpu", "extends: cpu, operations: {add: {float: '{0} - {1}', any: '{0} + {1}'}}")
    assert first(load(spec, "cpu")) == -5


@needs("vulkan", "glslang")
def test_a_header_of_the_users_own_file_is_noticed(tmp_path):
    shader = """
        #version 450
        #extension GL_GOOGLE_include_directive : require
        #include "value.h"
        layout(local_size_x = 1) in;
        layout(binding = 0) buffer Y { float y[]; };
        void main() { y[0] = VALUE + 10; }
    """
    text = """
        kernel: own
        args: {y: "out f32[1]"}
        launch: {cube_dim: 1, cubes: 1}
        sources: {vulkan: {file: own.comp, params: [y]}}
    """
    header, file = write_spec(tmp_path, "#define VALUE 1\n", "value.h"), write_spec(tmp_path, shader, "own.comp")
    spec = write_spec(tmp_path, text)
    assert load(spec, "vulkan")() == 11
    edit(header, "1", "2")
    assert load(spec, "vulkan")() == 12
    edit(file, "10", "20")
    assert load(spec, "vulkan")() == 22


def test_an_edit_to_cubebuild_is_noticed(spec, tmp_path):
    package = shutil.copytree(ROOT / "cubebuild", tmp_path / "site/cubebuild", ignore=shutil.ignore_patterns("data"))
    (package / "data").symlink_to(ROOT / "cubebuild/data")
    script = f"import cubebuild, numpy; print(cubebuild.load({str(spec)!r}, 'sim')(numpy.float32([0]), m=1)[0][0])"
    assert python(script, PYTHONPATH=str(package.parent)) == "8111.0"
    with (package / "spec/declarations.py").open("a") as file:
        file.write("Declarations.default = lambda *_: 1\n")
    assert python(script, PYTHONPATH=str(package.parent)) == "8112.0"


def test_a_process_whose_package_has_changed_under_it_leaves_nothing_for_others(spec, lowered, monkeypatch):
    with monkeypatch.context() as patch:
        memo._version()
        patch.setattr(cubebuild, "IMPORTED_AT", Path(compiling.__file__).stat().st_ctime_ns)
        first(load(spec, "sim"))
    monkeypatch.setattr(cubebuild, "IMPORTED_AT", time.time_ns())
    first(load(spec, "sim"))
    assert lowered == ["shift_f32", "shift_f32"]


def test_an_entry_that_names_a_function_counts_as_absent(spec, monkeypatch, tmp_path):
    monkeypatch.setattr(memo.store, "load", lambda _: f"cos\nmkdir\n(V{tmp_path / 'made'}\ntR.".encode())
    monkeypatch.setattr("cubebuild.document.document.cached", lambda *given: given[-1]())
    assert first(load(spec, "sim")) == 8111
    assert not (tmp_path / "made").exists()


def test_a_kernel_goes_to_a_spawned_process_with_its_pins(spec, monkeypatch):
    monkeypatch.chdir(spec.parent)
    kernel = load("spec.yaml", "sim", variants={"T": "i32"})
    monkeypatch.chdir(ROOT)
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        assert pool.submit(kernel, np.int32([1]), m=1).result()[0].tolist() == [8112]
        with pytest.raises(CubebuildError, match="must be int32"):
            pool.submit(kernel, X, m=1).result()
    assert copy.deepcopy([kernel])[0] is kernel
    assert str(ROOT).encode() not in pickle.dumps(load("saxpy", "sim"))


def test_a_kernel_tells_its_signature(spec):
    kernel = load(spec, "sim")
    shown = "(x: 'in T[n]', y: 'out T[n]' = None, by: 'i32' = 0, z: 'out T[m]' = None, *, m: 'size' = None)"
    assert str(inspect.signature(kernel)) == shown
    assert inspect.signature(kernel).bind(X, m=1).arguments.keys() == {"x", "m"}
    assert all(part in pydoc.render_doc(kernel) for part in (shown, "Adds a little.", "T is one of `f32`, `i32`."))
