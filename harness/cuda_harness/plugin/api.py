"""The `cuda_case` fixture: an ordinary test defines a case and runs it."""

import inspect
import sys
from dataclasses import replace
from types import ModuleType
from typing import Any

import pytest

from cuda_harness.errors import CaseError
from cuda_harness.plugin.executor import Executor, stand_in_for
from cuda_harness.plugin.inline import inline_case
from cuda_harness.report.record import TestRecord


class CudaCase:
    def __init__(self, request: pytest.FixtureRequest, executor: Executor) -> None:
        self._request = request
        self._executor = executor
        self._called = False

    def __call__(self, **spec: Any) -> None:
        """Takes the keys of a `case.yaml`. Returns only if the case passes."""
        __tracebackhide__ = True
        self._executor.conclude(self._run(spec, inspect.getframeinfo(sys._getframe(1), context=0)))

    def _run(self, spec: dict[str, Any], call: inspect.Traceback) -> TestRecord:
        item = self._request.node
        stand_in = stand_in_for(item)
        if self._called:
            problem = (
                f"{call.filename}:{call.lineno}: a test runs one case; for more, use pytest.mark.parametrize"
            )
            return self._executor.file(item, replace(stand_in, reason=problem))
        self._called = True
        try:
            case = inline_case(spec, stand_in.case, item.path, call, self._modules_of_pytest())
        except CaseError as error:
            return self._executor.file(item, replace(stand_in, reason=str(error)))
        return self._executor.run(item, case, case.variants[0], stand_in.id)

    def _modules_of_pytest(self) -> list[ModuleType]:
        """pytest finds these by path, so their names may mean nothing, or another file, to the worker."""
        conftests = [module for name, module in sys.modules.items() if name.rpartition(".")[2] == "conftest"]
        return [self._request.module, *conftests]
