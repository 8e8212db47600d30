"""The Python expressions in a spec."""

import ast
import re
import symtable
import warnings
from dataclasses import dataclass
from functools import cache, cached_property
from types import CodeType
from typing import Self

from cuda_harness.spec import hints
from cuda_harness.spec.document import Items, Node, Text, text
from cuda_harness.spec.span import Span

DOLLAR = "\N{RUNIC LETTER FEHU FEOH FE F}"
"""Stands in for the `$` of `$NAME`, as a letter that Python allows in a name and nobody types."""
FILE_NAME = "<spec>"
MOST_DEPTH = 100
_DOLLAR_OR_STRING = re.compile(r"""("[^"]*"|'[^']*')|\$(?=[A-Za-z_])""")


@dataclass(frozen=True)
class Expression:
    text: str
    span: Span
    names: tuple[str, ...]
    """The free names in it."""
    python: str
    """The text as it is compiled."""

    @classmethod
    def parse(cls, source: str, span: Span, as_list: bool = False) -> Self:
        """`as_list` reads it as the inside of a tuple."""
        if not source.strip():
            raise span.error("expected an expression")
        _refuse_misreadings(source, span, as_list)
        body = undollar(source)
        python = f"({body.rstrip().rstrip(',')}\n,)" if as_list else f"({body}\n)"
        try:
            if _is_too_deep(python):
                raise RecursionError
            _compile(python)
        except (RecursionError, MemoryError):  # Python's parser gives up with either.
            hint = "Make it a function in reference.py."
            raise span.error(f"an expression may nest at most {MOST_DEPTH} levels", hint) from None
        except SyntaxError as error:
            at = (error.offset or 0) - 2 if error.lineno == 1 else -1
            raise span.within(at, 1).error(f"bad expression: {error.msg}", hints.for_python(source)) from None
        return cls(source, span, _free_names(python), python)

    @classmethod
    def of(cls, node: Node, as_list: bool = False) -> Self:
        return cls.parse(_source(node), node.span, as_list)

    @cached_property
    def only_names(self) -> bool:
        """A name, or a list of names and numbers."""
        return all(
            isinstance(node, ast.Name | ast.Tuple | ast.Constant | ast.Load) for node in ast.walk(self.tree)
        )

    @property
    def code(self) -> CodeType:
        return _compile(self.python)

    @property
    def tree(self) -> ast.expr:
        return _parse(self.python)

    def span_of(self, name: str) -> Span:
        match = re.search(rf"(?<![\w.]){re.escape(name)}\b", undollar(self.text))
        return self.span.within(match.start(), len(name)) if match else self.span


def undollar(source: str) -> str:
    return _DOLLAR_OR_STRING.sub(lambda match: match[1] or DOLLAR, source)


def _source(node: Node) -> str:
    """YAML cuts `[cdiv(n, 16), 2]` at every comma. Joining the pieces gives it back."""
    if isinstance(node, Items):
        return f"[{', '.join(map(_source, node.items))}]"
    return node.value if isinstance(node, Text) else text(node).value


def _parse(python: str) -> ast.expr:
    with warnings.catch_warnings(action="ignore"):
        return ast.parse(python, mode="eval").body


@cache
def _compile(python: str) -> CodeType:
    with warnings.catch_warnings(action="ignore"):
        return compile(python, FILE_NAME, "eval")


def _free_names(python: str) -> tuple[str, ...]:
    with warnings.catch_warnings(action="ignore"):
        tables = [symtable.symtable(python, FILE_NAME, "eval")]
    names: list[str] = []
    for table in tables:
        tables += table.get_children()
        names += (s.get_name() for s in table.get_symbols() if s.is_global() and not s.is_assigned())
    return tuple(dict.fromkeys(names))


def _is_too_deep(python: str) -> bool:
    level: list[ast.AST] = [_parse(python)]
    for _ in range(MOST_DEPTH):
        level = [child for node in level for child in ast.iter_child_nodes(node)]
    return bool(level)


def _refuse_misreadings(source: str, span: Span, as_list: bool) -> None:
    """Valid Python, but not what its author meant."""
    code = _DOLLAR_OR_STRING.sub(lambda match: " " * len(match[0]), source)
    for number in hints.THOUSANDS.finditer(code):
        if ",0" in number[0] or (number[0] == code.strip() and not as_list):
            raise span.within(number.start(), len(number[0])).error(*hints.for_thousands(number[0]))
    if power := re.search(r"(?<![\w.])(?:2|10) *\^ *\d+\b", code):
        problem, hint = "`^` is exclusive or", f"Write {power[0].replace('^', '**')} for the power."
        raise span.within(power.start(), len(power[0])).error(problem, hint)
