import pytest

from cuda_harness.search import Origin

LINE = {"n": range(1, 2**20 + 2)}
CUBE = {"m": range(1, 514), "k": range(1, 514), "n": range(1, 514)}
ROWS = {"rows": range(1025), "cols": range(1, 65537)}


@pytest.mark.parametrize(
    ("ranges", "condition"),
    [
        (LINE, "True"),
        (LINE, "n == 1337"),
        (LINE, "n > 3000"),
        (LINE, "n % 96 != 0"),
        (LINE, "n & (n - 1) != 0"),
        (LINE, "n > 256 and n % 256 != 0"),
        (LINE, "n > 300 and n <= 5000"),
        (CUBE, "m > n"),
        (CUBE, "m * n > 4096"),
        (CUBE, "m % 16 != 0 or n % 16 != 0"),
        (CUBE, "m % 16 != 0 or k % 16 != 0 or n % 16 != 0"),
        (CUBE, "(m + 31) // 32 != (n + 31) // 32"),
        (CUBE, "k > 16 and (m % 16 != 0 or n % 16 != 0)"),
        (ROWS, "rows == 0"),
        (ROWS, "rows * cols % 256 != 0"),
        (ROWS, "rows > 1 and cols > 4 and cols % 4 != 0"),
    ],
)
def test_a_condition_is_recovered_as_a_programmer_would_write_it(pretend, ranges, condition):
    assert pretend(ranges, condition).search().pattern == condition


def test_a_pattern_may_use_a_derived_value(pretend):
    kernel = pretend(CUBE, "(m - k + 1) % 32 != 0", measures=("m - k + 1", "max(m, k)"))
    assert kernel.search().pattern == "(m - k + 1) % 32 != 0"


def test_the_pattern_covers_every_bug_excused_or_not(pretend):
    kernel = pretend(LINE, "n % 16 != 0 and ('launch' if n < 16 else 'tail')", excused="n > 100")
    assert kernel.search().pattern == "n % 16 != 0"


def test_a_pattern_is_tested_on_fresh_sizes_on_both_sides(pretend):
    kernel = pretend(CUBE, "m % 16 != 0 or n % 16 != 0")
    kernel.search()
    challenges = [run for run in kernel.runs if run.origin == Origin.PATTERN]
    assert all(run.thorough for run in challenges)
    assert min(sum(run.failed == failed for run in challenges) for failed in (True, False)) >= 8


def test_light_passes_are_run_again_before_a_pattern_overrules_them(pretend):
    kernel = pretend({"n": range(1, 301)}, "n > 32", needs_thorough=True)
    assert kernel.search().pattern == "n > 32"
    last_word = {run.sizes: run.failed for run in kernel.runs}
    assert all(failed == (n > 32) for (n,), failed in last_word.items())


def test_failures_without_a_short_rule_get_no_pattern(pretend):
    assert pretend(LINE, "hash((n, 1)) % 3 == 0").search().pattern is None


def test_a_pattern_that_could_not_be_tested_is_not_printed(pretend):
    assert (
        pretend(LINE, "n > 256").search(first=[(256,), (257,)], work=10**6, example_work=600_000).pattern
        is None
    )


def test_a_pattern_is_tested_with_every_kind_of_data_once_that_matters(pretend):
    kernel = pretend({"n": range(1, 2**24 + 1)}, "n > 2**22", needs_thorough=True)
    assert kernel.search(work=4 * 10**8).pattern == "n > 2**22"


def test_an_accident_of_a_few_sizes_is_not_called_a_remainder(pretend):
    sides = dict.fromkeys("MN", range(64, 257, 64))
    kernel = pretend(sides, "M >= 128 and N >= 128 and (M % 128 != 0 or N % 128 != 0)")
    assert "% 3" not in (kernel.search().pattern or "")


@pytest.mark.parametrize("bug", ["n % 256 != 0 and n != 255", "n % 256 != 0"])
def test_no_pattern_is_given_where_a_budget_kept_it_from_being_told_from_a_rival(pretend, bug):
    kernel = pretend({"n": range(1, 1025)}, bug, skipped="n > 255")
    assert kernel.search().pattern is None
