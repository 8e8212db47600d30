"""Sizes that failed before, in an earlier run here or in the baseline. They are tried first."""

import hashlib
from collections.abc import Iterable, Sequence

import msgspec
import pytest

from cuda_harness.report.changes import Baseline, Counterparts, unexcused_sizes
from cuda_harness.report.record import TestRecord
from cuda_harness.report.store import UnreadableResults, read_results

Sizes = dict[str, int]

_MOST_SAVED = 16


def load_baseline(config: pytest.Config) -> Baseline:
    try:
        return Baseline(read_results(config.invocation_params.dir / config.getoption("cuda_baseline")))
    except UnreadableResults as error:
        raise pytest.UsageError(f"--cuda-baseline: {error}") from None


class SavedFailures:
    """A pass forgets nothing: it may be another back end's, and a mended bug may come back."""

    def __init__(self, cache: pytest.Cache | None, from_baseline: dict[str, list[Sizes]]) -> None:
        self._cache = cache
        self._from_baseline = from_baseline
        self._counterparts = Counterparts(from_baseline)

    def recall(self, test_id: str, size_names: Sequence[str]) -> list[Sizes]:
        from_baseline = self._from_baseline.get(self._counterparts.of(test_id) or "", [])
        remembered = _unique([*self._cached(test_id), *from_baseline])
        # The spec may have been edited since.
        return [sizes for sizes in remembered if sizes.keys() == set(size_names)]

    def remember(self, test: TestRecord) -> None:
        if self._cache and (failing := unexcused_sizes(test)):
            self._cache.set(_key(test.id), _unique([*failing, *self._cached(test.id)])[:_MOST_SAVED])

    def _cached(self, test_id: str) -> list[Sizes]:
        stored = self._cache.get(_key(test_id), []) if self._cache else []
        try:
            return msgspec.convert(stored, list[Sizes])
        except msgspec.ValidationError:
            return []


def _key(test_id: str) -> str:
    # A file for each test, so that xdist workers never write the same one.
    return f"cuda/failures/{hashlib.sha256(test_id.encode()).hexdigest()}"


def _unique(many: Iterable[Sizes]) -> list[Sizes]:
    return list({frozenset(sizes.items()): sizes for sizes in many}.values())
