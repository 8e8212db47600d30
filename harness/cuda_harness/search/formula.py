"""A pattern: comparisons joined by `and` and `or`."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from typing import Any

from cuda_harness.search.axis import Sizes

_OPPOSITE = {"==": "!=", "!=": "==", "<": ">=", ">=": "<", ">": "<=", "<=": ">"}


@dataclass(frozen=True)
class Threshold:
    """A size, or a product of sizes, against a number."""

    term: str
    bound: int


@dataclass(frozen=True)
class Remainder:
    """Of a size, against 0."""

    size: str
    modulus: int


@dataclass(frozen=True)
class PowerOfTwo:
    """Equal where the size is one."""

    size: str


@dataclass(frozen=True)
class BlockCounts:
    """How many blocks two sizes take, against each other."""

    first: str
    second: str


@dataclass(frozen=True)
class Comparison:
    left: str
    operator: str
    right: str
    cost: float
    """How hard it is to read, and so how much evidence it takes to believe it."""
    subject: Threshold | Remainder | PowerOfTwo | BlockCounts | None = None
    """What it compares, where that may suggest a cause."""

    def __str__(self) -> str:
        return f"{self.left} {self.operator} {self.right}"

    def negated(self) -> "Comparison":
        return replace(self, operator=_OPPOSITE[self.operator])


@dataclass(frozen=True)
class Formula:
    names: tuple[str, ...]
    clauses: tuple[tuple[Comparison, ...], ...]
    any_clause: bool = True
    """True where all of any clause holds. Otherwise, where any of every clause does."""

    def __str__(self) -> str:
        outer, inner = self._connectives
        clauses = sorted(
            (sorted(clause, key=self._position) for clause in self.clauses), key=self._clause_position
        )
        texts = [inner.join(map(str, clause)) for clause in clauses]
        if len(texts) > 1:
            texts = [f"({text})" if inner in text else text for text in texts]
        return outer.join(texts) or "True"

    @property
    def comparisons(self) -> list[Comparison]:
        return [comparison for clause in self.clauses for comparison in clause]

    @property
    def cost(self) -> float:
        return sum(comparison.cost for comparison in self.comparisons)

    @property
    def alternatives(self) -> list["Formula"]:
        """The parts that are each enough to make it hold, where each is a plain conjunction."""
        if self.any_clause:
            conjunctions = list(self.clauses)
        elif len(self.clauses) == 1:
            conjunctions = [(comparison,) for comparison in self.comparisons]
        else:
            conjunctions = [tuple(self.comparisons)] * (len(self.comparisons) == len(self.clauses))
        return [Formula(self.names, (each,)) for each in sorted(conjunctions, key=self._clause_position)]

    def negated(self) -> "Formula":
        clauses = tuple(tuple(comparison.negated() for comparison in clause) for clause in self.clauses)
        return replace(self, clauses=clauses, any_clause=not self.any_clause)

    def with_comparison(self, position: int, comparison: Comparison) -> "Formula":
        """In place of that one of its own."""
        parts = (comparison if at == position else each for at, each in enumerate(self.comparisons))
        return replace(self, clauses=tuple(tuple(islice(parts, len(clause))) for clause in self.clauses))

    def holds(self, sizes: Sizes) -> bool:
        """Evaluates the printed text itself, so what is tested is what the user reads."""
        return bool(self._whole(*sizes))

    def truths(self, sizes: Sizes) -> tuple[bool, ...]:
        """Which of its comparisons hold."""
        return tuple(self._parts(*sizes))

    def hinges_on(self, comparison: int, sizes: Sizes) -> bool:
        """Whether that one of its comparisons decides the whole at these sizes."""
        return bool(self._hinges[comparison](*sizes))

    def agrees_with(self, failed: Mapping[Sizes, bool]) -> bool:
        return all(self.holds(sizes) == fails for sizes, fails in failed.items())

    @cached_property
    def _whole(self) -> Callable[..., Any]:
        return self._function(str(self))

    @cached_property
    def _parts(self) -> Callable[..., Any]:
        return self._function(f"({''.join(f'{comparison}, ' for comparison in self.comparisons)})")

    @cached_property
    def _hinges(self) -> list[Callable[..., Any]]:
        positions = range(len(self.comparisons))
        return [self._function(f"({self._given(i, True)}) != ({self._given(i, False)})") for i in positions]

    def _given(self, comparison: int, truth: bool) -> str:
        """The text, with one comparison replaced by a truth value."""
        outer, inner = self._connectives
        texts = (str(truth if i == comparison else each) for i, each in enumerate(self.comparisons))
        return outer.join(f"({inner.join(islice(texts, len(clause)))})" for clause in self.clauses)

    @property
    def _connectives(self) -> tuple[str, str]:
        return (" or ", " and ") if self.any_clause else (" and ", " or ")

    def _function(self, text: str) -> Callable[..., Any]:
        function: Callable[..., Any] = eval(f"lambda {', '.join(self.names)}: {text}", {})
        return function

    def _position(self, comparison: Comparison) -> tuple[int, bool, bool, str]:
        """Sizes in declared order, and for each its range before its remainders."""
        size = comparison.left.lstrip("(").split()[0]
        position = self.names.index(size) if size in self.names else len(self.names)
        return position, comparison.left != size, "<" in comparison.operator, str(comparison)

    def _clause_position(self, clause: Sequence[Comparison]) -> tuple[int, list[tuple[int, bool, bool, str]]]:
        return len(clause), [self._position(comparison) for comparison in clause]
