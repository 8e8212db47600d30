import pytest

from tests.runner.increment import (
    ENDLESS,
    NO_GUARD,
    NO_GUARD_AND_WRONG_PAST_40,
    NONE,
    RACE_BETWEEN_BLOCKS,
    RARE,
    SHORT_TILE,
    STOPS_AT_40,
)


@pytest.mark.parametrize(
    ("fault", "spec", "smallest", "pattern", "cause"),
    [
        (NO_GUARD, {}, 1, "n % 16 != 0", "the last partial block has no guard"),
        (NONE, {"grid": "n // 16"}, 1, "n % 16 != 0", "the grid is rounded down"),
        (NONE, {"low": 0}, 0, "n == 0", "the launch is not skipped when n is 0"),
        (NONE, {"grid": 2}, 33, "n > 32", "the launch covers n only up to 32, and does not grow there"),
        (STOPS_AT_40, {}, 41, "n > 40", None),
        (STOPS_AT_40, {"block": 80, "grid": "cdiv(n, 80)"}, 41, "n > 40", None),
        (STOPS_AT_40, {"grid": 6}, 41, "n > 40", None),
        (SHORT_TILE, {"high": 200}, 101, "n > 100", "tile has room for n only up to 100"),
        (
            RACE_BETWEEN_BLOCKS,
            {},
            17,
            "n > 16",
            "it begins with the second block along n, and nothing orders one block after another",
        ),
        (NONE, {"block": "n", "grid": 1, "low": 1000, "high": 1100}, 1025, "n > 1024", None),
    ],
)
def test_a_fault_gets_its_smallest_size_its_pattern_and_a_plain_cause(
    search, fault, spec, smallest, pattern, cause
):
    record = search(fault, **spec)
    assert (record.smallest.sizes, record.pattern) == ({"n": smallest}, pattern)
    assert record.failures[0].cause == cause


def test_two_bugs_are_both_reported_and_neither_takes_the_other_s_cause(search):
    overrun, wrong = search(NO_GUARD_AND_WRONG_PAST_40).failures
    assert (overrun.sizes, overrun.cause) == ({"n": 1}, "the last partial block has no guard")
    assert (wrong.verdict, wrong.sizes, wrong.cause) == ("wrong-value", {"n": 48}, None)


@pytest.mark.full_budget
def test_hypothesis_alone_finds_a_fault_off_the_boundaries(search):
    record = search(RARE, high=2**20, block=256, grid="cdiv(n, 256)", settings={"sweep": False})
    assert record.smallest.sizes == {"n": 71}
    assert next(each.origin for each in record.examples if each.verdict.is_failure) == "hypothesis"
    assert {each.origin for each in record.examples} == {"hypothesis", "shrink", "pattern"}


def test_a_hang_is_a_failure_and_not_a_size_too_large_to_run(search):
    record = search(ENDLESS, high=3)
    assert (record.smallest.verdict, record.smallest.sizes) == ("timeout", {"n": 3})


def test_an_earlier_failure_is_the_first_example(search):
    first, *_ = search(NO_GUARD, first=[{"m": 3}, {"n": 9999}, {"n": 43}]).examples
    assert (first.sizes, first.origin) == ({"n": 43}, "regression")


@pytest.mark.full_budget
def test_a_short_range_is_run_in_full_and_nothing_is_left_to_say(search):
    record = search(high=1500)
    assert sorted(each.sizes["n"] for each in record.examples) == list(range(1, 1501))
    assert (record.outcome, record.not_run) == ("passed", [])


def test_what_a_budget_left_out_is_one_line(search):
    record = search(settings={"memory": 8 * 50})
    assert record.not_run == ["n above 50, up to 70: over the memory budget (--cuda-memory)"]
