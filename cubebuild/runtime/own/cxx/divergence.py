"""Marks the calls and branches that lead to operations on the active lanes, for own/divergence.h."""

from collections.abc import Iterator, Sequence

from cubebuild.runtime.own.cxx.declarations import functions_of
from cubebuild.runtime.own.cxx.tokens import Token, after, tokens_of


def with_paths(tokens: Sequence[Token], prefixes: tuple[str, ...]) -> list[Token]:
    """The prefixes are those of the functions that act on whichever lanes are there."""
    has_any = any(token.text.startswith(prefixes) for token in tokens)
    ending = tokens_of(f" const bool __emu::has_paths = {int(has_any)};")
    if not has_any:
        return [*tokens, *ending]
    calls = {
        function: {tokens[at].text for at in function[1] if tokens[at + 1].text in ("(", "<")}
        for function in functions_of(tokens)
    }
    marked = {function for function, names in calls.items() if any(name.startswith(prefixes) for name in names)}
    while True:
        joining = {declaration.names[-1].text for declaration, _ in marked if declaration.names}
        if not (callers := {function for function, names in calls.items() if names & joining} - marked):
            break
        marked |= callers
    marks: dict[int, str] = {}
    for _, body in marked:
        for at, mark in _marks(tokens, body):
            marks[at] = f"{marks.get(at, '')} {mark}"
    return [each for at, token in enumerate(tokens) for each in _after_mark(token, marks.get(at))] + ending


def _after_mark(token: Token, mark: str | None) -> list[Token]:
    return [*tokens_of(mark, token.file, token.line), token._replace(is_spaced=True)] if mark else [token]


def _marks(tokens: Sequence[Token], body: range) -> Iterator[tuple[int, str]]:
    """Each with the position that it goes before."""
    yield body.start, "__EMU_CALL;"
    for at in body:
        text = tokens[at].text
        end = after(tokens, at + 1) if text in ("for", "while") or (text, tokens[at + 1].text) == ("]", "(") else at + 1
        if text == "while" and tokens[end].text == ";":  # the end of a `do`
            continue
        if text in ("if", "switch", "for", "while", "do"):
            yield at, f"__EMU_BRANCH({at - body.start + 1})"
        if text in ("for", "while", "do"):
            yield end, "__EMU_ITERATION"
        elif text == "]" and end > at + 1 and tokens[end].text == "{":  # a lambda
            yield end + 1, "__EMU_CALL;"
