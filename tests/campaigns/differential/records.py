"""Random structs, and fault-free statements by which a unit reads and writes its own, `records[@, unit]`.

Units own neighbouring structs, which share words wherever a size is no multiple of four.
"""

from typing import NamedTuple

from differential.expressions import FINITE, Local
from differential.statements import Statements


class Member(NamedTuple):
    name: str
    type: str  # or the name of the struct before
    is_line: bool = False
    length: int | None = None


class Struct(NamedTuple):
    name: str
    members: tuple[Member, ...]
    align: int | None


def structs_of(choices, types):
    """`Inner`, and `Outer` that holds it. Half the files have narrow fields only, which gives the odd sizes."""
    pool = ["u8", "i8", "bool", "u16", "f16"] if choices.random() < 0.5 else [*types, *types, "u8", "i16", "u32", "f32"]

    def member(name):
        return Member(name, choices.choice(pool), choices.random() < 0.25, choices.choice([None, None, 1, 3, 4]))

    inner = Struct("Inner", tuple(map(member, "ab"[: choices.choice([1, 2, 2])])), None)
    members = [*map(member, "cde"), Member("inner", "Inner", False, choices.choice([None, 2, 3]))]
    choices.shuffle(members)
    return inner, Struct("Outer", tuple(members), choices.choice([None, None, None, 16]))


def declarations(palette):
    def spelt(member):
        type = f"line({member.type}, {palette.line})" if member.is_line else member.type
        return f'{member.name}: "{type}{[member.length] if member.length else ""}"'

    for name, members, align in palette.structs:
        yield f"  {name}: {{fields: {{{', '.join(map(spelt, members))}}}{f', align: {align}' if align else ''}}}"


class Records(Statements):
    def field(self, owner):
        """A place in it that holds a scalar or a line, as a local whose name is its text."""
        inner, outer = self.palette.structs
        member = self.pick(*outer.members)
        if member.type == "Inner":
            owner, member = self.indexed(owner, member), self.pick(*inner.members)
        place = Local(self.indexed(owner, member), member.type, member.is_line, FINITE)
        if member.is_line and self.pick(True, False, False):
            return place._replace(name=f"{place.name}[{self.small(self.palette.line)}]", is_line=False)
        return place

    def indexed(self, owner, member):
        index = member.length and self.pick(0, -1, self.small(member.length))
        return f"{owner}.{member.name}" + (f"[{index}]" if member.length else "")

    def constructed(self, struct, source):
        """Some of its fields are those of `source`, which may be where it is about to be stored."""

        def value(member):
            if self.pick(True, False):
                return f"{source}.{member.name}"
            if member.type == "Inner":
                return self.constructed(self.palette.structs[0], self.indexed(source, member))
            return self.value(member.type, member.is_line, 1)

        return f"{struct.name}({', '.join(f'{each.name}={value(each)}' for each in struct.members)})"

    def change(self, owner):
        for _ in range(self.pick(1, 2, 3)):
            place = self.field(owner)
            self.say(f"{place.name} = {self.like(place, 1)}")

    def record(self):
        own, name = "records[@, unit]", self.new("r").name
        match self.pick("fields", "fields", "whole", "variable", "array"):
            case "fields":
                self.change(own)
            case "whole":
                self.say(f"{own} = {self.constructed(self.palette.structs[1], own)}")
            case "variable":
                self.say(f"{name} = {self.pick(own, own, 'Outer()')}")
                with self.under(f"if {self.value('bool', False, 1)}:"):
                    self.say(f"{name} = {self.constructed(self.palette.structs[1], name)}")
                self.change(self.pick(name, name, own))
                self.say(f"{own} = {name}")
            case "array":
                self.say(f"{name} = array(Outer, 2, fill={own})")
                self.change(f"{name}[{self.small(2)}]")
                self.say(f"{own} = {name}[{self.small(2)}]")
        place = self.field(own)
        read = place._replace(name=self.new("v").name)
        self.say(f"{read.name} = {place.name}")
        self.locals.append(read)
