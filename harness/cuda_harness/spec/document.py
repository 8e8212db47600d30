"""A spec as a tree of text that remembers where each piece stood."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from cuda_harness.spec import hints
from cuda_harness.spec.span import Span, did_you_mean


@dataclass(frozen=True)
class Text:
    span: Span
    value: str
    quoted: bool = False


@dataclass(frozen=True)
class Items:
    span: Span
    items: tuple["Node", ...]


@dataclass(frozen=True)
class Table:
    span: Span
    entries: tuple[tuple[Text, "Node"], ...]


Node = Text | Items | Table


def entries(node: Node | None) -> tuple[tuple[Text, Node], ...]:
    """A mapping's pairs. A key that is absent or left empty has none."""
    if isinstance(node, Table):
        for key, value in node.entries:
            if _is_empty(value) and (hint := hints.for_tight_colon(key.value)):
                raise key.span.error(f"YAML reads {key.value!r} as one word", hint)
        return node.entries
    if node is None or _is_empty(node):
        return ()
    hint = hints.for_tight_colon(node.value) if isinstance(node, Text) else ""
    raise node.span.error("expected a mapping", hint or "Write one `name: value` on each line, indented.")


def fields(node: Node, known: Iterable[str], required: Sequence[str] = ()) -> dict[str, Node]:
    known = list(known)
    for key, value in entries(node):
        if key.value not in known:
            hint = f"{did_you_mean(key.value, known)}The keys here are {', '.join(known)}."
            was_cut_off = _is_empty(value) and key.span.line_text[: key.span.column].rstrip().endswith(",")
            raise key.span.error(
                f"unknown key {key.value!r}", hints.QUOTING_IN_BRACES if was_cut_off else hint
            )
    found = {key.value: value for key, value in entries(node)}
    for name in required:
        if name not in found:
            raise node.span.error(f"the key {name!r} is missing", f"Give {', '.join(required)}.")
    return found


def listed(node: Node | None) -> tuple[Node, ...]:
    """A list's items. A single value is a list of one."""
    if isinstance(node, Items):
        return node.items
    return () if node is None or _is_empty(node) else (node,)


def text(node: Node) -> Text:
    if not isinstance(node, Text):
        raise node.span.error("expected a single value", hints.QUOTING)
    return node


def _is_empty(node: Node) -> bool:
    return isinstance(node, Text) and node.value in (("",) if node.quoted else ("", "~", "null"))
