"""pydantic's complaints, reworded for the author of a file and placed in it."""

import re

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from cubebuild.document.document import Document, Loc
from cubebuild.document.model import Model, keys_at
from cubebuild.document.tree import MAX_ERRORS, QUOTE_IT, Node
from cubebuild.document.wording import describe, number_help
from cubebuild.support.diagnostics import Diagnostic
from cubebuild.support.phrases import did_you_mean, suggestion

_EXPECTED = {
    "bool_type": "`true` or `false`",
    "dict_type": "a mapping",
    "float_type": "a number",
    "int_type": "a whole number",
    "list_type": "a list",
    "model_type": "a mapping",
    "string_type": "text",
}
_BOUNDS = {
    "greater_than": "must be more than {gt:g}",
    "greater_than_equal": "must be at least {ge:g}",
    "less_than": "must be less than {lt:g}",
    "less_than_equal": "must be at most {le:g}",
    "finite_number": "must be finite",
}


def explain(problem: ValidationError, model: type[Model], document: Document) -> list[Diagnostic]:
    by_place: dict[Loc, list[ErrorDetails]] = {}
    for details in problem.errors(include_url=False):
        by_place.setdefault(_place(details, document.root), []).append(details)
    entered = {loc[:length] for loc in by_place for length in range(len(loc))}
    diagnostics: list[Diagnostic] = []
    for loc, complaints in by_place.items():
        if len(diagnostics) >= MAX_ERRORS:
            diagnostics[-1] = diagnostics[-1].noting("further errors are not shown")
            break
        # Each member of a union complains. One that got past the value's type has the most to say.
        specific = [details for details in complaints if _expectation(details) is None]
        if specific:
            diagnostics += filter(None, (_specific(details, loc, model, document) for details in specific))
        elif loc not in entered:
            diagnostics.append(_wrong_type(complaints, loc, document))
    return sorted(dict.fromkeys(diagnostics), key=lambda diagnostic: diagnostic.span[:3])


def _place(details: ErrorDetails, root: Node) -> Loc:
    """The error's path in the file: pydantic's also holds the names of union members."""
    loc: Loc = ()
    node = root
    for step in details["loc"]:
        if node.value is details["input"] and details["type"] != "extra_forbidden":
            break
        if node.entries is not None and isinstance(step, str) and step in node.entries:
            loc, node = (*loc, step), node.entries[step].value
        elif isinstance(step, int) and step < len(node.items):
            loc, node = (*loc, step), node.items[step]
    return loc


def _expectation(details: ErrorDetails) -> str | None:
    if details["type"] == "literal_error":
        return str(details["ctx"]["expected"]).replace("'", "`")
    return _EXPECTED.get(details["type"])


def _wrong_type(complaints: list[ErrorDetails], loc: Loc, document: Document) -> Diagnostic:
    node = document.node(*loc)
    kinds = {details["type"] for details in complaints}
    if "float_type" in kinds:
        complaints = [details for details in complaints if details["type"] != "int_type"]
    *others, last = dict.fromkeys(filter(None, map(_expectation, complaints)))
    expected = f"{', '.join(others)} or {last}" if others else last
    help = ""
    if "\xa0" in node.text:
        help = "it holds a non-breaking space, which YAML does not count as a space"
    elif "literal_error" in kinds:
        help = did_you_mean(node.text, re.findall("`(.*?)`", expected))
    elif "string_type" in kinds and node.entries and document.source.text[node.start] != "{":
        help = f"`: ` makes it a mapping; put lines of code or text under `|`, or {QUOTE_IT}"
    elif "string_type" in kinds and node.text:
        help = QUOTE_IT
    elif kinds & {"int_type", "float_type"}:
        help = number_help(node)
    elif "list_type" in kinds and node.entries:
        help = "start each item of a list with `- `"
    elif "bool_type" in kinds and node.text.lower() in ("yes", "no", "on", "off", "y", "n"):
        help = f"in YAML 1.2 `{node.text}` is a word"
    return Diagnostic(f"{_subject(loc)} must be {expected}, not {describe(node)}", document.span(*loc), help)


def _specific(details: ErrorDetails, loc: Loc, model: type[Model], document: Document) -> Diagnostic | None:
    kind, context = details["type"], details.get("ctx", {})
    if kind == "extra_forbidden":
        known = list(keys_at(model, loc[:-1]))
        help = suggestion(str(loc[-1]), known, "keys here")
        if loc[-1] == "exclude" and "require" in known:
            help = "to leave out a combination of variants, write a condition: `require: not (T == f16 and L == 8)`"
        if loc[-1] in ("repeat", "trip", "swap", "start") and {"launches", "cube_dim"} & {*known}:
            help = "it goes in an entry of `launches`, beside that entry's `launch` and `body`"
        return Diagnostic(f"unknown key `{loc[-1]}`", document.span(*loc, key=True), help)
    if kind == "missing":
        name, known = details["loc"][-1], list(keys_at(model, loc))
        unknown = [key for key in document.node(*loc).entries or () if key not in known]
        if any(f"`{name}`" in did_you_mean(key, known) for key in unknown):
            return None  # the misspelling is reported
        return Diagnostic(f"{_subject(loc)} needs the key `{name}`", document.span(*loc, key=True))
    if kind in _BOUNDS:
        message = f"{_subject(loc)} {_BOUNDS[kind].format(**context)}"
    elif kind == "too_short" and context["min_length"] == 1:
        message = f"{_subject(loc)} cannot be empty"
    elif kind == "too_long":
        message = f"{_subject(loc)} can have at most {context['max_length']} items"
    elif kind == "value_error":
        message = str(context["error"])
    else:
        message = f"{_subject(loc)} is not valid: {details['msg']}"
    return Diagnostic(message, document.span(*loc))


def _subject(loc: Loc) -> str:
    if not loc:
        return "the file"
    if isinstance(loc[-1], str):
        return f"`{loc[-1]}`"
    return f"item {loc[-1] + 1} of {_subject(loc[:-1])}"
