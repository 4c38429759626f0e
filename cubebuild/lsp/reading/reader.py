"""The requests that need no compiling, as a worker answers them."""

import os

from cubebuild.document import Model
from cubebuild.document.source import MAX_FILE_BYTES, SourceText
from cubebuild.lsp.reading.colouring import Token, tokens_of
from cubebuild.lsp.reading.completion import completions
from cubebuild.lsp.reading.lookup import Found, look_up
from cubebuild.lsp.reading.outline import Outline
from cubebuild.lsp.reading.recognition import model_of
from cubebuild.lsp.reading.repair import document_of
from cubebuild.lsp.reading.symbols import Symbol
from cubebuild.lsp.snapshot import Snapshot
from cubebuild.spec.reading.keys import KernelKeys


class Reader:
    def kind(self, snapshot: Snapshot) -> str | None:
        """`kernel`, `other` for a file that a kernel may depend on, or None for one that is not cubebuild's."""
        _, model = _opened(snapshot)
        return None if model is None else "kernel" if model is KernelKeys else "other"

    def complete(self, snapshot: Snapshot, line: int, column: int) -> list[Symbol]:
        source, model = _opened(snapshot)
        return completions(source, model, line, column) if model and len(source.text) <= MAX_FILE_BYTES else []

    def find(self, snapshot: Snapshot, line: int, column: int) -> Found | None:
        source, model = _opened(snapshot)
        return look_up(outline, model, line, column) if model and (outline := _outline(source)) else None

    def colour(self, snapshot: Snapshot) -> list[Token]:
        source, model = _opened(snapshot)
        return tokens_of(outline) if model and (outline := _outline(source)) else []


def _opened(snapshot: Snapshot) -> tuple[SourceText, type[Model] | None]:
    snapshot.install()
    text = snapshot.texts[os.path.realpath(snapshot.path)].decode("utf-8-sig", errors="replace")
    source = SourceText(str(snapshot.path), text)
    return source, model_of(snapshot.path, source.text)


def _outline(source: SourceText) -> Outline | None:
    document = document_of(source.path, source.lines) if len(source.text) <= MAX_FILE_BYTES else None
    return Outline(document) if document else None
