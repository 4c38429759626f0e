"""What each word of a file's code is."""

from collections.abc import Iterator
from typing import NamedTuple

from cubebuild.lsp.reading.outline import Outline
from cubebuild.lsp.reading.scopes import Scope
from cubebuild.lsp.reading.symbols import Kind, Symbol
from cubebuild.support.diagnostics import Span

# The protocol's own names, for which every theme has colours.
TYPES = (
    "class", "comment", "enumMember", "function", "keyword", "macro", "method", "number", "operator", "parameter",
    "property", "string", "struct", "type", "variable",
)  # fmt: skip
MODIFIERS = ("defaultLibrary", "readonly")

_TYPE_OF: dict[Kind, str] = {
    "argument": "parameter",
    "builtin": "macro",
    "constant": "variable",
    "field": "property",
    "local": "variable",
    "setting": "enumMember",
    "size": "parameter",
}


class Token(NamedTuple):
    span: Span
    type: int  # a position in TYPES
    modifiers: int  # a bit for each of MODIFIERS


def tokens_of(outline: Outline) -> list[Token]:
    """In the order of the file. An alias repeats a block, but not its tokens."""
    return sorted({token.span[:3]: token for token in _tokens(outline)}.values())


def _tokens(outline: Outline) -> Iterator[Token]:
    for block in (each for each in outline.blocks if each.language != "formula"):
        top, words = Scope(outline, block), block.words
        for number, word in enumerate(words):
            if word.kind == "name":
                symbol = top.at(word.row, word.column).meaning(words, number)
                follows_dot = number > 0 and words[number - 1].text == "."
                yield Token(block.span(word), *_look(symbol, "property" if follows_dot else "variable"))
            elif word.kind != "punctuation":
                yield Token(block.span(word), TYPES.index(word.kind), 0)


def _look(symbol: Symbol | None, otherwise: str) -> tuple[int, int]:
    if symbol is None:
        return TYPES.index(otherwise), 0
    is_fixed = symbol.kind in ("builtin", "constant", "setting", "size")
    return TYPES.index(_TYPE_OF.get(symbol.kind, symbol.kind)), (symbol.span is None) | is_fixed << 1
