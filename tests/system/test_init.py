"""The workflow and the attributes that `init` writes."""

import subprocess
from pathlib import Path

import pytest
from commands import cubebuild
from ruamel.yaml import YAML

from cubebuild.build.origin import Origin, origin_of

COMMIT = "c0ffee" * 6 + "1234"


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def git(*words):
    identity = ["-c", "user.name=a", "-c", "user.email=a@example.invalid", "-c", "commit.gpgsign=false"]
    return subprocess.run(["git", *identity, *words], check=True, capture_output=True, text=True).stdout.strip()


def steps(path):
    return YAML(typ="safe").load(Path(path))["jobs"]["verify"]["steps"]


@pytest.mark.parametrize(
    ("address", "commit", "origin"),
    [
        ("https://me:secret@github.com/team/cubebuild.git", COMMIT, Origin("team/cubebuild", COMMIT, True)),
        ("ssh://git@github.com/team/cubebuild", COMMIT, Origin("team/cubebuild", COMMIT, True)),
        ("https://github.com/team/cubebuild/archive/refs/tags/v1.2.zip", None, Origin("team/cubebuild", "v1.2", True)),
        ("https://me:secret@example.invalid/a/b.git", COMMIT, Origin("https://example.invalid/a/b.git", COMMIT, False)),
        ("https://example.invalid/cubebuild.whl", None, None),
        ("https://example.invalid/$(a) b", COMMIT, None),
        ("file:///nowhere/cubebuild.whl", None, None),
    ],
)
def test_the_origin_of_an_install_from_an_address(address, commit, origin):
    assert origin_of({"url": address} | ({"vcs_info": {"commit_id": commit}} if commit else {})) == origin


def test_the_origin_of_an_install_from_a_clone_is_a_commit_that_its_remote_has(tmp_path, monkeypatch):
    record = {"url": tmp_path.as_uri(), "dir_info": {}}
    git("init")
    monkeypatch.setenv("GIT_COMMITTER_DATE", "1700000000 +0000")
    git("commit", "--allow-empty", "-m", "first")
    assert origin_of(record) is None
    git("remote", "add", "origin", "git@github.com:team/cubebuild.git")
    git("update-ref", "refs/remotes/origin/main", pushed := git("rev-parse", "HEAD"))
    monkeypatch.setenv("GIT_COMMITTER_DATE", "1700002000 +0000")
    git("commit", "--allow-empty", "-m", "not pushed")
    assert origin_of(record, 1700001000) == Origin("team/cubebuild", pushed, True)
    assert origin_of(record, 1700003000) == Origin("team/cubebuild", pushed, True, is_exact=False)


@pytest.mark.parametrize(
    "origin", [Origin("a/b", COMMIT, True), Origin("https://example.invalid/b", COMMIT, False), None]
)
def test_the_workflow_of_a_project_inside_a_repository_lies_at_its_top(origin, monkeypatch):
    monkeypatch.setattr("cubebuild.cli.commands.init.own_origin", lambda: origin)
    git("init")
    done = cubebuild("init", "gpu/my: kernels")
    workflow = Path(".github/workflows/kernels-gpu-my-kernels.yml")
    assert steps(workflow)[-1]["with"] == {"working-directory": "gpu/my: kernels"}
    assert ("CUBEBUILD_REPOSITORY" in done.out) == ("vars." in workflow.read_text()) == (origin is None)
    assert origin is None or (origin.repository in workflow.read_text() and COMMIT in workflow.read_text())


@pytest.mark.parametrize("output", ["generated", "out [é]/gpu"])
def test_git_knows_the_generated_files_and_a_users_attributes_are_kept(output):
    git("init")
    Path("cubebuild.yaml").write_text(f'output: "{output}"', encoding="utf-8")
    Path(".gitattributes").write_bytes(mine := b"*.npy filter=lfs\r\n*.bin -text")
    assert cubebuild("init").status == 0
    assert (first := Path(".gitattributes").read_bytes()).startswith(mine)
    for path, value in ((f"{output}/cuda/a.cu", "true"), ("specs/blend.yaml", "unspecified")):
        assert git("check-attr", "linguist-generated", "--", path).endswith(value)
    assert git("check-attr", "text", "--", "a.bin").endswith("unset")
    assert (cubebuild("init").status, Path(".gitattributes").read_bytes()) == (0, first)
