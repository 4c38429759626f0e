"""The text of a file, and the way from an offset in it to a span."""

import os
import re
from bisect import bisect_right
from functools import cached_property
from itertools import accumulate
from pathlib import Path

from cubebuild.support.diagnostics import Span, SpecError, error

MAX_FILE_BYTES = 8 << 20

UNSAVED: dict[str, bytes] = {}  # by real path: what an editor holds, which is read in place of the file

# What YAML forbids, and the separators that its parser takes for line breaks although editors do not.
_INVISIBLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]")
_SAVE_AS_UTF8 = "save it with the encoding UTF-8"


class SourceText:
    def __init__(self, path: str, text: str) -> None:
        self.path = path
        self.text = text.replace("\r\n", "\n").replace("\r", "\n")

    @cached_property
    def lines(self) -> list[str]:
        return self.text.split("\n")

    @cached_property
    def _line_starts(self) -> list[int]:
        return list(accumulate((len(line) + 1 for line in self.lines[:-1]), initial=0))

    def span(self, start: int, end: int = 0) -> Span:
        """The text between two offsets, cut at the end of its first line."""
        row = bisect_right(self._line_starts, start) - 1
        line, column = self.lines[row], start - self._line_starts[row]
        return Span(self.path, row + 1, column + 1, max(1, min(end - start, len(line) - column)), line)


def is_source(path: Path) -> bool:
    """Unlike Path.is_file, this answers for any text, however long or odd."""
    try:
        return _unsaved(path) is not None or os.path.isfile(path)  # noqa: PTH113
    except ValueError:
        return False


def _unsaved(path: Path) -> bytes | None:
    return UNSAVED.get(os.path.realpath(path)) if UNSAVED else None


def read_source(path: Path) -> SourceText:
    top = Span(str(path), 1, 1)
    try:
        if (content := _unsaved(path)) is None:
            with path.open("rb") as file:
                content = file.read(MAX_FILE_BYTES + 1)
    except OSError as problem:
        raise error(f"cannot read this file: {problem.strerror}", top) from None
    except ValueError:  # a NUL, or half of a surrogate pair
        raise error("no file can have this name", top._replace(path=ascii(top.path)[1:-1])) from None
    if len(content) > MAX_FILE_BYTES:
        raise error(
            f"this file is larger than the limit of {MAX_FILE_BYTES >> 20} MiB",
            top,
            "keep large test data in a NumPy file, and name it with `{file: x.npy}`",
        )
    try:
        source = SourceText(str(path), content.decode("utf-8-sig"))
    except UnicodeDecodeError as problem:
        raise _not_utf8(path, problem) from None
    if found := _INVISIBLE.search(source.text):
        raise error(
            f"the invisible character U+{ord(found[0]):04X} is not allowed",
            source.span(found.start()),
            _SAVE_AS_UTF8 if found[0] == "\0" else "delete it",
        )
    return source


def _not_utf8(path: Path, problem: UnicodeDecodeError) -> SpecError:
    readable = SourceText(str(path), problem.object[: problem.start].decode())
    message = f"this file is not UTF-8 text: it has the byte 0x{problem.object[problem.start]:02X} here"
    return error(message, readable.span(len(readable.text)), _SAVE_AS_UTF8)
