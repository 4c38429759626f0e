"""Names a place in code so that the name outlasts edits elsewhere in the file."""

import ast
from bisect import bisect_right
from collections.abc import Mapping, Sequence
from hashlib import blake2b
from typing import NamedTuple


class Place(NamedTuple):
    passage: bytes  # the digest of the body, or of the definition in `functions`, that it is in
    line: int  # from the start of that
    end: int  # the column after the name, in the bytes that `ast` counts


class Passages:
    """`definitions` are the statements of `functions`. With none, the whole text is one passage."""

    def __init__(self, text: str, definitions: Sequence[ast.stmt] = ()) -> None:
        lines = [line.rstrip() for line in text.split("\n")]
        extents = [(first_line(each), each.end_lineno or each.lineno) for each in definitions] or [(1, len(lines))]
        self._starts = [start for start, _ in extents]
        self._digests = [digest("\n".join(lines[start - 1 : end]).rstrip()) for start, end in extents]

    def place(self, line: int, end: int) -> Place:
        number = max(bisect_right(self._starts, line) - 1, 0)
        return Place(self._digests[number], line - self._starts[number], end)


Subject = Place | tuple[str, str]  # the latter is a name of the spec's or of `compute`, after the key that has it
Types = Mapping[Subject, tuple[str, ...]]  # in one variant. A function may be called with several


def digest(*parts: object) -> bytes:
    return blake2b(ascii(parts).encode(), digest_size=16).digest()


def first_line(statement: ast.stmt) -> int:
    return min(each.lineno for each in (statement, *getattr(statement, "decorator_list", ())))
