"""Reading `call`: `total = ns::sum<$scalar>(x, n)`."""

import re
from collections.abc import Iterator

from cuda_harness.build.lexing import after_group
from cuda_harness.spec.case import CallSpec, Name
from cuda_harness.spec.document import Node, Text, listed, text
from cuda_harness.spec.expression import Expression

CALL_WORDS = ("host", "stream")
"""What its arguments may use, unless the case has a name like it."""
SCRIPT_WORDS = ("device",)
"""The same for a function in Python."""
_START = re.compile(r"\s*(?:(?P<results>\w+(?:\s*,\s*\w+)*)\s*=\s*)?(?P<function>[A-Za-z_:$][\w:$]*)\s*")
_HINT = "Write it as in C++: `scale(x, y, n)`, or `total = sum<float>(x, n)` where it returns a result."


def parse_calls(node: Node) -> tuple[CallSpec, ...]:
    if not listed(node):
        raise node.span.error("there is no call", _HINT)
    return tuple(map(_call, _rejoined(node)))


def _rejoined(node: Node) -> Iterator[Text]:
    """YAML cuts `[f(x, n), g(y)]` at every comma."""
    pieces: list[Text] = []
    for item in listed(node):
        pieces.append(text(item))
        whole = ", ".join(piece.value for piece in pieces)
        if item is listed(node)[-1] or 0 < whole.count("(") <= whole.count(")"):
            yield Text(pieces[0].span, whole)
            pieces = []


def _call(node: Text) -> CallSpec:
    source, span = node.value.rstrip().removesuffix(";").rstrip(), node.span
    if "<<<" in source:
        raise span.error(
            "this launches a kernel", "Call the host function that does, or write `launch` instead."
        )
    start = _START.match(source)
    opening = start.end() if start else 0
    if source.startswith("<", opening):
        opening = after_group(source, opening)
    if not start or not (arguments := re.compile(r"\s*\((.*)\)", re.S).fullmatch(source, opening)):
        raise span.error("expected a call of a function", _HINT)
    function = source[start.start("function") : opening].strip()
    args = Expression.parse("()", span)
    if arguments[1].strip():
        args = Expression.parse(
            arguments[1], span.within(arguments.start(1), len(arguments[1])), as_list=True
        )
    name = Name(" ".join(function.split()), span.within(start.start("function"), len(function)))
    return CallSpec(name, args, tuple(re.findall(r"\w+", start["results"] or "")))
