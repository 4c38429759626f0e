"""Whether pygls is installed. Only the server imports it."""

from importlib.metadata import PackageNotFoundError, version

MISSING = "`lsp` needs pygls 3. To install it: pip install 'cubebuild[lsp]'"


def pygls_version() -> str | None:
    """None if there is none, or one from before the API that the server uses."""
    try:
        found = version("pygls")
    except PackageNotFoundError:
        return None
    return found if int(found.partition(".")[0]) >= 3 else None
