"""Computes narrow types in their 32-bit carrier, where the target has no arithmetic for them.

A narrow integer is kept zero- or sign-extended. A narrow float may carry extra precision until it is cast or stored.
In tensors, and in shared arrays where the target can, the type keeps its own bytes.
"""

from dataclasses import replace

from cubebuild.frontend.portable import Fixed
from cubebuild.ir import build, walk
from cubebuild.ir.constants import convert, to_bits
from cubebuild.ir.nodes import Apply, Declare, Expr, Function, Load, Statement, Store
from cubebuild.ir.types import ELEMENTS, F32, I32, U32, Element, Type, carrier_of, integer
from cubebuild.ir.variables import Role, Variable
from cubebuild.passes.context import portable
from cubebuild.passes.legalise.narrow_floats import decoded, encoded, for_rounding
from cubebuild.passes.legalise.storage import is_packed
from cubebuild.passes.rewriters import TargetRewriter
from cubebuild.passes.state import State
from cubebuild.tables import MODULAR, with_trait

_WRAPPING = MODULAR | {"bit_not"}  # for signed types, leaving the range is a fault
_KEEPS_PRECISION = with_trait("selects", "exact")
_BYTE = ELEMENTS["u8"]


class Promote(TargetRewriter):
    def __init__(self, state: State) -> None:
        super().__init__(state)
        self.rounded: set[Variable] = set()

    def is_needed(self) -> bool:
        return any(self.carrier(type.element) != type.element for type in self.state.usage.types) or any(
            self.stored_as(array) != array.element for array in self.state.usage.arrays
        )

    def carrier(self, element: Element) -> Element:
        return element if self.spellings.computes_in(element) else carrier_of(element)

    def stored_as(self, array: Variable) -> Element:
        element, row = array.element, self.spellings.row(array.element)
        if element.is_bool:
            return _BYTE if array.has_length else element
        if element.bits >= 32 or not array.is_in_memory:
            return self.carrier(element)
        bits = integer(8 * element.size)
        if array.has_length or array.kind.use == "aligned":
            return element if row and not is_packed(array, self.state) else bits
        if row is None and self.spellings.row(bits) and not self.table.abilities.unit_loops:
            return bits  # shared memory is scarce on a GPU, and a conversion is cheap
        return element if row and not row.load else self.carrier(element)

    def variable(self, variable: Variable) -> Variable:
        element = self.stored_as(variable) if variable.is_array else self.carrier(variable.element)
        return variable if element == variable.element else variable.with_type(variable.type.of(element))

    def function(self, function: Function) -> Function:
        outer, self.rounded = self.rounded, set()
        rewritten = replace(
            super().function(function), result=function.result.of(self.carrier(function.result.element))
        )
        self.rounded = outer
        return rewritten

    def load(self, expr: Load) -> Expr:
        stored, element = self._raw_load(expr), expr.type.element
        if stored.type.element == self.carrier(element):
            return stored
        if stored.type.element == element:
            return build.cast(stored, self.carrier(element))
        bits = build.cast(stored, U32)
        return build.apply("ne", bits, 0) if element.is_bool else self._from_bits(bits, element)

    def statement(self, statement: Statement) -> None:
        if isinstance(statement, Store):
            access = self.access(statement.access)
            self.emit(Store(access, self._for_storage(statement.value, access.array.element), statement.span))
            return
        match statement:
            case Declare(variable, value) if value and variable.is_immutable and self._is_rounded(value):
                self.rounded.add(variable)
        super().statement(statement)

    def apply(self, expr: Apply) -> Expr:
        source, element = expr.args[0].type.element, expr.type.element
        if self.carrier(source) == source and self.carrier(element) == element:
            return super().apply(expr)
        if expr.op == "cast":
            return self._cast(expr.args[0], element)
        if regrouped := self._regrouped(expr):
            return build.cast(regrouped, self.carrier(element))
        if expr.op == "bitcast":
            if isinstance(first := expr.args[0], Load) and self._is_reinterpreted(first, expr.type):
                return build.cast(Apply("bitcast", (self._raw_load(first),), expr.type), self.carrier(element))
            return self._from_bits(self._to_bits(expr.args[0]), element)
        if element.is_int and expr.op != "if":
            return self._integer_operation(expr, element)
        return super().apply(expr)

    def _regrouped(self, expr: Expr) -> Expr | None:
        """A bitcast to another number of lanes, with both sides in their own bytes."""
        if isinstance(expr, Apply) and walk.changes_lanes(expr):
            return Apply("bitcast", (self._for_storage(expr.args[0], expr.args[0].type.element),), expr.type)
        return None

    def _is_reinterpreted(self, load: Load, type: Type) -> bool:
        """Whether narrow integers change their sign as they are read, so that one instruction extends them."""
        is_narrow = load.type.element.is_int and self.stored_as(load.access.array) == load.type.element
        return is_narrow and type.element.is_int and bool(self.spellings.conversion("bitcast", load.type, type))

    def _integer_operation(self, expr: Apply, element: Element) -> Expr:
        op, args, bits = expr.op, self.exprs(expr.args), element.bits
        a, b = args[0], args[-1]
        match op:
            case "shl" | "shr" | "raw_shl":
                count = b if op.startswith("raw") else build.apply("bit_and", b, bits - 1)
                return (
                    build.apply("raw_shr", a, count)
                    if op == "shr"
                    else _wrap(build.apply("raw_shl", a, count), element)
                )
            case "mul_hi":
                return build.apply("raw_shr", build.apply("mul", a, b), bits)
            case "sat_add" | "sat_sub":
                exact = build.apply(op.removeprefix("sat_"), build.cast(a, I32), build.cast(b, I32))
                return build.cast(build.apply("clamp", exact, element.min, element.max), a.type.element)
            case "popcount":
                return build.apply(op, _low_bits(a, element))
            case "clz":
                return build.apply("sub", build.apply(op, _low_bits(a, element)), 32 - bits)
            case "ctz":
                return build.apply(op, build.apply("bit_or", a, 1 << bits))
            case "bit_reverse":
                return build.apply("raw_shr", build.apply(op, a), 32 - bits)
        result = build.rebuild(expr, args)
        return _wrap(result, element) if op in _WRAPPING and not element.is_signed else result

    def _cast(self, original: Expr, element: Element) -> Expr:
        source = original.type.element
        if element.is_float and element.bits < 32:
            return self._round(self._for_rounding(original, element), element)
        value = self._exact(original)
        if self.carrier(element) == element or element.is_float:
            return build.cast(value, self.carrier(element))
        if source.is_float:
            value = build.apply("clamp", build.cast(value, I32), element.min, element.max)
        value = build.cast(value, self.carrier(element))
        holds = source.is_float or (element.min <= source.min and source.max <= element.max)
        return value if holds else _wrap(value, element)

    def _for_rounding(self, original: Expr, element: Element) -> Expr:
        source = original.type.element
        value = self.expr(original) if source == element else self._exact(original)
        return for_rounding(value, source, element)

    def _exact(self, original: Expr) -> Expr:
        """The value without any extra precision."""
        value, element = self.expr(original), original.type.element
        return value if self._is_rounded(original) else self._round(value, element)

    def _is_rounded(self, expr: Expr) -> bool:
        element = expr.type.element
        if not element.is_float or element.bits >= 32 or isinstance(expr, Load) or walk.is_op(expr, "cast", "bitcast"):
            return True
        if isinstance(expr, Apply) and expr.op in _KEEPS_PRECISION:
            return all(map(self._is_rounded, expr.args))
        return isinstance(expr, Variable) and (expr.role in (Role.CONSTANT, Role.SCALAR) or expr in self.rounded)

    def _round(self, value: Expr, element: Element) -> Expr:
        if self.table.abilities.drops_casts and element.exponent < F32.exponent:
            if (known := build.number(value)) is not None:
                return build.literal(convert(known, element), value.type)
            return portable("conversions.nearest", Fixed(Type(element)), value)
        if self.spellings.conversion("cast", Type(F32), Type(element)):
            return Apply("cast", (_narrowed(value, element),), value.type)
        return self._from_bits(self._encode(value, element), element)

    def _for_storage(self, original: Expr, stored: Element) -> Expr:
        element = original.type.element
        if stored == self.carrier(element):
            return self._exact(original)
        if (
            isinstance(original, Load)
            and self.stored_as(original.access.array) == stored
            and not self._converts(stored)
        ):
            return self._raw_load(original)
        if stored == element and (regrouped := self._regrouped(original)):
            return regrouped
        if stored != element:
            return _narrowed(
                build.cast(self.expr(original), U32) if element.is_bool else self._to_bits(original, False), stored
            )
        if element.is_float and isinstance(original, Apply) and original.op == "cast":
            return _narrowed(self._for_rounding(original.args[0], element), stored)
        return _narrowed(_unwrapped(self.expr(original), element), stored)

    def _converts(self, stored: Element) -> bool:
        row = self.spellings.row(stored)
        return row is not None and bool(row.load)

    def _raw_load(self, expr: Load) -> Load:
        access = self.access(expr.access)
        return Load(access, expr.type.of(access.array.element))

    def _to_bits(self, original: Expr, clean: bool = True) -> Expr:
        """The value's bits, low in a u32. Unless `clean`, the others may be set."""
        element = original.type.element
        if element.bits >= 32:
            value = self.expr(original)
            return build.bitcast(value, value.type.of(U32))
        if element.is_int:
            value = self.expr(original)
            return build.cast(_low_bits(value, element) if clean else _unwrapped(value, element), U32)
        if isinstance(original, Load) and self.stored_as(original.access.array).is_int:
            return build.cast(self._raw_load(original), U32)
        if isinstance(original, Load) and self.stored_as(original.access.array) == element:
            shorts = original.type.of(integer(element.bits))
            if self.spellings.conversion("bitcast", original.type, shorts) and not self._converts(element):
                return build.cast(Apply("bitcast", (self._raw_load(original),), shorts), U32)
        if isinstance(original, Apply) and original.op == "bitcast":
            return self._to_bits(original.args[0])
        is_cast = isinstance(original, Apply) and original.op == "cast"
        return self._encode(
            self._for_rounding(original.args[0] if isinstance(original, Apply) and is_cast else original, element),
            element,
        )

    def _from_bits(self, bits: Expr, element: Element) -> Expr:
        if element.bits >= 32:
            return build.bitcast(bits, bits.type.of(self.carrier(element)))
        if element.is_int:
            return _wrap(build.cast(bits, I32), element) if element.is_signed else bits
        shorts, halves = bits.type.of(integer(element.bits)), bits.type.of(element)
        if self.spellings.conversion("bitcast", shorts, halves) and not self._converts(element):
            return build.cast(Apply("bitcast", (_narrowed(bits, shorts.element),), halves), F32)
        return decoded(bits, element)

    def _encode(self, value: Expr, element: Element) -> Expr:
        known = build.number(value)
        if known is not None:
            return build.literal(to_bits(convert(known, element), element), value.type.of(U32))
        halves, shorts = value.type.of(element), value.type.of(integer(element.bits))
        if self.spellings.conversion("bitcast", halves, shorts) and not self._converts(element):
            return build.cast(Apply("bitcast", (_narrowed(value, element),), shorts), U32)
        return encoded(value, element)


def _narrowed(value: Expr, element: Element) -> Expr:
    """A cast that is never folded: a type that is only stored has no literals."""
    return Apply("cast", (value,), value.type.of(element))


def _wrap(value: Expr, element: Element) -> Expr:
    if not element.is_signed:
        return build.apply("bit_and", value, element.max)
    return build.apply("raw_shr", build.apply("raw_shl", value, 32 - element.bits), 32 - element.bits)


def _unwrapped(value: Expr, element: Element) -> Expr:
    """Without a final wrap, for a store, which keeps the low bits anyway."""
    match value:
        case Apply("bit_and", (inner, _)) | Apply("raw_shr", (Apply("raw_shl", (inner, _)), _)) if value == _wrap(
            inner, element
        ):
            return inner
    return value


def _low_bits(value: Expr, element: Element) -> Expr:
    return build.apply("bit_and", value, (1 << element.bits) - 1) if element.is_signed else value
