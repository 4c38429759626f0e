"""`cubebuild verify`."""

import random
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated

import typer

from cubebuild.cli.destinations import Destination, reserve
from cubebuild.cli.file_kinds import JUNIT, PAGE, RESULTS, TABLE, FileKind
from cubebuild.cli.github import annotate
from cubebuild.cli.options import (
    Architectures,
    Devices,
    Jobs,
    JsonReport,
    JUnitReport,
    MarkdownReport,
    NoOptimise,
    Paths,
    RunPython,
    SchedulerOption,
    Settings,
    ShardOption,
    check_seconds,
    read_pins,
    refuse_windows,
)
from cubebuild.cli.output import ExitStatus, echo, echo_error
from cubebuild.cli.verify_display import Display
from cubebuild.project.compile import CompiledKernel, compile_project, only_files
from cubebuild.project.config import find_config
from cubebuild.project.paths import SIMULATOR, chosen_targets
from cubebuild.selection.tuned import with_winners
from cubebuild.support.diagnostics import CubebuildError, Diagnostic, SpecError
from cubebuild.support.phrases import counted
from cubebuild.verify.artifacts import GeneratedFolder
from cubebuild.verify.dump import Dump
from cubebuild.verify.job import VerifyOptions
from cubebuild.verify.python.runner import PythonRunner, python_runner
from cubebuild.verify.record import record
from cubebuild.verify.reporting.formats import json_report, junit_report, markdown_report
from cubebuild.verify.reporting.page import html_report
from cubebuild.verify.run import Outcome, run_suite
from cubebuild.verify.shards import read_shard, share_of
from cubebuild.verify.stress.campaign import add_stress
from cubebuild.verify.suite import build_suite
from cubebuild.verify.workers.pools import DEFAULT_TIMEOUT

_SEEDS = 1_000_000
_REPORTS = {RESULTS: json_report, JUNIT: junit_report, PAGE: html_report, TABLE: markdown_report}


def verify(
    paths: Paths = None,
    targets: Annotated[
        list[str] | None,
        typer.Option("-t", "--target", metavar="TARGET", help="Repeatable. The default is `sim` and all that can run."),
    ] = None,
    require_all: Annotated[
        bool, typer.Option("--require-all", help="Without -t, each of the project's targets must run every test.")
    ] = False,
    settings: Settings = None,
    architectures: Architectures = None,
    no_optimise: NoOptimise = False,
    keyword: Annotated[
        str, typer.Option("-k", metavar="TEXT", help="Only kernels and tests with this in their names.")
    ] = "",
    shard: ShardOption = None,
    scheduler: SchedulerOption = None,
    devices: Devices = None,
    folder: Annotated[
        Path | None, typer.Option("--from", metavar="DIR", help="Run the files that `gen` wrote there, as they are.")
    ] = None,
    timeout: Annotated[float, typer.Option(metavar="SECONDS", help="The longest that one launch may take.")] = (
        DEFAULT_TIMEOUT
    ),
    jobs: Jobs = None,
    stress: Annotated[
        bool, typer.Option("--stress", help="Add made-up tests: sizes at the edges of tiles, and hard values.")
    ] = False,
    seed: Annotated[int | None, typer.Option(metavar="N", help="Repeat the `--stress` run that printed N.")] = None,
    run_python: RunPython = None,
    records: Annotated[
        bool, typer.Option("--record", help="First write `expect`, from `compute`, into tests with literal inputs.")
    ] = False,
    json: JsonReport = None,
    junit: JUnitReport = None,
    html: Annotated[
        Path | None, typer.Option("--html", metavar="FILE", help="Write one page with the results and the sources.")
    ] = None,
    markdown: MarkdownReport = None,
    dump_folder: Annotated[
        Path | None, typer.Option("--dump", metavar="DIR", help="Save each run's inputs and results as .npy files.")
    ] = None,
) -> None:
    """Run the specs' tests."""
    if not scheduler:
        refuse_windows("verify")
    check_seconds("--timeout", timeout)
    if folder and architectures:
        raise CubebuildError("--from runs each file for the architecture that `gen` wrote it for; leave out --arch")
    if folder and no_optimise:
        raise CubebuildError("--from runs each file as `gen` wrote it; leave out --no-optimise")
    if seed is not None and not stress:
        raise CubebuildError("--seed chooses the tests that --stress makes up; the spec's own have fixed data")
    if stress and seed is None:
        seed = random.randrange(_SEEDS)
    reports = reserve(
        [("--json", json, RESULTS), ("--junit", junit, JUNIT), ("--html", html, PAGE), ("--markdown", markdown, TABLE)]
    )
    dump = Dump(dump_folder) if dump_folder else None
    pins, config = read_pins(settings), find_config()
    part = None if shard is None else read_shard(shard)
    earlier = GeneratedFolder(folder) if folder else None
    project = compile_project(paths or config.specs, pins, every_tune_value=earlier is None)
    run_python = config.run_python if run_python is None else run_python
    with python_runner(records and run_python, timeout, echo) as python:
        if records and _record(project.kernels, keyword, python):
            project = compile_project(paths or config.specs, pins, every_tune_value=earlier is None)
    project.targets.choose(architectures or (() if earlier else config.architectures))
    known = [SIMULATOR, *project.targets.names()]
    named = chosen_targets(targets or (), known)
    usual = [SIMULATOR, *config.targets] if config.targets else known
    usual = [name for name in usual if any(kernel.has_code_for(name) for kernel in project.kernels)] or usual
    available = [name for name in usual if earlier is None or name in earlier.targets]
    if require_all and not named:
        named = [*available, *(name for name in config.targets if name not in available)]
    passed_by = _passed_by(project.kernels, named or available)
    options = VerifyOptions(named or available, devices or (), earlier, timeout, jobs, seed, scheduler, not no_optimise)
    options = options._replace(native_too=not architectures, dump=dump, runs_python=run_python)
    kernels = share_of(project.kernels, part, options.targets, keyword) if part else project.kernels
    kernels = [(earlier.with_tuned if earlier else with_winners)(kernel, pins) for kernel in kernels]
    if part and not kernels:
        echo(f"shard {shard} is empty: there are more shards than kernels")
        _save(reports, Outcome([], []))
        return

    display = Display()
    with (
        tempfile.TemporaryFile() as store,
        display.showing_progress(),
        python_runner(run_python, timeout, display.line) as python,
    ):
        suite = build_suite(kernels, store, keyword, is_narrowed=bool(pins or earlier), python=python)
        if seed is not None:
            display.stressing(seed, add_stress(suite, store, seed, python))
        outcome = run_suite(suite.subjects, project.targets, options, display)
    suite.warnings.extend(passed_by)
    for warning in suite.warnings:
        echo_error(f"\n{warning.render()}")
    annotate(suite.warnings)
    try:
        display.conclude(outcome)
    finally:
        _save(reports, outcome)
    if dump and dump.problem:
        raise dump.problem
    if dump:
        echo(f"saved the arrays of {counted(dump.saved, 'run')} in {dump.folder}")
    raise typer.Exit(_status(outcome, named, is_shard=part is not None))


