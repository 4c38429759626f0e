"""What `verify` and `prove` show alike: a bar while they work, and tables of counts."""

import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import TypeVar

from rich.console import Console, RenderableType
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn
from rich.text import Text

from cubebuild.cli.output import echo

S = TypeVar("S", bound=str)

_UNLIMITED_WIDTH = 10_000
_STYLES = {"fail": "bold red", "pass": "green"}


class ProgressDisplay:
    """Shows a bar on a terminal, and nowhere else."""

    def __init__(self, activity: str) -> None:
        self._console = Console(width=None if sys.stdout.isatty() else _UNLIMITED_WIDTH, markup=False, emoji=False)
        columns = (
            BarColumn(),
            MofNCompleteColumn(),
            TimeElapsedColumn(),
            TextColumn("{task.description}", markup=False),
        )
        self._bar = Progress(*columns, console=self._console, transient=True, disable=not sys.stdout.isatty())
        self._task = self._bar.add_task(activity, total=None)

    @contextmanager
    def showing_progress(self) -> Iterator[None]:
        if self._bar.disable:
            yield
        else:
            with self._bar:
                yield

    def line(self, text: str) -> None:
        if self._bar.disable:
            echo(text)
        else:
            self._console.print(Text(text), soft_wrap=True)

    def tables(self, *parts: RenderableType) -> None:
        with self._console.capture() as tables:
            self._console.print(*parts)
        echo("\n".join(line.rstrip() for line in tables.get().splitlines()))


def coloured(counts: Mapping[S, str]) -> Text:
    """The words for each status."""
    parts = [Text(words, _STYLES.get(status, "yellow")) for status, words in counts.items()]
    return Text(", ").join(parts) if parts else Text("-", "dim")
