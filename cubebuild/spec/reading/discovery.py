"""Finds spec files without reading them."""

import os
import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path

from cubebuild.support.diagnostics import CubebuildError
from cubebuild.support.resources import SPECS

CONFIG = "cubebuild.yaml"
SUFFIXES = (".yaml", ".yml")
_KERNEL_SUFFIXES = (".cu", ".cuh", ".hip", ".metal", ".wgsl", ".comp", ".glsl", ".cl")


def discover(paths: Sequence[Path]) -> list[Path]:
    """The files named, and the YAML files under the folders named. Hidden ones are passed over."""
    found: dict[str, Path] = {}
    for path in paths:
        if not os.path.exists(path):  # noqa: PTH110 - Path.exists raises on a name that is too long
            raise CubebuildError(f"there is no file or folder `{path}`{_what_was_meant(path)}")
        refuse_kernel_source(path)
        for file in yaml_files(path) if path.is_dir() else [path]:
            if file.name != CONFIG:
                found.setdefault(os.path.realpath(file), file)
    return sorted(found.values())


def refuse_kernel_source(path: Path) -> None:
    if path.suffix.lower() in _KERNEL_SUFFIXES and os.path.isfile(path):  # noqa: PTH113
        raise CubebuildError(f"`{path}` is not a spec; `cubebuild adopt {shlex.quote(str(path))}` writes one for it")


def _what_was_meant(path: Path) -> str:
    """People give a kernel's name in place of its file."""
    for near in (Path(folder, f"{path}{suffix}") for folder in ("", "specs") for suffix in ("", *SUFFIXES)):
        if os.path.isfile(near):  # noqa: PTH113
            return f"; did you mean `{near}`?"
    is_shipped = any(file.stem == str(path) for file in yaml_files(SPECS / "kernels"))
    return f"; `cubebuild add {path}` copies the shipped kernel of that name" * is_shipped


def yaml_files(folder: Path) -> Iterator[Path]:
    for parent, names in visible_tree(folder):
        yield from (Path(parent, name) for name in names if name.lower().endswith(SUFFIXES))


def visible_tree(folder: Path | str) -> Iterator[tuple[str, list[str]]]:
    """Each folder with the names of its files, in a fixed order."""
    for parent, folders, files in os.walk(folder):
        folders[:] = sorted(name for name in folders if name[0] != "." and name != "__pycache__")
        yield parent, sorted(name for name in files if name[0] != ".")
