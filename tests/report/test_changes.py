from dataclasses import replace

import pytest

from cuda_harness.findings import Verdict
from cuda_harness.report import summary
from cuda_harness.report.changes import Baseline, change_lists
from cuda_harness.report.record import Outcome
from tests.report.samples import failing, passing, results


def with_a_race(test, known=None):
    race = replace(test.failures[0], verdict=Verdict.RACE, known_reason=known)
    return replace(test, failures=[*test.failures, race])


STATES = {
    "passed": [passing()],
    "passed-when-small": [passing(sizes=[{"n": 1}])],
    "failed": [failing()],
    "known": [failing(known="old")],
    "failed-twice": [with_a_race(failing())],
    "failed-and-known": [with_a_race(failing(), known="old")],
    "error": [replace(passing(), outcome=Outcome.ERROR, examples=[])],
    "skipped": [replace(passing(), outcome=Outcome.SKIPPED, examples=[])],
    "absent": [],
}


@pytest.mark.parametrize(
    ("before", "now", "expected"),
    [
        ("passed", "failed", ["Newly failing"]),
        ("passed", "error", ["Newly failing"]),
        ("known", "failed", ["Newly failing"]),
        ("error", "failed", ["Newly failing"]),
        ("absent", "failed", ["Newly failing"]),
        ("failed", "failed-twice", ["Newly failing"]),
        ("failed-and-known", "failed-twice", ["Newly failing"]),
        ("failed", "failed-and-known", []),
        ("failed-twice", "failed", []),
        ("failed", "passed", ["Fixed"]),
        ("known", "passed", ["Fixed"]),
        ("error", "passed", ["Fixed"]),
        ("failed", "passed-when-small", ["No longer run"]),
        ("failed", "skipped", ["No longer run"]),
        ("passed", "absent", ["No longer run"]),
        ("failed", "failed", []),
        ("failed", "known", []),
        ("passed", "passed", []),
        ("absent", "passed", []),
        ("skipped", "absent", []),
    ],
)
def test_what_counts_as_news(before, now, expected):
    changes = Baseline(results(*STATES[before])).compare(STATES[now])
    assert change_lists(changes) == {title: [passing().id] for title in expected}


def test_a_test_is_recognised_when_the_rootdir_has_moved():
    moved = replace(failing(), id=f"project/{failing().id}")
    assert change_lists(Baseline(results(failing())).compare([moved])) == {}


def test_cases_of_one_name_in_different_folders_are_different_tests():
    one, other = (replace(failing(), id=f"{folder}/{failing().id}") for folder in "ab")
    changes = Baseline(results(one)).compare([other])
    assert (changes.new, changes.no_longer_run) == ([other.id], [one.id])


def test_a_repaired_known_failure_comes_after_what_really_broke():
    repaired = replace(passing("repaired"), outcome=Outcome.FAILED, reason="the known failure did not show")
    tests = [failing("known", known="old"), repaired, failing("old"), failing("new")]
    changes = Baseline(results(failing("repaired", known="old"), failing("old"))).compare(tests)
    ranked = summary.tests_worst_first(results(*tests, changes=changes))
    assert [test.case for test in ranked] == ["new", "old", "repaired", "known"]
