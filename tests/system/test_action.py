"""The GitHub action and the workflows. Here the action's scripts run as a runner would run them, after installing."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from commands import cubebuild
from ruamel.yaml import YAML
from tiers import slow
from toolchains import ROOT, needs

ACTION = YAML(typ="safe").load(ROOT / "action.yml")


@pytest.fixture(autouse=True)
def checkout(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert cubebuild("init", "my kernels").status == 0


def run_step(name, inputs):
    [step] = (step for step in ACTION["runs"]["steps"] if step.get("id") == name)
    inputs = {key: each["default"] for key, each in ACTION["inputs"].items()} | inputs

    def expanded(text):
        return re.sub(r"\$\{\{ inputs\.([\w-]+) \}\}", lambda found: inputs[found[1]], text)

    here, program = Path.cwd(), Path("cubebuild")
    program.write_text(f'#!/bin/sh\nPYTHONPATH="{ROOT}" exec "{sys.executable}" -m cubebuild "$@"\n')
    program.chmod(0o755)
    runner = {"GITHUB_WORKSPACE": here, "RUNNER_TEMP": here, "GITHUB_OUTPUT": here / "output", "GITHUB_ACTIONS": "true"}
    runner |= {"GITHUB_STEP_SUMMARY": here / "summary", "PATH": f"{here}{os.pathsep}{os.environ['PATH']}"}
    environment = os.environ | runner | {key: expanded(value) for key, value in step["env"].items()}
    command = ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", step["run"]]
    folder = expanded(step["working-directory"])
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)


def test_the_steps_annotate_summarise_and_fail(monkeypatch):
    with monkeypatch.context() as inside:
        inside.chdir("my kernels")
        cubebuild("gen", "-t", "cpu")
    inputs = {"working-directory": "my kernels", "targets": "sim", "shard": "1/1", "gen-arguments": "-t cpu"}
    inputs["verify-arguments"] = "-k 'known values' --set T=f32 -j 1"
    assert run_step("gen", inputs).returncode == 0

    spec = Path("my kernels/specs/blend.yaml")
    spec.write_text(spec.read_text().replace("start + t", "start - t"))
    stale, wrong = run_step("gen", inputs), run_step("verify", inputs)
    assert stale.returncode and "\n::error file=my kernels/generated/cpu/blend_f32_L1.c," in stale.stdout
    line = next(number for number, text in enumerate(spec.read_text().split("\n"), 1) if "expect:" in text)
    assert wrong.returncode and f"\n::error file=my kernels/specs/blend.yaml,line={line}," in wrong.stdout
    assert "| blend | **2 FAIL** |" in Path("summary").read_text()
    reports = Path(Path("output").read_text().strip().removeprefix("reports="))
    assert {file.name for file in reports.iterdir()} == {"junit.xml", "report.json", "report.html"}


def test_the_step_that_proves_annotates_summarises_and_fails():
    shutil.copy(ROOT / "tests/conformance/unprovable/second_trip.yaml", "my kernels/specs")
    inputs = {"working-directory": "my kernels", "shard": "1/1", "prove-arguments": "-k second_trip -j 1"}
    done = run_step("prove", inputs)
    assert done.returncode and "\n::error file=my kernels/specs/second_trip.yaml,line=9," in done.stdout
    assert "| second\\_trip | **1 REFUTED** |" in Path("summary").read_text()
    reports = Path(Path("output").read_text().strip().removeprefix("reports="))
    assert {file.name for file in reports.iterdir()} == {"junit.xml", "report.json", "report.html"}


@slow
@needs("cc")
def test_each_of_the_projects_targets_must_run_unless_told_otherwise(monkeypatch):
    Path("my kernels/cubebuild.yaml").write_text("targets: [cpu, metal]\n")
    monkeypatch.setenv("CXX", "/nonexistent")  # so that Metal cannot be emulated
    inputs = {"working-directory": "my kernels", "verify-arguments": "-k 'known values' --set T=f32 --set L=1 -j 1"}
    strict = run_step("verify", inputs)
    assert strict.returncode and "not every test can run here on metal" in strict.stderr
    assert run_step("verify", inputs | {"require-all": "false"}).returncode == 0


def test_the_installed_command_finds_libpython_and_leaves_the_job_alone():
    """The Python here is a script that, like one that has been moved, starts only if its libraries are on the path."""
    python = Path("tool cache/bin/python").absolute()
    python.parent.mkdir(parents=True)
    python.write_text(f"""#!/bin/sh
        case $LD_LIBRARY_PATH in "{python.parent.parent}/lib"*) ;; *) exit 127;; esac
        if [ "$2" = venv ]; then mkdir -p "$3/bin"; cp "$0" "$3/bin/pip"; cp "$0" "$3/bin/cubebuild"; fi
        echo "$LD_LIBRARY_PATH $*"
    """)
    python.chmod(0o755)
    [step] = (step for step in ACTION["runs"]["steps"] if step.get("id") == "install")
    job = {"PATH": os.environ["PATH"], "RUNNER_TEMP": str(Path("a temp").absolute()), "GITHUB_ACTION_PATH": "."}
    job |= {"GITHUB_PATH": "path", "GITHUB_ENV": "environment"}
    subprocess.run(["bash", "-eo", "pipefail", "-c", step["run"]], env=job | {"PYTHON": python}, check=True)
    command = [Path(Path("path").read_text().strip(), "cubebuild"), "a b"]
    printed = subprocess.check_output(command, env=job | {"LD_LIBRARY_PATH": "/own"}, text=True)
    assert printed == f"{python.parent.parent}/lib:/own a b\n"
    assert not Path("environment").exists()


@needs("actionlint")
def test_actionlint_passes_the_workflows_and_the_actions_steps():
    shutil.copytree(ROOT / ".github", ".github")
    shutil.copy(ROOT / "action.yml", ".")
    shutil.copy("my kernels/.github/workflows/kernels.yml", ".github/workflows")
    Path(".git").mkdir()
    # It does not look inside an action, so the steps are also put to it as a workflow's.
    inputs = {name: each | {"type": "string"} for name, each in ACTION["inputs"].items()}
    job = {"runs-on": "ubuntu-24.04", "steps": ACTION["runs"]["steps"]}
    YAML().dump(
        {"on": {"workflow_call": {"inputs": inputs}}, "jobs": {"job": job}}, Path(".github/workflows/steps.yml")
    )
    done = subprocess.run(["actionlint", "-verbose"], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "")
    assert all(name in done.stderr for name in ("ci.yml", "kernels.yml", "steps.yml"))
