"""A known failure must not hide another bug."""

from pathlib import Path

import pytest

from cuda_harness.findings import Check

SOURCE = Path(__file__).with_name("second_bugs.cu")
STRAY_Y, STRAY_Z, UNUSED_READ, WRONG_Z, HALO, NO_TAIL, RACE, OTHER_RACE, SHIFTED = (2**n for n in range(9))
UNSET, WRONG_Y, STRAY_BOTH = 512, 1024, 2048
SPEC = """
sizes: {{n: [3, 4]}}
inputs:
  x: float32[n]
outputs:
  y: float32[n]
  z: float32[n]
launch: {{kernel: twice, grid: 1, block: 32, args: "x, y, z, n, {bugs}"}}
expect: {{y: x, z: 2 * x}}
known_failures:
  - {{reason: on record, verdict: {verdict}{at}}}
"""
READ, WRITE = "out-of-bounds-read", "out-of-bounds-write"


@pytest.fixture
def search(lab):
    def run(bugs, verdict, at=None):
        spec = SPEC.format(bugs=bugs, verdict=verdict, at=f", at: {at!r}" if at else "")
        return lab.search(lab.case(spec, SOURCE))

    return run


def places(record):
    return [(each.verdict, each.buffer, *(at.line for at in each.locations)) for each in record.excused]


def test_one_place_is_listed_and_the_values_are_checked_past_it(search):
    record = search(STRAY_Y, WRITE)
    assert (record.outcome, record.warnings, places(record)) == ("known-failure", [], [(WRITE, "y", 7)])
    assert Check.VALUES in record.checks


@pytest.mark.parametrize(
    ("bugs", "verdict"),
    [
        (STRAY_Y | STRAY_Z, WRITE),
        (RACE | OTHER_RACE, "race"),
        (STRAY_Y | RACE, WRITE),
        (STRAY_Y | UNUSED_READ, WRITE),
    ],
)
def test_an_entry_without_at_that_covers_two_places_is_warned_of(search, bugs, verdict):
    record = search(bugs, verdict)
    (warning,) = record.warnings
    assert (record.outcome, len(places(record))) == ("known-failure", 2)
    assert "covers 2 places" in warning and "give it `at`" in warning


@pytest.mark.parametrize(
    ("bugs", "verdict", "at", "line"),
    [
        (STRAY_Y | STRAY_Z, WRITE, "y[i]=0", 8),
        (RACE | OTHER_RACE, "race", "first = i", 10),
        (STRAY_Y | RACE, WRITE, "y[i] = 0", 9),
    ],
)
def test_at_confines_an_entry_to_its_lines(search, bugs, verdict, at, line):
    record = search(bugs, verdict, at)
    assert (record.outcome, record.failures[0].findings[0].locations[0].line) == ("failed", line)
    assert (record.failures[0].known_reason, len(places(record))) == (None, 1)


def test_one_line_that_strays_from_two_buffers_is_two_places(cpu_lab):
    record = cpu_lab.search(cpu_lab.case(SPEC.format(bugs=STRAY_BOTH, verdict=WRITE, at=""), SOURCE))
    assert "covers 2 places (y at" in record.warnings[0]


def test_at_may_list_lines(search):
    record = search(STRAY_Y | STRAY_Z, WRITE, ["y[i] = 0", "z[i] = 0"])
    assert (record.outcome, record.warnings) == ("known-failure", [])


def test_wrong_values_that_owe_nothing_to_a_known_read_fail(search):
    record = search(UNUSED_READ | WRONG_Z, READ, "x[i + n]")
    assert (record.outcome, record.smallest.verdict) == ("failed", "wrong-value")


def test_an_uninitialized_read_behind_a_known_read_fails(search):
    record = search(UNUSED_READ | UNSET, READ, "x[i + n]")
    assert (record.outcome, record.smallest.verdict) == ("failed", "uninitialized-read")


def test_at_names_the_buffers_of_wrong_values(search):
    (warning,) = search(WRONG_Y | WRONG_Z, "wrong-value").warnings
    assert "covers 2 places (y; z)" in warning
    assert search(WRONG_Y | WRONG_Z, "wrong-value", "y").failures[0].findings[0].buffer == "z"
    assert search(WRONG_Y, "wrong-value", "y").outcome == "known-failure"


def test_an_at_that_matches_nothing_is_pointed_out(search):
    record = search(STRAY_Y, WRITE, "y[j] = 0")
    assert (record.outcome, "no finding is at `y[j] = 0`" in record.warnings[0]) == ("failed", True)


def test_values_that_a_known_read_decides_are_shown_as_not_checked(search):
    record = search(HALO, READ)
    assert (record.outcome, record.warnings) == ("known-failure", [])
    assert record.not_run == [
        "values in 2 of 2 examples: a known failure decides some elements, so only the others were checked"
    ]


@pytest.mark.parametrize(
    ("bug", "verdict"),
    [(UNUSED_READ, READ), (HALO, READ), (STRAY_Y, WRITE), (NO_TAIL, "unwritten-output"), (RACE, "race")],
)
def test_wrong_values_that_may_follow_from_a_known_failure_are_warned_of(search, bug, verdict):
    assert search(bug, verdict).warnings == []
    record = search(bug | WRONG_Z, verdict)
    (warning,) = record.warnings
    assert (record.outcome, "also covers wrong-value in z" in warning) == ("known-failure", True)
    assert search(bug | WRONG_Z, f"[{verdict}, wrong-value]").warnings == []


def test_a_test_that_never_checked_its_values_says_so(search):
    (warning,) = search(SHIFTED, READ).warnings
    assert warning.startswith("no value was checked, as a known failure is in the way")
