"""YAML as a tree of text that remembers where each piece stood.

Scalars stay text, so `n`, `on` and `1e-5` mean what the expression evaluator says they mean.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

import yaml

from harness.errors import CaseError
from harness.spec.place import Place, did_you_mean, shown

_QUOTING_HINT = "Put an expression in quotes if it holds ': ', or starts with a bracket or a quote."


@dataclass(frozen=True)
class Text:
    place: Place
    value: str
    quoted: bool = False


@dataclass(frozen=True)
class Items:
    place: Place
    items: tuple["Node", ...]


@dataclass(frozen=True)
class Table:
    place: Place
    entries: tuple[tuple[Text, "Node"], ...]


Node = Text | Items | Table


def read_document(path: Path) -> Node:
    try:
        text = path.read_text("utf-8-sig")
    except (OSError, UnicodeDecodeError) as error:
        raise CaseError(f"{shown(path)}: cannot read the spec: {error}") from None
    return _Reader(path, text).read()


def entries(node: Node | None) -> tuple[tuple[Text, Node], ...]:
    """A mapping's pairs. A key that is absent or left empty has none."""
    if isinstance(node, Table):
        return node.entries
    if node is None or (isinstance(node, Text) and not node.value):
        return ()
    raise node.place.error("expected a mapping", "Write one `name: value` on each line, indented.")


def fields(node: Node, known: Iterable[str], required: Iterable[str] = ()) -> dict[str, Node]:
    known = list(known)
    for key, _ in entries(node):
        if key.value not in known:
            hint = f"{did_you_mean(key.value, known)}The keys here are {', '.join(known)}."
            raise key.place.error(f"unknown key {key.value!r}", hint)
    found = {key.value: value for key, value in entries(node)}
    for name in required:
        if name not in found:
            raise node.place.error(f"the key {name!r} is missing")
    return found


def listed(node: Node | None) -> tuple[Node, ...]:
    """A list's items. A single value is a list of one."""
    if isinstance(node, Items):
        return node.items
    return () if node is None or (isinstance(node, Text) and not node.value) else (node,)


def text(node: Node) -> Text:
    if not isinstance(node, Text):
        raise node.place.error("expected a single value", _QUOTING_HINT)
    return node


class _Reader:
    def __init__(self, path: Path, source: str) -> None:
        self._path = path
        self._source = source
        self._lines = source.split("\n")

    def read(self) -> Node:
        try:
            for event in yaml.parse(self._source, yaml.BaseLoader):
                self._reject_tag(event)
            root = yaml.compose(self._source, yaml.BaseLoader)
        except yaml.MarkedYAMLError as error:
            mark = error.problem_mark
            assert mark is not None
            raise self._place("", mark.line, mark.column, 1).error(
                f"bad YAML: {error.problem}", _QUOTING_HINT
            ) from None
        except yaml.YAMLError as error:
            raise CaseError(f"{shown(self._path)}: bad YAML: {error}") from None
        if root is None:
            raise CaseError(f"{shown(self._path)}:1: the spec is empty")
        return self._convert(root, "")

    def _reject_tag(self, event: yaml.Event) -> None:
        if getattr(event, "tag", None) and (mark := event.start_mark):
            place = self._place("", mark.line, mark.column, 1)
            raise place.error(
                "YAML reads '!' as a tag, and tags are not allowed", "For negation write `not`."
            )

    def _place(self, key: str, line: int, column: int, width: int) -> Place:
        return Place(self._path, key, line, column, width, self._lines[min(line, len(self._lines) - 1)])

    def _convert(self, node: yaml.Node, key: str) -> Node:
        start, end = node.start_mark, node.end_mark
        last_column = end.column if end.line == start.line else len(self._lines[start.line])
        place = self._place(key, start.line, start.column, last_column - start.column)
        if isinstance(node, yaml.ScalarNode):
            quoted = node.style in ("'", '"')
            return Text(place.within(1, place.width - 2) if quoted else place, node.value, quoted)
        if isinstance(node, yaml.SequenceNode):
            return Items(place, tuple(self._convert(item, key) for item in node.value))
        return Table(place, tuple(self._pairs(node, key).values()))

    def _pairs(self, node: yaml.Node, parent: str) -> dict[str, tuple[Text, Node]]:
        pairs: dict[str, tuple[Text, Node]] = {}
        for key_node, value_node in node.value:
            key = text(self._convert(key_node, parent))
            if key.value in pairs:
                first = pairs[key.value][0].place.line + 1
                raise key.place.error(f"duplicate key {key.value!r}", f"It is on line {first} too. Keep one.")
            value = self._convert(value_node, f"{parent}.{key.value}" if parent else key.value)
            if isinstance(value, Text) and not value.value:
                value = replace(value, place=replace(key.place, key=value.place.key))
            pairs[key.value] = (key, value)
        return pairs
