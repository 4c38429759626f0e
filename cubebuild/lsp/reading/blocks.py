"""The code in a file, as words with positions."""

import ast
import keyword
import re
from collections.abc import Iterator
from functools import cached_property
from typing import Literal, NamedTuple

from cubebuild.document import Document, Loc
from cubebuild.document.positions import ScalarPositions
from cubebuild.document.tree import Node
from cubebuild.lsp.reading.repair import statements_of
from cubebuild.support.diagnostics import Span

# Python's tokenizer stops at the first fault, and text that is being typed has many.
_WORD = re.compile(
    r"""(?P<comment>\#.*)
      | (?P<string>[rRfF]{0,2}(?:(?s:"{3}.*?(?:"{3}|\Z)|'''.*?(?:'''|\Z))|"(?:\\.|[^"\\\n])*"?|'(?:\\.|[^'\\\n])*'?))
      | (?P<number>0[xXbBoO]\w*|(?:\d[\d_]*\.?[\d_]*|(?<![\w)\]])\.\d[\d_]*)(?:[eE][-+]?\d+)?j?)
      | (?P<name>[^\W\d]\w*)
      | (?P<operator>[-+*/%@&|^~<>=!]+)
      | (?P<punctuation>\S)""",
    re.VERBOSE,
)
_MATCH = re.compile(r"\s*(match|case) .*:\s*(#.*)?")

Language = Literal["body", "functions", "compute", "formula"]

_LANGUAGES: dict[str, Language] = {"functions": "functions", "compute": "compute", "ensure": "compute", "body": "body"}
_FORMULAS = {"args", "temporaries", "require", "when", "default_with", "launch", "repeat", "fields"}
_BY_NAME = ("strategies", "launches", "structs")  # whose keys are the author's


class Word(NamedTuple):
    """A string of several lines is a word on each."""

    kind: str  # a group of _WORD, or `keyword`
    text: str
    row: int  # in the block, from 0
    column: int


class Block:
    def __init__(self, document: Document, loc: Loc, language: Language) -> None:
        self.loc, self.language = loc, language
        self.node = document.node(*loc)
        self.text, self.lines = self.node.text, self.node.text.split("\n")
        self._positions = ScalarPositions(document.source, self.node)

    @cached_property
    def statements(self) -> list[ast.stmt]:
        return [] if self.language == "formula" else statements_of(self.text)

    @cached_property
    def words(self) -> list[Word]:
        words, row, line_start, counted = [], 0, 0, 0
        for found in _WORD.finditer(self.text):
            if breaks := self.text.count("\n", counted, found.start()):
                row, line_start = row + breaks, self.text.rindex("\n", counted, found.start()) + 1
            counted, kind, column = found.start(), found.lastgroup or "", found.start() - line_start
            is_soft = found[0] in ("match", "case") and not self.lines[row][:column].strip()
            if keyword.iskeyword(found[0]) or (is_soft and _MATCH.fullmatch(self.lines[row])):
                kind = "keyword"
            for below, part in enumerate(found[0].split("\n")):
                if part.strip():
                    words.append(Word(kind, part, row + below, 0 if below else column))
        return words

    def span(self, word: Word) -> Span:
        return self._positions.span(word.row, word.column, word.column + len(word.text))

    def word_for(self, name: str, node: ast.stmt | ast.expr | ast.arg | ast.pattern) -> Word:
        """The name, where a definition or an assignment has it."""
        row = node.lineno - 1
        start = len(self.lines[row].encode()[: node.col_offset].decode(errors="ignore"))
        found = re.compile(rf"\b{re.escape(name)}\b").search(self.lines[row], start)
        return Word("name", name, row, found.start()) if found else Word("name", self.lines[row][start:], row, start)

    def byte_after(self, word: Word) -> int:
        return len(self.lines[word.row][: word.column + len(word.text)].encode())


def blocks_of(document: Document) -> Iterator[Block]:
    for loc, node, is_key in walk(document.root):
        if not is_key and node.text and isinstance(node.value, str) and (language := _language(loc)):
            yield Block(document, loc, language)


def walk(node: Node, loc: Loc = ()) -> Iterator[tuple[Loc, Node, bool]]:
    """Each value with its place, and whether it is a key. The items of a test's data are passed over."""
    yield loc, node, False
    for name, (key, value) in (node.entries or {}).items():
        yield (*loc, name), key, True
        yield from walk(value, (*loc, name))
    if not (loc[:1] == ("tests",) and len(loc) > 3):
        for number, item in enumerate(node.items):
            yield from walk(item, (*loc, number))


def _language(loc: Loc) -> Language | None:
    while len(loc) > 2 and loc[0] in _BY_NAME:
        loc = loc[2:]
    key = str(loc[0]) if loc else ""
    return "formula" if key in _FORMULAS else _LANGUAGES.get(key)
