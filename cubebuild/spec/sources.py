"""What an entry of `sources` means for one variant: the entry's name, the macros, and a value for each parameter."""

import ast
import re
from contextlib import suppress

from cubebuild.ir.program import Setting, Signature
from cubebuild.ir.scalars import in_memory_order, owner_of
from cubebuild.ir.sources import OwnSource, Param, SourceFile, StructParam, TensorParam, ValueParam, type_mark
from cubebuild.ir.types import Element
from cubebuild.spec.code import Code
from cubebuild.spec.declarations import Declarations
from cubebuild.spec.model import KernelSpec, ListedParam, Source, Variant
from cubebuild.spec.reading.problems import Problems
from cubebuild.spec.reading.values import spelling
from cubebuild.spec.specialise import Residual, Specialised, Specialiser, to_formula
from cubebuild.support.diagnostics import SpecError, error
from cubebuild.support.phrases import listed
from cubebuild.symbolic.formula import Formula, Number

_UNDEFINED = "\0"  # the value of `None` in a macro's formula
# A formula in braces, a quoted literal, a name that is no member or qualified one, or the edge of a template's list.
_PIECE = re.compile(r"""\{(?P<formula>[^{}]*)\}|"[^"]*"|(?<![\w.])(?<!::)(?P<name>[^\W\d]\w*)|(?P<edge><|>)""")


def own_source(spec: KernelSpec, variant: Variant, signature: Signature, source: Source) -> OwnSource:
    """Its types are still marks, since only a target's table can spell them."""
    reader, problems = _Reader(spec, variant, signature, source), Problems()
    params, defines, constants, shared, entry = [], [], [], [], ""
    for param in source.params:
        with problems.collect():
            params.append(reader.param(param))
    for name, value in source.defines.items():
        with problems.collect():
            if (text := reader.macro(name, value)) != _UNDEFINED:
                defines.append((name, text))
    for name, code in source.constants.items():
        with problems.collect():
            constants.append((name, reader.constant(code)))
    for code in source.shared_bytes:
        with problems.collect():
            shared.append(to_formula(reader.declarations.count(code, code.expression(), "a size", reader.shapes)))
    with problems.collect():
        entry = reader.entry(source.entry) if source.entry else ""
    problems.raise_any()
    file = SourceFile(source.file, tuple(defines), source.include)
    own = OwnSource(file, entry, tuple(params), tuple(shared), tuple(constants), source.span, source.params_span)
    sides = reader.declarations.cube_dim
    return own._replace(sides=tuple(map(to_formula, sides))) if any(isinstance(s, Residual) for s in sides) else own


class _Values(Specialiser):
    """As in a grid, and also `T.name`, `None` and a cast to a float within a formula."""

    def value(self, node: ast.expr) -> Specialised:
        match node:
            case ast.Constant(value=None):
                return _UNDEFINED
            case ast.Attribute(owner, "name") if isinstance(element := self.value(owner), Element):
                return element.name
            case ast.Call(_, [operand], []) if cast := self.cast_of(node):
                if cast.is_float:
                    return self.value(ast.copy_location(ast.BinOp(operand, ast.Mult(), ast.Constant(1.0)), node))
                return self.integer(operand, f"what is cast to {cast} within a formula")
        return super().value(node)

    def cast_of(self, node: ast.expr) -> Element | None:
        match node:
            case ast.Call(ast.Name(name), [_], []) if isinstance(element := self.scope.get(name), Element):
                if element.part:
                    raise self.error(f"give the two parts of a {element} as a list", node)
                return element
        return None


