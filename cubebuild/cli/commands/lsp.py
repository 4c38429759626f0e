"""`cubebuild lsp`."""

from cubebuild.lsp import installed
from cubebuild.support.diagnostics import CubebuildError


def lsp() -> None:
    """Serve an editor: the Language Server Protocol, on standard input and output."""
    if installed.pygls_version() is None:
        raise CubebuildError(installed.MISSING)
    from cubebuild.lsp.server import serve

    serve()
