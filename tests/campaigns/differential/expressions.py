"""Random well-typed expressions whose value the language fixes exactly.

Integers never overflow or divide by zero, by construction. Floats come in three grades, since the language leaves
arithmetic some freedom: TAME values have so few bits that a product and a sum of them are exact however they are
fused; FINITE ones go through exact operations only; WILD ones may be infinite or NaN, and go only through the
operations that keep their meaning on every driver.
"""

import math
from itertools import cycle, islice
from typing import NamedTuple

from cubebuild.ir.types import ELEMENTS

TAME, FINITE, WILD = 0, 1, 2
INTEGERS = ["i8", "i16", "i32", "i64", "u8", "u16", "u32", "u64"]
FLOATS = ["f16", "bf16", "f32", "flex32", "f64"]
COLUMNS = 4  # of each input; in a float one, they are tame, tame, finite and wild


class Palette(NamedTuple):
    """What the kernels of one file share: a tensor of each of these types in, and one out."""

    types: tuple[str, ...]
    lanes: tuple[int | None, ...]
    line: int  # of every line that a kernel computes with
    doubles: bool  # whether f64 may appear, which Metal lacks
    cube_dim: tuple[int, ...]
    planes: bool  # whether results may depend on a plane's width
    fences: bool = False  # which WGSL lacks
    structs: tuple = ()  # an inner one, and the outer one of which each unit has its own

    @property
    def units(self):
        return math.prod(self.cube_dim)

    @property
    def tallies(self):
        """The types that atomics update. Metal has none of 64 bits."""
        return ("i32", "u32", "f32", *("i64", "u64", "f64") * self.doubles)


class Local(NamedTuple):
    name: str
    type: str
    is_line: bool
    grade: int
    mutable: bool = True


