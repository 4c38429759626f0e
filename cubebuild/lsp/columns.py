"""Between the compiler's spans and the protocol's positions.

A span counts characters from 1, and knows nothing of a byte-order mark. A position counts code units from 0, in the
encoding that the editor chose, and a mark that the editor sent is among them.
"""

import re
from typing import NamedTuple

from lsprotocol import types
from pygls.workspace import PositionCodec

from cubebuild.support.diagnostics import Span

_MARK = "\ufeff"
_LINE_END = re.compile(r"\r\n|\r|\n")  # str.splitlines knows more of them than the protocol does


class Columns(NamedTuple):
    codec: PositionCodec
    text: str  # as the editor holds it; empty for a file that is not open

    def place(self, position: types.Position) -> tuple[int, int]:
        """The line and the column, as a span counts them."""
        lines = _LINE_END.split(self.text, position.line + 1)
        if position.line >= len(lines):
            return len(lines), len(lines[-1]) + 1
        at = self.codec.position_from_client_units([lines[position.line] + "\n"], types.Position(0, position.character))
        column = min(at.character, len(lines[position.line]))
        return position.line + 1, max(column - len(self._mark(position.line + 1)), 0) + 1

    def range(self, span: Span) -> types.Range:
        mark = self._mark(span.line)
        start = len(mark) + span.column - 1
        ends = (self._units((mark + span.text)[:column]) for column in (start, start + span.length))
        return types.Range(*(types.Position(span.line - 1, units) for units in ends))

    def _mark(self, line: int) -> str:
        return _MARK * (line == 1 and self.text.startswith(_MARK))

    def _units(self, text: str) -> int:
        return len(text) if text.isascii() else self.codec.client_num_units(text)
