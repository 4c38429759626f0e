"""The types of a compiled library, as its compiler laid them out. It reads DWARF 4, in 64-bit little-endian ELF."""

import struct
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

from cubebuild.ir.types import ELEMENTS, Element, integer
from cubebuild.runtime.errors import NotEmulated

_ARRAY, _ENUM, _PARAMETER, _MEMBER, _TYPEDEF, _INHERITANCE = 0x01, 0x04, 0x05, 0x0D, 0x16, 0x1C
_FUNCTION, _UNION, _SUBRANGE, _BASE, _CONST, _VARIABLE = 0x15, 0x17, 0x21, 0x24, 0x26, 0x34
_RECORDS, _POINTERS = (0x02, 0x13, _UNION), (0x0F, 0x10, 0x42)
_NAME, _BYTE_SIZE, _BIT_SIZE, _UPPER_BOUND, _COUNT, _OFFSET = 0x03, 0x0B, 0x0D, 0x2F, 0x37, 0x38
_DECLARATION, _ENCODING, _TYPE = 0x3C, 0x3E, 0x49
_BOOLEAN, _FLOAT, _SIGNED = 2, 4, (5, 6)

_WIDTHS = {0x01: 8, 0x05: 2, 0x06: 4, 0x07: 8, 0x0B: 1, 0x0C: 1, 0x0E: 4, 0x10: 4, 0x13: 4, 0x17: 4, 0x19: 0, 0x20: 8}
_BLOCKS = {0x03: 2, 0x04: 4, 0x0A: 1, 0x09: 0, 0x18: 0}  # by the width of the length, where 0 is LEB128
_STRING, _STRING_OFFSET, _REFERENCE = 0x08, 0x0E, 0x13


class Member(NamedTuple):
    name: str  # empty for a base class or a parameter
    offset: int
    type: "CType"


class CType(NamedTuple):
    """A reference counts as a pointer, an enumeration as its integer, and a union as its largest member."""

    kind: Literal["scalar", "pointer", "array", "struct", "function", "void"]
    name: str = ""
    size: int = 0
    const: bool = False
    element: Element | None = None  # of a scalar
    target: "CType | None" = None  # of a pointer or an array
    length: int = 0
    members: tuple[Member, ...] = ()  # or a function's parameters


class _Entry(NamedTuple):
    tag: int
    attributes: dict[int, Any]
    children: list["_Entry"]


