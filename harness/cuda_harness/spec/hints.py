"""The way out of the slips that people make in YAML, and in Python when they are used to C."""

import re

QUOTING = "Put an expression in quotes if it holds ': ', or starts with a bracket, a quote or `*`."
QUOTING_IN_BRACES = "Between braces, put a value in quotes if it holds a comma or a bracket."
SINGLE_QUOTES = "Use single quotes, in which a backslash is only a backslash."
NEGATION = "Expressions are Python: write `not` for `!`."
ADDRESS = "A buffer is a pointer already. Write x for &x, and x[3:] for &x[3]."
THOUSANDS = re.compile(r"(?<![\w.])[1-9]\d{0,2}(?:,\d{3})+\b")

_TIGHT_COLON = re.compile(r"(?:^[\s-]*|[{,]\s*)(\w+):([^\s:]+)")
_FROM_C = {
    r"<<<": "Write the launch as the keys kernel, grid, block and args.",
    r"&&": "Expressions are Python: write `and` for `&&`.",
    r"\|\|": "Expressions are Python: write `or` for `||`.",
    r"!(?!=)": NEGATION,
    r"\?": "Expressions are Python: write `a if condition else b`.",
    r"\d\.?[fFuUlL]+\b": "Leave out C's suffix: a number takes the type that it is passed as.",
    r"\]\s*\[": "Write a shape in one pair of brackets: float32[rows, cols].",
    r"\d\s*[kKMG]i?B?\b": "Write a large number as 2**20, 1e6 or 1_000_000.",
    r"\d(?:\.\.+| to |:)\d": "Write a range as {min: 1, max: 100}.",
    r"(?:^\[?|,)\s*&": ADDRESS,
}
_FOREIGN_NAMES = {
    "dim3": "Write the extents alone: `32, 8` for dim3(32, 8).",
    "sizeof": "Write the number of bytes, or `float32().itemsize` for sizeof(float).",
    "math|ceilf?|floorf?": "Use cdiv(a, b) to round up, a // b to round down, and np for other maths.",
    "numpy": "NumPy is `np` here.",
    "(?:block|grid)Dim|(?:block|thread)Idx": "Only the kernel sees that. Name the value under `let`.",
}
_NUMBER = r"(?:0|[1-9](?:_?\d){0,18})(?:e\d\d?|\*\*[1-9]\d?)?"
_DIFFERENCE = re.compile(rf"({_NUMBER}) *- *({_NUMBER})")


def for_yaml(problem: str, line: str) -> str:
    if hint := for_tight_colon(line):
        return hint
    if "document" in problem:
        return "Give each case a file of its own, named NAME.case.yaml."
    if re.search(r"\?.*:", line):
        return for_python("?")
    if re.search(r"(?:: +\[?|, *)&\w+ *[,\[]", line):
        return ADDRESS
    if "escape" in problem:
        return SINGLE_QUOTES
    if line.count("{") > line.count("}") or line.count("[") > line.count("]") or line.count('"') % 2:
        return "Close the bracket or the quote that this line opens."
    if re.search(r": +\{.*\[", line):
        return QUOTING_IN_BRACES
    if re.search(r""": +(?:[\[{"'*&%@`>|]|.*: )|^\s*[\[("']""", line):
        return QUOTING
    return "Each entry is `key: value`, and the keys of one mapping must start in one column."


def for_tight_colon(text: str) -> str:
    tight = _TIGHT_COLON.search(text)
    return f"Put a space after the colon: `{tight[1]}: {tight[2]}`." if tight else ""


def for_python(source: str) -> str:
    return next(
        (hint for slip, hint in _FROM_C.items() if re.search(slip, source)), "Expressions are Python."
    )


def for_unknown_name(name: str) -> str:
    return next((hint for slip, hint in _FOREIGN_NAMES.items() if re.fullmatch(slip, name)), "")


def for_dashed_range(source: str) -> str:
    """`1-40` is meant as a range, and `1024-1` as a difference."""
    ends = _DIFFERENCE.fullmatch(source)
    return f"Write a range as {{min: {ends[1]}, max: {ends[2]}}}." if ends and eval(source) < 0 else ""


def for_thousands(number: str) -> tuple[str, str]:
    hint = f"Write {number.replace(',', '_')}. Between separate numbers, put a space after the comma."
    return f"the commas in {number} cut it into several values", hint
