"""Finds spec files, tells their kinds apart, and follows `use` to libraries."""

from functools import cache
from pathlib import Path

from cubebuild.document import Document, read_document
from cubebuild.document.source import is_source
from cubebuild.spec.code import Code
from cubebuild.spec.model import KernelSpec, LibrarySpec
from cubebuild.spec.reading.discovery import SUFFIXES, yaml_files
from cubebuild.spec.reading.kernel import read_kernel
from cubebuild.spec.reading.keys import LibraryKeys
from cubebuild.spec.reading.own_types import elements_with, read_elements
from cubebuild.spec.reading.structs import read_structs
from cubebuild.spec.reading.values import identifier, item_locs, text_at
from cubebuild.support.diagnostics import Span, error
from cubebuild.support.phrases import suggestion
from cubebuild.support.resources import SPECS
from cubebuild.tables.rows import TABLE_MODELS

MAX_USE_DEPTH = 32

_SHIPPED = SPECS / "lib"


def load_file(path: Path) -> KernelSpec | LibrarySpec | None:
    """None stands for a table or a target file that is valid."""
    document = read_document(path)
    if document.data is None:
        raise error("this file is empty", document.span(), "a spec starts with `kernel: NAME` or `library: NAME`")
    keys = document.data if isinstance(document.data, dict) else {}
    if "kernel" not in keys:
        if "library" in keys:
            return _Libraries().read(path, document)
        if "table" in keys:
            _check_table(document)
            return None
        if "target" in keys or path.name == "target.yaml":
            from cubebuild.tables.registry import check_target_file

            check_target_file(path)
            return None
    return read_kernel(path, document, lambda: _Libraries().used_by(path, document))


@cache
def shipped_kernel(folder: str, name: str) -> KernelSpec:
    spec = load_file(SPECS / "kernels" / folder / f"{name}.yaml")
    assert isinstance(spec, KernelSpec)
    return spec


@cache
def load_library(name: str) -> LibrarySpec:
    path = _SHIPPED / f"{name}.yaml"
    return _Libraries().read(path, read_document(path))


def _check_table(document: Document) -> None:
    document.check_format()
    name = document.node("table").text
    if name not in TABLE_MODELS:
        raise error(f"unknown table `{name}`", document.span("table"), suggestion(name, TABLE_MODELS, "tables"))
    document.validate(TABLE_MODELS[name])
    if name == "elements":
        read_elements(document)


@cache
def _shipped_names() -> list[str]:
    return [path.relative_to(_SHIPPED).with_suffix("").as_posix() for path in yaml_files(_SHIPPED)]


def public_libraries() -> list[str]:
    """The shipped ones, without those that are part of the compiler."""
    return [name for name in _shipped_names() if "/" not in name]


def library_path(name: str, folder: Path) -> Path | None:
    """The file that an item of `use` stands for, in a spec in this folder."""
    if name in _shipped_names():
        return _SHIPPED / f"{name}.yaml"
    return next(filter(is_source, (folder / (name + suffix) for suffix in ("", *SUFFIXES))), None)


class _Libraries:
    """Reads each library once, however many routes lead to it."""

    def __init__(self) -> None:
        self.finished: dict[Path, LibrarySpec] = {}
        self.open: list[Path] = []

    def read(self, path: Path, document: Document) -> LibrarySpec:
        keys = document.validate(LibraryKeys)
        name = identifier(keys.library, document.span("library"))
        libraries = self.used_by(path, document)
        elements = tuple(dict.fromkeys(each for library in libraries for each in library.elements))
        if keys.structs:
            known = elements_with(libraries, document.span("use" if libraries else "structs"))
            elements += tuple(read_structs(document, keys.structs, known).values())
        elif keys.functions is None:
            raise error("a library needs `functions`, `structs` or both", document.span("library", key=True))
        functions = None if keys.functions is None else Code.at(document, "functions")
        return LibrarySpec(path, name, text_at(document, "doc"), functions, libraries, elements)

    def used_by(self, path: Path, document: Document) -> tuple[LibrarySpec, ...]:
        self.open.append(path.resolve())
        libraries = {}
        try:
            for item in item_locs(document, "use"):
                library = self.find(document.node(*item).text, path.parent, document.span(*item))
                libraries[library.path] = library
        finally:
            self.open.pop()
        return tuple(libraries.values())

    def find(self, name: str, folder: Path, span: Span) -> LibrarySpec:
        if name in _shipped_names():
            return load_library(name)
        if (path := library_path(name, folder)) is None:
            public, stem = public_libraries(), Path(name).stem
            if name.endswith(SUFFIXES):
                help = "a path in `use` is relative to this file"
                help += f"; the shipped library is plain `{stem}`" if stem in public else ""
                raise error(f"there is no file `{folder / name}`", span, help)
            help = (
                f"{suggestion(name, public, 'shipped libraries')}; your own is named by its path, as `lib/tiles.yaml`"
            )
            raise error(f"unknown library `{name}`", span, help)
        identity = path.resolve()
        if identity in self.open:
            cycle = " -> ".join(step.name for step in (*self.open[self.open.index(identity) :], identity))
            raise error(f"libraries cannot use each other in a cycle: {cycle}", span)
        if len(self.open) > MAX_USE_DEPTH:
            raise error(f"libraries use each other more than the limit of {MAX_USE_DEPTH} deep", span)
        if identity not in self.finished:
            document = read_document(path)
            keys = document.data if isinstance(document.data, dict) else {}
            if "library" in keys:
                self.finished[identity] = self.read(path, document)
            elif keys.get("table") == "elements":
                self.finished[identity] = LibrarySpec(path, path.stem, "", None, (), read_elements(document))
            else:
                help = "a library file starts with `library: NAME`, and one of types with `table: elements`"
                raise error(f"`{path}` is not a library", span, help)
        return self.finished[identity]
