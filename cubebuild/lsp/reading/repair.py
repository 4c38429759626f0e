"""Parses half-typed text with the usual parsers, by leaving out the lines at which they stop."""

import ast
import warnings

from cubebuild.document import Document
from cubebuild.document.source import SourceText
from cubebuild.support.diagnostics import SpecError

_MOST_REPAIRS = 12


def document_of(path: str, lines: list[str], kept_line: int = 0) -> Document | None:
    """Each line that is left keeps its number. None if that cannot be done without `kept_line`."""
    lines = list(lines)
    for _ in range(_MOST_REPAIRS):
        try:
            return Document(SourceText(path, "\n".join(lines)))
        except SpecError as problem:
            for number in {each.span.line for each in problem.diagnostics}:
                # An open bracket or quote is noticed below the line that has it.
                number = next((at for at in range(min(number, len(lines)), 0, -1) if lines[at - 1].strip()), 0)
                if number in (0, kept_line):
                    return None
                lines[number - 1] = ""
    return None


def statements_of(text: str) -> list[ast.stmt]:
    lines = text.split("\n")
    for _ in range(_MOST_REPAIRS):
        try:
            with warnings.catch_warnings(action="ignore"):
                return ast.parse("\n".join(lines)).body
        except SyntaxError as problem:
            _mend(lines, min(problem.lineno or 1, len(lines)) - 1, problem.msg)
        except (ValueError, RecursionError, MemoryError):
            break
    return []


def _mend(lines: list[str], row: int, complaint: str) -> None:
    if complaint.startswith("expected an indented block"):
        header = next((at for at in range(row, -1, -1) if _code(lines[at]).endswith(":") and _is_empty(lines, at)), row)
        lines[header] = _code(lines[header]) + " pass"
        return
    margin = " " * _depth(lines[row])
    stand_in = margin + ("pass" if _is_empty(lines, row) else "if _:")
    lines[row] = "" if lines[row] == stand_in else stand_in


def _is_empty(lines: list[str], header: int) -> bool:
    """Whether no block follows this line."""
    following = next((line for line in lines[header + 1 :] if _code(line)), "")
    return _depth(following) <= _depth(lines[header])


def _code(line: str) -> str:
    return line.partition("#")[0].rstrip()


def _depth(line: str) -> int:
    return len(line) - len(line.lstrip())
