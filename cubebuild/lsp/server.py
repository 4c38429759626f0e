"""The protocol's requests and notifications."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from typing import TypeVar

from lsprotocol import types
from pygls.lsp.server import LanguageServer
from pygls.uris import to_fs_path

from cubebuild.lsp.columns import Columns
from cubebuild.lsp.hover import hover_text
from cubebuild.lsp.publishing import Publisher
from cubebuild.lsp.reading import colouring
from cubebuild.lsp.reading.reader import Reader
from cubebuild.lsp.reading.symbols import Kind, Symbol
from cubebuild.lsp.workspace import Workspace
from cubebuild.support.diagnostics import CubebuildError

R = TypeVar("R")

_HOVER_PATIENCE = 1.0  # seconds for which a hover waits for the types from a check in progress

_Item = types.CompletionItemKind
_ITEMS: dict[Kind, _Item] = {
    "argument": _Item.Variable,
    "builtin": _Item.Constant,
    "class": _Item.Class,
    "constant": _Item.Constant,
    "field": _Item.Field,
    "function": _Item.Function,
    "key": _Item.Property,
    "keyword": _Item.Keyword,
    "library": _Item.Module,
    "local": _Item.Variable,
    "method": _Item.Method,
    "parameter": _Item.Variable,
    "setting": _Item.EnumMember,
    "size": _Item.Variable,
    "struct": _Item.Struct,
    "type": _Item.TypeParameter,
}


def serve() -> None:
    # Whole texts, since pygls would apply a partial change by Python's line ends, which are not the protocol's.
    server = LanguageServer("cubebuild", version("cubebuild"), types.TextDocumentSyncKind.Full)
    publisher = Publisher(server)
    workspace = Workspace(publisher.publish)
    publisher.files = workspace.files
    _follow_edits(server, workspace)
    _answer_requests(server, workspace, publisher)
    try:
        server.start_io()
    finally:
        workspace.stop()


def _follow_edits(server: LanguageServer, workspace: Workspace) -> None:
    @server.feature(types.TEXT_DOCUMENT_DID_OPEN)
    @server.feature(types.TEXT_DOCUMENT_DID_CHANGE)
    def edited(params: types.DidOpenTextDocumentParams | types.DidChangeTextDocumentParams) -> None:
        uri = params.text_document.uri
        if uri.startswith("file:") and (path := to_fs_path(uri)) and "\0" not in path:
            workspace.edit(
                uri, Path(path), server.workspace.get_text_document(uri).source, params.text_document.version
            )

    @server.feature(types.TEXT_DOCUMENT_DID_CLOSE)
    def closed(params: types.DidCloseTextDocumentParams) -> None:
        workspace.close(params.text_document.uri)

    @server.feature(types.TEXT_DOCUMENT_DID_SAVE)
    @server.feature(types.WORKSPACE_DID_CHANGE_WATCHED_FILES)
    def written(_: object) -> None:
        workspace.check_again()


def _answer_requests(server: LanguageServer, workspace: Workspace, publisher: Publisher) -> None:
    def columns_of(uri: str) -> Columns:
        file = workspace.files.get(uri)
        return Columns(server.workspace.position_codec, file.text if file else "")

    async def ask(uri: str, question: Callable[..., R], position: types.Position | None = None) -> R | None:
        """None if the text defeats the reader. A diagnostic then says what is wrong with it."""
        if file := workspace.files.get(uri):
            place = columns_of(uri).place(position) if position else ()
            with suppress(CubebuildError):
                return await workspace.readers.call(question, workspace.snapshot(file), *place)
        return None

    @server.feature(types.TEXT_DOCUMENT_COMPLETION, types.CompletionOptions(trigger_characters=["."]))
    async def complete(params: types.CompletionParams) -> list[types.CompletionItem]:
        return list(map(_item, await ask(params.text_document.uri, Reader.complete, params.position) or ()))

    @server.feature(types.TEXT_DOCUMENT_HOVER)
    async def hover(params: types.HoverParams) -> types.Hover | None:
        uri = params.text_document.uri
        columns = columns_of(uri)
        if not (found := await ask(uri, Reader.find, params.position)) or not (file := workspace.files.get(uri)):
            return None
        # A library's names have types only in the kernels that use it.
        kernels = [file] if file.kind == "kernel" else list(workspace.files.values())
        if found.subjects and (checks := [each.task for each in kernels if each.task]):
            await asyncio.wait(checks, timeout=_HOVER_PATIENCE)
        text = hover_text(found, [variant for each in kernels for variant in each.checker.types])
        return types.Hover(_markdown(text), columns.range(found.span)) if text else None

    @server.feature(types.TEXT_DOCUMENT_DEFINITION)
    async def definition(params: types.DefinitionParams) -> types.Location | None:
        found = await ask(params.text_document.uri, Reader.find, params.position)
        return publisher.location(found.symbol.span) if found and found.symbol.span else None

    legend = types.SemanticTokensLegend(colouring.TYPES, colouring.MODIFIERS)

    @server.feature(types.TEXT_DOCUMENT_SEMANTIC_TOKENS_FULL, legend)
    async def colour(params: types.SemanticTokensParams) -> types.SemanticTokens:
        columns, data, last = columns_of(params.text_document.uri), list[int](), types.Position(0, 0)
        for span, type, modifiers in await ask(params.text_document.uri, Reader.colour) or ():
            extent = columns.range(span)
            start, lines = extent.start, extent.start.line - last.line
            step = start.character - (0 if lines else last.character)
            data += (lines, step, extent.end.character - start.character, type, modifiers)
            last = start
        return types.SemanticTokens(data)


def _item(symbol: Symbol) -> types.CompletionItem:
    is_key = symbol.kind == "key"
    return types.CompletionItem(
        symbol.name,
        kind=_ITEMS[symbol.kind],
        detail=None if is_key else symbol.detail.partition("\n")[0] or None,
        documentation=_markdown(symbol.doc) if symbol.doc else None,
        insert_text=symbol.detail if is_key else None,
    )


def _markdown(text: str) -> types.MarkupContent:
    return types.MarkupContent(types.MarkupKind.Markdown, text)