class DebugInfo:
    def __init__(self, library: bytes) -> None:
        if library[:6] != b"\x7fELF\x02\x01":
            raise NotEmulated("a file of your own is emulated only on 64-bit Linux")
        self._sections = dict(_sections(library))
        self._entries: dict[int, _Entry] = {}
        start = 0
        while start < len(self._sections[b".debug_info"]):
            start = self._read_unit(start)
        variables = (each for each in reversed(self._entries.values()) if each.tag == _VARIABLE)
        self._variables = {each.attributes.get(_NAME): each for each in variables}

    def type_of(self, variable: str) -> CType:
        return self._type(self._variables[variable.encode()], 0)

    def _read_unit(self, start: int) -> int:
        info, strings = self._sections[b".debug_info"], self._sections[b".debug_str"]
        length, version, table = struct.unpack_from("<IHI", info, start)
        end, at = start + 4 + int(length), start + 11
        if version != 4:  # from a library of the compiler's
            return end
        shapes, parents = _abbreviations(self._sections[b".debug_abbrev"], table), [_Entry(0, {}, [])]
        while at < end:
            place = at
            code, at = _leb128(info, at)
            if not code:
                parents.pop()
                continue
            tag, has_children, forms = shapes[code]
            entry = self._entries[place] = _Entry(tag, {}, [])
            for attribute, form in forms:
                value: Any
                if form == _STRING:
                    value = info[at : info.index(0, at)]
                    at += len(value) + 1
                else:
                    width = _WIDTHS.get(form, _BLOCKS.get(form) or None)
                    if width is None:
                        value, at = _leb128(info, at)
                    else:
                        value, at = int.from_bytes(info[at : at + width], "little"), at + width
                    if form in _BLOCKS:
                        at += value
                    elif form == _STRING_OFFSET:
                        value = strings[value : strings.index(0, value)]
                    elif form == _REFERENCE:
                        value += start
                entry.attributes[attribute] = value
            parents[-1].children.append(entry)
            if has_children:
                parents.append(entry)
        return end

    def _type(self, owner: _Entry, pointers: int) -> CType:
        """Of an entry that has one. Following only so many pointers ends the cycles."""
        if _TYPE not in owner.attributes or pointers > 2:
            return CType("void", "void")
        entry = self._entries[owner.attributes[_TYPE]]
        about = entry.attributes
        name, size = about.get(_NAME, b"").decode(errors="replace"), about.get(_BYTE_SIZE, 0)
        if entry.tag == _BASE or (entry.tag == _ENUM and _TYPE not in about):
            return CType("scalar", name, size, element=_element(about.get(_ENCODING), 8 * size, name))
        if entry.tag in _POINTERS:
            return CType("pointer", size=8, target=self._type(entry, pointers + 1))
        if entry.tag == _FUNCTION:
            parameters = (each for each in entry.children if each.tag == _PARAMETER)
            return CType("function", members=tuple(Member("", 0, self._type(each, 0)) for each in parameters))
        if entry.tag in _RECORDS:
            members = list(self._members(entry, pointers))
            if entry.tag == _UNION:
                members = sorted(members, key=lambda member: -member.type.size)[:1]
            return CType("struct", name, size, members=tuple(members))
        inner = self._type(entry, pointers)
        if entry.tag == _ARRAY:
            for axis in (each.attributes for each in reversed(entry.children) if each.tag == _SUBRANGE):
                length = axis.get(_COUNT, axis.get(_UPPER_BOUND, -1) + 1)
                inner = CType("array", size=length * inner.size, const=inner.const, target=inner, length=length)
        if entry.tag == _ENUM or (entry.tag == _TYPEDEF and inner.kind == "struct" and not inner.name):
            return inner._replace(name=name)
        return inner._replace(const=True) if entry.tag == _CONST else inner

    def _members(self, record: _Entry, pointers: int) -> Iterator[Member]:
        for each in record.children:
            if each.tag in (_MEMBER, _INHERITANCE) and _DECLARATION not in each.attributes:
                name, held = each.attributes.get(_NAME, b"").decode(errors="replace"), self._type(each, pointers)
                if _BIT_SIZE in each.attributes:
                    held = CType("scalar", "a bit field", held.size)
                yield Member(name, each.attributes.get(_OFFSET, 0), held)


def _element(encoding: int | None, bits: int, name: str) -> Element | None:
    if encoding == _BOOLEAN:
        return ELEMENTS["bool"]
    if encoding == _FLOAT:
        return ELEMENTS.get("bf16" if "bf16" in name else f"f{bits}")
    return integer(bits, encoding in _SIGNED) if bits in (8, 16, 32, 64) else None


def _sections(library: bytes) -> Iterator[tuple[bytes, bytes]]:
    table, size, count, names = struct.unpack_from("<40xQ10xHHH", library)
    headers = [struct.unpack_from("<I20xQQ", library, table + number * size) for number in range(count)]
    for name, start, length in headers:
        name += headers[names][1]
        yield library[name : library.index(0, name)], library[start : start + length]


def _abbreviations(table: bytes, at: int) -> dict[int, tuple[int, int, list[tuple[int, int]]]]:
    """By its code, the shape of an entry: its tag, whether it has children, and the form of each attribute."""
    shapes = {}
    while table[at]:
        numbers: list[int] = []
        while len(numbers) < 5 or numbers[-2:] != [0, 0] or len(numbers) % 2 == 0:
            number, at = _leb128(table, at)
            numbers.append(number)
        shapes[numbers[0]] = numbers[1], numbers[2], list(zip(numbers[3:-2:2], numbers[4:-2:2], strict=True))
    return shapes


def _leb128(content: bytes, at: int) -> tuple[int, int]:
    value = shift = 0
    while content[at] & 0x80:
        value, shift, at = value | (content[at] & 0x7F) << shift, shift + 7, at + 1
    return value | content[at] << shift, at + 1
