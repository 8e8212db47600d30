"""The simplest formula that separates the failures from the passes."""

from collections.abc import Iterator, Mapping
from functools import reduce
from heapq import nlargest
from operator import and_

import numpy as np

from cuda_harness.search.axis import Sizes
from cuda_harness.search.formula import Comparison, Formula
from cuda_harness.search.pattern.vocabulary import Examples, Vocabulary, as_set
from cuda_harness.search.space import Space

_MOST_CLAUSES = 4
_LONGEST_CLAUSE = 5
_DEAREST = 7.5
"""Anything can be fitted by a long enough formula, and nobody would read it."""

Clause = tuple[Examples, ...]
"""Comparisons that must all hold, each known by where it does."""


def fit(space: Space, failed: Mapping[Sizes, bool], derived: bool = True) -> Formula | None:
    """`derived` allows products and sums of sizes."""
    names = tuple(axis.name for axis in space.axes)
    if all(failed.values()):
        return Formula(names, ((),))
    labels = np.array(list(failed.values()))
    fitter = _Fitter(names, Vocabulary(space, list(failed), labels, derived).comparisons())
    failures, passes = as_set(labels), as_set(~labels)
    # Where the passes are easier to describe, describe them and negate that.
    formulas = [*fitter.formulas(failures, passes), *map(Formula.negated, fitter.formulas(passes, failures))]
    return min((f for f in formulas if f.cost <= _DEAREST), key=lambda f: f.cost, default=None)


class _Fitter:
    def __init__(self, names: tuple[str, ...], comparisons: dict[Examples, Comparison]) -> None:
        self.names, self.comparisons = names, comparisons

    def formulas(self, wanted: Examples, unwanted: Examples) -> Iterator[Formula]:
        """Peel off clauses that hold at no unwanted example, until one more can take all that is left."""
        peeled: list[Clause] = []
        while wanted and len(peeled) < _MOST_CLAUSES:
            if last := self._enclose(wanted, unwanted):
                clauses = (tuple(self.comparisons[part] for part in clause) for clause in (*peeled, last))
                yield Formula(self.names, tuple(clauses))
            if not (clause := self._widest_clause(wanted, unwanted)):
                return
            peeled.append(clause)
            wanted &= ~reduce(and_, clause)

    def _cost(self, clause: Clause) -> float:
        return sum(self.comparisons[part].cost for part in clause)

    def _enclose(self, wanted: Examples, unwanted: Examples) -> Clause | None:
        """The cheapest clause that holds at every wanted example and no unwanted one."""
        usable = [part for part in self.comparisons if part & wanted == wanted]
        if reduce(and_, usable, unwanted):
            return None
        starts = nlargest(8, usable, key=lambda part: self._worth(part, unwanted))
        clauses = (self._complete(start, usable, unwanted) for start in starts)
        return min(filter(None, clauses), key=self._cost, default=None)

    def _worth(self, part: Examples, unwanted: Examples) -> float:
        return (unwanted & ~part).bit_count() / self.comparisons[part].cost

    def _complete(self, start: Examples, usable: list[Examples], unwanted: Examples) -> Clause | None:
        clause = [start]
        while left := reduce(and_, clause, unwanted):
            clause.append(max(usable, key=lambda part: self._worth(part, left)))
        # An early choice may have been made needless, or needlessly dear, by the later ones.
        for part in list(clause):
            clause.remove(part)
            if left := reduce(and_, clause, unwanted):
                able = (other for other in usable if not other & left)
                clause.append(min(able, key=lambda other: self.comparisons[other].cost))
        return tuple(clause) if len(clause) <= _LONGEST_CLAUSE else None

    def _widest_clause(self, wanted: Examples, unwanted: Examples) -> Clause | None:
        """One or two comparisons that hold at no unwanted example, and at many wanted ones for their cost."""

        def purity(part: Examples) -> float:
            hits = (part & wanted).bit_count()
            return hits * hits / (hits + (part & unwanted).bit_count() + 1)

        useful = [part for part in self.comparisons if part & wanted]
        clauses: list[Clause] = [(part,) for part in useful if not part & unwanted]
        for first in nlargest(12, (part for part in useful if part & unwanted), key=purity):
            left = first & unwanted
            clauses += [(first, second) for second in useful if not second & left]

        def worth(clause: Clause) -> float:
            return reduce(and_, clause, wanted).bit_count() / self._cost(clause)

        best = max(clauses, key=worth, default=None)
        return best if best and worth(best) else None
