"""OpenCL C's types. The text gives the names and kinds of a struct's members, and the device says where they lie."""

import re
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import NamedTuple

from cubebuild.ir.types import ELEMENTS, I32, integer
from cubebuild.runtime.errors import NotEmulated
from cubebuild.runtime.own.bindings import array, scalar, vector
from cubebuild.runtime.own.cxx.declarations import Declaration
from cubebuild.runtime.own.cxx.dwarf import CType, Member
from cubebuild.runtime.own.cxx.tokens import Token, after, split, text_of

_SCALARS = {"half": ELEMENTS["f16"], "float": ELEMENTS["f32"], "double": ELEMENTS["f64"]} | {
    f"{sign}{name}": integer(bits, not sign)
    for name, bits in (("char", 8), ("short", 16), ("int", 32), ("long", 64))
    for sign in ("", "u")
}
_BUILT_IN = re.compile(rf"({'|'.join(_SCALARS)})(2|3|4|8|16)?")
SPACES = ("global", "local", "constant")
_QUALIFIERS = {"const", "volatile", "restrict", "typedef", "private", "read_only", "write_only", "read_write", *SPACES}

# Takes a kernel `probe`, which fills that many words, and returns them.
Probe = Callable[[str, int], Sequence[int]]


class Declarator(NamedTuple):
    name: str
    base: Sequence[Token]  # the type, without qualifiers
    rank: int = 0
    is_pointer: bool = False


def declarators_of(tokens: Sequence[Token]) -> list[Declarator]:
    """Of a parameter, a typedef or a struct's members."""
    plain, at = list[Token](), 0
    while at < len(tokens):
        is_attribute = tokens[at].text.startswith("__attribute")
        end = after(tokens, at + is_attribute)
        if not is_attribute and tokens[at].text.strip("_") not in _QUALIFIERS and tokens[at].text != ";":
            plain += tokens[at : at + 1] if tokens[at].text == "[" else tokens[at:end]
            plain += tokens[end - 1 : end] if tokens[at].text == "[" else []
        at = end
    found = list[Declarator]()
    for part in split(plain, angles=False):
        texts, rank = [token.text for token in part], 0
        while texts[-2:] == ["[", "]"]:
            texts, rank = texts[:-2], rank + 1
        name = texts.pop() if texts and texts[-1].isidentifier() else ""
        is_pointer = texts[-1:] == ["*"]
        found.append(Declarator(name, found[0].base if found else part[: len(texts) - is_pointer], rank, is_pointer))
    return found


def built_in(words: Sequence[str]) -> CType | None:
    sized = [word for word in words if word not in ("signed", "unsigned")] or ["int"]
    name = "u" * ("unsigned" in words) + next((word for word in sized if word != "int"), "int")
    if not words or not (found := _BUILT_IN.fullmatch(name)):
        return None
    item, lanes = scalar(_SCALARS[found[1]]), int(found[2] or 1)
    if lanes > 4:
        return array(item, lanes, item.size)
    return item if lanes == 1 else vector(item, lanes)._replace(size=item.size * (lanes + lanes % 2))


class Types:
    def __init__(self, declarations: Callable[[], Sequence[Declaration]], probe: Probe) -> None:
        """The declarations are asked for only where a type is not built in."""
        self._declarations, self._probe = declarations, probe

    @cached_property
    def _declared(self) -> list[Declaration]:
        return [each for each in self._declarations() if each.kind == "type"]

    @cached_property
    def _named(self) -> dict[str, Declarator]:
        named: dict[str, Declarator] = {}
        for declaration in self._declared:
            for each in declarators_of(declaration.tokens):
                named |= {each.name: each} if "typedef" in declaration.specifiers else {}
                if [token.text for token in each.base[2:3]] == ["{"]:
                    named[f"{each.base[0].text} {each.base[1].text}"] = each._replace(rank=0, is_pointer=False)
        return named

    def outline(self, name: str) -> CType:
        """With no true sizes, offsets or lengths but those of a built-in type."""
        return self._type(_base(name), "value", lambda _: 1)

    def measured(self, name: str) -> CType:
        asked = dict[str, int]()
        outline = self._type(_base(name), "value", lambda expression: asked.setdefault(expression, 1))
        if not asked:
            return outline
        stores = "".join(f"result[{at}] = {expression};" for at, expression in enumerate(asked))
        kernel = f"kernel void probe(global uint *result) {{ {name} value; {stores} }}"
        types = text_of(token for each in reached(self._declared, name.split()) for token in each.tokens)
        answers = self._probe(types + kernel, len(asked))
        return self._type(_base(name), "value", dict(zip(asked, map(int, answers), strict=True)).__getitem__)

    def _type(self, declarator: Declarator, path: str, measure: Callable[[str], int]) -> CType:
        base, words = declarator.base, [token.text for token in declarator.base]
        if declarator.is_pointer:
            raise NotEmulated(f"a spec cannot give a value for the pointer `{declarator.name}`")
        if declarator.rank:
            item = self._type(declarator._replace(rank=declarator.rank - 1), f"{path}[0]", measure)
            return array(item, measure(f"sizeof({path}) / sizeof({path}[0])"), measure(f"sizeof({path}[0])"))
        if words[:1] == ["enum"]:
            return scalar(I32)
        if "{" not in words:
            if held := built_in(words):
                return held
            if (named := self._named.get(" ".join(words))) is None or [each.text for each in named.base] == words:
                raise NotEmulated(f"a spec cannot give a value of the type `{' '.join(words)}`")
            return self._type(named, path, measure)
        members = []
        for each in (
            each for line in split(base[words.index("{") + 1 : -1], ";", False) for each in declarators_of(line)
        ):
            if not each.name:
                raise NotEmulated("a spec cannot give a struct that has a member with no name")
            offset = measure(f"(char *)&{path}.{each.name} - (char *)&{path}")
            members.append(Member(each.name, offset, self._type(each, f"{path}.{each.name}", measure)))
        members = [max(members, key=lambda each: each.type.size)] if words[0] == "union" else members
        return CType("struct", size=measure(f"sizeof({path})"), members=tuple(members))


def reached(declarations: Sequence[Declaration], names: Sequence[str]) -> list[Declaration]:
    """Those that declare these names or any that they use, in their order."""
    wanted, found = set(names), set[Declaration]()
    while new := [each for each in declarations if each not in found and any(n.text in wanted for n in each.names)]:
        found.update(new)
        wanted.update(token.text for each in new for token in each.tokens)
    return [each for each in declarations if each in found]


def _base(name: str) -> Declarator:
    return Declarator("", [Token(word, "", 0) for word in name.split()])