def _passed_by(kernels: Sequence[CompiledKernel], targets: Sequence[str]) -> list[Diagnostic]:
    """A warning for each kernel that has nothing to run on any of these. It is an error if all are so."""
    reasons = [
        only_files(each.spec, targets) for each in kernels if targets and not any(map(each.has_code_for, targets))
    ]
    if reasons and len(reasons) == len(kernels):
        raise SpecError(*reasons)
    return [each._replace(severity="warning") for each in reasons]


def _record(kernels: Sequence[CompiledKernel], keyword: str, python: PythonRunner | None) -> bool:
    """Whether any file changed."""
    has_changed = False
    for kernel in kernels:
        recording = record(kernel.spec, keyword, python)
        for warning in recording.warnings:
            echo_error(f"{warning.render()}\n")
        for test in recording.tests:
            echo(f"{kernel.spec.path}: recorded `{test}`")
            has_changed = True
    if not has_changed:
        echo("nothing is recorded: that takes `compute`, and a test with literal inputs whose `expect` lacks an output")
        if python is None and any(kernel.spec.reference for kernel in kernels):
            echo("a `reference` serves too, with `--run-python`")
    return has_changed


def _save(reports: Mapping[FileKind, Destination], outcome: Outcome) -> None:
    for kind, destination in reports.items():
        destination.write(_REPORTS[kind](outcome))


def _status(outcome: Outcome, named: Sequence[str], is_shard: bool) -> ExitStatus:
    statuses = {result.status for result in outcome.results}
    if "fail" in statuses:
        return ExitStatus.FAILED
    skipped = {result.testbed.target for result in outcome.results if result.status == "skip"}
    skipped |= {testbed.target for testbed in outcome.testbeds if testbed.why_not}
    if missed := [name for name in named if name in skipped]:
        echo_error(f"error: not every test can run here on {', '.join(missed)}")
        return ExitStatus.UNAVAILABLE
    if not statuses:
        raise CubebuildError("nothing was verified: no kernel is for these targets")
    if "pass" not in statuses:
        cause = "no fault was found, but no value was compared" if "unchecked" in statuses else "no test could run"
        echo_error(f"error: nothing was verified: {cause}")
        return ExitStatus.UNAVAILABLE
    targets = dict.fromkeys(testbed.target for testbed in outcome.testbeds if testbed.target != SIMULATOR)
    on_targets = {result.status for result in outcome.results if result.testbed.target in targets}
    # A shard may well hold only kernels that are for other targets.
    if targets and "pass" not in on_targets and (on_targets or not is_shard):
        verb = "compared values" if "unchecked" in on_targets else "ran"
        echo_error(f"error: no test {verb} on {', '.join(targets)}; `-t {SIMULATOR}` asks for the simulator alone")
        return ExitStatus.UNAVAILABLE
    return ExitStatus.OK
