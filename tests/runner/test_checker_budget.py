"""On a GPU the race checker sees only the smaller examples. The replies here are scripted."""

import pytest

from cuda_harness.backends.coverage import Lines
from cuda_harness.backends.limits import Limits
from cuda_harness.example.checks import RACE_CHECKS
from cuda_harness.example.excuses import excused
from cuda_harness.example.request import Obstacle, Reply, Work
from cuda_harness.findings import Check, Finding, Location, Verdict
from cuda_harness.report.record import Outcome, TestRecord
from cuda_harness.runner import Environment, Settings
from cuda_harness.runner.case_search import CaseSearch
from cuda_harness.runner.case_sizes import CaseSizes
from cuda_harness.runner.conclusion import record_examples, record_failures, record_outcome
from cuda_harness.runner.lookahead import Lookahead
from cuda_harness.runner.profiles import plan_for
from cuda_harness.spec import Scope
from tests.runner.increment import known, write_case

INSTRUCTIONS_PER_ELEMENT = 1000


class Hardware:
    lines, lookahead = Lines(), Lookahead(workers=(), test=None)

    def __init__(self, races_above, wrong_above=2**30):
        self.races_above, self.wrong_above = races_above, wrong_above

    def study(self, request):
        return Reply(skipped="it has no code")

    def examine(self, request):
        n, checks = request.sizes["n"], {Check.LAUNCH, Check.VALUES, Check.BOUNDS}
        findings = [Finding(Verdict.WRONG_VALUE, "wrong")] * (n > self.wrong_above)
        gives_up = request.races and n * INSTRUCTIONS_PER_ELEMENT > request.allowance
        if request.races and not gives_up:
            checks |= RACE_CHECKS
            findings += [Finding(Verdict.RACE, "racing", (Location("k.cu", 1),))] * (n > self.races_above)
        return Reply(
            tuple(excused(findings, Scope(self.case, {}, request.sizes, 0))),
            frozenset(checks),
            obstacle=Obstacle.BUDGET if gives_up else None,
            work=Work(2, request.races * min(n * INSTRUCTIONS_PER_ELEMENT, request.allowance)),
        )


@pytest.fixture
def search_on(tmp_path):
    def run(hardware, more=""):
        case, settings = write_case(tmp_path, more=more, high=2**20), Settings()
        hardware.case = case
        plan = plan_for(settings, Environment("gpu", "a device", None, "13.0", 1, None, Limits(), 2**30))
        case_search = CaseSearch(
            case, CaseSizes(case, {}, 0, Limits(), plan, observe=None), plan, hardware, lambda _: None
        )
        conclusion, record = case_search.explore(settings, []), TestRecord("id", "case", {}, Outcome.SKIPPED)
        record_examples(record, case_search)
        record_failures(record, case_search, conclusion, settings, "pytest")
        record_outcome(record, case_search, conclusion, settings)
        return record

    return run


def test_a_size_that_the_checker_left_out_is_no_pass_for_a_kernel_that_races(search_on):
    record = search_on(Hardware(races_above=256))
    assert record.pattern == "n > 256"
    assert {each.verdict for each in record.examples if each.sizes["n"] > 256} == {"race", "skipped"}
    assert "which this test's failure needs" in " ".join(record.not_run)


@pytest.mark.parametrize("more", ["", known("[race, wrong-value]")])
def test_a_wrong_value_that_proves_to_be_the_same_race_is_reported_once(search_on, more):
    (failure,) = search_on(Hardware(races_above=256, wrong_above=50_000), more).failures
    assert (failure.verdict, failure.sizes) == ("race", {"n": 257})


def test_an_unlisted_verdict_is_replayed_with_the_checker_before_it_fails_the_test(search_on):
    assert (
        search_on(Hardware(races_above=50_000, wrong_above=50_000), known("race")).outcome == "known-failure"
    )


def test_a_known_race_beyond_the_checker_skips_the_test(search_on):
    record = search_on(Hardware(races_above=50_000), known("race"))
    assert record.outcome == "skipped"
    assert "the check for races did not run at every size" in record.reason


def test_a_correct_kernel_passes_and_says_where_the_checker_stopped(search_on):
    record = search_on(Hardware(races_above=2**30))
    (line,) = record.not_run
    assert (record.outcome, record.examples) == ("passed", record.examples_run)
    assert line.startswith("races, barriers, uninitialized in ")
