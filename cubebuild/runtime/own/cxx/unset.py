"""Marks the locals that are declared with no value, for own/unset.h to fill."""

from collections.abc import Iterator, Sequence

from cubebuild.runtime.own.cxx.declarations import KEYWORDS, functions_of
from cubebuild.runtime.own.cxx.tokens import Token, after, after_angles, split, tokens_of

_NUMBERS = frozenset({"bool", "char", "short", "int", "long", "float", "double", "signed", "unsigned"})
_QUALIFIERS = frozenset({"thread", "register", "typename"})
_NO_TYPES = KEYWORDS | {"return", "goto", "else", "do", "case", "delete", "throw", "new", "sizeof", "threadgroup"}


def with_unset_locals_marked(tokens: Sequence[Token]) -> list[Token]:
    marks = {
        end: tokens_of("".join(f" ::__emu::unset({name});" for name in names), tokens[end].file, tokens[end].line)
        for _, body in functions_of(tokens)
        for end, names in _declarations(tokens, body)
    }
    return [each for at, token in enumerate(tokens) for each in (token, *marks.get(at, ()))]


def _declarations(tokens: Sequence[Token], body: range) -> Iterator[tuple[int, list[str]]]:
    """The position of each one's `;`, and the names to which it gives no value."""
    at = body.start
    while at < body.stop:
        if tokens[at].text in ("struct", "class", "union"):  # whose members are no locals
            while at < body.stop and tokens[at].text not in ("{", ";"):
                at += 1
            at = after(tokens, at)
            continue
        if tokens[at - 1].text in ("{", "}", ";") and (start := _after_type(tokens, at)):
            end = start
            while tokens[end].text not in (";", ")", "]", "}"):
                end = after(tokens, end)
            words = [token.text for token in tokens[start:end]]
            declarators = [*split(tokens[start:end])]
            if tokens[end].text == ";" and declarators and _starts_a_declarator(declarators[0]):
                # One that the statement names again may have a value by its end.
                yield end, [each[0].text for each in declarators if _is_bare(each) and words.count(each[0].text) == 1]
        at = after(tokens, at + 1) if tokens[at].text == "for" else at + 1


def _after_type(tokens: Sequence[Token], at: int) -> int | None:
    """Of the type that may start here. That of a constant, a static or a shared variable has a word too many."""
    while tokens[at].text in _QUALIFIERS:
        at += 1
    if tokens[at].text in _NUMBERS:
        while tokens[at].text in _NUMBERS:
            at += 1
        return at
    while tokens[at].text.isidentifier() and tokens[at].text not in _NO_TYPES:
        at = after_angles(tokens, at + 1) if tokens[at + 1].text == "<" else at + 1
        if tokens[at].text != "::":
            return None if tokens[at - 1].text == "<" else at  # one that is never closed compares
        at += 1
    return None


def _starts_a_declarator(tokens: Sequence[Token]) -> bool:
    """With a name alone. Only types could tell a pointer, `a * b`, from a product."""
    words = [token.text for token in tokens[:2]]
    return bool(words) and words[0].isidentifier() and words[1:] in ([], ["["], ["="], ["("], ["{"])


def _is_bare(tokens: Sequence[Token]) -> bool:
    """Whether it is a name, and at most the lengths of an array."""
    at = 1
    while at < len(tokens) and tokens[at].text == "[":
        at = after(tokens, at)
    return at == len(tokens) and tokens[0].text.isidentifier()
