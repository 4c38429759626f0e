"""The steps of `load` that need the compiler, remembered on disk.

An entry is found by all that went into it, so none is ever out of date: after an edit it is merely not found.
"""

import io
import os
import pickle
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import fields
from enum import Enum, EnumType
from functools import cache
from pathlib import Path
from typing import TypeVar, cast

import cubebuild
from cubebuild.build.state import PACKAGE, file_digest, files_of, folder_input, package_digest
from cubebuild.ir.types import Element
from cubebuild.spec.model import KernelSpec, LibrarySpec
from cubebuild.support import cache as store
from cubebuild.support.diagnostics import UnsupportedError
from cubebuild.support.resources import SPECS, TARGETS
from cubebuild.tables.target import Target

T = TypeVar("T")

_ABSENT = object()


class Memo:
    """For one spec and one target, as they were read. A user's own file needs no place here: no step reads it."""

    def __init__(self, spec: KernelSpec, target: Target | None) -> None:
        table = target and (target.architecture, target.folders, target.table.model_dump_json())
        self._inputs = ascii((sys.version, PACKAGE, spec.path, contents_of(spec), table))
        self._own_folders = [each for each in target.folders if each.parent != TARGETS] if target else []

    def recall(self, step: object, work: Callable[[], T]) -> T:
        """What `work` gave for a step with this `repr`, in any process. A target's refusal is remembered too."""
        if (version := _version()) is None:
            return work()
        templates = _digests(self._own_folders)  # unlike the tables, they are read when they are used
        key = ascii(("load", version, templates, step)) + self._inputs
        if (outcome := _stored(key)) is _ABSENT:
            try:
                outcome = work()
            except UnsupportedError as refusal:
                outcome = refusal
            if _is_as_imported() and templates == _digests(self._own_folders):
                with suppress(RecursionError):  # a very deep body
                    store.save(key, pickle.dumps(outcome))
        if isinstance(outcome, UnsupportedError):
            raise outcome
        return cast(T, outcome)


def contents_of(spec: KernelSpec) -> object:
    """Of the spec and of each library and table that it uses, as they were read."""
    libraries = [
        (each.path, each.functions and each.functions.file_text, [_row_of(element) for element in each.elements])
        for each in _libraries(spec.libraries, set())
    ]
    plans = file_digest(str(spec.path)) if spec.derived else None  # only a saved plan is read with its strategies
    return spec.document.source.text, libraries, plans


def _row_of(element: Element) -> list[object]:
    """It only names the types that it is made of, each of which has a row of its own."""
    return [getattr(element, column.name) for column in fields(element)]


def _stored(key: str) -> object:
    if (content := store.load(key)) is not None:
        with suppress(pickle.UnpicklingError):
            return _Unpickler(io.BytesIO(content)).load()
    return _ABSENT


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> object:
        """Entries are data: they hold paths and cubebuild's records, and name no function."""
        if (module, name) == ("builtins", "getattr"):
            return _member
        if module.partition(".")[0] in ("cubebuild", "pathlib"):
            found = super().find_class(module, name)
            if isinstance(found, type) and found.__module__ == module:
                return found
        raise pickle.UnpicklingError(f"an entry of the cache cannot hold a {module}.{name}")


def _member(kind: object, name: str) -> Enum:
    """Some versions of Python pickle a member of an enumeration as a call of `getattr`."""
    if not isinstance(kind, EnumType):
        raise pickle.UnpicklingError(f"an entry of the cache cannot ask for an attribute of {kind}")
    return cast(Enum, kind[name])


def _libraries(used: Sequence[LibrarySpec], seen: set[Path]) -> Iterator[LibrarySpec]:
    for library in used:
        if library.path not in seen:
            seen.add(library.path)
            yield library
            yield from _libraries(library.libraries, seen)


def _digests(folders: Sequence[Path]) -> list[tuple[str, bytes]]:
    """Of every file that a template could include."""
    paths = (Path(at, name) for top in folders for at, _, names in os.walk(top, followlinks=True) for name in names)
    return sorted((str(path), file_digest(str(path))) for path in paths if path.is_file())


@cache
def _version() -> bytes | None:
    """None if the files on disk may not be the code that is running, as after an upgrade under a notebook."""
    version = package_digest()
    return version if _is_as_imported() else None


def _is_as_imported() -> bool:
    code = (path for path in files_of(folder_input(PACKAGE)) if path.endswith(".py"))
    try:
        statuses = list(map(os.stat, (*code, *files_of(folder_input(SPECS)), *files_of(folder_input(TARGETS)))))
    except OSError:
        return False
    now = time.time_ns()
    return not any(cubebuild.IMPORTED_AT <= max(each.st_mtime_ns, each.st_ctime_ns) <= now for each in statuses)
