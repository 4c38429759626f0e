"""The command on systems that are not at their best: Windows, no toolchain, no room, or a Ctrl-C that comes early."""

import os
import platform
import resource
import subprocess
import sys
from pathlib import Path

import pytest
from commands import ADD, contents, cubebuild, verdicts, verify, write_spec
from tiers import sampled
from toolchains import ROOT, needs

from cubebuild import runtime
from cubebuild.runtime.errors import CompileError, Unavailable
from cubebuild.runtime.toolchains.cc import Compiler
from cubebuild.runtime.toolchains.remedies import install


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CUBEBUILD_CACHE", str(tmp_path / "cache"))
    write_spec("specs", ADD)


def python(*words, **options):
    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    return subprocess.run([sys.executable, *words], env=environment, capture_output=True, text=True, **options)


@needs("cc")
def test_verify_is_status_3_unless_a_target_of_the_project_ran(monkeypatch):
    Path("cubebuild.yaml").write_text("targets: [cpu, metal]\n")
    monkeypatch.setenv("CXX", "/nonexistent")
    assert verify("--set", "T=f32").status == 0
    monkeypatch.setenv("CC", "/nonexistent")
    done = verify("--set", "T=f32")
    assert done.status == 3 and "no test ran on cpu, metal" in done.err
    assert verdicts(done.results)[0] == ("pass", "simulated")
    write_spec("specs", ADD + "    targets: [opencl]")
    Path("cubebuild.yaml").write_text("targets: [cpu]\n")
    assert (verify("--set", "T=f32").status, verify("--set", "T=f32", "--shard", "1/1").status) == (3, 0)


@pytest.mark.parametrize("command", ["verify", "tune"])
def test_windows_is_told_to_use_wsl(command, monkeypatch):
    cubebuild(command, "--help")  # the libraries are imported as on this system
    monkeypatch.setattr(sys, "platform", "win32")
    assert cubebuild(command)[:3] == (3, "", f"error: `{command}` does not run on Windows itself; run it in WSL\n")
    with pytest.raises(Unavailable, match="WSL"):
        Compiler()


@pytest.mark.parametrize(
    ("system", "release", "remedy"),
    [
        ("linux", {"ID": "linuxmint", "ID_LIKE": "ubuntu debian"}, "apt-get install g++"),
        ("linux", {"ID": "rocky", "ID_LIKE": "rhel centos fedora"}, "dnf install gcc-c++"),
        ("linux", {"ID": "arch"}, "pacman -S gcc"),
        ("linux", {"ID": "nixos"}, "install a C++ compiler"),
        ("darwin", {}, "xcode-select --install"),
        ("win32", {}, "wsl --install, and run cubebuild there"),
    ],
)
def test_a_remedy_fits_the_system(system, release, remedy, monkeypatch):
    monkeypatch.setattr(sys, "platform", system)
    monkeypatch.setattr(platform, "freedesktop_os_release", lambda: release)
    assert install("a C++ compiler") == remedy


@needs("cc")
def test_a_checkout_with_crlf_is_up_to_date_and_gives_the_same():
    Path("cubebuild.yaml").write_text("targets: [cpu, wgsl]\nhosts: [c, js]\n")
    assert cubebuild("init").status == cubebuild("add", "swiglu").status == cubebuild("gen", "-j", 1).status == 0
    plain = contents(Path("generated"))
    for name, content in contents(Path()).items():
        if not name.startswith("cache"):
            Path(name).write_bytes(content.replace(b"\n", b"\r\n"))
    assert cubebuild("gen", "--check").status == cubebuild("add", "swiglu").status == 0
    assert cubebuild("gen").out.endswith("up to date.\n") and not cubebuild("schema", "-o", ".schemas").out
    assert verify("specs/spec.yaml", "-t", "cpu", "--from", "generated").status == 0
    cubebuild("gen", "-o", "again", "-j", 1)
    assert contents(Path("again")) == plain
    write_spec("specs", ADD.replace("left + right", "right + left"))
    stale = cubebuild("gen", "--check")
    assert stale.status == 1 and "\\r" not in stale.out


@sampled()
@needs("cc")
@pytest.mark.parametrize(
    ("words", "room"),  # too little for the tests' data, or for a library
    [
        (["verify"], 64),
        (["verify", "-j2"], 8192),
        (["bench", "--size=n=64"], 8192),
        (["tune", "--size=n=64"], 8192),
    ],
)
def test_a_full_temporary_folder_is_no_failure_of_the_kernel(words, room, monkeypatch, tmp_path):
    write_spec("specs", ADD.replace("launch: {cube_dim: 8", "tune: {D: [4, 8]}\n    launch: {cube_dim: D"))
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")  # under the limit, Python would leave truncated files behind

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))

    done = python("-m", "cubebuild", *words, "-t", "cpu", preexec_fn=limit)
    assert done.returncode in (2, 3) and "FAIL" not in done.stdout and "Traceback" not in done.stderr
    assert f"the temporary folder `{tmp_path}` is full" in done.stdout + done.stderr


@needs("opencl")
def test_a_driver_whose_cache_is_full_is_not_called_broken(monkeypatch):
    """The driver's failure and the full folder are both mocks."""

    def fail(*_):
        raise CompileError("BUILD_PROGRAM_FAILURE")

    monkeypatch.setenv("POCL_CACHE_DIR", "theirs")
    monkeypatch.setattr("cubebuild.runtime.devices.opencl.OpenCLDevice.program", fail)
    monkeypatch.setattr("cubebuild.runtime._listing", runtime._listing.__wrapped__)
    monkeypatch.setattr(
        "cubebuild.support.disk_space._why_full", lambda folder: "No space left on device" * (folder == "theirs")
    )
    done = cubebuild("bench", "-t", "opencl")
    assert done.status == 3 and "the cache folder `theirs` is full" in done.err and "install" not in done.err


@pytest.mark.parametrize("module", ["typing", "typer", "numpy"])
def test_ctrl_c_at_start_up_is_quiet(module):
    script = f"""if True:
        import os, signal, sys
        signal.signal(signal.SIGINT, signal.default_int_handler)
        sys.modules.pop("typing", None)
        sys.addaudithook(lambda event, args: event == "import" and args[0] == {module!r} and os.kill(os.getpid(), 2))
        from cubebuild.cli import run
        run()
    """
    done = python("-c", script, "verify", "-t", "sim")
    assert (done.returncode, done.stderr) == (130, "")
