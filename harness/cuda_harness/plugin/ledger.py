"""Keeps account of which tests were expected, started and finished, so that none goes missing."""

import subprocess
import time
from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

import pytest

from cuda_harness.plugin.dispatch import Dispatch
from cuda_harness.report.changes import Baseline
from cuda_harness.report.coverage import read_sources
from cuda_harness.report.paths import relative_to
from cuda_harness.report.record import ExampleRecord, Outcome, Results, Run, TestRecord
from cuda_harness.report.store import to_json


class Ledger:
    """Its keys are pytest's node ids."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._commit = _describe_commit(root)
        self._started = time.time()
        self._runs: list[Run] = []
        self._finished: dict[str, bool] = {}
        self._stand_ins: dict[str, tuple[Run, TestRecord]] = {}
        # By the record's id too, since tests outside the rootdir can share a node id.
        self._entries: dict[str, dict[str, tuple[Run, TestRecord]]] = {}
        # Tests sweep the same sizes, and mostly with the same result: one copy of each such example will do.
        self._examples: dict[bytes, ExampleRecord] = {}

    def expect(self, node_ids: Iterable[str]) -> None:
        """Fixes the order too, which under xdist would be that of arrival."""
        for node_id in node_ids:
            self._finished.setdefault(node_id, False)

    def enter(self, node_id: str, dispatch: Dispatch) -> None:
        if dispatch.run is None:
            return
        self.expect([*dispatch.expected, node_id])
        if dispatch.run not in self._runs:
            self._runs.append(dispatch.run)
        if dispatch.starting:
            self._stand_ins[node_id] = dispatch.run, dispatch.starting
        if test := dispatch.finished:
            self._stand_ins.pop(node_id, None)
            test.examples = [self._examples.setdefault(to_json(each), each) for each in test.examples]
            self._entries.setdefault(node_id, {})[test.id] = dispatch.run, test

    def settle(self, report: pytest.TestReport) -> None:
        """If the test ended without a record, as when its xdist worker dies, pytest's word becomes one."""
        if report.nodeid not in self._finished or (report.when == "setup" and report.passed):
            return
        if report.nodeid in self._stand_ins:
            run, test = self._stand_ins[report.nodeid]
            outcome = Outcome.ERROR if report.failed else Outcome.SKIPPED
            test = relative_to(self._root, replace(test, outcome=outcome, reason=_pytests_reason(report)))
            self.enter(report.nodeid, Dispatch(run=run, finished=test))
        self._finished[report.nodeid] |= report.nodeid in self._entries or report.passed

    def latest(self, node_id: str) -> tuple[Run, TestRecord] | None:
        return next(reversed(self._entries.get(node_id, {}).values()), None)

    def results(self, why_it_ended: str, baseline: Baseline | None) -> Results | None:
        """None if no test so much as started."""
        if not self._runs:
            return None
        tests = list(self._tests())
        unfinished = [node_id for node_id, finished in self._finished.items() if not finished]
        run = replace(
            _combined(self._runs),
            commit=self._commit,
            started=datetime.fromtimestamp(self._started, UTC).strftime("%Y-%m-%dT%H:%M:%SZ"),
            seconds=round(time.time() - self._started, 1),
            incomplete=why_it_ended if unfinished else None,
            unfinished=unfinished,
        )
        changes = baseline.compare(tests) if baseline else None
        return Results(1, run, tests, changes, read_sources(tests, self._root))

    def _tests(self) -> Iterator[TestRecord]:
        several_devices = len({run.device for run in self._runs}) > 1
        for node_id in self._finished:
            for run, test in self._entries.get(node_id, {}).values():
                yield replace(test, device=run.device) if several_devices else test


def _pytests_reason(report: pytest.TestReport) -> str:
    if isinstance(report.longrepr, tuple):
        return report.longrepr[2].removeprefix("Skipped: ")
    if crash := getattr(report.longrepr, "reprcrash", None):
        return f"{crash.path}:{crash.lineno}: {crash.message}"
    return report.longreprtext or "the test never ran its case"


def _combined(runs: list[Run]) -> Run:
    """xdist workers may sit on different GPUs or hosts."""

    def listed(field: str) -> str:
        return ", ".join(sorted({value for run in runs if (value := getattr(run, field))}))

    return replace(
        runs[0],
        backend=listed("backend"),
        device=listed("device"),
        driver=listed("driver") or None,
        nvcc=listed("nvcc") or None,
        fallback_reason=listed("fallback_reason") or None,
        host=listed("host") or None,
    )


def _describe_commit(root: Path) -> str | None:
    command = ["git", "describe", "--always", "--dirty", "--abbrev=12", "--exclude=*"]
    try:
        return subprocess.run(command, cwd=root, capture_output=True, text=True).stdout.strip() or None
    except OSError:
        return None
