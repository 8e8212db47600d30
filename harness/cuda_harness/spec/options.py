"""Flags for nvcc, which runs in a folder of its own."""

import os
import re
import shlex
from collections.abc import Iterable
from pathlib import Path

_PATH_FLAG = re.compile(
    r"(--include-path|--system-include|--pre-include|--options-file|--library-path|-isystem|-include|-optf|-I|-L)=?(.*)"
)
_SEARCHED_FOR = ("--pre-include", "-include")


def absolute_options(options: Iterable[str], folder: Path) -> tuple[str, ...]:
    """One word each, with paths made absolute against `folder`."""
    words = iter([word for option in options for word in _words(option, folder)])
    result = []
    for word in words:
        if match := _PATH_FLAG.fullmatch(word):
            flag, paths = match[1], (match[2] or next(words, "")).split(",")
            result += [flag, ",".join(_absolute(path, flag, folder) for path in paths)]
        else:
            result.append(word)
    return tuple(result)


def _words(option: str, folder: Path) -> list[str]:
    """`-I include` is two words, but a path with a space in it is one."""
    match = _PATH_FLAG.fullmatch(option)
    if match and match[2].strip() and (folder / match[2].strip()).exists():
        return [match[1], match[2].strip()]
    return shlex.split(option) if option.startswith("-") and " " in option else [option]


def _absolute(path: str, flag: str, folder: Path) -> str:
    target = folder / Path(path).expanduser()
    return path if flag in _SEARCHED_FOR and not target.exists() else os.path.normpath(target.absolute())
