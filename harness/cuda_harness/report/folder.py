"""Writes the report files so that a reader never sees half of one."""

import os
import tempfile
from collections.abc import Iterable
from pathlib import Path

from cuda_harness.report.coverage import lcov_lines
from cuda_harness.report.html import render_html
from cuda_harness.report.markdown import render_markdown
from cuda_harness.report.record import Results
from cuda_harness.report.store import json_lines

REPORT_NAMES = ("results.json", "matrix.md", "index.html", "lcov.info")


class UnwritableFolder(Exception):
    """The message names the folder and the cause."""


def prepare_folder(folder: Path) -> None:
    """Finds out now, rather than after a night's work, whether reports can be written."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise UnwritableFolder(f"cannot write reports to {folder}: {error.strerror}") from None
    for name in REPORT_NAMES:
        if (folder / name).is_dir():
            raise UnwritableFolder(f"cannot write reports to {folder}: {name} is a folder")


def write_reports(results: Results, folder: Path) -> None:
    # The record goes first: a fault in rendering must not cost the run its results.
    replace_file(folder / "results.json", json_lines(results))
    replace_file(folder / "lcov.info", lcov_lines([results]))
    replace_file(folder / "matrix.md", [render_markdown(results)])
    replace_file(folder / "index.html", [render_html(results)])


def replace_file(path: Path, pieces: Iterable[str]) -> None:
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with draft.open("w", encoding="utf-8", errors="backslashreplace") as file:
                file.writelines(pieces)
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise UnwritableFolder(f"cannot write {path}: {error.strerror}") from None
