import time
from dataclasses import replace
from importlib import import_module
from random import Random

import pytest

from cuda_harness.search import THOROUGH, NothingAdmissible, Origin

LINE = {"n": range(1, 2**20 + 2)}
PLANE = {"m": range(2, 514), "n": range(2, 514)}
TABLE = {"rows": range(1, 262145), "cols": range(1, 8961)}


def smallest(conclusion):
    return [bug.smallest for bug in conclusion.bugs]


def test_a_correct_kernel_is_run_at_both_ends_and_around_each_block(pretend):
    kernel = pretend({"n": range(10**6)})
    conclusion = kernel.search()
    assert (conclusion.bugs, conclusion.pattern, conclusion.left_out) == ([], None, {})
    assert {(0,), (255,), (256,), (257,), (65535,), (65536,), (10**6 - 1,)} <= kernel.sizes_run


@pytest.mark.parametrize("others", [{}, {"rows": range(1, 65)}])
def test_one_bad_size_in_1500_is_found(pretend, others):
    (bug,) = pretend({"n": range(1, 1501), **others}, "n == 1337").search().bugs
    assert bug.smallest[0] == 1337


def test_a_case_without_sizes_runs_once(pretend):
    kernel = pretend({}, "True")
    conclusion = kernel.search()
    assert (smallest(conclusion), conclusion.pattern, len(kernel.runs)) == ([()], "True", 1)


def test_listed_values_are_all_run_and_no_others(pretend):
    kernel = pretend({"n": [3, 100, 777], "dim": range(16, 65, 16)})
    kernel.search()
    assert kernel.sizes_run == {(n, dim) for n in (3, 100, 777) for dim in (16, 32, 48, 64)}


def test_a_measure_is_run_on_both_sides_of_a_limit(pretend):
    kernel = pretend({"m": range(1, 50001)}, measures=("3 * m * m",), nbytes="m")
    kernel.search()
    assert {(26754,), (26755,)} <= kernel.sizes_run


def test_a_refused_launch_is_found_far_past_the_memory_budget(pretend):
    kernel = pretend(TABLE, refused="rows * cols > 256 * 65535")
    (bug,) = kernel.search(memory=2**16).bugs
    assert 256 * 65535 < bug.smallest[0] * bug.smallest[1] < 257 * 65535


@pytest.mark.parametrize(
    ("ranges", "require", "bug", "expected"),
    [
        (PLANE, "m * n == 391", "m > n", (23, 17)),
        (PLANE, "m == n", "m > 40", (41, 41)),
        (PLANE, "m == 3 * n + 1", "n > 40", (124, 41)),
        (PLANE, "m % 24 == 0 and n % 7 == 0", "m > 100 and n > 50", (120, 56)),
        (LINE, "n % 997 == 500", "n > 5000", (5485,)),
        (LINE, "700000 < n < 700100", "n % 8 == 3", (700003,)),
    ],
)
def test_a_tight_require_is_met(pretend, ranges, require, bug, expected):
    assert smallest(pretend(ranges, bug, require).search()) == [expected]


def test_five_sizes_tied_together_reach_the_top_of_each_range(pretend):
    ranges = {
        "p": range(1, 65),
        "h": range(1, 257),
        "w": range(1, 257),
        "oh": range(1, 33),
        "ow": range(1, 33),
    }
    kernel = pretend(ranges, require="oh <= h and ow <= w and p * h * w <= 2**14")
    kernel.search()
    assert [max(column) for column in zip(*kernel.sizes_run, strict=True)] == [64, 256, 256, 32, 32]


def test_a_require_that_nothing_meets_is_an_error(pretend):
    with pytest.raises(NothingAdmissible, match="sizes tried"):
        pretend({"n": range(1, 1000)}, require="n < 0").search()


def test_memory_is_never_exceeded_and_what_it_left_out_is_named(pretend):
    kernel = pretend(LINE, "n > 900")
    conclusion = kernel.search(memory=4000, first=[(5000,)])
    assert max(kernel.sizes_run) == (1000,)
    assert conclusion.left_out[(2**20,)] == "memory"


def test_a_large_budget_reaches_the_top_corner_that_a_small_one_leaves_out(pretend):
    kernel = pretend(TABLE, "rows * cols > 2**31", nbytes="rows * cols")
    assert kernel.search(memory=2**32).left_out[262144, 8960] == "work"
    assert kernel.search(memory=2**32, work=10**12, example_work=10**10).pattern == "rows * cols > 2**31"


def test_a_skipped_size_is_no_pass_and_larger_ones_are_not_tried(pretend):
    kernel = pretend(LINE, skipped="n > 5000")
    assert kernel.search().left_out[(2**20,)] == "work"
    skipped = [run.sizes for run in kernel.runs if run.sizes > (5000,)]
    assert skipped == sorted(set(skipped), reverse=True)


def test_sizes_that_are_compiled_in_take_few_builds_from_all_over_the_range(pretend):
    kernel = pretend({"n": range(1, 1025)}, build="n")
    conclusion = kernel.search(builds=6)
    assert len(kernel.sizes_run) == 6
    assert {(1,), (1024,)} <= kernel.sizes_run
    assert set(conclusion.left_out.values()) == {"builds"}


def test_earlier_failures_run_first_unless_the_case_no_longer_admits_them(pretend):
    kernel = pretend(LINE, "n == 54321", "n != 7")
    conclusion = kernel.search(first=[(0,), (7,), (1, 2), (54321,)])
    assert kernel.runs[0] == ((54321,), Origin.REGRESSION, True, True)
    assert smallest(conclusion) == [(54321,)]


