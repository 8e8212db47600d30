"""The numbers that a source spells out, as host code often chooses a kernel by one of them."""

import re
from math import prod
from pathlib import Path

from cuda_harness.build.lexing import COMMENT_OR_STRING
from cuda_harness.spec.case import Source

_INCLUDE = re.compile(r'^\s*#\s*include\s*"([^"]+)"', re.M)
_NUMBER = r"(?<![\w.])(?:0x[\da-f]{1,12}|[1-9]\d{0,14})[ul]*(?![\w.])"
_PRODUCT = re.compile(rf"({_NUMBER}(?:\s*\*\s*{_NUMBER})*)(?:\s*<<\s*(\d\d?)\b)?", re.I)


def literals(source: Source) -> set[int]:
    """In its files and the headers beside them, with `48 * 1024` and `1 << 20` worked out."""
    files, found = [source.path, *source.others], set()
    for file in files:
        text = source.text if file == source.path and source.text else file.read_text("utf-8", "replace")
        headers = (Path(file.parent, name).resolve() for name in _INCLUDE.findall(text))
        files += [header for header in headers if header.is_file() and header not in files]
        for factors, shift in _PRODUCT.findall(
            re.sub(COMMENT_OR_STRING, " ", text, flags=re.S).replace("'", "")
        ):
            found.add(
                prod(int(each.strip().rstrip("uUlL"), 0) for each in factors.split("*")) << int(shift or 0)
            )
    return found
