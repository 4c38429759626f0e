"""Turns Metal's tokens into C++'s: its attributes, its literals, its address spaces and its function constants."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import pairwise

from cubebuild.runtime.errors import CompileError, NotEmulated
from cubebuild.runtime.own.cxx.declarations import Declaration
from cubebuild.runtime.own.cxx.tokens import Token, after, after_angles, spelling, split, tokens_of
from cubebuild.symbolic.formula import Number

SPACES = frozenset({"thread", "threadgroup", "device", "constant"})
UNSET = "__emu_unset_"  # begins the symbol of a function constant that has no value
_FLOAT = re.compile(r"((?:\d*\.\d*(?:e[+-]?\d+)?|\d+e[+-]?\d+)|0x[\da-f.]+p[+-]?\d+)(|h|bf)", re.IGNORECASE)
_CLOSERS = {"(": ")", "[": "]", "{": "}"}
_SWIZZLE = re.compile(r"[xyzw]{2,4}|[rgba]{1,4}")


def place(token: Token) -> str:
    return f"{token.path}:{token.line}"


def written(text: str, near: Token) -> list[Token]:
    """Text of ours, on the line of the user's that it stands for."""
    return tokens_of(text, near.file, near.line)


def check_brackets(tokens: Sequence[Token]) -> None:
    """They alone part the declarations, so a stray one would hide a kernel from the compiler that could report it."""
    opened: list[Token] = []
    for token in tokens:
        if token.text in _CLOSERS:
            opened.append(token)
        elif token.text in (")", "]", "}"):
            if not opened:
                raise CompileError(f"{place(token)}: error: this `{token.text}` closes nothing")
            if _CLOSERS[opened[-1].text] != token.text:
                break
            opened.pop()
    if opened:
        raise CompileError(f"{place(opened[-1])}: error: this `{opened[-1].text}` is not closed")


def with_whole_attributes(tokens: Sequence[Token]) -> list[Token]:
    """Makes one token, such as `[[buffer(0)]]`, of each attribute. Metal allows them where C++ does not."""
    whole, at = [], 0
    while at < len(tokens):
        if tokens[at].text == "[" and at + 1 < len(tokens) and tokens[at + 1].text == "[":
            end = after(tokens, at)
            each = split(tokens[at + 2 : end - 2], angles=False)
            whole += [tokens[at]._replace(text=f"[[{spelling(one)}]]", is_spaced=True) for one in each if one]
            at = end
        else:
            whole.append(tokens[at])
            at += 1
    return whole


def attributes_of(tokens: Sequence[Token]) -> dict[str, str]:
    """The text of each one's arguments, by its name."""
    parts = (token.text[2:-2].partition("(") for token in tokens if token.text.startswith("[["))
    return {name.strip(): arguments[:-1].strip() for name, _, arguments in parts}


def without_attributes(tokens: Sequence[Token]) -> list[Token]:
    return [token for token in tokens if not token.text.startswith("[[")]


def swizzles_in(tokens: Sequence[Token]) -> str:
    """As library/vector.h takes them. There are too many for each vector type to declare them all."""
    members = (token.text for dot, token in pairwise(tokens) if dot.text in (".", "->"))
    names = sorted(set(filter(_SWIZZLE.fullmatch, members)))
    lanes = (", ".join(str("xyzwrgba".index(letter) % 4) for letter in name) for name in names)
    return " ".join(f"__EMU_SWIZZLE({name}, {each})" for name, each in zip(names, lanes, strict=True))


def constant_name(declaration: Declaration) -> str | None:
    """If it is a function constant."""
    is_one = declaration.kind == "variable" and "function_constant" in attributes_of(declaration.tokens)
    return declaration.names[0].text if is_one and declaration.names else None


