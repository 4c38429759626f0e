"""Tells a variable in threadgroup memory from a pointer into it, and makes it one that the emulator shares."""

from collections.abc import Sequence

from cubebuild.runtime.errors import NotEmulated
from cubebuild.runtime.own.cxx.tokens import Token, after, after_angles, split
from cubebuild.runtime.own.metal.text import place, without_attributes, written

_INDIRECT = ("*", "&", "&&")


def with_shared_variables(tokens: Sequence[Token]) -> list[Token]:
    result, done = list(tokens), len(tokens)
    for at in reversed([at for at, token in enumerate(tokens) if token.text == "threadgroup"]):
        statement = _statement_round(tokens, at) if at < done else None
        if statement and (shared := _shared(tokens[statement], tokens[at])) != tokens[statement]:
            result[statement], done = shared, statement.start
    return result


def _step(tokens: Sequence[Token], at: int) -> int:
    return after_angles(tokens, at) if tokens[at].text == "<" else after(tokens, at)


def _statement_round(tokens: Sequence[Token], at: int) -> slice | None:
    """Less its semicolon. There is none unless `at` is outside all brackets, in a statement with no body."""
    start = at
    while start and tokens[start - 1].text not in (";", "{", "}"):
        start -= 1
    end = start
    while end < at:
        end = _step(tokens, end)
    is_of_a_member_function = tokens[at + 1].text in (";", "=", ":", "{", "const", "noexcept") and any(
        token.text == ")" for token in tokens[max(start, at - 2) : at]
    )
    if end != at or is_of_a_member_function:
        return None
    while end < len(tokens) and tokens[end].text not in (";", "{", "}"):
        end = _step(tokens, end)
    return slice(start, end) if end < len(tokens) and tokens[end].text == ";" else None


def _is_indirect(declarator: Sequence[Token]) -> bool:
    at = 0
    while at < len(declarator) and declarator[at].text not in (*_INDIRECT, "[", "="):
        at = at + 1 if declarator[at].text == "(" and declarator[at + 1].text in _INDIRECT else _step(declarator, at)
    return at < len(declarator) and declarator[at].text in _INDIRECT


def _shared(statement: Sequence[Token], keyword: Token) -> Sequence[Token]:
    at = next(at for at, token in enumerate(statement) if token is keyword)
    declarators = list(split(statement[at:]))
    indirect = list(map(_is_indirect, declarators))
    if all(indirect):
        return statement
    refusal = NotEmulated(f"{place(keyword)}: this way of declaring a threadgroup variable is not emulated")
    if any(indirect) or {"typedef", "using"} & {each.text for each in statement}:
        raise refusal
    shared, rest = written("static __EMU_SHARED", keyword), [each for each in statement if each.text != "static"]
    declared, *value = split(rest, "=")
    if value:  # each unit stores it, in each cube
        if len(declarators) > 1 or keyword not in declared or not declared[-1].text.isidentifier():
            raise refusal
        return [*_shared(declared, keyword), *written(f"; {declared[-1].text} =", keyword), *value[0]]
    name, *others = names = [_before_bracket(without_attributes(each)).text for each in declarators]
    if not all(map(str.isidentifier, names)):
        raise refusal
    noted = "".join(f"; __emu::note_shared(&{each}, sizeof {each})" for each in names)
    if others:
        return [*shared, *rest, *written(noted, rest[-1])]
    # In a union it has no constructor to run, which the first unit would do for all cubes.
    before, behind = f"auto &{name} = *({{", f"; char __none = 0; }} {name}; &{name}.{name}; }}){noted}"
    return [*written(before, keyword), *shared, *written("union {", keyword), *rest, *written(behind, rest[-1])]


def _before_bracket(declaration: Sequence[Token]) -> Token:
    at = 0
    while at < len(declaration) and declaration[at].text != "[":
        at = _step(declaration, at)
    return declaration[at - 1]
