"""A crash or a hang costs one example and nothing else."""

import json
import os
import subprocess
import sys
from pathlib import Path
from signal import SIGKILL, SIGSEGV, SIGTERM

import pytest

from cuda_harness.errors import CaseError
from cuda_harness.findings import Verdict

SOURCE = Path(__file__).with_name("faults.cu")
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


SIGNALS_DURING_THE_LAUNCH = """
import os, pathlib
from cuda_harness.backends.cpu import CpuMachine

def arm(signals):
    # Each launch takes the next of these, in whichever process it runs.
    log, launch = pathlib.Path(__file__).with_name("sent"), CpuMachine.launch

    def signalled(*arguments):
        CpuMachine.launch = launch
        sent = log.read_text() if log.exists() else ""
        if len(sent) < len(signals):
            log.write_text(sent + "x")
            os.kill(os.getpid(), signals[len(sent)])
        return launch(*arguments)

    CpuMachine.launch = signalled
    return 0
"""


def examine_under(lab, *signals):
    text = f"{spec('works')}scratch:\n  armed: int32[1] = arm({list(map(int, signals))})"
    return lab.examine(lab.case(text, SOURCE, SIGNALS_DURING_THE_LAUNCH), {"n": 2})


@pytest.mark.parametrize("signal", [SIGKILL, SIGTERM, SIGSEGV])
def test_a_death_that_does_not_happen_again_is_not_the_kernels(cpu_lab, signal):
    reply = examine_under(cpu_lab, signal)
    assert (reply.verdict, reply.work.cost_a_worker) == (Verdict.PASS, False)


def test_a_fault_that_happens_again_is_a_crash(cpu_lab):
    assert examine_under(cpu_lab, SIGSEGV, SIGSEGV).verdict is Verdict.CRASH


def test_a_worker_that_is_killed_again_is_an_error(cpu_lab):
    with pytest.raises(CaseError, match=r"SIGKILL while running the kernel .* lower --cuda-memory"):
        examine_under(cpu_lab, SIGKILL, SIGKILL)


@pytest.mark.parametrize("call", ["breakpoint()", "__import__('pdb').set_trace()"])
def test_a_debugger_in_the_reference_is_an_error_with_the_way_out(cpu_lab, call):
    case = cpu_lab.case(spec("works", "pause()"), SOURCE, f"def pause():\n    {call}\n    return 0")
    with pytest.raises(CaseError, match=r"(?s)a debugger cannot start.*in pause.*cuda-harness check"):
        cpu_lab.examine(case, {"n": 1})
