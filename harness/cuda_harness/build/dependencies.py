"""All that a compile read or looked for, so that a cached one is used only while none of it has changed."""

import hashlib
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from cuda_harness.build import cache

LIST_SEARCH_PATH = "-Xcompiler=-Xpreprocessor,-v"
SEARCH_PATH = re.compile(
    r"^(?:ignoring |clang -cc1 |#include .* starts here).*?^End of search list\.\n", re.M | re.S
)
"""What that flag adds to the compiler's output."""
_FOLDER = re.compile(r'^ (/.*)|^ignoring \w+ directory "(/.*)"', re.M)
_TESTED_HEADER = re.compile(rb'(?i)has_include\w*\s*\(\s*[<"]([^>"\n]+)')
_COMPUTED_TEST = re.compile(rb'(?i)has_include\w*+(?!\s*\(\s*[<"]|\s*\))')
_INCLUDED_HEADER = re.compile(rb'#\s*include\w*\s*[<"]([^>"\n]+)')
_WORD = re.compile(r""""([^"]*)"|'([^']*)'|(\S+)""")
_OF_VENDORED_LIBRARIES = ("/cute/config.hpp", "/cutlass/cutlass.h")
"""Only their own folders count, as the user's headers may lie beside them."""
_LANDMARKS = ("/cuda_runtime_api.h", "/c10/macros/Macros.h", "/Python.h", "/pycuda-complex.hpp")
"""A header of each library that may lie anywhere, with the toolkit first."""
_GENERATED_BY_PYTORCH = "/torch/include/ATen/ops/"
"""Thousands of headers, which change only with the rest of it."""
_OPTIONS_FILE_FLAGS = ("-optf", "--options-file")


@dataclass(frozen=True)
class Dependencies:
    library_dirs: tuple[str, ...]
    files: dict[str, str]
    """A fingerprint of each file that was read, or may have been."""
    folders: frozenset[str]
    names: frozenset[str]
    """Any of these names may have been looked for in any of those folders."""
    found: frozenset[str]
    """Those that were there. One more may shadow a header, or answer a `__has_include`."""
    are_complete: bool
    """False where only the preprocessor can tell, as when a macro names the header that is tested for."""

    @classmethod
    def of(cls, listing: Path, output: str, wrapper: str, options: Sequence[str]) -> Self:
        """`listing` is the compile's make rule, and `output` what it printed."""
        listed = [name for name in _prerequisites(listing) if _GENERATED_BY_PYTORCH not in name]
        # nvcc misspells some names, such as those with a backslash.
        included = [name for name in listed if os.path.isabs(name) and os.path.isfile(name)]
        library_dirs = library_dirs_of(included)
        own = [*(file for file in included if not file.startswith(library_dirs)), *_options_files(options)]
        searched = [a or b for part in SEARCH_PATH.findall(output) for a, b in _FOLDER.findall(part)]
        folders = frozenset({*searched, *map(os.path.dirname, own)})
        texts = {file: Path(file).read_bytes() for file in (*included, *own)}
        command = os.fsencode(" ".join([wrapper, *options]))
        testing = (text for text in (command, *texts.values()) if b"has_include" in text.lower())
        tested = (name for text in testing for name in _TESTED_HEADER.findall(text))
        # The listing resolves the links of system headers, and lacks the twin of a `#pragma once` header.
        written = {os.fsdecode(name) for file in own for name in _INCLUDED_HEADER.findall(texts[file])}
        names = frozenset({*map(os.fsdecode, tested), *written, *_names_within(folders, included)})
        is_computed = any(map(_COMPUTED_TEST.search, [command, *map(texts.__getitem__, own)]))
        return cls(
            library_dirs,
            {file: _fingerprint(file, library_dirs) for file in (*texts, *_existing(folders, written))},
            folders,
            names,
            _existing(folders, names),
            are_complete=bool(searched) and included == listed and not is_computed,
        )

    def are_unchanged(self) -> bool:
        try:
            same = all(_fingerprint(file, self.library_dirs) == mark for file, mark in self.files.items())
        except OSError:
            return False
        return same and _existing(self.folders, self.names) == self.found


def library_dirs_of(included: Sequence[str]) -> tuple[str, ...]:
    found = [file.removesuffix(each) for each in _LANDMARKS for file in included if file.endswith(each)]
    found += (os.path.dirname(file) for file in included if file.endswith(_OF_VENDORED_LIBRARIES))
    # Those that are included as system headers have their links resolved.
    spellings = (spelling for folder in found for spelling in (folder, os.path.realpath(folder)))
    return (*dict.fromkeys(spellings), "/usr/include", "/usr/lib", str(cache.root()))


def _prerequisites(listing: Path) -> list[str]:
    """Less our wrapper, which is the first or lies beside the listing."""
    _, _, rule = os.fsdecode(listing.read_bytes()).partition(" : ")
    names = [line.rstrip("\\").strip().replace("\\ ", " ") for line in rule.splitlines()]
    return [name for name in names[1:] if os.path.dirname(name) != str(listing.parent)]


def _options_files(options: Iterable[str]) -> list[str]:
    """nvcc's own, and those that it hands on to other tools, at any depth."""
    files = list(_named_options_files(options))
    for file in files:
        words = map("".join, _WORD.findall(os.fsdecode(Path(file).read_bytes())))
        files += [nested for nested in _named_options_files(words) if nested not in files]
    return files


def _named_options_files(words: Iterable[str]) -> Iterator[str]:
    follows_the_flag = False
    for part in (part for word in words for part in re.split(r",|(?:^|(?<=\w))=(?=[-/@])", word)):
        if part.startswith("-"):
            follows_the_flag = part in _OPTIONS_FILE_FLAGS
        elif (follows_the_flag or part.startswith("@")) and os.path.isfile(part.removeprefix("@")):
            yield part.removeprefix("@")


def _names_within(folders: Iterable[str], files: Iterable[str]) -> Iterator[str]:
    """The preprocessor joins a folder and a name, and resolves the links of system headers."""
    prefixes = {f"{each.rstrip('/')}/" for folder in folders for each in (folder, os.path.realpath(folder))}
    for file in files:
        cuts = (slash.end() for slash in re.finditer("/", file))
        yield from (file[cut:] for cut in cuts if file[:cut] in prefixes)


def _existing(folders: Iterable[str], names: Iterable[str]) -> frozenset[str]:
    """Listing a folder rules out most of the hundreds of names at once."""
    by_first_part = defaultdict(list)
    for name in names:
        by_first_part[name.partition("/")[0]].append(name)
    candidates = (
        os.path.join(folder, name)
        for folder in map(os.path.realpath, filter(os.path.isdir, folders))
        for part in by_first_part.keys() & {"", ".", "..", *os.listdir(folder)}
        for name in by_first_part[part]
    )
    return frozenset(filter(os.path.isfile, candidates))


def _fingerprint(file: str, library_dirs: tuple[str, ...]) -> str:
    """Hashing the toolkit's hundreds of headers would cost more than the rest of a warm test."""
    if file.startswith(library_dirs):
        status = os.stat(file)
        return f"{status.st_size}:{status.st_mtime_ns}"
    return hashlib.sha256(Path(file).read_bytes()).hexdigest()
