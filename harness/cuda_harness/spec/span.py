"""A span of a spec, and errors that point at it."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, replace
from difflib import get_close_matches
from pathlib import Path
from typing import Self

from cuda_harness.errors import CaseError

_EXCERPT = 160
"""The most characters of a line that an error shows."""


@dataclass(frozen=True)
class Span:
    path: Path
    key: str
    """As in `launch.grid`."""
    line: int
    column: int
    """Counted from 0, like `line`."""
    width: int
    line_text: str

    def within(self, offset: int, width: int) -> Self:
        """Part of the span; all of it where that part is on a later line."""
        return replace(self, column=self.column + offset, width=width) if 0 <= offset < self.width else self

    def error(self, problem: str, hint: str = "") -> CaseError:
        number = str(self.line + 1)
        heading = (
            f"{shown(self.path)}:{number}:{self.column + 1}: {self.key + ': ' if self.key else ''}{problem}"
        )
        skipped = self.column - _EXCERPT // 2 if self.column >= _EXCERPT else 0
        line, column = self.line_text[skipped : skipped + _EXCERPT], self.column - skipped
        marks = " " * column + "^" * max(1, min(self.width, len(line) - column))
        excerpt = f"   {number} | {line}\n   {' ' * len(number)} | {marks}"
        return CaseError(f"{heading}\n\n{excerpt}\n\n{hint}".rstrip())


def shown(path: Path | str) -> str:
    """Relative where that is shorter."""
    return min(str(path), os.path.relpath(path), key=len)


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    by_lower_case = {choice.lower(): str(choice) for choice in choices}
    nearest = get_close_matches(word.lower(), by_lower_case, n=1)
    return f"Did you mean {by_lower_case[nearest[0]]!r}? " if nearest else ""
