"""Runs tests one after another on one worker."""

import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from itertools import starmap

from cuda_harness.architectures import to_emulate
from cuda_harness.backends.limits import Limits, Model
from cuda_harness.errors import CaseError, Unavailable
from cuda_harness.report.record import ExampleRecord, Outcome, TestRecord
from cuda_harness.runner.case_search import CannotRun, CaseSearch
from cuda_harness.runner.case_sizes import CaseSizes
from cuda_harness.runner.conclusion import (
    record_cautions,
    record_examples,
    record_failures,
    record_outcome,
    record_values,
)
from cuda_harness.runner.data_search import DataSearch
from cuda_harness.runner.environment import Environment, helpers_for, open_backend
from cuda_harness.runner.far_search import FarSearch
from cuda_harness.runner.instantiations import may_have_instantiations, with_instantiations
from cuda_harness.runner.prebuilding import Prebuilder
from cuda_harness.runner.profiles import plan_for
from cuda_harness.runner.recovery import RestartingWorker
from cuda_harness.runner.sanitizer import sanitizer_path, second_opinion
from cuda_harness.runner.settings import Settings
from cuda_harness.search import NothingAdmissible
from cuda_harness.spec import Case
from cuda_harness.spec.case import Variant
from cuda_harness.worker.channel import Test
from cuda_harness.worker.supervisor import Worker

Progress = Callable[[ExampleRecord], None]
_MOST_BUILDERS = 5
"""Each runs two or three compilers, which may take gigabytes."""


class Interrupted(KeyboardInterrupt):
    """Ctrl-C, with what the test had found until then."""

    def __init__(self, record: TestRecord) -> None:
        super().__init__()
        self.record = record


class Runner:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._helpers: Sequence[Worker] = ()
        self._prebuilder = Prebuilder((), ())
        self._opened: tuple[Environment, Worker] | None = None

    def environment(self) -> Environment:
        """Raises `Unavailable` if the run cannot take place."""
        return self._open()[0]

    def expect(self, coming: Iterable[tuple[Case, Variant]]) -> None:
        """The tests to come, in order."""
        environment = self.environment()
        count = min(
            environment.helper_count - 1, _MOST_BUILDERS
        )  # The running test's compile has a core too.
        builders = helpers_for(self._settings, environment)[: max(count, 0)]
        self._prebuilder = Prebuilder(builders, starmap(self._test_of, coming))

    def run(
        self,
        case: Case,
        variant: Variant,
        test_id: str,
        *,
        reproduce: str,
        first: Sequence[Mapping[str, int]] = (),
        progress: Progress = lambda _: None,
        while_compiling: Callable[[float], None] = lambda _: None,
    ) -> TestRecord:
        """`reproduce` is the command that runs this test; `first` are sizes that failed before."""
        record = TestRecord(test_id, case.name, variant, Outcome.SKIPPED, description=case.description)
        started = time.monotonic()

        def after_example(example: ExampleRecord) -> None:
            self._prebuilder.keep_busy()
            progress(example)

        def during_a_compile(seconds: float) -> None:
            self._prebuilder.while_compiling(seconds)
            while_compiling(seconds)

        try:
            self._open()[1].while_compiling = during_a_compile
            self._prebuilder.leave_out(test := self._test_of(case, variant))
            case_search = self._case_search(test, after_example)
            with closing(case_search.worker.lookahead):
                self._investigate(record, case_search, first, reproduce)
        except CannotRun as reason:
            record.outcome, record.reason = Outcome.SKIPPED, str(reason)
        except (CaseError, Unavailable) as error:
            record.outcome, record.reason = Outcome.ERROR, str(error)
        except KeyboardInterrupt:
            raise Interrupted(record) from None
        finally:
            record.seconds = round(time.monotonic() - started, 3)
        return record

    def close(self) -> None:
        if self._opened:
            self._opened[1].close()
        for helper in self._helpers:
            helper.close()
        self._prebuilder.close()

    def _open(self) -> tuple[Environment, Worker]:
        if self._opened is None:
            self._opened = open_backend(self._settings)
            self._helpers = helpers_for(self._settings, self._opened[0])
            if self._settings.sanitize:
                sanitizer_path()
        return self._opened

    def _test_of(self, case: Case, variant: Variant) -> Test:
        """With what the run's settings add to the case."""
        settings = self._settings
        arch = to_emulate(settings.arch, case.arch) if self.environment().backend == "cpu" else None
        case = replace(case, options=settings.nvcc_options + case.options, arch=arch or case.arch)
        return Test(case, variant, settings.seed)

    def _case_search(self, test: Test, progress: Progress) -> CaseSearch:
        settings, (environment, worker) = self._settings, self._open()
        case, variant, limits = test.case, test.variant, environment.limits
        if environment.backend == "cpu" and case.arch:
            limits = Limits.of(Model.emulated(case.arch))
        plan = plan_for(settings, environment)
        if settings.at is None and may_have_instantiations(case):
            with suppress(NothingAdmissible):  # The search will say so.
                planned = CaseSizes(case, variant, settings.seed, limits, plan, lambda _: None)
                test = with_instantiations(test, planned, worker)
        # These learn their kernels as they go, so that an example's work depends on those before it.
        helpers = () if case.launch_loop or case.source.is_a_script else self._helpers
        for helper in helpers if settings.at is None else ():
            helper.start()
        restarting = RestartingWorker(worker, test, helpers)
        case_sizes = CaseSizes(test.case, variant, settings.seed, limits, plan, restarting.observe)
        return CaseSearch(test.case, case_sizes, plan, restarting, progress)

    def _investigate(
        self, record: TestRecord, case_search: CaseSearch, first: Sequence[Mapping[str, int]], reproduce: str
    ) -> None:
        settings = self._settings
        data_search, far_search = DataSearch(case_search, settings), FarSearch(case_search, settings.seed)
        try:
            conclusion = (
                case_search.explore(settings, first)
                if settings.at is None
                else case_search.run_at(settings.at)
            )
            conclusion = data_search.extend(conclusion, first)
            if settings.at is None:
                conclusion = far_search.extend(conclusion, case_search.known_sizes(first))
            if settings.sanitize:
                test = Test(case_search.case, record.variant, settings.seed)
                conclusion = second_opinion(case_search, conclusion, test, settings)
        except CannotRun:
            record.warnings += sorted(case_search.warnings)
            raise
        except (KeyboardInterrupt, CaseError):
            record_examples(record, case_search)
            record_failures(record, case_search, case_search.conclusion_so_far(), settings, reproduce)
            raise
        record_examples(record, case_search)
        record_failures(record, case_search, conclusion, settings, reproduce)
        record_values(record, case_search)
        record_cautions(record, case_search, data_search.cautions, settings, reproduce)
        record_outcome(record, case_search, conclusion, settings)
        record.not_run += [*data_search.not_run, *far_search.not_run(), *case_search.overtime.not_run()]
