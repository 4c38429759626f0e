"""Whether z3 is installed. Only the engine imports it."""

from importlib.metadata import PackageNotFoundError, version

INSTALL = "pip install 'cubebuild[prove]'"


def z3_version() -> str | None:
    try:
        return version("z3-solver")
    except PackageNotFoundError:
        return None