class _Reader:
    def __init__(self, spec: KernelSpec, variant: Variant, signature: Signature, source: Source) -> None:
        self.declarations = declarations = Declarations(spec, variant.strategy, variant.settings, source.launch)
        self.scope, self.shapes = declarations.scope(), declarations.shapes_of(declarations.arguments)
        self.settings, self.elements = variant.settings, spec.elements
        self.parameters = {each.name: each for each in (*signature.parameters, *signature.temporaries)}
        self.fixed = {*variant.settings, *(name for name in self.scope if name.startswith("CUBE_DIM"))}

    def values(self, code: Code) -> _Values:
        return _Values(code, self.scope, self.shapes)

    def param(self, param: ListedParam) -> Param:
        if param is None:
            return None
        if not isinstance(param, Code):
            return StructParam(tuple(field for code in param[0] for field in self.fields(code)), param[1])
        fields = self.fields(param)
        return fields[0] if len(fields) == 1 else StructParam(tuple(fields), param.span)

    def fields(self, code: Code | None) -> list[TensorParam | ValueParam | None]:
        """One, unless it names a scalar of several numbers."""
        if code is None:
            return [None]
        node, values = code.expression(), self.values(code)
        if isinstance(node, ast.Name) and (each := self.parameters.get(node.id)):
            if each.is_tensor:
                return [TensorParam(each.name, code.span, each.type.element, each.is_output)]
            numbers = in_memory_order(each.name, each.type.element, each.lengths)
            return [ValueParam(Formula(name), None, code.span) for name in numbers]
        if cast := values.cast_of(node):
            assert isinstance(node, ast.Call)
            node = node.args[0]
        if isinstance(node, ast.Constant) and node.value is None:
            raise error("a null pointer is written `null`", code.span)
        return [ValueParam(to_formula(values.number(node)), cast, code.span)]

    def constant(self, code: Code) -> Number:
        return self.values(code).as_number(self.known(code), code.expression())  # type: ignore[return-value]

    def known(self, code: Code) -> Setting:
        value = self.values(code).value(code.expression())
        if isinstance(value, Residual):
            names = listed(sorted(to_formula(value).names))
            help = "use a number, a variant or a tune value"
            raise error(f"this must be known at compile time, and it depends on {names}", code.span, help)
        return value

    def entry(self, code: Code) -> str:
        if code.text in self.settings:
            return spelling(self.settings[code.text])
        return self.filled(code, is_entry=True)

    def macro(self, name: str, code: Code | str | None) -> str:
        """A formula over the spec's names gives its value. Any other text is the file's own, with those filled in."""
        if code is None:
            return _in_macro(self.settings.get(name, 1))
        if isinstance(code, str):
            return code
        if self.is_ours(code):
            value = self.known(code)
            # Between integers, the file's `/` rounds, and that is what its author expects.
            if not (isinstance(value, float) and "/" in code.text):
                return _in_macro(value)
        return self.filled(code, is_entry=False)

    def is_ours(self, code: Code) -> bool:
        with suppress(SpecError):
            tree = code.expression()
            names = set(map(owner_of, Formula(ast.unparse(tree)).names))
            is_used = names & (self.fixed | self.declarations.declared.keys())
            return bool(is_used) and names <= self.scope.keys() and not isinstance(tree, ast.Tuple | ast.Set)
        return False

    def filled(self, code: Code, is_entry: bool) -> str:
        depth = 0

        def piece(found: re.Match[str]) -> str:
            nonlocal depth
            if found["edge"]:
                depth += 1 if found["edge"] == "<" else -1
            elif found["formula"] is not None:
                inner = code.part(*found.span("formula"))
                if not (is_entry or self.is_ours(inner)):  # an initialiser's braces
                    return f"{{{self.filled(inner, is_entry)}}}"
                is_in_a_name = is_entry and not depth
                return spelt(self.known(inner), is_in_a_name)
            elif (name := found["name"]) and (depth > 0 or not is_entry):
                if name in self.fixed or (is_entry and name in self.declarations.declared):
                    return spelt(self.known(code.part(*found.span())), is_in_a_name=False)
                if is_entry and name in self.elements and re.search(r"\d", name):
                    return type_mark(name, "optional")
            return found[0]

        def spelt(value: Setting, is_in_a_name: bool) -> str:
            if not isinstance(value, Element):
                return spelling(value) if is_entry else _in_macro(value)
            return type_mark(value.name, "name" if is_in_a_name else "type")

        return _PIECE.sub(piece, code.text)


def _in_macro(value: Setting) -> str:
    """A truth is 1 or 0, which `#if` takes in every language."""
    if isinstance(value, Element):
        return type_mark(value.name)
    return str(int(value)) if isinstance(value, bool) else str(value)
