"""Runs cases for pytest tests, and sends their records off with the tests' reports."""

import socket
from collections.abc import Generator, Iterable, Mapping
from dataclasses import replace
from functools import cached_property, partial

import pytest

from cuda_harness.errors import Unavailable
from cuda_harness.plugin.dispatch import Dispatch
from cuda_harness.plugin.interrupts import Interrupts
from cuda_harness.plugin.names import MARKER
from cuda_harness.plugin.progress import Progress, say_past_capture
from cuda_harness.plugin.run_choices import RunChoices
from cuda_harness.plugin.saved import SavedFailures
from cuda_harness.plugin.settings import read_settings, reproduce_command
from cuda_harness.report.paths import anchored_at, relative_to
from cuda_harness.report.record import ExampleRecord, Outcome, Run, TestRecord, VariantValue
from cuda_harness.report.text import headline, render_test
from cuda_harness.report.words import counted, encodable, for_log, printable
from cuda_harness.runner import Interrupted, Runner
from cuda_harness.spec import Case
from cuda_harness.spec.case import Variant

_STARTING = pytest.StashKey[TestRecord]()
_FINISHED = pytest.StashKey[TestRecord | None]()


class Executor:
    """Any pytest test can call `run` and then `conclude`; the tests of a `case.yaml` do no more."""

    def __init__(self, config: pytest.Config, choices: RunChoices, interrupts: Interrupts) -> None:
        self._config = config
        self._interrupts = interrupts
        self._settings = read_settings(config, choices)
        self._saved = SavedFailures(getattr(config, "cache", None), choices["baseline_failures"])
        self._runner = Runner(self._settings)
        self._expected: list[str] = []
        config.add_cleanup(self._runner.close)

    def expect(self, node_ids: list[str]) -> None:
        """xdist's controller sees only ids, so the first report tells it which of them are cases."""
        self._expected = node_ids

    def compile_ahead(self, coming: Iterable[tuple[Case, Variant]]) -> None:
        self._runner.expect(coming)

    @cached_property
    def run_details(self) -> Dispatch:
        """Starts the worker, and says where cases will run or why they cannot."""
        try:
            environment = self._runner.environment()
        except Unavailable as error:
            return Dispatch(unavailable=str(error))
        run = Run(
            backend=environment.backend,
            device=environment.device,
            seed=self._settings.seed,
            profile=self._settings.profile,
            driver=environment.driver,
            nvcc=environment.nvcc,
            fallback_reason=environment.fallback_reason,
            host=socket.gethostname(),
        )
        return Dispatch(run=run)

    def run(
        self, item: pytest.Item, case: Case, variant: Mapping[str, VariantValue], test_id: str
    ) -> TestRecord:
        """Searches one variant, and files the record for the reports."""
        item.stash[_FINISHED] = None  # Even without a record, the report must carry the run_details.
        if self.run_details.unavailable:
            pytest.fail(self.run_details.unavailable, pytrace=False)
        progress = Progress(item.name, partial(say_past_capture, self._config))

        def after_example(example: ExampleRecord) -> None:
            self._interrupts.raise_if_pending()
            progress(example)

        try:
            record = self._runner.run(
                case,
                dict(variant),
                test_id,
                reproduce=reproduce_command(item),
                first=self._saved.recall(test_id, case.size_names),
                progress=after_example,
                while_compiling=progress.compiling,
            )
        except Interrupted as interruption:
            self._hand_over_partial(item, interruption.record)
            raise
        return self.file(item, record)

    def file(self, item: pytest.Item, record: TestRecord) -> TestRecord:
        self._saved.remember(record)
        anchored = anchored_at(self._config.invocation_params.dir, record)
        item.stash[_FINISHED] = relative_to(self._config.rootpath, anchored)
        return record

    def conclude(self, record: TestRecord) -> None:
        """Ends the calling test with the record's outcome."""
        __tracebackhide__ = True
        if record.outcome is Outcome.PASSED:
            return
        record = relative_to(self._config.invocation_params.dir, record)
        if record.outcome is Outcome.SKIPPED:
            pytest.skip(for_log(printable(record.reason or headline(record))))
        if record.outcome is Outcome.KNOWN_FAILURE:
            pytest.xfail(for_log(printable(headline(record))))  # Returns under --runxfail.
        pytest.fail(for_log(render_test(record)), pytrace=False)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if _STARTING in item.stash:  # xdist cannot send a folder's name that is not UTF-8.
            report.keywords = {encodable(word): value for word, value in report.keywords.items()}
        if call.when == "setup" and _STARTING in item.stash:
            replace(self.run_details, expected=self._expected, starting=item.stash[_STARTING]).attach_to(
                report
            )
            self._expected = []
        elif _FINISHED in item.stash:
            replace(self.run_details, finished=item.stash[_FINISHED]).attach_to(report)
            del item.stash[_FINISHED]
            if isinstance(report.longrepr, tuple):
                # A skip is listed under the line that raised it, which would be one of ours.
                report.longrepr = (encodable(str(item.path)), (item.location[1] or 0) + 1, report.longrepr[2])
        return report

    def _hand_over_partial(self, item: pytest.Item, record: TestRecord) -> None:
        """After Ctrl-C pytest makes no report that could carry the record."""
        if not record.outcome.is_failure:
            reason = f"interrupted after {counted(len(record.examples_run), 'example')}"
            record = replace(record, outcome=Outcome.SKIPPED, reason=reason)
        self.file(item, record)
        if recorder := self._config.pluginmanager.get_plugin("cuda_harness.recorder"):
            recorder.keep(item.nodeid, replace(self.run_details, finished=item.stash[_FINISHED]))


def stand_in_for(item: pytest.Item) -> TestRecord:
    name = item.nodeid.partition("::")[2]
    # Outside the rootdir pytest's ids drop the folder, and so two cases could share one.
    test_id = item.nodeid if item.path.is_relative_to(item.config.rootpath) else f"{item.path}::{name}"
    return TestRecord(encodable(test_id), name.partition("[")[0], {}, Outcome.ERROR)


def promise(item: pytest.Item, stand_in: TestRecord) -> None:
    """Makes sure that the reports list this test, even if it is skipped by a mark or its process dies."""
    item.add_marker(MARKER)
    item.stash[_STARTING] = stand_in
