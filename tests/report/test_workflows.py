import configparser
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
GITHUB = ROOT / ".github"
FOR_PULL_REQUESTS, FOR_NIGHTS = re.findall(
    r"^```yaml\n(.*?)^```", (ROOT / "docs/ci.md").read_text(), re.M | re.S
)
WORKFLOWS = {
    **{path.name: path.read_text() for path in sorted(GITHUB.glob("workflows/*.yml"))},
    "the manual's for pull requests": FOR_PULL_REQUESTS,
    "the manual's for nights": FOR_NIGHTS,
}


@pytest.mark.skipif(not shutil.which("actionlint"), reason="no actionlint on PATH")
@pytest.mark.parametrize("name", WORKFLOWS)
def test_actionlint_accepts_the_workflow(name):
    command = ["actionlint", "-config-file", GITHUB / "actionlint.yaml", "-"]
    run = subprocess.run(command, input=WORKFLOWS[name], capture_output=True, text=True)
    assert run.returncode == 0, run.stdout + run.stderr


def test_the_nightly_workflow_runs_our_gpu_tests_and_they_fail_without_a_gpu():
    tox = configparser.ConfigParser()
    tox.read(ROOT / "tox.ini")
    assert "run: tox -e gpu-tests" in WORKFLOWS["nightly.yml"]
    words = tox["testenv:gpu-tests"]["commands"].replace("tests/", "tests/bounds").split()[:-1]
    environment = os.environ | {"CUDA_VISIBLE_DEVICES": ""}
    run = subprocess.run([sys.executable, "-m", *words, "-x"], cwd=ROOT, env=environment, capture_output=True)
    assert (run.returncode, b"--cuda-backend=gpu, but" in run.stdout) == (1, True)
