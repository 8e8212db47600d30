"""Watches a pytest run for its first case, and only then imports and starts the rest of the plugin.

The `Executor` runs cases and the `Recorder` reports on them. A serial run has both. Under xdist each worker
has an executor and the controller has the recorder.
"""

from __future__ import annotations

import gc
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from cuda_harness.plugin.interrupts import Interrupts
from cuda_harness.plugin.names import FIXTURE, MARKER, REPORT_ATTRIBUTE, is_spec
from cuda_harness.plugin.run_choices import RunChoices, choose_for_run, choose_for_worker

if TYPE_CHECKING:
    from cuda_harness.plugin.executor import Executor
    from cuda_harness.plugin.recorder import Recorder
    from cuda_harness.report.changes import Baseline


class LazyStart:
    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._is_worker = hasattr(config, "workerinput")
        self._sources: list[Path] = []
        self._baseline: Baseline | None = None
        self._choices: RunChoices
        self._interrupts = Interrupts()
        self._recorder: Recorder | None = None

    @cached_property
    def executor(self) -> Executor:
        from cuda_harness.plugin.executor import Executor

        gc.freeze()  # Our modules' objects would be most of every collection, and pytest makes ten.
        if not self._is_worker:
            self._interrupts.watch(self._config)
        executor = Executor(self._config, self._choices, self._interrupts)
        self._config.pluginmanager.register(executor, "cuda_harness.executor")
        return executor

    def _start_recording(self) -> Recorder:
        from cuda_harness.plugin.recorder import Recorder

        self._recorder = Recorder(self._config, self._baseline)
        self._config.pluginmanager.register(self._recorder, "cuda_harness.recorder")
        self._interrupts.watch(self._config)
        return self._recorder

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionstart(self) -> None:
        """Comes before xdist starts its workers."""
        if self._is_worker:
            self._choices = self._config.workerinput["cuda"]  # type: ignore[attr-defined]
            return
        if self._config.getoption("cuda_baseline"):
            from cuda_harness.plugin.saved import load_baseline

            self._baseline = load_baseline(self._config)
        self._choices = choose_for_run(self._config, self._baseline)

    def pytest_collect_file(self, file_path: Path, parent: pytest.Collector) -> pytest.Collector | None:
        if is_spec(file_path.name):
            from cuda_harness.plugin.collect import SpecFile

            return SpecFile.from_parent(parent, path=file_path, executor=self.executor)
        if file_path.name.endswith(".cu"):
            self._sources.append(file_path)
        return None

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        """Comes before `-k` and `-m` drop any."""
        for item in items:
            if FIXTURE in getattr(item, "fixturenames", ()):
                from cuda_harness.plugin.executor import promise, stand_in_for

                promise(item, stand_in_for(item))
        cases = list(filter(_is_case, items)) if self._sources else []
        if self._sources and (cases or not items):
            from cuda_harness.plugin.strays import warn_of_strays

            warn_of_strays(self._config, self._sources, cases)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> None:
        """In a serial run, says what will be used, or what is missing, before the first test."""
        ids = [item.nodeid for item in session.items if _is_case(item)]
        if not ids or not self._runs_tests():
            return
        if self._is_worker:
            self.executor.expect(ids)
        else:
            recorder = self._start_recording()
            recorder.expect(ids)
            recorder.announce(self.executor.run_details)
            self.executor.compile_ahead(
                filter(None, (getattr(each, "cuda_test", None) for each in session.items))
            )

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        """Comes before `--junitxml` reads the report's properties."""
        if self._recorder:
            self._recorder.receive(report)
        elif hasattr(report, REPORT_ATTRIBUTE) and not self._is_worker:
            self._start_recording().receive(report)

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        node.workerinput["cuda"] = choose_for_worker(self._choices, node.gateway.spec, node.nodemanager.specs)

    def _runs_tests(self) -> bool:
        return not (self._config.getoption("collectonly") or self._config.getoption("setuponly", False))


def _is_case(item: pytest.Item) -> bool:
    return item.get_closest_marker(MARKER) is not None


LAZY_START = pytest.StashKey[LazyStart]()
