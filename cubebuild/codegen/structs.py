"""Declares the structs that the pass `structs` has chosen, and names their members."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, NamedTuple

from cubebuild.codegen import text
from cubebuild.codegen.names import Namer
from cubebuild.ir.types import Element, Field, Type, integer
from cubebuild.ir.variables import Variable
from cubebuild.tables.target import SyntaxKey

if TYPE_CHECKING:
    from cubebuild.codegen.expressions import ExpressionPrinter

_Path = tuple[Field, ...]


class _Form(NamedTuple):
    """Where a language has atomic types, one struct may need a declaration for each way in which it is used."""

    struct: Element
    atomic: frozenset[_Path]


class Structs:
    def __init__(self, printer: "ExpressionPrinter") -> None:
        self.printer = printer
        self.declarations: list[str] = []  # each after those of its members
        self._types: dict[_Form, str] = {}
        self._members: dict[tuple[Element, Field], str] = {}

    def declare(self, tensors: Iterable[Variable]) -> None:
        """A form with no atomic member is the first to have its struct's name."""
        forms = [(self._form(tensor), tensor.name) for tensor in tensors if tensor.element.is_struct]
        for form, tensor in sorted(forms, key=lambda each: bool(each[0].atomic)):
            self._declare(form, tensor)

    def type_of(self, tensor: Variable) -> str:
        return self._types[self._form(tensor)]

    def member(self, struct: Element, field: Field) -> str:
        return self._members[struct, field]

    def _form(self, tensor: Variable) -> _Form:
        atomics = self.printer.atomic_arrays if self.printer.table.syntax.get("atomic_type") else ()
        own = (each.kind.leaf for each in atomics if each.tensor == tensor)
        return _Form(tensor.element, frozenset(leaf.path for leaf in own if leaf))

    def _declare(self, form: _Form, tensor: str) -> str:
        if form in self._types:
            return self._types[form]
        printer, struct = self.printer, form.struct
        names, members = Namer(printer.context.target), []
        types = [self._member_type(field, form, tensor) for field in struct.fields]
        for type in types:  # in C++ a member would hide a type of its name
            names.declare(type, type)
        for field, type in zip(struct.fields, types, strict=True):
            name = self._members.setdefault((struct, field), names.declare(field, field.name))
            members.append(
                printer.syntax("array_member", type=type, name=name, length=field.shape[0])
                if field.shape
                else printer.syntax("member", type=type, name=name)
            )
        is_another = any(each.struct.name == struct.name for each in self._types)
        name = printer.names.declare(form, f"{struct}_in_{tensor}" if is_another else struct.name, file_level=True)
        is_raised = struct.align > max(field.type.element.alignment for field in struct.fields)
        key: SyntaxKey = "aligned_struct" if is_raised and printer.table.syntax.get("aligned_struct") else "struct"
        body = "\n".join(text.INDENT + member for member in members)
        declared = printer.syntax(key, name=name, members=body, size=struct.size, align=struct.align)
        self.declarations.append("\n".join([*text.comment(struct.doc), declared.strip()]))
        self._types[form] = name
        return name

    def _member_type(self, field: Field, form: _Form, tensor: str) -> str:
        printer, element = self.printer, field.type.element
        if element.is_struct:
            return self._declare(
                _Form(element, frozenset(each[1:] for each in form.atomic if each[0] == field)), tensor
            )
        type = printer.type(Type(integer(element.bits)) if printer.row(element).pointer else field.type)
        return printer.syntax("atomic_type", type=type) if (field,) in form.atomic else type
