"""A forked child gets a result or an error, and never hangs."""

import subprocess
import sys

import pytest
from commands import RUNNABLE
from tiers import sampled
from toolchains import ROOT, needs

IN_THE_PROCESS = {"sim", "cpu", "cuda", "hip", "metal"}  # the last three by emulation


def printed(*arguments):
    done = subprocess.run([sys.executable, *arguments], capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()


@sampled()
@pytest.mark.parametrize("target", ["sim", *RUNNABLE])
def test_a_child_is_served_or_refused(target):
    outcome = "right" if target in IN_THE_PROCESS else "refused"
    assert printed(ROOT / "tests/support/forking.py", target) == [
        f"loaded: {outcome}",
        f"afresh: {outcome}",
        *[f"launching: {outcome}"] * 2,
        f"compiling, loaded: {outcome}",
        "compiling, afresh: refused",
        "parent: right",
    ]


STARTS = {
    "opencl": "import pyopencl as cl; own = [cl.Context(each.get_devices()) for each in cl.get_platforms()]",
    "wgsl": "import wgpu; own = wgpu.utils.get_default_device()",
}


@sampled()
@pytest.mark.parametrize("target", [pytest.param(name, marks=needs(name)) for name in STARTS])
def test_a_runtime_that_the_program_itself_started_before_the_fork(target):
    script = f"""
import os, signal
{STARTS[target]}
if os.fork() == 0:
    signal.alarm(60)
    import cubebuild, numpy as np
    from cubebuild.runtime import forks
    forks._TIMEOUT, x = 0.5, np.ones(3, "f4")
    try:
        print(cubebuild.load("saxpy", "{target}")(2.0, x, x), flush=True)
    except cubebuild.CubebuildError as problem:
        print(problem, flush=True)
    os._exit(0)
assert os.wait()[1] == 0
"""
    [outcome] = printed("-c", script)
    assert outcome == "[3. 3. 3.]" or "as happens after a fork" in outcome


@needs("cpu")
def test_a_fork_while_another_thread_builds_the_pool():
    script = """
import os, signal, threading, numpy as np, cubebuild
from cubebuild.runtime import discover
compiler, parent, has_started, is_over = discover("cpu")[0].compiler, os.getpid(), threading.Event(), threading.Event()
def slow(source, *options, load=compiler.load):
    if "cubebuild_launch" in source and os.getpid() == parent:
        has_started.set()
        is_over.wait()
    return load(source, *options)
compiler.load, kernel, x = slow, cubebuild.load("saxpy", "cpu"), np.ones(3, "f4")
threading.Thread(target=kernel, args=(2.0, x, x)).start()
assert has_started.wait(120)
if os.fork() == 0:
    signal.alarm(60)
    print(kernel(2.0, x, x), flush=True)
    os._exit(0)
status = os.wait()[1]
is_over.set()
assert status == 0
"""
    assert printed("-c", script) == ["[3. 3. 3.]"]
