"""From a spec's bytes to its tree.

Scalars stay text, so `n`, `on` and `1e-5` mean what the expression evaluator says they mean.
"""

import json
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import yaml

from cuda_harness.errors import CaseError
from cuda_harness.spec import hints
from cuda_harness.spec.document import Items, Node, Table, Text, entries, listed, text
from cuda_harness.spec.span import Span, shown

MOST_BYTES = 256 << 10
MOST_LEVELS = 32
MOST_VALUES = 20_000
"""These hold with every alias written out, too."""

_LINE_BREAK = re.compile("\r\n|[\n\r\x85\u2028\u2029]")
_DATA_HINT = "Make data in reference.py, or load it there from a file."


def read_document(path: Path) -> Node:
    try:
        with path.open("rb") as file:
            data = file.read(MOST_BYTES + 1)
    except OSError as error:
        raise CaseError(f"{shown(path)}: cannot read the spec: {error.strerror}") from None
    if len(data) > MOST_BYTES:
        raise CaseError(f"{shown(path)}:1: a spec may have at most {MOST_BYTES >> 10} KiB\n\n{_DATA_HINT}")
    encoding = json.detect_encoding(data)  # YAML tells UTF-8, -16 and -32 apart by the same rules.
    reader = _Reader(path, data.decode(encoding, "replace"))
    try:
        data.decode(encoding)
    except UnicodeDecodeError:
        span = reader.span_of("\N{REPLACEMENT CHARACTER}")
        raise span.error("this character is not UTF-8", "Save the file as UTF-8.") from None
    return reader.read()


