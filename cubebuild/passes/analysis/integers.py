"""The IR's integer expressions as polynomials, and its conditions as facts of the prover.

Sums and products are followed modulo the width of their type: `unwrapped` gives what they would be in unbounded
arithmetic. `value` gives that polynomial only if it provably fits the type, and a new atom otherwise. So with a `u32`
`k`, `(k + 5) - 5` is `k`, but nothing is known of `k + 5`. No proof rests on the absence of an overflow.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from copy import copy
from typing import Self

from cubebuild.ir import build, walk
from cubebuild.ir.nodes import Apply, Expr, Load
from cubebuild.ir.types import Element, carrier_of
from cubebuild.ir.variables import Role, Variable
from cubebuild.symbolic.intervals import ANYTHING, bounds_after, range_of
from cubebuild.symbolic.polynomial import Poly
from cubebuild.symbolic.prover import Alternative, Prover, rank_of
from cubebuild.tables import BUILTINS, DIVISIONS, MODULAR

SIZE, _POSITION, _LOCAL = 0, 1, 2  # ranks of atoms
_WIDEST_PLANE = 1024
_STEPS_A_CONDITION = 6  # most tests are needed, so most searches fail, and one that succeeds is short


class IntegerFacts:
    def __init__(self, builtin: Callable[[str], Expr | None], trusting: bool = False) -> None:
        """`builtin` gives a builtin's value in terms of others, where it has one.

        If `trusting`, signed arithmetic is taken never to overflow.
        """
        self.prover = Prover()
        self.locals: dict[Variable, Poly] = {}  # of what each local holds now
        self.fixed: dict[Variable, Poly] = {}  # of sizes, scalar arguments and builtins
        self.conditions: dict[Variable, Expr] = {}  # what each named boolean stands for
        self._tested: dict[Expr, bool] = {}  # the outcome of each test on the way here, of any type
        self.rank = _LOCAL  # grows with each enclosing loop
        self.trusting = trusting
        self._on_host = False
        self._builtin = builtin

    def for_a_function(self) -> "IntegerFacts":
        """With nothing known: a function is rewritten once, for every caller."""
        return type(self)(lambda _: None, self.trusting)

    def at_least(self, a: Expr | Poly | int, b: Expr | Poly | int) -> bool:
        return self.prover.proves(self.value(a) - self.value(b))

    def proves(self, condition: Expr, holds: bool = True) -> bool:
        """Whether the condition is certain to be true, or with `holds=False`, to be false."""
        if self._tested.get(condition, build.number(condition)) == holds:
            return True
        match condition:
            case Variable() if condition in self.conditions:
                return self.proves(self.conditions[condition], holds)
            case Apply("not", (inner,)):
                return self.proves(inner, not holds)
            case Apply("and" | "bit_and" | "or" | "bit_or" as op, args):
                return (all if op.endswith("and") == holds else any)(self.proves(part, holds) for part in args)
            case Apply("eq", (Apply("bit_and", (a, mask)), zero)) if is_scalar_int(a) and holds:
                factor = int(build.number(mask) or 0) + 1 if build.number(zero) == 0 else 0
                return factor > 1 and factor.bit_count() == 1 and self.value(a).split(factor)[1].constant == 0
            case Apply("lt" | "le" | "gt" | "ge" | "eq" | "ne" as op, (left, right)) if is_scalar_int(left):
                if not holds:
                    return self.proves(build.negate(condition))
                excess = self.value(left) - self.value(right)
                if op == "ne":
                    return any(self.prover.proves(each - 1, _STEPS_A_CONDITION) for each in (excess, -excess))
                return all(self.prover.proves(each, _STEPS_A_CONDITION) for each in _margins(op, excess))
        return False

    def fits(self, value: Poly, element: Element) -> bool:
        return self.prover.proves(value - int(element.min)) and self.prover.proves(-value + int(element.max))

    def is_exact(self, unwrapped: Poly, element: Element) -> bool:
        """Whether an expression with this unwrapped has it as its value."""
        return self._on_host or (self.trusting and element.is_signed) or self.fits(unwrapped, wrapping_type(element))

    def value(self, expr: Expr | Poly | int) -> Poly:
        """The value."""
        if isinstance(expr, Poly | int):
            return Poly.of(expr)
        unwrapped, element = self.unwrapped(expr), expr.type.element
        if self.is_exact(unwrapped, element):
            return unwrapped
        return self.prover.numbered(
            ("wrapped", unwrapped, element), rank_of(unwrapped), range_of(wrapping_type(element))
        )

    def unwrapped(self, expr: Expr) -> Poly:
        if isinstance(expr, Variable):
            return self._variable(expr)
        if isinstance(expr, Load):
            return self._load(expr)
        if not isinstance(expr, Apply):
            return self.unknown(expr.type.element)
        if expr.op in ("if", "where"):
            condition, then, otherwise = expr.args
            paths = (self.given(condition), then), (self.given(condition, False), otherwise)
            return self.prover.one_of(self.rank, [self.alternative(*path) for path in paths])
        if all(map(is_scalar_int, expr.args)):
            return self._operation(expr)
        if expr.op == "cast":
            source = expr.args[0].type.element
            return self.prover.atom(self.rank, *range_of(source if source.is_bool else expr.type.element))
        return self.unknown(expr.type.element)

    def unknown(self, element: Element) -> Poly:
        return self.prover.atom(self.rank, *range_of(wrapping_type(element)))

    def assume(self, condition: Expr, holds: bool = True) -> None:
        if never_changes(condition):
            self._tested = self._tested | {condition: holds}
        match condition:
            case Variable() if condition in self.conditions:
                self.assume(self.conditions[condition], holds)
            case Apply("not", (inner,)):
                self.assume(inner, not holds)
            case Apply("and" | "bit_and" | "or" | "bit_or" as op, args) if op.endswith("and") == holds:
                for part in args:
                    self.assume(part, holds)
            case Apply("lt" | "le" | "gt" | "ge" | "eq" | "ne" as op, (left, right)) if is_scalar_int(left):
                if not holds:
                    self.assume(build.negate(condition))
                    return
                excess = self.value(left) - self.value(right)
                if op == "ne":
                    op = "gt" if self.prover.proves(excess) else "lt" if self.prover.proves(-excess) else op
                for margin in _margins(op, excess):
                    self.prover.assume(margin)

    def fork(self) -> Self:
        """A copy that can be told more, or have its locals changed, without changing this."""
        fork = copy(self)
        fork.prover, fork.locals = self.prover.fork(), dict(self.locals)
        return fork

    def given(self, condition: Expr, holds: bool = True) -> Self:
        fork = self.fork()
        fork.assume(condition, holds)
        return fork

    def alternative(self, fork: "IntegerFacts", value: Expr) -> Alternative:
        """A value on one of several paths from here, with what was learnt along that path."""
        return Alternative(fork.unwrapped(value), fork.prover.assumed[len(self.prover.assumed) :])

    @contextmanager
    def on_host(self) -> Iterator[None]:
        """For what the host computes before a launch, with numbers that have no limit."""
        self._on_host = True
        yield
        self._on_host = False

    def _variable(self, variable: Variable) -> Poly:
        known = variable.constant_value
        if known is not None:
            return Poly.of(int(known))
        if variable.role not in (Role.SCALAR, Role.BUILTIN):
            if variable not in self.locals:
                self.locals[variable] = self.unknown(variable.element)
            return self.locals[variable]
        if variable not in self.fixed:
            is_builtin = variable.role is Role.BUILTIN
            self.fixed[variable] = (
                self._position(variable) if is_builtin else self.prover.atom(SIZE, *range_of(variable.element))
            )
        return self.fixed[variable]

    def _position(self, builtin: Variable) -> Poly:
        if definition := self._builtin(builtin.name):
            return self.unwrapped(definition)
        row = BUILTINS[builtin.name]
        if row.varies == "launch":
            return self.prover.atom(SIZE, 1, _WIDEST_PLANE if row.planes else int(builtin.element.max))
        limit = self._variable(Variable(builtin.kind._replace(name=row.below or "CUBE_DIM"), builtin.type))
        position = self.prover.atom(_POSITION, 0, min(self.prover.always(limit)[1], int(builtin.element.max)) - 1)
        self.prover.define(limit - position - 1)
        return position

    def _load(self, load: Load) -> Poly:
        access, values = load.access, load.access.array.kind.values
        if access.array.role not in (Role.INPUT, Role.TABLE):
            return self.unknown(load.type.element)
        limits = (int(min(values.items)), int(max(values.items))) if values else range_of(load.type.element)
        if access.lane:
            return self.prover.atom(self.rank, *limits)
        # The extents count: one view may refuse, and read as zero, what another allows.
        place = tuple(self.value(part) for each in access.subscripts for part in (each.index, each.extent, each.stride))
        return self.prover.numbered((access.array, place), self.rank, limits)

    def _operation(self, expr: Apply) -> Poly:
        op, element, source = expr.op, expr.type.element, expr.args[0].type.element
        is_modular = op in MODULAR or (op == "cast" and element.bits <= source.bits)
        args = [self.unwrapped(arg) if is_modular else self.value(arg) for arg in expr.args]
        exact = self._exactly(op, args, element)
        may_wrap = self.trusting and element.is_signed and op in ("cast", "shl", "raw_shl")  # which is no fault
        if exact is not None and ((wrapping_type(element) is element and not may_wrap) or self.fits(exact, element)):
            return exact
        if exact is not None and op != "cast":
            return self.unknown(element)  # a target may leave a narrow overflow unwrapped
        if self._on_host and op not in DIVISIONS:
            return self.prover.atom(SIZE, *ANYTHING)
        limits = range_of(element if op == "cast" else wrapping_type(element))
        if op in ("popcount", "clz", "ctz"):
            limits = 0, element.bits
        elif op in DIVISIONS:  # the dividend may be beyond the type, on the host
            size = max(map(abs, self.prover.always(args[0])))
            limits = min(limits[0], -size), max(limits[1], size)
        result = self.prover.numbered((op, element, *args), rank_of(*args), limits)
        for fact in self._properties(op, args[0], args[-1], result):
            self.prover.assume(fact, depth=0)
        return result

    def _exactly(self, op: str, args: list[Poly], element: Element) -> Poly | None:
        """The operation in unbounded arithmetic."""
        a, b = args[0], args[-1]
        number = b.constant
        match op:
            case "add":
                return a + b
            case "sub":
                return a - b
            case "neg":
                return -a
            case "mul" if a.can_multiply(b):
                return a * b
            case "mul":  # too large to expand, but it can overflow like any other
                limits = bounds_after(op, [self.prover.always(a), self.prover.always(b)]) or ANYTHING
                return self.prover.numbered((op, a, b), rank_of(a, b), limits)
            case "cast" | "known_positive":
                return a
            case "min" | "max":
                return self.prover.extreme(op, a, b)
            case "clamp" if self.prover.proves(b - args[1]):  # drivers differ on limits that cross
                return self.prover.extreme("min", self.prover.extreme("max", a, args[1]), b)
            case "abs" if wrapping_type(element).is_signed:
                return self.prover.extreme("max", a, -a)
            case "shl" | "raw_shl" if number is not None and 0 <= number < element.bits:
                return a * (1 << number)
            case "shr" | "raw_shr" if number is not None and 0 <= number < element.bits:
                return self.prover.quotient(a, 1 << number)
            case _ if op in DIVISIONS and number and number > 0 and ("trunc" not in op or self.prover.proves(a)):
                divide = self.prover.quotient if op.endswith("div") else self.prover.remainder
                return divide(a + (number - 1) * (op == "ceil_div"), number)
        return None

    def _properties(self, op: str, a: Poly, b: Poly, result: Poly) -> Iterator[Poly]:
        """What is not negative, given the result of an operation that is not a polynomial."""
        proves = self.prover.proves
        if op in DIVISIONS and proves(b - 1):  # a device goes on after dividing by zero
            is_natural = proves(a)
            if is_natural:
                yield from (result, a - result)
            if op == "mod" or (op == "trunc_rem" and is_natural):
                yield from (result, b - result - 1)
            elif result.can_multiply(b) and (is_natural or "trunc" not in op):
                dividend = a + b - 1 if op == "ceil_div" else a
                yield from (dividend - result * b, result * b + b - 1 - dividend)
        elif op == "bit_and":
            for mask in filter(proves, (a, b)):
                yield from (result, mask - result)
        elif op in ("bit_or", "bit_xor") and proves(a) and proves(b):
            ones = (1 << max(self.prover.here(each)[1] for each in (a, b)).bit_length()) - 1
            yield from (result, -result + ones, a + b - result)
        elif op == "shr" and proves(a):
            yield from (result, a - result)


class TypeLimitsOnly(IntegerFacts):
    """Knows constants, and the limits of arguments and types, and nothing else."""

    def unwrapped(self, expr: Expr) -> Poly:
        is_given = isinstance(expr, Variable) and expr.role in (Role.CONSTANT, Role.SCALAR)
        return super().unwrapped(expr) if is_given else self.unknown(expr.type.element)

    def assume(self, condition: Expr, holds: bool = True) -> None:
        pass


def never_changes(expr: Expr) -> bool:
    leaves = (part for part in walk.subexpressions(expr) if isinstance(part, Variable))
    return all(leaf.is_immutable or leaf.role is Role.INPUT for leaf in leaves)


def _margins(comparison: str, excess: Poly) -> Iterator[Poly]:
    """What is not negative exactly if the comparison holds. `excess` is its left side less its right."""
    if comparison in ("gt", "ge", "eq"):
        yield excess - (comparison == "gt")
    if comparison in ("lt", "le", "eq"):
        yield -excess - (comparison == "lt")


def is_scalar_int(expr: Expr) -> bool:
    return expr.type.element.is_int and expr.type.line is None


def wrapping_type(element: Element) -> Element:
    """The type whose limits hold on every device, even after an overflow."""
    return carrier_of(element) if element.is_signed else element
