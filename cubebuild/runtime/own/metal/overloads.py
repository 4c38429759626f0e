"""Overloads that differ by address space, for a host that has only one.

Those that are otherwise the same become one function. If their bodies differ, it chooses among them by where its
arguments point. Wherever else a space could have decided a call, the function checks that it was the right one.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

from cubebuild.runtime.errors import NotEmulated
from cubebuild.runtime.own.cxx.declarations import KEYWORDS, Declaration, declarations_of
from cubebuild.runtime.own.cxx.tokens import Token, after, after_angles, split
from cubebuild.runtime.own.metal.text import SPACES, place, without_attributes, written

_CONST = frozenset({"const", "constant"})
Words = tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Parameter:
    tokens: Sequence[Token]  # without its default
    name: Token | None

    @classmethod
    def read(cls, tokens: Sequence[Token]) -> "Parameter":
        tokens = next(split(tokens, "="), tokens)
        words, at = [], 0
        while at < len(tokens):
            text = tokens[at].text
            if text.isidentifier() and text not in SPACES and text not in ("const", "volatile", "struct", "typename"):
                words.append(at)
            at = after_angles(tokens, at) if text == "<" else after(tokens, at) if text == "[" else at + 1
        is_named = len(words) > 1 and tokens[words[-1]].text not in KEYWORDS and tokens[words[-1] - 1].text != "::"
        return cls(tokens, tokens[words[-1]] if is_named else None)

    @cached_property
    def type(self) -> list[Token]:
        return [token for token in without_attributes(self.tokens) if token is not self.name]

    @cached_property
    def space(self) -> str:
        """Of what it points to. One among a template's arguments is not that."""
        at = 0
        while at < len(self.tokens) and self.tokens[at].text not in SPACES:
            at = after_angles(self.tokens, at) if self.tokens[at].text == "<" else at + 1
        return self.tokens[at].text if at < len(self.tokens) else ""

    @cached_property
    def is_pointer(self) -> bool:
        return next((each.text for each in reversed(self.tokens) if each.text in ("*", "&", "&&")), "*") == "*"

    @cached_property
    def is_const(self) -> bool:
        """Whether what it points to is."""
        texts = [token.text for token in self.tokens]
        return bool(_CONST.intersection(texts[: texts.index("*")] if "*" in texts else texts))


@lru_cache  # a template may have thousands of instances
def parameters_of(declaration: Declaration) -> Sequence[Parameter]:
    tokens = declaration.tokens[declaration.parameters or slice(0)]
    return [Parameter.read(each) for each in split(tokens) if [token.text for token in each] != ["void"]]


def _bare(tokens: Sequence[Token]) -> Words:
    """What is left with neither spaces nor `const`."""
    return tuple(each.text for each in without_attributes(tokens) if each.text not in SPACES and each.text != "const")


class _Function:
    def __init__(self, declaration: Declaration, inside: slice, owner: str) -> None:
        self.declaration, tokens = declaration, declaration.tokens
        self.parameters, self.before = parameters_of(declaration), tokens[: inside.start]
        end = inside.stop + 1
        while end < len(tokens) and tokens[end].text in (*SPACES, "const", "volatile"):
            end += 1
        self.qualifiers, self.rest = slice(inside.stop + 1, end), tokens[end:]
        names = [name.text for name in declaration.names]
        self.is_member = bool(owner)
        self.is_constructor = names[-1:] == (names[-2:-1] or [owner])
        start = next((at for at, token in enumerate(self.before) if token.text == "operator"), None)
        self.name = (*declaration.scope, *names, *(() if start is None else _bare(self.before[start:])))
        # The object comes first, as one more pointer.
        this = Parameter(tokens[self.qualifiers], tokens[0]._replace(text="this"))
        self.operands = [this, *self.parameters]

    @cached_property
    def spaces(self) -> Words:
        return tuple(each.space for each in self.operands)

    @cached_property
    def mentioned_spaces(self) -> tuple[Words, ...]:
        return tuple(tuple(token.text for token in each.tokens if token.text in SPACES) for each in self.operands)

    @cached_property
    def constness(self) -> tuple[bool, ...]:
        this, *others = (each.is_const and bool(each.space or not at) for at, each in enumerate(self.operands))
        return this and not self.is_constructor, *others

    @cached_property
    def signature(self) -> tuple[Words, ...]:
        is_defined = ("defined",) * bool(self.declaration.body or self.is_member)
        # The whole head of a template counts, since its result may be what enables it.
        head = _bare(self.before) if self.declaration.template is not None else ()
        return is_defined, head, *(_bare(each.type) for each in self.parameters)

    @cached_property
    def meaning(self) -> Words:
        numbers = {each.name.text: f"#{at}" for at, each in enumerate(self.parameters) if each.name}
        return tuple(numbers.get(word, word) for word in _bare(self.rest))

    def address(self, at: int) -> str | None:
        operand = self.operands[at]
        return operand.name and (
            operand.name.text if operand.is_pointer else f"__builtin_addressof({operand.name.text})"
        )

    def tokens(self, body: Sequence[Token] | None = None) -> list[Token]:
        tokens, inside = list(self.declaration.tokens), self.declaration.body
        if body is not None and inside:
            tokens[inside] = body
        if self.is_constructor:
            del tokens[self.qualifiers]
        return tokens

    @property
    def body(self) -> Sequence[Token]:
        return self.declaration.tokens[self.declaration.body or slice(0)]


