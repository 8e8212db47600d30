"""From `.loc` directives to lines of the user's own source."""

import codecs
import glob
import os
import re
from collections.abc import Sequence

from cuda_harness.findings import Location

_FILE = re.compile(r'^\s*\.file\s+(\d+)\s+"((?:[^"\\]|\\.)*)"', re.M)
_LOC = re.compile(r"\.loc\s+(\d+)\s+(\d+)\s+(\d+)(?:.*inlined_at\s+(\d+)\s+(\d+)\s+(\d+))?")


class LineTable:
    def __init__(self, text: str, library_dirs: Sequence[str]) -> None:
        prefixes = tuple(os.path.realpath(folder) + os.sep for folder in library_dirs)
        paths = {number: _unescape(path) for number, path in _FILE.findall(text)}
        self._user_files = {
            number: os.path.normpath(path)
            for number, path in paths.items()
            if not os.path.realpath(path).startswith(prefixes)
        }
        self._seen: dict[tuple[str, ...], Location | None] = {}
        self.current: Location | None = None

    def is_user_file(self, number: int) -> bool:
        return str(number) in self._user_files

    def enter_function(self) -> None:
        self._seen.clear()
        self.current = None

    def advance(self, directive: str) -> None:
        """Line 0, and library code that says nothing of its caller, keep the last real line."""
        if not (match := _LOC.match(directive)):
            return
        file, line = match[1], int(match[2])
        if file in self._user_files and line:
            location: Location | None = Location(self._user_files[file], line)
        else:
            location = self._seen.get(match.groups()[3:])
        self._seen[match.groups()[:3]] = location
        self.current = location or self.current


def _unescape(path: str) -> str:
    """Bytes outside ASCII are written as octal escapes, and those that are not UTF-8 as question marks."""
    path = os.fsdecode(codecs.decode(os.fsencode(path), "unicode_escape").encode("latin-1"))
    if "?" not in path or os.path.exists(path):
        return path
    spellings = glob.glob("*".join(map(glob.escape, re.split(r"\?+", path))))
    return next((each for each in sorted(spellings) if not each.isprintable()), path)