@pytest.mark.parametrize("seed", range(5))
def test_hypothesis_alone_finds_and_shrinks_a_fault_off_the_boundaries(pretend, seed):
    kernel = pretend(LINE, "70 < n % 256 < 110")
    assert smallest(kernel.search(seed, sweep=False, draws=200)) == [(71,)]
    assert next(run.origin for run in kernel.runs if run.failed) == Origin.HYPOTHESIS
    assert Origin.SWEEP not in {run.origin for run in kernel.runs}


@pytest.mark.parametrize("sweep", [True, False])
@pytest.mark.parametrize("error", [ValueError("bad reference"), KeyboardInterrupt()])
def test_an_error_passes_through_once_and_unwrapped(pretend, error, sweep):
    kernel, calls = pretend(LINE), []

    def run(*arguments):
        calls.append(arguments)
        raise error

    kernel.run = run
    with pytest.raises(type(error)) as caught:
        kernel.search(sweep=sweep)
    assert (caught.value, len(calls)) == (error, 1)


def test_a_seed_repeats_its_search(pretend):
    first, second = pretend(PLANE, "m % 16 > 3"), pretend(PLANE, "m % 16 > 3")
    assert first.search(seed=3) == second.search(seed=3)
    assert first.runs == second.runs


def test_the_clock_ends_a_search_only_if_the_budget_has_seconds(pretend, monkeypatch):
    timed, untimed = pretend(LINE), pretend(LINE)
    monkeypatch.setattr(time, "monotonic", lambda: len(timed.runs) + len(untimed.runs))
    assert set(timed.search(seconds=40).left_out.values()) == {"time"}
    assert len(timed.runs) <= 40
    assert untimed.search().left_out == {}


def test_dear_boundaries_leave_time_for_the_small_sizes(pretend, monkeypatch):
    kernel = pretend({"n": range(1, 2**26 + 2)}, "n == 333")

    def slow_machine():
        return sum(2e-8 * run.sizes[0] * (THOROUGH if run.thorough else 1) + 1e-3 for run in kernel.runs)

    monkeypatch.setattr(time, "monotonic", slow_machine)
    assert smallest(kernel.search(seconds=20, work=10**10, example_work=10**10)) == [(333,)]


@pytest.mark.parametrize(("seconds", "out_of_time"), [(400, True), (10**6, False)])
def test_a_sweep_that_the_clock_ended_says_so(pretend, monkeypatch, seconds, out_of_time):
    kernel = pretend({"n": range(1, 1001)})
    monkeypatch.setattr(time, "monotonic", lambda: len(kernel.runs))
    assert kernel.search(seconds=seconds).out_of_time is out_of_time


def test_nothing_is_written_to_the_working_folder(pretend, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert pretend(LINE, "n > 9").search(sweep=False, draws=50).bugs
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("bug", ["n > 2**22 - 9", "n > 2**21 and n % 4 != 0"])
def test_the_top_of_a_range_is_run_however_little_is_left_for_the_rest(pretend, bug):
    assert pretend({"n": range(1, 2**22 + 1)}, bug).search(work=10**7).bugs


@pytest.mark.parametrize(
    ("ranges", "bug"),
    [
        ({"n": range(1, 2**24 + 1)}, "n > 2**23"),
        ({"n": range(1, 2**24 + 1)}, "n > 2**22 and n % 256"),
        ({"m": range(1, 2**22), "n": range(1, 2**22)}, "n > 2**21"),
        ({"m": range(1, 4098), "n": range(1, 4098)}, "m * n > 2**23"),
        ({"n": range(1, 2**24 + 1), "k": range(1, 3)}, "n > 2**23"),
    ],
)
def test_a_fault_that_needs_a_large_size_and_one_kind_of_data_is_found(pretend, ranges, bug):
    assert pretend(ranges, f"bool({bug})", needs_thorough=True).search(work=4 * 10**8).bugs


def test_sizes_that_must_move_together_to_meet_require_are_explored(pretend):
    ranges = {"h": range(1, 129), "w": range(1, 129), "k": range(1, 8), "s": range(1, 5)}
    require = "k % 2 == 1 and s <= k <= min(h, w) and (h - k) % s == 0 and (w - k) % s == 0"
    assert smallest(pretend(ranges, "s == 2 and k == 3 and w > 34", require).search()) == [(3, 35, 3, 2)]


def test_a_range_that_fails_all_along_is_not_walked_to_its_end(pretend):
    kernel = pretend(LINE, "True")
    kernel.search()
    assert len(kernel.runs) < 600


def test_draws_do_not_depend_on_the_constants_in_loaded_modules(pretend, tmp_path, monkeypatch):
    before, after = pretend(LINE), pretend(LINE)
    before.search(sweep=False, draws=200)
    (tmp_path / "some_constants.py").write_text(f"NUMBERS = {list(range(101, 5000, 7))}")
    monkeypatch.syspath_prepend(tmp_path)
    import_module("some_constants")
    after.search(sweep=False, draws=200)
    assert before.runs == after.runs


@pytest.mark.parametrize("seed", range(8))
def test_a_draw_keeps_its_answer_while_the_estimates_of_work_change(pretend, seed):
    kernel, luck = pretend(LINE, "n > 3000 and n % 256 > 99"), Random(seed)
    run = kernel.run
    kernel.run = lambda *asked: replace(result := run(*asked), work=result.work * luck.choice([1, 1, 8]))
    assert kernel.search(seed, sweep=False, draws=200).bugs
