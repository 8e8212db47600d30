"""Puts users' text into GitHub's Markdown as text.

It always goes in as code: backslashes would stop emphasis and tags, but not @mentions, #123 or bare links.
"""

import re
from collections.abc import Iterable, Sequence

from cuda_harness.report.words import printable


def code(text: str) -> str:
    text = " ".join(printable(text).splitlines()) or " "
    ticks = _backticks_longer_than_any_in(text, at_least=1)
    padding = " " if "`" in text else ""
    return f"{ticks}{padding}{text}{padding}{ticks}"


def code_block(text: str) -> str:
    fence = _backticks_longer_than_any_in(text, at_least=3)
    return f"{fence}text\n{printable(text)}\n{fence}"


def table(header: Sequence[str], rows: Iterable[Sequence[str]], centred: range = range(0)) -> str:
    rule = [":-:" if column in centred else "---" for column in range(len(header))]
    return "\n".join(_table_row(cells) for cells in (header, rule, *rows))


def bullets(items: Iterable[str]) -> str:
    return "\n".join(f"- {item}" for item in items)


def _table_row(cells: Sequence[str]) -> str:
    # A bar ends a cell even inside code.
    return "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |"


def _backticks_longer_than_any_in(text: str, at_least: int) -> str:
    return "`" * max([at_least, *(len(run) + 1 for run in re.findall("`+", text))])
