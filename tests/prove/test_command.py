"""`cubebuild prove`, with z3."""

import os
import re
import subprocess
import sys
import time
from types import SimpleNamespace
from xml.etree import ElementTree

import pytest
from commands import ADD, cubebuild, prove, verify, write_spec
from conformance_runs import FOLDER, assert_points_at_the_marked_line, specs

from cubebuild.prove import run
from cubebuild.prove.doubts import Doubt, Property


def unproved(result):
    return {name: each["verdict"] for name, each in result["properties"].items() if each["verdict"] != "proved"}


@pytest.fixture(scope="module")
def conformance(tmp_path_factory):
    folder = tmp_path_factory.mktemp("reports")
    reports = (word for kind in ("junit", "html", "markdown") for word in (f"--{kind}", folder / kind))
    return prove(FOLDER / "unprovable", FOLDER / "fault", *reports), folder


def refutation(done, spec):
    [result] = (each for each in done.results if each["kernel"] == spec.stem)
    [found] = (each for each in result["properties"].values() if each["verdict"] == "refuted")
    return found


@pytest.mark.parametrize("spec", specs("unprovable"))
def test_a_fault_beyond_the_tests_is_refuted_with_a_test_that_fails(conformance, spec, tmp_path):
    done, _ = conformance
    message = refutation(done, spec)["message"]
    assert done.status == 1 and message in done.err
    assert_points_at_the_marked_line(spec, message)
    pasted = write_spec(tmp_path, spec.read_text(encoding="utf-8") + message.split("\n\n")[-1])
    assert [each["status"] for each in verify(pasted, "-t", "sim").results] == ["pass", "fail"]


# A read of unwritten memory is none of the properties.
@pytest.mark.parametrize("spec", [each for each in specs("fault") if each.id != "unwritten_shared"])
def test_a_fault_that_the_simulator_finds_is_refuted(conformance, spec):
    assert_points_at_the_marked_line(spec, refutation(conformance[0], spec)["message"])


def test_the_reports_agree_and_are_replaced_only_by_their_own_kind(conformance):
    done, folder = conformance
    verdicts = [each["verdict"] for result in done.results for each in result["properties"].values()]
    totals = ElementTree.parse(folder / "junit").getroot().attrib
    counts = len(verdicts), verdicts.count("refuted"), verdicts.count("unknown")
    assert tuple(int(totals[key]) for key in ("tests", "failures", "skipped")) == counts
    assert "| second\\_trip | **1 REFUTED** | 1 proved |" in (folder / "markdown").read_text()
    assert "<mark>row[j]</mark>" in (folder / "html").read_text()
    assert cubebuild("verify", FOLDER / "fault", "--html", folder / "html").status == 2
    again = prove(FOLDER / "unprovable", "--html", folder / "html", "--markdown", folder / "markdown")
    assert again.status == 1 and all(each["cached"] for each in again.results)


def test_each_variant_is_proved_and_an_edit_is_proved_anew(tmp_path):
    spec = write_spec(tmp_path, ADD)
    done = prove(spec)
    assert done.status == 0 and done.out.rstrip().endswith("2 proved")
    assert [(each["variant"], each["cached"]) for each in done.results] == [({"T": t}, False) for t in ("f32", "i32")]
    assert [each["cached"] for each in prove(spec, "--set", "T=i32").results] == [True]
    done = prove(write_spec(tmp_path, ADD.replace("POS < n", "POS <= n")))
    assert done.status == 1 and [unproved(each) for each in done.results] == [{"bounds": "refuted"}] * 2
    assert "variants: {T: f32}" in done.err and "likewise in 1 more variant" in done.err


def test_shards_divide_the_kernels():
    words = FOLDER / "unprovable", "--shard"
    names = [each["kernel"] for number in (1, 2, 3) for each in prove(*words, f"{number}/3").results]
    assert sorted(names) == ["rows_past_the_tile", "second_trip"]


def test_a_kernel_with_only_files_is_never_proved():
    done = prove(FOLDER / "sources/wgsl/right")
    assert done.status == 3
    assert all(unproved(each) == dict.fromkeys(Property, "unknown") for each in done.results)


def times_out(_, program, ranges, seconds):
    return [Doubt(Property.RACES, 0, program.span, "two units may race", timed_out=True)]


def crashes(*_):
    os._exit(9)


def hangs(*_):
    time.sleep(600)


@pytest.mark.parametrize(
    ("engine", "words", "unknown"),
    [(times_out, "`--timeout SECONDS`", 1), (crashes, "crashed", 6), (hangs, "timed out", 6)],
)
def test_an_engine_that_does_not_finish_proves_nothing_and_is_not_cached(tmp_path, monkeypatch, engine, words, unknown):
    saved = []
    monkeypatch.setattr(run, "cache", SimpleNamespace(load=lambda key: None, save=lambda key, _: saved.append(key)))
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    monkeypatch.setattr(run, "_examine", engine)
    if engine is hangs:
        monkeypatch.setattr("cubebuild.verify.workers.pools.DEFAULT_TIMEOUT", 1)
    done = prove(write_spec(tmp_path, ADD), "--set", "T=f32", "--timeout", "0.01")
    assert done.status == 3 and words in done.err and re.search(r"^::warning file=\S*spec.yaml,line=1,", done.out, re.M)
    assert list(unproved(done.results[0]).values()) == ["unknown"] * unknown
    assert saved == []


@pytest.mark.parametrize("words", [["--timeout", "0"], ["--shard", "3/2"], ["-k", "absent"], ["--set", "T=u8"]])
def test_bad_input_is_refused(tmp_path, words):
    done = prove(write_spec(tmp_path, ADD), *words)
    assert done.status == 2 and done.err.startswith("error: ")


def test_without_z3_it_says_what_to_install(tmp_path, monkeypatch):
    monkeypatch.setattr("cubebuild.cli.commands.prove.z3_version", lambda: None)
    done = prove(write_spec(tmp_path, ADD))
    assert done.status == 3 and "pip install 'cubebuild[prove]'" in done.err


def test_no_command_imports_z3_to_start():
    script = "import sys; from cubebuild.cli.app import _application; _application([]); sys.exit('z3' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
