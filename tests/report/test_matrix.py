from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cuda_harness.findings import Check
from cuda_harness.report.matrix import Mark, build_matrix, mark_of
from cuda_harness.report.plots import rug, size_map
from cuda_harness.report.record import Outcome
from cuda_harness.report.summary import cases_worst_first
from cuda_harness.report.terminal import render_summary
from tests.report.samples import failing, failing_in_two_sizes, passing, results, without_examples


def terminal_lines(*tests, width=80, verbose=False):
    return list(render_summary(results(*tests), width, lambda text, _: text, verbose))


def test_columns_show_the_ends_and_each_variants_block_boundary():
    matrix = build_matrix([failing(block=32), passing(block=256)], most_columns=8)
    assert [n for (n,) in matrix.columns] == [1, 31, 32, 33, 255, 256, 257, 2**20 + 1]


@settings(database=None, derandomize=True, deadline=None, max_examples=50)
@given(st.lists(st.sets(st.integers(0, 99), min_size=1), min_size=1, max_size=4), st.integers(1, 20))
def test_a_cell_is_a_pass_only_where_that_very_size_ran(sizes_by_variant, most_columns):
    tests = [passing(block=8, sizes=[{"n": n} for n in sizes]) for sizes in sizes_by_variant]
    matrix = build_matrix(tests, most_columns)
    assert 0 < len(matrix.columns) <= most_columns
    for row, sizes in zip(matrix.rows, sizes_by_variant, strict=True):
        expected = [Mark.PASS if n in sizes else Mark.NOT_RUN for (n,) in matrix.columns]
        assert [mark_of(cell) for cell in row.cells] == expected


def test_one_failing_size_among_hundreds_gets_a_column():
    (row,) = build_matrix([failing(when="n == 377")], most_columns=4).rows
    assert [cell.sizes for cell in row.cells if mark_of(cell) is Mark.FAIL] == [{"n": 377}]


def test_the_terminal_matrix_leaves_a_size_that_did_not_run_blank():
    one, other = [{"n": n} for n in (1, 32, 33)], [{"n": n} for n in (1, 33)]
    assert terminal_lines(failing(block=32, sizes=one), passing(sizes=other))[:5] == [
        "ramp",
        "          n  1  32  33",
        "  BLOCK-32   .   .   F  failed, 1 of 3 fail",
        "  BLOCK-256  .       .  passed, 2 run",
        "  [BLOCK-32] out-of-bounds-write at n=33; fails where n > 32 and n % 32 != 0",
    ]


@pytest.mark.parametrize("width", [72, 80, 120])
def test_the_terminal_matrix_fits_the_terminal(width):
    assert max(map(len, terminal_lines(failing(block=32), failing(), width=width)[:4])) <= width


def test_only_the_worst_cases_get_a_matrix_and_the_others_a_line_with_any_reason_for_a_skip():
    one = [{"n": 257}]
    partial = replace(passing("fine", sizes=one), not_run=["n above 257"])
    tests = [
        partial,
        failing("old", sizes=one, known="on record"),
        without_examples(Outcome.SKIPPED, "a texture"),
    ]
    lines = terminal_lines(*tests, failing())
    assert lines[0] == "ramp"
    assert lines[-5:] == [
        "old   1 known failure (1 example)",
        "typo  1 skipped (0 examples)",
        "  a texture",
        "fine  1 passed (1 example)",
        "Some sizes or checks were not run in 1 test: -v says which and why.",
    ]
    assert terminal_lines(*tests, passing())[0] == "old"
    assert "  not run: n above 257" in terminal_lines(partial)


def test_a_large_run_shows_only_the_cases_that_need_attention_unless_verbose():
    tests = [*(passing(f"fine{n}", sizes=[{"n": 1}]) for n in range(30)), failing()]
    lines = terminal_lines(*tests)
    assert lines[0] == "ramp"
    assert "fine0" not in lines
    assert "30 more cases without news; -v shows them" in lines
    assert "fine29" in terminal_lines(*tests, verbose=True)


def test_the_map_of_two_sizes_marks_exactly_what_ran():
    test = failing_in_two_sizes()
    drawn = size_map(test, [test])
    by_sizes = {(example.sizes["n"], example.sizes["m"]): mark_of(example) for example in test.examples}
    assert set(drawn.cells) == {Mark.PASS, Mark.FAIL}
    for mark, cells in drawn.cells.items():
        assert {by_sizes[drawn.across.values[x], drawn.down.values[y]] for x, y in cells} == {mark}
    assert drawn.down.values[drawn.down.boundaries[0]] == 16


def test_adjacent_ticks_are_joined_but_never_across_a_gap():
    test = passing(sizes=[{"n": n} for n in (1, *range(2000, 3000), 8192)])
    ((_, ticks),) = rug([test], "n").rows
    assert [width > 1 for _, width in ticks[Mark.PASS]] == [False, True, False]


def test_each_check_is_reported_with_the_largest_size_that_it_saw():
    test = passing(sizes=[{"n": 1}, {"n": 64}, {"n": 4096}])
    test.examples[1] = replace(test.examples[1], checks=[*test.checks, Check.RACES])
    (case,) = cases_worst_first(results(test))
    assert case.checked == ["values, bounds up to n=4096", "races up to n=64"]