class Expressions:
    def __init__(self, choices, palette):
        self.choices = cycle(choices)
        self.palette = palette
        self.floats = FLOATS if palette.doubles else FLOATS[:-1]
        self.locals = []
        self.functions = []  # each a Local for its result, and those of its parameters
        self.sees_arguments = True

    def pick(self, *options):
        return options[next(self.choices) % len(options)]

    def between(self, low, high):
        return low + int.from_bytes(bytes(islice(self.choices, 8))) % (high - low + 1)

    def any_type(self):
        return self.pick(*self.palette.types, *self.palette.types, "i32", "u32", "f32", *INTEGERS, *self.floats, "bool")

    def value(self, type, is_line, depth, grade=FINITE):
        if depth <= 0:
            return self.leaf(type, is_line, grade)
        own = self.boolean if type == "bool" else self.integer if type in INTEGERS else self.real
        return self.pick(own, own, own, own, self.structure, self.cast)(type, is_line, depth - 1, grade)

    def leaf(self, type, is_line, grade):
        options = [
            each.name
            for each in self.locals
            if each.type == type and each.is_line == is_line and (each.grade <= grade or type not in FLOATS)
        ]
        if self.sees_arguments and type in self.palette.types:
            options += [self.load(self.palette.types.index(type), is_line, grade)] * 2
        if options and self.pick(True, True, True, True, False):
            return self.pick(*options)
        if self.sees_arguments and self.pick(True, True, False):
            return self.cast(type, is_line, -1, grade)
        return self.widened(self.constant(type, grade), type, is_line)

    def load(self, number, is_line, grade):
        type, lanes, line = self.palette.types[number], self.palette.lanes[number], self.palette.line
        column = self.pick(*range(COLUMNS if type not in FLOATS else 2 + grade))
        if lanes:
            item = f"x{number}[unit, {column}]"
            lane = self.pick(0, lanes - 1, f"unit % {lanes}")
            return item if is_line else f"{item}[{lane}]"
        if not is_line:
            return self.pick(
                f"x{number}[unit, {column} * {line}]", f"x{number}[unit][{column * line}:][unit % {line}]", f"s{number}"
            )
        return f"load(x{number}[unit], {column * line}, {line})"

    def constant(self, type, grade=FINITE):
        element = ELEMENTS[type]
        if type == "bool":
            return self.pick("True", "False")
        if type in INTEGERS:
            edges = (
                0,
                1,
                2,
                3,
                7,
                element.min,
                element.max,
                element.max // 2 + 1,
                -1 % (element.max + 1),
                element.min // 3,
            )
            return f"{type}({self.pick(*edges, self.between(element.min, element.max))})"
        tame = self.between(-31, 31) / 4
        others = ("2.5", "-3.5", "0.1", "1000.3", "-255.9", "0.001") * (grade > TAME)
        return f"{type}({self.pick(tame, tame, *others, *('inf', '-inf', 'nan') * (grade == WILD))})"

    def widened(self, scalar, type, is_line):
        return f"line({type}, {self.palette.line})({scalar})" if is_line else scalar

    def structure(self, type, is_line, depth, grade):
        def sub(is_line=is_line, depth=depth):
            return self.value(type, is_line, depth, grade)

        line = self.palette.line
        callable_ = [each for each in self.functions if each[0][1:3] == (type, is_line) and each[0].grade <= grade]
        match self.pick("where", "if", "lanes", "lanes", "swizzle", *["call"] * 3 * bool(callable_)):
            case "where":
                return f"where({self.value('bool', is_line and self.pick(True, False), depth)}, {sub()}, {sub()})"
            case "if":
                return f"({sub()} if {self.value('bool', False, depth)} else {sub()})"
            case "swizzle" if not is_line or line in (2, 4):
                three = self.lanes_of_three()
                chosen = f"where(({self.value('bool', True, 0)}).{three}, ({sub(True)}).{three}, {sub(False, 0)})"
                if is_line:
                    return f"{chosen}.{''.join(self.pick(*'rgb') for _ in range(line))}"
                lane = f"{{}}[{self.value('u32', False, 0)} % 3]"
                return self.pick("any({})" if type == "bool" else "max({})", "{}.z", lane).replace("{}", chosen)
            case "call":
                result, *parameters = self.pick(*callable_)
                return f"{result.name}({', '.join(self.value(p.type, p.is_line, depth, p.grade) for p in parameters)})"
        if is_line:
            lanes = [sub(False, depth - 1) for _ in range(self.pick(1, min(line, 2)))]
            return self.widened(", ".join(lanes * (line // len(lanes)) if len(lanes) > 1 else lanes), type, True)
        reductions = ("any({})", "all({})") if type == "bool" else ("min({})", "max({})")
        lane = f"({{}})[{self.value('u32', False, 0)} % {line}]"
        return self.pick(*reductions, f"({{}})[{self.pick(*range(line))}]", lane).replace("{}", sub(True))

    def cast(self, type, is_line, depth, grade):
        source = self.pick(*self.palette.types) if depth < 0 else self.any_type()

        def sub(grade):
            if depth < 0:
                return self.load(self.palette.types.index(source), is_line, grade)
            return self.value(source, is_line, depth, grade)

        if type == "bool":
            return f"bool({sub(FINITE)})"
        if type in INTEGERS:
            return self.pick(f"{type}({sub(WILD)})", f"saturate({type}, {sub(WILD)})")
        if grade == TAME:
            return f"({type}(i32({sub(WILD)}) % 63 - 31) * 0.25)"
        can_overflow = ELEMENTS[source].max > ELEMENTS[type].max
        return f"saturate({type}, {sub(grade)})" if can_overflow and grade == FINITE else f"{type}({sub(grade)})"

    def integer(self, type, is_line, depth, _):
        element = ELEMENTS[type]
        a = self.value(type, is_line, depth)
        b = self.value(type, is_line and self.pick(True, True, False), self.pick(0, depth))
        half = element.bits // 2
        match self.pick("arithmetic", "arithmetic", "divide", "bits", "shift", "one", "two", "bitcast", "sum"):
            case "arithmetic" if element.is_signed:
                return self.pick(
                    f"(({a} >> 1) + ({b} >> 1))",
                    f"(({a} >> 1) - ({b} >> 1))",
                    f"(({a} >> {half}) * ({b} >> {half}))",
                    f"(-({a} | 1))",
                )
            case "arithmetic":
                carried = f"add_carry({a}, {b}, {self.pick(0, 1, element.max)})[{self.pick(0, 1)}]"
                return self.pick(f"({a} + {b})", f"({a} - {b})", f"({a} * {b})", f"(-{a})", carried)
            case "divide":
                divisor = self.pick(
                    f"({b} | 1)", f"({b} >> {half} | 2)", 2, 3, 4, 64, *(-1, -4, -7) * element.is_signed
                )
                dividend = f"({a} | 1)" if element.is_signed else a
                return self.pick(f"({dividend} // {divisor})", f"({a} % {divisor})", f"ceil_div({dividend}, {divisor})")
            case "bits":
                return self.pick(f"({a} & {b})", f"({a} | {b})", f"({a} ^ {b})", f"(~{a})")
            case "shift":
                count = self.pick(self.value(self.pick(*INTEGERS), False, 0), b, 1, element.bits - 1, element.bits + 3)
                return self.pick("({} << {})", "({} >> {})", "rotl({}, {})", "rotr({}, {})").format(a, count)
            case "one":
                return self.pick(
                    f"abs({a} | 1)", *(f"{name}({a})" for name in ("sign", "popcount", "clz", "ctz", "bit_reverse"))
                )
            case "bitcast":
                return self.bitcast(element, is_line, depth)
            case "sum" if not is_line and type in ("u32", "i32"):
                narrow = self.pick("u8", "u16", "u32") if type == "u32" else "i8"
                lines = [self.value(narrow, True, depth) for _ in range(2)]
                return self.pick(f"sum({lines[0]})", f"dot({lines[0]}, {lines[1]})")
        name = self.pick("min", "max", "mul_hi", "sat_add", "sat_sub", "clamp")
        return f"clamp({a}, {b}, {self.value(type, False, 0)})" if name == "clamp" else f"{name}({a}, {b})"

    def bitcast(self, element, is_line, depth):
        line = self.palette.line
        if not is_line and 8 <= element.bits // line < element.bits and self.pick(True, False):
            part = self.pick("i", "u") + str(element.bits // line)
            return f"bitcast({element}, {self.value(part, True, depth)})"
        if is_line and element.bits * line <= 64 and self.pick(True, False):
            whole = f"u{element.bits * line}"
            return f"bitcast(line({element}, {line}), {self.value(whole, False, depth)})"
        source = self.pick(*(name for name in (*INTEGERS, *self.floats) if ELEMENTS[name].bits == element.bits))
        bits = f"bitcast({element}, {self.value(source, is_line, depth, FINITE if source != 'flex32' else TAME)})"
        return f"({bits} << 1)" if source in FLOATS else bits  # without the sign, which a zero need not keep

    def real(self, type, is_line, depth, grade):
        def sub(grade=grade, is_line=is_line):
            return self.value(type, is_line, depth, grade)

        # flex32 may compute with less precision, so that only values which f16 holds are sure to come through.
        if type == "flex32":
            grade = TAME
        a, b = sub(grade), sub(grade, is_line and self.pick(True, False))
        options = [f"min({a}, {b})", f"max({b}, {a})", f"clamp({a}, {b}, {self.constant(type, grade)})"]
        if grade < WILD:
            options += [f"(-{a})", f"abs({a})", f"sign({a})", f"fmin({a}, {b})", f"fmax({a}, {b})"]
            options += [f"{name}({a})" for name in ("floor", "ceil", "trunc", "round")]
            options.append(f"copysign({a}, where({b} < 0, {type}(-2), 0.5))")  # a zero need not keep its sign
        if grade == TAME or self.pick(True, False):
            return self.pick(*options)
        a, b, c = sub(TAME), sub(TAME, is_line and self.pick(True, False)), sub(TAME)
        divisor = self.pick(0.75, -1.25, 2, f"(abs({b}) + 0.25)" if ELEMENTS[type].mantissa > 7 else 4)
        exact = [f"{a} + {b}", f"{a} - {b}", f"{a} * {b}", f"{a} / 4", f"{a} // {divisor}", f"{a} % {divisor}"]
        exact += [f"fract({a})"] * (type != "flex32")
        if ELEMENTS[type].mantissa > 10:
            exact += [f"{a} * {b} + {c}", f"fma({a}, {b}, {c})", f"{a} - ({b} - {c})", f"mix({a}, {b}, {c})"]
        if self.pick(True, False, False, False):
            exact = [self.rounded(is_line, depth)]
        return f"{type}({self.pick(*exact)})"

    def rounded(self, is_line, depth):
        """A function that may err, where the exact result is a whole number, to which `round` brings it back."""
        a = self.value("f32", is_line, depth, TAME)
        v = f"(abs({self.value('f32', True, 0, TAME)}) + 0.25)"
        options = [f"cbrt({a} * {a} * {a}) * 4", f"log10(where({a} > 1, f32(1000), 0.01))"]
        if is_line:
            options.append(f"normalize({v}) * length({v}) * 4")
        else:
            left, right = (f"({self.value('f32', True, 0, TAME)}).{self.lanes_of_three()}" for _ in range(2))
            options += [f"length({v}) * length({v}) * 16"]
            options += [f"cross({left}, {right})[{self.pick(0, 1, 2)}] * 16"] * 2
        return f"round({self.pick(*options)})"

    def lanes_of_three(self):
        return "".join(self.pick(*"xyzw"[: self.palette.line]) for _ in range(3))

    def boolean(self, _, is_line, depth, grade):
        match self.pick("compare", "compare", "logic", "class"):
            case "compare":
                type = self.pick(*(name for name in (self.any_type(), "i32") if name != "bool"))
                a, b = self.value(type, is_line, depth), self.value(type, is_line and self.pick(True, False), depth)
                chained = f" <= {self.value(type, False, 0)}" if self.pick(False, False, True) else ""
                return f"({a} {self.pick('<', '<=', '>', '>=', '==', '!=')} {b}{chained})"
            case "class":
                return f"{self.pick('isnan', 'isinf')}({self.value(self.pick(*self.floats), is_line, depth, WILD)})"
        a, b = self.value("bool", is_line, depth), self.value("bool", is_line, depth)
        return self.pick(f"(not {a})", *(f"({a} {symbol} {b})" for symbol in ("and", "or", "&", "|", "^", "==", "!=")))
