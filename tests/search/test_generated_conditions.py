"""The search against failure conditions that nobody chose, in spaces small enough to know the whole truth."""

from itertools import product
from math import prod
from random import Random

import pytest

SPACES = [
    {"n": range(1, 20001)},
    {"rows": range(1, 70), "cols": range(1, 601)},
    {"m": range(1, 41), "k": range(1, 41), "n": range(1, 41)},
]


def comparison(rng, name, values):
    stride = rng.choice([stride for stride in (4, 16, 32, 256) if stride < len(values) // 2])
    return rng.choice(
        [
            f"{name} % {stride} != 0",
            f"{name} % {stride} == {rng.choice([0, 1, stride - 1])}",
            f"{name} > {stride * rng.choice([1, 2])}",
            f"{name} > {rng.choice(values[: len(values) // 2])}",
            f"{name} & ({name} - 1) != 0",
        ]
    )


def generated(seed):
    """A space, a condition, and every size at which that holds."""
    rng = Random(seed)
    ranges = rng.choice(SPACES)
    while True:
        parts = [comparison(rng, *rng.choice(list(ranges.items()))) for _ in range(rng.randint(1, 2))]
        condition = rng.choice([" and ", " or "]).join(parts)
        if failing := where(condition, ranges):
            return ranges, condition, failing


def where(condition, ranges):
    holds = eval(f"lambda {', '.join(ranges)}: {condition}", {"__builtins__": {}})
    return {sizes for sizes in product(*ranges.values()) if holds(*sizes)}


@pytest.mark.parametrize("seed", range(40))
@pytest.mark.long
def test_the_smallest_failure_and_an_equivalent_pattern_are_found(pretend, seed):
    ranges, condition, failing = generated(seed)
    conclusion = pretend(ranges, condition).search(seed)
    (bug,) = conclusion.bugs
    assert bug.smallest == min(failing, key=lambda sizes: (prod(sizes), sizes)), condition
    assert conclusion.pattern, condition
    assert not where(conclusion.pattern, ranges) ^ failing, (condition, conclusion.pattern)


@pytest.mark.parametrize("seed", range(15))
def test_under_noise_and_a_mean_budget_nothing_untrue_is_said(pretend, seed):
    ranges, condition, _ = generated(seed)
    noise = f"hash(({', '.join(ranges)}, {seed})) % {Random(seed).choice([5, 50, 500])}"
    kernel = pretend(ranges, f"bool({condition}) != ({noise} == 0)", needs_thorough=seed % 2 == 0)
    conclusion = kernel.search(seed, work=2 * 10**8)
    last_word = {run.sizes: run.failed for run in kernel.runs}
    assert bool(conclusion.bugs) == any(last_word.values())
    assert all(last_word[bug.smallest] and last_word[bug.first] for bug in conclusion.bugs)
    if conclusion.pattern:
        assert all(kernel.value(conclusion.pattern, sizes) == failed for sizes, failed in last_word.items())
