"""The `variants` key."""

import ast
import re
import warnings
from contextlib import suppress
from itertools import product
from math import prod

from cuda_harness.spec.case import Variant
from cuda_harness.spec.document import Node, Text, entries, listed, text

MOST_VARIANTS = 4096
_POWER = re.compile(r"[1-9]\d{0,3} *(?:\*\*|<<) *[1-9]\d?(?: *[-+] *[1-9]\d{0,8})?", re.ASCII)
_NUMBER = re.compile(r"[-+]?[\d.][\w.+-]{0,63}")
_BOOLEANS = {"true": True, "false": False}


def parse_variants(node: Node | None) -> tuple[Variant, ...]:
    choices = {key.value: _values(values) for key, values in entries(node)}
    if node is not None and (count := prod(map(len, choices.values()))) > MOST_VARIANTS:
        hint = "Each is a test. Let `sizes` draw what needs no compile of its own, or split the case."
        problem = f"a case may have at most {MOST_VARIANTS:,} combinations of variants"
        raise node.span.error(problem + (f", not {count:,}" if count < 10**12 else ""), hint)
    return tuple(dict(zip(choices, values, strict=True)) for values in product(*choices.values()))


def literal(node: Node) -> bool | int | float | str:
    scalar = text(node)
    if scalar.quoted:
        return scalar.value
    if scalar.value.lower() in _BOOLEANS:
        return _BOOLEANS[scalar.value.lower()]
    if _POWER.fullmatch(scalar.value):
        return int(eval(scalar.value))
    with suppress(ValueError, SyntaxError), warnings.catch_warnings(action="ignore"):
        if _NUMBER.fullmatch(scalar.value) and isinstance(
            number := ast.literal_eval(scalar.value), int | float
        ):
            return number
    return scalar.value


def _values(node: Node) -> list[bool | int | float | str]:
    if isinstance(node, Text) and not node.quoted and "," in node.value:
        raise node.span.error("expected a list", f"Write [{node.value}], or quote it if it is one value.")
    for item in map(text, listed(node)):
        if not item.quoted and re.search(r"[A-Za-z_]\w*(?:\([^)]*|<[^>]*)$", item.value[-200:]):
            raise item.span.error("YAML cut this value at a comma", "Put it in quotes.")
    values = [literal(item) for item in listed(node)]
    if not values:
        raise node.span.error("a variant needs at least one value")
    if len(set(map(str, values))) < len(values):
        raise node.span.error("a value is listed twice", "Each value names one test.")
    return values