def defined_constant(declaration: Declaration, values: Mapping[str, Number]) -> list[Token]:
    """A function constant with its value. One that has none is left to the loader, which minds only if it is read."""
    tokens, name = declaration.tokens, declaration.names[0]
    index = attributes_of(tokens)["function_constant"]
    number = re.fullmatch(r"[\s()]*\d+u?(?:[\s()]*\+[\s()]*\d+u?)*[\s()]*", index, re.IGNORECASE)
    keys = [name.text, *([str(sum(map(int, re.findall(r"\d+", index))))] if number else [])]
    value = next((values[key] for key in keys if key in values), None)
    head = spelling(token for token in without_attributes(tokens) if token.text not in (";", "static", "constexpr"))
    if value is not None:
        return written(f"constexpr bool __defined_{name.text} = true; {head} = {_literal(value)};", name)
    numbered = [(key, each) for key, each in values.items() if key.isdigit() and not number]
    if numbered:  # its index is a named constant or a formula, which only the compiler can work out
        is_given = " || ".join(f"int({index}) == {key}" for key, _ in numbered)
        choices = "".join(f"int({index}) == {key} ? {_literal(each)} : " for key, each in numbered)
        unset = f'extern constant int {UNSET}{name.text} __asm__("{UNSET}{name.text}");'
        text = f"{unset} constexpr bool __defined_{name.text} = {is_given}; {head} = {choices}{UNSET}{name.text};"
        return written(text, name)
    return written(f'constexpr bool __defined_{name.text} = false; extern {head} __asm__("{UNSET}{name.text}");', name)


def _literal(value: Number) -> str:
    if isinstance(value, float):
        special = {"inf": "__builtin_inff()", "-inf": "-__builtin_inff()", "nan": '__builtin_nanf("")'}
        return special.get(repr(value), value.hex())
    return f"{int(value)}{'ul' if value >= 2**63 else ''}"


def with_definedness(tokens: Sequence[Token]) -> list[Token]:
    """Puts a name of its own for each `is_function_constant_defined(NAME)`."""
    result = list(tokens)
    for at in reversed([at for at, token in enumerate(tokens) if token.text == "is_function_constant_defined"]):
        end = after(tokens, at + 1)
        *scope, name = tokens[at + 2 : end - 1] or [tokens[at]]
        start = at - 2 * (tokens[at - 1].text == "::")
        result[start:end] = [*scope, name._replace(text=f"__defined_{name.text}", is_spaced=True)]
    return result


def as_cxx(tokens: Sequence[Token]) -> Iterator[Token]:
    """The host has one address space."""
    at = 0
    while at < len(tokens):
        token, text = tokens[at], tokens[at].text
        if text == "constant":
            yield token._replace(text="const")
        elif text == "coherent" and spelling(tokens[at + 1 : at + 4]) in ("(device)", "(system)"):
            at += 3
        elif text in SPACES or text == "kernel" or text.startswith("[["):
            yield token._replace(text="", is_spaced=True)  # lest its neighbours become one token
        elif text in ("is_same", "is_same_v") and SPACES & {t.text for t in tokens[at : after_angles(tokens, at + 1)]}:
            raise NotEmulated(f"{place(token)}: a test of a type's address space is not emulated")
        elif text == "double":
            raise CompileError(f"{place(token)}: error: Metal has no `double`")
        elif text[0].isdigit() or (text[0] == "." and text[1:2].isdigit()):
            yield token._replace(text=_number(text))
        else:
            yield token
        at += 1


def _number(text: str) -> str:
    """Metal has no `double`, and its `long long` is `long`."""
    if found := _FLOAT.fullmatch(text):
        return {"": "{}f", "h": "{}f16", "bf": "bfloat({}f)"}[found[2].lower()].format(found[1])
    return re.sub(r"(?i)ll(?=u?$)", "l", text)


def with_casts_through_float(tokens: Sequence[Token], lines: Collection[tuple[str, int]]) -> list[Token]:
    """On those lines, a cast to `half` or `bfloat` goes by way of `float`: Clang has none from one to the other."""
    types = {"half", "bfloat"} | {b.text for a, b in pairwise(tokens) if a.text in ("typename", "class", "using")}
    types |= {name.text for first, name in zip(tokens, tokens[2:], strict=False) if first.text == "typedef"}
    result, numbers = list(tokens), {number for _, number in lines}
    for at in reversed(range(1, len(tokens) - 2)):
        before, token, behind = tokens[at - 1].text, tokens[at], tokens[at + 1].text
        if token.line not in numbers or (token.path, token.line) not in lines:
            continue
        is_static = (tokens[at - 2].text, before, behind) == ("static_cast", "<", ">")
        is_a_call = tokens[at - 2].text.isidentifier() and tokens[at - 2].text != "return"
        through = written(f"(__emu::Through<{token.text}>)", token)
        if is_static or (token.text in types and behind == "(" and before not in ("operator", "::")):
            start = at + 1 + is_static
            end = after(result, start)
            if len(list(split(result[start + 1 : end - 1]))) == 1:
                result[start:end] = [result[start], *through, *result[start:end], result[end - 1]]
        elif token.text in types and (before, behind) == ("(", ")") and not is_a_call:
            result[at + 2 : at + 2] = through
    return result
