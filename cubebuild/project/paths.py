"""Which specs and targets a command is about. Nothing here loads the compiler, so a `gen` with no work never does."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from cubebuild.spec.reading.discovery import discover
from cubebuild.support.diagnostics import CubebuildError
from cubebuild.support.phrases import listed, suggestion
from cubebuild.support.resources import TARGETS, tables_in

Pins = Mapping[str, Sequence[str]]

SIMULATOR = "sim"  # stands beside the targets' names wherever something is run


def spec_files(paths: Sequence[Path]) -> list[Path]:
    if files := discover(paths):
        return files
    raise CubebuildError(f"there is no .yaml or .yml file in {', '.join(f'`{path}`' for path in paths)}")


def target_folders(paths: Sequence[Path]) -> list[Path]:
    """The project's own `targets` folders: in the working folder, and beside or above each path."""
    places = []
    with suppress(FileNotFoundError):  # the working folder has been deleted
        places.append(Path.cwd())
    for path in paths:
        place = path.resolve()
        places += [place, *place.parents]
    folders = (place / "targets" for place in dict.fromkeys(places))
    return [folder for folder in folders if folder != TARGETS and tables_in(folder)]


def target_files(paths: Sequence[Path]) -> list[Path]:
    """The table of every target and base that these specs can use, the shipped ones last."""
    return [file for root in (*target_folders(paths), TARGETS) for file in tables_in(root)]


def target_names(paths: Sequence[Path]) -> list[str]:
    return sorted({file.parent.name for file in target_files(paths) if not file.parent.name.startswith("_")})


def chosen_targets(asked: Sequence[str], known: Sequence[str]) -> list[str]:
    """The names given with `-t`, once each."""
    names = list(dict.fromkeys(name.strip() for option in asked for name in option.split(",")))
    for name in names:
        if name not in known:
            # `gpu` is no slip for `cpu`.
            hint = f"the targets are {listed(known)}" if name == "gpu" else suggestion(name, known, "targets")
            raise CubebuildError(f"unknown target `{name}`; {hint}")
    return names
