"""`cubebuild profile`."""

from collections.abc import Sequence
from pathlib import Path
from textwrap import indent
from typing import Annotated

import typer

from cubebuild.cli.destinations import reserve
from cubebuild.cli.file_kinds import PROFILE_PAGE, PROFILES
from cubebuild.cli.github import annotate
from cubebuild.cli.options import Architectures, Paths, Settings, read_pins, spec_paths
from cubebuild.cli.output import ExitStatus, echo, echo_error, table, warn
from cubebuild.cli.sizes import SizeOptions, read_sizes
from cubebuild.profile import summary
from cubebuild.profile.baseline import Baseline
from cubebuild.profile.findings import findings
from cubebuild.profile.records import as_json
from cubebuild.profile.results import Profile
from cubebuild.profile.run import profiles
from cubebuild.project.compile import compile_project
from cubebuild.project.config import find_config
from cubebuild.runtime.errors import Unavailable
from cubebuild.support.diagnostics import CubebuildError
from cubebuild.support.phrases import counted, listed
from cubebuild.tables.registry import Targets
from cubebuild.tables.target import Target

_NUMBERS = (2, 3, 4, 6, 7)


def profile(
    paths: Paths = None,
    architectures: Architectures = None,
    settings: Settings = None,
    sizes: SizeOptions = None,
    every: Annotated[bool, typer.Option("--all", help="Every strategy, not just the one a call takes.")] = False,
    json_file: Annotated[Path | None, typer.Option("--json", metavar="FILE", help="Write the counts as JSON.")] = None,
    html: Annotated[Path | None, typer.Option(metavar="FILE", help="Write them as one HTML page.")] = None,
    baseline: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Fail if a count is worse than in this file from --json.")
    ] = None,
) -> None:
    """Count what each line would cost on a GPU, with no GPU: sectors, bank conflicts, idle lanes and occupancy.

    These are counts, not times.
    """
    files = reserve([("--json", json_file, PROFILES), ("--html", html, PROFILE_PAGE)])
    saved, pins = baseline and Baseline(baseline), read_pins(settings)
    project = compile_project(spec_paths(paths), pins)
    given, results = read_sizes(sizes, project), []
    targets = _targets(project.targets, architectures or find_config().architectures)
    for target in targets:
        for outcome in (each for kernel in project.kernels for each in profiles(kernel, target, given, pins, every)):
            if isinstance(outcome, Profile):
                results.append(outcome)
                _show(outcome)
            else:
                echo(f"{outcome.what} on {target.architecture}  skipped: {outcome.reason}\n")
    if not results:
        raise CubebuildError("nothing was profiled")
    if json_file:
        files[PROFILES].write(as_json(results))
    if html:
        from cubebuild.profile.page import html_report

        files[PROFILE_PAGE].write(html_report(results))
    found = sum(len(findings(each)) for each in results)
    echo(f"{counted(found, 'finding')} in {counted(len(results), 'profile')}. These are counts, not times.")
    if saved:
        asked = [(kernel.spec.name, target.architecture) for kernel in project.kernels for target in targets]
        _compare(results, saved, asked)


def _targets(targets: Targets, architectures: Sequence[str]) -> list[Target]:
    if not architectures:
        raise CubebuildError("name a GPU's architecture, as in `--arch sm_90` or `--arch gfx942`")
    found = [target for name in dict.fromkeys(architectures) for target in targets.of_architecture(name)]
    if not (described := [target for target in found if target.table.hardware.device]):
        raise CubebuildError(f"there are no figures for {listed(architectures)}; try `--arch sm_90` or `--arch gfx942`")
    for target in found:
        if target not in described:
            echo(f"{target.architecture}  skipped: its table has no `hardware`\n")
    return described


def _show(profile: Profile) -> None:
    echo(profile.title)
    for launch in profile.launches:
        facts = [*[("launch", launch.name)] * bool(launch.name), *summary.facts(launch, profile)]
        rows = summary.rows(launch, profile)
        parts = [table(facts), *[table([summary.HEADINGS, *rows], _NUMBERS)] * bool(rows)]
        echo(indent("\n\n".join(parts), "  ") + "\n")
    for finding in findings(profile):
        warn(finding.diagnostic.noting(f"in {profile.title}"))


def _compare(results: Sequence[Profile], baseline: Baseline, asked: Sequence[tuple[str, str | None]]) -> None:
    known = [each for each in results if baseline.has(each)]
    if not known:
        raise CubebuildError(f"--baseline: `{baseline.path}` has nothing for these kernels, sizes and GPUs")
    for each in results:
        if not baseline.has(each):
            echo(f"not in the baseline: {each.title}")
    worse = [problem for each in known for problem in baseline.regressions(each)]
    for problem in worse:
        echo_error(problem.render() + "\n")
    annotate(worse)
    if worse:
        raise typer.Exit(ExitStatus.FAILED)
    profiled = {(each.spec.name, each.target.architecture) for each in results}
    for name, architecture in (each for each in asked if each not in profiled and baseline.has_kernel(*each)):
        raise Unavailable(f"`{name}` on {architecture} is in the baseline, but was skipped and so not compared")
    if partial := next(filter(baseline.lacks_a_compiler_for, known), None):
        raise Unavailable(f"local memory and occupancy were not compared: {partial.compiler}")
    echo(f"No count is worse than in `{baseline.path}`.")
