"""The stand-in for a GPU, as a whole run sees it."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from tests.lab import is_on_the_stand_in

CASE = Path(__file__).parents[2] / "cases/add_one"


@pytest.mark.gpu
def test_a_report_names_the_stand_in_and_no_gpu(tmp_path):
    if not is_on_the_stand_in("gpu"):
        pytest.skip("this machine has a GPU")
    command = [sys.executable, "-m", "pytest", CASE, "--cuda-backend=gpu", "--cuda-at=n=5"]
    command += [f"--cuda-reports={tmp_path}", "-p", "no:cacheprovider"]
    result = subprocess.run(command, capture_output=True, text=True)
    results = json.loads((tmp_path / "results.json").read_text())
    assert (results["run"]["device"], result.returncode) == ("stand-in driver on the CPU", 0), result.stdout
    assert [test["outcome"] for test in results["tests"]] == ["known-failure", "passed"]
    assert "cuda: gpu back end (stand-in driver on the CPU, " in result.stdout
