"""Exit statuses and plain printing. What is printed here is never wrapped, nor read as markup."""

import sys
from collections.abc import Container, Sequence
from enum import IntEnum

from cubebuild.cli.github import annotate, disarmed
from cubebuild.support.diagnostics import CubebuildError, Diagnostic, SpecError


class ExitStatus(IntEnum):
    OK = 0
    FAILED = 1  # a test failed, a fault was found, or generated files are stale
    REFUSED = 2  # a spec or the command line is wrong
    UNAVAILABLE = 3  # a target that was asked for cannot run here, or a property is neither proved nor refuted
    INTERRUPTED = 130


def echo(text: str) -> None:
    """Flushes, so that a closed pipe shows while the command can still end quietly."""
    try:
        print(disarmed(text), flush=True)
    except OSError as problem:
        problem.filename = "standard output"
        raise


def echo_error(text: str) -> None:
    print(disarmed(text), file=sys.stderr, flush=True)


def warn(warning: Diagnostic) -> None:
    echo_error(warning.render() + "\n")
    annotate([warning])


def table(rows: Sequence[Sequence[str]], numbers: Container[int] = ()) -> str:
    """The columns that hold numbers are aligned on the right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    cells = ((f"{cell:{'<>'[at in numbers]}{widths[at]}}" for at, cell in enumerate(row)) for row in rows)
    return "\n".join("  ".join(row).rstrip() for row in cells)


def explained(problem: Exception) -> str:
    if isinstance(problem, SpecError):
        return str(problem)
    if isinstance(problem, CubebuildError):  # a compiler's own message has the word already
        return str(problem) if ": error: " in str(problem).partition("\n")[0] else f"error: {problem}"
    if isinstance(problem, OSError):
        if problem.filename:
            return f"error: {problem.filename}: {problem.strerror}"
        from cubebuild.support.disk_space import lack_of_room  # a temporary file has no name

        return f"error: {(problem.errno and lack_of_room(problem)) or problem}"
    if isinstance(problem, MemoryError):
        return "error: out of memory"
    return (
        f"error: internal error: {type(problem).__name__}: {problem}\n"
        "This is a bug in cubebuild. Set CUBEBUILD_DEBUG=1 to see where it happened."
    )
