"""A mishap costs one example and nothing else."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from cuda_harness.errors import CaseError
from cuda_harness.findings import Verdict

SOURCE = Path(__file__).with_name("mishaps.cu")
SPEC = """
sizes: {{n: [1, 2, 3, 4]}}
outputs:
  z: float32[n]
launch:
  kernel: {kernel}
  grid: 1
  block: n
  args: z, n
expect:
  z: {value}
"""


def spec(kernel, value="np.arange(n)"):
    return SPEC.format(kernel=kernel, value=value)


def test_an_illegal_access_is_a_crash_and_the_next_example_runs(lab):
    case = lab.case(spec("crashes"), SOURCE)
    assert [lab.examine(case, {"n": n}).verdict for n in (3, 4)] == [Verdict.CRASH, Verdict.PASS]


def test_a_death_in_the_reference_is_an_error_and_no_verdict(cpu_lab):
    reference = "import os\ndef die(n): return os.kill(os.getpid(), 9) if n == 3 else 0"
    case = cpu_lab.case(spec("works", "np.arange(n) + die(n)"), SOURCE, reference)
    with pytest.raises(CaseError, match=r"killed by SIGKILL while .* the reference \(at n=3\)"):
        cpu_lab.examine(case, {"n": 3})
    assert cpu_lab.examine(case, {"n": 4}).verdict is Verdict.PASS


def test_a_worker_killed_between_examples_is_replaced(lab):
    reference = """
        import os, pathlib
        def sign(): return 0 * pathlib.Path(__file__).with_name("pid").write_text(str(os.getpid()))
    """
    case = lab.case(spec("works", "np.arange(n) + sign()"), SOURCE, reference)
    assert lab.examine(case, {"n": 1}).verdict is Verdict.PASS
    kill_and_wait(int((lab.folder / "pid").read_text()))
    assert lab.examine(case, {"n": 2}).verdict is Verdict.PASS


def kill_and_wait(pid):
    os.kill(pid, 9)
    os.waitid(os.P_PID, pid, os.WEXITED | os.WNOWAIT)


@pytest.mark.gpu
def test_a_correct_case_passes_after_a_crashing_and_a_hanging_one(tmp_path):
    for number, kernel in enumerate(["crashes", "hangs", "works"]):
        (tmp_path / f"{number}_{kernel}.case.yaml").write_text(f"{spec(kernel)}source: {SOURCE}\n")
    command = [sys.executable, "-m", "pytest", "--cuda-backend=gpu", "--cuda-timeout=1"]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    tests = json.loads((tmp_path / "reports/results.json").read_text())["tests"]
    assert [(test["outcome"], test["smallest"]) for test in sorted(tests, key=lambda test: test["id"])] == [
        ("failed", {"sizes": {"n": 3}, "verdict": "crash"}),
        ("failed", {"sizes": {"n": 3}, "verdict": "timeout"}),
        ("passed", None),
    ], run.stdout
