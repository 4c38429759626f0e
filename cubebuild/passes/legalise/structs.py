"""Gives each tensor of structs the struct that the target declares for it, which has the same bytes as the spec's.

A member has the type that the earlier passes gave its leaf, so a bool is a byte and a complex number two floats. Where
the target cannot address a field, words take its place, and `subword` goes on from there:

    Q4_K {d: f16, dmin: f16, scales: u8[12], qs: u8[128]}       {d_dmin: u32, scales: u32[3], qs: u32[32]}
    Q4_0 {d: f16, qs: u8[16]}                                   no struct, since the next one starts within a word
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import reduce
from typing import NamedTuple

from cubebuild.ir import build
from cubebuild.ir.constants import constant
from cubebuild.ir.nodes import Access, Expr
from cubebuild.ir.types import ELEMENTS, U32, Element, Field, Leaf, Type
from cubebuild.ir.variables import Variable
from cubebuild.passes.legalise.storage import IN_WORDS, WORD, is_packed
from cubebuild.passes.lower.bounds import flat_subscript, offsets_of
from cubebuild.passes.rewriters import TargetRewriter
from cubebuild.passes.state import State
from cubebuild.support.grouping import grouped
from cubebuild.support.integers import round_up

_PADDINGS = ("u32", "u16", "f16", "u8")

_Path = tuple[Field, ...]


class _Place(NamedTuple):
    """Where a leaf is in the declared struct."""

    members: _Path
    is_in_words: bool = False  # then the last member is words, which may hold several fields
    start: int = 0  # of the first field that has no member of its own, in bytes from the first of those words


def declare_structs(state: State) -> State:
    if not any(tensor.kind.leaf for tensor in state.tensors):
        return state
    rewriter = _Members(state)
    tensors = tuple(dict.fromkeys(rewriter.tensors.get(tensor.name, tensor) for tensor in state.tensors))
    return state.with_body(rewriter.block(state.body))._replace(tensors=tensors)


class _Members(TargetRewriter):
    def __init__(self, state: State) -> None:
        super().__init__(state)
        self.tensors: dict[str, Variable] = {}
        self.places: dict[tuple[str, _Path], _Place] = {}
        for name, leaves in grouped((each for each in state.tensors if each.kind.leaf), lambda each: each.name).items():
            held = {each.kind.leaf.path: each for each in leaves if each.kind.leaf}
            struct, kind = _leaf_of(leaves[0]).struct, leaves[0].kind._replace(leaf=None)
            if struct.size % WORD and is_packed(leaves[0], state):
                self.tensors[name] = Variable(kind, Type(U32))
                places = dict.fromkeys(held, _Place((), True))
            else:
                declared, places = self._declared(struct, (), held)
                self.tensors[name] = Variable(kind, Type(declared))
            self.places |= {(name, path): place for path, place in places.items()}

    def access(self, access: Access) -> Access:
        access = super().access(access)
        array = access.array
        if (leaf := array.kind.leaf) is None:
            return access
        place, offsets = self.places[array.name, leaf.path], offsets_of(access)
        member = Leaf(self.tensors[array.name].element, place.members) if place.members else None
        kind, depth = array.kind._replace(leaf=member), len(place.members)
        if place.is_in_words:
            kind, offsets[depth:] = kind._replace(use=IN_WORDS), [_in_items(access, place)]
        subscripts = tuple(flat_subscript(offset, depth) for depth, offset in enumerate(offsets))
        return replace(access, array=Variable(kind, array.type), subscripts=subscripts)

    def _declared(
        self, struct: Element, outer: _Path, held: Mapping[_Path, Variable]
    ) -> tuple[Element, dict[_Path, _Place]]:
        members: list[Field] = []
        places: dict[_Path, _Place] = {}
        for fields in self._by_member(struct, outer, held):
            first, path = fields[0], (*outer, fields[0])
            if self._is_in_words(path, held):
                words = round_up(fields[-1].offset + fields[-1].size - first.offset, WORD) // WORD
                name = "_".join(each.name for each in fields)
                member = Field(name, Type(U32), (words,) * (words > 1), first.offset)
                for field in fields:
                    place = _Place((member,), True, field.offset - first.offset)
                    places |= dict.fromkeys(_under((*outer, field), held), place)
            elif first.type.element.is_struct:
                inner, within = self._declared(first.type.element, path, held)
                member = first._replace(type=Type(inner), shape=(math.prod(first.shape),) * bool(first.shape))
                places |= {key: each._replace(members=(member, *each.members)) for key, each in within.items()}
            else:
                count = first.size // held[path].element.size
                member = first._replace(type=held[path].type, shape=(count,) * (count > 1 or bool(first.axes)))
                places[path] = _Place((member,))
            members += [*self._padding(members, member.offset, _alignment(member), struct), member]
        members += self._padding(members, struct.size, max(map(_alignment, members)), struct)
        return replace(struct, fields=tuple(members)), places

    def _by_member(self, struct: Element, outer: _Path, held: Mapping[_Path, Variable]) -> Iterator[list[Field]]:
        """Fields that share a word go together."""
        together: list[Field] = []
        for field in struct.fields:
            if together and not (field.offset % WORD and self._is_in_words((*outer, field), held)):
                yield together
                together = []
            together.append(field)
        yield together

    def _is_in_words(self, path: _Path, held: Mapping[_Path, Variable]) -> bool:
        field = path[-1]
        is_whole = field.type.element.is_struct and not (field.offset % WORD or field.type.size % WORD)
        return not is_whole and is_packed(held[_under(path, held)[0]], self.state)

    def _padding(self, members: Sequence[Field], offset: int, alignment: int, struct: Element) -> list[Field]:
        """What must follow these members, if an alignment alone would not lead to the offset."""
        end = members[-1].offset + members[-1].size if members else 0
        if round_up(end, alignment) == offset:
            return []
        fitting = (ELEMENTS[name] for name in _PADDINGS if self.spellings.row(ELEMENTS[name]))
        element = next(each for each in fitting if math.gcd(end, offset, struct.size) % each.size == 0)
        count = (offset - end) // element.size
        return [Field("padding", Type(element), (count,) * (count > 1), end)]


def _leaf_of(array: Variable) -> Leaf:
    assert array.kind.leaf is not None
    return array.kind.leaf


def _under(path: _Path, leaves: Mapping[_Path, Variable]) -> list[_Path]:
    return [each for each in leaves if each[: len(path)] == path]


def _alignment(member: Field) -> int:
    """As a language works it out, with no word of `align`."""
    element = member.type.element
    return max(map(_alignment, element.fields)) if element.is_struct else element.size


def _in_items(access: Access, place: _Place) -> Expr:
    """The offset from the first word, counted in the leaf's elements. A whole tensor may have 4 GiB of them."""
    leaf, size, depth = _leaf_of(access.array), access.array.element.size, len(place.members)
    offsets, steps = offsets_of(access)[depth:], (*leaf.steps[:-1], size)[depth:]
    index = offsets[0].type.element if depth else U32
    start = place.start + sum(field.offset for field in leaf.path[depth:])
    terms = [
        build.times(build.cast(at, index), constant(step // size, index))
        for at, step in zip(offsets, steps, strict=True)
    ]
    return reduce(build.plus, [*terms[:-1], constant(start // size, index), terms[-1]])
