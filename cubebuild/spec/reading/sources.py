"""Reads `sources`: the kernels in the user's own files. No such file is opened here."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path

from cubebuild.document import Loc
from cubebuild.spec.code import Code
from cubebuild.spec.model import Launch, ListedParam, Source
from cubebuild.spec.reading.keys import SourceKeys
from cubebuild.spec.reading.sections import SectionReader
from cubebuild.spec.reading.values import item_locs
from cubebuild.support.diagnostics import error

MAX_BINDINGS = 1024

LAUNCH_HELP = "add, for example, `launch: {cube_dim: 256, units: n}`"
_FORMS = "each is a tensor's name, a formula, null, or a list of those for a struct"


def read_sources(stage: SectionReader, keys: Mapping[str, SourceKeys], launch: Launch | None) -> dict[str, Source]:
    """By target. `launch` is the one that stands beside them."""
    sources = {}
    for target, own in keys.items():
        with stage.problems.collect():
            sources[target] = _source(stage.within("sources", target), own, launch)
    return sources


def _source(reader: SectionReader, keys: SourceKeys, beside: Launch | None) -> Source:
    document, loc, span = reader.document, reader.loc, reader.key_span()
    if loc[-1] == "sim":
        raise error("the simulator runs a `body`, and no file", span, "name the target whose language the file is in")
    if (launch := reader.launch(keys.launch) or beside) is None:
        raise error("a kernel in a file needs `launch`, here or beside `sources`", span, LAUNCH_HELP)
    if launch.cluster_dim and keys.launch:
        raise error("a file states its own clusters", reader.key_span("launch", "cluster_dim"))
    if launch.resident and keys.launch:
        raise error("a file states its own `__launch_bounds__`", reader.key_span("launch", "resident"))
    return Source(
        file=_path(reader, (*loc, "file"), is_folder=False),
        entry=Code.at(document, *loc, "entry") if keys.entry else None,
        params=_params(reader),
        launch=launch,
        shared_bytes=reader.expressions("shared_bytes"),
        defines=dict(_defines(reader)),
        include=tuple(_path(reader, item, is_folder=True) for item in item_locs(document, *loc, "include")),
        constants={name: reader.expressions("constants", name)[0] for name in keys.constants or ()},
        span=span,
        params_span=reader.key_span("params"),
    )


def _path(reader: SectionReader, loc: Loc, is_folder: bool) -> Path:
    document = reader.document
    path, kind = Path(document.source.path).parent / document.node(*loc).text, "folder" if is_folder else "file"
    try:
        exists = path.is_dir() if is_folder else path.is_file()
    except OSError as problem:
        raise error(f"cannot read this {kind}: {problem.strerror}", document.span(*loc)) from None
    if not exists:
        raise error(f"there is no {kind} `{path}`", document.span(*loc), "a path starts from the spec's own folder")
    # Messages show this path, so `specs/../k.cu` becomes `k.cu`, unless `specs` is a link.
    return path if any(each.is_symlink() for each in path.parents) else Path(os.path.normpath(path))


def _params(reader: SectionReader) -> tuple[ListedParam, ...]:
    document, loc = reader.document, (*reader.loc, "params")
    if (entries := document.node(*loc).entries) is None:
        return tuple(_param(reader, item) for item in item_locs(document, *loc))
    numbered: dict[int, ListedParam] = {}
    for key in entries:
        if not (key.isascii() and key.isdecimal() and len(key) < 9 and int(key) < MAX_BINDINGS):
            message = f"`{key}` is not a binding number from 0 to {MAX_BINDINGS - 1}"
            raise error(message, reader.key_span("params", key), "or give a list, in the kernel's own order")
        if int(key) in numbered:
            raise error(f"the binding {int(key)} is given twice", reader.key_span("params", key))
        numbered[int(key)] = _param(reader, (*loc, key))
    return tuple(numbered.get(position) for position in range(max(numbered, default=-1) + 1))


def _param(reader: SectionReader, loc: Loc) -> ListedParam:
    value = reader.document.node(*loc).value
    fields = tuple(_flattened(reader, loc))
    return (fields, reader.document.span(*loc)) if isinstance(value, list) else fields[0]


def _flattened(reader: SectionReader, loc: Loc) -> Iterator[Code | None]:
    node = reader.document.node(*loc)
    if node.entries is not None or node.value == []:
        raise error("expected a formula here", reader.document.span(*loc), _FORMS)
    if isinstance(node.value, list):
        for index in range(len(node.value)):
            yield from _flattened(reader, (*loc, index))
    else:
        yield None if node.value is None else reader.expression(loc)


def _defines(reader: SectionReader) -> Iterator[tuple[str, Code | str | None]]:
    """From a mapping, or from a list of `NAME` and `NAME=VALUE`."""
    document, loc = reader.document, (*reader.loc, "defines")
    mapping = reader.get("defines")
    for place in [(*loc, key) for key in mapping] if isinstance(mapping, Mapping) else item_locs(document, *loc):
        node, code = document.node(*place), Code.at(document, *place)
        value: Code | str | None
        if not isinstance(mapping, Mapping):
            name, equals, _ = code.text.partition("=")
            name, value = name.strip(), code.part(len(name) + 1, len(code.text)) if equals else None
        elif isinstance(node.value, bool):
            name, value = str(place[-1]), str(int(node.value))
        else:  # a number stays as it was written, such as `0x10` or `1.0`
            name = str(place[-1])
            value = code if isinstance(node.value, str) else None if node.value is None else node.text
        if not (name.isascii() and name.isidentifier()):
            raise error(f"`{name}` is not a macro's name", document.span(*place, key=True), "write `{NAME: VALUE}`")
        if "\n" in code.text.strip():
            raise error("a macro's value is one line", code.span)
        yield name, value
