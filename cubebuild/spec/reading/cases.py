"""Reads the entries of `tests`, and checks that each name in them is one that the kernel declares."""

import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from typing import Any

from cubebuild.document import Document, Loc
from cubebuild.document.tree import Node
from cubebuild.document.wording import describe, number_help
from cubebuild.ir.program import Setting
from cubebuild.spec.code import Code
from cubebuild.spec.model import Data, File, KernelSpec, Literal, Test
from cubebuild.spec.reading.keys import CaseKeys
from cubebuild.spec.reading.problems import Problems
from cubebuild.spec.reading.values import (
    check_tolerance,
    item_locs,
    normalised,
    read_setting,
    same_setting,
    special_number,
    spelling,
    text_at,
)
from cubebuild.support.diagnostics import error
from cubebuild.support.phrases import listed, suggestion

NOTHING = "nothing"  # under `expect`

_NOUNS = {
    "variants": ("a variant", "variants"),
    "sizes": ("a size", "sizes"),
    "inputs": ("an input", "inputs"),
    "expect": ("an output", "outputs"),
}
_FORMS = "test data is a number, nested lists of numbers, `{file: x.npy}` or an expression"


def read_test(spec: KernelSpec, index: int, keys: CaseKeys, problems: Problems, names_are_known: bool) -> Test:
    """`names_are_known` is false after an error in a declaration, when an unknown name would only echo that error."""
    document, loc = spec.document, ("tests", index)
    name = " ".join(text_at(document, *loc, "name").split()) or f"test {index + 1}"
    test = Test(name, document.span(*loc), {}, {}, {}, {}, keys.atol, keys.rtol, loc)
    test = test._replace(expects_nothing=document.node(*loc).value.get("expect") == NOTHING)
    for section, name, entry in _entries(spec, loc, problems, names_are_known):
        with problems.collect():
            if section == "variants":
                test.variants[name] = tuple(_chosen(spec, name, item) for item in item_locs(document, *entry))
            elif section == "sizes":
                sizes = (document.node(*item).value for item in item_locs(document, *entry))
                test.sizes[name] = tuple(dict.fromkeys(sizes))
            else:
                entries = test.inputs if section == "inputs" else test.expect
                for key, data in _by_field(spec, name, entry):
                    if entries.setdefault(key, data) is not data:
                        raise error(f"`{key}` is given twice", document.span(*entry, key=True))
    for key, tolerance in (("atol", keys.atol), ("rtol", keys.rtol)):
        with problems.collect():
            check_tolerance(tolerance, document, (*loc, key), spec.elements)
    return test


def _entries(spec: KernelSpec, loc: Loc, problems: Problems, names_are_known: bool) -> Iterator[tuple[str, str, Loc]]:
    """Each section, name and place at which the test refers to something that the kernel has."""
    declared: dict[str, Collection[str]] = {
        "variants": spec.choices,
        "sizes": spec.sizes,
        "inputs": [argument.name for argument in spec.arguments if argument.direction != "out"],
        "expect": [argument.name for argument in spec.arguments if argument.direction in ("out", "inout")],
    }
    for section, (singular, plural) in _NOUNS.items():
        entries = spec.document.node(*loc).value.get(section)
        for key in entries if isinstance(entries, dict) else ():
            name = normalised(key)
            if (name.partition(".")[0] if section in ("inputs", "expect") else name) in declared[section]:
                yield section, name, (*loc, section, key)
            elif names_are_known:
                home = next((other for other, names in declared.items() if name in names), None)
                help = f"put it under `{home}`" if home else suggestion(name, declared[section], plural)
                span = spec.document.span(*loc, section, key, key=True)
                problems.add(f"`{name}` is not {singular} of this kernel", span, help)


def _chosen(spec: KernelSpec, name: str, loc: Loc) -> Setting:
    span = spec.document.span(*loc)
    wanted = read_setting(spec.document.node(*loc), span, spec.elements)
    offered = spec.choices[name].values
    for value in offered:
        if same_setting(wanted, value):
            return value
    raise error(f"`{name}` is never `{spelling(wanted)}`", span, f"its values are {listed(map(spelling, offered))}")


def _by_field(spec: KernelSpec, name: str, loc: Loc) -> Iterator[tuple[str, Data]]:
    """Which fields an argument has may depend on the variant, so their names are checked later."""
    node = spec.document.node(*loc)
    if not any(each.is_struct for each in spec.elements.values()):
        yield name, _data(spec, loc)
    elif node.entries and not (list(node.entries) == ["file"] and isinstance(node.value["file"], str)):
        for key in node.entries:
            yield from _by_field(spec, f"{name}.{key}", (*loc, key))
    elif _lists_structs(node):
        for route, value in _columns(spec.document, loc).items():
            yield ".".join([name, *filter(None, route)]), Literal(value, loc, route)
    else:
        yield name, _data(spec, loc)


def _lists_structs(node: Node) -> bool:
    return isinstance(node.value, list) and any(item.entries or _lists_structs(item) for item in node.items[:1])


def _columns(document: Document, loc: Loc) -> dict[tuple[str | None, ...], Any]:
    """Lists of structs as lists for each field, by the route to that."""
    node = document.node(*loc)
    if node.entries:
        fields = {key: _columns(document, (*loc, key)) for key in node.entries}
        return {(str(key), *route): value for key, inner in fields.items() for route, value in inner.items()}
    if not _lists_structs(node):
        return {(): _numbers(node, document)}
    first, *_ = rows = [_columns(document, (*loc, index)) for index in range(len(node.items))]
    for index, row in enumerate(rows):
        if row.keys() != first.keys():
            fields_of_first = listed(".".join(filter(None, route)) for route in first)
            message = f"each struct of a list must give the same fields, and the first gives {fields_of_first}"
            raise error(message, document.span(*loc, index))
    return {(None, *route): [row[route] for row in rows] for route in first}


def _data(spec: KernelSpec, loc: Loc) -> Data:
    document = spec.document
    node = document.node(*loc)
    if node.entries is not None:
        if list(node.entries) != ["file"] or not isinstance(file := node.value["file"], str) or "\0" in file:
            raise error("a mapping here must be `{file: PATH}`", document.span(*loc), _FORMS)
        return File(spec.path.parent / file, document.span(*loc, "file"))
    if node.value is None:
        raise error(f"`{loc[-1]}` has no value", document.span(*loc), _FORMS)
    if not isinstance(node.value, str) or special_number(node.value) is not None:
        return Literal(_numbers(node, document), loc)
    if re.fullmatch(r"[-+]?[\d.]+(,\s*[-+]?[\d.]+)+", node.value):  # Python would read a tuple
        raise error(f"`{node.value}` is not a number", document.span(*loc), number_help(node) or _FORMS)
    code = Code.at(document, *loc)
    code.expression()
    return code


def _numbers(node: Node, document: Document) -> Any:
    if isinstance(node.value, list):
        return [_numbers(item, document) for item in node.items]
    if isinstance(node.value, int | float):
        return node.value
    if (number := special_number(node.text)) is not None:
        return number
    if node.text.endswith("j"):
        with suppress(ValueError):
            return complex(node.text.replace(" ", ""))
    span = document.source.span(node.start, node.end)
    raise error(f"expected a number, not {describe(node)}", span, number_help(node) or _FORMS)
