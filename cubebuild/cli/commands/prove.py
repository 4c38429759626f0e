"""`cubebuild prove`."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated

import typer

from cubebuild.cli.destinations import Destination, reserve
from cubebuild.cli.file_kinds import JUNIT, PROOF_PAGE, PROOF_TABLE, PROOFS, FileKind
from cubebuild.cli.options import (
    Jobs,
    JsonReport,
    JUnitReport,
    MarkdownReport,
    Paths,
    Settings,
    ShardOption,
    check_seconds,
    read_pins,
    refuse_windows,
    spec_paths,
)
from cubebuild.cli.output import ExitStatus, echo
from cubebuild.cli.prove_display import Display
from cubebuild.project.compile import compile_project
from cubebuild.prove.reports import html_report, json_report, junit_report, markdown_report
from cubebuild.prove.results import Proof
from cubebuild.prove.run import DEFAULT_TIMEOUT, prove_all
from cubebuild.prove.solver import INSTALL, z3_version
from cubebuild.runtime.errors import Unavailable
from cubebuild.selection.tuned import with_winners
from cubebuild.support.diagnostics import CubebuildError
from cubebuild.verify.shards import divided, read_shard

_REPORTS = {PROOFS: json_report, JUNIT: junit_report, PROOF_PAGE: html_report, PROOF_TABLE: markdown_report}


def prove(
    paths: Paths = None,
    settings: Settings = None,
    keyword: Annotated[str, typer.Option("-k", metavar="TEXT", help="Only kernels with this in their names.")] = "",
    shard: ShardOption = None,
    timeout: Annotated[float, typer.Option(metavar="SECONDS", help="The longest that one query may take.")] = (
        DEFAULT_TIMEOUT
    ),
    jobs: Jobs = None,
    json: JsonReport = None,
    junit: JUnitReport = None,
    html: Annotated[Path | None, typer.Option("--html", metavar="FILE", help="Write them as one page.")] = None,
    markdown: MarkdownReport = None,
) -> None:
    """Prove that no size leads to a race, a stray index or an overflow."""
    refuse_windows("prove")
    check_seconds("--timeout", timeout)
    pins, part = read_pins(settings), None if shard is None else read_shard(shard)
    wanted = [("--json", json, PROOFS), ("--junit", junit, JUNIT), ("--html", html, PROOF_PAGE)]
    reports = reserve([*wanted, ("--markdown", markdown, PROOF_TABLE)])
    if z3_version() is None:
        raise Unavailable("`prove` needs z3, which is not installed", INSTALL)
    project = compile_project(spec_paths(paths), pins, every_tune_value=True)
    kernels = [kernel for kernel in project.kernels if keyword.casefold() in kernel.spec.name.casefold()]
    if not kernels:
        raise CubebuildError(f"no kernel matches `{keyword}`" if keyword else "there is no kernel to prove")
    if part and not (kernels := divided(kernels, {at: len(each.variants) for at, each in enumerate(kernels)}, part)):
        echo(f"shard {shard} is empty: there are more shards than kernels")
        _save(reports, [])
        return
    kernels = [with_winners(kernel, pins) for kernel in kernels]

    display = Display(kernels)
    with display.showing_progress():
        proofs = prove_all(kernels, project.targets, timeout, jobs, display.finished)
    try:
        display.conclude(proofs)
    finally:
        _save(reports, proofs)
    verdicts = {proof.verdict for proof in proofs}
    if verdicts != {"proved"}:
        raise typer.Exit(ExitStatus.FAILED if "refuted" in verdicts else ExitStatus.UNAVAILABLE)


def _save(reports: Mapping[FileKind, Destination], proofs: Sequence[Proof]) -> None:
    for kind, destination in reports.items():
        destination.write(_REPORTS[kind](proofs))
