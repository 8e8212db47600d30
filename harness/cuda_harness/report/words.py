"""Phrases that every format spells alike."""

import re
from collections.abc import Mapping

_CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_STRAY_BYTES = re.compile("[\ud800-\udfff]")
_WORKFLOW_COMMAND = re.compile(r"^([^\S\n]*)(?=::)", re.M)


def sizes_text(sizes: Mapping[str, int]) -> str:
    return ", ".join(f"{name}={value}" for name, value in sizes.items())


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def printable(text: str) -> str:
    """Spells out control characters, which a terminal would obey."""
    return _CONTROL_CHARACTERS.sub(lambda match: f"\\x{ord(match[0]):02x}", encodable(text))


def encodable(text: str) -> str:
    """Spells out the bytes of a file's name that are not UTF-8."""
    return _STRAY_BYTES.sub(lambda match: f"\\x{ord(match[0]) & 0xFF:02x}", text)


def for_log(text: str) -> str:
    """GitHub's runner obeys a line that starts with `::`, however indented, and `##[` anywhere."""
    return _WORKFLOW_COMMAND.sub(r"\1| ", text).replace("##[", "## [")


def first_line(text: str) -> str:
    return text.strip().partition("\n")[0]


def duration(seconds: float) -> str:
    if seconds < 120:
        return f"{seconds:.1f} s"
    return f"{seconds / 60:.0f} min"
