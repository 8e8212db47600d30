"""A program's source as one text, with the user's own headers in place of their `#include` lines."""

import re
from collections.abc import Iterator
from pathlib import Path

from cuda_harness.build import Program
from cuda_harness.build.cache import digest
from cuda_harness.build.compiler import implicit_include_dirs, without_targets
from cuda_harness.build.lexing import COMMENT_OR_STRING
from cuda_harness.repro.literals import comment

_TOKEN = re.compile(
    rf"{COMMENT_OR_STRING}|^[ \t]*#[ \t]*(?:"
    r"""include[ \t]*(?P<header>"[^"\n]+"|<[^>\n]+>)|(?P<once>pragma[ \t]+once)\b"""
    r"|(?P<opens>if)|(?P<branches>el)|(?P<closes>endif))",
    re.M | re.S,
)
_GUARD = re.compile(r"\s*#\s*ifndef\s+(\w+)\s+#\s*define\s+\1\b.*#\s*endif\s*", re.S)
_MACRO_FLAG = re.compile(r"(-D|--define-macro)=?(.*)")
_FOLDER_FLAGS = ("-I", "--include-path", "-isystem", "--system-include")
_HEADER_FLAGS = ("-include", "--pre-include")


def inlined(program: Program, library_dirs: tuple[str, ...]) -> tuple[str, list[str]]:
    """The text, and the options that it could not absorb."""
    macros: list[tuple[str, str, str]] = []
    folders: list[Path] = []
    headers: list[str] = []
    kept: list[str] = []
    options = iter(without_targets(program.options))
    for option in options:
        if flag := _MACRO_FLAG.fullmatch(option):
            macros += (macro.partition("=") for macro in (flag[2] or next(options)).split(","))
        elif option in _FOLDER_FLAGS:
            names = next(options).split(",")
            folders += (Path(name) for name in names if not name.startswith(library_dirs))
            kept += (f"-I{name}" for name in names if name.startswith(library_dirs))
        elif option in _HEADER_FLAGS:
            headers += next(options).split(",")
        else:
            kept.append(option)
    inliner = _Inliner([*folders, *implicit_include_dirs(program)])
    lines = [f"#define {name} {value if equals else 1}" for name, equals, value in macros]
    lines += (inliner.expand(f'#include "{header}"', program.source) for header in headers)
    lines += (f"#define {name} {value}" for name, value in program.defines)
    lines.append(inliner.file(program.source, program.text))
    lines += map(inliner.file, program.other_sources)
    return "\n".join(lines), kept


class _Inliner:
    """Conditions are left to the compiler, as they differ between its passes for host and device."""

    def __init__(self, folders: list[Path]) -> None:
        self._folders = folders
        self._open: list[Path] = []
        self._present: list[set[Path]] = [set()]
        """For each enclosing `#if`, the include-once headers that are in the text already."""

    def file(self, path: Path, text: str | None = None) -> str:
        text = path.read_text("utf-8-sig", "surrogateescape") if text is None else text
        has_pragma = any(token["once"] for token in _TOKEN.finditer(text))
        has_guard = bool(_GUARD.fullmatch(re.sub(COMMENT_OR_STRING, " ", text, flags=re.S)))
        if has_pragma or has_guard:
            self._present[-1].add(path)
        self._open.append(path)
        text = self.expand(text, path, has_guard).strip("\n")
        self._open.pop()
        if has_pragma:
            guard = f"REPRO_ONCE_{digest([path])[:8].upper()}"
            text = f"#ifndef {guard}\n#define {guard}\n{text}\n#endif"
        return f"{comment(f'---- {path.name} ----')}\n{text}\n{comment(f'---- end of {path.name} ----')}\n"

    def expand(self, text: str, path: Path, has_guard: bool = False) -> str:
        depth = 0

        def replacement(token: re.Match[str]) -> str:
            nonlocal depth
            if token["header"]:
                return self._include(token["header"], path) or token[0]
            depth -= bool(token["closes"] or token["branches"])
            if depth >= has_guard:  # An include guard is no condition.
                if token["closes"] or token["branches"]:
                    self._present.pop()
                if token["opens"] or token["branches"]:
                    self._present.append(set())
            depth += bool(token["opens"] or token["branches"])
            return "" if token["once"] else token[0]

        return _TOKEN.sub(replacement, text)

    def _include(self, header: str, includer: Path) -> str | None:
        if (path := next(self._matches(header, includer), None)) is None:
            return None
        if path in self._open or any(path in present for present in self._present):
            return comment(f"{path.name} is above.") + "\n"
        return self.file(path)

    def _matches(self, header: str, includer: Path) -> Iterator[Path]:
        folders = [includer.parent] * header.startswith('"') + self._folders
        return (path.resolve() for folder in folders if (path := folder / header[1:-1]).is_file())
