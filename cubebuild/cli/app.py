"""Picks the command, and turns whatever it raises into a message and an exit status."""

import io
import os
import sys
from collections.abc import Callable, Sequence
from importlib import import_module
from typing import Annotated

import typer

from cubebuild.cli.github import annotate
from cubebuild.cli.output import ExitStatus, echo_error, explained
from cubebuild.support.diagnostics import SpecError

# Each is a function in the module of its name. Only the one that runs is imported.
COMMANDS = (
    "init",
    "list",
    "add",
    "adopt",
    "check",
    "gen",
    "verify",
    "prove",
    "ir",
    "plan",
    "bench",
    "profile",
    "tune",
    "types",
    "doctor",
    "schema",
    "lsp",
)


def main(arguments: Sequence[str] | None = None, on_start: Callable[[], object] = lambda: None) -> None:
    arguments = sys.argv[1:] if arguments is None else arguments
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    try:
        application = _application(arguments)
        on_start()
        application(args=arguments, prog_name="cubebuild")
    except KeyboardInterrupt:
        sys.exit(ExitStatus.INTERRUPTED)
    except Exception as problem:
        if os.environ.get("CUBEBUILD_DEBUG"):
            raise
        echo_error(explained(problem))
        annotate(problem.diagnostics if isinstance(problem, SpecError) else ())
        sys.exit(_status(problem))


def _application(arguments: Sequence[str]) -> typer.Typer:
    application = typer.Typer(
        add_completion=False,
        context_settings={"help_option_names": ["-h", "--help"]},
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )
    application.callback()(_options)
    first = arguments[0] if arguments else ""
    for name in [first] if first in COMMANDS else () if first == "--version" else COMMANDS:
        application.command(name)(getattr(import_module(f"cubebuild.cli.commands.{name}"), name))
    return application


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"cubebuild {version('cubebuild')}")
        raise typer.Exit


def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version and exit.")
    ] = False,
) -> None:
    """Write a GPU kernel once in YAML, generate readable sources for every back end, and verify them."""


def _status(problem: Exception) -> ExitStatus:
    from cubebuild.runtime.errors import Unavailable

    return ExitStatus.UNAVAILABLE if isinstance(problem, Unavailable) else ExitStatus.REFUSED
