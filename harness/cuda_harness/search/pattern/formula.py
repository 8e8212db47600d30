"""A pattern: comparisons joined by `and` and `or`."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from typing import Any

from cuda_harness.search.problem import Result, Sizes

_OPPOSITE = {"==": "!=", "!=": "==", "<": ">=", ">=": "<", ">": "<=", "<=": ">"}


@dataclass(frozen=True)
class Comparison:
    left: str
    operator: str
    right: str
    cost: float
    """How hard it is to read, and so how much evidence it takes to believe it."""

    def __str__(self) -> str:
        return f"{self.left} {self.operator} {self.right}"

    def negated(self) -> "Comparison":
        return Comparison(self.left, _OPPOSITE[self.operator], self.right, self.cost)


@dataclass(frozen=True)
class Formula:
    names: tuple[str, ...]
    clauses: tuple[tuple[Comparison, ...], ...]
    any_clause: bool = True
    """True where all of any clause holds. Otherwise, where any of every clause does."""

    def __str__(self) -> str:
        outer, inner = self._connectives
        clauses = sorted((sorted(clause, key=self._place) for clause in self.clauses), key=self._clause_place)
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

    def agrees_with(self, results: Mapping[Sizes, Result]) -> bool:
        return all(self.holds(sizes) == (result.bug is not None) for sizes, result in results.items())

    @cached_property
    def _whole(self) -> Callable[..., Any]:
        return self._function(str(self))

    @cached_property
    def _parts(self) -> Callable[..., Any]:
        return self._function(f"({''.join(f'{comparison}, ' for comparison in self.comparisons)})")

    @cached_property
    def _hinges(self) -> list[Callable[..., Any]]:
        places = range(len(self.comparisons))
        return [self._function(f"({self._given(i, True)}) != ({self._given(i, False)})") for i in places]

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

    def _place(self, comparison: Comparison) -> tuple[int, bool, bool, str]:
        """Sizes in declared order, and for each its range before its remainders."""
        size = comparison.left.lstrip("(").split()[0]
        position = self.names.index(size) if size in self.names else len(self.names)
        return position, comparison.left != size, "<" in comparison.operator, str(comparison)

    def _clause_place(self, clause: Sequence[Comparison]) -> tuple[int, list[tuple[int, bool, bool, str]]]:
        return len(clause), [self._place(comparison) for comparison in clause]
