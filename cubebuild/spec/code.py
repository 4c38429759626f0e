"""Python text inside a YAML file. It is parsed and never executed, and each of its nodes has a place in the file."""

import ast
import re
import warnings
from functools import cached_property

from cubebuild.document import Document
from cubebuild.document.positions import ScalarPositions
from cubebuild.support.diagnostics import Span, SpecError, error

MAX_DEPTH = 150

_STRING_OR_COMMENT = re.compile(
    r"""(?P<quote>'''|\"\"\"|'|")(?:\\.|[^\\])*?(?P=quote)|\#(?P<comment>[^\n]*)""", re.DOTALL
)
_UNFOLD = "put the code under `|`, which keeps its lines apart"

# What a line that does not parse may have meant. The first that matches is taken.
_HABITS_OF_C = {
    r"^\s*//|/\*|;\s*//": "a comment starts with `#`",
    r"^\s*for\s*\(.*;": "a loop is written `for i in range(start, stop, step):`",
    r"\b__shared__\b": "a shared array is made by a call: `tile = shared(f32, 256)`",
    r"^\s*(const|let|var|auto|u?int|unsigned|size_t|float|double|half|bool)\s+\w": "a name needs no type: `i = 0`",
    r"[)e]\s*\{\s*$|^\s*\}": "a block starts with `:`, and is indented",
    r"\belse\s+if\b": "`else if` is written `elif`",
    r"&&|\|\||!(?!=)": "the logical operators are `and`, `or` and `not`",
    r"\?": "a conditional expression is written `a if condition else b`",
    r"\w(\+\+|--)": "write `i += 1` or `i -= 1`",
    r"\b(\d+\.\d*f|\d+[fu])\b": "a number has no suffix; it takes the type of the other operand",
}


