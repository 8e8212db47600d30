"""Where each line of a module's source was written, once a script has formatted it and put it together."""

import ast
import json
import re
import warnings
from collections.abc import Iterable, Iterator, Sequence
from difflib import SequenceMatcher
from pathlib import Path
from typing import NamedTuple

from cuda_harness.findings import Location

_WORD = re.compile(r"\\[nt]|(\w+)")
"""An escape in a literal is no part of the word after it."""
_FIELD = re.compile(r"%(?:\(\w+\))?[\d.]*[sdifgr]\b|\$?\{+\w*\}+|\$\w+")
_LEAST_WORDS = 4
_LEAST_SHARE = 0.6


class Passage(NamedTuple):
    """A string literal, or a whole file of CUDA."""

    words: list[str]
    places: list[Location]
    """Of each word."""

    @classmethod
    def of(cls, text: str, file: Path, first_line: int = 1) -> "Passage":
        found = _words(_FIELD.sub(" ", text))
        return cls([word for word, _ in found], [Location(str(file), first_line + at) for _, at in found])


def passages_in(file: Path) -> Iterator[Passage]:
    text = file.read_text("utf-8", "replace")
    if file.suffix != ".py":
        yield Passage.of(text, file)
        return
    with warnings.catch_warnings(action="ignore"):
        nodes: list[ast.AST] = [ast.parse(file.read_bytes())]
    lines = text.encode().split(b"\n")
    for node in nodes:
        is_string = isinstance(node, ast.Constant) and isinstance(node.value, str | bytes)
        if isinstance(node, ast.expr) and (is_string or isinstance(node, ast.JoinedStr)):
            its = lines[node.lineno - 1 : node.end_lineno]
            its[-1] = its[-1][: node.end_col_offset]
            literal = b"\n".join(its)[node.col_offset :].decode(errors="replace")
            yield Passage.of(literal.lstrip("rbfuRBFU"), file, node.lineno)
        else:
            nodes += ast.iter_child_nodes(node)


def located(source: str, passages: Iterable[Passage], site: Location, elsewhere: Location | None) -> str:
    """With a `#line` before each line. One in no passage counts as `elsewhere`, or else as the one before.

    Of two passages that fit alike, that is taken which is nearer to `site`, where the source is compiled.
    """
    words = _words(source)
    places: dict[int, Location] = {}
    for passage, pairs in _matches([word for word, _ in words], passages, site, elsewhere is not None):
        for ours, its in pairs:
            places.setdefault(words[ours][1], passage.places[its])
    place, result = places[min(places)] if places else site, [""]
    for number, line in enumerate(source.split("\n")):
        place = places.get(number) or elsewhere or place
        if not result[-1].rstrip().endswith("\\"):
            result.append(f"#line {place.line} {json.dumps(place.file, ensure_ascii=False)}")
        result.append(line)
    return "\n".join(result[1:])


def _matches(
    words: Sequence[str], passages: Iterable[Passage], site: Location, only_whole: bool
) -> list[tuple[Passage, list[tuple[int, int]]]]:
    """The best first, each with the positions of the words that it has in common with the source."""
    found, known = [], set(words)
    for passage in passages:
        least = max(_LEAST_WORDS, len(passage.words) * (1 if only_whole else _LEAST_SHARE))
        if sum(word in known for word in passage.words) < least:
            continue
        blocks = SequenceMatcher(None, words, passage.words, len(words) > 5000).get_matching_blocks()
        pairs = [(ours + step, its + step) for ours, its, size in blocks for step in range(size)]
        if len(pairs) >= least and not (only_whole and len(blocks) > 2):
            first = passage.places[0]
            misfit = len(words) + len(passage.words) - 2 * len(pairs)
            found.append(((misfit, first.file != site.file, abs(site.line - first.line)), passage, pairs))
    return [(passage, pairs) for _, passage, pairs in sorted(found, key=lambda each: each[0])]


def _words(text: str) -> list[tuple[str, int]]:
    """Each with the number of its line, from 0."""
    lines = enumerate(text.split("\n"))
    return [(word, number) for number, line in lines for word in _WORD.findall(line) if word]
