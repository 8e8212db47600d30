"""A spec as a pytest file, with a test for each variant."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import pytest

from cuda_harness.errors import CaseError
from cuda_harness.plugin.executor import Executor, promise, stand_in_for
from cuda_harness.plugin.names import names_of_tests
from cuda_harness.report.record import VariantValue
from cuda_harness.report.words import encodable
from cuda_harness.spec import Case, case_name, load_case


class SpecFile(pytest.File):
    def __init__(self, *, executor: Executor, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        # xdist and --junitxml end the whole run over an id that is not UTF-8.
        if (node_id := encodable(self.nodeid)) != self.nodeid:
            kwargs["nodeid"] = node_id
            super().__init__(**kwargs)
        self.executor = executor

    def collect(self) -> Iterator["CaseTest"]:
        try:
            case = load_case(self.path)
        except CaseError as error:
            # A collection error would stop the whole run; a failing test lets the other cases go on.
            yield CaseTest.from_parent(self, name=case_name(self.path), case=error, variant={})
            return
        for name, variant in zip(names_of_tests(case.name, case.variants), case.variants, strict=True):
            yield CaseTest.from_parent(self, name=name, case=case, variant=variant)


class CaseTest(pytest.Item):
    parent: SpecFile

    def __init__(self, *, case: Case | CaseError, variant: dict[str, VariantValue], **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.case = case
        self.variant = variant
        self.cuda_source = case.source.path if isinstance(case, Case) else None
        self.cuda_test = (case, variant) if isinstance(case, Case) else None
        self._stand_in = replace(stand_in_for(self), case=case_name(self.path), variant=variant)
        promise(self, self._stand_in)

    def runtest(self) -> None:
        executor = self.parent.executor
        if isinstance(self.case, CaseError):
            record = executor.file(self, replace(self._stand_in, reason=str(self.case)))
        else:
            record = executor.run(self, self.case, self.variant, self._stand_in.id)
        executor.conclude(record)

    def repr_failure(self, excinfo: pytest.ExceptionInfo[BaseException], style: Any = None) -> Any:
        if isinstance(excinfo.value, pytest.fail.Exception):
            return excinfo.value.msg
        return super().repr_failure(excinfo, style)

    def reportinfo(self) -> tuple[Path, int, str]:
        return Path(encodable(str(self.path))), 0, self.name
