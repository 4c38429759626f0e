"""Turns the expressions of `compute` into terms, working out whatever a variant settles."""

import ast
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import reduce
from itertools import chain, islice
from types import EllipsisType
from typing import NoReturn, TypeVar, cast

from cubebuild.ir.program import Setting, Signature
from cubebuild.ir.types import Element
from cubebuild.spec import arithmetic
from cubebuild.spec.code import Code
from cubebuild.spec.compute import calls, records
from cubebuild.spec.compute.builder import Builder
from cubebuild.spec.compute.computation import (
    Binding,
    Constant,
    Elementwise,
    Given,
    Indexed,
    Local,
    Slice,
    Structure,
    Term,
    ValueType,
)
from cubebuild.spec.compute.elaborate import Typer
from cubebuild.spec.compute.meanings import MAX_ITEMS, Evaluated, Function, Group, Record, described
from cubebuild.spec.model import KernelSpec, Variant
from cubebuild.support.diagnostics import NOWHERE, SpecError, error
from cubebuild.support.phrases import did_you_mean
from cubebuild.symbolic.formula import PYTHON_OPERATORS
from cubebuild.tables import BUILTINS

E = TypeVar("E", bound=Evaluated)


class TermReader:
    def __init__(
        self, code: Code, spec: KernelSpec, variant: Variant, signature: Signature, in_test: bool, drawn_for: str = ""
    ) -> None:
        """Random numbers have the shape of the argument that they are `drawn_for`."""
        self.code = code
        self.signature = signature = signature.by_field()
        self.in_test = in_test
        self.elements = spec.elements
        self.bindings: list[Binding] = []
        self.scope: dict[str, Evaluated] = {**arithmetic.CONSTANTS, **spec.elements, **variant.settings}
        self.outputs = {parameter.owner for parameter in signature.parameters if not parameter.is_input}
        self.arguments = records.as_given(signature.parameters)
        self.scope |= {name: Given(name, NOWHERE) for name in signature.sizes} | self.arguments
        for name in self.outputs:
            del self.scope[name]
        self.declared = dict(self.scope)
        self.typer = Typer(signature, [drawn_for])
        self.faulty: set[str] = set()  # the names that statements with an error were to assign
        choices = (spec.variants | spec.tune).values()
        self.words = {value for choice in choices for value in choice.values if isinstance(value, str)}

    def keep(self, name: str, term: Term) -> Local:
        self.bindings.append(Binding(name, term))
        return Local(len(self.bindings) - 1, term.span)

    def shared(self, meaning: E) -> E | Local:
        """In a form that can be read many times, and is computed once."""
        if isinstance(meaning, tuple) and not isinstance(meaning, Constant | Given | Local):
            return self.keep("", cast(Term, meaning))
        return meaning

    def type_of(self, term: Term) -> ValueType:
        if self.faulty:  # whose types are unknown, so that any further error might be an echo
            raise SpecError
        return self.typer.type_of(term, self.bindings)

    def stop_echo(self, meaning: Evaluated) -> None:
        if isinstance(meaning, Given) and meaning.name in self.faulty:
            raise SpecError

    @contextmanager
    def in_scope(self, scope: dict[str, Evaluated]) -> Iterator[None]:
        outer, self.scope = self.scope, scope
        try:
            yield
        finally:
            self.scope = outer

    def inlined(self, function: Function, arguments: dict[str, Evaluated], call: ast.Call) -> Evaluated:
        raise AssertionError("only statements define functions")

    def recover_from(self, statement: ast.stmt) -> None:
        """Defines what a faulty statement assigns, so that later lines do not echo its error."""
        for node in ast.walk(statement):
            match node:
                case (
                    ast.Name(name, ast.Store())
                    | ast.Subscript(ast.Name(name), _, ast.Store())
                    | ast.Attribute(ast.Name(name), _, ast.Store())
                    | ast.FunctionDef(name)
                ) if name not in self.scope:
                    self.scope[name] = Given(name, NOWHERE)
                    self.faulty.add(name)

    def term(self, node: ast.expr) -> Term:
        return self.as_term(self.value(node), node)

    def as_term(self, meaning: Evaluated, node: ast.expr) -> Term:
        if isinstance(node, ast.List):
            help = "write a list of numbers as YAML, with no quotes or operators round it" if self.in_test else ""
            raise self.error("a list is not a tensor", node, help or "`stack([a, b])` makes one")
        if isinstance(meaning, Record):
            help = f"take one of its fields, as in `.{meaning.struct.fields[0].name}`"
            raise self.error(f"expected a number or a tensor, not {described(meaning)}", node, help)
        if isinstance(meaning, Element | str | Group | Function | None):
            raise self.error(f"expected a number or a tensor, not {described(meaning)}", node)
        return meaning if isinstance(meaning, tuple) else Constant(meaning, self.code.span_of(node))

    def constant(self, node: ast.expr, what: str, help: str = "") -> Setting:
        if isinstance(meaning := self.known(node, what, help), Group | Function | None):
            raise self.error(f"{what} cannot be {described(meaning)}", node)
        return meaning

    def known(self, node: ast.expr, what: str, help: str = "") -> Setting | Group | Function | None:
        meaning = self.value(node)
        if isinstance(meaning, tuple | Record):
            raise self.error(f"{what} must be known at compile time", node, help)
        return meaning

    def value(self, node: ast.expr) -> Evaluated:
        match node:
            case ast.Constant(value=int() | float() | str() | None as value):
                return value
            case ast.Constant(value=complex() as number):
                span = self.code.span_of(node)
                return Elementwise("join", (Constant(0.0, span), Constant(number.imag, span)), span)
            case ast.Name():
                return self.name(node)
            case ast.Attribute():
                return self.attribute(node)
            case ast.UnaryOp():
                return self.unary(node)
            case ast.BinOp():
                return self.binary(node)
            case ast.BoolOp():
                return self.logical(node)
            case ast.Compare():
                return self.comparison(node)
            case ast.IfExp():
                return self.conditional(node)
            case ast.Subscript():
                return self.subscript(node)
            case ast.Call():
                return calls.read_call(self, node)
            case ast.Tuple(items) | ast.List(items):
                return self.group(self.values(items), node)
        raise self.error("this kind of expression is not supported over whole tensors", node)

    def values(self, nodes: Iterable[ast.expr]) -> Iterator[Evaluated]:
        """With each `*items` spread."""
        for node in nodes:
            if not isinstance(node, ast.Starred):
                yield self.shared(self.value(node))
            elif isinstance(group := self.value(node.value), Group):
                yield from group.items
            else:
                self.stop_echo(group)
                raise self.error("`*` spreads a tuple, and this is none", node)

    def group(self, items: Iterable[Evaluated], node: ast.expr) -> Group:
        group = Group(tuple(islice(items, MAX_ITEMS + 1)))
        if len(group.items) > MAX_ITEMS:
            raise self.error(f"this has more than the limit of {MAX_ITEMS:,} items", node)
        return group

    def name(self, node: ast.Name) -> Evaluated:
        if node.id not in self.scope:
            self.unknown(node)
        if isinstance(meaning := self.scope[node.id], Record):
            return records.read_at(meaning, self.code.span_of(node))
        return meaning._replace(span=self.code.span_of(node)) if isinstance(meaning, Given | Local) else meaning

    def unknown(self, node: ast.Name) -> NoReturn:
        name = node.id
        if name in self.outputs and self.in_test:
            raise self.error(f"`{name}` is an output, and only inputs are in scope here", node)
        if name in self.outputs:
            raise self.error(
                f"the output `{name}` is read before it is assigned", node, "declare it `inout` to read it"
            )
        if name in BUILTINS:
            raise self.error(f"`{name}` has a value only in the body", node, "`arange(n)` gives positions")
        if name in self.words:
            help = f'write a word in quotes: `"{name}"`'
        elif name in ("np", "numpy", "math", "torch"):
            help = "functions need no prefix: write `exp(x)`"
        else:
            help = did_you_mean(name, self.scope)
        raise self.error(f"unknown name `{name}`", node, help)

    def attribute(self, node: ast.Attribute) -> Evaluated:
        return self.attribute_of(self.value(node.value), node)

    def attribute_of(self, owner: Evaluated, node: ast.Attribute) -> Evaluated:
        attribute = node.attr
        if isinstance(owner, Record):
            if records.has_field(owner, attribute) or attribute not in ("size", "shape", "ndim", "dtype"):
                return records.field(Builder(self, node), owner, attribute)
            if attribute == "dtype":
                return owner.struct
            owner = records.outline(Builder(self, node), owner)
        if isinstance(owner, Element):
            return arithmetic.attribute(owner, attribute, self.code.span_of(node))
        tensor = self.as_term(owner, node.value)
        match attribute:
            case "T" | "mT" | "size":
                return Structure(attribute, (tensor,), self.code.span_of(node))
            case "real" | "imag":
                return Elementwise(attribute, (tensor,), self.code.span_of(node))
            case "shape":
                return Group(tuple(Builder(self, node).shape(self.shared(tensor))))
            case "dtype":
                return self.type_of(tensor).element
            case "ndim":
                return self.type_of(tensor).rank
        self.stop_echo(owner)
        help = "a tensor has `.T`, `.mT`, `.real`, `.imag`, `.size`, `.shape`, `.ndim` and `.dtype`"
        if attribute in ("x", "y", "z", "w"):
            help = f"here a line's lanes are the last axis: write `[..., {'xyzw'.index(attribute)}]`"
        raise self.error(f"`.{attribute}` is not supported here", node, help)

    def unary(self, node: ast.UnaryOp) -> Evaluated:
        operand, span = self.term(node.operand), self.code.span_of(node)
        if isinstance(operand, Constant):
            return arithmetic.unary(node.op, operand.value, span)
        return (
            operand if isinstance(node.op, ast.UAdd) else Elementwise(PYTHON_OPERATORS[type(node.op)], (operand,), span)
        )

    def binary(self, node: ast.BinOp) -> Evaluated:
        left, right, span = self.value(node.left), self.value(node.right), self.code.span_of(node)
        if isinstance(left, Group) and isinstance(right, Group) and isinstance(node.op, ast.Add):
            return self.group((*left.items, *right.items), node)
        if isinstance(left, Group) and type(right) is int and isinstance(node.op, ast.Mult):
            return self.group(chain.from_iterable([left.items] * min(max(right, 0), MAX_ITEMS + 1)), node)
        a, b = self.as_term(left, node.left), self.as_term(right, node.right)
        if isinstance(a, Constant) and isinstance(b, Constant):
            return arithmetic.binary(node.op, a.value, b.value, span)
        if isinstance(node.op, ast.MatMult):
            return Structure("matmul", (a, b), span)
        return Elementwise(PYTHON_OPERATORS[type(node.op)], (a, b), span)

    def logical(self, node: ast.BoolOp) -> Evaluated:
        """As Python on compile-time values, and element by element on the truth of any others."""
        is_or, span = isinstance(node.op, ast.Or), self.code.span_of(node)
        truths: list[Term] = []
        for part in node.values:
            meaning = self.value(part)
            if truths or isinstance(meaning, tuple | Record):
                truths.append(Elementwise("ne", (self.as_term(meaning, part), Constant(0, span)), span))
            elif bool(meaning) is is_or:
                break
        return self.joined("bit_or" if is_or else "bit_and", truths, node) if truths else meaning

    def comparison(self, node: ast.Compare) -> Evaluated:
        left, links = self.value(node.left), []
        for op, side in zip(node.ops, node.comparators, strict=True):
            if isinstance(op, ast.In | ast.NotIn):
                link: bool | Term = self.is_among(left, side) == isinstance(op, ast.In)
            else:
                right = self.value(side)
                if isinstance(right, tuple) and side is not node.comparators[-1]:
                    right = self.keep("", right)
                link, left = self.compared(left, op, right, node), right
            if link is False:
                return False
            if link is not True:
                links.append(link)
        return self.joined("bit_and", links, node) if links else True

    def joined(self, op: str, truths: list[Term], node: ast.expr) -> Term:
        # Each link is bound to a name, so that a long chain does not make a deep tree.
        return reduce(lambda a, b: self.keep("", Elementwise(op, (a, b), self.code.span_of(node))), truths)

    def is_among(self, wanted: Evaluated, options: ast.expr) -> bool:
        if isinstance(wanted, tuple | Group | Record) or not isinstance(options, ast.Tuple | ast.List | ast.Set):
            raise self.error("`in` looks for a variant among values in brackets, as in `T in (f16, bf16)`", options)
        return any(arithmetic.equal(wanted, self.constant(option, "what follows `in`")) for option in options.elts)

    def compared(self, left: Evaluated, op: ast.cmpop, right: Evaluated, node: ast.expr) -> bool | Term:
        is_known = not any(isinstance(each, tuple | Group | Record) for each in (left, right))
        is_known |= left is None or right is None
        if is_known and isinstance(op, ast.Eq | ast.NotEq | ast.Is | ast.IsNot):
            return arithmetic.equal(left, right) == isinstance(op, ast.Eq | ast.Is)
        a, b, span = self.as_term(left, node), self.as_term(right, node), self.code.span_of(node)
        if isinstance(a, Constant) and isinstance(b, Constant):
            return arithmetic.compare(op, a.value, b.value, span)
        if type(op) not in PYTHON_OPERATORS:
            raise self.error("`is` does not apply to tensors", node, "compare them with `==` or `!=`")
        return Elementwise(PYTHON_OPERATORS[type(op)], (a, b), span)

    def conditional(self, node: ast.IfExp) -> Evaluated:
        test = self.value(node.test)
        if isinstance(test, tuple | Record):
            return self.where(self.as_term(test, node.test), node.body, node.orelse, node)
        return self.value(node.body if test else node.orelse)

    def where(self, test: Term, then: ast.expr, otherwise: ast.expr, node: ast.expr) -> Evaluated:
        a, b = self.value(then), self.value(otherwise)
        if isinstance(a, Record) or isinstance(b, Record):
            return records.chosen(Builder(self, node), test, a, b)
        return Elementwise("where", (test, self.as_term(a, then), self.as_term(b, otherwise)), self.code.span_of(node))

    def subscript(self, node: ast.Subscript) -> Evaluated:
        span, is_slice = self.code.span_of(node), isinstance(node.slice, ast.Slice)
        if isinstance(node.value, ast.Attribute) and node.value.attr == "shape" and not is_slice:
            if not isinstance(shaped := self.value(node.value.value), Record):
                return Structure("extent", (self.as_term(shaped, node.value.value), self.term(node.slice)), span)
            owner = self.attribute_of(shaped, node.value)
        else:
            owner = self.value(node.value)
        if isinstance(owner, Group):
            return self.item(owner, node.slice)
        if isinstance(owner, Record):
            return records.indexed(Builder(self, node), owner, self.shared_subscripts(node.slice))
        return Indexed(self.as_term(owner, node.value), self.subscripts(node.slice), span)

    def item(self, group: Group, node: ast.expr) -> Evaluated:
        def position(each: ast.expr) -> int:
            if type(number := self.constant(each, "a position in a tuple")) is not int:
                raise self.error(f"a position in a tuple must be an integer, not `{number}`", each)
            return number

        try:
            if isinstance(node, ast.Slice):
                ends = (position(end) if end else None for end in (node.lower, node.upper, node.step))
                return Group(group.items[slice(*ends)])
            return group.items[position(node)]
        except (IndexError, ValueError):
            raise self.error(f"a tuple of {len(group.items)} has no such part", node) from None

    def subscripts(self, node: ast.expr) -> tuple[Term | Slice | EllipsisType | None, ...]:
        return tuple(map(self.index, node.elts if isinstance(node, ast.Tuple) else [node]))

    def shared_subscripts(self, node: ast.expr) -> records.Subscripts:
        """For each leaf of a struct to use."""
        return tuple(
            Slice(*map(self.shared, each)) if isinstance(each, Slice) else each if each is ... else self.shared(each)
            for each in self.subscripts(node)
        )

    def index(self, node: ast.expr) -> Term | Slice | EllipsisType | None:
        if isinstance(node, ast.Slice):
            return Slice(*(self.optional(end) if end else None for end in (node.lower, node.upper, node.step)))
        return ... if isinstance(node, ast.Constant) and node.value is ... else self.optional(node)

    def optional(self, node: ast.expr) -> Term | None:
        return None if (meaning := self.value(node)) is None else self.as_term(meaning, node)

    def error(self, message: str, node: ast.AST, help: str = "") -> SpecError:
        return error(message, self.code.span_of(node), help)
