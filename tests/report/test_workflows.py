import shutil
import subprocess
from pathlib import Path

import pytest

GITHUB = Path(__file__).parents[2] / ".github"


@pytest.mark.skipif(not shutil.which("actionlint"), reason="no actionlint on PATH")
@pytest.mark.parametrize("name", ["nightly.yml", "pull-request.yml"])
def test_actionlint_accepts_the_workflow(name):
    command = ["actionlint", "-config-file", GITHUB / "actionlint.yaml", GITHUB / "workflows" / name]
    run = subprocess.run(command, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout + run.stderr