def merged(tokens: Sequence[Token], owner: str = "") -> list[Token]:
    """The declarations of a file, or of the class `owner`, of which no two will be the same without their spaces."""
    declarations = list(declarations_of(tokens))
    results = {each: list(each.tokens) for each in declarations}
    overloads: dict[tuple[Words, int], list[_Function]] = defaultdict(list)
    specialisations: dict[Words, list[Declaration]] = defaultdict(list)
    for each in declarations:
        if each.kind == "function" and each.parameters:
            function = _Function(each, each.parameters, owner)
            overloads[function.name, len(function.parameters)].append(function)
        elif any(token.text in SPACES for token in each.tokens):
            if arguments := _specialised_by_space(each):
                specialisations[(*each.scope, *_bare(arguments))].append(each)
            if each.kind == "type" and each.body:
                results[each][each.body] = merged(each.tokens[each.body], each.names[0].text if each.names else "")
    for functions in overloads.values():
        results.update(_merged_functions(functions))
    for first, *others in specialisations.values():
        if not others or any(_bare(each.tokens) != _bare(first.tokens) for each in others):
            raise NotEmulated(f"{place(first.tokens[0])}: a template's specialisation by address space is not emulated")
        kept = min([first, *others], key=lambda each: sum(token.text in _CONST for token in each.tokens))
        results.update({each: [] for each in (first, *others) if each is not kept})
    return [token for each in results.values() for token in each]


def _specialised_by_space(declaration: Declaration) -> Sequence[Token]:
    """The name and the arguments of a specialisation, if they mention a space."""
    tokens = declaration.tokens
    if declaration.template is not None and declaration.names:
        at = next(at for at, token in enumerate(tokens) if token is declaration.names[0])
        arguments = tokens[at : after_angles(tokens, at + 1)] if tokens[at + 1 :] and tokens[at + 1].text == "<" else ()
        if any(token.text in SPACES for token in arguments):
            return arguments
    return ()


def _merged_functions(functions: Sequence[_Function]) -> Iterator[tuple[Declaration, list[Token]]]:
    groups: dict[tuple[Words, ...], list[_Function]] = defaultdict(list)
    for function in functions:
        groups[function.signature].append(function)
    for twins in groups.values():
        if len({each.mentioned_spaces for each in twins}) == 1:
            others = [each for each in functions if each not in twins]
            yield from ((each.declaration, each.tokens([*_checks(each, others), *each.body])) for each in twins)
            continue
        kept: dict[tuple[bool, ...], _Function] = {}
        for each in sorted(twins, key=lambda each: each.spaces[0] not in ("", "thread")):
            kept.setdefault(each.constness, each)
        # No constructor runs for an object in another space than the thread's, whose memory is simply there.
        rivals = [each for each in twins if not each.is_constructor or each.spaces[0] in ("", "thread")]
        are_same = len({each.meaning for each in rivals}) <= 1
        for each in twins:
            body = None if are_same else _choice(each, rivals)
            yield each.declaration, each.tokens(body) if each in kept.values() else []


def _checks(function: _Function, others: Sequence[_Function]) -> Iterator[Token]:
    """That each pointer is in its space, if in another one it might have chosen one of the others."""
    for at, operand in enumerate(function.operands):
        if (space := operand.space) and (address := function.address(at)) and not function.is_constructor:
            rivals = (each.spaces[at] or (at and each.declaration.template and "any") for each in others)
            if any(rival and rival != space for rival in rivals):
                yield from written(f"__emu::expect(__emu::{space}_space, {address});", function.before[-1])


def _choice(head: _Function, twins: Sequence[_Function]) -> list[Token]:
    """A body for `head` that runs that of whichever twin is for the spaces of its arguments."""
    near, deciding = (
        head.before[-1],
        [at for at, each in enumerate(zip(*(t.spaces for t in twins), strict=True)) if len(set(each)) > 1],
    )
    between = {_bare(each.rest[: len(each.rest) - len(each.body) - 2]) for each in twins}
    is_named = all(
        mine.name or not theirs.name for t in twins for mine, theirs in zip(head.parameters, t.parameters, strict=True)
    )
    if (
        not is_named
        or len({each.spaces for each in twins}) < len({each.mentioned_spaces for each in twins})
        or len(between) > 1
        or len({_bare(each.before) for each in twins}) > 1
        or None in map(head.address, deciding)
    ):
        raise NotEmulated(f"{place(near)}: these overloads that differ by address space are not emulated")
    names = [(at, each.name.text) for at, each in enumerate(head.parameters) if each.name]
    body = written(" ".join(f"auto &__emu_{at} = {name};" for at, name in names), near)
    for twin in sorted(twins, key=lambda each: sum(each.constness)):
        if all(theirs >= mine for theirs, mine in zip(twin.constness, head.constness, strict=True)):
            tests = (f"__emu::is_in(__emu::{twin.spaces[at] or 'thread'}_space, {head.address(at)})" for at in deciding)
            body += written(f"if ({' && '.join(tests)}) {{", near)
            for at, each in enumerate(twin.parameters):
                body += [*each.tokens, *written(f"= __emu_{at};", near)] if each.name else []
            body += [*written("{", near), *twin.body, *written("} } else", near)]
    return [*body, *written("__emu::no_overload();", near)]
