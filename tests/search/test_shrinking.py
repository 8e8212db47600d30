from random import Random

import pytest

LINE = {"n": range(1, 2**20 + 2)}
CUBE = {"m": range(1, 514), "k": range(1, 514), "n": range(1, 514)}
HANG = 10**12


@pytest.mark.parametrize(
    ("ranges", "bug", "expected"),
    [
        (LINE, "n > 2**20", (2**20 + 1,)),
        (LINE, "n > 33333", (33334,)),
        (LINE, "n % 256 == 255 and n > 4096", (4351,)),
        (LINE, "n % 7 == 2 and n > 60000", (60006,)),
        (CUBE, "m == n and m > 40", (41, 1, 41)),
        (CUBE, "m % 16 == 0 and n % 16 == 1 and n > 16 and k > 64", (16, 65, 17)),
        (CUBE, "m > 32 or n > 32", (1, 1, 33)),
        (CUBE, "m % n != 0 and n % (m % n) != 0", (2, 1, 3)),
    ],
)
def test_the_smallest_failure_is_reached(pretend, ranges, bug, expected):
    (found,) = pretend(ranges, bug).search().bugs
    assert found.smallest == expected


def test_smallest_means_fewest_bytes_before_declared_order(pretend):
    (bug,) = pretend(CUBE, "m > 32 or n > 32", nbytes="m + k + 100 * n").search().bugs
    assert bug.smallest == (33, 1, 1)


def test_the_first_failure_and_the_nearest_pass_are_kept(pretend):
    (bug,) = pretend(LINE, "n > 256 and n % 256 != 0").search(first=[(70001,)]).bugs
    assert (bug.first, bug.smallest, bug.nearest_pass) == ((70001,), (257,), (256,))


def test_distinct_bugs_are_each_minimised(pretend):
    bugs = pretend(LINE, "'overflow' if n > 40000 else n % 32 == 5 and 'tail'").search().bugs
    assert [(bug.key, bug.smallest) for bug in bugs] == [("tail", (5,)), ("overflow", (40001,))]


def test_an_unexcused_failure_is_found_behind_excused_ones_and_stays_unexcused(pretend):
    bugs = pretend(LINE, "n % 256 != 0", excused="n <= 50000").search().bugs
    assert [(bug.excused, bug.smallest) for bug in bugs] == [(False, (50001,)), (True, (1,))]


def test_a_failure_that_a_light_run_misses_is_shrunk_with_thorough_ones(pretend):
    (bug,) = pretend(LINE, "n > 700", needs_thorough=True).search().bugs
    assert bug.smallest == (701,)


@pytest.mark.parametrize(
    ("bug", "expected"), [("True", 1), ("n % 256 == 1 and n > 1", 257), ("n > 3000", 3001)]
)
def test_a_hang_is_shrunk_with_few_hangs(pretend, bug, expected):
    kernel = pretend(LINE, bug, failure_work=HANG)
    (found,) = kernel.search().bugs
    assert found.smallest == (expected,)
    assert sum(run.failed for run in kernel.runs) <= 16


@pytest.mark.parametrize("seed", range(5))
def test_a_flaky_failure_is_reported_near_its_start_and_gets_no_pattern(pretend, seed):
    kernel, luck = pretend(LINE, "n > 5000"), Random(seed)
    value = kernel.value
    kernel.value = lambda text, sizes: value(text, sizes) and (text != kernel.bug or luck.random() < 0.4)
    conclusion = kernel.search(seed)
    (bug,) = conclusion.bugs
    assert bug.smallest in {run.sizes for run in kernel.runs if run.failed}
    assert 5000 < bug.smallest[0] < 5050
    assert conclusion.pattern is None


def test_a_size_that_is_compiled_in_is_shrunk_within_the_builds(pretend):
    conclusion = pretend({"n": range(1, 1025)}, "n > 256", build="n").search()
    assert (conclusion.bugs[0].smallest, conclusion.pattern) == ((257,), "n > 256")


def test_a_launch_that_only_the_kernel_s_own_limit_refuses_is_shrunk_past_the_device_s(pretend):
    (bug,) = pretend(LINE, "n > 40000 and 'refused'", refused="n > 41728").search().bugs
    assert bug.smallest == (40001,)


def test_two_sizes_that_fail_only_together_are_lowered_together(pretend):
    kernel = pretend(CUBE, "n % k != 0 and k % (n % k) != 0 and n > 40", "k <= n and k > 20")
    assert kernel.search(first=[(1, 23, 43)]).bugs[0].smallest == (1, 21, 41)