class _Reader:
    def __init__(self, path: Path, source: str) -> None:
        self._path = path
        self._lines = _LINE_BREAK.split(source)
        self._values = self._characters = 0

    def read(self) -> Node:
        self._check_indentation()
        # PyYAML refuses a tab even where YAML allows one: after a colon, or before a comment.
        # No-break spaces come with text that was copied from a web page.
        self._lines = [re.sub("[\t\N{NO-BREAK SPACE}]", " ", line) for line in self._lines]
        source = "\n".join(self._lines)
        try:
            self._check_events(yaml.parse(source, yaml.BaseLoader))
            root = yaml.compose(source, yaml.BaseLoader)
        except yaml.MarkedYAMLError as error:
            raise self._syntax_error(error) from None
        except yaml.reader.ReaderError as error:
            span = self.span_of(source[error.position])
            raise span.error(
                f"the character {source[error.position]!r} is not allowed", "Delete it."
            ) from None
        except (ValueError, OverflowError) as error:
            raise self.span_of("\\U").error(f"bad YAML: {error}", hints.SINGLE_QUOTES) from None
        if root is None:
            raise CaseError(
                f"{shown(self._path)}:1: the spec is empty\n\n`cuda-harness new` writes a first one."
            )
        return self._convert(root, "", 1)

    def span_of(self, part: str) -> Span:
        line = next((number for number, line in enumerate(self._lines) if part in line), 0)
        return self._span("", line, max(self._lines[line].find(part), 0), len(part))

    def _check_indentation(self) -> None:
        for number, line in enumerate(self._lines):
            if tab := re.match(r" *(\t)\s*[^\s#]", line):
                span = self._span("", number, tab.start(1), 1)
                raise span.error("this line is indented with a tab", "YAML allows only spaces there.")

    def _check_events(self, events: Iterator[yaml.Event]) -> None:
        """Before composing, which recurses and forgets tags."""
        depth = 0
        for event in events:
            assert event.start_mark is not None
            span = self._span("", event.start_mark.line, event.start_mark.column, 1)
            if getattr(event, "tag", None):
                raise span.error("YAML reads '!' as a tag, and tags are not allowed", hints.NEGATION)
            if isinstance(event, yaml.ScalarEvent) and event.anchor and not (event.value or event.style):
                raise span.error("YAML reads '&' as an anchor", hints.ADDRESS)
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
            self._check_limits(span, depth)
        self._values = 0

    def _check_limits(self, span: Span, depth: int) -> None:
        self._values += 1
        if depth > MOST_LEVELS:
            hint = "Flatten it. An alias inside its own anchor nests without end."
            raise replace(span, key="").error(f"a spec may nest at most {MOST_LEVELS} levels", hint)
        if self._values > MOST_VALUES or self._characters > MOST_BYTES:
            limits = f"{MOST_VALUES:,} values and {MOST_BYTES >> 10} KiB"
            raise span.error(f"with its aliases written out, a spec may have at most {limits}", _DATA_HINT)

    def _syntax_error(self, error: yaml.MarkedYAMLError) -> CaseError:
        marks = [mark for mark in (error.context_mark, error.problem_mark) if mark]
        # What is left open is noticed only on a later line.
        is_open = any(word in (error.context or "") for word in ("flow", "quoted", "simple key"))
        mark = marks[0] if is_open and marks[0].line != marks[-1].line else marks[-1]
        span = self._span("", mark.line, mark.column, 1)
        problem = error.problem or ""
        if problem.startswith("but "):  # PyYAML has put the start of the sentence in the context.
            problem = f"{error.context} {problem}"
        if span.line and hints.for_tight_colon(above := self._lines[span.line - 1]):
            span = self._span("", span.line - 1, above.index(":"), 1)  # It ran on into the next line.
        return span.error(f"bad YAML: {problem}", hints.for_yaml(problem, span.line_text))

    def _span(self, key: str, line: int, column: int, width: int) -> Span:
        line = min(line, len(self._lines) - 1)
        return Span(self._path, key, line, column, width, self._lines[line])

    def _convert(self, node: yaml.Node, key: str, depth: int) -> Node:
        start, end = node.start_mark, node.end_mark
        last_column = end.column if end.line == start.line else len(self._lines[start.line])
        span = self._span(key, start.line, start.column, last_column - start.column)
        self._check_limits(span, depth - isinstance(node, yaml.ScalarNode))
        if isinstance(node, yaml.ScalarNode):
            return self._scalar(node, span)
        if isinstance(node, yaml.SequenceNode):
            items = tuple(self._convert(item, key, depth + 1) for item in node.value)
            for item in items:
                _refuse_thousands(item, r"0\d\d")
            return Items(span, items)
        return Table(span, self._pairs(node, key, depth + 1))

    def _scalar(self, node: yaml.ScalarNode, span: Span) -> Text:
        self._characters += len(node.value)
        if re.search("[\0\ud800-\udfff]", node.value):
            raise span.error("this escape gives a character that is not allowed", hints.SINGLE_QUOTES)
        quoted = node.style in ("'", '"')
        return Text(span.within(1, span.width - 2) if quoted else span, node.value, quoted)

    def _pairs(self, node: yaml.Node, parent: str, depth: int) -> tuple[tuple[Text, Node], ...]:
        pairs: dict[str, tuple[Text, Node]] = {}
        for key_node, value_node in node.value:
            key = text(self._convert(key_node, parent, depth))
            key = replace(key, value=unicodedata.normalize("NFKC", key.value))  # As Python reads a name.
            value = self._convert(value_node, f"{parent}.{key.value}" if parent else key.value, depth)
            if isinstance(value, Text) and not value.value:
                if _rejoin(pairs, key):
                    continue
                _refuse_thousands(key, r"\d\d\d")
                value = replace(value, span=replace(key.span, key=value.span.key))
            if key.value in pairs:
                first = pairs[key.value][0].span.line + 1
                raise key.span.error(f"duplicate key {key.value!r}", f"It is on line {first} too. Keep one.")
            pairs[key.value] = (key, value)
        _, merged = pairs.pop("<<", (None, None))
        inherited = {pair[0].value: pair for table in reversed(listed(merged)) for pair in entries(table)}
        return tuple((inherited | pairs).values())


def _rejoin(pairs: dict[str, tuple[Text, Node]], piece: Text) -> bool:
    """YAML cuts `{max: min(a, b)}` at the comma, and takes `b)` for a key."""
    key, value = next(reversed(pairs.values()), (piece, None))
    if not isinstance(value, Text) or value.quoted or value.value.count("(") <= value.value.count(")"):
        return False
    span = replace(value.span, width=piece.span.column + piece.span.width - value.span.column)
    rest = repr(piece.value) if piece.quoted else piece.value
    pairs[key.value] = (key, Text(span, f"{value.value}, {rest}"))
    return True


def _refuse_thousands(node: Node, group: str) -> None:
    """Between brackets, YAML cuts `1,000` in two."""
    span = node.span
    if isinstance(node, Text) and re.match(rf"{group}\b", node.value):
        for number in hints.THOUSANDS.finditer(span.line_text):
            if number.start() < span.column < number.end():
                span = replace(span, column=number.start(), width=len(number[0]))
                raise span.error(*hints.for_thousands(number[0]))
