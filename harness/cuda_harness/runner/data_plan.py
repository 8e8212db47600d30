"""At which sizes, and in which draws, a special kind of data is tried."""

from collections.abc import Callable, Mapping
from itertools import groupby
from random import Random

from cuda_harness.example.request import STYLES
from cuda_harness.search import Probe, Sizes

_LEAST_WORK = 600_000
"""That the plan reckons for an example, so that cheap ones do not run to thousands."""
_MOST_DRAWS = 64
_BYTES_FOR_DRAWS = 2048
_MOST_CHEAP_DRAWS = 16
_WORK_FOR_DRAWS = 8 * 10**6


def planned_draws(
    samples: Mapping[Sizes, float], probe: Callable[[Sizes], Probe], work: float, rng: Random
) -> list[tuple[Sizes, int]]:
    """Each fourfold range of bytes gets an equal share of `work`, at least one draw, and each style in turn.

    `samples` have each the work of one example.
    """
    dearest = max(work, 2 * min(samples.values()))
    affordable = sorted((probe(sizes).nbytes, sizes) for sizes in samples if samples[sizes] <= dearest)
    groups = groupby(affordable, lambda each: each[0].bit_length() // 2)
    ranges = [[sizes for _, sizes in group] for _, group in groups]
    spent, plan = [0.0] * len(ranges), list[tuple[Sizes, int]]()
    for turn in range(max(STYLES, int(work / _LEAST_WORK / len(ranges)))):
        for index, members in enumerate(ranges):
            sizes = rng.choice(members)
            # Every style is run somewhere small, but not at the very smallest, where nothing can tie.
            is_owed = not turn or (turn < STYLES and index == min(2, len(ranges) - 1))
            if is_owed or spent[index] + samples[sizes] <= work / len(ranges):
                spent[index] += samples[sizes]
                plan.append((sizes, STYLES * len(plan) + (turn + index) % STYLES))
    return plan


def draws_for_a_failure(probe: Probe) -> int:
    """How many to try for one that is known. A few elements fall the right way in few, and cost little."""
    by_size = min(_BYTES_FOR_DRAWS // max(probe.nbytes, 1), _MOST_DRAWS)
    return max(by_size, min(_WORK_FOR_DRAWS // probe.work, _MOST_CHEAP_DRAWS), 1)
