"""What is decided once for a run and told to every process that runs cases."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, TypedDict

import pytest

if TYPE_CHECKING:
    from cuda_harness.report.changes import Baseline

QUICK_SEED = 0


class RunChoices(TypedDict):
    """Plain builtins, since xdist sends it to its workers."""

    seed: int
    baseline_failures: dict[str, list[dict[str, int]]]
    worker_index: int
    worker_count: int
    """Among the workers on one host."""


def choose_for_run(config: pytest.Config, baseline: Baseline | None) -> RunChoices:
    failures = baseline.failing_sizes() if baseline else {}
    return RunChoices(seed=_choose_seed(config), baseline_failures=failures, worker_index=0, worker_count=1)


def choose_for_worker(choices: RunChoices, spec: Any, all_specs: Sequence[Any]) -> RunChoices:
    """The specs are xdist's `--tx`. A replacement has the dead worker's own, and so takes over its GPU."""
    neighbours = [id(other) for other in all_specs if _host(other) == _host(spec)]
    return {**choices, "worker_index": neighbours.index(id(spec)), "worker_count": len(neighbours)}


def _choose_seed(config: pytest.Config) -> int:
    given: int | None = config.getoption("cuda_seed")
    if given is not None:
        return given
    return int.from_bytes(os.urandom(4)) if config.getoption("cuda_profile") == "nightly" else QUICK_SEED


def _host(spec: Any) -> str:
    address = spec.ssh or (spec.socket or "").rpartition(":")[0] or spec.via or ""
    return address.rpartition("@")[2]
