"""The compiler's diagnostics as the protocol has them, each in the file that it points at."""

import os
from collections.abc import Iterator
from pathlib import Path

from lsprotocol import types
from pygls.lsp.server import LanguageServer

from cubebuild.lsp.columns import Columns
from cubebuild.lsp.workspace import OpenFile
from cubebuild.support.diagnostics import NOWHERE, Diagnostic, Note, Span

_SEVERITIES = {"error": types.DiagnosticSeverity.Error, "warning": types.DiagnosticSeverity.Warning}


class Publisher:
    def __init__(self, server: LanguageServer) -> None:
        self._server = server
        self.files: dict[str, OpenFile] = {}
        self._shown: dict[str, dict[str, list[types.Diagnostic]]] = {}  # by the URI checked, then the URI pointed at

    def publish(self, checked: OpenFile) -> None:
        before, now = self._shown.pop(checked.uri, {}), dict[str, list[types.Diagnostic]]()
        for diagnostic in checked.diagnostics:
            for each in _copies(diagnostic, checked):
                location = self.location(each.span)
                now.setdefault(location.uri, []).append(self._converted(each, location.range))
        if now:
            self._shown[checked.uri] = now
        for uri in dict.fromkeys([*before, *now, checked.uri]):
            if uri == checked.uri or before.get(uri) != now.get(uri):
                found = {repr(each): each for shown in self._shown.values() for each in shown.get(uri, ())}
                version = checked.version if uri == checked.uri and uri in self.files else None
                self._server.text_document_publish_diagnostics(
                    types.PublishDiagnosticsParams(uri, list(found.values()), version)
                )

    def location(self, span: Span) -> types.Location:
        """An open file goes by the URI that the editor gave it."""
        real = os.path.realpath(span.path)
        file = next((each for each in self.files.values() if each.real_path == real), None)
        columns = Columns(self._server.workspace.position_codec, file.text if file else "")
        return types.Location(file.uri if file else Path(real).as_uri(), columns.range(span))

    def _converted(self, diagnostic: Diagnostic, range: types.Range) -> types.Diagnostic:
        lines = [diagnostic.message, *[f"help: {diagnostic.help}"] * bool(diagnostic.help)]
        lines += [f"note: {note.message}" for note in diagnostic.notes if note.span is None]
        related = [
            types.DiagnosticRelatedInformation(self.location(note.span), note.message)
            for note in diagnostic.notes
            if note.span is not None and note.span.path != NOWHERE.path
        ]
        severity = _SEVERITIES[diagnostic.severity]
        return types.Diagnostic(range, "\n".join(lines), severity, source="cubebuild", related_information=related)


def _copies(diagnostic: Diagnostic, checked: OpenFile) -> Iterator[Diagnostic]:
    """One that lies in a library is also shown in the file that was checked, at the call that led there."""

    def is_here(span: Span | None) -> bool:
        return span is not None and os.path.realpath(span.path) == checked.real_path

    if diagnostic.span.path != NOWHERE.path:
        yield diagnostic
    if not is_here(diagnostic.span):
        here = next((note.span for note in diagnostic.notes if is_here(note.span)), None)
        message = f"in {Path(diagnostic.span.path).name}: {diagnostic.message}"
        notes = (Note(diagnostic.message, diagnostic.span), *diagnostic.notes)
        yield diagnostic._replace(message=message, span=here or Span(checked.real_path, 1, 1), notes=notes)
