"""Formulas that fit the examples as well and as simply. While one stands, no pattern is established."""

from collections.abc import Iterator, Mapping

import numpy as np

from cuda_harness.search.axis import Sizes
from cuda_harness.search.formula import Comparison, Formula
from cuda_harness.search.pattern.fit import fit
from cuda_harness.search.pattern.vocabulary import Vocabulary
from cuda_harness.search.space import Space

_MARGIN = 0.3
"""In cost. `n != 255` rivals `n % 256 != 255`, but `n != 256` does not rival `n % 256 != 0`."""
_LARGEST_BLOCK = 1024


def rivals(space: Space, formula: Formula, failed: Mapping[Sizes, bool]) -> Iterator[Formula]:
    """The best that takes no product or sum of sizes, and those that differ from it in one comparison."""
    examples = list(failed)
    if not formula.comparisons:
        yield from _ragged_only(space, formula, examples)
        return
    if (plain := fit(space, failed, derived=False)) and plain.cost <= formula.cost + 2 * _MARGIN:
        yield plain
    candidates = list(Vocabulary(space, examples, np.array(list(failed.values()))).candidates())
    candidates += [(comparison.negated(), ~holds) for comparison, holds in candidates]
    truths = np.array([formula.truths(sizes) for sizes in examples])
    for position, own in enumerate(formula.comparisons):
        decides = np.array([formula.hinges_on(position, sizes) for sizes in examples])
        for other, holds in candidates:
            if other.cost <= own.cost + _MARGIN and (holds == truths[:, position])[decides].all():
                yield formula.with_comparison(position, other)


def _ragged_only(space: Space, formula: Formula, examples: list[Sizes]) -> Iterator[Formula]:
    """Before a test is said to fail at every size, a whole number of blocks must have been tried."""
    for at, axis in enumerate(space.axes):
        for stride in axis.strides:
            if stride <= _LARGEST_BLOCK and all(sizes[at] % stride for sizes in examples):
                yield Formula(formula.names, ((Comparison(f"{axis.name} % {stride}", "!=", "0", 1),),))
