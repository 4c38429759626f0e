"""The kernels of a Metal file: plain ones, templates, and the instances that the file names."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from cubebuild.runtime.errors import CompileError, NoSuchEntry
from cubebuild.runtime.own.cxx.declarations import KEYWORDS, Declaration
from cubebuild.runtime.own.cxx.tokens import Token, after_angles, spelling, split, tokens_of
from cubebuild.runtime.own.metal.overloads import Parameter, parameters_of
from cubebuild.runtime.own.metal.text import attributes_of, without_attributes
from cubebuild.support.diagnostics import Span

_NOT_OF_THE_TYPE = frozenset({"kernel", "template", "static", "inline", "extern", ";"})


class Kernel(NamedTuple):
    name: str  # by which a host asks for it
    definition: Declaration
    function: str  # in C++, within the scope. It is empty for a template with no arguments yet
    type: tuple[str, str]  # the text before and after the name, in a declaration of it
    scope: tuple[str, ...]
    token: Token  # where the file names it

    @property
    def parameters(self) -> Sequence[Parameter]:
        return parameters_of(self.definition)

    @property
    def span(self) -> Span:
        return Span(self.token.path, self.token.line, 1)

    @property
    def signature(self) -> str:
        function = self.function or self.definition.names[-1].text
        return f"kernel void {function}({', '.join(spelling(each.tokens) for each in self.parameters)})"

    @property
    def template_parameters(self) -> tuple[str, ...]:
        return () if self.function else tuple(map(spelling, split(self.definition.template or ())))


def is_instantiation(declaration: Declaration) -> bool:
    texts = [token.text for token in declaration.tokens[:2]]
    return texts[:1] == ["template"] and texts[1:] != ["<"]


def _head(declaration: Declaration) -> Sequence[Token]:
    return declaration.tokens[: declaration.body.start - 1] if declaration.body else declaration.tokens


def is_kernel(declaration: Declaration) -> bool:
    may_be = declaration.names and (declaration.kind == "function" or is_instantiation(declaration))
    return bool(may_be) and ("kernel" in declaration.specifiers or "kernel" in attributes_of(_head(declaration)))


def head_attributes(declaration: Declaration) -> dict[str, str]:
    tokens, inside = _head(declaration), declaration.parameters or slice(0, 0)
    return attributes_of([*tokens[: inside.start], *tokens[inside.stop :]])


def kernels_of(declarations: Sequence[Declaration]) -> list[Kernel]:
    """In the file's order. A template is among them, as well as its instances."""
    templates: dict[str, list[Declaration]] = defaultdict(list)
    kernels = []
    for each in declarations:
        if each.body and is_kernel(each):
            kernels.append(_declared(each, each))
            if each.template:
                templates[each.names[-1].text].append(each)
        elif is_instantiation(each) and each.names and (candidates := templates.get(each.names[-1].text)):
            kernel = _declared(each, candidates[0])
            kernels.append(kernel._replace(definition=_likeliest(candidates, kernel.function, each)))
    return kernels


def _declared(declaration: Declaration, definition: Declaration) -> Kernel:
    head, name = _head(declaration), declaration.names[-1]
    at = start = next(at for at, token in enumerate(head) if token is name)
    qualified = "::".join((*declaration.scope, name.text))
    if declaration.template:
        return Kernel(qualified, definition, "", ("", ""), declaration.scope, name)
    while start >= 2 and head[start - 1].text == "::":
        is_qualified = head[start - 2].text.isidentifier() and head[start - 2].text not in KEYWORDS
        start -= 1 + is_qualified
    end = after_angles(head, at + 1) if head[at + 1 :] and head[at + 1].text == "<" else at + 1
    before = head[3 * (declaration.template is not None) : start]
    before, behind = (
        [t for t in without_attributes(side) if t.text not in _NOT_OF_THE_TYPE] for side in (before, head[end:])
    )
    function = spelling(head[start:end])
    host_name = "".join(re.findall(r'"([^"]*)"', head_attributes(declaration).get("host_name", "")))
    default = "::".join((*declaration.scope, function))
    return Kernel(
        host_name or default, definition, function, (spelling(before), spelling(behind)), declaration.scope, name
    )


def _likeliest(templates: Sequence[Declaration], function: str, instantiation: Declaration | None) -> Declaration:
    """Of templates with one name, the first that takes as many arguments and parameters."""
    count = len(list(split(tokens_of(function.partition("<")[2])[:-1])))

    def misfit(template: Declaration) -> tuple[bool, bool]:
        declared = list(split(template.template or ()))
        required = sum(all(token.text not in ("=", "...") for token in each) for each in declared)
        has_others = (
            instantiation
            and instantiation.parameters
            and len(parameters_of(instantiation)) != len(parameters_of(template))
        )
        return bool(has_others), not required <= count <= len(declared)

    return min(templates, key=misfit)


def listed(kernels: Sequence[Kernel]) -> Iterator[Kernel]:
    """Less the templates that have instances."""
    instantiated = {each.definition for each in kernels if each.function}
    return (each for each in kernels if each.function or each.definition not in instantiated)


def chosen(kernels: Sequence[Kernel], entry: str, path: str) -> Kernel:
    """By its host name, or else as C++ would name it. A template is given the entry's arguments."""
    tight = "".join(entry.split())
    name, bracket, arguments = entry.partition("<")
    instances = [each for each in kernels if each.function]
    names = [(each.name, each) for each in instances]
    names += [("::".join((*scope, each.function)), each) for each in instances for scope in (each.scope, ())]
    if found := next((each for text, each in names if "".join(text.split()) == tight), None):
        return found
    templates = [each for each in kernels if not each.function and name.strip() in (each.name, each.token.text)]
    if not templates:
        raise NoSuchEntry(f"{path} has no kernel `{entry}`; {_offer(list(listed(kernels)), entry)}")
    definition = _likeliest([each.definition for each in templates], entry, None)
    template = next(each for each in templates if each.definition is definition)
    if not bracket and not all("=" in each for each in template.template_parameters):
        raise CompileError(
            f"`{entry}` is a template, and needs its arguments: <{', '.join(template.template_parameters)}>"
        )
    function = f"{template.token.text}<{arguments or '>'}"
    return template._replace(name=entry, function=function, type=(f"decltype({function})", ""))


def _offer(kernels: Sequence[Kernel], entry: str) -> str:
    from difflib import get_close_matches

    names = [each.name for each in kernels]
    shown = names if len(names) <= 8 else get_close_matches(entry, names, 8, 0)
    more = f", and {len(names) - len(shown)} more" * (len(names) > len(shown))
    return f"it has {', '.join(f'`{name}`' for name in shown) or 'none'}{more}"
