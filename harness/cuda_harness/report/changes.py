"""What changed since a baseline: newly failing, newly fixed, no longer run."""

from collections.abc import Iterable
from dataclasses import replace

from cuda_harness.findings import Verdict
from cuda_harness.report.record import Changes, Outcome, Results, Run, TestRecord


class Counterparts:
    """Finds the id that a test has in another run.

    Ids start at pytest's rootdir, which moves with the command line in a project without a config file.
    """

    def __init__(self, ids: Iterable[str]) -> None:
        self._by_name: dict[str, list[str]] = {}
        for test_id in ids:
            self._by_name.setdefault(test_id.partition("::")[2], []).append(test_id)

    def of(self, test_id: str) -> str | None:
        namesakes = self._by_name.get(test_id.partition("::")[2], [])
        if test_id in namesakes:
            return test_id
        moved = [
            other for other in namesakes if other.endswith(f"/{test_id}") or test_id.endswith(f"/{other}")
        ]
        return moved[0] if len(moved) == 1 else None


class Baseline:
    def __init__(self, results: Results) -> None:
        self._run = results.run
        # Its examples, which are nearly all of its bulk, are not needed.
        self._tests = {test.id: replace(test, examples=[]) for test in results.tests}
        self._verdicts = {test.id: _unexcused_verdicts(test) for test in results.tests}
        self._counterparts = Counterparts(self._tests)

    def failing_sizes(self) -> dict[str, list[dict[str, int]]]:
        return {test.id: sizes for test in self._tests.values() if (sizes := unexcused_sizes(test))}

    def is_new(self, test: TestRecord) -> bool:
        before = self._before(test)
        if before is None or before.outcome is not test.outcome:
            return test.outcome.is_failure
        return any(failure.verdict not in self._verdicts[before.id] for failure in test.unexcused_failures)

    def is_fixed(self, test: TestRecord) -> bool:
        before = self._before(test)
        if before is None or before.outcome in (Outcome.PASSED, Outcome.SKIPPED):
            return False
        return test.outcome is Outcome.PASSED and not _left_out_what_failed(before, test)

    def has_new_caution(self, test: TestRecord) -> bool:
        before = self._before(test)
        seen = {(each.data, each.verdict) for each in before.cautions} if before else set()
        return any((each.data, each.verdict) not in seen for each in test.cautions)

    def compare(self, tests: list[TestRecord]) -> Changes:
        still_run = {before.id for test in tests if (before := self._before(test)) and _covers(test, before)}
        return Changes(
            baseline=self._run,
            new=[test.id for test in tests if self.is_new(test)],
            fixed=[test.id for test in tests if self.is_fixed(test)],
            no_longer_run=[
                before.id
                for before in self._tests.values()
                if before.outcome is not Outcome.SKIPPED and before.id not in still_run
            ],
            new_cautions=[test.id for test in tests if self.has_new_caution(test)],
        )

    def _before(self, test: TestRecord) -> TestRecord | None:
        return self._tests.get(self._counterparts.of(test.id) or "")


def unexcused_sizes(test: TestRecord) -> list[dict[str, int]]:
    sizes = [failure.sizes for failure in test.unexcused_failures]
    if test.smallest and test.outcome is Outcome.FAILED and not test.failures:
        return [test.smallest.sizes]
    return sizes


def change_lists(changes: Changes) -> dict[str, list[str]]:
    """The lists that are not empty, by their titles."""
    lists = {
        "Newly failing": changes.new,
        "New cautions": changes.new_cautions,
        "Fixed": changes.fixed,
        "No longer run": changes.no_longer_run,
    }
    return {title: ids for title, ids in lists.items() if ids}


def baseline_text(run: Run) -> str:
    return ", ".join(filter(None, [run.started, run.commit, run.device]))


def _unexcused_verdicts(test: TestRecord) -> set[Verdict]:
    in_examples = {example.verdict for example in test.examples if not example.excused}
    return in_examples | {failure.verdict for failure in test.unexcused_failures}


def _covers(test: TestRecord, before: TestRecord) -> bool:
    if test.outcome is Outcome.PASSED:
        return not _left_out_what_failed(before, test)
    return test.outcome is not Outcome.SKIPPED


def _left_out_what_failed(before: TestRecord, test: TestRecord) -> bool:
    """A pass is no fix if the size that failed was beyond this run's budget or range."""
    passed = [example.sizes for example in test.examples if example.verdict is Verdict.PASS]
    return before.smallest is not None and before.smallest.sizes not in passed
