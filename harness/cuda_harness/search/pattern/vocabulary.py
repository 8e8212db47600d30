"""The comparisons that a pattern may use, each with the set of examples at which it holds."""

import ast
from collections.abc import Iterator, Sequence
from itertools import combinations, permutations
from math import gcd, prod
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cuda_harness.search.axis import Sizes
from cuda_harness.search.formula import BlockCounts, Comparison, PowerOfTwo, Remainder, Threshold
from cuda_harness.search.space import Space

Column = NDArray[Any]
"""A number or a truth for each example."""
Examples = int
"""A set of examples, a bit each."""
Candidates = Iterator[tuple[Comparison, Column]]

_COMMON_MODULI = (2, 4, 8, 16, 32, 64, 128, 256, 512, 1024)
_RARE_MODULI = (3, 5, 6, 7, 9, 10, 12)
_FEWEST_PERIODS = 3
"""A modulus that nothing else suggests must have been seen to repeat, or it only names a size or two."""


class Term(NamedTuple):
    text: str
    values: Column
    cost: float


def as_set(truths: Column) -> Examples:
    return int.from_bytes(np.packbits(truths).tobytes(), "little")


class Vocabulary:
    def __init__(self, space: Space, examples: Sequence[Sizes], failed: Column, derived: bool = True) -> None:
        self._uses_derived = derived
        self.space, self.examples, self.failed = space, examples, failed
        self.sizes = [
            Term(axis.name, _column([sizes[i] for sizes in examples]), 0) for i, axis in enumerate(space.axes)
        ]

    def comparisons(self) -> dict[Examples, Comparison]:
        """Of those that hold at the same examples, only the simplest."""
        everything = as_set(np.ones_like(self.failed))
        simplest: dict[Examples, Comparison] = {}
        for comparison, truths in self.candidates():
            holds = as_set(truths)
            if 0 < holds < everything and (holds not in simplest or comparison.cost < simplest[holds].cost):
                simplest[holds], simplest[everything ^ holds] = comparison, comparison.negated()
        return simplest

    def candidates(self) -> Candidates:
        for term in self.sizes:
            yield from self._values(term)
            for candidate in self._remainders(term, sorted({*_RARE_MODULI, *self._periods(term.values)})):
                if (
                    min(len(np.unique(term.values[side])) for side in (candidate[1], ~candidate[1]))
                    >= _FEWEST_PERIODS
                ):
                    yield candidate
            yield (
                Comparison(f"{term.text} & ({term.text} - 1)", "==", "0", 1.5, PowerOfTwo(term.text)),
                _is_power_of_two(term.values),
            )
        for term in (*self.sizes, *(self._derived() if self._uses_derived else ())):
            yield from self._thresholds(term)
            yield from self._remainders(term, sorted({*self.space.strides, *_COMMON_MODULI} - {0, 1}))
        yield from self._relations()

    def _derived(self) -> Iterator[Term]:
        groups = {tuple(range(len(self.sizes))), *combinations(range(len(self.sizes)), 2)}
        for group in sorted(group for group in groups if len(group) > 1):
            text = " * ".join(self.sizes[i].text for i in group)
            yield Term(text, _column([prod(sizes[i] for i in group) for sizes in self.examples]), 0.6)
        for a, b in combinations(self.sizes, 2):
            yield Term(f"({a.text} + {b.text})", a.values + b.values, 0.9)
        for (i, a), (j, b) in permutations(enumerate(self.sizes), 2):
            last_row = _column([(sizes[i] - 1) * sizes[j] for sizes in self.examples])
            if last_row[self.failed].min(initial=2**27) >= 2**27:  # Its offset may be what overflows.
                yield Term(f"({a.text} - 1) * {b.text}", last_row, 0.9)
        names = {term.text for term in self.sizes}
        for text in self.space[self.space.anchor].measures:
            if _is_polynomial(text, names):
                values = [self.space[sizes].measures.get(text, 0) for sizes in self.examples]
                yield Term(f"({text})" if "+" in text or "-" in text else text, _column(values), 0.8)

    def _thresholds(self, term: Term) -> Candidates:
        distinct = np.unique(term.values)
        marks = {*self._edges(term.values), *self.space.strides, *self.space.limits, *_COMMON_MODULI, 1, 3}
        for place in sorted(set(np.searchsorted(distinct, sorted(marks), side="right").tolist())):
            if 0 < place < len(distinct):
                below, above = int(distinct[place - 1]), int(distinct[place])
                yield self._between(term, below, above), term.values > below

    def _between(self, term: Term, below: int, above: int) -> Comparison:
        """Any threshold in a gap fits the examples. The roundest is the likeliest."""
        bound = max(range_ends := _round_numbers(below, above), key=self._roundness)
        operator = ">=" if bound == range_ends[-1] else ">"
        if above <= 2:
            bound, operator = below, ">"
        plain = bound <= 1 or self._roundness(bound)[0]
        cost = (1 if plain else 1.4) + 0.05 * (operator == ">=")
        return Comparison(term.text, operator, _number(bound), term.cost + cost, Threshold(term.text, bound))

    def _roundness(self, number: int) -> tuple[bool, bool, int]:
        is_limit = number in self.space.limits
        known = is_limit or number in self.space.strides or number.bit_count() == 1
        return known, is_limit, max(number & -number, 64 * (number % 1000 == 0), 16 * (number % 100 == 0))

    def _edges(self, values: Column) -> set[int]:
        """Thresholds that the examples suggest: where failures and passes begin, end, or leave a long gap."""
        edges = set()
        for group in (values[self.failed], values[~self.failed]):
            if len(distinct := np.unique(group)):
                widest = np.argsort(np.diff(distinct) / (np.abs(distinct[1:]) + 1))[-3:]
                edges |= {int(end) for end in (distinct[-1], *distinct[widest])}
                edges |= {int(start) - 1 for start in (distinct[0], *distinct[widest + 1])}
        return edges

    def _values(self, term: Term) -> Candidates:
        """A size that is alone in failing, or in passing."""
        values = {int(term.values.min())}
        for group in (term.values[self.failed], term.values[~self.failed]):
            if len(distinct := np.unique(group)) <= 2:
                values.update(distinct.tolist())
        for value in sorted(values):
            cost = 0.9 if value == 0 else 1.1 if value == 1 else 1.6
            yield Comparison(term.text, "==", _number(value), cost), term.values == value

    def _periods(self, values: Column) -> Iterator[int]:
        """A tile that only the kernel knows of shows in the spacing of the failures, or of the passes."""
        for group in (values[self.failed], values[~self.failed]):
            if len(distinct := np.unique(group)) > 3 and (period := gcd(*np.diff(distinct).tolist())) > 1:
                yield period

    def _remainders(self, term: Term, moduli: Sequence[int]) -> Candidates:
        top = term.values.max()
        for modulus in (modulus for modulus in moduli if modulus <= top):
            left, rest = f"{term.text} % {modulus}", term.values % modulus
            cost = term.cost + (1.05 if modulus in self.space.strides else 1.2)
            yield (
                Comparison(left, "==", "0", cost, None if term.cost else Remainder(term.text, modulus)),
                rest == 0,
            )
            if term.cost:
                continue
            groups = [group for group in (rest[self.failed], rest[~self.failed]) if len(group)]
            spans = [(int(group.min()), int(group.max())) for group in groups]
            lone = {low for low, high in spans if low == high}
            for value in sorted({1, modulus - 1, *lone, *range(modulus if modulus <= 8 else 0)}):
                yield Comparison(left, "==", str(value), cost + 0.4), rest == value
            ends = {modulus // 2, *(low - 1 for low, _ in spans), *(high for _, high in spans)}
            for value in sorted(ends):
                yield Comparison(left, ">", str(value), cost + 0.6), rest > value

    def _relations(self) -> Candidates:
        for a, b in combinations(self.sizes, 2):
            yield from _ordered(a, b, 1.2)
            for stride in sorted(
                s for s in self.space.strides if 1 < s < min(a.values.max(), b.values.max())
            ):
                yield from _ordered(_blocks(a, stride), _blocks(b, stride), 2, BlockCounts(a.text, b.text))
        for (_, a), (j, b) in permutations(enumerate(self.sizes), 2):
            if self.space.axes[j].low > 0:
                yield Comparison(f"{a.text} % {b.text}", "==", "0", 1.5), a.values % b.values == 0


def _column(values: list[int]) -> Column:
    """Python's own integers where 64 bits would overflow."""
    return np.array(values, dtype=np.int64 if max(map(abs, values)) < 2**62 else object)


def _is_power_of_two(values: Column) -> Column:
    truths: Column = values & (values - 1) == 0
    return truths


def _blocks(term: Term, stride: int) -> Term:
    return Term(f"({term.text} + {stride - 1}) // {stride}", -(-term.values // stride), 0)


def _ordered(a: Term, b: Term, cost: float, subject: BlockCounts | None = None) -> Candidates:
    yield Comparison(a.text, "==", b.text, cost, subject), a.values == b.values
    yield Comparison(a.text, ">", b.text, cost), a.values > b.values
    yield Comparison(a.text, "<", b.text, cost), a.values < b.values


def _round_numbers(below: int, above: int) -> list[int]:
    """From one end to the other, with the first multiple of each power of two and of ten between them."""
    units = (*(2**power for power in range(above.bit_length())), 100, 1000)
    return sorted({below, above, *(n for unit in units if (n := below + -below % unit) <= above)})


def _number(value: int) -> str:
    return f"2**{value.bit_length() - 1}" if value > 2**16 and value.bit_count() == 1 else str(value)


def _is_polynomial(text: str, names: set[str]) -> bool:
    """Whether a measure's name is a sum of products of sizes, which needs no helper to evaluate."""
    try:
        nodes = list(ast.walk(ast.parse(text, mode="eval").body))
    except SyntaxError:
        return False
    plain = (ast.BinOp, ast.Add, ast.Sub, ast.Mult, ast.Constant, ast.Load)
    return all(isinstance(node, plain) or getattr(node, "id", None) in names for node in nodes)
