"""Where the debug information of `nvcc -G` says that local variables lie. It is DWARF, spelt as PTX data."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import IntEnum
from math import prod
from typing import Any, NamedTuple

_DATA = re.compile(r"\.b(8|16|32|64)\s+([^\n]+)")
_DEPOT = "__local_depot"
_IS_DEPOT = 1 << 63
"""With its number, this stands for a depot's address."""
_ADDRESS_PLUS_CONSTANT = re.compile(rb"\x03(.{7}\x80)\x23([\x80-\xff]*[\x00-\x7f])", re.S)

# By form.
_FIXED_BYTES = {1: 8, 5: 2, 6: 4, 7: 8, 11: 1, 12: 1, 14: 4, 16: 8, 17: 1, 18: 2, 19: 4, 20: 8, 23: 4, 25: 0}
_LENGTH_BYTES = {3: 2, 4: 4, 10: 1}
_STRING, _VARIABLE_LENGTH_BLOCKS = 8, (9, 24)


class _Tag(IntEnum):
    ARRAY = 0x01
    POINTER = 0x0F
    REFERENCE = 0x10
    TYPEDEF = 0x16
    CONST = 0x26
    VOLATILE = 0x35
    RVALUE_REFERENCE = 0x42


class _Attribute(IntEnum):
    LOCATION = 0x02
    NAME = 0x03
    BYTE_SIZE = 0x0B
    UPPER_BOUND = 0x2F
    ABSTRACT_ORIGIN = 0x31
    COUNT = 0x37
    FILE = 0x3A
    TYPE = 0x49


class Local(NamedTuple):
    offset: int
    nbytes: int
    name: str
    file: int
    """The number of its `.file` directive."""


@dataclass(slots=True)
class _Entry:
    tag: int
    attributes: dict[int, Any]
    children: list["_Entry"] = field(default_factory=list)


def locals_by_depot(text: str) -> dict[str, list[Local]]:
    """A depot is the one array that holds all the local memory of a function."""
    found = defaultdict(list)
    entries = _entries(text) if re.search(rf"\.b64\s+{_DEPOT}", text) else {}
    for entry in entries.values():
        location = entry.attributes.get(_Attribute.LOCATION)
        if isinstance(location, bytes) and (match := _ADDRESS_PLUS_CONSTANT.fullmatch(location)):
            # An inlined function's variables refer to their one declaration.
            declared = entries.get(entry.attributes.get(_Attribute.ABSTRACT_ORIGIN, -1), entry).attributes
            name, nbytes = declared.get(_Attribute.NAME), _size(declared, entries)
            if isinstance(name, str) and nbytes:
                depot = f"{_DEPOT}{int.from_bytes(match[1], 'little') - _IS_DEPOT}"
                found[depot].append(
                    Local(_Reader(match[2]).number(), nbytes, name, declared.get(_Attribute.FILE, 0))
                )
    return found


def _size(typed: dict[int, Any], entries: dict[int, _Entry]) -> int:
    """Of the type that these attributes refer to. 0 if it is not known."""
    type_ = entries.get(typed.get(_Attribute.TYPE, -1))
    match type_ and type_.tag:
        case _Tag.POINTER | _Tag.REFERENCE | _Tag.RVALUE_REFERENCE:
            return 8
        case _Tag.TYPEDEF | _Tag.CONST | _Tag.VOLATILE if type_:
            return _size(type_.attributes, entries)
        case _Tag.ARRAY if type_:
            axes = (axis.attributes for axis in type_.children)
            lengths = (each.get(_Attribute.COUNT, each.get(_Attribute.UPPER_BOUND, -1) + 1) for each in axes)
            return int(prod(lengths)) * _size(type_.attributes, entries)
    return int(type_.attributes.get(_Attribute.BYTE_SIZE, 0)) if type_ else 0


class _Reader:
    def __init__(self, data: bytes) -> None:
        self.data, self.position = data, 0

    def take(self, count: int) -> bytes:
        self.position += count
        return self.data[self.position - count : self.position]

    def number(self) -> int:
        """LEB128."""
        value, shift = 0, 0
        while True:
            byte = self.data[self.position]
            self.position += 1
            value |= (byte & 0x7F) << shift
            if byte < 0x80:
                return value
            shift += 7

    def value(self, form: int) -> object:
        if form in _FIXED_BYTES:
            return int.from_bytes(self.take(_FIXED_BYTES[form]), "little")
        if form in _LENGTH_BYTES:
            return self.take(int.from_bytes(self.take(_LENGTH_BYTES[form]), "little"))
        if form == _STRING:
            return self.take(self.data.index(0, self.position) + 1 - self.position)[:-1].decode(
                errors="replace"
            )
        return self.take(self.number()) if form in _VARIABLE_LENGTH_BLOCKS else self.number()


def _entries(text: str) -> dict[int, _Entry]:
    """By offset. nvcc writes one compilation unit."""
    layouts = dict(_abbreviations(_Reader(_section(text, "abbrev"))))
    reader = _Reader(_section(text, "info"))
    end = 4 + int.from_bytes(reader.take(11)[:4], "little")
    entries, parents = {}, [_Entry(0, {})]
    while (offset := reader.position) < end:
        if not (code := reader.number()):
            del parents[max(len(parents) - 1, 1) :]
            continue
        tag, has_children, forms = layouts[code]
        entry = entries[offset] = _Entry(tag, {attribute: reader.value(form) for attribute, form in forms})
        parents[-1].children.append(entry)
        parents += [entry] * has_children
    return entries


def _abbreviations(reader: _Reader) -> Iterator[tuple[int, tuple[int, int, list[tuple[int, int]]]]]:
    while code := reader.number():
        tag, has_children = reader.number(), reader.number()
        yield code, (tag, has_children, list(iter(lambda: (reader.number(), reader.number()), (0, 0))))


def _section(text: str, name: str) -> bytes:
    data = bytearray()
    for body in re.findall(rf"\.section\s+\.debug_{name}\s*{{([^}}]*)}}", text):
        for bits, items in _DATA.findall(body):
            if bits == "8":
                data += bytes(map(int, items.split(",")))
            else:
                data += b"".join(
                    _word(item.strip()).to_bytes(int(bits) // 8, "little") for item in items.split(",")
                )
    return bytes(data)


def _word(item: str) -> int:
    """Any other symbol counts as 0, which is right for an offset into a section."""
    if item.startswith(_DEPOT):
        return _IS_DEPOT + int(item.removeprefix(_DEPOT))
    number = item.rpartition("+")[2]
    return int(number) if number.isdigit() else 0
