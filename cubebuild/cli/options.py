"""The arguments that several commands share."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from cubebuild.project.config import find_config
from cubebuild.support.diagnostics import CubebuildError

Paths = Annotated[
    list[Path] | None,
    typer.Argument(metavar="PATH", help="Specs, or folders of them. The default is the project's, or `specs`."),
]
Settings = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="NAME=VALUE", help="Narrow the variants, as in T=f32 or L=1,4. Repeatable."),
]
Architectures = Annotated[
    list[str] | None,
    typer.Option("--arch", metavar="NAME", help="Use what this GPU has, as in sm_90 or gfx942. One for each target."),
]
Devices = Annotated[
    list[str] | None,
    typer.Option("--device", metavar="DEVICE", help="An id from `doctor`, or part of a name. Repeatable."),
]
NoOptimise = Annotated[bool, typer.Option("--no-optimise", help="Leave the optimiser out. Every bounds check stays.")]
RunPython = Annotated[
    bool | None,
    typer.Option("--run-python/--no-run-python", help="Run each spec's `reference`, which is code, with your rights."),
]
SchedulerOption = Annotated[
    str | None,
    typer.Option("--scheduler", metavar="ADDRESS", help="Run on the devices of this Dask cluster, which you trust."),
]
ShardOption = Annotated[
    str | None, typer.Option("--shard", metavar="I/N", help="Only part I of N. The parts are of about the same size.")
]
Jobs = Annotated[
    int | None, typer.Option("-j", "--jobs", min=1, metavar="N", help="Workers at once. The default is one a core.")
]
JsonReport = Annotated[Path | None, typer.Option("--json", metavar="FILE", help="Write the results as JSON.")]
JUnitReport = Annotated[Path | None, typer.Option("--junit", metavar="FILE", help="Write them as JUnit XML.")]
MarkdownReport = Annotated[
    Path | None, typer.Option("--markdown", metavar="FILE", help="Write the table of results as Markdown.")
]

_MOST_SECONDS = 1e6


def check_seconds(flag: str, seconds: float) -> None:
    if not 0 < seconds <= _MOST_SECONDS:
        raise CubebuildError(f"{flag} takes seconds, above 0 and at most {_MOST_SECONDS:,.0f}, not {seconds:g}")


def refuse_windows(command: str) -> None:
    """Workers need POSIX's process groups and inherited descriptors, and a lock file needs `flock`."""
    if sys.platform == "win32":
        from cubebuild.runtime.errors import Unavailable

        raise Unavailable(f"`{command}` does not run on Windows itself; run it in WSL")


def spec_paths(paths: list[Path] | None) -> list[Path]:
    return paths or list(find_config().specs)


def read_pins(settings: list[str] | None) -> dict[str, list[str]]:
    pins: dict[str, list[str]] = {}
    for setting in settings or ():
        name, _, values = (part.strip() for part in setting.partition("="))
        if not name or not values:
            raise CubebuildError(f"--set takes NAME=VALUE, as in `--set T=f32`, not `{setting}`")
        pins.setdefault(name, []).extend(value.strip() for value in values.split(","))
    return pins
