"""The `cpu` target: its threads, its memory, and its files in a user's own build."""

import os
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from building import TARGETS, source_of
from commands import verify, write_spec
from numpy.testing import assert_array_equal
from tiers import slow
from toolchains import PROGRAMS, ROOT, needs

import cubebuild
from cubebuild.codegen.generate import generate
from cubebuild.project.compile import compile_spec

pytestmark = needs("cpu")

COMPILERS = [pytest.param(PROGRAMS[name], marks=needs(name)) for name in ("cc", "clang")]
STRICT = ["-std=c11", "-Wall", "-Wextra", "-Wshadow", "-Werror"]

# Every cube counts its own visits, and keeps arrays far larger than a thread's stack across a barrier.
VISITS = """
    kernel: visits
    args:
      visits: inout i32[n]
      total: inout i32[1]
    launch: {cube_dim: 4, cubes: n}
    body: |
      far = shared(i32, 4, 1 << 20)
      own = array(i32, 1 << 20)
      at = (CUBE_POS * 7919 + 1048575) % (1 << 20)
      far[UNIT_POS, at] = CUBE_POS
      own[at] = UNIT_POS
      sync_cube()
      atomic_add(total[0], own[at])
      if UNIT_POS == 3:
          visits[CUBE_POS] += 1 + far[0, at] - CUBE_POS
"""
RUN_VISITS = """
import os, signal, sys, numpy, cubebuild
kernel = cubebuild.load(sys.argv[1], "cpu")

def threads_after_launches():
    before = len(os.listdir("/proc/self/task")) if sys.platform == "linux" else None
    for cubes in (0, 1, 2, 33, 100_003, 100_003, 5):
        visits, total = kernel(visits=numpy.zeros(cubes, "i4"), total=numpy.zeros(1, "i4"))
        assert (visits == 1).all() and total[0] == 6 * cubes, cubes
    assert before is None or len(os.listdir("/proc/self/task")) - before == int(os.environ["CUBEBUILD_THREADS"]) - 1

threads_after_launches()
if os.fork() == 0:
    signal.alarm(60)
    threads_after_launches()
    os._exit(0)
sys.exit(os.waitstatus_to_exitcode(os.wait()[1]))
"""


@pytest.mark.parametrize("threads", ["1", "5"])
def test_each_cube_runs_once_also_in_a_forked_child(threads, tmp_path):
    command = [sys.executable, "-c", RUN_VISITS, write_spec(tmp_path, VISITS)]
    done = subprocess.run(command, env=os.environ | {"CUBEBUILD_THREADS": threads}, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_python_threads_can_launch_at_once(tmp_path):
    kernel = cubebuild.load(write_spec(tmp_path, VISITS), "cpu")

    def launch(cubes):
        visits, total = kernel(visits=np.zeros(cubes, np.int32), total=np.zeros(1, np.int32))
        assert_array_equal(visits, 1)
        return int(total[0])

    sizes = range(20_000, 20_016)
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(launch, sizes)) == [6 * cubes for cubes in sizes]


def test_a_faulty_division_does_not_end_the_process(tmp_path):
    spec = """
        kernel: divide
        args: {a: "in i32[3]", b: "in i32[3]", q: "out i32[3]"}
        launch: {cube_dim: 3, cubes: 1}
        body: q[UNIT_POS] = a[UNIT_POS] // b[UNIT_POS] + a[UNIT_POS] % b[UNIT_POS]
    """
    divide = cubebuild.load(write_spec(tmp_path, spec), "cpu")
    assert divide(a=np.int32([1, -(2**31), -7]), b=np.int32([0, -1, 2]))[2] == -3


SHIPPED = ("saxpy", "gelu", "transpose", "rotary", "layer_norm", "matvec_q4_0", "random_uniform", "top_k", "fft")


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    folder = tmp_path_factory.mktemp("c")
    specs = [
        *(ROOT / "tests/conformance/core").glob("*.yaml"),
        *(ROOT / "tests/specs/language").glob("*.yaml"),
        *(ROOT / "tests/specs/cooperation").glob("*.yaml"),
        *(next((ROOT / "specs/kernels").rglob(f"{name}.yaml")) for name in SHIPPED),
    ]
    for spec in specs:
        if not spec.read_text(encoding="utf-8").startswith("library:"):
            *_, (_, program) = compile_spec(spec).programs
            source = generate(program, TARGETS.get("cpu")).source
            (folder / f"{spec.parent.name}_{spec.stem}.c").write_text(source, encoding="utf-8")
    shutil.copy(ROOT / "targets/cpu/pool.c", folder)
    return sorted(folder.iterdir())


@slow
@pytest.mark.parametrize("compiler", COMPILERS)
def test_files_build_without_a_warning(compiler, sources, tmp_path):
    done = subprocess.run([compiler, *STRICT, "-S", *sources], cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.skipif(os.uname().machine != "x86_64", reason="it reads x86 instructions")
@pytest.mark.parametrize("compiler", COMPILERS)
@pytest.mark.parametrize("lanes", ["", " line=16"])
def test_maths_vectorises(compiler, lanes):
    args = f"{{x: 'in f32[n]{lanes}', y: 'out f32[n]{lanes}'}}"
    body = "i = ABSOLUTE_POS\nif i < len(y):\n    y[i] = exp(x[i]) + log(x[i]) + tanh(x[i]) + erf(x[i])"
    source = source_of("cpu", body, args, "{cube_dim: 256, units: n}")
    [advice] = re.findall(r"-O3 .*", source)
    command = [compiler, *advice.replace("native", "x86-64-v3").split(), "-S", "-o", "-", "-x", "c", "-"]
    code = subprocess.run(command, input=source, capture_output=True, text=True, check=True).stdout
    assert re.search(r"vfmadd\d+ps.*ymm", code)
    assert not re.search(r"call\w*\s+(exp|log|tanh|erf)", code)
    if lanes:  # with scalars, the loop's tail is not vectorised
        assert not re.search(r"v(u?comi|cmp\w*|fmadd\d+)ss", code)


@pytest.mark.parametrize("words", [[], ["--no-optimise"]])
def test_reusing_temporaries_keeps_the_values(words):
    assert verify(ROOT / "tests/specs/pooled.yaml", "-t", "cpu", *words).status == 0
