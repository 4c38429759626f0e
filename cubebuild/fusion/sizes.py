"""The dimensions and offsets of a derived kernel, as polynomials over sizes, axes and what is not polynomial.

A remainder is kept as `a - b * (a // b)`, so that splitting an index and joining it again cancels with no rule of its
own: `(i // n) * n + i % n` is `(i // n) * n + i - n * (i // n)`, which is `i`.
"""

import ast
import math
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property, reduce
from typing import NamedTuple

from pydantic_core import core_schema

from cubebuild.symbolic.formula import Formula
from cubebuild.symbolic.polynomial import Polynomial

NAME, AXIS, VALUE = "name", "axis", "value"
QUOTIENT, LEAST, GREATEST = "_0 // _1", "min(_0, _1)", "max(_0, _1)"
REMAINDER = "_0 % _1"


class Atom(NamedTuple):
    """A size or scalar, the position along an axis, a value of the launch, or an operation that is not polynomial."""

    form: str  # NAME, AXIS, VALUE, or Python text in which `_0` stands for the first operand
    name: str = ""
    number: int = 0
    operands: "tuple[Size, ...]" = ()


class Size(Polynomial[Atom]):
    def __init__(self, terms: dict[tuple[Atom, ...], int]) -> None:
        super().__init__(dict(sorted(terms.items())))  # so that its text does not depend on how it was made

    def __lt__(self, other: "Size") -> bool:
        return list(self.terms.items()) < list(other.terms.items())

    def __floordiv__(self, other: "Size | int") -> "Size":
        whole, rest = self.divided(divisor := size(other))
        if rest.constant is not None and divisor.constant:
            return whole + rest.constant // divisor.constant
        return whole if rest == ZERO else whole + operation(QUOTIENT, rest, divisor)

    def __repr__(self) -> str:
        return ast.unparse(self.tree(_plainly))

    @classmethod
    def __get_pydantic_core_schema__(cls, *_: object) -> core_schema.CoreSchema:
        """A saved plan has it as text."""
        as_text = core_schema.to_string_ser_schema()
        return core_schema.no_info_plain_validator_function(_from_saved, serialization=as_text)

    @property
    def atom(self) -> Atom | None:
        """The atom that is all of it."""
        match list(self.terms.items()):
            case [((only,), 1)]:
                return only
        return None

    @property
    def summands(self) -> "list[Size]":
        return [Size({monomial: factor}) for monomial, factor in self.terms.items()]

    @property
    def factors(self) -> "list[Size]":
        """The atoms of every term, each as a size of its own."""
        return [_alone(atom) for monomial in self.terms for atom in monomial]

    @cached_property
    def leaves(self) -> frozenset[Atom]:
        return frozenset().union(*(each for monomial in self.terms for atom in monomial for each in _leaves_of(atom)))

    def numbers(self, form: str) -> set[int]:
        """The axes, or the values, that it reads."""
        return {leaf.number for leaf in self.leaves if leaf.form == form}

    def stride(self, along: int) -> "Size | None":
        """How much it grows with each step along an axis, if that is the same for every step."""
        step = self.replaced({axis(along): axis(along) + 1}, _as_it_is) - self
        return None if along in step.numbers(AXIS) else step

    def replaced(self, leaves: "Mapping[Size, Size]", divide: "Callable[[Size, Size], Size] | None" = None) -> "Size":
        def of(atom: Atom) -> Size:
            if not atom.operands:
                return leaves.get(alone := _alone(atom), alone)
            operands = [operand.replaced(leaves, divide) for operand in atom.operands]
            if atom.form == QUOTIENT:
                return (divide or Size.__floordiv__)(*operands)
            return operation(atom.form, *operands)

        return total(product(map(of, monomial)) * factor for monomial, factor in self.terms.items())

    def tree(self, spell: Callable[[Atom], ast.expr]) -> ast.expr:
        """As Python, given each leaf. What is added comes before what is subtracted, and a constant after the rest."""

        def of(atom: Atom) -> ast.expr:
            if atom.form in (NAME, AXIS, VALUE):
                return spell(atom)
            form = ast.parse(atom.form, mode="eval").body
            return _with_operands(form, lambda place: atom.operands[int(ast.unparse(place)[1:])].tree(spell))

        whole: ast.expr | None = None
        for monomial, factor in sorted(self.terms.items(), key=lambda term: (term[1] < 0, -len(term[0]))):
            factors = [*map(of, monomial), *[ast.Constant(abs(factor))] * (abs(factor) != 1 or not monomial)]
            if whole is None and factor < 0:
                factors[0] = ast.UnaryOp(ast.USub(), factors[0])
            term = reduce(lambda a, b: ast.BinOp(a, ast.Mult(), b), factors)
            whole = term if whole is None else ast.BinOp(whole, ast.Sub() if factor < 0 else ast.Add(), term)
        return whole or ast.Constant(0)


