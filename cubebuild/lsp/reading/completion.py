"""What can be typed at a place. A marker is put there, and the parser says where in the document it has landed."""

import re
from collections.abc import Iterable, Iterator
from typing import Literal, get_args, get_origin

from cubebuild.document import Loc, Model
from cubebuild.document.model import keys_at, types_at
from cubebuild.document.source import SourceText
from cubebuild.frontend.attributes import OF_TYPES, OF_VIEWS
from cubebuild.ir.types import ELEMENTS
from cubebuild.lsp.reading.blocks import Block, walk
from cubebuild.lsp.reading.outline import Outline
from cubebuild.lsp.reading.repair import document_of
from cubebuild.lsp.reading.scopes import Scope
from cubebuild.lsp.reading.symbols import Symbol
from cubebuild.project.paths import target_names
from cubebuild.spec.reading.keys import KernelKeys, LibraryKeys
from cubebuild.spec.reading.loader import public_libraries

_MARKER = "cubebuild_cursor_"


def completions(source: SourceText, model: type[Model], line: int, column: int) -> list[Symbol]:
    lines = list(source.lines)
    before = re.sub(r"\w*$", "", lines[line - 1][: column - 1])
    after = re.sub(r"^\w*", "", lines[line - 1][column - 1 :])
    # A key may lack its colon yet, and a bracket its partner.
    for ending in ("", ": 0", "]", ": 0}", "}"):
        lines[line - 1] = before + _MARKER + ending + after
        if document := document_of(source.path, lines, kept_line=line):
            outline = Outline(document)
            for loc, node, is_key in walk(document.root):
                if _MARKER in node.text:
                    found = (
                        _keys(outline, model, loc[:-1], not after.startswith(":"))
                        if is_key
                        else _values(outline, model, loc)
                    )
                    return [each.offered() for each in found if _MARKER not in each.name]
            break
    return []


def _keys(outline: Outline, model: type[Model], loc: Loc, adds_colon: bool = True) -> Iterator[Symbol]:
    known = {key: field.description or "" for key, field in keys_at(model, loc).items()}
    if model is KernelKeys and not loc and "kernel" not in outline.entries():
        known["library"] = LibraryKeys.model_fields["library"].description or ""
    kinds = {"inputs": "argument", "expect": "argument", "ranges": "argument", "sizes": "size", "variants": "setting"}
    if loc == ("ranges",) or (len(loc) == 3 and loc[0] == "tests"):
        declared = outline.kernel_names(("functions",)).values()
        known |= {each.name: each.detail for each in declared if each.kind == kinds.get(str(loc[-1]))}
    present = outline.entries(*loc)
    yield from (
        Symbol(key, "key", f"{key}: " if adds_colon else key, doc) for key, doc in known.items() if key not in present
    )


def _values(outline: Outline, model: type[Model], loc: Loc) -> Iterable[Symbol]:
    if block := next((each for each in outline.blocks if each.loc == loc and not keys_at(model, loc)), None):
        return _in_code(outline, block)
    key = next((step for step in reversed(loc) if isinstance(step, str)), "")
    if loc[:1] == ("use",):
        libraries = {name: outline.library(name) for name in public_libraries()}
        return [Symbol(name, "library", name, each.doc() if each else "") for name, each in libraries.items()]
    if key == "targets":
        return [Symbol(name, "constant") for name in target_names([outline.path])]
    if loc[:1] == ("variants",) and len(loc) > 1:
        return [Symbol(name, "type") for name in ELEMENTS]
    words = [word for each in types_at(model, loc) if get_origin(each) is Literal for word in get_args(each)]
    words += ["true", "false"] * (list(types_at(model, loc)) == [bool])
    return [*(Symbol(str(word), "constant") for word in words), *_keys(outline, model, loc)]


def _in_code(outline: Outline, block: Block) -> Iterable[Symbol]:
    words = block.words
    number = next(number for number, word in enumerate(words) if _MARKER in word.text)
    if words[number].kind != "name":
        return []
    scope = Scope(outline, block).at(words[number].row, words[number].column)
    if number and words[number - 1].text == ".":
        owner = scope.visible.get(words[number - 2].text) if number > 1 else None
        if owner and owner.kind in ("setting", "type"):
            return [Symbol(name, "field") for name in OF_TYPES]
        is_whole_tensor = owner and owner.kind == "argument" and "[" in owner.detail
        of_views = [Symbol(name, "field") for name in OF_VIEWS if is_whole_tensor and block.language != "compute"]
        return [*scope.after_dot(words, number - 1).values(), *of_views]
    directions = [Symbol(word, "keyword") for word in ("in", "out", "inout") if block.loc[0] == "args" and not number]
    return [*directions, *scope.visible.values()]
