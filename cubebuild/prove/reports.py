"""Proofs as JSON, JUnit XML, Markdown and HTML, in the forms that `verify` gives its results."""

import json
from collections.abc import Sequence
from pathlib import Path

from cubebuild.prove.doubts import Property
from cubebuild.prove.results import Finding, Proof, beyond_proof, by_kernel, places, tally
from cubebuild.spec.variants import plain_settings
from cubebuild.verify.reporting.formats import FORMAT, JUnitCase, as_text, encoded, junit, markdown_cell, markdown_table
from cubebuild.verify.reporting.page import environment_for, excerpt

STATUSES = {"proved": "pass", "refuted": "fail", "unknown": "unknown"}  # as reports and styles name them


def counts(verdicts: Sequence[Proof | Finding]) -> dict[str, str]:
    return {STATUSES[verdict]: words for verdict, words in tally(verdicts).items()}


def rows(proofs: Sequence[Proof]) -> list[tuple[str, list[dict[str, str]], str]]:
    """For each kernel: its name, the counts of its variants for each property, and its seconds."""
    return [
        (
            own[0].spec.name,
            [counts([proof.findings[property] for proof in own]) for property in Property],
            f"{sum(proof.seconds for proof in own):.1f}",
        )
        for own in by_kernel(proofs)
    ]


def json_report(proofs: Sequence[Proof]) -> bytes:
    def described(finding: Finding) -> dict[str, object]:
        spans = (problem.span for problem in finding.problems)
        where = [{"file": span.path, "line": span.line, "column": span.column} for span in spans]
        return {"verdict": finding.verdict, "places": where, "sizes": finding.sizes, "message": finding.message}

    results = [
        {
            "kernel": proof.spec.name,
            "variant": plain_settings(proof.variant),
            "strategy": proof.variant.strategy.name or None,
            "verdict": proof.verdict,
            "seconds": round(proof.seconds, 3),
            "cached": proof.is_cached,
            "properties": {property: described(finding) for property, finding in proof.findings.items()},
        }
        for proof in proofs
    ]
    return json.dumps({"format": FORMAT, "results": results}, indent=2).encode() + b"\n"


def junit_report(proofs: Sequence[Proof]) -> bytes:
    """A variant's time is shared evenly among its properties."""

    def case(proof: Proof, property: Property, finding: Finding) -> JUnitCase:
        name = f"{property} [{proof.variant.label}]" if proof.variant.label else str(property)
        status, seconds = STATUSES[finding.verdict], proof.seconds / len(proof.findings)
        return JUnitCase(f"{proof.spec.name}.prove", name, proof.spec.path, seconds, status, finding.message)

    return junit(
        (own[0].spec.name, [case(proof, *each) for proof in own for each in proof.findings.items()])
        for own in by_kernel(proofs)
    )


def markdown_report(proofs: Sequence[Proof]) -> bytes:
    body = [[as_text(name), *map(markdown_cell, cells), seconds] for name, cells, seconds in rows(proofs)]
    table = markdown_table(["kernel", *Property, "seconds"], body)
    return encoded(f"### cubebuild prove: {markdown_cell(counts(proofs))}\n\n{table}\n")


def html_report(proofs: Sequence[Proof]) -> bytes:
    template = environment_for(Path(__file__).parent).get_template("proofs.html.j2")
    sections = {"Refuted": places(proofs, "refuted"), "Unknown": places(proofs, "unknown")}
    parts = {"total": counts(proofs), "rows": rows(proofs), "sections": sections, "beyond": beyond_proof(proofs)}
    return encoded(template.render(properties=list(Property), excerpt=excerpt, **parts))