size = Size.of
ZERO, ONE = size(0), size(1)
SymbolicShape = tuple[Size, ...]


def named(name: str) -> Size:
    return _alone(Atom(NAME, name))


def axis(number: int) -> Size:
    return _alone(Atom(AXIS, number=number))


def value(number: int) -> Size:
    return _alone(Atom(VALUE, number=number))


def operation(form: str, *operands: Size | int) -> Size:
    return _alone(Atom(form, operands=tuple(map(size, operands))))


def ceil_div(a: Size, b: int) -> Size:
    whole, rest = a.divided(size(b))
    return whole + (operation("ceil_div(_0, _1)", rest, b) if rest.constant is None else -(-rest.constant // b))


def remainder(a: Size, b: Size) -> Size:
    """For a position that wraps round, and so has no quotient to cancel with."""
    return size(a.constant % b.constant) if a.constant is not None and b.constant else operation(REMAINDER, a, b)


def choose(left: Size, relation: str, right: int, then: Size, otherwise: Size) -> Size:
    return operation("_0 if _1 else _2", then, operation(f"_0 {relation} _1", left, right), otherwise)


def total(sizes: Iterable[Size]) -> Size:
    return sum(sizes, ZERO)


def product(sizes: Iterable[Size]) -> Size:
    return math.prod(sizes, start=ONE)


def offset_in(shape: SymbolicShape, index: Iterable[Size]) -> Size:
    """Of an element of a row-major tensor."""
    offset = ZERO
    for extent, position in zip(shape, index, strict=True):
        offset = offset * extent + position
    return offset


def parse(text: str) -> Size:
    """Reads a formula, or what `str` wrote."""
    return _read(Formula(text).tree)


def _from_saved(saved: object) -> Size:
    try:
        return parse(str(saved))
    except (SyntaxError, RecursionError):
        raise ValueError("expected a formula") from None


def _read(node: ast.expr) -> Size:
    match node:
        case ast.Constant(int() as number) if not isinstance(number, bool):
            return size(number)
        case ast.Name(name):
            return named(name)
        case ast.Call(ast.Name("axis" | "value" as form), [ast.Constant(int() as number)]):
            return _alone(Atom(form, number=number))
        case ast.UnaryOp(ast.USub(), operand):
            return _read(operand) * -1
        case ast.BinOp(left, ast.Add() | ast.Sub() | ast.Mult() | ast.FloorDiv() as op, right):
            a, b = _read(left), _read(right)
            return {ast.Add: a.__add__, ast.Sub: a.__sub__, ast.Mult: a.__mul__}.get(type(op), a.__floordiv__)(b)
    operands: list[Size] = []

    def stand_in(part: ast.expr) -> ast.expr:
        operands.append(_read(part))
        return ast.Name(f"_{len(operands) - 1}")

    return operation(ast.unparse(_with_operands(node, stand_in)), *operands)


def _with_operands(node: ast.expr, replacement: Callable[[ast.expr], ast.expr]) -> ast.expr:
    """Replaces them in place, in the order in which they are written."""
    fields = ("body", "test", "orelse") if isinstance(node, ast.IfExp) else node._fields
    for field in (field for field in fields if field != "func"):
        if isinstance(part := getattr(node, field), ast.expr):
            setattr(node, field, replacement(part))
        elif isinstance(part, list):
            setattr(node, field, [replacement(each) if isinstance(each, ast.expr) else each for each in part])
    return node


def _alone(atom: Atom) -> Size:
    return Size({(atom,): 1})


def _leaves_of(atom: Atom) -> list[frozenset[Atom]]:
    return [frozenset({atom})] if atom.form in (NAME, AXIS, VALUE) else [each.leaves for each in atom.operands]


def _as_it_is(a: Size, b: Size) -> Size:
    return operation(QUOTIENT, a, b)


def _plainly(leaf: Atom) -> ast.expr:
    return ast.Name(leaf.name) if leaf.name else ast.Call(ast.Name(leaf.form), [ast.Constant(leaf.number)], [])


def operation_count(amount: Size) -> int:
    """Of those such as `min` and `//`, when it is written out."""
    atoms = (factor.atom for factor in amount.factors if factor.atom and factor.atom.operands)
    return sum(1 + sum(map(operation_count, atom.operands)) for atom in atoms)
