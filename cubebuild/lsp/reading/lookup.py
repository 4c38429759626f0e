"""What is under the cursor."""

from typing import NamedTuple

from cubebuild.document import Model
from cubebuild.document.model import keys_at
from cubebuild.lsp.places import Passages, Subject
from cubebuild.lsp.reading.blocks import Block, walk
from cubebuild.lsp.reading.outline import Outline
from cubebuild.lsp.reading.scopes import Scope
from cubebuild.lsp.reading.symbols import Symbol
from cubebuild.support.diagnostics import Span


class Found(NamedTuple):
    span: Span
    symbol: Symbol
    subjects: tuple[Subject, ...] = ()  # under which a check may have recorded its type, the best first


def look_up(outline: Outline, model: type[Model], line: int, column: int) -> Found | None:
    def holds(span: Span) -> bool:
        return span.line == line and span.column <= column <= span.column + span.length

    source = outline.document.source
    for block in outline.blocks:
        if source.span(block.node.start).line <= line <= source.span(block.node.end).line:
            for number, word in enumerate(block.words):
                if word.kind == "name" and holds(block.span(word)):
                    return _in_code(outline, block, number)
    for loc, node, is_key in walk(outline.document.root):
        if not (node.text and holds(span := source.span(node.start, node.end))):
            continue
        if is_key and (field := keys_at(model, loc[:-1]).get(node.text)):
            return Found(span, Symbol(node.text, "key", node.text, field.description or ""))
        if is_key and (symbol := outline.kernel_names(loc).get(node.text)):
            return Found(span, symbol, (("args", node.text),))
        if not is_key and loc[:1] == ("use",) and (library := outline.library(node.text)):
            top = library.document.span("library")
            return Found(span, Symbol(node.text, "library", f"library {library.path.stem}", library.doc(), top))
    return None


def _in_code(outline: Outline, block: Block, number: int) -> Found:
    words, top = block.words, Scope(outline, block)
    word, span = words[number], block.span(words[number])
    scope = top.at(word.row, word.column)
    symbol = scope.meaning(words, number) or Symbol(word.text, "local")
    subjects: list[Subject] = []
    if block.language in ("body", "functions"):
        passages, places = Passages(block.text, block.statements if block.language == "functions" else ()), [word]
        # Where a counter or a parameter is declared, it has the types of its first use.
        if symbol.span == span and symbol.kind in ("local", "parameter"):
            later = (at for at in range(number + 1, len(words)) if words[at].text == word.text)
            places += (
                words[at] for at in later if top.at(words[at].row, words[at].column).meaning(words, at) is symbol
            )
        subjects += (passages.place(each.row + 1, block.byte_after(each)) for each in places)
    elif block.language == "compute" and symbol.kind == "local" and block.loc == ("compute",):
        subjects.append(("compute", word.text))
    if symbol.kind in ("argument", "setting", "size"):
        subjects.append(("args", word.text))
    return Found(span, symbol.offered(), tuple(subjects))
