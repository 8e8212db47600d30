import re
import shutil
import subprocess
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
