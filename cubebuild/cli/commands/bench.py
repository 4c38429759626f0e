"""`cubebuild bench`."""

import json
from collections.abc import Mapping, Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Any

import typer

from cubebuild.bench.run import Bench, Figures, NotTimed
from cubebuild.bench.timing import duration
from cubebuild.bench.workload import choice_label, sizes_label, title
from cubebuild.cli.destinations import Destination, reserve
from cubebuild.cli.file_kinds import FIGURES, ROOFLINE
from cubebuild.cli.options import Architectures, Paths, Settings, read_pins
from cubebuild.cli.output import ExitStatus, echo, echo_error, table, warn
from cubebuild.cli.sizes import SizeOptions, TargetNames, read_timed
from cubebuild.project.compile import Project
from cubebuild.runtime import open_device
from cubebuild.runtime.base import Device
from cubebuild.runtime.errors import Unavailable
from cubebuild.selection.devices import for_device
from cubebuild.spec.variants import plain_settings
from cubebuild.support.diagnostics import CubebuildError

_FORMAT = 1
_PLOTS = (".png", ".svg", ".pdf")
_HEADINGS = ("kernel", "choice", "sizes", "median", "spread", "GB/s", "GFLOP/s", "of limit", "limit")
_NUMBERS = range(3, 8)  # the columns that are aligned on the right


def bench(
    paths: Paths = None,
    targets: TargetNames = None,
    settings: Settings = None,
    sizes: SizeOptions = None,
    architectures: Architectures = None,
    device: Annotated[str | None, typer.Option(help="An id from `cubebuild doctor`, or part of a name.")] = None,
    every: Annotated[bool, typer.Option("--all", help="Time every strategy, not just the one a call takes.")] = False,
    json_file: Annotated[Path | None, typer.Option("--json", metavar="FILE", help="Write the figures as JSON.")] = None,
    plot: Annotated[Path | None, typer.Option(metavar="FILE", help="Draw a roofline plot: .png, .svg or .pdf.")] = None,
) -> None:
    """Time each variant on random data, against the device's measured limits.

    Compiling and copying are not timed, and results are not checked: that is what `verify` is for.
    """
    if plot and plot.suffix.lower() not in _PLOTS:
        raise CubebuildError(f"--plot takes a file whose name ends in {', '.join(_PLOTS)}, not `{plot}`")
    if plot and not find_spec("matplotlib"):
        raise Unavailable("--plot needs matplotlib", "pip install 'cubebuild[plot]'")
    files = reserve([("--json", json_file, FIGURES), ("--plot", plot, ROOFLINE)])
    pins = read_pins(settings)
    project, given, names = read_timed(paths, pins, sizes, targets, architectures)
    timed: dict[Bench, list[Figures]] = {}
    has_failed = False
    for name, chosen in _devices(project, names, device, are_required=bool(targets)).items():
        run = Bench(for_device(project.targets, name, chosen.info.architecture), chosen, pins, every)
        echo(_heading(run))
        outcomes = [outcome for kernel in project.kernels for outcome in run.run(kernel, given)]
        if results := [each for each in outcomes if isinstance(each, Figures)]:
            timed[run] = results
            bandwidth, peak = (limit / 1e9 for limit in run.limits)
            echo(f"measured limits: memory {bandwidth:,.1f} GB/s, f32 arithmetic {peak:,.1f} GFLOP/s\n")
            echo(table([_HEADINGS, *map(_row, results)], _NUMBERS))
        for what, reason, is_failure in (each for each in outcomes if isinstance(each, NotTimed)):
            echo(f"{what}  {'FAILED' if is_failure else 'skipped'}: {reason}")
            has_failed |= is_failure
        echo("")
        for warning in run.warnings:
            warn(warning)
    if json_file:
        records = [_record(run, each) for run, results in timed.items() for each in results]
        files[FIGURES].write((json.dumps({"format": _FORMAT, "results": records}, indent=2) + "\n").encode())
    if plot and timed:
        _plot(timed, files[ROOFLINE])
    if has_failed:
        raise typer.Exit(ExitStatus.FAILED)
    if not timed:
        raise CubebuildError("nothing was timed")


def _devices(project: Project, names: Sequence[str], choice: str | None, are_required: bool) -> Mapping[str, Device]:
    """Only a target's own runtime is worth timing."""
    found = {}
    for name in names:
        try:
            device = open_device(project.targets.get(name), choice)
            if device.info.evidence != "device":
                raise Unavailable(f"`{name}` has no device of its own here, so there is nothing to time")
            found[name] = device
        except Unavailable:
            if are_required:
                raise
    if not found:
        raise Unavailable(f"no target has a device{f' `{choice}`' if choice else ''} here", "cubebuild doctor")
    return found


def _heading(run: Bench) -> str:
    info = run.device.info
    return f"{run.target.name} on {info.id}: {info.name}, {info.driver}"


def _row(each: Figures) -> tuple[str, ...]:
    choice = f"{choice_label(each.spec, each.variant)}{' (tuned)' * each.is_tuned}".strip()
    times = map(duration, (each.timing.median, each.timing.spread))
    rates = ("-" if rate is None else f"{rate:,.1f}" for rate in map(each.rate, (each.bytes_moved, each.operations)))
    share, limit = each.share
    what = (title(each.spec, each.variant), choice or "-", sizes_label(each.sizes))
    return *what, *times, *rates, "-" if share is None else f"{share:.0%}", limit


def _record(run: Bench, each: Figures) -> dict[str, Any]:
    info = run.device.info
    return {
        "kernel": each.spec.name,
        "variant": plain_settings(each.variant),
        "strategy": each.variant.strategy.name or None,
        "tuned": each.is_tuned,
        "target": run.target.name,
        "architecture": run.target.architecture or None,
        "device": {"id": info.id, "name": info.name, "driver": info.driver, **each.limits._asdict()},
        "sizes": each.sizes,
        "runs": len(each.timing.seconds),
        "median_seconds": each.timing.median,
        "spread_seconds": each.timing.spread,
        "bytes": each.bytes_moved,
        "operations": each.operations,
        "gigabytes_per_second": each.rate(each.bytes_moved),
        "gigaflops": each.rate(each.operations),
        "share_of_limit": each.share[0],
        "limit": each.share[1],
    }


def _plot(timed: Mapping[Bench, Sequence[Figures]], destination: Destination) -> None:
    from cubebuild.bench.roofline import plot_rooflines

    placed: dict[str, list[Figures]] = {}
    unplaced: dict[str, None] = {}
    for run, results in timed.items():
        for each in results:
            if each.rate(each.operations) and each.bytes_moved:
                placed.setdefault(_heading(run), []).append(each)
            else:
                unplaced[each.spec.name] = None
    if unplaced:
        echo_error(f"warning: the plot leaves out what has no float arithmetic in `compute`: {', '.join(unplaced)}")
    if not placed:
        raise CubebuildError("there is nothing to plot")
    destination.write(plot_rooflines(placed, destination.path.suffix[1:].lower()))
    echo(f"wrote {destination.path}")
