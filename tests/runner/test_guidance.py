"""Sizes and data that only the code's own numbers point to."""

import shlex
from pathlib import Path

import pytest

from tests.lab import line_of

SOURCE = Path(__file__).with_name("guided.cu")
SPEC = """
sizes:
  rows: {rows}
  n: {{min: 1, max: {most}}}
variants:
  BAD: [0, 1]
inputs:
  x: float32[rows, n]
outputs:
  y: float32[rows, n]
{how}
expect:
  y: 2 * x
"""


def case_of(lab, name, most=30_000, rows="[1]", more=""):
    launch = f"launch: {{kernel: {name}, grid: 2, block: 64, args: 'x, y, rows, n, BAD'}}"
    how = f"call: {name}(x, y, rows, n, BAD)" if name.startswith("host") else launch
    return lab.case(SPEC.format(how=how, most=most, rows=rows) + more, SOURCE)


@pytest.mark.parametrize(
    ("name", "smallest", "pattern"),
    [
        ("remainder_for_the_last_chunk", 6000, "n % 6000 == 0"),
        ("loop_in_steps", 3300, "n % 3300 == 0"),
        ("one_size_in_bytes", 11747, "n == 11747"),
        ("chunks_of_chunks", 9100, "n % 9100 == 0"),
        ("host_takes_a_remainder", 5250, "n % 5250 == 0"),
        ("host_compares", 5175, "n == 5175"),
    ],
)
def test_size_that_only_the_code_knows_is_found(lab, name, smallest, pattern):
    record = lab.search(case_of(lab, name), variant=1)
    assert record.smallest and (record.smallest.sizes["n"], record.pattern) == (smallest, pattern)


def test_sizes_that_keep_a_remainder_are_tried_for_what_lies_behind_it(cpu_lab):
    record = cpu_lab.search(case_of(cpu_lab, "threshold_behind_a_remainder"), variant=1)
    assert record.smallest.sizes["n"] == 3 * 5551 + 77
    assert record.pattern is None or eval(record.pattern, {"n": 4 * 5551 + 77, "rows": 1})


def test_the_spec_alone_does_not_lead_there(cpu_lab):
    record = cpu_lab.search(case_of(cpu_lab, "one_size_in_bytes"), variant=1, guided=False)
    assert record.outcome == "passed"


def test_sizes_that_take_a_branch_are_varied_to_take_the_next(cpu_lab):
    case = case_of(cpu_lab, "branch_behind_a_branch", most=500, rows="{min: 1, max: 500}")
    assert cpu_lab.search(case, variant=1).smallest.sizes == {"rows": 341, "n": 87}


@pytest.mark.parametrize("name", ["window_of_the_data", "one_value"])
def test_ordinary_value_that_is_compared_with_fails_the_test_and_replays(lab, name):
    case = case_of(lab, name, most=20)
    assert lab.search(case).outcome == "passed"
    (failure,) = lab.search(case, variant=1).failures
    assert (failure.data, failure.sizes["n"]) == ("values that the code compares with", 1)
    again = lab.search(case, variant=1, at=failure.sizes, seed=int(shlex.split(failure.reproduce)[-1]))
    assert again.outcome == "failed"


def test_value_beyond_the_ordinary_range_gives_a_caution(cpu_lab):
    record = cpu_lab.search(case_of(cpu_lab, "window_far_out", most=20), variant=1)
    assert (record.outcome, [each.data for each in record.cautions]) == ("passed", ["huge"])


def test_line_that_only_a_study_ran_is_missed(cpu_lab):
    case = case_of(cpu_lab, "window_far_out", most=20, more="extremes: {huge: off, masked: off}")
    record = cpu_lab.search(case, variant=1)
    assert line_of(SOURCE, "// far out") in record.coverage[str(SOURCE)].missed


def test_host_lines_are_counted(lab):
    lines = lab.search(case_of(lab, "host_compares")).coverage[str(SOURCE)]
    assert line_of(SOURCE, "n -= bad") in lines.run
    assert {line_of(SOURCE, "// never"), line_of(SOURCE, "const int rest"), line_of(SOURCE, "throw")} <= set(
        lines.missed
    )
    twice = line_of(SOURCE, "void twice")
    assert {twice, twice + 1, line_of(SOURCE, "int same")} <= set(lines.run)
