"""Operands and initialisers, from text."""

import re
from collections.abc import Callable

from cuda_harness.errors import Unsupported
from cuda_harness.ptx.ir import Address, Group, Immediate, Operand, Register, Symbol, SymbolByte

Resolver = Callable[[str], Register | Symbol]

NAME = r"[A-Za-z_$%][\w$]*"
_CLOSERS = {"{": "}", "(": ")", "[": "]"}
_NAME_WITH_OFFSET = re.compile(rf"({NAME}(?:\.[a-z])?)\s*(?:([+-].*)|\[(\w+)\])?", re.S)
_FLOAT_BITS = re.compile(r"(-?)0([fFdD])([0-9a-fA-F]{8}|[0-9a-fA-F]{16})")
_INTEGER = re.compile(r"(0[xX][0-9a-fA-F]+|0[bB][01]+|\d+)U?")
_DECIMAL = re.compile(r"[+-]?(\d+\.\d*|\.\d+|\d+(?=[eE]))([eE][+-]?\d+)?")
_CONSTANT_EXPRESSION = re.compile(r"[\d\s+\-*()<>|&~^]+")
_INITIAL_ADDRESS = re.compile(rf"(?:(0[xX]\w+)\()?(generic\()?({NAME})\)?([+-]\d+)?\)?")


def split_list(text: str) -> list[str]:
    """Split at the commas that no bracket encloses."""
    parts: list[str] = []
    depth = 0
    for piece in text.split(","):
        if depth:
            parts[-1] += "," + piece
        else:
            parts.append(piece)
        depth += sum(piece.count(opener) - piece.count(closer) for opener, closer in _CLOSERS.items())
    return [part.strip() for part in parts] if text.strip() else []


def parse_operand(text: str, resolve: Resolver) -> Operand:
    if text[0] == "[":
        return _parse_address(text[1:-1].strip(), resolve)
    if (number := _parse_number(text)) is not None:
        return number
    if "|" in text:
        return Group("|", tuple(parse_operand(part.strip(), resolve) for part in text.split("|")))
    if text[0] in "{(":
        return Group(text[0], tuple(parse_operand(part, resolve) for part in split_list(text[1:-1])))
    if text[0] == "!":
        return Register(resolve(text[1:].strip()).name, negated=True)
    base, offset = _parse_name(text, resolve)
    if offset and isinstance(base, Register):
        raise Unsupported(f"cannot read the PTX operand {text!r}")
    return Symbol(base.name, offset) if offset else base


def parse_initializer(text: str) -> tuple[Immediate | Symbol | SymbolByte, ...]:
    items = text.replace("{", "").replace("}", "").split(",")
    return tuple(_parse_initial_value(item.strip()) for item in items if item.strip())


def _parse_initial_value(text: str) -> Immediate | Symbol | SymbolByte:
    if (number := _parse_number(text)) is not None:
        return number
    if not (match := _INITIAL_ADDRESS.fullmatch(text)):
        raise Unsupported(f"cannot read the PTX initialiser {text!r}")
    mask, generic, name, offset = match.groups()
    symbol = Symbol(name, int(offset or 0), generic=bool(generic))
    return SymbolByte(symbol, int(mask, 16)) if mask else symbol


def _parse_address(text: str, resolve: Resolver) -> Operand:
    if "," in text:
        return Group("[", tuple(parse_operand(part, resolve) for part in split_list(text)))
    if (number := _parse_number(text)) is not None:
        return Address(None, int(number.value))
    return Address(*_parse_name(text, resolve))


def _parse_name(text: str, resolve: Resolver) -> tuple[Register | Symbol, int]:
    match = _NAME_WITH_OFFSET.fullmatch(text)
    offset = _parse_number(match[2]) if match and match[2] else Immediate(0)
    if not match or match[3] or offset is None:
        raise Unsupported(f"cannot read the PTX operand {text!r}")
    return resolve(match[1]), int(offset.value)


def _parse_number(text: str) -> Immediate | None:
    if text[0] not in "0123456789+-.(~":
        return Immediate(32) if text == "WARP_SZ" else None
    if text.isdigit() and (text[0] != "0" or text == "0"):
        return Immediate(int(text))
    if match := _FLOAT_BITS.fullmatch(text):
        width = 32 if match[2] in "fF" else 64
        return Immediate(int(match[3], 16) ^ (bool(match[1]) << width - 1), width)
    if _DECIMAL.fullmatch(text):
        return Immediate(float(text))
    expression = _INTEGER.sub(lambda literal: str(_integer(literal[1])), text)
    if _CONSTANT_EXPRESSION.fullmatch(expression) and _INTEGER.search(text):
        return Immediate(int(eval(expression)))  # Digits and operators alone, which mean the same in Python.
    return None


def _integer(literal: str) -> int:
    return int(literal, 8) if literal.isdigit() and literal[0] == "0" else int(literal, 0)
