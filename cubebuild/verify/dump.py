"""`verify --dump`: a folder for each run, with its arrays as `.npy` files and a list of them in `run.json`.

A folder is used again only if that list is of the same run, and all that the folder holds is as the list says.
"""

import hashlib
import json
import math
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np

from cubebuild.arrays import Array, field_of, numbers
from cubebuild.ir.program import Signature
from cubebuild.ir.types import Element
from cubebuild.reference.cases import Case
from cubebuild.support.diagnostics import CubebuildError
from cubebuild.support.files import write_atomically, writing

FORMAT = 1
INDEX = "run.json"
_LONGEST_NAME = 80
_DEVICES = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(?=\.|$)", re.IGNORECASE)  # on Windows


class Dump:
    def __init__(self, folder: Path) -> None:
        """Raises CubebuildError if nothing could be saved there."""
        self.folder = folder
        self.saved = 0
        self.problem: CubebuildError | None = None  # which ends the dump, and is no verdict on a kernel
        self._used: set[Path] = set()
        with writing(folder):
            nearest = next(each for each in (folder, *folder.absolute().parents) if each.exists() or each.is_symlink())
        if not nearest.is_dir():
            raise CubebuildError(f"--dump takes a folder, and `{nearest}` is not one")
        if not os.access(nearest, os.W_OK):
            raise CubebuildError(f"--dump: cannot write `{folder}`: `{nearest}` is read-only")

    def save(
        self, run: Mapping[str, str], status: str, signature: Signature, case: Case, results: Mapping[str, Array]
    ) -> Path | None:
        """The values of `run` name the folders. `results` has outputs and temporaries, unless the worker was lost."""
        if self.problem:
            return None
        try:
            with writing(self.folder):
                folder = self._folder_for(run)
                files: dict[str, str] = {}
                try:
                    for name, array in _arrays(signature, case, results):
                        path = next(each for each in _numbered(folder, name, ".npy") if not each.exists())
                        with path.open("xb") as file:
                            np.save(file, array, allow_pickle=False)
                        files[path.name] = _digest(path)
                finally:
                    values = {k: v if math.isfinite(v) else str(v) for k, v in case.values.items()}
                    index = {"format": FORMAT, "run": run, "status": status}
                    text = json.dumps({**index, "values": values, "files": files}, indent=2, default=float)
                    write_atomically(folder / INDEX, f"{text}\n".encode())
        except CubebuildError as problem:
            self.problem = problem
            return None
        self.saved += 1
        return folder

    def _folder_for(self, run: Mapping[str, str]) -> Path:
        """An empty one."""
        *outer, last = filter(None, run.values())
        parent = self.folder
        for name in outer:
            parent = next(each for each in _numbered(parent, name) if not os.path.lexists(each) or _is_folder(each))
        parent.mkdir(parents=True, exist_ok=True)
        for folder in _numbered(parent, last):
            try:
                folder.mkdir()
            except FileExistsError:
                if folder in self._used or (files := _own_files(folder, run)) is None:
                    continue
                for file in files:
                    file.unlink()
            break
        self._used.add(folder)
        return folder


def _arrays(signature: Signature, case: Case, results: Mapping[str, Array]) -> Iterator[tuple[str, Array]]:
    wanted = {name: each.array for name, each in case.expected.items()}
    for each in (field for whole in (*signature.parameters, *signature.temporaries) for field in whole.fields):
        name, is_temporary = each.name, any(each.owner == temporary.name for temporary in signature.temporaries)
        got = field_of(results[each.owner], each.leaf) if each.owner in results else None
        arrays = {
            "input": case.given(each) if each.is_input else None,
            "temporary" if is_temporary else "got": got,
            "wanted": wanted.get(name),
        }
        for role, array in arrays.items():
            if array is not None:
                yield f"{name}.{role}", _plain(array, each.type.element)


def _plain(array: Array, element: Element) -> Array:
    """In a dtype of NumPy's own, since `.npy` can name no other. f32 holds every narrow float exactly."""
    array = numbers(array, element)
    return np.asarray(array, array.dtype if array.dtype.type.__module__ == "numpy" else np.float32, order="C")


def _numbered(parent: Path, text: str, suffix: str = "") -> Iterator[Path]:
    """Names that any file system takes as one part of a path."""
    name = re.sub(r"[^\w=,.+-]+", "_", text.replace(", ", ",")).encode()[:_LONGEST_NAME].decode(errors="ignore")
    name = re.sub(r"^[.-]|\.$", "_", name)
    name = "_" * bool(_DEVICES.match(name)) + name
    return (parent / f"{name}{f'~{number}' * (number > 1)}{suffix}" for number in count(1))


def _is_folder(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink()


def _own_files(folder: Path, run: Mapping[str, str]) -> list[Path] | None:
    """All that the folder holds, if an earlier dump of this run wrote it and nobody has touched it since."""
    with suppress(OSError, ValueError, LookupError, TypeError, RecursionError):
        files = list(folder.iterdir())
        if _is_folder(folder) and all(each.is_file() and not each.is_symlink() for each in files):
            index: Any = json.loads((folder / INDEX).read_bytes())
            is_ours = index["format"] == FORMAT and index["run"] == run
            if is_ours and all(each.name == INDEX or index["files"][each.name] == _digest(each) for each in files):
                return files
    return None


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
