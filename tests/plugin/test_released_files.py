"""What release 10a8c51 stored opens whole. The files in release/ are as it read and wrote them."""

import json
import shutil
from pathlib import Path

import msgspec
import pytest

from cuda_harness.report.store import read_results
from tests.plugin.project import RAMP

RELEASE = Path(__file__).with_name("release")


@pytest.fixture
def upgraded(project):
    project.write("pytest.ini", "[pytest]")
    project.write("cases/ramp/ramp.cu", RAMP.read_text())
    project.write("cases/ramp/case.yaml", (RELEASE / "spec.yaml").read_text())
    return project


def contains(whole, part):
    if isinstance(part, dict):
        return all(contains(whole[key], value) for key, value in part.items())
    if isinstance(part, list):
        return len(whole) == len(part) and all(map(contains, whole, part))
    return whole == part


def tried_first(project):
    examples = (example for test in project.results()["tests"] for example in test["examples"])
    return [example["sizes"]["n"] for example in examples if example["origin"] == "regression"]


def test_nothing_in_its_results_is_lost():
    stored = json.loads((RELEASE / "results.json").read_text())
    assert contains(msgspec.to_builtins(read_results(RELEASE)), stored)


def test_its_results_serve_as_a_baseline_and_its_spec_gives_the_same_outcomes(upgraded):
    upgraded.pytest(f"--cuda-baseline={RELEASE}")
    assert list(upgraded.outcomes().values()) == [test.outcome for test in read_results(RELEASE).tests]
    assert contains(upgraded.results()["changes"], {"new": [], "fixed": [], "no_longer_run": []})
    assert tried_first(upgraded) == [5, 3]


def test_its_saved_failures_are_tried_first(upgraded):
    shutil.copytree(RELEASE / "failures", upgraded.root / ".pytest_cache/v/cuda/failures")
    upgraded.pytest()
    assert tried_first(upgraded) == [5, 3]
