"""Results as JSON, as JUnit XML and as Markdown."""

import json
import re
import string
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, TypeVar
from xml.etree import ElementTree

from cubebuild.spec.variants import plain_settings
from cubebuild.verify.results import Result, by_kernel, device_at, faults_at, tally
from cubebuild.verify.run import Outcome

S = TypeVar("S", bound=str)

FORMAT = 1

# What XML 1.0 cannot hold, even escaped.
_NOT_XML = re.compile("[^\t\n\r\x20-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")


def json_report(outcome: Outcome) -> bytes:
    rows = [
        {
            "kernel": result.spec.name,
            "variant": plain_settings(result.variant),
            "strategy": result.variant.strategy.name or None,
            "test": result.test,
            "target": result.testbed.target,
            "architecture": (result.artifact.architecture if result.artifact else result.testbed.architecture) or None,
            "device": result.testbed.device.id if result.testbed.device else None,
            "device_name": result.testbed.device.name if result.testbed.device else None,
            **({"driver": result.driver} if result.driver else {}),
            "status": result.status,
            "evidence": result.evidence,
            "faults_looked_for": result.faults.is_made,
            "message": result.message,
        }
        for result in outcome.results
    ]
    return json.dumps({"format": FORMAT, "results": rows}, indent=2).encode() + b"\n"


def markdown_report(outcome: Outcome) -> bytes:
    """The table of kernels by targets, and the devices behind it."""
    testbeds = outcome.testbeds

    def cell(results: Sequence[Result]) -> str:
        return markdown_cell(tally(results))

    headings = [f"{as_text(testbed.heading(testbeds))}<br>{testbed.evidence or 'not run'}" for testbed in testbeds]
    kernels = [
        [
            as_text(own[0].spec.name),
            *(cell([result for result in own if result.testbed == testbed]) for testbed in testbeds),
        ]
        for own in by_kernel(outcome.results)
    ]
    devices = [
        [
            as_text(testbed.label),
            testbed.evidence or "none",
            faults_at(testbed, outcome.results),
            as_text(device_at(testbed, outcome.results)),
        ]
        for testbed in testbeds
    ]
    tables = [markdown_table(["kernel", *headings], kernels)]
    tables.append(markdown_table(["target", "evidence", "faults", "device"], devices))
    return encoded("\n\n".join([f"### cubebuild verify: {cell(outcome.results)}", *tables]) + "\n")


def markdown_cell(counts: Mapping[S, str]) -> str:
    return ", ".join(f"**{words}**" if status == "fail" else words for status, words in counts.items()) or "-"


def markdown_table(head: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in (head, ["---"] * len(head), *rows))


class JUnitCase(NamedTuple):
    classname: str
    name: str
    file: Path
    seconds: float
    status: str  # whatever is neither `pass` nor `fail` is skipped
    message: str
    evidence: str | None = None
    printed: str = ""


def junit_report(outcome: Outcome) -> bytes:
    def case(result: Result) -> JUnitCase:
        classname = f"{result.spec.name}.{result.testbed.heading(outcome.testbeds)}"
        name = f"{result.test} [{result.variant.label}]" if result.variant.label else result.test
        verdict = result.status, result.message, result.evidence, result.printed
        return JUnitCase(classname, name, result.spec.path, result.seconds, *verdict)

    return junit((own[0].spec.name, list(map(case, own))) for own in by_kernel(outcome.results))


def junit(kernels: Iterable[tuple[str, Sequence[JUnitCase]]]) -> bytes:
    """A suite for each kernel."""
    suites = list(kernels)
    root = ElementTree.Element("testsuites", _totals("cubebuild", [case for _, cases in suites for case in cases]))
    for name, cases in suites:
        ElementTree.SubElement(root, "testsuite", _totals(name, cases)).extend(map(_test_case, cases))
    ElementTree.indent(root)
    return encoded(f'<?xml version="1.0" encoding="UTF-8"?>\n{ElementTree.tostring(root, encoding="unicode")}\n')


def encoded(markup: str) -> bytes:
    """Control characters, and the bytes of a path that are not UTF-8, are spelt out."""
    return _NOT_XML.sub(lambda found: ascii(found[0])[1:-1], markup).encode()


def as_text(text: str) -> str:
    """In CommonMark a backslash disarms any ASCII punctuation."""
    return re.sub(f"[{re.escape(string.punctuation)}]", r"\\\g<0>", " ".join(text.split()))


def _totals(name: str, results: Sequence[JUnitCase]) -> dict[str, str]:
    counts = Counter(result.status for result in results)
    return {
        "name": name,
        "tests": str(len(results)),
        "failures": str(counts["fail"]),
        "errors": "0",
        "skipped": str(len(results) - counts["pass"] - counts["fail"]),
        "time": f"{sum(result.seconds for result in results):.3f}",
    }


def _test_case(result: JUnitCase) -> ElementTree.Element:
    case = ElementTree.Element(
        "testcase", classname=result.classname, name=result.name, file=str(result.file), time=f"{result.seconds:.3f}"
    )
    if result.evidence:
        ElementTree.SubElement(
            ElementTree.SubElement(case, "properties"), "property", name="evidence", value=result.evidence
        )
    if result.status == "fail":
        ElementTree.SubElement(case, "failure", message=result.message.partition("\n")[0]).text = result.message
    elif result.status != "pass":
        ElementTree.SubElement(case, "skipped", message=f"{result.status}: {result.message}")
    if result.printed:
        ElementTree.SubElement(case, "system-out").text = result.printed
    return case
