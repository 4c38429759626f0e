"""Cuts preprocessed C++ into its declarations, and tells what each one names. It knows no types, only brackets."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal

from cubebuild.runtime.own.cxx.tokens import Token, after, after_angles, split

_RECORDS = frozenset({"struct", "class", "union", "enum"})
_ACCESS = frozenset({"public", "private", "protected"})
# A bracket after one of these holds no parameters.
ATTRIBUTES = frozenset({"__attribute__", "__attribute", "__declspec", "alignas", "__align__", "__builtin_align__"}) | {
    *("__launch_bounds__", "__maxnreg__", "__cluster_dims__", "__block_size__", "decltype", "__typeof__", "typeof"),
    *("noexcept", "throw", "requires", "asm", "__asm__", "__asm", "static_assert", "_Static_assert"),
}
KEYWORDS = _RECORDS | {
    *("void", "bool", "char", "short", "int", "long", "float", "double", "signed", "unsigned", "auto", "const"),
    *("volatile", "static", "inline", "extern", "constexpr", "typedef", "typename", "using", "namespace", "template"),
    *("final", "override", "operator", "friend", "virtual", "explicit", "__restrict__", "__restrict"),
}


@dataclass(eq=False)
class Declaration:
    tokens: Sequence[Token]
    scope: tuple[str, ...]  # the namespaces round it
    # A "frame" is what stays whatever else does: the start or end of a namespace, a pragma, or an access label.
    kind: Literal["function", "type", "variable", "using", "frame", "other"] = "other"
    names: list[Token] = field(default_factory=list)  # that it declares; for a member defined outside, its class
    specifiers: set[str] = field(default_factory=set)  # the words outside all its brackets
    template: Sequence[Token] | None = None  # the parameters, if it is one
    parameters: slice | None = None
    body: slice | None = None  # inside the braces of a function or a class, or of an initialiser
    is_initialised: bool = False

    @property
    def is_operator(self) -> bool:
        return "operator" in self.specifiers


def declarations_of(tokens: Sequence[Token]) -> Iterator[Declaration]:
    """Of a file, or of the inside of a class. Together they hold every token."""
    scopes: list[list[str]] = []
    at = 0
    while at < len(tokens):
        scope, start = tuple(name for each in scopes for name in each), at
        words = [token.text for token in tokens[at : at + 3]] + ["", ""]
        if "namespace" in words[: 1 + (words[0] == "inline")] and words[2] != "=":
            while at < len(tokens) and tokens[at].text != "{":
                at += 1
            inner = (token.text for token in tokens[start + 1 : at] if words[0] != "inline")
            scopes.append([word for word in inner if word.isidentifier() and word not in ATTRIBUTES])
            at += 1
        elif words[0] == "extern" and words[2] == "{":
            scopes.append([])
            at += 3
        elif words[0] == "}":
            del scopes[-1:]
            at += 1
        elif words[0] == "_Pragma":
            at = after(tokens, at + 1)
        elif words[0] in _ACCESS and words[1] == ":":
            at += 2
        else:
            declaration = _Reader(tokens, at, scope).read()
            at += len(declaration.tokens)
            yield declaration
            continue
        yield Declaration(tokens[start:at], scope, "frame")


def functions_of(tokens: Sequence[Token], start: int = 0) -> Iterator[tuple[Declaration, range]]:
    """Members too, each with the positions of its body."""
    for each in declarations_of(tokens):
        if each.body and each.kind == "function":
            yield each, range(start + each.body.start, start + each.body.stop)
        elif each.body and each.kind == "type":
            yield from functions_of(each.tokens[each.body], start + each.body.start)
        start += len(each.tokens)


class _Reader:
    def __init__(self, tokens: Sequence[Token], start: int, scope: tuple[str, ...]) -> None:
        self.tokens, self.start, self.found = tokens, start, Declaration((), scope)
        self.name: Token | None = None  # the last word, which is what is declared if a declarator ends here
        self.owners: list[Token] = []  # the words that qualify it

    def text(self, at: int) -> str:
        return self.tokens[at].text if self.start <= at < len(self.tokens) else ""

    def inside(self, at: int, end: int) -> slice:
        return slice(at + 1 - self.start, end - 1 - self.start)

    def declare(self) -> None:
        self.found.names += [*self.owners, self.name] if self.name else []
        self.name, self.owners = None, []

    def read(self) -> Declaration:
        found, at = self.found, self.start
        while self.text(at) not in (";", "}", "") and not (found.kind == "function" and found.body):
            at = self.step(at)
        if not found.parameters:
            self.declare()
        found.tokens = self.tokens[self.start : max(at + (self.text(at) == ";"), self.start + 1)]
        if "using" in found.specifiers and not found.is_initialised:
            found.kind = "using"
        elif found.specifiers & {"typedef", "using", "namespace", "concept"}:
            found.kind = "type"
        elif found.kind == "other" and found.names:
            found.kind = "type" if len(found.names) == 1 and self.text(at - 2) in _RECORDS else "variable"
        return found

    def step(self, at: int) -> int:
        """Takes a token or a bracket, and returns the position after it."""
        found, text, end = self.found, self.text(at), after(self.tokens, at)
        if text == "operator":
            found.specifiers.add(text)
            self.owners = [*self.owners, self.name] if self.name and self.text(at - 1) == "::" else []
            self.name = self.tokens[at]
            end = at + 2 + (self.text(at + 1) == "(")
            while self.text(end) not in ("(", ";", ""):
                end += 1
        elif text in ATTRIBUTES or text.startswith("[") and self.text(at + 1) == "[":  # noqa: RUF021
            found.specifiers.add(text)
            end = after(self.tokens, end) if self.text(end) == "(" else end
        elif text == "<":
            end = after_angles(self.tokens, at)
            if self.text(at - 1) == "template":
                found.template = self.tokens[at + 1 : end - 1]
        elif found.parameters:
            is_initialiser = ":" in found.specifiers and self.text(at - 1) not in (")", "}", "...")
            if text == "{" and not is_initialiser:
                found.body = self.inside(at, end)
            found.specifiers.add(text)
        elif text == "(":
            self.parenthesis(at, end)
        elif text == "{":
            self.braces(at, end)
        elif text == "=":
            self.declare()
            found.is_initialised = True
            while self.text(end) not in (",", ";", "}", ""):
                end = after_angles(self.tokens, end) if self.text(end) == "<" else after(self.tokens, end)
        elif text in (",", "[", ":"):
            self.declare()
            while text == ":" and self.text(end) not in ("{", ";", "}", ""):  # base classes
                end = after(self.tokens, end)
        elif text.isidentifier():
            found.specifiers.add(text)
            if text not in KEYWORDS:
                is_qualified = "::" in (self.text(at - 1), self.text(at - 2) * (self.text(at - 1) == "~"))
                self.owners = [*self.owners, self.name] if is_qualified and self.name else []
                self.name = self.tokens[at]
        return end

    def parenthesis(self, at: int, end: int) -> None:
        first = self.text(at + 1)
        if first in ("*", "&"):  # a pointer to a function or an array
            self.found.names += [token for token in self.tokens[at:end] if token.text.isidentifier()][-1:]
            self.name = None
        elif self.name:
            self.declare()
            if first[:1].isdigit() or first[:1] in "\"'-{":
                self.found.is_initialised = True
            else:
                self.found.kind, self.found.parameters = "function", self.inside(at, end)

    def braces(self, at: int, end: int) -> None:
        found = self.found
        self.declare()
        if found.specifiers & _RECORDS and not found.body:
            found.kind, found.body = "type", self.inside(at, end)
            if "enum" in found.specifiers and not found.specifiers & {"class", "struct"}:
                found.names += [each[0] for each in split(self.tokens[at + 1 : end - 1], angles=False) if each]
        else:
            found.is_initialised = True
