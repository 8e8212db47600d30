"""Guesses about a kernel, from the look of its body."""

import re
from enum import Enum, auto

from cuda_harness.build.lexing import after_group


class Use(Enum):
    """What a kernel does through a pointer."""

    READS = auto()
    WRITES = auto()
    UPDATES = auto()
    ACCUMULATES = auto()


def is_planar(body: str) -> bool:
    return bool(re.search(r"\bthreadIdx\s*\.\s*y\b", body))


def has_rows_of_blocks(body: str) -> bool:
    return bool(re.search(r"\bblockIdx\s*\.\s*y\b", body))


def has_one_block(body: str) -> bool:
    return "threadIdx" in body and not re.search(r"blockIdx|this_grid", body)


def has_dynamic_shared(body: str) -> bool:
    return bool(re.search(r"\bextern\s+(?:\w+\s+)*__shared__|__shared__\s+extern", body))


def usual_block(body: str) -> int:
    """Its extent along x. A shared array often has an element for each thread."""
    array = re.search(r"__shared__[^;\[]*\[[\s(]*(\d+)[\s)]*\]\s*(?:\[[\s(]*(\d*))?", body)
    length, row = (int(array[1]), array[2]) if array else (0, None)
    if is_planar(body):
        return length if row == str(length) and length <= 32 else 16
    return length if row is None and length in range(64, 1025, 32) else 256


def in_row_major_order(sizes: list[str]) -> list[str]:
    return sorted(sizes, key=lambda name: bool(re.search(r"(?i:width|col|^w$|^nx$)|[a-z]W$", name)))


def use_of(pointer: str, body: str) -> Use:
    uses = {_one_use(body, found) for found in re.finditer(rf"(?<![\w.]){re.escape(pointer)}\b\s*", body)}
    uses.discard(None)
    if Use.ACCUMULATES in uses:
        return Use.ACCUMULATES
    return Use.UPDATES if len(uses) > 1 else next(filter(None, uses), Use.WRITES)


def _one_use(body: str, found: re.Match[str]) -> Use | None:
    before, end = body[: found.start()].rstrip()[-40:], found.end()
    if re.search(r"\batomic\w+\s*\(\s*&?\s*\(?$", before):
        return Use.ACCUMULATES
    if body.startswith("+=", end) and not before.endswith("*"):
        return None  # The pointer itself moves.
    if not body.startswith("[", end) or before.endswith("&"):
        return Use.WRITES  # It goes where the text cannot be followed, and it is not const.
    after = re.sub(r"^(?:\s*\.\s*\w+)*\s*", "", body[after_group(body, end) :][:80])
    if re.match(r"(?:[-+*/%&|^]|<<|>>)=|\+\+|--", after) or before.endswith(("++", "--")):
        return Use.UPDATES
    return Use.WRITES if re.match(r"=(?!=)|\[", after) else Use.READS
