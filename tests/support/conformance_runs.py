"""One run of tests/conformance for each target, and what it must say of each spec."""

import re
from functools import cache

import pytest
from commands import verdicts, verify
from toolchains import ROOT

from cubebuild.runtime import open_device
from cubebuild.tables.registry import Targets

FOLDER = ROOT / "tests" / "conformance"
RIGHT = ("core", "cooperative", "types", "reported", "ensure/right", "references")


def specs(*folders):
    paths = [path for folder in folders for path in sorted((FOLDER / folder).glob("*.yaml"))]
    return [pytest.param(path, id=path.stem) for path in paths]


def run_on_the_simulator():
    return _run("sim", *(FOLDER / folder for folder in (*RIGHT, "wrong", "ensure/wrong", "fault")))


def run_of_selected(request, target):
    """Of the specs that this file's selected tests have for the target."""
    items = (item for item in request.session.items if item.path == request.path and "spec" in item.fixturenames)
    cases = (item.callspec.params for item in items)
    return _run(target, *(case["spec"] for case in cases if case["target"] == target))


@cache
def _run(target, *paths):
    return verify(*paths, "-t", target, "--run-python")


def results_of(spec, done):
    name = re.search(r"^kernel: (\w+)", spec.read_text(encoding="utf-8"), re.MULTILINE)[1]
    assert done.results, done.err
    results = [result for result in done.results if result["kernel"] == name]
    assert results
    return results


@cache
def evidence_of(target):
    return "simulated" if target == "sim" else open_device(Targets().get(target)).info.evidence


def assert_passes_or_compiles(spec, target, done):
    evidence = evidence_of(target)
    for result in results_of(spec, done):
        assert verdicts([result]) == [("skip" if evidence == "compiled" else "pass", evidence)], result["message"]


def assert_never_passes(spec, target, done):
    evidence = evidence_of(target)
    status, exit_status = ("skip", 3) if evidence == "compiled" else ("fail", 1)
    results = results_of(spec, done)
    forms = {result["architecture"] for result in results}  # a device's own runs beside the portable one
    assert verdicts(results) == [(status, evidence)] * len(forms)
    assert done.status == exit_status


def assert_points_at_the_marked_line(spec, message):
    text = spec.read_text(encoding="utf-8")
    line = next(number for number, row in enumerate(text.split("\n"), 1) if row.endswith("# here"))
    assert re.search(rf"^{re.escape(str(spec))}:{line}:\d+: error: ", message, re.MULTILINE)
    words = re.search(r"^# says: (.*)", text, re.MULTILINE)[1]
    assert re.search(words, re.sub(r"\S+\.yaml|.*# here.*", "", message), re.IGNORECASE)
