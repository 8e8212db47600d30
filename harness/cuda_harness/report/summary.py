"""A run at a glance: its cases worst first, its totals, and where it ran."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from cuda_harness.findings import Check
from cuda_harness.report.record import Outcome, Results, Run, TestRecord
from cuda_harness.report.text import caution_line, caution_rows, note_line
from cuda_harness.report.words import counted, duration, sizes_text


@dataclass(frozen=True)
class Remark:
    label: str
    sentence: str
    rows: dict[str, str]
    """What to do about it, by label."""


@dataclass(frozen=True)
class CaseGroup:
    name: str
    spec: str
    tests: list[TestRecord]
    """In the order of the variants."""

    @property
    def outcome(self) -> Outcome:
        return min((test.outcome for test in self.tests), key=lambda outcome: outcome.rank)

    @property
    def remarks(self) -> list[Remark]:
        """What even a green case has to say."""
        sentences = {
            "warning": [test.warnings for test in self.tests],
            "caution": [list(map(caution_line, test.cautions)) for test in self.tests],
            "note": [list(map(note_line, test.notes)) for test in self.tests],
        }
        rows = {caution_line(each): caution_rows(each) for test in self.tests[::-1] for each in test.cautions}
        return [
            Remark(label, attributed, rows.get(sentence, {}))
            for label, by_test in sentences.items()
            for sentence, attributed in self._attributions(by_test).items()
        ]

    @property
    def not_run(self) -> list[str]:
        return self.attributed([test.not_run for test in self.tests])

    @property
    def far(self) -> list[str]:
        return self.attributed(list(map(far_text, self.tests)))

    @property
    def excused(self) -> list[str]:
        return self.attributed([list(map(str, test.excused)) for test in self.tests])

    @property
    def checked(self) -> list[str]:
        return self.attributed([_reach_of_checks(test) + far_text(test) for test in self.tests])

    def attributed(self, sentences_by_test: list[list[str]]) -> list[str]:
        """Each sentence once, after the variants that it applies to unless that is all of them."""
        return list(self._attributions(sentences_by_test).values())

    def _attributions(self, sentences_by_test: list[list[str]]) -> dict[str, str]:
        labels: dict[str, list[str]] = {}
        for test, sentences in zip(self.tests, sentences_by_test, strict=True):
            for sentence in dict.fromkeys(sentences):
                labels.setdefault(sentence, []).append(variant_label(test))
        return {
            sentence: sentence if len(whose) == len(self.tests) else f"[{', '.join(whose)}] {sentence}"
            for sentence, whose in labels.items()
        }


def cases_worst_first(results: Results) -> list[CaseGroup]:
    groups: dict[tuple[str, str], list[TestRecord]] = {}
    for test in results.tests:
        groups.setdefault((test.case, test.id.partition("::")[0]), []).append(test)
    cases = [CaseGroup(name, spec, tests) for (name, spec), tests in groups.items()]
    return sorted(cases, key=lambda case: min(_urgency(results, test) for test in case.tests))


def tests_worst_first(results: Results) -> list[TestRecord]:
    return sorted(results.tests, key=lambda test: _urgency(results, test))


def is_new(results: Results, test: TestRecord) -> bool:
    return results.changes is not None and test.id in results.changes.new


def variant_label(test: TestRecord) -> str:
    """What stands in the brackets of its id; a test without any goes by its name."""
    return test.name[len(test.case) + 1 : -1] if test.name.startswith(f"{test.case}[") else test.name


def tested_nothing(tests: Sequence[TestRecord]) -> bool:
    return not any(test.examples_run and test.outcome is not Outcome.SKIPPED for test in tests)


def outcome_counts(tests: Sequence[TestRecord]) -> dict[Outcome, str]:
    """Such as "2 known failures", for the outcomes that occur."""
    counts = Counter(test.outcome for test in tests)
    return {outcome: _outcome_count(outcome, counts[outcome]) for outcome in Outcome if counts[outcome]}


def totals_text(results: Results) -> str:
    totals = ", ".join(outcome_counts(results.tests).values()) or "no tests"
    return totals + (" (incomplete)" if results.run.incomplete else "")


def alerts(results: Results) -> list[str]:
    """Why the totals alone would mislead."""
    sentences = []
    if results.run.incomplete:
        unfinished = counted(len(results.run.unfinished), "test")
        sentences.append(f"Incomplete: {results.run.incomplete}; {unfinished} did not finish.")
    elif tested_nothing(results.tests):
        sentences.append(f"Nothing was tested: {_why_nothing_ran(results.tests)}.")
    return sentences


def examples_text(test: TestRecord) -> str:
    run = test.examples_run
    failing = sum(example.verdict.is_failure for example in run)
    return f"{failing:,} of {len(run):,} fail" if failing else f"{len(run):,} run"


def far_text(test: TestRecord) -> list[str]:
    if not test.far_examples:
        return []
    largest = max(test.far_examples, key=lambda example: math.prod(example.sizes.values()))
    count = counted(len(test.far_examples), "far example")
    return [
        f"only the addressing of a few blocks, and no values, in {count} up to {sizes_text(largest.sizes)}"
    ]


def run_facts(run: Run) -> dict[str, str]:
    facts = {
        "back end": run.backend,
        "no GPU": run.fallback_reason,
        "device": run.device,
        "driver": run.driver,
        "nvcc": run.nvcc,
        "profile": run.profile,
        "seed": str(run.seed),
        "commit": run.commit,
        "host": run.host,
        "started": run.started,
        "took": run.seconds and duration(run.seconds),
    }
    return {label: text for label, text in facts.items() if text}


def _why_nothing_ran(tests: Sequence[TestRecord]) -> str:
    errors = [test.outcome is Outcome.ERROR for test in tests]
    if not any(errors):
        return "every case was skipped or ran no example"
    return "every case has an error" if all(errors) else "every case has an error or was skipped"


def _reach_of_checks(test: TestRecord) -> list[str]:
    """Such as "races, barriers up to n=4097"."""
    by_volume = sorted(test.examples_run, key=lambda example: math.prod(example.sizes.values()))
    largest = {check: example.sizes for example in by_volume for check in example.checks}
    checks_by_limit: dict[str, list[Check]] = {}
    for check in filter(largest.__contains__, Check):
        limit = f" up to {sizes_text(largest[check])}" if largest[check] else ""
        checks_by_limit.setdefault(limit, []).append(check)
    return [", ".join(checks) + limit for limit, checks in checks_by_limit.items()]


def _urgency(results: Results, test: TestRecord) -> tuple[bool, bool, int]:
    return not test.is_broken, not is_new(results, test), test.outcome.rank


def _outcome_count(outcome: Outcome, count: int) -> str:
    nouns = {Outcome.ERROR: "error", Outcome.KNOWN_FAILURE: "known failure"}
    return counted(count, nouns[outcome]) if outcome in nouns else f"{count:,} {outcome}"
