"""The value of each expression as a term, and what must hold for it not to fault."""

from abc import ABC, abstractmethod
from functools import reduce
from typing import Any, assert_never, cast

from cubebuild.ir.nodes import Apply, Call, Expr, Load
from cubebuild.ir.types import Element, Type
from cubebuild.ir.variables import Role, Variable
from cubebuild.prove.doubts import Property
from cubebuild.prove.engine.arithmetic import EXACT, by_width, compare, exactly, in_type, wrapped
from cubebuild.prove.engine.cursor import Cursor
from cubebuild.prove.engine.terms import FALSE, ONE, TRUE, ZERO, Condition, Term, Traits
from cubebuild.prove.engine.values import Opaque, Value, chosen, is_followed, lane_at, lanes_of, traits_of
from cubebuild.support.diagnostics import Span
from cubebuild.symbolic.intervals import range_of
from cubebuild.symbolic.polynomial import Poly
from cubebuild.tables import OPERATIONS

DATA = Traits(is_data=True)

_COMPARISONS = ("eq", "ne", "lt", "le", "gt", "ge")
_LARGEST_FACTOR = 1 << 32
_BIT_COUNTS = ("popcount", "ctz")


class Evaluator(Cursor, ABC):
    @abstractmethod
    def load(self, load: Load) -> Value: ...

    @abstractmethod
    def call(self, call: Call) -> Value: ...

    def evaluate(self, expr: Expr) -> Value:
        match expr:
            case Variable():
                return self._variable(expr)
            case Apply():
                return self._apply(expr)
            case Load():
                return self.load(expr)
            case Call():
                return self.call(expr)
            case _:
                assert_never(expr)

    def number(self, expr: Expr) -> Poly:
        return cast(Poly, self.evaluate(expr))

    def truth(self, expr: Expr) -> Condition:
        return cast(Condition, self.evaluate(expr))

    def require_lane(self, lane: Poly, line: Type, span: Span) -> Condition:
        within = self.terms.between(0, lane, line.lanes - 1)
        self.require(Property.BOUNDS, within, span, "the index of a lane may be out of bounds")
        return within

    def _variable(self, variable: Variable) -> Value:
        if (value := self.locals.get(variable.kind)) is not None:
            return value
        if not is_followed(variable.element):
            return Opaque(DATA)
        if (number := variable.constant_value) is not None:
            lane = (TRUE if number else FALSE) if variable.element.is_bool else Poly.of(int(number))
            return (lane,) * variable.line_size if variable.type.line else lane
        return (
            self.launch.builtin(variable.name) if variable.role is Role.BUILTIN else self.launch.values[variable.name]
        )

    def _apply(self, expr: Apply) -> Value:
        op, terms = expr.op, self.terms
        if op in ("if", "and", "or"):
            return self._lazily(expr)
        operands: list[Any] = [self.evaluate(each) for each in expr.args]
        source = expr.args[0].type
        if op == "lane":
            self.require_lane(operands[1], source, expr.span)
        if not is_followed(expr.type.element) or any(isinstance(each, Opaque) for each in operands):
            return self.unknown(expr.type, traits_of(terms, *operands))
        match op:
            case "splat" | "line":
                return tuple(operands) * (expr.type.lanes if op == "splat" else 1)
            case "lane" if (at := operands[1].constant) is not None:
                return cast(Term, operands[0][at % source.lanes])
            case "lane":
                return lane_at(terms, operands[0], operands[1])
            case "bitcast" if source.element.bits != expr.type.element.bits or source.element.is_bool:
                return self.unknown(expr.type, traits_of(terms, *operands) | DATA)
        if combine := OPERATIONS[op].combine:
            return self._reduced(expr, combine, lanes_of(operands[0]))
        element = expr.args[-1].type.element
        found = tuple(self._lane(expr, op, element, [*each]) for each in zip(*map(lanes_of, operands), strict=True))
        return found if expr.type.line else found[0]

    def _lazily(self, expr: Apply) -> Value:
        test = self.truth(expr.args[0])
        sides = {"if": expr.args[1:], "and": (expr.args[1], None), "or": (None, expr.args[1])}[expr.op]
        values = []
        for side, condition, truth in zip(sides, (test, -test), (TRUE, FALSE), strict=True):
            with self.where(condition):
                values.append(truth if side is None or condition == FALSE else self.evaluate(side))
        if expr.op == "if":
            return chosen(self.terms, test, *values)
        other = cast(Condition, values[expr.op == "or"])
        return self.terms.all(test, other) if expr.op == "and" else self.terms.any(test, other)

    def _reduced(self, expr: Apply, combine: str, lanes: tuple[Any, ...]) -> Term:
        element = expr.type.element
        if combine == "add":
            return self._fitted(sum(lanes, ZERO), element, expr.span)
        return cast(Term, reduce(lambda a, b: self._lane(expr, combine, element, [a, b]), lanes))

    def _lane(self, expr: Apply, op: str, element: Element, operands: list[Any]) -> Term:
        terms, result = self.terms, expr.type.element
        if op == "where":
            return cast(Term, chosen(terms, *operands))
        if op in ("cast", "bitcast"):
            if element.is_bool:
                return operands[0] if result.is_bool else terms.choose(operands[0], ONE, ZERO)
            if not result.is_bool:
                return wrapped(terms, operands[0], result, range_of(element))
        elif element.is_bool:
            return self._logical(op, operands)
        elif op in _COMPARISONS:
            return compare(terms, op, *operands)
        elif op == "is_within":
            within = terms.between(-operands[1], operands[0], operands[1] - 1)
            self.require(Property.BOUNDS, within, expr.span, "this index may be out of bounds")
            return within
        elif (value := self._integer(op, element, operands, expr.span)) is not None:
            return value
        traits = terms.traits(*operands)
        if op in _BIT_COUNTS:
            return terms.unknown((0, element.bits), traits, self.loops)
        return cast(Term, self.unknown(Type(result), traits | DATA))

    def _logical(self, op: str, operands: list[Condition]) -> Condition:
        if op in ("eq", "ne", "bit_xor"):
            return self.terms.same(*operands) * (1 if op == "eq" else -1)
        return -operands[0] if op == "not" else {"bit_and": self.terms.all, "bit_or": self.terms.any}[op](*operands)

    def _integer(self, op: str, element: Element, operands: list[Poly], span: Span) -> Poly | None:
        terms, traits = self.terms, OPERATIONS[op].traits
        if op not in EXACT:
            return by_width(terms, op, element, operands)
        if "divides" in traits:
            self.require(Property.DIVISION, -terms.equal(operands[1], 0), span, "this divisor may be zero")
        value = exactly(terms, op, *operands)
        if "overflows" in traits:
            can_grow = "divides" not in traits or terms.interval(operands[1])[0] < 0
            return self._fitted(value, element, span) if can_grow else value
        return value + (1 << element.bits) if op == "bit_not" and not element.is_signed else value

    def _fitted(self, value: Poly, element: Element, span: Span) -> Poly:
        """Sizes and positions must fit, and are then exact. No proof covers data, whose overflow gives anything."""
        terms = self.terms
        if not element.is_signed:
            if value.content > _LARGEST_FACTOR and (traits := terms.traits(value)).is_data:
                return cast(Poly, self.unknown(Type(element), traits))  # a hash, which would only slow the solver
            return wrapped(terms, value, element)
        fits, traits = in_type(terms, value, element), terms.traits(value)
        if not traits.is_data:
            self.require(Property.OVERFLOW, fits, span, f"this may overflow {element}")
        elif fits != TRUE:
            other = cast(Poly, self.unknown(Type(element), traits))
            return terms.limited(terms.choose(fits, value, other), range_of(element))
        return value
