"""The `structs` of a kernel or a library."""

import ast
from collections.abc import Mapping

from cubebuild.document import Document
from cubebuild.ir.structs import struct
from cubebuild.ir.types import Element, Type
from cubebuild.spec.code import Code
from cubebuild.spec.reading.keys import StructKeys
from cubebuild.spec.reading.problems import Problems
from cubebuild.spec.reading.values import text_at, variable_name
from cubebuild.spec.specialise import Specialiser
from cubebuild.support.diagnostics import Span, error
from cubebuild.support.phrases import did_you_mean, listed
from cubebuild.tables import BUILTINS, LINE_SIZES

ALIGNMENTS = (1, 2, 4, 8, 16)  # no more than a tensor's own
MAX_BYTES = 1 << 16
MAX_LEAVES = 256
MAX_AXES = 8  # of a leaf, through all the arrays that hold it

_FORMS = "a field is declared as `f32`, `line(f32, 3)`, `u8[16]`, or by the name of a struct"


def read_structs(
    document: Document, declared: Mapping[str, StructKeys] | None, known: Mapping[str, Element]
) -> dict[str, Element]:
    own: dict[str, Element] = {}
    problems = Problems()
    for name, keys in (declared or {}).items():
        with problems.collect():
            reader = _StructReader(document, name, {**known, **own}, list(declared or ()), problems)
            own[name] = reader.read(keys)
    problems.raise_any()
    return own


class _StructReader:
    def __init__(
        self, document: Document, name: str, known: Mapping[str, Element], names: list[str], problems: Problems
    ) -> None:
        self.document, self.name, self.known, self.names, self.problems = document, name, known, names, problems

    def read(self, keys: StructKeys) -> Element:
        document, loc = self.document, ("structs", self.name)
        span = document.span(*loc, key=True)
        _check_name(self.name, span, "a struct")
        if self.name in self.known or self.name in BUILTINS:
            what = "a type" if self.name in self.known else "a builtin"
            raise error(f"there is {what} `{self.name}` already", span, "give yours another name")
        members = []
        for label in keys.fields:
            with self.problems.collect():
                _check_name(label, document.span(*loc, "fields", label, key=True), "a field")
                members.append((label, *self.field(Code.at(document, *loc, "fields", label))))
        made = struct(self.name, members, doc=text_at(document, *loc, "doc"))
        if keys.align is not None:
            if keys.align not in (allowed := [each for each in ALIGNMENTS if each >= made.alignment]):
                help = f"its fields need {made.alignment}, and a tensor is aligned to {ALIGNMENTS[-1]}"
                message = f"`align` cannot be {keys.align} here, only {listed(allowed)}"
                raise error(message, document.span(*loc, "align"), help)
            made = struct(self.name, members, keys.align, made.doc)
        if made.size > MAX_BYTES:
            raise error(f"`{self.name}` has {made.size:,} bytes, more than the limit of {MAX_BYTES:,}", span)
        if len(made.leaves) > MAX_LEAVES:
            raise error(f"`{self.name}` has more than the limit of {MAX_LEAVES} fields in all", span)
        if any(len(leaf.shape) > MAX_AXES for leaf in made.leaves):
            raise error(f"a field of `{self.name}` has more than the limit of {MAX_AXES} axes", span)
        return made

    def field(self, code: Code) -> tuple[Type, tuple[int, ...]]:
        node = code.expression()
        if not isinstance(node, ast.Subscript):
            return self.type(code, node), ()
        if isinstance(node.value, ast.Subscript):
            raise error("write all the axes in one pair of brackets: `[3, 4]`", code.span_of(node))
        axes = node.slice.elts if isinstance(node.slice, ast.Tuple) else [node.slice]
        return self.type(code, node.value), tuple(_length(code, axis) for axis in axes)

    def type(self, code: Code, node: ast.expr) -> Type:
        match node:
            case ast.Name():
                return Type(self.element(code, node))
            case ast.Call(ast.Name("line"), [ast.Name() as name, count], []):
                element, lanes = self.element(code, name), _length(code, count)
                if element.is_struct:
                    raise error("a line cannot hold structs", code.span_of(node), f"write `{element}[{lanes}]`")
                if lanes not in LINE_SIZES or (lanes == 3 and element.part):
                    sizes = [each for each in LINE_SIZES if each != 3 or not element.part]
                    message = f"a line of {element} cannot have {lanes} lanes"
                    raise error(message, code.span_of(count), f"the sizes are {listed(sizes)}")
                return Type(element, lanes)
        raise error("expected a type", code.span_of(node), _FORMS)

    def element(self, code: Code, node: ast.Name) -> Element:
        if node.id in self.known:
            return self.known[node.id]
        span = code.span_of(node)
        if node.id == self.name:
            raise error(f"`{self.name}` cannot hold itself", span, "keep the index of another element in an integer")
        if node.id in self.names[self.names.index(self.name) :]:
            raise error(f"`{node.id}` must be declared before `{self.name}`, which holds it", span)
        if node.id in self.names:
            raise error(f"`{node.id}` has an error of its own", span)
        help = (
            did_you_mean(node.id, self.known) or "a struct is the same in every variant, so name a type such as `f32`"
        )
        raise error(f"unknown type `{node.id}`", span, help)


def _check_name(name: str, span: Span, what: str) -> None:
    if variable_name(name, span) != name or not name.isascii() or not name[0].isalpha():
        raise error(f"the name of {what} starts with a letter, and is made of ASCII letters, digits and `_`", span)


def _length(code: Code, node: ast.expr) -> int:
    if name := next((part for part in ast.walk(node) if isinstance(part, ast.Name)), None):
        help = "a struct has one layout for all sizes and variants"
        raise error(f"the length of a field is a number, and cannot depend on `{name.id}`", code.span_of(name), help)
    length = Specialiser(code, {}).integer(node, "a length")
    assert isinstance(length, int)
    if length < 1:
        raise error(f"a length must be at least 1, not {length}", code.span_of(node))
    return length
