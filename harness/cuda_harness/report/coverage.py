"""The lines that ran, over all the tests of a run or of several."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path

from cuda_harness.report.record import Results, TestRecord
from cuda_harness.report.words import counted

_CONTEXT = 3
"""Lines shown on either side of one that never ran."""


@dataclass
class SourceFile:
    path: str
    text: str = ""
    run: set[int] = field(default_factory=set)
    with_code: set[int] = field(default_factory=set)

    @property
    def missed(self) -> list[int]:
        return sorted(self.with_code - self.run)

    @property
    def stretches(self) -> list[range]:
        """Of missed lines, with none that ran between them."""
        groups = (
            list(lines)
            for is_run, lines in groupby(sorted(self.with_code), self.run.__contains__)
            if not is_run
        )
        return [range(lines[0], lines[-1] + 1) for lines in groups]

    @property
    def share_text(self) -> str:
        return f"{len(self.run):,} of {counted(len(self.with_code), 'line')} ran"

    @property
    def lines(self) -> list[str]:
        return [line.rstrip() for line in self.text.split("\n")]

    def excerpts(self) -> list[list[tuple[int, str, str]]]:
        """Around the missed lines: each line's number, its state and its text."""
        lines, missed = self.lines, set(self.missed)
        shown = {at for each in self.stretches for at in range(each.start - _CONTEXT, each.stop + _CONTEXT)}
        groups = groupby(enumerate(lines, 1), lambda numbered: numbered[0] in shown)
        return [
            [(at, "missed" if at in missed else "run" if at in self.run else "", text) for at, text in group]
            for is_shown, group in groups
            if is_shown
        ]


def source_files(runs: Sequence[Results]) -> list[SourceFile]:
    """A line has run if any test ran it."""
    files = _joined(test for results in runs for test in results.tests)
    for file in files:
        file.text = next((each.sources[file.path] for each in runs if file.path in each.sources), "")
    return files


def read_sources(tests: Iterable[TestRecord], root: Path) -> dict[str, str]:
    paths = (file.path for file in _joined(tests) if file.missed and (root / file.path).is_file())
    return {path: (root / path).read_text("utf-8-sig", errors="replace") for path in paths}


def stretch_text(lines: range) -> str:
    return f"{lines.start}-{lines[-1]}" if len(lines) > 1 else str(lines.start)


def lcov_lines(runs: Sequence[Results]) -> Iterator[str]:
    for file in source_files(runs):
        yield f"TN:\nSF:{file.path}\n"
        yield from (f"DA:{line},{int(line in file.run)}\n" for line in sorted(file.with_code))
        yield f"LF:{len(file.with_code)}\nLH:{len(file.run)}\nend_of_record\n"


def _joined(tests: Iterable[TestRecord]) -> list[SourceFile]:
    files: dict[str, SourceFile] = {}
    for path, lines in (item for test in tests for item in (test.coverage or {}).items()):
        file = files.setdefault(path, SourceFile(path))
        file.run.update(lines.run)
        file.with_code.update(lines.run, lines.missed)
    return [files[path] for path in sorted(files) if files[path].with_code]
