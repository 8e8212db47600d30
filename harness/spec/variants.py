"""The `variants` key."""

import ast
from contextlib import suppress
from itertools import product

from harness.spec.case import Variant
from harness.spec.document import Node, entries, listed, text

_BOOLEANS = {"true": True, "false": False}


def parse_variants(node: Node | None) -> tuple[Variant, ...]:
    choices = {key.value: _values(values) for key, values in entries(node)}
    return tuple(dict(zip(choices, values, strict=True)) for values in product(*choices.values()))


def literal(node: Node) -> bool | int | float | str:
    scalar = text(node)
    if scalar.quoted:
        return scalar.value
    if scalar.value.lower() in _BOOLEANS:
        return _BOOLEANS[scalar.value.lower()]
    with suppress(ValueError, SyntaxError):
        if isinstance(number := ast.literal_eval(scalar.value), int | float):
            return number
    return scalar.value


def _values(node: Node) -> list[bool | int | float | str]:
    values = [literal(item) for item in listed(node)]
    if not values:
        raise node.place.error("a variant needs at least one value")
    if len(set(map(str, values))) < len(values):
        raise node.place.error("a value is listed twice", "Each value names one test.")
    return values
