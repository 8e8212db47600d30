"""Buffer declarations: `column_major(float32[m, k]) = fill`."""

import re

from cuda_harness.spec.case import BufferSpec, Role
from cuda_harness.spec.document import Node, text
from cuda_harness.spec.expression import Expression

_DECLARATION = re.compile(
    r"\s*(?P<wrapped>column_major\s*\(\s*)?(?P<dtype>[$\w.]+)\s*\[(?P<shape>.*)\]\s*(?(wrapped)\))\s*", re.S
)
_AMBIGUOUS = {"float": "float32 or float64", "int": "int32 or int64", "complex": "complex64 or complex128"}


def parse_buffer(name: str, role: Role, node: Node) -> BufferSpec:
    source, span = text(node).value, node.span
    split = _assignment(source)
    match = _DECLARATION.fullmatch(source, 0, split)
    if not match or not match["shape"].strip():
        hint = "Write a dtype and a shape, and perhaps a fill: float32[rows, cols], or int32[1] = 0."
        hint += " A plain number belongs in `let`." * ("[" not in source)
        raise span.error("cannot read this buffer", hint)

    def part(start: int, end: int, as_list: bool = False) -> Expression:
        return Expression.parse(source[start:end], span.within(start, end - start), as_list)

    dtype = part(*match.span("dtype"))
    if dtype.text in _AMBIGUOUS:
        hint = f"Write {_AMBIGUOUS[dtype.text]}: C and NumPy disagree on its size."
        raise dtype.span.error(f"{dtype.text!r} is ambiguous", hint)
    fill = source[split + 1 :].strip()
    if split < len(source) and not fill:
        raise span.within(split, 1).error(
            "the fill is missing", "Write an expression, or `...` for seeded data."
        )
    seeded = fill == "..." or (role is Role.INPUT and split == len(source))
    has_fill = split < len(source) and not seeded
    return BufferSpec(
        name=name,
        role=role,
        dtype=dtype,
        shape=part(*match.span("shape"), as_list=True),
        column_major=bool(match["wrapped"]),
        fill=part(len(source.rstrip()) - len(fill), len(source)) if has_fill else None,
        seeded=seeded,
    )


def _assignment(source: str) -> int:
    """The position of the first `=` outside brackets, or the end."""
    depth = 0
    for position, character in enumerate(source):
        depth += (character in "([{") - (character in ")]}")
        if character == "=" and depth == 0:
            return position
    return len(source)