class Code:
    def __init__(self, positions: ScalarPositions, text: str, origin: tuple[int, int] = (0, 0)) -> None:
        self._positions = positions
        self._origin = origin  # the row and column of the scalar at which `text` starts
        self._lines = [line.rstrip() for line in text.replace("\r", " ").split("\n")]
        self.text = "\n".join(self._lines)

    @classmethod
    def at(cls, document: Document, *loc: str | int) -> "Code":
        node = document.node(*loc)
        whole = cls(ScalarPositions(document.source, node), str(node.value))
        return whole if node.style == "|" else whole.part(0, len(whole.text))

    def __repr__(self) -> str:
        return f"Code({self.text!r})"

    @property
    def file_text(self) -> str:
        """All of the file that it is in, as that was read."""
        return self._positions.source.text

    def part(self, start: int, end: int) -> "Code":
        """A stretch of the text, less the white space round it, as code of its own."""
        start = end - len(self.text[start:end].lstrip())
        before = self.text[:start].split("\n")
        return Code(self._positions, self.text[start:end].rstrip(), self._in_scalar(len(before), len(before[-1])))

    @cached_property
    def span(self) -> Span:
        """The first line that is not blank."""
        number = next((number for number, line in enumerate(self._lines, 1) if line), 1)
        line = self._lines[number - 1]
        return self._span(number, len(line) - len(line.lstrip()), len(line))

    def expression(self) -> ast.expr:
        return self._expression

    def statements(self) -> list[ast.stmt]:
        return self._statements

    def span_of(self, node: ast.AST) -> Span:
        """A node that goes on over several lines is shown by its first."""
        number: int | None = getattr(node, "lineno", None)
        if number is None:
            return self.span
        line = self._lines[number - 1]
        start, end = getattr(node, "col_offset", 0), getattr(node, "end_col_offset", 0)
        if not line.isascii():  # ast counts UTF-8 bytes
            start, end = (len(line.encode()[:offset].decode(errors="ignore")) for offset in (start, end))
        return self._span(number, start, end if getattr(node, "end_lineno", None) == number else len(line))

    @cached_property
    def comments(self) -> dict[int, tuple[str, bool]]:
        """By line number: the text without its `#`, and whether code comes before it on the line."""
        comments = {}
        number, counted = 1, 0
        for found in _STRING_OR_COMMENT.finditer(self.text):
            if found["comment"] is not None:
                number, counted = number + self.text.count("\n", counted, found.start()), found.start()
                comments[number] = (found["comment"].strip(), self._lines[number - 1].lstrip() != found[0])
        return comments

    @cached_property
    def blank_lines(self) -> frozenset[int]:
        return frozenset(number for number, line in enumerate(self._lines[:-1], 1) if not line)

    @cached_property
    def _expression(self) -> ast.expr:
        if not self.text.strip():
            raise error("expected an expression", self.span)
        tree = self._parse("eval")
        assert isinstance(tree, ast.Expression)
        return tree.body

    @cached_property
    def _statements(self) -> list[ast.stmt]:
        tree = self._parse("exec")
        assert isinstance(tree, ast.Module)
        return tree.body

    def _parse(self, mode: str) -> ast.AST:
        try:
            with warnings.catch_warnings(action="ignore"):
                tree = ast.parse(self.text, mode=mode)
        except (SyntaxError, ValueError) as problem:
            raise self._syntax_error(problem, mode) from None
        except (RecursionError, MemoryError):
            raise _too_deep(self.span) from None
        if self._positions.joins_lines and self.comments:
            raise error("YAML joins these lines into one, so the comment hides what follows it", self.span, _UNFOLD)
        level: list[ast.AST] = [tree]
        for _ in range(MAX_DEPTH):
            level = [child for node in level for child in ast.iter_child_nodes(node)]
        if too_deep := next((node for node in level if isinstance(node, ast.expr | ast.stmt)), None):
            raise _too_deep(self.span_of(too_deep))
        return tree

    def _syntax_error(self, problem: SyntaxError | ValueError, mode: str) -> SpecError:
        if mode == "exec" and self._positions.joins_lines:
            cause = "under `>`" if self._positions.node.style == ">" else "without `|`"
            return error(f"{cause}, YAML joins these lines into one, which is not valid code", self.span, _UNFOLD)
        if not isinstance(problem, SyntaxError) or not problem.lineno:
            return error(f"invalid syntax: {problem}", self.span)
        number = min(problem.lineno, len(self.text.rstrip().split("\n")))
        line = self._lines[number - 1]
        start = min(problem.offset - 1, len(line)) if problem.offset else len(line)
        end = (problem.end_offset or 0) - 1 if problem.end_lineno == number else 0
        # Python counts lines from the start of the code, and the reader from the start of the file.
        message = re.sub(r"(?<=line )\d+", lambda found: str(self._span(int(found[0]), 0, 0).line), problem.msg)
        if isinstance(problem, IndentationError):
            start, end = len(line) - len(line.lstrip()), 0
        message = message.partition("; use sys.")[0]  # advice for those who run Python itself
        span = self._span(number, start, min(end, len(line)))
        if message.startswith("too many nested"):
            return _too_deep(span)
        return error(message, span, self._syntax_help(line, span))

    def _syntax_help(self, line: str, span: Span) -> str:
        if not self._positions.node.style and re.search(r"\s#\S", span.text):
            return "in an unquoted value, ` #` starts a YAML comment"
        return next((help for habit, help in _HABITS_OF_C.items() if re.search(habit, line)), "")

    def _in_scalar(self, number: int, column: int) -> tuple[int, int]:
        row, margin = self._origin
        return row + number - 1, column + (margin if number == 1 else 0)

    def _span(self, number: int, start: int, end: int) -> Span:
        row, column = self._in_scalar(min(number, len(self._lines)), start)
        return self._positions.span(row, column, column + end - start)


def _too_deep(span: Span) -> SpecError:
    help = "give some of its parts names of their own; each term of a long sum, and each `elif`, is a level"
    return error(f"this code nests deeper than the limit of {MAX_DEPTH} levels", span, help)
