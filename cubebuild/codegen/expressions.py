"""Prints types, constants and expressions, from the templates in a target's table."""

import math
from collections.abc import Sequence

from cubebuild.codegen import text
from cubebuild.codegen.names import Namer
from cubebuild.codegen.structs import Structs
from cubebuild.codegen.text import Level, Text, fill
from cubebuild.ir import build
from cubebuild.ir.constants import convert
from cubebuild.ir.extensions import PART, Parted, RegisterType, lanes_text
from cubebuild.ir.nodes import Access, Apply, Call, Expr, Function, Load
from cubebuild.ir.types import Element, Type, carrier_of, integer
from cubebuild.ir.variables import Role, Variable
from cubebuild.passes.context import Context
from cubebuild.passes.lower.bounds import offset_of, offsets_of
from cubebuild.passes.spelling import is_operator
from cubebuild.support.diagnostics import NOWHERE, Span
from cubebuild.symbolic.formula import Number
from cubebuild.tables.target import SyntaxKey, TypeRow


def is_overload(function: Function) -> bool:
    return not function.name.isidentifier()


class ExpressionPrinter:
    def __init__(self, context: Context, names: Namer) -> None:
        self.context = context
        self.table = context.table
        self.lines = context.table.lines
        self.registers = self.lines.registers
        self.names = names
        self.atomic_arrays: set[Variable] = set()
        self.large_arrays: set[Variable] = set()
        self.structs = Structs(self)
        self.types_used: dict[Type, None] = {}
        self.span: Span = NOWHERE  # of the statement being printed, for errors

    def syntax(self, key: SyntaxKey, /, *operands: Text, **slots: Text | str | int) -> str:
        return self._form(key, *operands, **slots).code

    def _form(self, key: SyntaxKey, /, *operands: Text, **slots: Text | str | int) -> Text:
        template = self.table.syntax.get(key)
        if template is None:
            raise self.context.unsupported(f"this: its table has no `syntax.{key}`", self.span)
        return fill(template, operands, **slots)

    def row(self, element: Element) -> TypeRow:
        row = self.table.types.get(element.name)
        if row is None:
            raise self.context.unsupported(f"the type {element}", self.span, "list the other targets under `targets`")
        return row

    def type(self, type: Type) -> str:
        row = self.row(type.element)
        self.types_used[type] = None
        return row.line.replace("{n}", lanes_text(type)) if type.line else row.name

    def item_type(self, array: Variable) -> str:
        if array.element.is_struct:
            return self.structs.type_of(array)
        is_atomic = array in self.atomic_arrays and self.table.syntax.get("atomic_type")
        return self.syntax("atomic_type", type=self.type(array.type)) if is_atomic else self.type(array.type)

    def array(self, key: SyntaxKey, array: Variable, **slots: str) -> str:
        key = "large_array" if array in self.large_arrays else "aligned_shared" if array.kind.use == "aligned" else key
        return self.syntax(key, type=self.item_type(array), name=self.names[array], length=array.length, **slots) + ";"

    def line_initialiser(self, lanes: Sequence[Expr], type: Type) -> Text:
        return fill(self.lines.build, type=self.type(type), lanes=text.listed([*map(self.expr, lanes)]))

    def expr(self, expr: Expr) -> Text:
        if isinstance(expr, Variable):
            return self._variable(expr)
        self.type(expr.type)
        if isinstance(expr, Load):
            return self._load(expr)
        if isinstance(expr, Call):
            operands, name = [self.expr(arg) for arg in expr.args], self.names[expr.function]
            return (
                text.operate(name.removeprefix("operator"), operands)
                if is_overload(expr.function)
                else text.call(name, operands)
            )
        return self._apply(expr)

    def constant(self, value: Number, element: Element) -> Text:
        row = self.row(element)
        self.types_used[Type(element)] = None
        if element.is_bool:
            return Text("true" if value else "false")
        if element.is_signed and value == element.min and row.lowest:
            return fill(row.lowest)
        if math.isnan(value):
            return fill(row.nan)
        element = carrier_of(element) if row.stored_only and element.is_float else element  # glslang would truncate
        magnitude = fill(row.inf) if math.isinf(value) else fill(row.literal, [Text(_digits(abs(value), element))])
        return text.operate("-", [magnitude]) if math.copysign(1, value) < 0 else magnitude

    def place(self, access: Access) -> Text:
        item = self.indexed(access)
        if not _is_one_member(access):
            item = Text(f"{item.code}[{self.expr(offset_of(access)).code}]")
        return item if access.lane is None else self.lane(item, access.array.type, access.lane)

    def indexed(self, access: Access) -> Text:
        """What its last offset indexes: an array, or a member such as `blocks[i].codes`."""
        code, leaf = self.names[access.array.tensor], access.array.kind.leaf
        if leaf:
            struct, is_array = leaf.struct, True
            for field, offset in zip(leaf.path, offsets_of(access), strict=False):
                code += f"[{self.expr(offset).code}]" * is_array + f".{self.structs.member(struct, field)}"
                struct, is_array = field.type.element, bool(field.shape)
        return Text(code)

    def lane(self, line: Text, type: Type, index: Expr) -> Text:
        known = build.number(index)
        if isinstance(type, Parted):
            form = "part" if index == PART else "lane" if known is None else "known_lane"
            return fill(getattr(self.registers, form), [line, self.expr(index)])
        selectors = self.lines.lanes if type.lanes <= len(self.lines.lanes) else self.lines.wide_lanes
        selector = selectors[int(known)] if known is not None and selectors else f"[{self.expr(index).code}]"
        return Text(line.within(Level.PRIMARY) + selector)

    def vector_access(self, template: str, access: Access, type: Type, *value: Text, unaligned: str = "") -> Text:
        """A vector load or store in an array of scalars. A template may locate it in any of the three ways below."""
        array, offset = self.indexed(access), offset_of(access)
        if access.array.kind.leaf:
            array = text.operate("&", [array]) if _is_one_member(access) else array
            array = fill(self.row(type.element).pointer or "{0}", [array])
        address = array if build.number(offset) == 0 else text.operate("+", [array, self.expr(offset)])
        item, pointer = Text("0"), address
        if type.line is None:
            item, pointer = self.expr(offset), array
        elif unaligned and access.array.kind.leaf:
            template = unaligned
        elif isinstance(offset, Apply) and offset.op == "mul" and build.number(offset.args[1]) == type.line:
            item, pointer = self.expr(offset.args[0]), array
        elif unaligned and build.number(offset) != 0:
            template = unaligned
        slots: dict[str, Text | str | int] = {
            "item": item,  # counted in whole vectors from `pointer`
            "pointer": pointer,
            "address": address,  # of its first scalar
            "array": array,
            "offset": self.expr(offset),  # counted in scalars from `array`
            "n": type.line or "",
        }
        if access.lane == PART:
            slots["part"] = self.expr(PART)
        return fill(template, value, type=self.type(type), **slots)

    def operands(self, expr: Apply, symbol: str) -> list[Text]:
        """Where the language broadcasts, a splat is written as its scalar."""
        args = list(expr.args)
        if expr.op in self.lines.broadcasts and len(args) == 2:
            for side in (1,) if expr.op.endswith(("shl", "shr")) else (1, 0):
                if isinstance(arg := args[side], Apply) and arg.op == "splat":
                    args[side] = arg.args[0]
                    break
        is_bitwise = symbol in ("&", "|", "^")
        return [self._mask(arg) if is_bitwise else self.expr(arg) for arg in args]

    def operation(self, spelling: str, operands: list[Text], type: Type, /, **slots: Text | str) -> Text:
        if is_operator(spelling):
            return text.operate(spelling, operands)
        if "{" not in spelling and "(" not in spelling:
            return text.call(spelling, operands)
        for kind in ("signed", "unsigned"):
            if f"{{{kind}}}" in spelling:
                slots[kind] = self.type(type.of(integer(type.element.bits, signed=kind == "signed")))
        return fill(spelling, operands, type=self.type(type), n=lanes_text(type), **slots)

    def _mask(self, expr: Expr) -> Text:
        """An operand of a bitwise operator, where a constant reads better in hexadecimal."""
        value = expr.constant_value if isinstance(expr, Variable) and expr.element.is_int else None
        if isinstance(value, int) and value > 15:
            return fill(self.row(expr.type.element).literal, [Text(hex(value))])
        return self.expr(expr)

    def _variable(self, variable: Variable) -> Text:
        value = variable.constant_value
        if value is not None:
            return self.constant(value, variable.element)
        if variable.role is Role.BUILTIN:
            return fill(self.table.builtins[variable.name] or "", type=self.type(variable.type))
        if variable.role is Role.SCALAR:
            field = self._form("info", name=self.names[variable])
            return text.operate("!=", [field, self.constant(0, integer(32))]) if variable.element.is_bool else field
        return Text(self.names[variable])

    def _load(self, load: Load) -> Text:
        if load.type.line and not load.access.array.type.line:
            template = self.registers.load if load.access.lane == PART else self.lines.load
            return self.vector_access(template, load.access, load.type)
        if load.access.array in self.atomic_arrays and self.table.syntax.get("atomic_read"):
            return self._form("atomic_read", place=self.place(load.access))
        return self.place(load.access)

    def _shuffle(self, line: Apply) -> Text | None:
        """If its lanes all come from one or two variables of its own type."""
        if (
            not self.lines.shuffle
            or isinstance(line.type, RegisterType)
            or not self.context.spellings.computes_in(line.type.element)
        ):
            return None
        sources, numbers = list[Expr](), list[Text]()
        for each in line.args:
            match each:
                case Apply("lane", (Variable() as source, index)) if build.number(index) is not None:
                    if isinstance(source.type, RegisterType) or source.type != line.type:
                        return None
                    sources += [source] * (source not in sources)
                    numbers.append(Text(str(sources.index(source) * line.type.lanes + int(build.number(index) or 0))))
                case _:
                    return None
        if len(sources) > 2:
            return None
        operands, signed = [self.expr(sources[0]), self.expr(sources[-1])], integer(line.type.element.bits, signed=True)
        return fill(self.lines.shuffle, operands, lanes=text.listed(numbers), signed=self.type(line.type.of(signed)))

    def _apply(self, expr: Apply) -> Text:
        op, first = expr.op, expr.args[0]
        if op == "known_positive":
            return self.expr(first)
        if op in ("lane", "part"):
            return self.lane(self.expr(first), first.type, expr.args[1])
        if op in ("join", "split"):
            return fill(getattr(self.registers, op), [self.expr(first)], type=self.type(expr.type))
        if op == "splat":
            return fill(self.lines.splat, [self.expr(first)], type=self.type(expr.type))
        if op == "line":
            return self._shuffle(expr) or self.line_initialiser(expr.args, expr.type)
        if op == "cast" and isinstance(first, Load) and (row := self.row(first.type.element)).load:
            return self.vector_access(row.load, first.access, first.type, unaligned=row.load_unaligned)
        spelling = self.context.spellings.of(expr)
        if spelling is None:
            raise self.context.unsupported(f"`{op}` on {first.type}", self.span)
        return self.operation(spelling, self.operands(expr, spelling), expr.type, source=first.type.element.name)


def _is_one_member(access: Access) -> bool:
    """Whether it names a member that is no array, and so needs no offset of its own."""
    return access.array.kind.leaf is not None and not access.array.kind.leaf.path[-1].shape


def _digits(value: Number, element: Element) -> str:
    """For a float, the fewest digits that read back as it."""
    if not element.is_float:
        looks_like_bits = not element.is_signed and value >= 4095 and value % 1000
        return hex(int(value)) if looks_like_bits else str(value)
    candidates = (float(f"{value:.{digits}e}") for digits in range(17))
    # Some compilers refuse a literal above the largest finite value, even one that rounds down to it.
    return repr(next(each for each in candidates if convert(each, element) == value and each <= element.max))
