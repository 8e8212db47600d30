"""The little that is read from C++ without a compiler."""

import re

COMMENT_OR_STRING = (
    r"//(?:\\\n|[^\n])*|/\*.*?\*/"
    r"""|R"(?P<delimiter>[^\s()\\]*)\(.*?\)(?P=delimiter)"|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])'"""
)
"""A pattern, for `re.S`. Matching these first keeps a search out of them."""
_CLOSING = {"(": ")", "[": "]", "{": "}", "<": ">"}


def after_group(text: str, start: int) -> int:
    """The position after the bracket that closes the one at `start`."""
    opening = text[start]
    closing = _CLOSING[opening]
    depth = 0
    for position in range(start, len(text)):
        depth += (text[position] == opening) - (text[position] == closing)
        if not depth:
            return position + 1
    return len(text)


def split_list(text: str) -> list[str]:
    """At the commas that no bracket encloses."""
    items, depth = [""], 0
    for token in re.findall(r"<<|.", " ".join(text.split())):
        depth += (token in _CLOSING) - (token in _CLOSING.values())
        if token == "," and not depth:
            items.append("")
        else:
            items[-1] += token
    return [item.strip() for item in items if item.strip()]
