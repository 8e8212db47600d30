"""Gathers the records of a run, and at its end writes the reports and sums it up."""

import os
import time
from pathlib import Path

import pytest

from cuda_harness.plugin.dispatch import Dispatch
from cuda_harness.plugin.ledger import Ledger
from cuda_harness.report.annotations import render_annotations
from cuda_harness.report.changes import Baseline
from cuda_harness.report.folder import UnwritableFolder, prepare_folder, write_reports
from cuda_harness.report.junit import junit_properties
from cuda_harness.report.record import Results, TestRecord
from cuda_harness.report.summary import alerts
from cuda_harness.report.terminal import render_header, render_summary
from cuda_harness.report.words import for_log, printable

_SECONDS_BETWEEN_CHECKPOINTS = 60
_CHECKPOINTS_SHARE_OF_TIME = 0.02
_UNUSED_BUDGET = "cuda: --cuda-time-budget has no effect without --cuda-profile=nightly"


class Recorder:
    def __init__(self, config: pytest.Config, baseline: Baseline | None) -> None:
        self._config = config
        self._baseline = baseline
        self._folder = _reports_folder(config)
        self._ledger = Ledger(config.rootpath)
        self._headers: set[str] = set()
        self._results: Results | None = None
        self._last_word = ""
        self._next_checkpoint = time.monotonic()

    def expect(self, node_ids: list[str]) -> None:
        self._ledger.expect(node_ids)

    def announce(self, dispatch: Dispatch) -> None:
        """Says once where cases run, or stops the run if they cannot."""
        if dispatch.unavailable:
            raise pytest.UsageError(dispatch.unavailable)
        if dispatch.run and (header := render_header(dispatch.run)) not in self._headers:
            self._headers.add(header)
            if terminal := self._config.pluginmanager.get_plugin("terminalreporter"):
                terminal.write_line(header)
                if dispatch.run.profile == "quick" and self._config.getoption("cuda_time_budget"):
                    terminal.write_line(_UNUSED_BUDGET, yellow=True)

    def keep(self, node_id: str, dispatch: Dispatch) -> None:
        self.announce(dispatch)
        self._ledger.enter(node_id, dispatch)

    def receive(self, report: pytest.TestReport) -> None:
        self.keep(report.nodeid, Dispatch.taken_from(report))
        self._ledger.settle(report)
        # --junitxml takes the properties of a test's last report.
        if report.when not in ("setup", "call") and (entry := self._ledger.latest(report.nodeid)):
            run, test = entry
            report.user_properties += junit_properties(run, test, self._change(test))
            self._checkpoint()

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        self._results = self._ledger.results(_why_it_ended(session), self._baseline)
        in_order = self._results is not None and self._write(self._results) and not alerts(self._results)
        if session.exitstatus == pytest.ExitCode.OK and not in_order:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        if self._results is None:
            return
        writer = self._config.get_terminal_writer()
        terminalreporter.section("CUDA cases")
        for line in render_summary(
            self._results,
            width=writer.fullwidth,
            paint=lambda text, style: writer.markup(text, **{style: True}),
            verbose=self._config.get_verbosity() > 0,
        ):
            terminalreporter.line(for_log(line))
        if self._last_word:
            terminalreporter.line(printable(self._last_word))
        if os.environ.get("GITHUB_ACTIONS") == "true":
            workspace = Path(os.environ.get("GITHUB_WORKSPACE", self._config.rootpath))
            for command in render_annotations(self._results, self._config.rootpath, workspace):
                terminalreporter.line(command)

    def _checkpoint(self) -> None:
        """A run that is killed outright leaves its own results, not those of the run before."""
        if (started := time.monotonic()) < self._next_checkpoint:
            return
        if results := self._ledger.results("the run was killed, or is still going", self._baseline):
            self._write(results)
            pause = (time.monotonic() - started) / _CHECKPOINTS_SHARE_OF_TIME
            self._next_checkpoint = started + max(pause, _SECONDS_BETWEEN_CHECKPOINTS)

    def _write(self, results: Results) -> bool:
        if self._folder is None:
            return True
        try:
            write_reports(results, self._folder)
        except UnwritableFolder as error:
            self._last_word = f"ERROR: {error}"
            return False
        self._last_word = f"Report: {self._folder / 'index.html'}"
        return True

    def _change(self, test: TestRecord) -> str | None:
        if self._baseline and self._baseline.is_new(test):
            return "new"
        return "fixed" if self._baseline and self._baseline.is_fixed(test) else None


def _reports_folder(config: pytest.Config) -> Path | None:
    given: str | None = config.getoption("cuda_reports")
    if given is None and config.getoption("cuda_at") is not None:
        return None  # Reproducing one failure must not wipe out the report that it came from.
    folder = config.invocation_params.dir / Path(given or "reports").expanduser()
    try:
        prepare_folder(folder)
    except UnwritableFolder as error:
        raise pytest.UsageError(f"{error}; choose another folder with --cuda-reports") from None
    return folder


def _why_it_ended(session: pytest.Session) -> str:
    if reason := session.shouldfail or session.shouldstop:
        return str(reason)
    interrupted = session.exitstatus == pytest.ExitCode.INTERRUPTED
    return "the run was interrupted" if interrupted else "the run stopped early"
