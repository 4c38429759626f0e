"""The editor's texts at one moment."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from cubebuild.document.source import UNSAVED


class Snapshot(NamedTuple):
    path: Path  # of the file in question
    texts: Mapping[str, bytes]  # of the open files, by real path
    number: int  # which no other snapshot has

    def install(self) -> None:
        """From here on, this process reads these texts in place of their files."""
        UNSAVED.clear()
        UNSAVED.update(self.texts)
